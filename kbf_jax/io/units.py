"""The units that a file states, in the names of its columns or in the text around its numbers."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from kbf_jax.io.names import is_axis_name
from kbf_jax.objects import Units

WAVENUMBER, NANOMETRES, MICROMETRES = "1/cm", "nm", "µm"
WAVELENGTH = "wavelengths"  # in a unit that the file does not give
ABSORBANCE, TRANSMITTANCE, REFLECTANCE, PERCENT = "absorbance", "transmittance", "reflectance", "% "

# In each table, the first pattern that occurs in a text decides.
_AXES = {
    r"cm ?\^?[({]?[-−–]1|1? ?/ ?cm": WAVENUMBER,
    r"nm|nanomet(er|re)s?": NANOMETRES,
    r"[μu]m|micromet(er|re)s?|microns?": MICROMETRES,
    r"å|angstroms?": "Å",
    r"kev": "keV",
    r"ev": "eV",
    r"wave ?numbers?|wellenzahl|raman ?shift": WAVENUMBER,
    r"wave ?lengths?": WAVELENGTH,
}
_QUANTITIES = {
    r"absorbance|optical density|log(10)? ?\(?1[/ ][rt]": ABSORBANCE,
    r"kubelka": "Kubelka-Munk units",
    r"trans?mit+[ae]n[cz]\w*|^\W*transmission(sgrad|[\W\d]*| ?[(\[].*)$": TRANSMITTANCE,
    r"(?<!\d)% ?t(ransmission)?|t(rans(mission)?)?\W*%": TRANSMITTANCE,
    r"reflectance|^\W*reflection[\W\d]*$|(?<!\d)% ?r(eflection)?|r(efl(ect(ion)?)?)?\W*%": REFLECTANCE,
    r"counts|cts|cps|single (beam|channel)": "counts",
}
_ABBREVIATIONS = {
    r"abs|^\W*(a|od)\W*$": ABSORBANCE,
    r"^\W*(t|trans)\W*$": TRANSMITTANCE,
    r"^\W*(r|refl)\W*$": REFLECTANCE,
}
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


def axis_unit(text: str) -> str | None:
    """The unit that a name such as 'Wavelength (nm)' gives to an axis."""
    return _first_found(_AXES, text)


def quantity(text: str, abbreviated: bool = True) -> str | None:
    """What a name such as '%T' says of the values. Without `abbreviated`, 'A' and 'ABS' are samples' names."""
    found = _first_found(_QUANTITIES | _ABBREVIATIONS if abbreviated else _QUANTITIES, text)
    in_percent = found in (TRANSMITTANCE, REFLECTANCE) and "%" in _plain(text)
    return f"{PERCENT}{found}" if in_percent else found


def quantities(names: Sequence[str]) -> list[str | None]:
    """The same for the columns of one file. An abbreviation counts only where it stands over all of them."""
    found = [quantity(name) for name in names]
    same = None not in found and (len(set(found)) == 1 or all(len(name) > 1 for name in names))
    return found if same else [quantity(name, abbreviated=False) for name in names]


def settings(about: Sequence[str], key: str) -> list[str]:
    """What follows a keyword, in each line that begins with it."""
    pattern = re.compile(rf"\W*(?:{key})(?![a-z0-9[])[\s:=]*(?P<value>.*)")
    return [match["value"] for line in about if (match := pattern.match(_plain(line)))]


def after_keywords(lines: Sequence[str]) -> list[str]:
    """The lines that state the unit of an axis in so many words, such as 'Y units: %T'."""
    return [line for line in lines if settings([line], f"{_AXIS_KEY}|{_VALUE_KEY}")]


def stated_in(about: Sequence[str]) -> Units:
    """The units in the text around a spectrum: after keywords, or in a line of units such as 'cm-1 %T'."""
    of_axis, of_values = settings(about, _AXIS_KEY), settings(about, _VALUE_KEY)
    for line, below in zip(about, [*about[1:], ""], strict=False):
        is_setting = re.search(r"\d", re.sub(r"[-−]1|1/", "", _plain(line)))  # such as the laser's wavelength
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


def _first_found(table: Mapping[str, str], text: str) -> str | None:
    words = _plain(text)
    found = (unit for pattern, unit in table.items() if re.search(rf"(?<![a-z])({pattern})(?![a-z])", words))
    return next(found, None)


def _plain(text: str) -> str:
    return re.sub(
        r"per ?cent(age)?|\bpct", "%", unicodedata.normalize("NFKC", text).casefold().replace("_", " ")
    )
