"""Which rows are data, which name the columns, and which gives their units."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import product, takewhile

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import axes, units
from kbf_jax.io.axes import is_axis_name, numbers_among
from kbf_jax.io.cells import is_missing, is_numeral, is_value, is_word
from kbf_jax.io.cut import cut, header_of
from kbf_jax.io.names import fold
from kbf_jax.io.propose import vocabulary
from kbf_jax.io.propose.extent import Shape
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.propose.stated_units import setting, settings
from kbf_jax.io.table import Table

_LOOK = 30  # rows above the data, in which their header may stand; and below it, that show their shape
_LEAST_POINTS = 8  # in order, before a row is no object by chance
_MOST_AXES = 3  # rows that give the axis in different units
_OPENING_NUMBERS = range(3, 9)  # of an .asp file: the count, the ends of the axis, and a few settings
_RULE_OR_MARKER = re.compile(r"(?i)\W*(\[[^]]*\]|((begin|start)[a-z _]*|spectral |xy)?(data|spectrum))?\W*")
_BEFORE_NAMES = re.compile(r"(?i)^[#%\s]*((col|field)[\w ]*[:=])?\s*")
_BETWEEN_NAMES = (r"\s*\t\s*|\s{2,}", r"\s*[,;|]\s*", r"(?<=[)\]])\s+", r"\s+")  # the first that fits is used


def find_table(cells: Table, proposal: Proposal, typed: Sequence[str]) -> Table:
    """The table among a file's cells. `typed` are a text file's lines, whose names may be spaced unlike the numbers."""
    mapping = proposal.mapping
    if kind := proposal.find_kind(lambda kind: header_of(cells, kind.header_rows, mapping.delimiter)):
        proposal.settle("header_rows", kind.header_rows)
    first = _find_rows(cells, proposal, typed)
    if first >= len(cells):
        raise InputError(f"{cells.name} has a header but no rows of data.")
    if kind and kind.header_rows and not kind.units_row and (kind.first_row or 0) > cells.lines[first]:
        mapping.questions["first_row"] = f"its kind's data begin in row {kind.first_row}. Where do these?"
    proposal.settle("first_row", cells.lines[first])
    table = cut(cells, mapping)
    if (kind := proposal.find_kind(lambda _: table.header, table.width)) and kind.names and not table.header:
        mapping.names = kind.names
        table = cut(cells, mapping)
    if kind and kind.skip_other_tables and kind.header_rows == mapping.header_rows:
        mapping.questions.pop("skip_other_tables", None)
    if outside := len(table.about) - len(cells.about):
        span = f"{table.lines[0]} to {table.lines[-1]}"
        proposal.note(f"the data stand in rows {span}. The lines around them ({outside:,}) are not data.")
    return table


def of_a_frame(table: Table, proposal: Proposal) -> Table:
    """A frame or an array has its header, or none. Its first row may give units."""
    mapping = proposal.mapping
    proposal.find_kind(lambda _: table.header, table.width)
    first = table.row(0) if len(table) > 1 and not table.typed_columns else []
    if 2 * sum(map(units.is_unit, first)) > sum(map(bool, first)) and proposal.settle("units_row", 1):
        proposal.settle("first_row", 2)
    return cut(table, mapping) if mapping.first_row or mapping.last_row or mapping.names else table


def _find_rows(cells: Table, proposal: Proposal, typed: Sequence[str]) -> int:
    """Of the table under a stated header, or else of the first large one. Returns its first row of data."""
    mapping, lines = proposal.mapping, cells.lines
    start = bisect_left(lines, mapping.first_row or max(mapping.header_rows or [0]) + 1)
    shape = Shape.of(cells, range(start, len(cells))[: _LOOK if start else None] or range(1))
    if not (shape.numeric and (tables := shape.tables(start))):
        return max(start, len(proposal.settle("header_rows", (lines[0],))))
    rows = next(rows for rows in tables if start or 2 * len(rows) > max(map(len, tables)))
    is_stated = mapping.last_row or (proposal.own and start)
    first = _find_heading(shape, rows, proposal, typed)
    heading = [bisect_left(lines, line) for line in mapping.header_rows or ()]
    if others := [each for each in shape.other_tables(rows, tables) if each[-1] not in heading]:
        spans = "; ".join(f"{lines[each[0]]} to {lines[each[-1]]}" for each in [rows, *others][:6])
        question = f"it holds several tables, in rows {spans}. Are header_rows, first_row and last_row the right one's?"
        proposal.settle("skip_other_tables", True, "" if is_stated else question)
    if mapping.skip_other_tables is False:  # they are read as one
        mapping.last_row = lines[tables[-1][-1]]
    proposal.settle("last_row", lines[rows[-1]])
    return first + _find_bare_spectrum(shape, range(first, rows.stop), proposal)


def _find_heading(shape: Shape, rows: range, proposal: Proposal, typed: Sequence[str]) -> int:
    """Settle the header and the row of units. Returns the first row of data."""
    cells, mapping, first = shape.cells, proposal.mapping, rows.start
    is_marker = {
        i: cells.extent(i) == 1 and _RULE_OR_MARKER.fullmatch(cells.line(i)) for i in range(first)[-_LOOK:]
    }
    above = [i for i in is_marker if not is_marker[i]]
    if mapping.header_rows is None:
        header = _worded_header(shape, above, rows, proposal)
    else:
        header = [i for i in above if cells.lines[i] in mapping.header_rows]
    if mapping.header_rows != () and (numbered := _numbered_rows(shape, rows, bool(header), proposal)):
        header, first = [min(numbered, key=lambda i: _unevenness(cells.cells(i)))], numbered[-1] + 1
        if len(numbered) > 1 and not all(units.axis_unit(cells.cells(i)[0]) for i in numbered):
            question = f"{len(numbered)} rows run in order like an axis. Which names the columns, and are any objects?"
            proposal.settle("first_row", cells.lines[first], question)
    elif header and (between := [i for i in above if i > header[-1]]):
        if _gives_units(shape, between[0], is_under_names=True):
            proposal.settle("units_row", cells.lines[between[0]])
        first = next((i for i in between if shape.is_full(i) and cells.lines[i] != mapping.units_row), first)
    proposal.settle("header_rows", tuple(cells.lines[i] for i in header))
    if header:
        _find_unnamed_columns(cells, range(first, rows.stop)[:_LOOK], proposal)
    elif typed and proposal.reading.options.header != "no":
        lines, least = [typed[cells.lines[i] - 1] for i in above[-3:]], 3 if shape.is_spectrum(rows) else 2
        proposal.settle("names", _loose_names(lines, cells.extent(first), least))
    return first


def _names_a_label(row: Sequence[str], proposal: Proposal) -> bool:
    chosen = fold(proposal.reading.options.source_column or "")
    return any(fold(cell) in ("source", "same", chosen) for cell in filter(is_word, row))


def _worded_header(shape: Shape, above: list[int], rows: range, proposal: Proposal) -> list[int]:
    """The row that names the source column; or the nearest row of names, or the one above it if that gives units."""
    cells, is_spectrum = shape.cells, shape.is_spectrum(rows)
    full = [*takewhile(lambda i: shape.is_full(i) or _gives_units(shape, i), reversed(above))]
    has_settings = len(full) < len(above) or settings([*map(cells.line, above)], "x ?units?")
    named = [i for i in full if _names_a_label(cells.cells(i), proposal)]
    if named and not (is_spectrum and has_settings):  # among a spectrum's settings, the source is its lamp
        return named[:1]
    worded = [*filter(shape.is_names, full[:2] if is_spectrum else full)]
    if not worded or (is_spectrum and worded[0] != full[0]):
        return []
    names = header_of(cells, [cells.lines[worded[0]]], proposal.mapping.delimiter) or [""]
    if _names_a_label(cells.cells(rows[0]), proposal) and len(names) < shape.size:
        return []  # a title, over a header of numbers
    has_an_axis = [any(map(is_axis_name, cells.cells(i))) for i in worded[:2]]
    # "cm-1,%T" names its columns even under a title, while "nm,nm" gives the units of two lengths.
    is_under_a_title = has_an_axis == [True, False] and not all(map(units.is_unit, filter(None, names)))
    if len(worded) > 1 and not is_under_a_title and _gives_units(shape, worded[0]):
        return worded[1:2]
    if len(names) > shape.size and (is_spectrum or proposal.mapping.delimiter == "space"):
        return []
    may_be_a_setting = len(names) <= 2 and (
        (is_spectrum and len(above) > 2) or (0 in shape.numeric and re.search(r"[:=]($|\s)", names[0]))
    )
    if len(names) == 1 < len(shape.numeric) or may_be_a_setting:
        return worded[:1] if units.axis_unit(names[0]) or units.quantity(names[-1], abbreviated=False) else []
    both = [worded[0] - 1, worded[0]]  # such as a sample's name over its axis and its values
    joined = header_of(cells, [cells.lines[i] for i in both], None) if worded[0] else names
    return both if _repeats(names) and not _repeats(joined) else worded[:1]


def _repeats(names: Sequence[str]) -> bool:
    return len({*filter(None, names)}) < sum(map(bool, names))


def _gives_units(shape: Shape, i: int, is_under_names: bool = False) -> bool:
    """Under the columns' names, a row without a label or a number gives units, even unknown ones."""
    row = shape.cells.row(i)
    cells, labels = [row[j] for j in shape.numeric if row[j]], row[: shape.numeric[0]]
    is_unlabelled = all(is_missing(label) or fold(label).startswith("unit") for label in labels)
    is_unknown = is_under_names and is_unlabelled and any(cell == "-" or is_word(cell) for cell in cells)
    known = [cell for cell in cells if units.is_unit(cell) or vocabulary.OTHER_UNIT.fullmatch(cell)]
    return not any(map(is_value, cells)) and (is_unknown or 2 * len(known) > len(cells))


