"""Recognition of matched normals, and selection of the tumours that a study tests."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from cnvstat.data.columns import find_column
from cnvstat.errors import InputError
from cnvstat.events import record_choice
from cnvstat.formatting import format_values
from cnvstat.io.samples.identifiers import find_sample_indices
from cnvstat.io.samples.sample_map import SampleMap
from cnvstat.options.inputs import NormalOptions
from cnvstat.options.sources import TableSource

# A TCGA barcode: the patient, then the sample type. R writes dots for its hyphens.
_BARCODE = r"^(?i)(?<patient>TCGA[-.]\w{2}[-.]\w{4})[-.](?<code>\d\d)"
# The lengths of the barcode of an aliquot, a vial, a sample and a patient.
_ALIQUOT_LENGTH, _VIAL_LENGTH, _SAMPLE_LENGTH, _PATIENT_LENGTH = 28, 16, 15, 12
_NORMAL_CODES, _RECURRENCE_CODES = range(10, 30), (2, 4, 40)
_SUFFIX = r"^(?i)(?<patient>.+?)[-_. ](?:(?<normal>n|normal|blood|germline)|t|tumou?r)\d?$"
_TYPE_COLUMNS = ("sample_type", "tissue_type", "tumor_normal", "tumour_normal")


@dataclass(frozen=True, eq=False)
class TumourPairs:
    """The roles of the samples in the genotype files.

    Attributes:
        normals: The names of the normal samples.
        pairs: The names `tumour` and `normal`, with one row for each tumour that has a normal.
        is_pair_required: Whether the tumours without a normal are excluded.
    """

    normals: pl.Series
    pairs: pl.DataFrame
    is_pair_required: bool = False

    @classmethod
    def from_names(
        cls, names: pl.Series, sheet: pl.DataFrame | None, options: NormalOptions
    ) -> Self | None:
        """Apply `options.normals` to `names`. Return None if all samples are to be kept.

        Raises:
            InputError: If the table of pairs is invalid, or `subtract_normals` has no pair.
        """
        if options.is_normals_mode("none"):
            return None
        names = names.unique().sort().alias("name")
        if not options.is_normals_mode("auto"):
            pairs = _read_pairs(options.normals, names)
            return cls(pairs["normal"], pairs.drop_nulls())
        if sheet is None and not options.subtract_normals:
            return None
        roles = _parse_roles(names).with_columns(is_listed=_find_listed_normals(names, sheet))
        normals = roles.filter(pl.col("is_normal") | pl.col("is_listed"))
        # Blood sorts before adjacent tissue, which may contain tumour cells.
        preferred = normals.drop_nulls("patient").unique("patient", keep="first")
        pairs = roles.join(normals, on="name", how="anti").join(preferred, on="patient")
        if options.subtract_normals and pairs.is_empty():
            raise InputError(
                "--subtract-normals requires pairs, but the sample names "
                f"({format_values(names, 3)}) identify none. Pass --normals with a table of each "
                "tumour and its normal."
            )
        return cls(normals["name"], pairs.select(tumour="name", normal="name_right"))


def truncate_names(names: pl.Series, sheet: pl.DataFrame) -> pl.Series:
    """Reduce tumours' names to the sample or patient, if the sample sheet has those IDs."""
    roles = _parse_roles(names)
    barcodes = pl.when(pl.col("code").is_not_null()).then("name")
    prefixes = [
        barcodes.str.head(length).str.replace_all(".", separator, literal=True)
        for length in (_ALIQUOT_LENGTH, _VIAL_LENGTH, _SAMPLE_LENGTH, _PATIENT_LENGTH)
        for separator in "-."
    ]
    candidates = [
        roles.select(pl.coalesce(key, "name").alias("name")).to_series()
        for key in (pl.col("name"), *prefixes, pl.col("patient"))
    ]
    best = max(candidates, key=lambda ids: find_sample_indices(ids, sheet).count())
    if len(changed := (best != names).arg_true()):
        example = f"{names[changed[0]]} as {best[changed[0]]}"
        record_choice("tumour_ids", "prefix", f"Tumours match the sample sheet's IDs: {example}.")
    return best


