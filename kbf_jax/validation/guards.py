"""Checks that a case is like the pseudo-cases, outside which the calibration and its bounds do not hold.

They are the same for every model, and can only take support for a common source away.
"""

from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.validation.calibration import Calibration
from kbf_jax.validation.folds import feasible_sizes
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.measures import (
    DIFFERENCE,
    NOVELTY,
    OUTSIDE,
    PEAK_HEIGHT,
    PEAK_NOISE,
    REMOTENESS,
    SCATTER,
    Measures,
)
from kbf_jax.validation.trials import Folded

_RARE_QUANTILE = 0.95

FAR = "A set lies further from the population than any of its sources does, so the validation does not cover it."
UNEXPLAINED = "The two sets differ in a way that is never seen within a source of the population."
PEAK = "One spectrum has a peak that the other lacks, sharper than any difference seen within a source."
MIXED = (
    "The objects scatter more widely than those of any source in the population. A set may mix several sources; "
    "kbf outliers can check."
)
RARE = (
    "A set lies at the edge of the population, where few cases validate its rarity, so the support was limited "
    "to what the closeness of the two sets gives by itself."
)


class Verdict(NamedTuple):
    ceiling: np.ndarray  # (P,) the largest log10 factor that may be reported; 0 if withheld, and never less
    withheld: np.ndarray  # (P,)
    far: np.ndarray  # (P,) whether a set is unlike the population, which bears on support for either side
    reason: np.ndarray  # (P,) of a finite ceiling; otherwise empty


class _Limits(NamedTuple):
    largest: np.ndarray  # of each measure, in a same-source pair
    noise: np.ndarray  # of spectra, at each width of peak
    prominence: np.ndarray  # of a peak above that noise
    rare: np.ndarray  # of the measures of novelty
    closeness: Calibration  # from the sets' difference alone, which no shared shift can change


class Guards:
    """Compares a case's measures with those of same-source pseudo-cases."""

    def __init__(self, population: Objects) -> None:
        self._folded = Folded(Measures(), population)
        self._limits: dict[tuple[int, int], _Limits] = {}

    def __call__(self, pairs: Pairs) -> Verdict:
        limits = self._limits_for(feasible_sizes(self._folded.population, *sorted(pairs.sizes, reverse=True)))
        measures = self._folded.whole.evidence(pairs)
        beyond = ~(measures <= limits.largest)
        peak = _prominence(measures, limits.noise) > limits.prominence
        failed = [beyond[:, NOVELTY].any(1), peak.any(1), beyond[:, OUTSIDE], beyond[:, SCATTER]]
        rare, withheld = (measures[:, NOVELTY] > limits.rare).any(1), np.any(failed, axis=0)
        by_closeness = np.maximum(limits.closeness(_closeness(measures)), 0)
        reason = np.array([FAR, PEAK, UNEXPLAINED, MIXED, RARE, ""], object)[
            np.argmax([*failed, rare, ~rare], axis=0)
        ]
        return Verdict(
            np.select([withheld, rare], [0, by_closeness], np.inf), withheld, np.asarray(failed[0]), reason
        )

    def _limits_for(self, design: tuple[int, int]) -> _Limits:
        if design not in self._limits:
            trials = self._folded.trials(design)
            same = trials.evidence[trials.cases.same]
            # One new source in r + 1 passes the largest of r, so few sources need some room beyond it.
            room = (same.max(0) - np.median(same, axis=0)) * 10 / (trials.weights @ trials.cases.same)
            room[REMOTENESS] *= 2.5  # these have long tails, in which a set is still held back as rare
            # One source with a stray peak would hide all smaller ones, so this tail is extrapolated instead.
            noise = np.median(same[:, PEAK_NOISE], axis=0)
            middle, high = np.quantile(_prominence(same, noise), [0.6, 0.95], axis=0)
            self._limits[design] = _Limits(
                same.max(0) + room + 1e-6,
                noise,
                high**2 / (middle + 1e-9),
                np.quantile(same[:, NOVELTY], _RARE_QUANTILE, axis=0),
                Calibration(trials._replace(evidence=_closeness(trials.evidence))),
            )
        return self._limits[design]


def _prominence(measures: np.ndarray, usual_noise: np.ndarray) -> np.ndarray:
    """A pair that agrees unusually well everywhere else must not turn a small difference into a peak."""
    return measures[:, PEAK_HEIGHT] / np.maximum(measures[:, PEAK_NOISE], usual_noise)


def _closeness(measures: np.ndarray) -> np.ndarray:
    return -np.log(np.hypot(measures[:, DIFFERENCE], 0.3))
