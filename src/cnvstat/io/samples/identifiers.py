"""Matching of sample IDs between files."""

from collections.abc import Iterable, Iterator

import polars as pl

from cnvstat.data.columns import has_family_ids
from cnvstat.errors import InputError
from cnvstat.formatting import format_values

# The maximum number of file extensions removed from a name that is a signal file's path.
_MAX_EXTENSIONS = 4


def build_sample_labels(family: pl.Series, name: pl.Series) -> pl.Series:
    """Label each sample by its IID if that is unique, and by FID_IID otherwise."""
    pairs = pl.DataFrame({"family": family, "name": name})
    if name.is_unique().all():
        return name.alias("sample")
    is_ambiguous = pl.col("family").n_unique().over("name") > 1
    full_name = pl.concat_str("family", "name", separator="_", ignore_nulls=True)
    return pairs.select(sample=pl.when(is_ambiguous).then(full_name).otherwise("name")).to_series()


def match_keys(
    queries: pl.DataFrame, samples: pl.DataFrame, key_pairs: Iterable[tuple[pl.Expr, pl.Expr]]
) -> pl.Series:
    """Return the index in `samples` of each row of `queries`, or null if none matches.

    Each pair has a key for `queries` and a key for `samples`. Pairs are tried in order on the
    queries that are still unmatched. A key that several samples have matches nothing.
    """
    indices = pl.repeat(None, len(queries), dtype=pl.UInt32, eager=True)
    for query_key, sample_key in key_pairs:
        if not indices.has_nulls():
            break
        lookup = samples.select(key=sample_key).with_row_index().unique("key", keep="none")
        matches = queries.select(key=query_key).join(lookup, "key", "left", maintain_order="left")
        indices = indices.fill_null(matches["index"])
    return indices


def match_sample_ids(
    names: pl.DataFrame, sheet: pl.DataFrame, source: str, sheet_label: str
) -> pl.Series:
    """Return the index in `sheet` of each distinct `family` and `name`, or null.

    Names are compared exactly, then ignoring letter case, then without directories and
    extensions. `source` and `sheet_label` identify the two inputs in messages.

    Raises:
        InputError: If no name matches, or several names match the same sample.
    """
    indices = match_keys(
        names, sheet, _iter_key_pairs(has_family_ids(sheet), names["family"].count() > 0)
    )
    duplicated = indices.filter(indices.is_not_null() & indices.is_duplicated())
    if len(duplicated):
        duplicates = names.filter(indices == duplicated[0])
        raise InputError(
            f"{format_values(build_sample_labels(duplicates['family'], duplicates['name']))} in "
            f"{source} all match {sheet['sample'][duplicated[0]]} in {sheet_label}. Use one name "
            "for each sample, or select one with --id-pattern."
        )
    if len(names) and not indices.count():
        raise make_mismatch_error(names, sheet, source, sheet_label)
    return indices


def find_sample_indices(names: pl.Series, sheet: pl.DataFrame) -> pl.Series:
    """Return the index in `sheet` of each name, or null. Several names may match one sample."""
    queries = names.cast(pl.String).to_frame("name").with_columns(family=pl.lit(None, pl.String))
    return match_keys(queries, sheet, _iter_key_pairs(has_family_ids(sheet), False))


def extract_ids(names: pl.Series, pattern: str) -> pl.Series:
    """Return the first group of `pattern` in each name, or the entire match if it has no group."""
    try:
        ids = names.str.extract(pattern, 1).fill_null(names.str.extract(pattern, 0))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--id-pattern {pattern!r} is not a valid regular expression.") from error
    return ids.replace("", None)


def find_individuals(queries: pl.DataFrame, individuals: pl.DataFrame) -> pl.Series:
    """Return the index in `individuals` of each FID and IID in `queries`, or null.

    Several queries may match one individual. A unique IID suffices if either side has a
    placeholder FID.
    """
    family, name = pl.col("FID"), pl.col("IID")
    bare_name = _select_name_without_family(family, name)
    full_name = family + "\t" + name
    pairs = [
        (full_name, full_name),
        (bare_name, name),
        (name, bare_name),
        (bare_name, family + "_" + name),
    ]
    return match_keys(queries, individuals, _add_lowercase_keys(pairs)).cast(pl.Int64)


