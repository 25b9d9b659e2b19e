"""Array results in ISCN notation, such as arr[GRCh37] 16p11.2(29600000_30200000)x1."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from cnvstat.errors import InputError
from cnvstat.genome.builds import LENGTHS
from cnvstat.io.calls.columns import COLUMN_ALIASES, ISCN_PATTERN
from cnvstat.io.table.header import normalize_column_name
from cnvstat.io.table.table import Table

_PREFIX = re.compile(r"(?i)(?:arr|seq|ogm) ?(?:\[(?P<build>[^\]]*)\])?")
_STATE = (
    r"(?: ?[x×] ?(?P<low>\d{1,4})(?:[~-](?P<high>\d{1,4}))?| ?(?P<word>amp|hmz|htz|cx|cth|cha))"
)
_SUFFIX = r"(?: ?(?:\[(?P<fraction>[\d.?]+)\]|hmz|htz|mat|pat|dn|inh|mos|c))*"
_RANGE = r"(?P<start>\d[\d,]{0,14})[_–-](?P<end>\d[\d,]{0,14})"
_BANDS = r"(?P<chrom>\d\d?|X|Y) ?[pq][\w.]*"
_SHORT_FORM = re.compile(rf"(?i){_BANDS} ?\({_RANGE}\){_STATE}{_SUFFIX}")
# The extended form also lists the nearest normal probes.
_EXTENDED_FORM = re.compile(
    rf"(?i){_BANDS} ?\((?:[\d,]+[x×]\d,)?{_RANGE}{_STATE}(?:,[\d,]+[x×]\d)?\){_SUFFIX}"
)
_CHROMOSOME_FORM = re.compile(rf"(?i)\((?P<chromosomes>[\dXY][\dXY,–-]*)\){_STATE}{_SUFFIX}")
_BUILDS = {"ncbi36": "hg18", "grch37": "hg19", "grch38": "hg38"}
_SCHEMA = {"text": str, "chrom": str, "start": int, "end": int, "type": str, "copies": float}

# The chromosome, start, end, type and copies of a term.
_Term = tuple[str, int, int, str | None, float | None]


def find_iscn_column(table: Table) -> str | None:
    """Return the first column that contains ISCN results, or None."""
    text_columns = (values for values in table.cells.head(1000) if values.dtype == pl.String)
    return next((v.name for v in text_columns if v.str.contains(ISCN_PATTERN).any()), None)


def expand_iscn(table: Table, skipped: Counter[str]) -> Table:
    """Return a row for each term of each result. A normal result has one neutral row."""
    column = find_iscn_column(table)
    if column is None:
        raise InputError(f"{table.paths[0]} has no column of ISCN results, which start with arr.")
    results = table.get_text(column)
    terms: list[tuple[str, *_Term]] = []
    builds: set[str] = set()
    for text in results.unique(maintain_order=True):
        try:
            build, parsed = _parse_result(text)
        except ValueError as error:
            template = (
                "cannot parse '{}' as ISCN. Write terms such as 16p11.2(29600000_30200000)x1."
            )
            fragments = pl.repeat(str(error), len(results), eager=True)
            table.raise_on_invalid_row(results == text, template, fragments)
            raise
        terms += [(text, *term) for term in parsed or [("1", 1, 1, "neutral", None)]]
        builds |= {build} - {""}
        if len(builds) > 1:
            table.raise_on_invalid_row(
                results == text,
                f"the results are on different builds: {' and '.join(sorted(builds))}. Split the "
                "file by build, and lift one part over.",
            )
    rows = results.to_frame("text").with_row_index()
    rows = rows.join(pl.DataFrame(terms, _SCHEMA, orient="row"), on="text", maintain_order="left")
    replaced = {alias for key in (*_SCHEMA, "interval") for alias in COLUMN_ALIASES.get(key, ())}
    kept = [
        values.gather(rows["index"])
        for values in table.cells
        if values.name != column and normalize_column_name(values.name) not in replaced
    ]
    cells = pl.DataFrame([*kept, *rows.drop("index", "text")])
    return replace(table, cells=cells, origin=table.origin[rows["index"]])


def _parse_result(text: str) -> tuple[str, list[_Term]]:
    """Return the build, or "", and the abnormal terms. `ValueError` holds the invalid part."""
    prefix = _PREFIX.search(text)
    if not prefix:
        raise ValueError(text)
    build = (prefix["build"] or "").lower().partition("/")[0].strip()
    build = _BUILDS.get(build, build)
    terms: list[_Term] = []
    chromosome_states: dict[str, tuple[str | None, float | None]] = {}
    position = prefix.end()
    while remainder := text[position:].lstrip(" ,;"):
        position = len(text) - len(remainder)
        if match := _SHORT_FORM.match(text, position) or _EXTENDED_FORM.match(text, position):
            start, end = (int(match[name].replace(",", "")) for name in ("start", "end"))
            terms.append((match["chrom"].upper(), start, end, *_parse_state(match)))
        elif match := _CHROMOSOME_FORM.match(text, position):
            for chrom in _iter_chromosomes(match["chromosomes"]):
                chromosome_states[chrom] = _parse_state(match)
        else:
            raise ValueError(remainder)
        position = match.end()
    # One X and one Y are a male's normal state, and so are two X without Y in a female.
    sex_chromosomes = [chromosome_states.get(chrom, (None, None))[1] for chrom in "XY"]
    is_normal_sex = sex_chromosomes in ([1, 1], [2, None], [2, 0])
    for chrom, (type_word, copies) in chromosome_states.items():
        if not (is_normal_sex if chrom in "XY" else copies == 2):
            lengths = [LENGTHS[build]] if build in LENGTHS else LENGTHS.values()
            terms.append((chrom, 1, min(entry[chrom] for entry in lengths), type_word, copies))
    return build, terms


def _parse_state(match: re.Match[str]) -> tuple[str | None, float | None]:
    """Return a term's type, if its copies do not determine it, and its mean copy number."""
    if word := match["word"]:
        return {"amp": "amp", "hmz": "loh", "htz": "loh"}.get(word.lower(), "cpx"), None
    copies = (int(match["low"]) + int(match["high"] or match["low"])) / 2
    fraction = match["fraction"] or ""
    is_autosomal = (match.groupdict().get("chrom") or match["chromosomes"])[0].isdecimal()
    if copies != 2 and is_autosomal and re.fullmatch(r"0?\.\d*[1-9]\d*", fraction):
        return "loss" if copies < 2 else "gain", round(2 + (copies - 2) * float(fraction), 6)
    return None, copies


def _iter_chromosomes(text: str) -> Iterator[str]:
    for item in text.upper().replace("XY", "X,Y").split(","):
        bounds = re.fullmatch(r"(\d\d?)[–-](\d\d?)", item)
        for name in map(str, range(int(bounds[1]), int(bounds[2]) + 1)) if bounds else [item]:
            if name not in LENGTHS["hg19"]:
                raise ValueError(text)
            yield name
