"""How far apart a set's objects are, and how far apart those of one source can be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kbf_jax.guards.geometry import Geometry
from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import Cells
from kbf_jax.recipe import Recipe
from kbf_jax.validation.folds import Folds, Held

_CELLS_AT_A_TIME = 2**20
_CANDIDATES = 200  # limits that are tried
_NO_LIMIT = 1e5  # beyond any distance but that of objects which were never scored
_LEAST = 1e-6  # keeps the logarithm of a distance finite


@dataclass(frozen=True, eq=False)
class Metric:
    """The distance of two objects over all their blocks. The usual pair from one source is about 1 apart."""

    geometries: Sequence[Geometry]
    counted: np.ndarray  # (blocks,) what each counts for

    def __call__(self, cells: Sequence[Cells], first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(P,) for pairs of rows, the root mean square over the blocks that both have; NaN if they share none."""
        squares, shared = np.zeros((2, len(first)))
        for geometry, own, weight in zip(self.geometries, cells, self.counted, strict=True):
            measured = ~np.isinf(own.bounds).all(1)
            if (both := measured[first] & measured[second]).any():
                squares[both] += weight * _in_one_block(geometry, own, first[both], second[both]) ** 2
                shared += weight * both
        return np.sqrt(squares / np.where(shared > 0, shared, np.nan))


def _in_one_block(geometry: Geometry, cells: Cells, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """An open cell takes the other row's value, as far as its bound allows."""
    (values, bounds), features = cells, geometry.features
    has_gap, middle = np.isnan(values).any(1), (features.low + features.high) / 2
    complete = np.where(np.isnan(values), middle, values) if has_gap.any() else values
    if geometry.direct is not None:
        return geometry.direct.of_pairs(complete, first, second)
    rows, apart = geometry.main.whitened(complete), np.empty(len(first))
    step = max(_CELLS_AT_A_TIME // values.shape[1], 1)
    for start in range(0, len(first), step):
        one, other = first[start : start + step], second[start : start + step]
        gap = rows[one] - rows[other]
        if (gappy := has_gap[one] | has_gap[other]).any():
            one, other = one[gappy], other[gappy]
            given = np.fmin(values[one], values[other])
            filling = np.fmin(np.where(np.isnan(given), middle, given), np.fmin(bounds[one], bounds[other]))
            ends = [
                geometry.main.whitened(np.where(np.isnan(values[i]), filling, values[i]))
                for i in (one, other)
            ]
            gap[gappy] = ends[0] - ends[1]
        apart[start : start + step] = np.linalg.norm(gap, axis=1) / np.sqrt(2)
    return apart


@dataclass(frozen=True)
class Cohesion:
    """Two limits on that distance. Each is uncertain, and is given as the two ends of a range.

    Attributes:
        split: beyond it, objects are taken to have different sources.
        tight: within it, a group's objects are taken for one object that was read again.
    """

    split: tuple[float, float]
    tight: tuple[float, float]

    @classmethod
    def of(
        cls,
        population: Objects,
        folds: Folds,
        geometries: Sequence[Mapping[Held, Geometry]],
        counted: np.ndarray,
        recipe: Recipe,
    ) -> "Cohesion":
        """From pairs of a complete population, measured in each block's geometry that has not seen their sources."""
        of_parts = []
        for held in folds.disjoint:
            metric = Metric([each[held] for each in geometries], counted)
            part = population.take(folds.within(held)[population.source])
            of_parts.append(
                [
                    metric(_cells(part), *pairs)
                    for pairs in _pairs(part, recipe.sample_size // len(folds.disjoint))
                ]
            )
        within, between = map(np.concatenate, zip(*of_parts, strict=True))
        if not (len(within) and len(between)):
            return cls((_NO_LIMIT, 2 * _NO_LIMIT), (0, 0))
        split = _best_limit(np.log(within + _LEAST), np.log(between + _LEAST), recipe)
        tight = min(np.quantile(within, recipe.accident), recipe.tight_set_share * np.median(within))
        return cls(
            (float(np.exp(split - recipe.split_width)), float(np.exp(split + recipe.split_width))),
            (float(tight) / 2, float(tight) * 3 / 2),
        )


def _cells(objects: Objects) -> list[Cells]:
    return [Cells(each.values, np.broadcast_to(np.nan, each.values.shape)) for each in objects.in_blocks()]


def _pairs(population: Objects, most: int) -> list[np.ndarray]:
    """(2, P) samples of pairs of rows, from one source and from two. They share their condition, as a set's do."""
    rng = np.random.default_rng(0)
    within = rng.permutation(np.column_stack(population.neighbours))[:most].T
    between = rng.integers(len(population), size=(2, most))
    between = between[:, np.diff(population.source[between], axis=0)[0] != 0]
    conditions = np.zeros(len(population)) if population.conditions is None else population.conditions
    return [pairs[:, conditions[pairs[0]] == conditions[pairs[1]]] for pairs in (within, between)]


def _best_limit(within: np.ndarray, between: np.ndarray, recipe: Recipe) -> float:
    """Of log distances, the one that makes the fewest errors by their cost; of several, the middle one."""
    highest = max(within.max() + 2 * recipe.split_width, np.quantile(between, recipe.accident))
    limits = np.linspace(np.median(within), highest, _CANDIDATES)

    def share_split(distances: np.ndarray) -> np.ndarray:
        return np.clip((1 + (distances - limits[:, None]) / recipe.split_width) / 2, 0, 1).mean(1)

    cost = recipe.split_cost * share_split(within) + 1 - share_split(between)
    return float(np.median(limits[cost == cost.min()]))
