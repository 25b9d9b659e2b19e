"""Genes and exons from GTF and GFF3."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from cnvstat.errors import InputError
from cnvstat.events import record_input
from cnvstat.io.table.positions import parse_intervals
from cnvstat.io.table.table import Table
from cnvstat.io.table.text import iter_chunks, read_prefix

_FEATURE_LINE = re.compile(
    rb"^##gff-version|^([^\t\n]+\t){3}\d+\t\d+\t[^\t\n]+\t[-+.?]\t[012.]\t", re.M
)
_ATTRIBUTES = [
    *("gene_name", "gene", "Name", "gene_id", "ID", "Parent", "transcript_id"),
    *("gene_type", "gene_biotype", "biotype"),
]
# These features add nothing to the exons and the coding sequence.
_SKIPPED_LINE = r"^#|^\s*$|^[^\t]*\t[^\t]*\t(\w*UTR|\w*utr|\w+_codon)\t"
_BATCH_BYTES = 2**25


def is_gff(path: Path) -> bool:
    return bool(_FEATURE_LINE.search(read_prefix(path, 2**16)))


def read_gff(path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the genes and the exons, as the columns chrom, start, end, gene, id and type.

    The exons include the CDS features, which the column is_coding marks.
    """
    record_input(path)
    features = pl.concat(_parse_features(path, lines) for lines in _iter_line_batches(path))
    features = features.with_columns(pl.exclude("start", "end").cast(pl.String)).with_columns(
        # NCBI's GeneID is the same for a gene's copies on alternate haplotypes.
        id=pl.coalesce("GeneID", "gene_id"),
        type=pl.coalesce("gene_type", "gene_biotype"),
    )
    # Ensembl's GFF3 also has genes as features such as processed_transcript.
    is_gene = pl.col("feature").str.contains("(^|_|^pseudo)gene$")
    is_gene |= pl.col("ID").str.starts_with("gene:").fill_null(False)
    genes = features.filter(is_gene).with_columns(
        gene=pl.coalesce("gene_name", "gene", "Name", "gene_id", "ID"),
        id=pl.coalesce("id", "ID", "gene_name", "gene", "Name"),
        type=pl.coalesce("type", "biotype"),
    )
    is_exon, is_coding = pl.col("feature").is_in(["exon", "CDS"]), pl.col("feature") == "CDS"
    exons = features.filter(is_exon).with_columns(pl.col("Parent").str.split(","))
    # In GFF3, an exon's parent is a transcript, whose parent is the gene.
    gene_by_id = genes.select("ID", parent_id="id")
    children = features.filter(~is_exon).join(gene_by_id, left_on="Parent", right_on="ID")
    gene_by_id = pl.concat([gene_by_id, children.select("ID", "parent_id")]).unique()
    exons = exons.explode("Parent").join(gene_by_id, left_on="Parent", right_on="ID", how="left")
    exons = exons.with_columns(id=pl.coalesce("parent_id", "id", "gene_name", "gene"))
    exons = exons.join(genes.select("id", parent_gene="gene").unique(), on="id", how="left")
    exons = exons.with_columns(gene=pl.coalesce("parent_gene", "gene_name", "gene", "gene_id"))
    # UCSC's GTF has no gene rows, so each transcript's extent is derived from its exons.
    implied = (
        exons.filter(pl.col("parent_gene").is_null(), ~is_coding)
        .group_by("gene", "id", "type", "chrom", "transcript_id")
        .agg(pl.min("start"), pl.max("end"))
    )
    genes = pl.concat([_select_named_intervals(genes), _select_named_intervals(implied)])
    if genes.is_empty():
        raise InputError(f"{path} has no gene or exon with a name. Pass an annotation of genes.")
    ids = _assign_gene_ids(genes)
    genes, exons = (
        rows.join(ids, on=["gene", "id"]).with_columns(id="new_id")
        for rows in (genes, _select_named_intervals(exons, is_coding.alias("is_coding")))
    )
    return genes, exons


def _assign_gene_ids(genes: pl.DataFrame) -> pl.DataFrame:
    """Give each gene and id a `new_id`, which a pseudoautosomal gene's copies on X and Y share."""
    chrom = pl.col("chrom").str.strip_prefix("chr")
    is_pair = (pl.len() == 2) & (chrom.min() == "X") & (chrom.max() == "Y")
    new_id = pl.when(is_pair.over("gene")).then(pl.min("id").over("gene")).otherwise("id")
    loci = genes.group_by("gene", "id").agg(pl.min("chrom"))
    return loci.select("gene", "id", new_id=new_id)


def _iter_line_batches(path: Path) -> Iterator[pl.DataFrame]:
    """Yield numbered lines in batches, because a full annotation decompresses to gigabytes."""
    pending, line_number = bytearray(), 1
    for chunk in iter_chunks(path):
        pending += chunk
        if len(pending) > _BATCH_BYTES:
            batch_end = pending.rfind(b"\n") + 1
            yield _split_numbered_lines(pending[:batch_end], line_number)
            line_number += pending.count(b"\n")
            del pending[:batch_end]
    yield _split_numbered_lines(pending, line_number)


def _split_numbered_lines(data: bytearray, first: int) -> pl.DataFrame:
    text = b"\n" + data.decode("utf-8-sig", errors="replace").encode()
    return pl.read_lines(text, name="text").with_row_index("line", first - 1)


def _parse_features(path: Path, lines: pl.DataFrame) -> pl.DataFrame:
    # GFF3 may end with sequences.
    lines = lines.filter(~pl.col("text").str.contains(_SKIPPED_LINE + "|^>|^[A-Za-z*]+$"))
    fields = pl.col("text").str.split("\t")
    columns = {"chrom": 0, "feature": 2, "start": 3, "end": 4, "attributes": 8}
    cells = lines.select(**{k: fields.list.get(i, null_on_oob=True) for k, i in columns.items()})
    table = Table(cells, lines.select("line", file=0), [path])
    table.raise_on_invalid_row(
        cells["attributes"].is_null(), "fewer than 9 tab-separated fields. Correct the line."
    )
    attributes = cells.select(
        pl.col("attributes").str.extract(f'(?:^|; *){name}(?:=| +"?)([^;"]+)').alias(name)
        for name in _ATTRIBUTES
    )
    ncbi_id = cells["attributes"].str.extract(r"GeneID:(\d+)").alias("GeneID")
    features = parse_intervals(table).with_columns(cells["feature"], ncbi_id, *attributes)
    # Categorical names do not keep the string buffers of entire lines in memory.
    return features.cast({pl.String: pl.Categorical})


def _select_named_intervals(rows: pl.DataFrame, *extra_columns: pl.Expr) -> pl.DataFrame:
    rows = rows.select("chrom", "start", "end", "gene", "id", "type", *extra_columns)
    rows = rows.drop_nulls("gene").unique()
    escaped = rows["gene"].filter(rows["gene"].str.contains("%", literal=True)).unique()
    return rows.with_columns(pl.col("gene").replace({name: unquote(name) for name in escaped}))
