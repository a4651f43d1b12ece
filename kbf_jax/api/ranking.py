"""The result of a search, and how it is made from a system."""

from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np
import pandas as pd

from kbf_jax.api.case import WeighedCase
from kbf_jax.api.frozen import OfObjects
from kbf_jax.api.result import Result, recorded
from kbf_jax.api.tables import factor_columns
from kbf_jax.errors import InputError
from kbf_jax.io.load import Dataset
from kbf_jax.io.options import ReadOptions
from kbf_jax.system.fitted import Basis, Fitted
from kbf_jax.system.over_groups import Outcome
from kbf_jax.system.ranking import Ranking

_ONE_SOURCE = (
    "The probabilities take at most one of the database's sources to be in a trace. Where a trace's groups match "
    "several, those share the probability: search each group as a trace of its own."
)
_FURTHER_COLUMNS = ("log10_bf_calibrated", "bound_reached", "withheld", "guard", "notes")


@dataclass(frozen=True, kw_only=True, eq=False)
class Search(Result):
    """The result of `search`. `table` has, for each trace set, a row for each source, the best first.

    Attributes:
        system, bases: as for `Comparison`.
    """

    system: OfObjects = field(repr=False)
    bases: list[Basis] = field(repr=False)


def checked_prior(prior_present: float) -> float:
    if not isinstance(prior_present, Real) or not 0 < prior_present <= 1:
        raise InputError(
            f"The prior that the source is present must be above 0 and at most 1, not {prior_present!r}."
        )
    return float(prior_present)


def rank(system: OfObjects, data: Dataset, prior: float, device: str, read: ReadOptions) -> Search:
    """Of tables that have been read. Without a database, the population is searched."""
    sources = data.tables["database" if "database" in data.tables else "population"]
    case = WeighedCase.of(
        system, replace(data, tables=data.tables | {"database": sources}), "database", device
    )
    return Search(
        table=_ranked(system.fitted, case.outcome, sources.names, data.tables["trace"].names, prior),
        notes=case.notes + [_ONE_SOURCE] * bool((case.outcome.trace.counts > 1).any()),
        settings=recorded(command="search", **case.settings, prior_present=prior, read=read),
        data=case.data,
        system=case.system,
        bases=case.bases,
    )


def _ranked(
    system: Fitted, outcome: Outcome, sources: list[str], traces: list[str], prior: float
) -> pd.DataFrame:
    weighed, shape = outcome.sets, (len(sources), len(traces))
    ranking = Ranking.of(weighed.reported.reshape(shape).T, weighed.calibrated.reshape(shape).T, prior)
    source, trace = ranking.order.ravel(), np.arange(len(traces)).repeat(len(sources))
    pairs = source * len(traces) + trace
    columns = factor_columns(weighed.take(pairs))
    return pd.DataFrame(
        {
            "trace": np.array(traces, object)[trace],
            "source": np.array(sources, object)[source],
            "rank": np.tile(np.arange(len(sources)) + 1, len(traces)),
            "log10_bf": columns["log10_bf"],
            "probability": ranking.probability[trace, source],
            "probability_absent": ranking.absent[trace],
            "expected_by_chance": len(sources) * _chance(system, outcome)[pairs],
        }
        | {name: columns[name] for name in _FURTHER_COLUMNS}
    )


def _chance(system: Fitted, outcome: Outcome) -> np.ndarray:
    """(pairs,) how often an unrelated source does as well. Each group of a trace is one more chance."""
    leading = outcome.by_group.take(outcome.leading)
    chance, weighed = np.full(len(leading.basis), np.nan), ~np.isnan(outcome.sets.reported)
    for basis in np.unique(leading.basis[weighed]):
        own = weighed & (leading.basis == basis)
        chance[own] = system.basis(basis).performance.tally.chance_of(leading.reported[own])
    return np.minimum(chance * np.tile(outcome.trace.counts, len(outcome.known.counts)), 1)
