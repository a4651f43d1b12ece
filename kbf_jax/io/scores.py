"""Precomputed scores: a square matrix, or a list of pairs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kbf_jax.errors import InputError
from kbf_jax.io import files, limits
from kbf_jax.io.arrays import pick_matrix, read_variables
from kbf_jax.io.header import skip_titles, take_header, trim
from kbf_jax.io.memory import array_table
from kbf_jax.io.names import as_text, is_numeral, listed
from kbf_jax.io.numerals import MISSING
from kbf_jax.io.part import Reading
from kbf_jax.io.table import FrameTable, Table, TextTable
from kbf_jax.objects import Objects

TOLERANCE = 1e-6
"""The two scores of a pair may differ by this share, as they do after single-precision arithmetic."""


@dataclass(frozen=True, eq=False)
class Scores:
    """A symmetric matrix over named objects, with NaN where a pair was not scored."""

    name: str
    objects: Sequence[str]
    matrix: np.ndarray


def read_scores(source: Path | pd.DataFrame | ArrayLike, reading: Reading) -> Scores:
    """Scores from a file, a frame or a square array."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if not isinstance(source, Path):
        return _square(array_table("the scores", source))
    if source.suffix.lower() in files.ARRAYS:
        with files.opening(source):
            matrix = pick_matrix(source, read_variables(source), "scores", reading.options.sheet)
        return _square(array_table(str(source), matrix))
    return _from_cells(files.read_cells(source, "scores", reading.options), reading.notes)


def _from_frame(frame: pd.DataFrame) -> Scores:
    table = FrameTable.of("the scores", frame)
    index = [as_text(name) for name in frame.index]
    if set(index) == set(table.header):
        return _square(table, index)
    if table.width == len(table) + 1 and set(table.text(0)) == set(table.header[1:]):
        return _square(table, table.text(0), first=1)
    if table.width == 3:
        return _pairs(table)
    return _square(table, table.header if isinstance(frame.index, pd.RangeIndex) else index)


def _from_cells(table: TextTable, notes: list[str]) -> Scores:
    titles = 0
    while titles < len(table) - 1 and table.extent(titles) == 1 and _is_word(table.row(titles)[0]):
        titles += 1
    table = skip_titles(table, titles, notes)
    table = trim(table, max(map(table.extent, range(len(table)))))
    top, side = table.row(0), table.text(0)[1:]
    if len(table) > 1 and top[-1] == "" and top[:-1] == side:  # R writes no corner cell
        return _square(replace(table.skip(1), header=["", *side]), side, first=1)
    if len(table) > 2 and set(top[1:]) == set(side) and (not is_numeral(top[0]) or _is_word(top[1])):
        return _square(take_header(table), side, first=1)
    if table.width == 3 and not (len(table) == 3 and top[1:] == side):
        return _pairs(take_header(table) if _is_word(top[2]) else table)
    if len(table) == table.width + 1 and top[0]:
        return _square(take_header(table), top)
    if any(map(_is_word, top[1:])) or (not top[0] and len(set(top)) == len(top) and top[1:] != side):
        return _square(take_header(table), side, first=1)
    return _square(table, table.text(0), first=1) if _is_word(top[0]) else _square(table)


def _is_word(cell: str) -> bool:
    return not is_numeral(cell) and cell.lower() not in MISSING and cell.lower().lstrip("+-") != "inf"


def _square(table: Table, rows: Sequence[str] | None = None, first: int = 0) -> Scores:
    """A matrix that starts in column `first`, whose rows are named by `rows` or else numbered from 0."""
    n = len(table)
    limits.check_scored(table.name, n)
    objects = [str(i) for i in range(n)] if rows is None else list(rows)
    across = list(table.header[first:]) or objects
    for names, what in [(objects, "row"), (across, "column")]:
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{table.name} has more than one {what} for {listed(twice)}.")
    for names, others, what in [(objects, set(across), "column"), (across, set(objects), "row")]:
        if lacking := [name for name in names if name not in others]:
            raise InputError(f"{table.name} is not square: it has no {what} for {listed(lacking)}.")
    if table.width - first != n or n < 2:
        raise InputError(
            f"{table.name} has {n:,} rows and {table.width - first:,} columns of scores. It must be "
            "square, or a list of pairs in three columns: an object, another object, and their score."
        )
    position = {name: first + j for j, name in enumerate(across)}
    columns = [position[name] for name in objects]
    matrix = table.numbers(columns, gaps=True).copy()
    diagonal = np.where(np.isfinite(matrix.diagonal()), matrix.diagonal(), np.nan)
    np.fill_diagonal(matrix, np.nan)
    absent = np.isnan(matrix)
    if not np.triu(~absent).any() or not np.tril(~absent).any():
        matrix = np.where(absent, matrix.T, matrix)
    if np.isinf(matrix).any():
        i, j = np.argwhere(np.isinf(matrix) & ~absent)[0]
        raise InputError(f"{table.where(i, columns[j])}: the score is infinite.")
    if (differ := _differ(matrix, matrix.T)).any():
        i, j = np.argwhere(differ & absent if (differ & absent).any() else differ)[0]
        here = "missing" if absent[i, j] else as_text(matrix[i, j])
        raise InputError(
            f"{table.where(i, columns[j])}: the score of {objects[i]!r} with {objects[j]!r} is {here}, but "
            f"that of {objects[j]!r} with {objects[i]!r} is {as_text(matrix[j, i])}. Scores must be symmetric."
        )
    matrix = matrix / 2 + matrix.T / 2
    np.fill_diagonal(matrix, diagonal)
    return Scores(table.name, objects, matrix)


