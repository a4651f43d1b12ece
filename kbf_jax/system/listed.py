"""A system for a list of comparisons. It has the calibration, the bounds and the intervals of any other."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from kbf_jax.comparisons import Comparisons
from kbf_jax.device import one_thread
from kbf_jax.errors import InputError
from kbf_jax.guards.score_range import OUT_OF_RANGE, ScoreRange
from kbf_jax.methods.listed_scores import MEMBERS, ListedScores
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import NormalScores, Scale
from kbf_jax.recipe import METHOD_VERSION, Recipe
from kbf_jax.records import field_names
from kbf_jax.schema import varying
from kbf_jax.system.ledger import BOUNDS, CALIBRATED, CALIBRATION, TYPICALITY, Ledger
from kbf_jax.validation.calibration import BoundedMap, Calibration, CrossFitted, WeightedSum, calibrate
from kbf_jax.validation.folds import MIN_SOURCES, Folds, Held
from kbf_jax.validation.interface import Member
from kbf_jax.validation.logistic import LinearMap
from kbf_jax.validation.metrics import cross_entropy
from kbf_jax.validation.performance import Performance, Tally
from kbf_jax.validation.pseudo_cases import Truth
from kbf_jax.validation.trials import Trials, run_trials, unseen
from kbf_jax.validation.uncertainty import Uncertainty

MODEL = "listed-scores"
NO_SCORE = "The row lacks a score."
_DIGITS = 9  # to which the keys that order the rows are rounded


@dataclass(frozen=True, eq=False)
class FittedList:
    """A system that was fitted on a list of comparisons.

    Attributes:
        identity: a digest of all that decides its numbers.
        columns: the names of the scores.
        sources: how many the list names; None if it names none.
        performance: held out.
    """

    identity: str
    recipe: Recipe
    columns: tuple[str, ...]
    sources: int | None
    fit: ListedScores
    range: ScoreRange
    calibration: Calibration
    uncertainty: Uncertainty
    performance: Performance = field(default_factory=lambda: Performance({}, Tally(*np.empty((4, 0)))))

    @property
    def members(self) -> list[Member]:
        return list(MEMBERS[: len(self.calibration.combination.slopes)])

    def weigh(self, scores: np.ndarray) -> Ledger:
        """Of (P, columns) scores. Each row is weighed alone."""
        members, scored = len(self.members), np.flatnonzero(~np.isnan(scores).any(1))
        result, ledger = Ledger.empty(len(scores), members, NO_SCORE), Ledger.empty(len(scored), members)
        evidence, trust = self.fit(scores[scored])[:, :members], self.range.trust(scores[scored], self.recipe)
        ledger.contributions[:], ledger.calibrated[:] = (
            self.calibration.contributions(evidence),
            self.calibration(evidence),
        )
        ledger.enter(CALIBRATION, ledger.calibrated, CALIBRATED)
        ledger.hold_within_bounds(BOUNDS, self.calibration.map, self.uncertainty)
        ledger.enter(
            TYPICALITY, np.where(trust > 0, ledger.reported * trust, np.nan), OUT_OF_RANGE, 1 - trust, 0
        )
        ledger.interval[:] *= trust[:, None]
        ledger.bound[trust < 1] = 0
        result.put(scored, ledger)
        return result


@one_thread("scipy.linalg")
def fit_list(comparisons: Comparisons, recipe: Recipe) -> FittedList:
    """Each row is scored by a fit, weights, a map and bounds that have seen neither of its sources."""
    if not varying(comparisons.scores).any():
        raise InputError("All the comparisons have the same scores, so nothing can be learnt from them.")
    scores, truth = in_order(comparisons)
    recipe = replace(recipe, smoothing=recipe.list_smoothing)
    folds, weights = _deal(truth, recipe), truth.weights()

    @cache
    def fit_without(ranked: bool, held: Held) -> ListedScores:
        rest = unseen(truth, folds, held)
        return ListedScores.fit(scores[rest], truth.same[rest], weights[rest], ranked, recipe)

    def evidence(ranked: bool, held: Held, rows: np.ndarray) -> np.ndarray:
        return fit_without(ranked, held)(scores[rows])

    plain, by_rank = (
        _calibrated(run_trials(truth, folds, folds.couples, partial(evidence, ranked)), folds, recipe)
        for ranked in (False, True)
    )
    ranked = by_rank.cllr < recipe.switch_margin * plain.cllr
    _, every, trials, cross_fitted = by_rank if ranked else plain
    digest = hashlib.sha256(repr((METHOD_VERSION, MODEL, comparisons.columns, recipe.changes)).encode())
    digest.update(np.ascontiguousarray(np.column_stack([scores, *truth]), "<f8").data)
    system = FittedList(
        identity=digest.hexdigest(),
        recipe=recipe,
        columns=comparisons.columns,
        sources=None if comparisons.sources is None else len(folds.fold),
        fit=fit_without(ranked, ()),
        range=ScoreRange.of(scores, truth.same),
        calibration=cross_fitted.calibration,
        uncertainty=Uncertainty.of(every, trials, cross_fitted, recipe),
    )
    tested = Ledger.empty(len(trials.case), len(system.members))
    for number in np.unique(trials.couple):
        held, own = folds.couples[number], np.flatnonzero(trials.couple == number)
        rest = unseen(truth, folds, held)
        without = replace(
            system,
            fit=fit_without(ranked, held),
            range=ScoreRange.of(scores[rest], truth.same[rest]) if rest.any() else system.range,
            calibration=cross_fitted.without[number],
        )
        tested.put(own, without.weigh(scores[trials.case[own]]))
    held_out = Performance.of(
        tested.reported, tested.calibrated, trials.truth, trials.weights, truth, recipe.resamples
    )
    return replace(system, performance=held_out)


class _Tried(NamedTuple):
    cllr: float  # held out, within the bounds
    every: Trials
    thinned: Trials
    fitted: CrossFitted


def _calibrated(every: Trials, folds: Folds, recipe: Recipe) -> _Tried:
    """Of the first member, unless all three do clearly better."""

    def tried(members: int) -> _Tried:
        own = every._replace(evidence=every.evidence[:, :members])
        trials = own.thinned(recipe.kept_cases)
        fitted = calibrate(trials, folds, folds.couples, recipe)
        return _Tried(
            cross_entropy(fitted.held_out(own)[1], own.truth.same, own.weights), own, trials, fitted
        )

    first, all_three = tried(1), tried(len(MEMBERS))
    return all_three if all_three.cllr < recipe.switch_margin * first.cllr else first


def in_order(comparisons: Comparisons) -> tuple[np.ndarray, Truth]:
    """The scores and their sources, in an order that no name, row, unit or direction of a score has a say in.

    Where sources are not named, every row has its own.
    """
    scores, same = comparisons.scores, np.asarray(comparisons.same)
    if min(same.sum(), (~same).sum()) < MIN_SOURCES:
        raise InputError(
            f"The list needs at least {MIN_SOURCES} comparisons of each kind, but has {same.sum():,} from one source "
            f"and {(~same).sum():,} from two."
        )
    z = (scores - scores.mean(0)) / np.where(varying(scores), np.ptp(scores, axis=0), np.inf)
    z = z * np.sign(z[same].mean(0))
    key = z.sum(1).round(_DIGITS)
    if comparisons.sources is None:
        order = np.lexsort((key, same))
        own = np.arange(len(order))
        return scores[order], Truth(own, np.where(same[order], own, len(own) + own))
    ends = Objects(np.tile(key, 2), comparisons.sources.ravel())
    rank = np.argsort(np.lexsort([ends.means(ends.values**power).round(_DIGITS) for power in (2, 1)]))
    low, high = np.sort(rank[ends.source].reshape(2, -1), axis=0)
    order = np.lexsort((key, high, low))
    return scores[order], Truth(low[order], high[order])


def _deal(truth: Truth, recipe: Recipe) -> Folds:
    """The sources that have true matches come first, so that every fold gets some."""
    sources = int(np.max(truth)) + 1
    has_match = np.isin(np.arange(sources), truth.first[truth.same])
    if has_match.sum() < MIN_SOURCES:
        raise InputError(
            f"The list needs same-source comparisons of at least {MIN_SOURCES} sources, but has them of "
            f"{has_match.sum()}."
        )
    count = (recipe.folds if has_match.sum() >= recipe.folds else MIN_SOURCES) // 2 * 2
    return Folds(count, np.argsort(np.argsort(~has_match, kind="stable")) % count)


def carried_over(fit: Mapping[str, Any], recipe: Recipe) -> FittedList:
    """From the plain form of a calibration whose list of comparisons was not kept."""

    def built(kind: Any, entries: Mapping[str, Any], **parts: Any) -> Any:
        return kind(**{name: entries[name] for name in field_names(kind)} | parts)

    scores, summed = fit["fit"], fit["calibration"]["combination"]
    return built(
        FittedList,
        fit,
        recipe=recipe,
        fit=built(
            ListedScores,
            scores,
            scale=built(NormalScores if "knots" in scores["scale"] else Scale, scores["scale"]),
            combination=built(LinearMap, scores["combination"]),
            of_others=built(Scale, scores["of_others"]),
        ),
        range=built(ScoreRange, fit["range"]),
        calibration=Calibration(
            built(WeightedSum, summed, weighting=built(LinearMap, summed["weighting"])),
            built(BoundedMap, fit["calibration"]["map"]),
        ),
        uncertainty=built(Uncertainty, fit["uncertainty"]),
        performance=Performance(fit["performance"]["figures"], built(Tally, fit["performance"]["tally"])),
    )
