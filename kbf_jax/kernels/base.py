"""What every kernel is, and their sums and products."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.batching import namespace
from kbf_jax.errors import InputError
from kbf_jax.objects import Objects

Matrix = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Scorer(NamedTuple):
    """A kernel with its settings fixed. Objects are prepared once, each on its own, and then scored.

    The package's own kernels give two records here, so that a system can store them. Both are pure functions on the
    array API: NumPy's arrays give NumPy's, and with JAX's as values or as settings, `jax.grad` and `vmap` pass through.
    """

    prepare: Callable[[np.ndarray], np.ndarray]  # (n, p) values to (n, q) rows
    matrix: Matrix  # (n, q) and (m, q) rows to (n, m) scores

    def __call__(self, first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
        """The scores of every row of values in `first` with every row in `second`, by default `first`."""
        rows = self.prepare(first)
        return self.matrix(rows, rows if second is None else self.prepare(second))


class Kernel(ABC):
    """A symmetric score for two objects. It need not be positive definite, and may rise or fall with likeness.

    Kernels combine with `+` and `*`, with each other and with numbers.
    """

    @abstractmethod
    def fit(self, reference: Objects) -> Scorer:
        """Choose whatever was left open, such as a bandwidth, from the reference objects alone."""

    def fitted(self, reference: Objects) -> Scorer:
        """What the methods call: `fit`, with results in NumPy whatever arrays a user's code returns."""
        scorer = self.fit(reference)
        return Scorer(_InNumpy(scorer.prepare), _InNumpy(scorer.matrix)) if self.opaque else scorer

    def for_population(self, population: Objects) -> Kernel:
        """The same kernel, ready to be fitted on many parts of one population."""
        return self

    @property
    def opaque(self) -> bool:
        """Whether it rests on something of the user's, which may need every feature in its place."""
        return not type(self).__module__.startswith("kbf_jax.")

    def __add__(self, other: Kernel | float) -> Kernel:
        return Combination("+", self, other)

    def __mul__(self, other: Kernel | float) -> Kernel:
        return Combination("*", self, other)

    __radd__, __rmul__ = __add__, __mul__


@dataclass(frozen=True)
class _InNumpy:
    function: Callable[..., np.ndarray]

    def __call__(self, *arrays: np.ndarray) -> np.ndarray:
        return np.array(self.function(*arrays), float)


@dataclass(frozen=True)
class Combination(Kernel):
    """The sum or the product of a kernel and another kernel or a number."""

    sign: str
    left: Kernel
    right: Kernel | float

    def fit(self, reference: Objects) -> Scorer:
        left = self.left.fitted(reference)
        if not isinstance(self.right, Kernel):
            return Scorer(left.prepare, CombinedScores(self.sign, left.matrix, self.right, None))
        right, cut = self.right.fitted(reference), left.prepare(reference.values[:1]).shape[1]
        return Scorer(
            SideBySide(left.prepare, right.prepare), CombinedScores(self.sign, left.matrix, right.matrix, cut)
        )

    def for_population(self, population: Objects) -> Kernel:
        right = self.right.for_population(population) if isinstance(self.right, Kernel) else self.right
        return Combination(self.sign, self.left.for_population(population), right)

    @property
    def opaque(self) -> bool:
        return self.left.opaque or (isinstance(self.right, Kernel) and self.right.opaque)

    def __repr__(self) -> str:
        return f"({self.left!r} {self.sign} {self.right!r})"


@dataclass(frozen=True)
class SideBySide:
    """Two kernels' prepared rows, as one."""

    left: Callable[[np.ndarray], np.ndarray]
    right: Callable[[np.ndarray], np.ndarray]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        left, right = self.left(values), self.right(values)
        return namespace(left, right).hstack([left, right])


@dataclass(frozen=True)
class CombinedScores:
    """The first `cut` columns of the rows are the left kernel's, and the rest the right one's."""

    sign: str
    left: Matrix
    right: Matrix | float
    cut: int | None

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        left = self.left(a[:, : self.cut], b[:, : self.cut])
        right = self.right(a[:, self.cut :], b[:, self.cut :]) if callable(self.right) else self.right
        return left + right if self.sign == "+" else left * right


def finite(scores: np.ndarray) -> np.ndarray:
    """The scores, or an error if one is not a number."""
    if not np.isfinite(scores).all():
        raise InputError(
            "The kernel gave an infinite or missing score for two objects. Identical objects, perhaps?"
        )
    return scores


def scores_against(
    matrix: Matrix, objects: np.ndarray, reference: np.ndarray, stand_in: np.ndarray | float
) -> np.ndarray:
    """(n, m) finite scores of prepared rows. An object of the reference has no score with itself, but `stand_in`."""
    scores = matrix(objects, reference)
    rows, columns = np.nonzero(~np.isfinite(scores))
    itself = (objects[rows] == reference[columns]).all(1)
    scores[rows[itself], columns[itself]] = np.broadcast_to(stand_in, len(reference))[columns[itself]]
    return finite(scores)
