"""The common output of all call readers."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from cnvstat.data.sample_sets import SampleSets
from cnvstat.errors import InputError

# A reader reports what the file states, and null otherwise. `ploidy.py` interprets it.
#   direction: -1, 0 or +1, from a type, ALT or GT.
#   copies: The total copy number, which may be fractional.
#   normal: The normal copy number, from a field such as ECN.
#   allele_change, allele_count: The copies that the alleles of a complete GT add, and their number.
#   log2: The log2 ratio. Without `direction` and `copies`, the thresholds classify it.
#   called: False for a no-call.
ROW_SCHEMA = pl.Schema(
    {
        "family": pl.String,
        "name": pl.String,
        "chrom": pl.String,
        "start": pl.Int64,
        "end": pl.Int64,
        "direction": pl.Int8,
        "copies": pl.Float64,
        "normal": pl.Int16,
        "allele_change": pl.Int16,
        "allele_count": pl.Int8,
        "log2": pl.Float64,
        "score": pl.Float64,
        "probes": pl.Int64,
        "called": pl.Boolean,
    }
)
MAX_COPIES = 10_000

REASON_NORMAL = "normal copy number"
REASON_NOT_CNV = "not a loss or a gain"


@dataclass(eq=False)
class RowGroups:
    """Rows that each stand for a set of samples.

    Attributes:
        rows: The columns of `ROW_SCHEMA`, with null names. Absent columns are added.
        sets: The set of each row, as indices in `samples`.
        samples: The columns family and name.
    """

    rows: pl.DataFrame
    sets: SampleSets
    samples: pl.DataFrame

    def __post_init__(self) -> None:
        self.rows = complete_rows(self.rows)


@dataclass(eq=False)
class CallRows:
    """The rows of files in one format.

    Attributes:
        format: The name of the format.
        rows: The columns of `ROW_SCHEMA`. Absent columns are added.
        assayed: The names of all samples in the files, if the format lists them.
        lengths: The chromosome lengths that the files declare.
        skipped: The number of records that produced no row, by reason.
        sites: The columns of `SITE_SCHEMA`, if all samples were genotyped at the same sites.
        ploidy: A matrix's ploidy, from `ploidy.resolve_matrix_ploidy`.
        is_segments: The rows are segments of whole genomes, as from tumours.
        lists_normal: A row can be a normal genotype, even if no autosomal row is.
        uses_id_column: The table has the column that `id` specifies.
        groups: Further rows, in compact form.
    """

    format: str
    rows: pl.DataFrame
    assayed: pl.Series | None = None
    lengths: dict[str, int] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    is_segments: bool = False
    lists_normal: bool = False
    uses_id_column: bool = False
    sites: pl.DataFrame | None = None
    ploidy: int | None = None
    groups: list[RowGroups] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rows = complete_rows(self.rows)


def complete_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the columns of `ROW_SCHEMA`, with the default value in those that `rows` lacks."""
    defaults = {name: pl.lit(True if name == "called" else None) for name in ROW_SCHEMA}
    absent = {name: value for name, value in defaults.items() if name not in rows.columns}
    return rows.with_columns(**absent).select(ROW_SCHEMA.names()).cast(ROW_SCHEMA)


def make_measurements_error(label: str, columns: str | None = None) -> InputError:
    """Return the error for probe-level data. `columns` is the result of `describe_columns`."""
    return InputError(
        f"{label} contains measurements at markers or bins, not calls. Pass the output of a "
        "caller or a segmentation, such as PennCNV's .rawcnv or CNVkit's .cns."
        + (f" If its rows are calls, map its columns; {columns}" if columns else "")
    )
