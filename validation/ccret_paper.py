"""The CCRET paper's simulations I-A, I-B, II-A and II-B: size, and power at 0.05.

    python -m validation.ccret_paper

The paper's genotypes are not public, so 2,000 cases and 2,000 controls are drawn with replacement
from the samples in the example data of the paper's authors.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit

import cnvstat
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from cnvstat.methods.call_summaries import CARRIER_CODINGS, BurdenSummary, count_genes_hit
from cnvstat.methods.kernels import make_sparse_kernel_builder
from cnvstat.models.logistic import LogisticModel
from cnvstat.parallel import parallel_map
from cnvstat.stats.multiple_testing import combine_cauchy
from validation.calibration import PART_WEIGHTS
from validation.power import compute_kernel_p
from validation.reporting import plot_power, print_table, save_figure
from validation.script import get_data_directory, make_parser, run_script

CALL_TYPES = ("all", "del", "dup")
# The fractions of causal duplication and deletion loci that raise the risk; the others lower it.
RISK_FRACTIONS = [(1, 0), (0, 1), (1, 1), (0.7, 0.3), (0.3, 0.7), (0.5, 0.5)]
# Within a locus, a duplication and a deletion are each a risk, protective or neutral.
SIGNS = {"R": 1, "P": -1, "N": 0}


class Design:
    """One of the paper's two simulations: I on regions, or II on the genes of a set."""

    def __init__(self, cohort, group_size, all_genes, set_genes=None):
        self.by_gene, self.group_size = set_genes is not None, group_size
        self.label = "II" if self.by_gene else "I"
        loci = LocusGenotypes(cohort, LocusSpec("gene" if self.by_gene else "region", set_genes))
        self.hits = {t: loci.build_matrix(CARRIER_CODINGS[t]).tocsr() for t in CALL_TYPES}
        self.burdens = {t: BurdenSummary.from_cohort(cohort, t) for t in CALL_TYPES}
        self.gene_counts = count_genes_hit(LocusGenotypes(cohort, LocusSpec("gene", all_genes)))
        # The paper's log(1.5) per kb would make every sample a case, so it is applied per Mb.
        burden = self.burdens["all"].call_counts + self.burdens["all"].mean_kb / 1000
        self.baseline = -2.5 + np.log(1.5) * burden if self.by_gene else -2
        self.gains, self.losses = self.hits["dup"].sum(axis=0), self.hits["del"].sum(axis=0)

    def draw_between_locus_signs(self, rng, risk_fractions):
        """Return the signs of the duplications' and deletions' effects, on loci of one type."""
        signs = np.zeros((2, self.gains.size))
        pure = (self.gains > 0) & (self.losses == 0), (self.losses > 0) & (self.gains == 0)
        count = min(26 if self.by_gene else 300, *map(np.count_nonzero, pure))
        for row, loci, fraction in zip(signs, pure, risk_fractions, strict=True):
            causal = rng.choice(np.flatnonzero(loci), count, replace=False)
            row[causal] = np.where(np.arange(count) < fraction * count, 1, -1)
        return signs

    def get_within_locus_signs(self, _rng, letters):
        """Return the signs on the mixed loci whose two types have the most similar counts."""
        mixed = np.flatnonzero(self.gains * self.losses)
        imbalance = np.abs(np.log(self.gains[mixed] / self.losses[mixed]))
        causal = mixed[np.argsort(imbalance, kind="stable")[: 6 if self.by_gene else 38]]
        return np.outer([SIGNS[k] for k in letters], np.isin(np.arange(self.gains.size), causal))

    def simulate_p_values(self, effects, rng):
        risk = expit(self.baseline + self.hits["dup"] @ effects[0] + self.hits["del"] @ effects[1])
        indices = np.concatenate(
            [rng.choice(risk.size, self.group_size, p=w / w.sum()) for w in (risk, 1 - risk)]
        )

        def fit_model(*columns):
            status = np.repeat([1.0, 0.0], self.group_size)
            return LogisticModel.fit(status, np.reshape(columns, (-1, risk.size)).T[indices])

        p = {}
        for call_type, burden in self.burdens.items():
            if self.by_gene:
                name, g = f"enrich {call_type}", self.hits[call_type].sum(axis=1)
                model = fit_model(burden.call_counts, burden.mean_kb)
            else:
                name, g, model = f"burden {call_type}", burden.call_counts, fit_model()
            matrix = sparse.csc_array(g[indices, None])
            p[name] = model.compute_tail(matrix, model.compute_scores(matrix)).p[0]
        matrix = sparse.hstack([hits[indices] for hits in self.hits.values()], format="csc")
        weights = sparse.csr_array(np.ones((1, matrix.shape[1])))
        factor, burden = make_sparse_kernel_builder(matrix, weights)(0), self.burdens["all"]
        model = fit_model(burden.mean_kb, burden.call_counts if self.by_gene else self.gene_counts)
        p["CCRET"] = compute_kernel_p(model, factor, rng.integers(2**31))
        if self.by_gene:
            p["omnibus"] = combine_cauchy(np.array([list(p.values())]), PART_WEIGHTS)[0]
        return p

    def estimate_power(self, get_signs, scenario, odds_ratio, replicates):
        def run_replicate(replicate):
            rng = np.random.default_rng([round(10 * odds_ratio), replicate])
            return self.simulate_p_values(get_signs(rng, scenario) * np.log(odds_ratio), rng)

        runs = list(parallel_map(run_replicate, range(replicates), None, "Replicates"))
        return {name: np.mean([run[name] < 0.05 for run in runs]) for name in runs[0]}


