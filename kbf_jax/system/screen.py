"""Make a case's sets ready: put their objects in order, count copies once, and see what stands in their way."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.validation.case_types import Standing
from kbf_jax.validation.copies import Copies, Register, counted_as
from kbf_jax.validation.ordering import Ordering


class CaseSet(NamedTuple):
    """A known or a trace set, as screening left it."""

    number: int  # in the order of its file
    given: np.ndarray  # its values
    distinct: np.ndarray  # the same, with copies counted once
    condition: str
    sessions: frozenset[str]
    holders: frozenset[int]  # the population's sources that hold it
    note: str  # sentences, each ending in a space
    obstacle: str  # why it cannot be weighed
    blank: bool = False  # whether nothing was detected in it. It is then like other such sets, but no copy


@dataclass(frozen=True, eq=False)
class Screen:
    """What must be known of a population to make a case's sets ready.

    Attributes:
        names: of the population's sources.
        conditions: those that it names.
    """

    ordering: Ordering
    copies: Copies
    register: Register
    names: tuple[str, ...]
    conditions: tuple[str, ...]

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Screen":
        conditions = () if population.conditions is None else tuple(np.unique(population.conditions).tolist())
        copies = Copies.of(population, recipe)
        register = Register.of(population, copies)
        return cls(Ordering.of(population), copies, register, tuple(population.names), conditions)

    def sets(self, objects: Objects, role: str, blank: np.ndarray | None = None) -> list[CaseSet]:
        """Each set is screened alone, so no other set of the run can change it. `blank` is (S,)."""
        objects = self.ordering.within_sources(objects)
        has_gap = objects.reduce(np.logical_or, np.isnan(objects.values).any(1))
        # A set with a gap is never weighed, and must not disturb the search for copies.
        whole = replace(objects, values=np.nan_to_num(objects.values)) if has_gap.any() else objects
        found = zip(objects.rows, self.copies.distinct_rows(whole), self.register.holders(whole), strict=True)
        sets = []
        for number, (rows, distinct_rows, holders) in enumerate(found):
            given, distinct = objects.values[rows], objects.values[distinct_rows]
            sessions = frozenset(() if objects.sessions is None else objects.sessions[rows].tolist())
            condition, obstacle = self._condition(objects, rows, role)
            if has_gap[number]:
                obstacle = uncovered(objects.take(rows), f"The {role} set")
            if obstacle:
                sets.append(CaseSet(number, given, given, condition, sessions, frozenset(), "", obstacle))
            elif blank is not None and blank[number]:
                sets.append(CaseSet(number, given, distinct, condition, sessions, frozenset(), "", "", True))
            else:
                note = self._note(role, holders, len(given), len(distinct))
                sets.append(CaseSet(number, given, distinct, condition, sessions, holders, note, ""))
        return sets

    def standing(self, known_condition: str, trace_condition: str, sessions: str) -> Standing:
        """Of a population that names no conditions, all that is known is that its pairs shared theirs."""
        if not self.conditions and known_condition == trace_condition:
            return Standing("", "", sessions)
        return Standing(known_condition, trace_condition, sessions)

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
                f"The population has the conditions {listed}, but the {role} set has no condition column.",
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
        return f"{called} lacks points of its spectra between {low:g} and {high:g}, too many in a row to be bridged."
    low, high = axis[covered[[0, -1]]]
    return (
        f"{called} covers only {low:g} to {high:g} of the population's {axis[0]:g} to {axis[-1]:g}. "
        f"Fit the population on that range, with --axis-range {low:.12g} {high:.12g}."
    )
