"""Means, deviations and other statistics that stand among the objects which they summarise."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from kbf_jax.io.propose.proposal import Finding

_MEAN = r"mean|average|avg\.?"
_SUFFIX = r"( values?| of .*| ?[(\[].*[)\]]| ?%|[ _]\w{1,3})?:?"
_STATISTIC = re.compile(
    rf"(?i)(?:(?P<of>.*)[ _-])?((?P<centre>{_MEAN}|median|mittelwert|moyenne|x̄)|"
    r"st(an)?d(ard)?\.? ?(dev(iation)?|err(or)?|abw(eichung)?)\.?|stdev(\.[sp])?|[eé]cart.type|stabw|desv\.? ?est\.?|"
    r"%? ?rsd|variance|lo[dq]|detection limit|totals?|sum|"
    # Each of these may also be a source: a person's initials, a brand, a standard or a layer.
    r"(?P<doubtful>\d? ?(s\.?[de]\.?m?|sigma|σ)|std\.?|%? ?co?v|ci|min(imum)?|max(imum)?|range|count|n|statistics|"
    rf"\d\d%|mw|media|(?-i:s)|lower|upper)){_SUFFIX}"
)
_LAST_ROWS = 8  # in which a mean without a name is looked for
_COLUMNS = 20  # that show whether a row is one
_SAMPLE = 1000  # rows that give a column's standard deviation
_LEAST = 3  # rows, and columns, before a row's likeness to a mean is no chance
_AMONG = 1 / 3  # of a source's values, at least, lie within the range of the others'
_MOST = 2 / 3  # of a summary's cells are the statistic; the others may be of ids
_NEAR = 0.001  # of a column's standard deviation, by which a statistic may be off beyond its rounding
_TELLING = 6  # columns count towards the chance of a likeness; more would be counted as independent when they are not
_CHANCE = 1e-5  # at most, that a measurement lies as near to the mean
_PLACES = range(-4, 10)  # to which a value may have been rounded


def is_named_like_one(name: str) -> bool:
    return _STATISTIC.fullmatch(name) is not None


def named_summaries(names: Sequence[str], values: np.ndarray) -> Iterator[Finding]:
    """`values` has a row for each name. A source's replicates repeat their name; a summary does not."""
    distinct = set(names)
    matches = {name: match for name in distinct if (match := _STATISTIC.fullmatch(name))}
    values = values[:, :: math.ceil(values.shape[1] / _COLUMNS) or 1]
    named = [
        i
        for i, name in enumerate(names if matches else ())
        if name in matches and name not in (*names[i - 1 : i], *names[i + 1 : i + 2])
    ]
    is_object = np.ones(len(names), bool)
    is_object[named] = False
    confirmed, proposed, kept, start = [], [], [], 0
    for _, group in groupby(enumerate(named), lambda each: each[1] - each[0]):
        block = [i for _, i in group]
        above = np.arange(start, block[0])
        of_a_source = [i for i in above.tolist() if names[i] == names[block[0] - 1]]
        is_sure = any(not matches[names[i]]["doubtful"] for i in block)
        for i in block:
            match = matches[names[i]]
            is_of_others = not match["of"] or match["of"] in distinct or len(block) > 1
            if (is_sure or len(values.T) > 1) and any(
                _is_statistic(values[i], values[rows]) for rows in (above, of_a_source, is_object)
            ):
                confirmed.append(i)
            elif not is_object.any():  # the means, if there are any, are the objects
                proposed += [i] * (is_sure and not match["centre"])
            elif is_sure or (
                is_of_others
                and i == len(names) - 1
                and len(names[i]) > 1
                and not _lies_among(values[i], values[is_object])
            ):
                (proposed if is_of_others else kept).append(i)
        start = block[-1] + 1
    if (confirmed or proposed) and (last := max(confirmed + proposed)) > 1:
        # Below the last summaries, a name that only ever follows summaries may be a further one.
        following = [i + 1 for i in confirmed + proposed if i + 1 < len(names) and is_object[i + 1]]
        if len({names[i] for i in following}) == 1 and all(
            names.count(name) == len(following) for name in names[last + 1 :]
        ):
            proposed += following * (last + 1 < len(names))
    text = "looks like a summary of others, but its values do not confirm that"
    yield from (
        Finding(confirmed, "as summaries", True),
        Finding(proposed, text),
        Finding(kept, text, role="measurement"),
    )


def _is_statistic(row: np.ndarray, objects: np.ndarray) -> bool:
    given = np.isfinite(row) & np.isfinite(objects).all(0)
    row, objects, n = row[given], objects[:, given], len(objects)
    if n < 2 or not given.any():
        return False
    mean, spread, plain = objects.mean(0), objects.std(0, ddof=1), objects.std(0)
    relative = 100 / np.where(mean == 0, np.inf, np.abs(mean))
    statistics = [
        mean, np.median(objects, 0), objects.min(0), objects.max(0), objects.sum(0), np.full(len(row), n),
        spread, plain, 2 * spread, spread**2, spread / n**0.5, 2 * spread / n**0.5, spread * relative, plain * relative,
    ]  # fmt: skip
    slack = (
        np.minimum(_last_digit(row) / 2 + _last_digit(objects[:_SAMPLE]).min(0) / 2, np.abs(row) / 10)
        + _NEAR * spread
    )
    return bool(((np.abs(row - statistics) <= slack).mean(1) >= _MOST).any())


def _lies_among(row: np.ndarray, objects: np.ndarray) -> bool:
    """A deviation or a maximum seldom does, as a source's values do."""
    return bool(((objects < row).any(0) & (objects > row).any(0)).sum() >= _AMONG * np.isfinite(row).sum())


def unnamed_means(values: np.ndarray, sources: Sequence[str]) -> Finding:
    """Rows near the foot that are the mean of all above them, or of the source above them; and what follows."""
    values = values[:, :: math.ceil(values.shape[1] / _COLUMNS) or 1]
    for i in range(len(values))[-_LAST_ROWS:]:
        own = next((k + 1 for k in reversed(range(i)) if sources[k] != sources[i - 1]), 0) if sources else 0
        if any(i - start >= _LEAST and _is_mean(values[i], values[start:i]) for start in {0, own}):
            return Finding(
                range(i, len(values)), "may be summaries: the first is the mean of the rows above it"
            )
    return Finding([], "")


def _is_mean(row: np.ndarray, above: np.ndarray) -> bool:
    """Whether a row is the mean to within rounding, and the digits are too many for that to be chance."""
    varies = (spread := np.nan_to_num(above[:_SAMPLE], nan=np.nan, posinf=np.nan, neginf=np.nan).std(0)) > 0
    row, above, spread = row[varies], above if varies.all() else above[:, varies], spread[varies]
    distance, rounding = np.abs(row - above.mean(0)), _last_digit(row) / 2
    chances = np.sort(np.maximum(distance, rounding) / spread).clip(max=1)
    if len(row) < _LEAST or not chances[:_TELLING].prod() < _CHANCE:
        return False
    return bool((distance <= rounding + _last_digit(above[:_SAMPLE]).min(0) / 2 + _NEAR * spread).all())


def _last_digit(values: np.ndarray) -> np.ndarray:
    """Its worth in each value: 0.01 in 45.22, and 100 in 4,500."""
    too_few = np.sum([values.round(places) != values for places in _PLACES], axis=0)
    return 10.0 ** -(_PLACES.start + too_few)
