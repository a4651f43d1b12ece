"""Numbers in order: how an axis shows, before the decimal mark is known."""

import re
from collections.abc import Sequence

import numpy as np

from kbf_jax.io.cells import SEPARATOR, is_numeral, parse_row, proves
from kbf_jax.io.names import SHORTEST_SPECTRUM, as_point, is_even

HEAD = 32
"""So many cells of a row or a column show whether it is an axis."""


def is_monotone(points: np.ndarray) -> bool:
    steps = np.diff(points)
    return bool((steps > 0).all() or (steps < 0).all())


def as_numbers(cells: Sequence[str]) -> np.ndarray:
    """Those among the cells, without any unit."""
    numerals = [
        re.sub(r"(?i) ?(nm|1/cm|cm.*)$", "", cell) for cell in cells if is_numeral(cell) or as_point(cell)
    ]
    mark = "," if any("," in cell and proves(cell, ",") for cell in numerals) else "."
    return np.array(parse_row(SEPARATOR.join(numerals), mark) if numerals else [])


def in_order(cells: Sequence[str]) -> np.ndarray | None:
    """The first of many numbers, if they rise or fall. A faulty cell is let pass, to be reported as an axis's."""
    if len(cells) < SHORTEST_SPECTRUM or len(numbers := as_numbers(cells[:HEAD])) + 1 < SHORTEST_SPECTRUM:
        return None
    points = np.array(list(dict.fromkeys(numbers.tolist())))
    return points if len(points) >= len(numbers) - 1 and is_monotone(points) else None


def runs_like_an_axis(cells: Sequence[str]) -> bool:
    """Whether the cells are numbers in order, and evenly spaced."""
    return (points := in_order(cells)) is not None and is_even(points)
