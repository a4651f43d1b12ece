"""What software writes beside the measurements: errors, limits, backgrounds and positions."""

import re
from collections.abc import Sequence

from kbf_jax.io.names import as_points, fold, is_axis_name
from kbf_jax.io.units import ABSORBANCE, PERCENT, REFLECTANCE, TRANSMITTANCE

_CERTAIN_ERROR = re.compile(r"(?i)\d ?s[de]|lo[dq]|rsd|err|unc|±|\+")
_ERROR = re.compile(
    r"(?i)(?<![a-z0-9])(?:(int|prop)?\d? ?(s\.?d|(?-i:SE|se)|sem|sigma|σ)|\ds|r?std?(\.? ?(dev|err))?|rsd|cv|ci|"
    r"(?-i:u)|err(or)?|fehler|unc(ert(ainty)?)?|lo[dq]|m?dl|(det(ection|\.) ?)?limit)(?![a-z])|±|\+/-|\+-"
)
_ELEMENTS = ("se", "u")  # as well as a standard error and an uncertainty
_JOIN = re.compile(r"_|(?<=[a-z0-9])(?=[A-Z][A-Za-z])|(?=Err)")  # of the words in Sr_2SE and FeError
_UNITS = re.compile(r"(?i)\b(pp[mbt]|wt|[mµμun]?g|kg|cps|conc|mean|avg|value)\b|\W")
_CONCENTRATION = re.compile(r"(?i)[(\[]?(pp[mbt]|cps|counts|(wt|at|mass)?\.? ?%|[mµμun]?g/(k?g|m?l))[)\]]?")
_QUALIFIERS = r"([^a-z]|spectrum|scan|data|single|beam|channel|counts|abs|%[tr])*"
_BACKGROUND = re.compile(rf"(.*[^a-z])?(dark|background|bk?g|baseline|blank|phase){_QUALIFIERS}")
_REFERENCE = re.compile(rf"(.*[^a-z])?(ref(erence)?|white){_QUALIFIERS}")
_RAW = re.compile(rf"raw{_QUALIFIERS}")
_CORRECTED = re.compile(r"corrected|subtracted|processed")
_POSITION = re.compile(
    r"(|nan|t|(elapsed )?time|frame|depth|(stage )?[xyz]( ?pos(ition)?)?|position)( ?[(\[/_].*)?"
)


def is_row_of_units(cells: Sequence[str]) -> bool:
    """Such as ppm, ppm, wt% under the names of the columns."""
    filled = [cell for cell in cells if cell]
    return sum(bool(_CONCENTRATION.fullmatch(cell)) for cell in filled) > len(filled) / 2


def errors_among(names: Sequence[str]) -> list[int]:
    """The places of names such as Sr88_2SE and Sr88_LOD beside Sr88_ppm, and of a bare SD or ± after most values."""
    if as_points(names) is not None:
        return []
    words = [_JOIN.sub(" ", name) for name in names]
    marks = {k: mark for k, name in enumerate(words) if (mark := _ERROR.search(name))}
    measured = {_stem(name) for k, name in enumerate(words) if k not in marks} if marks else set()
    found = []
    for k, mark in marks.items():
        before, after = _stem(words[k][: mark.start()]), _stem(words[k][mark.end() :])
        stem = before or after
        is_bare = (not stem or stem.isdigit()) and k > 0
        may_be_an_element = mark[0].lower() in _ELEMENTS and names.count(names[k]) == 1
        follows_most = is_bare and not may_be_an_element and 2 * len(marks) > len(measured) > 0
        is_certain = measured and (before or is_bare) and _CERTAIN_ERROR.search(mark[0])
        if (stem and stem in measured) or follows_most or is_certain:
            found.append(k)
    return found


def may_be_errors(names: Sequence[str]) -> list[str]:
    """Names such as SD, which `errors_among` lets pass for features."""
    return [name for name in names if _ERROR.fullmatch(name) and name.lower() not in _ELEMENTS]


def _stem(name: str) -> str:
    return fold(_UNITS.sub("", name))


def is_position(name: str) -> bool:
    """Whether a column that stands before spectra may be their time or their place in a map."""
    return _POSITION.fullmatch(fold(name)) is not None or is_axis_name(name)


def of_the_sample(names: Sequence[str], quantities: Sequence[str | None]) -> list[int]:
    """Which of a file's spectra are the sample's: no background, and no other form of the first result.

    An examiner's reference is a sample. It is a background only beside a dark spectrum or a stated result.
    """
    every, names = range(len(names)), [fold(name) for name in names]
    results = [
        k
        for k in every
        if str(quantities[k]).removeprefix(PERCENT) in (ABSORBANCE, TRANSMITTANCE, REFLECTANCE)
    ]
    backgrounds = {k for k in every if _BACKGROUND.fullmatch(names[k])}
    if any("dark" in names[k] for k in backgrounds) or 0 < len(results) < len(names):
        backgrounds |= {k for k in every if _REFERENCE.fullmatch(names[k])}
    if any(map(_CORRECTED.search, names)):
        backgrounds |= {k for k in every if _RAW.fullmatch(names[k])}
    sample = [k for k in every if k not in backgrounds] or list(every)
    result = next((quantities[k] for k in sample if k in results), None)
    # Beside its backgrounds, a spectrum that states no unit is the raw signal behind the result.
    forms = (result,) if backgrounds else (result, None)
    return [k for k in sample if result is None or quantities[k] in forms]
