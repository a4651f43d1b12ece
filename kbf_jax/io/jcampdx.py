"""JCAMP-DX spectra, checked against what their own headers say."""

import io
import re
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.part import Part


def is_jcamp(data: bytes) -> bool:
    """Whether a file begins as the format requires."""
    return re.match(rb"(\xef\xbb\xbf)?\s*##\s*TITLE\s*=", data[:200], re.IGNORECASE) is not None


def read_jcamp(name: str, data: bytes) -> list[Part]:
    """One part for each spectrum in the file."""
    import jcamp

    # The library takes a comment for part of the value before it.
    lines = [line.partition("$$")[0].strip() for line in data.decode("ascii", "ignore").splitlines()]
    for line in lines:
        if count := re.match(r"##NPOINTS\s*=\s*(\d+)", line, re.IGNORECASE):
            limits.check_shape(name, 1, int(count[1]))
    try:
        # It reports failed checks by printing them.
        with redirect_stdout(io.StringIO()) as printed:
            record = jcamp.read(lines)
    except Exception as error:  # and it raises bare exceptions
        raise InputError(f"{name} cannot be read as JCAMP-DX ({error}). Export it as CSV.") from error
    if "Y-Check failed" in printed.getvalue():
        raise InputError(
            f"{name} fails the checks built into its compressed data. Export it again, or as CSV."
        )
    blocks = [block for block in record.get("children", [record]) if "xydata" in block or "xypoints" in block]
    if not blocks:
        raise InputError(f"{name} holds no spectrum as ##XYDATA or ##XYPOINTS.")
    return [_spectrum(name, block) for block in blocks]


def _spectrum(name: str, block: dict[str, Any]) -> Part:
    x, y = block["x"], block["y"]
    if not len(x) == len(y) == block.get("npoints", len(y)) or len(y) < 2:
        raise InputError(
            f"{name} has {len(y):,} points, but its ##NPOINTS is {block.get('npoints')}. "
            "Export it again, or as CSV."
        )
    if not np.isfinite([x, y]).all() or len(np.unique(x)) < len(x):
        raise InputError(f"{name} has a value that is not finite, or a point that stands twice on its axis.")
    if str(block.get("xunits", "")).lower().startswith("microm") and x.min() > 0:
        x = 1e4 / x
    stated = str(block.get("yunits", "")).lower()
    units = "transmittance" if "transmi" in stated or stated == "%t" else None
    return Part(name, y[None, :], axis=x, units="absorbance" if "absorbance" in stated else units)
