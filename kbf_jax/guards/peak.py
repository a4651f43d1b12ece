"""A peak that one of two spectra has and the other lacks."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.batching import over_rows
from kbf_jax.guards.geometry import Located
from kbf_jax.kernels.pairwise import Array
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Chain, Filter, Transform, UnitLength, gaussian_filter
from kbf_jax.preprocess.whitening import principal_axes
from kbf_jax.recipe import Recipe

PEAK = "The spectra differ at a peak, more sharply than most spectra of one source do."

_CURVATURE = np.array([1.0, 0, -2, 0, 1])  # two central differences in a row
_PAIRS_AT_A_TIME = 16


@dataclass(frozen=True, eq=False)
class Peaks:
    """The largest difference in curvature over the typical one, for peaks of one width.

    The main patterns of within-source variation are removed first, and each point has its own noise level.
    """

    curvature: Transform
    patterns: np.ndarray  # (p, k)
    noise_before: np.ndarray  # (p,) before the patterns are removed
    noise_after: np.ndarray
    clip: float
    usual: float  # the typical difference of one object from its source

    @classmethod
    def of(cls, population: Objects, width: float, k: int, recipe: Recipe) -> "Peaks":
        points = population.values.shape[1]
        smoothing = gaussian_filter(max(width * points, recipe.least_peak_width))
        curvature = Chain((Filter(np.convolve(smoothing.taps, _CURVATURE)), UnitLength()))
        rows = curvature(population.values)
        residuals = rows - population.means(rows)[population.source]
        directions = UnitLength()(residuals)
        patterns = principal_axes(directions, min(recipe.peak_patterns, k // 2))

        def noise(of: np.ndarray) -> np.ndarray:
            window = 2 * int(recipe.noise_window * points / 2) + 1
            level = Filter(np.full(window, 1 / window))(of.std(0)[None])[0]
            return np.maximum(level, recipe.least_noise * level.mean() + 1e-12)

        def unpatterned(of: np.ndarray) -> np.ndarray:
            return of - of @ patterns @ patterns.T

        after, sizes = noise(unpatterned(directions)), population.sizes[population.source]
        typical = _typical(unpatterned(residuals) / after)[:, 0]
        usual = np.median((typical * np.sqrt(sizes / np.maximum(sizes - 1, 1)))[sizes > 1])
        return cls(curvature, patterns, noise(directions), after, recipe.peak_clip, float(usual))

    def __call__(
        self, known: Located, trace: Located, first: np.ndarray, second: np.ndarray, credited: tuple[int, int]
    ) -> np.ndarray:
        """(P,)"""
        curves = self.curvature(known.values), self.curvature(trace.values)
        fixed = *curves, self.patterns, self.noise_before, self.noise_after, self.clip
        largest, typical = over_rows(_largest_and_typical, fixed, (first, second), _PAIRS_AT_A_TIME).T
        # A pair that agrees unusually well everywhere else must not turn a small difference into a peak.
        return largest / np.maximum(typical, self.usual * np.sqrt(1 / credited[0] + 1 / credited[1]))


def _typical(z: Array) -> Array:
    """(n, 1) a mean size of each row's entries that a few large ones hardly move."""
    xp = z.__array_namespace__()
    return xp.mean(xp.sqrt(xp.abs(z)), axis=1, keepdims=True) ** 2 + 1e-9


def _largest_and_typical(
    known: Array,
    trace: Array,
    patterns: Array,
    before: Array,
    after: Array,
    clip: float,
    first: Array,
    second: Array,
) -> Array:
    xp, gap = known.__array_namespace__(), known[first] - trace[second]
    # A plain projection would smear a new peak over the whole spectrum, so large differences are clipped.
    for noise in (before, after, after):
        limit = clip * _typical(gap / noise) * noise
        gap = gap - xp.minimum(xp.maximum(gap, -limit), limit) @ patterns @ patterns.T
    z = gap / after
    return xp.concat([xp.max(xp.abs(z), axis=1, keepdims=True), _typical(z)], axis=1)
