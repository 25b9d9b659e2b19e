"""Matching of the tests that several studies have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_note
from cnvstat.formatting import format_count, join_with_and
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import INTERVAL_COLUMNS
from cnvstat.methods.burden_classes import ALL_CLASSES, CLASS_COLUMNS

TEST_INDEX = "test_index"
# These loci are derived from each study's own calls, so their positions rarely agree.
_CALL_DERIVED_UNITS = "region", "cluster", "breakpoint"
_NAMED_UNITS = "measure", "set", "gene"
_LABEL_COLUMNS = "trait", "measure", "set", "gene", "name", "unit", "model", "set_null", "transform"
_KEY_COLUMNS = "trait", "stratum", "unit", "locus", "model", *CLASS_COLUMNS


@dataclass(frozen=True)
class AlignedStudies:
    """The rows of all studies.

    Attributes:
        rows: The stacked tables, with the study's index in the column `study`, and the test's
            index, in order of first appearance, in `TEST_INDEX`.
        label_columns: The columns that describe a test in the result.
    """

    rows: pl.DataFrame
    label_columns: list[str]
    study_count: int


def align_studies(labelled_tables: Sequence[tuple[str, pl.DataFrame]]) -> AlignedStudies:
    """Stack the studies' tables, each of which has a label for messages.

    Raises:
        InputError: If the tables cannot be combined.
    """
    studies = _select_test_rows(labelled_tables)
    if all(table["trait"].n_unique() == 1 for table in studies.values()):
        names = list(dict.fromkeys(table["trait"][0] for table in studies.values()))
        if len(names) > 1:
            record_note(f"The traits {', '.join(names)} are treated as one.")
        studies = {label: t.with_columns(trait=pl.lit(names[0])) for label, t in studies.items()}
    rows = pl.concat(
        (
            table.with_columns(study=index, unit=_get_unit(table, label))
            for index, (label, table) in enumerate(studies.items())
        ),
        how="diagonal_relaxed",
    )
    labels = list(studies)
    if "stratum" in rows:
        rows = _match_strata(rows, labels)
    rows = rows.with_columns(
        pl.col(name).fill_null(ALL_CLASSES) for name in CLASS_COLUMNS if name in rows
    )
    if {*INTERVAL_COLUMNS} <= {*rows.columns} and rows["chrom"].count():
        positioned = rows.drop_nulls("chrom")
        chromosomes = positioned["chrom"].unique(maintain_order=True)
        normalized = Chromosomes.from_frame(positioned).normalize_names(chromosomes)
        rows = rows.with_columns(pl.col("chrom").replace(chromosomes, normalized))
    rows = _add_locus_keys(_select_common_units(rows, labels))
    keys = [name for name in _KEY_COLUMNS if name in rows]
    rows = _remove_duplicates(_exclude_masked_tests(rows, keys), keys, labels)
    rows = _select_matched_units(rows, keys, labels)
    _check_settings(rows, keys, labels)
    if unmatched_count := len(rows.filter(pl.len().over(keys) == 1)):
        unmatched = format_count(unmatched_count, "test is", "tests are")
        record_note(f"{unmatched} in one study only; see the column studies.")
    first_row = pl.col(TEST_INDEX).min().over(keys)
    rows = rows.with_row_index(TEST_INDEX).with_columns(first_row.rank("dense") - 1)
    return AlignedStudies(rows, _get_label_columns(rows), len(studies))


def _select_test_rows(
    labelled_tables: Sequence[tuple[str, pl.DataFrame]],
) -> dict[str, pl.DataFrame]:
    studies: dict[str, pl.DataFrame] = {}
    for label, table in labelled_tables:
        if "trait" not in table:
            table = table.with_columns(trait=pl.lit("trait"))
        # The row of a trait that could not be tested identifies no test.
        is_test = pl.any_horizontal(False, pl.col("^(set|gene|chrom|measure|name)$").is_not_null())
        if (table := table.filter(is_test)).is_empty():
            raise InputError(f"{label} has no row with a set, gene, position or measure.")
        for other_label, other in studies.items():
            if other.equals(table):
                raise InputError(
                    f"{other_label} and {label} contain the same results. Pass each study once."
                )
        studies[label] = table
    return studies


def _match_strata(rows: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
    """Give each stratum one spelling. Every study must have a stratum in common with another."""
    level = pl.col("stratum").str.to_lowercase().replace({"f": "female", "m": "male"})
    rows = rows.with_columns(pl.first("stratum").over(level))
    strata = rows.select("study", pl.col("stratum").fill_null("none")).unique()
    has_mixture = rows["stratum"].has_nulls() and rows["stratum"].count()
    if has_mixture or strata.filter(pl.len().over("stratum") > 1)["study"].n_unique() < len(labels):
        raise _make_mismatch_error("strata", strata, labels)
    return rows


def _get_unit(table: pl.DataFrame, label: str) -> pl.Expr:
    """Return what each row is a test of, such as "gene" or "measure"."""
    for column in "measure", "set":
        if column in table:
            return pl.lit(column)
    if "chrom" in table and "gene" not in table and not {*INTERVAL_COLUMNS} <= {*table.columns}:
        raise InputError(f"{label} has a column chrom, so it needs start and end too.")
    default = pl.lit("gene" if "gene" in table else "listed" if "chrom" in table else "site")
    return pl.coalesce("unit", default) if "unit" in table else default


def _select_common_units(rows: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
    """Exclude the units that only one study has."""
    units = rows.select("study", "unit").unique(maintain_order=True)
    common = units.filter(pl.len().over("unit") > 1)
    is_mixed = units["unit"].is_in(["measure", "set"]).any() and units["unit"].n_unique() > 1
    if common["study"].n_unique() < len(labels) or is_mixed:
        raise _make_mismatch_error("unit of test", units, labels)
    return _exclude_units(
        rows, ~pl.col("unit").is_in(common["unit"].implode()), "no other study has them"
    )


def _exclude_units(rows: pl.DataFrame, is_excluded: pl.Expr, reason: str) -> pl.DataFrame:
    if len(excluded := rows.filter(is_excluded)):
        units = join_with_and([f"{unit}s" for unit in excluded["unit"].unique().sort()])
        record_note(f"Not combined: {format_count(len(excluded), 'row')} of {units}; {reason}.")
    return rows.filter(~is_excluded)


def _add_locus_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `locus`: the name of a measure, set or gene; or else the position, if there is one."""
    unit = pl.col("unit")
    candidates: list[pl.Expr] = [
        pl.when(unit == name).then(name) for name in _NAMED_UNITS if name in rows
    ]
    if {*INTERVAL_COLUMNS} <= {*rows.columns}:
        candidates.append(pl.format("{}:{}-{}", *INTERVAL_COLUMNS))
    candidates += [pl.col(name) for name in ("name", "gene") if name in rows]
    return rows.with_columns(locus=pl.coalesce(candidates))


