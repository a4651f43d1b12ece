"""A two-level normal model in which every source has a spread of its own.

A source's mean is N(0, diag b), and its objects are N(mean, v I). log v is Student-t, on a grid. For n objects
with the mean x̄ and the sum of squares S about it, in k coordinates, the density given v is, but for constants,

    exp(-½ [Σ_j n x̄_j² / (n b_j + v) + S / v + Σ_j log(n b_j + v) + k (n - 1) log v]).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.batching import log_sum_exp, over_rows
from kbf_jax.kernels.pairwise import Array
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Pairs

_MAD_TO_DEVIATION = 1.4826
# The grid on which v is summed out: its nodes, the sinh of its reach in scales, and its reach in natural logs.
_NODES, _REACH, _MOST_OFFSET = 32, 3.0, 8.0
_PAIRS_AT_A_TIME = 1024  # so that their terms stay in the processor's cache


class _Sets(NamedTuple):
    """Sufficient statistics of S sets."""

    mean: Array  # (S, k)
    square: Array  # (S,) about that mean


class _Density(NamedTuple):
    """The parts of the log density that depend on a set's size alone, at each of V values of v."""

    constant: Array  # (V,), with the prior's log weight
    of_mean: Array  # (V, k) multiplies the squared mean
    of_square: Array  # (V,) multiplies the sum of squares


@dataclass(frozen=True, eq=False)
class SpreadModel:
    """The model of one population's coordinates."""

    between: np.ndarray  # (k,) b
    spreads: np.ndarray  # (V,) the grid of v
    log_prior: np.ndarray  # (V,)

    @classmethod
    def fit(
        cls, coordinates: np.ndarray, between: np.ndarray, population: Objects, recipe: Recipe
    ) -> "SpreadModel":
        """Place and scale the prior of v by the population's (n, k) coordinates."""
        location, scale = _log_spreads(coordinates, between, population, recipe)
        # The nodes thin out in the tails, as sinh does; cosh is the width that each stands for.
        nodes = np.linspace(-_REACH, _REACH, _NODES)
        t, df = np.sinh(nodes), recipe.spread_tail_df
        log_weight = np.log(np.cosh(nodes)) - (df + 1) / 2 * np.log1p(t**2 / df)
        offsets = np.clip(scale * t, -_MOST_OFFSET, _MOST_OFFSET)
        return cls(between, np.exp(location + offsets), log_weight - log_sum_exp(log_weight))

    def log_factors(self, coordinates: np.ndarray, pairs: Pairs, own_spreads: bool) -> np.ndarray:
        """(P,) log p(known and trace) / (p(known) p(trace)), with or without the sets' own sums of squares."""
        m, n = pairs.credited
        known_df, trace_df = (m - 1, n - 1) if own_spreads else (0, 0)
        known = _summarise(coordinates[pairs.known], known_df)
        trace = _summarise(coordinates[pairs.trace], trace_df)
        known_alone = _log_density(self._density(m, known_df), known)
        trace_alone = _log_density(self._density(n, trace_df), trace)
        # The difference between the two means is one more degree of freedom.
        joint = self._density(m + n, known_df + trace_df + 1)
        fixed, sets = (joint, known, trace, m, n), (pairs.first, pairs.second)
        together = over_rows(_log_density_together, fixed, sets, _PAIRS_AT_A_TIME)
        return together - known_alone[pairs.first] - trace_alone[pairs.second]

    def _density(self, size: int, df: int) -> _Density:
        """For sets of `size` objects, whose sum of squares has `df` degrees of freedom in each coordinate."""
        of_mean = size * self.between + self.spreads[:, None]
        log_determinant = np.log(of_mean).sum(1) + df * len(self.between) * np.log(self.spreads)
        return _Density(self.log_prior - log_determinant / 2, -size / of_mean / 2, -1 / self.spreads / 2)


def _summarise(sets: np.ndarray, df: int) -> _Sets:
    """Of (S, n, k) sets, with the sum of squares scaled to `df` degrees of freedom."""
    mean = sets.mean(1)
    square = ((sets - mean[:, None]) ** 2).sum((1, 2))
    return _Sets(mean, square * df / max(sets.shape[1] - 1, 1))


def _log_density(density: _Density, sets: _Sets) -> Array:
    """(S,) with v summed out."""
    of_means = density.of_mean @ (sets.mean**2).T
    return log_sum_exp(of_means + density.of_square[:, None] * sets.square + density.constant[:, None])


def _log_density_together(
    density: _Density, known: _Sets, trace: _Sets, m: int, n: int, first: Array, second: Array
) -> Array:
    """(P,) that of the union of each pair's sets."""
    xp, trace_mean = known.mean.__array_namespace__(), trace.mean[second]
    gap = known.mean[first] - trace_mean
    square = known.square[first] + trace.square[second] + xp.vecdot(gap, gap) * (m * n / (m + n))
    return _log_density(density, _Sets(trace_mean + gap * (m / (m + n)), square))


def _log_spreads(
    coordinates: np.ndarray, between: np.ndarray, population: Objects, recipe: Recipe
) -> tuple[float, float]:
    """The median of the sources' log v, and its deviation less what sampling alone would give."""
    from scipy.special import digamma, polygamma

    residuals = coordinates - population.means(coordinates)[population.source]
    replicated = population.sizes > 1
    squares = np.bincount(population.source, (residuals**2).sum(1))
    df = (population.sizes[replicated] - 1) * coordinates.shape[1]
    variance = squares[replicated] / df
    floor = recipe.least_spread * (variance.mean() + recipe.least_spread * between.mean())
    bias, sampling_variance = digamma(df / 2) - np.log(df / 2), polygamma(1, df / 2).mean()
    log_v = np.log(np.maximum(variance, floor)) - bias
    location = np.median(log_v)
    observed = _MAD_TO_DEVIATION * np.median(np.abs(log_v - location))
    return location, np.sqrt(max(observed**2 - sampling_variance, recipe.least_spread_scale**2))
