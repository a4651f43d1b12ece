"""What software writes beside the measurements: summaries, errors, limits, backgrounds and positions."""

import re
from collections.abc import Sequence
from itertools import groupby

from kbf_jax.errors import InputError
from kbf_jax.io.names import as_points, fold, is_axis_name
from kbf_jax.io.table import Table
from kbf_jax.io.units import ABSORBANCE, PERCENT, REFLECTANCE, TRANSMITTANCE

_SUFFIX = r"( values?| of .*| ?\(.*\)| ?%)?:?"
_CENTRE = re.compile(rf"(?i)(.*[ _-])?(mean|average|avg\.?|median|mittelwert){_SUFFIX}")
_SPREAD = re.compile(
    rf"(?i)(.*[ _-])?(st(an)?d(ard)?\.? ?(dev(iation)?|err(or)?)\.?|stdev(\.[sp])?|%? ?rsd|variance|lo[dq]){_SUFFIX}"
)
# Each of these may also be a source: a person's initials, a brand or a standard.
_PERHAPS_SUMMARY = re.compile(
    rf"(?i)(.*[ _-])?(\d? ?s\.?[de]\.?m?|std\.?|%? ?cv|min(imum)?|max(imum)?|range|count|n|sum|totals?){_SUFFIX}"
)
_CERTAIN_ERROR = re.compile(r"(?i)\d ?s[de]|lo[dq]|rsd|err|unc|±|\+")
_ERROR = re.compile(
    r"(?i)(?<![a-z0-9])(?:(int|prop)?\d? ?(s\.?d|(?-i:SE|se)|sem|sigma|σ)|\ds|r?std?(\.? ?(dev|err))?|rsd|cv|"
    r"err(or)?|unc(ert(ainty)?)?|lo[dq]|m?dl|(detection )?limit)(?![a-z])|±|\+/-|\+-"
)
_JOIN = re.compile(r"_|(?<=[a-z0-9])(?=[A-Z][A-Za-z])")  # of the words in Sr_2SE and FeError
_UNITS = re.compile(r"(?i)\b(pp[mbt]|wt|[mµμun]?g|kg|cps|conc|mean|avg|value)\b|\W")
_CONCENTRATION = re.compile(r"(?i)[(\[]?(pp[mbt]|cps|counts|(wt|at|mass)?\.? ?%|[mµμun]?g/(k?g|m?l))[)\]]?")
_BACKGROUND = re.compile(
    r"(.*[^a-z])?(dark|reference|background|baseline|blank|phase)"
    r"([^a-z]|spectrum|scan|data|single|beam|channel|counts|abs|%[tr])*"
)
_POSITION = re.compile(r"(|nan|t|(elapsed )?time|depth|[xyz]( ?pos(ition)?)?|position)( ?[(\[].*)?")


def is_row_of_units(cells: Sequence[str]) -> bool:
    """Such as ppm, ppm, wt% under the names of the columns."""
    filled = [cell for cell in cells if cell]
    return sum(bool(_CONCENTRATION.fullmatch(cell)) for cell in filled) > len(filled) / 2


def summary_rows(table: Table, j: int) -> list[int]:
    """The rows that a column names as statistics of the rows above. A source's replicates repeat their name."""
    cells = table.text(j)
    distinct = set(cells)
    centres, spreads = (set(filter(pattern.fullmatch, distinct)) for pattern in (_CENTRE, _SPREAD))
    named = centres | spreads | set(filter(_PERHAPS_SUMMARY.fullmatch, distinct))
    if named == distinct and centres:  # the means are the objects
        return [i for i, cell in enumerate(cells) if cell not in centres]
    found: list[int] = []
    for is_named, group in groupby(range(len(cells) if named else 0), lambda i: cells[i] in named):
        rows = [i for i in group if not _repeats(cells, i)] if is_named else []
        if not rows or len(rows) == len(cells):
            continue
        if any(cells[i] in centres or cells[i] in spreads for i in rows):
            found += rows
        elif rows[-1] == len(cells) - 1 and cells.count(cells[-1]) == 1 and len(cells[-1]) > 1:
            raise InputError(
                f"{table.where(rows[-1], j)}: {cells[-1]!r} looks like a summary of the rows above. "
                "Remove the row or, if it is a source, rename it."
            )
    return found


def _repeats(cells: list[str], i: int) -> bool:
    return cells[i] in cells[i + 1 : i + 2] + cells[i - 1 : i]


def is_statistic(name: str) -> bool:
    """Whether a spectrum is named as the mean or the deviation of those beside it."""
    return bool(_CENTRE.fullmatch(name) or _SPREAD.fullmatch(name) or _ERROR.fullmatch(name))


def errors_among(names: Sequence[str]) -> list[int]:
    """The places of names such as Sr88_2SE and Sr88_LOD beside Sr88_ppm, and of a bare SD or ±."""
    if as_points(names) is not None:
        return []
    words = [_JOIN.sub(" ", name) for name in names]
    marks = {k: mark for k, name in enumerate(words) if (mark := _ERROR.search(name))}
    measured = {_stem(name) for k, name in enumerate(words) if k not in marks} if marks else set()
    found = []
    for k, mark in marks.items():
        stem = _stem(words[k][: mark.start()]) or _stem(words[k][mark.end() :])
        may_be_selenium = mark[0].lower() == "se" and names.count(names[k]) == 1
        is_bare = (not stem or stem.isdigit()) and k > 0 and not may_be_selenium
        if (stem and stem in measured) or (measured and (is_bare or _CERTAIN_ERROR.search(mark[0]))):
            found.append(k)
    return found


def _stem(name: str) -> str:
    return fold(_UNITS.sub("", name))


def is_position(name: str) -> bool:
    """Whether a column that stands before spectra may be their time or their place in a map."""
    return _POSITION.fullmatch(fold(name)) is not None or is_axis_name(name)


def of_the_sample(names: Sequence[str], quantities: Sequence[str | None]) -> list[int]:
    """Which of a file's spectra are the sample's: no background, and no other form of the first result."""
    every = range(len(names))
    sample = [k for k in every if not _BACKGROUND.fullmatch(fold(names[k]))] or list(every)
    results = (ABSORBANCE, TRANSMITTANCE, REFLECTANCE)
    result = next(
        (quantities[k] for k in sample if str(quantities[k]).removeprefix(PERCENT) in results), None
    )
    return [k for k in sample if result is None or quantities[k] in (result, None)]
