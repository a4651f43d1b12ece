"""From a case's sets to groups of objects, each of which may have one source."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import Cells, Gaps
from kbf_jax.preprocess.repeats import averaged, by_piece
from kbf_jax.system.cohesion import Cohesion

SET_ASIDE = -1
_MOST_NAMED = 12


class Groups(NamedTuple):
    """The G groups of S sets, set by set. Within a set, the one with the earliest object comes first."""

    objects: Objects  # labelled by group, with one row for each fragment
    owner: np.ndarray  # (G,) the number of each group's set
    places: np.ndarray  # (n,) each object's place in its set as that was given, from 1
    notes: np.ndarray  # (S,) on its readings and its scores: sentences, each ending in a space
    of_rows: np.ndarray  # the group of each row that was given; SET_ASIDE for a reading that is in none

    @property
    def counts(self) -> np.ndarray:
        """(S,) each set's number of groups."""
        return np.bincount(self.owner)

    @property
    def starts(self) -> np.ndarray:
        """(S,) each set's first group."""
        return np.cumsum(self.counts) - self.counts

    @property
    def numbers(self) -> np.ndarray:
        """(G,) each group's number within its set, from 1."""
        return np.arange(len(self.owner)) - self.starts[self.owner] + 1

    def members(self, *groups: int) -> str:
        """Such as "objects 1, 2, 5" or "fragment A"."""
        rows = np.sort(np.concatenate([self.objects.rows[group] for group in groups]))
        if self.objects.fragments is None:
            return _listed("object", self.places[rows].tolist())
        return _listed("fragment", list(dict.fromkeys(self.objects.fragments[rows].tolist())))


@dataclass(frozen=True, eq=False)
class Grouping:
    """How one system groups a set.

    Attributes:
        gaps, counted: of each block, and what it counts for.
    """

    cohesion: Cohesion
    gaps: tuple[Gaps, ...]
    counted: np.ndarray

    def __call__(self, sets: Objects, role: str) -> Groups:
        """Each set is grouped alone."""
        objects, notes = sets, _notes_on_scores(sets, role)
        sound = first = of_readings = np.arange(len(sets))
        if sets.fragments is not None:
            piece = self._pieces(sets, by_piece(sets, sets.fragments), role, notes)
            sound = np.flatnonzero(piece != SET_ASIDE)
            readings = by_piece(sets.take(sound), piece[sound])
            first, of_readings = sound[readings.leading], readings.source
            objects = averaged(sets.take(sound), piece[sound])
        owners, places = sets.source[first], sets.turn[first] + 1
        key = owners * len(objects) + self._within(objects)
        order, group = np.argsort(key, kind="stable"), np.unique(key, return_inverse=True)[1]
        grouped, of_rows = replace(objects, labels=group).take(order), np.full(len(sets), SET_ASIDE)
        of_rows[sound] = group[of_readings]
        return Groups(grouped, owners[order][grouped.leading], places[order], notes, of_rows)

    def distances(self, objects: Objects) -> np.ndarray:
        """Those between all the objects, as the upper triangle of their matrix."""
        return self.cohesion.apart(self._cells(objects), self.counted, *np.triu_indices(len(objects), 1))

    def _within(self, sets: Objects) -> np.ndarray:
        return self.cohesion.groups(sets, self._cells(sets), self.counted)

    def _cells(self, objects: Objects) -> list[Cells]:
        return [own.floors(block) for own, block in zip(self.gaps, objects.in_blocks(), strict=True)]

    def _pieces(self, sets: Objects, pieces: Objects, role: str, notes: np.ndarray) -> np.ndarray:
        """(n,) a number for the readings of a fragment that agree. Those that most of its readings contradict are
        set aside. It adds to each set's notes.
        """
        group = self._within(pieces)
        number = pieces.source * len(sets) + group
        for piece in np.unique(pieces.source[group > 0]):
            rows = pieces.rows[piece]
            counts = np.bincount(group[rows])
            fragment = f"fragment {np.asarray(sets.fragments)[rows[0]]} of the {role} set"
            if (counts == counts.max()).sum() == 1:
                odd = rows[group[rows] != counts.argmax()]
                number[odd] = SET_ASIDE
                which = _listed("row", (sets.turn[odd] + 1).tolist())
                note = f"Set aside as unlike the other readings of {fragment}: the set's {which}. "
            else:
                note = f"The readings of {fragment} disagree, and none is in the majority, so they were kept apart. "
            notes[sets.source[rows[0]]] += note
        return number


def _notes_on_scores(sets: Objects, role: str) -> np.ndarray:
    """(S,) for the sets that will fall apart for want of scores."""
    notes = np.full(len(sets.sizes), "", object)
    for number, rows in enumerate(sets.rows if sets.scores is not None else ()):
        at = sets.values[rows, 0]
        if np.isnan(np.triu(np.asarray(sets.scores)[np.ix_(at, at)], 1)).any():
            notes[number] = f"Objects of the {role} set that have no score with each other were kept apart. "
    return notes


def _listed(noun: str, names: list[object]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(map(str, names[:_MOST_NAMED]))}{more}"
