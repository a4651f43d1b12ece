"""Every known set against every trace set, in blocks of pairs that can be weighed together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.validation.case_types import APART, TOGETHER, UNSAID, CaseType, Standing
from kbf_jax.validation.copies import Copies, Register, counted_as
from kbf_jax.validation.folds import require_modest_sets
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.ordering import Ordering

MOST_PAIRS = 10_000_000
_BLOCK_SETS, _BLOCK_OBJECTS = 512, 2048  # of each side, for memory's sake

SAME_MEASUREMENTS = (
    "One set holds only copies of the other's objects. A measurement compared with itself is no evidence, so "
    "check that the right files were given."
)
_SHARED_OBJECTS = "Objects that stand in both sets were counted in one of them only. "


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
    recipe: Recipe

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Screen":
        conditions = () if population.conditions is None else tuple(np.unique(population.conditions).tolist())
        copies = Copies.of(population, recipe)
        register = Register.of(population, copies)
        return cls(Ordering.of(population), copies, register, tuple(population.names), conditions, recipe)

    def sets(self, objects: Objects, role: str) -> list[CaseSet]:
        """Each set is screened alone, so no other set of the run can change it."""
        return [self._screened(number, objects.take(rows), role) for number, rows in enumerate(objects.rows)]

    def standing(self, known_condition: str, trace_condition: str, sessions: str) -> Standing:
        """Of a population that names no conditions, all that is known is that its pairs shared theirs."""
        if not self.conditions and known_condition == trace_condition:
            return Standing("", "", sessions)
        return Standing(known_condition, trace_condition, sessions)

    def _screened(self, number: int, one: Objects, role: str) -> CaseSet:
        sessions = frozenset(() if one.sessions is None else one.sessions.tolist())
        condition, obstacle = self._condition(one, role)
        if obstacle := _uncovered(one, role) or obstacle:
            return CaseSet(number, one.values, one.values, condition, sessions, frozenset(), "", obstacle)
        given = self.ordering.objects(one)
        distinct, holders = (
            self.copies.merged(given),
            self.register.sources_holding(given.values),
        )
        note = (
            f"{role.capitalize()} set: {merged} " if (merged := counted_as(len(given), len(distinct))) else ""
        )
        if holders:
            names = ", ".join(sorted(self.names[source] for source in holders))
            note = f"Left out of the population, because it holds the {role} set: {names}. {note}"
        return CaseSet(number, given.values, distinct.values, condition, sessions, holders, note, "")

    def _condition(self, one: Objects, role: str) -> tuple[str, str]:
        """A set's condition, and any obstacle that comes of it."""
        named = self.conditions if one.conditions is None else tuple(np.unique(one.conditions).tolist())
        if len(named) <= 1:
            return "".join(named), ""
        listed = ", ".join(map(repr, named))
        if one.conditions is None:
            return (
                "",
                f"The population has the conditions {listed}, but the {role} set has no condition column.",
            )
        return (
            "",
            f"The {role} set mixes the conditions {listed}. Weigh the objects of each as a set of their own.",
        )


def _uncovered(one: Objects, role: str) -> str:
    """The reader leaves NaN where a spectrum does not reach the population's grid."""
    covered = ~np.isnan(one.values).any(0)
    if covered.all() or one.axis is None:
        return ""
    low, high = one.axis[covered][[0, -1]] if covered.any() else (np.nan, np.nan)
    return (
        f"The {role} set covers only {low:g} to {high:g} of the population's {one.axis[0]:g} to {one.axis[-1]:g}. "
        f"Fit the population on that range, with --axis-range {low:.12g} {high:.12g}."
    )


class Block(NamedTuple):
    """Pairs of one type, for which the same part of the population must be left out."""

    place: np.ndarray  # (P,) each pair's row in the whole grid, in which the trace set runs fastest
    given: Pairs  # the sets as they are
    distinct: Pairs  # with copies counted once
    standing: Standing
    left_out: frozenset[int]
    notes: np.ndarray  # (P,) sentences, each ending in a space
    obstacle: str  # why these pairs cannot be weighed

    @property
    def case_type(self) -> CaseType:
        return CaseType(self.standing, self.distinct.sizes)

    def take(self, chosen: np.ndarray) -> "Block":
        if chosen.all():
            return self
        given, distinct = self.given.take(chosen), self.distinct.take(chosen)
        return self._replace(
            place=self.place[chosen], given=given, distinct=distinct, notes=self.notes[chosen]
        )


def blocks(
    known: Objects,
    trace: Objects,
    screen: Screen,
    left_out: Callable[[frozenset[int]], frozenset[int]] = frozenset,
) -> Iterator[Block]:
    """The grid's blocks.

    Args:
        left_out: what must be left out for a set that the given sources hold. By default, those sources.
    """
    require_modest_grid(known, trace)
    known_batches = _batches(screen.sets(known, "known"), left_out)
    trace_batches = _batches(screen.sets(trace, "trace"), left_out)
    refused = 0
    for known_sets, trace_sets in product(known_batches, trace_batches):
        block = _crossed(known_sets, trace_sets, len(trace.sizes), screen)
        block = block._replace(left_out=left_out(known_sets[0].holders) | left_out(trace_sets[0].holders))
        for by_session in _by_sessions(block, known_sets, trace_sets):
            for each in _without_shared_objects(by_session, screen.copies):
                refused += len(each.place) * (each.obstacle == SAME_MEASUREMENTS)
                yield each
    if refused == len(known.sizes) * len(trace.sizes):
        raise InputError(SAME_MEASUREMENTS)


