"""Which rows are data, which name the columns, and which gives their units."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import apply, units
from kbf_jax.io.cells import is_missing, is_numeral, is_value, is_word
from kbf_jax.io.mapping import Mapping
from kbf_jax.io.names import SHORTEST_SPECTRUM, as_point, fold, is_axis_name, is_count, is_even, is_grid
from kbf_jax.io.propose import vocabulary
from kbf_jax.io.propose.extent import Shape
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.propose.sequences import as_numbers, in_order, is_monotone, runs_like_an_axis
from kbf_jax.io.propose.stated_units import setting, settings
from kbf_jax.io.table import Table

_LOOK = 30  # rows above the data, in which their header may stand; and below it, that show their shape
_MOST_SETTINGS = 8  # among the numbers that open a file of one column
_RULE_OR_MARKER = re.compile(r"(?i)\W*(\[[^]]*\]|((begin|start)[a-z _]*|spectral |xy)?(data|spectrum))?\W*")
_BEFORE_NAMES = re.compile(r"(?i)^[#\s]*((col|field)[\w ]*[:=])?\s*")
_BETWEEN_NAMES = (r"\s*\t\s*|\s{2,}", r"\s*[,;|]\s*", r"(?<=[)\]])\s+", r"\s+")  # the first that fits is used


def find_table(cells: Table, proposal: Proposal, typed: Sequence[str] = ()) -> Table:
    """The table among a file's cells. `typed` are a text file's lines, whose names may be spaced unlike the numbers."""
    mapping = proposal.mapping
    if kind := proposal.find_kind(lambda kind: _header_by(kind, cells, mapping), -1):
        proposal.kind = kind
        proposal.settle("header_rows", kind.header_rows)
    start = int(np.searchsorted(cells.lines, mapping.first_row or max(mapping.header_rows or [0]) + 1))
    shape = Shape.of(cells, range(start, len(cells))[: _LOOK if start else None] or range(len(cells)))
    if shape.numeric and (tables := shape.tables(start)):
        rows = tables[0] if start else _chosen(shape, tables, proposal)
        _find_heading(shape, rows, proposal, typed)
        proposal.settle("last_row", cells.lines[rows[-1]])
    elif len(cells) == 1 or start >= len(cells):
        raise InputError(f"{cells.name} has a header but no rows of data.")
    else:
        proposal.settle("header_rows", (cells.lines[0],))
        proposal.settle("first_row", cells.lines[max(start, 1)])
    table = apply.cut(cells, mapping)
    proposal.kind = proposal.kind or proposal.find_kind(lambda _: table.header, table.width)
    if proposal.kind and not table.header and proposal.settle("names", proposal.kind.names):
        table = apply.cut(cells, mapping)
    if outside := len(table.about) - len(cells.about):
        proposal.note(
            f"the data stand in rows {table.lines[0]} to {table.lines[-1]}. The lines around them ({outside:,}) are not data."
        )
    return table


def of_a_frame(table: Table, proposal: Proposal) -> Table:
    """A frame or an array has its header, or none. Its first row may give units."""
    proposal.kind = proposal.find_kind(lambda _: table.header, table.width)
    proposal.mapping.header_rows = None if table.header else ()
    first = table.row(0) if len(table) > 1 and not table.typed_columns else []
    if 2 * sum(map(units.is_unit, first)) > sum(map(bool, first)) and proposal.settle("units_row", 1):
        proposal.settle("first_row", 2)
    is_whole = not (proposal.mapping.first_row or proposal.mapping.last_row or proposal.mapping.names)
    return table if is_whole else apply.cut(table, proposal.mapping)


def _header_by(kind: Mapping, cells: Table, own: Mapping) -> list[str]:
    if not set(kind.header_rows or ()) <= set(cells.lines[: _LOOK**2]):
        return []
    return apply.header_of(cells, Mapping(delimiter=own.delimiter, header_rows=kind.header_rows))


def _chosen(shape: Shape, tables: list[range], proposal: Proposal) -> range:
    """The largest, or the first under the same header."""
    cells, largest = shape.cells, max(tables, key=len)
    alike = [
        rows
        for rows in tables
        if rows == largest or (rows.start and cells.line(rows.start - 1) == cells.line(largest.start - 1))
    ]
    others = [rows for rows in shape.other_tables(largest) if not any(rows[-1] in each for each in alike)]
    if len(found := sorted([*alike, *others], key=lambda rows: rows.start)) > 1:
        spans = "; ".join(f"{cells.lines[rows[0]]} to {cells.lines[rows[-1]]}" for rows in found[:6])
        question = f"it holds {len(found)} tables, in rows {spans}. Which is to be read? Set header_rows, first_row and last_row."
        if proposal.mapping.last_row is None:
            proposal.mapping.questions["first_row"] = question
    return alike[0]


def _find_heading(shape: Shape, rows: range, proposal: Proposal, typed: Sequence[str]) -> None:
    cells, mapping, first = shape.cells, proposal.mapping, rows.start
    above = [
        i
        for i in range(first)[-_LOOK:]
        if not _RULE_OR_MARKER.fullmatch(cells.line(i)) or cells.extent(i) > 1 or shape.size == 1
    ]
    axes = _axis_rows(shape, rows)
    if mapping.header_rows is not None:
        header = [i for i in above if cells.lines[i] in mapping.header_rows]
    elif axes:
        header = [
            min(axes, key=lambda i: np.std(np.diff(points := as_numbers(cells.cells(i)))) / np.ptp(points))
        ]
    else:
        header = _worded_header(shape, above, rows, proposal)
        if not header and (
            proposal.reading.options.header == "yes" or _is_numbered_header(shape, first, proposal)
        ):
            header, first = [first], first + 1
    if mapping.header_rows != () and axes:
        first = axes[-1] + 1
        if (
            not all(units.axis_unit(cells.cells(i)[0]) for i in axes)
            and len(axes) > 1
            and mapping.first_row is None
        ):
            mapping.questions["header_rows"] = (
                f"{len(axes)} rows run in order like an axis. Which names the columns, and are the others objects?"
            )
    elif header:
        between = [i for i in above if i > header[-1]]
        if (
            between
            and _is_units(shape, between[0], is_named=True)
            and proposal.settle("units_row", cells.lines[between[0]])
        ):
            between.pop(0)
        first = next((i for i in between if shape.is_full(i) and cells.lines[i] != mapping.units_row), first)
    if first >= len(cells):
        raise InputError(f"{cells.name} has a header but no rows of data.")
    proposal.settle("header_rows", tuple(cells.lines[i] for i in header))
    if header:
        _find_unnamed_columns(shape, range(first, max(rows.stop, first + 1)), proposal)
    elif proposal.reading.options.header != "no":
        proposal.settle(
            "names",
            _loose_names([typed[cells.lines[i] - 1] for i in above[-3:] if typed], cells.extent(first)),
        )
    first += _find_bare_spectrum(shape, range(first, rows.stop), proposal)
    kind = proposal.kind
    if (
        kind
        and kind.first_row
        and not kind.units_row
        and kind.first_row > cells.lines[first] > max(kind.header_rows or [0])
    ):
        proposal.mapping.questions["first_row"] = (
            f"the data of its kind begin in row {kind.first_row}. Are the rows above that data?"
        )
    proposal.settle("first_row", cells.lines[first])


def _keys(proposal: Proposal) -> set[str]:
    chosen = proposal.reading.options.source_column or ""
    return {"source", "object", "same", *[fold(chosen)] * (not is_numeral(chosen))} - {""}


def _worded_header(shape: Shape, above: list[int], rows: range, proposal: Proposal) -> list[int]:
    """The nearest row of names that fits the columns; or the one above it, if it gives units or is a faulty object."""
    cells, is_spectrum = shape.cells, shape.begins_with_an_axis(rows)
    full = [*takewhile(lambda i: shape.is_full(i) or _is_units(shape, i), reversed(above))]
    named = [
        i for i in full if not _keys(proposal).isdisjoint(map(fold, cells.cells(i))) and not shape.is_data(i)
    ]
    stated = settings(
        [*map(cells.line, above)], "x ?units?"
    )  # among a spectrum's settings, the source is its lamp
    if named and not (is_spectrum and (stated or len(full) < len(above))):
        return named[:1]
    worded = [i for i in full[: 2 if is_spectrum else None] if shape.is_names(i) or _is_units(shape, i)]
    if not worded or (is_spectrum and worded[0] != full[0]):
        return []
    lower, upper = worded[0], next(iter(worded[1:2]), None)
    names = apply.names_in(cells, lower, proposal.mapping.delimiter)
    if upper is not None and _is_units(shape, lower) and shape.is_names(upper):
        corner = cells.cells(upper)[0]
        if not is_axis_name(names[0]) or is_axis_name(corner) or fold(corner) == "wave":
            return [upper]
    is_spaced = proposal.mapping.delimiter == "space" or is_spectrum
    if (is_spaced and len(names) > shape.size) or (not is_spectrum and len(names) <= shape.numeric[-1] - 1):
        return []
    if is_spectrum and len(names) <= 2:  # a setting looks just like the names of two columns
        is_setting = len(above) > 2 or names[0].endswith((":", "=")) or len(names) == 1
        if is_setting and not (units.axis_unit(names[0]) or units.quantity(names[-1], abbreviated=False)):
            return []
    if lower and len({*filter(None, names)}) < len([*filter(None, names)]):
        two = Mapping(header_rows=(cells.lines[lower - 1], cells.lines[lower]))
        if len({*(joined := [*filter(None, apply.header_of(cells, two))])}) == len(joined):
            return [lower - 1, lower]
    return [lower]


def _is_units(shape: Shape, i: int, is_named: bool = False) -> bool:
    """Under a row that is known to name the columns, a row without a label or a number gives units, known or not."""
    row = shape.cells.row(i)
    cells = [row[j] for j in shape.numeric if row[j]]
    known = [cell for cell in cells if units.is_unit(cell) or vocabulary.OTHER_UNIT.fullmatch(cell)]
    labels = [fold(row[j]) for j in range(shape.numeric[0])]
    is_unlabelled = all(is_missing(label) or label.startswith("unit") for label in labels)
    if is_named and is_unlabelled and (labels or len(cells) > 1) and cells and not any(map(is_value, cells)):
        return bool(labels) or not all(map(is_missing, cells)) or "-" in cells
    return 2 * len(known) > len(cells) and not any(map(is_numeral, cells))


def _axis_rows(shape: Shape, rows: range) -> list[int]:
    """The first rows, where they run in order across the table as the objects below them do not."""

    def numerals(i: int) -> list[str]:
        return [cell for cell in shape.cells.cells(i)[: 2 * SHORTEST_SPECTRUM + 4] if as_point(cell) != 0][1:]

    axes = [
        *takewhile(
            lambda i: in_order(numerals(i)) is not None and is_monotone(as_numbers(shape.cells.cells(i))[4:]),
            rows[:4],
        )
    ]
    is_any_even = any(runs_like_an_axis(numerals(i)) for i in axes)
    return axes if is_any_even and len(axes) < min(len(rows), 4) else []


def _is_numbered_header(shape: Shape, i: int, proposal: Proposal) -> bool:
    """Whether the first row of numbers names the columns."""
    cells = shape.cells
    first, below = cells.row(i), cells.row(min(i + 1, len(cells) - 1))
    if vocabulary.is_corner(first[0]) or not _keys(proposal).isdisjoint(map(fold, first)):
        return True
    if not first[0] and len(cells) > i + 1 and shape.begins_with_an_axis(range(i + 1, len(cells))):
        return True
    points, values = as_numbers(first), as_numbers(below)
    if i + 1 == len(cells) or not len(points) or not is_monotone(points):
        return False
    if is_count(points):
        is_plain = all(cell.isdigit() for cell in first if is_numeral(cell))
        return is_plain and (
            len(points) >= 5 or not first[0] or (points[0] == 0 and bool((values % 1).any()))
        )
    is_apart = not len(values) or points.min() > 2 * values.max()
    is_unlike = not is_grid(values) or (is_even(points) and not is_monotone(values))
    return is_grid(points) and (is_apart or (len(points) >= 8 and (is_unlike or not first[0])))


def _find_unnamed_columns(shape: Shape, rows: range, proposal: Proposal) -> None:
    """R writes no name over its row names, nor a spectrometer over the times or places of its spectra."""
    cells = shape.cells
    header = apply.header_of(cells, proposal.mapping)
    lacking = min(map(cells.extent, rows[:_LOOK])) - len(header)
    if lacking > 0:
        firsts = [cells.cells(i)[0] for i in rows[:_LOOK]]
        are_row_names = (
            lacking == 1
            and len({*firsts}) == len(firsts)
            and (all(map(is_word, firsts)) or firsts == sorted(filter(str.isdigit, firsts), key=int))
        )
        question = f"its rows have {lacking} more cells than its header. How many columns before the first name have none?"
        proposal.settle(
            "unnamed_columns", lacking, "" if are_row_names or runs_like_an_axis(header) else question
        )


def _loose_names(lines: list[str], width: int) -> tuple[str, ...] | None:
    """Names in a comment, or that begin with an axis's, which are separated in another way than the numbers."""
    for line in reversed(lines):
        for names in (re.split(gap, _BEFORE_NAMES.sub("", line).rstrip()) for gap in _BETWEEN_NAMES):
            is_of_an_axis = is_axis_name(names[0]) or units.axis_unit(names[0])
            is_setting = any(re.search(r"^[-+]?\d|[:=]|^$", name) for name in names)
            if (
                len(names) == width > 1
                and (is_of_an_axis or (line.startswith("#") and width > 2))
                and not is_setting
            ):
                return tuple(names)
    return None


