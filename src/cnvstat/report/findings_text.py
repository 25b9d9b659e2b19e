"""The findings and suggestive results of an analysis, as sentences."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from cnvstat.formatting import format_count, join_with_and
from cnvstat.report.bounds import UpperBound, mark_bounds
from cnvstat.report.effect_scale import EffectScale, find_effect_scale
from cnvstat.report.effects import describe_effect, select_stated_test
from cnvstat.report.findings import FamilyResult, Tables, split_sets_by_locus
from cnvstat.report.page import format_cell
from cnvstat.report.plots.overview import BURDEN_INCREMENTS
from cnvstat.report.plots.style import TYPE_NAMES
from cnvstat.report.provenance import get_case_values
from cnvstat.report.relatedness import list_inflation_cautions
from cnvstat.stats.multiple_testing import SIGNIFICANCE_LEVEL

Row = dict[str, Any]

_MAX_NAMED_FINDINGS = 3
_MAX_LOG_RATIO = 5
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_BURDEN_TEMPLATES = {
    "calls": "more {}",
    "carrier": "carrying any {}",
    "total_kb": "more bases in {}",
    "mean_kb": "longer {}",
    "genes": "more genes affected by {}",
    "fraction_altered": "a larger fraction of the genome in {}",
}
_FLAG_REASONS = {
    "batch": "the carriers are concentrated in one batch",
    "plate": "the carriers are concentrated on one plate",
    "control_excess": "the excess is in controls alone",
    "low_score": "the calls have low scores",
    "few_probes": "the calls have few probes",
    "centromere": "the calls lie at a centromere",
    "immunoglobulin": "the calls lie in an immunoglobulin or T-cell receptor locus",
    "segmental_duplication": "the calls lie in segmental duplications",
}
_MODEL_NAMES = {"del": "deletions", "dup": "duplications", "any": "calls of either type"}
_MODEL_NAMES |= {f"rare_{model}": f"rare {name}" for model, name in _MODEL_NAMES.items()}
_MODEL_NAMES |= {"recessive": "deletions of every copy"}
_MODEL_NAMES |= {"lof": "loss-of-function calls", "whole_dup": "whole-gene duplications"}
_MODEL_NAMES |= {"amp": "amplifications", "homdel": "homozygous deletions"}


def find_study_scale(tables: Tables) -> EffectScale:
    """Return the effect scale of one trait's `tables`, with its definition of a case."""
    case_values = get_case_values(tables["study"].row(0, named=True))
    return replace(find_effect_scale(tables["burden"]), case_values=case_values)


def describe_findings(tables: Tables, results: dict[str, FamilyResult]) -> list[str]:
    """Describe one trait's findings, the families with none, and then its suggestive results."""
    scale = find_study_scale(tables)
    descriptions = _DESCRIPTIONS | {
        "signals": partial(_describe_signals, tables=tables),
        "gene_sets": partial(_describe_sets, tables=tables),
    }
    findings, suggestive = [], []
    for key, result in results.items():
        describe = descriptions[key]
        if len(result.findings):
            findings += describe(result.findings, scale)
        if len(result.suggestive):
            suggestive += describe(result.suggestive, scale)
    empty = [result.family.title for result in results.values() if result.findings.is_empty()]
    if not findings:
        findings = ["No association was found: no test is significant after correction."]
    elif empty:
        findings.append(f"Nothing is significant in {join_with_and(empty)}.")
    findings += list_cautions(tables["study"])
    findings += list_inflation_cautions(tables["study"].row(0, named=True))
    prefix = "Only suggestive, after correction for the whole run: "
    return findings + [prefix + sentence[0].lower() + sentence[1:] for sentence in suggestive]


def list_cautions(table: pl.DataFrame) -> list[str]:
    """Return the statements of confounding in `table` that could not be adjusted for."""
    cautions: Iterable[str] = (
        table["caution"].drop_nulls().unique(maintain_order=True) if "caution" in table else []
    )
    return [f"Caution: {caution}" for caution in cautions]


def format_p_value(p: float) -> str:
    """Format `p` in journal style: 0.012, or 4.7×10⁻⁵."""
    if float(f"{p:.1e}") >= 1e-3:
        return f"{p:.2g}"
    mantissa, exponent = f"{p:.1e}".split("e")
    return f"{mantissa}×10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def format_position(row: Row) -> str:
    if row["chrom"] is None:
        return str(row.get("name") or "a locus without a position")
    return f"{row['chrom']}:{row['start']:,}–{row['end']:,}"


def append_gene_names(location: str, genes: str | None) -> str:
    return f"{location} ({_format_names(genes.split(','))})" if genes else location


