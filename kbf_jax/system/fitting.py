"""Fit a system on a population. Nothing here sees a case."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kbf_jax import __version__
from kbf_jax.batching import each_of
from kbf_jax.device import one_thread
from kbf_jax.errors import InputError
from kbf_jax.guards.shifted import Shifts
from kbf_jax.guards.survey import Survey
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects
from kbf_jax.preprocess.gaps import Gaps
from kbf_jax.preprocess.whitening import dimension
from kbf_jax.recipe import Recipe
from kbf_jax.schema import SPECTRUM, Schema
from kbf_jax.system.choice import choose
from kbf_jax.system.contents import FittedBlock, Reference, Validated, narrowed
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.joint import Joint, validate_joints
from kbf_jax.system.non_detects import SharedNonDetects
from kbf_jax.system.population import Population, Prepared, naming_the_block
from kbf_jax.system.validating import FoldFits, HeldOut
from kbf_jax.validation.case_types import CaseType, stand_ins, usual
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.interface import Method
from kbf_jax.validation.pseudo_cases import Casework


@one_thread("scipy.linalg")
def fit_system(
    population: Population,
    schema: Schema,
    candidates: Sequence[Method],
    recipe: Recipe,
    only: Callable[[Sequence[CaseType]], Sequence[CaseType]] | None = None,
) -> Fitted:
    """In each block, choose among the candidates and fit the chosen one. Then validate every type of case.

    Args:
        only: given the types that the population supports, it names the cases that the system will meet. Each
            type is validated on its own, so this saves time and changes no number.
    """
    whole, favourite = population.whole, candidates[0]
    own = whole if whole.relevant is None else whole.take(whole.relevant)
    folds, casework = Folds.deal(own, recipe, favourite.costly), Casework(own, recipe)
    types = casework.case_types(favourite.symmetric)
    needed = sorted(types, key=lambda each: each not in usual(types))
    if only is not None:
        met = (found for case in only(types) for found, _ in stand_ins(case, types, favourite.symmetric))
        needed = list(dict.fromkeys(met))

    names, fits = population.roster.all_names, []
    for name, prepared, gaps in zip(names, population.blocks, population.gaps, strict=True):
        with naming_the_block(name):
            fits.append(_BlockFits(prepared, gaps, folds, candidates, recipe))
            fits[-1].settle(casework, types)

    def validate(case_type: CaseType) -> tuple[list[Validated], Sequence[Joint]]:
        cases = casework.cases(case_type, recipe.costly_pairs if favourite.costly else recipe.most_pairs)
        held_out = [HeldOut(case_type, cases, each.chosen) for each in fits]
        joints = validate_joints(held_out, population.roster, cases, folds, recipe)
        return [each.validated for each in held_out], joints

    threads = not any(each.method.needs_jax for each in fits)
    by_type = each_of(validate, needed, "Validating", threads)
    blocks = tuple(
        each.fitted(names[j], [validated[j] for validated, _ in by_type], types)
        for j, each in enumerate(fits)
    )
    return Fitted(
        identity=_identity(whole, blocks, recipe),
        schema=schema,
        recipe=recipe,
        grouping=population.grouping,
        blocks=blocks,
        roster=population.roster,
        joints=tuple(joint for _, joints in by_type for joint in joints),
        lent_sources=len(whole.sizes) - len(own.sizes),
    )


class _BlockFits:
    """The fits of one block: of each candidate without the disjoint couples of folds, then all of the chosen one."""

    def __init__(
        self, prepared: Prepared, gaps: Gaps, folds: Folds, candidates: Sequence[Method], recipe: Recipe
    ) -> None:
        self._prepared, self._gaps, self._folds, self._recipe = prepared, gaps, folds, recipe
        population = prepared.objects
        if obstacle := candidates[0].obstacle(population):
            raise InputError(f"The {candidates[0].name} model does not apply: {obstacle}.")
        can_choose = len(population.rows) >= recipe.least_sources_to_choose
        methods = _tabled(candidates if can_choose else candidates[:1], population)
        self._methods = {
            each.name: each.settled_on(narrowed(population, prepared.columns)) for each in methods
        }
        surveys = folds.fit_without(
            folds.disjoint, population, self._survey, "Fitting the guards", threads=True
        )
        self._tried = {
            name: FoldFits(
                population, folds, self._references(method, folds.disjoint), surveys, recipe, method.costly
            )
            for name, method in self._methods.items()
        }
        self._name, self._choice = candidates[0].name, ""

    @property
    def chosen(self) -> FoldFits:
        return self._tried[self._name]

    @property
    def method(self) -> Method:
        return self._methods[self._name]

    def settle(self, casework: Casework, types: Sequence[CaseType]) -> None:
        """Choose a model, and make the rest of its fits."""
        if len(self._tried) > 1 and types:
            standings = [casework.cases(each, self._recipe.choice_pairs) for each in usual(types)]
            self._name, self._choice = choose(self._tried, standings, self._recipe)
        have, wanted = self.chosen.references, dict.fromkeys([(), *self._folds.couples, *self._folds.spares])
        more = self._references(self.method, [held for held in wanted if held not in have])
        self._tried = {self._name: self.chosen._replace(references={**have, **more})}

    def fitted(self, name: str, validated: Sequence[Validated], types: Sequence[CaseType]) -> FittedBlock:
        references, population = self.chosen.references, self._prepared.objects
        shifts = None
        if population.kind == SPECTRUM:
            shifts = Shifts.of(references[()].effects.removed_from(population), self._recipe)
        return FittedBlock(
            name=name,
            recipe=self._recipe,
            method=self.method,
            population=population,
            folds=self._folds,
            gaps=self._gaps,
            screen=self._prepared.screen,
            survey=self._survey(population),
            shifts=shifts,
            whole=references[()],
            spares=tuple((held, references[held]) for held in self._folds.spares),
            types=tuple(types),
            validated=tuple(validated),
            choice=self._choice,
        )

    def _references(self, method: Method, each: Sequence[Held]) -> dict[Held, Reference]:
        """Sources outside a subgroup are in no fold, so every fit has them."""
        population, columns, _, _, lent = self._prepared

        def with_lent(part: Objects) -> Objects:
            return part.followed_by(lent) if lent is not None and method.borrows else part

        whole, non_detects = (
            narrowed(with_lent(population), columns),
            SharedNonDetects.of(self._gaps, population),
        )

        def fit(part: Objects) -> Reference:
            return replace(Reference.of(method, with_lent(part), whole, columns), non_detects=non_detects)

        step = f"Fitting the {method.name} model"
        return self._folds.fit_without(each, population, fit, step, threads=not method.needs_jax)

    def _survey(self, part: Objects) -> Survey:
        k = dimension(self._prepared.objects, self._recipe)
        return Survey.of(ConditionEffects.of(part, self._recipe).removed_from(part), k, self._recipe)


def _tabled(candidates: Sequence[Method], population: Objects) -> Sequence[Method]:
    """The candidates share one kernel. If it is slow, its scores of the population are computed once for all."""
    if (kernel := candidates[0].kernel) is None:
        return candidates
    tabled = kernel.for_population(population)
    return candidates if tabled is kernel else [replace(each, kernel=tabled) for each in candidates]


def _identity(population: Objects, blocks: Sequence[FittedBlock], recipe: Recipe) -> str:
    of_blocks = [
        (each.name, each.population.kind, type(each.method).__qualname__, each.method) for each in blocks
    ]
    digest = hashlib.sha256(repr((__version__, of_blocks, recipe)).encode())
    arrays = [population.values, population.source, population.scores, population.relevant]
    for array in arrays + [x for each in blocks for x in (each.population.axis, each.gaps.floors.floor)]:
        digest.update(b"" if array is None else np.ascontiguousarray(array, "<f8").data)
    for labels in (population.sessions, population.conditions):
        digest.update(repr(None if labels is None else labels.tolist()).encode())
    return digest.hexdigest()
