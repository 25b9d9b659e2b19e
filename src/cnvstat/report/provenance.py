"""The recorded choices and exclusions of a run, as sentences of the methods paragraph."""

import re
from collections.abc import Iterable
from typing import Any

import polars as pl

from cnvstat.data.qc import MIN_OUTLIER_CALL_COUNT
from cnvstat.events import Choice
from cnvstat.formatting import format_count, join_with_and

# The sentence for each recorded choice. Any of them may cite the others by name.
_CALLING_TEMPLATES = {
    "loss": "Segments with a log2 ratio of at most {loss} were losses, and those with at least "
    "{gain} were gains.",
}
_MODEL_TEMPLATES = {
    "offset": "The model included {offset} as an offset.",
    "condition": "The tests were conditioned on {condition}.",
    "variance_model": "Samples were weighted by the inverse of their fitted variance.",
    "no_call_covariate": "The expected number of calls hidden by missing genotypes was a covariate "
    "of the tests that aggregate sites.",
    "sex_chromosome_covariate": "Tests on X and Y were adjusted for sex.",
    "y_samples": "Y was tested in males.",
}
_CHOICE_NAMES = ("encoding", "gain", *_CALLING_TEMPLATES, *_MODEL_TEMPLATES)
# The replacement for each pattern of an exclusion's reason.
_EXCLUSION_PHRASES = {
    "not of --type del": "all calls but deletions",
    "not of --type dup": "all calls but duplications",
    r"(shorter|longer) than --m..-kb (.+)": r"calls \1 than \2 kb",
    r"below --min-score (.+)": r"calls with a score below \1",
    r"below --min-probes (.+)": r"calls with fewer than \1 probes",
    r"no (score|probes) given": r"calls without a value for \1",
    r"more common than --max-freq (.+)": r"calls with a frequency above \1",
    r"(in (more|fewer) than .+|in excluded regions|covering at least .+)": r"calls \1",
    "outside the regions": "calls outside the selected regions",
    "not single events": "calls that overlapped another sample's call of their type",
    "duplicates of a sample's call": "duplicate calls",
    "with extremely many calls": f"samples with a call count above both {MIN_OUTLIER_CALL_COUNT} "
    "and the upper quartile plus 3 interquartile ranges of their batch's carriers",
    r"(above the median plus .+)": r"samples \1 among their batch's carriers",
    "not satisfying --where": "samples outside the selected subset",
    r"(with(out)? .+)": r"samples \1",
}
_MERGE_PHRASES = {
    "merged with a call that they overlap": "A sample's overlapping calls of one type were merged.",
    r"(joined across .+)": r"A sample's calls of one copy number were \1.",
}


def add_choice_columns(study: pl.DataFrame, choices: Iterable[Choice]) -> pl.DataFrame:
    """Add a text column to `study` for each choice that the report states, null if not made."""
    values: dict[tuple[str, str | None], str] = {}
    for choice in (choice for choice in choices if choice.name in _CHOICE_NAMES):
        value = join_with_and(choice.value) if isinstance(choice.value, tuple) else choice.value
        values[choice.name, choice.trait] = str(value)
    return study.with_columns(
        pl.Series(
            name,
            [values.get((name, trait), values.get((name, None))) for trait in study["trait"]],
            pl.String,
        )
        for name in _CHOICE_NAMES
    )


def get_case_values(study: dict[str, Any]) -> str | None:
    """Return the trait's values that were read as cases, if the run recorded them."""
    match = re.search(r"(?:^|; )([^;]+) = case(?:;|$)", study.get("encoding") or "")
    return match[1] if match else None


def describe_model_choices(study: dict[str, Any]) -> list[str]:
    """State the trait's encoding and the recorded terms of its model."""
    if study.get("encoding") is None:
        return [
            "These tables lack the record of the run, so the trait's encoding, any offset and any "
            "sample weights are not stated."
        ]
    is_categorical = " = " in study["encoding"]
    sentences = [f"The trait {study['trait']} was read as: {study['encoding']}."] * is_categorical
    return sentences + _fill_templates(_MODEL_TEMPLATES, study)


def describe_quality_control(qc: pl.DataFrame, study: dict[str, Any]) -> list[str]:
    """State the log2 thresholds and every rule that was applied, without counts."""
    steps = qc.filter(section="removed").to_dicts()
    if study["max_carriers"] is not None:
        # The last such step selects the rare calls, and does not apply to the scan.
        reason = f"in more than {format_count(study['max_carriers'], 'carrier')}"
        for index in [i for i, step in enumerate(steps) if step["name"] == reason][-1:]:
            del steps[index]
    sentences, phrases = _fill_templates(_CALLING_TEMPLATES, study), []
    for step in steps:
        if sentence := _convert_reason(step["name"], _MERGE_PHRASES):
            sentences.append(sentence)
        else:
            phrases.append(
                _convert_reason(step["name"], _EXCLUSION_PHRASES) or _format_reason(step)
            )
    if phrases:
        sentences.append(f"The exclusion criteria were: {'; '.join(dict.fromkeys(phrases))}.")
    return sentences


def _fill_templates(templates: dict[str, str], study: dict[str, Any]) -> list[str]:
    return [text.format_map(study) for name, text in templates.items() if study.get(name)]


def _convert_reason(reason: str, replacements: dict[str, str]) -> str | None:
    for pattern, replacement in replacements.items():
        if match := re.fullmatch(pattern, reason):
            return match.expand(replacement)
    return None


def _format_reason(step: dict[str, Any]) -> str:
    nouns = {"people": "samples", "calls": "calls", "records": "input records"}
    noun = next((noun for column, noun in nouns.items() if step[column]), "data")
    return f"{noun} ({step['name']})"
