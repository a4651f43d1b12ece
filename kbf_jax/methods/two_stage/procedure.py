"""The two-stage test (§2.3.2): are two sets indistinguishable, and from how many sources would the trace be?

The kernel and the prior are fitted without each fold of the population. The threshold and the match
probability come from sources that the fit never saw, and the case is tested by those same fits.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel, Scorer
from kbf_jax.kernels.base import finite
from kbf_jax.methods.scored import scores_within
from kbf_jax.methods.two_stage.model import SourcePrior, log_h
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects
from kbf_jax.progress import track
from kbf_jax.recipe import DEFAULT_RECIPE
from kbf_jax.validation.case_types import TOGETHER, CaseType, Standing, stand_ins
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.pseudo_cases import Splits, Splitter
from kbf_jax.validation.trials import run_trials

_PAIRS = 24_000  # of sources, of which those within a couple of folds show the test's power
# Sets from each source, for the match probability. It is the known set's spread that differs most between draws.
_KNOWN_DRAWS, _TRACE_DRAWS = 3, 1
_SCORES = 2**22  # held at a time
_CONFIDENCE = 0.95  # with which the threshold keeps its level


class SourceModel(NamedTuple):
    """A kernel, and the prior of one source's scores once they are standardised by `centre` and `scale`."""

    effects: ConditionEffects  # which the values that it is given must have removed
    scorer: Scorer
    centre: float
    scale: float
    prior: SourcePrior

    @classmethod
    def of(cls, population: Objects, kernel: Kernel, priors: Priors) -> "SourceModel":
        """The prior is centred on the population's same-source scores, so one known object will do."""
        effects = ConditionEffects.of(population, DEFAULT_RECIPE)
        population = effects.removed_from(population)
        scorer = kernel.fitted(population)
        within = scores_within(
            scorer, scorer.prepare(population.values), np.column_stack(population.neighbours)
        )[:, 0, 1]
        if not within.std() > 1e-12 * abs(within.mean()):
            raise InputError(
                "The kernel gives all the population's same-source pairs the same score. Choose another."
            )
        shape = priors.putative_sigma_shape
        prior = SourcePrior(0.0, priors.putative_theta_sd, shape, shape, priors.share_concentration)
        return cls(effects, scorer, within.mean(), within.std(), prior)

    def log_h(self, pairs: Pairs, standing: Standing) -> np.ndarray:
        """(parts, P) log h, for each part of sets that are larger than their credit."""
        rows = self.scorer.prepare(pairs.without_effects(self.effects, standing).values)
        return np.array([self._of_rows(part) for part in pairs._replace(values=rows).in_parts()])

    def _of_rows(self, pairs: Pairs) -> np.ndarray:
        known, trace = (
            (scores_within(self.scorer, pairs.values, sets) - self.centre)
            / self.scale
            * (1 - np.eye(sets.shape[1]))
            for sets in (pairs.known, pairs.trace)
        )
        cross = (finite(pairs.between_objects(self.scorer.matrix, pairs.values)) - self.centre) / self.scale
        return log_h(self.prior, known, trace, cross, pairs.first, pairs.second)


class Reference(NamedTuple):
    """The pseudo-cases behind a threshold."""

    case_type: CaseType
    splits: Splits
    threshold: float
    h: np.ndarray  # (P,)
    same: np.ndarray  # (P,) whether the two sets share a source
    weights: np.ndarray  # (P,) so that each source, and each pair of sources, counts once

    @property
    def sizes(self) -> tuple[int, int]:
        return self.case_type.sizes

    @property
    def sources(self) -> int:
        """How many could supply sets of these sizes."""
        return len(self.splits.leading)

    @property
    def power(self) -> float:
        """The share of different-source pseudo-cases that are rejected; NaN if there are none."""
        weights = self.weights * ~self.same
        return float(weights @ (self.h < self.threshold) / weights.sum()) if weights.any() else np.nan