def _find_bare_spectrum(shape: Shape, rows: range, proposal: Proposal) -> int:
    """Values without an axis, whose ends stand above them. Returns how many numbers are no values."""
    cells, skipped = shape.cells, 0
    about = [*map(cells.line, range(rows.start))]
    if proposal.mapping.layout not in (None, "values") or len(rows) * len(shape.numeric) < SHORTEST_SPECTRUM:
        return 0
    if len(shape.numeric) > 1 and settings(about, "datatype") != [
        "y"
    ]:  # EMSA may put several values in a row
        return 0
    first, step, last = (setting(about, key) for key in ("firstx|offset", "deltax|xperchan", "lastx"))
    opening, is_asp = (
        as_numbers([cells.cells(i)[0] for i in rows[:_LOOK]]),
        cells.name.lower().endswith(".asp"),
    )
    if first is not None and (step or last is not None):
        points = sum(map(cells.extent, rows))
        if points != (stated := setting(about, vocabulary.NUMBER_OF_POINTS) or points):
            raise InputError(f"{cells.name} has {points:,} points, but says that it has {stated:,.0f}.")
        last = first + (step or 0) * (points - 1) if last is None else last
    elif (
        not about
        and len(rows) - opening[0] in range(3, _MOST_SETTINGS + 1)
        and (is_asp or (opening % 1).any())
    ):
        first, last, skipped = (
            opening[1],
            opening[2],
            len(rows) - int(opening[0]),
        )  # a count, the ends, some settings
    elif is_asp and proposal.mapping.axis_ends is None:
        raise InputError(
            f"{cells.name} does not have the {opening[0]:,.0f} points that its first row states."
        )
    else:
        return 0
    proposal.settle("layout", "values")
    proposal.settle("axis_ends", (float(first), float(last)))
    return skipped
