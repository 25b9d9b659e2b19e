"""Options that control how calls, sample sheets and annotations are read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from cnvstat.errors import InputError
from cnvstat.options.base import Options, define_option, describe_option
from cnvstat.options.sources import GeneSource, SetSource, TableSource

define_input_option = partial(define_option, group="Input")
_define_gene_option = partial(define_option, group="Genes")


@dataclass(frozen=True, kw_only=True)
class SampleSheetOptions(Options):
    """The sample sheets, and the encoding of their binary traits."""

    samples: TableSource | Sequence[TableSource] | None = field(
        default=None,
        kw_only=False,
        metadata=describe_option(
            "The sample sheet. Several are joined by ID. For a .cnv file, the default is the .fam "
            "file beside it.",
            group="Input",
            cli_type=tuple[Path, ...],
        ),
    )
    id: str | None = define_input_option(None, "The sample sheet's ID column.")
    missing_values: Sequence[str] | None = define_input_option(
        None,
        "The sample sheet's codes for missing values, besides NA and the like, as in "
        "--missing-values=-9,-999. By default each column's values determine whether -9, -99, -999 "
        "and -9999 are missing.",
        is_list=True,
    )
    sheet_columns: Sequence[str] | None = define_input_option(
        None,
        "Of a sample sheet with over 100 columns, read only these names or patterns, besides IDs, "
        "parents and automatic covariates. The command line derives them from its options.",
        is_list=True,
        is_python_only=True,
    )
    min_cases: int | None = define_input_option(
        None,
        "In a table of diagnoses (sample and code), the number of cases that a code needs to "
        "become a trait. The default is 20.",
        minimum=1,
    )
    case: str | Sequence[str] = define_input_option(
        (), "The values that mean case, in the traits that contain them.", cli_type=tuple[str, ...]
    )
    control: str | Sequence[str] = define_input_option(
        (), "The values that mean control, likewise.", cli_type=tuple[str, ...]
    )


@dataclass(frozen=True, kw_only=True)
class SampleMatchOptions(SampleSheetOptions):
    """How the samples and chromosomes of genotype files are interpreted."""

    id_pattern: str | None = define_input_option(
        None,
        "A regular expression whose first group extracts the ID from a sample's name. Samples that "
        "it does not match are excluded.",
    )
    sample_map: TableSource | None = define_input_option(
        None,
        "A table of two columns: the ID in the calls, such as a chip or an aliquot, and the ID in "
        "the sample sheet.",
        cli_type=Path,
    )
    allow_unmatched: bool = define_input_option(
        False, "Continue when samples that are not in the sample sheet suggest an ID mismatch."
    )
    quantitative: bool = define_input_option(
        False, "Read a trait with the values 0, 1 and 2 as numbers, not as status codes."
    )
    human: bool | None = define_input_option(
        None,
        "Whether chromosomes 23 to 26 are X, Y, XY and MT. By default the positions determine it.",
        negative="--non-human",
    )


@dataclass(frozen=True, kw_only=True)
class NormalOptions(SampleMatchOptions):
    """How the matched normals of tumours are recognized and used."""

    normals: TableSource = define_input_option(
        "auto",
        "The matched normals, which are not tested: a table of each tumour and its normal, or "
        "none. auto recognizes TCGA barcodes, suffixes such as _T and _N, and a "
        "sample_type column.",
        cli_type=str,
    )
    subtract_normals: bool = define_input_option(
        False,
        "Remove germline CNVs: exclude a tumour's calls that its normal has too or, in dptest, "
        "subtract its normal's log2 values.",
    )

    def is_normals_mode(self, mode: str) -> bool:
        """Return whether `normals` is the keyword `mode`, and not a table."""
        return isinstance(self.normals, str) and self.normals == mode

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.is_normals_mode("none"):
            self.require_defaults("subtract_normals", reason="is incompatible with --normals none")


@dataclass(frozen=True, kw_only=True)
class ReadOptions(NormalOptions):
    """The options of `cnvstat.read`."""

    format: str | None = define_input_option(
        None,
        "The caller's format, such as plink, penncnv, cnvkit, seg, bed, table or vcf. By default "
        "it is detected.",
    )
    columns: str | Mapping[str, str] | None = define_input_option(
        None,
        "Maps a call table's columns, by name or number, as in sample=NE_id,copies=state. The keys "
        "are sample, chrom, start, end, interval, type, copies, normal_copies, log2, score and "
        "probes.",
        cli_type=str,
    )
    ploidy: int | str = define_input_option(
        "auto",
        "The normal copy number of autosomes. With auto it is 2, unless absolute copies in "
        "segments or a matrix show another.",
        cli_type=str,
    )
    genes: "GeneSource | None" = define_input_option(
        None, "The genes that give positions to the rows of a matrix by gene.", cli_type=str
    )
    loss: float = define_input_option(-0.3, "The log2 ratio at or below which a segment is a loss.")
    gain: float = define_input_option(0.3, "The log2 ratio at or above which a segment is a gain.")
    build: str | None = define_input_option(
        None,
        "The calls' genome build: hg18, hg19 (GRCh37), hg38 (GRCh38) or chm13. By default a VCF's "
        "contig lengths, or else the positions, determine it.",
    )
    missing_genotype: Literal["auto", "reference", "unknown"] = define_input_option(
        "auto", "What a missing genotype in a VCF or .pgen file means. auto decides for each file."
    )
    max_missing: float = define_input_option(
        0.2,
        "Tests exclude sites at which more than this fraction of samples has no genotype.",
        minimum=0,
        maximum=1,
    )

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.human is False:
            self.require_defaults("build", reason="is incompatible with --non-human")
        if not re.fullmatch("auto|[1-9][0-9]?", str(self.ploidy)):
            raise InputError(f"--ploidy is {self.ploidy!r}. Use auto or an integer from 1 to 99.")
        if not self.loss < 0 < self.gain:
            raise InputError(
                f"--loss is {self.loss:g} and --gain {self.gain:g}. They are log2 ratios: "
                "specify one below 0 and one above, such as --loss -0.3 --gain 0.3."
            )

    @property
    def fixed_ploidy(self) -> int | None:
        """The value of `ploidy` as an integer, or None for auto."""
        return None if self.ploidy == "auto" else int(self.ploidy)


@dataclass(frozen=True, kw_only=True)
class GeneOptions(Options):
    """The genes, and the rule by which a call hits one."""

    genes: "GeneSource | None" = _define_gene_option(
        None,
        "A glist, BED, refFlat, refGene, GTF or GFF3 file; or hg18, hg19 or hg38 to download one.",
        cli_type=str,
    )
    border_kb: float = _define_gene_option(
        0, "Extend every gene by this length on both sides.", minimum=0, maximum=1_000_000
    )
    gene_hit: Literal["overlap", "disrupt", "exon"] = _define_gene_option(
        "overlap", "A call hits a gene if it overlaps it, ends inside it, or overlaps an exon."
    )
    gene_types: Sequence[str] | None = _define_gene_option(
        None,
        "The gene types to use, such as protein_coding,lncRNA, or all. Where the file has types, "
        "the default is protein_coding for counts and sets of genes, and otherwise all.",
        is_list=True,
    )

    @property
    def missing_gene_requirement(self) -> str | None:
        """The option without which the command uses `genes` only for reading a matrix."""
        return None

    def check_combinations(self) -> None:
        super().check_combinations()
        if self.genes is None:
            self.require_defaults(
                "border_kb", "gene_hit", "gene_types", "sets", reason="requires --genes"
            )
        if requirement := self.missing_gene_requirement:
            reason = f"requires {requirement}"
            self.require_defaults("border_kb", "gene_hit", "gene_types", reason=reason)


@dataclass(frozen=True, kw_only=True)
class GeneSetOptions(GeneOptions):
    """The genes and the gene sets."""

    sets: "SetSource | None" = _define_gene_option(
        None, "The gene sets: a GMT file, or a plain list of genes.", cli_type=Path
    )
