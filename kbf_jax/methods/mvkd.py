"""Aitken and Lucy's (2004) multivariate kernel density ratio, with Morrison's unequal sample sizes.

With m sources, N objects and p features, and x̄_i and S_i the mean and covariance of source i:

    U = Σ (n_i - 1) S_i / (N - m)     C = cov(x̄_i) - Σ S_i / N     H = (4 / ((2p + 1) m))^(2 / (p + 4)) C
    f(y, n) = mean over i of N(y; x̄_i, U / n + H)
    LR = N(ȳ_1 - ȳ_2; 0, U / n_1 + U / n_2) f(ȳ, n_1 + n_2) / (f(ȳ_1, n_1) f(ȳ_2, n_2))

It is computed in logs, in the basis where U = I and C is diagonal.
"""

from dataclasses import dataclass

import numpy as np

from kbf_jax.batching import log_sum_exp, over_rows
from kbf_jax.errors import InputError
from kbf_jax.kernels.pairwise import Array
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Chain, Columns, Scale, Transform
from kbf_jax.preprocess.whitening import Projection, diagonalise, dimension, principal_axes
from kbf_jax.recipe import DEFAULT_RECIPE, Recipe
from kbf_jax.schema import varying
from kbf_jax.validation.interface import Fit, Member, Method, Pairs, Raw, soften

_LEAST_WITHIN = 1e-12  # of a direction's total variance
_UNDERFLOW = 1e-250
_POINTS_AT_A_TIME = 128


@dataclass(frozen=True)
class Mvkd(Method):
    name = "mvkd"
    whole_sets = True
    borrows = True
    uses_jax = False

    def obstacle(self, population: Objects) -> str | None:
        return None if population.scores is None else "it needs features, and has only a score matrix"

    def fit(self, population: Objects, whole: Objects) -> "MvkdFit":
        recipe, replicates = self.recipe, len(whole) - len(whole.sizes)
        # Near its limit U is singular in some folds and wild in the rest, so calibration reduces sooner.
        room = min(recipe.most_features, replicates // recipe.replicates_per_component)
        published = KernelDensity.of(population, recipe)
        crowded = varying(whole.values).sum() > room
        calibrated = KernelDensity.of(population, recipe, dimension(whole, recipe)) if crowded else published
        return MvkdFit(published, calibrated, recipe.soften_knee)


@dataclass(frozen=True, eq=False)
class MvkdFit(Fit):
    published: "KernelDensity"
    calibrated: "KernelDensity"
    knee: float

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self.published.notes + self.calibrated.notes))

    @property
    def members(self) -> list[Member]:
        return [Member("mvkd", "Aitken and Lucy's kernel density ratio.")]

    def evidence(self, pairs: Pairs) -> np.ndarray:
        return soften(self.calibrated.log_ratios(pairs), self.knee)[:, None]

    def raw(self, pairs: Pairs, seed: int) -> Raw:
        return Raw(self.published.log_ratios(pairs) / np.log(10), np.zeros(len(pairs.first)))


