"""Whether a set's objects hang together, as those of one source do; and their groups, if they do not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.kernels.external import Lookup
from kbf_jax.objects import Objects, numbered
from kbf_jax.preprocess.gaps import Cells
from kbf_jax.preprocess.transforms import Chain, Transform, power, weighted_derivative
from kbf_jax.preprocess.whitening import dimension, principal_components, two_level
from kbf_jax.recipe import Recipe
from kbf_jax.schema import SPECTRUM
from kbf_jax.validation.folds import MIN_SOURCES, Folds

UNSCORED = 1e12
"""The distance of objects that a matcher never compared. Nothing shows that they have one source."""

_CELLS_AT_A_TIME = 2**20
_CANDIDATES = 200  # limits that are tried
_HEADROOM = 3  # blurs above the furthest pair of one source, beyond which no limit is tried
_NO_LIMIT = 1e5  # beyond any distance but the mean of a group that has an unscored one
_LEAST = 1e-6  # keeps the logarithm of a distance finite


@dataclass(frozen=True, eq=False)
class Ruler:
    """Measures how far apart two objects are in one block. The usual pair from one source is 1 apart."""

    space: Transform
    centre: np.ndarray  # stands in for a feature that both objects lack
    unit: float

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Ruler":
        first = (weighted_derivative if population.kind == SPECTRUM else power)(population, recipe)
        rows, k = first(population.values), dimension(population, recipe)
        components = principal_components(rows, k)
        space = Chain((first, components, two_level(components(rows), population, recipe).damped()))
        ruler = cls(space, population.values.mean(0), 1.0)
        within = ruler(_whole(population), *_some(population.neighbours, recipe))
        return replace(ruler, unit=float(np.median(within[within > 0])))

    def __call__(self, cells: Cells, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(P,) for pairs of rows. An open cell takes the other row's value, as far as its bound allows."""
        values, bounds = cells
        has_gap, apart = np.isnan(values).any(1), np.empty(len(first))
        rows = self.space(np.where(np.isnan(values), self.centre, values))
        step = max(_CELLS_AT_A_TIME // values.shape[1], 1)
        for start in range(0, len(first), step):
            one, other = first[start : start + step], second[start : start + step]
            gap = rows[one] - rows[other]
            if (gappy := has_gap[one] | has_gap[other]).any():
                one, other = one[gappy], other[gappy]
                given = np.fmin(values[one], values[other])
                filling = np.fmin(
                    np.where(np.isnan(given), self.centre, given), np.fmin(bounds[one], bounds[other])
                )
                ends = [self.space(np.where(np.isnan(values[i]), filling, values[i])) for i in (one, other)]
                gap[gappy] = ends[0] - ends[1]
            apart[start : start + step] = np.linalg.norm(gap, axis=1)
        return apart / self.unit


@dataclass(frozen=True, eq=False)
class ScoreRuler:
    """The same for a matcher's scores. The distance doubles from the usual score of mates to that of others."""

    lookup: Lookup
    of_mates: float
    of_others: float

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "ScoreRuler":
        scores, at = np.asarray(population.scores), population.values[:, 0]
        pairs = _some(population.neighbours, recipe), _across_sources(population, recipe)
        return cls(Lookup(scores), *(float(np.mean(scores[at[one], at[other]])) for one, other in pairs))

    def __call__(self, cells: Cells, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        scores = self.lookup.scores[cells.values[first, 0], cells.values[second, 0]]
        steps = (scores - self.of_mates) / (self.of_others - self.of_mates or np.inf)
        return np.nan_to_num(2 ** np.arcsinh(steps), nan=UNSCORED)


@dataclass(frozen=True, eq=False)
class Cohesion:
    """A ruler for each block, and the distance beyond which objects are taken to have different sources."""

    rulers: tuple[Ruler | ScoreRuler, ...]
    limit: float

    @classmethod
    def of(cls, population: Objects, counted: np.ndarray, recipe: Recipe) -> "Cohesion":
        """The limit is set on pairs that were measured by rulers which had not seen their sources.

        Args:
            counted: (blocks,) what each block counts for.
        """
        whole = cls(_rulers(population, recipe), np.inf)
        parts = [(whole, population)]
        if (population.sizes > 1).sum() >= 2 * MIN_SOURCES:
            fold = Folds.deal(population, recipe, costly=True).fold[population.source]
            parts = [
                (cls(_rulers(population.take(fold != own), recipe), np.inf), population.take(fold == own))
                for own in range(MIN_SOURCES)
            ]
        within, between = [], []
        for cohesion, part in parts:
            cells = [_whole(block) for block in part.in_blocks()]
            within.append(cohesion.apart(cells, counted, *_alike(part, _some(part.neighbours, recipe))))
            between.append(cohesion.apart(cells, counted, *_alike(part, _across_sources(part, recipe))))
        return replace(whole, limit=_best_limit(np.concatenate(within), np.concatenate(between), recipe))

    def apart(
        self, cells: Sequence[Cells], counted: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        """(P,) the root mean square over the blocks that both objects have; the limit if they share none."""
        squares, shared = np.zeros((2, len(first)))
        for ruler, own, weight in zip(self.rulers, cells, counted, strict=True):
            measured = ~np.isinf(own.bounds).all(1)
            if (both := measured[first] & measured[second]).any():
                squares[both] += weight * ruler(own, first[both], second[both]) ** 2
                shared += weight * both
        return np.where(shared > 0, np.sqrt(squares / (shared + 1e-300)), self.limit)

    def groups(self, sets: Objects, cells: Sequence[Cells], counted: np.ndarray) -> np.ndarray:
        """(n,) each object's group within its set, from 0.

        Groups are joined, the closest first, while the mean distance between their objects is within the limit.
        A set of several conditions is left whole, since it is the conditions that differ.
        """
        group = np.zeros(len(sets), int)
        for _, rows in sets.by_size:
            if sets.conditions is not None:
                rows = rows[(sets.conditions[rows] == sets.conditions[rows[:, :1]]).all(1)]
            first, second = (rows[:, side].ravel() for side in np.triu_indices(rows.shape[1], 1))
            if not len(first):
                continue
            apart = self.apart(cells, counted, first, second).reshape(len(rows), -1)
            for doubtful in np.flatnonzero(apart.max(1) > self.limit):
                group[rows[doubtful]] = _clusters(apart[doubtful], self.limit)
        return group


def _clusters(apart: np.ndarray, limit: float) -> np.ndarray:
    from scipy.cluster.hierarchy import fcluster, linkage

    return numbered(fcluster(linkage(apart, "average"), limit, "distance"))


def _rulers(population: Objects, recipe: Recipe) -> tuple[Ruler | ScoreRuler, ...]:
    kind = Ruler if population.scores is None else ScoreRuler
    return tuple(kind.of(block, recipe) for block in population.in_blocks())


def _whole(objects: Objects) -> Cells:
    return Cells(objects.values, np.broadcast_to(np.nan, objects.values.shape))


def _some(pairs: tuple[np.ndarray, np.ndarray], recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    chosen = np.random.default_rng(0).permutation(len(pairs[0]))[: recipe.cohesion_pairs]
    return pairs[0][chosen], pairs[1][chosen]


def _across_sources(population: Objects, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    rows = population.of_subgroup(np.arange(len(population)))
    first, second = np.random.default_rng(0).choice(rows, (2, recipe.cohesion_pairs * bool(len(rows))))
    different = population.source[first] != population.source[second]
    return first[different], second[different]


def _alike(population: Objects, pairs: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that share their condition, as the objects of a set do."""
    if population.conditions is None:
        return pairs
    shared = population.conditions[pairs[0]] == population.conditions[pairs[1]]
    return pairs[0][shared], pairs[1][shared]


def _best_limit(within: np.ndarray, between: np.ndarray, recipe: Recipe) -> float:
    """The one that makes the fewest errors, by their cost. Without pairs of both kinds, no set is split."""
    if not (len(within) and len(between)):
        return _NO_LIMIT
    within, between = np.log(within + _LEAST), np.log(between + _LEAST)
    highest = max(within.max() + _HEADROOM * recipe.split_blur, np.quantile(between, 0.01))
    limits = np.linspace(np.median(within), highest, _CANDIDATES)

    def share_beyond(distances: np.ndarray) -> np.ndarray:
        return (1 + np.tanh((distances - limits[:, None]) / recipe.split_blur)).mean(1) / 2

    cost = recipe.split_cost * share_beyond(within) + 1 - share_beyond(between)
    return float(np.exp(limits[cost.argmin()]))
