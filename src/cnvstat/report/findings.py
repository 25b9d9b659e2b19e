"""The decision of which results of `analyze` are findings, with one error budget for the run.

The significance level is divided by the effective number of traits, and by weight among the
families of tests, so that the probability of any finding in a null run is at most that level. A
result that is significant only within its own trait and family is suggestive.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from cnvstat.report.bounds import sort_by_p
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

Tables = Mapping[str, pl.DataFrame]


@dataclass(frozen=True)
class Family:
    """A family of tests, which is corrected on its own before it gets a part of the budget.

    Attributes:
        title: The family's name in a sentence.
        table_name: The result table, without which the family is absent.
        weight: The family's part of the budget, relative to the other families that are present.
        adjusted_column: The column of p-values that are corrected within a trait and the family.
        build_table: Returns the family's tests, if they are not simply those of `table_name`.
    """

    title: str
    table_name: str
    weight: float
    adjusted_column: str = "q"
    build_table: Callable[[Tables], pl.DataFrame] | None = None


@dataclass(frozen=True)
class FamilyResult:
    """A family's findings, whose adjusted p-value is at most `level`, and suggestive results."""

    family: Family
    level: float
    findings: pl.DataFrame
    suggestive: pl.DataFrame

    @property
    def evidence(self) -> pl.Expr:
        """The label of each of the family's tests: "finding", "suggestive" or null."""
        adjusted = pl.col(self.family.adjusted_column)
        label = pl.when(adjusted <= self.level).then(pl.lit("finding"))
        return (
            label.when(adjusted <= SIGNIFICANCE_LEVEL).then(pl.lit("suggestive")).alias("evidence")
        )


def concat_genome_tests(tables: Tables) -> pl.DataFrame:
    """Concatenate the genome-wide kernel tests, with Bonferroni-adjusted p-values in `q`."""
    columns = "trait", "carriers", "statistic", "p", "p_asymptotic", "p_method", "note"
    ccret = tables["ccret_genome"].select(pl.format("CCRET {}", "feature").alias("test"), *columns)
    concur = tables["concur"].select(pl.lit("CONCUR").alias("test"), *columns)
    tests = pl.concat([ccret, concur], how="vertical_relaxed")
    return tests.with_columns(q=(pl.col("p") * pl.col("p").count().over("trait")).clip(0, 1))


# The keys name the columns of `count_findings_by_trait`.
FAMILIES = {
    "signals": Family("the genome scan", "signals", 4, "p_fwer"),
    "known_loci": Family("the known loci", "loci", 2),
    "gene_sets": Family("the gene-set tests", "omnibus", 3),
    "burden_measures": Family("the burden tests", "burden", 2),
    "kernel_tests": Family("the genome-wide kernel tests", "concur", 0.5, "q", concat_genome_tests),
    "trio_tests": Family("the trio tests", "trios", 3, "p_fwer"),
    "chromosomes": Family("CKAT by chromosome", "ckat", 0.5),
}


def count_effective_traits(tables: Tables) -> float:
    """Return the number of independent traits to which the tested ones are equivalent."""
    if "traits" in tables:
        return float(tables["traits"]["weight"].sum())
    return tables["study"]["people"].count()


def classify_results(tables: Tables, trait_count: float) -> dict[str, FamilyResult]:
    """Return each family's findings and suggestive results, in order of p-value.

    Args:
        tables: The tables of `analyze`, for all its traits or for one.
        trait_count: The effective number of traits in the whole run.
    """
    present = {key: family for key, family in FAMILIES.items() if family.table_name in tables}
    total_weight, results = trait_count * sum(family.weight for family in present.values()), {}
    for key, family in present.items():
        table = family.build_table(tables) if family.build_table else tables[family.table_name]
        adjusted = pl.col(family.adjusted_column)
        significant = sort_by_p(table.filter(adjusted <= SIGNIFICANCE_LEVEL))
        level = SIGNIFICANCE_LEVEL * family.weight / total_weight
        findings, suggestive = (
            significant.filter(c) for c in (adjusted <= level, adjusted > level)
        )
        results[key] = FamilyResult(family, level, findings, suggestive)
    return results


def split_sets_by_locus(sets: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Separate the significant `sets` that are pathways from those that depend on one locus.

    A set is a pathway if it is significant without its leading locus, after Bonferroni's correction
    for the sets that this locus leads: among many, some remain nominally significant by chance.

    Returns:
        The rows of the pathways, and one row per other leading locus: trait, chrom, start, end,
        and `sets`, the names of the sets that depend on it. Overlapping loci are merged.
    """
    if "leading_locus" not in sets:
        sets = sets.with_columns(
            leading_locus=pl.lit(None, pl.String), p_without_leading_locus=pl.lit(None, pl.Float64)
        )
    position = pl.col("leading_locus").str.extract_groups(
        r"^(?<chrom>.+):(?<start>\d+)-(?<end>\d+)$"
    )
    rows = sets.select("trait", "set", position, remaining_p="p_without_leading_locus")
    rows = rows.with_row_index().unnest("leading_locus").cast({"start": pl.Int64, "end": pl.Int64})
    is_new = pl.col("start") > pl.col("end").cum_max().shift(fill_value=0)
    rows = rows.sort("start").with_columns(locus=is_new.cum_sum().over("trait", "chrom"))
    keys = "trait", "chrom", "locus"
    dependent = rows.filter(pl.col("remaining_p") * pl.len().over(keys) > SIGNIFICANCE_LEVEL)
    loci = dependent.sort("index").group_by(keys, maintain_order=True)
    pathways = sets.with_row_index().join(dependent, on="index", how="anti", maintain_order="left")
    return pathways.drop("index"), loci.agg(pl.min("start"), pl.max("end"), sets="set").drop(
        "locus"
    )


def count_findings_by_trait(tables: Tables) -> pl.DataFrame:
    """Count each trait's findings by family, and its suggestive results.

    `gene_sets` counts pathways, and `set_loci` the loci on which the other significant sets depend.
    """
    results = classify_results(tables, count_effective_traits(tables))
    rows_by_column = {key: result.findings for key, result in results.items()}
    if "gene_sets" in rows_by_column:
        rows_by_column["gene_sets"], rows_by_column["set_loci"] = split_sets_by_locus(
            rows_by_column["gene_sets"]
        )
    rows_by_column["suggestive"] = pl.concat(r.suggestive.select("trait") for r in results.values())
    table = tables["study"].select(pl.col("^(trait|people|cases|note)$"))
    if_tested = pl.when(pl.col("people").is_not_null())
    for column, rows in rows_by_column.items():
        counts = rows.group_by("trait").len(column)
        table = table.join(counts, on="trait", how="left", maintain_order="left")
        table = table.with_columns(if_tested.then(pl.col(column).fill_null(0)))
    return table.select(pl.exclude("note"), pl.col("^note$"))
