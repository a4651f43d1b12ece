"""What the names of columns mean, and how they are compared and quoted."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

import numpy as np

from kbf_jax.io.numerals import SEPARATOR, parse_row, proves

MOST_REMEMBERED = 2**15
"""Names whose meaning is kept, since a series of cases brings the same thousands of them each time."""

SHORTEST_SPECTRUM = 16
"""Fewer numbers in order are more likely masses, lines or labels, unless they are named as an axis."""
HEAD = 32
"""So many cells of a row or a column show whether it is an axis."""
IRREGULAR_GRID = 50
"""So many numbers in order may be an axis, however they are spaced."""

_NUMBER = re.compile(r"[-+−]?(\d[\d.,'’\s]*|[.,]\d+)([eE][-+]?\d+)?")
_UNIT = r"(cm\^?[-−⁻][1¹]|1/cm|nm)"
_AXIS_NAME = re.compile(rf"(wave ?(number|length)?s?|raman ?shift|{_UNIT}|wn|axis)([^a-z0-9].*)?")
_AXIS_POINT = re.compile(rf"([-+]?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?) ?{_UNIT}?")


@lru_cache(maxsize=MOST_REMEMBERED)
def fold(name: str) -> str:
    """A name without regard to case, stray spaces or how its accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def as_text(value: object) -> str:
    """A typed cell as its user would write it: the label 7 is held as 7.0 by Excel and MATLAB."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else repr(float(value)).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    return "" if value is None else str(value).strip()


def listed(names: Sequence[str], most: int = 6) -> str:
    """The first few names, quoted for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in names[:most]) + more


def is_numeral(cell: str) -> bool:
    """Whether a cell is written as a number, whatever its decimal mark."""
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_axis_name(name: str) -> bool:
    """Whether a name is one that instruments give to the axis of a spectrum."""
    return _AXIS_NAME.fullmatch(fold(name).replace("_", " ")) is not None


def as_points(names: Sequence[str]) -> np.ndarray | None:
    """The numbers that the names spell, such as '3998.2' or '450 nm'; None unless all do."""
    points = list(takewhile(lambda point: point is not None, map(as_point, names)))
    return np.array(points) if len(points) == len(names) else None


@lru_cache(maxsize=MOST_REMEMBERED)
def as_point(name: str) -> float | None:
    """The number that one name spells, if it does."""
    match = _AXIS_POINT.fullmatch(name.strip().lower())
    return float(match[1].replace(",", ".")) if match else None


def is_count(points: np.ndarray) -> bool:
    """Whether the points are 0..p-1 or 1..p, in that order."""
    return len(points) > 0 and points[0] in (0, 1) and bool((np.diff(points) == 1).all())


def is_monotone(points: np.ndarray) -> bool:
    """Whether the points only rise or only fall."""
    steps = np.diff(points)
    return bool((steps > 0).all() or (steps < 0).all())


def in_order(cells: Sequence[str]) -> np.ndarray | None:
    """The first of many numbers, if they rise or fall. A faulty cell is let pass, to be reported as an axis's."""
    numerals = [re.sub(_UNIT, "", cell) for cell in cells[:HEAD] if is_numeral(cell) or as_point(cell)]
    if min(len(cells), len(numerals) + 1) < SHORTEST_SPECTRUM:
        return None
    mark = "," if any(proves(cell, ",") for cell in numerals) else "."
    points = np.array(list(dict.fromkeys(parse_row(SEPARATOR.join(numerals), mark).tolist())))
    return points if len(points) >= len(numerals) - 1 and is_monotone(points) else None


def runs_like_an_axis(cells: Sequence[str]) -> bool:
    """Whether the cells are numbers in order, and evenly spaced."""
    return (points := in_order(cells)) is not None and is_even(points)


def is_grid(points: np.ndarray) -> bool:
    """Whether the points, in any order, are spaced as a spectrometer spaces them.

    Numbered columns are not, nor are a few irregular numbers such as isotope masses. A grid may
    have gaps, and its step may drift, as it does where wavelengths were turned into wavenumbers.
    """
    if len(points) < 3:
        return False
    steps = np.diff(np.sort(points))
    numbered = points.min() in (0, 1) and (points % 1 == 0).all() and np.median(steps) == 1
    if numbered or not (steps > 0).all():
        return False
    return len(points) >= IRREGULAR_GRID or is_even(points)


def is_even(points: np.ndarray) -> bool:
    """Whether most of the steps between three or more distinct points are like the step before."""
    steps = np.diff(np.sort(points))
    alike = np.abs(np.log(steps[1:] / steps[:-1])) < (0.25 if len(points) >= 8 else 0.01)
    return bool(alike.mean() >= 0.75)
