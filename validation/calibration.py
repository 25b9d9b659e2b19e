"""The type I error of every test on null data, with the model refitted for each trait.

    python -m validation.calibration

Each cell has 200 sets or loci and 500 null traits. A screening statistic ranks the traits within
each set. The most extreme all get the full test; the others get it with a probability that falls
with their rank, and are weighted by its inverse. So the counts are unbiased for any ranking.
"""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from scipy import sparse

from cnvstat.data.loci import LocusSpec, build_loci
from cnvstat.methods.call_summaries import CARRIER_CODINGS
from cnvstat.methods.ccret.kernels import make_state_kernels
from cnvstat.methods.ckat.kernel import make_region_kernels
from cnvstat.methods.concur import make_curve_kernels
from cnvstat.methods.omnibus import WEIGHTS
from cnvstat.parallel import parallel_map
from cnvstat.stats.multiple_testing import combine_cauchy
from validation.null_study import GENE_COUNT, TRAITS, NullStudy
from validation.reporting import print_table
from validation.script import make_parser, run_script

METHODS = ("ccret", "enrich", "omnibus", "ckat", "concur", "scan")
PART_WEIGHTS = np.array(list(WEIGHTS.values()))


@dataclass
class RegressionTests:
    """One score test per column of `matrix`."""

    matrix: sparse.csc_array
    background: str | None

    def get_carriers(self, unit):
        return self.matrix[:, [unit]].indices

    def compute_screening_statistics(self, fit_model):
        return np.nan_to_num(np.abs(fit_model(self.background).compute_scores(self.matrix).z))

    def compute_p_values(self, fit_model, unit, _seed):
        """Return the calibrated and the published p-value."""
        null, column = fit_model(self.background), self.matrix[:, [unit]]
        scores = null.compute_scores(column)
        return null.compute_tail(column, scores).p[0], null.estimate_effects(column, scores).p[0]


class KernelTests:
    """One kernel test per set or locus."""

    def __init__(self, build_kernel, unit_count, background):
        self.factors = [build_kernel(unit) for unit in range(unit_count)]
        self.background = background

    def get_carriers(self, unit):
        return self.factors[unit].sample_indices

    def compute_screening_statistics(self, fit_model):
        null = fit_model(self.background)
        q = [f.weights @ (null.residual[f.sample_indices] @ f.matrix) ** 2 for f in self.factors]
        return np.array(q) / null.weight.sum()

    def compute_p_values(self, fit_model, unit, seed):
        """Return the calibrated and the published p-value."""
        null, factor = fit_model(self.background), self.factors[unit]
        if not factor.sample_indices.size or not (result := null.test_kernel(factor, seed)):
            return np.nan, np.nan
        return result.p, result.compute_mixture_p() if self.background else result.compute_ratio_p()


def build_tests(study, unit_count, methods):
    """Build each method's units, with 0.3% to 15% of samples as carriers; fewer for the scan."""
    cohort, genotypes, rng = study.cohort, study.genotypes, study.rng
    sizes = np.geomspace(20, 1000, unit_count)
    is_member = rng.random((unit_count, GENE_COUNT)) < sizes[:, None] / GENE_COUNT
    members = sparse.csr_array(1.0 * is_member)
    tests = {"ccret": KernelTests(make_state_kernels(genotypes, members, 1), unit_count, "all")}
    for call_type, name in {"del": "enrich_del", "dup": "enrich_dup", "all": "enrich"}.items():
        hits = genotypes.get_matrix(CARRIER_CODINGS[call_type])
        tests[name] = RegressionTests((hits @ members.T).tocsc(), call_type)
    start = rng.integers(1, 80_000_000, unit_count)
    regions = pl.DataFrame({"chrom": rng.integers(1, 5, unit_count).astype(str), "start": start})
    regions = regions.with_columns(end=start + (1e5 * sizes).astype(int), name=0)
    loci = build_loci(cohort, LocusSpec(regions=regions))
    if "ckat" in methods:
        tests["ckat"] = KernelTests(make_region_kernels(cohort, loci, 1), unit_count, None)
    if "concur" in methods:
        tests["concur"] = KernelTests(make_curve_kernels(cohort, loci), unit_count, None)
    if "scan" in methods:
        matrix = study.build_scan_regressors()
        counts = np.diff(matrix.indptr)
        # Unweighted sampling would select almost only loci with one or two carriers.
        selected = rng.choice(counts.size, unit_count, replace=False, p=counts / counts.sum())
        tests["scan"] = RegressionTests(matrix[:, selected], None)
    return tests


