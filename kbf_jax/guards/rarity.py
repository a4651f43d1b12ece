"""Rarity that the population itself belies.

For an exact model, a set's factor against a random source averages 1. Where it averages more over the
population's own sources, the set has look-alikes that the model does not know of, and its support is divided
by that average.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from kbf_jax.recipe import Recipe

COMMON = "The population has other sources like these sets, so the support was limited to what their number allows."


class Excess(NamedTuple):
    """For S sets, the log10 of the average factor where that is above 1, and its standard error."""

    size: np.ndarray
    error: np.ndarray

    @classmethod
    def none(cls, sets: int) -> "Excess":
        return cls(np.zeros(sets), np.zeros(sets))

    def removed_from(self, log10_bf: np.ndarray, errors: float = 0) -> np.ndarray:
        """Support is lowered as far as 1, and no further. `errors` adds so many standard errors to the excess."""
        return log10_bf - np.clip(self.size + errors * self.error, 0, np.maximum(log10_bf, 0))


def rival_count(sources: int, costly: bool, recipe: Recipe) -> int:
    """Against how many of its nearest sources a set is weighed."""
    return min(sources, max(recipe.least_rivals, 0 if costly else ceil(recipe.rival_share * sources)))


def excess(bounded: np.ndarray, sources: int, recipe: Recipe) -> Excess:
    """From (S, count) bounded log10 factors against the nearest of so many sources.

    A single look-alike may be luck, and must not decide a case. So the j strongest may be set aside for
    j × `rarity_step`, and the best such bargain is taken. Dropping one source then moves it by one step at most.
    """
    factors = 10 ** np.sort(bounded, axis=1)[:, ::-1]
    without_strongest = np.cumsum(factors[:, ::-1], axis=1)[:, ::-1]
    without_strongest = np.column_stack([without_strongest, np.zeros(len(factors))])
    bargains = np.log10(np.maximum(without_strongest / sources, 1))
    size = (bargains + recipe.rarity_step * np.arange(bargains.shape[1])).min(1)
    # The look-alikes are a Poisson count, whose relative error is one over the root of its effective size.
    effective = factors.sum(1) ** 2 / ((factors**2).sum(1) + 1e-300)
    return Excess(size, np.minimum(np.log10(np.e) / np.sqrt(np.maximum(effective, 1)), size))
