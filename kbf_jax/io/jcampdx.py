"""What JCAMP-DX needs beyond the library, which misreads decimal commas and lets swapped lines pass."""

import re
from contextlib import suppress

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.instruments import read_instrument
from kbf_jax.io.part import Part

_HEAD = 4096
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_COMMA_IN_A_SCALE = re.compile(r"(?im)^\s*##(FIRSTX|LASTX|[XY]FACTOR)\s*=\s*[-+]?\d*,\d")
_PAIRS_AS_XYDATA = re.compile(r"(?i)##XYDATA(?=\s*=\s*\(XY\.\.XY\))")
_TABLE = re.compile(r"(?i)##(?:XYDATA|DATA ?TABLE)\s*=\s*\(X\+\+.*([^#]*)")
_START_OF_LINE = re.compile(r"(?m)^[ \t]*([-+]?\d*\.?\d+(?:[Ee][-+]\d\d)?)")


def is_jcamp(text: str) -> bool:
    """Whether a file has the format's labels at its head and over its data."""
    has_title = re.search(r"(?im)^\s*##\s*(TITLE|JCAMP-?DX)\s*=", text[:_HEAD])
    return bool(has_title and re.search(r"(?i)##\s*(JCAMP|XYDATA|XYPOINTS|PEAK|NTUPLES)", text))


def read_jcamp(name: str, text: str, notes: list[str]) -> list[Part]:
    """A comma may separate two numbers or mark decimals. Only one of the two gives the stated number of points."""
    text = _PAIRS_AS_XYDATA.sub("##XYPOINTS", text.replace("\x1a", ""))
    with_points = _DECIMAL_COMMA.sub(".", text)
    try:
        return _read(name, with_points if _COMMA_IN_A_SCALE.search(text) else text, notes)
    except InputError:
        with suppress(InputError):
            return _read(name, with_points, notes)
        raise


def _read(name: str, text: str, notes: list[str]) -> list[Part]:
    for table in _TABLE.findall(re.sub(r"\$\$.*", "", text)):
        steps = np.diff(np.array(_START_OF_LINE.findall(table), float))
        if (steps > 0).any() and (steps < 0).any():
            raise InputError(f"{name} fails JCAMP-DX's X check: its lines are out of order. Export it again.")
    return read_instrument(name, text.encode(), notes, "a JCAMP-DX file")
