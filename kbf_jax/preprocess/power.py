"""A power of each feature that makes its variation within a source independent of its level.

Noise that is a share of the level gives nearly the logarithm, counting noise gives the square root, and constant
noise leaves the feature as it is. So concentrations and their logarithms end on much the same scale.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from kbf_jax.batching import namespace
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe

_LOGARITHM = 0.01  # a power that is as good as the logarithm


@dataclass(frozen=True, eq=False)
class BoxCox:
    """(u^λ - 1) / λ, of u = (x + shift) / unit. Below `least` it goes on along its tangent."""

    powers: np.ndarray  # (p,) λ
    shift: np.ndarray
    unit: np.ndarray
    least: np.ndarray

    @classmethod
    def fit(cls, reference: Objects, recipe: Recipe) -> "BoxCox":
        """A feature that is ever negative keeps the power 1."""
        x = reference.values
        smallest = np.where(x > 0, x, np.inf).min(0)
        usable = (x.min(0) >= 0) & np.isfinite(smallest)
        # A zero counts as lying one smallest value below that value.
        shift = np.where(usable, smallest, 1) * np.where(x.min(0) > 0, recipe.power_shift, 1)
        unit = np.abs(x).max(0) + ~x.any(0)
        some = reference.take(reference.source % ceil(len(x) / (2 * recipe.sample_size)) == 0)
        slopes = _noise_slopes(some, shift, unit, usable, recipe)
        powers = np.where(usable, np.clip(1 - slopes, _LOGARITHM, 1), 1)
        return cls(powers, shift * usable, unit, np.where(usable, shift / unit, 1))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        xp, u = namespace(values), (values + self.shift) / self.unit
        below = xp.minimum(u - self.least, 0) * self.least ** (self.powers - 1)
        return xp.where(
            self.powers < 1, (xp.maximum(u, self.least) ** self.powers - 1) / self.powers + below, u
        )

    def inverse(self, rows: np.ndarray) -> np.ndarray:
        """The values that give those rows."""
        u, curved = rows.copy(), self.powers < 1
        powers, least = self.powers[curved], self.least[curved]
        turn = (least**powers - 1) / powers
        below = np.minimum(rows[:, curved] - turn, 0) / least ** (powers - 1)
        u[:, curved] = (1 + powers * np.maximum(rows[:, curved], turn)) ** (1 / powers) + below
        return u * self.unit - self.shift


def _noise_slopes(
    reference: Objects, shift: np.ndarray, unit: np.ndarray, usable: np.ndarray, recipe: Recipe
) -> np.ndarray:
    """(p,) the regression of the sources' log deviation on their log mean.

    A feature whose level hardly varies cannot show its slope, so each is pulled toward that of all the features.
    """
    x = (reference.values + shift) / unit
    means = reference.means(x)
    variances = reference.means((x - means[reference.source]) ** 2)
    counted = usable & (variances > (1e-10 * means) ** 2)
    count = np.maximum(counted.sum(0), 1)

    def centred_log(values: np.ndarray) -> np.ndarray:
        logs = np.log(np.where(counted, values, 1))
        return (logs - logs.sum(0) / count) * counted

    level, noise = centred_log(means), centred_log(variances) / 2
    squares, products = (level**2).sum(0), (level * noise).sum(0)
    shared = products.sum() / (squares.sum() + 1e-9)
    pull = ((noise - shared * level) ** 2).sum(0) / count / recipe.power_variance + 1e-9
    return (products + pull * shared) / (squares + pull)
