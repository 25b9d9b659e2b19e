"""Selection of the cohort's samples, and assignment of each input row to one of them."""

from dataclasses import dataclass

import polars as pl

from cnvstat.data.cohort import NOT_ASSAYED
from cnvstat.data.columns import has_family_ids
from cnvstat.errors import InputError
from cnvstat.events import Exclusion, record_note
from cnvstat.formatting import format_values
from cnvstat.io.samples.identifiers import (
    build_sample_labels,
    extract_ids,
    find_sample_indices,
    is_probable_mismatch,
    make_mismatch_error,
    match_sample_ids,
    split_ids,
)
from cnvstat.io.samples.normals import TumourPairs, find_secondary_tumours, truncate_names
from cnvstat.io.samples.sample_map import SampleMap
from cnvstat.io.samples.sheets import SampleTable
from cnvstat.options.inputs import SampleMatchOptions

_NOT_IN_SHEET, _NOT_IN_PATTERN, _NOT_IN_MAP = -1, -2, -3
_NORMAL, _SECONDARY_TUMOUR, _UNPAIRED = -4, -5, -6


@dataclass(frozen=True, eq=False)
class SampleMatch:
    """The result of matching input rows with the sample sheet.

    Attributes:
        samples: The cohort's samples, sorted by ID.
        sample_indices: Each row's index in `samples`, or a negative exclusion code.
        name_count: The number of distinct sample names in the input.
        exclusion_codes: The code of each name that was excluded.
        unassayed: The IDs in the sample sheet that were not assayed.
    """

    samples: pl.DataFrame
    sample_indices: pl.Series
    name_count: int
    exclusion_codes: pl.Series
    unassayed: pl.Series

    def build_exclusions(self, calls: pl.DataFrame) -> list[Exclusion]:
        """Count the excluded samples, and the `weight` of their rows in `calls`, by reason."""
        exclusions = [
            Exclusion(reason, int(calls["weight"].filter(calls["person"] == code).sum()), count)
            for code, reason in [
                (_NOT_IN_PATTERN, "not matched by --id-pattern"),
                (_NORMAL, "matched normals (see --normals)"),
                (_UNPAIRED, "tumours without a matched normal"),
                (_SECONDARY_TUMOUR, "recurrences or further tumours of a patient"),
                (_NOT_IN_MAP, "not in --sample-map"),
                (_NOT_IN_SHEET, "not in the sample sheet"),
            ]
            if (count := int((self.exclusion_codes == code).sum()))
        ]
        if len(self.unassayed):
            by_sample = self.unassayed.to_frame().with_columns(calls=0, people=1)
            exclusions.append(
                Exclusion(NOT_ASSAYED, sample_count=len(self.unassayed), by_sample=by_sample)
            )
        return exclusions


def match_samples(
    rows: pl.DataFrame,
    assayed: pl.Series | None,
    sheet: SampleTable | None,
    options: SampleMatchOptions,
    tumours: TumourPairs | None = None,
) -> SampleMatch:
    """Match `rows` with `sheet`. The cohort is the sheet, restricted to `assayed` if known.

    Args:
        tumours: The roles of the samples, if they may be tumours and their normals.
    """
    # One key is much faster to match than two, and no ID contains a line break.
    keys = rows["name"]
    if rows["family"].count():
        keys = (keys + "\n" + rows["family"]).fill_null(keys)
    assayed_names = [] if assayed is None else [assayed]
    distinct = pl.concat([keys.unique(), *assayed_names]).unique().sort()
    original = distinct.str.splitn("\n", 2).struct.rename_fields(["name", "family"]).struct.unnest()
    selected, name_indices, mapped_ids = _translate_names(original, sheet, options, tumours)
    label = build_sample_labels(selected["family"], selected["name"])
    if label.is_duplicated().any():
        duplicate = label.filter(label.is_duplicated())[0]
        duplicates = original["name"].gather(selected.filter(label == duplicate)["index"])
        remedy = "Rename them" + ", or narrow --id-pattern to one of them" * bool(
            options.id_pattern
        )
        if options.sample_map is not None:
            remedy = "Keep one of them in --sample-map"
        raise InputError(
            f"The samples {format_values(duplicates)} would all have the ID {duplicate}. {remedy}."
        )
    unassayed = label.clear()
    if sheet is None:
        if selected.is_empty():
            raise InputError(
                "The files contain no calls and no sample names. Check that they are complete."
            )
        samples = label.to_frame()
        if selected["family"].count():
            samples = samples.with_columns(
                FID=selected["family"].fill_null(label), IID=selected["name"]
            )
        sample, samples = label, samples.sort("sample")
    else:
        samples = sheet.samples
        sample = _match_sheet(selected.drop("index"), label, sheet, options)
        assayed_ids = sample if assayed is not None else None
        if assayed is None and mapped_ids is not None:
            # A sample without a chip or an aliquot was not assayed, so it is not a non-carrier.
            mapped_samples = samples["sample"].gather(find_sample_indices(mapped_ids, samples))
            assayed_ids = pl.concat([sample, mapped_samples])
        if assayed_ids is not None:
            is_assayed = samples["sample"].is_in(assayed_ids.drop_nulls().implode())
            unassayed = samples["sample"].filter(~is_assayed)
            samples = samples.filter(is_assayed) if len(unassayed) else samples
    selected_indices = (
        samples["sample"].search_sorted(sample).cast(pl.Int64).set(sample.is_null(), _NOT_IN_SHEET)
    )
    name_indices = name_indices.scatter(selected["index"], selected_indices)
    row_indices = keys.replace_strict(distinct, name_indices, return_dtype=pl.Int64).cast(pl.Int64)
    return SampleMatch(
        samples, row_indices, len(original), name_indices.filter(name_indices < 0), unassayed
    )


