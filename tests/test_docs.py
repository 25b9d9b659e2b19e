"""The docs' examples run, and their links and flags exist."""

import re
from pathlib import Path

import pytest

from cnvstat.plink_compat.flags import Flags, format_flag
from tests.examples import list_example_pages, run_examples

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").glob("*.md"))


@pytest.mark.slow
@pytest.mark.parametrize("page", list_example_pages(PAGES), ids=lambda page: page.name)
def test_examples_run(page, example_directory):
    run_examples(page)


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in readme] == []


def test_every_plink_flag_is_documented():
    documented = set(re.findall(r"`(--[\w-]+)", (ROOT / "docs/plink.md").read_text()))
    assert {format_flag(field) for field in vars(Flags())} <= documented
