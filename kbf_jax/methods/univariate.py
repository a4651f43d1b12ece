"""The exact ratios for one normal measurement of each side (§2.1). Arguments broadcast; results are log10."""

import numpy as np
from numpy.typing import ArrayLike


def common_source_log10_lr(
    first: ArrayLike,
    second: ArrayLike,
    *,
    mean: float,
    var_between: float,
    var_first: float,
    var_second: float,
) -> np.ndarray:
    """Equation (2.3): one unknown source against two.

    Args:
        mean, var_between: of the population's source means.
        var_first, var_second: of each measurement about its source's mean.
    """
    # Under a common source, the first measurement says where that source lies.
    trust = var_between / (var_between + var_first)
    located = mean + trust * (np.asarray(first) - mean)
    return _log10_normal(second, located, var_second + trust * var_first) - _log10_normal(
        second, mean, var_second + var_between
    )


def specific_source_log10_lr(
    trace: ArrayLike, *, source_mean: ArrayLike, mean: float, var_between: float, var_trace: float
) -> np.ndarray:
    """Equation (2.7): the source whose mean is known, against a random one."""
    return _log10_normal(trace, source_mean, var_trace) - _log10_normal(trace, mean, var_trace + var_between)


def _log10_normal(x: ArrayLike, mean: ArrayLike, variance: float) -> np.ndarray:
    return -((np.asarray(x) - np.asarray(mean)) ** 2 / variance + np.log(2 * np.pi * variance)) / (
        2 * np.log(10)
    )
