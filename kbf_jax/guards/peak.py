"""A peak that one set of spectra has and the other lacks."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.batching import over_rows
from kbf_jax.kernels.pairwise import Array
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Filter, UnitLength, gaussian_filter
from kbf_jax.preprocess.whitening import principal_axes
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Pairs

_CURVATURE = np.array([1.0, 0, -2, 0, 1])  # two central differences in a row
_PAIRS_AT_A_TIME = 16


@dataclass(frozen=True, eq=False)
class Peaks:
    """The largest difference in curvature over the typical one, for peaks of one width.

    The main patterns of within-source variation are removed first, and each point has its own noise. The sets' own
    scatter at a point adds to that, since a peak in only one of a set's spectra is a speck and no difference.
    """

    curvature: Filter
    patterns: np.ndarray  # (p, k)
    noise_before: np.ndarray  # (p,) before the patterns are removed
    noise_after: np.ndarray
    usual: float  # the typical difference of one object from its source
    recipe: Recipe

    @classmethod
    def of_each_width(cls, population: Objects, k: int, recipe: Recipe) -> tuple["Peaks", ...]:
        """For narrow peaks, and for those twice as wide."""
        narrow = recipe.peak_width * population.values.shape[1]
        widths = dict.fromkeys(max(each, recipe.least_slope_width) for each in (narrow, 2 * narrow))
        return tuple(cls.of(population, width, k, recipe) for width in widths)

    @classmethod
    def of(cls, population: Objects, width: float, k: int, recipe: Recipe) -> "Peaks":
        smoothing = gaussian_filter(width)
        curvature = Filter(np.convolve(smoothing.taps, _CURVATURE))
        rows = UnitLength()(curvature(population.values))
        residuals = rows - population.means(rows)[population.source]
        directions = UnitLength()(residuals)
        patterns = principal_axes(directions, k // 2)

        def noise(of: np.ndarray) -> np.ndarray:
            level = smoothing(of.std(0)[None])[0]
            return np.maximum(level, recipe.pooled_noise_share * level.mean() + 1e-12)

        after, sizes = noise(_without(patterns, directions)), population.sizes[population.source]
        typical = _typical(_without(patterns, residuals) / after)[:, 0]
        usual = np.median((typical * np.sqrt(sizes / np.maximum(sizes - 1, 1)))[sizes > 1])
        return cls(curvature, patterns, noise(directions), after, float(usual), recipe)

    def standardised(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The known sets' and the trace sets' curvature, without the patterns and over its noise."""
        return pairs.means(self._standardised(UnitLength()(self.curvature(pairs.values))))

    def _standardised(self, rows: np.ndarray) -> np.ndarray:
        return _without(self.patterns, rows) / self.noise_after

    def __call__(self, pairs: Pairs) -> np.ndarray:
        """(P,)"""
        curvature, (m, n) = self.curvature(pairs.values), pairs.credited
        curves, rows = (
            list(map(UnitLength(), pairs.means(curvature))),
            self._standardised(UnitLength()(curvature)),
        )
        own_noise = [
            self.recipe.own_noise_share * np.maximum(squares - means**2, 0) / max(size - 1, 1)
            for squares, means, size in zip(pairs.means(rows**2), pairs.means(rows), pairs.sizes, strict=True)
        ]
        noise = self.noise_before, self.noise_after, self.usual * np.sqrt(1 / m + 1 / n)
        fixed = curves, own_noise, self.patterns, noise, self.recipe.peak_clip
        return over_rows(_largest, fixed, (pairs.first, pairs.second), _PAIRS_AT_A_TIME)


def _without(patterns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows - rows @ patterns @ patterns.T


def _typical(z: Array) -> Array:
    """(n, 1) a mean size of each row's entries that a few large ones hardly move."""
    xp = z.__array_namespace__()
    return xp.mean(xp.sqrt(xp.abs(z)), axis=1, keepdims=True) ** 2 + 1e-9


def _largest(
    curves: list[Array],
    own_noise: list[Array],
    patterns: Array,
    noise: tuple[Array, Array, float],
    clip: float,
    first: Array,
    second: Array,
) -> Array:
    xp, (before, after, usual) = patterns.__array_namespace__(), noise
    gap = curves[0][first] - curves[1][second]
    # A plain projection would smear a new peak over the whole spectrum, so large differences are clipped.
    for level in (before, after, after):
        limit = clip * _typical(gap / level) * level
        gap = gap - xp.minimum(xp.maximum(gap, -limit), limit) @ patterns @ patterns.T
    z = gap / after
    # A pair that agrees unusually well everywhere else must not turn a small difference into a peak.
    variance = xp.maximum(_typical(z), usual) ** 2 + own_noise[0][first] + own_noise[1][second]
    return xp.sqrt(xp.max(z**2 / variance, axis=1))
