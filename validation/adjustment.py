"""The defaults for covariates, `mean_kb`, CKAT's size term and skewed traits.

    python -m validation.adjustment

Each default is compared with the option that disables it.
"""

import numpy as np
import polars as pl

import cnvstat
from cnvstat.data.cohort import Cohort
from validation.reporting import print_table
from validation.script import make_parser, run_script

CHROMOSOME_LENGTH = 150_000_000


def make_cohort(columns, sample_indices, chrom, start, length, change=-1):
    """Return a cohort with the sample-sheet `columns`, and one call for each sample index."""
    samples = pl.DataFrame(columns).with_row_index("sample", 10**6)
    calls = pl.DataFrame({"person": sample_indices, "start": start}).with_columns(
        chrom=pl.Series(np.broadcast_to(chrom, len(start))).cast(pl.String),
        end=pl.Series(start + length - 1),
        change=change,
    )
    return Cohort.from_frames(samples, calls)


def make_locus_cohort(columns, is_carrier):
    """Return a cohort with a deletion for each True in a samples-by-loci matrix."""
    sample_indices, loci = np.nonzero(is_carrier)
    return make_cohort(columns, sample_indices, 1 + loci % 22, 10**6 * (1 + loci // 22), 50_000)


def simulate_confounded_cohort(confounder, seed, sample_count=2000, locus_count=100):
    """Two groups differ in risk (30% and 70%) and in the frequency of every deletion."""
    rng = np.random.default_rng([1, seed])
    group = rng.random(sample_count) < 0.5
    columns = {"phenotype": (rng.random(sample_count) < 0.3 + 0.4 * group).astype(int)}
    if confounder == "PC1 to PC10":
        components = rng.normal(0, 0.02, (10, sample_count))
        components[0] += group
        columns |= {f"PC{k}": values for k, values in enumerate(components, start=1)}
    elif confounder == "site":
        columns["site"] = 1 + group + 2 * rng.integers(11, size=sample_count)
    else:
        columns[confounder] = 1 + group
    frequencies = np.where(np.arange(locus_count) % 4 == 0, [[0.002], [0.08]], [[0.01], [0.015]])
    is_carrier = rng.random((sample_count, locus_count)) < frequencies[group.astype(int)]
    return make_locus_cohort(columns, is_carrier)


def measure_confounding(confounder, study_count, covariates=None):
    """Return the fraction of null studies with a scan signal, and with a significant burden."""
    outcomes = []
    for seed in range(study_count):
        cohort = simulate_confounded_cohort(confounder, seed)
        scan = cnvstat.scan(cohort, covariates=covariates, replicates=0)
        burden = cnvstat.burden(cohort, covariates=covariates).filter(model="all", measure="calls")
        outcomes.append([scan["p_fwer"].min() <= 0.05, burden["p"].item() <= 0.05])
    return np.mean(outcomes, axis=0)


def compute_mean_length_p(study_count, case_fraction, rates, sample_count=1000):
    """Return `mean_kb`'s p-values where cases and controls have call `rates` but equal lengths."""
    p_values = []
    for seed in range(study_count):
        rng = np.random.default_rng([2, seed])
        is_case = rng.random(sample_count) < case_fraction
        indices = np.repeat(np.arange(sample_count), rng.poisson(np.where(is_case, *rates)))
        start = rng.integers(1, CHROMOSOME_LENGTH, indices.size)
        length = rng.lognormal(np.log(100_000), 1, indices.size).astype(int)
        change = pl.Series(rng.choice([-1, 1], indices.size))
        cohort = make_cohort({"phenotype": is_case.astype(int)}, indices, 1, start, length, change)
        p_values += cnvstat.burden(cohort).filter(measure="mean_kb")["p"].to_list()
    return np.array(p_values)


def compute_ckat_p(case_kb, rho, seed=0, chromosome_count=12, other_count=20):
    """Per chromosome, 30 cases have a `case_kb` deletion and 30 controls one of 100 kb.

    `other_count` further calls, of about 100 kb, are independent of the trait. If `case_kb` is
    None, the cases' deletions have 2 Mb and the trait is then shuffled.
    """
    rng = np.random.default_rng([3, seed])
    status, shape = np.arange(2000) % 2, (chromosome_count, 60 + other_count)
    indices = 2 * rng.integers(1000, size=shape) + np.arange(shape[1]) % 2
    length = rng.lognormal(np.log(100_000), 0.8, shape)
    length[:, :60] = np.where(status[indices[:, :60]], case_kb or 2000, 100) * 1000
    length[:, :60] *= rng.uniform(0.8, 1.2, (chromosome_count, 60))
    chrom = np.repeat(np.arange(1, chromosome_count + 1), shape[1])
    start = rng.integers(1, CHROMOSOME_LENGTH, chrom.size)
    status = status if case_kb else rng.permutation(status)
    cohort = make_cohort(
        {"phenotype": status}, indices.ravel(), chrom, start, length.ravel().astype(int)
    )
    return cnvstat.ckat(cohort, rho=rho)["p"].to_numpy()


def simulate_log_normal_cohort(seed, sample_count=4000, causal_count=40):
    """Each of the first loci has about 30 carriers, whose log trait is 0.9 SD higher or lower."""
    rng = np.random.default_rng([4, seed])
    is_carrier = rng.random((sample_count, causal_count + 20)) < 30 / sample_count
    effects = np.where(np.arange(causal_count) % 2, 0.9, -0.9)
    trait = np.exp(is_carrier[:, :causal_count] @ effects + rng.normal(size=sample_count))
    return make_locus_cohort({"phenotype": trait}, is_carrier)


def count_causal_loci(scan, causal_count=40):
    """Count the significant loci among the first `causal_count` of `make_locus_cohort`."""
    locus = pl.col("chrom").cast(int) - 1 + 22 * (pl.col("start") // 10**6 - 1)
    return scan.filter(pl.col("p_fwer") <= 0.05, locus < causal_count).n_unique(["chrom", "start"])


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    study_count, length_count, ckat_count = (1, 1, 1) if smoke else (100, 400, 40)
    print_table(
        {"confounder": confounder}
        | {
            f"{label}: scan / burden": " / ".join(
                f"{rate:.2f}" for rate in measure_confounding(confounder, count, covariates)
            )
            for label, covariates, count in (
                ("default", None, study_count * (1 if confounder in ("batch", "sex") else 3)),
                ("none", "none", min(study_count, 10)),
            )
        }
        for confounder in ("PC1 to PC10", "batch", "sex", "site")
    )
    rows = []
    for case_fraction, rates in (0.5, (4, 2)), (0.2, (4, 2)), (0.2, (1, 3)):
        p = compute_mean_length_p(length_count, case_fraction, rates)
        labels = {"cases": f"{case_fraction:.0%}", "calls per case / control": rates}
        rows.append(labels | {f"× at {a}": f"{np.mean(p < a) / a:.2f}" for a in (0.05, 0.01)})
    print_table(rows)
    rows = []
    for case_kb, level in (2000, 0.05 / 12), (500, 0.05 / 12), (None, 0.05):
        rows.append({"cases' deletions, kb": case_kb or "shuffled", "level": f"{level:.2g}"})
        for label, rho in {"default": None, "--rho 1": 1}.items():
            seeds = range(ckat_count if case_kb is None and rho is None else min(ckat_count, 3))
            p = np.concatenate([compute_ckat_p(case_kb, rho, k, 2 if smoke else 12) for k in seeds])
            rows[-1][label] = f"{np.sum(p <= level)} of {p.size}"
    print_table(rows)
    cohort = simulate_log_normal_cohort(0, 400 if smoke else 4000)
    counts = {
        label: count_causal_loci(cnvstat.analyze(cohort, rank_normal=value, replicates=0)["scan"])
        for label, value in {"default": None, "--no-rank-normal": False}.items()
    }
    print_table([{"log-normal trait": "loci found of 40", **counts}])


if __name__ == "__main__":
    run_script(main)
