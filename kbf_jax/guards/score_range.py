"""A score far outside all those that were validated, as from another matcher, version or scale."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.recipe import Recipe

OUT_OF_RANGE = (
    "A score lies far outside all those that were validated. Check that the matcher, its version and its settings "
    "are those of the system."
)

_BULK = (0.1, 0.5, 0.9)  # of each kind of pair
_ROUNDING = 1e-9
_LEAST_LENGTH = 0.05  # of the range


@dataclass(frozen=True, eq=False)
class ScoreRange:
    """The least and the greatest value of each column, and the lengths in which a score beyond each is measured.

    An end's length reaches to the median of the kind of pair that lies further from it. A long tail at one end then
    excuses nothing at the other.
    """

    low: np.ndarray
    high: np.ndarray
    low_length: np.ndarray
    high_length: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, same: np.ndarray) -> "ScoreRange":
        low, high = scores.min(0), scores.max(0)
        medians = np.array([np.median(scores[kind], axis=0) for kind in (same, ~same) if kind.any()])
        least = _LEAST_LENGTH * (high - low) + 1e-300
        return cls(
            low, high, np.maximum(medians.max(0) - low, least), np.maximum(high - medians.min(0), least)
        )

    def trust(self, scores: np.ndarray, recipe: Recipe) -> np.ndarray:
        """(P,) the share of a log factor that is kept. It falls with how many lengths the worst score is outside."""
        outside = np.maximum((self.low - scores) / self.low_length, (scores - self.high) / self.high_length)
        return np.interp(outside.max(1), [recipe.range_margin, recipe.score_range_end], [1, 0])


def wild(scores: np.ndarray, same: np.ndarray, recipe: Recipe) -> np.ndarray:
    """(P,) the rows with a score far from nearly all the others, such as a matcher's -9999 for a failure.

    One of them would set the scale of every other score, and the range that counts as validated.
    """
    return _far_above(scores, same, recipe) | _far_above(-scores, same, recipe)


def _far_above(scores: np.ndarray, same: np.ndarray, recipe: Recipe) -> np.ndarray:
    """A long tail is no fault. Were it log-normal, it would reach further by the square of the bulk's skew."""
    kinds = [kind for kind in (same, ~same) if kind.any()]
    low, middle, high = np.stack([np.quantile(scores[kind], _BULK, 0, method="nearest") for kind in kinds], 1)
    width = high.max(0) - low.min(0)
    skew = ((high - middle) / (middle - low + _ROUNDING * width + 1e-300)).max(0).clip(1)
    return ((scores > high.max(0) + recipe.wild_score * width * skew**2) & (width > 0)).any(1)
