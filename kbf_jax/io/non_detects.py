"""Cells that hold no number: not measured, or below a limit of detection."""

import re

import numpy as np

from kbf_jax.io.names import is_numeral

MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "null", "none", "-"})

_LESS_THAN = re.compile(r"(<=?|≤|＜)\s*")
_LIMIT = r"(l\.?[lo]?\.?o?\.?[dq]\.?|m?\.?d\.?l\.?|(the )?(detection )?limit( of detection)?|detection)"
_WORDS = r"lod|n[./]? ?d\.?|b\.?d\.?(l\.?)?|bl[oq]?[dq]|(not? ?|non[- ]?)detect(ed)?"
_UNSTATED = re.compile(rf"({_LESS_THAN.pattern}|below |under ){_LIMIT}|{_WORDS}")
_MARKS = ("<=", "<", "≤", "＜")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def states_a_limit(cell: str) -> bool:
    """Such as "<0.05"."""
    return bool((mark := _LESS_THAN.match(cell)) and is_numeral(cell[mark.end() :]))


def is_non_detect(cell: str) -> bool:
    """Such as "<0.05", "<LOD" or "n.d."."""
    return states_a_limit(cell) or _UNSTATED.fullmatch(cell.lower()) is not None


def without_marks(text: str) -> str:
    """Text in which every stated limit reads as a number."""
    for mark in _MARKS:
        text = text.replace(mark, "")
    return text


def limits_or_none(limits: np.ndarray) -> np.ndarray | None:
    """As `Objects.limits` has them."""
    return None if np.isnan(limits).all() else limits
