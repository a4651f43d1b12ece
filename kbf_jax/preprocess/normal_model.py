"""A plain two-level normal model of few features: what an object lacks, and what the features that it has are worth."""

from dataclasses import dataclass
from math import lgamma

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.power import BoxCox
from kbf_jax.preprocess.whitening import two_level
from kbf_jax.recipe import Recipe
from kbf_jax.schema import varying

_CELLS_AT_A_TIME = 2**22


@dataclass(frozen=True, eq=False)
class NormalModel:
    """Errors of measurement go together: where an object is high in most features, it is in the others too.

    Attributes:
        centre, noise: of each feature after its power. The noise is infinite for one that has none.
        within, between: the covariances within and between sources, in those units.
        low, high: the population's range, in those units.
        tail_df: the degrees of freedom of a difference within a source.
    """

    power: BoxCox
    centre: np.ndarray
    noise: np.ndarray
    within: np.ndarray
    between: np.ndarray
    low: np.ndarray
    high: np.ndarray
    tail_df: float

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "NormalModel | None":
        """None if no feature varies within a source."""
        power = BoxCox.fit(population, recipe)
        x, df = power(population.values), len(population) - len(population.sizes)
        noise = np.sqrt(((x - population.means(x)[population.source]) ** 2).sum(0) / df)
        if not (noisy := varying(population.values) & (noise > 1e-12)).any():
            return None
        noise, centre = np.where(noisy, noise, np.inf), x.mean(0)
        z, within, between = (x - centre) / noise, np.eye(len(noise)), np.eye(len(noise))
        level = two_level(z[:, noisy], population, recipe)
        back = np.linalg.inv(level.axes)
        within[np.ix_(noisy, noisy)], between[np.ix_(noisy, noisy)] = (
            back.T @ back,
            back.T * level.between @ back,
        )
        return cls(power, centre, noise, within, between, z.min(0), z.max(0), recipe.spread_tail_df)

    def standardised(self, values: np.ndarray) -> np.ndarray:
        return (self.power(values) - self.centre) / self.noise

    def expected(self, rows: np.ndarray, others: np.ndarray, lacking: np.ndarray) -> np.ndarray:
        """(n, p) the other's values, moved as the model expects from how the rest of the row differs."""
        theirs, precision = self.standardised(others), np.linalg.inv(self.within)
        gaps = np.where(lacking, 0, self.standardised(rows) - theirs)
        patterns, pattern_of = np.unique(lacking, axis=0, return_inverse=True)
        for number, own in enumerate(patterns):
            chosen = np.flatnonzero(pattern_of.ravel() == number)
            slopes = np.linalg.solve(precision[np.ix_(own, own)], precision[own])
            gaps[np.ix_(chosen, own)] = -gaps[chosen] @ slopes.T
        # Objects of two sources differ by far more than noise, and must not be carried out of range by that.
        moved = np.clip(theirs + gaps, np.minimum(self.low, theirs), np.maximum(self.high, theirs))
        return self.power.inverse(self.power(others) + (moved - theirs) * np.nan_to_num(self.noise, posinf=0))

    def log_factors(
        self, known: np.ndarray, trace: np.ndarray, sizes: tuple[int, int], precision: np.ndarray
    ) -> np.ndarray:
        """(P,) in nats, for (P, p) standardised means k and t of sets of m and n objects:

            T(k - t; W/m + W/n) N(pooled; B + W/(m + n)) / (N(k; B + W/m) N(t; B + W/n))

        in the features that have any precision. T has heavy tails, so that one uneven reading costs little. Each
        difference was shrunk by the root of its precision, which is the Jacobian.
        """
        (m, n), measured = sizes, (precision > 0) & np.isfinite(self.noise)
        count, df = measured.sum(1), self.tail_df
        squares, log_determinant = _quadratic(known - trace, self.within * (1 / m + 1 / n), measured)
        constants = np.array(
            [lgamma((df + p) / 2) - lgamma(df / 2) - p / 2 * np.log(df / 2) for p in count.tolist()]
        )
        total = constants - log_determinant / 2 - (df + count) / 2 * np.log1p(squares / df)
        for sign, mean, size in (
            (1, (m * known + n * trace) / (m + n), m + n),
            (-1, known, m),
            (-1, trace, n),
        ):
            total -= sign * _quadratic(mean, self.between + self.within / size, measured).sum(0) / 2
        return total + np.log(np.where(measured, precision, 1)).sum(1) / 2


def _quadratic(rows: np.ndarray, covariance: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """(2, P) xᵀ Σ⁻¹ x and log det Σ, in each row's measured features."""
    result, step = np.empty((2, len(rows))), max(_CELLS_AT_A_TIME // covariance.size, 1)
    for start in range(0, len(rows), step):
        own = slice(start, start + step)
        x = (rows[own] * measured[own])[..., None]
        each = np.where(measured[own, :, None] & measured[own, None, :], covariance, np.eye(len(covariance)))
        result[:, own] = (x * np.linalg.solve(each, x)).sum((1, 2)), np.linalg.slogdet(each)[1]
    return result
