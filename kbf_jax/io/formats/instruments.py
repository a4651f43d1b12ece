"""Instruments' own files and JCAMP-DX, read by openreadout and held to the checks that they carry."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import limits, units
from kbf_jax.io.formats.text import EXPORT_IT
from kbf_jax.io.part import Part
from kbf_jax.io.propose.by_products import beside_the_sample
from kbf_jax.io.propose.proposal import Finding, Proposal
from kbf_jax.io.table import TextTable
from kbf_jax.objects import Units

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
    data: bytes, proposal: Proposal, kind: str = "an instrument's binary file", is_rounded: bool = False
) -> list[Part]:
    """One part for each block that holds spectra of the sample. `is_rounded` excuses JCAMP-DX's X check."""
    import openreadout

    name = proposal.mapping.file
    try:
        with openreadout.File(data, name=name) as file:
            for block in file.traces:
                limits.check_shape(name, block["sweep_count"], block["sample_count"])
            findings = [each for each in file.check()["findings"] if each["severity"] != "info"]
            if faults := [each["message"] for each in findings if each["severity"] == "error"]:
                raise InputError(f"{name} is {kind} that fails its own checks: {faults[0]}. {EXPORT_IT}")
            if not is_rounded and any(each["code"] == _X_CHECK for each in findings):
                raise InputError(
                    f"{name} fails JCAMP-DX's X check: its lines do not begin where its first point, last point and "
                    "number of points put them. A line may be repeated, or the header wrong. Export it again."
                )
            said = [f"{_ROUNDED if each['code'] == _X_CHECK else each['message']}." for each in findings]
            parts = [_spectra(name, file, block, said) for block in _chosen(file, proposal)]
            said += _doubts(dict[str, Any](file.info)["assurance"])
    except openreadout.OpenReadoutError as error:
        reason = str(error).partition(" (hint")[0]
        raise InputError(f"{name} is {kind} that cannot be read ({reason}). {EXPORT_IT}") from error
    for text in said:
        proposal.note(text)
    stated = units.of_spectra(proposal.mapping.axis_unit or "", proposal.mapping.unit or "")
    return [
        replace(p, units=Units(stated.axis or p.units.axis, stated.values or p.units.values)) for p in parts
    ]


def _doubts(assurance: dict[str, Any]) -> Iterator[str]:
    """What the library says of its own reading of this file."""
    if assurance["level"] != "validated":
        yield f"openreadout rates its reading of this file as {assurance['summary']}."
    if (confidence := assurance.get("reader_confidence", "unknown")) != "high":
        yield f"openreadout rates its confidence in its reader of this format as {confidence}."


def _chosen(file: Any, proposal: Proposal) -> list[dict[str, Any]]:
    """The blocks play the part of columns. A file that marks its results is one measurement in several stages."""
    blocks, name = file.traces, proposal.mapping.file
    table = TextTable(name, [*map(_title, blocks)], [], len(blocks), [])
    spectra = {j: _units(block).values for j, block in enumerate(blocks) if _is_spectrum(block)}
    findings = [Finding([j for j in range(len(blocks)) if j not in spectra], "as no spectra", True)]
    if results := [j for j in spectra if blocks[j]["extra"].get("spectrum_role") == "result"]:
        first, *others = [
            j for j in results if spectra[j]
        ] or results  # the matches of a search have no quantity
        rivals = [j for j in others if spectra[j] == spectra[first]]
        findings += [Finding(rivals, f"is marked as a result, as {table.title(first)!r} is")]
        findings += [Finding([j for j in spectra if j != first], "as other stages of the result", True)]
    elif len(spectra) > 1:
        values = [np.asarray(file.read_trace(blocks[j]["index"], 0))[-1] for j in spectra]
        found = beside_the_sample(
            [*map(table.title, spectra)], [q or "other" for q in spectra.values()], values
        )
        findings += [each._replace(places=[[*spectra][k] for k in each.places]) for each in found]
    if any(each.places and not each.is_certain for each in findings):
        proposal.find_kind(lambda _: table.header)
    proposal.take_stated_roles(table)
    for finding in findings:
        proposal.decide(finding)
    proposal.finish()
    if not (chosen := [blocks[j] for j in proposal.measured if j in spectra]):
        raise InputError(f"{name} holds no spectrum, only peak tables, interferograms or images. {EXPORT_IT}")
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
            f"{name} has several values at each point, such as real and imaginary parts. {EXPORT_IT}"
        )
    sweeps = np.array([file.read_trace(block["index"], sweep) for sweep in range(block["sweep_count"])])
    axis, values = file.trace_axis(block["index"]), sweeps[:, -1]
    if (
        axis is None
        or len(np.unique(axis)) < max(len(axis), 2)
        or (has_axis and (sweeps[:, 0] != axis).any())
    ):
        raise InputError(f"{name} has no axis with one distinct place for each value. {EXPORT_IT}")
    whole = np.flatnonzero(np.isfinite(values).all(0))
    if len(whole) < len(axis):
        lacking = f"has no value at {len(axis) - len(whole):,} points"
        if len(whole) < 2 or np.ptp(whole) >= len(whole):
            raise InputError(f"{name} {lacking} within its spectrum. Export it again, whole.")
        notes.append(f"it {lacking} at the ends of its spectrum. They were left out.")
    return Part(name, values[:, whole], axis=axis[whole], units=_units(block))
