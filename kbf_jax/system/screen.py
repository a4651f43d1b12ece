"""Make a case's sets ready: put their objects in order, count copies once, and see what stands in their way."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.validation.copies import Copies, Register, counted_as
from kbf_jax.validation.ordering import Ordering

_TIGHT = (
    "The {role} set's {count} objects agree more closely than the population's replicates do. The validation cannot "
    "show what such precision is worth, so they were counted as one. "
)


class CaseSet(NamedTuple):
    """A known or a trace set, as screening left it."""

    given: np.ndarray  # its values
    distinct: np.ndarray  # the same, with copies counted once
    condition: str
    sessions: tuple[str, ...]  # of each object, if they are named
    holders: frozenset[int]  # the population's sources that hold it
    note: str  # sentences, each ending in a space
    obstacle: str  # why it cannot be weighed
    blank: bool = False  # whether nothing was detected in it. It is then like other such sets, but no copy


@dataclass(frozen=True, eq=False)
class Screen:
    """What must be known of a population to make a case's sets ready.

    Attributes:
        register: None for a system that has seen none of the sets that it will be given.
        names: of the population's sources.
        conditions: those that it names.
    """

    ordering: Ordering
    copies: Copies
    register: Register | None
    names: tuple[str, ...]
    conditions: tuple[str, ...]

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Screen":
        conditions = () if population.conditions is None else tuple(np.unique(population.conditions).tolist())
        copies = Copies.of(population, recipe)
        register = Register.of(population, copies)
        return cls(Ordering.of(population), copies, register, tuple(population.names), conditions)

    def sets(
        self, objects: Objects, role: str, blank: np.ndarray | bool = False, tight: np.ndarray | bool = False
    ) -> list[CaseSet]:
        """Each set is screened alone, so no other set of the run can change it.

        Args:
            blank, tight: (S,) as in `Completed` and in `Groups`.
        """
        objects = self.ordering.within_sources(objects)
        has_gap = objects.reduce(np.logical_or, np.isnan(objects.values).any(1))
        # A set with a gap is never weighed, and must not disturb the search for copies.
        whole = replace(objects, values=np.nan_to_num(objects.values)) if has_gap.any() else objects
        holders = self.holders(whole)
        sets, (blank, tight) = [], (np.broadcast_to(each, len(has_gap)) for each in (blank, tight))
        for number, (rows, distinct_rows) in enumerate(
            zip(objects.rows, self.copies.distinct_rows(whole), strict=True)
        ):
            given, distinct = objects.values[rows], objects.values[distinct_rows]
            sessions = () if objects.sessions is None else tuple(objects.sessions[rows].tolist())
            condition, obstacle = self._condition(objects, rows, role)
            if has_gap[number]:
                obstacle = uncovered(objects.take(rows), f"The {role} set")
            if obstacle or blank[number]:
                sets.append(
                    CaseSet(given, distinct, condition, sessions, frozenset(), "", obstacle, blank[number])
                )
                continue
            note = self._note(role, holders[number], len(given), len(distinct))
            if tight[number] and len(distinct) > 1:
                note += _TIGHT.format(role=role, count=len(distinct))
                distinct = distinct.mean(0, keepdims=True) if objects.scores is None else distinct[:1]
            sets.append(CaseSet(given, distinct, condition, sessions, holders[number], note, ""))
        return sets

    def holders(self, sets: Objects) -> list[frozenset[int]]:
        """For each set, the population's sources that hold it."""
        return self.register.holders(sets) if self.register else [frozenset[int]()] * len(sets.sizes)

    def _note(self, role: str, holders: frozenset[int], given: int, distinct: int) -> str:
        note = f"{role.capitalize()} set: {merged} " if (merged := counted_as(given, distinct)) else ""
        if not holders:
            return note
        names = ", ".join(sorted(self.names[source] for source in holders))
        return f"Left out of the population, because it holds the {role} set: {names}. {note}"

    def _condition(self, objects: Objects, rows: np.ndarray, role: str) -> tuple[str, str]:
        """A set's condition, and any obstacle that comes of it."""
        own = objects.conditions
        named = self.conditions if own is None else sorted(set(own[rows].tolist()))
        if len(named) <= 1:
            return "".join(named), ""
        listed = ", ".join(map(repr, named))
        if own is None:
            return (
                "",
                f"The population has the conditions {listed}, but the {role} set has no condition column. Add one.",
            )
        return (
            "",
            f"The {role} set mixes the conditions {listed}. Weigh the objects of each as a set of their own.",
        )


def uncovered(spectra: Objects, called: str) -> str:
    """Why spectra that fall short of the grid, or have a gap too long to be bridged, cannot be used."""
    axis = np.arange(1, spectra.values.shape[1] + 1) if spectra.axis is None else spectra.axis
    covered = np.flatnonzero(~np.isnan(spectra.values).any(0))
    if spectra.axis is None or not len(covered) or np.ptp(covered) >= len(covered):
        low, high = np.delete(axis, covered)[[0, -1]]
        return (
            f"{called} lacks points of its spectra between {low:g} and {high:g}, too many in a row to be bridged. "
            "Export or measure them again."
        )
    low, high = axis[covered[[0, -1]]]
    return (
        f"{called} covers only {low:g} to {high:g} of the population's {axis[0]:g} to {axis[-1]:g}. "
        f"Fit the population on that range, with --axis-range {low:.12g} {high:.12g}."
    )
