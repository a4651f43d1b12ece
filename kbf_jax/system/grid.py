"""Every known set against every trace set, in tiles of pairs that can be weighed together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import Completed
from kbf_jax.system.screen import CaseSet, Screen
from kbf_jax.validation.case_types import APART, TOGETHER, UNSAID, CaseType, Standing
from kbf_jax.validation.copies import Copies
from kbf_jax.validation.folds import require_modest_sets
from kbf_jax.validation.interface import Pairs

MOST_PAIRS = 10_000_000
_TILE_SETS, _TILE_OBJECTS = 512, 2048  # of each side, for memory's sake

SAME_MEASUREMENTS = (
    "One set holds only copies of the other's objects. A measurement compared with itself is no evidence, so "
    "check that the right files were given."
)
_UNSCORED = "The score table has no score of a known object with a trace object."
_PARTLY_SCORED = "Trace objects that have no score with the known set were left out. "
_SHARED_OBJECTS = "Objects that stand in both sets were counted in one of them only. "


class Tile(NamedTuple):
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

    def take(self, chosen: np.ndarray) -> "Tile":
        """The pairs picked by numbers or by a mask."""
        if chosen.dtype == bool and chosen.all():
            return self
        given, distinct = self.given.take(chosen), self.distinct.take(chosen)
        return self._replace(
            place=self.place[chosen], given=given, distinct=distinct, notes=self.notes[chosen]
        )


def tiles(
    known: Objects | Completed,
    trace: Objects | Completed,
    screen: Screen,
    left_out: Callable[[frozenset[int]], frozenset[int]] = frozenset,
) -> Iterator[Tile]:
    """The grid's tiles.

    Args:
        left_out: what must be left out for a set that the given sources hold. By default, those sources.
    """
    every_known, every_trace = _screened(known, "known", screen), _screened(trace, "trace", screen)
    for known_sets, trace_sets in product(_batches(every_known, left_out), _batches(every_trace, left_out)):
        tile = _crossed(known_sets, trace_sets, len(every_trace), screen)
        may_share = not (known_sets[0].blank or trace_sets[0].blank)
        tile = tile._replace(left_out=left_out(known_sets[0].holders) | left_out(trace_sets[0].holders))
        for by_session in _by_sessions(tile, known_sets, trace_sets):
            for scored in _by_being_scored(by_session, screen.copies):
                yield from _without_shared_objects(scored, screen.copies) if may_share else [scored]


def _screened(sets: Objects | Completed, role: str, screen: Screen) -> list[CaseSet]:
    return (
        screen.sets(sets, role) if isinstance(sets, Objects) else screen.sets(sets.objects, role, sets.blank)
    )


def require_distinct_sets(obstacles: np.ndarray) -> None:
    """If every pair is a set and its copy, the wrong files were given."""
    if (obstacles == SAME_MEASUREMENTS).all():
        raise InputError(SAME_MEASUREMENTS)


def require_modest_grid(known: Objects, trace: Objects) -> None:
    if (total := len(known.sizes) * len(trace.sizes)) > MOST_PAIRS:
        raise InputError(
            f"There are {total:,} pairs of sets, and the limit is {MOST_PAIRS:,}. Split the files."
        )
    require_modest_sets(known)
    require_modest_sets(trace)


def case_types(known: Completed, trace: Completed, screen: Screen) -> Counter[CaseType]:
    """How many of the pairs that can be weighed are of each type."""
    pairs = Counter[CaseType]()
    for tile in tiles(known, trace, screen, lambda _: frozenset()):
        if not tile.obstacle:
            pairs[tile.case_type] += len(tile.place)
    return pairs


def _batches(
    sets: list[CaseSet], left_out: Callable[[frozenset[int]], frozenset[int]]
) -> list[list[CaseSet]]:
    """Sets that are alike in all that a tile's pairs must share."""
    groups = defaultdict(list)
    for each in sets:
        sizes = len(each.given), len(each.distinct)
        groups[sizes, each.condition, left_out(each.holders), each.obstacle, each.blank].append(each)
    batches = []
    for group in groups.values():
        step = min(max(_TILE_OBJECTS // len(group[0].given), 1), _TILE_SETS)
        batches += [group[start : start + step] for start in range(0, len(group), step)]
    return batches


def _crossed(known: Sequence[CaseSet], trace: Sequence[CaseSet], traces_in_all: int, screen: Screen) -> Tile:
    """Every set of one batch with every set of another."""
    sides = known, trace
    known_numbers, trace_numbers = (np.array([each.number for each in side]) for side in sides)
    known_notes, trace_notes = (np.array([each.note for each in side], object) for side in sides)
    return Tile(
        place=np.add.outer(known_numbers * traces_in_all, trace_numbers).ravel(),
        given=Pairs.grid(*(np.array([each.given for each in side]) for side in sides)),
        distinct=Pairs.grid(*(np.array([each.distinct for each in side]) for side in sides)),
        standing=screen.standing(known[0].condition, trace[0].condition, UNSAID),
        left_out=frozenset(),
        notes=np.add.outer(known_notes, trace_notes).ravel(),
        obstacle=known[0].obstacle or trace[0].obstacle,
    )


def _by_sessions(tile: Tile, known: Sequence[CaseSet], trace: Sequence[CaseSet]) -> Iterator[Tile]:
    """The pairs whose sets share a session, and those that do not."""
    if not (known[0].sessions and trace[0].sessions):
        yield tile
        return
    apart = np.array([one.sessions.isdisjoint(other.sessions) for one in known for other in trace])
    for relation, chosen in ((APART, apart), (TOGETHER, ~apart)):
        if chosen.any():
            yield tile.take(chosen)._replace(standing=tile.standing._replace(sessions=relation))


def _by_being_scored(tile: Tile, copies: Copies) -> Iterator[Tile]:
    """The pairs that a score matrix has, and those that it lacks. Then each other alone, with its scored objects."""
    if copies.profiles is None or tile.obstacle:
        yield tile
        return
    scored = [
        ~np.isnan(pairs.between_objects(copies.profiles.matrix, pairs.values)).any(1)
        for pairs in (tile.given, tile.distinct)
    ]
    whole, lacking = scored[0].all(1), ~scored[1].any(1)
    for obstacle, chosen in (("", whole), (_UNSCORED, lacking)):
        if chosen.any():
            yield tile.take(chosen)._replace(obstacle=obstacle)
    for number in np.flatnonzero(~whole & ~lacking):
        one = tile.take(np.array([number]))
        given, distinct = (
            pairs._replace(trace=pairs.trace[:, own[number]]).only(0)
            for pairs, own in zip((one.given, one.distinct), scored, strict=True)
        )
        yield one._replace(given=given, distinct=distinct, notes=one.notes + _PARTLY_SCORED)


def _without_shared_objects(tile: Tile, copies: Copies) -> Iterator[Tile]:
    """The pairs that share no object; and then each other pair alone, with those objects in its smaller set only."""
    if tile.obstacle:
        yield tile
        return
    pairs = tile.distinct
    shared = pairs.between_objects(copies.between, pairs.values)
    sharing = copies.beyond_chance(shared.any(2).sum(1))
    if not sharing.all():
        yield tile.take(~sharing)
    for number in np.flatnonzero(sharing):
        one = tile.take(np.array([number]))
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
