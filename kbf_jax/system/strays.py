"""Objects that do not belong with their set, for a test that takes each set whole."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import Gaps
from kbf_jax.recipe import Recipe
from kbf_jax.system.cohesion import Cohesion
from kbf_jax.system.grouping import Grouping, Groups


class Strays(NamedTuple):
    """Groups a set as a system does, but with all the columns together and every row as an object."""

    grouping: Grouping

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Strays":
        population, counted = replace(population, blocks=()), np.ones(1)
        return cls(
            Grouping(Cohesion.of(population, counted, recipe), (Gaps.of(population, recipe),), counted)
        )

    def set_aside(self, known: Objects) -> tuple[Objects, np.ndarray, np.ndarray]:
        """The group that holds most of each known set; (S,) notes; and (S,) the sets that have none, and stay whole.

        One stray makes a source seem to vary so widely that hardly any trace can be told from it.
        """
        groups, kept = self._groups(known, "known"), list(known.rows)
        notes, divided = np.full(len(kept), "", object), np.zeros(len(kept), bool)
        for number in np.flatnonzero(groups.counts > 1):
            own = np.flatnonzero(groups.owner == number)
            sizes = groups.objects.sizes[own]
            notes[number] = (
                "The known set does not hang together: it may mix sources, or hold a failed reading. "
            )
            if 2 * sizes.max() <= sizes.sum():
                notes[number] += f"No group is a majority: {_listed(groups, own)}. "
                divided[number] = True
                continue
            main = int(own[sizes.argmax()])
            kept[number] = np.flatnonzero(groups.of_rows == main)
            odd = groups.members(*own[own != main])
            notes[number] += f"Odd, and set aside: {odd}. Tested: {groups.members(main)}. "
        return known.take(np.concatenate(kept)), notes, divided

    def notes_on_traces(self, trace: Objects) -> np.ndarray:
        """(S,) a mixed trace is told apart even from the source of one of its groups."""
        groups, notes = self._groups(trace, "trace"), np.full(len(trace.sizes), "", object)
        for number in np.flatnonzero(groups.counts > 1):
            own = np.flatnonzero(groups.owner == number)
            notes[number] = (
                f"The trace set falls into {len(own)} groups: {_listed(groups, own)}. It was tested whole; to "
                "test a group, give it as a set of its own. "
            )
        return notes

    def _groups(self, sets: Objects, role: str) -> Groups:
        return self.grouping(replace(sets, blocks=(), fragments=None), role)


def _listed(groups: Groups, numbers: np.ndarray) -> str:
    return "; ".join(map(groups.members, numbers))
