"""Weigh known sets against trace sets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kbf_jax import progress
from kbf_jax.api.fit import System, as_system
from kbf_jax.api.modelling import Modelling, PriorsLike, ReadLike, RecipeLike
from kbf_jax.api.result import Result, recorded
from kbf_jax.api.second_opinions import SecondOpinions
from kbf_jax.api.tables import pair_table
from kbf_jax.device import computing
from kbf_jax.errors import InputError, KbfError
from kbf_jax.inference.sampler import Sampler
from kbf_jax.io.against import on_population_scores
from kbf_jax.io.load import Dataset, ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.store import PathLike
from kbf_jax.kernels import KernelLike
from kbf_jax.methods.scored import default_kernel
from kbf_jax.objects import Objects
from kbf_jax.settings import check_seed, settings_from
from kbf_jax.system.contents import Fitted, Validated
from kbf_jax.system.grid import require_modest_grid
from kbf_jax.system.weighing import Weighed, weigh
from kbf_jax.validation.interface import Method

if TYPE_CHECKING:
    import xarray as xr

NO_FACTOR = "No factor is given."
_SMALL_POPULATION = 30
_MEMBER_DECIMALS = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison(Result):
    """The result of `compare`. `table` has a row for each pair of a known and a trace set.

    Attributes:
        system: the system that weighed them.
        bases: the validation of each type of case that was met, the first pair's first.
        contributions: (pairs, members + 1) as `members` shows them.
        alternatives: with `posterior=True`, for a single case under `auto`: every model's value and Cllr.
        second_opinions: on the first pair; None with `posterior=False`, or if that pair could not be weighed.
    """

    system: System = field(repr=False)
    bases: list[Validated] = field(repr=False)
    contributions: np.ndarray = field(repr=False)
    alternatives: pd.DataFrame | None = field(default=None, repr=False)
    second_opinions: SecondOpinions | None = field(default=None, repr=False)

    @property
    def log10_bf(self) -> float:
        """The value to report, for a single case. Positive values support a common source; NaN is no factor."""
        if len(self.table) != 1:
            raise ValueError(f"There are {len(self.table)} pairs. Read the column table['log10_bf'].")
        return float(self.table["log10_bf"].iloc[0])

    @cached_property
    def members(self) -> pd.DataFrame:
        """What each member added to each pair's `log10_bf_calibrated`. With `constant`, they sum to it."""
        names = [*(member.name for member in self.system.fitted.members), "constant"]
        parts = pd.DataFrame(self.contributions.round(_MEMBER_DECIMALS), columns=names)
        return pd.concat([self.table[["known", "trace"]], parts], axis=1)

    @property
    def posterior(self) -> xr.DataTree | None:
        """The first pair's. It is sampled when it is first asked for, unless `posterior` was False."""
        if self.draws is None and self.second_opinions is not None:
            return self.second_opinions.posterior
        return self.draws

    @property
    def sampled(self) -> xr.DataTree | None:
        asked_for = self.second_opinions is not None and "posterior" in vars(self.second_opinions)
        return self.posterior if asked_for else self.draws


def compare(
    population: TableLike | None = None,
    known: TableLike | None = None,
    trace: TableLike | None = None,
    *,
    system: System | PathLike | None = None,
    model: str | Method = "auto",
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    recipe: RecipeLike = None,
    sampler: Sampler | Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadLike = None,
    posterior: bool | None = None,
) -> Comparison:
    """The calibrated, bounded Bayes factor of every known set against every trace set.

    With a population, it is `fit` and then the system's `compare`, and gives the same numbers.

    Args:
        population, known, trace: each a path, a data frame with a `source` column, or a pair of an array and
            its labels. A known or trace table without labels is one set.
        system: a fitted system or its file, in place of the population and of the settings of a fit.
        model: `auto`, `profile`, `mvkd`, `score-lr`, `population` or `common-source`.
        kernel: a name, a mapping of `name` and settings, a `Kernel`, or a function of two feature vectors.
        scores: a precomputed score matrix. The tables then name objects and need no features.
        priors, sampler: for the score models.
        recipe: tuning constants to change, by name.
        seed: for NUTS and importance sampling. The reported value does not depend on it.
        device: `cpu`, `gpu` or `auto`.
        read: how to read the tables.
        posterior: True samples the first pair's posterior now and, for a single case under `auto`, gives every
            model's value. By default only the two score models sample now. False never samples.
    """
    if known is None or trace is None or (population is None) == (system is None):
        raise InputError("compare needs the known and the trace table, and either a population or a system.")
    sampler, read, seed = settings_from(Sampler, sampler), settings_from(ReadOptions, read), check_seed(seed)
    progress.report("Reading")
    if population is not None:
        data = load(
            {"population": population, "known": known, "trace": trace}, read, scores, short_spectra=True
        )
        fitted = _fit_for(
            data, Modelling.of(model, kernel, priors, recipe, data.tables["population"]), read, device
        )
    elif system is not None:
        if model != "auto" or kernel is not None or priors or recipe:
            raise InputError(
                "A system's model, kernel, priors and recipe are fixed. Give them when fitting it."
            )
        fitted = as_system(system)
        data = load(
            {"known": known, "trace": trace}, read, scores, schema=fitted.fitted.schema, short_spectra=True
        )
    result = weigh_case(fitted, data, sampler, seed, device)
    result = replace(result, settings=result.settings | recorded(read=read))
    if posterior is False:
        return replace(result, second_opinions=None)
    return (
        _with_second_opinions(result, every_model=bool(posterior))
        if posterior or fitted.fitted.method.costly
        else result
    )


