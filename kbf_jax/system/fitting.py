"""Fit a system on a population. Nothing here sees a case."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kbf_jax.batching import each_of
from kbf_jax.device import one_thread
from kbf_jax.errors import InputError
from kbf_jax.guards.geometry import Geometry
from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import Gaps
from kbf_jax.recipe import METHOD_VERSION, Recipe
from kbf_jax.schema import Schema
from kbf_jax.system.choice import choose
from kbf_jax.system.cohesion import Cohesion
from kbf_jax.system.cross_validation import CrossValidation, FoldFits
from kbf_jax.system.fitted import Fitted, FittedBlock, ModelFit, narrowed
from kbf_jax.system.non_detects import SharedNonDetects
from kbf_jax.system.population import Prepared, PreparedPopulation, naming_the_block
from kbf_jax.system.rehearsals import KINDS
from kbf_jax.validation.case_types import CaseType, usual
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.interface import Member, Method, Pairs
from kbf_jax.validation.pseudo_cases import Splitter


@one_thread("scipy.linalg")
def fit_system(
    population: PreparedPopulation,
    schema: Schema,
    candidates: Sequence[Method],
    recipe: Recipe,
    subgroup: str = "",
) -> Fitted:
    """In each block, choose among the candidates and fit the chosen one, without each couple of folds too.

    Each type of case is calibrated and validated when it is first asked for; see `completed`.
    """
    own, folds, layout = population.own, population.folds, population.layout
    splitter = Splitter(own, folds, recipe)
    supported = splitter.case_types(candidates[0].symmetric)
    types = tuple(sorted(supported, key=lambda each: each not in usual(supported)))
    blocks, fold_fits = [], []
    for name, prepared, gaps in zip(layout.all_names, population.blocks, population.gaps, strict=True):
        with naming_the_block(name):
            block, without_folds = _fit_block(
                name, prepared, gaps, folds, splitter, types, candidates, recipe
            )
        blocks.append(block)
        fold_fits.append(without_folds)
    named = slice(len(layout.names))
    complete = own.with_blocks([block.population for block in blocks[named]])
    system = Fitted(
        identity=_identity(population, blocks, recipe),
        schema=schema,
        recipe=recipe,
        population=own,
        folds=folds,
        layout=layout,
        effects=population.effects[()],
        cohesion=Cohesion.of(
            complete, folds, [each.geometries for each in fold_fits[named]], layout.counted, recipe
        ),
        blocks=tuple(blocks),
        types=types,
        calibrations={},
        performances={},
        rehearsals={},
        subgroup=subgroup,
        lent_sources=0 if (lent := population.blocks[0].lent) is None else len(lent.sizes),
    )
    return CrossValidation(system, fold_fits, population.effects, splitter).system


@one_thread("scipy.linalg")
def completed(system: Fitted) -> Fitted:
    """The system with every type of case validated, and every rehearsal made. It then holds only what a case needs."""
    types, threads = system.types, not system.needs_jax
    calibrations = each_of(system.calibrations.__getitem__, types, "Calibrating", threads)
    performances = each_of(system.performances.__getitem__, types, "Validating", threads)
    rehearsals = each_of(system.rehearsals.__getitem__, KINDS, "Rehearsing whole cases", threads)
    return replace(
        system,
        calibrations=dict(zip(types, calibrations, strict=True)),
        performances=dict(zip(types, performances, strict=True)),
        rehearsals=dict(zip(KINDS, rehearsals, strict=True)),
    )


def _fit_block(
    name: str,
    prepared: Prepared,
    gaps: Gaps,
    folds: Folds,
    splitter: Splitter,
    types: Sequence[CaseType],
    candidates: Sequence[Method],
    recipe: Recipe,
) -> tuple[FittedBlock, FoldFits]:
    """Each candidate is fitted without the disjoint couples of folds, and only the chosen one without the others."""
    population, columns, screen, _, lent = prepared
    if obstacle := candidates[0].obstacle(population):
        raise InputError(f"The {candidates[0].name} model does not apply: {obstacle}.")
    can_choose = bool(types) and len(population.sizes) >= recipe.least_sources_to_choose
    tabled = _tabled(candidates if can_choose else candidates[:1], population)
    methods = {each.name: each.settled_on(narrowed(population, columns)) for each in tabled}
    geometries, non_detects = (
        Geometry.of_each(population, folds, recipe),
        SharedNonDetects.of(gaps, population),
    )

    def fits(method: Method, each: Sequence[Held]) -> dict[Held, ModelFit]:
        def seen(part: Objects) -> Objects:
            """Sources outside a subgroup are in no fold, so every fit has them."""
            return narrowed(part.followed_by(lent) if lent is not None and method.borrows else part, columns)

        def fit(part: Objects) -> ModelFit:
            return ModelFit(columns, method.fit(seen(part), whole), method.whole_sets, non_detects)

        whole, step = seen(population), f"Fitting the {method.name} model"
        return folds.fit_without(each, population, fit, step, threads=not method.needs_jax)

    tried = {
        key: FoldFits(population, folds, fits(each, folds.disjoint), geometries)
        for key, each in methods.items()
    }
    chosen, choice = candidates[0].name, ""
    if len(tried) > 1:
        cases = [splitter.cases(each, recipe.different_source_cases) for each in usual(types)]
        chosen, choice = choose(tried, cases, recipe)
    have, wanted = tried[chosen].fits, dict.fromkeys([(), *folds.spares, *folds.couples])
    every = {**have, **fits(methods[chosen], [held for held in wanted if held not in have])}
    without_folds = tried[chosen]._replace(fits=every)
    kept = {held: every[held] for held in [(), *folds.spares]}
    block = FittedBlock(
        name,
        methods[chosen],
        population,
        gaps,
        screen,
        geometries[()],
        kept,
        _members(without_folds),
        choice,
    )
    return block, without_folds


def _members(without_folds: FoldFits) -> tuple[Member, ...]:
    """What each column of evidence is. A method that does not say is tried on one pair, and its columns numbered."""
    population, folds, fits, _ = without_folds
    if not (members := (fit := fits[()]).fit.members):
        one, other = population.values[population.leading[folds.within(folds.disjoint[0])][:2], None]
        count = fits[folds.disjoint[0]].evidence(Pairs.one(one, other)).shape[1] - len(fit.corrections)
        members = [Member(f"evidence_{j + 1}", "A column of the method's evidence.") for j in range(count)]
    return *members, *fit.corrections


def _tabled(candidates: Sequence[Method], population: Objects) -> Sequence[Method]:
    """The candidates share one kernel. If it is slow, its scores of the population are computed once for all."""
    if (kernel := candidates[0].kernel) is None:
        return candidates
    tabled = kernel.for_population(population)
    return candidates if tabled is kernel else [replace(each, kernel=tabled) for each in candidates]


def _identity(population: PreparedPopulation, blocks: Sequence[FittedBlock], recipe: Recipe) -> str:
    of_blocks = [
        (each.name, each.population.kind, type(each.method).__qualname__, each.method) for each in blocks
    ]
    digest = hashlib.sha256(repr((METHOD_VERSION, of_blocks, recipe.changes)).encode())
    own, lent = population.own, [each.lent.values for each in population.blocks if each.lent is not None]
    for array in [
        own.values,
        own.limits,
        own.source,
        own.scores,
        *lent,
        *(each.population.axis for each in blocks),
    ]:
        digest.update(b"" if array is None else np.ascontiguousarray(array, "<f8").data)
    for labels in (own.sessions, own.conditions):
        digest.update(repr(None if labels is None else labels.tolist()).encode())
    return digest.hexdigest()
