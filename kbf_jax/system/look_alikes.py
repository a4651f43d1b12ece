"""The check of rarity, for sets of a case or of a pseudo-case: each is weighed against its nearest sources."""

from typing import NamedTuple

import numpy as np

from kbf_jax.guards.rarity import Excess, excess
from kbf_jax.kernels.pairwise import distances
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.system.contents import Reference
from kbf_jax.validation.calibration import Calibration
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.pseudo_cases import Splits


class LookAlikes(NamedTuple):
    """A calibrated fit, and R of the sources that it was fitted on."""

    reference: Reference
    calibration: Calibration
    population: Objects
    rivals: Splits  # one of each
    places: np.ndarray  # (R, k) as in `Geometry.places`
    reach: float  # among those places, beyond which a source is no look-alike
    most: int  # against which one set is weighed
    recipe: Recipe

    def of_pairs(
        self, pairs: Pairs, known_places: np.ndarray, trace_places: np.ndarray, wanted: np.ndarray
    ) -> Excess:
        """(P,) for the `wanted` pairs, and 0 for the rest.

        Sets that get support have the same look-alikes, so the larger set is asked; or both, if neither is.
        """
        m, n = self.rivals.known.shape[1], self.rivals.trace.shape[1]
        sides = [(pairs, known_places, False)] * (m >= n) + [(pairs.swapped(), trace_places, True)] * (n >= m)
        found = []
        for side, places, is_trace in sides:
            each, asked = Excess.none(len(side.known)), np.unique(side.first[wanted])
            sets = side.values[side.known[asked]]
            each.size[asked], each.error[asked] = self._of_sets(sets, places[asked], is_trace)
            found.append([each.size[side.first], each.error[side.first]])
        return Excess._make(np.mean(found, axis=0))

    def _of_sets(self, sets: np.ndarray, places: np.ndarray, is_trace: bool) -> Excess:
        """For (S, n, p) sets at (S, k) places."""
        apart = distances(places, self.places).round(9)
        nearest = np.argsort(apart, axis=1, kind="stable")[:, : self.most]
        within_reach = np.take_along_axis(apart, nearest, axis=1) <= self.reach
        if not within_reach.any():
            return Excess.none(len(sets))
        used, rival = np.unique(nearest[within_reach], return_inverse=True)
        theirs = (self.rivals.known if is_trace else self.rivals.trace)[used]
        objects = self.reference.effects.removed_from(self.population.take(theirs.ravel()))
        pairs = Pairs.of(sets, objects.values.reshape(*theirs.shape, -1), np.nonzero(within_reach)[0], rival)
        credit = self.rivals.known.shape[1], self.rivals.trace.shape[1]
        evidence = self.reference.evidence((pairs.swapped() if is_trace else pairs)._replace(credit=credit))
        bounded = np.full(nearest.shape, -np.inf)
        bounded[within_reach] = self.calibration.map.bounded(self.calibration(evidence))
        return excess(bounded, len(self.places), self.recipe)
