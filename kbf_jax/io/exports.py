"""Instruments' text exports, by one rule: the spectra are the run of numeric rows, and the rest is about them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import units
from kbf_jax.io.names import (
    HEAD,
    SHORTEST_SPECTRUM,
    as_point,
    in_order,
    is_axis_name,
    is_count,
    is_numeral,
    runs_like_an_axis,
)
from kbf_jax.io.part import Part
from kbf_jax.io.table import Table, TextTable

MOST_POSITIONS = 3
"""The columns that may stand before the spectra of a series or a map: a time, or x, y and z."""
MOST_TITLES = 2
"""More lines than this above a table are an instrument's settings."""
_LEAST_RUN = 3  # fewer numeric rows apart from the spectrum are settings
_MOST_SETTINGS = 8  # among the numbers that open a file of one column
_RULE_OR_MARKER = re.compile(r"(?i)\W*(\[[^]]*\]|((begin|start)[a-z _]*|spectral |xy)?(data|spectrum))?\W*")
_PEAKS = re.compile(r"(?i)\bpeaks?\b")
_BEFORE_NAMES = re.compile(r"(?i)^[#\s]*((col|field)[\w ]*[:=])?\s*")
_BETWEEN_NAMES = (r"\s*\t\s*|\s{2,}", r"\s*[,;|]\s*", r"(?<=[)\]])\s+")  # the first that fits is used
_OF_A_SETTING = re.compile(r"^[-+]?\d|[:=]")


def numeric_run(table: TextTable, in_rows: bool) -> range | None:
    """The largest run of rows that begin with a number, if it is spectra. Settings may be numbers too."""
    runs = _runs(table)
    if not runs:
        return None
    run = max(runs, key=lambda rows: sum(len(table.rows[i]) for i in rows))
    runs.remove(run)
    width = usual_width(table.take(run))
    while _is_setting(table, run[0], width):
        run = run[1:]
    if (
        run.start > 1
        and _is_header_of(_names_in(table, run.start - 2, width), width)
        and any(map(is_numeral, table.row(run.start - 1)[width - 1 :]))
    ):
        run = range(run.start - 1, run.stop)  # a first row whose axis is faulty
    if not _is_spectra(table, run, width) or (in_rows and not has_an_axis_across(table.take(run[:1]))):
        return None
    for other in runs:
        _require_no_spectrum(table, other, run, width)
    return run


def _runs(table: TextTable) -> list[range]:
    numeric = [is_numeral(row.lstrip(table.joiner + " ").partition(table.joiner)[0]) for row in table.rows]
    edges = np.flatnonzero(np.diff(numeric, prepend=False, append=False))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _is_spectra(table: TextTable, run: range, width: int) -> bool:
    """Whether a run is the bare values of a spectrum, or has an axis in its first columns or its first row."""
    body = table.take(run[:HEAD])
    if _lists_only_values([table.line(i) for i in range(run.start)]):
        return True
    if width == 1:
        return len(run) >= SHORTEST_SPECTRUM and run.start > 1
    first, *others = body.head_by_column(MOST_POSITIONS + 1)
    above, below = range(run.start - 1), range(run.stop, len(table))
    if (axis := in_order(first)) is None:
        has_an_axis = any(map(runs_like_an_axis, others)) or has_an_axis_across(body)
        return has_an_axis and not _has_objects(table, [*above, *below], width)
    if is_count(axis) and len(above) + len(below) <= MOST_TITLES:  # row numbers
        return False
    return width == 2 or not _has_objects(table, below, width)


def has_an_axis_across(table: Table) -> bool:
    """Whether the first row is an axis, whatever stands in its corner."""
    return runs_like_an_axis([cell for cell in table.row(0) if cell][1:])


def _lists_only_values(about: Sequence[str]) -> bool:
    """EMSA files say so, since they may put several values in a row."""
    return units.settings(about, "datatype") == ["y"]


def _has_objects(table: TextTable, rows: Sequence[int], width: int) -> bool:
    """Full rows of numbers outside the run are objects too, whose names are words."""
    return any(table.extent(i) == width and all(map(is_numeral, table.row(i)[1:width])) for i in rows)


def usual_width(table: TextTable, among: int = 300) -> int:
    """The commonest number of cells in the first rows."""
    extents = Counter(table.extent(i) for i in range(min(len(table), among)))
    return max(extents, key=lambda extent: (extents[extent], extent))


def _is_header_of(names: Sequence[str], width: int) -> bool:
    return len(names) == width > 1 and is_axis_name(names[0]) and not is_numeral(names[-1])


def _is_setting(table: TextTable, i: int, width: int) -> bool:
    has_words = any(cell and not is_numeral(cell) for cell in table.row(i)[: max(width, 2)])
    return table.extent(i) != width and (table.extent(i) == 1 or has_words)


def _require_no_spectrum(table: TextTable, other: range, run: range, width: int) -> None:
    """Like rows elsewhere are another spectrum, or the rest of this one beyond a faulty row; or a list of peaks."""
    titles = " ".join(map(table.line, range(other.start)[-MOST_TITLES:]))
    if _PEAKS.search(titles) and not runs_like_an_axis(table.take(other).text(0)):
        return
    alike = [i for i in other if table.extent(i) == width and all(map(is_numeral, table.row(i)[:width]))]
    between = min(other.stop, run.stop)
    is_next = width > 1 and alike and max(other.start, run.start) == between + 1
    if is_next or len(alike) >= (_LEAST_RUN if width > 1 else len(run) / 4):
        raise InputError(
            f"{table.name}, row {table.lines[between]}: {table.line(between)[:60]!r} stands between two runs of "
            "numbers. If they are one spectrum, mend the row. If not, give each spectrum a file or a column of its own."
        )


