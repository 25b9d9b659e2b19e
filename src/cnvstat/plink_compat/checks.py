"""Validation of flag combinations and values."""

import math
from typing import NoReturn

from cnvstat.errors import InputError
from cnvstat.plink_compat.flags import Flags, format_flag

_RANGE_LISTS = ("cnv_intersect", "cnv_exclude", "cnv_count")
FREQUENCY_LIMITS = (
    "cnv_freq_exclude_above",
    "cnv_freq_exclude_below",
    "cnv_freq_exclude_exact",
    "cnv_freq_include_exact",
)
FROM_FLAGS, TO_FLAGS = ("from_bp", "from_kb", "from_mb"), ("to_bp", "to_kb", "to_mb")
_OVERLAP_FLAGS = ("cnv_overlap", "cnv_region_overlap", "cnv_union_overlap")

# At most one flag of each group.
_EXCLUSIVE = (
    *(("cfile", name) for name in ("cnv_list", "fam", "map")),
    _RANGE_LISTS,
    FROM_FLAGS,
    TO_FLAGS,
    (*_OVERLAP_FLAGS, "cnv_disrupt"),
    ("mpheno", "pheno_name"),
    ("covar_name", "covar_number"),
    ("filter_males", "filter_females"),
    ("filter_cases", "filter_controls"),
    ("within", "family"),
    ("cnv_unique", "cnv_freq_method2"),
    ("cnv_exclude", "cnv_verbose_report_regions"),
    ("cnv_check_no_overlap", "segment_group"),
    ("cnv_test_region", "cnv_test_window"),
    ("cnv_test_region", "cnv_indiv_perm"),
    ("cnv_test_1sided", "cnv_test_2sided"),
)
# Each flag on the left requires one of those on the right.
_REQUIREMENTS: dict[tuple[str, ...], tuple[str, ...]] = {
    ("mpheno", "pheno_name"): ("pheno",),
    ("covar_name", "covar_number"): ("covar",),
    FROM_FLAGS: TO_FLAGS,
    TO_FLAGS: FROM_FLAGS,
    (*FROM_FLAGS, *TO_FLAGS): ("chr",),
    ("cnv_subset",): _RANGE_LISTS,
    ("cnv_report_regions", "cnv_verbose_report_regions"): ("cnv_intersect", "cnv_exclude"),
    ("cnv_test_region",): ("cnv_intersect", "cnv_count"),
    ("cnv_count_baseline", "cnv_enrichment_test"): ("cnv_count",),
    ("cnv_write_freq",): ("cnv_freq_method2",),
    ("with_phenotype",): ("cnv_write",),
    ("cnv_model",): ("cnv_enrichment_test",),
    ("mperm_save", "mperm_save_all"): ("mperm",),
}
_BOUNDS: dict[tuple[str, ...], tuple[int, int]] = {
    (*_OVERLAP_FLAGS, "cnv_freq_method2"): (0, 1),
    ("cnv_model",): (0, 4),
    ("cnv_border", "cnv_test_window"): (0, 10**6),
    ("mperm", "mpheno", "pool_size"): (1, 10**8),
    FREQUENCY_LIMITS: (0, 10**9),
    (*FROM_FLAGS, *TO_FLAGS): (0, 2**32),
    ("seed",): (0, 2**64),
    ("threads",): (1, 1024),
}
_UNSUPPORTED_FLAGS = {
    "--perm": "Specify a fixed number of permutations with --mperm.",
    "--cnv-seglist": "Use --cnv-track or --segment-group.",
    **dict.fromkeys(
        ["--cnv-blue", "--cnv-green", "--cnv-red", "--cnv-brown"],
        "The tracks of --cnv-track have fixed colours.",
    ),
}


def validate_flags(flags: Flags) -> None:
    if not flags.select_specified("cfile", "cnv_list"):
        raise InputError("Specify the calls with --cfile or --cnv-list.")
    for group in _EXCLUSIVE:
        if len(specified := flags.select_specified(*group)) > 1:
            raise InputError(f"{format_flag(*specified)} cannot be combined. Specify one of them.")
    for names, required in _REQUIREMENTS.items():
        if (specified := flags.select_specified(*names)) and not flags.select_specified(*required):
            alternatives = format_flag(*required, separator=" or ")
            raise InputError(f"{format_flag(specified[0])} requires {alternatives}.")
    for name, value in vars(flags).items():
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{format_flag(name)} is {value}. Specify a finite number.")
    for names, (minimum, maximum) in _BOUNDS.items():
        for name in flags.select_specified(*names):
            if not minimum <= (value := getattr(flags, name)) <= maximum:
                raise InputError(
                    f"{format_flag(name)} is {value}. Specify {minimum:,} to {maximum:,}."
                )
    if (
        (specified := flags.select_specified("covar", "sex"))
        and flags.mperm
        and not flags.cnv_enrichment_test
    ):
        native_command = "burden" if flags.cnv_indiv_perm else "scan"
        raise InputError(
            f"This test cannot adjust for {format_flag(*specified)}; "
            "only --cnv-enrichment-test can. "
            f"Use `cnvstat {native_command} --covariates`, or permute --within strata."
        )


def raise_unknown_flag(argument: str) -> NoReturn:
    """Raise `InputError` for an `argument` that is neither a known flag nor a flag's value."""
    if argument in _UNSUPPORTED_FLAGS:
        raise InputError(f"{argument} is not supported. {_UNSUPPORTED_FLAGS[argument]}")
    if argument.startswith("-"):
        raise InputError(f"{argument} is not a known flag. See `cnvstat plink --help`.")
    raise InputError(
        f"{argument!r} follows a flag that takes no value. Set the output prefix with --out."
    )
