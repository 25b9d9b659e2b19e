"""Signals that a scan can lose, found by the default settings and by a simpler analysis.

python -m validation.scan_power
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import cnvstat
from cnvstat.simulation.genome import simulate_calls
from validation.locus_studies import count_significant_loci, make_calls, make_cohort, make_loci
from validation.reporting import print_table
from validation.script import make_parser, run_script


def draw_rare_deletions(rng, status, locus_count, case_count, control_count):
    """Return changes in which each locus is deleted in that many cases and controls."""
    changes = np.zeros((status.size, locus_count), dtype=np.int8)
    for column in changes.T:
        for value, count in (1, case_count), (0, control_count):
            column[rng.choice(np.flatnonzero(status == value), count, replace=False)] = -1
    return changes


def find_genes_beside_common_cnvs(rng, gene_count, frequency):
    """Each gene is deleted in 35 cases and 2 controls, and has a neutral intronic deletion."""
    status, genes = np.arange(6000) % 2, make_loci(gene_count)
    introns = genes.with_columns(start=pl.col("start") + 3000, end=pl.col("start") + 5999)
    common = -1 * (rng.random((status.size, gene_count)) < frequency)
    rare = draw_rare_deletions(rng, status, gene_count, 35, 2)
    cohort = make_cohort(
        pl.concat([make_calls(rare, genes), make_calls(common, introns)]), phenotype=status
    )
    genes = genes.with_columns(gene=pl.format("G{}", "start"))
    scans = (
        cnvstat.scan(cohort, genes=genes, models=m, replicates=0)
        for m in (None, "del,dup,any,mirror")
    )
    return tuple(map(count_significant_loci, scans))


def find_sites_with_missing_genotypes(rng, site_count):
    """Each site is deleted in 60 cases and 5 controls, and 6% of its genotypes are missing."""
    status, loci = np.arange(2000) % 2, make_loci(site_count)
    is_missing = rng.random((status.size, site_count)) < 0.06
    changes = draw_rare_deletions(rng, status, site_count, 60, 5) * ~is_missing
    cohort = make_cohort(make_calls(changes, loci), make_calls(is_missing, loci), phenotype=status)
    return count_significant_loci(cnvstat.scan(cohort, replicates=0))


def find_loci_among_dense_calls(rng, sample_count):
    """Twenty loci are deleted in 60 cases and 5 controls, among four neutral calls per sample."""
    status = np.arange(sample_count) % 2
    loci = make_loci(20, [str(number) for number in range(1, 21)]).with_columns(
        start=pl.lit(20_000_000, pl.Int64), end=pl.lit(20_200_000, pl.Int64)
    )
    causal = make_calls(draw_rare_deletions(rng, status, 20, 60, 5), loci)
    neutral = simulate_calls(rng, np.full(sample_count, 4.0))
    cohort = make_cohort(pl.concat([causal, neutral], how="diagonal_relaxed"), phenotype=status)
    covers_locus = (pl.col("start") <= 20_100_000) & (pl.col("end") >= 20_100_000)
    scans = (cnvstat.scan(cohort, by=by, replicates=0) for by in (None, "region"))
    return tuple(count_significant_loci(table.filter(covers_locus)) for table in scans)


def find_recessive_loci(rng, locus_count):
    """Hemizygous males have 8 times the odds of being a case, and heterozygous females do not."""
    status, is_male = np.arange(4000) % 2, np.arange(4000) % 4 < 2
    rates = np.where(is_male, np.where(status, 0.024, 0.003), 0.03)
    changes = -1 * (rng.random((status.size, locus_count)) < rates[:, None])
    calls = make_calls(changes, make_loci(locus_count, "X"))
    cohort = make_cohort(calls, phenotype=status, sex=np.where(is_male, "male", "female"))
    scans = [
        cnvstat.scan(cohort, replicates=0),
        cnvstat.scan(cohort.keep_samples(is_male, "female"), models="del", replicates=0),
        cnvstat.scan(cohort, models="del,dup,any,mirror", replicates=0),
    ]
    return tuple(map(count_significant_loci, scans))


def scan_with_loco_predictions(rng, sample_count, directory):
    """One CNV on each autosome has an effect of 0.28. A SNP with r² = 0.5 predicts half of it."""
    loci = make_loci(22, [str(number) for number in range(1, 23)])
    carriers = rng.random((sample_count, 22)) < 0.05
    tags = np.where(
        rng.random(carriers.shape) < 0.5**0.5, carriers, rng.random(carriers.shape) < 0.05
    )
    polygenic = rng.normal(scale=(0.4 / 22) ** 0.5, size=carriers.shape)
    y = (0.28 * carriers + polygenic).sum(axis=1) + rng.normal(scale=0.6**0.5, size=sample_count)
    cohort = make_cohort(make_calls(-1 * carriers, loci), phenotype=y.round(5))
    parts = (polygenic + 0.28 * 0.5**0.5 * tags) / y.std()
    parts -= parts.mean(axis=0)
    lines = [["FID_IID", *(f"0_{name}" for name in cohort.samples["sample"])]]
    lines += [[k + 1, *(parts.sum(axis=1) - parts[:, k]).round(5)] for k in range(22)]
    path = Path(directory, "trait.loco")
    path.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    options = {"models": "del", "replicates": 0}
    return {
        "scan": cnvstat.scan(cohort, offset=path, **options),
        "plain_scan": cnvstat.scan(cohort, **options),
        "burden": cnvstat.burden(cohort, offset=path).filter(model="del", measure="calls"),
    }


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    count, rng, rows = 3 if smoke else 100, np.random.default_rng(1), []

    def add_row(scenario, default, alternative="", result=""):
        rows.append(
            {
                "scenario": scenario,
                "default": default,
                "alternative": alternative,
                "its result": result,
            }
        )

    for frequency in 0.02, 0.1:
        found, without = find_genes_beside_common_cnvs(rng, count, frequency)
        add_row(
            f"Of {count} genes with a neutral CNV in {frequency:.0%}",
            found,
            "the four models",
            without,
        )
    add_row(f"Of {count} sites with 6% no-calls", find_sites_with_missing_genotypes(rng, count))
    found, chained = find_loci_among_dense_calls(rng, 200 if smoke else 100_000)
    add_row("Of 20 loci in 100,000 samples, without genes", found, "`--by region`", chained)
    found, in_males, without = find_recessive_loci(rng, count)
    add_row(f"Of {count} X-linked recessive loci", found, "males alone", in_males)
    add_row("The same", found, "the four models", without)
    with tempfile.TemporaryDirectory() as directory:
        runs = [
            scan_with_loco_predictions(rng, 500 if smoke else 4000, directory)
            for _ in range(1 + count // 10)
        ]
    scan, plain, burden = (pl.concat(run[name] for run in runs) for name in runs[0])
    power, plain_power = (f"{(table['p'] < 1e-3).mean():.2f}" for table in (scan, plain))
    add_row("Power at 0.001 with `.loco` predictions", power, "no offset", plain_power)
    add_row("Its mean β, for 0.28", f"{scan['beta'].mean():.3f}")
    add_row("The same for `burden`", f"{burden['beta'].mean():.3f}")
    print_table(rows)


if __name__ == "__main__":
    run_script(main)
