import gzip
import tracemalloc

import pytest

from cnvstat.errors import InputError
from cnvstat.io.table.text import read_text

MEGABYTE = (b"x" * 999 + b"\n") * 1000


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr("cnvstat.io.table.text.MAX_BYTES", 40 * 10**6)
    monkeypatch.setattr("cnvstat.io.table.text._MAX_UNCHECKED_BYTES", 2 * 10**6)


@pytest.mark.usefixtures("small_limits")
def test_oversized_gzip_is_rejected_before_it_is_in_memory(write):
    path = write("a.gz", gzip.compress(MEGABYTE) * 41)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="exceeds the limit"):
            read_text(path)
        assert tracemalloc.get_traced_memory()[1] < 5 * 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("small_limits")
def test_large_file_within_the_limit_is_complete(write):
    assert read_text(write("a.gz", gzip.compress(MEGABYTE) * 5)) == MEGABYTE.decode() * 5


def test_line_of_500_000_long_ids_is_read(write):
    line = "FID_IID " + " ".join(f"{index:036}_{index:036}" for index in range(500_000))
    assert len(read_text(write("a.loco", line + "\n")).split()) == 500_001
