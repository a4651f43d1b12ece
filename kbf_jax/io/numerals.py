"""Text to float64, with either decimal mark and with thousands separators. Always correctly rounded."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

SEPARATOR = "\x1f"
"""Joins the cells of a row: one string a row takes a tenth of the memory of one string a cell."""

_SPACES = " \u00a0\u202f'’"
_OTHER = {".": ",", ",": "."}
_MARKED = {
    mark: re.compile(rf"(?<![^{SEPARATOR}])[^{SEPARATOR}{mark}]*[{mark}]\d[^{SEPARATOR}]*") for mark in _OTHER
}
_GROUPED = {
    mark: re.compile(rf"(?<![\d.,])[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+(?![\d{other}])")
    for mark, other in _OTHER.items()
}


def marked_cells(rows: Sequence[str], mark: str) -> Iterator[tuple[int, str]]:
    """The row and text of each cell in which a digit follows `mark`."""
    for i, row in enumerate(rows):
        if mark in row:
            yield from ((i, match[0].strip()) for match in _MARKED[mark].finditer(row))


def proves(cell: str, mark: str) -> bool:
    """Whether `mark` can only be this cell's decimal mark: so in 1,25 and 0,125, but not in 1,250."""
    return mark in _ungroup(cell, _OTHER[mark]) or cell.rfind(mark) > cell.find(_OTHER[mark]) >= 0


def _ungroup(text: str, mark: str) -> str:
    return _GROUPED[mark].sub(lambda match: re.sub(r"\D", "", match[0]), text)


def parse_row(row: str, mark: str) -> np.ndarray:
    """The cells of a row as numbers, with NaN for each that is none."""
    if any(separator in row for separator in _OTHER[mark] + _SPACES):
        row = _ungroup(row, mark)
    # What float() would accept but the user did not mean as a number is spoilt on purpose.
    row = row.replace(_OTHER[mark], "?").replace("_", "?").replace(mark, ".").replace("−", "-")
    cells = row.split(SEPARATOR)
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        return np.array([_parse_cell(cell) for cell in cells])


def _parse_cell(cell: str) -> float:
    try:
        return float(cell or "nan")
    except ValueError:
        return np.nan
