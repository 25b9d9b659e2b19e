"""Tables with a row for each trait and a column for each sample, such as expression matrices."""

from collections.abc import Callable

import polars as pl
import polars.selectors as cs

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count
from cnvstat.io.table.header import Header, normalize_column_name
from cnvstat.io.table.positions import CHROM_ALIASES, END_ALIASES, START_ALIASES
from cnvstat.io.table.table import Table

TRAIT_ALIASES = (
    *("phenotype_id", "trait_id", "gene_id", "ensembl_gene_id", "transcript_id", "feature_id"),
    *("probe_id", "id_ref", "hugo_symbol", "gene_symbol", "gene_name", "gene", "feature"),
)
_ANNOTATIONS = frozenset(
    map(
        normalize_column_name,
        (
            *(*TRAIT_ALIASES, *CHROM_ALIASES, *START_ALIASES, *END_ALIASES),
            *("name", "description", "strand", "length", "entrez_gene_id", "pid", "gid"),
        ),
    )
)


def has_trait_rows(
    table: Table, has_id_column: bool, count_samples: Callable[[pl.Series], int]
) -> bool:
    """Return whether the header lists samples. `count_samples` counts the known IDs in a series."""
    names = table.cells.columns
    if len(names) < 3:
        return False
    first_column = table.get_text(names[0], required=False).drop_nulls()
    header_count = count_samples(pl.Series(names[1:]))
    if header_count > 1:
        return header_count > count_samples(first_column)
    is_named_by_trait = not has_id_column and Header(names[:1]).has_column(*TRAIT_ALIASES)
    return is_named_by_trait and not count_samples(first_column)


def transpose_traits(table: Table) -> Table:
    """Return `table` with the column sample and a numeric column for each of its rows."""
    path, names = table.paths[0], table.cells.columns
    column = table.find_column(*TRAIT_ALIASES, "pid") or names[0]
    traits = table.get_text(column)
    table.raise_on_invalid_row(
        ~traits.is_first_distinct() | (traits == "sample"),
        "the name {} is already in use. Give each trait its own name.",
        traits,
    )
    samples = [n for n in names if n != column and normalize_column_name(n) not in _ANNOTATIONS]
    if not samples or not len(table):
        raise InputError(f"{path} requires a row for each trait and a column for each sample.")
    cells = table.cells[samples]
    cells = cells.with_columns(map(table.parse_numbers, cells.select(~cs.numeric()).columns))
    record_note(
        f"{path}: read {format_count(len(table), 'row')} as traits, and "
        f"{format_count(len(samples), 'column')} as samples."
    )
    values = cells.cast(pl.Float64).to_numpy(order="c")
    transposed = pl.DataFrame(dict(zip(traits, values, strict=True)), nan_to_null=True)
    origin = pl.DataFrame({"line": range(1, len(samples) + 1)}).with_columns(file=0)
    transposed.insert_column(0, pl.Series("sample", samples))
    return Table(transposed, origin, table.paths, unit="sample column")