def run_study(design, between_ratios, within_ratios, within_letters, replicates, smoke):
    label, between, within = (
        design.label,
        design.draw_between_locus_signs,
        design.get_within_locus_signs,
    )
    size = design.estimate_power(within, "NN", 1, 1 if smoke else 2000)
    print_table([{"simulation": f"{label}, null"} | {k: f"{v:.3f}" for k, v in size.items()}])
    scenarios = [
        ("{}-A: risk in {:.0%} dup, {:.0%} del".format(label, *k), between, k, between_ratios)
        for k in RISK_FRACTIONS
    ] + [(f"{label}-B: dup {k[0]}, del {k[1]}", within, k, within_ratios) for k in within_letters]
    if smoke:
        scenarios, replicates = [(*scenarios[0][:3], between_ratios[-1:])], 1
    curves = {
        name: {1: size} | {r: design.estimate_power(get_signs, key, r, replicates) for r in ratios}
        for name, get_signs, key, ratios in scenarios
    }
    points = [
        (name, r, power) for name, curve in curves.items() for r, power in curve.items() if r > 1
    ]
    print_table(
        {"scenario": name, "odds ratio": ratio} | {k: f"{v:.2f}" for k, v in power.items()}
        for name, ratio, power in points
    )
    figure = plot_power(curves, "odds ratio", 3 if design.by_gene else 4)
    save_figure(figure, f"ccret_power_{label}.png", smoke)
    if design.by_gene:
        pairs = [(p["omnibus"], max(v for k, v in p.items() if k != "omnibus")) for *_, p in points]
        ratios = [omnibus / best_part for omnibus, best_part in pairs if best_part > 0.8]
        print(f"Where a part's power is above 0.8 ({len(ratios)} points), the omnibus test has")
        print(f"at least {min(ratios, default=np.nan):.1%} of the best part's.")


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("files", nargs="*", help="the calls, the set's genes and all genes")
    options = parser.parse_args(arguments)
    names = "ccret/mycnv1.cnv", "ccret/mygeneset.bed", "annotation/glist-hg19"
    calls, set_genes, all_genes = options.files or (get_data_directory() / name for name in names)
    inputs = cnvstat.read(calls), 100 if options.smoke else 2000, cnvstat.read_genes(all_genes)
    by_gene, by_region = Design(*inputs, cnvstat.read_genes(set_genes)), Design(*inputs)
    letters = ["RN", "NR", "PR", "RP", "RR"]
    run_study(by_gene, (1.5, 2, 2.5, 3, 5), (2, 3, 5, 10, 20), letters[2:], 300, options.smoke)
    run_study(by_region, (1.25, 1.5, 2), (2, 4, 8), letters, 100, options.smoke)


if __name__ == "__main__":
    run_script(main)
