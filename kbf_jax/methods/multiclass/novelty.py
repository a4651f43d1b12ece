"""The check for a set that is unlike every class, which probabilities that add up to 1 cannot show."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from kbf_jax.methods.multiclass.discriminant import Discriminant
from kbf_jax.objects import Objects

_FALSE_FLAGS = 0.025
_STRAY = 6  # robust deviations beyond which a control is a stray, and may not widen the limit
_DEVIATION_PER_MAD = 1.4826
# A trace often drifts from its controls. Where the classes lie far apart that costs nothing to allow: the limit may
# rise to this share of the closest two classes' squared distance, and by this factor at most.
_OF_CLOSEST, _MOST_DRIFT = 1 / 8, 3


class Novelty(NamedTuple):
    """A set's mean squared distance from the nearest class, over that which 2.5% of held-out controls would pass."""

    fit: Discriminant
    limit: float

    @classmethod
    def of(cls, fit: Discriminant, held_out: np.ndarray) -> "Novelty":
        """The limit is their quantile or, where it is wider, as it is for few controls, that of normal theory.

        Args:
            held_out: (H, K) the `distances` of controls, each over the `dimension` of a fit that had not seen it.
        """
        # The cube root of a χ² is nearly normal. Scores that are not positive definite can give less than 0.
        root = np.cbrt(np.maximum(held_out.min(1), 0))
        beyond = root - np.median(root)
        if deviation := _DEVIATION_PER_MAD * np.median(np.abs(beyond)):
            root = root[beyond <= _STRAY * deviation]
        n = len(root)
        normal = root.mean() + stdtrit(n - 1, 1 - _FALSE_FLAGS) * root.std(ddof=1) * np.sqrt(1 + 1 / n)
        limit = max(np.quantile(root, 1 - _FALSE_FLAGS), normal, 1e-30) ** 3
        closest = fit.apart[np.triu_indices(len(fit.apart), 1)].min() / fit.dimension
        return cls(fit, np.clip(_OF_CLOSEST * closest, limit, _MOST_DRIFT * limit))

    def __call__(self, sets: Objects) -> np.ndarray:
        """(S,) above 1 for a set that is unlike every class."""
        nearest = sets.means(self.fit.distances(sets.values)).min(1)
        return np.maximum(nearest, 0) / self.fit.dimension / self.limit
