"""Cases whose truth is known, made from the population's own sources as real cases come.

A case's two sets are two batches of measurements, and measurements drift. So a source is never split at
random: it is cut between its sittings, or into its first and its last rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects, numbered
from kbf_jax.recipe import Recipe
from kbf_jax.validation.case_types import APART, TOGETHER, UNSAID, VALIDATED_SIZES, CaseType, Standing
from kbf_jax.validation.folds import MIN_SOURCES, Folds
from kbf_jax.validation.interface import Pairs

_MIN_PAIRS = MIN_SOURCES * (MIN_SOURCES - 1) // 2


class Truth(NamedTuple):
    """The sources of P pairs of sets."""

    first: np.ndarray  # (P,) that of the known set
    second: np.ndarray  # (P,) that of the trace set

    @property
    def same(self) -> np.ndarray:
        return self.first == self.second

    def take(self, pairs: np.ndarray) -> "Truth":
        return Truth(self.first[pairs], self.second[pairs])

    def weights(self) -> np.ndarray:
        """(P,) so that each source, and each pair of sources, counts once."""
        low, high = np.minimum(*self), np.maximum(*self)
        _, pair, repeats = np.unique(low * (high.max() + 1) + high, return_inverse=True, return_counts=True)
        return 1 / repeats[pair]

    def resample(self, times: int, seed: int = 0) -> Iterator[np.ndarray]:
        """(P,) how often each pair occurs when the sources are drawn again with replacement.

        Draws that leave no pair of one kind are passed over.
        """
        rng, same = np.random.default_rng(seed), self.same
        sources, (first, second) = np.unique(self, return_inverse=True)
        for _ in range(times):
            count = np.bincount(rng.integers(len(sources), size=len(sources)), minlength=len(sources))
            occurs = count[first] * np.where(same, 1, count[second])
            if occurs[same].any() and occurs[~same].any():
                yield occurs


class Splits(NamedTuple):
    """S ways to take a known and a trace set from one source, source by source."""

    source: np.ndarray  # (S,)
    known: np.ndarray  # (S, known size) row numbers in the population
    trace: np.ndarray  # (S, trace size)

    def take(self, splits: np.ndarray) -> "Splits":
        return Splits._make(column[splits] for column in self)

    @property
    def leading(self) -> np.ndarray:
        """The number of each source's first split."""
        return np.unique(self.source, return_index=True)[1]


class PseudoCases(NamedTuple):
    """Each is the known set of one split, with the trace set of the same split or of another source's."""

    splits: Splits
    known: np.ndarray  # (P,) numbers of splits
    trace: np.ndarray  # (P,)

    @property
    def truth(self) -> Truth:
        return Truth(self.splits.source[self.known], self.splits.source[self.trace])

    def take(self, cases: np.ndarray) -> "PseudoCases":
        return self._replace(known=self.known[cases], trace=self.trace[cases])

    def pairs(self, values: np.ndarray, cases: np.ndarray | slice = slice(None)) -> Pairs:
        """Some of the cases, given the values of the population's objects."""
        return Pairs(values, self.splits.known, self.splits.trace, self.known, self.trace).take(cases)

    def as_sets(
        self, population: Objects, standing: Standing
    ) -> tuple[Objects, Objects, tuple[np.ndarray, np.ndarray]]:
        """The known and the trace sets as a case would bring them, and the numbers of each case's two."""
        (known, first), (trace, second) = (
            np.unique(each, return_inverse=True) for each in (self.known, self.trace)
        )
        sessions = {UNSAID: ("", ""), APART: ("one", "another"), TOGETHER: ("one", "one")}[standing.sessions]
        sides = zip((self.splits.known[known], self.splits.trace[trace]), sessions, strict=True)
        known_sets, trace_sets = (sets_of(population, rows, session) for rows, session in sides)
        return known_sets, trace_sets, (first, second)


def sets_of(population: Objects, rows: np.ndarray, session: str | None = None) -> Objects:
    """A set for each row of a matrix of row numbers. A `session` replaces theirs: an empty one with none."""
    sets = replace(
        population.take(rows.ravel()), labels=np.arange(len(rows)).repeat(rows.shape[1]), fragments=None
    )
    return (
        sets if session is None else replace(sets, sessions=np.full(len(sets), session) if session else None)
    )


