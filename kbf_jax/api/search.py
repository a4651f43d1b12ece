"""Search a database for the source of a trace."""

from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np
import pandas as pd

from kbf_jax.api.case import FitSettings, WeighedCase, fit_for, read_case
from kbf_jax.api.fit import System
from kbf_jax.api.modelling import PriorsLike, ReadLike, RecipeLike
from kbf_jax.api.result import Result, recorded
from kbf_jax.api.tables import factor_columns
from kbf_jax.errors import InputError
from kbf_jax.io.load import ScoresLike, TableLike
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.store import PathLike
from kbf_jax.io.subgroup import SubgroupLike
from kbf_jax.kernels import KernelLike
from kbf_jax.settings import settings_from
from kbf_jax.system.case import Outcome
from kbf_jax.system.contents import Validated
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.joint import Joint
from kbf_jax.system.ranking import Ranking
from kbf_jax.system.weighing import Manner
from kbf_jax.validation.interface import Method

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

    system: System = field(repr=False)
    bases: list[Validated | Joint] = field(repr=False)


def search(
    population: TableLike | None = None,
    trace: TableLike | None = None,
    *,
    system: System | PathLike | None = None,
    database: TableLike | None = None,
    prior_present: float = 0.5,
    model: str | Method = "auto",
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    recipe: RecipeLike = None,
    relevant: SubgroupLike = None,
    device: str = "auto",
    read: ReadLike = None,
) -> Search:
    """Rank a database's sources for each trace set, each with its factor and its probability.

    Args:
        database: a table of sources. By default it is the population, each of whose sources is then weighed by a
            fit that has not seen it.
        prior_present: the probability, before the search, that a trace's source is in the database.

    The other arguments are those of `compare`.
    """
    if trace is None or (population is None) == (system is None) or (population is None and database is None):
        raise InputError("search needs the trace table, and either a population or a system and a database.")
    if not isinstance(prior_present, Real) or not 0 < prior_present <= 1:
        raise InputError(
            f"The prior that the source is present must be above 0 and at most 1, not {prior_present!r}."
        )
    read, asked = settings_from(ReadOptions, read), FitSettings(model, kernel, priors, recipe, relevant)
    data, saved = read_case(population, system, {"database": database, "trace": trace}, asked, read, scores)
    sources = data.tables["population" if database is None else "database"]
    data = replace(data, tables=data.tables | {"database": sources})
    case = WeighedCase.of(
        saved or fit_for(data, "database", asked, read, device),
        data,
        "database",
        Manner(for_ranking=True),
        device,
    )
    system = case.system
    return Search(
        table=_ranked(
            system.fitted, case.outcome, sources.names, data.tables["trace"].names, float(prior_present)
        ),
        notes=case.notes + [_ONE_SOURCE] * bool((case.outcome.trace.counts > 1).any()),
        settings=recorded(command="search", **case.settings, prior_present=prior_present, read=read),
        data=case.data,
        system=system,
        bases=[system.fitted.validated[number] for number in case.bases],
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
        chance[own] = system.validated[basis].performance.tally.chance_of(leading.reported[own])
    return np.minimum(chance * np.tile(outcome.trace.counts, len(outcome.known.notes)), 1)
