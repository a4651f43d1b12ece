"""The check for a set that is unlike every class, which probabilities that add up to 1 cannot show."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import t as student

from kbf_jax.kernels import Distance, Kernel
from kbf_jax.kernels.base import finite
from kbf_jax.objects import Objects
from kbf_jax.schema import SPECTRUM, kind_of

_FALSE_FLAGS = 0.01


class Novelty:
    """An object's gap from a class is its mean score with the controls, less theirs with each other.

    A set's novelty is its mean gap from the class that it is most like, over the gap that 1% of held-out
    controls would pass. A kernel that tells the classes apart may saturate, or be blind to what none of them
    shows, so where there are features a plain distance is checked too.
    """

    def __init__(self, controls: Objects, kernel: Kernel, folds: Sequence[np.ndarray]) -> None:
        plain = Distance(preprocess="derivative" if kind_of(controls) == SPECTRUM else "none")
        self._checks = []
        for view in [kernel] if controls.scores is not None or kernel.opaque else [kernel, plain]:
            held = [_gaps(leave_out(controls, fold), view)(controls.values[fold]) for fold in folds]
            self._checks.append((_gaps(controls, view), _limit(np.abs(np.vstack(held)).min(1))))

    def __call__(self, sets: Objects) -> np.ndarray:
        """(S,) above 1 for a set that is unlike every class."""
        return np.max([np.abs(sets.means(gaps(sets.values))).min(1) / most for gaps, most in self._checks], 0)


def leave_out(controls: Objects, rows: np.ndarray) -> Objects:
    return controls.take(np.delete(np.arange(len(controls)), rows))


def _gaps(controls: Objects, kernel: Kernel) -> Callable[[np.ndarray], np.ndarray]:
    """The map from n objects' values to their (n, K) gaps."""
    scorer = kernel.fitted(controls)
    rows = scorer.prepare(controls.values)
    blocks = (scorer.matrix(rows[members], rows[members]) for members in controls.rows)
    within = np.array([block[np.triu_indices(len(block), 1)].mean() for block in blocks])
    return lambda values: controls.means(finite(scorer.matrix(rows, scorer.prepare(values)))).T - within


def _limit(gap: np.ndarray) -> float:
    """By the held-out quantile or, where that is wider, as it is for few controls, by normal theory."""
    normal = student.isf(_FALSE_FLAGS / 2, len(gap)) * np.sqrt(np.mean(gap**2))
    return float(max(np.quantile(gap, 1 - _FALSE_FLAGS, method="higher"), normal, 1e-100))
