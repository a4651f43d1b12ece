"""Fit a system on a population. Nothing here sees a case."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kbf_jax import __version__
from kbf_jax.device import one_thread
from kbf_jax.errors import InputError
from kbf_jax.guards.survey import Survey
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects
from kbf_jax.preprocess.whitening import dimension
from kbf_jax.progress import track
from kbf_jax.recipe import Recipe
from kbf_jax.schema import Schema
from kbf_jax.system.choice import choose
from kbf_jax.system.contents import Fitted, Reference, narrowed
from kbf_jax.system.population import Prepared
from kbf_jax.system.validating import FoldFits, validate_type
from kbf_jax.validation.case_types import CaseType, stand_ins, usual
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.interface import Method
from kbf_jax.validation.pseudo_cases import Casework


@one_thread("scipy.linalg")
def fit_system(
    prepared: Prepared,
    schema: Schema,
    candidates: Sequence[Method],
    recipe: Recipe,
    only: Callable[[Sequence[CaseType]], Sequence[CaseType]] | None = None,
) -> Fitted:
    """Choose among the candidates, fit the chosen one, and validate it for every type of case.

    Args:
        only: given the types that the population supports, it names the cases that the system will meet. Each
            type is validated on its own, so this saves time and changes no number.
    """
    population = prepared.objects
    if (kernel := candidates[0].kernel) is not None and (
        tabled := kernel.for_population(population)
    ) is not kernel:
        candidates = [replace(each, kernel=tabled) for each in candidates]
    favourite = candidates[0]
    if obstacle := favourite.obstacle(population):
        raise InputError(f"The {favourite.name} model does not apply: {obstacle}.")
    if len(population.rows) < recipe.least_sources_to_choose:
        candidates = [favourite]
    folds, casework = Folds.deal(population, recipe, favourite.costly), Casework(population, recipe)
    most_pairs = recipe.costly_pairs if favourite.costly else recipe.most_pairs
    types = casework.case_types(favourite.symmetric)
    needed = sorted(types, key=lambda each: each not in usual(types))
    if only is not None:
        met = (found for case in only(types) for found, _ in stand_ins(case, types, favourite.symmetric))
        needed = list(dict.fromkeys(met))
    whole, k = narrowed(population, prepared.columns), dimension(population, recipe)

    def fit_references(method: Method, each: Sequence[Held]) -> dict[Held, Reference]:
        def fit(part: Objects) -> Reference:
            return Reference.of(method, part, whole, prepared.columns)

        return folds.fit_without(each, population, fit, f"Fitting the {method.name} model")

    def fit_survey(part: Objects) -> Survey:
        return Survey.of(ConditionEffects.of(part, recipe).removed_from(part), k, recipe)

    surveys = folds.fit_without(folds.disjoint, population, fit_survey, "Fitting the guards")
    tried = {
        method.name: FoldFits(
            population, folds, fit_references(method, folds.disjoint), surveys, recipe, method.costly
        )
        for method in candidates
    }
    method, choice = favourite, ""
    if len(tried) > 1 and types:
        standings = [casework.cases(each, recipe.choice_pairs) for each in usual(types)]
        name, choice = choose(tried, standings, recipe)
        method = next(each for each in candidates if each.name == name)

    references = dict(tried[method.name].references)
    wanted = dict.fromkeys([(), *folds.couples, *folds.spares])
    references |= fit_references(method, [held for held in wanted if held not in references])
    fits = tried[method.name]._replace(references=references)

    validated = [validate_type(t, casework.cases(t, most_pairs), fits) for t in track(needed, "Validating")]
    return Fitted(
        identity=_identity(population, method, recipe),
        schema=schema,
        recipe=recipe,
        method=method,
        population=population,
        folds=folds,
        screen=prepared.screen,
        survey=fit_survey(population),
        whole=references[()],
        spares=tuple((held, references[held]) for held in folds.spares),
        types=tuple(types),
        validated=tuple(validated),
        choice=choice,
    )


def _identity(population: Objects, method: Method, recipe: Recipe) -> str:
    digest = hashlib.sha256(repr((__version__, population.kind, method, recipe)).encode())
    for array in (population.values, population.source, population.scores, population.axis):
        digest.update(b"" if array is None else np.ascontiguousarray(array, "<f8").data)
    for labels in (population.sessions, population.conditions):
        digest.update(repr(None if labels is None else labels.tolist()).encode())
    return digest.hexdigest()
