"""Pairs that a score matrix lacks.

An object's missing score with another takes the mean of its scores with the rest of that one's source or set. A
case's objects are treated as the population's are, and no set has a say in another's scores.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.scores import Scores, mean_of_two
from kbf_jax.objects import Objects
from kbf_jax.preprocess.repeats import observed_means

LEAST_SCORED = 0.5
"""The share of the population that every object must have been scored against."""


def mate_score(population: Objects, matrix: np.ndarray) -> float:
    """The mean of the scores within the population's sources; NaN if it has none."""
    first, second = (population.values[rows, 0] for rows in population.neighbours)
    scored = matrix[first, second][~np.isnan(matrix[first, second])]
    return float(scored.mean()) if len(scored) else np.nan


def completed(tables: Mapping[str, Objects], scores: Scores, fitted_mate_score: float | None) -> Scores:
    """The scores, with all that the run needs; but for two sets that were never scored against each other.

    Args:
        tables: the first is the population, or what stands for it.
        fitted_mate_score: that of a saved system, which has the scores within its population already.
    """
    (first, reference), *others = tables.items()
    given, at = scores.matrix, reference.values[:, 0]
    _require_distinct(tables, scores)
    if np.isnan(given).sum() == np.isnan(given.diagonal()).sum():
        return scores
    _require_scored(tables if fitted_mate_score is None else dict(others), first, at, scores)
    matrix = given.copy()
    usual = mate_score(reference, given) if fitted_mate_score is None else fitted_mate_score

    def fill(one: Objects, other: Objects, guesses: np.ndarray) -> None:
        rows, columns = one.values[:, 0], other.values[:, 0]
        lacking = np.isnan(matrix[np.ix_(rows, columns)]) & (rows[:, None] != columns)
        i, j = np.nonzero(lacking)
        matrix[rows[i], columns[j]] = matrix[columns[j], rows[i]] = guesses[i, j]

    def within_sources(table: Objects) -> np.ndarray:
        own = _both_ways(given, table, table)
        return np.where(table.source[:, None] == table.source, np.where(np.isnan(own), usual, own), np.nan)

    def against_the_reference(table: Objects) -> np.ndarray:
        by_source = _by_source(given, table, reference)
        return np.where(np.isnan(by_source), np.nanmean(by_source, axis=1, keepdims=True), by_source)

    if fitted_mate_score is None:
        fill(reference, reference, within_sources(reference))
        guesses = against_the_reference(reference)
        fill(reference, reference, (guesses + guesses.T) / 2)
    for _, table in others:
        fill(table, table, within_sources(table))
        fill(table, reference, against_the_reference(table))
    for _, table in others[:-1]:
        fill(table, others[-1][1], _both_ways(given, table, others[-1][1]))

    count = int((np.isnan(given) & ~np.isnan(matrix)).sum()) // 2
    note = (
        f"{scores.name} lacks {count:,} of the scores that are needed. Each took the mean of its object's scores with "
        "the rest of the other's source or set."
    )
    return replace(scores, matrix=matrix, notes=scores.notes + (note,) * bool(count))


def _by_source(matrix: np.ndarray, one: Objects, other: Objects) -> np.ndarray:
    """(n, m) each object's mean score with the source of each other object; NaN where it has none."""
    rows, columns = one.values[:, 0], other.values[:, 0]
    among = np.where(rows[:, None] == columns, np.nan, matrix[np.ix_(rows, columns)])
    return observed_means(other, among.T)[other.source].T


def _both_ways(matrix: np.ndarray, one: Objects, other: Objects) -> np.ndarray:
    """The mean of that and of its converse; failing both, that of all the two sources' scores with each other."""
    forth = _by_source(matrix, one, other)
    both = mean_of_two(forth, _by_source(matrix, other, one).T)
    return np.where(np.isnan(both), observed_means(one, forth)[one.source], both)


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
