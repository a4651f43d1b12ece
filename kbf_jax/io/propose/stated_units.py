"""The units that a file states, in the names of its columns or in the text around its numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kbf_jax.io import units
from kbf_jax.io.align.conversion import is_like_absorbance
from kbf_jax.io.axes import (
    HEAD,
    as_point,
    as_points,
    is_axis_name,
    is_count,
    numbers_among,
)
from kbf_jax.io.cells import is_missing
from kbf_jax.io.part import Part
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.table import Table
from kbf_jax.io.units import axis_unit, plain, quantity
from kbf_jax.objects import Units

_AXIS_KEY = (
    r"x[- ]?(axis)? ?(units?|mode|label)|(x|horizontal)[- ]?axis|abscissa|axis ?unit(\[1\])?|"
    r"(spectral|wavelength) units?|units? of x"
)
_VALUE_KEY = r"y[- ]?(axis)? ?(units?|mode|label)|(y|vertical)[- ]?axis|ordinate( mode| type)?|units? of y"
# These say less, so they come later.
_MODE_KEY = r"data ?(units?|mode|format)|(photometric|measuring) (mode|value)|spectrum type|units?"
_PERCENT_ENDS_A_LINE = re.compile(
    r"(?im)(?:^|[(\[]|[:=]\s*)(% ?(?:t|r|(?:trans|refl)\w*)|(?:trans|refl)\w* ?[(\[]?%)[)\]]?$"
)
# Whatever its keyword. "Transmission" and "reflection" are not here: they may say only how the sample was mounted.
_QUANTITY_IS_THE_VALUE = re.compile(
    r"(?i)(?:^|[:=]|mode|type|format)\W*(absorbance|transmittance|reflectance)(?: spectrum)?\W*$"
)
_FOR_ALL_VALUES = re.compile(
    r"(?i)(?:\b(?:values|concentrations?|results)\b.*\bin|^\W*units?\W)\s*(\S+?)\W?$"
)


def find_units(proposal: Proposal) -> None:
    """What the file states goes before what the mapping of its kind says, but not before the user's word for it."""
    table, mapping, kind = proposal.table, proposal.mapping, proposal.kind
    axes, measured = proposal.having("axis"), proposal.measured
    around, found = stated_in(table.about), dict[int | str, str | None]()
    across = as_points(proposal.titles(measured[-HEAD:])) if table.header and measured else None
    if axes and len(numbers_among([table.row(0)[axes[0]]])):
        found = {"axis": around.axis, "values": around.values} | _of_spectra_in_columns(proposal)
    elif mapping.layout == "values" or (
        mapping.layout == "rows" and across is not None and not is_count(across)
    ):
        found["axis"] = around.axis or (None if 0 in measured else units.axis_unit(table.title(0)))
        found["values"] = (table.units[measured[-1]] if table.units else None) or around.values
    else:
        found = {
            j: (table.units[j] if table.units else "") or units.split_unit(table.title(j))[1]
            for j in measured
        }
        found["values"] = None if proposal.having("unit") else _unit_of_features(table.about)
    stated = mapping.stated_units = {
        key: unit for key, unit in found.items() if unit and not is_missing(unit)
    }
    if kind:
        for j in [j for j in proposal.columns if j in stated or "values" in stated]:
            proposal.columns[j] = replace(proposal.columns[j], unit=None)
        proposal.settle("unit", None if {*stated} - {"axis", *axes} or proposal.having("unit") else kind.unit)
        proposal.settle("axis_unit", None if {*stated} & {"axis", *axes} else kind.axis_unit)


def _of_spectra_in_columns(proposal: Proposal) -> dict[int | str, str | None]:
    """The units in the names of the columns, which come before the text around them."""
    table, axes, measured = proposal.table, proposal.having("axis"), proposal.measured
    found: dict[int | str, str | None] = {}
    for j, unit in zip(measured, quantities([with_its_unit(table, j) for j in measured]), strict=True):
        is_a_name = (
            unit == units.TRANSMITTANCE and len(with_its_unit(table, j)) == 1
        )  # T, where the peaks rise
        if not (
            is_a_name and is_like_absorbance(Part(table.name, table.parse([j]).T, axis=table.parse(axes[:1])))
        ):
            found[j] = unit or (table.units[j] if table.units and units.is_unit(table.units[j]) else None)
    for j in axes:
        unit = units.axis_unit(name := with_its_unit(table, j))
        is_a_distance = unit == units.MICROMETRES and not (is_axis_name(name) or any(found.values()))
        found[j] = (
            None if is_a_distance or (unit == units.WAVELENGTH and stated_in(table.about).axis) else unit
        )
    return found


def with_its_unit(table: Table, j: int) -> str:
    return f"{table.title(j)} {table.units[j] if table.units else ''}".strip()


def quantities(names: Sequence[str]) -> list[str | None]:
    """The same for the columns of one file. An abbreviation counts only where it stands over all of them."""
    found = [quantity(name) for name in names]
    same = None not in found and (len(set(found)) == 1 or all(len(name) > 1 for name in names))
    return found if same else [quantity(name, abbreviated=False) for name in names]


def settings(about: Sequence[str], key: str) -> list[str]:
    """What follows a keyword, in each line that begins with it."""
    pattern = re.compile(rf"\W*(?:{key})(?![a-z0-9[])[\s:=]*(?P<value>.*)")
    return [match["value"] for line in about if (match := pattern.match(plain(line)))]


def after_keywords(lines: Sequence[str]) -> list[str]:
    """The lines that state the unit of an axis in so many words, such as 'Y units: %T'."""
    return [line for line in lines if settings([line], f"{_AXIS_KEY}|{_VALUE_KEY}")]


def stated_in(about: Sequence[str]) -> Units:
    """The units in the text around a spectrum: after keywords, or in a line of units such as 'cm-1 %T'."""
    of_axis, of_values = settings(about, _AXIS_KEY), settings(about, _VALUE_KEY)
    for line, below in zip(about, [*about[1:], ""], strict=False):
        is_setting = re.search(r"\d", re.sub(r"[-−]1|1/", "", plain(line)))  # such as the laser's wavelength
        if is_axis_name(line.lstrip("# ")) and not is_setting:
            of_axis += [line] * (axis_unit(line) != units.WAVELENGTH)
            of_values += [line, line.split()[-1], *[below] * (len(below.split()) == 1)]
    of_axis += settings(about, "units?")
    of_values += settings(about, _MODE_KEY) + _PERCENT_ENDS_A_LINE.findall("\n".join(about))
    if len(named := {match[1].lower() for match in map(_QUANTITY_IS_THE_VALUE.search, about) if match}) == 1:
        of_values += named
    return Units(
        next(filter(None, map(axis_unit, of_axis)), None), next(filter(None, map(quantity, of_values)), None)
    )


def _unit_of_features(about: Sequence[str]) -> str | None:
    """As in "All values are in ppm"."""
    found = (match[1] for match in map(_FOR_ALL_VALUES.search, about) if match)
    return next(filter(units.is_unit, found), None)


def setting(about: Sequence[str], key: str) -> float | None:
    """The number after a keyword. EMSA may put a unit between the keyword and its colon."""
    values = (value.rpartition(":")[2].split() for value in settings(about, key))
    return next((as_point(words[0].rstrip(",")) for words in values if words), None)
