"""The one form in which every method receives its data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

_NEIGHBOURS = 10  # an object is paired with this many later ones of its source


@dataclass(frozen=True, eq=False)
class Objects:
    """Measured objects, one a row in the order of measurement, each labelled with its source or set.

    Attributes:
        values: (n, p) float64 features. With `scores`, (n, 1) integer positions in that matrix.
        labels: (n,) strings.
        features: the p column names; empty where the columns have none.
        axis: (p,) increasing wavenumbers or wavelengths, where the columns are named by them.
        scores: a symmetric precomputed score matrix, shared by all the tables of a run. Its diagonal
            may be NaN.
        kind: `features`, `spectrum` or `scores`, once that has been decided; see `kbf_jax.schema`.
        sessions: (n,) strings, where the table says which rows were measured together.
        conditions: (n,) strings, where it says in which way each row was measured.
    """

    values: np.ndarray
    labels: np.ndarray
    features: tuple[str, ...] = ()
    axis: np.ndarray | None = None
    scores: np.ndarray | None = None
    kind: str | None = None
    sessions: np.ndarray | None = None
    conditions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def source(self) -> np.ndarray:
        """(n,) each object's source, numbered in order of first appearance."""
        return numbered(self.labels)

    @cached_property
    def sizes(self) -> np.ndarray:
        """(r,) the number of objects of each source."""
        return np.bincount(self.source)

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """The row numbers of each source."""
        return np.split(self._by_source, np.cumsum(self.sizes)[:-1])

    @cached_property
    def _by_source(self) -> np.ndarray:
        return np.argsort(self.source, kind="stable")

    @cached_property
    def names(self) -> list[str]:
        """The label of each source."""
        return [str(self.labels[rows[0]]) for rows in self.rows]

    @cached_property
    def turn(self) -> np.ndarray:
        """(n,) each object's place among those of its source, from 0."""
        place = np.empty(len(self), int)
        place[self._by_source] = np.arange(len(self)) - np.repeat(
            np.cumsum(self.sizes) - self.sizes, self.sizes
        )
        return place

    @cached_property
    def sitting(self) -> np.ndarray:
        """(n,) a number for the objects of one source that share their session and their condition."""
        number = self.source
        for labels in (self.sessions, self.conditions):
            if labels is not None:
                number = numbered(number * len(self) + numbered(labels))
        return number

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers of pairs of objects from one source: all pairs, up to sources of 11 objects."""
        order, gaps = self._by_source, range(1, _NEIGHBOURS + 1)
        first = np.concatenate([order[:-gap] for gap in gaps])
        second = np.concatenate([order[gap:] for gap in gaps])
        same = self.source[first] == self.source[second]
        return first[same], second[same]

    def means(self, rows: np.ndarray) -> np.ndarray:
        """(r, ...) each source's mean of an array that has a row for each object."""
        sums = np.add.reduceat(rows[self._by_source], np.cumsum(self.sizes) - self.sizes)
        return (sums.T / self.sizes).T

    def take(self, rows: np.ndarray) -> Objects:
        """The objects picked by row numbers or by a mask."""
        return replace(
            self,
            values=self.values[rows],
            labels=self.labels[rows],
            sessions=None if self.sessions is None else self.sessions[rows],
            conditions=None if self.conditions is None else self.conditions[rows],
        )

    def without(self, sources: np.ndarray) -> Objects:
        """The objects of all but the numbered sources."""
        return self.take(~np.isin(self.source, sources))


def numbered(labels: np.ndarray) -> np.ndarray:
    """(n,) a number for each distinct label, in order of first appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
