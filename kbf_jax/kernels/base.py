"""What every kernel is, and their sums and products."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects


class Scorer(NamedTuple):
    """A kernel with its settings fixed. Objects are prepared once, each on its own, and then scored."""

    prepare: Callable[[np.ndarray], np.ndarray]  # (n, p) values to (n, q) rows
    matrix: Callable[[np.ndarray, np.ndarray], np.ndarray]  # (n, q) and (m, q) rows to (n, m) scores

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
        """The same as `fit`, but done once however many methods ask."""
        return reference.remember(self, "scorer", lambda: self.fit(reference))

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
class Combination(Kernel):
    """The sum or the product of a kernel and another kernel or a number."""

    sign: str
    left: Kernel
    right: Kernel | float

    def fit(self, reference: Objects) -> Scorer:
        combine = np.add if self.sign == "+" else np.multiply
        left, other = self.left.fit(reference), self.right
        if not isinstance(other, Kernel):
            return Scorer(left.prepare, lambda a, b: combine(left.matrix(a, b), other))
        right, cut = other.fit(reference), left.prepare(reference.values[:1]).shape[1]
        return Scorer(
            lambda values: np.hstack([left.prepare(values), right.prepare(values)]),
            lambda a, b: combine(left.matrix(a[:, :cut], b[:, :cut]), right.matrix(a[:, cut:], b[:, cut:])),
        )

    @property
    def opaque(self) -> bool:
        return self.left.opaque or (isinstance(self.right, Kernel) and self.right.opaque)

    def __repr__(self) -> str:
        return f"({self.left!r} {self.sign} {self.right!r})"
