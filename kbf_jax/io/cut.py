"""The first step of reading by a mapping: the rows of data and their header, out of all the cells of a file."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from kbf_jax.errors import InputError
from kbf_jax.io.mapping import Mapping
from kbf_jax.io.table import Table

_OPENING_ROWS = 25  # that say how many cells a row has


def cut(cells: Table, mapping: Mapping) -> Table:
    name, lines = cells.name, cells.lines
    start = bisect_left(lines, mapping.first_row or 1)
    rows = range(start, bisect_right(lines, mapping.last_row or lines[-1]))
    heading = {*(mapping.header_rows or ()), mapping.units_row or 0} - {0}
    if not rows:
        raise InputError(f"{name} has no rows of data from first_row to last_row.")
    if not heading <= {*lines[:start]}:
        raise InputError(f"{name}: header_rows and units_row must hold text, and stand above first_row.")
    names = mapping.names or cells.header or header_of(cells, mapping.header_rows, mapping.delimiter)
    header = [""] * (mapping.unnamed_columns or 0) + [*names]
    sizes = Counter(len(cells.cells(i)) for i in rows[:_OPENING_ROWS])
    width = max(len(header), max(sorted(sizes), key=sizes.__getitem__))
    for i in (i for i in rows if cells.extent(i) > width) if cells.width > width else ():
        raise InputError(
            f"{name}, row {lines[i]}, column {width + 1}: the row has {cells.extent(i)} cells, but the table has "
            f"{width} columns. Look for a stray delimiter, or decimal commas in a file that commas separate."
        )
    outside = [i for i in (*range(start), *range(rows.stop, len(cells))) if lines[i] not in heading]
    about, header = (
        [*map(cells.line, outside), *cells.about],
        header and header + [""] * (width - len(header)),
    )
    units = [*cells.row(lines.index(mapping.units_row)), *[""] * width] if mapping.units_row else []
    return replace(cells.take(rows), header=header, width=width, about=about, units=units)


def header_of(cells: Table, lines: Sequence[int] | None, delimiter: str | None) -> list[str]:
    """The names in some rows, joined. In an upper row, a name also stands over the empty cells after it."""
    places = [bisect_left(cells.lines, line) for line in lines or () if line <= cells.lines[-1]]
    rows = [cells.cells(i)[: cells.extent(i)] for i in places]
    for row in rows:  # a # makes the row a comment
        row[:1] = [] if row[0] == "#" and delimiter == "space" else [row[0].lstrip("# ") or row[0]]
    own = [*zip_longest(*rows, fillvalue="")]
    for row in rows[:-1]:
        row += [""] * (len(own) - len(row))
        for j in range(1, len(own)):
            row[j] = row[j] or (row[j - 1] if own[j][-1] else "")
    return [" ".join(" ".join(parts).split()) for parts in zip_longest(*rows, fillvalue="")]


def without_ignored_rows(table: Table, mapping: Mapping, naming: Sequence[int]) -> Table:
    """A row is called by its number, or by its cell in one of the columns that name things."""
    if not mapping.rows:
        return table
    keys = zip(map("row {}".format, table.lines), *map(table.text, naming), strict=True)
    roles = (next(filter(None, map(mapping.rows.get, own)), None) for own in keys)
    kept = [i for i, role in enumerate(roles) if role != "ignore"]
    if not kept:
        raise InputError(f"{table.name} has no rows but those that its mapping ignores.")
    return table if len(kept) == len(table) else table.take(kept)
