"""The numbers in a table's columns. Any other cell is a gap, a non-detect, or a fault that is named by its place."""

from collections.abc import Iterator, Sequence

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import cells
from kbf_jax.io.table import Table


def numbers(table: Table, columns: Sequence[int], gaps: bool = False) -> np.ndarray:
    """(n, len(columns)) float64. Every cell is finite, unless `gaps` allows missing and infinite ones."""
    values = table.parse(columns)
    if not (gaps and table.typed_columns.issuperset(columns)):
        for i, row, places in _rows_with(table, np.isnan(values) if gaps else ~np.isfinite(values)):
            for k in places:
                if not (gaps and cells.is_missing(row[columns[k]])):
                    raise _fault(table, i, columns[k])
    return values


def measurements(table: Table, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray | None]:
    """Values and limits, as `Objects` has them. A cell is a finite number, a non-detect, or missing."""
    values, limits = table.parse(columns), None
    is_open = np.isinf(values) if table.typed_columns.issuperset(columns) else ~np.isfinite(values)
    for i, row, places in _rows_with(table, is_open):
        for k in (k for k in places if not cells.is_missing(row[columns[k]])):
            cell, limits = row[columns[k]], np.full(values.shape, np.nan) if limits is None else limits
            stated = cells.LESS_THAN.sub("", cell) if cells.states_a_limit(cell) else "inf"
            limits[i, k] = cells.parse_row(stated, table.mark)[0]
            if np.isnan(limits[i, k]) or not cells.is_non_detect(cell):
                raise _fault(table, i, columns[k])
        if not row[-1] and (end := len(table.cells(i))) <= max(columns):
            raise InputError(
                f"{table.where(i, end)}: the row ends before this column, so the file may be cut short or a cell "
                "may have slipped. Give every row all its cells, even if they are empty."
            )
    return values, limits


def _rows_with(table: Table, chosen: np.ndarray) -> Iterator[tuple[int, list[str], list[int]]]:
    for i in np.flatnonzero(chosen.any(axis=1)).tolist():
        yield i, table.row(i), np.flatnonzero(chosen[i]).tolist()


def _fault(table: Table, i: int, j: int) -> InputError:
    cell = table.row(i)[j]
    fix = f"Give it a value, remove the row, or leave the column out with --exclude {table.title(j)!r}."
    if cells.is_missing(cell):
        return InputError(f"{table.where(i, j)}: the value is missing. {fix}")
    if np.isinf(cells.parse_row(cell, table.mark)[0]):
        return InputError(f"{table.where(i, j)}: {cell!r} is infinite. {fix}")
    if cells.OTHER_MARK[table.mark] in cell and cells.is_numeral(cells.LESS_THAN.sub("", cell)):
        fix = f"A file's numbers all need the same decimal mark, and this one was read with {table.mark!r}."
    elif cells.is_non_detect(cell):
        fix = f"Only a Bayes factor can weigh a non-detect. {fix}"
    elif cell.startswith("#"):
        fix = f"It is a spreadsheet's error. {fix}"
    elif cells.ANNOTATED.fullmatch(cell):
        fix = "Write the number alone, without its unit or its error, and with any minus sign in front."
    return InputError(f"{table.where(i, j)}: {cell[:60]!r} is not a number. {fix}")
