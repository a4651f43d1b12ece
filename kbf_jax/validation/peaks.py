"""A measure of whether one of two spectra has a peak that the other lacks."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from kbf_jax.batching import bucket, in_chunks, pad
from kbf_jax.kernels.preprocess import unit_length
from kbf_jax.kernels.twolevel import principal_axes
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs


def peak_measure(population: Objects, width: float, k: int) -> Callable[[Pairs], np.ndarray]:
    """(P, 2) the largest and the typical difference in curvature, for peaks `width` points wide.

    The k main patterns of within-source variation are removed first, and each point has its own noise level.
    """

    def curvature(spectra: np.ndarray) -> np.ndarray:
        slope = np.gradient(gaussian_filter1d(spectra, width, axis=1, mode="nearest"), axis=1)
        return unit_length(np.gradient(slope, axis=1))

    def noise(rows: np.ndarray) -> np.ndarray:
        level = uniform_filter1d(rows.std(0), rows.shape[1] // 100 + 1)
        return np.maximum(level, 0.05 * level.mean() + 1e-12)

    rows = curvature(population.values)
    within = unit_length(rows - population.means(rows)[population.source])
    axes = principal_axes(within, k)
    fitted = jax.device_put(
        (pad(axes, len(axes), bucket(k)), noise(within), noise(within - within @ axes @ axes.T))
    )

    def measure(pairs: Pairs) -> np.ndarray:
        known, trace = (curvature(pairs.values[sets].mean(1)) for sets in (pairs.known, pairs.trace))
        return in_chunks(
            lambda i: _largest_and_typical(known[i[0]] - trace[i[1]], *fitted),
            (pairs.first, pairs.second),
            64,
        )

    return measure


@jax.jit
def _largest_and_typical(gap: Array, axes: Array, before: Array, after: Array) -> Array:
    def typical(z: Array) -> Array:
        return jnp.sqrt(jnp.abs(z)).mean(1, keepdims=True) ** 2 + 1e-9

    # A plain projection would smear a new peak over the whole spectrum, so large differences are clipped.
    for noise in (before, after, after):
        limit = 10 * typical(gap / noise) * noise
        gap -= jnp.clip(gap, -limit, limit) @ axes @ axes.T
    return jnp.column_stack([jnp.abs(gap / after).max(1), typical(gap / after)])
