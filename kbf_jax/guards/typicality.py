"""Typicality: is each set like the population's?

A model gives credit for rarity, and is validated only where the population has sources. So support may exceed what
the sets' plain closeness is worth only by an allowance, and that falls to nothing for a remote set. A rare source
keeps its closeness, up to r + 1. A set far beyond that is foreign, and gets no factor either way.

The measures of a set's remoteness:

    distance   to the nearest sources, in the damped main space
    offset     of its median feature from the population's
    level      the mean of all its features' offsets. A gain or a background moves all one way, each a little
    range      how far its median feature lies outside the population's range. Other units do that
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.geometry import Located
from kbf_jax.guards.reference_range import Limit, ReferenceRange, fading
from kbf_jax.kernels.pairwise import distances, nearest_distances
from kbf_jax.methods.profile.members import variance_ratio
from kbf_jax.recipe import Recipe
from kbf_jax.schema import FEATURES, SCORES
from kbf_jax.validation.logistic import LinearMap, fit_logistic
from kbf_jax.validation.metrics import LN10, weighted_quantile
from kbf_jax.validation.trials import Trials

NOT_CLOSE = (
    "The sets are not as close, in the values as measured, as such support requires. It was limited to what their "
    "closeness allows."
)
REMOTE = (
    "A set lies where the population has few sources, so its rarity is hardly validated. The support was limited "
    "toward what the closeness of the two sets gives by itself."
)
FOREIGN = (
    "The {role} set lies far outside all that was validated{where}. Check that its units, its instrument and its "
    "material are those of the population, and that no reading failed."
)

_LEAST_OFFSET = 0.01  # below which a measure's logarithm would follow rounding
_LEVEL_DEVIATIONS = 3  # within which a level is ordinary


class Remoteness(NamedTuple):
    """Of P pairs, in logarithms."""

    known: np.ndarray  # (P, 3) distance, offset and level
    trace: np.ndarray
    closeness: np.ndarray  # (P, 2) minus the plain distance: whitened, and over the sets' own scatter

    @classmethod
    def of(cls, located: Located, recipe: Recipe) -> "Remoteness":
        geometry, pairs, plain = located.geometry, located.pairs, located.geometry.plain
        sides = []
        for place, values in zip(pairs.means(located.damped), pairs.means(located.plain), strict=True):
            distance = nearest_distances(place, geometry.sources, recipe.nearest_sources).mean(1)
            offset = np.median(np.abs(values - geometry.centre), axis=1)
            level = np.hypot(values.mean(1), _LEVEL_DEVIATIONS * geometry.level_spread)
            sides.append(
                np.log(
                    np.column_stack([distance / geometry.main.damping.scatter, offset, level]) + _LEAST_OFFSET
                )
            )
        damped = plain.damping(located.plain)
        apart = distances(*map(plain.whitening, pairs.means(damped)))[pairs.first, pairs.second]
        over_scatter = np.sqrt(variance_ratio(damped, pairs, plain.damping.scatter))
        closeness = -np.log(np.hypot(np.column_stack([apart, over_scatter]), recipe.closest_floor))
        return cls(sides[0][pairs.first], sides[1][pairs.second], closeness)


@dataclass(frozen=True, eq=False)
class Typicality:
    """The check for one type of case.

    Attributes:
        closeness: the calibration of the plain distances by themselves, to a log factor in nats.
        allowance: in log10. It gives support of 10 only to sets that are closer than nearly all those of different
            sources are, which no shift of both can bring about. It is larger where that would hold back many true
            matches, whose model then sees what the plain distance does not.
    """

    usual: ReferenceRange
    closeness: LinearMap
    allowance: float
    sources: int

    @classmethod
    def of(
        cls, measures: Remoteness, trials: Trials, bounded: np.ndarray, sources: int, recipe: Recipe
    ) -> "Typicality":
        """From held-out pseudo-cases of a population of so many sources, with their bounded factors."""
        same, weights = trials.truth.same, trials.weights
        closeness = fit_logistic(measures.closeness, same, weights, recipe.smoothing)
        worth = closeness(measures.closeness) / LN10
        allowance = max(
            1 - weighted_quantile(worth[~same], weights[~same], recipe.nearly_all),
            weighted_quantile((bounded - worth)[same], weights[same], recipe.unhindered_share),
        )
        usual = ReferenceRange.of(np.maximum(measures.known, measures.trace)[same], sources, recipe)
        return cls(usual, closeness, allowance, sources)

    def limits(self, located: Located, roles: tuple[str, str], upper: float, recipe: Recipe) -> list[Limit]:
        measures = Remoteness.of(located, recipe)
        either = np.maximum(measures.known, measures.trace)
        remoteness, worth = self.usual.steps(either).max(1), self.closeness(measures.closeness) / LN10
        if_typical = np.minimum(worth + self.allowance, upper)
        if located.geometry.direct is not None:  # such objects may be alike without being close
            if_typical[:] = upper
        if_remote = np.minimum(np.minimum(worth, np.log10(self.sources + 1)), if_typical)
        ceiling = if_remote + fading(remoteness, recipe.remote_start) * (if_typical - if_remote)

        of_known, of_trace = (
            self.usual.steps(each, recipe.least_foreign_step).max(1) for each in measures[:2]
        )
        if located.geometry.kind == FEATURES:
            known, trace = (
                _by_range(located, means, recipe) for means in located.pairs.means(located.pairs.values)
            )
            of_known = np.maximum(of_known, known[located.pairs.first])
            of_trace = np.maximum(of_trace, trace[located.pairs.second])
        foreignness = np.maximum(of_known, of_trace)
        trust = fading(foreignness, recipe.foreign_start)
        reason = _foreign(located, roles, trust < 1, of_known > of_trace)
        return [
            Limit(worth, upper - self.allowance, NOT_CLOSE, ceiling=if_typical),
            Limit(remoteness, recipe.remote_start, REMOTE, ceiling=ceiling),
            Limit(foreignness, recipe.foreign_start, reason, support=trust, exclusion=trust),
        ]


def _by_range(located: Located, means: np.ndarray, recipe: Recipe) -> np.ndarray:
    """(S,) in steps, such that a set is foreign from half the margin, and wholly so from all of it."""
    outside = np.median(located.geometry.features.outside(means, in_logarithms=True), axis=1)
    return recipe.foreign_start + 2 * outside / recipe.range_margin - 1


def _foreign(
    located: Located, roles: tuple[str, str], foreign: np.ndarray, is_known: np.ndarray
) -> np.ndarray:
    """(P,) the reason for each pair that has a foreign set, with the features in which that lies furthest out."""
    geometry, pairs, reasons = located.geometry, located.pairs, np.full(len(foreign), "", object)
    sides = (roles[0], pairs.known, pairs.first, is_known), (roles[1], pairs.trace, pairs.second, ~is_known)
    for role, sets, of_pair, is_further in sides:
        if (chosen := foreign & is_further).any():
            where = np.full(len(sets), "", object)
            if geometry.kind != SCORES:
                offsets = located.plain[sets].mean(1) - geometry.centre
                where = ", most of all at " + geometry.features.largest(geometry.features.widened(offsets))
            texts = np.array([FOREIGN.format(role=role, where=each) for each in where], object)
            reasons[chosen] = texts[of_pair[chosen]]
    return reasons
