"""A set that lies far from every source of the population."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.guards.geometry import Geometry, Located
from kbf_jax.kernels.pairwise import nearest_distances, smallest
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Transform, derivative, discriminant, gaussian_filter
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
    broadening: Transform  # of slopes
    roughness_floor: float

    @classmethod
    def of(cls, population: Objects, k: int, recipe: Recipe) -> "Shapes":
        slope = derivative(population, recipe)
        slopes = slope(population.values)
        broadening = gaussian_filter(max(slopes.shape[1] * recipe.slope_width, recipe.least_slope_width))
        usual_roughness = np.median(np.linalg.norm(slopes - broadening(slopes), axis=1))
        return cls(
            slope=slope,
            sources=slope(population.means(population.values)),
            components=principal_components(slopes, recipe.shape_components * k),
            discriminant=discriminant(population, recipe),
            broadening=broadening,
            roughness_floor=float(recipe.roughness_floor * usual_roughness + _LEAST_REMAINDER),
        )

    def __call__(self, spectra: np.ndarray, nearest: int) -> list[np.ndarray]:
        """(S,) each: the mean tangent of its angles to the nearest sources; what the components leave; its roughness.

        Curves that have nothing in common, such as striations, are all far from each other. Only their roughness
        then shows a pattern that an instrument has added to both sets.
        """
        slopes = self.slope(spectra)
        cosine = np.clip(-smallest(-slopes @ self.sources.T, nearest), _LEAST_COSINE, 1)
        remainder = self.components.remainder(slopes - self.components.centre)
        return [
            np.sqrt(cosine**-2 - 1).mean(1),
            np.linalg.norm(remainder, axis=1) + _LEAST_REMAINDER,
            np.hypot(np.linalg.norm(slopes - self.broadening(slopes), axis=1), self.roughness_floor),
        ]


@dataclass(frozen=True, eq=False)
class Level:
    """The mean of a set's standardised features. A gain or a background moves all of them one way, each a little."""

    centre: float
    floor: float

    @classmethod
    def of(cls, population: Objects, geometry: Geometry, recipe: Recipe) -> "Level":
        levels = geometry.space(population.values).mean(1)
        return cls(float(levels.mean()), float(recipe.level_floor * levels.std() + _LEAST_OFFSET))

    def __call__(self, sets: Located) -> np.ndarray:
        return np.hypot(sets.mean.mean(1) - self.centre, self.floor)


@dataclass(frozen=True, eq=False)
class Remoteness:
    """Measures of how far a set is from the population.

    They are its distance to the nearest sources, in within-source units and in plain ones, and its typical
    feature's offset from the centre. Separate features also have their level, and spectra their shapes.
    """

    nearest: int
    centre: np.ndarray  # (q,) the median of the sources' means
    level: Level | None
    shapes: Shapes | None

    @classmethod
    def of(cls, population: Objects, geometry: Geometry, k: int, recipe: Recipe) -> "Remoteness":
        shapes = Shapes.of(population, k, recipe) if population.kind == SPECTRUM else None
        level = Level.of(population, geometry, recipe) if population.kind == FEATURES else None
        return cls(recipe.nearest_sources, np.median(geometry.means, axis=0), level, shapes)

    def __call__(self, sets: Located, geometry: Geometry) -> np.ndarray:
        """(S, measures)"""
        measures = [
            nearest_distances(sets.place, geometry.places, self.nearest).mean(1),
            nearest_distances(sets.mean, geometry.means, self.nearest).mean(1),
            np.median(np.abs(sets.mean - self.centre), axis=1) + _LEAST_OFFSET,
        ]
        if self.level is not None:
            measures.append(self.level(sets))
        if self.shapes is not None:
            measures += self.shapes(sets.values, self.nearest)
        return np.column_stack(measures)
