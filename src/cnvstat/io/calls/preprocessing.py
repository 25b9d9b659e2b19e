"""The steps that some callers' tables require before their columns can be parsed."""

from collections import Counter
from dataclasses import replace

import polars as pl

from cnvstat.errors import InputError
from cnvstat.io.calls.columns import COLUMN_ALIASES
from cnvstat.io.calls.rows import REASON_NOT_CNV, make_measurements_error
from cnvstat.io.table.numbers import mask_missing_values
from cnvstat.io.table.table import Table

# No caller reports a log2 ratio this close to 0 as a call.
_MAX_NEUTRAL_LOG2 = 0.05


def filter_cnvkit_segments(table: Table, skipped: Counter[str]) -> Table:
    """Reject a table of bins, and exclude the empty segments that CNVkit writes."""
    probes = table.find_column("probes")
    if probes is None and not table.find_column("cn") and ".cns" not in table.paths[0].name:
        raise make_measurements_error(str(table.paths[0]))
    start, end = table.find_column("start"), table.find_column("end")
    if not (probes and start and end):
        return table
    starts, ends, counts = (
        table.parse_numbers(name, is_integer=True) for name in (start, end, probes)
    )
    is_empty = ((counts == 0) & (ends <= starts)).fill_null(False)
    skipped["CNVkit segments without probes that end before they start"] += int(is_empty.sum())
    return table.filter(~is_empty)


def sum_allele_copies(table: Table, skipped: Counter[str]) -> Table:
    """Add the total copy number if the table has only those of the two alleles."""
    major = table.find_column("nmajor", "majorcopynumber", "majorcn")
    minor = table.find_column("nminor", "minorcopynumber", "minorcn")
    if table.find_column(*COLUMN_ALIASES["copies"]) or not (major and minor):
        return table
    return _set_copies(table, table.parse_numbers(major) + table.parse_numbers(minor))


def select_battenberg_clone(table: Table, skipped: Counter[str]) -> Table:
    """Add the copy number of the larger clone of solution A, or else use the raw `ntot`."""

    def parse_column(name: str) -> pl.Series:
        column = table.find_column(name)
        return table.parse_numbers(column) if column else pl.Series([None], dtype=pl.Float64)

    if table.find_column("copies"):
        return table
    if not table.find_column("nmaj1a"):
        return _set_copies(table, parse_column("ntot"))
    first, second = (parse_column(f"nmaj{k}a") + parse_column(f"nmin{k}a") for k in (1, 2))
    is_second = pl.lit(parse_column("frac2a")) >= pl.lit(parse_column("frac1a"))
    return _set_copies(
        table, pl.select(pl.when(is_second).then(second).otherwise(first)).to_series()
    )


def clip_negative_copies(table: Table, skipped: Counter[str]) -> Table:
    """Raise to 0 the copy numbers that a correction for purity has made negative."""
    column = table.find_column(*COLUMN_ALIASES["copies"])
    return _set_copies(table, table.parse_numbers(column)) if column else table


def classify_qdnaseq_calls(table: Table, skipped: Counter[str]) -> Table:
    """Add types by sign, since QDNAseq exports only calls, unless the table has normal segments."""
    if "log2" not in table.cells.columns or table.find_column(*COLUMN_ALIASES["type"]):
        return table
    ratios = table.parse_numbers("log2")
    if ratios.has_nulls() or (ratios.abs() < _MAX_NEUTRAL_LOG2).any():
        return table
    types = pl.when(ratios < 0).then(pl.lit("loss")).otherwise(pl.lit("gain"))
    return table.with_cells(table.cells.with_columns(type=types))


def check_freec_types(table: Table, skipped: Counter[str]) -> Table:
    """Reject a file with a loss of as many copies as a gain: its column 4 is something else."""
    chrom, copies = (table.find_column(*COLUMN_ALIASES[key]) for key in ("chrom", "copies"))
    if not (chrom and copies and table.find_column("type")):
        return table
    rows = table.origin.with_columns(
        chrom=table.get_text(chrom),
        copies=table.parse_numbers(copies),
        type=table.get_text(table.find_column("type") or "type").str.to_lowercase(),
    )
    is_autosomal = pl.col("chrom").str.contains(r"\d")
    gains = pl.when(is_autosomal, pl.col("type") == "gain").then("copies")
    is_invalid = is_autosomal & (pl.col("type") == "loss")
    is_invalid &= pl.col("copies") >= gains.min().over("file")
    table.raise_on_invalid_row(
        rows.select(is_invalid).to_series(),
        "a loss has {} copies, as many as a gain, so this is not Control-FREEC's output. If "
        "column 4 is the sample, pass --columns chrom=1,start=2,end=3,sample=4,type=5.",
        table.cells[copies],
    )
    return table


def expand_annotsv_samples(table: Table, skipped: Counter[str]) -> Table:
    """Return one row for each variant and carrier, instead of one for each variant and gene."""
    identifier, carriers, status, format_keys = (
        table.find_column(name) for name in ("annotsvid", "samplesid", "filter", "format")
    )
    if identifier:
        key = pl.struct(name for name in (identifier, carriers, "file") if name)
        rows = table.cells.with_columns(table.origin["file"])
        table = table.filter(rows.select(key.is_first_distinct()).to_series())
    if status:
        is_passing = table.get_text(status, required=False).is_in(["PASS", "."]).fill_null(True)
        skipped["failed FILTER"] += int((~is_passing).sum())
        table = table.filter(is_passing)
    if "type" in table.cells.columns:
        # <CNn> is the copy number of one haplotype.
        types = table.get_text("type", required=False).str.replace(r"^<?CN0>?$", "del")
        types = types.str.replace(r"^<?CN([2-9]|\d\d+)>?$", "dup")
        is_cnv = types.str.contains("(?i)del|dup|loss|gain").fill_null(False)
        skipped[REASON_NOT_CNV] += int((~is_cnv).sum())
        table = table.with_cells(table.cells.with_columns(type=types)).filter(is_cnv)
    # These are the VCF's own columns.
    table = table.with_cells(table.cells.drop("ID", "QUAL", strict=False))
    if "sample" in table.cells.columns:
        return table
    names = table.get_text(carriers, required=False) if carriers else None
    if names is None or not mask_missing_values(names).count():
        mode = table.find_column("annotationmode", "annotsvtype")
        columns = table.cells.columns
        if format_keys and mode and columns.index(mode) - columns.index(format_keys) > 2:
            raise InputError(
                f"{table.paths[0]} has several samples but no Samples_ID. Pass the VCF file that "
                "was annotated."
            )
        return table
    pairs = pl.DataFrame({"sample": mask_missing_values(names).str.split(",")}).with_row_index()
    skipped["without a carrier"] += pairs["sample"].null_count()
    pairs = pairs.drop_nulls().explode("sample")
    cells = table.cells[pairs["index"]].with_columns(pairs["sample"].str.strip_chars())
    return replace(table, cells=cells, origin=table.origin[pairs["index"]])


def _set_copies(table: Table, copies: pl.Series) -> Table:
    return table.with_cells(table.cells.with_columns(copies=copies.clip(lower_bound=0)))