def weigh_case(
    system: System, data: Dataset, sampler: Sampler, seed: int, device: str, raw: bool = True
) -> Comparison:
    """Weigh tables that have been read. Without `raw`, the method's own factor is not computed."""
    fitted, sets, objects = (
        system.fitted,
        {role: data.tables[role] for role in ("known", "trace")},
        data.objects,
    )
    if fitted.population.scores is not None:
        sets, objects = on_population_scores(sets, objects, fitted.schema, fitted.population.scores)
    known, trace = sets.values()
    with computing(
        device, needs_jax=fitted.method.needs_jax, pairs=len(known.sizes) * len(trace.sizes)
    ) as used:
        weighed, pair_notes = weigh(fitted, known, trace, seed if raw else None)
    bases = [fitted.validated[number] for number in pd.unique(weighed.basis) if number >= 0]
    notes = [*data.notes, *system.notes, *_limits(bases, known, trace)]
    first_known, first_trace = known.take(known.rows[0]), trace.take(trace.rows[0])
    inputs = {"population": system.data.inputs["population"]} | data.inputs
    settings = {name: system.settings[name] for name in ("model", "kernel", "priors", "recipe")}
    score_kernel = fitted.method.kernel or default_kernel(fitted.recipe)
    return Comparison(
        table=results_table(fitted, known, trace, weighed, pair_notes),
        notes=list(dict.fromkeys(notes)),
        settings={"command": "compare", "system": system.citation, **settings}
        | recorded(score_kernel=score_kernel, sampler=sampler, seed=seed, device=used),
        data=Dataset({"population": fitted.population, **sets}, data.notes, inputs, objects),
        system=system,
        bases=bases,
        contributions=weighed.contributions,
        second_opinions=None
        if np.isnan(weighed.calibrated[0])
        else SecondOpinions(
            fitted.with_scores(known.scores), first_known, first_trace, sampler, seed, device
        ),
    )


def results_table(
    system: Fitted, known: Objects, trace: Objects, weighed: Weighed, notes: np.ndarray
) -> pd.DataFrame:
    """What results.csv holds. The note of a pair without a factor says so first."""
    withheld = np.isnan(weighed.reported)
    at_bounds = [weighed.reported <= weighed.lower, weighed.reported >= weighed.upper]
    notes = np.where(withheld, f"{NO_FACTOR} " + weighed.reason + " " + notes, notes + weighed.reason)
    columns = {
        "model": system.method.name,
        "log10_bf": weighed.reported,
        "log10_bf_calibrated": weighed.calibrated,
        "log10_bf_raw": weighed.raw,
        "log10_lower_bound": weighed.lower,
        "log10_upper_bound": weighed.upper,
        "log10_bf_raw_error": weighed.raw_error,
        "log10_bf_low": weighed.low,
        "log10_bf_high": weighed.high,
        "bound_reached": np.array(["", "lower", "upper"], object)[np.select(at_bounds, [1, 2], 0)],
        "withheld": withheld,
        "guard": weighed.reason,
        "notes": [text.strip() for text in notes],
    }
    return pair_table(known, trace, columns)


def _fit_for(data: Dataset, modelling: Modelling, read: ReadOptions, device: str) -> System:
    """The system, validated only for the types of case that these sets make."""
    known, trace = data.tables["known"], data.tables["trace"]
    require_modest_grid(known, trace)
    with computing(device, needs_jax=modelling.needs_jax):
        fitted, notes = modelling.fit(data, read, cases=(known, trace))
    return System.of(fitted, notes, {"command": "fit", **modelling.settings}, data.inputs)


def _with_second_opinions(result: Comparison, every_model: bool) -> Comparison:
    """Sample now. A failure is an error only if the posterior is that of the model which gave the value."""
    opinions, first, notes = result.second_opinions, result.table.iloc[0], list(result.notes)
    if opinions is None:
        return result
    if every_model and len(result.table) == 1 and result.settings["model"] == "auto":
        result = replace(result, alternatives=opinions.alternatives)
    if len(result.table) > 1:
        notes.append(f"The posterior is that of the first pair: {first['known']} and {first['trace']}.")
    try:
        return replace(result, draws=opinions.posterior, notes=notes)
    except KbfError as error:
        if opinions.system.method.costly:
            raise
        failure = f"The population model has no posterior; the reported value does not use it. {error}"
        return replace(result, second_opinions=None, notes=[*result.notes, failure])


def _limits(bases: list[Validated], known: Objects, trace: Objects) -> list[str]:
    """What the population could not provide."""
    notes = []
    if bases and (tried := min(len(each.rivals.source) for each in bases)) < _SMALL_POPULATION:
        notes.append(
            f"The population is small. With only {tried} sources to validate on, the bounds are narrow, and hold "
            "back even clear evidence."
        )
    m, n = int(known.sizes.max()), int(trace.sizes.max())
    if bases and sum(largest := max((each.case_type.sizes for each in bases), key=sum)) < m + n:
        notes.append(
            f"Sets of {m} and {n} objects were not validated. All their objects were used, but they were credited "
            f"with the precision of {largest[0]} and {largest[1]}, the nearest sizes that were."
        )
    return notes
