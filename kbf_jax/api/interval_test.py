"""The interval test of a case, beside its factors."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.methods.interval_test import IntervalTest, Summary, require_concentrations
from kbf_jax.objects import Objects
from kbf_jax.schema import FEATURES
from kbf_jax.settings import settings_from
from kbf_jax.system.fitted import Basis, Fitted
from kbf_jax.system.ledger import SUPPORT
from kbf_jax.system.over_groups import KNOWN_GROUPS_DISAGREE, Outcome
from kbf_jax.validation.pseudo_cases import sets_of

IntervalTestLike: TypeAlias = bool | IntervalTest | Mapping[str, float] | None

MOST_ROWS = 5_000_000
INDISTINGUISHABLE, DISTINGUISHABLE, NOT_TESTED = "indistinguishable", "distinguishable", "not tested"
_MOST_SOURCES = 1000  # from which the error rates are taken


@dataclass(frozen=True, eq=False)
class IntervalResult:
    """The interval test of every pair.

    Attributes:
        table: a row for each pair, group of its trace, and feature.
        verdicts: (pairs,) a trace is indistinguishable if one of its groups is.
        disagrees: (pairs,) whether the factor supports the other side.
        error_rates: on the population's pseudo-cases, with the sizes of their sets.
    """

    criterion: IntervalTest
    table: pd.DataFrame = field(repr=False)
    verdicts: np.ndarray = field(repr=False)
    disagrees: np.ndarray = field(repr=False)
    error_rates: dict[str, Any]


def criterion_from(given: IntervalTestLike) -> IntervalTest | None:
    if given is None or isinstance(given, bool):
        return IntervalTest() if given else None
    return settings_from(IntervalTest, given)


def require_testable(population: Objects, known: Objects, trace: Objects) -> None:
    """Before any work is done."""
    columns = _tested_columns(population)
    if not len(columns):
        raise InputError(
            "The interval test needs concentrations of separate features, not spectra or scores."
        )
    require_concentrations(_narrowed(population, columns))
    if (rows := len(known.sizes) * len(trace.sizes) * len(columns)) > MOST_ROWS:
        raise InputError(
            f"The interval test would have {rows:,} rows, and the limit is {MOST_ROWS:,}. Split the files."
        )


def interval_test(
    criterion: IntervalTest,
    system: Fitted,
    known: Objects,
    trace: Objects,
    outcome: Outcome,
    bases: list[Basis],
) -> IntervalResult:
    """The trace is tested group by group, against all the readings of the known objects that were weighed.

    One stray reading would widen the intervals until nearly any trace lay within them.
    """
    columns, groups = _tested_columns(system.population), outcome.trace
    floors = np.concatenate([block.gaps.floors.floor for block in system.own_blocks])[columns]
    shown = groups.most_probable
    first, second = np.repeat(np.arange(len(known.sizes)), len(shown)), np.tile(shown, len(known.sizes))
    standing = outcome.groups.first[outcome.leading].reshape(len(known.sizes), -1)
    of_known = Summary.of(_narrowed(outcome.known.readings(known), columns), floors)
    of_known = of_known.take(standing[first, groups.owner[second]])
    of_trace = Summary.of(_narrowed(groups.objects(trace), columns), floors).take(second)
    outside, (low, high) = criterion.outside(of_known, of_trace), criterion.interval(of_known)

    names = np.array(
        system.schema.features or [f"feature {j + 1}" for j in range(system.schema.width)], object
    )
    by_pair = {
        "known": np.array(known.names, object)[first],
        "trace": np.array(trace.names, object)[groups.owner[second]],
        "group": groups.numbers[second],
    }
    by_feature = {
        "feature": np.tile(names[columns], len(first)),
        "known_mean": of_known.mean,
        "deviation": criterion.deviation(of_known),
        "low": low,
        "high": high,
        "trace_mean": of_trace.mean,
        "trace_limit": of_trace.limit,
    }
    table = pd.DataFrame(
        {name: column.repeat(len(columns)) for name, column in by_pair.items()}
        | {name: column.ravel() for name, column in by_feature.items()}
        | {"within": pd.arrays.BooleanArray((outside == 0).ravel(), np.isnan(outside).ravel())}
    )

    def any_group(holds: np.ndarray) -> np.ndarray:
        return np.logical_or.reduceat(
            holds.reshape(len(known.sizes), -1), np.cumsum(groups.counts) - groups.counts, axis=1
        ).ravel()

    differs, tested = (outside == 1).any(1), ~np.isnan(outside).all(1)
    has_one_known = outcome.sets.guard != KNOWN_GROUPS_DISAGREE
    alike, unlike = has_one_known & any_group(tested & ~differs), has_one_known & ~any_group(~differs)
    verdicts = np.array([NOT_TESTED, INDISTINGUISHABLE, DISTINGUISHABLE], object)[alike + 2 * unlike]
    reported = outcome.sets.reported
    disagrees = (alike & (reported < -SUPPORT)) | (unlike & (reported > SUPPORT))
    return IntervalResult(
        criterion, table, verdicts, disagrees, _error_rates(criterion, system, bases, columns)
    )


def _error_rates(
    criterion: IntervalTest, system: Fitted, bases: list[Basis], columns: np.ndarray
) -> dict[str, Any]:
    """On pseudo-cases of the first type that was met."""
    if not bases:
        return {}
    splits = bases[0].splits
    splits = splits.take(np.unique(np.linspace(0, len(splits.source) - 1, _MOST_SOURCES).astype(int)))
    population = _narrowed(system.population, columns)
    known, trace = (Summary.of(sets_of(population, rows)) for rows in (splits.known, splits.trace))
    return criterion.error_rates(known, trace) | {
        "known_size": splits.known.shape[1],
        "trace_size": splits.trace.shape[1],
    }


def _tested_columns(population: Objects) -> np.ndarray:
    blocks = population.in_blocks()
    return np.flatnonzero(
        np.concatenate([np.full(each.values.shape[1], each.kind == FEATURES) for each in blocks])
    )


def _narrowed(objects: Objects, columns: np.ndarray) -> Objects:
    limits = None if objects.limits is None else objects.limits[:, columns]
    features = tuple(objects.features[j] for j in columns) if objects.features else ()
    return replace(objects, values=objects.values[:, columns], limits=limits, features=features, blocks=())
