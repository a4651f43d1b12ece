"""Means, deviations and other statistics that stand among the objects which they summarise."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.names import fold
from kbf_jax.io.table import Table

_MEAN = r"mean|average|avg\.?"
_SUFFIX = r"( values?| of .*| ?[(\[].*[)\]]| ?%)?:?"
_CENTRE = re.compile(rf"(?i)(.*[ _-])?({_MEAN}|median|mittelwert|moyenne){_SUFFIX}|({_MEAN})[ _]\w{{1,3}}")
_SPREAD = re.compile(
    r"(?i)(.*[ _-])?(st(an)?d(ard)?\.? ?(dev(iation)?|err(or)?|abw(eichung)?)\.?|stdev(\.[sp])?|[eé]cart.type|"
    rf"%? ?rsd|variance|lo[dq]|detection limit){_SUFFIX}"
)
# Each of these may also be a source: a person's initials, a brand or a standard.
_DOUBTFUL = re.compile(
    r"(?i)(.*[ _-])?(\d? ?(s\.?[de]\.?m?|sigma|σ)|std\.?|%? ?co?v|ci|min(imum)?|max(imum)?|range|count|n|sum|"
    rf"totals?|statistics|\d\d%){_SUFFIX}|sd[ _]\w{{1,3}}"
)
_LAST_ROWS = 8  # in which a mean without a name is looked for
_COLUMNS = 20  # that show whether a row is one
_SAMPLE = 1000  # rows that give a column's standard deviation
_LEAST = 3  # rows, and columns, before a row's likeness to a mean is no chance
_AMONG = 1 / 3  # of a source's values, at least, lie within the range of the others'
_ROUNDING = 0.01  # of a column's standard deviation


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


def rows_named_in(table: Table, j: int) -> list[int]:
    """The rows that a column names as statistics. Stops where the rows at the foot may or may not be more of them."""
    names = table.text(j)
    rows, last = named_in(names), len(names) - 1
    if last in rows or names.count(names[last]) > 1:
        return rows
    is_one_block = bool(rows) and rows[0] > 1 and rows[-1] - rows[0] < len(rows)
    if is_one_block and all(names.count(name) == 1 for name in names[rows[-1] + 1 :]):
        doubt = rows[-1] + 1
    elif last and len(names[last]) > 1 and _may_be_a_summary(table, names[last]):
        doubt = last
    else:
        return rows
    raise InputError(
        f"{table.where(doubt, j)}: {names[doubt]!r} looks like a summary of the rows above. "
        "Remove the summaries or, if it is a source, rename it or move it up."
    )


def _may_be_a_summary(table: Table, name: str) -> bool:
    """Of the last row. A deviation or a maximum seldom lies among the values above it, as a source's do."""
    if not _DOUBTFUL.fullmatch(name):
        return False
    values = table.parse(range(min(table.width, _COLUMNS)))
    above, last = values[:-1], values[-1]
    among = ((above < last).any(0) & (above > last).any(0)).sum()
    return bool(fold(name) in ("total", "sum") or among < _AMONG * np.isfinite(last).sum())


def require_no_mean(table: Table, values: np.ndarray) -> None:
    """Stop at a row near the foot that is the mean of all above it, whatever it is called."""
    values = values[:, :_COLUMNS]
    sums = values.sum(0)
    for i in range(max(len(values) - _LAST_ROWS, _LEAST), len(values)):
        mean = (sums - values[i:].sum(0)) / i
        spread = values[: min(i, _SAMPLE)].std(0)
        is_mean = (np.abs(values[i] - mean) < _ROUNDING * spread)[spread > 0]
        if len(is_mean) >= _LEAST and is_mean.all():
            raise InputError(
                f"{table.name}, row {table.lines[i]} is the mean of the rows above it. Remove it and any other "
                "summaries or, if it is a measurement, move it up."
            )
