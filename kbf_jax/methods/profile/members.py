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
from kbf_jax.preprocess.transforms import UnitLength
from kbf_jax.preprocess.whitening import Damping, Projection, TwoLevel, coarse, two_level, within_contrasts
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Pairs, soften

_DIGITS = 12  # features that differ only beyond so many tie


class Seen(NamedTuple):
    """Objects in one view."""

    rows: np.ndarray  # (n, q)
    components: np.ndarray  # (n, k) the leading principal components
    damping: Damping  # which centres all the features, and damps their main within-source variation

    def damped(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The means of the known sets, and of the trace sets."""
        return self.damping(self.rows[pairs.known].mean(1)), self.damping(self.rows[pairs.trace].mean(1))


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

    def __call__(self, seen: Seen) -> np.ndarray:
        return self.level(seen.components[:, : len(self.level.centre)])


@dataclass(frozen=True, eq=False)
class Main:
    """The two-level factor with the sets' own spreads, less the crowding of the population where they lie."""

    whitened: Whitened
    clusters: Clusters
    knee: float

    @classmethod
    def fit(cls, whitened: Whitened, seen: Seen, population: Objects, recipe: Recipe) -> "Main":
        clusters = Clusters.fit(whitened(seen), whitened.level.between, whitened.spread, population, recipe)
        return cls(whitened, clusters, recipe.soften_knee)

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        z, (m, n) = self.whitened(seen), pairs.credited
        at_known = self.clusters.log_crowding(z[pairs.known].mean(1), m)[pairs.first]
        at_trace = self.clusters.log_crowding(z[pairs.trace].mean(1), n)[pairs.second]
        normal = self.whitened.model.log_factors(z, pairs, own_spreads=True)
        return soften(normal - (at_known + at_trace) / 2, self.knee)


@dataclass(frozen=True, eq=False)
class Whole:
    """The two-level factor with the sets' own spreads, in the features themselves and not in their components.

    Its covariances are shrunk toward independent features. Of very many, it takes those that best tell sources apart.
    """

    columns: np.ndarray
    whitened: Whitened
    knee: float

    @classmethod
    def fit(cls, seen: Seen, population: Objects, recipe: Recipe) -> "Whole":
        noise = (within_contrasts(seen.rows, population, recipe) ** 2).sum(0) / seen.rows.var(0)
        columns = np.sort(np.argsort(noise.round(_DIGITS), kind="stable")[: recipe.whole_features])
        return cls(columns, Whitened.fit(seen.rows[:, columns], population, recipe), recipe.soften_knee)

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        z = self.whitened.level(seen.rows[:, self.columns])
        return soften(self.whitened.model.log_factors(z, pairs, own_spreads=True), self.knee)


@dataclass(frozen=True, eq=False)
class Broad:
    """The two-level factor of the sets' means alone, in few components, which a small population pins down."""

    whitened: Whitened
    knee: float

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        return soften(
            self.whitened.model.log_factors(self.whitened(seen), pairs, own_spreads=False), self.knee
        )


@dataclass(frozen=True, eq=False)
class Closest:
    """Minus the log distance of the closest known and trace objects, which one stray object cannot spoil."""

    projection: Projection  # of the components; the objects of a source lie about 1 from its mean
    floor: float

    @classmethod
    def fit(cls, level: TwoLevel, recipe: Recipe) -> "Closest":
        damped = level.damped()
        scatter = np.sqrt((level.between / (1 + level.between)).sum())
        return cls(Projection(damped.centre, damped.axes / scatter), recipe.closest_floor)

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        apart = pairs.between_objects(distances, self.projection(seen.components))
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
    def fit(cls, seen: Seen, population: Objects, recipe: Recipe) -> "Local":
        sources = coarse(seen.damping(population.means(seen.rows)[population.relevant_sources]))
        return cls(sources, recipe.local_sources, recipe.local_floor * seen.damping.scatter)

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        known, trace = seen.damped(pairs)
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
    def fit(cls, seen: Seen, population: Objects, recipe: Recipe) -> "Angle":
        directions = SourceDirections.fit(seen.rows, population, recipe)
        sources = coarse(directions(population.means(seen.rows)[population.relevant_sources]))
        return cls(directions, sources, recipe.local_sources, recipe.angle_floor)

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        known, trace = (self.directions(seen.rows[sets].mean(1)) for sets in (pairs.known, pairs.trace))
        at_known, at_trace = (
            self._alignment(-smallest(-sets @ self.sources.T, self.nearest)).mean(1)
            for sets in (known, trace)
        )
        together = self._alignment((known @ trace.T)[pairs.first, pairs.second])
        return together - (at_known[pairs.first] + at_trace[pairs.second]) / 2

    def _alignment(self, cosine: np.ndarray) -> np.ndarray:
        return -np.log(self.floor + np.maximum(1 - cosine, 0))


@dataclass(frozen=True, eq=False)
class Shape:
    """Minus the log of 1 - cos between the sets' means, in all the damped features."""

    floor: float

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        known, trace = map(UnitLength(), seen.damped(pairs))
        return -np.log(self.floor + distances(known, trace)[pairs.first, pairs.second] ** 2 / 2)
