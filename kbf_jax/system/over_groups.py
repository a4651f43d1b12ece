"""One value for a pair of sets, from the factors of their groups.

A trace of G groups is weighed for the proposition that at least one came from the known source. If at most one did,
and each is as likely to be it, the factor is the mean of theirs (Evett 1987). A group without a factor counts as 1,
and the others cannot exclude further than it could have been excluded itself.

A known set should have one source. If it has several groups, the largest stand for it in the same way. A group that
says the opposite takes twice as much off the value, down to no factor; but a smaller group's exclusion does not,
since a stray is bound to differ.

Over a set's plausible partitions the log factors are averaged, which overstates neither side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kbf_jax.system.batches import alike
from kbf_jax.system.ledger import KNOWN_GROUPS, TRACE_GROUPS, Ledger
from kbf_jax.system.partitions import Groups, Partition

KNOWN_GROUPS_DISAGREE = (
    "The known set does not hang together, and its groups give opposite results. Find out which of its objects are "
    "from the suspected source, and weigh those."
)
AVERAGED = "The mean over the set's groups, and over the ways in which its objects may belong together."
_UNWEIGHED = "A group that could not be weighed may be the one that matches, so the others exclude nothing. "


class GroupPairs(NamedTuple):
    """For each of P pairs of sets, every known group with every trace group, the trace's running fastest."""

    known: Groups
    trace: Groups
    sets: np.ndarray  # (2, P)
    first: np.ndarray  # the known group of each pair of groups
    second: np.ndarray

    @classmethod
    def of(cls, known: Groups, trace: Groups, known_set: np.ndarray, trace_set: np.ndarray) -> "GroupPairs":
        pair, first = known.of_sets(known_set)
        row, second = trace.of_sets(trace_set[pair])
        return cls(known, trace, np.array([known_set, trace_set]), first[row], second)


class Outcome(NamedTuple):
    """All the ledgers of a case."""

    groups: GroupPairs
    by_block: Sequence[Ledger]  # of the pairs of groups
    by_group: Ledger  # the same, over the blocks
    by_known_group: Ledger  # known groups with trace sets
    sets: Ledger  # known sets with trace sets: what is reported
    standing: np.ndarray  # for each of those, the row of `by_known_group` that stands for it
    leading: np.ndarray  # and the row of `by_group` that counts most

    @property
    def known(self) -> Groups:
        return self.groups.known

    @property
    def trace(self) -> Groups:
        return self.groups.trace


def over_groups(groups: GroupPairs, by_block: Sequence[Ledger], by_group: Ledger) -> Outcome:
    known_set, trace_set = groups.sets
    by_known_group, leading = _over_one_side(
        by_group, groups.trace, trace_set[groups.known.of_sets(known_set)[0]], False
    )
    sets, standing = _over_one_side(by_known_group, groups.known, known_set, True)
    return Outcome(groups, by_block, by_group, by_known_group, sets, standing, leading[standing])


def _over_one_side(
    ledger: Ledger, groups: Groups, sets: np.ndarray, is_known: bool
) -> tuple[Ledger, np.ndarray]:
    """From a row for each group of each of the numbered sets to one for each set; and the row that leads it."""
    counts = np.diff(groups.starts)[sets]
    leading, several = np.cumsum(counts) - counts, np.flatnonzero(counts > 1)
    if not len(several):
        return ledger, leading
    parts = []
    for own in alike(sets[several]):
        places, number = several[own], int(sets[several[own[0]]])
        rows = leading[places, None] + np.arange(counts[places[0]])
        combined, lead = _of_one_set(ledger.take(rows), groups, number, is_known)
        leading[places] += lead
        parts.append((places, combined))
    result = ledger.take(leading)
    for places, combined in parts:
        result.put(places, combined)
    return result, leading


