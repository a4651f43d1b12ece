"""Where a file's titles end, and whether its first row is a header."""

from collections import Counter
from dataclasses import replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.names import as_points, fold, is_axis_name, is_count, is_grid, is_monotone, is_numeral
from kbf_jax.io.non_detects import states_a_limit
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.table import TextTable

_LOOK = 100
"""Titles and instrument settings may fill this many rows."""


def split_header(table: TextTable, options: ReadOptions, notes: list[str]) -> TextTable:
    """The rows of data, under their header if they have one."""
    extents = Counter(table.extent(i) for i in range(min(len(table), 3 * _LOOK)))
    width = max(extents, key=lambda extent: (extents[extent], extent))
    named = _named_row(table, width, options)
    table = skip_titles(table, _count_titles(table, width) if named is None else named, notes)
    if (
        options.header == "yes"
        or named is not None
        or (options.header == "auto" and _is_header(table, notes))
    ):
        return take_header(table)
    return trim(table, max(width, table.extent(0)))


def skip_titles(table: TextTable, count: int, notes: list[str]) -> TextTable:
    """Drop the first rows, and say so."""
    if count:
        first = " ".join(table.row(0)).strip()[:60]
        notes.append(
            f"{table.name}: the text above row {table.lines[count]} ({first!r}) is a title, not data."
        )
    return table.skip(count)


def take_header(table: TextTable) -> TextTable:
    """Name the columns by the first row."""
    if len(table) == 1:
        raise InputError(f"{table.name} has a header but no rows of data.")
    header, width, body = table.row(0), table.extent(0), table.skip(1)
    if table.rows[0] in body.rows:
        line = body.lines[body.rows.index(table.rows[0])]
        raise InputError(f"{table.name}, row {line}: the header stands here again. Remove this row.")
    if body.extent(0) == width + 1 and body.text(0) == [str(i + 1) for i in range(len(body))]:
        header, width = ["", *header], width + 1  # R writes no name over its row numbers
    return trim(replace(body, header=[" ".join(name.split()) for name in header[:width]]), width)


def trim(table: TextTable, width: int) -> TextTable:
    """Drop the empty columns after the first `width`, and refuse a row that reaches into them."""
    if table.width > width:
        for i, line in enumerate(table.lines):
            if table.extent(i) > width:
                raise InputError(
                    f"{table.name}, row {line}, column {width + 1}: the row has {table.extent(i)} cells, "
                    f"but the table has {width} columns. Look for a stray delimiter, a column without a "
                    "name, or decimal commas in a file that commas separate."
                )
    return replace(table, width=width)


def _named_row(table: TextTable, width: int, options: ReadOptions) -> int | None:
    """The last full row above the data that names the source column, the object column or an axis."""
    keys = {"source", "object", "same"}
    if options.source_column and not options.source_column.isdigit():
        keys.add(fold(options.source_column))
    found, first_full = None, True
    for i in range(min(len(table), _LOOK)):
        if table.extent(i) < width:
            continue
        cells = table.row(i)
        numerals = sum(is_numeral(cell) or states_a_limit(cell) for cell in cells)
        if found is not None and (numerals or cells == table.row(found)):
            break
        # Below a full row, one with numbers is data, even if its source is called NM.
        if (first_full or not numerals) and (is_axis_name(cells[0]) or not keys.isdisjoint(map(fold, cells))):
            found = i
        elif numerals >= min(2, width):
            break
        first_full = False
    return found


def _count_titles(table: TextTable, width: int) -> int:
    for i in range(min(len(table), _LOOK)):
        filled = [cell for cell in table.row(i) if cell]
        short = len(filled) < width - 1 or len(filled) == 1 < width or table.extent(i) < width
        comment = bool(filled) and filled[0].startswith("#") and table.extent(i) != width
        if not comment and (not short or not filled or is_numeral(filled[0]) or 2 * len(filled) > width + 1):
            return i
    return 0


def _is_header(table: TextTable, notes: list[str]) -> bool:
    first = table.row(0)
    numerals = [cell for cell in first if is_numeral(cell)]
    if not numerals or len(table) == 1:
        return not (numerals or any(map(states_a_limit, first)))
    second = table.row(1)
    above = [top for top, cell in zip(first, second, strict=True) if is_numeral(cell)]
    if 2 * sum(bool(top) and not (is_numeral(top) or states_a_limit(top)) for top in above) > len(above):
        return True
    points, below = as_points(numerals), as_points([cell for cell in second if is_numeral(cell)])
    if points is None or not is_monotone(points):
        return False
    if is_count(points):
        fractions = below is not None and bool(np.any(below % 1))
        plain = all(cell.isdigit() for cell in numerals)
        found = plain and (len(points) >= 5 or not first[0] or (fractions and points[0] == 0))
    else:
        apart = below is None or not len(below) or points.min() > 2 * below.max()
        found = is_grid(points) and (apart or (len(points) >= 8 and below is not None and not is_grid(below)))
    if found:
        notes.append(f"{table.name}: the numbers in row {table.lines[0]} name the columns and are not data.")
    return found
