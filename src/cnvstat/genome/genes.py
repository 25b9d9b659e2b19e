"""Genes, and the rule by which a call hits one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import polars as pl

from cnvstat.array_types import IntArray
from cnvstat.errors import InputError
from cnvstat.events import record_choice
from cnvstat.formatting import format_count, format_values
from cnvstat.genome.chromosomes import Chromosomes
from cnvstat.genome.intervals import MAX_POSITION, Intervals, find_overlaps, merge_intervals

GeneHit = Literal["overlap", "disrupt", "exon"]
PROTEIN_CODING = "protein_coding"


@dataclass(frozen=True, eq=False)
class Genes:
    """Named genes, each with one or more intervals. See `from_frames` and `read_genes`.

    A call hits a gene if they share a base (`overlap`), if one of its ends lies in the gene
    (`disrupt`), or if it shares a base with an exon (`exon`). `border` bases are added to both
    sides of every gene and exon first.

    `names` repeats a symbol that several genes have. `types` has each gene's type, or is None if
    the source has no types. `is_type_selected` is true for a result of `select_types`. `build`
    is set for downloaded genes, and `cytobands` (chrom, start, end, name) for those of a figure.
    `listed_coding` has the coding parts of the exons, if the source lists any.
    """

    names: pl.Series
    transcripts: pl.DataFrame = field(repr=False)
    listed_exons: pl.DataFrame | None = field(default=None, repr=False)
    border: int = 0
    hit: GeneHit = "overlap"
    types: pl.Series | None = field(default=None, repr=False)
    is_type_selected: bool = False
    build: str | None = None
    cytobands: pl.DataFrame | None = field(default=None, repr=False)
    listed_coding: pl.DataFrame | None = field(default=None, repr=False)

    @classmethod
    def from_frames(
        cls,
        transcripts: pl.DataFrame,
        exons: pl.DataFrame | None = None,
        *,
        border_kb: float = 0,
        gene_hit: GeneHit = "overlap",
    ) -> "Genes":
        """Build genes from tables with the columns gene (a name), chrom, start and end.

        Rows with one name are one gene, unless they differ in the optional column id. The optional
        column type of `transcripts` has the gene types. The optional column is_coding of `exons`
        marks the rows that are coding sequence instead of exons.
        """
        if "id" not in transcripts:
            transcripts = transcripts.with_columns(id="gene")
            exons = None if exons is None else exons.with_columns(id="gene")
        gene_type = pl.col("type") if "type" in transcripts else pl.lit(None, pl.String)
        genes = transcripts.with_columns(type=gene_type).group_by("gene", "id").agg(pl.min("type"))
        genes = genes.sort("gene", "id").with_row_index("row")

        def index_genes(table: pl.DataFrame) -> pl.DataFrame:
            gene = pl.col("row").cast(pl.Int64).alias("gene")
            return table.join(genes, on=["gene", "id"]).select(gene, "chrom", "start", "end")

        coding = None
        if exons is not None and "is_coding" in exons:
            coding, exons = exons.filter("is_coding"), exons.filter(~pl.col("is_coding"))
        exons, coding = (
            None if t is None or t.is_empty() else index_genes(t) for t in (exons, coding)
        )
        types = genes["type"] if genes["type"].count() else None
        unpadded = cls(
            genes["gene"], index_genes(transcripts), exons, types=types, listed_coding=coding
        )
        return unpadded.with_hit_rule(border_kb, gene_hit)

    def with_hit_rule(self, border_kb: float, gene_hit: GeneHit) -> "Genes":
        """Return these genes with another `border` and `hit`."""
        if gene_hit not in get_args(GeneHit):
            raise InputError(f"gene_hit is {gene_hit!r}. Use overlap, disrupt or exon.")
        if not 0 <= border_kb * 1000 <= MAX_POSITION / 4:
            raise InputError(
                f"--border-kb is {border_kb:g}. Specify a distance from 0 to 1,000,000."
            )
        if gene_hit == "exon" and self.listed_exons is None:
            raise InputError(_NO_EXONS)
        return replace(self, border=round(border_kb * 1000), hit=gene_hit)

    def select_types(self, types: Sequence[str]) -> "Genes":
        """Return the genes of `types`, in any spelling. The type "all" selects every gene.

        Raises:
            InputError: If no gene has one of `types`.
        """
        requested = _normalize_types(pl.Series(types, dtype=pl.String))
        if "all" in requested or requested.is_empty():
            return replace(self, is_type_selected=True)
        if self.types is None:
            raise InputError("--gene-types requires a gene file with types, such as a GTF file.")
        existing = _normalize_types(self.types)
        if len(absent := requested.filter(~requested.is_in(existing.implode()))):
            raise InputError(
                f"No gene has the type {absent[0]!r} of --gene-types. The types are: "
                f"{format_values(self.types.drop_nulls().unique().sort(), 30)}."
            )
        mask = existing.is_in(requested.implode()).fill_null(False)
        record_choice(
            "gene_types",
            tuple(types),
            f"Using {format_count(int(mask.sum()), 'gene')} of type {', '.join(types)}, and not "
            f"{int((~mask).sum()):,} of other types. Change this with --gene-types.",
        )
        new_indices = mask.cum_sum().cast(pl.Int64) - 1

        def select_rows(table: pl.DataFrame) -> pl.DataFrame:
            indices = table["gene"]
            return table.with_columns(gene=new_indices.gather(indices)).filter(mask.gather(indices))

        return replace(
            self,
            names=self.names.filter(mask),
            transcripts=select_rows(self.transcripts),
            listed_exons=None if self.listed_exons is None else select_rows(self.listed_exons),
            listed_coding=None if self.listed_coding is None else select_rows(self.listed_coding),
            types=self.types.filter(mask),
            is_type_selected=True,
        )

    def select_default_types(self) -> "Genes":
        """Return the genes for counts and sets: protein-coding ones, unless types were selected.

        Most genes of a full annotation are non-coding or pseudogenes, and are in no gene set.
        """
        if self.is_type_selected or self.types is None:
            return self
        is_coding = (_normalize_types(self.types) == PROTEIN_CODING).fill_null(False)
        return self.select_types([PROTEIN_CODING]) if 0 < is_coding.sum() < len(self) else self

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def table(self) -> pl.DataFrame:
        """Disjoint padded intervals, as gene (an index into `names`), chrom, start and end."""
        return self._merge_by_gene(self.transcripts)

    @cached_property
    def exons(self) -> pl.DataFrame:
        """Each gene's disjoint exons, border included, in the columns of `table`."""
        if self.listed_exons is None:
            raise InputError(_NO_EXONS)
        return self._merge_by_gene(self.listed_exons)

    @property
    def coding_exons(self) -> pl.DataFrame:
        """Like `exons`, but only the coding sequence of each gene that has any."""
        if (coding := self.listed_coding) is None:
            return self.exons
        return pl.concat(
            [self._merge_by_gene(coding), self.exons.join(coding, on="gene", how="anti")]
        )

    def find_hits(
        self, chromosomes: Chromosomes, intervals: Intervals
    ) -> tuple[IntArray, IntArray]:
        """Return the rows of `intervals` and of `names` for each distinct hit, sorted."""
        table = self.exons if self.hit == "exon" else self.table
        targets = chromosomes.to_global_intervals(table)
        if self.hit == "disrupt":
            ends = np.concatenate([intervals.start, intervals.end])
            rows, hit = find_overlaps(Intervals(ends, ends), targets)
            rows %= max(len(intervals), 1)
        else:
            rows, hit = find_overlaps(intervals, targets)
        pairs = np.sort(rows * len(self) + table["gene"].to_numpy()[hit])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        return pairs // len(self), pairs % len(self)

    def _merge_by_gene(self, table: pl.DataFrame) -> pl.DataFrame:
        # Codes such as 23 are kept unchanged, because their meaning depends on the cohort.
        chromosomes = Chromosomes.from_frame(table, human=False)
        intervals = chromosomes.to_global_intervals(table).pad_ends(self.border)
        row = merge_intervals(intervals.offset_by_group(table["gene"].to_numpy()))[1]
        return (
            chromosomes.to_frame(intervals)
            .with_columns(table["gene"], row=row)
            .group_by("row")
            .agg(pl.first("gene", "chrom"), pl.min("start"), pl.max("end"))
            .sort("row")
            .drop("row")
        )


def _normalize_types(types: pl.Series) -> pl.Series:
    return types.str.strip_chars().str.to_lowercase().str.replace_all("[- ]", "_")


_NO_EXONS = "The gene file lists no exons. Pass a refFlat, refGene, GTF or GFF3 file as --genes."
