"""A rectangle of cells that can be read as text or as numbers, and that knows where each cell came from."""

from __future__ import annotations

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.cells import SEPARATOR, as_text, parse_row
from kbf_jax.io.names import fold

T = TypeVar("T")

_FEW_ROWS = 32


@dataclass(frozen=True, eq=False)
class Table(ABC):
    """Cells under an optional header.

    Attributes:
        name: the file, or the table's role, as messages give it.
        header: the columns' names; empty where there is no header.
        lines: each row's number as its user sees it, counted from 1.
        about: the lines of text above and below the cells.
        units: the cells of a row of units.
        mark: the decimal mark of numbers that are written as text.
    """

    name: str
    header: Sequence[str]
    lines: Sequence[int]
    width: int
    about: Sequence[str] = field(default=(), kw_only=True)
    units: Sequence[str] = field(default=(), kw_only=True)
    mark: str = field(default=".", kw_only=True)
    _texts: dict[int, list[str]] = field(default_factory=dict, kw_only=True, repr=False)
    _parsed: dict[int, tuple[np.ndarray, int]] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def cells(self, i: int) -> list[str]:
        """The text of a row, as far as it goes."""

    @abstractmethod
    def take(self, rows: Sequence[int]) -> Self:
        """The table with only the numbered rows."""

    @abstractmethod
    def containing(self, text: str) -> Iterator[tuple[int, str]]:
        """The column and content of each cell of text that holds it."""

    @abstractmethod
    def _parse(self, columns: Sequence[int]) -> np.ndarray: ...

    @abstractmethod
    def _text(self, j: int) -> list[str]: ...

    def text(self, j: int) -> list[str]:
        """The text of a column."""
        if j not in self._texts:
            self._texts[j] = self._text(j)
        return self._texts[j]

    def parse(self, columns: Sequence[int]) -> np.ndarray:
        """(n, len(columns)) float64, with NaN where a cell is no number. What was parsed together is kept."""
        found = [self._parsed.get(j) for j in columns]
        if found and (first := found[0]) and all(each and each[0] is first[0] for each in found):
            places = [each[1] for each in found if each]
            return first[0] if places == [*range(first[0].shape[1])] else first[0].take(places, axis=1)
        values = self._parse(columns) if columns else np.empty((len(self), 0))
        self._parsed.update({j: (values, k) for k, j in enumerate(columns)})
        return values

    @cached_property
    def typed_columns(self) -> frozenset[int]:
        """Those that can hold only numbers, so that every NaN in them is a gap."""
        return frozenset()

    def row(self, i: int) -> list[str]:
        """The text of a row, with a cell for each column."""
        cells = self.cells(i)
        return cells[: self.width] + [""] * (self.width - len(cells))

    def extent(self, i: int) -> int:
        """The number of cells in a row, up to the last that holds anything."""
        cells = self.cells(i)
        return next((j for j in range(len(cells), 0, -1) if cells[j - 1]), 0)

    def line(self, i: int) -> str:
        """A row as one text."""
        return " ".join(" ".join(self.cells(i)).split())

    def title(self, j: int) -> str:
        """A column's name or, without one, its number."""
        return (self.header[j] if self.header else "") or str(j + 1)

    def find(self, name: str) -> list[int]:
        """The columns of that name. Case counts only where it tells two columns apart."""
        alike = self._by_name.get(fold(name), [])
        return [j for j in alike if self.title(j) == name] or alike

    def find_all(self, names: Iterable[str]) -> set[int]:
        return {j for name in names for j in self.find(name)}

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for j in range(self.width):
            columns.setdefault(fold(self.title(j)), []).append(j)
        return columns

    def where(self, i: int, j: int) -> str:
        """A cell's place, to begin a message."""
        column = repr(self.header[j]) if self.header and self.header[j] else j + 1
        return f"{self.name}, row {self.lines[i]}, column {column}"

    def labels(self, j: int) -> np.ndarray:
        """A column of names, none of which may be empty."""
        cells = self.text(j)
        if "" in cells:
            raise InputError(f"{self.where(cells.index(''), j)}: the name is missing. Every row needs one.")
        is_plain = "".join(cells).isascii()
        return np.array(cells if is_plain else [unicodedata.normalize("NFC", cell) for cell in cells], object)


