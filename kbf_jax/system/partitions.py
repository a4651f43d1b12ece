"""Which of a set's objects belong together.

Objects are in one group if a chain of close pairs links them (single linkage). How close is uncertain, so a set may
have several plausible partitions, each with its probability. Usually there is one. Readings of one fragment that lie
in one group are one object: their mean. None is set aside unweighed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects, numbered
from kbf_jax.preprocess.repeats import averaged
from kbf_jax.system.cohesion import Cohesion

_MOST_NAMED = 12

Distances = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Of pairs of rows; NaN for two that share no block."""
_Group = tuple[tuple[int, ...], bool]  # its rows within its set, and whether it is tight


class Partition(NamedTuple):
    probability: float
    groups: np.ndarray  # their numbers within the set, from 0


@dataclass(frozen=True, eq=False)
class Groups:
    """The G plausible groups of S sets, set by set. Those of a set's most probable partition come first."""

    sets: Objects  # as they were given
    rows: list[np.ndarray]  # of each group
    owner: np.ndarray  # (G,) the number of its set
    tight: np.ndarray  # (G,) whether its objects agree so closely that they count as one
    partitions: dict[int, list[Partition]]  # of each set that has several groups, the most probable first

    @classmethod
    def of(cls, sets: Objects, distances: Distances, cohesion: Cohesion) -> "Groups":
        """Each set is grouped alone."""
        rows, tight = [[own] for own in sets.rows], [[False] for _ in sets.rows]
        partitions = {}
        for number, apart in _doubtful(sets, distances, cohesion):
            found = _partitions(apart, cohesion)
            groups = list(dict.fromkeys(group for partition in found for group in partition))
            rows[number] = [sets.rows[number][list(members)] for members, _ in groups]
            tight[number] = [is_tight for _, is_tight in groups]
            if len(groups) > 1:
                partitions[number] = [
                    Partition(p, np.array([*map(groups.index, own)])) for own, p in found.items()
                ]
        owner = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        return cls(sets, [own for each in rows for own in each], owner, np.concatenate(tight), partitions)

    @cached_property
    def starts(self) -> np.ndarray:
        """(S + 1,) each set's first group, and last G."""
        return np.append(0, np.cumsum(np.bincount(self.owner)))

    @property
    def counts(self) -> np.ndarray:
        """(S,) the number of groups in each set's most probable partition."""
        counts = np.ones(len(self.sets.sizes), int)
        counts[list(self.partitions)] = [len(each[0].groups) for each in self.partitions.values()]
        return counts

    @property
    def numbers(self) -> np.ndarray:
        """(G,) each group's number within its set, from 1."""
        return np.arange(len(self.owner)) - self.starts[self.owner] + 1

    @property
    def most_probable(self) -> np.ndarray:
        """The groups of each set's most probable partition."""
        return np.flatnonzero(self.numbers <= self.counts[self.owner])

    def of_sets(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each group of each of the numbered sets, that set's position among them, and the group."""
        counts = np.diff(self.starts)[sets]
        position = np.repeat(np.arange(len(sets)), counts)
        return position, np.arange(len(position)) + (self.starts[sets] - np.cumsum(counts) + counts)[position]

    def readings(self, sets: Objects) -> Objects:
        """The rows of the sets, or of the same after some step, labelled by group."""
        labels = np.repeat(np.arange(len(self.rows)), list(map(len, self.rows)))
        return replace(sets.take(np.concatenate(self.rows)), labels=labels)

    def objects(self, sets: Objects) -> Objects:
        """The same, with one row for each fragment."""
        readings = self.readings(sets)
        return readings if readings.fragments is None else averaged(readings, readings.fragments)

    @cached_property
    def sizes(self) -> np.ndarray:
        """(G,) each group's number of objects."""
        fragments = self.sets.fragments
        return np.array(
            [len(own) if fragments is None else len(set(fragments[own].tolist())) for own in self.rows]
        )

    def members(self, *groups: int) -> str:
        """Such as "objects 1, 2, 5", "fragment A", or for part of a fragment's readings "fragment A (row 4)"."""
        sets, rows = self.sets, np.sort(np.concatenate([self.rows[group] for group in groups]))
        if sets.fragments is None:
            return _listed("object", (sets.turn[rows] + 1).tolist())
        names, of_the_set = [], sets.fragments[sets.rows[self.owner[groups[0]]]]
        for name in dict.fromkeys(sets.fragments[rows].tolist()):
            own = rows[sets.fragments[rows] == name]
            is_whole = len(own) == (of_the_set == name).sum()
            names.append(name if is_whole else f"{name} ({_listed('row', (sets.turn[own] + 1).tolist())})")
        return _listed("fragment", names)


def _doubtful(sets: Objects, distances: Distances, cohesion: Cohesion) -> Iterator[tuple[int, np.ndarray]]:
    """The sets that are not plainly one group of several objects, each with the upper triangle of its distances.

    A set of several conditions is left whole, since it cannot be weighed.
    """
    for numbers, rows in sets.by_size:
        if sets.conditions is not None:
            alike = (sets.conditions[rows] == sets.conditions[rows[:, :1]]).all(1)
            numbers, rows = numbers[alike], rows[alike]
        first, second = (rows[:, side].ravel() for side in np.triu_indices(rows.shape[1], 1))
        if len(first):
            apart = distances(first, second).reshape(len(rows), -1)
            diameter = np.fmax.reduce(apart, axis=1)
            for each in np.flatnonzero((diameter > cohesion.split[0]) | (diameter < cohesion.tight[1])):
                yield int(numbers[each]), apart[each]


def _partitions(upper_triangle: np.ndarray, cohesion: Cohesion) -> dict[tuple[_Group, ...], float]:
    """The partitions with their probabilities, the most probable first.

    One share u, uniform from 0 to 1, places both limits in their ranges. The partition changes only where a limit
    passes a link's length or a group's diameter.
    """
    apart = square(upper_triangle)
    links, found = linkage(apart), defaultdict[tuple[_Group, ...], float](float)

    def passing(distances: np.ndarray, limit: tuple[float, float], start: float, end: float) -> np.ndarray:
        return np.unique(np.clip([start, end, *np.interp(distances, limit, (0, 1))], start, end))

    for start, end in pairwise(passing(np.unique(links), cohesion.split, 0, 1)):
        label = numbered((links <= np.interp((start + end) / 2, (0, 1), cohesion.split)).argmax(1))
        groups = [np.flatnonzero(label == each) for each in range(label.max() + 1)]
        # A single object, or rows that share no block, show nothing of how closely they agree.
        diameters = np.array([apart[np.ix_(own, own)].max() if len(own) > 1 else np.nan for own in groups])
        diameters = np.nan_to_num(diameters, nan=np.inf)
        for low, high in pairwise(passing(diameters, cohesion.tight, start, end)):
            tight = diameters < np.interp((low + high) / 2, (0, 1), cohesion.tight)
            found[
                tuple(
                    (tuple(own.tolist()), bool(is_tight)) for own, is_tight in zip(groups, tight, strict=True)
                )
            ] += high - low
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def square(upper_triangle: np.ndarray) -> np.ndarray:
    """The symmetric matrix, with 0 on its diagonal."""
    n = round((1 + np.sqrt(1 + 8 * len(upper_triangle))) / 2)
    matrix = np.zeros((n, n))
    matrix[np.triu_indices(n, 1)] = upper_triangle
    return matrix + matrix.T


def linkage(apart: np.ndarray) -> np.ndarray:
    """(n, n) for each two objects, the longest link of the best chain between them (Prim's algorithm).

    Rows that share no block are linked once the rows of each block are.
    """
    apart, links = np.nan_to_num(apart, nan=np.inf), np.zeros(apart.shape)
    joined = np.arange(len(apart)) == 0
    nearest, through = apart[0].copy(), np.zeros(len(apart), int)
    while not joined.all():
        waiting = np.flatnonzero(~joined)
        new = waiting[nearest[waiting].argmin()]
        links[new, joined] = links[joined, new] = np.maximum(links[through[new], joined], nearest[new])
        joined[new] = True
        through[apart[new] < nearest], nearest = new, np.minimum(nearest, apart[new])
    return np.minimum(links, links[np.isfinite(links)].max())


def _listed(noun: str, names: list[object]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(map(str, names[:_MOST_NAMED]))}{more}"