def estimate_error_ratios(
    trait, is_confounded, methods, levels, replicates=500, unit_count=200, sample_count=None
):
    """Yield a row per method and level, with rejection rates as multiples of the level."""
    study = NullStudy(trait, is_confounded, sample_count)
    tests = build_tests(study, unit_count, methods)
    screening_p = _compute_screening_p(study, tests, methods, replicates)
    offsets = study.rng.random(unit_count)
    weights = {m: _draw_sampling_weights(screening_p[m], 4 * min(levels), offsets) for m in methods}

    p = {method: np.ones((replicates, unit_count, 2)) for method in methods}
    for replicate in range(replicates):
        test_unit = _make_unit_test(tests, study.draw_trait(replicate), replicate)
        for method in methods:
            for unit in np.flatnonzero(weights[method][replicate]):
                p[method][replicate, unit] = test_unit(method, unit)

    for method in methods:
        units = tests["ccret" if method == "omnibus" else method]
        carriers = map(units.get_carriers, range(unit_count))
        has_ten_cases = np.array([study.count_expected_cases(c) for c in carriers]) >= 10
        for level in levels:
            rejections = np.einsum("ru,ruk->uk", weights[method], p[method] < level)
            ratios = rejections / (replicates * level)
            yield {
                "method": method,
                "trait": trait,
                "covariate": "yes" if is_confounded else "no",
                "level": level,
                "p": _estimate_mean(ratios[:, 0]),
                "p, 10 or more expected": _estimate_mean(ratios[has_ten_cases, 0]),
                "published": _estimate_mean(ratios[:, 1]),
            }


def _compute_screening_p(study, tests, methods, replicates):
    """Return each method's rank-based p-values, with shape (replicates, units)."""
    parts = {part for method in methods for part in (WEIGHTS if method == "omnibus" else [method])}
    statistics = {name: [] for name in parts}
    for replicate in range(replicates):
        fit_model = study.draw_trait(replicate)
        for name in parts:
            statistics[name].append(tests[name].compute_screening_statistics(fit_model))
    p = {name: (_rank_columns(-np.array(s)) + 0.5) / replicates for name, s in statistics.items()}
    if "omnibus" in methods:
        stacked = np.column_stack([p[name].ravel() for name in WEIGHTS])
        p["omnibus"] = combine_cauchy(stacked, PART_WEIGHTS).reshape(replicates, -1)
    return p


def _make_unit_test(tests, fit_model, seed):
    @cache
    def test_unit(method, unit):
        if method != "omnibus":
            return tests[method].compute_p_values(fit_model, unit, seed)
        return combine_cauchy(np.array([test_unit(part, unit) for part in WEIGHTS]).T, PART_WEIGHTS)

    return test_unit


def _rank_columns(values):
    return values.argsort(axis=0).argsort(axis=0)


def _draw_sampling_weights(screening_p, certain_fraction, offsets):
    """Sample systematically along each unit's ranking. Return inverse probabilities, or 0."""
    count = screening_p.shape[0]
    probability = np.minimum(certain_fraction * count / np.arange(1, count + 1), 1)[:, None]
    is_sampled = np.diff(np.floor(np.cumsum(probability, axis=0) + offsets), axis=0, prepend=0) > 0
    return np.take_along_axis(is_sampled / probability, _rank_columns(screening_p), axis=0)


def _estimate_mean(ratios):
    """Return the mean and its standard error, or None for fewer than two values."""
    return (ratios.mean(), ratios.std(ddof=1) / np.sqrt(ratios.size)) if ratios.size > 1 else None


def list_cells(methods, traits):
    """Return the arguments of `estimate_error_ratios` for each cell of the full study."""
    set_methods = [method for method in methods if method != "scan"]
    cells = []
    for trait, is_confounded in itertools.product(traits, (False, True)):
        if set_methods:
            cells.append((trait, is_confounded, set_methods, (0.05, 1e-3)))
        if "scan" in methods:
            # Few loci have 10 expected cases, so the scan needs more traits for the same precision.
            cells.append((trait, is_confounded, ["scan"], (0.05, 1e-3), 2000))
    tail_methods = [method for method in methods if method in ("ccret", "enrich")]
    if tail_methods and "1:99" in traits:
        cells.insert(0, ("1:99", True, tail_methods, (1e-4,), 5000))
    return cells


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--traits", nargs="+", choices=TRAITS, default=list(TRAITS))
    options = parser.parse_args(arguments)
    cells = list_cells(options.methods, options.traits)
    if options.smoke:
        cells = [(t, True, options.methods, (0.05,), 2, 2, 300) for t in ("1:1", "log-normal")]
    for rows in parallel_map(lambda cell: list(estimate_error_ratios(*cell)), cells, None, "Cells"):
        print_table(
            {k: "{:.2f} ± {:.2f}".format(*v) if isinstance(v, tuple) else v for k, v in row.items()}
            for row in rows
        )


if __name__ == "__main__":
    run_script(main)
