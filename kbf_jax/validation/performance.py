"""How reported factors did on pairs whose truth is known: the figures that every report quotes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.validation.metrics import Metrics, balanced, cross_entropy, metrics, pav, pooled
from kbf_jax.validation.pseudo_cases import Truth

_FIGURE_STEP, _PLOT_STEP = 0.001, 0.01  # to which factors are pooled for resampling, and for plots
_INTERVAL = (0.05, 0.95)


class Tally(NamedTuple):
    """Log10 factors with their truth, pooled, so that a plot costs the same for any number of pairs."""

    reported: np.ndarray
    same: np.ndarray
    weights: np.ndarray
    recalibrated: np.ndarray  # after the best monotone map

    @classmethod
    def of(cls, reported: np.ndarray, same: np.ndarray, weights: np.ndarray) -> "Tally":
        values, truth, cell = pooled(reported, same, _PLOT_STEP)
        mass = np.bincount(cell, weights)
        return cls(values, truth, mass, pav(values, truth, mass))

    def chance_of(self, log10_bf: np.ndarray) -> np.ndarray:
        """The share of different-source pairs that reach each factor. One more than was seen is allowed for."""
        values, weights = self.reported[~self.same], self.weights[~self.same]
        reaching = np.append(np.cumsum(weights[::-1])[::-1], 0)[values.searchsorted(log10_bf - _PLOT_STEP)]
        return (reaching + 1) / (weights.sum() + 1)


@dataclass(frozen=True, eq=False)
class Performance:
    """The figures, by the names of their columns in results.csv, and the factors behind them."""

    figures: dict[str, float]
    tally: Tally

    @classmethod
    def of(
        cls,
        reported: np.ndarray,
        calibrated: np.ndarray,
        truth: Truth,
        weights: np.ndarray,
        scored: Truth,
        resamples: int,
        distinguishable: np.ndarray | None = None,
    ) -> "Performance":
        """A pair that got no factor is NaN, and costs what a factor of 1 does.

        Args:
            scored: all the pairs that these stand for.
        """
        same, withheld, mass = truth.same, np.isnan(reported), 2 * balanced(truth.same, weights)
        reported = np.nan_to_num(reported)
        figures = metrics(reported, same, weights)._asdict()
        values, kind, cell = pooled(reported, same, _FIGURE_STEP)
        again = [metrics(values, kind, np.bincount(cell, weights * n)) for n in truth.resample(resamples)]
        for name, (low, high) in zip(Metrics._fields, np.quantile(again, _INTERVAL, axis=0).T, strict=True):
            figures |= {f"{name}_low": float(low), f"{name}_high": float(high)}
        figures |= {
            "cllr_calibrated": cross_entropy(np.nan_to_num(calibrated), same, weights),
            "same_source_pairs": int(scored.same.sum()),
            "different_source_pairs": int((~scored.same).sum()),
            "withheld_same": float(mass @ (withheld & same)),
            "withheld_different": float(mass @ (withheld & ~same)),
        }
        if distinguishable is not None:
            figures["distinguished_same"] = float(mass @ (distinguishable & same))
            figures["distinguished_different"] = float(mass @ (distinguishable & ~same))
        return cls(figures, Tally.of(reported, same, weights))
