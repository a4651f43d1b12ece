"""The units of spectra and of features: their spellings, and which convert into which."""

import re
import unicodedata
from collections.abc import Mapping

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
# Each family's units, in its first. A bare % is not here: it may be by mass, by volume or of atoms.
_FAMILIES = (
    {
        "ppm": 1,
        "μg/g": 1,
        "mg/kg": 1,
        "ppb": 1e-3,
        "ng/g": 1e-3,
        "μg/kg": 1e-3,
        "mg/g": 1e3,
        "g/kg": 1e3,
        "wt%": 1e4,
    },
    {"mg/l": 1, "μg/ml": 1, "μg/l": 1e-3, "ng/ml": 1e-3, "ng/l": 1e-6, "g/l": 1e3, "mg/ml": 1e3},
    {"mm": 1, "nm": 1e-6, "μm": 1e-3, "cm": 10},
    {"mg": 1, "μg": 1e-3, "g": 1e3, "kg": 1e6},
    {"hz": 1, "khz": 1e3},
    {"s": 1, "ms": 1e-3},
)
_UNIT_IN_A_NAME = re.compile(r"(?i)(.+?)\s*(?:[(\[]([^()\[\]]+)[)\]]|[_ .](pp[mb]|wt\.? ?%))")


def axis_unit(text: str) -> str | None:
    """The unit that a name such as 'Wavelength (nm)' gives to an axis."""
    return _first_found(_AXES, text)


def quantity(text: str, abbreviated: bool = True) -> str | None:
    """What a name such as '%T' says of the values. Without `abbreviated`, 'A' and 'ABS' are samples' names."""
    found = _first_found(_QUANTITIES | _ABBREVIATIONS if abbreviated else _QUANTITIES, text)
    in_percent = found in (TRANSMITTANCE, REFLECTANCE) and "%" in plain(text)
    return f"{PERCENT}{found}" if in_percent else found


def of_spectra(axis: str, values: str) -> Units:
    """From the words of a file or a user."""
    return Units(axis_unit(axis) or axis or None, quantity(values))


def canonical(unit: str) -> str:
    """One spelling for [wt. %], mass% and so on, and for ug and µg."""
    unit = re.sub(r"[\s.()\[\]]", "", plain(unit))
    return re.sub(r"^u(?=[gm])", "μ", re.sub(r"^((mass|weight)%|%(wt|w/w|m/m))$", "wt%", unit))


def is_unit(text: str) -> bool:
    """Whether a text is a unit of features that is known here. Mg, S and Cm are elements."""
    unit = canonical(text)
    is_known = any(unit in family for family in _FAMILIES) or re.fullmatch(
        r"(at|mol|vol)?%|ppt|cps|counts", unit
    )
    return bool(is_known) and text not in ("Mg", "S", "Cm")


def factor(old: str, new: str) -> float | None:
    """What turns values in one unit into the other; None if nothing does."""
    old, new = canonical(old), canonical(new)
    return 1 if old == new else next((f[old] / f[new] for f in _FAMILIES if old in f and new in f), None)


def split_unit(name: str) -> tuple[str, str]:
    """Sr and ppm, of 'Sr (ppm)' or 'Sr_ppm'."""
    match = _UNIT_IN_A_NAME.fullmatch(name)
    return (match[1], match[2] or match[3]) if match and is_unit(match[2] or match[3]) else (name, "")


def _first_found(table: Mapping[str, str], text: str) -> str | None:
    words = plain(text)
    found = (unit for pattern, unit in table.items() if re.search(rf"(?<![a-z])({pattern})(?![a-z])", words))
    return next(found, None)


def plain(text: str) -> str:
    return re.sub(
        r"per ?cent(age)?|\bpct", "%", unicodedata.normalize("NFKC", text).casefold().replace("_", " ")
    )