def find_secondary_tumours(names: pl.Series, ids: pl.Series) -> pl.Series:
    """Mask the TCGA tumours that do not represent the patient or sample in `ids`.

    The lowest sample type represents it. A recurrence represents a patient only if all tumours
    are recurrences, because clinical data describe the primary disease.
    """
    code, is_patient = pl.col("code"), pl.col("id").str.len_chars() <= _PATIENT_LENGTH
    is_recurrence = code.is_in(_RECURRENCE_CODES)
    is_later = pl.col("name") != pl.min("name").over("id")
    is_secondary = is_later | (is_patient & is_recurrence & ~is_recurrence.all())
    roles = _parse_roles(names).with_columns(id=ids)
    return roles.select(code.is_not_null() & is_secondary).to_series()


def _parse_roles(names: pl.Series) -> pl.DataFrame:
    """Return each `name` with its `patient`, TCGA's sample type `code`, and `is_normal`."""
    barcode, suffix = (pl.col("name").str.extract_groups(p).struct for p in (_BARCODE, _SUFFIX))
    roles = names.to_frame("name").with_columns(
        patient=pl.coalesce(barcode.field("patient"), suffix.field("patient")),
        code=barcode.field("code").cast(pl.Int64),
        has_suffix=suffix.field("normal").is_not_null(),
    )
    # A suffix such as _N can mean something else, unless other names have that of a tumour.
    has_tumours = (pl.col("patient").is_not_null() & ~pl.col("has_suffix")).any()
    is_normal = pl.col("code").is_in(_NORMAL_CODES).fill_null(pl.col("has_suffix") & has_tumours)
    return roles.with_columns(is_normal=is_normal)


def _find_listed_normals(names: pl.Series, sheet: pl.DataFrame | None) -> pl.Series:
    """Mask the `names` whose sample type in `sheet` is normal."""
    if sheet is None or (column := find_column(sheet, *_TYPE_COLUMNS)) is None:
        return pl.repeat(False, len(names), eager=True)
    types = sheet[column].cast(pl.String).gather(find_sample_indices(names, sheet))
    # Without tumours in the column, "normal" may describe the controls of a germline study.
    has_tumours = types.str.contains(r"(?i)tumou?r|primary|metasta|^t$").any()
    return types.str.contains(r"(?i)(^|[ _])(normal|germline)$|^n$").fill_null(False) & has_tumours


def _read_pairs(source: TableSource, names: pl.Series) -> pl.DataFrame:
    """Read the pairs whose normal is in `names`. `tumour` is null if that is not."""
    table = SampleMap.read(source).table
    headers = [f"{name} {table.cells[name].head(1).to_list()}" for name in table.cells.columns[:2]]
    columns = [table.get_text(name, required=False) for name in table.cells.columns[:2]]
    if "norm" in headers[0].casefold() and "norm" not in headers[1].casefold():
        columns.reverse()
    samples = names.to_frame("sample")
    tumours, normals = (names.gather(find_sample_indices(column, samples)) for column in columns)
    table.raise_on_invalid_row(
        tumours.is_in(normals.drop_nulls().implode()),
        "{} is both a tumour and a normal. List each tumour, and then its normal.",
        tumours,
    )
    pairs = pl.DataFrame({"tumour": tumours, "normal": normals})
    table.raise_on_invalid_row(
        tumours.is_not_null()
        & pairs.select(pl.col("normal") != pl.first("normal").over("tumour")).to_series(),
        "{} has another normal on an earlier line. Keep one row for each tumour.",
        tumours,
    )
    if pairs.drop_nulls().is_empty():
        raise InputError(
            f"{table.paths[0]} has no pair of the samples ({format_values(names, 3)}). Expected "
            "two columns: a tumour, and its normal."
        )
    return pairs.drop_nulls("normal").unique(maintain_order=True)
