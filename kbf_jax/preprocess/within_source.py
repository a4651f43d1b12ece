"""What an object lacks, as it would be if it shared its source with another."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.power import BoxCox
from kbf_jax.recipe import Recipe
from kbf_jax.schema import varying

_RIDGE = 1e-3  # of the within-source correlations


@dataclass(frozen=True, eq=False)
class WithinSource:
    """Errors of measurement go together: where an object is high in most features, it is in the others too.

    Attributes:
        noise, precision: each feature's deviation within a source, after its power, and the inverse correlations.
        low, high: the population's range, on that scale.
    """

    power: BoxCox
    noise: np.ndarray
    precision: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "WithinSource":
        power = BoxCox.fit(population, recipe)
        x, df = power(population.values), len(population) - len(population.sizes)
        residuals = (x - population.means(x)[population.source]) * varying(population.values)
        noise = np.sqrt((residuals**2).sum(0) / df)
        noise[noise < 1e-12] = np.inf
        p, z = len(noise), residuals / noise
        shrinkage = p / (p + recipe.shrinkage_crowding * df) + _RIDGE
        precision = np.linalg.inv((1 - shrinkage) * z.T @ z / df + shrinkage * np.eye(p))
        return cls(power, noise, precision, x.min(0), x.max(0))

    def __call__(self, rows: np.ndarray, others: np.ndarray, lacking: np.ndarray) -> np.ndarray:
        """(n, p) the other's values, moved as the normal model expects from how the rest of the row differs."""
        theirs = self.power(others)
        gaps = np.where(lacking, 0, (self.power(rows) - theirs) / self.noise)
        patterns, pattern_of = np.unique(lacking, axis=0, return_inverse=True)
        for number, own in enumerate(patterns):
            chosen = np.flatnonzero(pattern_of.ravel() == number)
            slopes = np.linalg.solve(self.precision[np.ix_(own, own)], self.precision[own])
            gaps[np.ix_(chosen, own)] = -gaps[chosen] @ slopes.T
        moved = theirs + gaps * np.nan_to_num(self.noise, posinf=0)
        # Objects of two sources differ by far more than noise, and must not be carried out of range by that.
        return self.power.inverse(np.clip(moved, np.minimum(self.low, theirs), np.maximum(self.high, theirs)))
