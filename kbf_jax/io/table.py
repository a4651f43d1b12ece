"""A rectangle of cells that can be read as text or as numbers, and that knows where each cell came from."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import numerals
from kbf_jax.io.names import HEAD, as_text, fold, is_numeral
from kbf_jax.io.non_detects import is_missing, is_non_detect, limits_or_none, states_a_limit, without_marks
from kbf_jax.io.numerals import SEPARATOR

_FEW_ROWS = 32
_ANNOTATED = re.compile(r"[-+]?[\d.,]+ ?(%|pp[mb]|(±|\+/-|\().*)")


@dataclass(frozen=True, eq=False)
class Table(ABC):
    """Cells under an optional header.

    Attributes:
        name: the file, or the table's role, as messages give it.
        header: the columns' names; empty where there is no header.
        lines: each row's number as its user sees it, counted from 1.
        width: the number of columns.
        about: the lines of text above and below the cells.
    """

    name: str
    header: Sequence[str]
    lines: Sequence[int]
    width: int
    about: Sequence[str] = field(default=(), kw_only=True)

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def row(self, i: int) -> list[str]:
        """The text of a row."""

    @abstractmethod
    def text(self, j: int) -> list[str]:
        """The text of a column."""

    @abstractmethod
    def take(self, rows: Sequence[int]) -> Self:
        """The table with only the numbered rows."""

    @abstractmethod
    def parse(self, columns: Sequence[int], limits: bool = False) -> np.ndarray:
        """(n, len(columns)) float64, with NaN where a cell is no number. With `limits`, <0.05 is one."""

    def head_by_column(self, width: int | None = None) -> list[list[str]]:
        """The text of the first rows, which is enough to tell an axis."""
        rows = [self.row(i)[:width] for i in range(min(len(self), HEAD))]
        return [list(column) for column in zip(*rows, strict=True)]

    def is_empty(self, j: int) -> bool:
        """Whether a column has no name and no content."""
        return not ((self.header and self.header[j]) or self._first_row[j] or any(self.text(j)))

    @cached_property
    def _first_row(self) -> list[str]:
        return self.row(0)

    def column(self, j: int) -> Sequence[object] | np.ndarray:
        """A column as it was given."""
        return self.text(j)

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
        return np.array(cells, dtype=object)

    def numbers(self, columns: Sequence[int], gaps: bool = False) -> np.ndarray:
        """(n, len(columns)) float64. Every cell is finite, unless `gaps` allows missing and infinite ones."""
        values = self.parse(columns)
        if not (gaps and self.is_numeric(columns)):
            for i, k, cell in self._cells(np.isnan(values) if gaps else ~np.isfinite(values), columns):
                if not (gaps and is_missing(cell)):
                    raise InputError(self._fault(i, columns[k], values[:, k]))
        return values

    def measurements(self, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray | None]:
        """Values and limits, as `Objects` has them. A cell is a finite number, a non-detect, or missing."""
        plain = self.parse(columns)
        faulty = np.isinf(plain) if self.is_numeric(columns) else ~np.isfinite(plain)
        if not faulty.any():
            return plain, None
        stated, limits = np.zeros(plain.shape, bool), np.full(plain.shape, np.nan)
        for i, k, cell in self._cells(faulty, columns):
            if not is_missing(cell):
                if not is_non_detect(cell):
                    raise InputError(self._fault(i, columns[k], plain[:, k]))
                stated[i, k], limits[i, k] = states_a_limit(cell), np.inf
            if self.ends_before(i, columns[k]):
                raise InputError(
                    f"{self.where(i, columns[k])}: the row ends before this column, so the file may be cut short "
                    "or a cell may have slipped. Give every row all its cells, even if they are empty."
                )
        if not stated.any():
            return plain, limits_or_none(limits)
        values = self.parse(columns, limits=True)  # the limits may settle the decimal mark
        for i, k, _ in self._cells(stated & np.isnan(values), columns):
            raise InputError(self._fault(i, columns[k], plain[:, k]))
        return np.where(faulty, np.nan, values), np.where(stated, values, limits)

    def _cells(self, chosen: np.ndarray, columns: Sequence[int]) -> Iterator[tuple[int, int, str]]:
        for i in np.flatnonzero(chosen.any(axis=1)).tolist():
            cells = self.row(i)
            yield from ((i, k, cells[columns[k]]) for k in np.flatnonzero(chosen[i]).tolist())

    def is_numeric(self, columns: Sequence[int]) -> bool:
        """Whether the columns can hold no text, so that every NaN in them is a gap."""
        return False

    def ends_before(self, i: int, j: int) -> bool:
        """Whether a row has no cell in a column, not even an empty one."""
        return False

    def _fault(self, i: int, j: int, column: np.ndarray) -> str:
        cell, exclude = self.row(i)[j], f"--exclude {self.title(j)!r}"
        fix = f"Give it a value, remove the row, or leave the column out with {exclude}."
        if is_missing(cell):
            return f"{self.where(i, j)}: the value is missing. {fix}"
        if np.isinf(column[i]):
            return f"{self.where(i, j)}: {cell!r} is infinite. {fix}"
        if is_numeral(without_marks(cell)) and np.isnan(self.parse([j], limits=True)[i, 0]):
            fix = "Write the numbers of a file in plain digits, all with the same decimal mark."
        elif is_non_detect(cell):
            fix = f"Only a Bayes factor can weigh a non-detect. {fix}"
        elif cell.startswith("#"):
            fix = f"It is a spreadsheet's error. {fix}"
        elif _ANNOTATED.fullmatch(cell):
            fix = "Write the number alone, without its unit or its error."
        elif np.isnan(column).all():
            is_long = len(set(self.text(j))) < len(self)
            turn = "the table is long: give each feature a column" if is_long else "give --layout columns"
            fix = (
                f"If the column names the features, {turn}. If it names the sources, give "
                f"--source-column {self.title(j)!r}. Otherwise leave it out with {exclude}."
            )
        return f"{self.where(i, j)}: {cell[:60]!r} is not a number. {fix}"


@dataclass(frozen=True, eq=False)
class TextTable(Table):
    """The cells of a text file or a sheet.

    Attributes:
        rows: each row's cells, joined by `joiner`. A row may end early.
        semicolons: whether semicolons separated the cells, as they do where commas mark decimals.
        decimal: the --decimal option.
        typed: a text file's first lines as they stand in it, since names may be spaced unlike the numbers.
    """

    rows: Sequence[str] = field(repr=False)
    joiner: str = SEPARATOR
    semicolons: bool = False
    decimal: str = "auto"
    typed: Sequence[str] = field(default=(), repr=False)

    def row(self, i: int) -> list[str]:
        cells = [cell.strip() for cell in self.rows[i].split(self.joiner)]
        return (cells + [""] * (self.width - len(cells)))[: self.width]

    def text(self, j: int) -> list[str]:
        if j not in self._texts:
            split = (row.split(self.joiner, j + 1) for row in self.rows)
            self._texts[j] = [cells[j].strip() if j < len(cells) else "" for cells in split]
        return self._texts[j]

    @cached_property
    def _texts(self) -> dict[int, list[str]]:
        return {}

    def extent(self, i: int) -> int:
        """The number of cells in a row, up to the last that holds anything."""
        return self.rows[i].rstrip(self.joiner + " \t\u00a0").count(self.joiner) + 1

    def ends_before(self, i: int, j: int) -> bool:
        return self.rows[i].count(self.joiner) < j

    def line(self, i: int) -> str:
        """A row as one text."""
        return " ".join(self.rows[i].replace(self.joiner, " ").split())

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, rows=[self.rows[i] for i in rows], lines=[self.lines[i] for i in rows])

    def skip(self, count: int) -> Self:
        """The table without its first rows."""
        return replace(self, rows=self.rows[count:], lines=self.lines[count:])

    def parse(self, columns: Sequence[int], limits: bool = False) -> np.ndarray:
        rows = [without_marks(row) for row in self.rows] if limits else self.rows
        if not self.semicolons:
            with suppress(ValueError):  # plain numbers, read in C to the same values as below
                return np.loadtxt(rows, delimiter=self.joiner, usecols=columns, comments=None, ndmin=2)
        padding = self.joiner * self.width
        split = ((row + padding).split(self.joiner, self.width) for row in rows)
        rows = [SEPARATOR.join([cells[j] for j in columns]) for cells in split]
        mark = self._decimal_mark(rows, columns)
        values = np.empty((len(rows), len(columns)))
        for i, row in enumerate(rows):
            values[i] = numerals.parse_row(row, mark)
        return values

    def _decimal_mark(self, rows: Sequence[str], columns: Sequence[int]) -> str:
        usual, unusual = ",." if self.semicolons else ".,"
        for mark in (usual, unusual):
            cells = (cell for _, cell in numerals.marked_cells(rows, mark) if is_numeral(cell))
            if any(numerals.proves(cell, mark) for cell in cells):
                return mark
        doubt = next((found for found in numerals.marked_cells(rows, unusual) if is_numeral(found[1])), None)
        if doubt is None:
            return usual
        if self.decimal != "auto":
            return "." if self.decimal == "point" else ","
        if unusual == "." and all(row.count(".") == len(columns) for row in rows):
            return "."  # three decimals throughout
        i, cell = doubt
        j = next(j for j in columns if self.row(i)[j] == cell)
        raise InputError(
            f"{self.where(i, j)}: the {unusual!r} in {cell!r} may mark decimals or thousands. "
            "Name the decimal mark with --decimal point or --decimal comma."
        )


@dataclass(frozen=True, eq=False)
class FrameTable(Table):
    """The cells of a data frame or an array."""

    frame: pd.DataFrame = field(repr=False)

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame, named: bool = True) -> FrameTable:
        """Wrap a frame; without `named`, its column labels mean nothing."""
        header = [as_text(column) for column in frame.columns.tolist()] if named else []
        return cls(name, header, range(1, len(frame) + 1), frame.shape[1], frame)

    def row(self, i: int) -> list[str]:
        return _texts(self.frame.iloc[i])

    def text(self, j: int) -> list[str]:
        return _texts(self.frame.iloc[:, j])

    def column(self, j: int) -> np.ndarray:
        return self.frame.iloc[:, j].to_numpy()

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, frame=self.frame.iloc[list(rows)], lines=[self.lines[i] for i in rows])

    def is_numeric(self, columns: Sequence[int]) -> bool:
        kinds = [dtype.kind for dtype in self.frame.dtypes.tolist()]
        return all(kinds[j] in "biuf" for j in columns)

    def parse(self, columns: Sequence[int], limits: bool = False) -> np.ndarray:
        numeric = self.is_numeric(columns)
        # Picking thousands of columns takes longer than boxing a few rows.
        if numeric and len(self) < _FEW_ROWS:
            boxed = self.frame.to_numpy(object, copy=True, na_value=np.nan)
            return boxed[:, columns].astype(float, order="C")
        frame = self.frame.iloc[:, list(columns)]
        if numeric:
            return np.ascontiguousarray(frame.to_numpy(dtype=float, na_value=np.nan))
        frame = frame.astype(object).map(lambda cell: int(cell) if isinstance(cell, bool) else cell)
        rows = [SEPARATOR.join(_texts(row)) for _, row in frame.iterrows()]
        header = [self.title(j) for j in columns]
        return TextTable(self.name, header, self.lines, len(columns), rows).parse(range(len(columns)), limits)


def _texts(cells: pd.Series) -> list[str]:
    return ["" if gone else as_text(cell) for cell, gone in zip(cells, cells.isna(), strict=True)]
