"""What the guards measure of a pair of sets."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.kernels.pairwise import distances, products
from kbf_jax.kernels.preprocess import derivative, dimension, is_spectral
from kbf_jax.kernels.twolevel import principal_axes, two_level
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Fit, Method, Pairs
from kbf_jax.validation.peaks import peak_measure
from kbf_jax.validation.space import common_space

# The columns. The difference is inside and then outside the principal components.
NOVELTY, DIFFERENCE, OUTSIDE, SCATTER = slice(0, 4), slice(4, 6), 5, 6
REMOTENESS = slice(0, 3)  # the measures of novelty but for a spectrum's shape
PEAK_HEIGHT, PEAK_NOISE = slice(7, None, 2), slice(8, None, 2)  # for spectra only


@dataclass(frozen=True)
class Measures(Method):
    """Not a way to weigh evidence, but cross-validated like one."""

    name = "guards"
    pseudo_cases = 4000

    def fit(self, population: Objects, whole: Objects) -> Fit:
        return _MeasuresFit(population, dimension(whole), is_spectral(whole))


class _MeasuresFit(Fit):
    def __init__(self, population: Objects, k: int, spectral: bool) -> None:
        self._transform, rows = common_space(population)
        self._axes = principal_axes(rows, k)
        self._level = two_level(rows @ self._axes, population)
        self._sources = population.means(rows)
        self._median, self._deviation = np.median(self._sources, axis=0), rows.std()
        within = rows - self._sources[population.source]
        # Where the components span every feature, nothing is left outside them but rounding.
        self._outside_unit = (
            np.linalg.norm(self._outside(within), axis=1).mean() + 1e-3 * np.abs(within).mean()
        )
        self._slope, self._peaks = derivative(population) if spectral else None, []
        if self._slope:
            self._shapes = self._slope(population.means(population.values))
            widths = np.maximum(rows.shape[1] / np.array([450, 180]), 0.8)
            self._peaks = [peak_measure(population, width, min(20, k // 2)) for width in widths]

    def evidence(self, pairs: Pairs) -> np.ndarray:
        rows, i, j, (m, n) = self._transform(pairs.values), pairs.first, pairs.second, pairs.sizes
        z, sides = self._embed(rows), (pairs.known, pairs.trace)
        known, trace = (rows[sets].mean(1) for sets in sides)
        novelty = [
            self._novelty(x, pairs.values, sets) for x, sets in zip((known, trace), sides, strict=True)
        ]
        gap = distances(*(z[sets].mean(1) for sets in sides))[i, j]
        squares = [z[sets].var(1).sum(1) * sets.shape[1] for sets in sides]
        return np.column_stack(
            [
                np.maximum(novelty[0][i], novelty[1][j]),
                gap,
                distances(self._outside(known), self._outside(trace))[i, j] / self._outside_unit,
                np.sqrt((squares[0][i] + squares[1][j] + gap**2 * m * n / (m + n)) / (m + n - 1)),
                *(measure(pairs) for measure in self._peaks),
            ]
        )

    def _outside(self, rows: np.ndarray) -> np.ndarray:
        return rows - rows @ self._axes @ self._axes.T

    def _embed(self, rows: np.ndarray) -> np.ndarray:
        return self._level(rows @ self._axes)

    def _novelty(self, means: np.ndarray, values: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """How far each set is from the population.

        That is its distance to the nearest source, in within-source and in plain units; its typical feature's
        offset; and, for spectra, the tangent of the angle to the nearest source's slope.
        """
        tangent = np.zeros(len(means))
        if self._slope:
            cosine = products(self._slope(values[sets].mean(1)), self._shapes).max(1).clip(1e-3, 1)
            tangent = np.sqrt(cosine**-2 - 1)
        return np.column_stack(
            [
                distances(self._embed(means), self._embed(self._sources)).min(1),
                distances(means, self._sources).min(1),
                np.median(np.abs(means - self._median), axis=1) / self._deviation,
                tangent,
            ]
        )
