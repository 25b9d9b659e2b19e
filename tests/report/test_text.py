"""The methods paragraph, and the direction and effect of each kind of finding."""

import html
import re

import numpy as np
import polars as pl
import pytest

import cnvstat
from cnvstat.report.effect_scale import HAZARD_RATIO, ODDS_RATIO, SLOPE
from cnvstat.report.findings import classify_results
from cnvstat.report.findings_text import describe_findings, describe_signal
from cnvstat.report.plots.genome import plot_qq
from tests.commands import run_cli


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Segments with a deletion in 40 of 150 cases and 4 of 150 controls."""
    directory = tmp_path_factory.mktemp("text")
    names = [f"PRIV{index}" for index in range(300)]
    score = np.random.default_rng(0).normal(0, 0.1, 300)
    samples = pl.DataFrame({"sample": names, "status": [2] * 150 + [1] * 150, "score": score})
    samples.write_csv(directory / "samples.tsv", separator="\t")
    calls = [(names[i], "1", 10**6, 2 * 10**6, -1.0) for i in [*range(40), *range(150, 154)]]
    calls += [(name, "2", 10**6, 2 * 10**6, -1.0 if i % 7 else 0.6) for i, name in enumerate(names)]
    table = pl.DataFrame(calls, ["sample", "chrom", "start", "end", "log2"], orient="row")
    table.write_csv(directory / "calls.tsv", separator="\t")
    return directory


@pytest.fixture(scope="module")
def results():
    study = cnvstat.simulate(people=300)
    cohort = study.cohort.filter(type="del")
    return cnvstat.analyze(cohort, genes=study.genes, sets=study.sets, replicates=0)


def read_methods(directory):
    page = html.unescape((directory / "report.html").read_text())
    return re.search(r"<p>Analyses used.*?</p>", page, re.DOTALL)[0]


def test_methods_state_the_options_of_the_command(directory, tmp_path):
    inputs = directory / "calls.tsv", "--samples", directory / "samples.tsv", "--trait", "status"
    options = "--type del --min-kb 20 --loss -0.4 --offset score --outliers extreme --replicates 0"
    condition = "--condition", "2:1000000-2000000"
    run_cli("analyze", *inputs, *options.split(), *condition, "--out", tmp_path)
    methods = read_methods(tmp_path)
    for expected in (
        "at most -0.4 were losses",
        "all calls but deletions; calls shorter than 20 kb",
        "upper quartile plus 3 interquartile ranges",
        "included score as an offset",
        "conditioned on deletions at 2:1000000-2000000",
        "2 = case",
        "treated as independent",
    ):
        assert expected in methods
    assert not re.search("duplications|either type", methods)
    page = (tmp_path / "report.html").read_text()
    assert "higher odds of being a case, defined as status = 2" in page
    assert re.search(r"odds ratio [\d.]+ per 0.0+1% of the genome", page)
    assert "PRIV" not in re.sub(r'src="[^"]*"', "", page)


def test_methods_of_a_plain_dict_state_the_filters_and_the_missing_record(results, tmp_path):
    cnvstat.write_report(dict(results), tmp_path)
    methods = read_methods(tmp_path)
    assert "all calls but deletions" in methods
    assert "lack the record of the run" in methods
    assert not re.search("duplications|either type|calls in more than", methods)


def make_test(model, beta, carriers, p, scale=ODDS_RATIO):
    low, high = (np.exp if scale.is_ratio else np.array)([beta - 0.5, beta + 0.5])
    row = {"trait": "y", "signal": 1, "chrom": "1", "start": 1, "end": 9, "model": model}
    row |= {"beta": beta, "ci_low": low, "ci_high": high, "p": p, "p_fwer": 10 * p}
    return row | {column: 10 for _, column in scale.group_counts} | {"carriers": carriers}


@pytest.mark.parametrize(
    ("scale", "beta", "expected"),
    [
        (ODDS_RATIO, 1.0, r"higher odds .*odds ratio 2.72, 95% CI 1.65 to 4.48; p = 0.002"),
        (ODDS_RATIO, -1.0, r"lower odds .*odds ratio 0.368, 95% CI 0.223 to 0.607"),
        (HAZARD_RATIO, 1.0, r"a higher hazard .*hazard ratio 2.72, 95% CI 1.65 to 4.48"),
        (SLOPE, -1.0, r"lower y .*difference -1, 95% CI -1.5 to -0.5"),
    ],
)
def test_signal_states_its_direction_and_effect(scale, beta, expected):
    row = make_test("del", beta, 20, 0.002, scale)
    assert re.search(expected, describe_signal(row, scale, pl.DataFrame([row])))


@pytest.mark.parametrize(
    ("deletion_count", "expected"),
    [
        (19, r"deletions are .* higher odds .*ratio 7.39, 95% CI 4.48 to 12.2; p = 0.003"),
        (12, r"fewer copies .* higher odds .*12.2 per copy lost, 95% CI 7.39 to 20.1; p = 0.002"),
    ],
)
def test_mirror_signal_is_stated_as_a_loss(deletion_count, expected):
    rows = [make_test("mirror", -2.5, 20, 0.002), make_test("del", 2.0, deletion_count, 0.003)]
    assert re.search(expected, describe_signal(rows[0], ODDS_RATIO, pl.DataFrame(rows)))


@pytest.mark.parametrize(("beta", "direction"), [(1.0, "higher"), (-1.0, "lower")])
@pytest.mark.parametrize("name", ["burden", "loci", "omnibus"])
def test_finding_states_its_direction_and_effect(results, name, beta, direction):
    tables = {key: table.with_columns(q=1.0, p_fwer=1.0) for key, table in results.items()}
    limits = {"ci_low": np.exp(beta - 0.5), "ci_high": np.exp(beta + 0.5)}
    row = tables["omnibus" if name == "omnibus" else "burden"].drop_nulls("p").head(1)
    tables[name] = row.with_columns(beta=beta, p=1e-6, q=1e-5)
    if name == "omnibus":
        tables[name] = tables[name].with_columns(p_enrich=2e-6, p_without_leading_locus=1e-4)
        tables["enrich"] = tables["enrich"].with_columns(**limits)
    else:
        labels = {"name": pl.lit("16p11.2"), "model": pl.lit("del")}
        tables[name] = tables[name].with_columns(**limits, **labels)
    sentence = describe_findings(tables, classify_results(tables, 1))[0]
    p = "enrichment p = 2.0" if name == "omnibus" else "p = 1.0"
    interval = f"95% CI {limits['ci_low']:.3g} to {limits['ci_high']:.3g}; {p}"
    assert re.search(f"{direction} odds .*odds ratio {np.exp(beta):.3g}.*, {interval}", sentence)


def test_qq_plot_gives_lambda():
    # The median of a chi-square variable is 0.4549, and 0.9099 has a p-value of 0.3401.
    table = pl.DataFrame({"p": np.linspace(0.0401, 0.6401, 31), "carriers": 30})
    assert plot_qq(table).texts[0].get_text().startswith("λ = 2.00")
