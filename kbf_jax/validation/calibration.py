"""From evidence and truth alone to a calibrated, bounded factor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.recipe import Recipe
from kbf_jax.validation.bounds import elub
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.logistic import LinearMap, fit_lines, fit_logistic
from kbf_jax.validation.metrics import LN10
from kbf_jax.validation.trials import Trials, unseen


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """Each member is calibrated alone, to slope × evidence + intercept in nats. Those are weighted and summed."""

    slopes: np.ndarray  # (m,)
    intercepts: np.ndarray  # (m,)
    weighting: LinearMap

    @classmethod
    def fit(cls, trials: Trials, recipe: Recipe, start: "WeightedSum | None" = None) -> "WeightedSum":
        """The weights are pulled toward equal ones, the more the fewer the sources. One member stays as it is.

        A correction says nothing alone, so it gets only a weight, which is not pulled.
        """
        same, weights, columns = trials.truth.same, trials.weights, trials.evidence.shape[1]
        if columns == 1:
            return cls(np.ones(1), np.zeros(1), LinearMap(np.ones(1), 0.0))
        slopes, intercepts = np.ones(columns), np.zeros(columns)
        own = slice(columns - trials.corrections)
        nearby = np.array([start.slopes[own], start.intercepts[own]]) if start else None
        members = np.ascontiguousarray(trials.evidence.T[own])
        slopes[own], intercepts[own] = fit_lines(members, same, weights, recipe.smoothing, nearby)
        pull = recipe.pull_to_equal_weights / max(weights @ same, 1)
        calibrated = trials.evidence * slopes + intercepts
        weighting = fit_logistic(
            calibrated,
            same,
            weights,
            recipe.smoothing,
            pull,
            start.weighting if start else None,
            trials.corrections,
        )
        return cls(slopes, intercepts, weighting)

    def terms(self, evidence: np.ndarray) -> np.ndarray:
        """(P, m) each member's part of the sum, in log10."""
        return (evidence * self.slopes + self.intercepts) * self.weighting.weights / LN10

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """(P,) the sum, in log10."""
        return self.weighting(evidence * self.slopes + self.intercepts) / LN10


class BoundedMap(NamedTuple):
    """The last map, slope × sum + intercept, and the bounds on what comes out. All are log10."""

    slope: float
    intercept: float
    lower: float
    upper: float

    @classmethod
    def fit(
        cls, sums: np.ndarray, same: np.ndarray, weightings: np.ndarray, recipe: Recipe
    ) -> list["BoundedMap"]:
        """One for each of (B, P) ways to weight the cases."""
        slopes, intercepts = fit_lines(LN10 * sums, same, weightings, recipe.smoothing)
        return [
            cls(slope, intercept, *elub(slope * sums + intercept, same, weights))
            for slope, intercept, weights in zip(
                slopes.tolist(), (intercepts / LN10).tolist(), weightings, strict=True
            )
        ]

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        """(P,) calibrated factors, before the bounds."""
        return self.slope * sums + self.intercept

    def bounded(self, calibrated: np.ndarray) -> np.ndarray:
        return np.clip(calibrated, self.lower, self.upper)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The way from one method's evidence to a log10 factor, for one type of case."""

    combination: WeightedSum
    map: BoundedMap

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """(P,) calibrated factors, before the bounds."""
        return self.map(self.combination(evidence))

    def contributions(self, evidence: np.ndarray) -> np.ndarray:
        """(P, m + 1) what each member adds to the calibrated factor, and last a constant."""
        constant = self.map.slope * self.combination.weighting.intercept / LN10 + self.map.intercept
        return np.column_stack(
            [self.map.slope * self.combination.terms(evidence), np.full(len(evidence), constant)]
        )


class CrossFitted(NamedTuple):
    """A calibration, and for each couple of folds one that was fitted without any case of its sources."""

    calibration: Calibration
    without: list[Calibration]

    def sums(self, trials: Trials) -> np.ndarray:
        """(P,) each trial's evidence, combined by weights that have not seen its sources."""
        return _held_out_sums([each.combination for each in self.without], trials)

    def held_out(self, trials: Trials) -> np.ndarray:
        """(2, P) each trial's calibrated and bounded factor, by weights, a map and bounds that never saw it."""
        sums, maps = self.sums(trials), np.array([each.map for each in self.without])
        slope, intercept, lower, upper = maps[trials.couple].T
        calibrated = slope * sums + intercept
        return np.array([calibrated, np.clip(calibrated, lower, upper)])


def calibrate(trials: Trials, folds: Folds, couples: Sequence[Held], recipe: Recipe) -> CrossFitted:
    """Fit the weights on all the trials, and the map and the bounds on sums whose weights were held out."""
    same, weights = trials.truth.same, trials.weights
    rests = [unseen(trials.truth, folds, held) for held in couples]
    combination = WeightedSum.fit(trials, recipe)
    combinations = [WeightedSum.fit(trials.take(rest), recipe, start=combination) for rest in rests]
    sums = _held_out_sums(combinations, trials)
    whole, *maps = BoundedMap.fit(
        sums, same, np.array([weights, *(weights * rest for rest in rests)]), recipe
    )
    return CrossFitted(
        Calibration(combination, whole),
        [Calibration(*parts) for parts in zip(combinations, maps, strict=True)],
    )


def _held_out_sums(combinations: list[WeightedSum], trials: Trials) -> np.ndarray:
    sums = np.empty(len(trials.couple))
    for number, combination in enumerate(combinations):
        own = trials.couple == number
        sums[own] = combination(trials.evidence[own])
    return sums
