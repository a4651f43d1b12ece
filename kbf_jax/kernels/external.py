"""Scores that come from outside: a user's function, or a matcher's matrix."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import RLock

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Kernel, Scorer
from kbf_jax.objects import Objects

_ONE_AT_A_TIME = RLock()  # a user's function need not be safe to call from two threads


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Looks scores up in `Objects.scores`. A missing score, as on the diagonal, is NaN."""

    def fit(self, reference: Objects) -> Scorer:
        scores = reference.scores
        if scores is None:
            raise InputError(
                "The precomputed kernel needs a score matrix: pass --scores, or scores= in Python."
            )
        return Scorer(
            lambda values: values, lambda a, b: scores[np.ix_(a[:, 0].astype(int), b[:, 0].astype(int))]
        )


@dataclass(frozen=True)
class Function(Kernel):
    """Any symmetric function of two feature vectors that returns a number.

    It is called once for each pair of distinct vectors that is needed, however many fits use the pair.
    """

    function: Callable[[np.ndarray, np.ndarray], float]
    _memo: dict[bytes, dict[bytes, float]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def fit(self, reference: Objects) -> Scorer:
        for x, y in zip(reference.values[:5], reference.values[:-6:-1], strict=True):
            if not np.isclose(self._call(x, y), self._call(y, x), rtol=1e-6, atol=0, equal_nan=True):
                raise InputError("The kernel function must be symmetric, but f(x, y) differs from f(y, x).")
        return Scorer(lambda values: values, self._matrix)

    @property
    def opaque(self) -> bool:
        return True

    def _matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        columns = [(y, key := y.tobytes(), self._memo.setdefault(key, {})) for y in b]
        result = np.empty((len(a), len(b)))
        for x, row in zip(a, result, strict=True):
            known = self._memo.setdefault(own := x.tobytes(), {})
            for y, key, known_to_y in columns:
                if key not in known:
                    known[key] = known_to_y[own] = self._call(x, y)
            row[:] = [known[key] for _, key, _ in columns]
        return result

    def _call(self, x: np.ndarray, y: np.ndarray) -> float:
        # An object's score with itself may be infinite, and is never used.
        with _ONE_AT_A_TIME, np.errstate(all="ignore"):
            score = np.asarray(self.function(x.copy(), y.copy()), float)
        if score.size != 1:
            raise InputError("The kernel function must take two feature vectors and return one number.")
        return score.item() if np.isfinite(score).all() else np.nan

    def __repr__(self) -> str:
        return f"Function({getattr(self.function, '__qualname__', type(self.function).__name__)})"
