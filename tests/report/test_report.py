"""The reports, as a browser shows them."""

import re
import shutil
from xml.etree import ElementTree

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import cnvstat
from tests.commands import get_input_arguments, read_tsv, run_cli
from tests.methods.studies import RandomStudy

MARKUP_NAMES = ["<script>alert(1)</script>", "=1+1", "[red]", "$x^$"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser):
    """Open a report, and afterwards check that it fetched nothing and logged no error."""
    page, errors = browser.new_page(), []
    page.on("request", lambda r: r.url.endswith("/report.html") or errors.append(r.url))
    page.on("console", lambda message: errors.append(message.text))
    for event in "pageerror", "dialog":
        page.on(event, lambda cause: errors.append(cause))

    def open_page(directory):
        page.goto((directory / "report.html").as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield open_page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def markup_study_directory(tmp_path_factory):
    """A study with an effect in each of four genes, and names that resemble markup."""
    directory = tmp_path_factory.mktemp("awkward")
    sample_ids = [f"person{k:03}" for k in range(400)]
    status, batch = [1] * 200 + [0] * 200, MARKUP_NAMES * 100
    samples = pl.DataFrame({"sample": sample_ids, MARKUP_NAMES[0]: status, "batch": batch})
    samples.write_csv(directory / "samples.tsv", separator="\t")
    calls = [
        (sample_ids[index], str(gene + 1), 1000, 9000 + index % 7, "del")
        for gene in range(4)
        for index in [*range(40 * gene, 40 * gene + 30), 300 + gene]
    ]
    calls += [
        (name, "5", 10**5 * k + 1, 10**5 * k + 900, "dup") for k, name in enumerate(sample_ids)
    ]
    columns = ["sample", "chrom", "start", "end", "type"]
    pl.DataFrame(calls, columns, orient="row").write_csv(directory / "calls.tsv", separator="\t")
    genes = (f"{k + 1} 2000 3000 {name}\n" for k, name in enumerate(MARKUP_NAMES))
    (directory / "genes.txt").write_text("".join(genes))
    (directory / "sets.gmt").write_text("".join(f"{name}\tna\t{name}\n" for name in MARKUP_NAMES))
    return directory


def test_markup_in_names_is_escaped(markup_study_directory, open_report, capsys):
    options = (
        "--sets",
        markup_study_directory / "sets.gmt",
        "--trait",
        MARKUP_NAMES[0],
        "--max-freq",
        0.5,
    )
    run_cli(
        "analyze",
        *get_input_arguments(markup_study_directory),
        *options,
        "--out",
        markup_study_directory,
    )
    page, printed = open_report(markup_study_directory), capsys.readouterr().out
    figures = {
        text
        for path in markup_study_directory.glob("figures/*.svg")
        for text in ElementTree.parse(path).getroot().itertext()
    }
    for name in MARKUP_NAMES:
        assert name in page.inner_text("main")
        assert name in printed
        assert name in figures
    assert "'=1+1" in read_tsv(markup_study_directory / "omnibus.tsv")["set"]
    assert page.locator("script").count() == 1
    assert not re.search(r"person\d", "\n".join([page.content(), *figures]))


def test_tables_sort_and_search(simulated, open_report, tmp_path):
    run_cli(
        "analyze",
        *get_input_arguments(simulated),
        "--sets",
        simulated / "sets.gmt",
        "--out",
        tmp_path,
    )
    page = open_report(tmp_path)
    assert "cnvstat analyze" in page.inner_text("#methods pre")
    sets = page.locator("details", has=page.get_by_label("Search Sets"))
    names = sets.locator("tbody tr:visible td:first-child")
    tested = read_tsv(tmp_path / "omnibus.tsv").drop_nulls("p")
    sizes = dict(tested.select("set", "genes").rows())
    for reverse in False, True:
        sets.locator("button:text-is('genes')").click()
        displayed_sizes = [sizes[name] for name in names.all_inner_texts()]
        assert displayed_sizes == sorted(sizes.values(), reverse=reverse)
    sets.get_by_label("Search Sets").fill("MIRROR")
    assert names.all_inner_texts() == ["mirror_set"]
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_null_study_reports_no_association(open_report, tmp_path):
    cnvstat.write_report(cnvstat.analyze(RandomStudy(2, False).cohort), tmp_path)
    assert "No association was found" in open_report(tmp_path).inner_text("#findings")


def test_the_family_report_names_only_de_novo_candidates(open_report, tmp_path):
    run_cli("simulate", "families", "--families", 40, "--de-novo-rate", 0.03, "--out", tmp_path)
    files = tmp_path / "measurements.tsv", "--samples", tmp_path / "families.fam"
    run_cli("family", *files, "--noise", "paper", "--out", tmp_path)
    words = set(open_report(tmp_path).text_content("main").split()) | set(
        re.findall(r">([^<>]+)<", (tmp_path / "report.html").read_text())
    )
    named = read_tsv(tmp_path / "copies.tsv").filter(pl.col("IID").is_in(words))
    assert len(named) > 0
    assert named["p_de_novo"].fill_null(0).min() > 0.05


def test_the_dptest_report_shows_each_finding_and_no_file_named_after_a_sample(
    open_report, tmp_path
):
    study = cnvstat.simulate_probes(cases=20, controls=20, probes=200, regions=1, shift=3)
    for name in study.samples["sample"]:
        study.ratios.select("chrom", "position", name).write_csv(tmp_path / f"{name}.csv")
    study.samples.write_csv(tmp_path / "sheet.txt")
    options = "--samples", tmp_path / "sheet.txt", "--out", tmp_path
    run_cli("dptest", *tmp_path.glob("*.csv"), *options)
    page = open_report(tmp_path)
    assert "cnvstat dptest FILES... --samples" in page.inner_text("#methods pre")
    assert not any(name in page.text_content("main") for name in study.samples["sample"])
    assert (
        page.locator("figure").count() == 1 + (read_tsv(tmp_path / "dptest.tsv")["q"] <= 0.05).sum()
    )


@pytest.mark.parametrize("region", ["=1+1", "chr2:1,000-9,000"])
def test_plot_draws_a_gene_or_a_region(markup_study_directory, tmp_path, region, capsys):
    run_cli(
        "plot",
        *get_input_arguments(markup_study_directory),
        "--trait",
        MARKUP_NAMES[0],
        "--region",
        region,
        "--out",
        tmp_path,
    )
    assert re.search(r"ases\s+30\s+200", capsys.readouterr().out)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "=1+1" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()
