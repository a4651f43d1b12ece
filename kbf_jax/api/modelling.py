"""The settings that decide a system, checked; and the fit that they ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kbf_jax.api.notes import on_gaps
from kbf_jax.api.result import recorded
from kbf_jax.inference.priors import Priors
from kbf_jax.io.against import on_population_scores, schema_of
from kbf_jax.io.load import Dataset, ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.subgroup import Subgroup, SubgroupLike
from kbf_jax.kernels import Kernel, KernelLike, choose_kernel, make_kernel
from kbf_jax.kernels.external import Lookup
from kbf_jax.methods import candidates
from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import empty_cells_are_low
from kbf_jax.recipe import Recipe
from kbf_jax.records import substitute
from kbf_jax.settings import settings_from
from kbf_jax.system.case import types_met
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.fitting import fit_system
from kbf_jax.system.population import prepare_for_a_system
from kbf_jax.system.rehearsals import rehearse
from kbf_jax.validation.case_types import TOGETHER, CaseType
from kbf_jax.validation.folds import MIN_SOURCES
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
    kernels = [make_kernel(each) for each in own_code if callable(each) or isinstance(each, Kernel)]
    if any(kernel.opaque for kernel in kernels) or any(isinstance(each, Method) for each in own_code):
        read = replace(read, one_block=True)
    given = {role: table for role, table in tables.items() if table is not None}
    data = load(given, read, scores, gaps=True, subgroup=Subgroup.of(relevant))
    if read.empty is not None or not empty_cells_are_low(data.tables["population"]):
        return data
    data = load(given, replace(read, empty="below-limit"), scores, gaps=True, subgroup=data.subgroup)
    return replace(data, notes=[*data.notes, _EMPTY_IS_UNDETECTED])


def changes_to(recipe: Recipe) -> dict[str, float]:
    """What is not the default. A saved system has all of it."""
    usual = Recipe()
    return {name: value for name, value in vars(recipe).items() if value != getattr(usual, name)}


class Modelling(NamedTuple):
    """What was asked for. `methods` are those among which the fit chooses."""

    model: str
    methods: list[Method]
    kernel: Kernel | None
    priors: Priors
    recipe: Recipe

    @classmethod
    def of(
        cls,
        model: str | Method,
        kernel: KernelLike | None,
        priors: PriorsLike,
        recipe: RecipeLike,
        population: Objects,
    ) -> "Modelling":
        priors, recipe = settings_from(Priors, priors).checked(), settings_from(Recipe, recipe)
        chosen = substitute(choose_kernel(kernel, population), recipe)
        name = model.name if isinstance(model, Method) else model
        return cls(name, candidates(model, chosen, priors, recipe), chosen, priors, recipe)

    @property
    def needs_jax(self) -> bool:
        return any(method.needs_jax for method in self.methods)

    @property
    def settings(self) -> dict[str, Any]:
        """For run.json."""
        return recorded(
            model=self.model, kernel=self.kernel, priors=self.priors, recipe=changes_to(self.recipe)
        )

    def fit(
        self,
        data: Dataset,
        read: ReadOptions,
        cases: tuple[Objects, Objects] | None = None,
        sizes: tuple[int, int] | None = None,
    ) -> tuple[Fitted, list[str]]:
        """The system, and notes on what it set aside and on how it chose.

        Args:
            cases: known and trace sets. Only the types of case that they make are then validated; unless they are
                one case with groups or gaps, whose statement quotes the whole system's rehearsals.
            sizes: sets of these sizes are validated first: in the cases' commonest standing, or the usual one.
        """
        table, names = _on_its_own_scores(data)
        population = prepare_for_a_system(table, self.kernel, self.recipe)
        schema, in_full = (
            schema_of(population.whole, replace(read, empty=data.empty), names, data.subgroup),
            not (cases or sizes),
        )
        if table.scores is not None:
            schema = replace(schema, sources=tuple(table.source.tolist()), mate_score=data.mate_score)
        met: list[CaseType] = []
        if cases is not None:
            sets, ready = dict(zip(("known", "trace"), cases, strict=True)), population
            if table.scores is not None:
                sets = on_population_scores(sets, data.objects, schema, table.scores)[0]
                ready = substitute(population, Lookup(np.asarray(sets["known"].scores)))
            met, is_plain = types_met(ready, sets["known"], sets["trace"])
            is_one_case = len(cases[0].sizes) * len(cases[1].sizes) <= MOST_STATED
            in_full = is_one_case and not (is_plain or sizes or self.methods[0].costly)

        def only(types: Sequence[CaseType]) -> list[CaseType]:
            standings = [each.standing for each in [*met[:1], *types[:1]]]
            return [CaseType(standing, sizes) for standing in standings[:1] if sizes] + met

        fitted = fit_system(population, schema, self.methods, self.recipe, None if in_full else only)
        fitted = replace(fitted, subgroup=data.subgroup.description)
        notes = [*on_gaps({"population": table}), *population.notes, *_on_the_fit(fitted)]
        return rehearse(fitted) if in_full and fitted.validated else fitted, notes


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


def _repeats_a_session(population: Objects) -> bool:
    """Whether enough of its sources have two objects in one sitting."""
    repeated = np.bincount(population.sitting)[population.sitting] > 1
    return len(np.unique(population.source[repeated])) >= MIN_SOURCES


def _on_the_fit(fitted: Fitted) -> list[str]:
    notes = [
        f"In {block.name}: " * bool(block.name) + note
        for block in fitted.blocks
        for note in (block.choice, *block.whole.fit.notes)
        if note
    ]
    if any(each.standing.sessions == TOGETHER for each in fitted.types) and not _repeats_a_session(
        fitted.population
    ):
        notes.append(
            "Too few sources were measured twice in one session. For sets that share a session, true matches from two "
            "sessions stood in, which differ more."
        )
    if fitted.subgroup:
        use = (
            "adds to the variation within a source"
            if fitted.blocks[0].method.borrows
            else "is not used by this model"
        )
        notes.append(
            f"Rarity and validation rest on the {len(fitted.population.sizes):,} sources whose {fitted.subgroup}. The "
            f"rest of the population, {fitted.lent_sources:,} sources, {use}."
        )
    return notes
