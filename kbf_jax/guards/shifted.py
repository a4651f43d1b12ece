"""Two spectra that differ mainly by a shift along the axis, as those of a badly calibrated instrument do."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.guards.geometry import Located
from kbf_jax.guards.limits import Verdict
from kbf_jax.kernels.sliding import BestShift
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Transform, derivative
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Pairs

SHIFTED = (
    "The spectra differ largely by a shift along their axis, which is not how the population's sources differ. "
    "Check the calibration of the axis."
)

_MOST_SOURCES = 100
_USUAL_QUANTILE = 0.99
_LEAST_MISFIT = 1e-4  # keeps the logarithm finite


@dataclass(frozen=True, eq=False)
class Shifts:
    """The gain of a pair is the log of its slopes' misfit, 1 - correlation, over that at the best shift.

    Attributes:
        usual: about the most that two of the population's sources gain.
    """

    slope: Transform
    lags: int
    usual: float

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Shifts":
        slope = derivative(population, recipe)
        slopes = slope(population.means(population.values)[:_MOST_SOURCES])
        points = slopes.shape[1]
        lags = min(max(round(recipe.shift_reach * points), recipe.least_shift_reach), points // 4)
        gains = _gains(slopes, slopes, lags)[np.triu_indices(len(slopes), 1)]
        return cls(slope, lags, float(np.quantile(gains, _USUAL_QUANTILE)))

    def applied(
        self, verdict: Verdict, known: Located, trace: Located, pairs: Pairs, recipe: Recipe
    ) -> Verdict:
        """What is left of support for different sources."""
        if not (against := verdict.log10_bf < 0).any():
            return verdict
        gains = _gains(self.slope(known.values), self.slope(trace.values), self.lags)[
            pairs.first, pairs.second
        ]
        doubt = against * np.interp(gains - self.usual, [recipe.shift_start, recipe.shift_end], [0, 1])
        told = (doubt == 1) | (-doubt * verdict.log10_bf >= recipe.least_mentioned)
        return verdict._replace(
            log10_bf=np.where(doubt < 1, (1 - doubt) * verdict.log10_bf, np.nan),
            reason=np.where(told, SHIFTED, verdict.reason),
        )


def _gains(first: np.ndarray, second: np.ndarray, lags: int) -> np.ndarray:
    in_place, at_best = (1 - np.tanh(BestShift(reach)(first, second)) + _LEAST_MISFIT for reach in (0, lags))
    return np.log(in_place / at_best)
