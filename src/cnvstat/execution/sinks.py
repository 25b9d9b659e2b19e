"""What happens to each trait's tables as soon as they are computed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from cnvstat.execution.results import Results, TraitResult
from cnvstat.io.writers.files import Content
from cnvstat.io.writers.scan_exports import build_gwas_catalog_table
from cnvstat.io.writers.tables import encode_parquet, iter_tsv_chunks, stream_tables
from cnvstat.methods.base import Tables
from cnvstat.options.execution import TableFormat
from cnvstat.parallel import parallel_map
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

# The tables with a row per test, to which --max-p and --output-format apply.
TEST_TABLES = ("burden", "ccret", "ckat", "concur", "enrich", "loci", "omnibus", "scan")
_SELECTED_P = pl.col("^p(_interaction|_heterogeneity)?$")
CATALOG_TABLE = "scan.gwas_catalog"
# With more traits, only the strongest rows of each stay in memory, and none has its own report.
MAX_DETAILED_TRAITS = 10
RETAINED_P, _RETAINED_ROW_COUNT = 1e-3, 25


class ResultSink(Protocol):
    """A frozen dataclass that runs on the worker. Its fields key the checkpoints."""

    def consume_tables(self, tables: Tables) -> tuple[Tables, dict[str, bytes]]:
        """Return the tables to keep in memory, and those to write, which are encoded as Parquet."""


@dataclass(frozen=True)
class MemorySink:
    """Keeps the tables, for a Python caller."""

    max_p: float | None = None

    def consume_tables(self, tables: Tables) -> tuple[Tables, dict[str, bytes]]:
        return tables | _select_test_rows(tables, self.max_p), {}


@dataclass(frozen=True)
class FileSink:
    """Encodes the tables of tests, so that they can wait in checkpoints instead of in memory.

    Attributes:
        retains_all_rows: Whether whole tables also stay in memory, for a trait's own report.
    """

    max_p: float | None = None
    gwas_catalog: bool = False
    retains_all_rows: bool = True

    def consume_tables(self, tables: Tables) -> tuple[Tables, dict[str, bytes]]:
        selected = _select_test_rows(tables, self.max_p)
        if not self.retains_all_rows:
            tables = tables | {name: _retain_strongest_rows(tables[name]) for name in selected}
        if self.gwas_catalog and "p" in selected["scan"]:
            selected[CATALOG_TABLE] = build_gwas_catalog_table(selected["scan"])
        return tables, {name: encode_parquet(table) for name, table in selected.items()}


def build_table_files(
    results: Results, table_format: TableFormat, max_p: float | None, thread_count: int | None
) -> dict[str, Content]:
    """Return the files of a `FileSink`'s results. Each loads a few traits' parts at a time."""
    empty_tables = _select_test_rows({name: t.clear() for name, t in results.items()}, max_p)
    files: dict[str, Content] = {}
    for name in dict.fromkeys([*results, *(n for r in results.by_trait for n in r.parts)]):
        traits = [result for result in results.by_trait if name in result.parts]
        if not traits:
            files[f"{name}.tsv"] = results[name]
        elif name in empty_tables and table_format == "parquet":
            empty = empty_tables[name]
            files[f"{name}.parquet"] = stream_tables(_iter_parts(traits, name, empty), empty.schema)
        else:
            files[f"{name}.tsv"] = _iter_tsv(traits, name, empty_tables.get(name), thread_count)
    return files


def _iter_parts(
    traits: list[TraitResult], name: str, empty: pl.DataFrame | None
) -> Iterator[pl.DataFrame]:
    """Yield each trait's part of the table `name`, with the columns of `empty`."""
    for trait in traits:
        part = pl.read_parquet(trait.parts[name])
        yield part if empty is None else pl.concat([empty, part], how="diagonal_relaxed")


def _iter_tsv(
    traits: list[TraitResult], name: str, empty: pl.DataFrame | None, thread_count: int | None
) -> Iterator[bytes]:
    def encode_part(trait: TraitResult) -> list[bytes]:
        [part] = _iter_parts([trait], name, empty)
        return list(iter_tsv_chunks(part, include_header=trait is traits[0]))

    for chunks in parallel_map(encode_part, traits, thread_count, f"Writing {name}.tsv"):
        yield from chunks


def _select_test_rows(tables: Mapping[str, pl.DataFrame], max_p: float | None) -> Tables:
    """Return the tables of tests. With `max_p`, a column of that name marks them as selected."""
    selected = {name: table for name, table in tables.items() if name in TEST_TABLES}
    if max_p is None:
        return selected
    return {
        # A failed trait's row has no p, and is kept.
        name: (
            table.filter(pl.min_horizontal(_SELECTED_P) <= max_p) if "p" in table else table
        ).with_columns(max_p=pl.lit(max_p, pl.Float64))
        for name, table in selected.items()
    }


def _retain_strongest_rows(table: pl.DataFrame) -> pl.DataFrame:
    if len(table) <= _RETAINED_ROW_COUNT:
        return table
    threshold = max([RETAINED_P, *table["p"].bottom_k(_RETAINED_ROW_COUNT).drop_nulls()])
    adjusted = table["p_fwer" if "signal" in table else "q"]
    is_retained = (table["p"] <= threshold) | (adjusted <= SIGNIFICANCE_LEVEL)
    # With --stepwise, a signal may be significant only given another.
    rows = table.filter(is_retained | table.get_column("independent", default=False))
    # Copying releases the string buffers of the full table.
    return pl.read_ipc(rows.write_ipc(None).getvalue())
