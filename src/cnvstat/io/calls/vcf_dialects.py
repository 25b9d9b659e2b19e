"""The conventions in which callers depart from the VCF specification, one entry per caller."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True, eq=False)
class VcfDialect:
    """One caller's conventions.

    Attributes:
        signature: True for the caller's records. It can use the columns of `VcfStream`'s batches.
        is_unpadded: POS is the first affected base, not the base before the event.
        passing_filters: The FILTER values that do not exclude a record.
        redundant: True for a record that repeats another's genotypes.
        type_field: The INFO field with the type of an allele that does not state one.
        score_fields, probe_fields: FORMAT fields, of which the first that a record has is used.
        support_field: A FORMAT field that is positive in carriers, used where GT is missing.
        info_fields: The INFO fields that give copies, log2 or probes in a single-sample file.
        omits_reference: The caller writes a missing GT for non-carriers.
        has_allele_counts: GT lists haplotypes. Otherwise it selects a state, such as deletion.
        allows_no_samples: A file without sample columns has the calls of one sample.
        is_segments: The records are segments of a tumour genome.
    """

    name: str
    signature: pl.Expr
    is_unpadded: bool = False
    passing_filters: tuple[str, ...] = ("PASS", ".", "BOTHSIDES_SUPPORT")
    redundant: pl.Expr | None = None
    type_field: str = "SVTYPE"
    score_fields: tuple[str, ...] = ("QS", "CNQ", "GQ")
    probe_fields: tuple[str, ...] = ("NP", "BC")
    support_field: str | None = None
    info_fields: dict[str, str] = field(default_factory=dict)
    omits_reference: bool = False
    has_allele_counts: bool = True
    allows_no_samples: bool = False
    is_segments: bool = False


def extract_info(name: str) -> pl.Expr:
    """Return the text of an INFO field, which is null if the field is absent or missing."""
    value = pl.col("info").str.extract(f"(?:^|;){name}=([^;]*)")
    return pl.when(~value.is_in(["", "."])).then(value)


def _match_column(column: str, pattern: str) -> pl.Expr:
    return pl.col(column).str.contains(pattern)


# A genotyper that runs after a caller or merger keeps its INFO fields, and adds one of these.
_IS_GENOTYPED = _match_column("format", r"\b(GQ|GL|PL)\b")
_IS_MERGED = _match_column("source", "SURVIVOR") | _match_column(
    "info", "SVMETHOD=(SURVIVOR|JASMINE)"
)
_GCNV_ID = pl.format("CNV_{}_{}_{}", "chrom", "pos", extract_info("END"))

# The first entry whose signature matches a record applies. Mergers precede the callers they merge.
DIALECTS = (
    VcfDialect(
        "SURVIVOR",
        _IS_MERGED & ~_IS_GENOTYPED,
        support_field="LN",
        omits_reference=True,
    ),
    # Multi-allelic sites are genotyped from depth, so the read-based filters do not apply.
    VcfDialect(
        "GATK-SV",
        _match_column("filter", "MULTIALLELIC"),
        passing_filters=(
            *VcfDialect.passing_filters,
            *("MULTIALLELIC", "HIGH_SR_BACKGROUND", "PESR_GT_OVERDISPERSION"),
        ),
    ),
    VcfDialect(
        "GATK gCNV",
        _match_column("format", r"\b(CNLP|QSS|QSE)\b") | (pl.col("id") == _GCNV_ID),
        is_unpadded=True,
    ),
    VcfDialect(
        "GraphTyper",
        _match_column("info", "SVMODEL=") | _match_column("alt", ":SVSIZE="),
        redundant=_match_column("info", "SVMODEL=(BREAKPOINT|COVERAGE)")
        | _match_column("alt", ":(BREAKPOINT|COVERAGE)"),
    ),
    VcfDialect(
        "XHMM",
        pl.col("ref") == "<DIP>",
        is_unpadded=True,
        score_fields=("NDQ",),
        info_fields={"probes": "NUMT"},
        has_allele_counts=False,
    ),
    VcfDialect(
        "CNVnator, CNVpytor",
        _match_column("source", "(?i)^CNV(nator|pytor)") | _match_column("id", "CNV(nator|pytor)_"),
        is_unpadded=True,
        allows_no_samples=True,
    ),
    VcfDialect(
        "FACETS",
        _match_column("info", "TCN_EM=")
        | (
            (pl.col("sample_count") == 0)
            & _match_column("info", "^SVTYPE=[A-Z-]+;SVLEN=[0-9]+;END=")
        )
        & (pl.col("alt") == "<CNV>"),
        is_unpadded=True,
        passing_filters=("PASS", ".", "neutral"),
        info_fields={"copies": "TCN_EM", "log2": "CNLR_MEDIAN", "probes": "NUM_MARK"},
        allows_no_samples=True,
        is_segments=True,
    ),
    VcfDialect(
        "LUMPY",
        _match_column("format", r"\bSU\b") & ~_IS_GENOTYPED,
        support_field="SU",
        omits_reference=True,
    ),
    VcfDialect("Long Ranger", _match_column("info", "SVTYPE2="), type_field="SVTYPE2"),
    # Sniffles, Manta, Delly, DRAGEN, Canvas and 1000 Genomes need no entry.
    VcfDialect("VCF", pl.lit(True)),
)


def partition_by_dialect(records: pl.DataFrame) -> Iterator[tuple[VcfDialect, pl.DataFrame]]:
    """Yield each dialect that occurs in `records`, with its records."""
    matches = (pl.when(entry.signature).then(index) for index, entry in enumerate(DIALECTS))
    for part in records.with_columns(dialect=pl.coalesce(matches)).partition_by("dialect"):
        yield DIALECTS[part["dialect"][0]], part