@dataclass(frozen=True, eq=False)
class KernelDensity:
    """The model of one population.

    Attributes:
        transform: to the basis where U = I and C is diagonal.
        means, bandwidth: the x̄_i and the diagonal of H, in that basis.
        notes: each departure from the published formula that the data made necessary.
    """

    transform: Transform
    means: np.ndarray
    bandwidth: np.ndarray
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, population: Objects, recipe: Recipe = DEFAULT_RECIPE, components: int | None = None
    ) -> "KernelDensity":
        sizes, relevant = population.sizes, population.relevant_sources
        m, df = int(relevant.sum()), len(population) - len(sizes)
        if m < 2 or df < 1 or not varying(population.values).any():
            raise InputError(
                "MVKD needs at least 2 sources that differ, and at least 1 that has two or more objects."
            )
        reduce, notes = _reduction(population, recipe, components)
        x = reduce(population.values)
        p, means = x.shape[1], population.means(x)
        residuals = x - means[population.source]

        variances, vectors = np.linalg.eigh(residuals.T @ residuals / df)
        if variances[0] < _LEAST_WITHIN:
            notes.append("Some features never vary within a source; MVKD gave them a tiny variance.")
        means, residuals = means[relevant] @ vectors, residuals @ vectors
        own_covariances = (residuals.T / np.maximum(sizes - 1, 1)[population.source]) @ residuals
        between, axes = diagonalise(
            np.diag(np.maximum(variances, _LEAST_WITHIN)),
            np.atleast_2d(np.cov(means.T)) - own_covariances / len(x),
        )
        if between[-1] < 0:
            notes.append(
                "The between-source covariance was indefinite; MVKD set its negative eigenvalues to zero."
            )
        bandwidth = (4 / ((2 * p + 1) * m)) ** (2 / (p + 4)) * np.maximum(between, 0)
        return cls(
            Chain((reduce, Projection(np.zeros(p), vectors @ axes))), means @ axes, bandwidth, tuple(notes)
        )

    def log_ratios(self, pairs: Pairs) -> np.ndarray:
        """(P,) natural logs."""
        z, (m, n) = self.transform(pairs.values), pairs.credited
        known, trace = z[pairs.known].mean(1), z[pairs.trace].mean(1)
        gap, variance = known[pairs.first] - trace[pairs.second], 1 / m + 1 / n
        difference = -(np.vecdot(gap, gap) / variance + z.shape[1] * np.log(variance)) / 2
        apart = self._log_density(known, m)[pairs.first] + self._log_density(trace, n)[pairs.second]
        return difference + self._log_density_pooled(known, trace, pairs) - apart

    def _log_density(self, points: np.ndarray, n: int) -> np.ndarray:
        """log f(y, n), but for the powers of 2π, which cancel in the ratio."""
        deviation = np.sqrt(1 / n + self.bandwidth)
        mixture = over_rows(_log_mixture, (self.means / deviation,), (points / deviation,), _POINTS_AT_A_TIME)
        return mixture - np.log(deviation).sum() - np.log(len(self.means))

    def _log_density_pooled(self, known: np.ndarray, trace: np.ndarray, pairs: Pairs) -> np.ndarray:
        """The same at each pair's pooled mean a y₁ + b y₂, where a + b = 1.

        For any c, |a y₁ + b y₂ - c|² = a |y₁ - c|² + b |y₂ - c|² - a b |y₁ - y₂|². So the sums over the
        sources, for all the pairs, are one matrix product.
        """
        m, n = pairs.credited
        a, b, deviation = m / (m + n), n / (m + n), np.sqrt(1 / (m + n) + self.bandwidth)
        centres, y1, y2 = self.means / deviation, known / deviation, trace / deviation
        left, right = a * _exponents(centres, y1), b * _exponents(centres, y2)
        left_top, right_top = left.max(0), right.max(0)
        sums = (np.exp(left - left_top).T @ np.exp(right - right_top))[pairs.first, pairs.second]
        gap = y1[pairs.first] - y2[pairs.second]
        scale = left_top[pairs.first] + right_top[pairs.second] + a * b * np.vecdot(gap, gap) / 2
        result = np.log(np.maximum(sums, _UNDERFLOW)) + scale - np.log(deviation).sum() - np.log(len(centres))
        if (lost := sums < _UNDERFLOW).any():  # sets so far apart that no source is near both
            pooled = a * known[pairs.first[lost]] + b * trace[pairs.second[lost]]
            result[lost] = self._log_density(pooled, m + n)
        return result


def _exponents(centres: Array, points: Array) -> Array:
    """(centres, points) minus half of each squared distance."""
    xp = points.__array_namespace__()
    return centres @ points.T - xp.vecdot(centres, centres)[:, None] / 2 - xp.vecdot(points, points) / 2


def _log_mixture(centres: Array, points: Array) -> Array:
    return log_sum_exp(_exponents(centres, points))


def _reduction(population: Objects, recipe: Recipe, components: int | None) -> tuple[Transform, list[str]]:
    """A map to uncorrelated coordinates of unit variance, no more than U can support; and notes on it."""
    columns, notes = Columns(varying(population.values)), []
    if not columns.keep.all():
        notes.append(f"MVKD left out {(~columns.keep).sum()} features that are constant in the population.")
    x = columns(population.values)
    centre, extent, features = x.mean(0), np.ptp(x, axis=0), x.shape[1]
    scale = Scale(centre, extent * ((x - centre) / extent).std(0))
    x, df = scale(x), len(population) - len(population.sizes)
    limit = min(df, recipe.most_features)
    axes = principal_axes(x, components or limit + 1)
    if components or axes.shape[1] > limit:
        axes = axes[:, : min(components or dimension(population, recipe), max(df // 2, 1))]
        notes.append(f"MVKD used {axes.shape[1]} principal components, as {features} features are too many.")
    elif axes.shape[1] < features:
        notes.append(f"MVKD used the {axes.shape[1]} dimensions that the {features} features span.")
    return Chain((columns, scale, Projection(np.zeros(features), axes / (x @ axes).std(0)))), notes
