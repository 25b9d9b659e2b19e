"""The family model on public data: PennCNV's example trio, and CNVassoc's MLPA study."""

import polars as pl

import cnvstat
from validation.reporting import print_table
from validation.script import get_data_directory, make_parser, run_script

TRIO = ("father", "mother", "offspring")
# The regions that PennCNV calls in the trio, with its copy numbers.
REGIONS = {
    ("3", 3974670, 4071644): [2, 2, 1],
    ("11", 81181640, 81194909): [1, 2, 1],
    ("20", 10440279, 10511908): [1, 2, 1],
    ("11", 55127597, 55193702): [1, 1, 0],
    ("3", 75511365, 75650909): [1, 2, 2],
    ("3", 37957465, 37961253): [1, 2, 2],
    ("11", 539119, 548884): [2, 3, 3],
}


def format_region(region):
    return "chr{}:{}-{}".format(*region)


def read_trio_probes(data):
    """Return the autosomal log R ratios, centred on each individual's median."""
    frames = []
    for name in TRIO:
        probes = pl.read_csv(data / "trio" / f"{name}.txt.gz", separator="\t", infer_schema=False)
        ratio = pl.col("^.*Log R Ratio$").cast(pl.Float64).fill_nan(None)
        frames.append(
            probes.filter(pl.col("Chr") != "X")
            .select("Chr", pl.col("Position").cast(int), IID=pl.lit(name), log2ratio=ratio)
            .with_columns(pl.col("log2ratio") - pl.median("log2ratio"))
            .sort("Chr", "Position")
            .with_row_index("probe")
        )
    return pl.concat(frames)


def select_region_probes(probes):
    return pl.concat(
        probes.filter(pl.col("Position").is_between(start, end), Chr=chrom).with_columns(
            marker=pl.lit(format_region((chrom, start, end)))
        )
        for chrom, start, end in REGIONS
    )


def call_trio(wells):
    """Return a row per marker: the three copy numbers and the child's de novo probability."""
    samples = pl.DataFrame(
        {"IID": TRIO, "father": [None, None, "father"], "mother": [None, None, "mother"]}
    )
    copies = cnvstat.family(wells, samples)["copies"].sort("marker", "IID")
    return copies.group_by("marker", maintain_order=True).agg("copies", pl.max("p_de_novo"))


def fit_mlpa(data, gene, **options):
    """Return the number of calls that agree with PCR, and the row of the odds ratio."""
    rows = pl.read_csv(data / "mlpa" / "dataMLPA.tsv", separator="\t")
    # Repeated IDs disagree on PCR, so each row is treated as one sample.
    rows = rows.with_columns(id=pl.format("p{}", pl.int_range(pl.len())))
    tables = cnvstat.family(
        rows.select("id", marker=pl.lit(gene), cn=4 * pl.col(gene)),
        rows.select("id", phenotype="casco"),
        **options,
    )
    pcr = pl.col(f"PCR.{gene}").replace_strict({"del": 0, "ht": 1, "wt": 2})
    concordant = tables["copies"].join(rows, left_on="IID", right_on="id").filter(copies=pcr)
    return len(concordant), tables["family"].row(0, named=True)


def main(arguments=None):
    smoke = make_parser(__doc__).parse_args(arguments).smoke
    data = get_data_directory()
    probes, penncnv = read_trio_probes(data), {format_region(r): cn for r, cn in REGIONS.items()}
    print_table(
        {"region": name, "PennCNV": penncnv[name], "cnvstat": copies, "P(de novo)": f"{p:.3f}"}
        for name, copies, p in call_trio(select_region_probes(probes)).iter_rows()
    )
    windows = probes.filter(pl.col("probe") % 150 < 10)
    if smoke:
        windows = windows.filter(pl.col("probe") < 300)
    calls = call_trio(windows.with_columns(marker=pl.format("w{}", pl.col("probe") // 150)))
    variant = calls.filter(pl.col("copies") != [2, 2, 2])
    print(f"{len(calls)} windows of ten probes: {len(variant)} with a variant; ", end="")
    print(f"the largest P(de novo) is {calls['p_de_novo'].max():.3f}.\n")
    genes, noise_models = ("Gene1", "Gene2"), ("robust", "paper")
    if smoke:
        genes, noise_models = genes[:1], noise_models[1:]
    fits = {
        (gene, noise): fit_mlpa(data, gene, noise=noise) for gene in genes for noise in noise_models
    }
    print_table(
        {
            "gene": gene,
            "noise": noise,
            "calls like PCR's, of 651": concordant,
            "odds ratio": "{odds_ratio:.2f} ({ci_low:.2f} to {ci_high:.2f})".format(**row),
            "converged": row["converged"],
        }
        for (gene, noise), (concordant, row) in fits.items()
    )


if __name__ == "__main__":
    run_script(main)
