"""How odd a pair may be, and what is done to its factor beyond that.

A limit is no cliff. Trust in the factor falls in a straight line, from full at one point to none at a later one.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.mixed import MIXED
from kbf_jax.guards.new_feature import NEW_FEATURE
from kbf_jax.guards.peak import PEAK
from kbf_jax.guards.remote import EDGE, FAR, FOREIGN
from kbf_jax.guards.survey import Measures
from kbf_jax.guards.unexplained import UNEXPLAINED
from kbf_jax.recipe import Recipe
from kbf_jax.validation.logistic import LinearMap
from kbf_jax.validation.metrics import LN10

_QUANTILES = 15  # that are averaged, so that no single source can move a mark far


class Yardstick(NamedTuple):
    """Counts a measure in steps, each as long as the way from the true matches' middle to their upper tail."""

    middle: np.ndarray  # (columns,)
    step: np.ndarray
    extreme: np.ndarray  # about the most that a source of the population reaches

    @classmethod
    def of(cls, true_matches: np.ndarray, source: np.ndarray, recipe: Recipe) -> "Yardstick":
        """From (S, columns) measures, source by source."""
        ranges = (0.5 - recipe.middle_reach, 0.5 + recipe.middle_reach), (recipe.tail_start, recipe.tail_end)
        shares = np.array([np.linspace(*ends, _QUANTILES) for ends in ranges])
        middle, tail = np.quantile(true_matches, shares, axis=0).mean(1)
        step = np.maximum(tail - middle, recipe.least_step)
        by_source = np.maximum.reduceat(true_matches, np.unique(source, return_index=True)[1])
        oddest = np.sort(by_source, axis=0)[-recipe.extreme_sources :].mean(0)
        # The next source of a small population is likelier to lie beyond those that were seen.
        room = step * recipe.room_sources / len(by_source)
        return cls(middle, step, np.maximum(oddest, middle + step) + room)

    def from_middle(self, measures: np.ndarray, least_step: float = 0) -> np.ndarray:
        """(P,) the steps of each pair's oddest column."""
        return _oddest((measures - self.middle) / np.maximum(self.step, least_step))

    def from_extreme(self, measures: np.ndarray) -> np.ndarray:
        return _oddest((measures - self.extreme) / self.step)


def _oddest(steps: np.ndarray) -> np.ndarray:
    """(P,) the greatest of few columns. Column by column is several times quicker than row by row."""
    return reduce(np.maximum, steps.T, np.full(len(steps), -np.inf))


class Verdict(NamedTuple):
    log10_bf: np.ndarray  # (P,) NaN where no factor is given
    reason: np.ndarray  # (P,) of the guard that did most, if it did enough to mention; otherwise empty
    unlike: np.ndarray  # (P,) the share of support that a difference between the two sets takes away


@dataclass(frozen=True, eq=False)
class Limits:
    """The guards of one type of case."""

    remoteness: Yardstick
    unexplained: Yardstick
    scatter: Yardstick
    new_features: Yardstick
    peaks: Yardstick
    by_closeness: LinearMap  # to a log factor in nats

    @classmethod
    def of(
        cls, true_matches: Measures, source: np.ndarray, by_closeness: LinearMap, recipe: Recipe
    ) -> "Limits":
        return cls(
            remoteness=Yardstick.of(true_matches.remoteness, source, recipe),
            unexplained=Yardstick.of(true_matches.unexplained, source, recipe),
            scatter=Yardstick.of(true_matches.scatter, source, recipe),
            new_features=Yardstick.of(true_matches.new_features, source, recipe),
            peaks=Yardstick.of(true_matches.peaks, source, recipe),
            by_closeness=by_closeness,
        )

    def apply(self, log10_bf: np.ndarray, measures: Measures, recipe: Recipe, harsher: float = 0) -> Verdict:
        """What is left of bounded factors. `harsher` adds so many steps to every measure."""

        def doubt(steps: np.ndarray, start: float, end: float) -> np.ndarray:
            return np.clip((steps + harsher - start) / max(end - start, 1e-9), 0, 1)

        remoteness, odd = self.remoteness.from_middle(measures.remoteness), (recipe.odd_start, recipe.odd_end)
        outside = self.remoteness.from_middle(measures.remoteness, recipe.least_foreign_step)
        out_of_range = np.interp(measures.out_of_range, [recipe.range_start, recipe.range_end], [0, 1])
        foreign = np.maximum(doubt(outside, recipe.foreign_start, recipe.foreign_end), out_of_range)
        against_support = {
            FAR: doubt(self.remoteness.from_extreme(measures.remoteness), recipe.far_start, recipe.far_end),
            NEW_FEATURE: doubt(self.new_features.from_extreme(measures.new_features), *odd),
            PEAK: doubt(self.peaks.from_middle(measures.peaks), recipe.peak_start, recipe.peak_end),
            UNEXPLAINED: doubt(self.unexplained.from_extreme(measures.unexplained), *odd),
            MIXED: doubt(self.scatter.from_extreme(measures.scatter), *odd),
        }
        doubts = np.array([foreign, *(d * (log10_bf > 0) for d in against_support.values())])
        worst = doubts.max(0)

        credit_for_rarity = np.maximum(log10_bf - self.by_closeness(measures.closeness) / LN10, 0)
        at_the_edge = doubt(remoteness, recipe.edge_start, recipe.edge_end) * credit_for_rarity
        at_the_edge = np.minimum(at_the_edge, np.maximum(log10_bf, 0))
        guarded = (log10_bf - at_the_edge) * (1 - worst)

        moved = np.abs(log10_bf - guarded)
        told, reason = (worst >= 1) | (moved >= recipe.least_mentioned), np.full(len(moved), "", object)
        reason[told] = np.array([FOREIGN, *against_support], object)[doubts[:, told].argmax(0)]
        reason[told & (worst < 1) & (2 * at_the_edge > moved)] = EDGE
        unlike = np.max([own for guard, own in against_support.items() if guard != FAR], axis=0)
        return Verdict(np.where(worst < 1, guarded, np.nan), reason, unlike)
