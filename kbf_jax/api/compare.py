"""Weigh known sets against trace sets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import pandas as pd

from kbf_jax.api.case import FitSettings, WeighedCase, fit_for, read_case
from kbf_jax.api.fit import System, as_system
from kbf_jax.api.frozen import Frozen
from kbf_jax.api.interval_test import IntervalResult, IntervalTestLike, criterion_from, require_testable
from kbf_jax.api.interval_test import interval_test as run_interval_test
from kbf_jax.api.lists import ListSystem, WeighedList, require_only_a_list
from kbf_jax.api.modelling import PriorsLike, ReadLike, RecipeLike
from kbf_jax.api.result import Result, recorded
from kbf_jax.api.second_opinions import SecondOpinions
from kbf_jax.api.tables import blocks_table, factor_columns, groups_table, members_table, pair_table
from kbf_jax.errors import ConvergenceError, InputError, KbfError
from kbf_jax.inference.sampler import Sampler
from kbf_jax.io.case_info import CaseInfoLike, read_case_info
from kbf_jax.io.comparisons import ComparisonsLike
from kbf_jax.io.load import Dataset, ScoresLike, TableLike
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.store import PathLike
from kbf_jax.io.subgroup import SubgroupLike
from kbf_jax.kernels import KernelLike
from kbf_jax.methods.interval_test import IntervalTest
from kbf_jax.methods.scored import default_kernel
from kbf_jax.settings import check_seed, settings_from
from kbf_jax.system.case import Outcome
from kbf_jax.system.contents import Validated
from kbf_jax.system.joint import Joint
from kbf_jax.system.weighing import Manner
from kbf_jax.validation.interface import Method

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison(Result):
    """The result of `compare`. `table` has a row for each pair of a known and a trace set.

    Attributes:
        system: the system that weighed them.
        bases: the validation of each type of case that was met, the first pair's first.
        outcome: all the factors, by group and by block.
        interval_test: its result, if it was asked for.
        alternatives: with `posterior=True`, for a single case under `auto`: every model's value and Cllr.
        score_models: with `posterior=True`: the score models' marginal likelihoods, for the first known set.
        second_opinions: None with `posterior=False`, or if the first trace set could not be weighed.
    """

    system: System = field(repr=False)
    bases: list[Validated | Joint] = field(repr=False)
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
    def groups(self) -> pd.DataFrame | None:
        """The groups of every set that was split, with their factors; None if no set was."""
        return groups_table(self.data.tables["known"], self.data.tables["trace"], self.outcome)

    @cached_property
    def blocks(self) -> pd.DataFrame | None:
        """Each block's own factor; None if the data have no blocks."""
        return blocks_table(
            self.system.fitted, self.data.tables["known"], self.data.tables["trace"], self.outcome
        )

    @property
    def further_tables(self) -> dict[str, pd.DataFrame]:
        """Those that stand beside results.csv, by the names of their files."""
        tables = {
            "members.csv": self.members,
            "groups.csv": self.groups,
            "blocks.csv": self.blocks,
            "interval_test.csv": self.interval_test.table if self.interval_test else None,
        }
        return {name: table for name, table in tables.items() if table is not None}

    @property
    def posterior(self) -> xr.DataTree | None:
        """With several known sets, one for each, along the dimension `known`.

        It is sampled when it is first asked for, unless `posterior` was False.
        """
        if self.draws is None and self.second_opinions is not None:
            return self.second_opinions.posterior
        return self.draws

    @property
    def sampled(self) -> xr.DataTree | None:
        asked_for = self.second_opinions is not None and "posterior" in vars(self.second_opinions)
        return self.posterior if asked_for else self.draws


