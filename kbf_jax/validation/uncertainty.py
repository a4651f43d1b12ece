"""How far a calibrated, bounded factor would move if the system were fitted on another population of its size."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from kbf_jax.recipe import Recipe
from kbf_jax.validation.calibration import BoundedMap, CrossFitted
from kbf_jax.validation.metrics import pooled
from kbf_jax.validation.trials import Trials

COVERAGE = 0.9
REACH = NormalDist().inv_cdf((1 + COVERAGE) / 2) * np.sqrt(2)
"""Standard errors on each side. The value from this population and that from the next each have the error."""

_LEVELS = (
    9  # at which the error is tabulated, from a little below the lower bound to a little above the upper
)
_POOLED_STEP = 0.02  # factors that agree so closely are pooled, which makes a resample cheap
_CERTAIN = 12  # as are all those beyond this


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Standard errors, in log10."""

    levels: np.ndarray  # calibrated factors
    errors: np.ndarray  # of a calibrated factor at each level
    lower_error: float  # of the bounds
    upper_error: float

    @classmethod
    def of(cls, every: Trials, thinned: Trials, fitted: CrossFitted, recipe: Recipe) -> "Uncertainty":
        final = fitted.calibration.map
        levels = np.linspace(final.lower - 1, final.upper + 1, _LEVELS)
        slope, intercept, lower, upper = _resampled_maps(final(fitted.sums(thinned)), thinned, recipe)
        of_the_map = np.var(levels[:, None] * slope + intercept, axis=1)
        of_the_model = _jackknife_variance(every, fitted, levels)
        return cls(
            levels,
            np.sqrt(of_the_map + of_the_model),
            float(np.hypot(lower.std(), recipe.least_bound_error)),
            float(np.hypot(upper.std(), recipe.least_bound_error)),
        )

    def bounded(self, calibrated: np.ndarray, final: BoundedMap, side: int) -> np.ndarray:
        """(P,) the low (-1) or the high (1) end of the bounded factor's interval. The bounds move too."""
        reach = side * REACH
        lower, upper = final.lower + reach * self.lower_error, final.upper + reach * self.upper_error
        moved = calibrated + reach * np.interp(calibrated, self.levels, self.errors)
        return np.clip(moved, min(lower, 0), max(upper, 0))


def _resampled_maps(calibrated: np.ndarray, trials: Trials, recipe: Recipe) -> np.ndarray:
    """(4, resamples) slopes, intercepts and bounds of maps that are refitted on resampled sources."""
    values, same, cell = pooled(np.clip(calibrated, -_CERTAIN, _CERTAIN), trials.truth.same, _POOLED_STEP)
    weightings = [
        np.bincount(cell, trials.weights * occurs) for occurs in trials.truth.resample(recipe.resamples)
    ]
    return np.transpose(BoundedMap.fit(values, same, np.array(weightings), recipe))


def _jackknife_variance(trials: Trials, fitted: CrossFitted, levels: np.ndarray) -> np.ndarray:
    """The variance that fitting the model and its weights gives a factor near each level.

    A case within one fold was scored by a fit without each of the g other folds. That is a grouped jackknife,
    whose variance is (g - 1) / g times the sum of squares.
    """
    repeated = trials.take(np.bincount(trials.case)[trials.case] > 1)
    values = fitted.calibration.map(fitted.sums(repeated))
    _, case, fits = np.unique(repeated.case, return_inverse=True, return_counts=True)
    means = np.bincount(case, values) / fits
    variances = np.bincount(case, (values - means[case]) ** 2) * (fits - 1) / fits
    # Cases count by their nearness to the level, and all a little, so that a level without any gets the mean.
    nearness = np.exp(-(((means - levels[:, None]) / (levels[1] - levels[0])) ** 2)) + 1e-3 / len(means)
    return nearness @ variances / nearness.sum(1)