def require_modest_grid(known: Objects, trace: Objects) -> None:
    if (total := len(known.sizes) * len(trace.sizes)) > MOST_PAIRS:
        raise InputError(
            f"There are {total:,} pairs of sets, and the limit is {MOST_PAIRS:,}. Split the files."
        )
    require_modest_sets(known)
    require_modest_sets(trace)


def case_types(known: Objects, trace: Objects, screen: Screen) -> list[CaseType]:
    """The types of the pairs that can be weighed, the commonest first."""
    pairs = Counter[CaseType]()
    for block in blocks(known, trace, screen, lambda _: frozenset()):
        if not block.obstacle:
            pairs[block.case_type] += len(block.place)
    return [case_type for case_type, _ in pairs.most_common()]


def _batches(
    sets: list[CaseSet], left_out: Callable[[frozenset[int]], frozenset[int]]
) -> list[list[CaseSet]]:
    """Sets that are alike in all that a block's pairs must share."""
    groups = defaultdict(list)
    for each in sets:
        groups[
            len(each.given), len(each.distinct), each.condition, left_out(each.holders), each.obstacle
        ].append(each)
    batches = []
    for group in groups.values():
        step = min(max(_BLOCK_OBJECTS // len(group[0].given), 1), _BLOCK_SETS)
        batches += [group[start : start + step] for start in range(0, len(group), step)]
    return batches


def _crossed(known: Sequence[CaseSet], trace: Sequence[CaseSet], traces_in_all: int, screen: Screen) -> Block:
    """Every set of one batch with every set of another."""
    sides = known, trace
    known_numbers, trace_numbers = (np.array([each.number for each in side]) for side in sides)
    known_notes, trace_notes = (np.array([each.note for each in side], object) for side in sides)
    return Block(
        place=np.add.outer(known_numbers * traces_in_all, trace_numbers).ravel(),
        given=Pairs.grid(*(np.array([each.given for each in side]) for side in sides)),
        distinct=Pairs.grid(*(np.array([each.distinct for each in side]) for side in sides)),
        standing=screen.standing(known[0].condition, trace[0].condition, UNSAID),
        left_out=frozenset(),
        notes=np.add.outer(known_notes, trace_notes).ravel(),
        obstacle=known[0].obstacle or trace[0].obstacle,
    )


def _by_sessions(block: Block, known: Sequence[CaseSet], trace: Sequence[CaseSet]) -> Iterator[Block]:
    """The pairs whose sets share a session, and those that do not."""
    if not (known[0].sessions and trace[0].sessions):
        yield block
        return
    apart = np.array([one.sessions.isdisjoint(other.sessions) for one in known for other in trace])
    for relation, chosen in ((APART, apart), (TOGETHER, ~apart)):
        if chosen.any():
            yield block.take(chosen)._replace(standing=block.standing._replace(sessions=relation))


def _without_shared_objects(block: Block, copies: Copies) -> Iterator[Block]:
    """The pairs that share no object; and then each other pair alone, with those objects in its smaller set only."""
    if block.obstacle:
        yield block
        return
    pairs = block.distinct
    shared = pairs.between_objects(copies.between, pairs.values)
    sharing = copies.beyond_chance(shared.any(2).sum(1))
    if not sharing.all():
        yield block.take(~sharing)
    for number in np.flatnonzero(sharing):
        one = block.take(np.arange(len(sharing)) == number)
        known, trace = (
            pairs.values[pairs.known[pairs.first[number]]],
            pairs.values[pairs.trace[pairs.second[number]]],
        )
        own_known, own_trace = known[~shared[number].any(1)], trace[~shared[number].any(0)]
        if not (len(own_known) and len(own_trace)):
            yield one._replace(obstacle=SAME_MEASUREMENTS)
            continue
        sets = (own_known, trace) if len(known) > len(trace) else (known, own_trace)
        yield one._replace(distinct=Pairs.one(*sets), notes=one.notes + _SHARED_OBJECTS)


def never_validated(standing: Standing, validated: Sequence[CaseType]) -> str:
    """Why sets of this standing get no result."""
    if not validated:
        return (
            "The population validates no case. Too few of its sources were measured both as one source's two sets "
            "are, and as two sources' sets are: each may have had a session or a condition of its own."
        )
    if not standing.sessions and any(each.standing.sessions for each in validated):
        hint = " The population names sessions, so give both sets a session column."
    else:
        hint = ""
    known = "; ".join(dict.fromkeys(each.standing.description or "in one way" for each in validated))
    asked = standing.description or "like these"
    return f"Sets measured {asked} were never validated, only sets measured {known}.{hint}"