def _numbered_rows(shape: Shape, rows: range, has_header: bool, proposal: Proposal) -> list[int]:
    """The first rows of numbers, where they name the columns: they run in order as the objects below them do not."""
    cells, first = shape.cells, shape.cells.row(rows[0])
    leading = rows[: _MOST_AXES + 1]
    points = (np.trim_zeros(numbers_among(cells.cells(i)), "f") for i in leading)  # zeros may fill a corner
    in_order = [*takewhile(lambda own: len(own) >= _LEAST_POINTS and axes.is_monotone(own), points)]
    if len(in_order) < len(leading) and any(axes.is_grid(own) or axes.is_count(own) for own in in_order):
        is_long = len(in_order[0]) >= axes.SHORTEST_SPECTRUM and any(map(axes.is_even, in_order))
        # An object may rise throughout, as a cumulative curve does. Under a header, its name tells it from an axis.
        further, is_named = (
            leading[not has_header : len(in_order)],
            has_header or _names_a_label(first, proposal),
        )
        axis_rows = takewhile(lambda i: is_long and _may_be_an_axis(cells.cells(i)[0], is_named), further)
        return [rows[0]] * (not has_header) + [*axis_rows]
    own, below = numbers_among(first), numbers_among(cells.cells(rows[1])) if rows[1:] else np.full(1, np.inf)
    is_a_count = axes.is_count(own) and all(map(str.isdigit, filter(is_numeral, first))) and len(rows) > 1
    signs = [
        proposal.reading.options.header == "yes",
        vocabulary.is_corner(first[0]) or _names_a_label(first, proposal),
        fold(first[0]) in ("", "x") and shape.is_spectrum(rows[1:]) and 0 in shape.numeric,
        is_a_count and (len(own) >= 5 or not first[0] or (own[0] == 0 and (below % 1).any())),
        axes.is_grid(own) and axes.is_monotone(own) and own.min() > 2 * below.max(initial=0),
    ]
    return [rows[0]] * (any(signs) and not has_header)


