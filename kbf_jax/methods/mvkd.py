"""Aitken and Lucy's (2004) multivariate kernel density ratio, with Morrison's unequal sample sizes.

With m sources, N objects and p features, and x̄_i and S_i the mean and covariance of source i:

    U = Σ (n_i - 1) S_i / (N - m)     C = cov(x̄_i) - Σ S_i / N     H = (4 / ((2p + 1) m))^(2 / (p + 4)) C
    f(y, n) = mean over i of N(y; x̄_i, U / n + H)
    LR = N(ȳ_1 - ȳ_2; 0, U / n_1 + U / n_2) f(ȳ, n_1 + n_2) / (f(ȳ_1, n_1) f(ȳ_2, n_2))

It is computed in logs, in the basis where U = I and C is diagonal.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kbf_jax.batching import bucket, in_chunks, pad
from kbf_jax.errors import InputError
from kbf_jax.kernels.preprocess import dimension, varying
from kbf_jax.kernels.twolevel import principal_axes
from kbf_jax.objects import Objects
from kbf_jax.validation.calibration import soften
from kbf_jax.validation.interface import Fit, Method, Pairs, Raw

_MOST_FEATURES = 100


@dataclass(frozen=True)
class Mvkd(Method):
    name = "mvkd"
    whole_sets = True

    def obstacle(self, population: Objects) -> str | None:
        return None if population.scores is None else "it needs features, and has only a score matrix"

    def fit(self, population: Objects, whole: Objects) -> Fit:
        return _MvkdFit(population, whole)


class _MvkdFit(Fit):
    def __init__(self, population: Objects, whole: Objects) -> None:
        self._population = population
        # Near its limit U is singular in some folds and wild in the rest, so calibration reduces sooner.
        features = varying(whole.values).sum()
        self._crowded = features > min(_MOST_FEATURES, (len(whole) - len(whole.sizes)) // 3)
        self._calibrated = KernelDensity(population, dimension(whole) if self._crowded else None)

    @cached_property
    def _published(self) -> "KernelDensity":
        return KernelDensity(self._population) if self._crowded else self._calibrated

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return list(dict.fromkeys(self._published.notes + self._calibrated.notes))

    def evidence(self, pairs: Pairs) -> np.ndarray:
        return soften(self._calibrated.log_ratios(pairs))[:, None]

    def raw(self, pairs: Pairs, seed: int) -> Raw:
        return Raw(self._published.log_ratios(pairs) / np.log(10), np.zeros(len(pairs.first)))


class KernelDensity:
    """The model of one population.

    Attributes:
        notes: each departure from the published formula that the data made necessary.
    """

    def __init__(self, population: Objects, components: int | None = None) -> None:
        sizes, self.notes = population.sizes, []
        m, df = len(sizes), len(population) - len(sizes)
        self._keep = keep = varying(population.values)
        if m < 2 or df < 1 or not keep.any():
            raise InputError(
                "MVKD needs at least 2 sources that differ, and at least 1 that has two or more objects."
            )
        if not keep.all():
            self.notes.append(f"MVKD left out {(~keep).sum()} features that are constant in the population.")

        x = population.values[:, keep]
        self._centre, self._scale = x.mean(0), np.ptp(x, axis=0)
        self._scale = self._scale * ((x - self._centre) / self._scale).std(0)
        x = (x - self._centre) / self._scale
        limit = min(df, _MOST_FEATURES)
        axes = principal_axes(x, components or limit + 1)
        if components or axes.shape[1] > limit:
            axes = axes[:, : min(components or dimension(population), max(df // 2, 1))]
            self.notes.append(
                f"MVKD used {axes.shape[1]} principal components, as {keep.sum()} features are too many."
            )
        elif axes.shape[1] < keep.sum():
            self.notes.append(
                f"MVKD used the {axes.shape[1]} dimensions that the {keep.sum()} features span."
            )
        axes = axes / (x @ axes).std(0)
        x, p = x @ axes, axes.shape[1]

        means = population.means(x)
        residuals = x - means[population.source]
        within, vectors = np.linalg.eigh(residuals.T @ residuals / df)
        if within[0] < 1e-12:
            self.notes.append("Some features never vary within a source; MVKD gave them a tiny variance.")
        white = vectors / np.sqrt(np.maximum(within, 1e-12))
        means, residuals = means @ white, residuals @ white
        own_covariances = (residuals.T / np.maximum(sizes - 1, 1)[population.source]) @ residuals
        between, rotation = np.linalg.eigh(np.atleast_2d(np.cov(means.T)) - own_covariances / len(x))
        if between[0] < 0:
            self.notes.append(
                "The between-source covariance was indefinite; MVKD set its negative eigenvalues to zero."
            )
        self._basis = axes @ white @ rotation
        self._means = means @ rotation
        self._bandwidth = (4 / ((2 * p + 1) * m)) ** (2 / (p + 4)) * np.maximum(between, 0)

    def log_ratios(self, pairs: Pairs) -> np.ndarray:
        """(P,) natural logs."""
        z = (pairs.values[:, self._keep] - self._centre) / self._scale @ self._basis
        known, trace, (m, n) = z[pairs.known].mean(1), z[pairs.trace].mean(1), pairs.sizes
        first, second, variance = known[pairs.first], trace[pairs.second], 1 / m + 1 / n
        difference = -(((first - second) ** 2).sum(1) / variance + z.shape[1] * np.log(variance)) / 2
        pooled = self._log_density((m * first + n * second) / (m + n), m + n)
        return (
            difference
            + pooled
            - self._log_density(known, m)[pairs.first]
            - self._log_density(trace, n)[pairs.second]
        )

    def _log_density(self, points: np.ndarray, n: int) -> np.ndarray:
        """log f(y, n), but for the powers of 2π, which cancel in the ratio."""
        deviation, m = np.sqrt(1 / n + self._bandwidth), len(self._means)
        width, length = bucket(len(deviation), 4), bucket(m, 32)
        centres = self._means / deviation
        offset = pad(-(centres**2).sum(1) / 2, length, fill=-np.inf)
        mixture = partial(_log_mixture, *jax.device_put((pad(centres, length, width), offset)))
        return (
            in_chunks(mixture, pad(points / deviation, len(points), width), 512)
            - np.log(deviation).sum()
            - np.log(m)
        )


@jax.jit
def _log_mixture(centres: Array, offset: Array, points: Array) -> Array:
    return jax.nn.logsumexp(points @ centres.T + offset, axis=1) - jnp.sum(points**2, axis=1) / 2
