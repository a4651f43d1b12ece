"""Where a file's titles end, and whether its first row is a header."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import exports, units
from kbf_jax.io.identifiers import is_named_like_one
from kbf_jax.io.names import (
    as_point,
    as_points,
    fold,
    in_order,
    is_axis_name,
    is_count,
    is_even,
    is_grid,
    is_monotone,
    is_numeral,
    runs_like_an_axis,
)
from kbf_jax.io.non_detects import is_missing, is_non_detect, states_a_limit
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.table import TextTable

_LOOK = 100
"""Titles and instrument settings may fill this many rows."""
_OPENING = 8  # rows that show whether one column is text or values


def split_header(table: TextTable, options: ReadOptions, notes: list[str]) -> TextTable:
    """The rows of data, under their header if they have one."""
    width = exports.usual_width(table)
    named = _named_row(table, width, options)
    has_sources = named is not None and not is_axis_name(table.row(named)[0])
    # Among the settings of a spectrum, "source" is its lamp.
    may_be_export = (width <= 2 or not has_sources) and not (options.source_column or "").isdigit()
    run = exports.numeric_run(table, options.layout == "rows") if may_be_export else None
    if run and (export := _export(table, run, options, has_sources, notes)):
        return export
    if named is None and width == 1:
        _require_more_than_text(table)
    titles = _count_titles(table, width) if named is None else named
    table = _without_footer(skip_titles(table, titles, notes), notes)
    is_said = options.header == "yes" or named is not None
    if is_said or (options.header == "auto" and _is_header(table, notes)):
        return take_header(table)
    return trim(table, max(width, table.extent(0)))


def _require_more_than_text(table: TextTable) -> None:
    """Of a file that is no export, and most of whose rows are one cell. A column of values opens with one name."""
    opening = table.take(range(len(table))[:_OPENING]).text(0)
    words = {cell for cell in opening if not (is_numeral(cell) or is_non_detect(cell) or is_missing(cell))}
    if len(words) > _OPENING / 2:
        raise InputError(
            f"{table.name} has lines of text, but no table or whole spectrum under them. It may be cut short. "
            "If it is whole, check --delimiter."
        )


def _export(
    table: TextTable, run: range, options: ReadOptions, has_sources: bool, notes: list[str]
) -> TextTable | None:
    """The run of an instrument's export. None if its header shows it to be a table of numbered objects."""
    body = table.take(run)
    width = max(exports.usual_width(body), body.extent(0))
    heading = exports.heading(table, run, width)
    above = exports.names_over(table, heading, width)
    outside = [
        i for i in (*range(run.start), *range(run.stop, len(table))) if not (above and i == heading[-1])
    ]
    body = replace(body, about=[*map(table.line, outside), *table.about])
    has_an_axis = units.stated_in(body.about).axis or (above and units.axis_unit(above[0]))
    if not has_an_axis and (has_sources or (above and above[0] and is_named_like_one(above[0]))):
        return None
    if outside:
        notes.append(
            f"{table.name}: the data are the numbers from row {body.lines[0]} on. The lines of text around them "
            f"({len(outside):,}) are not data."
        )
    if options.header == "yes" and not above:
        return take_header(body)
    # The run's own first row may be the axis of a series, or the times of the spectra below it.
    if options.header == "auto" and (not above or exports.has_an_axis_across(body)):
        has_a_corner = not body.row(0)[0] and runs_like_an_axis(body.head_by_column(1)[0])
        if has_a_corner or _is_header(body, notes):
            return take_header(body)
    return trim(replace(body, header=above), width)


def skip_titles(table: TextTable, count: int, notes: list[str]) -> TextTable:
    """Set the first rows aside, and say so."""
    about = [table.line(i) for i in range(count)]
    widths = [table.extent(i) if _holds_data(table, i) else 0 for i in range(count)]
    if other := [i for i in range(count - 1) if widths[i] == widths[i + 1] > 0]:
        raise InputError(
            f"{table.name}, row {table.lines[other[0]]}: another table stands above the one in row "
            f"{table.lines[count]}. Give each table a file or a sheet of its own."
        )
    if count:
        notes.append(
            f"{table.name}: the text above row {table.lines[count]} ({about[0][:60]!r}) is a title, not data."
        )
    return replace(table.skip(count), about=[*about, *table.about])


def _holds_data(table: TextTable, i: int) -> bool:
    """A setting has one number at most, or words among them."""
    cells = table.row(i)[: table.extent(i)]
    return sum(map(is_numeral, cells)) > 1 and all(map(is_numeral, cells[1:]))


def _without_footer(table: TextTable, notes: list[str]) -> TextTable:
    """Lines of one cell at the end of a wider table are remarks, if an empty line or a # sets them apart."""
    end = len(table)
    while end > 1 and table.extent(end - 1) == 1 < table.extent(0) and not is_numeral(table.line(end - 1)):
        end -= 1
    if end == len(table):
        return table
    line, text = table.lines[end], table.line(end)
    if line == table.lines[end - 1] + 1 and not text.startswith("#"):
        return table
    notes.append(f"{table.name}: the text from row {line} on ({text[:60]!r}) is not data.")
    return table.take(range(end))


def take_header(table: TextTable) -> TextTable:
    """Name the columns by the first row."""
    if len(table) == 1:
        raise InputError(f"{table.name} has a header but no rows of data.")
    header, width, body = table.row(0), table.extent(0), table.skip(1)
    if table.rows[0] in body.rows:
        line = body.lines[body.rows.index(table.rows[0])]
        raise InputError(f"{table.name}, row {line}: the header stands here again. Remove this row.")
    lacking = body.extent(0) - width
    # R writes no name over its row numbers, nor a spectrometer over the times or places of its spectra.
    is_numbered = lacking == 1 and body.text(0) == [str(i + 1) for i in range(len(body))]
    if is_numbered or (0 < lacking <= exports.MOST_POSITIONS and runs_like_an_axis(header)):
        header, width = [""] * lacking + header, width + lacking
    elif fillers := _fillers(header):
        header[:fillers] = [""] * fillers
    return trim(replace(body, header=[" ".join(name.split()) for name in header[:width]]), width)


def _fillers(cells: list[str]) -> int:
    """How many zeros stand far before an axis, in the corner of a matrix that could not be left empty."""
    zeros = len([*takewhile(lambda cell: as_point(cell) == 0, cells[: exports.MOST_POSITIONS])])
    points = in_order(cells[zeros:])
    return zeros if points is not None and abs(points[0]) > 2 * abs(points[1] - points[0]) else 0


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
    numerals = numerals[_fillers(numerals) :]
    points, below = as_points(numerals), as_points([cell for cell in second if is_numeral(cell)])
    if points is None or not is_monotone(points):
        return False
    if is_count(points):
        fractions = below is not None and bool(np.any(below % 1))
        plain = all(cell.isdigit() for cell in numerals)
        found = plain and (len(points) >= 5 or not first[0] or (fractions and points[0] == 0))
    else:
        apart = below is None or not len(below) or points.min() > 2 * below.max()
        unlike = below is not None and (not is_grid(below) or (is_even(points) and not is_monotone(below)))
        found = is_grid(points) and (apart or (len(points) >= 8 and (unlike or not first[0])))
    if found:
        notes.append(f"{table.name}: the numbers in row {table.lines[0]} name the columns and are not data.")
    return found
