"""A search of N sources for that of one trace.

With a prior π that the source is among them, spread evenly, source j has the probability

    (π / N) BF_j / (1 - π + (π / N) Σ BF_i).
"""

from typing import NamedTuple

import numpy as np


class Ranking(NamedTuple):
    """Of T traces among N sources."""

    order: np.ndarray  # (T, N) the sources, the best first
    probability: np.ndarray  # (T, N) of each source, in the sources' own order
    absent: np.ndarray  # (T,) the probability that the source is none of them

    @classmethod
    def of(cls, reported: np.ndarray, calibrated: np.ndarray, prior: float) -> "Ranking":
        """From (T, N) log10 factors. A source without one keeps its prior. Bounded ones tie, so the unbounded rank."""
        weights = prior / reported.shape[1] * 10 ** np.nan_to_num(reported)
        total = 1 - prior + weights.sum(1)
        # A source without a factor was not excluded, so it must not be buried among those that were.
        strength = np.where(np.isnan(reported), np.fmax(calibrated, 0), calibrated)
        order = np.argsort(-strength, axis=1, kind="stable")
        return cls(order, weights / total[:, None], (1 - prior) / total)
