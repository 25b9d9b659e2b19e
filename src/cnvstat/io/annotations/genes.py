"""Gene files: PLINK's glist, BED, tables, and UCSC's refFlat and refGene."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from cnvstat.errors import InputError
from cnvstat.genome.genes import GeneHit, Genes
from cnvstat.genome.intervals import MAX_POSITION
from cnvstat.io.annotations.download import fetch_annotation
from cnvstat.io.annotations.gff import is_gff, read_gff
from cnvstat.io.table.positions import parse_intervals, read_interval_frame, read_interval_table
from cnvstat.io.table.sniffer import Dialect, TextFile
from cnvstat.io.table.table import Table
from cnvstat.options.sources import Frame

GeneSource = str | Path | Frame | Genes

SYMBOL_ALIASES = ("gene", "symbol", "genesymbol", "genename", "hgncsymbol")
GENE_ALIASES = (*SYMBOL_ALIASES, "name2", "name", "geneid", "id")
_ID_ALIASES = ("geneid", "ensemblgeneid", "genestableid", "entrezgeneid")
_TYPE_ALIASES = ("genetype", "genebiotype", "biotype")

_EXPECTED_FORMAT = (
    "genes: PLINK's glist (chromosome, start, end, name), BED, refFlat, refGene, GTF or GFF3"
)
_TRANSCRIPT = ("chrom", "strand", "start", "end", "cds1", "cds2", "exons", "starts", "ends")
_REF_FLAT = ("gene", "transcript", *_TRANSCRIPT)
_REF_GENE = ("transcript", *_TRANSCRIPT, "score", "gene", "status1", "status2", "frames")
_UCSC_LAYOUTS = {len(names): names for names in (_REF_FLAT, _REF_GENE, ("bin", *_REF_GENE))}


def read_genes(
    source: GeneSource,
    *,
    border_kb: float | None = None,
    gene_hit: GeneHit | None = None,
    gene_types: str | Sequence[str] | None = None,
) -> Genes:
    """Read a gene annotation.

    Args:
        source: A glist, BED, refFlat, refGene, GTF or GFF3 file; a table or data frame with the
            columns gene, chrom, start and end; a `Genes` object; or "hg18", "hg19" or "hg38",
            whose RefSeq genes are downloaded once and cached.
        border_kb: Extend every gene and exon by this distance on both sides. The default is 0,
            or the setting of a `Genes` object.
        gene_hit: A call hits a gene if it overlaps the gene ("overlap"), has an end inside it
            ("disrupt"), or overlaps one of its exons ("exon"). The default is "overlap", or the
            setting of a `Genes` object.
        gene_types: The types to keep, such as "protein_coding,lncRNA", or "all". By default all
            are kept, and tests of counts and sets use the protein-coding genes.

    Returns:
        The genes, sorted by name.

    Raises:
        InputError: If `source` cannot be read or downloaded, an option is invalid, or `gene_hit`
            is "exon" and `source` lists no exons.

    Example:
        >>> import cnvstat
        >>> import polars as pl
        >>> frame = pl.DataFrame({"gene": ["A"], "chrom": ["1"], "start": [5001], "end": [9000]})
        >>> cnvstat.read_genes(frame, border_kb=1).table.select("start", "end").rows()
        [(4001, 10000)]
    """
    if isinstance(source, Genes):
        genes = source
    else:
        genes = replace(Genes.from_frames(*_load_gene_frames(source)), build=_get_build(source))
    if border_kb is not None or gene_hit is not None:
        border_kb = genes.border / 1000 if border_kb is None else border_kb
        genes = genes.with_hit_rule(border_kb, genes.hit if gene_hit is None else gene_hit)
    if gene_types is None:
        return genes
    return genes.select_types(gene_types.split(",") if isinstance(gene_types, str) else gene_types)


def _load_gene_frames(source: str | Path | Frame) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Return the transcripts and, if listed, the exons, as `Genes.from_frames` takes them."""
    if isinstance(source, Frame):
        return _with_gene_names(*read_interval_frame(source, "the genes")), None
    if build := _get_build(source):
        return _read_gene_file(fetch_annotation(build, validate=_read_gene_file))
    return _read_gene_file(Path(source))


def _get_build(source: str | Path | Frame) -> str | None:
    """Return the build whose genes are to be downloaded, if `source` is the name of one."""
    if isinstance(source, Frame) or Path(source).is_file():
        return None
    build = str(source).lower().replace("grch38", "hg38").replace("grch37", "hg19")
    return build if build in ("hg18", "hg19", "hg38") else None


def _read_gene_file(path: Path) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    if is_gff(path):
        return read_gff(path)
    text = TextFile.read(path)
    if block := text.find_headerless_table(_infer_ucsc_dialect):
        return _read_transcripts(Table.from_text(block))
    return _with_gene_names(*read_interval_table(text, "gene", _EXPECTED_FORMAT)), None


def _with_gene_names(table: Table, intervals: pl.DataFrame) -> pl.DataFrame:
    column = table.find_column(*GENE_ALIASES)
    if column is None:
        raise InputError(f"{table.paths[0]} has no column of gene names. Name that column 'gene'.")
    if id_column := table.find_column(*_ID_ALIASES):
        ids = table.get_text(id_column, required=False)
        # BioMart leaves the symbol of an unnamed gene empty.
        names = table.get_text(column, required=False).fill_null(ids)
        table = table.with_cells(table.cells.with_columns(names))
        intervals = intervals.with_columns(id=ids.fill_null(names))
    if type_column := table.find_column(*_TYPE_ALIASES):
        intervals = intervals.with_columns(type=table.get_text(type_column, required=False))
    return intervals.with_columns(gene=table.get_text(column))


def _infer_ucsc_dialect(fields: list[str], separator: str) -> Dialect | None:
    names = _UCSC_LAYOUTS.get(len(fields))
    if names and fields[names.index("strand")] in ("+", "-"):
        return Dialect(separator, names) if re.match(r"\d", fields[names.index("ends")]) else None
    return None


def _read_transcripts(table: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
    transcripts = parse_intervals(table, zero_based=True).with_columns(gene=table.get_text("gene"))
    starts, ends = (
        table.get_text(c).str.strip_suffix(",").str.split(",") for c in ("starts", "ends")
    )
    table.raise_on_invalid_row(
        starts.list.len() != ends.list.len(), "the exons' starts and ends differ in number."
    )
    bounds = {
        name: table.parse_integers(name, MAX_POSITION).fill_null(0) for name in ("cds1", "cds2")
    }
    rows = transcripts.with_columns(start=starts, end=ends, **bounds).hstack(table.origin)
    rows = rows.explode("start", "end")
    exons = Table(rows, rows.select("file", "line"), table.paths)
    exons = exons.filter(rows["start"] != rows["end"])
    parts = parse_intervals(exons, zero_based=True).with_columns(exons.cells["gene"])
    # The coding sequence of a non-coding transcript is empty.
    coding = parts.with_columns(
        start=pl.max_horizontal("start", pl.lit(exons.cells["cds1"]) + 1),
        end=pl.min_horizontal("end", pl.lit(exons.cells["cds2"])),
    ).filter(pl.col("start") <= pl.col("end"))
    rows = pl.concat([parts.with_columns(is_coding=False), coding.with_columns(is_coding=True)])
    return transcripts, rows
