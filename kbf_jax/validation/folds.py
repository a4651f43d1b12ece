"""Folds of sources, and the pseudo-cases made from them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels.preprocess import varying
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs

MIN_SOURCES = 4
MOST_OBJECTS, MOST_IN_A_SET = 50_000, 1000


class PseudoCases(NamedTuple):
    """Pairs of sets whose truth is known."""

    first: np.ndarray  # (P,) the source of the known set
    second: np.ndarray  # (P,) the source of the trace set

    @property
    def same(self) -> np.ndarray:
        return self.first == self.second

    def weights(self) -> np.ndarray:
        """(P,) so that each source, and each pair of sources, counts once."""
        low, high = np.sort(self, axis=0)
        _, pair, repeats = np.unique(low * (high.max() + 1) + high, return_inverse=True, return_counts=True)
        return 1 / repeats[pair]

    def resample(self, times: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """(P,) how often each case occurs when the sources are drawn again with replacement."""
        sources, (first, second) = np.unique(self, return_inverse=True)
        for _ in range(times):
            count = np.bincount(rng.integers(len(sources), size=len(sources)), minlength=len(sources))
            yield count[first] * np.where(first == second, 1, count[second])


def in_order(objects: Objects, reference: Objects | None = None) -> Objects:
    """Sort sources, and objects within them, by their values alone.

    Neither names, nor the order of rows or columns, nor the units of features or scores then matter. Within a
    source the order depends only on that source and on `reference`, by default the objects themselves.
    """
    reference = objects if reference is None else reference
    if objects.scores is None:
        keep = varying(reference.values)
        x, known = objects.values[:, keep], reference.values[:, keep]
        z = (x - known.mean(0)) / np.ptp(known, axis=0)
    else:
        columns = reference.values[:, 0]
        x, known = (objects.scores[np.ix_(rows, columns)] for rows in (objects.values[:, 0], columns))
        np.fill_diagonal(known, np.nan)
        centre, scale = np.nanmean(known), np.nanstd(known) or 1
        z = np.pad(np.nan_to_num((x - centre) / scale) * (objects.values != columns), ((0, 0), (0, 1)))
        # Against the population, a matcher may give all of a case's objects the same scores.
        for rows in objects.rows:
            own = objects.scores[np.ix_(*[objects.values[rows, 0]] * 2)]
            np.fill_diagonal(own, centre)
            z[rows, -1] = (own - centre).mean(1) / scale
    key, tie = np.round((z**2).mean(1), 10), np.round(z.mean(1), 10)
    source_key, source_tie = (np.round(objects.means(k), 9)[objects.source] for k in (key, tie))
    return objects.take(np.lexsort((tie, key, objects.source, source_tie, source_key)))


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


def deal(population: Objects, rng: np.random.Generator) -> list[np.ndarray]:
    """The sources of each of two to five folds, with the sources' sizes spread evenly over them."""
    r = len(population.sizes)
    folds = max(2, min(5, (population.sizes > 1).sum() // 4))
    order = np.lexsort((rng.random(r), -population.sizes))
    return [np.sort(order[fold::folds]) for fold in range(folds)]


def without(population: Objects, sources: np.ndarray) -> Objects:
    """The population less some of its sources."""
    return population.take(~np.isin(population.source, sources))


def feasible_sizes(population: Objects, known: int, trace: int, least: int = MIN_SOURCES) -> tuple[int, int]:
    """The set sizes nearest the case's that three quarters of the sources with replicates, and `least`, supply."""
    sizes = np.sort(population.sizes[population.sizes > 1])
    capacity = int(sizes[max(min(len(sizes) // 4, len(sizes) - least), 0)])
    if known + trace <= capacity:
        return known, trace
    smaller = max(capacity * min(known, trace) // (known + trace), 1)
    return (capacity - smaller, smaller) if known >= trace else (smaller, capacity - smaller)


def pseudo_cases(
    population: Objects, sources: np.ndarray, sizes: tuple[int, int], most: int, rng: np.random.Generator
) -> tuple[Pairs, PseudoCases]:
    """Split each source into a known and a trace set in several ways, and pair them within and across sources.

    Sources too small to split are passed over.

    Args:
        most: about how many different-source pairs to make; there are no more of the others.
    """
    sources = sources[population.sizes[sources] >= sum(sizes)]
    most = min(most, 2**24 // (sizes[0] * sizes[1]))  # a pair's objects are compared with each other
    if len(sources) > most:
        sources = np.sort(rng.choice(sources, most, replace=False))
    r = len(sources)
    splits = int(np.clip(min(most // 2, 500) // r, 1, min(6, population.sizes[sources].max())))
    # Turning a shuffled source by one object at a time gives every object its turn in the trace set.
    turns = np.arange(splits)[:, None] + np.arange(sum(sizes))
    own = population.take(np.isin(population.source, sources))
    sets = np.array([rng.permutation(rows)[turns % len(rows)] for rows in own.rows], int).reshape(
        -1, sum(sizes)
    )

    low, high = np.triu_indices(r, 1)
    chosen = np.resize(rng.permutation(len(low)), min(most, 2 * splits * len(low)))
    flip = (np.arange(len(chosen)) // max(len(low), 1) + chosen) % 2 == 1
    across = np.where(flip, [high[chosen], low[chosen]], [low[chosen], high[chosen]])
    first, second = (
        np.append(np.arange(r * splits), side * splits + rng.integers(splits, size=len(side)))
        for side in across
    )
    pairs = Pairs(own.values, sets[:, : sizes[0]], sets[:, sizes[0] :], first, second)
    return pairs, PseudoCases(sources[first // splits], sources[second // splits])
