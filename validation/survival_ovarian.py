"""Overall survival in TCGA's ovarian cancers, beside statsmodels' PHReg, and with shuffled times.

python -m validation.survival_ovarian [--loci N] [--shuffles N]
"""

import numpy as np
import polars as pl
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg

import cnvstat
from cnvstat.data.genotypes import LocusGenotypes
from cnvstat.data.loci import LocusSpec
from validation.reporting import print_table
from validation.script import get_data_directory, make_parser, run_script

TRAIT = "OverallSurvival(mos)"
MIN_CARRIERS = 50


def compare_with_reference(cohort, time, event, locus_count):
    """Compare the most significant deletions of 5 Mb windows, and as many others, with PHReg."""
    genotypes = LocusGenotypes.from_spec(cohort, LocusSpec("window", window_kb=5000))
    loci, matrix = genotypes.loci.table.with_row_index(), genotypes.build_matrix("del")
    table = cnvstat.scan(cohort, trait=TRAIT, by="window", window_kb=5000, models=["del"])
    table = table.join(loci, ["chrom", "start", "end"]).filter(pl.col("carriers") >= MIN_CARRIERS)
    table = table.sort("p")
    table = pl.concat([table.head(locus_count), table[locus_count:].sample(locus_count, seed=1)])
    is_known, rows = ~np.isnan(time + event), []
    for row in table.iter_rows(named=True):
        g = matrix[:, [row["index"]]].toarray()[is_known]
        model = PHReg(time[is_known], g, event[is_known], ties="efron")
        fit, null = model.fit(), np.zeros(1)
        z = model.score(null)[0] / np.sqrt(-model.hessian(null)[0, 0])
        p = stats.chi2.sf(2 * (fit.llf - model.loglike(null)), 1)
        rows.append([row["statistic"] - z, row["beta"] - fit.params[0], np.log10(row["p"] / p)])
    names = "score z", "beta", "log10 p against the likelihood-ratio test"
    errors = np.abs(rows).max(axis=0)
    return [
        {"largest difference in": n, "value": f"{e:.2g}"}
        for n, e in zip(names, errors, strict=True)
    ]


def measure_error_rates(cohort, time, event, shuffle_count):
    rng, columns = np.random.default_rng(1), {}
    for index in range(shuffle_count):
        order = rng.permutation(time.size)
        columns |= {f"time_{index}": time[order], f"event_{index}": event[order]}
    cohort = cohort.with_columns(pl.DataFrame(columns).fill_nan(None).get_columns())
    model = {"trait": "time_*", "event": "event_*"}
    tables = {
        "scan": cnvstat.scan(cohort, by="window", window_kb=5000, replicates=0, **model),
        "ckat": cnvstat.ckat(cohort, by="chromosome", **model),
    }
    return [
        {"test": f"`{name}`", "tests": table["p"].count()}
        | {
            f"{level:g}": f"{(table['p'] < level).mean() / level:.2f}"
            for level in (0.05, 0.01, 1e-3)
        }
        for name, table in tables.items()
    ]


def main(arguments=None):
    parser = make_parser(__doc__)
    parser.add_argument("--loci", type=int, default=20)
    parser.add_argument("--shuffles", type=int, default=20)
    options, directory = parser.parse_args(arguments), get_data_directory() / "ovarian"
    cohort = cnvstat.read(
        directory / "OV.snp6.hg19.seg.gz", directory / "TCGA-OV-Clinical-Table_S1.2.xlsx"
    )
    time = cohort.samples[TRAIT].cast(float).to_numpy()
    event = (cohort.samples["VITALSTATUS"] == "DECEASED").cast(float).to_numpy()
    print_table(compare_with_reference(cohort, time, event, 1 if options.smoke else options.loci))
    if options.shuffles and not options.smoke:
        print_table(measure_error_rates(cohort, time, event, options.shuffles))


if __name__ == "__main__":
    run_script(main)
