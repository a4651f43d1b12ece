"""Long tables, which have a row for each point of each spectrum: its source, time or place; the axis; a value."""

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import units
from kbf_jax.io.exports import MOST_POSITIONS
from kbf_jax.io.names import SHORTEST_SPECTRUM, is_axis_name, is_count, is_even, is_grid, is_monotone
from kbf_jax.io.part import Part, Reading
from kbf_jax.objects import Units


def as_spectra(part: Part, reading: Reading) -> Part:
    """The spectra of a long table. Any other table stays as it is."""
    if reading.options.layout == "rows" or (j := _axis_column(part)) is None:
        return part
    names = part.features or [str(k + 1) for k in range(part.values.shape[1])]
    *positions, value = (k for k in range(len(names)) if k != j)
    axis, point = np.unique(part.values[:, j], return_inverse=True)
    keys = pd.DataFrame(part.values[:, positions]).assign(source=part.labels, **part.beside)
    # Where nothing else tells two spectra apart, a point's second occurrence belongs to the second.
    keys["turn"] = keys.groupby([*keys, point], dropna=False).cumcount()
    spectrum = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    if (np.bincount(spectrum) != len(axis)).any() or np.isnan(axis).any():
        raise InputError(
            f"{part.name} looks like a long table of spectra, with the axis in column {names[j]!r}. But its spectra "
            "do not all have the same points, or it has several columns of values. Give each spectrum a file, or "
            "leave the other columns out with --exclude. If each row is an object, give --layout rows."
        )
    rows = np.lexsort((point, spectrum)).reshape(-1, len(axis))
    reading.notes.append(
        f"{part.name} is a long table: column {names[j]!r} was read as the axis and {names[value]!r} as the values. "
        "The other columns only tell the spectra apart."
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
    if part.axis is not None or head.shape[1] < 2:
        return None
    for j, column in enumerate(part.values.T[: MOST_POSITIONS + 2]):
        if part.features and is_axis_name(part.features[j]):
            points, counts = np.unique(column, return_counts=True)
            is_long = len(points) >= SHORTEST_SPECTRUM or (is_grid(points) and counts.min() > 1)
            if is_long and is_even(points) and 2 * counts.min() >= counts.max():
                return j
        numbers_replicates = bool(part.features) and is_count(head[:, j])
        is_first_to_move = (head[:, :j] == head[0, :j]).all() and j < head.shape[1] - 1
        is_axis = len(head) == SHORTEST_SPECTRUM and is_monotone(head[:, j]) and is_even(head[:, j])
        if is_axis and is_first_to_move and not numbers_replicates:
            return j if j or not is_monotone(column) else None
    return None
