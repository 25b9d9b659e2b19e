import numpy as np
import polars as pl
import pytest

from tests.commands import get_input_arguments, read_tsv


@pytest.fixture(scope="session")
def multi_trait_arguments(simulated, tmp_path_factory):
    """A study's arguments. Its traits t0 to t9 are binary or continuous, with missing values."""
    samples, rng = read_tsv(simulated / "samples.tsv").select("sample"), np.random.default_rng(1)
    for k in range(10):
        values = (
            rng.lognormal(size=len(samples)) if k % 2 else 1.0 * (rng.random(len(samples)) < 0.3)
        )
        values[rng.random(len(samples)) < 0.1] = np.nan
        samples = samples.with_columns(pl.Series(f"t{k}", values, nan_to_null=True))
    path = tmp_path_factory.mktemp("traits") / "traits.csv"
    samples.with_columns(flat=1).write_csv(path)
    return (*get_input_arguments(simulated), "--samples", path)