@dataclass(frozen=True, eq=False)
class TextTable(Table):
    """The cells of a text file: each row's, joined by `joiner`. A row may end early."""

    rows: Sequence[str] = field(repr=False)
    joiner: str = SEPARATOR

    def cells(self, i: int) -> list[str]:
        return [cell.strip() for cell in self.rows[i].split(self.joiner)]

    def extent(self, i: int) -> int:
        return self.rows[i].rstrip(self.joiner + " \t\u00a0").count(self.joiner) + 1

    def _text(self, j: int) -> list[str]:
        joiner = self.joiner
        with suppress(IndexError):
            return [row.split(joiner, j + 1)[j].strip() for row in self.rows]
        return [self.row(i)[j] for i in range(len(self))]

    def take(self, rows: Sequence[int]) -> Self:
        texts = {j: _picked(text, rows) for j, text in self._texts.items()}
        return replace(self, rows=_picked(self.rows, rows), lines=_picked(self.lines, rows), _texts=texts)

    def containing(self, text: str) -> Iterator[tuple[int, str]]:
        for i in (i for i, row in enumerate(self.rows) if text in row) if text != self.joiner else ():
            yield from ((j, cell) for j, cell in enumerate(self.cells(i)) if text in cell)

    def _parse(self, columns: Sequence[int]) -> np.ndarray:
        rows = self.rows if self.mark == "." else (r.replace(".", "?").replace(",", ".") for r in self.rows)
        with suppress(ValueError):  # plain numbers, read in C to the same values as below
            return np.loadtxt(rows, delimiter=self.joiner, usecols=columns, comments=None, ndmin=2)
        values, padding = np.empty((len(self), len(columns))), self.joiner * self.width
        for i, row in enumerate(self.rows):
            cells = (row + padding).split(self.joiner, self.width)
            values[i] = parse_row(SEPARATOR.join([cells[j] for j in columns]), self.mark)
        return values


@dataclass(frozen=True, eq=False)
class FrameTable(Table):
    """The cells of a sheet, a data frame or an array. Those that are stored as numbers need no decimal mark."""

    frame: pd.DataFrame = field(repr=False)

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame) -> FrameTable:
        """A frame's cells. An index that has a name counts as a column."""
        limits.check_shape(name, *frame.shape)
        levels = [i for i, level in enumerate(frame.index.names) if level is not None and level not in frame]
        frame = frame.reset_index(level=levels) if levels else frame
        header = [as_text(column) for column in frame.columns.tolist()]
        return cls(name, header, range(1, len(frame) + 1), frame.shape[1], frame)

    @classmethod
    def of_array(cls, name: str, values: ArrayLike, vector_is_column: bool = False) -> FrameTable:
        try:
            array = np.asanyarray(values)
        except ValueError:
            raise InputError(f"{name} has rows of different lengths.") from None
        if array.ndim != 2 and not (array.ndim == 1 and vector_is_column):
            raise InputError(
                f"{name} has shape {array.shape}, but needs a row for each object and a column for each feature."
            )
        limits.check_shape(name, len(array), array[:1].size)
        frame = pd.DataFrame(array, copy=False)
        return cls(name, [], range(1, len(frame) + 1), frame.shape[1], frame)

    @cached_property
    def typed_columns(self) -> frozenset[int]:
        return frozenset(j for j, dtype in enumerate(self.frame.dtypes.tolist()) if dtype.kind in "biuf")

    def cells(self, i: int) -> list[str]:
        return [*map(as_text, self.frame.iloc[i].tolist())]

    def _text(self, j: int) -> list[str]:
        return [*map(as_text, self.frame.iloc[:, j].tolist())]

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, frame=self.frame.iloc[list(rows)], lines=_picked(self.lines, rows), _texts={})

    def containing(self, text: str) -> Iterator[tuple[int, str]]:
        for j in sorted(set(range(self.width)) - self.typed_columns):
            cells = self.frame.iloc[:, j].tolist()
            yield from ((j, cell.strip()) for cell in cells if isinstance(cell, str) and text in cell)

    def _parse(self, columns: Sequence[int]) -> np.ndarray:
        if self.typed_columns.issuperset(columns):
            if len(self) < _FEW_ROWS:  # picking thousands of columns takes longer than boxing a few rows
                boxed = self.frame.to_numpy(object, copy=True, na_value=np.nan)
                return boxed[:, columns].astype(float, order="C")
            return np.ascontiguousarray(self.frame.iloc[:, list(columns)].to_numpy(float, na_value=np.nan))
        cells, numbers = self.frame.to_numpy(object)[:, columns], (float, int, np.floating, np.integer)
        is_number = np.vectorize(lambda cell: isinstance(cell, numbers), [bool])(cells)
        values = np.where(is_number, cells, np.nan).astype(float, order="C")
        values[~is_number] = parse_row(SEPARATOR.join(map(as_text, cells[~is_number])), self.mark)
        return values


def _picked(items: Sequence[T], rows: Sequence[int]) -> list[T]:
    return (
        [*items[rows.start : rows.stop : rows.step]] if isinstance(rows, range) else [items[i] for i in rows]
    )
