"""Non-detects in both sets. Each stands at its feature's floor, so a model takes them for a precise match."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import Gaps
from kbf_jax.validation.interface import Member, Pairs

CORRECTION = Member(
    "non_detects",
    "A correction: the others take a non-detect in both sets for a precise match, which it is not.",
)


@dataclass(frozen=True, eq=False)
class SharedNonDetects:
    """Of the c features that have a floor.

    Attributes:
        overrated: (c,) in nats, what a precise match in each gives beyond the rarity of a non-detect.
        undetected: (r, c) where most of a population source's objects are non-detects.
    """

    columns: np.ndarray
    floor: np.ndarray
    overrated: np.ndarray
    undetected: np.ndarray

    @classmethod
    def of(cls, gaps: Gaps, population: Objects) -> "SharedNonDetects | None":
        columns = np.flatnonzero(np.isfinite(gaps.floors.floor) & (gaps.information > 0))
        if not len(columns):
            return None
        floor, information = gaps.floors.floor[columns], gaps.information[columns]
        at_floor = population.means((population.values[:, columns] <= floor).astype(float))
        overrated = np.maximum(information + np.log(at_floor.mean(0) + 1e-300), 0)
        return cls(columns, floor, overrated, at_floor >= 0.5)

    def correction(self, pairs: Pairs) -> np.ndarray:
        """(P,) a column of evidence. Calibration finds how much of it counts."""
        known, trace = self._at_floor(pairs)
        return -(known * self.overrated @ trace.T)[pairs.first, pairs.second]

    def shared(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """(P, p) where both sets are mostly non-detects; and (P,) in nats, how rare that is in the population."""
        known, trace = (each >= 0.5 for each in self._at_floor(pairs))
        shared = np.zeros((len(pairs.first), pairs.values.shape[1]), bool)
        shared[:, self.columns] = known[pairs.first] & trace[pairs.second]
        alike = (shared[:, self.columns].astype(float) @ ~self.undetected.T == 0).sum(1)
        return shared, np.log((len(self.undetected) + 1) / (alike + 1))

    def _at_floor(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The share of each known set's objects, and of each trace set's, that are non-detects."""
        undetected = pairs.values[:, self.columns] <= self.floor
        return undetected[pairs.known].mean(1), undetected[pairs.trace].mean(1)
