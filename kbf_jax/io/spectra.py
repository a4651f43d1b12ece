"""Spectra in one unit and on one grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.names import as_text, listed
from kbf_jax.io.part import Part, Reading

DARKEST = 1e-4
"""Transmittance below this is noise, which may be negative, and is read as an absorbance of 4."""
LEAST_OVERLAP = 0.5
"""The share of the first table's axis that all the spectra must cover."""
_LEAST_POINTS = 3


def to_absorbance(tables: Mapping[str, list[Part]], reading: Reading) -> dict[str, list[Part]]:
    """Convert what the files or the user declare to be transmittance, by A = -log10 T."""
    options = reading.options
    parts = [(role, part) for role, parts in tables.items() for part in parts]
    unsaid = [(role, part) for role, part in parts if part.units is None and role not in options.absorbance]
    declared = [part for _, part in parts if part.units == "transmittance"]
    if declared and unsaid and not options.transmittance:
        role, part = unsaid[0]
        raise InputError(
            f"{declared[0].name} is in transmittance, but {part.name} does not say what it is in. Give "
            f"--transmittance if it is too, or --absorbance {role} if it is in absorbance."
        )
    chosen = declared + [part for _, part in unsaid if options.transmittance]
    percent = {part for part in chosen if np.nanquantile(part.values, 0.9) > 2}
    for role, part in unsaid:
        # Absorbance has its baseline below its peaks; transmittance has it above.
        if percent and part not in percent and np.nanmedian(part.values) < np.nanmean(part.values):
            raise InputError(
                f"{part.name} looks like absorbance, while other spectra are in % transmittance. "
                f"If it is, add --absorbance {role}; if not, multiply it by 100."
            )
    converted = {}
    for scale, unit in [(100, "%"), (1, "fractional")]:
        group = [part for part in chosen if (part in percent) == (scale == 100)]
        for part in group:
            values = -np.log10(np.maximum(part.values / scale, DARKEST))
            converted[part] = replace(part, values=values, units="absorbance", limits=None)
        if group:
            dark = sum(int((part.values / scale < DARKEST).sum()) for part in group)
            floor = f" {dark:,} values below {DARKEST:.2%} were set to an absorbance of 4." if dark else ""
            reading.notes.append(f"Converted {unit} transmittance to absorbance in {_names(group)}.{floor}")
    return {role: [converted.get(part, part) for part in parts] for role, parts in tables.items()}


def on_one_grid(reference: Sequence[Part], others: Sequence[Part], reading: Reading) -> list[Part]:
    """Put all the spectra on one increasing grid: the first one's axis, over the range that `reference` covers.

    The others have no say, so that no case can change another. They are NaN where they do not reach the grid.
    """
    first, notes = reference[0], reading.notes
    whole, (low, high) = _axis(first), reading.options.axis_ends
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
        axis, covered = _axis(part), _covered(grid, part)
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
        notes.append(f"Reversed the axis of {_names(turned)} to match {first.name}.")
    if moved:
        notes.append(
            f"Interpolated {_names(moved)} linearly onto the grid of {first.name}: "
            f"{len(grid):,} points, {_span(grid)}."
        )
    return placed


def _axis(part: Part) -> np.ndarray:
    return np.asarray(part.axis)


def _covered(grid: np.ndarray, part: Part) -> np.ndarray:
    """Which points a spectrum reaches. Half a step of slack keeps the ends of axes that differ by rounding."""
    axis = _axis(part)
    slack = np.ptp(axis) / max(len(axis) - 1, 1) / 2
    return (grid >= axis.min() - slack) & (grid <= axis.max() + slack)


def _require_overlap(points: int, grid: np.ndarray, part: Part, first: Part) -> None:
    if points < LEAST_OVERLAP * len(grid):
        raise InputError(
            f"{part.name} covers {_span(_axis(part))}, which leaves less than half of the {_span(grid)} of "
            f"{first.name}. Check that their units agree, or give the range that they share with --axis-range."
        )


def _span(axis: np.ndarray) -> str:
    return f"{axis.min():g}–{axis.max():g}"


def _names(parts: Sequence[Part]) -> str:
    return listed([part.name for part in parts], most=3)
