"""Instruments' own files and JCAMP-DX, read by openreadout and held to the checks that they carry."""

from typing import Any

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import limits, units
from kbf_jax.io.by_products import of_the_sample
from kbf_jax.io.names import listed
from kbf_jax.io.part import Part
from kbf_jax.objects import Units

_EXPORT = "Export the spectrum from the instrument's software as text, such as CSV."
_X_CHECK = "x_sequence"  # the library only warns of it, at half a step
_ROUNDED = (
    "the positions that begin its lines are rounded or one point off, so the axis was taken from its header"
)


def is_instrument_file(name: str, data: bytes) -> bool:
    """Whether a file is binary, and of a spectrometer's format."""
    if b"\0" not in data:
        return False
    import openreadout

    spectrometers = [each["id"] for each in openreadout.formats() if each["family"] == "spectroscopy"]
    try:
        found = openreadout.info(data, view="format", name=name)["format"]
    except openreadout.OpenReadoutError:
        return False
    return found in spectrometers and not data.startswith((b"\xff\xfe", b"\xfe\xff"))  # as UTF-16 text does


def read_instrument(
    name: str,
    data: bytes,
    notes: list[str],
    kind: str = "an instrument's binary file",
    is_rounded: bool = False,
) -> list[Part]:
    """One part for each block that holds spectra of the sample. `is_rounded` excuses JCAMP-DX's X check."""
    import openreadout

    try:
        with openreadout.File(data, name=name) as file:
            for block in file.traces:
                limits.check_shape(name, block["sweep_count"], block["sample_count"])
            findings = [each for each in file.check()["findings"] if each["severity"] != "info"]
            if faults := [each["message"] for each in findings if each["severity"] == "error"]:
                raise InputError(f"{name} is {kind} that fails its own checks: {faults[0]}. {_EXPORT}")
            if not is_rounded and any(each["code"] == _X_CHECK for each in findings):
                raise InputError(
                    f"{name} fails JCAMP-DX's X check: its lines do not begin where its first point, last point and "
                    "number of points put them. A line may be repeated, or the header wrong. Export it again."
                )
            said = [
                f"{name}: {_ROUNDED if each['code'] == _X_CHECK else each['message']}." for each in findings
            ]
            parts = [_spectra(name, file, block, said) for block in _chosen(name, file, said)]
    except openreadout.OpenReadoutError as error:
        reason = str(error).partition(" (hint")[0]
        raise InputError(f"{name} is {kind} that cannot be read ({reason}). {_EXPORT}") from error
    notes += said
    return parts


def _chosen(name: str, file: Any, notes: list[str]) -> list[dict[str, Any]]:
    """A file that marks its result is one measurement in several stages. Others may hold several spectra."""
    blocks = file.traces
    spectra = [block for block in blocks if _is_spectrum(block)]
    if not spectra:
        raise InputError(f"{name} holds no spectrum, only peak tables, interferograms or images. {_EXPORT}")
    results = [block for block in spectra if block["extra"].get("spectrum_role") == "result"]
    sample = of_the_sample(
        [*map(_title, spectra)],
        [_units(block).values or "other" for block in spectra],
        lambda k: np.asarray(file.read_trace(spectra[k]["index"], 0))[-1],
    )
    chosen = results[:1] or [spectra[k] for k in sample]
    if len(blocks) > 1:
        others = listed([_title(block) for block in blocks if block not in chosen]) or "none"
        notes.append(f"{name}: read the blocks {listed([*map(_title, chosen)])}, and left out {others}.")
    return chosen


def _is_spectrum(block: dict[str, Any]) -> bool:
    about = block.get("extra", {})
    is_other = about.get("kind") == "peak_table" or "interferogram" in about.get("data_type", "").lower()
    return bool(about.get("axis")) and not is_other


def _title(block: dict[str, Any]) -> str:
    return block.get("name") or f"block {block['index'] + 1}"


def _units(block: dict[str, Any]) -> Units:
    channel = block["channels"][-1]
    of_values = f"{block['extra'].get('y_quantity', '')} {channel.get('unit') or ''}"
    return Units(units.axis_unit(block["extra"]["axis"].get("unit") or ""), units.quantity(of_values))


def _spectra(name: str, file: Any, block: dict[str, Any], notes: list[str]) -> Part:
    """A block has one spectrum, or one for each point of a series or a map."""
    has_axis = block["extra"]["axis"].get("irregular", False)
    if len(block["channels"]) != 1 + has_axis:
        raise InputError(
            f"{name} has several values at each point, such as real and imaginary parts. {_EXPORT}"
        )
    sweeps = np.array([file.read_trace(block["index"], sweep) for sweep in range(block["sweep_count"])])
    axis, values = file.trace_axis(block["index"]), sweeps[:, -1]
    if (
        axis is None
        or len(np.unique(axis)) < max(len(axis), 2)
        or (has_axis and (sweeps[:, 0] != axis).any())
    ):
        raise InputError(f"{name} has no axis with one distinct place for each value. {_EXPORT}")
    whole = np.flatnonzero(np.isfinite(values).all(0))
    if len(whole) < len(axis):
        lacking = f"{name} has no value at {len(axis) - len(whole):,} points"
        if len(whole) < 2 or np.ptp(whole) >= len(whole):
            raise InputError(f"{lacking} within its spectrum. Export it again, whole.")
        notes.append(f"{lacking} at the ends of its spectrum. They were left out.")
    return Part(name, values[:, whole], axis=axis[whole], units=_units(block))
