"""The table formats of CNV callers. To support another caller, add an entry to `FORMATS`."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from cnvstat.errors import InputError
from cnvstat.io.calls.iscn import expand_iscn
from cnvstat.io.calls.preprocessing import (
    check_freec_types,
    classify_qdnaseq_calls,
    clip_negative_copies,
    expand_annotsv_samples,
    filter_cnvkit_segments,
    select_battenberg_clone,
    sum_allele_copies,
)
from cnvstat.io.table.positions import POSITION_PATTERN
from cnvstat.io.table.table import Table

Preprocessor = Callable[[Table, Counter[str]], Table]

_MOCHA_BUILDS = ("grch37", "grch38", "chm13")
_INTERVAL_FIELDS = rf"[^\t]+\t{POSITION_PATTERN}\t{POSITION_PATTERN}"


@dataclass(frozen=True)
class HeaderlessLayout:
    """Columns identified by position.

    Attributes:
        pattern: A regular expression for all fields of a row, joined by tabs.
        columns: The column names, separated by spaces. They differ between formats.
        ragged: Rows may have more or fewer fields than `columns`.
    """

    pattern: str
    columns: str
    ragged: bool = True


@dataclass(frozen=True)
class LineLayout:
    """Lines that are parsed by a regular expression instead of a separator.

    Attributes:
        marker: The prefix of a field, other than the first, that identifies such a line.
        pattern: A regular expression with a named group for each column.
    """

    marker: str
    pattern: str


@dataclass(frozen=True, eq=False)
class Format:
    """One caller's table of calls.

    Attributes:
        name: The value of `--format` that selects it.
        signature: Normalized column names that together identify the format. Alternatives are
            separated by "|".
        renames: Maps columns that no alias covers to standard names, such as "start". The first
            entry that applies to a standard name is used.
        zero_based: Start positions are 0-based.
        is_segments: Rows are segments of whole genomes, as from tumours.
        lists_normal: Samples may be germline, and rows with a normal copy number are listed.
        is_named_by_file: Without a sample column, the file name is the sample name.
        zero_is_missing: A score or probe count column of only zeros is a placeholder.
        headerless: The layout of files without a header.
        line_layout: The layout of files that are not delimited.
        preprocess: Returns the renamed table as it is to be parsed, and counts the rows that
            it drops by reason.
    """

    name: str
    signature: tuple[str, ...] = ()
    renames: Mapping[str, str] = field(default_factory=dict)
    zero_based: bool = False
    is_segments: bool = False
    lists_normal: bool = False
    is_named_by_file: bool = False
    zero_is_missing: bool = False
    headerless: HeaderlessLayout | None = None
    line_layout: LineLayout | None = None
    preprocess: Preprocessor | None = None


def _define_segments(
    name: str,
    signature: tuple[str, ...],
    renames: Mapping[str, str],
    preprocess: Preprocessor | None = None,
) -> Format:
    """Return the format of a tumour caller, which may write a file for each sample."""
    return Format(
        name, signature, renames, is_segments=True, is_named_by_file=True, preprocess=preprocess
    )


# If several signatures match, the first entry is used. If several headerless layouts match, the
# last is used: a PLINK row with a numeric IID also matches PennCNV's layout.
FORMATS = {
    format.name: format
    for format in [
        Format(
            "penncnv",
            signature=("firstsnp",),
            zero_is_missing=True,
            headerless=HeaderlessLayout(
                rf"{_INTERVAL_FIELDS}\t\d(\t[^\t]+){{3}}(\t[-\d.,eE]+|\tNA){{0,2}}",
                "chrom start end copies sample firstsnp lastsnp score probes",
            ),
            line_layout=LineLayout(
                "numsnp=",
                r"^\s*(?P<chrom>\S+):(?P<start>\S+)-(?P<end>\S+)\s+numsnp=(?P<probes>\S+)\s+"
                r"length=\S+\s+state(?P<penncnv_state>\d),cn=(?P<copies>\d+)\s+(?P<sample>.+?)\s+"
                r"startsnp=\S+\s+endsnp=\S+(?:.*?\sconf=(?P<score>\S+))?",
            ),
        ),
        Format(
            "cnvnator",
            signature=("evalue1",),
            is_named_by_file=True,
            headerless=HeaderlessLayout(
                r"(?i)(deletion|duplication)\t\S+:\d+-\d+\t.*", "type interval size depth evalue1"
            ),
        ),
        Format(
            "plink",
            signature=("fid", "iid", "bp1", "type"),
            zero_is_missing=True,
            headerless=HeaderlessLayout(
                rf"([^\t]+\t){{2}}{_INTERVAL_FIELDS}\t\d+\t[^\t]+\t\d+",
                "FID IID CHR BP1 BP2 TYPE SCORE SITES",
                ragged=False,
            ),
        ),
        Format("quantisnp", signature=("samplename", "maxlogbf")),
        Format("birdsuite", signature=("sampleindex", "copynumber")),
        Format("xhmm", signature=("cnv", "interval", "qsome")),
        Format(
            "cnvkit",
            signature=("chromosome", "gene", "log2"),
            zero_based=True,
            is_segments=True,
            is_named_by_file=True,
            lists_normal=True,
            preprocess=filter_cnvkit_segments,
        ),
        Format(
            "exomedepth",
            signature=("readsexpected", "readsratio"),
            renames={"bf": "score", "nexons": "probes"},
            is_named_by_file=True,
        ),
        Format(
            "clamms",
            zero_based=True,
            headerless=HeaderlessLayout(
                rf"{_INTERVAL_FIELDS}\t\S+:\d+-\d+\t[^\t]+\t(?i:del|dup)\t\d+\t\d+\t.*",
                "chrom start end interval sample type copies probes score",
            ),
        ),
        Format(
            "conifer",
            signature=("sampleid", "chromosome", "stop", "state"),
            renames={"state": "type"},
        ),
        Format("cnmops", signature=("seqnames", "samplename", "median", "cn")),
        Format(
            "clincnv",
            signature=("cnchange", "loglikelihood"),
            renames={"cnchange": "copies", "loglikelihood": "score", "noofregions": "probes"},
            zero_based=True,
            is_named_by_file=True,
        ),
        Format(
            "cnvpytor",
            headerless=HeaderlessLayout(
                rf"[^\t]+\t\w+_(mean_shift|mosaic)\t[a-zA-Z]+\t{_INTERVAL_FIELDS}\t.*",
                "sample caller type chrom start end",
            ),
        ),
        Format(
            "freec",
            signature=("status", "wilcoxonranksumtestpvalue"),
            renames={"status": "type"},
            zero_based=True,
            is_segments=True,
            is_named_by_file=True,
            headerless=HeaderlessLayout(
                rf"{_INTERVAL_FIELDS}\t\d\d?\t(?i:gain|loss|neutral|normal)(\t.*)?",
                "chrom start end copies type",
            ),
            preprocess=check_freec_types,
        ),
        Format(
            "chas",
            signature=("cnstate", "type"),
            renames={
                "cnstate": "copies",
                "fulllocation": "interval",
                "min": "start",
                "max": "end",
                "markercount": "probes",
                "meanlog2ratio": "log2",
            },
            is_named_by_file=True,
        ),
        Format(
            "mocha",
            signature=("type", "|".join(f"beg{build}" for build in _MOCHA_BUILDS)),
            renames={
                **{f"beg{build}": "start" for build in _MOCHA_BUILDS},
                **{f"end{build}": "end" for build in _MOCHA_BUILDS},
                "nsites": "probes",
            },
        ),
        Format(
            "annotsv",
            signature=("annotsvid", "svchrom"),
            renames={"svchrom": "chrom", "svstart": "start", "svend": "end", "svtype": "type"},
            is_named_by_file=True,
            preprocess=expand_annotsv_samples,
        ),
        Format("iscn", preprocess=expand_iscn),
        _define_segments(
            "battenberg",
            ("ntot|nmaj1a",),
            {"logr": "log2"},
            select_battenberg_clone,
        ),
        _define_segments(
            "facets",
            ("tcnem|tcn", "lcnem|lcn|cnlrmedian"),
            {"tcnem": "copies", "tcn": "copies", "cnlrmedian": "log2"},
        ),
        _define_segments(
            "purple",
            ("copynumber", "bafcount"),
            {"depthwindowcount": "probes"},
            clip_negative_copies,
        ),
        _define_segments(
            "absolute", ("modalcn|modaltotalcn",), {"modalcn": "copies", "modaltotalcn": "copies"}
        ),
        _define_segments(
            "ascat",
            ("nmajor|tumourtcn|majorcopynumber|majorcn",),
            {"tumourtcn": "copies", "normaltcn": "normal_copies"},
            sum_allele_copies,
        ),
        _define_segments(
            "ichorcna",
            ("copynumber", "call|event", "segmedianlogr|median"),
            {
                "correctedcall": "type",
                "correctedcopynumber": "copies",
                "segmedianlogr": "log2",
                "median": "log2",
            },
        ),
        _define_segments(
            "qdnaseq",
            ("log2ratiomean",),
            {"log2ratiomean": "log2", "datapoints": "probes"},
            classify_qdnaseq_calls,
        ),
        Format("seg", is_segments=True, is_named_by_file=True),
        Format("bed", zero_based=True, is_named_by_file=True),
        Format("table"),
    ]
}
CONTAINER_FORMATS = ("parquet", "vcf")
FORMAT_NAMES = (*FORMATS, *CONTAINER_FORMATS, "matrix")


def resolve_format(name: str | None) -> Format | None:
    """Return the table format `name`, or None if `name` is None or a container format."""
    if name is not None and name not in FORMAT_NAMES:
        raise InputError(f"--format is {name!r}. Use one of {', '.join(FORMAT_NAMES)}.")
    return FORMATS.get(name or "")
