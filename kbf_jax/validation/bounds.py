"""Empirical lower and upper bounds, ELUB (Vergeer et al. 2016): the most that a validation set can support."""

import numpy as np

_STEPS = np.arange(901) / 100


def elub(log10_lr: np.ndarray, same: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """The log10 bounds: the last thresholds, going outward from 1, at which the ratios beat having none.

    One misleading case of each kind is added, so n cases can never support more than n + 1.
    """
    order = np.argsort(log10_lr, kind="stable")
    values, same = np.asarray(log10_lr)[order], np.asarray(same, bool)[order]
    weights = np.ones(len(values)) if weights is None else weights[order]
    missed, rejected = (np.append(0, np.cumsum(weights * mask)) for mask in (same, ~same))

    def reach(thresholds: np.ndarray) -> float:
        below, odds = np.searchsorted(values, thresholds, side="right"), 10**thresholds
        miss = (missed[below] + 1) / (missed[-1] + 1)
        false_alarm = (rejected[-1] - rejected[below] + 1) / (rejected[-1] + 1)
        worse = np.append(miss + odds * false_alarm > np.minimum(1, odds), True)
        return float(thresholds[max(int(np.argmax(worse)) - 1, 0)]) + 0.0

    return reach(-_STEPS), reach(_STEPS)
