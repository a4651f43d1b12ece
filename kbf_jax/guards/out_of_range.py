"""A set of which most features lie outside the population's whole range, as they do in the wrong units."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.schema import FEATURES, varying

_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Ranges:
    """The least and the greatest value of each feature that varies. Spectra and scores have other checks."""

    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, population: Objects) -> "Ranges":
        columns = np.flatnonzero(varying(population.values) & (population.kind == FEATURES))
        values = population.values[:, columns]
        return cls(columns, values.min(0), values.max(0))

    def __call__(self, means: np.ndarray) -> np.ndarray:
        """(S,) how far outside its range the median feature lies, in ranges.

        A feature that is always positive is also judged by its logarithm, in which 0 is far away.
        """
        if not len(self.columns):
            return np.zeros(len(means))
        plain = means[:, self.columns], self.low, self.high
        logs = (np.log(np.maximum(x, _TINY)) for x in plain)
        return np.median(np.maximum(_outside(*plain), _outside(*logs) * (self.low > 0)), axis=1)


def _outside(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(low - values, values - high), 0) / np.where(high > low, high - low, 1)
