"""The result of weighing known sets against trace sets, and how it is made from a system."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from kbf_jax.api.case import WeighedCase
from kbf_jax.api.frozen import OfObjects
from kbf_jax.api.interval_test import IntervalResult, IntervalTestLike, criterion_from, require_testable
from kbf_jax.api.interval_test import interval_test as run_interval_test
from kbf_jax.api.modelling import MOST_STATED, ReadLike
from kbf_jax.api.result import Result, recorded
from kbf_jax.api.second_opinions import SecondOpinions
from kbf_jax.api.tables import (
    blocks_table,
    factor_columns,
    finding_columns,
    groups_table,
    members_table,
    pair_table,
    steps_table,
)
from kbf_jax.device import computing
from kbf_jax.errors import ConvergenceError, InputError, KbfError
from kbf_jax.inference.arviz_form import Posterior, for_arviz
from kbf_jax.inference.sampler import Sampler
from kbf_jax.io.case_info import CaseInfoLike, read_case_info
from kbf_jax.io.load import Dataset
from kbf_jax.io.options import ReadOptions
from kbf_jax.methods.interval_test import IntervalTest
from kbf_jax.methods.scored import default_kernel
from kbf_jax.settings import check_seed, settings_from
from kbf_jax.system.fitted import Basis, Rehearsal
from kbf_jax.system.over_groups import Outcome

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison(Result):
    """The result of `compare`. `table` has a row for each pair of a known and a trace set.

    Attributes:
        system: the system that weighed them.
        bases: the validation of each type of case that was met, the first pair's first.
        outcome: all the ledgers, by group and by block.
        interval_test: its result, if it was asked for.
        alternatives: with `alternatives=True`: every model's value and Cllr.
        score_models: with `posterior=True`: the score models' marginal likelihoods, for the first known set.
        second_opinions: None with `posterior=False`, or if the first trace set could not be weighed.
    """

    system: OfObjects = field(repr=False)
    bases: list[Basis] = field(repr=False)
    outcome: Outcome = field(repr=False)
    interval_test: IntervalResult | None = field(default=None, repr=False)
    alternatives: pd.DataFrame | None = field(default=None, repr=False)
    score_models: pd.DataFrame | None = field(default=None, repr=False)
    second_opinions: SecondOpinions | None = field(default=None, repr=False)

    @property
    def log10_bf(self) -> float:
        """The value to report, for a single case. Positive values support a common source; NaN is no factor."""
        if len(self.table) != 1:
            raise ValueError(f"There are {len(self.table)} pairs. Read the column table['log10_bf'].")
        return float(self.table["log10_bf"].iloc[0])

    @cached_property
    def members(self) -> pd.DataFrame:
        """What each member added to each pair's `log10_bf_calibrated`. The columns of numbers sum to it."""
        parts = members_table([member.name for member in self.system.fitted.members], self.outcome.sets)
        return pd.concat([self.table[["known", "trace"]], parts], axis=1)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The ledger: a row for each step that moved a pair's value. A pair's rows end in its `log10_bf`."""
        return steps_table(self.table[["known", "trace"]], self.outcome.sets)

    @cached_property
    def groups(self) -> pd.DataFrame | None:
        """The groups of every set that was split, with their factors; None if no set was."""
        return groups_table(self.outcome)

    @cached_property
    def blocks(self) -> pd.DataFrame | None:
        """Each block's own factor; None if the data have no blocks."""
        return blocks_table(self.system.fitted, self.outcome)

    def rehearsal(self, kind: str) -> Rehearsal | None:
        """The system's, if it has one of that kind. One that was fitted for this run makes it for a single case."""
        fitted = self.system.fitted
        if fitted.blocks[0].method.costly or len(self.table) > MOST_STATED:
            return fitted.rehearsals.get(kind)
        with computing("auto", needs_jax=fitted.needs_jax):
            return fitted.rehearsals[kind]

    @property
    def further_tables(self) -> dict[str, pd.DataFrame]:
        """Those that stand beside results.csv, by the names of their files."""
        tables = {
            "members.csv": self.members,
            "steps.csv": self.steps,
            "groups.csv": self.groups,
            "blocks.csv": self.blocks,
            "interval_test.csv": self.interval_test.table if self.interval_test else None,
        }
        return {name: table for name, table in tables.items() if table is not None}

    @cached_property
    def posterior(self) -> Posterior | None:
        """With several known sets, one for each, along the dimension `known`.

        It is sampled when it is first asked for, unless `posterior` was False.
        """
        if self.draws is None and self.second_opinions is not None:
            return for_arviz(self.second_opinions.posterior)
        return super().posterior

    @property
    def sampled(self) -> xr.DataTree | None:
        opinions = self.second_opinions
        return opinions.posterior if opinions and "posterior" in vars(opinions) else self.draws


