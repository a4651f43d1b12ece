"""From a table's cells to objects: which way it lies, and which columns are labels, features or neither."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.identifiers import is_identifier
from kbf_jax.io.names import as_points, fold, is_axis_name, is_count, is_even, is_grid, is_numeral, listed
from kbf_jax.io.part import Part, Reading
from kbf_jax.io.table import Table

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
CIRCUMSTANCES = ("session", "condition", "fragment")
_SHORTEST_SPECTRUM = 16
"""Fewer rows than this are taken for spectra in columns only where the header says so."""


def to_part(table: Table, reading: Reading, labels: np.ndarray | None = None) -> Part:
    """The objects of a table. `labels` stands in for a source column."""
    if not len(table) or not table.width:
        raise InputError(f"{table.name} is empty.")
    source = source_column(table, reading) if labels is None else None
    if labels is None and _lies_in_columns(table, source, reading):
        return _from_columns(table, source, reading)
    if source is not None:
        labels = source_labels(table, source)
    repeat = find_column(table, reading.options.average_by, reading)
    circumstances = circumstance_columns(table, source, reading)
    describing = {j for name in reading.subgroup.columns for j in table.find(name)}
    columns = feature_columns(table, {source, repeat, *circumstances.values(), *describing}, labels, reading)
    names = [table.title(j) for j in columns] if table.header else []
    repeats = None if repeat is None else table.labels(repeat)
    values, limits = reading.cells(table, columns)
    part = named_part(Part(table.name, values, labels, repeats=repeats, limits=limits), names)
    return with_circumstances(part, table, circumstances, reading)


def circumstance_columns(table: Table, source: int | None, reading: Reading) -> dict[str, int]:
    """Those of `CIRCUMSTANCES` that the table has, unless the user gave them another part to play."""
    options = reading.options
    claimed = {fold(name) for name in (*options.exclude, *options.keep, options.average_by or "")}
    found = {name: find_column(table, name, reading) for name in CIRCUMSTANCES if name not in claimed}
    return {name: j for name, j in found.items() if j is not None and j != source}


def with_circumstances(part: Part, table: Table, columns: dict[str, int], reading: Reading) -> Part:
    """The part with its rows' sessions, conditions and fragments, and whether they are relevant."""
    reading.subgroup_values |= reading.subgroup.values_in(table)
    labels: dict[str, Any] = {f"{name}s": table.labels(j) for name, j in columns.items()}
    return replace(part, relevant=reading.subgroup.rows_of(table), **labels)


def named_part(part: Part, names: Sequence[str]) -> Part:
    """Objects whose features are named by words, by wavenumbers, or merely by their positions."""
    if twice := [feature for feature, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{part.name} has more than one feature named {listed(twice)}. Rename or remove one."
        )
    points = as_points(names)
    if points is not None and is_count(np.sort(points)):
        return part.columns(np.argsort(points))
    return replace(
        part, features=tuple(names), axis=points if points is not None and is_grid(points) else None
    )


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


def source_labels(table: Table, j: int) -> np.ndarray:
    """The sources of the rows."""
    labels = table.labels(j)
    if len(labels) > 1 and fold(labels[-1]) in _SUMMARIES and labels[-1] not in labels[:-1]:
        raise InputError(
            f"{table.where(len(table) - 1, j)}: {labels[-1]!r} looks like a summary of the rows above. "
            "Remove the row or, if it is a source, rename it."
        )
    return labels


def feature_columns(
    table: Table, taken: set[int | None], labels: np.ndarray | None, reading: Reading
) -> list[int]:
    """Those that are neither taken, nor excluded, nor ids."""
    excluded = set()
    for name in reading.options.exclude:
        if columns := table.find(name):
            reading.found.add(name)
            excluded.update(columns)
    kept = {j for name in reading.options.keep for j in table.find(name)}
    features, identifiers = [], []
    first = [] if table.header and all(table.header) else table.row(0)
    for j in range(table.width):
        unnamed = not (table.header and table.header[j])
        if j in taken or j in excluded or (unnamed and not first[j] and not any(table.text(j))):
            continue
        if table.header and j not in kept and is_identifier(table, j, labels):
            identifiers.append(j)
        else:
            features.append(j)
    for left, why in [(sorted(excluded - taken), "as asked"), (identifiers, "as ids or replicate numbers")]:
        if left:
            names = listed([table.title(j) for j in left])
            reading.notes.append(f"{table.name}: left out column{'s' * (len(left) > 1)} {names}, {why}.")
    if not features:
        raise InputError(
            f"{table.name} has no columns of measurements. Check --delimiter; "
            "a table that only names objects needs --scores."
        )
    return features


