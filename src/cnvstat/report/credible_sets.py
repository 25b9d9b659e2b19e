"""The credible sets of the table `finemap`, as one row each."""

import polars as pl

from cnvstat.report.findings import Tables
from cnvstat.report.page import ReportTable

_MAX_NAMED_GENES = 6


def summarize_credible_sets(finemap: pl.DataFrame) -> pl.DataFrame:
    """Return each set's span, its number of loci, its largest `pip` and its most probable genes."""
    members = finemap.drop_nulls("credible_set")
    members = members.sort("pip", descending=True, nulls_last=True, maintain_order=True)
    columns = [pl.first("signal", "chrom"), pl.min("start"), pl.max("end")]
    columns += [pl.first("model"), pl.len().alias("loci"), pl.max("pip").alias("max_pip")]
    if "gene" in finemap:
        names = pl.col("gene").drop_nulls().str.join(",").str.split(",").explode()
        names = names.unique(maintain_order=True)
        suffix = pl.when(names.len() > _MAX_NAMED_GENES).then(pl.lit(",…")).otherwise(pl.lit(""))
        columns.append((names.head(_MAX_NAMED_GENES).str.join(",") + suffix).alias("genes"))
    return members.group_by("trait", "credible_set").agg(columns).sort("trait", "credible_set")


def build_credible_set_tables(tables: Tables) -> list[ReportTable]:
    """Return the table of one trait's credible sets, if `tables` has any."""
    if "finemap" not in tables or not tables["finemap"]["credible_set"].count():
        return []
    sets = summarize_credible_sets(tables["finemap"]).drop("trait")
    return [ReportTable("95% credible sets, by SuSiE", sets, "finemap.tsv", is_open=True)]
