import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnvstat
from cnvstat.data.adjustment import get_covariate_encoder
from cnvstat.data.covariates import parse_covariates
from cnvstat.data.design_matrix import build_design_matrix
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.phenotypes import BinaryTrait, QuantitativeTrait
from cnvstat.data.preparation import prepare_analysis
from cnvstat.data.relatives import select_unrelated
from cnvstat.methods.missing_genotypes import exclude_unreliable_sites
from tests.inputs import make_cohort, make_frame, make_vcf


def make_cohort_from_columns(options=None, **columns):
    values = {name: text.split() for name, text in columns.items()}
    count = len(next(iter(values.values())))
    sheet = pl.DataFrame({"sample": [f"p{k}" for k in range(count)], **values})
    return make_cohort("p0 1 1 9 1", sheet=sheet, **(options or {}))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ("2 1 -9 2", {}),
        ("1 0 NA 1.0", {}),
        ("Yes no . YES", {}),
        ("case Control Missing Case", {}),
        ("sick well NA sick", {"case": "Sick"}),
        ("R S early R", {"case": "r", "control": "s"}),
        ("a b 0 c", {"case": ["a", "c"], "control": "b"}),
    ],
)
def test_codings_of_a_binary_trait(values, options, caplog):
    analysis = prepare_analysis(make_cohort_from_columns(options, ASD=values), "asd")
    assert isinstance(analysis.phenotype, BinaryTrait)
    assert (analysis.phenotype.name, analysis.phenotype.values.tolist()) == ("ASD", [1, 0, 1])
    assert "2 cases and 1 control, of whom 1 case and 1 control have no call" in caplog.text
    assert analysis.cohort.exclusions[-1].sample_count == 1


def test_zero_is_unknown_only_in_plink_files():
    analysis = prepare_analysis(
        make_cohort_from_columns(FID="a b c", IID="p0 p1 p2", phenotype="2 0 1")
    )
    assert analysis.phenotype.values.tolist() == [1, 0]
    with pytest.raises(cnvstat.InputError, match="`case` 2 `control` 1"):
        prepare_analysis(make_cohort_from_columns(phenotype="2 0 1"))
    counts = make_cohort_from_columns({"quantitative": True}, phenotype="2 0 1")
    assert prepare_analysis(counts).phenotype.values.tolist() == [2, 0, 1]


def test_covariates():
    cohort = make_cohort_from_columns(
        phenotype="1,5 2 3 5 8 13 21 34",
        sex="M male F 2 1 f 0 m",
        batch="1 2 3 1 2 3 1 1.0",
        age="30 41 25 60 33 52 20 47",
    )
    analysis = prepare_analysis(cohort, spec=ModelSpec(covariates=("SEX", "batch", "age")))
    assert isinstance(analysis.phenotype, QuantitativeTrait)
    assert (analysis.phenotype.values[0], len(analysis.phenotype.values)) == (1.5, 7)
    assert analysis.covariate_names == ["sex", "batch", "age"]
    columns = parse_covariates(analysis.cohort.samples, analysis.covariate_names, None)
    assert build_design_matrix(columns, analysis.phenotype)[1] == [
        "sex=male",
        "batch=2",
        "batch=3",
        "age",
    ]
    assert analysis.covariates[:3].tolist() == [[1, 0, 0, 30], [1, 1, 0, 41], [0, 0, 1, 25]]


@pytest.mark.parametrize(
    ("trait", "covariates", "message"),
    [
        ("asb", "", "no column 'asb' for `trait`. Did you mean 'asd'"),
        (None, "", "Specify the trait with `trait`"),
        ("same", "", "is constant"),
        ("site", "", "Specify which of its values"),
        ("typo", "", "p2 has '3O'"),
        ("asd", "typo", "p2 has '3O'"),
        ("asd", "asd", "is the trait"),
        ("asd", "age,months", "collinear: months follows from age"),
        ("asd", "site", "'site' determines the trait"),
        ("asd", "score", "'score' determines the trait"),
        ("months", "age", r"\(age\) determine the trait"),
        ("asd", "grouped", "p0 has '1,234'"),
    ],
)
def test_untestable_models_are_rejected(trait, covariates, message):
    cohort = make_cohort_from_columns(
        asd="1 1 1 0 0 0",
        same="1 1 1 1 1 1",
        site="a a b c c c",
        typo="1 2 3O 4 5 6",
        age="1 4 2 3 6 1",
        months="12 48 24 36 72 12",
        score="9 8 7 3 2 1",
        grouped="1,234 2,345 3 4 5 6",
    )
    with pytest.raises(cnvstat.InputError, match=message):
        prepare_analysis(
            cohort, trait, ModelSpec(covariates=tuple(filter(None, covariates.split(","))))
        )


