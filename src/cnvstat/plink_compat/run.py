"""The entry point, which selects the outputs from the flags."""

import os
from pathlib import Path

from cnvstat.errors import InputError
from cnvstat.io.writers.files import write_files
from cnvstat.options.signature import takes_options
from cnvstat.plink_compat import listings, loci
from cnvstat.plink_compat.checks import FREQUENCY_LIMITS, validate_flags
from cnvstat.plink_compat.dataset import OutputFiles, PlinkDataset, load_dataset
from cnvstat.plink_compat.flags import Flags, format_flag
from cnvstat.plink_compat.log import collect_log, log_info, log_warning
from cnvstat.plink_compat.pools import format_pools

_SUMMARY_FLAGS = (
    "cnv_indiv_perm",
    "cnv_test_region",
    "cnv_test_window",
    "cnv_track",
    "segment_group",
)
_SKIPPED_BY_WRITE = (*_SUMMARY_FLAGS, "cnv_enrichment_test", "mperm")
_SKIPPED_BY_MAP = (
    *(*_SKIPPED_BY_WRITE, *FREQUENCY_LIMITS, "cnv_unique", "cnv_check_no_overlap"),
    *("cnv_verbose_report_regions", "keep", "remove", "chr"),
)


@takes_options(Flags)
def plink(flags: Flags) -> list[Path]:
    """Run PLINK 1.07's CNV commands, and write its output files.

    Each keyword is a flag with underscores for its hyphens. `one` is --1.

    Returns:
        The paths of the files written, with the log last.

    Raises:
        InputError: If a flag's value, a combination of flags or an input file is invalid, or an
            output would replace an input.

    Example:
        >>> from pathlib import Path
        >>> import cnvstat
        >>> _ = Path("study.cnv").write_text("F1 I1 1 1000 5000 1 0 0")
        >>> paths = cnvstat.plink(cnv_list="study.cnv", cnv_make_map=True, out="study")
        >>> [path.name for path in paths]
        ['study.cnv.map', 'study.log']
    """
    validate_flags(flags)
    output_directory, prefix = os.path.split(flags.out)
    if not prefix:
        raise InputError(f"--out is {flags.out!r}. Specify a file name prefix.")
    with collect_log() as events:
        log_info("Options in effect:")
        for name in flags.select_specified(*vars(flags)):
            value = getattr(flags, name)
            log_info(f"\t{format_flag(name)}" + ("" if value is True else f" {value}"))
        files: OutputFiles = {}
        if dataset := load_dataset(flags, files):
            files |= _build_outputs(dataset, flags)
        else:
            _log_skipped_flags(flags, "cnv_make_map", _SKIPPED_BY_MAP)
        for suffix in files:
            log_info(f"Writing [ {flags.out}{suffix} ]")
    files[".log"] = "".join(f"{message}\n" for message in events.messages)
    write_files(
        output_directory,
        {prefix + suffix: text for suffix, text in files.items()},
        input_paths=events.input_paths,
    )
    return [Path(output_directory, prefix + suffix) for suffix in files]


def _build_outputs(dataset: PlinkDataset, flags: Flags) -> OutputFiles:
    files = listings.format_overlapping_calls(dataset) if flags.cnv_check_no_overlap else {}
    if (unused := flags.select_specified("covar", "sex")) and not flags.cnv_enrichment_test:
        log_warning(f"ignoring {format_flag(*unused)}, which only --cnv-enrichment-test uses.")
    if flags.cnv_write:
        _log_skipped_flags(flags, "cnv_write", _SKIPPED_BY_WRITE)
        return files | listings.format_calls(dataset, flags)
    if dataset.samples.is_empty() and flags.select_specified("mperm", "cnv_enrichment_test"):
        raise InputError("No samples have a call that passes the filters. Relax the filters.")
    files |= listings.format_sample_totals(dataset)
    # The tests are imported where they are run, because they load numba and scipy.
    if flags.cnv_enrichment_test:
        from cnvstat.plink_compat.enrichment import run_enrichment_test

        _log_skipped_flags(flags, "cnv_enrichment_test", _SUMMARY_FLAGS)
        return files | run_enrichment_test(dataset, flags)
    if flags.cnv_track:
        files |= listings.format_tracks(dataset)
    if flags.segment_group:
        files |= format_pools(dataset, flags.pool_size)
    if flags.cnv_test_region and dataset.ranges is not None:
        return files | loci.analyze_ranges(dataset, dataset.ranges, flags)
    if flags.cnv_indiv_perm and flags.mperm:
        from cnvstat.plink_compat.burden import run_burden_test

        files |= run_burden_test(dataset, flags)
    elif flags.cnv_indiv_perm:
        log_warning("skipping --cnv-indiv-perm, which tests nothing without --mperm.")
    return files | loci.analyze_markers(dataset, flags)


def _log_skipped_flags(flags: Flags, cause: str, names: tuple[str, ...]) -> None:
    if specified := flags.select_specified(*names):
        log_warning(f"skipping {format_flag(*specified)}: the run ends with {format_flag(cause)}.")
