"""The steps that `compare` and `search` share: read the sets against a system, and weigh them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from kbf_jax import progress
from kbf_jax.api.frozen import OfObjects
from kbf_jax.api.notes import on_gaps, on_validation
from kbf_jax.api.tables import validation_table
from kbf_jax.device import COSTLY_PAIRS_WORTH_A_GPU, computing
from kbf_jax.io.against import on_population_scores
from kbf_jax.io.load import Dataset, ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.system.batches import require_distinct_sets
from kbf_jax.system.fitted import Basis
from kbf_jax.system.over_groups import Outcome
from kbf_jax.system.weighing import weigh


def read_against(
    system: OfObjects, sets: Mapping[str, TableLike], read: ReadOptions, scores: ScoresLike | None
) -> Dataset:
    progress.report("Reading")
    schema, own_scores = system.fitted.schema, system.fitted.population.scores
    return load(sets, read, scores, schema=schema, own_scores=own_scores, gaps=True)


@dataclass(frozen=True, eq=False)
class WeighedCase:
    """The fields that a result takes over, and all the ledgers.

    Attributes:
        bases: the calibrations that were used, the first pair's first.
    """

    system: OfObjects
    data: Dataset
    notes: list[str]
    settings: dict[str, Any]
    outcome: Outcome
    bases: list[Basis]

    @classmethod
    def of(
        cls, system: OfObjects, data: Dataset, role: str, device: str, seed: int | None = None
    ) -> "WeighedCase":
        """The table of that role has the known sets."""
        fitted, objects = system.fitted, data.objects
        sets = {each: data.tables[each] for each in (role, "trace")}
        if fitted.population.scores is not None:
            sets, objects = on_population_scores(sets, objects, fitted.schema, fitted.population.scores)
        known, trace = sets.values()
        is_large = (
            fitted.blocks[0].method.costly and len(known.sizes) * len(trace.sizes) >= COSTLY_PAIRS_WORTH_A_GPU
        )
        with computing(device, needs_jax=fitted.needs_jax, worth_a_gpu=is_large) as used:
            outcome = weigh(fitted, known, trace, seed=seed)
            require_distinct_sets(outcome.by_group.reasons[:, 0])
            bases = [fitted.basis(number) for number in pd.unique(outcome.sets.basis).tolist() if number >= 0]
        if len(validated := fitted.validated) > len(system.table):  # it was fitted for this run
            system = replace(system, table=validation_table(system.settings["model"], validated))
        settings = {name: system.settings[name] for name in ("model", "kernel", "priors", "recipe")}
        return cls(
            system=system,
            data=replace(
                data,
                tables={"population": fitted.population, **sets},
                inputs={"population": system.data.inputs["population"]} | data.inputs,
                objects=objects,
            ),
            notes=list(
                dict.fromkeys([*data.notes, *on_gaps(sets), *system.notes, *on_validation(bases, outcome)])
            ),
            settings={"system": system.citation, **settings, "device": used},
            outcome=outcome,
            bases=bases,
        )
