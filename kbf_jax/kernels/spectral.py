"""The dissertation's kernel for spectra, equation (10.1)."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.batching import namespace, square_root
from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Kernel, Scorer
from kbf_jax.kernels.lagged_products import lagged_products
from kbf_jax.kernels.pairwise import Array, tiled
from kbf_jax.objects import Objects

_AT_A_TIME = 32  # spectra, whose baselines then stay in the processor's cache
WINDOWS = 50  # the mask's moving average is this many times narrower than the spectrum
_BASELINE_ROUNDS = 30
FLOOR = 1e-8  # identical spectra would score minus infinity; this lies far below any two real measurements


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
        self.require_long_spectra(reference)
        return Scorer(Masked(self.baseline_degree, self.percentile), LaggedScores(self.lags))

    def require_long_spectra(self, reference: Objects) -> None:
        least = 2 * (self.lags + self.baseline_degree + 2)
        if (points := reference.values.shape[1]) < least:
            raise InputError(f"The spectral kernel needs spectra of at least {least} points, not {points}.")


@dataclass(frozen=True)
class Masked:
    """Maps spectra to (n, 2p): each corrected spectrum, then the indicators of the points that it would drop."""

    baseline_degree: int
    percentile: float

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        xp, corrected = namespace(spectra), spectra - baseline(spectra, self.baseline_degree)
        width, dropped = max(spectra.shape[1] // WINDOWS, 1), True
        for feature in (corrected, xp.gradient(corrected, axis=1)):
            mirrored = xp.pad(feature, ((0, 0), (width // 2, (width - 1) // 2)), mode="symmetric")
            size = xp.abs(moving_average(mirrored, width))
            dropped &= size <= xp.percentile(size, self.percentile, axis=1, keepdims=True)
        return xp.hstack([corrected, dropped])


@dataclass(frozen=True)
class LaggedScores:
    lags: int

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return tiled(_scores, self.lags, a, b, slow=True)


def moving_average(rows: Array, width: int) -> Array:
    """(n, p - width + 1) the mean of every run of that many points."""
    xp = namespace(rows)
    sums = xp.cumulative_sum(rows, axis=1, include_initial=True)
    return (sums[:, width:] - sums[:, :-width]) / width


def baseline(spectra: Array, degree: int) -> Array:
    """A polynomial under each spectrum: fit, cut the peaks down to the fit, and repeat."""
    xp = namespace(spectra)
    basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, spectra.shape[1]), degree))[0]

    def under(cut: Array) -> Array:
        for _ in range(_BASELINE_ROUNDS):
            fit = cut @ basis @ basis.T
            cut = xp.minimum(cut, fit)
        return fit

    step = _AT_A_TIME if xp is np else len(spectra)
    return xp.concat([under(spectra[start : start + step]) for start in range(0, len(spectra), step)])


def _scores(lags: int, a: Array, b: Array) -> Array:
    """With f and g the indicators of dropped points, ω = 1 - f g, so every masked sum is a matrix product."""
    xp, points = namespace(a, b), a.shape[1] // 2
    x, f, y, g = a[:, :points], a[:, points:], b[:, :points], b[:, points:]
    sum_x, sum_y = x.sum(1)[:, None] - (x * f) @ g.T, y.sum(1) - f @ (y * g).T
    square_x, square_y = (x**2).sum(1)[:, None] - (x**2 * f) @ g.T, (y**2).sum(1) - f @ (y**2 * g).T
    products = lagged_products(x, f, y, g, lags)

    variances = (square_x - sum_x**2 / points) * (square_y - sum_y**2 / points)
    covariances = products - sum_x * sum_y / points
    squared_correlations = xp.einsum("lnm,lnm->nm", covariances, covariances) / xp.where(
        variances > 0, variances, xp.inf
    )
    displacement = (2 * lags + 1) ** 0.5 - square_root(squared_correlations)
    square = xp.maximum(square_x + square_y - 2 * products[lags], FLOOR * (square_x + square_y) + 1e-300)
    return xp.log(square) / 2 + xp.log(xp.maximum(displacement, FLOOR))
