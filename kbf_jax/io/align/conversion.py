"""Spectra in one unit on each axis. Units that cannot be converted into each other are never mixed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import units
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Part, joint_units, names_of
from kbf_jax.io.units import ABSORBANCE, PERCENT, REFLECTANCE, TRANSMITTANCE

DARKEST = 1e-4
"""Transmittance below this is noise, which may be negative, and is read as an absorbance of 4."""
SCHEMA = "schema"
"""The role of the part without rows that stands for a system's population."""
_BRIGHTEST = 2  # as a fraction, no transmittance or reflectance passes this in over a tenth of its values
_MOST_ABSORBANCE = 10  # no instrument measures this over half of a spectrum
_LOW_BASELINE, _HIGH_BASELINE = 0.4, 0.6
"""Of the way up its range: the median of absorbance lies below the first, that of transmittance above the second."""
_SPIKES = 0.005  # the share of a spectrum's points, at each end of its range, that may be noise
_SAMPLE = 100  # spectra that show which way a table's peaks point


def in_one_unit(
    tables: Mapping[str, list[Part]], options: ReadOptions, notes: list[str]
) -> dict[str, list[Part]]:
    """Convert transmittance to absorbance and micrometres to wavenumbers, and refuse what still differs."""
    given = [(role, part) for role, parts in tables.items() for part in parts]
    stated = [_stated(role, part, options) for role, part in given]
    if any(part.units.values == PERCENT + TRANSMITTANCE for part in stated):
        for (role, part), as_stated in zip(given, stated, strict=True):
            if part.units.values is None and as_stated.units.values == TRANSMITTANCE:
                _require_no_absorbance(role, part)
    scale = next((part.units.values for part in stated if _measures(part, REFLECTANCE)), None)
    converted = [_with_its_shape(_in_wavenumbers(_converted(part, scale))) for part in stated]
    notes += _conversions(stated, converted)
    _require_agreement(converted)
    absorbing = [part for part in converted if part.units.values == ABSORBANCE]
    by_role = defaultdict(list)
    for (role, _), part in zip(given, converted, strict=True):
        if absorbing and part.units.values is None:
            _require_absorbance(role, part, absorbing, options, notes)
        by_role[role].append(part)
    return by_role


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
    elif options.transmittance and role != SCHEMA and quantity not in (ABSORBANCE, PERCENT + TRANSMITTANCE):
        quantity = TRANSMITTANCE
    if quantity in (TRANSMITTANCE, REFLECTANCE) and _quantile(part.values, 0.9) > _BRIGHTEST:
        quantity = PERCENT + quantity
    if quantity == ABSORBANCE and options.transmittance and _quantile(part.values, 0.5) > _MOST_ABSORBANCE:
        raise InputError(f"{part.name} is said to be in absorbance, but its values are too large for that.")
    return replace(part, units=part.units._replace(values=quantity))


def _require_no_absorbance(role: str, part: Part) -> None:
    """Absorbance has its baseline below its peaks; transmittance has it above."""
    if np.nanmedian(part.values) < np.nanmean(part.values):
        raise InputError(
            f"{part.name} looks like absorbance, while other spectra are in % transmittance. "
            f"If it is, add --absorbance {role}; if not, multiply it by 100."
        )


def _converted(part: Part, reflectance: str | None) -> Part:
    """A = -log10 T. Reflectance stays, in the scale of the first spectrum that has it."""
    if _measures(part, TRANSMITTANCE):
        if (high := _quantile(_fractions(part), 0.9)) > _BRIGHTEST:
            raise InputError(
                f"{part.name} would have a transmittance of {high:,.0%}. Are its values raw counts?"
            )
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


def _with_its_shape(part: Part) -> Part:
    rises = is_like_absorbance(part)
    return part if rises is None else replace(part, units=part.units._replace(like_absorbance=rises))


def is_like_absorbance(part: Part) -> bool | None:
    """Whether most of the spectra have peaks that rise from a low baseline, and values that absorbance can have.

    None if there is no whole spectrum to show it.
    """
    if not len(are_low := _baselines(part) < _LOW_BASELINE):
        return None
    return bool(2 * are_low.sum() > len(are_low) and _quantile(part.values[:_SAMPLE], 0.5) < _MOST_ABSORBANCE)


def _baselines(part: Part) -> np.ndarray:
    """How far up its range the median lies, in each of a sample of whole spectra. It is NaN in a flat one."""
    sample = part.values[:: len(part.values) // _SAMPLE + 1]
    if part.axis is None or not len(sample := sample[np.isfinite(sample).all(1)]):
        return np.empty(0)
    low, median, high = np.quantile(sample, [_SPIKES, 0.5, 1 - _SPIKES], axis=1)
    return (median - low) / np.where(high > low, high - low, np.nan)


def _conversions(stated: Sequence[Part], converted: Sequence[Part]) -> list[str]:
    changed, notes = defaultdict(list), []
    for before, after in zip(stated, converted, strict=True):
        changed[before.units.axis, after.units.axis].append(before)
        changed[before.units.values, after.units.values].append(before)
    for (old, new), parts in changed.items():
        if old != new:
            dark = sum(int((_fractions(part) < DARKEST).sum()) for part in parts) * (new == ABSORBANCE)
            floor = f" {dark:,} values below {DARKEST:.2%} were set to an absorbance of 4." if dark else ""
            notes.append(f"Converted {old} to {new} in {names_of(parts)}.{floor}")
    return notes


def _require_agreement(parts: Sequence[Part]) -> None:
    axes = {part.units.axis: part for part in parts if part.units.axis}
    if units.NANOMETRES in axes:
        axes.pop(units.WAVELENGTH, None)
    values = {part.units.values: part for part in parts if part.units.values}
    for what, found in [("axis", axes), ("values", values)]:
        if len(found) > 1:
            (unit, one), (other_unit, other), *_ = found.items()
            raise InputError(
                f"{one.name} has its {what} in {unit}, but {other.name} in {other_unit}. Spectra in different "
                "units cannot be compared. Export them all in one unit."
            )


def _require_absorbance(
    role: str, part: Part, absorbing: Sequence[Part], options: ReadOptions, notes: list[str]
) -> None:
    """A part that states no unit stands beside absorbance. It must not be transmittance, left unconverted."""
    if role == SCHEMA and (options.transmittance or "population" in options.absorbance):
        return
    if converted := [other for other in absorbing if other.units.from_transmittance]:
        if part.units.like_absorbance and joint_units(converted).like_absorbance:
            notes.append(
                f"The {role.replace(SCHEMA, 'population')} spectra that state no unit were taken to be in absorbance: "
                "their peaks rise from a baseline, as those of the converted spectra do."
            )
            return
    else:
        are_high = _baselines(part) > _HIGH_BASELINE
        is_inverted = joint_units(absorbing).like_absorbance and 2 * are_high.sum() > len(are_high)
        if not (is_inverted or _quantile(part.values, 0.5) > _MOST_ABSORBANCE):
            return
    given = "was given in transmittance" if converted else "is in absorbance"
    fix = "fit the system again with --transmittance" if role == SCHEMA else "give --transmittance"
    raise InputError(
        f"{(converted or absorbing)[0].name} {given}, but {part.name} does not say what it is in. "
        f"If it is in transmittance, {fix}. "
        f"If it is in absorbance, give --absorbance {role.replace(SCHEMA, 'population')}."
    )
