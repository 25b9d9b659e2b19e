"""The selection of samples, and their phenotypes, clusters and covariates."""

import re
from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.formatting import format_count
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.inputs import (
    ID_COLUMNS,
    align_to_samples,
    parse_values,
    read_sample_columns,
    read_sample_ids,
)
from cnvstat.plink_compat.log import log_info, log_warning
from cnvstat.plink_compat.traits import MISSING_VALUE, TraitType, detect_trait_type

IS_SEX_UNKNOWN = ~pl.col("SEX").is_in(["1", "2"])


def assign_phenotypes(fam: pl.DataFrame, flags: Flags) -> tuple[pl.DataFrame, TraitType]:
    """Parse PHE, add the masks `missing` and `case`, and detect the trait type."""
    text = fam["PHE"] if flags.pheno is None else _read_alternate_phenotype(fam, flags.pheno, flags)
    values = parse_values(text).fill_null(MISSING_VALUE)
    if flags.one:
        values = values.replace_strict(
            {0.0: 1.0, 1.0: 2.0}, default=MISSING_VALUE, return_dtype=pl.Float64
        )
    trait_type = detect_trait_type(values)
    is_missing, is_case = trait_type.classify_phenotypes(values)
    if flags.pheno is None and not flags.allow_no_sex:
        no_sex = fam.select(IS_SEX_UNKNOWN).to_series()
        if count := int((no_sex & ~is_missing).sum()):
            log_warning(
                f"the phenotypes of {format_count(count, 'sample')} of unknown sex are set to "
                "missing. --allow-no-sex keeps them."
            )
        is_missing |= no_sex
    is_case &= ~is_missing
    log_info(f"{len(fam)} individuals read, {(~is_missing).sum()} with nonmissing phenotypes")
    trait_type.log_phenotypes(is_missing, is_case)
    trait_type.validate_flags(flags, has_missing=False)
    return fam.with_columns(PHE=values, missing=is_missing, case=is_case), trait_type


def filter_samples(samples: pl.DataFrame, flags: Flags) -> pl.DataFrame:
    if not flags.cnv_missing_phenotypes and (count := samples["missing"].sum()):
        log_warning(f"{count} individuals removed because of missing phenotypes")
        samples = samples.filter(~pl.col("missing"))
    initial_count = len(samples)
    if flags.remove:
        samples = samples.join(
            read_sample_ids(flags.remove), ID_COLUMNS, "anti", maintain_order="left"
        )
    if flags.keep:
        samples = samples.join(
            read_sample_ids(flags.keep), ID_COLUMNS, "semi", maintain_order="left"
        )
    filters = {
        "filter_males": pl.col("SEX") == "1",
        "filter_females": pl.col("SEX") == "2",
        "filter_cases": pl.col("case"),
        "filter_controls": ~pl.col("case") & ~pl.col("missing"),
    }
    samples = samples.filter(True, *(filters[name] for name in flags.select_specified(*filters)))
    if len(samples) < initial_count:
        log_info(
            f"{initial_count - len(samples)} individuals removed by filters, {len(samples)} remain"
        )
    if samples.is_empty():
        raise InputError("All samples were excluded. Check the phenotypes, sexes and filters.")
    return samples


def assign_clusters(samples: pl.DataFrame, flags: Flags) -> pl.DataFrame:
    """Add `cluster`, a name, which is null for samples that are absent from --within."""
    if flags.within is None:
        return samples.with_columns(cluster=pl.col("FID") if flags.family else pl.lit("ALL"))
    cluster = align_to_samples(samples, read_sample_columns(flags.within, "cluster"))["cluster"]
    if not cluster.count():
        raise InputError(f"{flags.within} lists none of the analysed samples. Check its IDs.")
    if count := cluster.null_count():
        log_warning(f"{format_count(count, 'sample')} not in {flags.within} will not be permuted.")
    return samples.with_columns(cluster)


def load_covariates(samples: pl.DataFrame, flags: Flags) -> list[pl.Series]:
    """Return the selected covariates, null where missing."""
    columns: list[pl.Series] = []
    if flags.covar:
        table = _read_values(samples, flags.covar)
        labels = table.columns if flags.covar_name else [str(k + 1) for k in range(table.width)]
        if selected := flags.covar_name or flags.covar_number:
            table = table[:, _parse_column_selection(selected, labels, flags.covar)]
        columns = [parse_values(column).replace(MISSING_VALUE, None) for column in table]
    if flags.sex:
        columns.append(samples["SEX"].replace_strict({"1": 1.0, "2": 0.0}, default=None))
    return columns


def _read_values(samples: pl.DataFrame, path: Path | str) -> pl.DataFrame:
    table = read_sample_columns(path)
    if table.width == len(ID_COLUMNS):
        raise InputError(f"{path} has no values. Expected FID, IID and further columns.")
    return align_to_samples(samples, table)


def _read_alternate_phenotype(fam: pl.DataFrame, path: Path | str, flags: Flags) -> pl.Series:
    table = _read_values(fam, path)
    labels = table.columns if flags.pheno_name else [str(k + 1) for k in range(table.width)]
    return table.to_series(
        _find_column_index(flags.pheno_name or str(flags.mpheno or 1), labels, path)
    )


def _parse_column_selection(selection: str, labels: list[str], path: Path | str) -> list[int]:
    """Return the columns of a selection such as a,c-e, in the file's order."""
    selected: set[int] = set()
    for part in re.split(r"[,\s]+", selection.strip(", ")):
        ends = [
            _find_column_index(end, labels, path)
            for end in ([part] if part in labels else part.split("-"))
        ]
        selected.update(range(min(ends), max(ends) + 1))
    return sorted(selected)


def _find_column_index(label: str, labels: list[str], path: Path | str) -> int:
    folded = [other.casefold() for other in labels]
    if label.casefold() not in folded:
        raise InputError(f"{path} has no column {label!r}. Choose from {', '.join(labels[:30])}.")
    return labels.index(label) if label in labels else folded.index(label.casefold())
