"""Calibrate each type of case on its pseudo-cases, and measure how the whole weighing does on held-out ones.

For each disjoint couple of folds there is a system that has not seen its sources: in its conditions, model, weights,
map, bounds or checks. That system weighs their pseudo-cases by the same `weigh` as any case.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kbf_jax.device import one_thread
from kbf_jax.guards.geometry import Geometry
from kbf_jax.guards.mismatch import Mismatch
from kbf_jax.guards.typicality import Remoteness, Typicality
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects
from kbf_jax.system.fitted import (
    BlockCalibration,
    Fitted,
    JointCalibration,
    ModelFit,
    OnDemand,
    TypeCalibration,
)
from kbf_jax.system.ledger import Ledger
from kbf_jax.system.over_blocks import NOT_IN_BOTH, over_blocks
from kbf_jax.system.over_groups import Outcome, over_groups
from kbf_jax.system.rehearsals import rehearse
from kbf_jax.system.weighing import weigh
from kbf_jax.validation.calibration import Calibration, CrossFitted, calibrate
from kbf_jax.validation.case_types import CaseType
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.metrics import weighted_quantile
from kbf_jax.validation.performance import Performance
from kbf_jax.validation.pseudo_cases import PseudoCases, Splitter, Truth
from kbf_jax.validation.trials import Trials, run_trials
from kbf_jax.validation.uncertainty import Uncertainty


class FoldFits(NamedTuple):
    """One block's method fitted without each couple of folds, and its geometry without each disjoint one."""

    population: Objects
    folds: Folds
    fits: Mapping[Held, ModelFit]
    geometries: Mapping[Held, Geometry]

    def trials(self, cases: PseudoCases, couples: Sequence[Held]) -> Trials:
        def evidence(held: Held, chosen: np.ndarray) -> np.ndarray:
            return self.fits[held].evidence(cases.pairs(self.population.values, chosen))

        corrections = len(self.fits[couples[0]].corrections)
        return run_trials(cases.truth, self.folds, couples, evidence)._replace(corrections=corrections)


class _Learnt(NamedTuple):
    """From the pseudo-cases of one type."""

    calibrations: dict[Held, TypeCalibration]  # by the folds that each has not seen
    tested: dict[Held, PseudoCases]  # those that each held-out system is to weigh
    weights: np.ndarray  # of those, in that order
    represented: Truth  # all the pairs that they stand for


