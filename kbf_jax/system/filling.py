"""Pairs in which a set lacks a feature altogether.

The set takes the other set's value, as far as its bound allows, so a gap is never a difference. That is an
agreement which was not measured, so the support is then lowered by those features' share of a strong match.
"""

from collections.abc import Iterator

import numpy as np

from kbf_jax.preprocess.gaps import Completed, Gaps
from kbf_jax.system.grid import Tile
from kbf_jax.validation.interface import Pairs

_OBJECTS_AT_A_TIME = 768  # each pair has objects of its own, and the models score all that they are given
_MOST_NAMED = 6


def filled(tile: Tile, known: Completed, trace: Completed, gaps: Gaps) -> Iterator[tuple[Tile, np.ndarray]]:
    """The tile in parts, each with its pairs' (P,) share of the information that is open."""
    of_known, of_trace = np.divmod(tile.place, len(trace.bounds))
    has_gap = ~(np.isnan(known.bounds).all(1)[of_known] & np.isnan(trace.bounds).all(1)[of_trace])
    if tile.obstacle or not has_gap.any():
        yield tile, np.zeros(len(has_gap))
        return
    if not has_gap.all():
        yield tile.take(~has_gap), np.zeros((~has_gap).sum())
    wanted, step = np.flatnonzero(has_gap), max(_OBJECTS_AT_A_TIME // sum(tile.given.sizes), 1)
    for start in range(0, len(wanted), step):
        chosen = wanted[start : start + step]
        part, bounds = tile.take(chosen), (known.bounds[of_known[chosen]], trace.bounds[of_trace[chosen]])
        part = part._replace(given=_filled(part.given, *bounds), distinct=_filled(part.distinct, *bounds))
        yield part, gaps.open_share(~np.isnan(np.fmin(*bounds)))


def _filled(pairs: Pairs, known_bounds: np.ndarray, trace_bounds: np.ndarray) -> Pairs:
    """Where both sets are open they meet at the mean of their guesses."""
    known, trace = pairs.values[pairs.known[pairs.first]], pairs.values[pairs.trace[pairs.second]]
    known_open, trace_open = ~np.isnan(known_bounds), ~np.isnan(trace_bounds)
    trace_share = np.where(known_open == trace_open, 0.5, known_open)
    meeting = (1 - trace_share) * known.mean(1) + trace_share * trace.mean(1)
    filling, each = np.fmin(meeting, np.fmin(known_bounds, trace_bounds))[:, None], np.arange(len(known))
    return Pairs.of(
        np.where(known_open[:, None], filling, known),
        np.where(trace_open[:, None], filling, trace),
        each,
        each,
    )


def less_open_share(calibrated: np.ndarray, share: np.ndarray, strong_match: float) -> np.ndarray:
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
            f"The {role} set has no value for {', '.join(lacking[:_MOST_NAMED])}{more}. That counts neither as "
            "agreement nor as a difference, unless the other set lies above a stated limit. "
        )
    return notes
