"""Spectra in one unit on each axis. Units that cannot be converted into each other are never mixed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import units
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Part, Reading, names_of
from kbf_jax.io.units import ABSORBANCE, PERCENT, REFLECTANCE, TRANSMITTANCE

DARKEST = 1e-4
"""Transmittance below this is noise, which may be negative, and is read as an absorbance of 4."""
_BRIGHTEST = 2  # as a fraction, no transmittance or reflectance passes this in over a tenth of its values
_MOST_ABSORBANCE = 10  # no instrument measures this over half of a spectrum


def in_one_unit(tables: Mapping[str, list[Part]], reading: Reading) -> dict[str, list[Part]]:
    """Convert transmittance to absorbance, and micrometres to wavenumbers. The first table may be a schema's."""
    stated = [(role, _stated(role, part, reading.options)) for role in tables for part in tables[role]]
    if reading.options.transmittance:
        _require_no_absorbance(stated, [part for parts in tables.values() for part in parts])
    one_of_each = list({part.units: part for _, part in reversed(stated)}.values())
    for role, part in stated:
        _require_possible(part)
        if part.units.values is None and len(part.values):
            _require_no_doubt(role, part, one_of_each)
    reflectances = (part.units.values for _, part in stated if _measures(part, REFLECTANCE))
    reflectance = next(reflectances, None)
    converted: dict[str, list[Part]] = {role: [] for role in tables}
    done: dict[tuple[str | None, str | None], list[Part]] = defaultdict(list)
    for role, given in stated:
        part = _in_wavenumbers(_converted(given, reflectance))
        converted[role].append(part)
        for before, after in zip(given.units[:2], part.units[:2], strict=True):
            done[before, after] += [given] * (before != after)
    for (before, after), parts in done.items():
        if parts:
            reading.notes.append(
                f"Converted {before} to {after} in {names_of(parts)}.{_floored(parts, after)}"
            )
    _require_agreement([part for parts in converted.values() for part in parts])
    return converted


def _measures(part: Part, quantity: str) -> bool:
    return part.units.values in (quantity, PERCENT + quantity)


def _fractions(part: Part) -> np.ndarray:
    return part.values / 100 if str(part.units.values).startswith(PERCENT) else part.values


def _quantile(values: np.ndarray, share: float) -> float:
    return float(np.quantile(numbers, share)) if len(numbers := values[~np.isnan(values)]) else np.nan


def _stated(role: str, part: Part, options: ReadOptions) -> Part:
    """What its values are, by the file or else by the options; and whether in percent, by those or the values."""
    quantity = part.units.values
    if role in options.absorbance:
        quantity = quantity or ABSORBANCE
    elif options.transmittance and len(part.values) and quantity not in (ABSORBANCE, PERCENT + TRANSMITTANCE):
        quantity = TRANSMITTANCE
    if quantity in (TRANSMITTANCE, REFLECTANCE) and _quantile(part.values, 0.9) > _BRIGHTEST:
        quantity = PERCENT + quantity
    if quantity == ABSORBANCE and options.transmittance and _quantile(part.values, 0.5) > _MOST_ABSORBANCE:
        raise InputError(f"{part.name} is said to be in absorbance, but its values are too large for that.")
    return replace(part, units=part.units._replace(values=quantity))


def _require_possible(part: Part) -> None:
    if _measures(part, TRANSMITTANCE) and (high := _quantile(_fractions(part), 0.9)) > _BRIGHTEST:
        raise InputError(
            f"{part.name} is said to be in transmittance, but reaches {high:,.0%}. Are its values raw counts?"
        )


def _require_no_absorbance(stated: Sequence[tuple[str, Part]], given: Sequence[Part]) -> None:
    """Of what --transmittance converts. Absorbance has its baseline below its peaks; transmittance has it above."""
    if not any(part.units.values == PERCENT + TRANSMITTANCE for _, part in stated):
        return
    for (role, part), as_given in zip(stated, given, strict=True):
        is_assumed = as_given.units.values is None and part.units.values == TRANSMITTANCE
        if is_assumed and np.nanmedian(part.values) < np.nanmean(part.values):
            raise InputError(
                f"{part.name} looks like absorbance, while other spectra are in % transmittance. "
                f"If it is, add --absorbance {role}; if not, multiply it by 100."
            )


def _require_no_doubt(role: str, part: Part, others: Sequence[Part]) -> None:
    """A part that does not say what it is in must not pass for absorbance where it may be transmittance."""
    for other in others:
        if _measures(other, TRANSMITTANCE) or other.units.from_transmittance:
            given = "was given in transmittance"
        elif other.units.values == ABSORBANCE and _quantile(part.values, 0.5) > _MOST_ABSORBANCE:
            given = "is in absorbance"
        else:
            continue
        raise InputError(
            f"{other.name} {given}, but {part.name} does not say what it is in. Give --transmittance if it is "
            f"in transmittance, or --absorbance {role} if it is in absorbance."
        )


def _converted(part: Part, reflectance: str | None) -> Part:
    """A = -log10 T. Reflectance stays, in the scale of the first spectrum that has it."""
    if _measures(part, TRANSMITTANCE):
        values = -np.log10(np.maximum(_fractions(part), DARKEST))
        converted = part.units._replace(values=ABSORBANCE, from_transmittance=True)
        return replace(part, values=values, units=converted, limits=None)
    if _measures(part, REFLECTANCE) and part.units.values != reflectance:
        values = _fractions(part) if reflectance == REFLECTANCE else 100 * part.values
        return replace(part, values=values, units=part.units._replace(values=reflectance), limits=None)
    return part


def _in_wavenumbers(part: Part) -> Part:
    if part.units.axis != units.MICROMETRES or part.axis is None or part.axis.min() <= 0:
        return part
    return replace(part, axis=1e4 / part.axis, features=(), units=part.units._replace(axis=units.WAVENUMBER))


def _floored(parts: Sequence[Part], unit: str | None) -> str:
    dark = sum(int((_fractions(part) < DARKEST).sum()) for part in parts) if unit == ABSORBANCE else 0
    return f" {dark:,} values below {DARKEST:.2%} were set to an absorbance of 4." if dark else ""


def _require_agreement(parts: Sequence[Part]) -> None:
    axes = {part.units.axis: part for part in reversed(parts) if part.units.axis}
    if units.NANOMETRES in axes:
        axes.pop(units.WAVELENGTH, None)
    values = {part.units.values: part for part in reversed(parts) if part.units.values}
    for what, found in [("axis", axes), ("values", values)]:
        if len(found) > 1:
            (unit, one), (other_unit, other), *_ = found.items()
            raise InputError(
                f"{one.name} has its {what} in {unit}, but {other.name} in {other_unit}. Spectra in different "
                "units cannot be compared. Export them all in one unit."
            )