@pytest.mark.parametrize(
    ("sex", "batch", "trait", "columns"),
    [
        ("M F NA M F NA M F", "a a a a b b b b", "asd", ["sex=male", "sex=unknown", "batch=b"]),
        ("M M M M M M M M", "a a a a NA NA NA NA", "asd", ["batch=unknown"]),
        ("M F F M NA NA NA NA", "a a a a b b b b", "asd", ["sex=male", "sex=unknown"]),
        ("M M M M F F F F", "a a a a b b b b", "asd", ["sex=male"]),
        ("1 2 1 2 1 2 1 2", "a a a a a a a a", "sex", []),
    ],
)
def test_automatic_covariates_exclude_no_samples(sex, batch, trait, columns):
    cohort = make_cohort_from_columns(asd="1 1 0 0 1 1 0 0", sex=sex, batch=batch)
    analysis = prepare_analysis(cohort, trait, ModelSpec(covariates=None))
    encoder = get_covariate_encoder(cohort, ModelSpec(covariates=None))
    design = encoder.build_adjustment(analysis.sample_indices, analysis.phenotype).design
    assert (design.column_names, analysis.sample_count) == (columns, 8)
    assert analysis.covariates is design.values


def test_relatives_are_excluded_and_cases_preferred():
    sheet = make_frame(
        "FID IID father mother phenotype",
        *("f dad 0 0 1", "f mum 0 0 1", "f kid dad mum 2", "f sib dad mum 1"),
        *("g pa 0 0 1", "g ma 0 0 1", "g son pa ma 1"),
        *("h half1 absent 0 1", "h half2 absent 0 2", "i other absent 0 1"),
    )
    kept = prepare_analysis(make_cohort("kid 1 1 9 1", sheet=sheet)).cohort.samples["sample"]
    assert kept.to_list() == ["half2", "kid", "ma", "other", "pa"]


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.booleans()), min_size=1, max_size=5)
)
def test_the_unrelated_subset_is_maximal(individuals):
    def find_ancestors(k):
        parents = individuals[k - 1][:2] if k <= len(individuals) else ()
        return {k}.union(*(find_ancestors(parent) for parent in parents if parent > k))

    rows = [f"{k} {a * (a > k)} {b * (b > k)}" for k, (a, b, _) in enumerate(individuals, start=1)]
    sheet = make_frame("sample father mother", *rows)
    keep = select_unrelated(sheet, sheet["sample"], np.array([case for *_, case in individuals]))
    for k, kept in enumerate(keep, start=1):
        others = [
            j for j in np.flatnonzero(keep) + 1 if j != k and find_ancestors(j) & find_ancestors(k)
        ]
        assert kept == (not others)


@pytest.mark.parametrize("binary", [True, False])
def test_sites_with_high_or_differential_missingness_are_excluded(tmp_path, binary):
    names = [f"p{k:03}" for k in range(400)]

    def format_site(position, missing):
        calls = ["./." if k in missing else "0/1" if k == 99 else "0/0" for k in range(400)]
        return f"1 {position} <DEL> END={position + 9} GT " + " ".join(calls)

    records = (
        format_site(100, range(0, 400, 20)),
        format_site(200, range(0, 400, 19)),
        format_site(300, range(12)),
    )
    (tmp_path / "a.vcf").write_text(make_vcf(" ".join(names), *records))
    y = np.arange(400) // 200 if binary else np.arange(400) / 50
    sheet = pl.DataFrame({"sample": names, "phenotype": y})
    cohort = cnvstat.read(tmp_path / "a.vcf", sheet, max_missing=0.05)
    assert len(cohort.calls) == 3
    tested = exclude_unreliable_sites(prepare_analysis(cohort.qc(join_gap_kb=1))).cohort
    assert tested.calls["start", "end"].rows() == [(101, 109)]
    assert [step.call_count for step in tested.exclusions[-2:]] == [1, 1]
    lenient = cnvstat.read(tmp_path / "a.vcf", sheet, max_missing=0.1)
    assert exclude_unreliable_sites(prepare_analysis(lenient)).cohort.calls["start"].to_list() == [
        101,
        201,
    ]
