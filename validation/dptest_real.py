"""DPtest on breast cell lines and ovarian tumours: python -m validation.dptest_real."""

from functools import partial

import polars as pl

import cnvstat
from validation.reporting import print_table
from validation.script import get_data_directory, make_parser, run_script

# Table 2 of Cheng et al. (2018), in megabases of hg19.
PUBLISHED = [
    *[("1", 18.0, 21.6), ("1", 244.2, 249.2), ("4", 96.3, 99.1), ("6", 155.2, 171.1)],
    *[("10", 124.7, 129.3), ("10", 133.3, 135.4), ("15", 42.4, 49.4), ("15", 55.3, 56.9)],
    *[("15", 87.2, 93.6), ("15", 99.8, 102.4)],
]


def print_regions(table):
    print_table(
        {"region, Mb": f"{chrom}:{start / 1e6:.1f}–{end / 1e6:.1f}", "z": f"{z:+.1f}"}
        | {"difference": f"{difference:+.2f}", "p": f"{p:.3f}", "q": f"{q:.3f}"}
        for chrom, start, end, z, difference, p, q in table.select(
            "chrom", "start", "end", "z", "difference", "p", "q"
        ).rows()
    )


def format_min_q(table, chrom, start, end):
    overlapping = table.filter(
        pl.col("start") <= end * 1e6, pl.col("end") >= start * 1e6, chrom=chrom
    )
    return f"{overlapping['q'].min():.2f}" if len(overlapping) else "none"


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    data = get_data_directory()
    replicates, many_replicates = (39, 39) if smoke else (999, 9999)
    breast = data / "breast/log2ratio.tsv.gz", data / "breast/er_status.tsv"
    regions = cnvstat.dptest(*breast, trait="ER", replicates=replicates)["dptest"]
    print_regions(regions.filter(pl.col("q") <= (1 if smoke else 0.05)))
    run_ovarian = partial(
        cnvstat.dptest,
        data / "ovarian/OV.snp6.hg19.seg.gz",
        data / "ovarian/TCGA-OV-Clinical-Table_S1.2.xlsx",
        trait="PlatinumStatus",
        case="Resistant",
        control="Sensitive",
        id_pattern="^(TCGA-..-....)-01",
        **({"bin_kb": 5000, "replicates": replicates} if smoke else {}),
    )
    tables = {
        "default": run_ovarian()["dptest"],
        "9,999 permutations": run_ovarian(replicates=many_replicates)["dptest"],
        "centred": run_ovarian(replicates=many_replicates, centre=True)["dptest"],
        "paper's recipe": run_ovarian(recipe="paper", penalty=0.17)["dptest"],
    }
    print_regions(tables["9,999 permutations"].head(4))
    print_table(
        {"the paper's region, Mb": "{}:{}–{}".format(*region)}
        | {name: format_min_q(table, *region) for name, table in tables.items()}
        for region in PUBLISHED
    )
    print_table(
        [{f"minimum q, {name}": f"{min(t['q'], default=1):.2f}" for name, t in tables.items()}]
    )


if __name__ == "__main__":
    run_script(main)
