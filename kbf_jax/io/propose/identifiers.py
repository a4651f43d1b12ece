"""Columns that number or name the rows.

As a feature, a source's number would make every same-source pair look alike, and so overstate the evidence.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kbf_jax.io.propose import vocabulary
from kbf_jax.io.propose.proposal import Finding
from kbf_jax.objects import Objects

_OUTNUMBER = 4


def named_id(j: int, name: str, values: np.ndarray, sources: np.ndarray) -> Finding:
    """Of a column of numbers whose name is that of an id or a replicate number."""
    words, known = vocabulary.words(name), Objects(values, sources).take(np.isfinite(values))
    if ((numbers := known.values) % 1).any():
        is_doubtful = not vocabulary.MAY_BE_MEASURED.fullmatch(words)
        return Finding(
            [j] * is_doubtful, "has no name, or that of an id, but holds fractions", role="measurement"
        )
    is_numbering = (np.diff(numbers) > 0).all() or len(np.unique(numbers)) == len(numbers) > np.ptp(
        numbers
    ) / 2
    if (
        vocabulary.ID.fullmatch(words)
        or is_numbering
        or numbers.max() <= 2 * known.sizes.max()
        or _is_constant_within(known)
    ):
        return Finding([j], "as ids or replicate numbers", True, "name")
    return Finding([j], "is named like an id or a replicate number")


def numberings(names: Sequence[str], objects: Objects) -> Iterator[Finding]:
    """Columns whose values alone look like a numbering. An empty cell does not hide one."""
    head = objects.values[:_OUTNUMBER]
    whole = [
        j for j in np.flatnonzero(~(head % 1 > 0).any(0)).tolist() if not (objects.values[:, j] % 1 > 0).any()
    ]
    # Among many columns of counts, a short pattern turns up by chance.
    counts = len(whole) if 2 * len(whole) > len(names) else 0
    for j in whole:
        given = np.isfinite(values := objects.values[:, j])
        own = objects if given.all() else objects.take(given)
        if reason := _numbers_what(values[given], own, names[j], counts):
            yield Finding([j], f"looks as if it {reason}")


def _numbers_what(values: np.ndarray, objects: Objects, name: str, counts: int) -> str:
    """Of a column of whole numbers, in a table with so many columns of counts."""
    if (n := len(values)) < (12 if counts else 4):
        return ""
    distinct, by_chance, sizes = len(np.unique(values)), 4 * np.log2(max(counts, 1)), objects.sizes
    if (distinct == n and np.ptp(values) == n - 1) or (n >= 12 and (np.diff(values) > 0).all()):
        return "numbers the rows"
    is_constant = (objects.reduce(np.minimum, values) == objects.reduce(np.maximum, values))[sizes > 1]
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


def _is_constant_within(objects: Objects) -> bool:
    return len(objects.sizes) < len(objects) and bool(
        (objects.values[objects.leading][objects.source] == objects.values).all()
    )
