"""Pairs of sets, in batches that can be weighed together."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.objects import Objects
from kbf_jax.system.screen import CaseSet
from kbf_jax.validation.case_types import APART, TOGETHER, UNSAID, CaseType, Standing
from kbf_jax.validation.copies import Copies
from kbf_jax.validation.folds import require_modest_sets
from kbf_jax.validation.interface import Pairs

MOST_PAIRS = 10_000_000
_SETS_AT_A_TIME, _OBJECTS_AT_A_TIME = 512, 2048  # of each side, for memory's sake

SAME_MEASUREMENTS = (
    "One set holds only copies of the other's objects. A measurement compared with itself is no evidence, so "
    "check that the right files were given."
)
_UNSCORED = "The score table has no score of a known object with a trace object. Add those scores."
_PARTLY_SCORED = "Trace objects that have no score with the known set were left out. "
_SHARED_OBJECTS = "Objects that stand in both sets were counted in one of them only. "


class Batch(NamedTuple):
    """Pairs of one type, for which the same part of the population must be left out."""

    place: np.ndarray  # (P,) each pair's number among all
    given: Pairs  # the sets as they are
    distinct: Pairs  # with copies counted once
    standing: Standing
    shared_sessions: (
        np.ndarray
    )  # (P,) the share of a known and a trace object that share one; 1 if that is not said
    left_out: frozenset[int]
    notes: np.ndarray  # (P,) sentences, each ending in a space
    obstacle: str  # why these pairs cannot be weighed

    @property
    def case_type(self) -> CaseType:
        return CaseType(self.standing, self.distinct.sizes)

    def take(self, chosen: np.ndarray) -> "Batch":
        """The pairs picked by numbers or by a mask."""
        if chosen.dtype == bool and chosen.all():
            return self
        return self._replace(
            place=self.place[chosen],
            given=self.given.take(chosen),
            distinct=self.distinct.take(chosen),
            shared_sessions=self.shared_sessions[chosen],
            notes=self.notes[chosen],
        )


def require_modest_grid(known: Objects, trace: Objects) -> None:
    if (total := len(known.sizes) * len(trace.sizes)) > MOST_PAIRS:
        raise InputError(
            f"There are {total:,} pairs of sets, and the limit is {MOST_PAIRS:,}. Split the files."
        )
    require_modest_sets(known)
    require_modest_sets(trace)


def every_pair(known: Objects, trace: Objects) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of every known set with every trace set, the trace set running fastest."""
    require_modest_grid(known, trace)
    return np.divmod(np.arange(len(known.sizes) * len(trace.sizes)), len(trace.sizes))


def batches(
    known: Sequence[CaseSet],
    trace: Sequence[CaseSet],
    pairs: tuple[np.ndarray, np.ndarray],
    copies: Copies,
    left_out: Callable[[frozenset[int]], frozenset[int]] = frozenset,
) -> Iterator[Batch]:
    """Those of the numbered pairs.

    Args:
        left_out: what must be left out for a set that the given sources hold. By default, those sources.
    """
    first, second = pairs
    for place in alike(_kinds(known, left_out)[first] * len(trace) + _kinds(trace, left_out)[second]):
        batch = _batch(place, known, trace, first[place], second[place])
        one, other = known[first[place[0]]], trace[second[place[0]]]
        batch = batch._replace(left_out=left_out(one.holders) | left_out(other.holders))
        for by_session in _by_sessions(batch) if one.sessions and other.sessions else [batch]:
            for scored in _by_being_scored(by_session, copies):
                yield from [scored] if one.blank or other.blank else _without_shared_objects(scored, copies)


