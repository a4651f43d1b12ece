"""Calibrate one type of case on its pseudo-cases, and measure how the whole procedure does on held-out ones.

A pseudo-case is judged as a case is: by a model, weights, a map, bounds and guards that were all fitted without
its sources.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.limits import Limits
from kbf_jax.guards.rarity import Excess, rival_count
from kbf_jax.guards.survey import Measures, Survey
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.system.contents import Reference, Validated
from kbf_jax.system.look_alikes import LookAlikes
from kbf_jax.validation.calibration import CrossFitted, calibrate
from kbf_jax.validation.case_types import CaseType
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.logistic import fit_logistic
from kbf_jax.validation.performance import Performance
from kbf_jax.validation.pseudo_cases import PseudoCases
from kbf_jax.validation.trials import Trials, run_trials
from kbf_jax.validation.uncertainty import Uncertainty


class FoldFits(NamedTuple):
    """A method fitted without each couple of folds, and the guards' checks without each disjoint one."""

    population: Objects
    folds: Folds
    references: Mapping[Held, Reference]
    surveys: Mapping[Held, Survey]
    recipe: Recipe
    costly: bool

    def values(self, held: Held) -> np.ndarray:
        """The population's values, as the fit without those folds takes them."""
        return self.references[held].effects.removed_from(self.population).values

    def trials(self, cases: PseudoCases, couples: Sequence[Held]) -> Trials:
        def evidence(held: Held, chosen: np.ndarray) -> np.ndarray:
            return self.references[held].evidence(cases.pairs(self.values(held), chosen))

        corrections = len(self.references[couples[0]].corrections)
        return run_trials(cases.truth, self.folds, couples, evidence)._replace(corrections=corrections)


class Judged(NamedTuple):
    """P trials' held-out factors in one block. The fields are those of `Weighed`."""

    calibrated: np.ndarray
    reported: np.ndarray
    excess: np.ndarray
    unlike: np.ndarray


class HeldOut:
    """One block's pseudo-cases of one type: what is learnt from them, and how each is judged without itself.

    Attributes:
        every: all the trials.
        validated: everything that a case of this type will need.
    """

    def __init__(self, case_type: CaseType, cases: PseudoCases, fits: FoldFits) -> None:
        folds, recipe = fits.folds, fits.recipe
        self._cases, self._fits = cases, fits
        self.every = fits.trials(cases, folds.couples)
        trials = self.every.thinned(recipe.kept_cases)
        self.cross_fitted = calibrate(trials, folds, folds.couples, recipe)
        calibrated, bounded = self.cross_fitted.held_out(trials)
        same, source = trials.truth.same, cases.splits.source

        true_matches, measures = _measure(cases, trials, bounded > 0, fits)
        by_closeness = fit_logistic(measures.closeness, same, trials.weights, recipe.smoothing)
        reach = float(np.exp(np.quantile(-true_matches.closeness[:, 0], recipe.look_alike_quantile)))
        self._excess = _excess_by_source(cases, self.cross_fitted, reach, fits)
        self._limits = []
        for held in folds.couples:
            others = ~folds.within(held)[source]
            others = others if others.any() else ~others
            self._limits.append(Limits.of(true_matches.take(others), source[others], by_closeness, recipe))

        reported = self.judged(trials, measures).reported
        strong = np.quantile(
            calibrated[same],
            recipe.strong_match_quantile,
            weights=trials.weights[same],
            method="inverted_cdf",
        )
        self.validated = Validated(
            case_type=case_type,
            calibration=self.cross_fitted.calibration,
            uncertainty=Uncertainty.of(self.every, trials, self.cross_fitted, recipe),
            limits=Limits.of(true_matches, source, by_closeness, recipe),
            rivals=cases.splits.take(cases.splits.leading),
            reach=reach,
            strong_match=float(strong),
            performance=Performance.of(
                reported, calibrated, trials.truth, trials.weights, cases.truth, recipe.resamples
            ),
        )

    def judged(self, trials: Trials, measures: Measures | None = None) -> Judged:
        """Some of the trials, after the bounds and the guards."""
        calibrated, bounded = self.cross_fitted.held_out(trials)
        measures = measures or _measure(self._cases, trials, bounded > 0, self._fits)[1]
        excess = (self._excess[trials.truth.first] + self._excess[trials.truth.second]) / 2
        supported = Excess(excess, np.zeros(len(excess))).removed_from(bounded)
        reported, unlike = np.empty((2, len(bounded)))
        for number, limits in enumerate(self._limits):
            own = trials.couple == number
            reported[own], _, unlike[own] = limits.apply(
                supported[own], measures.take(own), self._fits.recipe
            )
        return Judged(calibrated, reported, excess, unlike)


def _measure(
    cases: PseudoCases, trials: Trials, supported: np.ndarray, fits: FoldFits
) -> tuple[Measures, Measures]:
    """The guards' measures of each split's own two sets, and of each trial.

    A pair is measured by the survey that has not seen its known set. Each set's remoteness is that by the survey
    which has not seen that set.
    """
    own = np.arange(len(cases.splits.source))  # a split's own case has the split's number
    measured, truth = np.union1d(own, trials.case), cases.truth
    wanted = np.isin(measured, np.append(own, trials.case[supported]))
    order, parts, remoteness = [], [], []
    for held, survey in fits.surveys.items():
        within, values = fits.folds.within(held), fits.values(held)
        if len(chosen := np.flatnonzero(within[truth.first[measured]])):
            pairs = cases.pairs(values, measured[chosen])
            order.append(chosen)
            parts.append(survey.measure(pairs, *survey.locate(pairs), wanted[chosen]))
            splits = own[within[cases.splits.source]]
            sides = survey.locate(cases.pairs(values, splits))
            remoteness.append((splits, *map(survey.log_remoteness, sides)))
    measures = Measures._make(map(np.concatenate, zip(*parts, strict=True))).take(
        np.argsort(np.concatenate(order))
    )
    splits, of_known, of_trace = map(np.concatenate, zip(*remoteness, strict=True))
    row = np.argsort(splits)
    more_remote = np.maximum(of_known[row[cases.known[measured]]], of_trace[row[cases.trace[measured]]])
    measures = measures._replace(remoteness=more_remote)
    return measures.take(own), measures.take(measured.searchsorted(trials.case))


def _excess_by_source(
    cases: PseudoCases, cross_fitted: CrossFitted, reach: float, fits: FoldFits
) -> np.ndarray:
    """(r,) the check of rarity for each source's first split, which stands for all of its sets."""
    splits, excess = cases.splits.take(cases.splits.leading), np.zeros(len(fits.population.sizes))
    for held, survey in fits.surveys.items():
        within = fits.folds.within(held)
        own, rivals = splits.take(within[splits.source]), splits.take(~within[splits.source])
        if not (len(own.source) and len(rivals.source)):
            continue
        calibration = cross_fitted.without[fits.folds.couples.index(held)]
        places = survey.geometry.places[np.flatnonzero(~within).searchsorted(rivals.source)]
        most, each = rival_count(len(places), fits.costly, fits.recipe), np.arange(len(own.source))
        check = LookAlikes(
            fits.references[held], calibration, fits.population, rivals, places, reach, most, fits.recipe
        )
        pairs = Pairs(fits.values(held), own.known, own.trace, each, each)
        known, trace = survey.locate(pairs)
        excess[own.source] = check.of_pairs(pairs, known.place, trace.place, each).size
    return excess