class _Cut(NamedTuple):
    """Rows that can give a known set, and rows that can give a trace set. Within a sitting they are the same."""

    known: np.ndarray
    trace: np.ndarray
    within_a_sitting: bool

    def supplies(self, known_size: int, trace_size: int) -> bool:
        if self.within_a_sitting:
            return known_size + trace_size <= len(self.known)
        return known_size <= len(self.known) and trace_size <= len(self.trace)

    def sets(self, known_size: int, trace_size: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Runs of consecutive rows. Within a sitting they start at its two ends, and work inward."""
        head, tail = self.known, self.trace
        if self.within_a_sitting:
            share = round(len(head) * known_size / (known_size + trace_size))
            middle = min(max(share, known_size), len(head) - trace_size)
            head, tail = head[:middle], tail[middle:][::-1]
        known = head[: len(head) // known_size * known_size].reshape(-1, known_size)
        trace = tail[: len(tail) // trace_size * trace_size].reshape(-1, trace_size)
        return [(known[i % len(known)], trace[i % len(trace)]) for i in range(max(len(known), len(trace)))]


class Splitter:
    """The pseudo-cases that one population can supply."""

    def __init__(self, population: Objects, folds: Folds, recipe: Recipe) -> None:
        self._recipe, self._folds = recipe, folds
        self._session = None if population.sessions is None else numbered(population.sessions)
        self._cuts: dict[Standing, dict[int, list[_Cut]]] = {}
        for source, rows in enumerate(population.rows):
            for standing, cut in _cuts(population, rows, recipe.most_splits):
                self._cuts.setdefault(standing, {}).setdefault(source, []).append(cut)
        self._borrow_cuts_across_sessions()

    def _borrow_cuts_across_sessions(self) -> None:
        """Where too few sources were measured twice in one session, their sets from two sessions stand in.

        Those differ more, so they are the harder true matches. The different-source pairs still share a session.
        """
        for standing in [each for each in self._cuts if each.sessions == APART]:
            together = standing._replace(sessions=TOGETHER)
            if len(self._cuts.get(together, ())) < MIN_SOURCES:
                self._cuts[together] = self._cuts[standing]

    def case_types(self, symmetric: bool) -> list[CaseType]:
        """The types that enough sources can supply, the best supplied standing first, and then by precision."""
        found = []
        for standing in sorted(self._cuts, key=lambda s: (-len(self._cuts[s]), s)):
            by_source = self._cuts[standing].values()
            needed = max(MIN_SOURCES, ceil(self._recipe.supplying_share * len(by_source)))
            types = [CaseType(standing, sizes) for sizes in product(VALIDATED_SIZES, VALIDATED_SIZES)]
            for each in sorted(types, key=lambda t: (t.variance, -t.sizes[0])):
                if symmetric and not each.is_upright:
                    continue
                supplying = sum(any(cut.supplies(*each.sizes) for cut in cuts) for cuts in by_source)
                if supplying >= needed and self._has_different_sources(each):
                    found.append(each)
        return found

    def cases(self, case_type: CaseType, most_pairs: int) -> PseudoCases:
        """Every split of every source, and every pair of sources up to `most_pairs`."""
        recipe, (known_size, trace_size) = self._recipe, case_type.sizes
        most_pairs = min(most_pairs, recipe.most_object_pairs // (known_size * trace_size))
        splits = self._splits(case_type, most_pairs)
        known, trace = self._across_sources(splits, case_type.standing.sessions, most_pairs)
        own = np.arange(len(splits.source))
        return PseudoCases(splits, np.append(own, known), np.append(own, trace))

    def _has_different_sources(self, case_type: CaseType) -> bool:
        """Some must be held out together, to test on. If each source had a day of its own, no two ever shared one."""
        couple = self._folds.fold % len(self._folds.disjoint)
        if case_type.standing.sessions == UNSAID:
            cuts = self._cuts[case_type.standing]
            supplying = [
                source for source in cuts if any(cut.supplies(*case_type.sizes) for cut in cuts[source])
            ]
            return bool(np.bincount(couple[supplying]).max() > 1)
        truth = self.cases(case_type, self._recipe.most_pairs).truth
        are_tested = ((couple[truth.first] == couple[truth.second]) & ~truth.same).any()
        return bool(are_tested and truth.weights()[~truth.same].sum() > _MIN_PAIRS - 0.5)

    def _splits(self, case_type: CaseType, most_pairs: int) -> Splits:
        """There are no more same-source cases than half of `most_pairs`."""
        by_source = list(self._cuts[case_type.standing].items())
        by_source = by_source[:: ceil(4 * len(by_source) / most_pairs)]
        affordable = min(most_pairs // 2, self._recipe.sample_size) // len(by_source)
        count = min(max(affordable, 1), self._recipe.most_splits)
        splits = []
        for source, cuts in by_source:
            by_cut = [cut.sets(*case_type.sizes) for cut in cuts if cut.supplies(*case_type.sizes)]
            in_turn = [sets[turn] for turn in range(count) for sets in by_cut if turn < len(sets)]
            splits += [(source, known, trace) for known, trace in in_turn[:count]]
        return Splits._make(map(np.array, zip(*splits, strict=True)))

    def _across_sources(self, splits: Splits, sessions: str, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The splits that give the known and the trace set of each different-source case.

        A pair of sources is scored in several ways if there are few. Its two sets stand to each other as the
        case's do: in one session, or in two.
        """
        start, count = splits.leading, np.bincount(numbered(splits.source))
        low, high = _source_pairs(len(start), most)
        affordable = min(most, self._recipe.different_source_cases) // len(low)
        wanted = np.full(len(low), min(max(affordable, 1), self._recipe.most_splits))
        known, trace = [], []
        for shift, turn, (one, other) in product(
            range(count.max()), range(count.max()), [(low, high), (high, low)]
        ):
            if not wanted.any() or (shift and sessions == UNSAID):
                break
            first, second = start[one] + turn % count[one], start[other] + (turn + shift) % count[other]
            taken = (wanted > 0) & (turn < np.maximum(count[one], count[other]))
            if self._session is not None:
                shared = self._session[splits.known[first, 0]] == self._session[splits.trace[second, 0]]
                taken &= shared == (sessions == TOGETHER)
            known.append(first[taken])
            trace.append(second[taken])
            wanted -= taken
        return np.concatenate(known), np.concatenate(trace)


def _cuts(population: Objects, rows: np.ndarray, most_sittings: int) -> Iterator[tuple[Standing, _Cut]]:
    """All the ways to cut one source, each with the standing of its two sides."""
    sittings, seen = [], dict[str, int]()
    for number in dict.fromkeys(population.sitting[rows].tolist()):
        members = rows[population.sitting[rows] == number]
        condition = "" if population.conditions is None else str(population.conditions[members[0]])
        seen[condition] = seen.get(condition, 0) + 1
        if seen[condition] <= most_sittings:
            sittings.append((members, condition))

    def relation(known: np.ndarray, trace: np.ndarray) -> str:
        if population.sessions is None:
            return UNSAID
        return TOGETHER if population.sessions[known[0]] == population.sessions[trace[0]] else APART

    for members, condition in sittings:
        if len(members) > 1:
            for way in (members, members[::-1]):
                yield Standing(condition, condition, relation(way, way)), _Cut(way, way, True)
    for gap, i in product(range(1, len(sittings)), range(len(sittings))):
        (known, known_condition), (trace, trace_condition) = sittings[i], sittings[(i + gap) % len(sittings)]
        yield Standing(known_condition, trace_condition, relation(known, trace)), _Cut(known, trace, False)


def _source_pairs(sources: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of sources or, of more than `most`, a fixed random sample."""
    total = sources * (sources - 1) // 2
    number = (
        np.arange(total) if total <= most else np.random.default_rng(0).choice(total, most, replace=False)
    )
    # Pairs are numbered by their higher source, whose first pair is number high (high - 1) / 2.
    high = ((1 + np.sqrt(1 + 8 * number)) // 2).astype(int)
    return number - high * (high - 1) // 2, high
