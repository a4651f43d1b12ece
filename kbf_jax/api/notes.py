"""What a run's user should know of its gaps and of its population's limits."""

from collections.abc import Mapping, Sequence

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.system.fitted import Basis, Fitted
from kbf_jax.system.over_groups import Outcome
from kbf_jax.validation.case_types import TOGETHER
from kbf_jax.validation.folds import MIN_SOURCES

_SMALL_POPULATION = 30
_MOSTLY_EMPTY = 0.2  # of a table's cells

_NON_DETECTS = (
    "A non-detect is taken to lie anywhere under its limit. One that states no limit has the population's, if the "
    "population has non-detects of that feature. Otherwise it says nothing: give the limit, as in <0.05."
)
_EMPTY = (
    "An empty cell was taken as not measured. It follows its set's other objects; a feature that a whole set "
    "lacks counts neither as agreement nor as a difference."
)
_PERHAPS_NOT_DETECTED = (
    " If empty cells mean not detected, give --empty below-limit: that uses what they say."
)


def on_gaps(tables: Mapping[str, Objects]) -> list[str]:
    """How many cells of each table hold no number, and what was done with them."""
    notes, non_detects, empty = [], False, 0.0
    for role, table in tables.items():
        if table.scores is not None or not np.isnan(table.values).any():
            continue
        below = 0 if table.limits is None else int((~np.isnan(table.limits)).sum())
        gaps = sum(int(np.isnan(block.values[block.measured]).sum()) for block in table.in_blocks()) - below
        counts = {"non-detect": below, "empty cell": gaps}
        if said := " and ".join(f"{n:,} {name}{'s' * (n > 1)}" for name, n in counts.items() if n):
            notes.append(f"The {role} table has {said}, among {table.values.size:,} cells.")
        non_detects, empty = non_detects or below > 0, max(empty, gaps / table.values.size)
    return (
        notes
        + [_NON_DETECTS] * non_detects
        + [_EMPTY + _PERHAPS_NOT_DETECTED * (empty > _MOSTLY_EMPTY)] * (empty > 0)
    )


def on_validation(bases: Sequence[Basis], outcome: Outcome) -> list[str]:
    """What the population could not provide for these groups."""
    notes = []
    if bases and (sources := len(bases[0].splits.source)) < _SMALL_POPULATION:
        notes.append(
            f"The population is small. With only {sources} sources to validate on, the bounds are narrow, and hold "
            "back even clear evidence."
        )
    m, n = (int(groups.sizes.max()) for groups in (outcome.known, outcome.trace))
    if bases and sum(largest := max((each.case_type.sizes for each in bases), key=sum)) < m + n:
        notes.append(
            f"Sets of {m} and {n} objects were not validated. All their objects were used, but they were credited "
            f"with the precision of {largest[0]} and {largest[1]}, the nearest sizes that were."
        )
    return notes


def _repeats_a_session(population: Objects) -> bool:
    """Whether enough of its sources have two objects in one sitting."""
    repeated = np.bincount(population.sitting)[population.sitting] > 1
    return len(np.unique(population.source[repeated])) >= MIN_SOURCES


def on_the_fit(fitted: Fitted) -> list[str]:
    notes = [
        f"In {block.name}: " * bool(block.name) + note
        for block in fitted.blocks
        for note in (block.choice, *block.whole.fit.notes)
        if note
    ]
    if any(each.standing.sessions == TOGETHER for each in fitted.types) and not _repeats_a_session(
        fitted.population
    ):
        notes.append(
            "Too few sources were measured twice in one session. For sets that share a session, true matches from two "
            "sessions stood in, which differ more."
        )
    if fitted.lent_sources:
        use = (
            "adds to the variation within a source"
            if fitted.blocks[0].method.borrows
            else "is not used by this model"
        )
        notes.append(
            f"Rarity and validation rest on the {len(fitted.population.sizes):,} sources whose {fitted.subgroup}. The "
            f"rest of the population, {fitted.lent_sources:,} sources, {use}."
        )
    return notes
