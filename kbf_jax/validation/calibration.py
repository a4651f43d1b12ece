"""From a method's evidence on pseudo-cases to a calibrated, bounded factor with an interval."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from kbf_jax.validation.bounds import elub
from kbf_jax.validation.logistic import fit_logistic, smoothed_targets
from kbf_jax.validation.metrics import LN10, Metrics, balanced, metrics
from kbf_jax.validation.trials import Trials

RESAMPLES = 200


def soften(log_factor: np.ndarray) -> np.ndarray:
    """Leave a small log factor nearly as it is, and let a large one grow as its square root.

    A model's extreme values are its least trustworthy, and would otherwise set the calibration's slope.
    """
    return log_factor / np.sqrt(1 + np.abs(log_factor) / 8)


class Calibration:
    """The map for one method and one pair of set sizes. All its factors are log10.

    Attributes:
        held_out: (P,) the pseudo-cases' calibrated factors. Each was combined without its own fold.
        weights: (P,) how many cases each counts for.
        bounds: the ELUB bounds.
    """

    def __init__(self, trials: Trials) -> None:
        evidence, self.cases, self.weights, _ = trials
        same, weights = self.cases.same, self.weights
        self._member_weights, self._offset, combined = np.ones(1), 0.0, evidence[:, 0]
        if evidence.shape[1] > 1:
            self._member_weights, self._offset, combined = _combine(trials)
        (self._slope,), self._intercept = fit_logistic(combined[:, None], same, weights)
        self.held_out = (self._slope * combined + self._intercept) / LN10
        self.bounds = elub(self.held_out, same, weights)

    def combine(self, evidence: np.ndarray) -> np.ndarray:
        """(P,) the weighted sum of the members, before the last calibration."""
        return (evidence @ self._member_weights + self._offset) / LN10

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """(P,) calibrated factors, before the bounds."""
        return self._slope * self.combine(evidence) + self._intercept / LN10

    @cached_property
    def metrics(self) -> Metrics:
        """Of the bounded pseudo-cases."""
        return metrics(np.clip(self.held_out, *self.bounds), self.cases.same, self.weights)

    def interval(self, calibrated: np.ndarray) -> np.ndarray:
        """(2, P) a 90% interval for the bounded factor, from refitting the last map and the bounds.

        It never passes the bounds, and always holds the value itself.
        """
        slope, intercept, lower, upper = self._resampled
        knots = np.arange(-1200, 1201) / 100
        ends = np.quantile(np.clip(knots[:, None] * slope + intercept, lower, upper), [0.05, 0.95], axis=1)
        low, high = (np.interp(calibrated, knots, end) for end in ends)
        return np.clip([np.minimum(low, calibrated), np.maximum(high, calibrated)], *self.bounds)

    @cached_property
    def _resampled(self) -> np.ndarray:
        """(4, resamples) slope, intercept and bounds of maps refitted on resampled sources."""
        same = self.cases.same
        # Factors that agree to 0.02 are pooled, which makes a resample cost a few hundred terms.
        level, index = np.unique(np.round(np.maximum(self.held_out, -30) * 50) / 50, return_inverse=True)
        x, truth = np.tile(level, 2), np.repeat([False, True], len(level))
        resamples = self.cases.resample(RESAMPLES, np.random.default_rng(0))
        weights = np.array(
            [np.bincount(index + same * len(level), self.weights * w, len(x)) for w in resamples]
        )
        mass, target = balanced(truth, weights), smoothed_targets(truth, weights)
        features = np.column_stack([x * LN10, np.ones(len(x))])
        maps = np.tile([0.5, 0.0], (RESAMPLES, 1))
        for _ in range(25):  # Newton's method, for all the resamples at once
            p = expit(maps @ features.T)
            hessian = (mass * p * (1 - p)) @ (features[:, :, None] * features[:, None]).reshape(-1, 4)
            step = np.linalg.solve(
                hessian.reshape(-1, 2, 2) + 1e-9 * np.eye(2), ((mass * (p - target)) @ features)[..., None]
            )[..., 0]
            maps -= step / np.maximum(np.abs(step / [0.25, 1]).max(1, keepdims=True), 1)
            maps[:, 0] = np.maximum(maps[:, 0], 0)
        maps[:, 1] /= LN10
        bounds = [
            elub(slope * x + intercept, truth, w) for (slope, intercept), w in zip(maps, weights, strict=True)
        ]
        return np.hstack([maps, bounds]).T


def _combine(trials: Trials) -> tuple[np.ndarray, float, np.ndarray]:
    """Calibrate each member, then weight them, pulled toward equal weights the more the fewer the sources.

    Returns:
        The weights and the offset for the evidence, and each pseudo-case's sum under weights fitted without its fold.
    """
    evidence, cases, weights, fold = trials
    same = cases.same
    maps = [fit_logistic(column[:, None], same, weights) for column in evidence.T]
    slopes, intercepts = np.concatenate([m[0] for m in maps]), np.array([m[1] for m in maps])
    members, pull = evidence * slopes + intercepts, 1 / (weights @ same)
    share, offset = start = fit_logistic(members, same, weights, pull)
    held_out = np.empty(len(same))
    for f in np.unique(fold):
        inside = fold == f
        rest = ~np.isin(cases, cases.first[inside]).any(0)
        w, c = fit_logistic(members[rest], same[rest], weights[rest], pull, start)
        held_out[inside] = members[inside] @ w + c
    return share * slopes, offset + share @ intercepts, held_out
