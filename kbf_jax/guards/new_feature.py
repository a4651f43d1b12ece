"""A feature that never varies in the population, and so is not weighed, but in which the two sets differ."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.guards.geometry import Located
from kbf_jax.objects import Objects
from kbf_jax.schema import varying

NEW_FEATURE = (
    "The two sets differ in a feature that is constant in the population, which cannot say what that means."
)

_ROUNDING = 1e-6  # relative to the constant


@dataclass(frozen=True, eq=False)
class NewFeatures:
    """Counts such features. One in which both sets depart from the constant counts as far as they disagree."""

    constant: np.ndarray  # (p,) a mask
    values: np.ndarray  # the constants

    @classmethod
    def of(cls, population: Objects) -> "NewFeatures":
        constant = ~varying(population.values)
        return cls(constant, population.values[0, constant])

    def __call__(self, known: Located, trace: Located, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(P,) one more than the count, since limits are set on a measure's logarithm."""
        known_departs, trace_departs = (
            sets.values[:, self.constant] - self.values for sets in (known, trace)
        )
        count = np.ones(len(first))
        for j in np.flatnonzero(known_departs.any(0) | trace_departs.any(0)):
            a, b = known_departs[first, j], trace_departs[second, j]
            count += np.abs(a - b) / (np.abs(a) + np.abs(b) + _ROUNDING * np.abs(self.values[j]) + 1e-300)
        return count
