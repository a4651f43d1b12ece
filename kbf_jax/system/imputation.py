"""Pairs in which a set has gaps.

A set that lacks a feature altogether takes what the other set leads one to expect, as far as its bound allows, so a
gap is never a difference. Where only some of its objects lack it, the sets' means are less precise, and their
difference is shrunk to match. Both make an agreement that was not measured. So support keeps only the share of the
information that was, and is never more than a plain two-level model gives for the measured features alone.
"""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from kbf_jax.preprocess.gaps import Completed, Gaps
from kbf_jax.system.batches import Batch
from kbf_jax.system.non_detects import SharedNonDetects
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.metrics import LN10

IMPUTED = (
    "Gaps and non-detects are no agreement, so the support was limited to what the measurements can give."
)

_OBJECTS_AT_A_TIME = 768  # each pair has objects of its own, and the models score all that they are given
_MOST_NAMED = 6


class Imputed(NamedTuple):
    """A batch without gaps."""

    batch: Batch
    precision: (
        np.ndarray | None
    )  # (P, p) the share of its usual one that each difference had; None for all of it

    def kept_share(self, gaps: Gaps) -> np.ndarray:
        """(P,) that of all the information."""
        return (
            np.ones(len(self.batch.place)) if self.precision is None else 1 - gaps.lost_share(self.precision)
        )

    def limited(
        self, calibrated: np.ndarray, pairs: Pairs, gaps: Gaps, non_detects: SharedNonDetects | None
    ) -> np.ndarray:
        """What is left of the factors of the batch's pairs, which are given as they were credited."""
        limited = np.minimum(calibrated, calibrated * self.kept_share(gaps))
        if gaps.normal is None or (self.precision is None and non_detects is None) or not (limited > 0).any():
            return limited
        supported = np.flatnonzero(limited > 0)
        own, rarity = pairs.take(supported), np.zeros(len(supported))
        precision = (
            np.ones((len(supported), len(gaps.centre)))
            if self.precision is None
            else self.precision[supported]
        )
        if non_detects is not None:
            shared, rarity = non_detects.shared(own)
            precision[shared] = 0
        (known, trace), lacking = own.means(gaps.normal.standardised(own.values)), (precision < 1).any(1)
        first, second, chosen = own.first[lacking], own.second[lacking], supported[lacking]
        marginal = gaps.normal.log_factors(known[first], trace[second], own.credited, precision[lacking])
        limited[chosen] = np.clip((marginal + rarity[lacking]) / LN10, 0, limited[chosen])
        return limited


def imputed(
    batch: Batch, known: Completed, trace: Completed, pairs: np.ndarray, gaps: Gaps
) -> Iterator[Imputed]:
    """The batch in parts. `pairs` are the (2, P) numbers of its sets."""
    has_gaps = known.has_gaps[pairs[0]] | trace.has_gaps[pairs[1]]
    if batch.obstacle or not has_gaps.any():
        yield Imputed(batch, None)
        return
    if not has_gaps.all():
        yield Imputed(batch.take(~has_gaps), None)
    (m, n), wanted = batch.given.sizes, np.flatnonzero(has_gaps)
    for chosen in np.array_split(wanted, min(ceil(len(wanted) * (m + n) / _OBJECTS_AT_A_TIME), len(wanted))):
        part, (first, second) = batch.take(chosen), pairs[:, chosen]
        bounds = known.bounds[first], trace.bounds[second]
        is_open = ~np.isnan(np.fmin(*bounds))
        precision = (1 / m + 1 / n) / (1 / (m * known.measured[first]) + 1 / (n * trace.measured[second]))
        given, distinct = (
            _filled(_shrunk(each, np.where(is_open, 1, precision)), *bounds, gaps)
            for each in (part.given, part.distinct)
        )
        yield Imputed(part._replace(given=given, distinct=distinct), precision * ~is_open)


def _shrunk(pairs: Pairs, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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


def notes_on(sets: Completed, role: str) -> dict[int, str]:
    """A sentence for each set that has open features, by its number."""
    notes = {}
    names = np.array(sets.objects.features or [f"feature {j + 1}" for j in range(sets.bounds.shape[1])])
    for number in np.flatnonzero(~np.isnan(sets.bounds).all(1)).tolist():
        lacking = names[~np.isnan(sets.bounds[number])]
        more = f" and {len(lacking) - _MOST_NAMED:,} more" if len(lacking) > _MOST_NAMED else ""
        notes[number] = (
            f"The {role} set has only empty cells or non-detects for {', '.join(lacking[:_MOST_NAMED])}{more}. That "
            "is a difference only if the other set lies above a stated limit, and is never a precise match. "
        )
    return notes
