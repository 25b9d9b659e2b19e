"""The sparse methods against literal versions, on random small studies."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import cnvstat
from tests.methods.studies import RandomStudy
from validation import dense

SETS = {"odd": [f"G{k:02}" for k in range(1, 16, 2)], "first": ["G01", "G02", "G03", "G04"]}


@pytest.fixture(params=[(1, True), (2, True), (3, False), (4, False)], ids=str)
def study(request):
    return RandomStudy(*request.param)


def assert_same_test(row, expected):
    assert row["statistic"] == pytest.approx(expected[0], rel=1e-6)
    assert row["p_asymptotic"] == pytest.approx(expected[1], rel=1e-5, abs=1e-7)


def count_genes_hit(study, names, keep=lambda call: True):
    calls, loci = filter(keep, study.calls), [study.gene_loci[name] for name in names]
    return (1 - dense.build_state_design(calls, study.sample_count, loci)[:, :, 1]).sum(axis=1)


def fit_reference_regression(study, *columns, rows=slice(None)):
    y, design = study.y[rows], np.column_stack([np.ones(study.sample_count), study.age, *columns])
    if study.binary:
        # In a few carriers the call count may have no finite coefficient. The last one converges.
        fit = sm.Logit(y, design[rows]).fit(disp=False, warn_convergence=isinstance(rows, slice))
    else:
        fit = sm.OLS(y, design[rows]).fit()
    return pytest.approx((fit.params[-1], fit.bse[-1], fit.pvalues[-1]), rel=1e-5)


@pytest.mark.parametrize("feature", ["dosage", "genes", "length"])
@pytest.mark.parametrize(("degree", "weights"), [(1, "flat"), (1, "frequency"), (3, "flat")])
def test_ccret(study, feature, degree, weights):
    options = {"feature": feature, "degree": degree, "weights": weights}
    table = cnvstat.ccret(
        study.cohort, covariates=["age"], genes=study.genes, sets=SETS, set_null="paper", **options
    )
    background = dict(zip(("dosage", "length"), study.compute_burden(), strict=True))
    background["genes"] = count_genes_hit(study, study.gene_loci)
    del background[feature]
    for row in table.iter_rows(named=True):
        loci = genes = [study.gene_loci[name] for name in SETS[row["set"]]]
        if feature != "genes":
            merged = dense.merge_regions(study.calls)
            loci = [r for r in merged if any(dense.has_overlap((0, *r[0]), gene) for gene in genes)]
        states = dense.build_state_design(study.calls, study.sample_count, loci)
        design = (
            dense.build_length_design(study.calls, study.sample_count, loci)
            if feature == "length"
            else states
        )
        f = ((1 - states[:, :, 1]).sum(axis=0) + 1) / (study.sample_count + 2)
        kernel = dense.build_polynomial_kernel(
            design, f**0 if weights == "flat" else 1 / f / (1 - f), degree
        )
        covariates = [study.age, *background.values()]
        assert_same_test(row, dense.run_kernel_test(kernel, study.y, covariates, study.binary))
        has_loss, has_gain = states[:, :, 0].any(axis=0), states[:, :, 2].any(axis=0)
        counts = [sum(has_loss & ~has_gain), sum(has_gain & ~has_loss), sum(has_loss & has_gain)]
        assert [row["loss_only"], row["gain_only"], row["mixed"]] == counts
        assert row["carriers"] == (states[:, :, 1] == 0).any(axis=1).sum()


def test_ccret_weights_from_a_table(study):
    weights = np.arange(1.0, 16)
    listed = pl.DataFrame({"gene": list(study.gene_loci), "weight": weights})
    options = {"feature": "genes", "genes": study.genes, "background": False}
    row = cnvstat.ccret(study.cohort, weights=listed, **options).row(0, named=True)
    design = dense.build_state_design(
        study.calls, study.sample_count, list(study.gene_loci.values())
    )
    kernel = dense.build_polynomial_kernel(design, weights, 1)
    assert_same_test(row, dense.run_kernel_test(kernel, study.y, [], study.binary))


@pytest.mark.parametrize(
    "options",
    [{"rho": 0.002}, {"by": "region", "rho": 1}, {"regions": "1:110-420", "rho": 0.1}],
    ids=str,
)
def test_ckat(study, options):
    table = cnvstat.ckat(study.cohort, covariates=["age"], **options)
    for row in table.head(4).iter_rows(named=True):
        region = row["chrom"], row["start"], row["end"]
        kernel = dense.build_ckat_kernel(study.calls, study.sample_count, region, options["rho"])
        assert_same_test(
            row, dense.run_kernel_test(kernel, study.y, [study.age], study.binary, True)
        )
        if study.binary:
            counts = stats.contingency.crosstab(kernel.diagonal() > 0, study.y).count
            assert row["p_fisher"] == pytest.approx(stats.fisher_exact(counts).pvalue)


@pytest.mark.parametrize("by", ["genome", "gene"])
def test_concur(study, by):
    genes = study.genes if by == "gene" else None
    table = cnvstat.concur(study.cohort, covariates=["age"], by=by, genes=genes)
    for row in table.filter(pl.col("carriers") > 0).head(4).iter_rows(named=True):
        locus = study.gene_loci[row["gene"]] if by == "gene" else [("1", 1, 700), ("2", 1, 700)]
        kernel = dense.build_concur_kernel(study.calls, study.sample_count, locus)
        assert_same_test(
            row, dense.run_kernel_test(kernel, study.y, [study.age], study.binary, True)
        )


def test_enrich(study):
    table = cnvstat.enrich(
        study.cohort, covariates=["age"], genes=study.genes, sets=SETS, set_null="paper"
    )
    for name, *actual in table.select("set", "beta", "se", "p_asymptotic").rows():
        assert actual == fit_reference_regression(
            study, *study.compute_burden(), count_genes_hit(study, SETS[name])
        )


def test_burden(study):
    table = cnvstat.burden(study.cohort, covariates=["age"], genes=study.genes)
    kinds = {"all": lambda c: True, "del": lambda c: c[4] < 0, "dup": lambda c: c[4] > 0}
    assert len(table) == 15
    for model, measure, *actual in table.select(
        "model", "measure", "beta", "se", "p_asymptotic"
    ).rows():
        calls, mean_kb = study.compute_burden(kinds[model])
        measures = {
            "calls": calls,
            "carrier": calls > 0,
            "total_kb": calls * mean_kb,
        }
        measures["genes"] = count_genes_hit(study, study.gene_loci, kinds[model])
        if measure == "mean_kb":
            assert actual == fit_reference_regression(study, calls, mean_kb, rows=calls > 0)
        else:
            assert actual == fit_reference_regression(study, measures[measure])


@pytest.mark.parametrize("seed", [3, 4])
def test_scan(seed):
    study = RandomStudy(seed, binary=False)
    table = cnvstat.scan(study.cohort, covariates=["age"], genes=study.genes, replicates=0)
    expected = {}
    for gene, locus in study.gene_loci.items():
        loss, gain = np.zeros((2, study.sample_count))
        for call in study.calls:
            if dense.has_overlap(call, locus):
                loss[call[0]] = max(loss[call[0]], -call[4])
                gain[call[0]] = max(gain[call[0]], call[4])
        models = {"del": loss > 0, "dup": gain > 0, "any": loss + gain > 0, "mirror": gain - loss}
        expected |= {(gene, model): g for model, g in models.items() if g.any()}
    assert sorted(table["gene", "model"].rows()) == sorted(expected)
    for row in table.iter_rows(named=True):
        g = expected[row["gene"], row["model"]]
        assert row["carriers"] == np.count_nonzero(g)
        assert (row["beta"], row["se"], row["p_asymptotic"]) == fit_reference_regression(study, g)
        assert row["ci_low"] < row["beta"] < row["ci_high"]
