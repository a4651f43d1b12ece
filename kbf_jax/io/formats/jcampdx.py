"""What JCAMP-DX needs beyond the library, which misreads decimal commas and lets swapped lines pass."""

import re
from contextlib import suppress
from decimal import Decimal

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.formats.instruments import read_instrument
from kbf_jax.io.part import Part
from kbf_jax.io.propose.proposal import Proposal

_HEAD = 4096
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_COMMA_IN_A_SCALE = re.compile(r"(?im)^\s*##(FIRSTX|LASTX|[XY]FACTOR)\s*=\s*[-+]?\d*,\d")
_PAIRS_AS_XYDATA = re.compile(r"(?i)##XYDATA(?=\s*=\s*\(XY\.\.XY\))")
_TABLE = re.compile(r"(?i)##(?:XYDATA|DATA ?TABLE)\s*=\s*\(X\+\+.*([^#]*)")
_START_OF_LINE = re.compile(r"(?m)^[ \t]*([-+]?\d*\.?\d+(?:[Ee][-+]\d\d)?)(.*)")
_VALUE = re.compile(r"[\d.]+(?:[Ee][-+]\d\d)?|[@A-Za-s%?][\d.]*")
_OF_THE_AXIS = ("FIRSTX?", "LASTX?", "NPOINTS|VAR_DIM", "X?FACTOR")  # NTUPLES give the axis first
_REPEATS, _DIFFERENCES = "STUVWXYZs", "%JKLMNOPQRjklmnopqr"  # the first digits of compressed values


def is_jcamp(text: str) -> bool:
    """Whether a file has the format's labels at its head and over its data."""
    has_title = re.search(r"(?im)^\s*##\s*(TITLE|JCAMP-?DX)\s*=", text[:_HEAD])
    return bool(has_title and re.search(r"(?i)##\s*(JCAMP|XYDATA|XYPOINTS|PEAK|NTUPLES)", text))


def read_jcamp(text: str, proposal: Proposal) -> list[Part]:
    """A comma may separate two numbers or mark decimals. Only one of the two gives the stated number of points."""
    text = _PAIRS_AS_XYDATA.sub("##XYPOINTS", text.replace("\x1a", ""))
    with_points = _DECIMAL_COMMA.sub(".", text)
    try:
        return _read(with_points if _COMMA_IN_A_SCALE.search(text) else text, proposal)
    except InputError:
        with suppress(InputError):
            return _read(with_points, proposal)
        raise


def _read(text: str, proposal: Proposal) -> list[Part]:
    is_rounded = True
    for block in re.split(r"(?i)##\s*TITLE", re.sub(r"\$\$.*", "", text)):
        for lines in filter(None, map(_START_OF_LINE.findall, _TABLE.findall(block))):
            steps = np.diff([float(start) for start, _ in lines])
            if (steps > 0).any() and (steps < 0).any():
                raise InputError(
                    f"{proposal.mapping.file} fails JCAMP-DX's X check: its lines are out of order. Export it again."
                )
            is_rounded &= _begin_in_place(lines, block)
    return read_instrument(text.encode(), proposal, "a JCAMP-DX file", is_rounded)


def _begin_in_place(lines: list[tuple[str, str]], block: str) -> bool:
    """Whether each line begins where the header puts it, to within one point and the last digit of its position."""
    first, last, points, factor = (_number(block, label) for label in _OF_THE_AXIS)
    step, factor = (last - first) / max(points - 1, 1), 1 if np.isnan(factor) else factor
    expected = first + step * np.cumsum([0, *(_advance(values) for _, values in lines[:-1])])
    starts = [Decimal(start) for start, _ in lines]
    digit = min(10.0 ** int(start.as_tuple().exponent) for start in starts)
    return bool(
        (np.abs(factor * np.array(starts, float) - expected) <= abs(step) + abs(factor) * digit).all()
    )


def _number(block: str, label: str) -> float:
    match = re.search(rf"(?i)##(?:{label})\s*=\s*([-+]?(\d+\.?\d*|\.\d+)(E[-+]?\d+)?)", block)
    return float(match[1]) if match else np.nan


def _advance(line: str) -> int:
    """The points from the start of a line to that of the next, which repeats a last value given as a difference."""
    points, is_difference = 0, False
    for value in _VALUE.findall(line):
        if value[0] in _REPEATS:
            points += int(f"{_REPEATS.index(value[0]) + 1}{value[1:].partition('.')[0]}") - 1
        else:
            points, is_difference = points + 1, value[0] in _DIFFERENCES
    return points - is_difference
