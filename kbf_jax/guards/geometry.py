"""Where sets lie, against the population's sources."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Transform
from kbf_jax.preprocess.whitening import Projection, TwoLevel, principal_components, two_level
from kbf_jax.recipe import Recipe
from kbf_jax.validation.space import common_space


class Located(NamedTuple):
    """S sets of one size."""

    size: int
    values: np.ndarray  # (S, p) their means, as measured
    mean: np.ndarray  # (S, q) in standardised features
    place: np.ndarray  # (S, k) in whitened components
    outside: np.ndarray  # (S, q) what the components leave of the mean, in units of a replicate's remainder
    squares: np.ndarray  # (S,) of the objects' places about their set's


@dataclass(frozen=True, eq=False)
class Geometry:
    """Standardised features, their principal components, and the sources' places among them."""

    space: Transform
    components: Projection
    level: TwoLevel
    outside_unit: float
    means: np.ndarray  # (r, q) of the sources
    places: np.ndarray  # (r, k)

    @classmethod
    def of(cls, population: Objects, k: int, recipe: Recipe) -> "Geometry":
        space, rows, _ = common_space(population, recipe)
        components = principal_components(rows, k)
        level, means = two_level(components(rows), population, recipe), population.means(rows)
        within = rows - means[population.source]
        unit = (
            np.linalg.norm(components.remainder(within), axis=1).mean()
            + recipe.least_outside_share * np.abs(within).mean()
        )
        return cls(space, components, level, float(unit), means, level(components(means)))

    def locate(self, values: np.ndarray, sets: np.ndarray) -> Located:
        """Of (S, n) sets of rows of `values`."""
        used, members = np.unique(sets, return_inverse=True)
        rows = self.space(values[used])
        mean, places = rows[members].mean(1), self.level(self.components(rows))[members]
        outside = self.components.remainder(mean - self.components.centre) / self.outside_unit
        size = sets.shape[1]
        return Located(size, values[sets].mean(1), mean, places.mean(1), outside, places.var(1).sum(1) * size)
