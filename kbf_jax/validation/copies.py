"""Objects that stand twice: within a set, in both sets of a case, in a set and the population, or in the population.

A copy is no new measurement. Coarse data, such as small counts, repeat by chance; there a repeat says nothing.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.kernels.pairwise import distances
from kbf_jax.kernels.profiles import Profiles
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Transform
from kbf_jax.recipe import Recipe
from kbf_jax.validation.space import common_space

_SKETCH = 8
_ROWS_TRIED = 500  # for how often rows match by chance; enough to tell 1% from none
_ROUNDING = 1e-6  # in standardised features


@dataclass(frozen=True, eq=False)
class Copies:
    """Tells copies and near copies by how much closer they are than the population's replicates.

    Attributes:
        limit: two objects that are closer than this, in `space`, are one.
        profiles, least_likeness: a matcher may give unrelated objects the same profile, so with a score matrix
            copies must also score as high as any two replicates.
        chance: how often two replicates are that close. What is rarer than `least_chance` is no accident.
    """

    space: Transform
    limit: float
    profiles: Profiles | None
    least_likeness: float
    chance: float
    least_chance: float

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Copies":
        space, rows, profiles = common_space(population, recipe)
        first, second = population.neighbours
        apart = np.linalg.norm(rows[first] - rows[second], axis=1)
        distinct = apart[apart > 0] if apart.any() else np.zeros(1)
        is_coarse = np.mean(apart == 0) > recipe.coarse_share
        limit = min(np.quantile(distinct, recipe.accident), recipe.near_copy_share * np.median(distinct)) * (
            not is_coarse
        )
        least_likeness = 0.0
        if profiles is not None and population.scores is not None:
            mates = population.scores[population.values[first, 0], population.values[second, 0]]
            least_likeness = profiles.likeness(mates).max()
        return cls(
            space,
            float(limit),
            profiles,
            float(least_likeness),
            float(np.mean(apart < limit)) * (profiles is None),
            recipe.accident,
        )

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(n, m) whether each row of values in `first` is a copy of each in `second`."""
        return self._apart(first, second) < self.limit

    def beyond_chance(self, shared: np.ndarray) -> np.ndarray:
        """Whether two sets of one source would hardly ever have so many objects in common by accident."""
        return self.chance**shared < self.least_chance

    def merged(self, sets: Objects) -> Objects:
        """The sets, with one object standing for each group of copies."""
        return sets.take(np.concatenate(self.distinct_rows(sets)))

    def distinct_rows(self, sets: Objects) -> list[np.ndarray]:
        """The row numbers of each set, with one standing for each group of copies."""
        kept, everywhere = list(sets.rows), self.space(sets.values)
        for numbers, rows in sets.by_size:
            for number, own in zip(numbers, _least_distances(everywhere, rows), strict=True):
                if own < self.limit + _ROUNDING:
                    kept[number] = kept[number][self._distinct(sets.values[kept[number]])]
        return kept

    def _distinct(self, values: np.ndarray) -> np.ndarray:
        return np.flatnonzero(~np.tril(self.between(values, values), -1).any(1))

    def _apart(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        rows = self.space(first)
        apart = distances(rows, rows if second is first else self.space(second))
        if self.profiles is not None:
            likeness = self.profiles.likeness(self.profiles.matrix(first, second))
            apart[(likeness < self.least_likeness) & (first != second.T)] = np.inf
        return apart


def _least_distances(rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """(S,) that between two objects of each of (S, n) sets."""
    least, members = np.full(len(sets), np.inf), rows[sets]
    for gap in range(1, sets.shape[1]):
        least = np.minimum(least, np.linalg.norm(members[:, gap:] - members[:, :-gap], axis=2).min(1))
    return least


def without_repeats(controls: Objects, recipe: Recipe) -> Objects:
    """Classes, each without its near copies, however many there are. Coarse data repeat by chance, and stay.

    A held-out control whose copy stays behind is no test.
    """
    if _chance_across_sources(controls) > 2 * recipe.coarse_share:
        return controls
    space, rows, _ = common_space(controls, recipe)
    first, second = controls.neighbours
    # The upper quartile is a true replicate's even where most of the pairs are copies.
    usual = np.quantile(np.linalg.norm(rows[first] - rows[second], axis=1), 0.75)
    return Copies(space, recipe.near_copy_share * usual + 1e-300, None, 0.0, 0.0, recipe.accident).merged(
        controls
    )


def counted_as(given: int, distinct: int) -> str:
    """The end of a note on a set whose copies were merged; empty if it had none."""
    if distinct == given:
        return ""
    return f"its {given} objects were counted as {distinct}, because some repeat others to within rounding."


@dataclass(frozen=True, eq=False)
class Register:
    """The population's rows, among which a set's copies are found.

    Attributes:
        sketch: (n, few) their first columns in `Copies.space`. Rows that differ there need no closer look.
        chance: the share of the rows that match a row of another source. With few features it is large.
    """

    copies: Copies
    values: np.ndarray
    source: np.ndarray
    sketch: np.ndarray
    chance: float

    @classmethod
    def of(cls, population: Objects, copies: Copies) -> "Register":
        sketch = copies.space(population.values)[:, :_SKETCH].copy()
        register = cls(copies, population.values, population.source, sketch, chance=0.0)
        tried = np.unique(np.linspace(0, len(population) - 1, _ROWS_TRIED).astype(int))
        own, theirs = register.matches(population.values[tried])
        repeated = np.unique(own[population.source[tried[own]] != population.source[theirs]])
        return replace(register, chance=len(repeated) / len(tried))

    def matches(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the rows of `values` and of the population's that are copies, pair by pair."""
        if self.copies.profiles is not None:  # with a score matrix, objects have names
            return np.nonzero(values == self.values.T)  # type: ignore[return-value]
        limit, rows = max(self.copies.limit, _ROUNDING), self.copies.space(values)
        # Copies are close along any line, so only neighbours on one are measured. It is askew, against ties.
        line = np.sqrt(np.arange(2, self.sketch.shape[1] + 2))
        line /= np.linalg.norm(line)
        along, order = rows[:, :_SKETCH] @ line, np.argsort(self.sketch @ line)
        start, end = (self.sketch @ line)[order].searchsorted([along - limit, along + limit])
        own = np.arange(len(rows)).repeat(end - start)
        theirs = order[np.arange(len(own)) - (np.cumsum(end - start) - end)[own]]
        near = np.linalg.norm(rows[own, :_SKETCH] - self.sketch[theirs], axis=1) < limit
        own, theirs = own[near], theirs[near]
        if len(own):
            distinct, place = np.unique(theirs, return_inverse=True)
            near = np.linalg.norm(rows[own] - self.copies.space(self.values[distinct])[place], axis=1) < limit
            own, theirs = own[near], theirs[near]
        return own, theirs

    def holders(self, sets: Objects) -> list[frozenset[int]]:
        """For each set, the sources that share two of its objects, or the whole of it, or their whole selves.

        One row that repeats can be chance, and in coarse data so can several. Leaving out such a source would make
        a common case look rare.
        """
        own, theirs = self.matches(sets.values)
        shared_rows = defaultdict(set)
        for row, source in zip(own.tolist(), self.source[theirs].tolist(), strict=True):
            shared_rows[sets.source[row], source].add(sets.values[row].tobytes())
        holding = [frozenset[int]()] * len(sets.sizes)
        for (number, source), shared in shared_rows.items():
            whole = sets.values[sets.rows[number]], self.values[self.source == source]
            enough = len(shared) > 1 or any((rows == rows[0]).all() for rows in whole)
            unlikely = self.chance ** len(shared) < self.copies.least_chance
            if self.copies.profiles is not None or (enough and unlikely):
                holding[number] |= {source}
        return holding


def original_rows(population: Objects, recipe: Recipe, undetected: np.ndarray) -> np.ndarray:
    """The numbers of the population's rows, but for rows and sources that were copied wholesale.

    Copies would stand on both sides of a pseudo-case, and flatter the validation. A few are normal in real
    data, and so are many in coarse data; those stay.

    Args:
        undetected: (n,) the rows in which nothing was detected. They are all alike, but no copies.
    """
    prints = np.where(undetected, np.arange(len(population), dtype=np.uint64), _fingerprints(population))
    originals: dict[frozenset[int], np.ndarray] = {}
    for rows in population.rows:
        originals.setdefault(frozenset(prints[rows].tolist()), rows)
    replicated = sum(len(distinct) > 1 for distinct in originals)
    if _shared(list(originals)) > recipe.coarse_share / 2 or 2 * replicated < len(originals):
        return np.arange(len(population))
    copied_sources = len(originals) < (1 - recipe.copied_share) * len(population.rows)
    sources = list(originals.values()) if copied_sources else population.rows
    every = np.concatenate(sources)
    distinct = np.concatenate([rows[np.unique(prints[rows], return_index=True)[1]] for rows in sources])
    return np.sort(distinct if len(distinct) < (1 - recipe.copied_share) * len(every) else every)


def _fingerprints(population: Objects) -> np.ndarray:
    """(n,) of the rows in single precision, since programs write the last digits differently."""
    scale = 1 if population.scores is not None else np.abs(population.values).max(0) + 1e-300
    rounded = np.ascontiguousarray(population.values / scale + 0.0, "<f4")  # adding 0 turns -0 into 0
    return np.frombuffer(b"".join(hashlib.sha256(row).digest()[:8] for row in rounded), "<u8")


def _chance_across_sources(population: Objects) -> float:
    prints = _fingerprints(population)
    return _shared([frozenset(prints[rows].tolist()) for rows in population.rows])


def _shared(sources: list[frozenset[int]]) -> float:
    """The share of the sources' distinct rows that another source has too."""
    counts = np.unique(np.array([row for rows in sources for row in rows], np.uint64), return_counts=True)[1]
    return float(counts[counts > 1].sum() / counts.sum())
