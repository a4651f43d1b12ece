"""What software writes beside the measurements: errors, limits, backgrounds and positions."""

import re
from collections.abc import Callable, Sequence
from itertools import islice, permutations

import numpy as np

from kbf_jax.io.names import as_points, fold, is_axis_name
from kbf_jax.io.units import ABSORBANCE, PERCENT, REFLECTANCE, TRANSMITTANCE, quantity

_CERTAIN_ERROR = re.compile(r"(?i)\d ?s[de]|lo[dq]|rsd|err|unc|±|\+")
_ERROR = re.compile(
    r"(?i)(?<![a-z0-9])(?:(int|prop)?\d? ?(s\.?d|(?-i:SE|se)|sem|sigma|σ)|\d(s|-sigma|-σ)|r?std?(\.? ?(dev|err))?|"
    r"[er]sd|(standard|std\.?) deviation|stabw|standardabweichung|precision|cv|ci|err(or)?|fehler|unc(ert(ainty)?)?|"
    r"(?-i:u|^[Us](?=\([A-Z][a-z]?\d*\)))|lo[dq]|lld|(?<!/)m?dl|(det(ection|\.) ?)?limit)(?![a-z])|±|\+/-|\+-"
)
_ELEMENTS = ("se", "u")  # as well as a standard error and an uncertainty
_JOIN = re.compile(r"_|(?<=[a-z0-9])(?=[A-Z][A-Za-z])|(?=Err)")  # of the words in Sr_2SE and FeError
_UNITS = re.compile(r"(?i)\b(pp[mbt]|wt|[mµμun]?g|kg|cps|conc|mean|avg|value)\b|\W")
_CONCENTRATION = re.compile(r"(?i)[(\[]?(pp[mbt]|cps|counts|(wt|at|mass)?\.? ?%|[mµμun]?g/(k?g|m?l))[)\]]?")
_QUALIFIERS = r"([^a-z]|spectrum|scan|data|single|beam|channel|counts|abs|%[tr])*"
_PREFIX = r"(.*[^a-z](?<!for ))?"  # but not "corrected for"
# Dark and white are colours too. After other words, as in "Blue dark", they need a further sign.
_NO_COLOUR = r"((.*: ?|\W*){0}|{1}{0}[ _](spectrum|scan|current|ref(erence)?))"
_DARK = re.compile(_NO_COLOUR.format("dark", _PREFIX) + _QUALIFIERS)
_DARK_AT_THE_END = re.compile(rf"{_PREFIX}dark{_QUALIFIERS}")
_STAGES = ("sample", "signal", "raw", "ref", "reference")  # of one measurement, beside its dark spectrum
_BACKGROUND = re.compile(rf"{_PREFIX}(background|bk?g|baseline|blank|phase){_QUALIFIERS}")
_REFERENCE = re.compile(rf"({_PREFIX}ref(erence)?|{_NO_COLOUR.format('white', _PREFIX)}){_QUALIFIERS}")
_RAW = re.compile(rf"raw{_QUALIFIERS}")
_RAW_BESIDE_DARK = re.compile(rf"{_RAW.pattern}|sample([^a-z0-9]|spectrum|scan|counts)*")
_CORRECTED = re.compile(r"corrected|subtracted|processed|\bratio\b")
_UNIT_OF_A_PLACE = r"( ?[(\[/_].*)?"
_COORDINATE = re.compile(
    rf"((stage|map|pos(ition)?)[ _.]?)?[xyz]( ?(pos(ition)?|coord(inate)?))?{_UNIT_OF_A_PLACE}"
)
_POSITION = re.compile(rf"(|nan|t|(elapsed )?time|frame|temp(erature)?|depth|position){_UNIT_OF_A_PLACE}")
_MOST_EXTRAS = 2  # columns that may go with each feature, such as an error and a limit
_ROUNDING = 0.01  # of its transmittance: two forms of one measurement differ by less at most points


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
        is_bare = (not stem or stem.isdigit()) and k > 0 and k - 1 not in marks
        may_be_an_element = mark[0].lower() in _ELEMENTS and names.count(names[k]) == 1
        follows_most = is_bare and not may_be_an_element and 2 * len(marks) > len(measured) > 0
        is_certain = measured and (before or is_bare) and _CERTAIN_ERROR.search(mark[0])
        if (stem and stem in measured) or follows_most or is_certain:
            found.append(k)
    return found


def may_be_errors(names: Sequence[str]) -> list[str]:
    """Names such as SD, which `errors_among` lets pass for features."""
    return [name for name in names if _ERROR.fullmatch(name) and name.lower() not in _ELEMENTS]