def _may_be_an_axis(label: str, is_under_words: bool) -> bool:
    is_named = re.search("(?i)pixel|channel|band|energy|^$", label) or units.axis_unit(label)
    return bool(is_named or (is_numeral(label) and not is_under_words))


def _unevenness(cells: Sequence[str]) -> float:
    """Of two axes, that with even steps is the instrument's own. The numbers of its pixels are none."""
    steps = np.abs(np.diff(numbers_among(cells)))
    return float(steps.std() / steps.mean()) + axes.is_count(numbers_among(cells)) if steps.any() else 0


def _find_unnamed_columns(cells: Table, rows: range, proposal: Proposal) -> None:
    """R writes no name over its row names, nor a spectrometer over the times or places of its spectra."""
    header = header_of(cells, proposal.mapping.header_rows, proposal.mapping.delimiter)
    if (lacking := min(map(cells.extent, rows), default=0) - len(header)) > 0:
        firsts = [cells.cells(i)[0] for i in rows]
        is_certain = axes.runs_like_an_axis(header) or (lacking == 1 and axes.is_count(numbers_among(firsts)))
        question = (
            f"its rows have {lacking} more cells than its header. How many columns before the first name?"
        )
        proposal.settle("unnamed_columns", lacking, "" if is_certain else question)


