"""Tables in which each object is a column: how to tell them, and how to read them."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import by_products, summaries, units
from kbf_jax.io.conversion import is_like_absorbance
from kbf_jax.io.exports import MOST_TITLES, require_stated_count
from kbf_jax.io.identifiers import is_identifier
from kbf_jax.io.names import (
    IRREGULAR_GRID,
    SHORTEST_SPECTRUM,
    as_point,
    as_points,
    fold,
    in_order,
    is_axis_name,
    is_count,
    is_even,
    is_grid,
    is_numeral,
    listed,
    runs_like_an_axis,
)
from kbf_jax.io.part import Part, Reading, named_part
from kbf_jax.io.table import Table
from kbf_jax.objects import Units

_STRAY = 10  # times the longest other step of an axis
_ALIKE = 2  # the largest of a source's spectra is at most so many times the smallest


def axis_column(table: Table, source: int | None, reading: Reading) -> int | None:
    """The column beside which the objects lie; None if each row is an object."""
    options, header = reading.options, table.header or [""] * table.width
    if source not in (None, 0) or table.width < 2 or options.layout == "rows":
        return None
    j = _first_column(table, reading)
    across = [name for name in header[j + 1 :] if name]
    if options.layout == "columns":
        points = as_points(across)
        return j if source is None or points is None or not is_grid(points) else None
    is_named = source is None and is_axis_name(header[0]) and not runs_like_an_axis(across)
    if is_named and _is_long(table):
        return None
    if (down := in_order(table.head_by_column(j + 1)[j])) is None:
        return 0 if is_named else None
    if (source == 0 and len(set(table.header)) == len(table.header)) or j in table.find_all(options.keep):
        return None
    if source is None and header[j] and is_identifier(table, j, None):
        return None
    if runs_like_an_axis(across) and not _is_numbering(across) and not units.axis_unit(header[j]):
        return j if _is_the_axis_of_a_series(table, j, down[0], across) else None
    if is_axis_name(header[j]) or units.stated_in(table.about).axis:
        return j
    # A thickness may be in nm too, and the objects sorted by it.
    signs = [is_even(down), units.axis_unit(header[j]), units.quantity(header[j + 1], abbreviated=False)]
    if sum(map(bool, signs)) >= 2:
        return j
    if is_count(down):  # row numbers, unless they stand under an instrument's settings
        return j if len(table.about) > MOST_TITLES and not table.header else None
    if is_even(down) and (source == 0 or fold(header[j]) in ("", "x")):
        return j
    if is_even(down) or len(table) >= IRREGULAR_GRID:
        raise _undecided(table, j)
    return None


def _is_long(table: Table) -> bool:
    """Whether each of many points stands in the first column equally often, and more than once."""
    counts = Counter(table.text(0))
    return len(counts) >= SHORTEST_SPECTRUM and min(counts.values()) == max(counts.values()) > 1


def _is_numbering(cells: list[str]) -> bool:
    return (points := in_order(cells)) is not None and is_count(points)


def _first_column(table: Table, reading: Reading) -> int:
    """The first that is neither empty nor excluded, nor the number of each point of an axis beside it."""
    excluded = table.find_all(reading.options.exclude)
    usable = (j for j in range(table.width - 1) if j not in excluded and not table.is_empty(j))
    j, second = next(usable, 0), next(usable, None)
    if second is None:
        return j
    head = table.head_by_column(second + 1)
    is_named = not table.header or units.axis_unit(table.header[second])
    return second if is_named and runs_like_an_axis(head[second]) and _is_numbering(head[j]) else j


def _is_the_axis_of_a_series(table: Table, j: int, start: float, across: list[str]) -> bool:
    """Both the first row and this column run in order. A series has fewer times than points, and starts at 0."""
    if len(table) > len(across) and as_point(across[0]) == 0:
        return True
    if _is_numbering(table.text(j)) or (len(table) < len(across) and start == 0):
        return False
    if not table.header[j + 1] or (table.header[j] and by_products.is_position(table.header[j])):
        return False
    raise _undecided(table, j)


def _undecided(table: Table, j: int) -> InputError:
    return InputError(
        f"{table.name}, column {table.title(j)!r} runs in order like the axis of a spectrum. Give --layout columns "
        "if each further column is a spectrum, or --layout rows if each row is an object."
    )


def from_columns(table: Table, first: int, source: int | None, reading: Reading) -> list[Part]:
    """The objects that lie beside the column `first`."""
    columns = [j for j in range(first + 1, table.width) if not table.is_empty(j)]
    columns = reading.without(table, columns, reading.excluded(table), "as asked")
    axes = [first, *_further_axes(table, first, columns)]
    columns = [j for j in columns if j not in axes]
    if not columns:
        raise InputError(f"{table.name} has no column beside its first, so it holds no objects.")
    statistics = summaries.among_spectra(table, columns) - table.find_all(reading.options.keep)
    columns = reading.without(table, columns, statistics, "as summaries")
    names = [table.title(j) for j in columns]
    quantities = dict(zip(columns, units.quantities(names), strict=True))
    # Distinct names are those of chips or scans; only the corner cell can declare them to be sources.
    labelled = source == 0 or (1 < len(set(names)) < len(names) and not all(quantities.values()))
    if not labelled:
        columns = _of_the_sample(table, columns, quantities if len(axes) == 1 else {}, reading)
    if len(columns) > 1:
        if table.about and not table.header and len(axes) == 1:
            _require_alike(table, columns, reading)
        together = "" if labelled else " The columns of one file are objects of one source."
        reading.notes.append(f"{table.name}: each column after the first was read as an object.{together}")
    groups = defaultdict(list)
    for j in columns:
        groups[max(axis for axis in axes if axis < j), quantities[j]].append(j)
    parts = []
    for (axis, quantity), own in groups.items():
        part = _beside(table if len(axes) == 1 else _filled(table, axis), axis, own, quantity, reading)
        if quantity == units.TRANSMITTANCE and len(table.title(own[0])) == 1 and is_like_absorbance(part):
            reading.notes.append(
                f"{table.name}: 'T' was taken for a name, since the peaks rise as in absorbance."
            )
            part = replace(part, units=_units(table, table.title(axis), None))
        parts.append(replace(part, labels=np.array([*map(table.title, own)], object)) if labelled else part)
    return parts


def _require_alike(table: Table, columns: list[int], reading: Reading) -> None:
    """Under text that does not name them, only their size tells repeated spectra from a dark one or an error."""
    doubt = f"{table.name}: found no names for its {len(columns)} columns of values in the text around them"
    advice = "Leave out any dark, reference or error column with --exclude and its number"
    sizes = np.abs(np.nan_to_num(table.parse(columns))).mean(0)
    if sizes.max() > _ALIKE * sizes.min() and reading.options.layout != "columns":
        raise InputError(
            f"{doubt}, and they differ in size. {advice}. If all are samples, give --layout columns."
        )
    reading.notes.append(f"{doubt}. {advice}.")


def _further_axes(table: Table, first: int, columns: list[int]) -> list[int]:
    """Many exports give each spectrum an axis of its own."""
    head = table.head_by_column()
    repeated = [j for j in columns if head[j] == head[first] or is_axis_name(table.title(j))]
    if beside := [j for j in repeated if j - 1 in (first, *repeated)]:
        axes = listed([table.title(j) for j in (beside[0] - 1, *beside)])
        raise InputError(f"{table.name} has axes side by side: {axes}. Leave all but one out with --exclude.")
    in_pairs = len(columns) % 2 and all(runs_like_an_axis(head[j]) for j in columns[1::2])
    return columns[1::2] if in_pairs and not runs_like_an_axis(head[columns[0]]) else repeated


def _of_the_sample(
    table: Table, columns: list[int], quantities: dict[int, str | None], reading: Reading
) -> list[int]:
    """Only spectra on one axis can be forms of one measurement, so others come without `quantities`."""
    names = [table.title(j) for j in columns]
    stated = [quantities.get(j) for j in columns]
    sample = [
        columns[k] for k in by_products.of_the_sample(names, stated, lambda k: table.parse([columns[k]]))
    ]
    errors = {columns[k] for k in by_products.errors_among(names)}
    unit = "".join(re.findall(r" [^ \d]+$", names[0]))  # a row of units puts it after the error's name too
    errors |= {j for j in columns[1:] if by_products.may_be_errors([table.title(j).removesuffix(unit)])}
    others = set(columns) - (set(sample) - errors) - table.find_all(reading.options.keep)
    names = [table.title(j) for j in columns if j not in others]
    reading.doubt(table.name, by_products.second_columns(names), "an error or a limit")
    reading.doubt(table.name, by_products.may_be_dark(names), "a dark spectrum")
    return reading.without(table, columns, others, "as backgrounds, errors or other forms of the spectra")


def _filled(table: Table, axis: int) -> Table:
    """Without the rows below the end of an axis, which belong to longer spectra."""
    return table.take(range(max((i for i, cell in enumerate(table.text(axis)) if cell), default=0) + 1))


def _beside(table: Table, first: int, columns: list[int], quantity: str | None, reading: Reading) -> Part:
    features = table.text(first)
    if sum(map(is_numeral, features)) <= len(features) / 2:
        return _beside_names(table, first, columns, reading)
    require_stated_count(table, len(table))
    if (i := next((i for i, cell in enumerate(features) if not is_numeral(cell)), None)) is not None:
        fault = f"{features[i][:60]!r} is not a number" if features[i] else "the value is missing"
        raise InputError(
            f"{table.where(i, first)}: {fault}. Every row of a spectrum needs its place on the axis."
        )
    values, limits = reading.cells(table, [first, *columns])
    axis = values[:, 0]
    order = np.argsort(axis, kind="stable")
    if len(twice := order[1:][np.diff(axis[order]) == 0]):
        raise InputError(
            f"{table.where(int(twice.min()), first)}: {features[twice.min()]} stands twice on the axis. "
            "Put each spectrum in a column of its own."
        )
    _require_no_stray_end(table, first, axis)
    stated = _units(table, table.title(first), quantity)
    part = Part(table.name, values[:, 1:].T, units=stated, limits=None if limits is None else limits[:, 1:].T)
    return part.columns(order) if is_count(axis[order]) and not stated.axis else replace(part, axis=axis)


def _require_no_stray_end(table: Table, first: int, axis: np.ndarray) -> None:
    """A row of settings or of times may be all numbers too. It then lies far from the rest of the axis."""
    if len(axis) < SHORTEST_SPECTRUM:
        return
    steps = np.abs(np.diff(axis))
    for i in (0, -1):
        if steps[i] > _STRAY * steps[1:-1].max():
            raise InputError(
                f"{table.where(i, first)}: {table.text(first)[i]} lies far from the rest of the axis. If the row is "
                "no point of the spectrum, remove it or, if it names the columns, give --header yes."
            )


def _beside_names(table: Table, first: int, columns: list[int], reading: Reading) -> Part:
    """Each row is a feature."""
    names = table.text(first)
    errors = [i for i in by_products.errors_among(names) if names[i] not in reading.options.keep]
    table = table.take(reading.without(table, range(len(table)), errors, "as errors or limits", names))
    values, limits = reading.cells(table, columns)
    part = Part(table.name, values.T, limits=None if limits is None else limits.T)
    return named_part(part, table.labels(first).tolist())


def _units(table: Table, axis_name: str, quantity: str | None) -> Units:
    """The names of the columns come before the text around them."""
    around, unit = units.stated_in(table.about), units.axis_unit(axis_name)
    if unit == units.MICROMETRES and not (quantity or is_axis_name(axis_name)):
        unit = None  # a distance along a profile, and no wavelength
    if unit in (None, units.WAVELENGTH):
        unit = around.axis or unit
    return Units(unit, quantity or around.values)
