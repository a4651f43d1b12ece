"""The members of the profile model. Each maps the objects of some pairs, in one view, to a column of evidence.

docs/profile.md gives their formulas, and models/profile.py computes them as they read.
"""

from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np

from kbf_jax.kernels.pairwise import distances
from kbf_jax.methods.profile.clusters import Clusters
from kbf_jax.methods.profile.spread import SpreadModel
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import UnitLength
from kbf_jax.preprocess.whitening import Damping, Projection, TwoLevel, coarse, two_level
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Pairs, soften


class Seen(NamedTuple):
    """Objects in one view."""

    components: np.ndarray  # (n, k) the leading principal components
    damped: np.ndarray  # (n, q) all its features, centred, with the main within-source variation damped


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
    """Minus the log distance of the closest known and trace objects, which one stray object cannot spoil.

    Sets that are larger than their credit get the value that is expected of as many pairs of objects as were
    validated, drawn at random. So more objects earn nothing.
    """

    projection: Projection  # of the components; the objects of a source lie about 1 from its mean
    floor: float

    @classmethod
    def fit(cls, level: TwoLevel, recipe: Recipe) -> "Closest":
        damped = level.damped()
        scatter = np.sqrt((level.between / (1 + level.between)).sum())
        return cls(Projection(damped.centre, damped.axes / scatter), recipe.closest_floor)

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        apart = pairs.between_objects(distances, self.projection(seen.components)).reshape(
            len(pairs.first), -1
        )
        total, drawn = apart.shape[1], pairs.credited[0] * pairs.credited[1]
        if drawn == total:
            return -np.log(apart.min(1) + self.floor)
        # The i-th smallest is the least of the drawn ones if the others are all among those after it.
        ways = comb(total, drawn)
        chance = np.array([comb(total - 1 - i, drawn - 1) / ways for i in range(total)])
        return -np.log(np.sort(apart, axis=1) + self.floor) @ chance


@dataclass(frozen=True, eq=False)
class Local:
    """The log of the squared distance to the nearest sources over that between the sets, in all the features.

    A small population spans few of the ways in which new sources can differ; this keeps the rest.
    """

    sources: np.ndarray  # (r, q) damped means
    nearest: int
    floor: float  # of a distance

    @classmethod
    def fit(cls, seen: Seen, damping: Damping, population: Objects, recipe: Recipe) -> "Local":
        sources = coarse(population.means(seen.damped)[population.relevant_sources])
        return cls(sources, recipe.local_sources, recipe.local_floor * damping.scatter)

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        known, trace = seen.damped[pairs.known].mean(1), seen.damped[pairs.trace].mean(1)
        to_nearest = np.sort(distances(np.vstack([known, trace]), self.sources), axis=1)[:, : self.nearest]
        at_known, at_trace = np.split(np.log(np.hypot(to_nearest, self.floor)).mean(1), [len(known)])
        apart = np.hypot(distances(known, trace)[pairs.first, pairs.second], self.floor)
        return at_known[pairs.first] + at_trace[pairs.second] - 2 * np.log(apart)


@dataclass(frozen=True, eq=False)
class Angle:
    """Minus the log of 1 - cos between the sets' means, in the coordinates that tell sources apart."""

    whitened: Whitened
    floor: float

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        z, b, v = self.whitened(seen), self.whitened.level.between, self.whitened.spread
        (m, n), reliability = pairs.credited, np.sqrt(b / (b + v))
        known = z[pairs.known].mean(1) * reliability / np.sqrt(b + v / m)
        trace = z[pairs.trace].mean(1) * reliability / np.sqrt(b + v / n)
        return _alignment(known, trace, pairs, self.floor)


@dataclass(frozen=True, eq=False)
class Shape:
    """The same in all the damped features."""

    floor: float

    def __call__(self, seen: Seen, pairs: Pairs) -> np.ndarray:
        return _alignment(
            seen.damped[pairs.known].mean(1), seen.damped[pairs.trace].mean(1), pairs, self.floor
        )


def _alignment(known: np.ndarray, trace: np.ndarray, pairs: Pairs, floor: float) -> np.ndarray:
    chords = distances(UnitLength()(known), UnitLength()(trace))[pairs.first, pairs.second]
    return -np.log(floor + chords**2 / 2)