def heading(table: TextTable, run: range, width: int) -> list[int]:
    """The rows above a run, less any rules and markers, such as [Data], that part it from its names.

    The text above two columns is left whole, because a setting looks just like their names.
    """
    rows = [i for i in range(run.start) if width <= 2 or not _RULE_OR_MARKER.fullmatch(table.line(i))]
    first, *others = _names_in(table, rows[-1], width) if rows else [""]
    is_setting = first.endswith((":", "=")) or (any(map(is_numeral, others)) and not is_axis_name(first))
    return [*range(run.start)] if is_setting else rows


def _names_in(table: TextTable, i: int, width: int) -> list[str]:
    """A row's cells. Names that begin with the axis's may be separated in another way than the numbers are."""
    cells = [cell.lstrip("# ") for cell in table.row(i)[: table.extent(i)]]
    if len(cells) != width > 2 and table.lines[i] <= len(table.typed):
        line = _BEFORE_NAMES.sub("", table.typed[table.lines[i] - 1]).rstrip()
        for names in (re.split(gap, line) for gap in _BETWEEN_NAMES):
            is_of_an_axis = is_axis_name(names[0]) or units.axis_unit(names[0])
            if len(names) == width and is_of_an_axis and not any(map(_OF_A_SETTING.search, names)):
                return names
    return cells


def names_over(table: TextTable, above: Sequence[int], width: int) -> list[str]:
    """The names of a run's columns, from the last one or two rows of its heading; none if those are settings."""
    *upper, names = [_names_in(table, i, width) for i in above[-2:]] or [[]]
    if len(names) > width:  # some makers put two tabs between the names
        names = [name for name in names if name]
    # A row of units may end early. If it lacks the axis's unit too, the places of the others are unknown.
    is_short = 1 < len(names) < width and (not names[0] or units.axis_unit(names[0]))
    if upper and _is_header_of(upper[0], width) and (is_short or len(names) == width):
        return [f"{name} {unit}".strip() for name, unit in zip_longest(upper[0], names, fillvalue="")]
    if len(names) != width:
        return []
    if upper and names.count(names[0]) > 1:  # a sample's name stands over its axis, and its values follow
        samples = ["", *upper[0], *[""] * width]
        return [f"{sample} {name}".strip() for sample, name in zip(samples, names, strict=False)]
    is_setting = width == 2 and (
        len(above) > MOST_TITLES or is_numeral(names[1]) or names[0].endswith((":", "="))
    )
    return [] if is_setting and not (units.axis_unit(names[0]) or units.quantity(names[1], False)) else names


def require_stated_count(table: Table, points: int, may_be_more: bool = True) -> None:
    """A file with fewer points than it says has been cut short. More do no harm, if each has its place."""
    stated = _setting(table, "npoints|number of (data ?)?(points|pixels)( in spectrum)?")
    if stated and (points < stated or (points > stated and not may_be_more)):
        raise InputError(f"{table.name} has {points:,} points, but says that it has {stated:,.0f}.")


def without_an_axis(table: Table) -> Part | None:
    """A spectrum that lists only its values, and gives its axis by its first point and its step or last point."""
    first, step, last = (_setting(table, key) for key in ("firstx|offset", "deltax|xperchan", "lastx"))
    has_axis = table.width > 1 and not _lists_only_values(table.about)
    if has_axis or len(table) * table.width < SHORTEST_SPECTRUM:
        return None
    if first is not None and (step or last is not None):
        values = table.numbers(range(table.width), gaps=table.width > 1).ravel()
        values = values[: np.flatnonzero(np.isfinite(values))[-1] + 1]  # the last row may be short
        require_stated_count(table, int(np.isfinite(values).sum()), may_be_more=False)
        last = first + (step or 0) * (len(values) - 1) if last is None else last
    elif not table.header and _opens_with_its_count(numbers := table.parse([0])[:, 0], table.name):
        first, last, values = numbers[1], numbers[2], table.numbers([0])[-int(numbers[0]) :, 0]
    elif len(table.about) > MOST_TITLES:
        raise InputError(
            f"{table.name} has one column of numbers under its settings, and no axis. Export the spectrum with its "
            "axis or, if each row is an object, give --layout rows."
        )
    else:
        return None
    part = Part(table.name, values[None], axis=np.linspace(first, last, len(values)))
    return replace(part, units=units.stated_in(table.about))


def _setting(table: Table, key: str) -> float | None:
    """EMSA may put a unit between a keyword and its colon."""
    values = (value.rpartition(":")[2].split() for value in units.settings(table.about, key))
    return next((as_point(words[0]) for words in values if words), None)


def _opens_with_its_count(numbers: np.ndarray, name: str) -> bool:
    """As in an .asp file: the number of points, the ends of the axis, a few settings, and then the values."""
    opens = len(numbers) - numbers[0] in range(3, _MOST_SETTINGS + 1)
    if name.lower().endswith(".asp") and not opens:
        raise InputError(f"{name} does not have the {numbers[0]:,.0f} points that its first row states.")
    return opens and (name.lower().endswith(".asp") or bool((numbers % 1).any()))
