"""The units that a file states, in the names of its columns or in the text around its numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kbf_jax.io.align.conversion import is_like_absorbance
from kbf_jax.io.axes import HEAD, as_point, is_axis_name, numbers_among, runs_like_an_axis
from kbf_jax.io.cells import is_missing
from kbf_jax.io.part import Part
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.table import Table
from kbf_jax.io.units import (
    MICROMETRES,
    TRANSMITTANCE,
    WAVELENGTH,
    axis_unit,
    is_unit,
    plain,
    quantity,
    split_unit,
)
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
    table, mapping = proposal.table, proposal.mapping
    axes, measured = proposal.having("axis"), proposal.measured
    around, found = stated_in(table.about), dict[int | str, str | None]()
    if axes and len(numbers_among([table.row(0)[axes[0]]])):
        found = _of_spectra_in_columns(table, axes, measured, around)
    elif mapping.layout == "values" or runs_like_an_axis(
        [*map(table.title, measured[-HEAD:])] * bool(table.header)
    ):
        found = {"axis": around.axis or axis_unit(table.title(0)), "values": around.values}
    else:
        found = {
            j: (table.units[j] if table.units else "") or split_unit(table.title(j))[1] for j in measured
        }
        found["values"] = None if proposal.having("unit") else unit_of_features(table.about)
    mapping.stated_units = stated = {
        key: unit for key, unit in found.items() if unit and not is_missing(unit)
    }
    if proposal.kind:
        proposal.columns |= {
            j: replace(c, unit=None) for j, c in proposal.columns.items() if j in stated or "values" in stated
        }
        proposal.settle(
            "unit", None if {*stated} - {"axis", *axes} or proposal.having("unit") else proposal.kind.unit
        )
        proposal.settle("axis_unit", None if {*stated} & {"axis", *axes} else proposal.kind.axis_unit)


def _of_spectra_in_columns(
    table: Table, axes: list[int], measured: list[int], around: Units
) -> dict[int | str, str | None]:
    """The names of the columns come before the text around them."""
    found: dict[int | str, str | None] = {"axis": around.axis, "values": around.values}
    found |= zip(measured, quantities([with_its_unit(table, j) for j in measured]), strict=True)
    for j in (j for j in measured if found[j] == TRANSMITTANCE and len(table.title(j)) == 1):
        if is_like_absorbance(Part(table.name, table.parse([j]).T, axis=table.parse(axes[:1]))):
            found[j] = None  # T is a name, since the peaks rise
    for j in axes:
        unit = axis_unit(name := with_its_unit(table, j))
        is_a_distance = unit == MICROMETRES and not (is_axis_name(name) or any(map(found.get, measured)))
        found[j] = None if is_a_distance or (unit == WAVELENGTH and around.axis) else unit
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
            of_axis += [line] * (axis_unit(line) != WAVELENGTH)
            of_values += [line, line.split()[-1], *[below] * (len(below.split()) == 1)]
    of_axis += settings(about, "units?")
    of_values += settings(about, _MODE_KEY) + _PERCENT_ENDS_A_LINE.findall("\n".join(about))
    if len(named := {match[1].lower() for match in map(_QUANTITY_IS_THE_VALUE.search, about) if match}) == 1:
        of_values += named
    return Units(
        next(filter(None, map(axis_unit, of_axis)), None), next(filter(None, map(quantity, of_values)), None)
    )


def unit_of_features(about: Sequence[str]) -> str | None:
    """As in "All values are in ppm"."""
    found = (match[1] for match in map(_FOR_ALL_VALUES.search, about) if match)
    return next(filter(is_unit, found), None)


def setting(about: Sequence[str], key: str) -> float | None:
    """The number after a keyword. EMSA may put a unit between the keyword and its colon."""
    values = (value.rpartition(":")[2].split() for value in settings(about, key))
    return next((as_point(words[0].rstrip(",")) for words in values if words), None)
