"""Spectra on one grid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.cells import as_text
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Part, names_of

LEAST_OVERLAP = 0.5
"""The share of the first table's axis that all the spectra must cover."""
_LEAST_POINTS = 3


def on_one_grid(
    reference: Sequence[Part], others: Sequence[Part], options: ReadOptions, notes: list[str]
) -> list[Part]:
    """Put all the spectra on one increasing grid: the first one's axis, over the range that `reference` covers.

    The others have no say, so that no case can change another. They are NaN where they do not reach the grid.
    """
    first = reference[0]
    whole, (low, high) = np.asarray(first.axis), options.axis_ends
    order = np.array([j for j in np.argsort(whole) if low <= whole[j] <= high], int)
    if len(order) < _LEAST_POINTS:
        raise InputError(
            f"--axis-range leaves fewer than {_LEAST_POINTS} points of the {_span(whole)} of {first.name}."
        )
    asked = whole[order]
    for part in reference[1:]:
        order = order[_covered(whole[order], part)]
        _require_overlap(len(order), asked, part, first)
    grid = whole[order]
    features = tuple(first.features[j] for j in order) if first.features else tuple(map(as_text, grid))
    if len(grid) < len(whole):
        why = "as asked" if len(grid) == len(asked) else "which all the files of that table cover"
        notes.append(f"All spectra were cut from the {_span(whole)} of {first.name} to {_span(grid)}, {why}.")

    placed, turned, moved = [], [], []
    for part in [*reference, *others]:
        axis, covered = np.asarray(part.axis), _covered(grid, part)
        _require_overlap(covered.sum(), grid, part, first)
        rising = np.argsort(axis)
        nearest = rising[np.searchsorted(axis[rising], grid).clip(max=len(axis) - 1)]
        if np.array_equal(axis[nearest], grid):
            values = part.values[:, nearest]
            if len(axis) > len(whole):
                moved.append(part)
            elif len(first.values) and (axis[0] < axis[-1]) != (whole[0] < whole[-1]):
                turned.append(part)
        else:
            values = np.array([np.interp(grid, axis[rising], row[rising]) for row in part.values])
            values[:, ~covered] = np.nan
            moved.append(part)
        limits = None if part.limits is None else np.where(covered, part.limits[:, nearest], np.nan)
        placed.append(replace(part, values=values, limits=limits, features=features, axis=grid))
    if turned:
        notes.append(f"Reversed the axis of {names_of(turned)} to match {first.name}.")
    if moved:
        notes.append(
            f"Interpolated {names_of(moved)} linearly onto the grid of {first.name}: "
            f"{len(grid):,} points, {_span(grid)}."
        )
    return placed


def _covered(grid: np.ndarray, part: Part) -> np.ndarray:
    """Which points a spectrum reaches. Half a step of slack keeps the ends of axes that differ by rounding."""
    axis = np.asarray(part.axis)
    slack = np.ptp(axis) / max(len(axis) - 1, 1) / 2
    return (grid >= axis.min() - slack) & (grid <= axis.max() + slack)


def _require_overlap(points: int, grid: np.ndarray, part: Part, first: Part) -> None:
    if points < LEAST_OVERLAP * len(grid):
        raise InputError(
            f"{part.name} covers {_span(np.asarray(part.axis))}, which leaves less than half of the {_span(grid)} of "
            f"{first.name}. Check that their units agree, or give the range that they share with --axis-range."
        )


def _span(axis: np.ndarray) -> str:
    return f"{axis.min():g}–{axis.max():g}"
