"""The sliding kernel as it reads: one pair of curves, and one shift at a time."""

import numpy as np


def sliding_score(x: np.ndarray, y: np.ndarray, lags: int) -> float:
    """artanh of 0.999 times the largest correlation of the two curves' overlap."""
    forward = [np.corrcoef(x[lag:], y[: len(y) - lag])[0, 1] for lag in range(lags + 1)]
    backward = [np.corrcoef(y[lag:], x[: len(x) - lag])[0, 1] for lag in range(lags + 1)]
    return float(np.arctanh(0.999 * max(forward + backward)))