def alike(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each distinct key, by rising key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def require_distinct_sets(reasons: np.ndarray) -> None:
    """If every pair is a set and its copy, the wrong files were given."""
    if (reasons == SAME_MEASUREMENTS).all():
        raise InputError(SAME_MEASUREMENTS)


def _kinds(sets: Sequence[CaseSet], left_out: Callable[[frozenset[int]], frozenset[int]]) -> np.ndarray:
    """(S,) a number for sets that are alike in all that a batch's pairs must share, and not too many."""
    by_kind, kinds = defaultdict(list), np.empty(len(sets), int)
    for number, each in enumerate(sets):
        sizes = len(each.given), len(each.distinct)
        by_kind[sizes, each.condition, left_out(each.holders), each.obstacle, each.blank].append(number)
    for numbers in by_kind.values():
        step = min(max(_OBJECTS_AT_A_TIME // len(sets[numbers[0]].given), 1), _SETS_AT_A_TIME)
        kinds[numbers] = np.repeat(numbers[::step], step)[: len(numbers)]
    return kinds


def _batch(
    place: np.ndarray,
    known: Sequence[CaseSet],
    trace: Sequence[CaseSet],
    first: np.ndarray,
    second: np.ndarray,
) -> Batch:
    (known_used, first), (trace_used, second) = (
        np.unique(each, return_inverse=True) for each in (first, second)
    )
    sides = known, trace = [known[i] for i in known_used], [trace[i] for i in trace_used]
    known_notes, trace_notes = (np.array([each.note for each in side], object) for side in sides)
    shared = np.ones(len(place))
    if known[0].sessions and trace[0].sessions:
        names = list({name for each in known for name in each.sessions})
        shares = [np.array([np.equal.outer(each.sessions, names).mean(0) for each in side]) for side in sides]
        shared = (shares[0] @ shares[1].T)[first, second]
    return Batch(
        place=place,
        given=Pairs.of(
            np.array([each.given for each in known]), np.array([each.given for each in trace]), first, second
        ),
        distinct=Pairs.of(
            np.array([each.distinct for each in known]),
            np.array([each.distinct for each in trace]),
            first,
            second,
        ),
        standing=Standing(known[0].condition, trace[0].condition, UNSAID),
        shared_sessions=shared,
        left_out=frozenset(),
        notes=known_notes[first] + trace_notes[second],
        obstacle=known[0].obstacle or trace[0].obstacle,
    )


def _by_sessions(batch: Batch) -> Iterator[Batch]:
    """The pairs that share no session, those that were all measured in one, and those in between."""
    apart, together = batch.shared_sessions == 0, batch.shared_sessions == 1
    for relation, chosen in ((APART, apart), (TOGETHER, together), (UNSAID, ~apart & ~together)):
        if chosen.any():
            yield batch.take(chosen)._replace(standing=batch.standing._replace(sessions=relation))


def _by_being_scored(batch: Batch, copies: Copies) -> Iterator[Batch]:
    """The pairs that a score matrix has, and those that it lacks. Then each other alone, with its scored objects."""
    if copies.profiles is None or batch.obstacle:
        yield batch
        return
    scored = [
        ~np.isnan(pairs.between_objects(copies.profiles.matrix, pairs.values)).any(1)
        for pairs in (batch.given, batch.distinct)
    ]
    whole, lacking = scored[0].all(1), ~scored[1].any(1)
    for obstacle, chosen in (("", whole), (_UNSCORED, lacking)):
        if chosen.any():
            yield batch.take(chosen)._replace(obstacle=obstacle)
    for number in np.flatnonzero(~whole & ~lacking):
        one = batch.take(np.array([number]))
        given, distinct = (
            pairs._replace(trace=pairs.trace[:, own[number]]).only(0)
            for pairs, own in zip((one.given, one.distinct), scored, strict=True)
        )
        yield one._replace(given=given, distinct=distinct, notes=one.notes + _PARTLY_SCORED)


def _without_shared_objects(batch: Batch, copies: Copies) -> Iterator[Batch]:
    """The pairs that share no object; and then each other pair alone, with those objects in its smaller set only."""
    if batch.obstacle:
        yield batch
        return
    pairs = batch.distinct
    shared = pairs.between_objects(copies.between, pairs.values)
    sharing = copies.beyond_chance(shared.any(2).sum(1))
    if not sharing.all():
        yield batch.take(~sharing)
    for number in np.flatnonzero(sharing):
        one = batch.take(np.array([number]))
        known, trace = one.distinct.values[one.distinct.known[0]], one.distinct.values[one.distinct.trace[0]]
        own_known, own_trace = known[~shared[number].any(1)], trace[~shared[number].any(0)]
        if not (len(own_known) and len(own_trace)):
            yield one._replace(obstacle=SAME_MEASUREMENTS)
            continue
        sets = (own_known, trace) if len(known) > len(trace) else (known, own_trace)
        yield one._replace(distinct=Pairs.one(*sets), notes=one.notes + _SHARED_OBJECTS)


def never_validated(standing: Standing, validated: Sequence[CaseType]) -> str:
    """Why sets of this standing get no result, and what can be done."""
    if not validated:
        return (
            "The population validates no case. Too few of its sources were measured both as one source's two sets "
            "are, and as two sources' sets are: each may have had a session or a condition of its own."
        )
    if (standing.known_condition or standing.trace_condition) and not validated[0].standing.known_condition:
        hint = (
            "The population names no condition. If it was measured in the same way as both sets, give --exclude "
            "condition. If not, fit a system on sources that were."
        )
    elif not standing.sessions and any(each.standing.sessions for each in validated):
        hint = "The population names sessions, so give both sets a session column, and each set one session."
    else:
        hint = "Measure the sets in such a way, or fit a system on sources that were measured as they were."
    known = "; ".join(dict.fromkeys(each.standing.description or "in one way" for each in validated))
    asked = standing.description or "like these"
    return f"Sets measured {asked} were never validated, only sets measured {known}. {hint}"
