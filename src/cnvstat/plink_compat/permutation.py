"""--mperm: permutation of phenotypes within clusters, and the dumps of the statistics."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from cnvstat.array_types import FloatArray
from cnvstat.plink_compat import formatting
from cnvstat.plink_compat.dataset import OutputFiles
from cnvstat.plink_compat.flags import Flags
from cnvstat.plink_compat.log import log_info
from cnvstat.stats.null_sampling import DrawFunction, DrawMatrix, make_permutation_sampler
from cnvstat.stats.resampling import (
    LinearTests,
    ResamplingResult,
    count_exceedances,
    count_statistic_exceedances,
    map_draws,
    to_draw_matrix,
)

StatisticFunction = Callable[[DrawMatrix], FloatArray]

_DUMP_CHUNK_SIZE = 10**6


@dataclass(frozen=True)
class PermutationTest:
    trait: FloatArray
    draws: DrawFunction
    replicates: int
    seed: int
    flags: Flags

    @classmethod
    def from_clusters(
        cls, trait: FloatArray, clusters: pl.Series, flags: Flags
    ) -> "PermutationTest":
        """Permute within `clusters`. A sample without a cluster keeps its phenotype."""
        cluster_codes = clusters.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
        strata = np.where(cluster_codes > 0, cluster_codes, -np.arange(trait.size))
        seed = flags.seed or time.time_ns() % 2**31
        log_info(
            f"Set to permute within {cluster_codes.max(initial=0)} cluster(s), with --seed {seed}"
        )
        return cls(trait, make_permutation_sampler(trait, strata), flags.mperm or 0, seed, flags)

    def run_linear_tests(
        self, tests: LinearTests, power: int
    ) -> tuple[ResamplingResult, OutputFiles]:
        """Run `tests`. PLINK's statistic is the linear one, floored at 0 and raised to `power`."""

        def compute_statistics(block: DrawMatrix) -> FloatArray:
            z = tests.compute_statistics(block)
            return np.asarray((np.abs(z) if tests.two_sided else z.clip(0)) ** power)

        threads, replicates = self.flags.threads, self.replicates
        result = count_exceedances(
            tests,
            self.trait,
            self.draws,
            replicates=replicates,
            seed=self.seed,
            thread_count=threads,
        )
        return result, self._build_dumps(compute_statistics, result, power)

    def run_statistics(self, statistics: StatisticFunction) -> tuple[ResamplingResult, OutputFiles]:
        result = count_statistic_exceedances(
            statistics,
            self.trait,
            self.draws,
            replicates=self.replicates,
            seed=self.seed,
            thread_count=self.flags.threads,
        )
        return result, self._build_dumps(statistics, result, 1)

    def _build_dumps(
        self, statistics: StatisticFunction, result: ResamplingResult, power: int
    ) -> OutputFiles:
        """Each line of a dump starts with its permutation's number; 0 is the observed trait."""
        files: OutputFiles = {}
        if self.flags.mperm_save:
            best = np.append(np.fmax.reduce(result.observed, initial=0), result.maxima) ** power
            table = pl.DataFrame({"best": best}).with_row_index()
            files[".mperm.dump.best"] = formatting.join_lines(
                formatting.format_rows(table, {"index": 0, "best": 0})
            )
        if self.flags.mperm_save_all:
            files[".mperm.dump.all"] = self._iter_dump_lines(statistics, result.observed.size)
        return files

    def _iter_dump_lines(self, statistics: StatisticFunction, test_count: int) -> Iterator[bytes]:
        def format_block(block: DrawMatrix) -> Iterator[str]:
            step = max(_DUMP_CHUNK_SIZE // max(test_count, 1), 1)
            for first in range(0, block.shape[1], step):
                values = statistics(block[:, first : first + step]).T
                text = formatting.format_numbers(pl.Series(values.ravel()))
                yield from text.reshape(values.shape).arr.join(" ")

        # One thread, so that lines are not buffered while earlier ones are written.
        blocks = map_draws(format_block, self.draws, self.replicates, self.seed, 1)
        for number, line in enumerate(
            chain(format_block(to_draw_matrix(self.trait)), chain.from_iterable(blocks))
        ):
            yield f"{number} {line} \n".encode()
