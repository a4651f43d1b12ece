"""A two-level normal model in which every source has a spread of its own.

A source's mean is N(0, diag b), and its objects are N(mean, v I). log v is Student-t, and is integrated out
on a grid. Arrays are (..., blocks, k): each block of k coordinates has its own v, and blocks are independent.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import digamma, log_softmax, polygamma

from kbf_jax.batching import bucket, in_chunks, pad
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs

_TAIL_DF = 4


class SpreadModel:
    """The prior of v, placed and scaled from the population's coordinates, (n, blocks, k).

    Attributes:
        typical: (blocks,) the median of v.
    """

    def __init__(
        self, coordinates: np.ndarray, between: np.ndarray, population: Objects, least_scale: float
    ) -> None:
        residuals = coordinates - population.means(coordinates)[population.source]
        replicated = population.sizes > 1
        squares = (population.means((residuals**2).sum(2)) * population.sizes[:, None])[replicated]
        half_df = (population.sizes[replicated, None] - 1) * coordinates.shape[2] / 2
        variance = squares / (2 * half_df)
        # Non-detects and repeated rows give spreads of zero.
        variance = np.maximum(variance, 1e-3 * variance.mean(0) + 1e-6 * between.mean(1))
        log_v = np.log(variance) - (digamma(half_df) - np.log(half_df))
        location = np.median(log_v, axis=0)
        observed = 1.4826 * np.median(np.abs(log_v - location), axis=0)
        scale = np.sqrt(np.maximum(observed**2 - polygamma(1, half_df).mean(), least_scale**2))

        # One coordinate says little about v, so a coarser grid will do.
        nodes = np.linspace(-3, 3, 48 if coordinates.shape[2] > 1 else 16)
        t = np.sinh(nodes)
        self._log_prior = log_softmax(np.log(np.cosh(nodes)) - (_TAIL_DF + 1) / 2 * np.log1p(t**2 / _TAIL_DF))
        self._v = np.exp(location[:, None] + np.clip(scale[:, None] * t, -8, 8))
        self._between = between
        self.typical = np.exp(location)

    def log_factors(
        self, coordinates: np.ndarray, pairs: Pairs, own_spread: tuple[bool, ...]
    ) -> list[np.ndarray]:
        """(P,) log p(known ∪ trace) / (p(known) p(trace)), with and without the sets' own sums of squares."""
        (m, n), k = pairs.sizes, coordinates.shape[2]
        shape = bucket(coordinates.shape[1]), bucket(k, 16) if k > 1 else 1
        padded = pad(coordinates, len(coordinates), *shape)
        known, trace = (
            (mean := x.mean(1), ((x - mean[:, None]) ** 2).sum((1, 3)))
            for x in (padded[pairs.known], padded[pairs.trace])
        )
        between, real = pad(self._between, *shape), pad(np.ones_like(self._between), *shape)
        v = pad(self._v, shape[0], fill=1)
        counts = np.array(own_spread, float)

        def density(size: int, df: np.ndarray) -> partial:
            total = size * between[:, :, None] + v[:, None, :]
            constant = (real[:, :, None] * np.log(total)).sum(1) + df[:, None, None] * np.log(v)
            return partial(
                _log_density, size / total, 1 / v, self._log_prior - constant / 2, real[:, 0], counts
            )

        def apart(size: int, mean: np.ndarray, square: np.ndarray) -> np.ndarray:
            return in_chunks(density(size, counts * k * (size - 1)), (mean, square, 0 * square), 512)

        together = density(m + n, k * (1 + counts * (m + n - 2)))

        def joined(index: tuple[np.ndarray, np.ndarray]) -> Array:
            i, j = index
            gap = known[0][i] - trace[0][j]
            mean = trace[0][j] + gap * (m / (m + n))
            return together(
                (mean, known[1][i] + trace[1][j], np.einsum("pbk,pbk->pb", gap, gap) * m * n / (m + n))
            )

        union = in_chunks(joined, (pairs.first, pairs.second), 512)
        return list((union - apart(m, *known)[pairs.first] - apart(n, *trace)[pairs.second]).T)


@jax.jit
def _log_density(
    mean_precision: Array,
    precision: Array,
    constant: Array,
    real: Array,
    counts: Array,
    sets: tuple[Array, Array, Array],
) -> Array:
    """(sets, variants) from each set's mean, its own sum of squares, and that between its two parts."""
    mean, own, between = sets
    square = counts[:, None] * own[:, None] + between[:, None]
    of_mean = (
        mean**2 * mean_precision[:, 0]
        if mean.shape[2] == 1
        else jnp.einsum("pbk,bkv->pbv", mean**2, mean_precision)
    )
    terms = constant - (of_mean[:, None] + square[..., None] * precision) / 2
    return jax.nn.logsumexp(terms, axis=-1) @ real
