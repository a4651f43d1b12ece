"""Long tables, which have a row for each point of each spectrum: its source, time or place; the axis; a value."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import units
from kbf_jax.io.by_products import may_be_errors
from kbf_jax.io.exports import MOST_POSITIONS
from kbf_jax.io.names import (
    SHORTEST_SPECTRUM,
    fold,
    is_axis_name,
    is_count,
    is_even,
    is_grid,
    is_monotone,
    listed,
)
from kbf_jax.io.part import Part, Reading
from kbf_jax.objects import Objects, Units

_MOST_COLUMNS = MOST_POSITIONS + 2  # with the axis and the values
_MASS_TO_CHARGE = ("mz", "m/z")
_ODDS, _ODDS_IF_NAMED = 10_000, 300  # against a column's pattern being chance


def as_spectra(part: Part, reading: Reading) -> Part:
    """The spectra of a long table. Any other table stays as it is."""
    if reading.options.layout == "rows" or part.axis is not None or part.values.shape[1] < 2:
        return part
    if (j := _axis_column(part)) is None:
        _require_no_list_of_features(part, reading.options.keep)
        return part
    names = part.features or [str(k + 1) for k in range(part.values.shape[1])]
    axis, point = np.unique(part.values[:, j], return_inverse=True)
    errors = [name for name in may_be_errors(names) if name not in reading.options.keep]
    others = [k for k in range(len(names)) if k != j and names[k] not in errors]
    # A time or a place holds for whole spectra. The values are what is left, and come last if nothing is.
    positions = [k for k in others if not (_occurrences(part.values[:, k]) % len(axis)).any()]
    value, *more = [k for k in others if k not in positions] or [positions.pop()]
    keys = pd.DataFrame(part.values[:, positions]).assign(source=part.labels, **part.beside)
    # Where nothing else tells two spectra apart, a point's second occurrence belongs to the second.
    keys["turn"] = keys.groupby([*keys, point], dropna=False).cumcount()
    spectrum = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    if more or (np.bincount(spectrum) != len(axis)).any() or np.isnan(axis).any():
        raise InputError(
            f"{part.name} looks like a long table of spectra, with the axis in column {names[j]!r}. But its spectra "
            "do not all have the same points, or it has several columns of values. Give each spectrum a file, or "
            "leave the other columns out with --exclude. If each row is an object, give --layout rows."
        )
    rows = np.lexsort((point, spectrum)).reshape(-1, len(axis))
    reading.notes.append(
        f"{part.name} is a long table: column {names[j]!r} was read as the axis and {names[value]!r} as the values. "
        + f"Left out {listed(errors)}, as errors. " * bool(errors)
        + "The other columns only tell the spectra apart."
    )
    return Part(
        part.name,
        part.values[rows, value],
        None if part.labels is None else part.labels[rows[:, 0]],
        axis=axis,
        units=Units(units.axis_unit(names[j]), units.quantity(names[value])),
        limits=None if part.limits is None else part.limits[rows, value],
        beside={name: column[rows[:, 0]] for name, column in part.beside.items()},
    )


def _axis_column(part: Part) -> int | None:
    """One that runs through the same points for each spectrum, while the columns before it stand still."""
    head = part.values[:SHORTEST_SPECTRUM]
    columns = part.values.T[:_MOST_COLUMNS]
    for j, (name, column) in enumerate(zip(part.features, columns, strict=False)):
        if is_axis_name(name) and (_is_a_grid_of(column, least_share=0.5) or _runs_in_each_source(part, j)):
            return j
        if (units.axis_unit(name) or fold(name) == "x") and _repeats_a_grid(column):
            return j
    moving = next((j for j, column in enumerate(head.T[:-1]) if (column != column[0]).any()), None)
    if moving is None or moving >= len(columns) or not _starts_an_axis(part, moving):
        moving = None
    if not part.features and len(columns) == head.shape[1]:
        _require_unsorted(part, moving)
    return moving


def _runs_in_each_source(part: Part, j: int) -> bool:
    """Whether a column of a narrow table is in order within every source, over too many rows for chance."""
    if part.labels is None or part.values.shape[1] > _MOST_COLUMNS:
        return False
    runs = [part.values[rows, j] for rows in Objects(part.values, part.labels).rows]
    orders = sum(math.lgamma(len(run) + 1) - math.log(min(len(run), 2)) for run in runs)  # rising or falling
    return orders > math.log(_ODDS_IF_NAMED) and all(map(is_monotone, runs))


def _cycles(column: np.ndarray) -> bool:
    """Whether a column goes through the same few values again and again, too often for chance."""
    period = len(np.unique(column))
    is_long = period > 2 and (len(column) - period) * math.log(period) > math.log(_ODDS)
    return is_long and np.array_equal(column[period:], column[:-period])


def _require_no_list_of_features(part: Part, keep: Sequence[str]) -> None:
    """Stop at a column of masses or lines, which says what the value beside it measures."""
    if part.values.shape[1] > _MOST_COLUMNS or all(cycles := [*map(_cycles, part.values.T)]):
        return
    for j, name in enumerate(part.features):
        is_list = cycles[j] or (fold(name) in _MASS_TO_CHARGE and _runs_in_each_source(part, j))
        if is_list and name not in keep and not is_count(np.unique(part.values[:, j])):
            raise InputError(
                f"{part.name} looks like a long table, whose column {name!r} says which feature each row holds. Give "
                "each feature a column, and each object a row. If each row is an object already, give --layout rows."
            )


def _occurrences(column: np.ndarray) -> np.ndarray:
    return np.unique(column, return_counts=True)[1]


def _is_a_grid_of(column: np.ndarray, least_share: float) -> bool:
    """Whether the distinct values are evenly spaced, and the rarest has that share of the commonest's rows."""
    points, counts = np.unique(column, return_counts=True)
    is_long = len(points) >= SHORTEST_SPECTRUM or (is_grid(points) and counts.min() > 1)
    return bool(is_long and is_even(points) and counts.min() >= least_share * counts.max())


def _repeats_a_grid(column: np.ndarray) -> bool:
    """No measurement takes each of many evenly spaced values equally often."""
    counts = _occurrences(column)
    return len(counts) >= SHORTEST_SPECTRUM and counts.min() > 1 and _is_a_grid_of(column, least_share=1)


def _starts_an_axis(part: Part, j: int) -> bool:
    """A first column that runs in order to the end only sorts the rows; a named count numbers replicates."""
    head = part.values[:SHORTEST_SPECTRUM, j]
    if len(head) < SHORTEST_SPECTRUM or not is_monotone(head) or not is_even(head):
        return False
    return not (part.features and is_count(head)) and (j > 0 or not is_monotone(part.values[:, 0]))


def _require_unsorted(part: Part, moving: int | None) -> None:
    """Without names, a column that steps slowly through a grid may be the axis, the times, or numbered sources.

    Times start at 0, or are fewer than the points of the axis that is `moving` beside them.
    """
    points = 0 if moving is None else len(_occurrences(part.values[:, moving]))
    for j, column in enumerate(part.values.T):
        are_times = moving is not None and (column[0] == 0 or len(_occurrences(column)) <= points)
        if j != moving and not are_times and _repeats_a_grid(column):
            raise InputError(
                f"{part.name} looks like a long table that is sorted by column {j + 1}. Name its columns in a first "
                "row: the axis 'wavenumber' or 'nm', and the sources 'source'. If each row is an object and each "
                "column a feature, give --layout rows."
            )