def describe_signal(row: Row, scale: EffectScale, scan: pl.DataFrame) -> str:
    """Describe the signal `row` by the counts, effect and p-values of one test of `scan`."""
    location = append_gene_names(format_position(row), row.get("genes"))
    if row.get("scope") == "arm" and row.get("arm"):
        location = f"{format_position(row)} (a broad event of {row['arm']})"
    test = select_stated_test(row, scan)
    beta, effect = test["beta"], describe_effect(test, scale)
    if test["model"] in _MODEL_NAMES:
        cause = _MODEL_NAMES[test["model"]]
    elif beta is None:
        cause = "changes in copy number"
    else:
        # Under an additive model, a negative slope means that fewer copies increase the trait.
        cause, change, sign = (
            ("more copies", "gained", 1) if beta > 0 else ("fewer copies", "lost", -1)
        )
        unit = "copy" if test["model"] == "mirror" else "unit of dosage"
        beta, effect = 1, describe_effect(test, scale, f"per {unit} {change}", sign)
    statistics = f"{_describe_p(test)}, {_describe_p(test, 'p_fwer', 'family-wise p')}"
    if test["carriers"] != row["carriers"] or test["p_fwer"] != row["p_fwer"]:
        statistics += f"; {_describe_p(row, 'p_fwer', 'family-wise p')} in the strongest test"
    details = _join_details(_format_carriers(test, scale), effect, statistics)
    reasons = [_FLAG_REASONS[flag] for flag in (row.get("flags") or "").split(",") if flag]
    return (
        f"At {location}, {cause} are associated with {_describe_outcome(scale, row, beta)} "
        f"({details})."
    ) + (f" This may be an artefact: {join_with_and(reasons)}." if reasons else "")


def describe_trio_tests(tests: pl.DataFrame) -> list[str]:
    """Describe the strongest of `tests`, which are sorted, with one model for each unit."""
    keys = "trait", "test", "unit", "name", "chrom", "start", "end"
    tests = tests.unique(keys, keep="first", maintain_order=True)
    sentences = [_describe_trio_test(row) for row in tests.head(_MAX_NAMED_FINDINGS).to_dicts()]
    if remainder := len(tests) - len(sentences):
        sentences.append(f"The trios have {format_count(remainder, 'further result')}.")
    return sentences


def _describe_trio_test(row: Row) -> str:
    calls, counts = _MODEL_NAMES[row["model"]], ""
    children = "children" + (f" with {row['trait']}" if row["trait"] else "")
    statistics = f"{_describe_p(row)}, {_describe_p(row, 'p_fwer', 'family-wise p')}"
    if row["test"] != "transmission":
        measure = row["test"].removeprefix("de_novo_")
        if row["case_mean"] is not None:
            direction = "greater" if row["case_mean"] > row["control_mean"] else "smaller"
            counts = f"{direction} in the former; "
        return (
            f"The {measure} of de novo {calls} differs between {children} and unaffected children "
            f"({counts}{statistics})."
        )
    subject = {
        "locus": f"At {format_position(row)}, {calls}",
        "gene": f"Rare {calls} in {row['name']}",
        "set": f"Rare {calls} in the gene set {row['name']}",
        "genome": f"Across the genome, rare {calls}",
    }[row["unit"]]
    if row["transmitted"] is not None:
        counts = f"{row['transmitted']:,} transmitted, {row['untransmitted']:,} not; "
    return f"{subject} are transmitted in excess to {children} ({counts}{statistics})."


def _join_details(*details: str) -> str:
    return "; ".join(filter(None, details))


def _format_names(names: list[str]) -> str:
    remainder = len(names) - _MAX_NAMED_FINDINGS
    return ", ".join(names[:_MAX_NAMED_FINDINGS]) + (f" and {remainder:,} more" * (remainder > 0))


def _describe_p(row: Row, column: str = "p", label: str = "p") -> str:
    p = mark_bounds(row)[column]
    return f"{label} {'≤' if isinstance(p, UpperBound) else '='} {format_p_value(p)}"


def _describe_outcome(scale: EffectScale, row: Row, beta: float | None) -> str:
    """Name the direction of `beta`, which is None if it is masked."""
    if beta is None:
        return "the trait"
    trait, values = row["trait"], scale.case_values
    definition = f" of {trait}" if values in (None, "case") else f", defined as {trait} = {values}"
    direction = "higher" if beta > 0 else "lower"
    return scale.outcome.format(direction=direction, trait=trait, case_definition=definition)


def _fill_template(template: str, row: Row) -> str:
    if row["beta"] is None:
        return ""
    return template.format_map({name: format_cell(value) for name, value in row.items()})


def _describe_signals(signals: pl.DataFrame, scale: EffectScale, tables: Tables) -> list[str]:
    rows = signals.head(_MAX_NAMED_FINDINGS).to_dicts()
    sentences = [describe_signal(row, scale, tables["scan"]) for row in rows]
    if remainder := len(signals) - len(rows):
        sentences.append(f"The scan has {format_count(remainder, 'further signal')}.")
    return sentences


def _describe_known_loci(loci: pl.DataFrame, scale: EffectScale) -> list[str]:
    sentences = []
    for row in loci.head(_MAX_NAMED_FINDINGS).to_dicts():
        details = _join_details(
            _format_carriers(row, scale), describe_effect(row, scale), _describe_p(row)
        )
        sentences.append(
            f"At the known locus {row['name']}, {_MODEL_NAMES[row['model']]} are associated with "
            f"{_describe_outcome(scale, row, row['beta'])} ({details})."
        )
    if remainder := len(loci) - len(sentences):
        count = format_count(remainder, "further association")
        sentences.append(f"The known loci have {count}.")
    return sentences


