"""Pairs that a score matrix lacks.

An object's missing score with another is estimated from its scores with the rest of that one's source or set. No set
has a say in another's scores with the population, and no trace object in another's with a known set.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.objects import Objects
from kbf_jax.preprocess.repeats import observed_means

LEAST_SCORED = 0.5
"""The share of the population that every object must have been scored against."""
_UNCHECKED = (
    "Some objects of one {role} set have no score with each other. Only their scores with the {first} table could "
    "show whether they belong together, so a stray may have passed."
)
_MATES_QUANTILE, _BEYOND_MATES = 0.99, 1.2
_MOST_DONORS, _SCORES_PER_DONOR = 50, 4
_LEAST_SINGULAR = 1e-3  # of the largest; donors that differ by less add only noise


@dataclass(frozen=True, eq=False)
class Scores:
    """A symmetric matrix over named objects, with NaN where a pair was not scored."""

    name: str
    objects: Sequence[str]
    matrix: np.ndarray
    notes: tuple[str, ...] = ()


def mean_of_two(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where one of them is NaN, the other."""
    return np.where(np.isnan(one), other, np.where(np.isnan(other), one, one / 2 + other / 2))


def mate_score(population: Objects, matrix: np.ndarray) -> float:
    """The mean of the scores within the population's sources; NaN if it has none."""
    mates = _of_mates(matrix, population)
    scored = mates[~np.isnan(mates)]
    return float(scored.mean()) if len(scored) else np.nan


class Saved(NamedTuple):
    """What a saved system knows of its population's scores, which a case's matrix need not repeat."""

    among: np.ndarray  # (n, n)
    mate_score: float


def completed(tables: Mapping[str, Objects], scores: Scores, saved: Saved | None, grouped: bool) -> Scores:
    """The scores, with those filled that can be. A trace object that never met a known set stays unscored with it.

    Args:
        tables: the first is the population, or what stands for it.
        grouped: whether the traces will be grouped. Parts of one that have no score with each other then stay so,
            since nothing shows that they have one source.
    """
    (first, reference), *others = tables.items()
    given, at = scores.matrix, reference.values[:, 0]
    _require_distinct(tables, scores)
    if np.isnan(given).sum() == np.isnan(given.diagonal()).sum():
        return scores
    _require_scored(dict(others) if saved else tables, first, at, scores)
    matrix, usual = given.copy(), saved.mate_score if saved else mate_score(reference, given)

    def fill(one: Objects, other: Objects, guesses: np.ndarray) -> None:
        rows, columns = one.values[:, 0], other.values[:, 0]
        lacking = np.isnan(matrix[np.ix_(rows, columns)]) & (rows[:, None] != columns)
        i, j = np.nonzero(lacking)
        matrix[rows[i], columns[j]] = matrix[columns[j], rows[i]] = guesses[i, j]

    def within(table: Objects, part: np.ndarray, failing_that: np.ndarray | float) -> np.ndarray:
        own = _both_ways(given, replace(table, labels=part))
        return np.where(part[:, None] == part, np.where(np.isnan(own), failing_that, own), np.nan)

    if not saved:
        _require_mates_scored(first, reference, scores)
        fill(reference, reference, within(reference, reference.source, usual))
        guesses = _or_their_mean(_by_source(given, reference, reference))
        fill(reference, reference, (guesses + guesses.T) / 2)
    profiles = _profiles(saved.among if saved else matrix[np.ix_(at, at)], reference)
    notes = scores.notes
    for role, table in others:
        fill(table, reference, _like_the_nearest(given, table, reference, profiles))
        parts = _linked(given, table)
        if grouped and role == "trace":
            fill(table, table, within(table, parts, usual))
        else:
            own = matrix[np.ix_(table.values[:, 0], at)]
            fill(table, table, within(table, table.source, _by_profiles(own, profiles, reference, usual)))
            notes += (_UNCHECKED.format(role=role, first=first),) * bool(parts.max() >= len(table.sizes))
    for _, table in others[:-1]:
        trace = others[-1][1]
        fill(trace, table, _by_source(given, trace, table))

    count = int((np.isnan(given) & ~np.isnan(matrix)).sum()) // 2
    note = f"{scores.name} lacks {count:,} of the scores that are needed. Each was estimated from its object's others."
    return replace(scores, matrix=matrix, notes=notes + (note,) * bool(count))


def _linked(matrix: np.ndarray, sets: Objects) -> np.ndarray:
    """(n,) a number for the objects of a set that scores join, directly or through others, or that are one fragment."""
    from scipy.sparse.csgraph import connected_components

    at = sets.values[:, 0]
    joined = ~np.isnan(matrix[np.ix_(at, at)])
    if sets.fragments is not None:
        joined |= sets.fragments[:, None] == sets.fragments
    return connected_components(joined & (sets.source[:, None] == sets.source), directed=False)[1]


def _profiles(among: np.ndarray, reference: Objects) -> np.ndarray:
    """(m, m) the reference objects' scores with each other. An object's with itself is that with its mates."""
    profiles = np.where(np.eye(len(among), dtype=bool), np.nan, among)
    np.fill_diagonal(profiles, _or_their_mean(_source_means(profiles, reference)).diagonal())
    return profiles


