"""What a cell holds: a number with either decimal mark, a non-detect, nothing, or a word."""

import re

import numpy as np
import pandas as pd

SEPARATOR = "\x1f"
"""Joins the cells of a row: one string a row takes a tenth of the memory of one string a cell."""
OTHER_MARK = {".": ",", ",": "."}

_SPACES = " \u00a0\u202f'’"
_NUMBER = re.compile(rf"[-+−]?((\d+|\d{{1,3}}([.,{_SPACES}]\d{{3}})+)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS = {
    mark: re.compile(rf"(?<![\d.,])[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+(?![\d{other}])")
    for mark, other in OTHER_MARK.items()
}
_MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "null", "none", "-"})
LESS_THAN = re.compile(r"(<=?|≤|＜)\s*")
ANNOTATED = re.compile(r"[-+>~]? ?[\d.,]+ ?(%|pp[mb]|-|(±|\+/-|\().*)|\([\d.,]+\)|[<>~].*")
"""A number with a unit, an error or an accountant's minus sign."""
_LIMIT = r"(l\.?[lo]?\.?o?\.?[dq]\.?|m?\.?d\.?l\.?|(the )?(detection )?limit( of detection)?|detection)"
_WORDS = r"lod|n[./]? ?d\.?|b\.?d\.?(l\.?)?|bl[oq]?[dq]|(not? ?|non[- ]?)detect(ed)?"
_UNSTATED_LIMIT = re.compile(rf"({LESS_THAN.pattern}|below |under ){_LIMIT}|{_WORDS}")


def as_text(value: object) -> str:
    """A typed cell as its user would write it: the label 7 is held as 7.0 by Excel and MATLAB."""
    if isinstance(value, float | np.floating):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value).strip()


def is_numeral(cell: str) -> bool:
    """Whether a cell is written as a number, whatever its decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def states_a_limit(cell: str) -> bool:
    """Such as "<0.05"."""
    return bool((mark := LESS_THAN.match(cell)) and is_numeral(cell[mark.end() :]))


def is_non_detect(cell: str) -> bool:
    """Such as "<0.05", "<LOD" or "n.d."."""
    return states_a_limit(cell) or _UNSTATED_LIMIT.fullmatch(cell.lower()) is not None


def is_value(cell: str) -> bool:
    """A number, a non-detect, or what a failed calculation leaves in their place, such as inf or #DIV/0!."""
    return is_numeral(cell) or is_non_detect(cell) or re.fullmatch(r"[-+]?[Ii]nf|#.*[!?]", cell) is not None


def is_word(cell: str) -> bool:
    return not (is_missing(cell) or is_value(cell))


def proves(cell: str, mark: str) -> bool:
    """Whether `mark` can only be this number's decimal mark: so in 1,25 and 0,125, but not in 1,250."""
    other = OTHER_MARK[mark]
    return mark in _without_thousands(cell, other) or cell.rfind(mark) > cell.find(other) >= 0


def _without_thousands(text: str, mark: str) -> str:
    return _THOUSANDS[mark].sub(lambda match: re.sub(r"\D", "", match[0]), text)


def parse_row(row: str, mark: str) -> list[float]:
    """Cells that `SEPARATOR` joins, as correctly rounded numbers; NaN for each that is none."""
    if any(separator in row for separator in OTHER_MARK[mark] + _SPACES):
        row = _without_thousands(row, mark)
    # What float() would accept but the user did not mean as a number is spoilt on purpose.
    row = row.replace(OTHER_MARK[mark], "?").replace("_", "?").replace(mark, ".").replace("−", "-")
    return [_parse_cell(cell) if cell else np.nan for cell in row.split(SEPARATOR)]


def _parse_cell(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def limits_or_none(limits: np.ndarray) -> np.ndarray | None:
    """As `Objects.limits` has them."""
    return None if np.isnan(limits).all() else limits
