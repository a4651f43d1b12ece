"""The one form in which every method receives its data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

_NEIGHBOURS = 10  # an object is paired with this many later ones of its source
_BY_ROW = ("values", "labels", "sessions", "conditions", "fragments", "limits", "relevant")


class Units(NamedTuple):
    """Of a spectrum's axis and of its values, where its file or its user stated them."""

    axis: str | None = None
    values: str | None = None
    from_transmittance: bool = False  # whether the values were converted when they were read
    like_absorbance: bool = False  # whether their peaks rise from a low baseline, whatever was stated


UNSTATED = Units()


class Block(NamedTuple):
    """A run of columns that is one layer or technique. Its fields are those of `Objects`."""

    name: str
    width: int
    features: tuple[str, ...] = ()
    axis: np.ndarray | None = None
    kind: str | None = None
    units: Units = UNSTATED


@dataclass(frozen=True, eq=False)
class Objects:
    """Measured objects, one a row in the order of measurement, each labelled with its source or set.

    Attributes:
        values: (n, p) float64 features, NaN where a cell holds no number. With `scores`, (n, 1) integer positions
            in that matrix.
        labels: (n,) strings.
        features: the p column names; empty where the columns have none.
        axis: (p,) increasing wavenumbers or wavelengths, where the columns are named by them.
        scores: a symmetric precomputed score matrix, shared by all the tables of a run. Its diagonal
            may be NaN.
        kind: `features`, `spectrum` or `scores`, once that has been decided; see `kbf_jax.schema`.
        sessions: (n,) strings, where the table says which rows were measured together.
        conditions: (n,) strings, where it says in which way each row was measured.
        fragments: (n,) strings, where it says which rows are repeat readings of one piece.
        limits: (n, p), where there are non-detects: the limit that each lies below, or infinity if none is
            stated. Every other cell is NaN.
        relevant: (n,) where only a subgroup of a population says what is rare, whether each row belongs to it.
        blocks: where the columns fall into layers or techniques, those in their order.
        units: of a spectrum.
    """

    values: np.ndarray
    labels: np.ndarray
    features: tuple[str, ...] = ()
    axis: np.ndarray | None = None
    scores: np.ndarray | None = None
    kind: str | None = None
    sessions: np.ndarray | None = None
    conditions: np.ndarray | None = None
    fragments: np.ndarray | None = None
    limits: np.ndarray | None = None
    relevant: np.ndarray | None = None
    blocks: tuple[Block, ...] = ()
    units: Units = UNSTATED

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
        return [str(label) for label in self.labels[self.leading].tolist()]

    @cached_property
    def leading(self) -> np.ndarray:
        """(r,) the number of each source's first row."""
        return self._by_source[np.cumsum(self.sizes) - self.sizes]

    @property
    def relevant_sources(self) -> np.ndarray:
        """(r,) whether each source has a say in what is rare."""
        return np.ones(len(self.sizes), bool) if self.relevant is None else self.relevant[self.leading]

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

    @cached_property
    def by_size(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each size n that occurs, the numbers of its S sources and their (S, n) row numbers."""
        starts = np.cumsum(self.sizes) - self.sizes
        sources = {int(size): np.flatnonzero(self.sizes == size) for size in np.unique(self.sizes)}
        return [(own, self._by_source[starts[own, None] + np.arange(n)]) for n, own in sources.items()]

    def reduce(self, how: np.ufunc, rows: np.ndarray) -> np.ndarray:
        """(r, ...) each source's sum, least value or the like, of an array that has a row for each object."""
        result = np.empty((len(self.sizes), *rows.shape[1:]), how.reduce(rows[:1]).dtype)
        for sources, own in self.by_size:
            result[sources] = how.reduce(rows[own], axis=1)
        return result

    def means(self, rows: np.ndarray) -> np.ndarray:
        """(r, ...) each source's mean of such an array."""
        return (self.reduce(np.add, rows).T / self.sizes).T

    def of_subgroup(self, rows: np.ndarray) -> np.ndarray:
        """The rows of such an array that have a say in what is rare."""
        return rows if self.relevant is None else rows[self.relevant]

    def take(self, rows: np.ndarray) -> Objects:
        """The objects picked by row numbers or by a mask."""
        columns = {name: getattr(self, name) for name in _BY_ROW}
        return replace(self, **{name: x[rows] for name, x in columns.items() if x is not None})

    def followed_by(self, other: Objects) -> Objects:
        """These objects and then the others, which have the same columns."""
        columns = {name: (getattr(self, name), getattr(other, name)) for name in _BY_ROW}
        joined: dict[str, Any] = {name: np.concatenate(x) for name, x in columns.items() if x[0] is not None}
        return replace(self, **joined)

    def without(self, sources: np.ndarray) -> Objects:
        """The objects of all but the numbered sources."""
        return self.take(~np.isin(self.source, sources))

    def in_blocks(self) -> list[Objects]:
        """The objects with the columns of each block in turn. Without blocks, all the columns are one."""
        each, start = [], 0
        for _, width, features, axis, kind, units in self.blocks:
            columns, start = slice(start, start + width), start + width
            limits = None if self.limits is None else self.limits[:, columns]
            values = np.ascontiguousarray(self.values[:, columns])
            own = replace(self, values=values, limits=limits, blocks=())
            each.append(replace(own, features=features, axis=axis, kind=kind, units=units))
        return each or [self]

    def with_blocks(self, each: Sequence[Objects]) -> Objects:
        """The same objects with other values, given block by block."""
        if len(each) == 1:
            return replace(self, values=each[0].values, limits=each[0].limits)
        limits = None if each[0].limits is None else np.hstack([np.asarray(block.limits) for block in each])
        return replace(self, values=np.hstack([block.values for block in each]), limits=limits)

    @property
    def measured(self) -> np.ndarray:
        """(n,) whether each object has any value or non-detect."""
        empty = np.isnan(self.values)
        return ~(empty if self.limits is None else empty & np.isnan(self.limits)).all(1)


def numbered(labels: np.ndarray) -> np.ndarray:
    """(n,) a number for each distinct label, in order of first appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
