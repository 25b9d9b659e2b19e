"""The permutation test: fit the trait and its permutations by chromosome, and compare them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cnvstat.array_types import FloatArray
from cnvstat.methods.dptest.contrast import TraitContrast
from cnvstat.methods.dptest.noise import compute_variance_fractions, scale_scores
from cnvstat.methods.dptest.regions import (
    compute_genome_wide_p,
    compute_q_values,
    find_extent,
    find_runs,
)
from cnvstat.methods.dptest.solver import Matrix, Penalty, compute_fitted_score, solve_fused_lasso
from cnvstat.methods.dptest.tracks import fit_tracks
from cnvstat.methods.dptest.tuning import ChromosomeReaders
from cnvstat.options.dptest import Recipe, Scale
from cnvstat.parallel import parallel_map
from cnvstat.stats.resampling import map_draws

# Convergence tolerances, as fractions of σ for the full matrix and of σ/√n for a score.
_MATRIX_TOLERANCE = 1e-3
_SCORE_TOLERANCE = 5e-4
_REGION_SCHEMA = pl.Schema(
    {"first": int, "peak": int, "last": int, "z": float, "difference": float}
)


@dataclass(frozen=True)
class SearchParameters:
    """The resolved parameters. `sigma` is the residual standard deviation of the log2 ratios."""

    penalty: Penalty
    sigma: float
    recipe: Recipe = "default"
    scale: Scale = "probe"
    centre: bool = False
    replicates: int = 999
    seed: int = 1
    threads: int | None = None


class SearchResult(NamedTuple):
    """The candidate regions, and each probe's fitted difference and z.

    `regions` has the columns first, peak and last (genome-wide probe indices), z, difference, p
    and q.
    """

    regions: pl.DataFrame
    fit: FloatArray
    z: FloatArray


class _EncodedTracks(NamedTuple):
    """Run-length encoded tracks, which keep all permutations of a genome in memory."""

    values: Matrix
    lengths: NDArray[np.int32]

    @classmethod
    def from_columns(cls, columns: Matrix) -> "_EncodedTracks":
        """Encode `columns`, of shape (probes, tracks)."""
        flat = columns.T.ravel()
        run_starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
        return cls(flat[run_starts], np.diff(run_starts, append=flat.size).astype(np.int32))

    def decode_scaled(self, scale: Matrix) -> Matrix:
        """Return the tracks, of shape (tracks, probes), divided by each probe's `scale`."""
        return np.repeat(self.values, self.lengths).reshape(-1, scale.size) / scale


class _ChromosomeFit(NamedTuple):
    """One chromosome's score, its fit, the encoded tracks, and their mean square by probe."""

    score: Matrix
    fit: Matrix
    observed: _EncodedTracks
    permuted: list[_EncodedTracks]
    mean_square: FloatArray


def search_regions(
    readers: ChromosomeReaders, contrast: TraitContrast, parameters: SearchParameters
) -> SearchResult:
    """Find the candidate regions, each with a genome-wide p and a q."""
    is_paper_recipe = parameters.recipe == "paper"
    fits = [_fit_chromosome(read(), contrast, parameters) for read in readers]
    mean_squares = [fit.mean_square for fit in fits]
    if is_paper_recipe or parameters.scale == "pooled":
        pooled = np.concatenate(mean_squares).mean()
        mean_squares = [np.full(mean_square.size, pooled) for mean_square in mean_squares]
    scales = [np.sqrt(mean_square).clip(1e-30).astype(np.float32) for mean_square in mean_squares]

    def compute_null_scores(block: int) -> tuple[FloatArray, FloatArray]:
        scores, maxima = [], []
        for fit, scale in zip(fits, scales, strict=True):
            z = fit.permuted[block].decode_scaled(scale)
            scores.append(find_runs(z, segments=is_paper_recipe).score)
            maxima.append(np.abs(z).max(axis=1))
        return np.concatenate(scores), np.max(maxima, axis=0)

    null_blocks = parallel_map(
        compute_null_scores, range(len(fits[0].permuted)), parameters.threads, "Finding regions"
    )
    permuted, maxima = map(np.concatenate, zip(*null_blocks, strict=True))

    tracks = [fit.observed.decode_scaled(scale) for fit, scale in zip(fits, scales, strict=True)]
    z, score = np.hstack(tracks)[0].astype(float), np.concatenate([fit.score for fit in fits])
    rows, offset = [], 0
    for track in tracks:
        runs = find_runs(track, segments=is_paper_recipe)
        for run in zip(offset + runs.first, offset + runs.last, strict=True):
            first, peak, last = find_extent(z, *run)
            difference = score[first : last + 1].mean() / contrast.residual_sd
            rows.append((first, peak, last, z[peak], float(difference)))
        offset += track.size
    regions = pl.DataFrame(rows, _REGION_SCHEMA, orient="row")
    region_scores = regions["z"].abs().to_numpy()
    regions = regions.with_columns(
        p=compute_genome_wide_p(region_scores, maxima),
        q=compute_q_values(
            region_scores, permuted, parameters.replicates, plus_one=not is_paper_recipe
        ),
    )
    fit = np.concatenate([fit.fit for fit in fits]).astype(float)
    return SearchResult(regions, fit / contrast.residual_sd, z)