def _by_profiles(own: np.ndarray, profiles: np.ndarray, reference: Objects, usual: float) -> np.ndarray:
    """(n, n) the usual score of mates; but that of strangers where two objects' profiles differ as no mates' do."""
    first, second = reference.neighbours
    of_mates = np.linalg.norm(profiles[first] - profiles[second], axis=1)
    limit = _BEYOND_MATES * np.quantile(of_mates, _MATES_QUANTILE) if len(of_mates) else np.inf
    own = np.where(np.isnan(own), usual, own)  # an object that stands among the reference objects too
    with_strangers = own.mean(1)
    centred = own - profiles.mean(0)
    lengths = (centred**2).sum(1)
    is_apart = np.add.outer(lengths, lengths) - 2 * centred @ centred.T > limit**2
    return np.where(is_apart, np.add.outer(with_strangers, with_strangers) / 2, usual)


def _like_the_nearest(
    matrix: np.ndarray, table: Objects, reference: Objects, donors: np.ndarray
) -> np.ndarray:
    """(n, m) each object's scores with the reference objects, whose own profiles are the `donors`.

    Its given scores are regressed on those of the reference objects that score most like it. What that leaves
    unexplained with a source is added. A plainer guess would make the object differ from the rest of its set.
    """
    scores = _between(matrix, table, reference)
    if not len(gappy := np.flatnonzero(np.isnan(scores).any(1))):
        return scores
    fitted, seen = np.zeros(scores.shape), ~np.isnan(scores)
    apart = seen[gappy] @ (donors**2).T - 2 * np.nan_to_num(scores[gappy]) @ donors.T
    for i, to_donors in zip(gappy, apart, strict=True):
        count = min(seen[i].sum() // _SCORES_PER_DONOR, _MOST_DONORS)
        nearest = donors[np.argsort(to_donors, kind="stable")[:count]]
        fitted[i] = np.linalg.lstsq(nearest[:, seen[i]].T, scores[i, seen[i]], _LEAST_SINGULAR)[0] @ nearest
    return fitted + _or_their_mean(_source_means(scores - fitted, reference))


def _by_source(matrix: np.ndarray, one: Objects, other: Objects) -> np.ndarray:
    """(n, m) each object's mean score with the source of each other object; NaN where it has none."""
    return _source_means(_between(matrix, one, other), other)


def _between(matrix: np.ndarray, one: Objects, other: Objects) -> np.ndarray:
    """(n, m) the scores of two tables' objects; NaN for an object with itself."""
    rows, columns = one.values[:, 0], other.values[:, 0]
    return np.where(rows[:, None] == columns, np.nan, matrix[np.ix_(rows, columns)])


def _of_mates(matrix: np.ndarray, table: Objects) -> np.ndarray:
    """The scores of pairs from one source; NaN where they are lacking."""
    first, second = (table.values[rows, 0] for rows in table.neighbours)
    return matrix[first, second]


def _source_means(scores: np.ndarray, columns: Objects) -> np.ndarray:
    return observed_means(columns, scores.T)[columns.source].T


def _or_their_mean(guesses: np.ndarray) -> np.ndarray:
    """A row's mean stands in where it has no guess."""
    return np.where(np.isnan(guesses), np.nanmean(guesses, axis=1, keepdims=True), guesses)


def _both_ways(matrix: np.ndarray, table: Objects) -> np.ndarray:
    """(n, n) the mean of two objects' mean scores with each other's sources; failing both, that of those sources."""
    forth = _by_source(matrix, table, table)
    both = mean_of_two(forth, forth.T)
    return np.where(np.isnan(both), observed_means(table, forth)[table.source], both)


def _require_scored(tables: Mapping[str, Objects], first: str, reference: np.ndarray, scores: Scores) -> None:
    for role, table in tables.items():
        rows = table.values[:, 0]
        scored = (~np.isnan(scores.matrix[np.ix_(rows, reference)]) | (rows[:, None] == reference)).mean(1)
        if scored.min() < LEAST_SCORED:
            raise InputError(
                f"{scores.name}: {scores.objects[rows[scored.argmin()]]!r}, of the {role} table, has scores with only "
                f"{scored.min():.0%} of the {first} table's objects, and needs at least {LEAST_SCORED:.0%}. For a "
                "list of single comparisons, use --comparisons."
            )


def _require_mates_scored(role: str, table: Objects, scores: Scores) -> None:
    mates = _of_mates(scores.matrix, table)
    if len(mates) and (share := np.mean(~np.isnan(mates))) < LEAST_SCORED:
        raise InputError(
            f"{scores.name} has scores for only {share:.0%} of the {role} table's pairs from one source, and needs "
            f"at least {LEAST_SCORED:.0%}. Without them, nothing shows how a true match scores."
        )


def _require_distinct(tables: Mapping[str, Objects], scores: Scores) -> None:
    """An object's score with itself is no evidence. A set may stand in the population only as a whole."""
    places = {role: table.values[:, 0] for role, table in tables.items()}
    first, *others = tables
    for role in others:
        inside = np.isin(places[role], places[first])
        whole = tables[role].reduce(np.logical_and, inside)[tables[role].source] & (first == "population")
        if (unscored := inside & ~whole & np.isnan(scores.matrix.diagonal()[places[role]])).any():
            name = scores.objects[places[role][unscored.argmax()]]
            raise InputError(
                f"The object {name!r} is in both the {first} and the {role} table. Take it out of one."
            )
    for role in {"known", "database"} & set(others) if "trace" in others else ():
        if len(both := np.intersect1d(places[role], places["trace"])):
            raise InputError(
                f"The object {scores.objects[both[0]]!r} is in both the {role} and the trace table. Its score with "
                "itself is no evidence, so take it out of one."
            )
