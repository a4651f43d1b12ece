"""Whether each object is a row, a column, or the rows of a long table that share their labels."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from kbf_jax.io import axes, units
from kbf_jax.io.axes import (
    HEAD,
    SHORTEST_SPECTRUM,
    as_point,
    in_order,
    is_axis_name,
    is_count,
    is_curve,
    is_even,
    numbers_among,
)
from kbf_jax.io.cells import is_word
from kbf_jax.io.mapping import LABELS, Layout, Mapping
from kbf_jax.io.names import fold
from kbf_jax.io.propose import vocabulary
from kbf_jax.io.propose.labels import pattern_of_sources
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.propose.stated_units import stated_in, with_its_unit
from kbf_jax.io.table import Table

_MOST_TITLES = 2  # more lines above a table are an instrument's settings
_FIRST_COLUMNS = 8  # among which an axis or the features' names stand; a long table has no more
_UNLIKE_ROWS, _TINY = (
    0.5,
    1e-9,
)  # decades: the spread in size of rows that are features, and what stands for 0
_REPEATED = 1.9  # times, on average, the points of a long table occur at least: one may be lacking
_LEAST_CYCLING = 12  # rows, before a column's cycle is no chance
_SO_COLUMNS = "so each further column may be an object"
_SO_LONG = "so it may be a long table, with a row for each value"
_NUMBERED_ROWS = (
    "its first column runs in order. It may number the rows, or be an axis beside which objects stand"
)
_NO_AXIS = (
    "it has one column of numbers under its settings, and no axis. A spectrum has the layout values, with "
    "axis_ends = [first, last]. Otherwise each row is an object"
)

Heads = dict[int, list[str]]
"""The first cells of the first columns that are neither empty nor left out."""


class Orientation(NamedTuple):
    """A layout, the column that holds its axis or names its features, and why that is in doubt."""

    layout: Layout = "rows"
    axis: int | None = None
    doubt: str = ""


def find_layout(table: Table, proposal: Proposal) -> Layout:
    """Settle the layout, and which column is the axis."""
    proposal.take_stated_roles(table)
    kind, heads = proposal.kind, _heads(table, proposal)
    found = Orientation()
    if len(heads) > 1 and proposal.mapping.layout != "rows":
        found = (
            _long(table, heads) or _beside_an_axis(heads, proposal) or _beside_names(heads, proposal) or found
        )
    elif (
        len(heads) == 1
        and not table.header
        and len(table.about) > _MOST_TITLES
        and len(table) >= SHORTEST_SPECTRUM
    ):
        found = Orientation(doubt=_NO_AXIS)
    if kind and (found.doubt or found.layout == "rows") and _may_be_of(kind, table):
        found = Orientation(kind.layout or "rows")
    if kind and kind.layout != (proposal.mapping.layout or found.layout):
        proposal.kind = None
        proposal.take_stated_roles(table)
    question = (
        found.doubt and f"{found.doubt}. Proposed: {found.layout}. (--layout rows, --layout columns or long)"
    )
    if (layout := proposal.settle("layout", found.layout, question)) == "rows":
        proposal.columns = {j: column for j, column in proposal.columns.items() if column.role != "axis"}
    elif layout != "values" and not proposal.having("axis"):
        likeliest = [*proposal.having("name"), *heads, 0][0]
        proposal.assign([likeliest if found.axis is None else found.axis], "axis")
    return layout


def _heads(table: Table, proposal: Proposal) -> Heads:
    left_out = proposal.having("ignore") if proposal.own else table.find_all(proposal.reading.options.exclude)
    top = table.take(range(len(table))[:HEAD])
    columns = [j for j in range(table.width)[:_FIRST_COLUMNS] if j not in left_out]
    return {j: top.text(j) for j in columns if any(top.text(j))}


def _may_be_of(kind: Mapping, table: Table) -> bool:
    """Whether the column that is the axis in that kind of file could be it here."""
    axis = [j for j, column in kind.listed_in(table).items() if column.role == "axis"]
    if kind.layout in ("rows", "values") or not axis:
        return kind.layout in ("rows", "values")
    is_repeated = len({*table.text(axis[0])}) < len(table)
    return is_repeated == (kind.layout == "long") and not axes.runs_like_an_axis(table.header[1:])


def _beside_an_axis(heads: Heads, proposal: Proposal) -> Orientation | None:
    """The first column runs in order. So may row numbers, the times of a series, or objects sorted by a length."""
    table, (j, second, *others) = proposal.table, heads
    is_named = not table.header or units.axis_unit(table.header[second])
    if others and is_named and is_count(numbers_among(heads[j])) and axes.runs_like_an_axis(heads[second]):
        j, second = second, others[0]  # after the number of each pixel
    elif named := [k for k in heads if is_axis_name(table.title(k)) and axes.runs_like_an_axis(heads[k])]:
        j = j if is_axis_name(table.title(j)) else named[0]
    name, down = with_its_unit(table, j) if table.header and table.header[j] else "", in_order(heads[j])
    sources = proposal.having("source") or table.find("source")
    if sources and (sources != [j] or len({*table.header}) == len(table.header)):
        return None
    certain = Orientation("columns", j)
    doubtful = certain._replace(doubt=f"column {table.title(j)!r} runs in order like the axis, {_SO_COLUMNS}")
    across = in_order([name for name in table.header[j + 1 :] if name])
    if across is not None and is_even(across) and not is_count(across):  # a series, whose times start at 0
        if down is None or is_count(down) or (down[0] == 0 and len(table) < table.width):
            return None
        is_certain = units.axis_unit(name) or (across[0] == 0 and len(table) > table.width)
        return certain if is_certain else None if name else doubtful
    if is_axis_name(name) or (down is not None and stated_in(table.about).axis):
        return certain
    is_no_axis = name in proposal.reading.options.keep or (name and not sources and vocabulary.is_id(name))
    if down is None or is_no_axis:
        return None
    signs = [is_even(down), units.axis_unit(name), units.quantity(table.title(second), abbreviated=False)]
    if sum(map(bool, signs)) >= 2:
        return certain
    if is_count(down):  # row numbers, unless they stand under an instrument's settings
        return certain if len(table.about) > _MOST_TITLES and not table.header else None
    steps = np.abs(np.diff(down))
    has_gaps = steps.min() < steps.max()
    # Whole numbers without a name may be those of a selection of rows.
    if not name and not (down % 1).any() and (table.header or (has_gaps and steps.min() == 1)):
        if is_curve(numbers_among(table.text(max(heads)))):
            return doubtful if has_gaps else certain
        return None if has_gaps and table.header else Orientation(doubt=_NUMBERED_ROWS)
    if is_even(down) and (sources or fold(name) in ("", "x")):
        return certain
    return doubtful if is_even(down) or len(table) >= axes.IRREGULAR_GRID else None


def _beside_names(heads: Heads, proposal: Proposal) -> Orientation | None:
    """A column says which feature each row holds. It shows by its name, such as Element or m/z, or by its words."""
    table, sources = proposal.table, proposal.having("source") or proposal.table.find("source")
    text = [j for j, cells in heads.items() if all(map(is_word, cells))]
    if not (proposal.reading.features or frozenset()).isdisjoint(map(fold, table.header)):
        return None
    for j in (j for j in heads if j not in sources and fold(table.title(j)) not in LABELS):
        name, cells = table.title(j), heads[j]
        is_named = vocabulary.names_features(name) if j in text else vocabulary.is_mass_to_charge(name)
        is_of_isotopes = len({*cells}) > 2 and all(map(vocabulary.ISOTOPE.fullmatch, cells))
        has_one_value = (
            sources and j in text and table.width == len({*text, *sources}) + 1 and not vocabulary.is_id(name)
        )
        if is_named or is_of_isotopes or (has_one_value and _cycles(cells)):
            doubt = f"column {name!r} seems to name the features"
            if sources or 2 * len({*table.text(j)}) <= len(table) + 1:
                return Orientation("long", j, f"{doubt}, {_SO_LONG}")
            axis = next((k for k in (j, *heads) if len({*table.text(k)}) == len(table)), j)
            return Orientation("columns", axis, f"{doubt}, {_SO_COLUMNS}")
    if not sources and text[:1] == [min(heads)] and _rows_are_like_features(heads, len(text), proposal):
        return Orientation("columns", text[0], f"its rows look like features, {_SO_COLUMNS}")
    return None


def _rows_are_like_features(heads: Heads, labels: int, proposal: Proposal) -> bool:
    """Rows with names of their own, which differ in size far more than the columns do; or columns named as samples."""
    table, names, columns = proposal.table, heads[min(heads)], [*heads][labels:]
    if not (table.header and columns and len({*names}) == len(names) > 2) or any(
        map(vocabulary.STATISTIC.fullmatch, names)
    ):
        return False
    sizes = np.log10(np.abs(table.take(range(len(names))).parse(columns)) + _TINY)
    are_unlike = sizes.mean(1).std() > max(_UNLIKE_ROWS, 2 * sizes.mean(0).std()) and not as_point(
        table.header[-1]
    )
    has_groups = len(proposal.mapping.header_rows or ()) > 1 or pattern_of_sources(table.header[labels:])
    return bool(are_unlike or has_groups)


def _cycles(column: list[str]) -> bool:
    """Whether a column goes through the same few values again and again."""
    period = len({*column})
    return (
        period > 1 and len(column) >= max(2 * period, _LEAST_CYCLING) and column[period:] == column[:-period]
    )


def _long(table: Table, heads: Heads) -> Orientation | None:
    """A column of numbers that goes through the same points for each object."""
    found = [_as_a_long_axis(table, j, heads) for j in heads if table.width <= _FIRST_COLUMNS]
    return min(filter(None, found), key=lambda each: bool(each.doubt), default=None)


def _as_a_long_axis(table: Table, j: int, heads: Heads) -> Orientation | None:
    name, cells = table.title(j), heads[j]
    is_named = is_axis_name(name) or units.axis_unit(name) or fold(name) == "x"
    may_repeat = cells[0] in cells[1:] or in_order(cells[:SHORTEST_SPECTRUM]) is not None
    if not (is_named or may_repeat) or is_word(cells[0]) or (table.header and vocabulary.is_id(name)):
        return None
    column = table.text(j)
    counts = Counter(filter(None, column))
    period, points = len(counts), np.unique(numbers_among([*counts][: axes.IRREGULAR_GRID]))
    if len(points) < 3 or (table.header and not is_named and is_count(points)):
        return None  # a replicate's number
    repeats = counts.total() >= _REPEATED * period and 2 * min(counts.values()) >= max(counts.values())
    cycles, is_spectrum = _cycles(column), len(points) >= SHORTEST_SPECTRUM and is_even(points)
    is_in_order = axes.is_monotone(numbers_among([*counts][:SHORTEST_SPECTRUM]))
    # The times or places before it stand still during a spectrum. They start at 0, or are fewer than its points.
    still = [k for k in heads if k < j and len({*heads[k][:SHORTEST_SPECTRUM]}) == 1]
    has_times = any(not numbers_among(heads[k][:1]).any() or len({*table.text(k)}) <= period for k in still)
    is_series = is_spectrum and is_in_order and j < max(heads) and (has_times or (is_named and cycles))
    if is_series or (is_axis_name(name) and repeats and is_in_order):
        return Orientation("long", j)
    is_likely = (repeats and is_spectrum and (is_named or (is_in_order and not table.header))) or (
        cycles and table.header
    )
    return Orientation("long", j, f"column {name!r} repeats its values, {_SO_LONG}") if is_likely else None
