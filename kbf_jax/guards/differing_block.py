"""A block that clearly differs. However well the others agree, the two sets are then not alike."""

import numpy as np

from kbf_jax.recipe import Recipe

DIFFERING_BLOCK = (
    "The sets differ in one block more than true matches in the population do, so their agreement in the others "
    "cannot support a common source."
)


def tolerance(against: np.ndarray, weights: np.ndarray, recipe: Recipe) -> float:
    """How far a block may point to different sources, given how far each true match's worst block does.

    Among many weak blocks, one points the wrong way in most true matches.
    """
    usual = np.quantile(against, recipe.difference_quantile, weights=weights, method="inverted_cdf")
    return max(float(usual), recipe.least_difference)


def doubt(against: np.ndarray, tolerated: float, recipe: Recipe) -> np.ndarray:
    """(P,) the share of the support that is lost."""
    return np.clip((against - tolerated) / recipe.difference_span, 0, 1)
