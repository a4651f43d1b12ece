"""Objects that do not belong with their set, for a test that takes each set whole."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.geometry import Geometry
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects
from kbf_jax.preprocess.gaps import Cells
from kbf_jax.recipe import Recipe
from kbf_jax.system.cohesion import Cohesion, Metric
from kbf_jax.system.partitions import Groups
from kbf_jax.validation.folds import Folds


class Strays(NamedTuple):
    """Groups a set as a system does, but with all the columns together, every row as an object, and one partition."""

    effects: ConditionEffects
    metric: Metric
    cohesion: Cohesion

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Strays":
        effects, folds, counted = (
            ConditionEffects.of(population, recipe),
            Folds.deal(population, recipe),
            np.ones(1),
        )
        population = replace(effects.removed_from(population), blocks=())
        geometries = Geometry.of_each(population, folds, recipe)
        return cls(
            effects,
            Metric([geometries[()]], counted),
            Cohesion.of(population, folds, [geometries], counted, recipe),
        )

    def set_aside(self, known: Objects) -> tuple[Objects, np.ndarray, np.ndarray]:
        """The group that holds most of each known set; (S,) notes; and (S,) the sets that have none, and stay whole.

        One stray makes a source seem to vary so widely that hardly any trace can be told from it.
        """
        groups, kept = self.groups(known), list(known.rows)
        notes, divided = np.full(len(kept), "", object), np.zeros(len(kept), bool)
        for number in np.flatnonzero(groups.counts > 1):
            own = groups.starts[number] + np.arange(groups.counts[number])
            sizes = groups.sizes[own]
            notes[number] = (
                "The known set does not hang together: it may mix sources, or hold a failed reading. "
            )
            if 2 * sizes.max() <= sizes.sum():
                notes[number] += f"No group is a majority: {_listed(groups, own)}. "
                divided[number] = True
                continue
            main = int(own[sizes.argmax()])
            kept[number] = groups.rows[main]
            odd = groups.members(*own[own != main])
            notes[number] += f"Odd, and set aside: {odd}. Tested: {groups.members(main)}. "
        return known.take(np.concatenate(kept)), notes, divided

    def notes_on_traces(self, trace: Objects) -> np.ndarray:
        """(S,) a mixed trace is told apart even from the source of one of its groups."""
        groups, notes = self.groups(trace), np.full(len(trace.sizes), "", object)
        for number in np.flatnonzero(groups.counts > 1):
            own = groups.starts[number] + np.arange(groups.counts[number])
            notes[number] = (
                f"The trace set falls into {len(own)} groups: {_listed(groups, own)}. It was tested whole; to "
                "test a group, give it as a set of its own. "
            )
        return notes

    def groups(self, sets: Objects) -> Groups:
        values = self.effects.removed_from(sets).values
        cells = Cells(values, np.where(np.isnan(values), np.inf, np.nan))
        return Groups.of(replace(sets, fragments=None), partial(self.metric, [cells]), self.cohesion)


def _listed(groups: Groups, numbers: np.ndarray) -> str:
    return "; ".join(map(groups.members, numbers))
