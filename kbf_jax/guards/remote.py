"""A set that lies far from every source of the population."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.guards.geometry import Geometry, Located
from kbf_jax.kernels.pairwise import nearest_distances, smallest
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Transform, derivative, discriminant, power
from kbf_jax.preprocess.whitening import Projection, principal_components
from kbf_jax.recipe import Recipe
from kbf_jax.schema import FEATURES, SPECTRUM

FOREIGN = (
    "A set lies far outside all that was validated. Check that its units, its instrument and its material are "
    "those of the population."
)
FAR = "A set lies further from the population than nearly all its sources do, so the validation hardly covers it."
EDGE = (
    "A set lies at the edge of the population, where few cases validate its rarity, so the support was limited "
    "toward what the closeness of the two sets gives by itself."
)

# Floors, below which a measure's logarithm would follow rounding.
_LEAST_COSINE, _LEAST_REMAINDER, _LEAST_OFFSET = 1e-3, 1e-5, 0.01


@dataclass(frozen=True, eq=False)
class Shapes:
    """The slopes of the population's spectra, which show a foreign material or instrument."""

    slope: Transform
    sources: np.ndarray  # (r, p) those of the sources' means
    components: Projection
    discriminant: Transform  # of spectra, to coordinates in which a source's slopes scatter equally

    @classmethod
    def of(cls, population: Objects, k: int, recipe: Recipe) -> "Shapes":
        slope = derivative(population, recipe)
        components = principal_components(slope(population.values), recipe.shape_components * k)
        return cls(
            slope, slope(population.means(population.values)), components, discriminant(population, recipe)
        )

    def __call__(self, spectra: np.ndarray, nearest: int) -> tuple[np.ndarray, np.ndarray]:
        """The tangents of each one's angles to the nearest sources, and (S,) what the components leave of it."""
        slopes = self.slope(spectra)
        cosine = np.clip(-smallest(-slopes @ self.sources.T, nearest), _LEAST_COSINE, 1)
        remainder = self.components.remainder(slopes - self.components.centre)
        return np.sqrt(cosine**-2 - 1), np.linalg.norm(remainder, axis=1) + _LEAST_REMAINDER


@dataclass(frozen=True, eq=False)
class Levels:
    """The features on the scale that evens out their noise, on which values that are far too small show too."""

    power: Transform
    sources: np.ndarray  # (r, p) means

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Levels":
        transform = power(population, recipe)
        return cls(transform, transform(population.means(population.values)))

    def __call__(self, values: np.ndarray, nearest: int) -> tuple[np.ndarray, np.ndarray]:
        """Each set's distances to the nearest sources, and (S,) its typical feature's offset from the centre."""
        rows = self.power(values)
        return nearest_distances(rows, self.sources, nearest), _typical_offset(rows)


@dataclass(frozen=True, eq=False)
class Remoteness:
    """Measures of how far a set is from the population.

    They are its distance to the nearest sources, in within-source units and in plain ones, and its typical
    feature's offset from the centre. Spectra and features each have two more, in a view of their own.
    """

    nearest: int
    centre: np.ndarray  # (q,) the median of the sources' means
    own_view: Shapes | Levels | None

    @classmethod
    def of(cls, population: Objects, geometry: Geometry, k: int, recipe: Recipe) -> "Remoteness":
        own_view: Shapes | Levels | None = None
        if population.kind == SPECTRUM:
            own_view = Shapes.of(population, k, recipe)
        elif population.kind == FEATURES:
            own_view = Levels.of(population, recipe)
        return cls(recipe.nearest_sources, np.median(geometry.means, axis=0), own_view)

    def __call__(self, sets: Located, geometry: Geometry) -> np.ndarray:
        """(S, 3 or 5)"""
        measures = [
            nearest_distances(sets.place, geometry.places, self.nearest).mean(1),
            nearest_distances(sets.mean, geometry.means, self.nearest).mean(1),
            _typical_offset(sets.mean - self.centre),
        ]
        if self.own_view is not None:
            to_sources, overall = self.own_view(sets.values, self.nearest)
            measures += [to_sources.mean(1), overall]
        return np.column_stack(measures)


def _typical_offset(centred: np.ndarray) -> np.ndarray:
    return np.median(np.abs(centred), axis=1) + _LEAST_OFFSET
