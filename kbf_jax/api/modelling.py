"""The settings that decide a system, checked; and the fit that they ask for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kbf_jax import progress
from kbf_jax.api.result import recorded
from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.io.against import schema_of
from kbf_jax.io.load import Dataset, ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.subgroup import Subgroup, SubgroupLike
from kbf_jax.kernels import Kernel, KernelLike, choose_kernel, make_kernel
from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import empty_cells_are_low
from kbf_jax.recipe import Recipe
from kbf_jax.records import substitute
from kbf_jax.schema import kind_of
from kbf_jax.settings import settings_from
from kbf_jax.system.record import Record
from kbf_jax.validation.interface import Method

PriorsLike = Priors | Mapping[str, float] | None
RecipeLike = Recipe | Mapping[str, float] | None
ReadLike = ReadOptions | Mapping[str, Any] | None

_EMPTY_IS_UNDETECTED = (
    "Much of the population's table is empty, and mostly where a source's other objects are low. So every empty cell "
    "was taken as a non-detect. If they were not measured, give --empty not-measured."
)
MOST_STATED = 12
"""Up to so many pairs are one case, whose statement gives each. More are a study or a search."""


def load_for_a_fit(
    tables: Mapping[str, TableLike | None],
    read: ReadOptions,
    scores: ScoresLike | None,
    relevant: SubgroupLike,
    *own_code: object,
) -> Dataset:
    """A population, and any sets beside it. A kernel or a method of the user's own sees each row whole."""
    progress.report("Reading")
    kernels = [make_kernel(each) for each in own_code if callable(each) or isinstance(each, Kernel)]
    if any(kernel.opaque for kernel in kernels) or any(isinstance(each, Method) for each in own_code):
        read = replace(read, one_block=True)
    given = {role: table for role, table in tables.items() if table is not None}
    data = load(given, read, scores, gaps=True, subgroup=Subgroup.of(relevant))
    if read.empty is not None or not empty_cells_are_low(data.tables["population"]):
        return data
    data = load(given, replace(read, empty="below-limit"), scores, gaps=True, subgroup=data.subgroup)
    return replace(data, notes=[*data.notes, _EMPTY_IS_UNDETECTED])


class FitSettings(NamedTuple):
    """What decides a system, as its user gave it."""

    model: str | Method = "auto"
    kernel: KernelLike | None = None
    priors: PriorsLike = None
    recipe: RecipeLike = None
    relevant: SubgroupLike = None

    def require_unset(self) -> None:
        if self.model != "auto" or self.kernel is not None or self.priors or self.recipe or self.relevant:
            raise InputError(
                "A system's model, kernel, priors, recipe and subgroup are fixed. Give them when fitting it."
            )

    def load(
        self, tables: Mapping[str, TableLike | None], read: ReadOptions, scores: ScoresLike | None
    ) -> Dataset:
        return load_for_a_fit(tables, read, scores, self.relevant, self.model, self.kernel)

    def record(self, data: Dataset, read: ReadOptions) -> Record:
        """The settings, checked, with the population that was read."""
        priors, recipe = settings_from(Priors, self.priors).checked(), settings_from(Recipe, self.recipe)
        population, names = _on_its_own_scores(data)
        population = replace(population, kind=kind_of(population))
        schema = schema_of(population, replace(read, empty=data.empty), names, data.subgroup)
        mappings = tuple(mapping.plain() for mapping in data.mappings.get("population", ()))
        schema = replace(schema, mappings=mappings, feature_units=data.feature_units)
        if population.scores is not None:
            schema = replace(schema, sources=tuple(population.source.tolist()), mate_score=data.mate_score)
        kernel = substitute(choose_kernel(self.kernel, population), recipe)
        return Record(population, schema, data.subgroup.description, self.model, kernel, priors, recipe)


def settings_of(record: Record) -> dict[str, Any]:
    """For run.json."""
    model = record.model.name if isinstance(record.model, Method) else record.model
    return recorded(model=model, kernel=record.kernel, priors=record.priors, recipe=record.recipe.changes)


def _on_its_own_scores(data: Dataset) -> tuple[Objects, list[str]]:
    """The population, with a score matrix that has no case in it; and the names of that matrix's objects."""
    population = data.tables["population"]
    if population.scores is None:
        return population, []
    positions = population.values[:, 0]
    own = population.scores[np.ix_(positions, positions)]
    np.fill_diagonal(own, np.nan)  # an object's score with itself is unlike any that a new object can have
    return replace(population, values=np.arange(len(own))[:, None], scores=own), [
        data.objects[i] for i in positions
    ]
