"""Whether each object is a row, a column, or the rows of a long table that share their labels."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from kbf_jax.io import units
from kbf_jax.io.cells import is_word
from kbf_jax.io.mapping import Layout
from kbf_jax.io.names import (
    IRREGULAR_GRID,
    SHORTEST_SPECTRUM,
    as_points,
    fold,
    is_axis_name,
    is_count,
    is_even,
    is_grid,
)
from kbf_jax.io.propose import vocabulary
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.propose.sequences import HEAD, as_numbers, in_order, is_monotone, runs_like_an_axis
from kbf_jax.io.propose.stated_units import stated_in
from kbf_jax.io.table import Table

_MOST_TITLES = 2  # more lines above a table are an instrument's settings
_WIDEST_LONG = 8  # columns of a long table
_FIRST_COLUMNS = 4  # among which an axis or the features' names stand
_ODDS = 10_000  # against a column's cycle being chance
_OPTIONS = "(--layout columns or --layout rows)"


class Orientation(NamedTuple):
    """A layout, the column that holds its axis or names its features, and why that is in doubt."""

    layout: Layout = "rows"
    axis: int | None = None
    doubt: str = ""


def find_layout(table: Table, proposal: Proposal) -> Layout:
    """Settle the layout, and which column is the axis."""
    mapping, kind, options = proposal.mapping, proposal.kind, proposal.reading.options
    stated = proposal.own.listed_in(table) if proposal.own else {}
    left_out = table.find_all(options.exclude) | {
        j for j, column in stated.items() if column.role == "ignore"
    }
    head = [
        [*column]
        for column in zip(*(table.row(i)[:_WIDEST_LONG] for i in range(len(table))[:HEAD]), strict=True)
    ]
    usable = [j for j, cells in enumerate(head) if j not in left_out and any(cells)]
    found = Orientation()
    if len(usable) > 1 and mapping.layout != "rows":
        found = (
            _long(table, usable, head)
            or _beside_an_axis(table, usable, head, proposal)
            or _beside_names(table, usable)
            or found
        )
    if kind and mapping.layout is None:
        axes = [j for j, column in kind.listed_in(table).items() if column.role == "axis"]
        is_contradicted = not found.doubt and found.layout not in ("rows", kind.layout)
        is_possible = kind.layout == "rows" or (
            axes
            and not runs_like_an_axis(table.header[1:])
            and (len({*table.text(axes[0])}) < len(table)) == (kind.layout == "long")
        )
        if is_possible and not is_contradicted:
            found = Orientation(kind.layout or "rows")
    if (
        table.width == 1
        and not table.header
        and len(table.about) > _MOST_TITLES
        and len(table) >= SHORTEST_SPECTRUM
    ):
        found = Orientation(
            doubt="it has one column of numbers under its settings, and no axis. If that is a spectrum, the layout is values, with axis_ends = [first, last]"
        )
    if kind and kind.layout != (mapping.layout or found.layout):
        proposal.kind = None
    layout = proposal.settle("layout", found.layout, found.doubt and f"{found.doubt}. Is that so? {_OPTIONS}")
    proposal.take_stated_roles(table)
    if layout in ("columns", "long") and not proposal.having("axis"):
        named = proposal.having("name", "source") if layout == "columns" else []
        proposal.assign([found.axis if found.axis is not None else [*named, *usable, 0][0]], "axis")
    return layout


def _beside_an_axis(
    table: Table, usable: list[int], head: list[list[str]], proposal: Proposal
) -> Orientation | None:
    header, options = table.header or [""] * table.width, proposal.reading.options
    j, second = usable[:2]
    is_numbering = (down := in_order(head[j])) is not None and is_count(down)
    if (
        is_numbering
        and len(usable) > 2
        and runs_like_an_axis(head[second])
        and (not table.header or units.axis_unit(header[second]))
    ):
        j, down, is_numbering = second, in_order(head[second]), False  # after the number of each pixel
    name, across = (
        f"{header[j]} {table.units[j] if table.units else ''}".strip(),
        [name for name in header[j + 1 :] if name],
    )
    sources = table.find_all([options.source_column or "source"])
    if sources - {j} or j in table.find_all(options.keep) or (sources and len({*header}) == len(header)):
        return None
    doubt = f"column {table.title(j)!r} runs in order like the axis of a spectrum, so each further column may be an object"
    if runs_like_an_axis(across) and not is_count(as_numbers(across)):  # a series, whose times start at 0
        if (
            down is None
            or is_numbering
            or (down[0] == 0 and len(table) < len(across))
            or (header[j] and not units.axis_unit(name))
        ):
            return None
        is_certain = units.axis_unit(name) or (as_numbers(across)[0] == 0 and len(table) > len(across))
        return Orientation("columns", j, "" if is_certain else doubt)
    if is_axis_name(name) or (down is not None and stated_in(table.about).axis):
        return Orientation("columns", j)
    if down is None or (header[j] and not sources and vocabulary.is_id(header[j])):
        return None
    # A thickness may be in nm too, and the objects sorted by it.
    if (
        sum(
            map(
                bool, [is_even(down), units.axis_unit(name), units.quantity(header[j + 1], abbreviated=False)]
            )
        )
        >= 2
    ):
        return Orientation("columns", j)
    is_whole, steps = not (down % 1).any(), np.abs(np.diff(down))
    if is_numbering or (
        is_whole
        and steps.min() == 1
        and table.header
        and not header[j]
        and down[0] < down[-1]
        and steps.max() > 1
    ):
        return (
            Orientation("columns", j) if len(table.about) > _MOST_TITLES and not table.header else None
        )  # row numbers
    if is_even(down) and (sources or fold(header[j]) in ("", "x")):
        may_number_rows = (
            is_whole and table.header and not header[j] and (steps.max() == 1 or steps.min() < steps.max())
        )
        return Orientation("columns", j, doubt if may_number_rows else "")
    return Orientation("columns", j, doubt) if is_even(down) or len(table) >= IRREGULAR_GRID else None


def _beside_names(table: Table, usable: list[int]) -> Orientation | None:
    """A column such as Element or m/z, or one of isotopes, that is different in every row."""
    if table.find("source"):
        return None
    for j in usable[:_FIRST_COLUMNS]:
        is_named = vocabulary.FEATURE.fullmatch(name := vocabulary.words(table.title(j))) and name != "mass"
        is_of_isotopes = (
            j == usable[0]
            and len(table) > 2
            and all(vocabulary.ISOTOPE.fullmatch(table.row(i)[j]) for i in range(len(table))[:HEAD])
        )
        if is_named or is_of_isotopes:
            axis = next((k for k in (j, *usable) if len({*table.text(k)}) == len(table)), None)
            doubt = f"column {table.title(j)!r} seems to name the features, so each further column may be an object"
            return None if axis is None else Orientation("columns", axis, doubt)
    return None


def _long(table: Table, usable: list[int], head: list[list[str]]) -> Orientation | None:
    """A column that goes through the same points or features for each object."""
    if table.width > _WIDEST_LONG or as_points(table.header[-3:] or ["-"]) is not None:
        return None
    found = []
    for j in usable:
        name, cells = table.title(j), head[j]
        is_axis = is_axis_name(name) or units.axis_unit(name) or fold(name) == "x"
        is_feature = vocabulary.FEATURE.fullmatch(vocabulary.words(name))
        is_regular = (
            cells[1:3] != cells[:2]
            and (runs_like_an_axis(cells[:SHORTEST_SPECTRUM]) or cells[0] in cells[3:])
            or (not table.header and cells[0] == cells[1 % len(cells)])
        )
        if not (is_axis or is_feature or is_regular) or j in table.find("source"):
            continue
        column = table.text(j)
        counts = Counter(column)
        period, points = len(counts), as_numbers([*counts][: IRREGULAR_GRID + 1])
        repeats = 2 * min(counts.values()) >= max(counts.values()) > 1 < period
        cycles = (
            repeats
            and period > 2
            and column[period:] == column[:-period]
            and (len(column) - period) * math.log(period) > math.log(_ODDS)
        )
        is_many = len(points) >= SHORTEST_SPECTRUM and len({*points}) == len(points) and is_even(points)
        has_labels_before = any(len({*head[k][:SHORTEST_SPECTRUM]}) == 1 for k in usable if k < j)
        doubt = (
            f"it looks like a long table, whose column {name!r} says which feature or point each row holds"
        )
        if is_axis_name(name) and (
            (repeats and (is_grid(points) or is_monotone(points))) or (has_labels_before and is_many)
        ):
            return Orientation("long", j)
        if (
            is_many
            and is_monotone(points)
            and (is_axis or not table.header or not is_count(points))
            and (
                cycles
                and (is_axis or has_labels_before)
                or (has_labels_before and not table.header and period == len(column) and j < usable[-1])
            )
        ):
            found.append(Orientation("long", j))
        elif repeats and (
            is_feature
            or (is_many and (is_axis or not table.header) and min(counts.values()) == max(counts.values()))
            or (
                cycles
                and table.header
                and not is_count(np.sort(points))
                and not is_word(cells[0])
                and not vocabulary.is_id(name)
            )
        ):
            found.append(Orientation("long", j, doubt))
    return min(found, key=lambda each: bool(each.doubt), default=None)
