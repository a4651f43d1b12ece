"""From a case's sets to groups of objects, each of which may have one source."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects, numbered
from kbf_jax.preprocess.gaps import Cells, Gaps
from kbf_jax.preprocess.repeats import averaged, by_piece
from kbf_jax.system.cohesion import Cohesion

_MOST_NAMED = 12


class Groups(NamedTuple):
    """The G groups of S sets, set by set. Within a set, the one with the earliest object comes first."""

    objects: Objects  # labelled by group, with one row for each fragment
    owner: np.ndarray  # (G,) the number of each group's set
    places: np.ndarray  # (n,) each object's place in its set as that was given, from 1
    notes: np.ndarray  # (S,) on the readings of its fragments: sentences, each ending in a space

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
        objects, places, notes = sets, sets.turn + 1, np.full(len(sets.sizes), "", object)
        owners = sets.source
        if sets.fragments is not None:
            sound = self._sound_readings(sets, by_piece(sets, sets.fragments), role, notes)
            readings = sets.take(sound)
            first = np.flatnonzero(sound)[by_piece(readings, sets.fragments[sound]).leading]
            objects, places, owners = averaged(readings, sets.fragments[sound]), places[first], owners[first]
        key = owners * len(objects) + self._within(objects)
        order = np.argsort(key, kind="stable")
        grouped = replace(objects.take(order), labels=numbered(key[order]))
        return Groups(grouped, owners[order][grouped.leading], places[order], notes)

    def distances(self, objects: Objects) -> np.ndarray:
        """Those between all the objects, as the upper triangle of their matrix."""
        return self.cohesion.apart(self._cells(objects), self.counted, *np.triu_indices(len(objects), 1))

    def _within(self, sets: Objects) -> np.ndarray:
        return self.cohesion.groups(sets, self._cells(sets), self.counted)

    def _cells(self, objects: Objects) -> list[Cells]:
        return [own.floors(block) for own, block in zip(self.gaps, objects.in_blocks(), strict=True)]

    def _sound_readings(self, sets: Objects, pieces: Objects, role: str, notes: np.ndarray) -> np.ndarray:
        """(n,) all but the readings that disagree with most of their fragment's. It adds to each set's notes."""
        group, sound = self._within(pieces), np.ones(len(sets), bool)
        for piece in np.unique(pieces.source[group > 0]):
            rows = pieces.rows[piece]
            counts = np.bincount(group[rows])
            fragment = f"fragment {np.asarray(sets.fragments)[rows[0]]} of the {role} set"
            if (counts == counts.max()).sum() == 1:
                odd = rows[group[rows] != counts.argmax()]
                sound[odd] = False
                which = _listed("row", (sets.turn[odd] + 1).tolist())
                note = f"Set aside as unlike the other readings of {fragment}: the set's {which}. "
            else:
                note = (
                    f"The readings of {fragment} disagree, and none is in the majority. Their mean was used. "
                )
            notes[sets.source[rows[0]]] += note
        return sound


def _listed(noun: str, names: list[object]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(map(str, names[:_MOST_NAMED]))}{more}"
