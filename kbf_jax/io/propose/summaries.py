"""Means, deviations and other statistics that stand among the objects which they summarise."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from kbf_jax.io.propose.proposal import Finding
from kbf_jax.io.propose.vocabulary import STATISTIC
from kbf_jax.objects import Objects

_LAST_ROWS = 8  # in which a summary without a known name is looked for
_COLUMNS = 20  # that show whether a row is one
_SAMPLE = 1000  # rows that give a column's standard deviation
_LEAST = 3  # rows, and columns, before a row's likeness to a mean is no chance
_MOST = 2 / 3  # of a summary's cells are the statistic; the others may be of ids
_NEAR = 0.001  # of a column's standard deviation, by which a statistic may be off beyond its rounding
_TELLING = 6  # columns count towards the chance of a likeness; more would be counted as independent when they are not
_CHANCE = 1e-5  # at most, that a measurement lies as near to the mean
_PLACES = range(-4, 10)  # to which a value may have been rounded
_UNCONFIRMED = "looks like a summary of others, but its values do not confirm that"


def named(names: Sequence[str], values: np.ndarray) -> list[Finding]:
    """`values` has a row for each name. A source's replicates repeat their name; a summary does not."""
    distinct, values = set(names), _thinned(values)
    if not (matches := {name: match for name in distinct if (match := STATISTIC.fullmatch(name))}):
        return []
    is_object = np.array(
        [
            name not in matches or name in (*names[i - 1 : i], *names[i + 1 : i + 2])
            for i, name in enumerate(names)
        ]
    )
    runs = [[*run] for _, run in groupby(range(len(names)), is_object.__getitem__)]
    confirmed, likely, unlikely = list[int](), list[int](), list[int]()
    for above, run in zip([[], *runs], runs, strict=False):
        is_sure = not is_object[run[0]] and any(not matches[names[i]]["doubtful"] for i in run)
        groups = [above, [i for i in above if names[i] == names[above[-1]]]]
        groups += [np.flatnonzero(is_object).tolist()] if run in (runs[0], *runs[-2:]) else []
        for i in run if not is_object[run[0]] else ():
            match = matches[names[i]]
            is_of_others = (
                not match["of"] or match["of"] in distinct or len(run) > 1
            )  # as "Golden Mean" is not
            checks = (_is_statistic(values[i], values[rows], bool(match["centre"])) for rows in groups)
            if (is_sure or len(values.T) > 1) and any(checks):
                confirmed.append(i)
            elif not is_object.any():  # the means, if there are any, are the objects
                likely += [i] * (is_sure and not match["centre"])
            elif is_sure or (is_of_others and i == len(names) - 1 and len(names[i]) > 1):
                (likely if is_of_others else unlikely).append(i)
    # A few rows with names of their own, below a table's only summaries, may be further ones.
    if len(runs) == 3 and runs[1][-1] in confirmed + likely and len(runs[0]) > 1 and len(runs[2]) <= _LEAST:
        likely += runs[2] * all(names.count(names[i]) == 1 for i in runs[2])
    return [
        Finding(confirmed, "as summaries", True),
        Finding(likely, _UNCONFIRMED),
        Finding(unlikely, _UNCONFIRMED, role="measurement"),
    ]


def _is_statistic(row: np.ndarray, objects: np.ndarray, is_a_centre: bool) -> bool:
    given = np.isfinite(row) & np.isfinite(objects).all(0)
    row, objects, n = row[given], objects[:, given], len(objects)
    if n < 2 or not given.any():
        return False
    mean, spread = objects.mean(0), objects.std(0, ddof=1)
    if is_a_centre:
        statistics = [mean, np.median(objects, 0)]
    else:
        factors = (1, 2, n**-0.5, 2 * n**-0.5, 100 / np.where(mean == 0, np.inf, np.abs(mean)))  # 2 SE, %RSD
        statistics = [each * factor for each in (spread, objects.std(0)) for factor in factors]
        statistics += [mean, objects.min(0), objects.max(0), n * mean, n + 0 * mean, spread**2]
    slack = np.minimum(_rounding(row, objects), np.abs(row) / 10) + _NEAR * spread
    return bool(((np.abs(row - statistics) <= slack).mean(1) >= _MOST).any())


def unnamed_means(objects: Objects) -> Iterator[Finding]:
    """Rows near the foot that are the mean of all above them, or of the source above them; and what follows."""
    values, firsts = _thinned(objects.values), np.flatnonzero(np.diff(objects.labels)) + 1
    for i in range(len(values))[-_LAST_ROWS:]:
        starts = {0, int(firsts[firsts < i].max(initial=0))}
        if any(i - start >= _LEAST and _is_mean(values[i], values[start:i]) for start in starts):
            yield Finding(
                range(i, len(values)), "may be summaries: the first is the mean of the rows above it"
            )
            return


def _is_mean(row: np.ndarray, above: np.ndarray) -> bool:
    """Whether a row is the mean to within rounding, and the digits are too many for that to be chance."""
    varies = (spread := above[:_SAMPLE].std(0)) > 0
    distance = np.abs(row - np.ones(len(above)) @ above / len(above))[
        varies
    ]  # faster than the mean of columns
    chances = np.sort(np.maximum(distance, _last_digit(row[varies]) / 2) / spread[varies]).clip(max=1)
    if len(chances) < _LEAST or not chances[:_TELLING].prod() < _CHANCE:
        return False
    return bool((distance <= (_rounding(row, above) + _NEAR * spread)[varies]).all())


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:, :: math.ceil(values.shape[1] / _COLUMNS) or 1]


def _rounding(row: np.ndarray, objects: np.ndarray) -> np.ndarray:
    return (_last_digit(row) + _last_digit(objects[:_SAMPLE]).min(0)) / 2


def _last_digit(values: np.ndarray) -> np.ndarray:
    """Its worth in each value: 0.01 in 45.22, and 100 in 4,500."""
    too_few = np.sum([values.round(places) != values for places in _PLACES], axis=0)
    return 10.0 ** -(_PLACES.start + too_few)
