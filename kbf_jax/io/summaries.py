"""Means, deviations and other statistics that stand among the objects which they summarise."""

import math
import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.names import fold
from kbf_jax.io.table import Table

_MEAN = r"mean|average|avg\.?"
_SUFFIX = r"( values?| of .*| ?[(\[].*[)\]]| ?%)?:?"
_CENTRE = re.compile(rf"(?i)(.*[ _-])?({_MEAN}|median|mittelwert|moyenne|x̄){_SUFFIX}|({_MEAN})[ _]\w{{1,3}}")
_SPREAD = re.compile(
    r"(?i)(.*[ _-])?(st(an)?d(ard)?\.? ?(dev(iation)?|err(or)?|abw(eichung)?)\.?|stdev(\.[sp])?|[eé]cart.type|"
    rf"stabw|desv\.? ?est\.?|%? ?rsd|variance|lo[dq]|detection limit){_SUFFIX}"
)
# Each of these may also be a source: a person's initials, a brand or a standard.
_DOUBTFUL = re.compile(
    r"(?i)(.*[ _-])?(\d? ?(s\.?[de]\.?m?|sigma|σ)|std\.?|%? ?co?v|ci|min(imum)?|max(imum)?|range|count|n|sum|"
    rf"totals?|statistics|\d\d%){_SUFFIX}|sd[ _]\w{{1,3}}|mw|media|(?-i:s)"
)
_BOUND = re.compile(r"(?i)(.*[ _-])?(lower|upper)([ _](bound|limit|ci))?\W*[\d%]*\W*")
_LAST_ROWS = 8  # in which a mean without a name is looked for
_COLUMNS = 20  # that show whether a row is one
_SAMPLE = 1000  # rows that give a column's standard deviation
_LEAST = 3  # rows, and columns, before a row's likeness to a mean is no chance
_AMONG = 1 / 3  # of a source's values, at least, lie within the range of the others'
_NEAR = 0.001  # of a column's standard deviation, by which a mean may be off beyond its rounding
_TELLING = 6  # columns count towards the chance of a likeness; more would be counted as independent when they are not
_CHANCE = 1e-5  # at most, that a measurement lies as near to the mean
_PLACES = range(-4, 10)  # to which a value may have been rounded


def named_in(names: Sequence[str]) -> list[int]:
    """The places of the names that are statistics. A source's replicates repeat their name; a summary does not."""
    distinct = set(names)
    centres = set(filter(_CENTRE.fullmatch, distinct))
    certain = centres | set(filter(_SPREAD.fullmatch, distinct))
    if not certain:
        return []
    named = certain | set(filter(_DOUBTFUL.fullmatch, distinct))
    if named == distinct:  # the means, if there are any, are the objects
        return [i for i, name in enumerate(names) if centres and name not in centres]
    found = []
    for is_named, group in groupby(range(len(names)), lambda i: names[i] in named):
        single = [i for i in group if is_named and not _repeats(names, i)]
        if any(names[i] in certain for i in single):
            found += single
    return found


def _repeats(names: Sequence[str], i: int) -> bool:
    return names[i] in (*names[i - 1 : i], *names[i + 1 : i + 2])


def among_spectra(table: Table, columns: Sequence[int]) -> set[int]:
    """The columns that are statistics. Lower and Upper may be layers of paint, unless they enclose a spectrum."""
    bounds = [j for j in columns if _BOUND.fullmatch(table.title(j))]
    others = [j for j in columns if j not in bounds]
    if len(bounds) == 2 and others:
        values = table.parse([*bounds, *others])
        if ((values[:, 2:] - values[:, :1]) * (values[:, 2:] - values[:, 1:2]) <= 0).all(0).any():
            return {*bounds, *among_spectra(table, others)}
    return {columns[k] for k in named_in([*map(table.title, columns)])}


def rows_named_in(table: Table, j: int) -> list[int]:
    """The rows that a column names as statistics. Stops where the rows at the foot may or may not be more of them."""
    names = table.text(j)
    rows, last = named_in(names), len(names) - 1
    if last in rows:
        return rows
    # The names that follow each block of summaries: one same name, which stands nowhere else, may be a further one.
    following = [names[i] for i in {i + 1 for i in rows} - set(rows)]
    is_further = len(set(following)) == 1 and rows[0] > 1
    if is_further and all(names.count(name) == len(following) for name in names[rows[-1] + 1 :]):
        doubt = rows[-1] + 1
    elif (
        last
        and names.count(names[last]) == 1 < len(names[last])
        and _may_be_a_summary(table, names[last], names)
    ):
        doubt = last
    else:
        return rows
    raise InputError(
        f"{table.where(doubt, j)}: {names[doubt]!r} looks like a summary of the rows above. "
        "Remove the summaries or, if it is a source, rename it or move it up."
    )


def _may_be_a_summary(table: Table, name: str, names: Sequence[str]) -> bool:
    """Of the last row. A deviation or a maximum seldom lies among the values above it, as a source's do."""
    if not (match := _DOUBTFUL.fullmatch(name)) or (match[1] and match[1][:-1] not in names):
        return False  # "Air Max" summarises nothing, unless there is a source Air
    values = table.parse(range(min(table.width, _COLUMNS)))
    above, last = values[:-1], values[-1]
    among = ((above < last).any(0) & (above > last).any(0)).sum()
    return bool(fold(name) in ("total", "sum") or among < _AMONG * np.isfinite(last).sum())


def require_no_mean(table: Table, values: np.ndarray, labels: np.ndarray | None) -> None:
    """Stop at a row near the foot that is the mean of all above it, or of the source above it, whatever its name."""
    values = values[:, :: math.ceil(values.shape[1] / _COLUMNS)]
    firsts = np.empty(0, int) if labels is None else np.flatnonzero(labels[1:] != labels[:-1]) + 1
    for i in range(len(values))[-_LAST_ROWS:]:
        for start in {0, int(firsts[firsts < i].max(initial=0))}:
            if i - start >= _LEAST and _is_mean(values[i], values[start:i]):
                raise InputError(
                    f"{table.name}, row {table.lines[i]} is the mean of the rows above it. Remove it and any other "
                    "summaries or, if it is a measurement, move it up."
                )


def _is_mean(row: np.ndarray, above: np.ndarray) -> bool:
    """Whether a row is the mean to within rounding, and the digits are too many for that to be chance."""
    varies = (spread := above[:_SAMPLE].std(0)) > 0
    row, above, spread = row[varies], above[:, varies], spread[varies]
    distance, rounding = np.abs(row - above.mean(0)), _last_digit(row) / 2
    is_near = distance <= rounding + _last_digit(above[:_SAMPLE]).min(0) / 2 + _NEAR * spread
    chances = np.sort(np.maximum(distance, rounding) / spread).clip(max=1)
    return bool(len(row) >= _LEAST and is_near.all() and chances[:_TELLING].prod() < _CHANCE)


def _last_digit(values: np.ndarray) -> np.ndarray:
    """Its worth in each value: 0.01 in 45.22, and 100 in 4,500."""
    too_few = np.sum([values.round(places) != values for places in _PLACES], axis=0)
    return 10.0 ** -(_PLACES.start + too_few)
