"""How far a measure lies beyond those of the population's true matches."""

from typing import NamedTuple

import numpy as np

from kbf_jax.recipe import Recipe

_QUANTILES = 15  # that are averaged, so that no single source can move the tail far


class ReferenceRange(NamedTuple):
    """Of measures in logarithms. A step is the way from the true matches' median to their upper tail."""

    median: np.ndarray  # (measures,)
    step: np.ndarray

    @classmethod
    def of(cls, true_matches: np.ndarray, sources: int, recipe: Recipe) -> "ReferenceRange":
        """From (P, measures). Few sources show little of a tail, so their step is made longer."""
        shares = np.linspace(recipe.tail_start, 1 - recipe.accident, _QUANTILES)
        median, tail = np.median(true_matches, axis=0), np.quantile(true_matches, shares, axis=0).mean(0)
        return cls(median, np.maximum(tail - median, recipe.least_step) * (1 + recipe.room_sources / sources))

    def steps(self, measures: np.ndarray, least_step: float = 0) -> np.ndarray:
        """(P, measures) counted from the median."""
        return (measures - self.median) / np.maximum(self.step, least_step)


def fading(measure: np.ndarray, start: float, width: float = 1) -> np.ndarray:
    """1 up to `start`, and from there a straight line down to 0. So no limit is a cliff."""
    return np.clip(1 - (measure - start) / width, 0, 1)


class Limit(NamedTuple):
    """What one measure allows P pairs. The ledger holds their log10 factors within it.

    Attributes:
        measure, limit: its value, and the one from which it acts.
        support, exclusion: the shares of the upper and of the lower bound that remain. At 0 there is no factor.
        ceiling: the most support, in log10.
    """

    measure: np.ndarray
    limit: np.ndarray | float
    reason: np.ndarray | str
    support: np.ndarray | float = 1
    exclusion: np.ndarray | float = 1
    ceiling: np.ndarray | float = np.inf
