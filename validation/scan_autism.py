"""The scan of the Autism Genome Project's calls: known loci, and shuffled traits.

python -m validation.scan_autism
"""

import numpy as np
import polars as pl

import cnvstat
from validation.reporting import print_table
from validation.script import get_data_directory, make_parser, run_script


def read_known_loci(path):
    """Merge the overlapping entries of each type."""
    loci = pl.read_csv(path, separator="\t", schema_overrides={"CHR": pl.String}).sort("BP1")
    previous_end = pl.col("BP2").cum_max().shift(fill_value=0)
    loci = loci.with_columns(locus=(pl.col("BP1") > previous_end).cum_sum().over("CHR", "TYPE"))
    loci = loci.group_by("CHR", "TYPE", "locus").agg(pl.min("BP1"), pl.max("BP2"))
    return loci.select("CHR", "BP1", "BP2", "TYPE").rows()


def find_best_test(scan, chrom, start, end, copies):
    model = "del" if copies < 2 else "dup"
    inside = scan.filter(pl.col("start") <= end, pl.col("end") >= start, chrom=chrom, model=model)
    name = f"{chrom}:{start / 1e6:.1f}–{end / 1e6:.1f} {model}"
    return inside.sort("p", "start", nulls_last=True).head(1).with_columns(locus=pl.lit(name))


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    directory, shuffle_count = get_data_directory() / "autism", 1 if smoke else 100
    cohort, genes = (
        cnvstat.read(directory / "agp.cnv"),
        cnvstat.read_genes(directory / "glist-hg18"),
    )
    options = {"covariates": ["sex"], "genes": genes}
    if smoke:
        cohort = cohort.filter(regions="16:1-40000000")
    scan = cnvstat.scan(cohort, **options, **({"replicates": 39} if smoke else {}))
    loci = read_known_loci(directory / "kl_loci_AGP_demo.txt")
    best = pl.concat(find_best_test(scan, *locus) for locus in loci).sort("p", nulls_last=True)
    print(f"{len(loci)} known loci, of which these have p < 0.05:\n")
    print_table(
        {
            "locus, Mb": row["locus"],
            "best gene": row["gene"],
            "cases": row["case_carriers"],
            "controls": row["control_carriers"],
            "`p`": f"{row['p']:.2g}",
            "`p_fwer`": f"{row['p_fwer']:.2g}",
        }
        for row in best.filter(pl.col("p") < 0.05).iter_rows(named=True)
    )
    print(cnvstat.signals(scan).select("genes", "case_carriers", "control_carriers", "p", "p_fwer"))
    rng, status = np.random.default_rng(1), cohort.samples["phenotype"]
    shuffled = [status[rng.permutation(len(status))].alias(f"t{k}") for k in range(shuffle_count)]
    null = cnvstat.scan(cohort.with_columns(shuffled), trait="t*", replicates=199, **options)
    print(f"{cnvstat.signals(null)['trait'].n_unique()} of {shuffle_count} shuffles give a signal.")


if __name__ == "__main__":
    run_script(main)