@overload
def compare(*, system: Frozen | PathLike, comparisons: ComparisonsLike, **options: Any) -> WeighedList: ...  # type: ignore[overload-overlap]
@overload
def compare(*tables: TableLike | None, **options: Any) -> Comparison: ...
def compare(  # type: ignore[misc]
    population: TableLike | None = None,
    known: TableLike | None = None,
    trace: TableLike | None = None,
    *,
    system: Frozen | PathLike | None = None,
    comparisons: ComparisonsLike | None = None,
    model: str | Method = "auto",
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    recipe: RecipeLike = None,
    relevant: SubgroupLike = None,
    interval_test: IntervalTestLike = None,
    case_info: CaseInfoLike = None,
    sampler: Sampler | Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadLike = None,
    posterior: bool | None = None,
) -> Comparison | WeighedList:
    """The calibrated, bounded Bayes factor of every known set against every trace set.

    With a population, it is `fit` and then the system's `compare`, and gives the same numbers.

    Args:
        population, known, trace: each a path, a data frame with a `source` column, or a pair of an array and
            its labels. A known or trace table without labels is one set.
        system: a fitted system or its file, in place of the population and of the settings of a fit.
        comparisons: in place of the tables, a list of scores, for a system that was fitted on such a list.
        model: `auto`, `profile`, `mvkd`, `score-lr`, `population`, `specific-source` or `common-source`.
        kernel: a name, a mapping of `name` and settings, a `Kernel`, or a function of two feature vectors.
        scores: a precomputed score matrix. The tables then name objects and need no features.
        priors, sampler: for the score models.
        recipe: tuning constants to change, by name.
        relevant: such as "type=float": the subgroup of the population that says what is rare.
        interval_test: True for that test beside the factor, or its `deviations` and `least_relative_deviation`.
        case_info: a TOML file or a mapping, whose entries open the report's statement.
        seed: for the posterior and importance sampling. The reported value does not depend on it.
        device: `cpu`, `gpu` or `auto`.
        read: how to read the tables.
        posterior: True samples each known set's posterior now, and compares the score models; for a single case
            under `auto` it also gives every model's value. By default only a score model samples now. False never
            samples.
    """
    if comparisons is not None:
        if system is None:
            raise InputError("Comparisons are weighed by a system. Make one with kbf fit --comparisons.")
        require_only_a_list(population=population, known=known, trace=trace, scores=scores, relevant=relevant)
        require_only_a_list(model=model, kernel=kernel, priors=priors, recipe=recipe)
        require_only_a_list(interval_test=interval_test, posterior=posterior)
        return as_system(system, ListSystem).compare(comparisons, case_info=case_info, read=read)
    if known is None or trace is None or (population is None) == (system is None):
        raise InputError("compare needs the known and the trace table, and either a population or a system.")
    sampler, read, seed = settings_from(Sampler, sampler), settings_from(ReadOptions, read), check_seed(seed)
    criterion, case_info = criterion_from(interval_test), read_case_info(case_info)
    asked = FitSettings(model, kernel, priors, recipe, relevant)
    data, saved = read_case(population, system, {"known": known, "trace": trace}, asked, read, scores)
    if criterion is not None:
        reference = data.tables["population"] if saved is None else saved.fitted.population
        require_testable(reference, data.tables["known"], data.tables["trace"])
    fitted = saved or fit_for(data, "known", asked, read, device)
    result = weigh_case(fitted, data, sampler, seed, device, criterion)
    result = replace(result, settings=result.settings | recorded(read=read, case_info=case_info))
    if posterior is False:
        return replace(result, second_opinions=None)
    if posterior or fitted.fitted.blocks[0].method.costly:
        return _with_second_opinions(result, every_model=bool(posterior))
    return result


def weigh_case(
    system: System, data: Dataset, sampler: Sampler, seed: int, device: str, criterion: IntervalTest | None
) -> Comparison:
    """Weigh tables that have been read."""
    case = WeighedCase.of(system, data, "known", Manner(seed), device)
    system, fitted = case.system, case.system.fitted
    known, trace = case.data.tables["known"], case.data.tables["trace"]
    columns, tested = {"model": fitted.model, **factor_columns(case.outcome.sets)}, None
    score_kernel = fitted.blocks[0].method.kernel or default_kernel(fitted.recipe)
    settings = recorded(
        command="compare", **case.settings, score_kernel=score_kernel, sampler=sampler, seed=seed
    )
    if criterion is not None:
        tested = run_interval_test(criterion, fitted, known, trace, case.outcome)
        columns |= {"interval_test": tested.verdicts, "interval_test_disagrees": tested.disagrees}
        settings |= recorded(interval_test=criterion, interval_test_error_rates=tested.error_rates)
    return Comparison(
        table=pair_table(known, trace, columns),
        notes=case.notes,
        settings=settings,
        data=case.data,
        system=system,
        bases=[fitted.validated[number] for number in case.bases],
        outcome=case.outcome,
        interval_test=tested,
        second_opinions=SecondOpinions.of(fitted, known, trace, case.outcome, sampler, seed, device),
    )


def _with_second_opinions(result: Comparison, every_model: bool) -> Comparison:
    """Sample now. A failure to converge is an error only if it is of the model which gave the value."""
    opinions, notes = result.second_opinions, list(result.notes)
    if opinions is None:
        return result
    if every_model and len(result.table) == 1 and result.settings["model"] == "auto":
        result = replace(result, alternatives=opinions.alternatives)
    if opinions.block.name:
        notes.append(f"The posterior is that of the block {opinions.block.name}.")
    if len(opinions.trace.sizes) > 1:
        notes.append(f"The posterior is for the first trace set, {opinions.trace.names[0]}.")
    try:
        result = replace(result, draws=opinions.posterior, notes=notes + opinions.notes)
        return replace(result, score_models=opinions.score_models) if every_model else result
    except KbfError as error:
        if opinions.block.method.costly and isinstance(error, ConvergenceError):
            raise
        failure = f"There is no posterior; the reported value does not use it. {error}"
        return replace(result, second_opinions=None, notes=[*result.notes, failure])
