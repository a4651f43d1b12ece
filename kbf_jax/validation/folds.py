"""Folds of sources, and the fits that leave some of them out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import TypeVar

import numpy as np

from kbf_jax.batching import each_of
from kbf_jax.errors import InputError
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe

T = TypeVar("T")
Held = tuple[int, ...]
"""The numbers of some folds that are held out together, in rising order."""

MIN_SOURCES = 4
MOST_OBJECTS, MOST_IN_A_SET = 50_000, 1000


@dataclass(frozen=True, eq=False)
class Folds:
    """An even number of folds. They depend on the population's values and on nothing else.

    If they took the run's seed, trying seeds would be a way to shop for a larger factor.
    """

    count: int
    fold: np.ndarray  # (r,) of each source

    @classmethod
    def deal(cls, population: Objects, recipe: Recipe, costly: bool = False) -> "Folds":
        """Deal sources that are in order, the largest first, so that every fold gets some of each kind."""
        sources = len(population.sizes)
        large = comb(sources, 2) > recipe.most_pairs or population.values.size > recipe.many_values
        affordable = not costly and not large
        enough = (population.sizes > 1).sum() >= recipe.folds
        count = (recipe.folds if affordable and enough else MIN_SOURCES) // 2 * 2
        fold = np.empty(sources, int)
        # Near twins are neighbours in that order. Dealt in turn, they would never be held out together.
        shuffled = np.random.default_rng(0).random(sources)
        fold[np.lexsort((shuffled, -population.sizes))] = np.arange(sources) % count
        return cls(count, fold)

    @property
    def couples(self) -> list[Held]:
        """Every two folds. Any two sources lie within one couple."""
        return list(combinations(range(self.count), 2))

    @property
    def disjoint(self) -> list[Held]:
        """Couples that hold each source exactly once."""
        half = self.count // 2
        return [(fold, fold + half) for fold in range(half)]

    @property
    def spares(self) -> list[Held]:
        """A few ways to hold folds out, such that any two sources are both missing from one."""
        if len(self.disjoint) == 2:
            return self.couples
        return self.disjoint + [tuple(sorted(a + b)) for a, b in combinations(self.disjoint, 2)]

    def within(self, held: Held) -> np.ndarray:
        """(r,) whether each source is in one of the folds."""
        return np.isin(self.fold, held)

    def fit_without(
        self,
        each: Sequence[Held],
        population: Objects,
        fit: Callable[[Objects], T],
        step: str,
        threads: bool = False,
    ) -> dict[Held, T]:
        """`fit` of the population less each of some groups of folds. With `threads`, several at a time."""

        def without(held: Held) -> T:
            return fit(population.take(~self.within(held)[population.source]))

        return dict(zip(each, each_of(without, each, step, threads), strict=True))


def require_population(population: Objects, least: int = MIN_SOURCES) -> None:
    """Refuse a population that is too small to be split into folds, or too large."""
    if len(population) > MOST_OBJECTS:
        raise InputError(
            f"The population has {len(population):,} objects, and the limit is {MOST_OBJECTS:,}."
        )
    require_modest_sets(population)
    if (have := int((population.sizes > 1).sum())) < least:
        raise InputError(
            f"The population needs at least {least} sources that have two or more objects, but it has {have} "
            f"(of {len(population.sizes)} sources in all)."
        )


def require_modest_sets(objects: Objects) -> None:
    if objects.sizes.max() > MOST_IN_A_SET:
        raise InputError(
            f"{objects.names[objects.sizes.argmax()]!r} has {objects.sizes.max():,} objects, and the limit for "
            f"a source or set is {MOST_IN_A_SET:,}. Is its source column missing? Repeat readings can be "
            "averaged with --average-by."
        )
