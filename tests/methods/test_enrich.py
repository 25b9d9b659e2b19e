"""The enrichment test against statsmodels, and its permutations against enumeration."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import cnvstat
from cnvstat.genome.genes import Genes
from tests.methods.studies import RandomStudy, make_cohort, make_genes

SET = ["G01", "G02", "G05", "G09", "G10"]


@pytest.fixture(params=[True, False], ids=["binary", "continuous"])
def study(request):
    return RandomStudy(2, request.param, sample_count=150)


def is_gene_hit(call, parts, rule="overlap"):
    _, chrom, start, end, _ = call
    if rule == "disrupt":
        return any(c == chrom and (a <= start <= b or a <= end <= b) for c, a, b in parts)
    return any(c == chrom and start <= b and a <= end for c, a, b in parts)


def count_genes_hit(study, names, rule="overlap"):
    pairs = {
        (c[0], g) for c in study.calls for g in names if is_gene_hit(c, study.gene_loci[g], rule)
    }
    return np.bincount([sample_index for sample_index, _ in pairs], minlength=study.sample_count)


def assert_fits(row, study, count, *others):
    design = np.column_stack([count, np.ones(study.sample_count), *others])
    fit = sm.Logit(study.y, design).fit(disp=0) if study.binary else sm.OLS(study.y, design).fit()
    if row["beta_method"].item() == "log_f":
        # The log-F(1,1) prior is one further record with half a case, and the regressor alone.
        design = np.vstack([design, np.eye(design.shape[1])[0]])
        fit = sm.GLM(np.append(study.y, 0.5), design, sm.families.Binomial()).fit()
    actual = row.select("beta", "se", "p_asymptotic").row(0)
    assert actual == pytest.approx((fit.params[0], fit.bse[0], fit.pvalues[0]), rel=1e-4)


def run_enrich(study, **options):
    defaults = {"genes": study.genes, "sets": {"s": SET}}
    if options.get("sets", SET) and "by" not in options and "case_only" not in options:
        defaults["set_null"] = "paper"
    return cnvstat.enrich(study.cohort, **defaults | options)


@pytest.mark.parametrize("model", ["m0", "m1", "m2", "m3", "full"])
def test_the_five_models(study, model):
    calls, kb = study.compute_burden()
    terms = {"m0": [], "m1": [calls], "m2": [kb], "m3": [calls * kb], "full": [calls, kb]}[model]
    table = run_enrich(study, model=model, covariates=["age"])
    assert_fits(table, study, count_genes_hit(study, SET), study.age, *terms)


def test_disrupted_genes(study):
    loci = study.gene_loci = {
        g: [(c, a, a + 9) for c, a, _ in p] for g, p in study.gene_loci.items()
    }
    rows = [(name, *part) for name, parts in loci.items() for part in parts]
    table = pl.DataFrame(rows, ["gene", "chrom", "start", "end"], orient="row")
    disrupted = count_genes_hit(study, SET, "disrupt")
    assert disrupted.sum() < count_genes_hit(study, SET).sum()
    actual = run_enrich(study, genes=Genes.from_frames(table, gene_hit="disrupt"))
    assert_fits(actual, study, disrupted, *study.compute_burden())


def test_all_genes(study):
    assert_fits(
        run_enrich(study, sets=None),
        study,
        count_genes_hit(study, study.gene_loci),
        *study.compute_burden(),
    )


def test_a_set_against_genic_calls(study):
    burden = study.compute_burden(
        lambda call: any(is_gene_hit(call, parts) for parts in study.gene_loci.values())
    )
    assert burden[0].sum() < len(study.calls)
    assert_fits(run_enrich(study, against="genic"), study, count_genes_hit(study, SET), *burden)


def test_adjusting_for_all_genes_hit(study):
    others = *study.compute_burden(), count_genes_hit(study, study.gene_loci)
    assert_fits(run_enrich(study, adjust_genes=True), study, count_genes_hit(study, SET), *others)


def test_single_genes(study):
    table = run_enrich(study, by="gene")
    assert table["set"].to_list() == SET
    for gene in SET:
        assert_fits(
            table.filter(set=gene), study, count_genes_hit(study, [gene]), *study.compute_burden()
        )
    assert run_enrich(study, by="gene", sets=None)["set"].to_list() == list(study.gene_loci)


def test_numbered_data_sets_get_indicators(study):
    site = np.arange(study.sample_count) % 3
    trait = study.y.astype(int) if study.binary else study.y
    study.cohort = make_cohort(study.calls, phenotype=trait, site=site)
    table = run_enrich(study, dataset="Site")
    assert_fits(
        table, study, count_genes_hit(study, SET), *study.compute_burden(), site == 1, site == 2
    )


def make_twelve_sample_study():
    """Return a study in which set b repeats set a, and each set's genes hit by each sample."""
    carriers = {"A": [0, 1, 2, 3], "B": [0, 1, 7], "C": [4, 8, 9, 10]}
    loci = {gene: [("1", 1000 * k + 1, 1000 * k + 100)] for k, gene in enumerate(carriers)}
    calls = [
        (sample_index, *loci[gene][0], -1) for gene in carriers for sample_index in carriers[gene]
    ]
    sets = {"a": ["A", "B"], "b": ["A", "B"], "c": ["C"], "none": ["Z"]}
    counts = [[sum(k in carriers[g] for g in sets[s]) for k in range(12)] for s in "abc"]
    cohort = make_cohort(calls, phenotype=[1] * 6 + [0] * 6)
    return cohort, {"genes": make_genes(loci), "sets": sets, "model": "m0"}, np.array(counts)


