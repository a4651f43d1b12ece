"""Mismatch: do the sets differ as those of one source never do?

If they do, they are distinguishable. That is a finding beside the factor, and it takes support for a common source
away. If a fault of measurement would explain the difference, it takes support for different sources away too.

The measures of a difference:

    difference   the sets' distance over their own scatter, with the main within-source directions damped
    scatter      that of the looser set, which a difference could hide behind
    peak         a peak of a spectrum, or a feature that the population lacks, in only one of the sets

And of a fault: a shift of a spectrum's axis, or features outside the population's range while the others agree.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.geometry import Features, Located
from kbf_jax.guards.reference_range import Limit, ReferenceRange, fading
from kbf_jax.methods.profile.members import variance_ratio, variances
from kbf_jax.recipe import Recipe
from kbf_jax.schema import FEATURES, SCORES
from kbf_jax.validation.interface import Pairs

DIFFERENT = (
    "The sets differ more than those of one source do{where}, though the model finds them alike. Look at that "
    "difference: near relatives give it, and so does a contaminated sample."
)
SCATTERED = (
    "A set's objects scatter more widely than those of a source in the population do. It may mix several sources; "
    "kbf outliers can check."
)
PEAK = (
    "Only one of the sets has something that the population's true matches share or lack{where}. That is no "
    "exclusion, since they are otherwise alike. Check for contamination there, and measure a clean sample."
)
SHIFTED = (
    "The spectra differ largely by a shift along their axis, further than those of one source do in the population. "
    "Check the calibration of the axis, correct it, and weigh them again."
)
OUT_OF_RANGE = (
    "A set lies outside the population's range{where}, and the sets agree in what else there is. Check the units "
    "and the calibration of those features, or leave their cells empty."
)

_ROUNDING = 1e-6  # relative to a constant feature
_TINY = 1e-300
_CELLS_AT_A_TIME = 2**18


class Finding(NamedTuple):
    """Of P pairs."""

    distinguishable: np.ndarray
    difference: np.ndarray  # in units of the true matches' usual one
    differs_at: np.ndarray  # the features or the wavenumbers, if the sets are distinguishable


@dataclass(frozen=True, eq=False)
class Mismatch:
    """The check for one type of case: the true matches' range of each measure."""

    overall: ReferenceRange  # difference and scatter
    peaks: ReferenceRange
    by_feature: ReferenceRange

    @classmethod
    def of(cls, measures: list[np.ndarray], sources: int, recipe: Recipe) -> "Mismatch":
        """From `measures_of` held-out true matches."""
        return cls(*(ReferenceRange.of(each, sources, recipe) for each in measures))

    @staticmethod
    def measures_of(located: Located, recipe: Recipe) -> list[np.ndarray]:
        every = np.ones(len(located.pairs.first), bool)
        return [_overall(located, recipe), _peaks(located, every), _by_feature(located, every, 1, recipe)]

    def limits(self, located: Located, against: np.ndarray, recipe: Recipe) -> tuple[list[Limit], Finding]:
        """`against` are the pairs whose factor favours different sources."""
        overall, limit = _overall(located, recipe), recipe.mismatch_limit
        difference, scatter = self.overall.steps(overall).T
        peak, undecided = np.zeros(len(difference)), fading(difference, limit) > 0
        peak[undecided] = self.peaks.steps(_peaks(located, undecided)).max(1)
        distinguishable = np.maximum(difference, peak) > limit
        limits = []
        if located.geometry.kind == FEATURES:
            limits = [self._out_of_range(located, recipe)]
        elif (axis_shift := located.geometry.axis_shift) is not None:
            pairs, gain, start = located.pairs, np.zeros(len(against)), recipe.shift_gain / 2
            gain[against] = axis_shift.gains(
                *pairs.means(pairs.values), pairs.first[against], pairs.second[against]
            )
            limits = [Limit(gain, start, SHIFTED, exclusion=fading(gain, start, start))]

        where, named = np.full(len(peak), "", object), distinguishable | (peak > limit - 1)
        where[named] = _differs_at(located, named)
        limits += [
            Limit(difference, limit, _naming(DIFFERENT, where, ~against), support=fading(difference, limit)),
            Limit(scatter, limit, SCATTERED, support=fading(scatter, limit)),
            # A new peak is slight beside the rest of a spectrum, so support is gone by the time that it is plain.
            Limit(peak, limit - 1, _naming(PEAK, where, ~against), support=fading(peak, limit - 1)),
        ]
        times_the_usual = np.exp(overall[:, 0] - self.overall.median[0])
        return limits, Finding(distinguishable, times_the_usual, np.where(distinguishable, where, ""))

    def _out_of_range(self, located: Located, recipe: Recipe) -> Limit:
        pairs, features = located.pairs, located.geometry.features
        known, trace = (
            np.maximum(
                features.outside(means, in_logarithms=True), features.outside(means, in_logarithms=False)
            )
            for means in pairs.means(pairs.values)
        )
        outside = located.of_either_set(known.max(1), trace.max(1))
        trust, reason = np.ones(len(outside)), np.full(len(outside), "", object)
        if (chosen := outside > _ROUNDING).any():
            each = np.maximum(known[pairs.first[chosen]], trace[pairs.second[chosen]])
            doubt = 1 - fading(each, 0, recipe.range_margin)
            counted = 1 - doubt / doubt.max(1, keepdims=True)
            others = self.by_feature.steps(_by_feature(located, chosen, counted, recipe))[:, 0]
            trust[chosen] = 1 - doubt.max(1) * fading(others, recipe.mismatch_limit - 1)
            reason[chosen] = _naming(
                OUT_OF_RANGE, features.largest(features.widened(each)), trust[chosen] < 1
            )
        return Limit(outside, 0, reason, exclusion=trust)


