"""The dissertation's kernel for spectra, equation (10.1)."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.ndimage import uniform_filter1d

from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Kernel, Scorer
from kbf_jax.kernels.pairwise import tiled
from kbf_jax.objects import Objects


@dataclass(frozen=True)
class Spectral(Kernel):
    """log(|ω∘x - ω∘y| (|1| - |r|)), on baseline-corrected spectra.

    ω keeps the points at which either spectrum is high or steep, and r holds the correlations of ω∘x with
    ω∘y rotated by -lags to lags points. The dissertation's constant only shifts the score, and is left out.

    Attributes:
        baseline_degree: of the polynomial that is fitted under each spectrum and subtracted.
        percentile: a point is high or steep above this percentile of its spectrum's moving average.
    """

    lags: int = 10
    baseline_degree: int = 4
    percentile: float = 60

    def __post_init__(self) -> None:
        if not all(isinstance(x, int) and x >= 0 for x in (self.lags, self.baseline_degree)):
            raise InputError(
                "The spectral kernel's lags and baseline_degree must be whole numbers, 0 or more."
            )
        if not isinstance(self.percentile, int | float) or not 0 <= self.percentile < 100:
            raise InputError("The spectral kernel's percentile must be at least 0 and below 100.")

    def fit(self, reference: Objects) -> Scorer:
        least = 2 * (self.lags + self.baseline_degree + 2)
        if (points := reference.values.shape[1]) < least:
            raise InputError(f"The spectral kernel needs spectra of at least {least} points, not {points}.")
        score = partial(_scores, self.lags)
        return Scorer(self.prepare, lambda a, b: tiled(score, a, b, tile=128))

    def prepare(self, spectra: np.ndarray) -> np.ndarray:
        """(n, 2p): each corrected spectrum, then the indicators of the points that it would drop."""
        corrected = spectra - baseline(spectra, self.baseline_degree)
        dropped = np.ones(spectra.shape, bool)
        for feature in (corrected, np.gradient(corrected, axis=1)):
            size = np.abs(uniform_filter1d(feature, max(spectra.shape[1] // 50, 1), axis=1))
            dropped &= size <= np.percentile(size, self.percentile, axis=1, keepdims=True)
        return np.hstack([corrected, dropped])


def baseline(spectra: np.ndarray, degree: int) -> np.ndarray:
    """A polynomial under each spectrum: fit, cut the peaks down to the fit, and repeat."""
    basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, spectra.shape[1]), degree))[0]
    cut = spectra.copy()
    for _ in range(30):
        fit = cut @ basis @ basis.T
        np.minimum(cut, fit, out=cut)
    return fit


@partial(jax.jit, static_argnums=0)
def _scores(lags: int, a: Array, b: Array) -> Array:
    """With f and g the indicators of dropped points, ω = 1 - f g, so every masked sum is a matrix product."""
    (x, f), (y, g) = jnp.split(a, 2, axis=1), jnp.split(b, 2, axis=1)
    points = x.shape[1]
    sum_x, sum_y = x.sum(1)[:, None] - (x * f) @ g.T, y.sum(1) - f @ (y * g).T
    square_x, square_y = (x**2).sum(1)[:, None] - (x**2 * f) @ g.T, (y**2).sum(1) - f @ (y**2 * g).T

    def product(lag: Array) -> Array:
        # Σ_t x_t y_{t+τ} (1 - f_t g_t) (1 - f_{t+τ} g_{t+τ}), multiplied out.
        later_y, later_f, later_g = (jnp.roll(v, -lag, axis=1) for v in (y, f, g))
        left = jnp.hstack([x, -x * f, -x * later_f, x * f * later_f])
        return left @ jnp.hstack([later_y, later_y * g, later_y * later_g, later_y * g * later_g]).T

    products = jax.lax.map(product, jnp.arange(-lags, lags + 1))
    variances = (square_x - sum_x**2 / points) * (square_y - sum_y**2 / points)
    correlation = jnp.where(variances > 0, (products - sum_x * sum_y / points) / jnp.sqrt(variances), 0)
    displacement = jnp.sqrt(2 * lags + 1) - jnp.sqrt((correlation**2).sum(0))
    # Identical spectra would score minus infinity. The floors lie far below any two real measurements.
    square = jnp.maximum(square_x + square_y - 2 * products[lags], 1e-8 * (square_x + square_y) + 1e-300)
    return jnp.log(square) / 2 + jnp.log(jnp.maximum(displacement, 1e-8))