def test_permutation_p_values_against_every_relabelling():
    cohort, options, counts = make_twelve_sample_study()
    table = cnvstat.enrich(cohort, permutations=40_000, set_null="paper", **options)
    standard = (counts - counts.mean(axis=1, keepdims=True)) / counts.std(axis=1, keepdims=True)
    z = np.array([standard[:, cases].sum(axis=1) for cases in combinations(range(12), 6)])
    upper = np.mean(z >= z[0] - 1e-9, axis=0)
    largest = np.abs(z).max(axis=1, keepdims=True)
    family_wise = np.mean(largest >= np.abs(z[0]) - 1e-9, axis=0)
    np.testing.assert_allclose(table["p_permutation"][:3], upper, atol=0.005)
    np.testing.assert_allclose(table["p_fwer"][:3], family_wise, atol=0.008)
    assert table.select("p", "p_permutation", "p_fwer").row(3) == (None, None, None)


def test_permutations_depend_on_seed_and_not_on_threads(study):
    one, three, other = (
        run_enrich(study, by="gene", permutations=300, seed=seed, threads=threads)
        for seed, threads in [(1, 1), (1, 3), (2, 1)]
    )
    assert one.equals(three)
    assert not one.equals(other)


def test_permutations_adjust_for_a_confounder():
    rng = np.random.default_rng(1)
    site = np.arange(3000) % 2
    carriers = np.flatnonzero(rng.random(site.size) < 0.02 + 0.2 * site).tolist()
    status = (rng.random(site.size) < 0.05 + 0.45 * site).astype(int)
    cohort = make_cohort([(k, "1", 10, 20, -1) for k in carriers], phenotype=status, site=site)
    options = {"genes": make_genes({"A": [("1", 1, 50)]}), "model": "m0", "permutations": 4000}
    options["covariates"] = "none"
    assert cnvstat.enrich(cohort, **options)["p_permutation"].item() == 1 / 4001
    actual = cnvstat.enrich(cohort, dataset="site", **options)["p_permutation"].item()
    # Within a site, the cases among carriers are hypergeometric.
    draws = sum(
        rng.hypergeometric(
            status[site_mask].sum(),
            (1 - status[site_mask]).sum(),
            site_mask[carriers].sum(),
            100_000,
        )
        for site_mask in (site == 0, site == 1)
    )
    assert actual == pytest.approx(np.mean(draws >= status[carriers].sum()), abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "m7"}, "Use one of full, m0"),
        ({"model": "m1", "background": False}, "is the model m0"),
        ({"permutations": -1}, "`permutations` is -1"),
        ({"adjust_genes": True, "sets": None}, "`adjust_genes` requires `sets`"),
        ({"dataset": "site"}, "no column 'site' for `dataset`"),
        ({"universe": SET}, "`universe` requires `case_only`"),
        (
            {"case_only": True, "covariates": ["age"]},
            "`covariates` is incompatible with `case_only`",
        ),
    ],
)
def test_incompatible_options_are_rejected(options, message):
    with pytest.raises(cnvstat.InputError, match=message):
        run_enrich(RandomStudy(2, True), **options)