def _loose_names(lines: list[str], width: int, least: int) -> tuple[str, ...] | None:
    """Names that are separated in another way than the numbers: after an axis's, or at `least` so many in a comment."""
    for gap, line in product(_BETWEEN_NAMES, reversed(lines)):
        names = re.split(gap, _BEFORE_NAMES.sub("", line).rstrip())
        is_header = (
            is_axis_name(names[0]) or units.axis_unit(names[0]) or (line[0] in "#%" and width >= least)
        )
        is_setting = any(re.search(r"^[-+]?\d|[:=]|^$", name) for name in names)
        if len(names) == width > 1 and is_header and not is_setting:
            return tuple(names)
    return None


def _find_bare_spectrum(shape: Shape, rows: range, proposal: Proposal) -> int:
    """Values without an axis, whose ends stand above them. Returns how many of the numbers are no values."""
    cells, skipped, is_asp = shape.cells, 0, shape.cells.name.lower().endswith(".asp")
    about = [*map(cells.line, range(rows.start))]
    is_of_values = settings(about, "datatype") == ["y"]  # EMSA may put several in a row
    is_bare = is_of_values or shape.numeric == [0]
    if not is_bare or proposal.mapping.layout or len(rows) * len(shape.numeric) < axes.SHORTEST_SPECTRUM:
        return 0
    first, step, last = (setting(about, key) for key in ("firstx|offset", "deltax|xperchan", "lastx"))
    opening = numbers_among([cells.cells(i)[0] for i in rows[:_LOOK]])
    if first is not None and (step or last is not None):
        points = sum(map(cells.extent, rows))
        if points != (stated := setting(about, vocabulary.NUMBER_OF_POINTS) or points):
            raise InputError(f"{cells.name} has {points:,} points, but says that it has {stated:,.0f}.")
        last = first + (step or 0) * (points - 1) if last is None else last
    elif (is_asp or (not about and (opening % 1).any())) and len(rows) - opening[0] in _OPENING_NUMBERS:
        first, last, skipped = opening[1], opening[2], len(rows) - int(opening[0])
    elif is_asp:
        raise InputError(f"{cells.name} does not have the number of points that its first row states.")
    else:
        return 0
    proposal.mapping.layout, proposal.mapping.axis_ends = "values", (float(first), float(last))
    return skipped