class TwoStageTest:
    """The test at level `alpha`, for a population whose sources are in order."""

    def __init__(self, population: Objects, kernel: Kernel, priors: Priors, alpha: float) -> None:
        self.population, self.alpha = population, alpha
        self._folds = Folds.deal(population, DEFAULT_RECIPE)
        self._splitter = Splitter(population, self._folds, DEFAULT_RECIPE)
        self.types = self._splitter.case_types(symmetric=False)
        self._models = self._folds.fit_without(
            self._folds.disjoint,
            population,
            lambda part: SourceModel.of(part, kernel, priors),
            "Fitting the folds",
        )
        self._references: dict[CaseType, Reference] = {}

    def reference(self, case: CaseType) -> Reference | None:
        """The threshold for the nearest type of case that the population supports, if it supports any.

        If the case does not say whether its sets shared a session, it is the lower of the two thresholds.
        """
        for case_type, _ in (found := stand_ins(case, self.types, symmetric=False)):
            if case_type not in self._references:
                self._references[case_type] = self._try(case_type)
        return min(
            (self._references[each] for each, _ in found), key=lambda each: each.threshold, default=None
        )

    def _try(self, case_type: CaseType) -> Reference:
        cases = self._splitter.cases(case_type, _PAIRS)

        def h(held: Held, chosen: np.ndarray) -> np.ndarray:
            return np.exp(
                self._models[held].log_h(cases.pairs(self.population.values, chosen), case_type.standing).T
            )

        trials = run_trials(cases.truth, self._folds, self._folds.disjoint, h)
        values, same = trials.evidence[:, 0], trials.truth.same
        level = threshold(values[same], trials.truth.first[same], self.alpha)
        return Reference(case_type, cases.splits, level, values, same, trials.weights)

    def h(self, pairs: Pairs, reference: Reference) -> np.ndarray:
        """(P,) the median of h over the folds' fits, and over parts of sets that outgrow the reference's."""
        pairs, standing = pairs._replace(credit=reference.sizes), reference.case_type.standing
        return np.exp(
            np.median(np.vstack([model.log_h(pairs, standing) for model in self._models.values()]), axis=0)
        )

    def match_probability(self, pairs: Pairs, h: np.ndarray, reference: Reference) -> np.ndarray:
        """(P,) the chance that the test fails to tell the trace from a random source.

        A known set that varies widely matches more traces than a typical one does. So a pair that matches gets at
        least the chance that its known set matches a random source's trace. One matching source is added to each
        count, since r sources cannot show a chance below 1 / (r + 1).
        """
        matches = self._matches(pairs.values[pairs.trace], reference, as_known=True)[pairs.second]
        if (matched := h >= reference.threshold).any():
            known, place = np.unique(pairs.first[matched], return_inverse=True)
            of_known = self._matches(pairs.values[pairs.known[known]], reference, as_known=False)
            matches[matched] = np.maximum(matches[matched], of_known[place])
        probability = (matches + 1) / (reference.sources + 1)
        # No source was measured in the case's own session, in which it would have matched more easily.
        together = reference.case_type.standing.sessions == TOGETHER
        return np.fmax(probability, 1 - reference.power) if together else probability

    def _matches(self, sets: np.ndarray, reference: Reference, as_known: bool) -> np.ndarray:
        """(S,) how many held-out sources, as known sets or else as traces, match each of (S, n, p) sets."""
        splits, standing = reference.splits, reference.case_type.standing
        turn = np.arange(len(splits.source)) - splits.source.searchsorted(splits.source)
        splits = splits.take(turn < (_KNOWN_DRAWS if as_known else _TRACE_DRAWS))
        rows, share = (
            splits.known if as_known else splits.trace,
            1 / np.bincount(splits.source)[splits.source],
        )
        matches, step = np.zeros(len(sets)), ceil(_SCORES / (rows.shape[1] * sets[..., 0].size))
        for held, model in track(list(self._models.items()), "Searching the population"):
            unseen = np.flatnonzero(self._folds.within(held)[splits.source])
            for part in (unseen[start : start + step] for start in range(0, len(unseen), step)):
                theirs = self.population.values[rows[part]]
                grid = Pairs.grid(theirs, sets) if as_known else Pairs.grid(sets, theirs)
                h = np.exp(np.median(model.log_h(grid._replace(credit=reference.sizes), standing), axis=0))
                own, source = (grid.second, grid.first) if as_known else (grid.first, grid.second)
                matches += np.bincount(own, share[part][source] * (h >= reference.threshold), len(sets))
        return matches


def threshold(h: np.ndarray, source: np.ndarray, alpha: float) -> float:
    """c(α): the largest same-source h at which the rate of rejection is at most α, with 95% confidence.

    Sources are the independent units, and each counts once. The case is one more, and counts half on each
    side. Too few sources give the smallest h.
    """
    order = np.argsort(h)
    _, source, repeats = np.unique(source[order], return_inverse=True, return_counts=True)
    weight, r = 1 / repeats[source], len(repeats)
    # Rejecting the pseudo-cases one by one, keep the sum and the sum of squares of the sources' rates.
    before = pd.Series(source).groupby(source).cumcount().to_numpy() * weight
    total, square = np.cumsum(weight), np.cumsum(weight * (2 * before + weight))
    error = np.sqrt(np.maximum(square - total**2 / r, 0))
    too_many = total + 0.5 + ndtri(_CONFIDENCE) * error > alpha * (r + 1)
    return float(h[order][np.append(too_many[:-1], True).argmax()])
