"""Pairs in which a set has gaps.

A set that lacks a feature altogether takes what the other set leads one to expect, as far as its bound allows, so a
gap is never a difference. Where only some of its objects lack it, the sets' means are less precise, and their
difference is shrunk to match. Both make an agreement that was not measured, so the support is then lowered by the
lost information's share of a strong match.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np

from kbf_jax.preprocess.gaps import Completed, Gaps
from kbf_jax.system.grid import Tile
from kbf_jax.validation.interface import Pairs

_OBJECTS_AT_A_TIME = 768  # each pair has objects of its own, and the models score all that they are given
_MOST_NAMED = 6


def filled(tile: Tile, known: Completed, trace: Completed, gaps: Gaps) -> Iterator[tuple[Tile, np.ndarray]]:
    """The tile in parts, each with the (P,) share of the information that its pairs lack."""
    of_known, of_trace = np.divmod(tile.place, len(trace.bounds))
    has_gaps = known.has_gaps[of_known] | trace.has_gaps[of_trace]
    if tile.obstacle or not has_gaps.any():
        yield tile, np.zeros(len(has_gaps))
        return
    if not has_gaps.all():
        yield tile.take(~has_gaps), np.zeros((~has_gaps).sum())
    (m, n), wanted = tile.given.sizes, np.flatnonzero(has_gaps)
    for chosen in np.array_split(wanted, min(ceil(len(wanted) * (m + n) / _OBJECTS_AT_A_TIME), len(wanted))):
        part, first, second = tile.take(chosen), of_known[chosen], of_trace[chosen]
        bounds = known.bounds[first], trace.bounds[second]
        is_open = ~np.isnan(np.fmin(*bounds))
        precision = (1 / m + 1 / n) / (1 / (m * known.measured[first]) + 1 / (n * trace.measured[second]))
        given, distinct = (
            _filled(_drawn_together(pairs, np.where(is_open, 1, precision)), *bounds, gaps)
            for pairs in (part.given, part.distinct)
        )
        yield part._replace(given=given, distinct=distinct), gaps.lost_share(precision * ~is_open)


def _drawn_together(pairs: Pairs, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's (P, m, p) known and (P, n, p) trace objects, moved until their difference has its usual error."""
    known, trace = pairs.values[pairs.known[pairs.first]], pairs.values[pairs.trace[pairs.second]]
    move = ((trace.mean(1) - known.mean(1)) * (1 - np.sqrt(precision)) / 2)[:, None]
    # No object is moved beyond the others, which could take a concentration below 0.
    least = np.minimum(known.min(1), trace.min(1))[:, None]
    return np.maximum(known + move, least), np.maximum(trace - move, least)


def _filled(
    objects: tuple[np.ndarray, np.ndarray], known_bounds: np.ndarray, trace_bounds: np.ndarray, gaps: Gaps
) -> Pairs:
    """Where both sets are open they meet at the mean of their guesses, or at their bound.

    They meet no lower than the population's least value. However low their limit, it shows only that they are rarer
    than all its sources, and a model would make far more of an extreme value.
    """
    known, trace = objects
    known_open, trace_open, bounds = (
        ~np.isnan(known_bounds),
        ~np.isnan(trace_bounds),
        np.fmin(known_bounds, trace_bounds),
    )
    means, either = (known.mean(1), trace.mean(1)), known_open | trace_open
    meeting, sets = np.maximum(np.fmin((means[0] + means[1]) / 2, bounds), gaps.floors.least), []
    for own, is_open, (mean, other) in ((known, known_open, means), (trace, trace_open, means[::-1])):
        filling = np.where(
            known_open & trace_open, meeting, gaps.if_from_one_source(mean, other, either, bounds)
        )
        sets.append(np.where(is_open[:, None], filling[:, None], own))
    return Pairs.of(sets[0], sets[1], np.arange(len(known)), np.arange(len(known)))


def less_lost_share(calibrated: np.ndarray, share: np.ndarray, strong_match: float) -> np.ndarray:
    """Support is lowered as far as 1, and no further. With every feature open, none is left."""
    return calibrated - np.clip(share * np.maximum(calibrated, strong_match), 0, np.maximum(calibrated, 0))


def notes_on(sets: Completed, role: str) -> np.ndarray:
    """(S,) a sentence for each set that has open features."""
    notes = np.full(len(sets.bounds), "", object)
    names = np.array(sets.objects.features or [f"feature {j + 1}" for j in range(sets.bounds.shape[1])])
    for number in np.flatnonzero(~np.isnan(sets.bounds).all(1)):
        lacking = names[~np.isnan(sets.bounds[number])]
        more = f" and {len(lacking) - _MOST_NAMED:,} more" if len(lacking) > _MOST_NAMED else ""
        notes[number] = (
            f"The {role} set has only empty cells or non-detects for {', '.join(lacking[:_MOST_NAMED])}{more}. That "
            "is a difference only if the other set lies above a stated limit, and is never a precise match. "
        )
    return notes
