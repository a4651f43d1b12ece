"""Every known set against every trace set, in blocks of pairs that can be weighed together."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from kbf_jax.api.reference import evaluator_for
from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel
from kbf_jax.objects import Objects
from kbf_jax.validation.evaluator import Evaluator
from kbf_jax.validation.folds import in_order, require_modest_sets, without
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.overlap import overlapping_sources

MOST_PAIRS = 10_000_000
MOST_REFITS = 400
_BLOCK_SETS, _BLOCK_OBJECTS = 320, 2048


class Block(NamedTuple):
    """Pairs that have the same population and the same set sizes."""

    evaluator: Evaluator
    place: np.ndarray  # (P,) each pair's row in the whole grid, in which the trace set runs fastest
    given: Pairs  # the sets as they are
    distinct: Pairs  # with copies counted once
    notes: np.ndarray  # (P,) sentences, each ending in a space

    @property
    def leading(self) -> Pairs:
        """The pair that comes first in the grid."""
        return self.given.only(int(self.place.argmin()))


class _Set(NamedTuple):
    number: int
    given: np.ndarray
    distinct: np.ndarray
    note: str


def blocks(tables: Mapping[str, Objects], kernel: Kernel | None, priors: Priors) -> Iterator[Block]:
    """The grid's blocks. A population source that holds one of a pair's sets is left out for that pair."""
    population, known, trace = tables["population"], tables["known"], tables["trace"]
    if (total := len(known.sizes) * len(trace.sizes)) > MOST_PAIRS:
        raise InputError(
            f"There are {total:,} pairs of sets, and the limit is {MOST_PAIRS:,}. Split the files."
        )
    require_modest_sets(known)
    require_modest_sets(trace)
    by_overlap = [_grouped(overlapping_sources(sets, population)) for sets in (known, trace)]
    jobs = defaultdict(list)
    for (first, known_sets), (second, trace_sets) in product(*(groups.items() for groups in by_overlap)):
        jobs[first | second].append((known_sets, trace_sets))
    if len(jobs) > MOST_REFITS:
        raise InputError(
            f"So many of the known and trace sets also stand in the population that it would have to be refitted "
            f"{len(jobs):,} times, and the limit is {MOST_REFITS}. Take those sources out of the population. To test "
            "a population against itself, use validate."
        )
    for overlap, groups in jobs.items():
        names = ", ".join(sorted(population.names[source] for source in overlap))
        left_out = f"Left out of the population, because it holds the case's own objects: {names}. " * bool(
            overlap
        )
        try:
            evaluator = evaluator_for(without(population, np.array(sorted(overlap), int)), kernel, priors)
        except InputError as error:
            raise InputError(f"{left_out}{error}") from None
        for known_sets, trace_sets in groups:
            sides = (
                _batches(known, known_sets, "Known", evaluator),
                _batches(trace, trace_sets, "Trace", evaluator),
            )
            for left, right in product(*sides):
                i, j = np.divmod(np.arange(len(left) * len(right)), len(right))
                (place_left, given_left, distinct_left, note_left) = map(np.array, zip(*left, strict=True))
                (place_right, given_right, distinct_right, note_right) = map(
                    np.array, zip(*right, strict=True)
                )
                yield Block(
                    evaluator,
                    place=place_left[i] * len(trace.sizes) + place_right[j],
                    given=Pairs.of(given_left, given_right, i, j),
                    distinct=Pairs.of(distinct_left, distinct_right, i, j),
                    notes=left_out + note_left.astype(object)[i] + note_right.astype(object)[j],
                )


def assemble(parts: Sequence[pd.DataFrame], tables: Mapping[str, Objects]) -> pd.DataFrame:
    """The blocks' tables, each indexed by its `place`, as one table that starts with the sets' names."""
    known, trace = tables["known"].names, tables["trace"].names
    table = pd.concat(parts).sort_index().reset_index(drop=True)
    table.insert(0, "known", np.repeat(known, len(trace)))
    table.insert(1, "trace", np.tile(trace, len(known)))
    return table


def _batches(sets: Objects, numbers: list[int], role: str, evaluator: Evaluator) -> list[list[_Set]]:
    """Some sets, in batches of equal sizes."""
    ordered = in_order(sets.take(np.isin(sets.source, numbers)), evaluator.population)
    merged, notes = evaluator.copies.merge(ordered)
    number = {name: i for i, name in enumerate(sets.names)}
    each = [
        _Set(
            number[name],
            ordered.values[given],
            merged.values[distinct],
            f"{role} set: {note} " if note else "",
        )
        for name, given, distinct, note in zip(ordered.names, ordered.rows, merged.rows, notes, strict=True)
    ]
    batches = []
    for (size, _), members in _grouped([(len(s.given), len(s.distinct)) for s in each]).items():
        step = int(np.clip(_BLOCK_OBJECTS // size, 1, _BLOCK_SETS))
        batches += [
            [each[i] for i in members[start : start + step]] for start in range(0, len(members), step)
        ]
    return batches


def _grouped(keys: Sequence[Hashable]) -> dict:
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        groups[key].append(position)
    return groups
