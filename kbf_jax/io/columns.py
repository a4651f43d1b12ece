"""From a table's cells to objects: which columns are labels, features or neither."""

from dataclasses import replace
from itertools import chain, takewhile

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import by_products, layout, summaries, units
from kbf_jax.io.exports import MOST_POSITIONS, without_an_axis
from kbf_jax.io.identifiers import is_identifier, is_named_like_one
from kbf_jax.io.long_tables import as_spectra
from kbf_jax.io.names import fold, is_numeral, runs_like_an_axis
from kbf_jax.io.part import Part, Reading, named_part
from kbf_jax.io.table import Table, TextTable
from kbf_jax.objects import Objects, Units

CIRCUMSTANCES = {"sessions": "session", "conditions": "condition", "fragments": "fragment"}
"""Fields of `Objects`, and the columns that hold them."""


def to_parts(table: Table, reading: Reading, labels: np.ndarray | None = None) -> list[Part]:
    """The objects of a table, whichever way it lies. `labels` stands in for a source column."""
    if not len(table) or not table.width:
        raise InputError(f"{table.name} is empty.")
    source = source_column(table, reading) if labels is None else None
    if labels is None:
        if source is None and reading.options.layout != "rows" and (spectrum := without_an_axis(table)):
            return [spectrum]
        if (axis := layout.axis_column(table, source, reading)) is not None:
            return layout.from_columns(table, axis, source, reading)
        table = _without_summaries(table, source, reading)
    part = as_spectra(_from_rows(table, source, labels, reading), reading)
    if part.axis is None:
        reading.doubt(table.name, by_products.may_be_errors(part.features), "an error")
        reading.doubt(table.name, by_products.second_columns(part.features), "an error or a limit")
        return [part]
    around = units.stated_in(table.about)
    return [replace(part, units=Units(part.units.axis or around.axis, part.units.values or around.values))]


def _without_summaries(table: Table, source: int | None, reading: Reading) -> Table:
    if table.header and len(table) > 1 and by_products.is_row_of_units(table.row(0)):
        reading.notes.append(f"{table.name}: left out row {table.lines[0]}, which gives the columns' units.")
        table = table.take(range(1, len(table)))
    naming = {j for j, name in enumerate(table.header) if is_named_like_one(name)} | reading.excluded(table)
    naming |= {j for j, name in enumerate(table.header[:MOST_POSITIONS]) if by_products.is_position(name)}
    for j in sorted(naming if source is None else naming | {source}):
        if rows := summaries.rows_named_in(table, j):
            table = table.take(reading.without(table, range(len(table)), rows, "as summaries", table.text(j)))
    return table


def _from_rows(table: Table, source: int | None, labels: np.ndarray | None, reading: Reading) -> Part:
    if source is not None:
        labels = table.labels(source)
    beside = circumstance_columns(table, source, reading)
    if (repeat := find_column(table, reading.options.average_by, reading)) is not None:
        beside["repeats"] = repeat
    taken = {source, *beside.values(), *table.find_all(reading.subgroup.columns)}
    columns = feature_columns(table, taken, labels, reading)
    errors = {columns[k] for k in by_products.errors_among([*map(table.title, columns)])}
    errors -= table.find_all(reading.options.keep)
    columns = reading.without(table, columns, errors, "as errors or limits of the values beside them")
    values, limits = reading.cells(table, columns)
    if isinstance(table, TextTable):
        summaries.require_no_mean(table, values, labels)
    part = Part(table.name, values, labels, limits=limits, beside=circumstances(table, beside, reading))
    return named_part(part, [table.title(j) for j in columns] if table.header else [])


def circumstance_columns(table: Table, source: int | None, reading: Reading) -> dict[str, int]:
    """Those of `CIRCUMSTANCES` that the table has, unless the user gave them another part to play."""
    options = reading.options
    claimed = {fold(name) for name in (*options.exclude, *options.keep, options.average_by or "")}
    found = {
        key: find_column(table, name, reading) for key, name in CIRCUMSTANCES.items() if name not in claimed
    }
    return {name: j for name, j in found.items() if j is not None and j != source}


def circumstances(table: Table, columns: dict[str, int], reading: Reading) -> dict[str, np.ndarray]:
    """The labels in those columns, and whether each row is relevant: what `Part.beside` holds."""
    reading.subgroup_values |= reading.subgroup.values_in(table)
    beside, relevant = {name: table.labels(j) for name, j in columns.items()}, reading.subgroup.rows_of(table)
    return beside if relevant is None else beside | {"relevant": relevant}


def circumstances_of(objects: Objects) -> dict[str, np.ndarray]:
    """The same of objects that were read before."""
    return {field: labels for field in CIRCUMSTANCES if (labels := getattr(objects, field)) is not None}


def label_columns(objects: Objects) -> dict[str, np.ndarray]:
    """The columns that stand before the values where objects are written as a table."""
    beside = {CIRCUMSTANCES[field]: labels for field, labels in circumstances_of(objects).items()}
    return {"source": objects.labels} | beside


def find_column(table: Table, name: str | None, reading: Reading) -> int | None:
    """The one column of that name, if the table has it."""
    if name is None or not (columns := table.find(name)):
        return None
    if len(columns) > 1:
        raise InputError(f"{table.name} has {len(columns)} columns named {name!r}. Rename all but one.")
    reading.found.add(name)
    return columns[0]


def source_column(table: Table, reading: Reading) -> int | None:
    """The column that the user named, or else the one called 'source'."""
    chosen = find_column(table, reading.options.source_column, reading)
    return find_column(table, "source", reading) if chosen is None else chosen


def feature_columns(
    table: Table, taken: set[int | None], labels: np.ndarray | None, reading: Reading
) -> list[int]:
    """Those that are neither taken, nor excluded, nor positions, nor ids."""
    kept = table.find_all(reading.options.keep)
    columns = [j for j in range(table.width) if j not in taken and not table.is_empty(j)]
    columns = reading.without(table, columns, reading.excluded(table), "as asked")
    if table.header:
        positions = _positions(table, columns) - kept
        columns = reading.without(table, columns, positions, "as the time or place of each spectrum")
        identifiers = [j for j in columns if j not in kept and is_identifier(table, j, labels)]
        columns = reading.without(table, columns, identifiers, "as ids or replicate numbers")
    if not columns:
        raise InputError(
            f"{table.name} has no columns of measurements. Check --delimiter; "
            "a table that only names objects needs --scores."
        )
    return columns


def _positions(table: Table, columns: list[int]) -> set[int]:
    """The numbers beside the spectra of a series or a map. One column that repeats may name sources instead."""
    places = list(takewhile(lambda j: by_products.is_position(table.header[j]), columns[:MOST_POSITIONS]))
    after = [j for j in columns[-MOST_POSITIONS:] if by_products.is_coordinate(table.header[j])]
    places += after if len(after) > 1 else []  # Y alone is yttrium
    if not places or not runs_like_an_axis([table.header[j] for j in columns if j not in places]):
        return set()
    cells = [table.text(j) for j in places]
    may_be_sources = len(places) == 1 and not table.header[places[0]] and len(set(cells[0])) < len(table)
    return set() if may_be_sources or not all(map(is_numeral, chain(*cells))) else set(places)
