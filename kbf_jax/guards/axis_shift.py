"""How much of two spectra's difference a shift along the axis explains, as with a badly calibrated instrument."""

from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Transform, UnitLength, derivative
from kbf_jax.recipe import Recipe

_LEAST_MISFIT = 1e-4  # keeps the logarithm finite
_PAIRS_AT_A_TIME = 64
_QUICK_LENGTH = 128  # Fourier transforms are quick for its multiples


@dataclass(frozen=True, eq=False)
class AxisShift:
    """The misfit of two slopes is 1 - correlation. A pair's gain is the log of its least misfit within the shifts
    that the population's true matches show, over its least misfit at any shift.

    Attributes:
        lags, longest: how many points those two reach.
        usual: about the most that two of the population's sources gain.
    """

    slope: Transform
    lags: int
    longest: int
    usual: float

    @classmethod
    def of(cls, population: Objects, lags: int, recipe: Recipe) -> "AxisShift":
        slope, means = derivative(population, recipe), population.means(population.values)
        shift = cls(slope, lags, max(int(recipe.longest_slide * slope(means[:1]).shape[1]), lags), 0.0)
        pairs = np.random.default_rng(0).permutation(np.transpose(np.triu_indices(len(means), 1)))
        gains = shift.gains(means, means, *pairs[: recipe.sample_size].T)
        return replace(shift, usual=float(np.quantile(gains, 1 - recipe.accident)))

    def gains(
        self, known: np.ndarray, trace: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        """(P,) for pairs of spectra, beyond the usual."""
        shifts, gains = np.arange(-self.longest, self.longest + 1), np.empty(len(first))
        (one, one_lengths), (other, other_lengths) = (
            self._prepared(known, shifts),
            self._prepared(trace, -shifts),
        )
        other, validated = other.conj(), slice(self.longest - self.lags, self.longest + self.lags + 1)
        for start in range(0, len(first), _PAIRS_AT_A_TIME):
            part = slice(start, start + _PAIRS_AT_A_TIME)
            i, j = first[part], second[part]
            correlations = np.fft.irfft(one[i] * other[j]).take(shifts, axis=1) / (
                one_lengths[i] * other_lengths[j]
            )
            within, anywhere = (
                np.maximum(1 - each.max(1), 0) + _LEAST_MISFIT
                for each in (correlations[:, validated], correlations)
            )
            gains[part] = np.log(within / anywhere)
        return gains - self.usual

    def _prepared(self, spectra: np.ndarray, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes' Fourier transforms, and the length of the part of each that overlaps at each shift."""
        slopes = self.slope(spectra)
        slopes, points = UnitLength()(slopes - slopes.mean(1, keepdims=True)), slopes.shape[1]
        squares = np.pad(np.cumsum(slopes**2, axis=1), ((0, 0), (1, 0)))
        overlap = squares[:, points + np.minimum(shifts, 0)] - squares[:, np.maximum(shifts, 0)]
        length = -(-(points + self.longest) // _QUICK_LENGTH) * _QUICK_LENGTH
        return np.fft.rfft(slopes, length), np.sqrt(np.maximum(overlap, _LEAST_MISFIT))