def _differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    scale = np.abs(one[np.isfinite(one)]).mean() if np.isfinite(one).any() else 0.0
    return ~np.isclose(one, other, rtol=TOLERANCE, atol=TOLERANCE * scale, equal_nan=True)


def _pairs(table: Table) -> Scores:
    codes, objects = pd.factorize(np.column_stack([table.labels(0), table.labels(1)]).ravel())
    limits.check_scored(table.name, len(objects))
    low, high = np.sort(codes.reshape(-1, 2), axis=1).T
    values = table.numbers([2], gaps=True)[:, 0]
    if (infinite := np.isinf(values) & (low != high)).any():
        raise InputError(f"{table.where(int(infinite.argmax()), 2)}: the score is infinite.")
    values = np.where(np.isinf(values), np.nan, values)
    _, first, pair = np.unique(low * len(objects) + high, return_index=True, return_inverse=True)
    if (differ := _differ(values, values[first[pair]])).any():
        i = int(differ.argmax())
        raise InputError(
            f"{table.where(i, 2)}: {objects[low[i]]!r} and {objects[high[i]]!r} have another score in row "
            f"{table.lines[first[pair[i]]]}. Scores must be symmetric."
        )
    matrix = np.full((len(objects), len(objects)), np.nan)
    matrix[low[first], high[first]] = matrix[high[first], low[first]] = values[first]
    return Scores(table.name, list(objects), matrix)


def positions(table: Table, j: int, scores: Scores) -> np.ndarray:
    """(n, 1) the places in the matrix of the objects that a column names."""
    names = table.labels(j)
    found = pd.Index(scores.objects, dtype=object).get_indexer(pd.Index(names, dtype=object))
    if (found < 0).any():
        i = int(found.argmin())
        raise InputError(
            f"{table.where(i, j)}: {scores.name} has no object {names[i]!r}, only {listed(scores.objects, 3)}."
        )
    if (twice := pd.Index(found).duplicated()).any():
        i = int(twice.argmax())
        raise InputError(f"{table.where(i, j)}: the object {names[i]!r} is listed twice.")
    return found.astype(np.int64)[:, None]


def check_complete(tables: Mapping[str, Objects], scores: Scores) -> None:
    """Refuse scores that lack a pair that the run needs."""

    def require(rows: np.ndarray, columns: np.ndarray, why: str, with_itself: bool = False) -> None:
        absent = np.isnan(scores.matrix[np.ix_(rows, columns)]) & (with_itself | (rows[:, None] != columns))
        if absent.any():
            i, j = np.argwhere(absent)[0]
            raise InputError(
                f"{scores.name}, row {scores.objects[rows[i]]!r}, column {scores.objects[columns[j]]!r}: "
                f"the score is missing. All the pairs {why} are needed."
            )

    places = {role: objects.values[:, 0] for role, objects in tables.items()}
    first, *others = tables
    require(places[first], places[first], f"within the {first} table")
    for role in others:
        for name, rows in zip(tables[role].names, tables[role].rows, strict=True):
            members = places[role][rows]
            require(members, members, f"within the {role} set {name!r}")
            # A set that stands in the population is never compared with its own objects there.
            inside = first == "population" and bool(np.isin(members, places[first]).all())
            require(members, places[first], f"between the {role} and {first} tables", not inside)
    if "known" in others and "trace" in others:
        require(places["known"], places["trace"], "between the known and trace tables", with_itself=True)
