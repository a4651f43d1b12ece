"""Scores that come from outside: a user's function, or a matcher's matrix."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Kernel, Scorer
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Chain

_TRIED_FOR_SYMMETRY = 5
_MOST_TABLED = 10_000  # objects whose scores with each other are held


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Looks scores up in `Objects.scores`. A missing score, as on the diagonal, is NaN."""

    def fit(self, reference: Objects) -> Scorer:
        if reference.scores is None:
            raise InputError(
                "The precomputed kernel needs a score matrix: pass --scores, or scores= in Python."
            )
        return Scorer(Chain(), Lookup(reference.scores))


@dataclass(frozen=True, eq=False)
class Lookup:
    """The scores of objects whose first column is their position in a matrix."""

    scores: np.ndarray

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.scores[np.ix_(a[:, 0].astype(int), b[:, 0].astype(int))]


@dataclass(frozen=True)
class Function(Kernel):
    """Any symmetric function of two feature vectors that returns a number."""

    function: Callable[[np.ndarray, np.ndarray], float]

    def fit(self, reference: Objects) -> Scorer:
        some = reference.values[:_TRIED_FOR_SYMMETRY]
        for x, y in zip(some, reference.values[::-1], strict=False):
            if not np.isclose(self._call(x, y), self._call(y, x), rtol=1e-6, atol=0, equal_nan=True):
                raise InputError("The kernel function must be symmetric, but f(x, y) differs from f(y, x).")
        return Scorer(Chain(), self.matrix)

    def for_population(self, population: Objects) -> Kernel:
        if len(population) > _MOST_TABLED:
            return self
        position = {row.tobytes(): i for i, row in enumerate(population.values)}
        return _Tabled(self.function, position, self.matrix(population.values, population.values))

    @property
    def opaque(self) -> bool:
        return True

    def matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(n, m) scores. If `a is b`, each pair is scored once."""
        result = np.empty((len(a), len(b)))
        with np.errstate(all="ignore"):  # an object's score with itself may be infinite, and is never used
            for i, x in enumerate(a):
                start = i if a is b else 0
                result[i, start:] = [self._call(x, y) for y in b[start:]]
                if a is b:
                    result[start:, i] = result[i, start:]
        return np.where(np.isfinite(result), result, np.nan)

    def _call(self, x: np.ndarray, y: np.ndarray) -> float:
        score = np.asarray(self.function(x.copy(), y.copy()), float)
        if score.size != 1:
            raise InputError("The kernel function must take two feature vectors and return one number.")
        return score.item()

    def __repr__(self) -> str:
        return f"Function({getattr(self.function, '__qualname__', type(self.function).__name__)})"


@dataclass(frozen=True, eq=False, repr=False)
class _Tabled(Function):
    """A function with its scores of one population's pairs, which every fold needs. It lasts for one fit."""

    position: dict[bytes, int]
    table: np.ndarray

    def matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        rows, columns = (np.array([self.position.get(x.tobytes(), -1) for x in side]) for side in (a, b))
        result = self.table[np.ix_(rows, columns)]
        result[rows < 0] = super().matrix(a[rows < 0], b)
        result[np.ix_(rows >= 0, columns < 0)] = super().matrix(a[rows >= 0], b[columns < 0])
        return result