def _lies_in_columns(table: Table, source: int | None, reading: Reading) -> bool:
    options = reading.options
    if source not in (None, 0) or table.width < 2 or options.layout == "rows":
        return False
    if options.layout == "columns":
        across = as_points(table.header[1:])
        return source is None or across is None or not is_grid(across)
    if table.header and source is None and is_axis_name(table.header[0]):
        return True
    if source == 0 and len(set(table.header)) == len(table.header):
        return False
    title = table.title(0)
    if any(0 in table.find(name) for name in options.exclude + options.keep):
        return False
    if (points := _ordered_first_column(table)) is None or not is_grid(points):
        return False
    if (not table.header or source == 0 or fold(table.header[0]) in ("", "x")) and is_even(points):
        return True
    if table.header and is_identifier(table, 0, None):
        return False
    raise InputError(
        f"{table.name}, column {title!r} runs in order like the axis of a spectrum. Give --layout columns "
        "if each further column is a spectrum, or --layout rows if each row is an object."
    )


def _ordered_first_column(table: Table) -> np.ndarray | None:
    """Its distinct values, if it rises or falls. A few faults are let pass, to be reported as an axis's."""
    if len(table) < _SHORTEST_SPECTRUM or np.mean([is_numeral(cell) for cell in table.text(0)]) < 0.9:
        return None
    try:
        points = table.parse([0])[:, 0]
    except InputError:  # the other columns may settle the decimal mark
        points = table.parse(range(table.width))[:, 0]
    points = points[np.isfinite(points)]
    steps = np.diff(points)
    return np.unique(points) if max(np.sum(steps > 0), np.sum(steps < 0)) > 0.9 * len(steps) else None


def _from_columns(table: Table, source: int | None, reading: Reading) -> Part:
    excluded = {j: name for name in reading.options.exclude for j in table.find(name) if j}
    reading.found.update(excluded.values())
    if excluded:
        reading.notes.append(f"{table.name}: left out {listed([*map(table.title, excluded)])}, as asked.")
    columns = [j for j in range(1, table.width) if j not in excluded]
    if not columns:
        raise InputError(f"{table.name} has no column beside its first, so it holds no objects.")
    names = [table.title(j) for j in columns]
    # Distinct names are those of chips or scans; only the corner cell can declare them to be sources.
    labelled = source == 0 or 1 < len(set(names)) < len(names)
    labels = np.array(names, dtype=object) if labelled else None
    together = "" if labelled else " The columns of one file are objects of one source."
    reading.notes.append(f"{table.name}: each column after the first was read as an object.{together}")
    features = table.text(0)
    if sum(map(is_numeral, features)) <= len(features) / 2:
        values, limits = reading.cells(table, columns)
        part = Part(table.name, values.T, labels, limits=None if limits is None else limits.T)
        return named_part(part, table.labels(0).tolist())
    values, limits = reading.cells(table, [0, *columns])
    axis = values[:, 0] if np.isfinite(values[:, 0]).all() else table.numbers([0])[:, 0]
    part = Part(table.name, values[:, 1:].T, labels, limits=None if limits is None else limits[:, 1:].T)
    spectra = part.values
    order = np.argsort(axis, kind="stable")
    if len(twice := order[1:][np.diff(axis[order]) == 0]):
        raise InputError(
            f"{table.where(int(twice.min()), 0)}: {features[twice.min()]} stands twice on the axis. "
            "Put each spectrum in a column of its own."
        )
    if (spectra == axis).all(axis=1).any():
        again = columns[int((spectra == axis).all(axis=1).argmax())]
        raise InputError(
            f"{table.name}, column {table.title(again)!r} repeats the axis. Keep it in the first column only."
        )
    return part.columns(order) if is_count(axis[order]) else replace(part, axis=axis)
