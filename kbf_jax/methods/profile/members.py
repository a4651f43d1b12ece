"""The members of the profile model. Each maps the objects of some pairs, in one view, to a column of evidence.

docs/profile.md gives their formulas, and models/profile.py computes them as they read.
"""

from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np

from kbf_jax.kernels.pairwise import distances, nearest_distances, smallest
from kbf_jax.methods.profile.clusters import Clusters
from kbf_jax.methods.profile.source_directions import SourceDirections
from kbf_jax.methods.profile.spread import SpreadModel
from kbf_jax.objects import Objects
from kbf_jax.preprocess.whitening import Projection, TwoLevel, coarse, two_level
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Pairs, soften


class Coordinates(NamedTuple):
    """Objects in one view."""

    rows: np.ndarray  # (n, q)
    damped: np.ndarray  # (n, q) centred, with the main directions of within-source variation shrunk
    components: np.ndarray  # (n, k) the leading principal components of those


@dataclass(frozen=True, eq=False)
class Whitened:
    """The spread model, in whitened coordinates that are made from some of the leading components."""

    level: TwoLevel
    model: SpreadModel

    @classmethod
    def fit(cls, components: np.ndarray, population: Objects, recipe: Recipe) -> "Whitened":
        level = two_level(components, population, recipe)
        return cls(level, SpreadModel.fit(level(components), level.between, population, recipe))

    @property
    def spread(self) -> float:
        """The usual v."""
        return float(np.median(self.model.spreads))

    def __call__(self, objects: Coordinates) -> np.ndarray:
        return self.level(objects.components[:, : len(self.level.centre)])


@dataclass(frozen=True, eq=False)
class Main:
    """The two-level factor with the sets' own spreads, less the crowding of the population where they lie."""

    whitened: Whitened
    clusters: Clusters
    knee: float

    @classmethod
    def fit(cls, whitened: Whitened, objects: Coordinates, population: Objects, recipe: Recipe) -> "Main":
        between, spread = whitened.level.between, whitened.spread
        clusters = Clusters.fit(whitened(objects), between, spread, population, recipe)
        return cls(whitened, clusters, recipe.soften_knee)

    def __call__(self, objects: Coordinates, pairs: Pairs) -> np.ndarray:
        z, (m, n) = self.whitened(objects), pairs.credited
        at_known = self.clusters.log_crowding(z[pairs.known].mean(1), m)[pairs.first]
        at_trace = self.clusters.log_crowding(z[pairs.trace].mean(1), n)[pairs.second]
        normal = self.whitened.model.log_factors(z, pairs, own_spreads=True)
        return soften(normal - (at_known + at_trace) / 2, self.knee)


@dataclass(frozen=True, eq=False)
class Broad:
    """The two-level factor of the sets' means alone, in few components, which a small population pins down."""

    whitened: Whitened
    knee: float

    def __call__(self, objects: Coordinates, pairs: Pairs) -> np.ndarray:
        factors = self.whitened.model.log_factors(self.whitened(objects), pairs, own_spreads=False)
        return soften(factors, self.knee)


@dataclass(frozen=True, eq=False)
class Ratio:
    """Minus the log of the sets' squared distance over their own scatter, in all the damped features."""

    scatter: float  # of an object about its source, in the population
    floor: float

    def __call__(self, objects: Coordinates, pairs: Pairs) -> np.ndarray:
        return -np.log(self.floor + variance_ratio(objects.damped, pairs, self.scatter))


def variance_ratio(rows: np.ndarray, pairs: Pairs, scatter: float) -> np.ndarray:
    """(P,) d² / (s² (1/m + 1/n)), which is about 1 for sets of one source.

    d is the distance of the sets' means. s² is their pooled variance, in which the population's `scatter` counts as
    one more object.
    """
    (m, n), (own_m, own_n), means = pairs.credited, pairs.sizes, pairs.means(rows)
    of_known, of_trace = variances(rows, pairs, means)
    squares = (own_m - 1) * of_known[pairs.first] + (own_n - 1) * of_trace[pairs.second]
    pooled = (squares / max(own_m + own_n - 2, 1) * (m + n - 2) + scatter**2) / (m + n - 1)
    return distances(*means)[pairs.first, pairs.second] ** 2 / (pooled * (1 / m + 1 / n))


