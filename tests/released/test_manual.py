"""The examples of each released manual still run.

COMMIT/manual contains the code blocks of that commit's pages, unchanged. Never edit them.
"""

from pathlib import Path

import pytest

from tests.examples import list_example_pages, run_examples

PAGES = sorted(Path(__file__).parent.glob("*/manual/*.txt"))


def test_every_stored_page_has_examples():
    assert len(PAGES) >= 20
    assert list_example_pages(PAGES) == PAGES


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parents[1].name}-{page.stem}")
def test_released_examples_run(page, example_directory):
    run_examples(page)
