"""A score far outside all those that were validated, as from another matcher, version or scale."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.recipe import Recipe

OUT_OF_RANGE = (
    "A score lies far outside all those that were validated. Check that the matcher, its version and its settings "
    "are those of the system."
)


@dataclass(frozen=True, eq=False)
class ScoreRange:
    """The least and the greatest value of each column."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray) -> "ScoreRange":
        return cls(scores.min(0), scores.max(0))

    def trust(self, scores: np.ndarray, recipe: Recipe) -> np.ndarray:
        """(P,) the share of a log factor that is kept. It falls with how many ranges the worst score is outside."""
        outside = np.maximum(self.low - scores, scores - self.high) / np.maximum(self.high - self.low, 1e-300)
        return np.interp(outside.max(1), [recipe.score_range_start, recipe.score_range_end], [1, 0])