def _format_carriers(row: Row, scale: EffectScale) -> str:
    counts = [(row[column], noun) for noun, column in scale.group_counts]
    return ", ".join(format_count(count, noun) for count, noun in counts if count is not None)


def _describe_burden(tests: pl.DataFrame, scale: EffectScale) -> list[str]:
    top = tests.row(0, named=True)
    cause = _BURDEN_TEMPLATES[top["measure"]].format(TYPE_NAMES[top["model"]].removeprefix("all "))
    outcome = _describe_outcome(scale, top, top["beta"])
    unit, increment = BURDEN_INCREMENTS[top["measure"]]
    if top["measure"] == "carrier":
        unit = ""
    elif top["measure"] == "fraction_altered" and scale.is_ratio:
        # An increment far above the samples' fractions would extrapolate, and overflow.
        while abs(top["beta"] or 0) * increment > _MAX_LOG_RATIO and increment > 1e-9:
            increment /= 10
        unit = f"per {100 * increment:g}% of the genome"
    effect = describe_effect(top, scale, unit, increment)
    details = _join_details(_fill_template(scale.burden_means, top), effect, _describe_p(top))
    return [
        f"Genome-wide burden is associated by {format_count(len(tests), 'measure')}. The strongest "
        f"association is of {cause} with {outcome} ({details})."
    ]


def _describe_genome_tests(tests: pl.DataFrame, scale: EffectScale) -> list[str]:
    names = join_with_and(f"{row['test']} ({_describe_p(row)})" for row in tests.to_dicts())
    return [f"Samples with similar calls have similar traits, over the genome by {names}."]


def _describe_chromosomes(tests: pl.DataFrame, scale: EffectScale) -> list[str]:
    names = tests["chrom"].to_list()
    location = f"chromosome{'s' * (len(names) > 1)} {join_with_and(names)}"
    location = location if len(names) <= 6 else f"{len(names)} chromosomes"
    return [f"Samples with similar calls have similar traits, on {location} by CKAT."]


def _describe_sets(sets: pl.DataFrame, scale: EffectScale, tables: Tables) -> list[str]:
    # The effect in the omnibus table is that of the enrichment test, which has its interval.
    limits = tables["enrich"].select("set", pl.col("^ci_(low|high)$"))
    sets = sets.join(limits, on="set", how="left", maintain_order="left")
    pathways, loci = split_sets_by_locus(sets)
    sentences = [_describe_set(row, scale) for row in pathways.head(_MAX_NAMED_FINDINGS).to_dicts()]
    if remainder := len(pathways) - len(sentences):
        sentences.append(f"The same holds for {format_count(remainder, 'further gene set')}.")
    for row in loci.head(_MAX_NAMED_FINDINGS).to_dicts():
        sentences.append(
            f"The locus {format_position(row)} accounts for the association of "
            f"{format_count(len(row['sets']), 'gene set')} ({_format_names(row['sets'])}), which "
            "is evidence for that locus and not for a pathway."
        )
    if (remainder := len(loci) - _MAX_NAMED_FINDINGS) > 0:
        count = format_count(remainder, "further locus", "further loci")
        sentences.append(f"The same holds for {count}.")
    return sentences


def _describe_set(row: Row, scale: EffectScale) -> str:
    part_p = {name: row[f"p_{name}"] or 1 for name in ("enrich_del", "enrich_dup", "ccret")}
    effect = "the trait, though not all in one direction"
    statistics = _describe_p(row, label="omnibus p")
    if (row["p_enrich"] or 1) <= min(SIGNIFICANCE_LEVEL, 100 * min(part_p.values())):
        effect = _describe_outcome(scale, row, row["beta"])
        if estimate := describe_effect(row, scale, "per affected gene"):
            enrichment = _describe_p(row, "p_enrich", "enrichment p")
            statistics = _join_details(estimate, enrichment, statistics)
    elif (strongest := min(part_p, key=part_p.__getitem__)) != "ccret" and (
        max(part_p["enrich_del"], part_p["enrich_dup"]) > SIGNIFICANCE_LEVEL
    ):
        effect = f"the trait, chiefly through {_MODEL_NAMES[strongest[-3:]]}"
    genes = "genes" if row["set"] == "all" else f"the gene set {row['set']}"
    if row.get("set_null") == "competitive":
        genes += ", compared with calls in other genes,"
    if row.get("p_without_leading_locus") is not None:
        statistics += (
            f"; {format_p_value(row['p_without_leading_locus'])} without its leading locus"
        )
    return f"Calls in {genes} are associated with {effect} ({statistics})."


_DESCRIPTIONS: dict[str, Callable[[pl.DataFrame, EffectScale], list[str]]] = {
    "known_loci": _describe_known_loci,
    "burden_measures": _describe_burden,
    "kernel_tests": _describe_genome_tests,
    "trio_tests": lambda tests, _: describe_trio_tests(tests),
    "chromosomes": _describe_chromosomes,
}
