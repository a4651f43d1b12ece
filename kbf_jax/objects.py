"""The one form in which every method receives its data."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Objects:
    """Measured objects, one a row, each labelled with its source or set.

    Attributes:
        values: (n, p) float64 features. With `scores`, (n, 1) integer positions in that matrix.
        labels: (n,) strings.
        features: the p column names; empty where the columns have none.
        axis: (p,) increasing wavenumbers or wavelengths, where the columns are named by them.
        scores: a symmetric precomputed score matrix, shared by all the tables of a run. Its diagonal
            may be NaN.
    """

    values: np.ndarray
    labels: np.ndarray
    features: tuple[str, ...] = ()
    axis: np.ndarray | None = None
    scores: np.ndarray | None = None
    _memory: dict[Hashable, tuple[object, Any, list]] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def source(self) -> np.ndarray:
        """(n,) each object's source, numbered in order of first appearance."""
        _, first, inverse = np.unique(self.labels, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[inverse]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(r,) the number of objects of each source."""
        return np.bincount(self.source)

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """The row numbers of each source."""
        return np.split(np.argsort(self.source, kind="stable"), np.cumsum(self.sizes)[:-1])

    @cached_property
    def names(self) -> list[str]:
        """The label of each source."""
        return [str(self.labels[rows[0]]) for rows in self.rows]

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers of pairs of objects from one source: all pairs, up to sources of 11 objects."""
        order = np.concatenate(self.rows)
        gaps = [(order[:-gap], order[gap:]) for gap in range(1, 11)]
        first, second = (np.concatenate(side) for side in zip(*gaps, strict=True))
        same = self.source[first] == self.source[second]
        return first[same], second[same]

    def remember(self, owner: object, purpose: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, made only once for these objects, this very owner and this purpose."""
        # Holding the owner keeps its id its own. A second thread waits, rather than repeat the work.
        _, lock, made = self._memory.setdefault((id(owner), purpose), (owner, Lock(), []))
        with lock:
            if not made:
                made.append(make())
        return made[0]

    def means(self, rows: np.ndarray) -> np.ndarray:
        """(r, ...) each source's mean of an array that has a row for each object."""
        sums = np.add.reduceat(rows[np.concatenate(self.rows)], np.cumsum(self.sizes) - self.sizes)
        return (sums.T / self.sizes).T

    def take(self, rows: np.ndarray) -> Objects:
        """The objects picked by row numbers or by a mask."""
        return replace(self, values=self.values[rows], labels=self.labels[rows])
