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


def original_score(x: np.ndarray, y: np.ndarray, spacing: float = 1, lags: int = 10) -> float:
    """The score of two baseline-corrected spectra in the steps of its authors' own program."""
    kept = np.union1d(_original_points(x), _original_points(y))
    a, b, count = x[kept], y[kept], len(kept)
    u, v = a - a.mean(), b - b.mean()
    r = np.correlate(u, v, "full")[count - 1 - lags : count + lags] / np.sqrt((u @ u) * (v @ v))
    a, b = ((z - z.min()) / ((z - z.min()).sum() * spacing) * count for z in (a, b))
    return float(
        10 * np.log(10 * (2 * lags + 1 - np.linalg.norm(r)) * 10_000 * np.linalg.norm(a - b) / count)
    )


def _original_points(x: np.ndarray) -> np.ndarray:
    width = round(len(x) / 50)
    height, slope = np.zeros((2, len(x)))
    steps = np.append(0, np.diff(x))
    for centre in range((width - 1) // 2, len(x) - width // 2):
        window = slice(centre - (width - 1) // 2, centre + width // 2 + 1)
        height[centre], slope[centre] = x[window].mean(), abs(steps[window].mean())
    return np.flatnonzero((height > np.quantile(height, 0.6)) | (slope > np.quantile(slope, 0.6)))
