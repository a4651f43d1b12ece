"""The match criterion of elemental analysis, in the form that is used with ASTM E2927.

For each feature, the known set's mean ± so many deviations is an interval. The deviation is the set's own, or a
least share of its mean if that is more. A trace whose mean lies outside any interval is distinguishable.
"""

import re
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.objects import Objects
from kbf_jax.preprocess.repeats import observed_means

_NAMED_A_LOGARITHM = re.compile(r"(?i)(.*[\W_])?(log|ln)(?-i:[^a-z].*)?")
_NEGATIVE_SHARE = 0.05  # a blank's correction leaves a few concentrations below 0, and no more
_LARGEST_LOGARITHM = 25
_LEAST_NOISE_SLOPE = 0.25  # counting noise has 0.5, and a constant relative error 1


class Summary(NamedTuple):
    """(S, p) each. A feature that no object of a set has is NaN, and may have a limit."""

    mean: np.ndarray
    deviation: np.ndarray  # 0 for a single value
    limit: np.ndarray

    @classmethod
    def of(cls, sets: Objects, floors: np.ndarray | float = np.nan) -> "Summary":
        """A non-detect that states no limit has that of `floors`, where that is finite."""
        mean, count = observed_means(sets, sets.values), sets.reduce(np.add, 1 * ~np.isnan(sets.values))
        variance = (
            observed_means(sets, (sets.values - mean[sets.source]) ** 2) * count / np.maximum(count - 1, 1)
        )
        limit = np.full(mean.shape, np.nan) if sets.limits is None else sets.reduce(np.fmin, sets.limits)
        limit = np.where(np.isinf(limit), floors, limit)
        return cls(mean, np.sqrt(variance), np.where(np.isnan(mean) & np.isfinite(limit), limit, np.nan))

    def take(self, sets: np.ndarray) -> "Summary":
        return Summary._make(column[sets] for column in self)


@dataclass(frozen=True)
class IntervalTest:
    """The criterion's two numbers.

    Attributes:
        deviations: to each side of the known set's mean.
        least_relative_deviation: as a share of that mean.
    """

    deviations: float = 4.0
    least_relative_deviation: float = 0.03

    def __post_init__(self) -> None:
        if not (isinstance(self.deviations, Real) and 0 < self.deviations < np.inf):
            raise InputError(f"The interval test's deviations must be above 0, not {self.deviations!r}.")
        if not (isinstance(least := self.least_relative_deviation, Real) and 0 <= least < 1):
            raise InputError(
                f"The interval test's least relative deviation is a share, such as 0.03, not {least!r}."
            )

    def deviation(self, known: Summary) -> np.ndarray:
        return np.maximum(known.deviation, self.least_relative_deviation * np.abs(known.mean))

    def interval(self, known: Summary) -> tuple[np.ndarray, np.ndarray]:
        """For a non-detect it has only an upper end: that of a value at the limit."""
        reach = self.deviations * self.deviation(known)
        above_limit = known.limit * (1 + self.deviations * self.least_relative_deviation)
        return known.mean - reach, np.where(np.isnan(known.mean), above_limit, known.mean + reach)

    def outside(self, known: Summary, trace: Summary) -> np.ndarray:
        """(P, p) for as many known as trace sets: 1 outside the interval, 0 inside, and NaN where it cannot be said."""
        low, high = self.interval(known)
        outside = (trace.mean < low) | (trace.mean > high) | (trace.limit < low)
        return np.where(outside | ~np.isnan(known.mean + trace.mean), outside, np.nan)

    def error_rates(self, known: Summary, trace: Summary) -> dict[str, float]:
        """Of S sources, each with a known and a trace set."""
        count = len(known.mean)
        apart = np.array([(self.outside(known.take(np.array([j])), trace) == 1).any(1) for j in range(count)])
        same = np.eye(count, dtype=bool)
        return {
            "false_exclusions": float(apart[same].mean()),
            "false_inclusions": float(1 - apart[~same].mean()),
            "same_source_pairs": count,
            "different_source_pairs": count * (count - 1),
        }


def require_concentrations(population: Objects) -> None:
    """A share of a logarithm means nothing: it changes with the unit."""
    x, summary = population.values, Summary.of(population)
    counted = (summary.deviation > 0) & (summary.mean > 0)
    level, noise = np.log(summary.mean[counted]), np.log(summary.deviation[counted])
    noise_grows = len(level) > 1 and np.cov(level, noise)[0, 1] > _LEAST_NOISE_SLOPE * level.var()
    signs = {
        "their names say so": any(map(_NAMED_A_LOGARITHM.fullmatch, population.features)),
        "many are negative": np.mean(x < 0) > _NEGATIVE_SHARE,
        "they are small, and their noise does not grow with their level": np.nanmax(x) < _LARGEST_LOGARITHM
        and not noise_grows,
    }
    if found := [sign for sign, holds in signs.items() if holds]:
        raise InputError(
            f"The interval test needs concentrations, but the population's values look like logarithms: {found[0]}. "
            "Give all the tables as concentrations, which suit the Bayes factor as well, or leave out --interval-test."
        )
