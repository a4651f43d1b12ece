"""The spectral kernel (10.1) as its equation reads, for one pair."""

import numpy as np


def spectral_score(
    x: np.ndarray, y: np.ndarray, x_drops: np.ndarray, y_drops: np.ndarray, lags: int = 10
) -> float:
    """The score of two baseline-corrected spectra, given the indicators of the points that each would drop."""
    omega = 1 - x_drops * y_drops
    a, b = omega * x, omega * y
    distance = np.linalg.norm(a - b)
    a, b = a - a.mean(), b - b.mean()
    rotated = np.concatenate([b[len(b) - lags :], b, b[:lags]])
    r = np.correlate(rotated, a) / np.sqrt((a @ a) * (b @ b))
    return float(np.log(distance * (np.sqrt(2 * lags + 1) - np.linalg.norm(r))))
