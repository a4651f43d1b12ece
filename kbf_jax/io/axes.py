"""Which numbers are the axis of a spectrum."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

import numpy as np

from kbf_jax.io.cells import SEPARATOR, as_text, is_numeral, parse_row, proves
from kbf_jax.io.names import MOST_REMEMBERED, fold

SHORTEST_SPECTRUM = 16
"""Fewer numbers in order are more likely masses, lines or labels, unless they are named as an axis."""
HEAD = 32
"""So many cells of a row or a column show whether it is an axis."""
IRREGULAR_GRID = 50
"""So many numbers in order may be an axis, however they are spaced."""

_SMOOTH = 0.9  # the correlation of neighbouring points along a curve
_UNIT = r"(cm\^?[-−⁻][1¹]|1/cm|nm)"
_AXIS_NAME = re.compile(rf"(wave ?(number|length)?s?|raman ?shift|{_UNIT}|wn|axis)([^a-z0-9].*)?")
_AXIS_POINT = re.compile(rf"([-+]?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?) ?{_UNIT}?")


def is_axis_name(name: str) -> bool:
    return _AXIS_NAME.fullmatch(fold(name).replace("_", " ")) is not None


@lru_cache(maxsize=MOST_REMEMBERED)
def as_point(name: str) -> float | None:
    """The number that a name spells, such as '3998.2' or '450 nm'."""
    match = _AXIS_POINT.fullmatch(name.strip().lower())
    return float(match[1].replace(",", ".")) if match else None


def as_points(names: Sequence[str]) -> np.ndarray | None:
    """None unless all the names spell numbers."""
    points = list(takewhile(lambda point: point is not None, map(as_point, names)))
    return np.array(points) if len(points) == len(names) else None


def numbers_among(cells: Sequence[str]) -> np.ndarray:
    """Those among the cells, before the file's decimal mark is known."""
    numerals = [cell if is_numeral(cell) else as_text(as_point(cell)) for cell in cells]
    numerals = [*filter(None, numerals)]
    mark = "," if any("," in cell and proves(cell, ",") for cell in numerals) else "."
    return np.array(parse_row(SEPARATOR.join(numerals), mark) if numerals else [])


def is_monotone(points: np.ndarray) -> bool:
    steps = np.diff(points)
    return bool((steps > 0).all() or (steps < 0).all())


def is_count(points: np.ndarray) -> bool:
    """Whether the points are 0..p-1 or 1..p, in that order."""
    return len(points) > 0 and points[0] in (0, 1) and bool((np.diff(points) == 1).all())


def is_even(points: np.ndarray) -> bool:
    """Whether most of the steps between three or more distinct points are like the step before."""
    steps = np.diff(np.sort(points))
    alike = np.abs(np.log(steps[1:] / steps[:-1])) < (0.25 if len(points) >= 8 else 0.01)
    return bool(alike.mean() >= 0.75)


def is_grid(points: np.ndarray) -> bool:
    """Whether the points, in any order, are spaced as a spectrometer spaces them.

    Numbered columns are not, nor are a few irregular numbers such as isotope masses. A grid may
    have gaps, and its step may drift, as it does where wavelengths were turned into wavenumbers.
    """
    if len(points) < 3:
        return False
    steps = np.diff(np.sort(points))
    numbered = points.min() in (0, 1) and (points % 1 == 0).all() and np.median(steps) == 1
    return not numbered and bool((steps > 0).all()) and (len(points) >= IRREGULAR_GRID or is_even(points))


def is_curve(values: np.ndarray) -> bool:
    """Whether, along the last axis, each value is much like the next."""
    centred = np.nan_to_num(values - np.nan_to_num(values).mean(-1, keepdims=True))
    return bool((centred[..., 1:] * centred[..., :-1]).sum() > _SMOOTH * (centred**2).sum())


def in_order(cells: Sequence[str]) -> np.ndarray | None:
    """The first of many numbers, if they rise or fall. A faulty cell is let pass, to be reported as an axis's."""
    if len(cells) < SHORTEST_SPECTRUM or len(numbers := numbers_among(cells[:HEAD])) + 1 < SHORTEST_SPECTRUM:
        return None
    points = np.array(list(dict.fromkeys(numbers.tolist())))
    return points if len(points) >= len(numbers) - 1 and is_monotone(points) else None


def runs_like_an_axis(cells: Sequence[str]) -> bool:
    """Whether the cells are numbers in order, and evenly spaced."""
    return (points := in_order(cells)) is not None and is_even(points)
