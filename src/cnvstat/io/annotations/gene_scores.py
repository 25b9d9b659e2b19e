"""Tables of gene scores, such as pHaplo, pTriplo and gnomAD's constraint."""

from collections.abc import Sequence

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_choice, record_note
from cnvstat.formatting import format_count, format_values
from cnvstat.io.annotations.genes import GENE_ALIASES
from cnvstat.io.table.header import Header, normalize_column_name
from cnvstat.io.table.positions import CHROM_ALIASES, END_ALIASES, START_ALIASES
from cnvstat.io.table.sniffer import Dialect, TextFile, is_number
from cnvstat.io.table.table import Table
from cnvstat.options.sources import Frame, TableSource

_EXPECTED_FORMAT = "a column of genes and one or more columns of scores"
# The last two are its names in gnomAD 2 and gnomAD 4.
_LOEUF_ALIASES = ("loeuf", "oelofupper", "lofoeciupper")
_PUBLISHED_SCORES = ("phaplo",), ("ptriplo",), _LOEUF_ALIASES, ("pli", "lofpli")
_LABEL_ALIASES = (*GENE_ALIASES, *CHROM_ALIASES, *START_ALIASES, *END_ALIASES, "entrezgeneid")
MAX_SCORES = 50


def read_gene_scores(source: TableSource, names: Sequence[str] | None = None) -> pl.DataFrame:
    """Return one row per `gene`, and a column `score_<name>` for each score, null where unknown.

    LOEUF is inverted, as `score_inverse_LOEUF`, so that constrained genes have the most weight.

    Args:
        names: The score columns. The default is the published scores, or else all numeric columns.
    """
    table = _load_table(source)
    gene_column = table.find_column(*GENE_ALIASES) or "gene"
    scores = {}
    for column in _select_columns(table, names):
        values = table.parse_numbers(column).cast(pl.Float64)
        if normalize_column_name(column) in _LOEUF_ALIASES:
            table.raise_on_invalid_row(values <= 0, "LOEUF is {}. It must be positive.", values)
            column, values = "inverse_LOEUF", 1 / values
        scores[f"score_{column}"] = values
    record_choice("gene_scores", tuple(scores), f"Gene scores: testing {', '.join(scores)}.")
    rows = pl.DataFrame({"gene": table.get_text(gene_column, required=False), **scores})
    if unnamed_count := rows["gene"].null_count():
        record_note(f"Gene scores: skipped {format_count(unnamed_count, 'row')} without a gene.")
    rows = rows.drop_nulls("gene")
    if count := rows.filter(pl.col("gene").is_duplicated())["gene"].n_unique():
        genes = format_count(count, "gene has", "genes have")
        record_note(f"Gene scores: {genes} several rows, whose largest score is used.")
    return rows.group_by("gene").max().sort("gene")


def _load_table(source: TableSource) -> Table:
    if isinstance(source, Frame):
        if not _is_header(list(source.columns)):
            raise InputError(f"A table of gene scores requires {_EXPECTED_FORMAT}.")
        return Table.from_frame(source, "the gene scores")
    text = TextFile.read(source)
    block = text.find_table_by_header(_is_header) or text.find_headerless_table(_infer_dialect)
    if block is None:
        raise text.make_format_error(_EXPECTED_FORMAT)
    return Table.from_text(block)


def _select_columns(table: Table, names: Sequence[str] | None) -> list[str]:
    if names is not None:
        columns = [_require_column(table, name) for name in names]
    else:
        columns = [name for aliases in _PUBLISHED_SCORES if (name := table.find_column(*aliases))]
        columns = columns or [name for name in table.cells.columns if _is_score(table, name)]
    if not 0 < len(columns) <= MAX_SCORES:
        raise InputError(
            f"{table.paths[0]} has {format_count(len(columns), 'column')} of scores. Select 1 to "
            f"{MAX_SCORES} numeric columns with --score-columns."
        )
    return columns


def _require_column(table: Table, name: str) -> str:
    key = normalize_column_name(name)
    aliases = next((aliases for aliases in _PUBLISHED_SCORES if key in aliases), ())
    if (column := table.find_column(name, *aliases)) is None:
        raise InputError(
            f"{table.paths[0]} has no column {name!r} of --score-columns. Its columns are: "
            f"{format_values(table.cells.columns, 30)}."
        )
    return column


def _is_score(table: Table, column: str) -> bool:
    """Return whether `column` has a number. A cell of other text is then an error, not a label."""
    if normalize_column_name(column) in _LABEL_ALIASES:
        return False
    return table.get_text(column, required=False).str.contains(r"^[-+]?\d*[.,]?\d+([eE].*)?$").any()


def _is_header(names: list[str]) -> bool:
    return len(names) > 1 and Header(names).has_column(*GENE_ALIASES)


def _infer_dialect(fields: list[str], separator: str) -> Dialect | None:
    is_match = len(fields) == 2 and is_number(fields[1])
    return Dialect(separator, ("gene", "weight")) if is_match else None
