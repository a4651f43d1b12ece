"""How names are compared, matched with patterns and quoted; and which names are the points of an axis."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

import numpy as np

SHORTEST_SPECTRUM = 16
"""Fewer numbers in order are more likely masses, lines or labels, unless they are named as an axis."""
IRREGULAR_GRID = 50
"""So many numbers in order may be an axis, however they are spaced."""
ANY = "{any}"
"""In a pattern, any text."""

_MOST_REMEMBERED = 2**15  # names, since a series of cases brings the same thousands of them each time
_UNIT = r"(cm\^?[-−⁻][1¹]|1/cm|nm)"
_AXIS_NAME = re.compile(rf"(wave ?(number|length)?s?|raman ?shift|{_UNIT}|wn|axis)([^a-z0-9].*)?")
_AXIS_POINT = re.compile(rf"([-+]?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?) ?{_UNIT}?")


@lru_cache(maxsize=_MOST_REMEMBERED)
def fold(name: str) -> str:
    """A name without regard to case, the kind of space or how its accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def listed(names: Sequence[str], most: int = 6) -> str:
    """The first few names, quoted for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)[:80]) for name in names[:most]) + more


def parts_of(name: str, pattern: str) -> dict[str, str] | None:
    """What stands for each {field} of a pattern, such as {source}_rep{any}; None if the name does not match."""
    expression = re.escape(pattern).replace(re.escape(ANY), ".*")
    match = re.fullmatch(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+)", expression), name, re.IGNORECASE)
    return match and match.groupdict()


def is_axis_name(name: str) -> bool:
    """Whether a name is one that instruments give to the axis of a spectrum."""
    return _AXIS_NAME.fullmatch(fold(name).replace("_", " ")) is not None


@lru_cache(maxsize=_MOST_REMEMBERED)
def as_point(name: str) -> float | None:
    """The number that a name spells, such as '3998.2' or '450 nm'."""
    match = _AXIS_POINT.fullmatch(name.strip().lower())
    return float(match[1].replace(",", ".")) if match else None


def as_points(names: Sequence[str]) -> np.ndarray | None:
    """None unless all the names spell numbers."""
    points = list(takewhile(lambda point: point is not None, map(as_point, names)))
    return np.array(points) if len(points) == len(names) else None


def is_count(points: np.ndarray) -> bool:
    """Whether the points are 0..p-1 or 1..p, in that order."""
    return len(points) > 0 and points[0] in (0, 1) and bool((np.diff(points) == 1).all())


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


def is_even(points: np.ndarray) -> bool:
    """Whether most of the steps between three or more distinct points are like the step before."""
    steps = np.diff(np.sort(points))
    alike = np.abs(np.log(steps[1:] / steps[:-1])) < (0.25 if len(points) >= 8 else 0.01)
    return bool(alike.mean() >= 0.75)
