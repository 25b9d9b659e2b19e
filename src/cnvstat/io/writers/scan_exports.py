"""Export of scan results in other programs' formats."""

import polars as pl

from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.genome.intervals import INTERVAL_COLUMNS

# An estimate from fewer carriers discloses too much about their trait values to be published.
MIN_CATALOG_CARRIERS = 5
_CATALOG_MODELS = {"mirror": "additive", "dosage": "dosage-sensitive", "recessive": "recessive"}
_CATALOG_CHROMOSOMES = {"X": "23", "Y": "24", "MT": "25"}
_COLOURS = {"del": "202,0,32", "dup": "5,113,176"}


def format_scan_bed(table: pl.DataFrame) -> str:
    """Return one BED track with each tested locus's best model. The score is -100 log10 p."""
    label_columns = _get_label_columns(table)
    label_columns = ["stratum", *label_columns] if "stratum" in table else label_columns
    label_columns = ["trait", *label_columns] if table["trait"].n_unique() > 1 else label_columns
    best = table.drop_nulls(["p", *INTERVAL_COLUMNS]).filter(
        pl.int_range(pl.len()).over("chrom", "start", "end", *label_columns, order_by="p") == 0
    )
    rounded = best["p"].round_sig_figs(2)
    digits = rounded.replace_strict(
        {p: f"{p:.2g}" for p in rounded.unique()}, return_dtype=pl.String
    )
    relation = pl.col("p_method").replace_strict({"bound": "p<="}, default="p=")
    p = relation + pl.lit(digits)
    label = [pl.col(name).str.head(100).str.replace_all(r"\s", "_") for name in label_columns]
    rows = best.select(
        pl.col("chrom").str.replace("^MT$", "M").str.replace(r"^([1-9]\d*|[XYM])$", "chr$1"),
        pl.col("start") - 1,
        "end",
        label=pl.concat_str("model", p, *label, separator=":", ignore_nulls=True),
        score=(-100 * pl.col("p").log10()).clip(0, 1000).round().cast(pl.Int64),
        strand=pl.lit("."),
        thick_start=pl.col("start") - 1,
        thick_end="end",
        colour=pl.col("model")
        .str.strip_prefix("rare_")
        .replace_strict(_COLOURS, default="90,90,90"),
    )
    body = rows.write_csv(separator="\t", include_header=False, quote_style="never")
    return f'track name="cnvstat scan" itemRgb="On"\n{body}'


def build_gwas_catalog_table(table: pl.DataFrame) -> pl.DataFrame:
    """Return the tests that can be published, in the GWAS Catalog's CNV format.

    The format has no field for the call type, so `cnv_model` and `locus` identify each test. The
    number of omitted tests is recorded.
    """
    chromosome = pl.col("chrom").replace(_CATALOG_CHROMOSOMES)
    requirements = {
        f"with fewer than {MIN_CATALOG_CARRIERS} carriers or a masked count": (
            pl.col("carriers") >= MIN_CATALOG_CARRIERS
        ),
        "without an estimate": pl.col("beta").is_finite() & pl.col("se").is_finite(),
        "without a position on a human chromosome": pl.col("start").is_not_null()
        & chromosome.cast(pl.Int64, strict=False).is_between(1, 25),
    }
    table = table.drop_nulls("p")
    for reason, requirement in requirements.items():
        test_count, table = len(table), table.filter(requirement)
        if omitted_count := test_count - len(table):
            count = format_count(omitted_count, "test")
            record_note(f"The GWAS Catalog file omits {count} {reason}.")
    return table.select(
        chromosome=chromosome,
        base_pair_start="start",
        # The Catalog requires an end that is greater than the start.
        base_pair_end=pl.max_horizontal("end", pl.col("start") + 1),
        p_value="p",
        beta="beta",
        standard_error="se",
        n="n",
        statistical_model_type=pl.col("model").replace_strict(_CATALOG_MODELS, default="dominant"),
        cnv_model="model",
        trait=pl.format("{} ({})", "trait", "stratum") if "stratum" in table else "trait",
        locus=pl.coalesce(*_get_label_columns(table), pl.format("{}:{}-{}", *INTERVAL_COLUMNS)),
    )


def _get_label_columns(table: pl.DataFrame) -> list[str]:
    return [name for name in ("gene", "name") if name in table]