def _of_one_set(ledger: Ledger, groups: Groups, number: int, is_known: bool) -> tuple[Ledger, np.ndarray]:
    """Of a (P, G) ledger; and the group that leads each pair, which is the best of those that stand for the set."""
    partitions, each = groups.partitions[number], np.arange(len(ledger.basis))
    sizes = groups.sizes[groups.starts[number] :] if is_known else np.ones(ledger.basis.shape[1])
    standing = [own[sizes[own] == sizes[own].max()] for _, own in partitions]
    # A group that lost its support to a mismatch might match all the same, as far as the model finds it alike.
    trust = np.fmin(ledger.exclusion, 1 - (1 - ledger.support) * 10 ** np.minimum(ledger.calibrated, 0))
    reported, floors = ledger.values[..., -1], trust * np.nan_to_num(ledger.lower)

    def mean(of_partitions: list[np.ndarray]) -> np.ndarray:
        """One without a factor counts as 1, unless none has one."""
        total = [each.probability for each in partitions] @ np.nan_to_num(of_partitions)
        return np.where(np.isnan(of_partitions).all(0), np.nan, total)

    values, opposed = [], np.zeros(len(each), bool)
    for main, (_, own) in zip(standing, partitions, strict=True):
        value = _log10_mean(reported[:, main])
        if is_known:
            value, contradicted = _less_contradiction(value, reported[:, main], reported[:, own])
            opposed |= contradicted
        floor = floors[:, main].max(1)
        values.append(np.where((floor == 0) & (value <= 0), np.nan, np.maximum(value, floor)))
    main = standing[0]
    lead = main[np.lexsort(np.nan_to_num([ledger.calibrated[:, main], reported[:, main]]), axis=-1)[:, -1]]
    result, value, least_trusted = ledger.take((each, lead)), mean(values), main[floors[:, main].argmax(1)]
    reason = np.where(np.isnan(value), ledger.take((each, least_trusted)).guard, AVERAGED)
    reason[opposed] = KNOWN_GROUPS_DISAGREE
    result.enter(KNOWN_GROUPS if is_known else TRACE_GROUPS, value, reason, len(partitions[0].groups))
    distinguishable = np.logical_and.reduce(ledger.distinguishable[:, main], axis=1)
    notes = {group: _note(groups, number, group, is_known) for group in np.unique(lead).tolist()}
    unweighed = np.where(np.isnan(value) & ~opposed & (reported[:, main] < 0).any(1), _UNWEIGHED, "")
    return result._replace(
        raw=mean([_log10_mean(ledger.raw[:, own]) for own in standing]),
        calibrated=mean([_log10_mean(ledger.calibrated[:, own]) for own in standing]),
        lower=np.fmin.reduce(ledger.lower, axis=1),
        upper=np.fmax.reduce(ledger.upper, axis=1),
        bound=result.bound * (result.bound * value > 0),
        support=np.ones(len(each)),
        exclusion=mean([trust[:, own].min(1) for own in standing]),
        distinguishable=distinguishable,
        differs_at=np.where(distinguishable, result.differs_at, ""),
        notes=np.array([notes[group] for group in lead.tolist()], object) + unweighed + result.notes,
    ), lead


def _less_contradiction(
    mean: np.ndarray, largest: np.ndarray, every: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(P,) what a known set's groups leave of the mean of the largest; and whether they took any."""
    for_it, against = np.nan_to_num(every).max(1).clip(0), np.nan_to_num(largest).min(1).clip(max=0)
    value = np.where(mean > 0, np.maximum(mean + 2 * against, 0), np.minimum(mean + 2 * for_it, 0))
    contradicted = np.abs(value) < np.abs(mean)
    return np.where(contradicted & (value == 0), np.nan, value), contradicted


def _log10_mean(log10_bf: np.ndarray) -> np.ndarray:
    """A group without a factor counts as 1, unless none has one."""
    values = np.nan_to_num(log10_bf)
    top = values.max(1)
    return np.where(
        np.isnan(log10_bf).all(1), np.nan, top + np.log10(np.mean(10 ** (values - top[:, None]), axis=1))
    )


def _note(groups: Groups, number: int, lead: int, is_known: bool) -> str:
    """What became of a set's objects. The odd ones of a known set are always named."""
    start, (first, *others), role = (
        groups.starts[number],
        groups.partitions[number],
        "known" if is_known else "trace",
    )

    def listed(partition: Partition) -> str:
        return "; ".join(groups.members(start + group) for group in partition.groups)

    note = ""
    if len(first.groups) > 1 and is_known:
        note = (
            "The known set does not hang together: it may mix sources, or hold a failed reading. Odd, and set aside: "
            f"{groups.members(*start + first.groups[first.groups != lead])}. Weighed: {groups.members(start + lead)}. "
        )
    elif len(first.groups) > 1:
        note = f"The trace set falls into {len(first.groups)} groups: {listed(first)}. "
    if other := next((each for each in others if listed(each) != listed(first)), None):
        note += (
            f"The {role} set may also be grouped as {listed(other)}, with a probability of {other.probability:.2g}. "
            "The value is the mean over such ways. "
        )
    if groups.sets.scores is not None:
        at = groups.sets.values[groups.sets.rows[number], 0]
        if np.isnan(np.triu(groups.sets.scores[np.ix_(at, at)], 1)).any():
            note += f"Objects of the {role} set that have no score with each other were kept apart. "
    return note
