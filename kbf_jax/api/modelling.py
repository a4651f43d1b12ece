"""The settings that decide a system, checked; and the fit that they ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kbf_jax.api.result import recorded
from kbf_jax.inference.priors import Priors
from kbf_jax.io.against import on_population_scores, schema_of
from kbf_jax.io.load import Dataset
from kbf_jax.io.options import ReadOptions
from kbf_jax.kernels import Kernel, KernelLike, choose_kernel
from kbf_jax.kernels.external import Lookup
from kbf_jax.methods import candidates
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.records import substitute
from kbf_jax.settings import settings_from
from kbf_jax.system.contents import Fitted
from kbf_jax.system.fitting import fit_system
from kbf_jax.system.grid import case_types
from kbf_jax.system.population import prepare
from kbf_jax.validation.case_types import CaseType
from kbf_jax.validation.interface import Method

PriorsLike = Priors | Mapping[str, float] | None
RecipeLike = Recipe | Mapping[str, float] | None
ReadLike = ReadOptions | Mapping[str, Any] | None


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
        """For run.json. Of the recipe it has what is not the default; a saved system has all of it."""
        usual = Recipe()
        changed = {name: value for name, value in vars(self.recipe).items() if value != getattr(usual, name)}
        return recorded(model=self.model, kernel=self.kernel, priors=self.priors, recipe=changed)

    def fit(
        self,
        data: Dataset,
        read: ReadOptions,
        cases: tuple[Objects, Objects] | None = None,
        sizes: tuple[int, int] | None = None,
    ) -> tuple[Fitted, list[str]]:
        """The system, and notes on what it set aside and on how it chose.

        Args:
            cases: known and trace sets. Only the types of case that they make are then validated.
            sizes: sets of these sizes are validated first: in the cases' commonest standing, or the usual one.
        """
        population, names = data.tables["population"], []
        if population.scores is not None:  # it gets a matrix of its own, which has no case in it
            positions = population.values[:, 0]
            names, own = [data.objects[i] for i in positions], population.scores[np.ix_(positions, positions)]
            np.fill_diagonal(
                own, np.nan
            )  # an object's score with itself is unlike any that a new object can have
            population = replace(population, values=np.arange(len(own))[:, None], scores=own)
        prepared = prepare(population, self.kernel, self.recipe)
        schema, met = schema_of(prepared.objects, read, names), []
        if cases is not None:
            sets, screen = dict(zip(("known", "trace"), cases, strict=True)), prepared.screen
            if population.scores is not None:
                sets = on_population_scores(sets, data.objects, schema, own)[0]
                screen = substitute(screen, Lookup(np.asarray(sets["known"].scores)))
            met = case_types(sets["known"], sets["trace"], screen)

        def only(types: Sequence[CaseType]) -> list[CaseType]:
            standings = [each.standing for each in [*met[:1], *types[:1]]]
            return [CaseType(standing, sizes) for standing in standings[:1] if sizes] + met

        fitted = fit_system(prepared, schema, self.methods, self.recipe, only if cases or sizes else None)
        return fitted, [*prepared.notes, *filter(None, [fitted.choice]), *fitted.whole.fit.notes]