def _overall(located: Located, recipe: Recipe) -> np.ndarray:
    """(P, 2) the logs of the difference and of the scatter."""
    geometry, pairs = located.geometry, located.pairs
    if (direct := geometry.direct) is None:
        usual = geometry.main.damping.scatter
        difference = np.sqrt(variance_ratio(located.damped, pairs, usual))
        scatter = [
            np.sqrt(each) / usual for each in variances(located.damped, pairs, pairs.means(located.damped))
        ]
    else:
        rows = direct.scorer.prepare(pairs.values)
        difference = direct(pairs.between_objects(direct.scorer.matrix, rows)).mean((1, 2))
        scatter = [
            np.ones(len(sets)) for sets in (pairs.known, pairs.trace)
        ]  # such sets are grouped by the same scores
    # A set of one object shows no scatter, and a tight one is no fault, so the usual scatter is the least.
    return np.log(
        np.column_stack(
            [np.hypot(difference, recipe.closest_floor), np.maximum(located.of_either_set(*scatter), 1)]
        )
    )


def _peaks(located: Located, chosen: np.ndarray) -> np.ndarray:
    """(chosen, 1 + widths) the logs of one more than the number of new features, and of the largest peak."""
    geometry = located.geometry
    if not chosen.any():
        return np.empty((0, 1 + len(geometry.peaks)))
    pairs = located.pairs.take(chosen)
    new_features = _new_features(pairs, geometry.features).sum(1)
    return np.log(
        np.column_stack([1 + new_features, *(peaks(pairs) + _ROUNDING for peaks in geometry.peaks)])
    )


def _new_features(pairs: Pairs, features: Features) -> np.ndarray:
    """(P, constant features) from 0 to 1, how far the sets disagree in what they add to each constant."""
    constants = features.low[~features.varies]
    known, trace = pairs.means(pairs.values[:, ~features.varies] - constants)
    known, trace = known[pairs.first], trace[pairs.second]
    return np.abs(known - trace) / (np.abs(known) + np.abs(trace) + _ROUNDING * np.abs(constants) + _TINY)


def _by_feature(
    located: Located, chosen: np.ndarray, counted: np.ndarray | float, recipe: Recipe
) -> np.ndarray:
    """(chosen, 1) the log of the root mean square of the counted features' differences, each over its noise."""
    pairs = located.pairs
    known, trace = pairs.means(located.main)
    squares = counted * (known[pairs.first[chosen]] - trace[pairs.second[chosen]]) ** 2
    return np.log(np.hypot(np.sqrt(squares.mean(1, keepdims=True)), recipe.closest_floor))


def _differs_at(located: Located, chosen: np.ndarray) -> np.ndarray:
    """(chosen,) the features, or the points of a spectrum, at which the sets differ by the most deviations."""
    geometry, pairs, features = located.geometry, located.pairs, located.geometry.features
    if geometry.kind == SCORES or not chosen.any():
        return np.full(chosen.sum(), "", object)
    if geometry.peaks:
        known, trace = geometry.peaks[-1].standardised(pairs)
    else:
        deviations = features.widened(located.main)
        departures = (
            ~features.varies
            * (pairs.values - features.low)
            / (_ROUNDING * (np.abs(features.low) + _ROUNDING))
        )
        known, trace = pairs.means(deviations + departures)
    numbers = np.flatnonzero(chosen)
    parts = np.array_split(numbers, min(len(numbers), 1 + len(numbers) * known.shape[1] // _CELLS_AT_A_TIME))
    return np.concatenate(
        [features.largest(known[pairs.first[own]] - trace[pairs.second[own]]) for own in parts]
    )


def _naming(reason: str, where: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(P,) the reason, with the place of each wanted pair in it."""
    reasons = np.full(len(where), reason.format(where=""), object)
    named = wanted & (where != "")
    reasons[named] = [reason.format(where=f", at {each}") for each in where[named]]
    return reasons