def split_ids(samples: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split a sample table into its IDs, as `family` and `name`, and its other columns."""
    if has_family_ids(samples):
        return samples.select(family="FID", name="IID"), samples.drop("sample", "FID", "IID")
    return samples.select(family=pl.lit(None, pl.String), name="sample"), samples.drop("sample")


def align_rows(values: pl.DataFrame, indices: pl.Series, row_count: int) -> pl.DataFrame:
    """Return `row_count` rows, with each row of `values` at its index and nulls elsewhere."""
    sources = pl.repeat(None, row_count, dtype=pl.UInt32, eager=True)
    sources = sources.scatter(indices.drop_nulls(), indices.is_not_null().arg_true())
    return values[sources] if values.width else values


def make_mismatch_error(
    names: pl.DataFrame, samples: pl.DataFrame, source: str, sheet_label: str
) -> InputError:
    """Return the error that shows unmatched IDs from both inputs."""

    def format_ids(ids: pl.DataFrame) -> str:
        joined = ids.select(pl.concat_str("family", "name", separator=" ", ignore_nulls=True))
        return format_values(joined.to_series().sort(), 3)

    return InputError(
        f"The sample IDs do not match: {len(names):,} in {source} ({format_ids(names)}) cannot be "
        f"found in {sheet_label}, which has {format_ids(split_ids(samples)[0])}. Specify the "
        "sample sheet's ID column with --id, extract the IDs from the names with --id-pattern, or "
        "link them with --sample-map."
    )


def is_probable_mismatch(
    unmatched_names: pl.Series, unmatched_samples: pl.Series, match_count: int
) -> bool:
    """Return whether the unmatched names are probably misspellings of the unmatched samples."""

    def normalize_ids(ids: pl.Series) -> pl.Series:
        return ids.str.to_lowercase().str.replace_all(r"[\W_]|^x|(\D|^)0+", "${1}")

    if normalize_ids(unmatched_names).is_in(normalize_ids(unmatched_samples).implode()).any():
        return True
    return max(3, match_count / 4) <= len(unmatched_names) <= len(unmatched_samples)


def _select_name_without_family(family: pl.Expr, name: pl.Expr) -> pl.Expr:
    """Return `name` where `family` is a placeholder (missing, 0 or the name), and else null."""
    return pl.when(family.is_null() | (family == "0") | (family == name)).then(name)


def _add_lowercase_keys(pairs: list[tuple[pl.Expr, pl.Expr]]) -> list[tuple[pl.Expr, pl.Expr]]:
    return pairs + [(left.str.to_lowercase(), right.str.to_lowercase()) for left, right in pairs]


def _iter_key_pairs(
    sheet_has_families: bool, names_have_families: bool
) -> Iterator[tuple[pl.Expr, pl.Expr]]:
    """Yield the key pairs for `match_keys`, from the strictest to the most lenient."""
    family, name, sample = pl.col("family"), pl.col("name"), pl.col("sample")
    pairs = []
    if sheet_has_families and names_have_families:
        pairs.append((family + "\t" + name, pl.col("FID") + "\t" + pl.col("IID")))
        # FID and IID must both match, unless one side has a placeholder FID.
        pairs.append((_select_name_without_family(family, name), sample))
        pairs.append((name, _select_name_without_family(pl.col("FID"), pl.col("IID"))))
    elif names_have_families:
        unique = pl.when(name.is_unique()).then(name)
        pairs += [(family + "_" + name, sample), (unique, sample)]
        pairs.append((pl.when(family.is_unique() & ~name.is_unique()).then(family), sample))
    else:
        pairs.append((name, sample))
        if sheet_has_families:
            pairs.append((name, pl.col("FID") + "_" + pl.col("IID")))
    yield from _add_lowercase_keys(pairs)
    stem: pl.Expr = pl.when(family.is_null() | (family == name)).then(
        name.str.replace(r"^.*[/\\]", "")
    )
    for _ in range(_MAX_EXTENSIONS + 1):
        yield stem.str.to_lowercase(), sample.str.to_lowercase()
        # A numeric suffix, as in NA12878.2, distinguishes samples and is not an extension.
        stem = stem.str.replace(r"\.[A-Za-z]\w*$", "")