def _translate_names(
    original: pl.DataFrame,
    sheet: SampleTable | None,
    options: SampleMatchOptions,
    tumours: TumourPairs | None,
) -> tuple[pl.DataFrame, pl.Series, pl.Series | None]:
    """Apply `id_pattern`, select the tumours, and then apply `sample_map`.

    Returns:
        The remaining names with their `index` in `original`; an exclusion code for each row of
        `original`, which applies if it does not remain; and `MappedNames.assayed`.
    """
    names = original.with_row_index("index")
    codes = pl.repeat(_NOT_IN_PATTERN, len(names), dtype=pl.Int64, eager=True)
    if options.id_pattern is not None:
        names = names.with_columns(extract_ids(names["name"], options.id_pattern))
        names = names.drop_nulls("name")
        if len(original) and names.is_empty():
            raise InputError(
                f"--id-pattern {options.id_pattern!r} matches none of the names "
                f"{format_values(original['name'], 3)}."
            )
    if tumours is not None and len(names):
        names = _select_tumours(names, original["name"], codes, sheet, options, tumours)
    if options.sample_map is None or names.is_empty():
        return names, codes, None
    samples = None if sheet is None else sheet.samples
    ids, assayed = SampleMap.read(options.sample_map).map_names(names["name"], samples)
    codes = codes.scatter(names["index"], _NOT_IN_MAP)
    family = pl.when(ids == names["name"]).then("family")
    return names.with_columns(name=ids, family=family).drop_nulls("name"), codes, assayed


def _select_tumours(
    names: pl.DataFrame,
    original: pl.Series,
    codes: pl.Series,
    sheet: SampleTable | None,
    options: SampleMatchOptions,
    tumours: TumourPairs,
) -> pl.DataFrame:
    """Return the rows of `names` that are tested, and set the others' `codes` in place."""

    def exclude_rows(mask: pl.Series, code: int) -> pl.DataFrame:
        codes.scatter(names["index"].filter(mask), code)
        return names.filter(~mask)

    is_normal = original.gather(names["index"]).is_in(tumours.normals.implode())
    # A selection of normals alone is a germline study.
    if not is_normal.all():
        names = exclude_rows(is_normal, _NORMAL)
    if tumours.is_pair_required:
        is_paired = original.gather(names["index"]).is_in(tumours.pairs["tumour"].implode())
        names = exclude_rows(~is_paired, _UNPAIRED)
    if sheet is not None and options.id_pattern is None and options.sample_map is None:
        names = names.with_columns(truncate_names(names["name"], sheet.samples))
    is_secondary = find_secondary_tumours(original.gather(names["index"]), names["name"])
    return exclude_rows(is_secondary, _SECONDARY_TUMOUR)


def _match_sheet(
    names: pl.DataFrame, labels: pl.Series, sheet: SampleTable, options: SampleMatchOptions
) -> pl.Series:
    """Return the sample sheet's ID for each of `names`, or null."""
    ids = split_ids(sheet.samples)[0]["name"]
    keys = sheet.samples[:, : 3 if has_family_ids(sheet.samples) else 1]
    if options.id_pattern is not None:
        extracted = extract_ids(ids, options.id_pattern).fill_null(ids).to_frame("sample")
        counts = [find_sample_indices(names["name"], k).count() for k in (keys, extracted)]
        if counts[1] > 2 * counts[0]:
            record_note(f"--id-pattern is also applied to the IDs in {sheet.label}.")
            keys = extracted
    indices = match_sample_ids(names, keys, "the calls", sheet.label)
    is_matched = pl.int_range(len(keys), eager=True).is_in(indices.cast(pl.Int64).implode())
    unmatched_names, unmatched_keys = labels.filter(indices.is_null()), keys.filter(~is_matched)
    if (
        len(unmatched_names)
        and not options.allow_unmatched
        and is_probable_mismatch(unmatched_names, unmatched_keys["sample"], indices.count())
    ):
        unmatched = names.filter(indices.is_null())
        error = make_mismatch_error(unmatched, unmatched_keys, "the calls", sheet.label)
        raise InputError(f"{error.message} If they are different samples, add --allow-unmatched.")
    return sheet.samples["sample"].gather(indices)
