"""`--stratify` and `--interaction`, against separate analyses and statsmodels' fits."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy.special import expit
from scipy.stats import chi2

import cnvstat
from cnvstat.api.cohort import Cohort
from cnvstat.cli.app import main
from tests.commands import get_input_arguments, read_tsv, run_cli
from validation.interaction import compute_null_p, simulate_cohort

SAMPLE_COUNT = 4000
# A rare CNV, a common one with a main effect, and a common one without.
FREQUENCIES, MAIN_EFFECTS = [0.04, 0.3, 0.3], [0.8, 0.9, 0]
SCAN = {"models": "del", "replicates": 0, "covariates": "score,sex,region"}


@pytest.fixture(scope="module")
def study():
    """A cohort, its sample sheet as numbers, and the carriers of each CNV."""
    rng = np.random.default_rng(3)
    carriers = 1.0 * (rng.random((SAMPLE_COUNT, 3)) < FREQUENCIES)
    score, sex = rng.normal(size=SAMPLE_COUNT), rng.integers(0, 2, SAMPLE_COUNT)
    region = rng.integers(0, 3, SAMPLE_COUNT)
    predictor = 0.4 * score + 0.5 * sex + carriers @ MAIN_EFFECTS
    predictor += carriers @ [0.4, 0.1, 0.1] * (sex - 0.5 + score / 2 + (region - 1) / 2)
    times = rng.exponential(np.exp(2 - predictor))
    sheet = pl.DataFrame(
        {
            "sample": [f"s{index:04}" for index in range(SAMPLE_COUNT)],
            "score": score,
            "sex": np.array(["F", "M"])[sex],
            "region": np.array(["east", "north", "west"])[region],
            "disease": 1 * (rng.random(SAMPLE_COUNT) < expit(predictor - 1.5)),
            "height": predictor + rng.normal(size=SAMPLE_COUNT),
            "years": np.minimum(times, 1),
            "died": 1 * (times < 1),
        }
    )
    rows, loci = np.nonzero(carriers)
    calls = pl.DataFrame({"person": rows, "start": 1 + loci * 10**6})
    calls = calls.with_columns(chrom=pl.lit("1"), end=pl.col("start") + 1000, change=-1)
    return Cohort.from_frames(sheet, calls), sheet, carriers


def encode_column(sheet, column):
    values = sheet.select(column)
    return (values if column == "score" else values.to_dummies(drop_first=True)).to_numpy()


def compute_likelihood_ratio_p(sheet, trait, null, terms):
    def fit_log_likelihood(design):
        y = sheet[trait].to_numpy()
        if trait == "years":
            return sm.PHReg(y, design, sheet["died"].to_numpy()).fit().llf
        model = sm.Logit if trait == "disease" else sm.OLS
        return model(y, sm.add_constant(design)).fit(disp=0).llf

    difference = fit_log_likelihood(np.column_stack([null, terms])) - fit_log_likelihood(null)
    return chi2.sf(2 * difference, terms.shape[1])


@pytest.mark.parametrize(
    ("trait", "column"),
    [(trait, column) for trait in ("disease", "height") for column in ("sex", "score", "region")]
    + [("years", "score")],
)
def test_interaction_agrees_with_likelihood_ratio_test(study, trait, column):
    cohort, sheet, carriers = study
    options = SCAN | {"trait": trait, "event": "died" if trait == "years" else None}
    options["equal_variance"] = trait == "height"
    table = cnvstat.scan(cohort, interaction=column, **options)
    covariates = np.column_stack([encode_column(sheet, c) for c in ("score", "sex", "region")])
    expected = [
        compute_likelihood_ratio_p(
            sheet,
            trait,
            np.column_stack([covariates, g]),
            g[:, None] * encode_column(sheet, column),
        )
        for g in carriers.T
    ]
    assert np.log(table["p_interaction"].to_numpy()) == pytest.approx(
        np.log(expected), rel=0.08, abs=0.05
    )
    assert_frame_equal(table.drop("p_interaction"), cnvstat.scan(cohort, **options))


@pytest.mark.parametrize("kind", ["binary", "survival"])
def test_interaction_among_few_carriers_agrees_with_a_fit_of_all_samples(kind):
    rng, count = np.random.default_rng(1), 40_000
    score, is_carrier = rng.normal(size=count), np.arange(count) < 400
    risk = np.exp(-2.5 + 0.5 * score + is_carrier * (0.6 + 0.4 * score))
    y = 1 * (rng.random(count) < (risk / (1 + risk) if kind == "binary" else -np.expm1(-risk)))
    # With a constant hazard, the Cox model approximates a Poisson regression.
    years = np.where(y, -np.log1p(rng.random(count) * np.expm1(-risk)) / risk, 1)
    names = [f"s{index:05}" for index in range(count)]
    sheet = pl.DataFrame({"sample": names, "score": score, "y": y, "years": years})
    calls = pl.DataFrame({"person": range(400), "chrom": "1", "start": 1, "end": 9, "change": -1})
    options = {"trait": "y"} if kind == "binary" else {"trait": "years", "event": "y"}
    cohort = Cohort.from_frames(sheet, calls)
    table = cnvstat.scan(cohort, models="del", replicates=0, interaction="score", **options)
    design = sm.add_constant(np.column_stack([score, is_carrier, score * is_carrier]))
    fit = sm.Logit(y, design) if kind == "binary" else sm.Poisson(y, design, exposure=years)
    expected = fit.fit(disp=0).tvalues[-1]
    assert expected > 2
    assert chi2.isf(table["p_interaction"].item(), 1) ** 0.5 == pytest.approx(expected, rel=0.08)


def test_interaction_holds_its_level_for_a_rare_disease_with_a_main_effect():
    cohort = simulate_cohort(np.random.default_rng(1), 20_000, 12, "binary", 0.002, 30, 20)
    p = compute_null_p(cohort, "binary", "interaction", "score").drop_nulls()
    assert len(p) > 300
    assert 0.02 < (p <= 0.05).mean() < 0.08


@pytest.mark.slow
@pytest.mark.parametrize("trait", ["disease", "height"])
def test_interaction_holds_its_level_with_familial_cnv_and_modifier(trait):
    rng, family_count, locus_count = np.random.default_rng(1), 1000, 150
    family = np.repeat(np.arange(family_count), 4)
    score, shared = rng.normal(size=(2, family_count))[:, family]
    height = score + shared + rng.normal(size=family.size)
    columns = {"home": family, "score": score, "height": height, "disease": 1 * (height > 0.5)}
    sheet = pl.DataFrame({"sample": [f"s{index:04}" for index in range(family.size)], **columns})
    rows, loci = np.nonzero((rng.random((family_count, locus_count)) < 0.02)[family])
    calls = pl.DataFrame({"person": rows, "start": 1 + loci * 10**6})
    calls = calls.with_columns(chrom=pl.lit("1"), end=pl.col("start") + 1000, change=-1)
    cohort = Cohort.from_frames(sheet, calls)
    options = {"trait": trait, "models": "del", "replicates": 0, "interaction": "score"}
    independent, mixed = (
        (cnvstat.scan(cohort, random_effect=column, **options)["p_interaction"] <= 0.05).mean()
        for column in (None, "home")
    )
    assert 0.01 < mixed < 0.1 < independent


def test_set_interaction_is_adjusted_for_that_of_the_background():
    simulated = cnvstat.simulate(people=1500, effect=0)
    cohort, rng = simulated.cohort, np.random.default_rng(1)
    score = rng.normal(size=1500)
    trait = score * cohort.call_counts + rng.normal(size=1500)
    cohort = cohort.with_columns([pl.Series("score", score), pl.Series("y", trait)])
    options = {"trait": "y", "interaction": "score"}
    assert cnvstat.burden(cohort, **options)["p_interaction"][0] < 1e-20
    sets = cnvstat.enrich(cohort, genes=simulated.genes, sets=simulated.sets, **options)
    assert sets["p_interaction"].count() > 10
    assert sets["p_interaction"].min() > 1e-4


@pytest.mark.parametrize("trait", ["disease", "height"])
def test_strata_equal_subsets_and_heterogeneity_equals_a_joint_fit(study, trait):
    cohort, sheet, carriers = study
    options = SCAN | {"trait": trait, "equal_variance": trait == "height"}
    table = cnvstat.scan(cohort, stratify="region", **options)
    assert table.columns[:2] == ["trait", "stratum"]
    for (label,), rows in table.group_by("stratum"):
        expected = cnvstat.scan(cohort, where=f"region = '{label}'", **options).drop("signal")
        assert_frame_equal(rows.select(expected.columns), expected)
    signals = cnvstat.signals(table)
    assert len(signals) == table["signal"].count() > signals["stratum"].n_unique() == 3

    regions = encode_column(sheet, "region")
    covariates = np.column_stack([encode_column(sheet, "score"), encode_column(sheet, "sex")])
    null = np.column_stack([regions, covariates, *(covariates * r[:, None] for r in regions.T)])
    expected = [
        compute_likelihood_ratio_p(sheet, trait, np.column_stack([null, g]), g[:, None] * regions)
        for g in carriers.T
    ]
    assert np.log(table["p_heterogeneity"].to_numpy()) == pytest.approx(
        np.log(expected * 3), rel=0.08, abs=0.05
    )


def test_untestable_stratum_has_a_note_and_unknown_stratum_is_excluded(study):
    cohort, sheet, _ = study
    index, is_control = pl.int_range(pl.len()), pl.col("disease") == 0
    group = pl.when(index >= 7).then(
        pl.when(is_control & (index < 99)).then(10).otherwise(index % 2)
    )
    cohort = cohort.with_columns([sheet.select(group=group).to_series()])
    results = cnvstat.run_test(cnvstat.burden, cohort, trait="disease", stratify="group")
    table = results["burden"]
    assert table["stratum"].unique(maintain_order=True).to_list() == ["0", "1", "10"]
    assert "is constant" in table.filter(stratum="10")["note"].item()
    assert table["p_heterogeneity"].count()
    assert [step.sample_count for step in results.exclusions] == [7]


def test_small_cells_withhold_interaction_and_heterogeneity(study):
    cohort = study[0]
    options = SCAN | {"trait": "disease"}
    table = cnvstat.scan(cohort, stratify="sex", **options)
    minimum = table.filter(start=1).select(pl.min_horizontal("^c.*_carriers$").min()).item() + 1
    masked = cnvstat.scan(cohort, stratify="sex", min_cell_count=minimum, **options)
    assert masked["carriers"].null_count() == 1
    assert masked["p_heterogeneity"].is_null().to_list() == [True, False, False] * 2
    masked = cnvstat.scan(cohort, interaction="sex", min_cell_count=minimum, **options)
    assert masked["carriers"].null_count() == 0
    assert masked["p_interaction"].is_null().to_list() == [True, False, False]


@pytest.mark.slow
def test_dask_gives_the_same_tables(study):
    distributed = pytest.importorskip("distributed")
    options = SCAN | {"trait": "disease", "interaction": "score"}
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for column in None, "sex":
            table = cnvstat.scan(
                study[0], stratify=column, scheduler=cluster.scheduler_address, **options
            )
            assert_frame_equal(table, cnvstat.scan(study[0], stratify=column, **options))


def test_max_p_keeps_a_test_with_a_small_interaction_p(study):
    options = SCAN | {"trait": "height", "interaction": "score"}
    row = cnvstat.scan(study[0], **options).row(2, named=True)
    assert row["p_interaction"] < row["p"]
    assert len(cnvstat.scan(study[0], max_p=row["p_interaction"], **options)) == 3


def test_meta_combines_each_stratum_separately(study):
    options = SCAN | {"trait": "disease", "stratify": "sex"}
    first, second = (cnvstat.scan(study[0], where=f"score {op} 0", **options) for op in "<>")
    respelled = second.with_columns(pl.col("stratum").replace({"F": "Female", "M": "male"}))
    combined = cnvstat.meta([first, respelled])
    for label in "FM":
        expected = cnvstat.meta([t.filter(stratum=label).drop("stratum") for t in (first, second)])
        assert_frame_equal(combined.filter(stratum=label).drop("stratum"), expected)
    for other in second.filter(stratum="F").drop("stratum"), second.with_columns(stratum=1):
        with pytest.raises(cnvstat.InputError, match="differ in their strata"):
            cnvstat.meta([first, other])


def test_many_traits_resume_from_checkpoints_of_the_same_strata(study, tmp_path):
    options = SCAN | {"trait": "disease,height", "interaction": "score", "keep_in": tmp_path}
    first, second, other = (
        cnvstat.run_test(cnvstat.scan, study[0], stratify=column, **options)
        for column in ("sex", "sex", "region")
    )
    assert_frame_equal(first["scan"], second["scan"])
    assert any("Reusing 2" in note.message for note in second.notes)
    assert first["traits"]["tests"].to_list() == [6, 6]
    assert other["traits"]["tests"].to_list() == [9, 9]


@pytest.mark.parametrize(
    "arguments",
    [
        "burden --size-bins 100",
        "scan --replicates 0 --stepwise --write-carriers --gwas-catalog",
        "enrich",
        "omnibus",
        "ccret --feature genes",
        "loci --regions 16:29500000-30100000",
    ],
)
def test_command_writes_each_stratum(arguments, simulated, tmp_path, capsys):
    command, *flags = arguments.split()
    inputs = get_input_arguments(simulated)[: 3 if command == "loci" else None]
    run_cli(command, *inputs, *flags, "--stratify", "sex", "--out", tmp_path)
    table = read_tsv(tmp_path / f"{command}.tsv")
    assert table["stratum"].n_unique() == 2
    assert ("p_heterogeneity" in table) == (command not in ("omnibus", "ccret"))
    assert "stratum" in capsys.readouterr().out


def test_analyze_adds_interaction_to_its_tables_of_estimates():
    results = cnvstat.analyze(cnvstat.simulate(people=400).cohort, interaction="sex", replicates=0)
    assert results["burden"]["p_interaction"].count()
    assert results["scan"]["p_interaction"].count()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ckat --interaction sex", "requires a test of one effect"),
        ("omnibus --genes genes.txt --interaction sex", "requires a test of one effect"),
        ("finemap --interaction sex", "does not apply to finemap"),
        ("analyze --stratify sex", "use --where"),
        ("loci --stratify sex --prevalence 0.01", "incompatible with --prevalence"),
        ("enrich --genes genes.txt --case-only --stratify sex", "incompatible with --case-only"),
        ("burden --stratify measurement", "at most 50 categories"),
        ("burden --stratify phenotype", "is a trait"),
        ("burden --stratify sex --interaction SEX", "constant in each stratum"),
        ("burden --interaction sex --where sex='F'", "is constant"),
        ("burden --interaction sx", "no column 'sx' for --interaction"),
    ],
)
def test_meaningless_combination_is_rejected(arguments, message, simulated, tmp_path, capsys):
    command, *flags = arguments.split()
    inputs = *get_input_arguments(simulated)[:3], "--out", tmp_path
    assert main([command, *map(str, inputs), *flags]) == 2
    assert message in capsys.readouterr().err


def test_dptest_of_a_subset_equals_that_of_a_smaller_sheet():
    probes = cnvstat.simulate_probes(cases=30, controls=30, probes=100, regions=1, shift=4)
    sheet = probes.samples.with_row_index("order").select(pl.exclude("order"), "order")
    subset = sheet.filter(pl.col("order").is_between(5, 54))
    results = cnvstat.dptest(probes.ratios, sheet, where="order BETWEEN 5 AND 54", replicates=19)
    assert_frame_equal(
        results["dptest"], cnvstat.dptest(probes.ratios, subset, replicates=19)["dptest"]
    )
    assert [step.sample_count for step in results.exclusions if "--where" in step.reason] == [10]