class CaseOptions(NamedTuple):
    """Those of `compare` that a saved system leaves open, checked."""

    criterion: IntervalTest | None
    case_info: dict[str, str]
    sampler: Sampler
    seed: int
    device: str
    read: ReadOptions
    posterior: bool | None
    alternatives: bool

    @classmethod
    def of(
        cls,
        interval_test: IntervalTestLike = None,
        case_info: CaseInfoLike = None,
        sampler: Sampler | Mapping[str, Any] | None = None,
        seed: int = 0,
        device: str = "auto",
        read: ReadLike = None,
        posterior: bool | None = None,
        alternatives: bool = False,
    ) -> CaseOptions:
        sampler, read = settings_from(Sampler, sampler), settings_from(ReadOptions, read)
        return cls(
            criterion_from(interval_test),
            read_case_info(case_info),
            sampler,
            check_seed(seed),
            device,
            read,
            posterior,
            alternatives,
        )


def weigh_case(system: OfObjects, data: Dataset, options: CaseOptions) -> Comparison:
    """Weigh tables that have been read."""
    criterion, case_info, sampler, seed, device, read, posterior, alternatives = options
    if alternatives and len(data.tables["known"].sizes) * len(data.tables["trace"].sizes) > 1:
        raise InputError(
            "The other models' values are given for a single case: one known set and one trace set."
        )
    if criterion is not None:
        require_testable(system.fitted.population, data.tables["known"], data.tables["trace"])
    case = WeighedCase.of(system, data, "known", device, seed)
    fitted, outcome, known, trace = (
        system.fitted,
        case.outcome,
        case.data.tables["known"],
        case.data.tables["trace"],
    )
    columns, tested = (
        {"model": fitted.model, **factor_columns(outcome.sets), **finding_columns(outcome.sets)},
        None,
    )
    score_kernel = fitted.blocks[0].method.kernel or (
        default_kernel(fitted.recipe) if fitted.model == "score-lr" else None
    )
    settings = recorded(
        command="compare", **case.settings, score_kernel=score_kernel, sampler=sampler, seed=seed
    )
    if criterion is not None:
        tested = run_interval_test(criterion, fitted, known, trace, outcome, case.bases)
        columns |= {"interval_test": tested.verdicts, "interval_test_disagrees": tested.disagrees}
        settings |= recorded(interval_test=criterion, interval_test_error_rates=tested.error_rates)
    opinions = SecondOpinions.of(system, known, trace, outcome, sampler, seed, device)
    result = Comparison(
        table=pair_table(known, trace, columns),
        notes=case.notes,
        settings=settings | recorded(read=read, case_info=case_info),
        data=case.data,
        system=case.system,
        bases=case.bases,
        outcome=outcome,
        interval_test=tested,
        alternatives=opinions.alternatives if opinions and alternatives else None,
        second_opinions=None if posterior is False else opinions,
    )
    if posterior or fitted.blocks[0].method.costly:
        return _with_second_opinions(result, every_model=bool(posterior))
    return result


def _with_second_opinions(result: Comparison, every_model: bool) -> Comparison:
    """Sample now. A failure to converge is an error only if it is of the model which gave the value."""
    opinions, notes = result.second_opinions, list(result.notes)
    if opinions is None:
        return result
    if opinions.block.name:
        notes.append(f"The posterior is that of the block {opinions.block.name}.")
    if len(opinions.trace.sizes) > 1:
        notes.append(f"The posterior is for the first trace set, {opinions.trace.names[0]}.")
    try:
        draws = opinions.posterior
        settings = result.settings | {"score_kernel": draws["posterior"].attrs.get("kernel")}
        result = replace(result, draws=draws, notes=notes + opinions.notes, settings=settings)
        return replace(result, score_models=opinions.score_models) if every_model else result
    except KbfError as error:
        if opinions.block.method.costly and isinstance(error, ConvergenceError):
            raise
        failure = f"There is no posterior; the reported value does not use it. {error}"
        return replace(result, second_opinions=None, notes=[*result.notes, failure])