def _fit_chromosome(
    values: Matrix, contrast: TraitContrast, parameters: SearchParameters
) -> _ChromosomeFit:
    """Fit the tracks of the trait and its permutations, which every chromosome shares."""
    y = contrast.y[:, None]
    compute_tracks, fit = (
        _build_paper_fitter if parameters.recipe == "paper" else _build_default_fitter
    )(values, y, parameters)

    def summarize_tracks(traits: Matrix) -> tuple[_EncodedTracks, FloatArray]:
        columns = compute_tracks(traits)
        return _EncodedTracks.from_columns(columns), np.einsum("jk,jk->j", columns, columns).astype(
            float
        )

    observed, sum_of_squares = summarize_tracks(y)
    permuted = []
    for encoded, block_sum_of_squares in map_draws(
        summarize_tracks,
        contrast.draw_permutations,
        parameters.replicates,
        parameters.seed,
        parameters.threads,
    ):
        permuted.append(encoded)
        sum_of_squares += block_sum_of_squares
    score = values @ contrast.y / y.size
    return _ChromosomeFit(
        score, fit[:, 0], observed, permuted, sum_of_squares / (parameters.replicates + 1)
    )


def _build_default_fitter(
    values: Matrix, y: Matrix, parameters: SearchParameters
) -> tuple[Callable[[Matrix], Matrix], Matrix]:
    """Return a function from traits (samples, traits) to their deflated tracks, and ζ for `y`."""
    delta = solve_fused_lasso(
        values, None, parameters.penalty, _MATRIX_TOLERANCE * parameters.sigma
    ).size
    tolerance = _SCORE_TOLERANCE * parameters.sigma / math.sqrt(y.size)
    fit_scores = partial(fit_tracks, delta=delta, penalty=parameters.penalty, tolerance=tolerance)
    variance_fractions = compute_variance_fractions(values)

    def compute_tracks(traits: Matrix) -> Matrix:
        return fit_scores(scale_scores(values @ (traits / y.size), variance_fractions, traits))

    return compute_tracks, fit_scores(values @ (y / y.size))


def _build_paper_fitter(
    values: Matrix, y: Matrix, parameters: SearchParameters
) -> tuple[Callable[[Matrix], Matrix], Matrix]:
    """Return a function that solves the full objective for each trait, and ζ for `y`.

    Unless the samples are centred, ζ is shifted to 0 at the first probe, as in the paper.
    """
    tolerance = _MATRIX_TOLERANCE * parameters.sigma
    start = solve_fused_lasso(values, None, parameters.penalty, tolerance)

    def compute_track(trait: Matrix) -> Matrix:
        jumps = solve_fused_lasso(values, trait, parameters.penalty, tolerance, start)
        zeta = compute_fitted_score(values, trait, parameters.penalty, jumps)
        return zeta if parameters.centre else zeta - zeta[0]

    def compute_tracks(traits: Matrix) -> Matrix:
        return np.column_stack([compute_track(trait) for trait in np.ascontiguousarray(traits.T)])

    return compute_tracks, compute_tracks(y)
