"""Automatic and listed covariates."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnvstat
from cnvstat.data.cohort import Cohort
from cnvstat.data.model_spec import ModelSpec
from cnvstat.data.preparation import select_samples
from validation import adjustment
from validation.dptest_error import simulate_null_study

SAMPLE_COUNT = 400
INDEX = np.arange(SAMPLE_COUNT)
AUTO = ModelSpec(covariates=None)


def make_cohort(**columns):
    rng = np.random.default_rng(1)
    columns = {"phenotype": rng.permutation(INDEX % 2)} | columns
    is_carrier = rng.random((len(columns["phenotype"]), 5)) < 0.1
    is_carrier[0] = True
    return adjustment.make_locus_cohort(columns, is_carrier)


def draw_numbers(*names):
    rng = np.random.default_rng(2)
    return {name: rng.normal(size=SAMPLE_COUNT) for name in names}


def get_choices(cohort, **options):
    results = cnvstat.run_test(cnvstat.burden, cohort, **options)
    return {choice.name: choice.value for choice in results.choices}


@pytest.mark.parametrize(
    ("options", "expected", "unused"),
    [
        ({}, ("Sex", "site", "pc_1", "PC02", "PC3_AVG"), ("age",)),
        ({"covariates": "AUTO,age"}, ("age", "Sex", "site", "pc_1", "PC02", "PC3_AVG"), None),
        ({"covariates": "pc*"}, ("pc_1", "PC02", "PC3_AVG", "PC21"), ("Sex", "site", "age")),
        ({"covariates": "None"}, (), ("Sex", "site", "pc_1", "PC02", "PC3_AVG", "age")),
    ],
)
def test_selection_of_covariates(options, expected, unused):
    numbers = draw_numbers("pc_1", "PC02", "PC3_AVG", "PC21", "age")
    cohort = make_cohort(Sex=1 + INDEX % 2, site=INDEX % 7, array=["same"] * 400, **numbers)
    choices = get_choices(cohort, **options)
    assert (choices["covariates"], choices.get("unused_covariates")) == (expected, unused)


def test_numeric_codes_give_the_result_of_text_labels():
    cohort = adjustment.simulate_confounded_cohort("site", 0, 1000)
    site = cohort.samples["site"]
    cohort = cohort.with_columns([("s" + site).alias("label"), site.alias("code")])
    expected = cnvstat.burden(cohort, covariates="label")["p"].to_numpy()
    for options in {}, {"covariates": "site"}, {"covariates": "code", "categorical": "code"}:
        assert cnvstat.burden(cohort, **options)["p"].to_numpy() == pytest.approx(
            expected, rel=1e-4, nan_ok=True
        )
    assert expected[0] > 0.01
    assert cnvstat.burden(cohort, covariates="code")["p"][0] < 1e-10
    for name, coding in {"site": "22 categories", "code": "numeric"}.items():
        assert get_choices(cohort, covariates=name)["covariate_coding"] == (f"{name}: {coding}",)


@pytest.mark.parametrize("confounder", ["PC1 to PC10", "batch", "sex"])
def test_confounded_null_studies_have_few_findings(confounder):
    assert adjustment.measure_confounding(confounder, 8).max() <= 0.25
    assert adjustment.measure_confounding(confounder, 1, "none").min() == 1


def test_awkward_automatic_columns_exclude_no_sample(caplog):
    cohort = make_cohort(
        batch=np.where(INDEX < 8, 100 + INDEX // 2, INDEX % 4),
        site=INDEX // 2,
        array=np.where(INDEX < 8, 0, INDEX % 2),
        ancestry=draw_numbers("fraction")["fraction"] / 10,
        PC1=["NA", "1e", None, *map(str, draw_numbers("a", "b")["b"][3:])],
    )
    data = select_samples(cohort, spec=AUTO)
    assert data.covariate_names == ["batch", "ancestry", "PC1", "missing PC1"]
    assert data.covariates.shape == (SAMPLE_COUNT, 4 + 1 + 2)
    assert "not using site (too many levels" in caplog.text
    assert "not using array (collinear" in caplog.text


@given(st.data(), st.integers(4, 30))
def test_automatic_columns_never_cause_an_error(data, sample_count):
    values = st.lists(
        st.sampled_from([None, "0", "1", "2", "-1.5", "inf", "x"]),
        min_size=sample_count,
        max_size=sample_count,
    )
    columns = {
        name: pl.Series(data.draw(values), dtype=pl.String)
        for name in ("sex", "batch", "site", "ancestry", "PC1", "PC2")
    }
    trait = np.arange(sample_count) % data.draw(st.sampled_from([2, 5]))
    analysis = select_samples(make_cohort(phenotype=trait, **columns), spec=AUTO)
    matrix = np.column_stack([np.ones(sample_count), analysis.covariates, trait])
    assert np.linalg.matrix_rank(matrix) == matrix.shape[1]


def test_few_cases_get_fewer_components():
    components = draw_numbers(*(f"PC{k}" for k in range(1, 21)))
    cohort = make_cohort(rare=(INDEX % 10 == 0).astype(int), sex=INDEX // 200 + 1, **components)
    assert select_samples(cohort, "rare", AUTO).covariate_names == ["sex", "PC1", "PC2", "PC3"]
    assert len(select_samples(cohort, spec=AUTO).covariate_names) == 20


@pytest.mark.parametrize(("dosage", "expected"), [(-0.3, ["age"]), (-1.0, [])])
def test_age_is_automatic_only_for_mosaic_calls(dosage, expected):
    cohort = make_cohort(**draw_numbers("age"))
    calls = cohort.calls.with_columns(copies=2 + dosage, dosage=dosage)
    analysis = select_samples(Cohort.from_frames(cohort.samples, calls), spec=AUTO)
    assert analysis.covariate_names == expected


def test_column_that_determines_the_trait_gives_a_caution(tmp_path):
    cohort = make_cohort(phenotype=INDEX % 2, array=INDEX % 4)
    tables = cnvstat.analyze(cohort, replicates=0)
    assert tables["study"]["covariates"].item() is None
    assert tables["scan"]["caution"].str.contains("determined by array").all()
    cnvstat.write_report(tables, tmp_path)
    assert "phenotype is determined by array" in (tmp_path / "report.html").read_text()


def test_batch_that_determines_the_trait_stops_only_analyze():
    cohort = make_cohort(phenotype=INDEX % 2, batch=INDEX % 4)
    assert "determined by batch" in cnvstat.burden(cohort)["caution"][0]
    with pytest.raises(cnvstat.InputError, match="'batch' determines the trait"):
        cnvstat.analyze(cohort)


def test_covariate_that_is_constant_for_one_trait_is_dropped_for_it():
    ovary = pl.Series(INDEX % 4 // 2).set(pl.Series(INDEX % 2 == 0), None)
    cohort = make_cohort(sex=1 + INDEX % 2, ovary=ovary)
    results = cnvstat.run_test(cnvstat.burden, cohort, trait="*", covariates="sex")
    covariates = {c.trait: c.value for c in results.choices if c.name == "covariates"}
    assert (covariates, results.failures) == ({"phenotype": ("sex",), "ovary": ()}, [])


def test_trait_patterns_skip_covariates():
    cohort = make_cohort(sex=1 + INDEX % 2, **draw_numbers("PC1", "PC2", "x1", "height"))

    def list_traits(**options):
        return cnvstat.burden(cohort, **options)["trait"].unique(maintain_order=True).to_list()

    assert list_traits(trait="*", covariates="auto,x*") == ["phenotype", "height"]
    assert list_traits(trait="PC*") == ["PC1", "PC2"]
    assert get_choices(cohort, trait="PC1", covariates="PC*")["covariates"] == ("PC2",)


def test_traits_with_the_same_samples_reuse_one_matrix():
    numbers = {name: pl.Series(values) for name, values in draw_numbers(*"abcd", "PC1").items()}
    for name in "cd":
        numbers[name] = numbers[name].scatter(0, None)
    cohort = make_cohort(batch=INDEX % 3, **numbers)
    a, b, c, d = (select_samples(cohort, name, AUTO).covariates for name in "abcd")
    assert a is b
    assert c is d
    assert np.array_equal(a[1:], c)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "none,sex"}, "cannot be combined"),
        ({"covariates": "none", "categorical": "sex"}, "incompatible"),
        ({"covariates": "EV*"}, "matches none of"),
        ({"categorical": "sx"}, "no column 'sx' for `categorical`"),
    ],
)
def test_invalid_covariate_options(options, message):
    with pytest.raises(cnvstat.InputError, match=message):
        cnvstat.burden(make_cohort(sex=1 + INDEX % 2), **options)


@pytest.mark.parametrize(
    ("trait", "options", "expected"),
    [
        ("skewed", {}, "rank_normal"),
        ("skewed", {"rank_normal": False}, "none"),
        ("skewed", {"offset": "normal"}, "none"),
        ("inflated", {}, "none"),
        ("normal", {}, "none"),
        ("bimodal", {}, "none"),
    ],
)
def test_analyze_transforms_only_clearly_non_normal_traits(trait, options, expected):
    x, normal = draw_numbers("x", "normal").values()
    traits = {"skewed": np.exp(x), "inflated": np.exp(x) * (x > 0), "bimodal": x + 20 * (INDEX % 2)}
    cohort = make_cohort(sex=1 + INDEX % 2, normal=normal, **traits)
    tables = cnvstat.analyze(cohort, trait=trait, replicates=0, **options)
    for name in "study", "burden", "ckat", "concur", "ccret", "scan":
        assert set(tables[name]["transform"]) == {expected}
    assert set(cnvstat.burden(cohort, trait=trait)["transform"]) == {"none"}


def test_dptest_adjusts_for_a_batch_that_shifts_log2_ratios():
    values, trait, batch = simulate_null_study(np.random.default_rng(1), 60, 60, kind="batch")
    ids = [f"s{index}" for index in range(trait.size)]
    ratios = pl.DataFrame(values / 5, ids).with_columns(
        chrom=pl.lit("1"), position=1000 * pl.int_range(1, len(values) + 1)
    )
    samples = pl.DataFrame({"sample": ids, "phenotype": trait, "batch": batch[:, 0]})
    default, unadjusted = (
        cnvstat.dptest(ratios, samples, covariates=covariates, replicates=99, min_cell_count=10)
        for covariates in (None, "none")
    )
    assert unadjusted["dptest"]["p"].min() == 0.01
    assert (default["dptest"]["p"] > 0.05).all()
    assert unadjusted["dptest_heatmap"]["people"].min() == 10