class CrossValidation:
    """Its `system` is the given one with calibrations, performances and rehearsals, each made on demand."""

    def __init__(
        self,
        system: Fitted,
        blocks: Sequence[FoldFits],
        effects: Mapping[Held, tuple[ConditionEffects, ...]],
        splitter: Splitter,
    ) -> None:
        self._blocks, self._splitter, self._folds, self._recipe = (
            blocks,
            splitter,
            system.folds,
            system.recipe,
        )
        self._learnt = OnDemand(self._learn)
        self._held_out = {held: self._without(held, system, effects[held]) for held in system.folds.disjoint}
        self.system = replace(
            system,
            calibrations=self._calibrations(()),
            performances=OnDemand(self._validate),
            rehearsals=OnDemand(partial(rehearse, list(self._held_out.values()))),
        )

    def _without(self, held: Held, system: Fitted, effects: tuple[ConditionEffects, ...]) -> Fitted:
        blocks = tuple(
            replace(
                block,
                screen=replace(block.screen, register=None),
                geometry=own.geometries[held],
                fits={held: own.fits[held]},
            )
            for block, own in zip(system.blocks, self._blocks, strict=True)
        )
        return replace(
            system, held_out=held, effects=effects, blocks=blocks, calibrations=self._calibrations(held)
        )

    def _calibrations(self, held: Held) -> Mapping[CaseType, TypeCalibration]:
        return OnDemand(lambda case_type: self._learnt[case_type].calibrations[held])

    @one_thread("scipy.linalg")
    def _learn(self, case_type: CaseType) -> _Learnt:
        folds, recipe, layout = self._folds, self._recipe, self.system.layout
        most_pairs = recipe.costly_pairs if self.system.blocks[0].method.costly else recipe.most_pairs
        cases = self._splitter.cases(case_type, most_pairs)
        every = [block.trials(cases, folds.couples) for block in self._blocks]
        cross_fitted, uncertainties = zip(*map(self._calibrated, every), strict=True)
        # (trials, blocks) each. All the blocks have scored the same trials.
        calibrated, bounded = np.transpose(list(map(CrossFitted.held_out, cross_fitted, every)), (1, 2, 0))
        of_blocks = every[0]._replace(evidence=calibrated, corrections=0)

        testable = np.flatnonzero(
            np.isin(of_blocks.couple, [folds.couples.index(held) for held in folds.disjoint])
        )
        represented = of_blocks.truth.take(testable)
        rows, weights = (
            of_blocks.take(testable)._replace(weights=represented.weights()).thinning(recipe.kept_cases)
        )
        order = np.argsort(of_blocks.couple[testable[rows]], kind="stable")
        rows, weights = testable[rows[order]], weights[order]
        trials = of_blocks.take(rows)._replace(weights=weights)
        tested = {
            held: cases.take(trials.case[trials.couple == folds.couples.index(held)])
            for held in folds.disjoint
        }
        tested = {held: own for held, own in tested.items() if len(own.known)}

        checks = [
            self._checks(block, tested, trials, bounded[rows, j]) for j, block in enumerate(self._blocks)
        ]
        joints = []
        for subset in layout.subsets:
            present = layout.drawn(subset, len(cases.known))[of_blocks.case]
            against = np.where(present, -calibrated, -np.inf).max(1)[same := of_blocks.truth.same]
            tolerated = weighted_quantile(against, of_blocks.weights[same], recipe.block_quantile)
            own = of_blocks._replace(evidence=(bounded * present)[:, layout.columns(subset)])
            joints.append((*self._calibrated(own, ranked_by=calibrated * present), max(tolerated, 0)))

        def without(held: Held) -> TypeCalibration:
            def own(fitted: CrossFitted) -> Calibration:
                return fitted.without[folds.couples.index(held)] if held else fitted.calibration

            by_block = zip(cross_fitted, uncertainties, checks, strict=True)
            return TypeCalibration(
                cases.splits.take(cases.splits.leading),
                tuple(JointCalibration(own(fitted), errors, most) for fitted, errors, most in joints),
                tuple(
                    BlockCalibration(own(fitted), errors, *each[held]) for fitted, errors, each in by_block
                ),
            )

        return _Learnt({held: without(held) for held in [(), *folds.disjoint]}, tested, weights, represented)

    def _calibrated(
        self, every: Trials, ranked_by: np.ndarray | None = None
    ) -> tuple[CrossFitted, Uncertainty]:
        ranked = every if ranked_by is None else every._replace(evidence=ranked_by)
        rows, weights = ranked.thinning(self._recipe.kept_cases)
        trials = every.take(rows)._replace(weights=weights)
        cross_fitted = calibrate(trials, self._folds, self._folds.couples, self._recipe)
        return cross_fitted, Uncertainty.of(every, trials, cross_fitted, self._recipe)

    def _checks(
        self, block: FoldFits, tested: Mapping[Held, PseudoCases], trials: Trials, bounded: np.ndarray
    ) -> dict[Held, tuple[Typicality, Mismatch, float]]:
        """Their limits, from pseudo-cases that were measured in a geometry which had not seen their sources."""
        recipe, same, remoteness, of_true_matches = self._recipe, trials.truth.same, [], []
        for held, cases in tested.items():
            located = block.geometries[held].located(cases.pairs(block.population.values))
            remoteness.append(Remoteness.of(located, recipe))
            true_matches = located._replace(pairs=located.pairs.among(cases.truth.same))
            of_true_matches.append([true_matches.distances, *Mismatch.measures_of(true_matches, recipe)])
        measures = Remoteness._make(map(np.concatenate, zip(*remoteness, strict=True)))
        apart, *differences = map(np.concatenate, zip(*of_true_matches, strict=True))

        def without(held: Held) -> tuple[Typicality, Mismatch, float]:
            others = ~self._folds.within(held)[trials.truth.first]
            others = others if (others & same).any() else np.ones_like(others)
            sources, own = len(np.unique(trials.truth.first[others & same])), others[same]
            of_others = Remoteness._make(each[others] for each in measures)
            return (
                Typicality.of(of_others, trials.take(others), bounded[others], sources, recipe),
                Mismatch.of([each[own] for each in differences], sources, recipe),
                float(np.quantile(apart[own], 1 - recipe.accident)),
            )

        return {held: without(held) for held in [(), *self._folds.disjoint]}

    @one_thread("scipy.linalg")
    def _validate(self, case_type: CaseType) -> tuple[Performance, ...]:
        _, tested, weights, represented = self._learnt[case_type]
        by_system = []
        for held, cases in tested.items():
            system = self._held_out[held]
            outcome = weigh(system, *cases.as_sets(system.population, case_type.standing))
            by_system.append(list(_under_each_calibration(system, outcome)))
        truth = Truth._make(np.hstack([cases.truth for cases in tested.values()]))
        performances = []
        for parts in zip(*by_system, strict=True):
            own = Ledger._make(map(np.concatenate, zip(*parts, strict=True)))
            performances.append(
                Performance.of(
                    own.reported,
                    own.calibrated,
                    truth,
                    weights,
                    represented,
                    self._recipe.resamples,
                    own.distinguishable,
                )
            )
        return tuple(performances)


def _under_each_calibration(system: Fitted, outcome: Outcome) -> list[Ledger]:
    """The pairs' ledgers if they had only each subset of the blocks, and then only each block."""
    if len(system.blocks) == 1:
        return [outcome.sets]
    groups, by_group = outcome.groups, []
    pair = groups.known.of_sets(groups.sets[0])[0]
    pair = pair[groups.trace.of_sets(groups.sets[1][pair])[0]]
    for subset in system.layout.subsets:
        present, by_block = system.layout.drawn(subset, groups.sets.shape[1])[pair], []
        for own, is_present in zip(outcome.by_block, present.T, strict=True):
            by_block.append(Ledger.empty(len(pair), own.contributions.shape[1] - 1, NOT_IN_BOTH))
            by_block[-1].put(is_present, own.take(is_present))
        by_group.append(over_blocks(system, by_block))
    return [over_groups(groups, (), each).sets for each in (*by_group, *outcome.by_block)]