def _exclude_masked_tests(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Exclude the tests that `--min-cell-count` masked in any study.

    Masking depends on the carriers' trait values, so the other studies are a biased selection.
    """
    if "carriers" not in rows:
        return rows
    is_masked = pl.col("p").is_not_null() & pl.col("beta").is_null() & pl.col("carriers").is_null()
    complete = rows.filter(~is_masked.any().over(keys))
    if complete.is_empty():
        raise InputError("Every test is masked in a study. Pass tables without --min-cell-count.")
    if excluded_count := rows.n_unique(keys) - complete.n_unique(keys):
        tests = format_count(excluded_count, "test")
        record_note(f"Not combined: {tests} that --min-cell-count masked in at least one study.")
    return complete


def _remove_duplicates(rows: pl.DataFrame, keys: list[str], labels: list[str]) -> pl.DataFrame:
    # A regions file can list a region twice, and overlapping genes can have an exon in common.
    rows = rows.unique(["study", *keys, "beta", "se", "p"], keep="first", maintain_order=True)
    is_duplicate = pl.len().over("study", *keys) > 1
    if rows.select(is_duplicate.any()).item():
        has_p = pl.col("p").is_not_null()
        rows = rows.filter(has_p | ~has_p.any().over("study", *keys))
        if "name" in rows:
            # Only its name distinguishes a site from another one at the same position.
            named = pl.concat_str("locus", "name", separator=" ", ignore_nulls=True)
            rows = rows.with_columns(is_duplicate=is_duplicate).with_columns(
                locus=pl.when(pl.col("is_duplicate").any().over(keys))
                .then(named)
                .otherwise("locus")
            )
        if len(duplicates := rows.filter(is_duplicate)):
            test = " ".join(map(str, duplicates.select(keys).row(0)))
            raise InputError(f"{labels[duplicates['study'][0]]} has two different rows for {test}.")
    return rows


def _select_matched_units(rows: pl.DataFrame, keys: list[str], labels: list[str]) -> pl.DataFrame:
    """Exclude the call-derived units whose positions differ. Every study must keep a match."""
    matches = rows.select("study", "unit", fraction=pl.len().over(keys) > 1)
    fractions = matches.group_by("study", "unit").mean().sort("study", "unit")
    is_unstable = pl.col("unit").is_in(_CALL_DERIVED_UNITS) & (pl.col("fraction") < 0.5)
    is_excluded = pl.col("unit").is_in(fractions.filter(is_unstable)["unit"].implode())
    is_usable = ~is_excluded & (pl.col("fraction") > 0)
    if len(unmatched := fractions.filter(~is_usable.any().over("study"))):
        study, _, fraction = unmatched.sort("fraction", maintain_order=True).row(0)
        raise InputError(
            f"Only {fraction:.0%} of the tests in {labels[study]} are in another table. Use "
            "the same traits, and the same genes, sets, windows or --regions, in every study."
        )
    return _exclude_units(rows, is_excluded, "their positions differ between the studies")


def _check_settings(rows: pl.DataFrame, keys: list[str], labels: list[str]) -> None:
    """Reject studies whose tests ask different questions, or whose effects differ in scale."""
    settings = []
    if "beta_method" in rows:
        scales = {"ols": "slope", "ml": "log odds ratio"}
        method = pl.col("beta_method").replace(["firth", "log_f"], "ml")
        if "hazard_ratio" in rows:
            is_hazard = pl.col("hazard_ratio").is_not_null()
            method = pl.when(is_hazard).then(pl.lit("log hazard ratio")).otherwise(method)
        settings.append(("unit of effect", method.replace(scales), ["trait"]))
    if "transform" in rows:
        settings.append(("transform", pl.col("transform"), ["trait"]))
    if "set_null" in rows:
        settings.append(("set_null", pl.col("set_null").fill_null("paper"), keys))
    tested = rows.drop_nulls("p")
    for quantity, value, groups in settings:
        values = tested.select(*groups, "study", value=value).drop_nulls("value")
        if len(mixed := values.filter(pl.col("value").n_unique().over(groups) > 1)):
            first = mixed.join(mixed.head(1), on=groups, how="semi", nulls_equal=True)
            raise _make_mismatch_error(quantity, first.select("study", "value").unique(), labels)


def _make_mismatch_error(quantity: str, values: pl.DataFrame, labels: list[str]) -> InputError:
    details = "; ".join(f"{labels[study]}: {value}" for study, value in sorted(values.rows()))
    return InputError(
        f"The tables differ in their {quantity} ({details}). Run the studies with the same options."
    )


def _get_label_columns(rows: pl.DataFrame) -> list[str]:
    """Return the identifying columns, followed by the descriptive ones."""
    units = rows["unit"].unique()
    first = [units[0]] if len(units) == 1 and units[0] in _NAMED_UNITS else INTERVAL_COLUMNS
    names = dict.fromkeys(
        ["trait", "stratum", *first, "model", *CLASS_COLUMNS, *INTERVAL_COLUMNS, *_LABEL_COLUMNS]
    )
    return [name for name in names if name in rows and (name != "unit" or len(units) > 1)]
