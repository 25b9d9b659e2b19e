"""Gene sets: GMT files, plain lists, and tables of sets and genes."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.genome.gene_sets import GeneSets
from cnvstat.io.annotations.genes import SYMBOL_ALIASES
from cnvstat.io.table.header import Header
from cnvstat.io.table.sniffer import (
    SEPARATORS,
    WHITESPACE,
    WHOLE_LINE,
    Dialect,
    TableText,
    TextFile,
)
from cnvstat.io.table.table import Table
from cnvstat.io.table.tokenizer import clean_cells, normalize_separators
from cnvstat.options.sources import Frame

_EXPECTED_FORMAT = (
    "gene sets: GMT (a name, a description and genes, separated by tabs) or one gene per line"
)
_MEMBER_ALIASES = (*SYMBOL_ALIASES, "genes", "symbols")
_SET_ALIASES = ("set", "geneset", "setname", "pathway", "term")


def read_sets(source: str | Path | Frame | GeneSets | Mapping[str, Iterable[str]]) -> GeneSets:
    """Read gene sets.

    Args:
        source: A GMT file, a table or data frame with the columns set and gene, or a mapping from
            set names to genes. A file that only lists genes is one set, named after the file.
            A `GeneSets` object is returned unchanged.

    Returns:
        The gene sets, in input order.

    Raises:
        InputError: If `source` cannot be read or lists no genes, or if two different sets in a
            GMT file have the same name.

    Example:
        >>> import cnvstat
        >>> sets = cnvstat.read_sets({"synapse": ["NRXN1", "SHANK3"], "chromatin": ["CHD8"]})
        >>> list(sets.names)
        ['synapse', 'chromatin']
    """
    if isinstance(source, GeneSets):
        return source
    if isinstance(source, Mapping):
        return GeneSets.from_mapping(source)
    if isinstance(source, Frame):
        table = Table.from_frame(source, "the gene sets")
        if not table.find_column(*_MEMBER_ALIASES):
            raise InputError("A table of gene sets requires the columns set and gene.")
        return _parse_set_table(table, pl.lit("genes"))
    text = TextFile.read(source)
    if not text.head:
        raise text.make_format_error(_EXPECTED_FORMAT)
    is_gmt = ".gmt" in text.path.name.lower()
    default_name = pl.lit(Path(text.path.name.removesuffix(".gz")).stem)
    if not is_gmt and (block := text.find_table_by_header(_is_gene_header, exact=True)):
        return _parse_set_table(Table.from_text(block), default_name)
    last_lines = [line.text.strip() for line in text.head[-3:]]
    separator = next((s for s in SEPARATORS if any(s in line for line in last_lines)), WHITESPACE)
    lines, cells = _split_cells(text, separator)
    multi_field_count = cells.filter(pl.col("field") > 0)["row"].n_unique()
    must_be_gmt = is_gmt or separator == "\t"
    if not multi_field_count or not (must_be_gmt or 1 < len(lines) <= 2 * multi_field_count):
        return _group_members(cells.select(set=default_name, gene="cell"), text.path)
    if not must_be_gmt or cells["field"].max() == 1:
        raise text.make_format_error(_EXPECTED_FORMAT)
    return _parse_gmt_sets(lines, cells)


def _split_cells(text: TextFile, separator: str) -> tuple[Table, pl.DataFrame]:
    """Return the lines, and every non-empty `cell` with its `row` and `field` index."""
    first = text.head[0]
    block = TableText(text.path, Dialect(WHOLE_LINE, ()), first.number, text.content[first.start :])
    lines = Table.from_text(block)
    normalized, separator = normalize_separators(lines.cells["text"], separator)
    cells = normalized.str.split(separator).to_frame("cell").with_row_index("row")
    field = pl.int_ranges(pl.col("cell").list.len(), dtype=pl.Int32)
    cells = cells.with_columns(field=field).explode("cell", "field")
    return lines, cells.with_columns(clean_cells(cells["cell"])).drop_nulls()


def _is_gene_header(header: list[str]) -> bool:
    # A GMT line with the description "genes" also contains symbols, which usually have a digit.
    return Header(header).has_column(*_MEMBER_ALIASES) and not any(
        re.fullmatch(r"[A-Z]+\d\w*", name) for name in header
    )


def _parse_set_table(table: Table, default_name: pl.Expr) -> GeneSets:
    genes = table.get_text(table.find_column(*_MEMBER_ALIASES) or "gene").to_frame("gene")
    name = table.get_text(column) if (column := table.find_column(*_SET_ALIASES)) else default_name
    return _group_members(genes.with_columns(set=name), table.paths[0])


def _group_members(members: pl.DataFrame, path: Path) -> GeneSets:
    if members.is_empty():
        raise InputError(f"{path} lists no gene. Expected {_EXPECTED_FORMAT}.")
    names = members["set"].unique(maintain_order=True)
    row = pl.col("set").cast(pl.Enum(names)).to_physical().cast(pl.UInt32)
    return GeneSets(names.to_list(), members.select(row, "gene"))


def _parse_gmt_sets(lines: Table, cells: pl.DataFrame) -> GeneSets:
    is_member = pl.col("field") > 1
    sets = cells.group_by("row", maintain_order=True).agg(
        name=pl.col("cell").filter(pl.col("field") == 0).first(),
        last=pl.max("field"),
        digest=pl.col("cell").filter(is_member).hash().bitwise_xor(),
    )
    sets = lines.origin.with_row_index("row").join(
        sets, on="row", how="left", maintain_order="left"
    )
    is_title = (sets["last"].fill_null(0) > 0).cum_sum() == 0
    if is_title.any():
        first = sets["line"][int(is_title.sum())]
        record_note(f"{lines.paths[0]}: the sets start on line {first}, below a title.")
    lines, sets = lines.filter(~is_title), sets.filter(~is_title)
    is_malformed = sets["name"].is_null() | (sets["last"] == 0)
    lines.raise_on_invalid_row(
        is_malformed, "a set requires a name, a description and its genes, separated by tabs."
    )
    is_conflicting = sets.select(pl.col("digest") != pl.first("digest").over("name")).to_series()
    lines.raise_on_invalid_row(
        is_conflicting, "another set is also named '{}'. Rename one.", sets["name"]
    )
    sets = sets.unique("name", keep="first", maintain_order=True).with_row_index("set")
    members = cells.filter(is_member).join(
        sets.select("row", "set"), on="row", maintain_order="left"
    )
    return GeneSets(sets["name"].to_list(), members.select("set", gene="cell"))
