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
    nearest: int  # against how many a set is weighed
    recipe: Recipe

    def of_known(self, sets: np.ndarray, places: np.ndarray) -> Excess:
        """For (S, n, p) known sets, at (S, k) places."""
        return self._excess(self._against(sets, places, self.rivals.trace))

    def of_trace(self, sets: np.ndarray, places: np.ndarray) -> Excess:
        return self._excess(self._against(sets, places, self.rivals.known).swapped())

    def _against(self, sets: np.ndarray, places: np.ndarray, theirs: np.ndarray) -> Pairs:
        """Each set with each of its nearest rivals in turn, given the row numbers of the rivals' sets."""
        nearest = np.argsort(distances(places, self.places).round(9), axis=1, kind="stable")[
            :, : self.nearest
        ]
        used, second = np.unique(nearest.ravel(), return_inverse=True)
        objects = self.reference.offsets.removed_from(self.population.take(theirs[used].ravel()))
        rival_sets = objects.values.reshape(len(used), theirs.shape[1], -1)
        return Pairs.of(sets, rival_sets, np.repeat(np.arange(len(sets)), self.nearest), second)

    def _excess(self, pairs: Pairs) -> Excess:
        credit = self.rivals.known.shape[1], self.rivals.trace.shape[1]
        calibrated = self.calibration(self.reference.evidence(pairs._replace(credit=credit)))
        bounded = self.calibration.map.bounded(calibrated)
        return excess(bounded.reshape(-1, self.nearest), len(self.places), self.recipe)
