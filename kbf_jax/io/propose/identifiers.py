"""Columns that number the rows or the sources.

As a feature, a source's number would make every same-source pair look alike, and so overstate the evidence.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kbf_jax.io.propose import vocabulary
from kbf_jax.io.propose.proposal import Finding
from kbf_jax.objects import Objects

_OUTNUMBER = 4  # times: the sources with a constant value of their own, against those in which it varies
_LEAST_ROWS, _LEAST_ROWS_OF_COUNTS = 4, 12  # in which a pattern shows


def named_id(name: str, values: np.ndarray, sources: np.ndarray) -> Finding:
    """Of one column of numbers whose name is that of an id or a replicate number."""
    words, objects = vocabulary.words(name), Objects(values, sources).take(np.isfinite(values))
    if ((numbers := objects.values) % 1).any():
        is_doubtful = not vocabulary.MAY_BE_MEASURED.fullmatch(words)
        return Finding(
            [0] * is_doubtful, "has no name, or that of an id, but holds fractions", role="measurement"
        )
    counts_rows = (np.diff(numbers) > 0).all() or len(np.unique(numbers)) == len(numbers) > np.ptp(
        numbers
    ) / 2
    if vocabulary.ID.fullmatch(words) or counts_rows or numbers.max() <= 2 * objects.sizes.max():
        return Finding([0], "as ids or replicate numbers", True, "name")
    if len(is_constant := _constant_in_each_source(numbers, objects)) and is_constant.all():
        return Finding([0], "as ids or replicate numbers", True, "name")
    return Finding([0], "is named like an id or a replicate number")


def numberings(names: Sequence[str], objects: Objects) -> Iterator[Finding]:
    """Columns whose values alone look like a numbering. An empty cell does not hide one."""
    candidates = np.flatnonzero(~has_fractions(objects.values[:_LEAST_ROWS])).tolist()
    whole = [j for j in candidates if not has_fractions(objects.values[:, j])]
    counts = (
        len(whole) if 2 * len(whole) > len(names) else 0
    )  # among many, a short pattern turns up by chance
    for j in whole:
        given = np.isfinite(values := objects.values[:, j])
        if reason := _numbers_what(
            names[j], values[given], objects if given.all() else objects.take(given), counts
        ):
            yield Finding([j], f"looks as if it {reason}")


def has_fractions(values: np.ndarray) -> np.ndarray:
    return (np.modf(values)[0] ** 2 > 0).any(0)


def _numbers_what(name: str, values: np.ndarray, objects: Objects, counts: int) -> str:
    """Of a column of whole numbers, in a table with so many columns of counts."""
    if (n := len(values)) < (_LEAST_ROWS_OF_COUNTS if counts else _LEAST_ROWS):
        return ""
    distinct, by_chance, sizes = len(np.unique(values)), 4 * np.log2(max(counts, 1)), objects.sizes
    if distinct == n == np.ptp(values) + 1 or (n >= _LEAST_ROWS_OF_COUNTS and (np.diff(values) > 0).all()):
        return "numbers the rows"
    is_constant = _constant_in_each_source(values, objects)
    if 3 <= distinct == len(sizes) <= n / 2 and is_constant.all():
        return "numbers the sources"
    # The commonest value is nobody's own: a rare count is 0 throughout most sources.
    commonest = np.unique(values[objects.leading][sizes > 1][is_constant], return_counts=True)[1].max(
        initial=0
    )
    if n - len(sizes) >= 4 + by_chance and is_constant.sum() - commonest > _OUTNUMBER * (~is_constant).sum():
        return "is a date, a lot or a type: it differs between sources, and hardly ever within one"
    if distinct > 1 and vocabulary.DATE_OR_LOT.fullmatch(vocabulary.words(name)):
        return "is a date, a lot or a type, going by its name"
    if 2 * len(sizes) <= n and (not counts or n >= 8 + by_chance) and 0 < np.ptp(values) <= sizes.max():
        offset = values[np.lexsort((values, objects.source))] - np.concatenate([*map(np.arange, sizes)])
        if max(np.mean(offset == 0), np.mean(offset == 1)) >= 0.9:
            return "numbers the rows of each source"
    return ""


def _constant_in_each_source(values: np.ndarray, objects: Objects) -> np.ndarray:
    """Of those with several objects."""
    return (objects.reduce(np.minimum, values) == objects.reduce(np.maximum, values))[objects.sizes > 1]
