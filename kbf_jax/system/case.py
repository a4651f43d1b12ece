"""Weigh a whole case: group its sets, weigh the groups block by block, and bring those factors together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.system.contents import ForOneRunError
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.grid import case_types, require_distinct_sets, require_modest_grid
from kbf_jax.system.grouping import Groups
from kbf_jax.system.joint import Entries, Joint
from kbf_jax.system.line_ups import LineUp
from kbf_jax.system.mixtures import over_known_groups, over_trace_groups, set_aside
from kbf_jax.system.population import Population
from kbf_jax.system.validating import Judged
from kbf_jax.system.weighed import Weighed, bound_reached
from kbf_jax.system.weighing import Manner, weigh_block
from kbf_jax.validation.case_types import CaseType

NOT_IN_BOTH = "The block was not measured in both sets, or its gaps and non-detects leave nothing to weigh."
NO_SHARED_BLOCK = "No block has enough measurements in both sets."


class Outcome(NamedTuple):
    """All the factors of a case. Each is a grid, in which the trace runs fastest."""

    known: Groups
    trace: Groups
    by_block: list[Weighed]  # known groups with trace groups
    by_group: Weighed  # the same, over the blocks
    by_known_group: Weighed  # known groups with trace sets
    sets: Weighed  # known sets with trace sets: what is reported
    standing: np.ndarray  # for each of those, the row of `by_known_group` that stands for it
    leading: np.ndarray  # and the row of `by_group` that counts most

    @property
    def standing_group(self) -> np.ndarray:
        """(known sets, trace sets) the number of the known group that stands for each pair."""
        traces = len(self.trace.notes)
        return self.standing.reshape(-1, traces) // traces


def weigh(system: Fitted, known: Objects, trace: Objects, manner: Manner) -> Outcome:
    """Every known set against every trace set."""
    require_modest_grid(known, trace)
    system = system.with_scores(known.scores)
    known_groups, trace_groups = system.grouping(known, "known"), system.grouping(trace, "trace")
    by_block = list(_by_block(system, known_groups.objects, trace_groups.objects, manner))
    if len(by_block) == 1:
        by_group = by_block[0]
    else:
        by_block = [_absent_if_emptied(own) for own in by_block]
        by_group = _over_blocks(system, by_block)
    require_distinct_sets(by_group.reason)
    by_known_group, leading = over_trace_groups(by_group, trace_groups)
    sets, standing = over_known_groups(by_known_group, known_groups)
    outcome = Outcome(
        known_groups, trace_groups, by_block, by_group, by_known_group, sets, standing, leading[standing]
    )
    return outcome._replace(sets=sets._replace(notes=_with_notes_on_groups(outcome)))


def types_met(population: Population, known: Objects, trace: Objects) -> tuple[list[CaseType], bool]:
    """The types of case that weighing will meet, the commonest first; and whether no set has groups or gaps."""
    grouping, pairs = population.grouping, Counter[CaseType]()
    groups = grouping(known, "known").objects, grouping(trace, "trace").objects
    is_plain = [len(each.sizes) for each in groups] == [len(known.sizes), len(trace.sizes)]
    for prepared, gaps, *sides in zip(
        population.blocks, population.gaps, *map(population.roster.split, groups), strict=True
    ):
        if all(side.measured.any() for side in sides):
            own_known, own_trace = (gaps.completed(measured_in(side)[0]) for side in sides)
            pairs += case_types(own_known, own_trace, prepared.screen)
            is_plain &= not (own_known.has_gaps.any() or own_trace.has_gaps.any())
    return [case_type for case_type, _ in pairs.most_common()], is_plain


def measured_in(sets: Objects) -> tuple[Objects, np.ndarray]:
    """Of sets in one block, the objects that were measured in it; and the numbers of the sets that have any."""
    measured = sets.measured
    return (
        (sets, np.arange(len(sets.sizes)))
        if measured.all()
        else (sets.take(measured), np.unique(sets.source[measured]))
    )


def _by_block(system: Fitted, known: Objects, trace: Objects, manner: Manner) -> Iterator[Weighed]:
    total = len(known.sizes) * len(trace.sizes)
    for block, *sides in zip(system.blocks, *map(system.roster.split, (known, trace)), strict=True):
        (own_known, rows), (own_trace, columns) = map(measured_in, sides)
        if len(rows) * len(columns) == total:
            yield weigh_block(block, own_known, own_trace, manner)
            continue
        weighed = Weighed.nothing(total, len(block.members), NOT_IN_BOTH)
        if len(rows) and len(columns):
            places = np.add.outer(rows * len(trace.sizes), columns).ravel()
            weighed.put(places, weigh_block(block, own_known, own_trace, manner))
        yield weighed


def _absent_if_emptied(block: Weighed) -> Weighed:
    """Gaps lower support as far as exactly 1. Beside other blocks, that would count as a failure to agree."""
    emptied = np.flatnonzero((block.calibrated == 0) & (block.contributions.sum(1) > 0))
    block.put(emptied, Weighed.nothing(len(emptied), block.contributions.shape[1] - 1, NOT_IN_BOTH))
    return block


def _over_blocks(system: Fitted, by_block: Sequence[Weighed]) -> Weighed:
    """Pairs that have the same blocks, of the same least precise type, are taken together."""
    result = Weighed.nothing(len(by_block[0].basis), len(by_block), NO_SHARED_BLOCK)
    bases = np.column_stack([each.basis for each in by_block])
    patterns, pattern_of = np.unique(bases, axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        pairs = np.flatnonzero(pattern_of.ravel() == number)
        own = [each.take(pairs) for each in by_block]
        counted = system.roster.standing_in(np.flatnonzero(pattern >= 0).tolist())
        if len(counted) > 1:
            result.put(pairs, _jointly(system, own, counted))
        elif counted:
            result.put(pairs, _alone(system, own, *counted.values()))
        for each in reversed(own if not counted else []):
            result.reason[pairs] = np.where(each.reason == NOT_IN_BOTH, result.reason[pairs], each.reason)
        result.notes[pairs] = _notes_on_blocks(system, own[: len(system.own_blocks)], weighed=bool(counted))
    return result


def _alone(system: Fitted, by_block: Sequence[Weighed], j: int) -> Weighed:
    """A single block's own value is the case's."""
    own, before = by_block[j], len(system.joints) + sum(len(block.validated) for block in system.blocks[:j])
    contributions = np.zeros((len(own.basis), len(by_block) + 1))
    contributions[:, j] = own.calibrated
    return own._replace(contributions=contributions, basis=own.basis + before)


def _jointly(system: Fitted, by_block: Sequence[Weighed], counted: dict[int, int]) -> Weighed:
    """`counted` has, for each distinct block that these pairs have, the block that stands for it."""
    pairs = len(by_block[0].basis)
    types = [system.blocks[j].validated[by_block[j].basis[0]].case_type for j in counted.values()]
    line_up = system.roster.line_up(counted)
    basis, joint = _joint_for(system, max(types, key=lambda each: each.variance), line_up)

    is_counted = np.isin(np.arange(len(by_block)), list(counted.values()))
    judged = [Judged._make(getattr(each, name) for name in Judged._fields) for each in by_block]
    entries = Entries.of(judged, np.tile(is_counted, (pairs, 1)))
    columns = [counted.get(original, original) for original in system.roster.columns(line_up)]
    evidence, final = entries.evidence[:, columns], joint.calibration.map
    calibrated, contributions = joint.calibration(evidence), np.zeros((pairs, len(by_block) + 1))
    contributions[:, [*columns, -1]] = joint.calibration.contributions(evidence)

    def guarded(bounded: np.ndarray, upper: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        return entries.guarded(bounded, upper, joint.tolerated, system.recipe)

    reported, reason = guarded(final.bounded(calibrated), final.upper)
    ends = [joint.uncertainty.bounded(calibrated, final, side) for side in (-1, 1)]
    reach = np.nan_to_num([reported, *(guarded(end, np.maximum(end, final.upper))[0] for end in ends)])
    # If no block has a factor, their constant is none either.
    none = np.isnan([by_block[j].reported for j in counted.values()]).all(0)
    reported[none], reason[none] = np.nan, by_block[min(counted.values())].reason[none]
    return Weighed.nothing(pairs, len(by_block), "")._replace(
        raw=joint.calibration.combination(evidence),
        raw_error=np.zeros(pairs),
        contributions=contributions,
        calibrated=np.where(none, -entries.against, calibrated),
        lower=np.full(pairs, final.lower),
        upper=np.full(pairs, final.upper),
        reported=reported,
        low=reach.min(0),
        high=reach.max(0),
        bound=bound_reached(reported, final.lower, final.upper),
        basis=np.full(pairs, basis),
        reason=reason,
    )


def _joint_for(system: Fitted, case_type: CaseType, line_up: LineUp) -> tuple[int, Joint]:
    for number, joint in enumerate(system.joints):
        if (joint.case_type, joint.line_up) == (case_type, line_up):
            return number, joint
    raise ForOneRunError


def _notes_on_blocks(system: Fitted, by_block: Sequence[Weighed], weighed: bool) -> np.ndarray:
    """What happened in each block: its notes, and why a guard lowered its factor or it has none."""
    notes = np.full(len(by_block[0].basis), "", object)
    lacking = [
        block.name
        for block, own in zip(system.own_blocks, by_block, strict=True)
        if own.reason[0] == NOT_IN_BOTH
    ]
    for block, own in zip(system.own_blocks, by_block, strict=True):
        guarded = weighed & (own.reason != "") & (own.reason != NOT_IN_BOTH)
        said = own.notes + np.where(guarded, own.reason + " ", "")
        notes += np.where(said == "", "", f"In {block.name}: " + said)
    if lacking and weighed:
        notes += f"Not weighed, since too little was measured in both sets: {', '.join(lacking)}. "
    return notes


def _with_notes_on_groups(outcome: Outcome) -> np.ndarray:
    """(pairs,) the odd objects of a known set are always named."""
    known, trace = outcome.known, outcome.trace
    notes = outcome.sets.notes.reshape(len(known.notes), len(trace.notes)).copy()
    standing = outcome.standing_group
    has_factor = ~np.isnan(outcome.sets.reported).reshape(notes.shape)
    aside = set_aside(outcome.by_group).reshape(len(known.owner), len(trace.owner))
    for number in np.flatnonzero((trace.counts > 1) | (trace.notes != "")):
        groups = np.flatnonzero(trace.owner == number).tolist()
        for group in groups if len(groups) > 1 else ():
            note = f"Set aside, as unlike both the population and the known set: {trace.members(group)}. "
            notes[aside[standing[:, number], group] & has_factor[:, number], number] += note
        split = f"The trace set falls into {len(groups)} groups: {'; '.join(map(trace.members, groups))}. "
        notes[:, number] = trace.notes[number] + split * (len(groups) > 1) + notes[:, number]
    for number in np.flatnonzero((known.counts > 1) | (known.notes != "")):
        groups = np.flatnonzero(known.owner == number).tolist()
        for main in np.unique(standing[number]) if len(groups) > 1 else ():
            note = (
                f"The known set does not hang together: it may mix sources, or hold a failed reading. Odd, and set "
                f"aside: {known.members(*set(groups) - {main})}. Weighed: {known.members(main)}. "
            )
            notes[number, standing[number] == main] = note + notes[number, standing[number] == main]
        notes[number] = known.notes[number] + notes[number]
    return notes.ravel()
