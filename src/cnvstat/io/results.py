"""Reading of result tables."""

from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.io.table.header import Header
from cnvstat.io.table.sniffer import TextFile
from cnvstat.io.table.table import Table
from cnvstat.io.table.text import detect_container

ResultSource = str | Path | pl.DataFrame

_REQUIRED_COLUMNS = {"beta", "se", "p"}
_EXPECTED_FORMAT = "a table from scan, enrich or burden, with the columns beta, se and p"
_TEXT_COLUMNS = (
    *("trait", "stratum", "set", "gene", "name", "chrom", "unit", "model", "measure"),
    *("size_class", "frequency_class", "beta_method", "set_null", "transform"),
)
_INTEGER_COLUMNS = (
    *("start", "end", "n", "carriers", "case_carriers", "control_carriers"),
    *("events", "event_carriers", "censored_carriers"),
)
_FLOAT_COLUMNS = (
    *("beta", "se", "p", "statistic", "z_calibrated", "information"),
    *("odds_ratio", "hazard_ratio"),
)


def read_results(source: ResultSource, label: str) -> pl.DataFrame:
    """Return those identifying and statistical columns of each test that the table contains."""
    if isinstance(source, pl.DataFrame):
        if not set(source.columns) >= _REQUIRED_COLUMNS:
            raise InputError(f"{label} is not {_EXPECTED_FORMAT}.")
        table = Table.from_frame(source, label)
    elif detect_container(Path(source)) == "parquet":
        table = Table.from_parquet(Path(source))
        if not set(table.cells.columns) >= _REQUIRED_COLUMNS:
            raise InputError(f"{label} is not {_EXPECTED_FORMAT}.")
    else:
        text = TextFile.read(source)
        if not (
            block := text.find_table_by_header(
                lambda names: all(map(Header(names).has_column, _REQUIRED_COLUMNS))
            )
        ):
            raise text.make_format_error(_EXPECTED_FORMAT)
        table = Table.from_text(block)
    if table.find_column("max_p") is not None:
        raise InputError(
            f"{label} was selected with --max-p, which would bias the combined effects. Run that "
            "study again without it."
        )
    columns = {}
    for name in (*_TEXT_COLUMNS, *_INTEGER_COLUMNS, *_FLOAT_COLUMNS):
        if (column := table.find_column(name)) is None:
            continue
        if name in _TEXT_COLUMNS:
            columns[name] = table.get_text(column, required=False).replace("NA", None)
        else:
            values = table.parse_numbers(column, is_integer=name in _INTEGER_COLUMNS)
            columns[name] = values.cast(pl.Int64 if name in _INTEGER_COLUMNS else pl.Float64)
    table.raise_on_invalid_row(
        ~columns["p"].is_between(0, 1), "p is {}, which is not a probability.", columns["p"]
    )
    table.raise_on_invalid_row(columns["se"] < 0, "se is {}, which is negative.", columns["se"])
    return pl.DataFrame(columns)
