"""The steps that `compare` and `search` share: find or fit the system, read the sets, and weigh them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from kbf_jax import progress
from kbf_jax.api.fit import System, as_system
from kbf_jax.api.frozen import Frozen
from kbf_jax.api.modelling import Modelling, PriorsLike, RecipeLike, load_for_a_fit
from kbf_jax.api.notes import on_gaps, on_validation
from kbf_jax.device import COSTLY_PAIRS_WORTH_A_GPU, computing
from kbf_jax.errors import InputError
from kbf_jax.io.against import on_population_scores
from kbf_jax.io.load import Dataset, ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.store import PathLike
from kbf_jax.io.subgroup import SubgroupLike
from kbf_jax.kernels import KernelLike
from kbf_jax.objects import Objects
from kbf_jax.system.case import Outcome, weigh
from kbf_jax.system.contents import ForOneRunError
from kbf_jax.system.grid import require_modest_grid
from kbf_jax.system.weighing import Manner
from kbf_jax.validation.interface import Method


class FitSettings(NamedTuple):
    """What a case may say of its system only if it fits one."""

    model: str | Method = "auto"
    kernel: KernelLike | None = None
    priors: PriorsLike = None
    recipe: RecipeLike = None
    relevant: SubgroupLike = None


def read_case(
    population: TableLike | None,
    system: Frozen | PathLike | None,
    sets: Mapping[str, TableLike | None],
    asked: FitSettings,
    read: ReadOptions,
    scores: ScoresLike | None,
) -> tuple[Dataset, System | None]:
    """The tables, read with the population or against the system; and that system."""
    progress.report("Reading")
    if system is None:
        tables = {"population": population, **sets}
        return load_for_a_fit(tables, read, scores, asked.relevant, asked.model, asked.kernel), None
    if asked.model != "auto" or asked.kernel is not None or asked.priors or asked.recipe or asked.relevant:
        raise InputError(
            "A system's model, kernel, priors, recipe and subgroup are fixed. Give them when fitting it."
        )
    system = as_system(system, System)
    given = {role: table for role, table in sets.items() if table is not None}
    schema, own_scores = system.fitted.schema, system.fitted.population.scores
    return load(given, read, scores, schema=schema, own_scores=own_scores, gaps=True), system


def fit_for(data: Dataset, role: str, asked: FitSettings, read: ReadOptions, device: str) -> System:
    """The system, validated for the types of case that the table of that role makes with the traces."""
    modelling = Modelling.of(asked.model, asked.kernel, asked.priors, asked.recipe, data.tables["population"])
    cases = data.tables[role], data.tables["trace"]
    require_modest_grid(*cases)
    return _fit(modelling, data, read, device, cases)


def _fit(
    modelling: Modelling, data: Dataset, read: ReadOptions, device: str, cases: tuple[Objects, Objects] | None
) -> System:
    with computing(device, needs_jax=modelling.needs_jax):
        fitted, notes = modelling.fit(data, read, cases)
    refit = partial(_refit, modelling, data, read, device)
    return System.of(fitted, notes, {"command": "fit", **modelling.settings}, data.inputs, refit=refit)


def _refit(modelling: Modelling, data: Dataset, read: ReadOptions, device: str, other: Dataset) -> System:
    """Another run's score matrix is not the population's, so then every type is validated."""
    known, trace = other.tables["known" if "known" in other.tables else "database"], other.tables["trace"]
    return _fit(modelling, data, read, device, (known, trace) if known.scores is None else None)


@dataclass(frozen=True, eq=False)
class WeighedCase:
    """The fields that a result takes over, and all the factors.

    Attributes:
        bases: the positions in the system's `validated` of the calibrations that were used, the first pair's first.
    """

    system: System
    data: Dataset
    notes: list[str]
    settings: dict[str, Any]
    outcome: Outcome
    bases: list[int]

    @classmethod
    def of(cls, system: System, data: Dataset, role: str, manner: Manner, device: str) -> "WeighedCase":
        """The table of that role has the known sets."""
        try:
            return cls._of(system, data, role, manner, device)
        except ForOneRunError:
            if system.refit is None:
                raise
            return cls._of(system.refit(data), data, role, manner, device)

    @classmethod
    def _of(cls, system: System, data: Dataset, role: str, manner: Manner, device: str) -> "WeighedCase":
        fitted, objects = system.fitted, data.objects
        sets = {each: data.tables[each] for each in (role, "trace")}
        if fitted.population.scores is not None:
            sets, objects = on_population_scores(sets, objects, fitted.schema, fitted.population.scores)
        known, trace = sets.values()
        is_large = (
            fitted.blocks[0].method.costly and len(known.sizes) * len(trace.sizes) >= COSTLY_PAIRS_WORTH_A_GPU
        )
        with computing(device, needs_jax=fitted.needs_jax, worth_a_gpu=is_large) as used:
            outcome = weigh(fitted, known, trace, manner)
        bases = [number for number in pd.unique(outcome.sets.basis).tolist() if number >= 0]
        validated = [fitted.validated[number] for number in bases]
        sources = min((len(each.rivals.source) for each in fitted.blocks[0].validated[:1]), default=0)
        limits = on_validation(validated, sources, outcome.known.objects, outcome.trace.objects)
        settings = {name: system.settings[name] for name in ("model", "kernel", "priors", "recipe")}
        return cls(
            system=system,
            data=replace(
                data,
                tables={"population": fitted.population, **sets},
                inputs={"population": system.data.inputs["population"]} | data.inputs,
                objects=objects,
            ),
            notes=list(dict.fromkeys([*data.notes, *on_gaps(sets), *system.notes, *limits])),
            settings={"system": system.citation, **settings, "device": used},
            outcome=outcome,
            bases=bases,
        )
