"""Columns that number or name the rows, which must never pass for measurements.

As a feature, a source's number would make every same-source pair look alike, and so overstate the evidence.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.names import MOST_REMEMBERED, fold, is_numeral
from kbf_jax.io.table import Table
from kbf_jax.objects import Objects

_GROUPS = "source|item|sample|specimen|exhibit|case|class|label|group|set|subject|speaker|writer|name"
_MEMBERS = (
    "piece|replicate|replication|rep|repeat|repetition|fragment|particle|chip|spot|scan|run|trial|batch|"
    "measurement|observation|obs|object|token|record|row|index|idx|serial|file"
)
_NUMBER = "id|no|nr|num|number|name|code|index|#"
_GROUP = re.compile(rf"({_GROUPS}) ?({_NUMBER})?")
_ANY = re.compile(rf"({_GROUPS}|{_MEMBERS}) ?({_NUMBER})?|no|nr|num|number|#|unnamed \d+|")
_ID = re.compile(r"(.* )?(id|uid|identifier)|id .*")
_CIRCUMSTANCE = re.compile(rf"(.* )?(date|day|week|month|year|lot|type)( ?({_NUMBER}))?|date .*")
_MEASURED = re.compile(r"index|measurement|observation|obs|no|unnamed \d+|")
_OUTNUMBER = 4


def _words(name: str) -> str:
    return fold(re.sub(r"(?<=[a-z]{2})(?=I[dD]$)|[^\w#]|_", " ", name))


@lru_cache(maxsize=MOST_REMEMBERED)
def is_named_like_one(name: str) -> bool:
    words = _words(name)
    return bool(_ANY.fullmatch(words) or _ID.fullmatch(words)) and bool(words or not name)


def is_identifier(table: Table, j: int, labels: np.ndarray | None) -> bool:
    """Whether a column's name and values both show that it is no feature. Stops where only the name does."""
    if not is_named_like_one(table.header[j]):
        return False
    words, cells = _words(table.header[j]), table.text(j)
    numerals = [is_numeral(cell) for cell in cells]
    whole = all(re.fullmatch(r"\d{1,18}([.,]0+)?", cell) for cell in cells)
    if _MEASURED.fullmatch(words) and _has_fractions(cells, numerals):
        return False  # a refractive index, say
    place, title, distinct = f"{table.name}, column {table.title(j)!r}", table.title(j), len(set(cells))
    if labels is None and distinct > 1 and (distinct < len(cells) or _GROUP.fullmatch(words)):
        raise InputError(
            f"{place} may name the sources, as there is no 'source' column. If it does, give "
            f"--source-column {title!r}; if the file is one set, give --exclude {title!r}."
        )
    if not any(numerals) or (_ID.fullmatch(words) and not _has_fractions(cells, numerals)):
        return True
    if whole:
        values = np.array([int(re.split("[.,]", cell)[0]) for cell in cells])
        sources = Objects(values, np.zeros(len(values)) if labels is None else labels)
        compact = distinct == len(values) and np.ptp(values) < 2 * len(values)
        if compact or values.max() <= 2 * sources.sizes.max() or _is_constant_within(values, sources):
            return True
    raise InputError(_doubt(place, title, "is named like an id or a replicate number"))


def _has_fractions(cells: list[str], numerals: list[bool]) -> bool:
    return any(numeral and re.search(r"[.,]\d*[1-9]", c) for c, numeral in zip(cells, numerals, strict=True))


def _is_constant_within(values: np.ndarray, sources: Objects) -> bool:
    by_source = np.zeros(len(sources.sizes), values.dtype)
    by_source[sources.source] = values
    return len(by_source) < len(values) and bool((by_source[sources.source] == values).all())


def _describes_sources(values: np.ndarray, objects: Objects) -> bool:
    """Whether the sources that have a constant value of their own far outnumber those in which it varies.

    The commonest value is nobody's own: a rare count is 0 throughout most sources.
    """
    by_source = [values[rows] for rows in objects.rows if len(rows) > 1]
    constants = [own[0] for own in by_source if (own == own[0]).all()]
    commonest = np.unique(constants, return_counts=True)[1].max(initial=0)
    return len(constants) - int(commonest) > _OUTNUMBER * (len(by_source) - len(constants))


def _doubt(place: str, title: str, reason: str) -> str:
    """The message for a column that may or may not be a feature."""
    return (
        f"{place} {reason}. Leave it out with --exclude {title!r} or, "
        f"if it is a measurement, give --keep {title!r}."
    )


def require_no_numbering(name: str, objects: Objects, keep: Sequence[str]) -> None:
    """Stop at a column whose values alone look like a numbering. An empty cell does not hide one."""
    if objects.axis is not None:
        return
    empty = np.isnan(objects.values)
    whole = np.flatnonzero(((objects.values == np.rint(objects.values)) | empty).all(0) & ~empty.all(0))
    # Among many columns of counts, a short pattern turns up by chance.
    counts = len(whole) if 2 * len(whole) > objects.values.shape[1] else 0
    for j in whole.tolist():
        title = objects.features[j] if objects.features else str(j + 1)
        reason = _numbers_what(objects.take(~empty[:, j]) if empty[:, j].any() else objects, j, counts)
        if reason and fold(title) not in map(fold, keep):
            raise InputError(_doubt(f"{name}, column {title!r}", title, f"looks as if it {reason}"))


def _numbers_what(objects: Objects, j: int, counts: int) -> str:
    """Of a column of whole numbers, in a table with so many columns of counts."""
    values, n, sizes = objects.values[:, j], len(objects), objects.sizes
    if n < (12 if counts else 4):
        return ""
    distinct, by_chance = len(np.unique(values)), 4 * np.log2(max(counts, 1))
    if (distinct == n and np.ptp(values) == n - 1) or (n >= 12 and (np.diff(values) > 0).all()):
        return "numbers the rows"
    if 3 <= distinct == len(sizes) <= n / 2 and _is_constant_within(values, objects):
        return "numbers the sources"
    if distinct > 1 and n - len(sizes) >= 4 + by_chance and _describes_sources(values, objects):
        return "is a date, a lot or a type: it differs between sources, and hardly ever within one"
    if distinct > 1 and objects.features and _CIRCUMSTANCE.fullmatch(_words(objects.features[j])):
        return "is a date, a lot or a type, going by its name"
    replicated = 2 * len(sizes) <= n and (not counts or n >= 8 + by_chance)
    if replicated and 0 < np.ptp(values) <= sizes.max():
        offset = values[np.lexsort((values, objects.source))] - np.concatenate(
            [np.arange(size) for size in sizes]
        )
        if max(np.mean(offset == 0), np.mean(offset == 1)) >= 0.9:
            return "numbers the rows of each source"
    return ""
