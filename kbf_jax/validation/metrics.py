"""How good a set of likelihood ratios is. All take log10 ratios, their truth, and optional weights."""

from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError

LN10 = np.log(10)


class Metrics(NamedTuple):
    cllr: float  # bits: 0 is perfect, and 1 is no information
    cllr_min: float  # what the best monotone recalibration would leave
    eer: float  # equal error rate, on the ROC's convex hull
    misleading_same: float  # share of same-source pairs below 1
    misleading_different: float  # share of different-source pairs above 1


def balanced(same: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """(P,) weights that sum to a half for each proposition."""
    if same.all() or not same.any():
        raise InputError("Both same-source and different-source pairs are needed.")
    weights = np.ones(len(same)) if weights is None else weights
    return weights / (2 * np.where(same, weights @ same, weights @ ~same))


def weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """0 of no values."""
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf")) if len(values) else 0.0


def pooled(log10_lr: np.ndarray, same: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cells of ratios that agree to `step` and in their truth: each one's value and truth, and each pair's cell."""
    cells, cell = np.unique(2 * np.round(log10_lr / step).astype(np.int64) + same, return_inverse=True)
    return cells // 2 * step, cells % 2 == 1, cell


def cross_entropy(
    log10_lr: np.ndarray, same: np.ndarray, weights: np.ndarray | None = None, log10_odds: float = 0
) -> float:
    """The empirical cross-entropy in bits, at the given prior odds. At even odds it is Cllr."""
    same = np.asarray(same, bool)
    posterior, prior = (np.asarray(log10_lr) + log10_odds) * LN10, 1 / (1 + 10.0**-log10_odds)
    mass = 2 * balanced(same, weights) * np.where(same, prior, 1 - prior)
    loss = np.logaddexp(0, np.where(same, -posterior, posterior))
    return float(mass[mass > 0] @ loss[mass > 0] / np.log(2))


def pav(log10_lr: np.ndarray, same: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The ratios after the best monotone recalibration; infinite where one proposition never occurs."""
    from scipy.optimize import isotonic_regression
    from scipy.special import logit

    same = np.asarray(same, bool)
    mass, level = balanced(same, weights) + 1e-300, np.unique(log10_lr, return_inverse=True)[1]
    total = np.bincount(level, mass)
    fitted = isotonic_regression(np.bincount(level, mass * same) / total, weights=total).x
    return logit(np.clip(fitted, 0, 1))[level] / LN10


def error_rates(
    log10_lr: np.ndarray, same: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The miss and false-alarm rates as the threshold rises through the distinct ratios."""
    mass, level = 2 * balanced(same, weights), np.unique(log10_lr, return_inverse=True)[1]
    miss, passed = (np.append(0, np.cumsum(np.bincount(level, mass * mask))) for mask in (same, ~same))
    return miss, 1 - passed


def metrics(log10_lr: np.ndarray, same: np.ndarray, weights: np.ndarray | None = None) -> Metrics:
    """Cllr, Cllr_min, the equal error rate and the rates of misleading evidence."""
    log10_lr, same = np.asarray(log10_lr, float), np.asarray(same, bool)
    best, mass = pav(log10_lr, same, weights), 2 * balanced(same, weights)
    miss, false_alarm = error_rates(best, same, weights)
    return Metrics(
        cllr=cross_entropy(log10_lr, same, weights),
        cllr_min=cross_entropy(best, same, weights),
        eer=float(np.interp(0, miss - false_alarm, miss)),
        misleading_same=float(mass @ (same & (log10_lr < 0))),
        misleading_different=float(mass @ (~same & (log10_lr > 0))),
    )
