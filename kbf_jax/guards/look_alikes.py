"""Look-alikes: does the population hold other sources like these sets?

For an exact model, a set's factor against a random source averages 1. Where it averages more over the population's
sources and the other set, the set has look-alikes that the model does not know of, such as windows from one batch.
Its support is then divided by that average. One look-alike may be luck, so each lowers it by a limited step.
"""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.geometry import Located
from kbf_jax.guards.reference_range import Limit
from kbf_jax.kernels.pairwise import distances
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Method, Pairs
from kbf_jax.validation.pseudo_cases import Splits

COMMON = "The population has other sources like these sets, so the support was limited to what their number allows."


class LookAlikes(NamedTuple):
    """The check for one type of case, against R sources that the model was fitted on."""

    bounded: Callable[[Pairs], np.ndarray]  # the model's log10 factors
    method: Method
    population: np.ndarray  # its values
    rivals: Splits  # one of each source
    places: np.ndarray  # (R, q) as in `Geometry.sources`
    reach: float  # the greatest distance of a true match, beyond which a source is no look-alike

    def limit(self, located: Located, log10_bf: np.ndarray, recipe: Recipe) -> Limit:
        """Sets that get support have the same look-alikes, so the larger set is asked; or both, if neither is."""
        pairs, sources = located.pairs, len(self.places)
        (m, n), asked = pairs.sizes, []
        for is_trace, side, size in ((False, pairs, m), (True, pairs.swapped(), n)):
            if size == max(m, n):
                sums, wanted = np.zeros((len(side.known), 2)), np.unique(side.first[log10_bf > 0])
                sets = side.known[wanted]
                factors = self._factors(side.values[sets], located.damped[sets].mean(1), is_trace, recipe)
                # A source is a whole look-alike if it would bring the average to 1 by itself.
                sums[wanted] = np.column_stack([factors.sum(1), np.minimum(factors / sources, 1).sum(1)])
                asked.append(sums[side.first])
        total, count = np.mean(asked, axis=0).T
        average = np.log10((10**log10_bf + total) / (sources + 1))
        return Limit(count, 0, COMMON, ceiling=log10_bf - np.clip(average, 0, recipe.look_alike_step * count))

    def _factors(self, sets: np.ndarray, places: np.ndarray, is_trace: bool, recipe: Recipe) -> np.ndarray:
        """(S, nearest) the factors of (S, n, p) sets against their nearest sources; 0 for those out of reach."""
        share = 0 if self.method.costly else recipe.rival_share
        apart = distances(places, self.places).round(9)
        nearest = np.argsort(apart, axis=1, kind="stable")[
            :, : max(recipe.least_rivals, ceil(share * apart.shape[1]))
        ]
        within_reach, factors = (
            np.take_along_axis(apart, nearest, axis=1) <= self.reach,
            np.zeros(nearest.shape),
        )
        if not within_reach.any():
            return factors
        credit = self.rivals.known.shape[1], self.rivals.trace.shape[1]
        is_trace = credit[0] < credit[1] if self.method.symmetric else is_trace
        used, rival = np.unique(nearest[within_reach], return_inverse=True)
        theirs = self.population[(self.rivals.known if is_trace else self.rivals.trace)[used]]
        pairs = Pairs.of(sets, theirs, np.nonzero(within_reach)[0], rival)
        factors[within_reach] = 10 ** self.bounded(
            (pairs.swapped() if is_trace else pairs)._replace(credit=credit)
        )
        return factors