def second_columns(names: Sequence[str]) -> list[str]:
    """Names that repeat those of the features with one same addition: Sr XY and Zr XY beside Sr and Zr.

    They may be errors under an unknown word, or measurements such as F1 width.
    """
    stems, found = {_stem(_JOIN.sub(" ", name)): name for name in names}, []
    for first in islice(filter(None, stems), 1 + _MOST_EXTRAS):
        ends = (stem.split(first, 1) for stem in stems if first in stem)
        # One more letter makes Ca of C, and more digits make x10 of x1.
        additions = (
            (before, after) for before, after in ends if before or not re.fullmatch(r".?|\d+", after)
        )
        for before, after in islice(additions, _MOST_EXTRAS):
            seconds = [stems[second] for stem in stems if (second := before + stem + after) in stems]
            if len(seconds) > 1 and (1 + _MOST_EXTRAS) * len(seconds) >= len(names) - 1:
                found += seconds
    return list(dict.fromkeys(found))


def _stem(name: str) -> str:
    return fold(_UNITS.sub("", name))


def is_position(name: str) -> bool:
    """Whether a column that stands before spectra may be their time or their place in a map."""
    return _POSITION.fullmatch(fold(name)) is not None or is_coordinate(name) or is_axis_name(name)


def is_coordinate(name: str) -> bool:
    """Such as X, map_y or Stage Z (mm)."""
    return _COORDINATE.fullmatch(fold(name)) is not None


def of_the_sample(
    names: Sequence[str], quantities: Sequence[str | None], values: Callable[[int], np.ndarray]
) -> list[int]:
    """Which of a file's spectra are the sample's: no background, and no other form of the first result.

    An examiner's reference is a sample. It is a background only beside a dark spectrum or a stated result.
    `values` gives the spectrum at a place among the names.
    """
    every, names = range(len(names)), [fold(name) for name in names]
    results = [
        k
        for k in every
        if str(quantities[k]).removeprefix(PERCENT) in (ABSORBANCE, TRANSMITTANCE, REFLECTANCE)
    ]
    darks = {k for k in every if _is_dark(names[k], names, bool(results) and k not in results)}
    backgrounds = darks | {k for k in every if _BACKGROUND.fullmatch(names[k])}
    if darks or 0 < len(results) < len(names):
        backgrounds |= {k for k in every if _REFERENCE.fullmatch(names[k])}
    if any(map(_CORRECTED.search, names)):
        backgrounds |= {k for k in every if (_RAW_BESIDE_DARK if darks else _RAW).fullmatch(names[k])}
    sample = [k for k in every if k not in backgrounds] or list(every)
    result = next((quantities[k] for k in sample if k in results), None)
    # Beside its backgrounds, a spectrum that states no unit is the raw signal behind the result.
    forms = (result,) if backgrounds else (result, None)
    chosen = [k for k in sample if result is None or quantities[k] in forms]
    for k in sorted(set(sample).intersection(results).difference(chosen)):
        others = [j for j in chosen if quantities[j] != quantities[k]]
        if all(_names_differ(names[k], names[j]) and not _is_converted(values(k), values(j)) for j in others):
            chosen.append(k)
    return sorted(chosen)


def _is_dark(name: str, names: Sequence[str], is_behind_a_result: bool) -> bool:
    """'Fibre 2 dark' is a dark spectrum beside 'Fibre 2 sample', but a sample beside 'Fibre 1 light'."""
    is_a_stage = _DARK_AT_THE_END.fullmatch(name) and (
        is_behind_a_result or any(name.replace("dark", stage) in names for stage in _STAGES)
    )
    return bool(is_a_stage or _DARK.fullmatch(name))


def may_be_dark(names: Sequence[str]) -> list[str]:
    """Of the names that `of_the_sample` lets pass."""
    return [name for name in names if _DARK_AT_THE_END.fullmatch(fold(name))]


def _names_differ(*names: str) -> bool:
    """Whether each of two names has a word of its own, apart from those for its quantity."""
    words = (re.findall(r"%?[^\W_]+%?", name) for name in names)
    one, other = ({word for word in own if not quantity(word, abbreviated=False)} for own in words)
    return bool(one - other and other - one)


def _is_converted(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether either spectrum is the absorbance of the other, which may be in percent."""
    return len(one) == len(other) and any(
        np.isclose(10.0 ** -absorbance.clip(min=-1), light / scale, rtol=_ROUNDING, atol=0).mean() > 0.5
        for absorbance, light in permutations((one, other))
        for scale in (1, 100)
    )
