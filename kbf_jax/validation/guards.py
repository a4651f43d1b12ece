"""Checks that a case is like the pseudo-cases, outside which the calibration and its bounds do not hold.

They are the same for every model, and can only take support for a common source away.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.kernels.pairwise import distances
from kbf_jax.kernels.preprocess import dimension, is_spectral
from kbf_jax.kernels.twolevel import principal_axes, two_level
from kbf_jax.objects import Objects
from kbf_jax.validation.calibration import Calibration
from kbf_jax.validation.folds import feasible_sizes
from kbf_jax.validation.interface import Fit, Method, Pairs
from kbf_jax.validation.peaks import peak_measure
from kbf_jax.validation.space import common_space
from kbf_jax.validation.trials import Folded

# The columns of a pair's measures.
_NOVELTY, _DIFFERENCE, _OUTSIDE, _PEAKS = slice(0, 3), slice(3, 5), 4, slice(5, None)
_RARE_QUANTILE = 0.95

FAR = "A set lies further from the population than any of its sources does, so the validation does not cover it."
UNEXPLAINED = "The two sets differ in a way that is never seen within a source of the population."
PEAK = "One spectrum has a peak that the other lacks, sharper than any difference seen within a source."
RARE = (
    "A set lies at the edge of the population, where few cases validate its rarity, so the support was limited "
    "to what the closeness of the two sets gives by itself."
)


class Verdict(NamedTuple):
    ceiling: (
        np.ndarray
    )  # (P,) the largest log10 factor that may be reported: 0 if withheld, else positive or infinite
    withheld: np.ndarray  # (P,)
    far: np.ndarray  # (P,) whether a set is unlike the population, which bears on support for either side
    reason: np.ndarray  # (P,) of a finite ceiling; otherwise empty


class _Limits(NamedTuple):
    largest: np.ndarray  # of each measure, in a same-source pair
    rare: np.ndarray  # of the measures of novelty
    closeness: Calibration  # from the sets' difference alone, which no shared shift can change


class Guards:
    """Compares a case's measures with those of same-source pseudo-cases."""

    def __init__(self, population: Objects) -> None:
        self._folded = Folded(_Measures(), population)
        self._limits: dict[tuple[int, int], _Limits] = {}

    def __call__(self, pairs: Pairs) -> Verdict:
        limits = self._limits_for(feasible_sizes(self._folded.population, *sorted(pairs.sizes, reverse=True)))
        measures = self._folded.whole.evidence(pairs)
        beyond = ~(measures <= limits.largest)
        failed = [beyond[:, _NOVELTY].any(1), beyond[:, _PEAKS].any(1), beyond[:, _OUTSIDE]]
        rare, withheld = (measures[:, _NOVELTY] > limits.rare).any(1), np.any(failed, axis=0)
        by_closeness = np.maximum(limits.closeness(_closeness(measures)), 0)
        reason = np.array([FAR, PEAK, UNEXPLAINED, RARE, ""], object)[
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
            room[_NOVELTY] *= 2.5  # sets between the quantile and the limit are still held back, as rare
            largest = same.max(0) + room + 1e-6
            # One source with a stray peak would hide all smaller ones, so this tail is extrapolated instead.
            middle, high = np.quantile(same[:, _PEAKS], [0.6, 0.95], axis=0)
            largest[_PEAKS] = high**2 / (middle + 1e-9)
            self._limits[design] = _Limits(
                largest,
                np.quantile(same[:, _NOVELTY], _RARE_QUANTILE, axis=0),
                Calibration(trials._replace(evidence=_closeness(trials.evidence))),
            )
        return self._limits[design]


def _closeness(measures: np.ndarray) -> np.ndarray:
    return -np.log(np.hypot(measures[:, _DIFFERENCE], 0.3))


@dataclass(frozen=True)
class _Measures(Method):
    """Not a way to weigh evidence, but cross-validated like one."""

    name = "guards"
    pseudo_cases = 4000

    def fit(self, population: Objects, whole: Objects) -> Fit:
        return _MeasuresFit(population, dimension(whole), is_spectral(whole))


class _MeasuresFit(Fit):
    def __init__(self, population: Objects, k: int, spectral: bool) -> None:
        self._transform, rows = common_space(population)
        self._axes = principal_axes(rows, k)
        self._level = two_level(rows @ self._axes, population)
        self._sources = population.means(rows)
        self._median = np.median(self._sources, axis=0)
        self._deviation = rows.std()
        within = rows - self._sources[population.source]
        # Where the embedding spans every feature, nothing is left outside it but rounding.
        self._outside_unit = (
            np.linalg.norm(self._outside(within), axis=1).mean() + 1e-3 * np.abs(within).mean()
        )
        widths = rows.shape[1] / np.array([450, 180])
        self._peaks = (
            [peak_measure(population, max(w, 0.8), min(20, k // 2)) for w in widths] if spectral else []
        )

    def _outside(self, rows: np.ndarray) -> np.ndarray:
        return rows - rows @ self._axes @ self._axes.T

    def _embed(self, rows: np.ndarray) -> np.ndarray:
        return self._level(rows @ self._axes)

    def _novelty(self, means: np.ndarray) -> np.ndarray:
        """Distance to the nearest source, in within-source and in plain units, and the typical feature's offset."""
        return np.column_stack(
            [
                distances(self._embed(means), self._embed(self._sources)).min(1),
                distances(means, self._sources).min(1),
                np.median(np.abs(means - self._median), axis=1) / self._deviation,
            ]
        )

    def evidence(self, pairs: Pairs) -> np.ndarray:
        rows, i, j = self._transform(pairs.values), pairs.first, pairs.second
        known, trace = rows[pairs.known].mean(1), rows[pairs.trace].mean(1)
        return np.column_stack(
            [
                np.maximum(self._novelty(known)[i], self._novelty(trace)[j]),
                distances(self._embed(known), self._embed(trace))[i, j],
                distances(self._outside(known), self._outside(trace))[i, j] / self._outside_unit,
                *(measure(pairs) for measure in self._peaks),
            ]
        )