def variances(rows: np.ndarray, pairs: Pairs, means: tuple[np.ndarray, np.ndarray]) -> list[np.ndarray]:
    """Those of the known sets' objects and of the trace sets', summed over the features; 0 for one object."""
    return [
        np.maximum(squares - np.vecdot(mean, mean), 0) * size / max(size - 1, 1)
        for squares, mean, size in zip(pairs.means(np.vecdot(rows, rows)), means, pairs.sizes, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Closest:
    """Minus the log distance of the closest known and trace objects, which one stray object cannot spoil."""

    projection: Projection  # of the components; the objects of a source lie about 1 from its mean
    floor: float

    @classmethod
    def fit(cls, level: TwoLevel, recipe: Recipe) -> "Closest":
        damped = level.damped()
        return cls(Projection(damped.centre, damped.axes / level.scatter), recipe.closest_floor)

    def __call__(self, objects: Coordinates, pairs: Pairs) -> np.ndarray:
        apart = pairs.between_objects(distances, self.projection(objects.components))
        return -expected_least(np.log(apart + self.floor), pairs.credited)


def expected_least(values: np.ndarray, credited: tuple[int, int]) -> np.ndarray:
    """(P,) the least of each pair's (P, m, n) values.

    Sets that are larger than their credit get what is expected of as many pairs of objects as were validated,
    drawn at random. So more objects earn nothing.
    """
    values = values.reshape(len(values), -1)
    total, drawn = values.shape[1], credited[0] * credited[1]
    if drawn == total:
        return values.min(1)
    # The i-th smallest is the least of the drawn ones if the others are all among those after it.
    ways = comb(total, drawn)
    return np.sort(values, axis=1) @ np.array([comb(total - 1 - i, drawn - 1) / ways for i in range(total)])


@dataclass(frozen=True, eq=False)
class Local:
    """The log of the squared distance to the nearest sources over that between the sets, in all the features.

    A small population spans few of the ways in which new sources can differ; this keeps the rest.
    """

    sources: np.ndarray  # (r, q) damped means
    nearest: int
    floor: float  # of a distance

    @classmethod
    def fit(cls, objects: Coordinates, scatter: float, population: Objects, recipe: Recipe) -> "Local":
        sources = coarse(population.means(objects.damped)[population.relevant_sources])
        return cls(sources, recipe.nearest_sources, recipe.local_floor * scatter)

    def __call__(self, objects: Coordinates, pairs: Pairs) -> np.ndarray:
        known, trace = pairs.means(objects.damped)
        to_nearest = nearest_distances(np.vstack([known, trace]), self.sources, self.nearest)
        at_known, at_trace = np.split(np.log(np.hypot(to_nearest, self.floor)).mean(1), [len(known)])
        apart = np.hypot(distances(known, trace)[pairs.first, pairs.second], self.floor)
        return at_known[pairs.first] + at_trace[pairs.second] - 2 * np.log(apart)


@dataclass(frozen=True, eq=False)
class Angle:
    """Minus the log of 1 - cos between the sets' source directions, less the same with the nearest sources."""

    directions: SourceDirections
    sources: np.ndarray  # (r, ...) their directions
    nearest: int
    floor: float

    @classmethod
    def fit(cls, objects: Coordinates, population: Objects, recipe: Recipe) -> "Angle":
        directions = SourceDirections.fit(objects.rows, population, recipe)
        sources = coarse(directions(population.means(objects.rows)[population.relevant_sources]))
        return cls(directions, sources, recipe.nearest_sources, recipe.angle_floor)

    def __call__(self, objects: Coordinates, pairs: Pairs) -> np.ndarray:
        known, trace = map(self.directions, pairs.means(objects.rows))
        at_known, at_trace = (
            self._alignment(-smallest(-sets @ self.sources.T, self.nearest)).mean(1)
            for sets in (known, trace)
        )
        together = self._alignment((known @ trace.T)[pairs.first, pairs.second])
        return together - (at_known[pairs.first] + at_trace[pairs.second]) / 2

    def _alignment(self, cosine: np.ndarray) -> np.ndarray:
        return -np.log(self.floor + np.maximum(1 - cosine, 0))
