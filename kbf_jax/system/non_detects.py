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
        share: (c,) of the information in all the features.
        undetected: (r, c) where most of a population source's objects are non-detects.
    """

    columns: np.ndarray
    floor: np.ndarray
    overrated: np.ndarray
    share: np.ndarray
    undetected: np.ndarray

    @classmethod
    def of(cls, gaps: Gaps, population: Objects) -> "SharedNonDetects | None":
        columns = np.flatnonzero(np.isfinite(gaps.floors.floor) & (gaps.information > 0))
        if not len(columns):
            return None
        floor, information = gaps.floors.floor[columns], gaps.information[columns]
        at_floor = population.means((population.values[:, columns] <= floor).astype(float))
        overrated = np.maximum(information + np.log(at_floor.mean(0) + 1e-300), 0)
        return cls(columns, floor, overrated, information / gaps.information.sum(), at_floor >= 0.5)

    def correction(self, pairs: Pairs) -> np.ndarray:
        """(P,) a column of evidence. Calibration finds how much of it counts."""
        known, trace = self._at_floor(pairs)
        return -(known * self.overrated @ trace.T)[pairs.first, pairs.second]

    def limited(self, calibrated: np.ndarray, pairs: Pairs, strong_match: float) -> np.ndarray:
        """No more support than the rarity of the shared non-detects, with a strong match in all the other features."""
        known, trace = (each >= 0.5 for each in self._at_floor(pairs))
        supported = np.flatnonzero(calibrated > 0)
        shared = known[pairs.first[supported]] & trace[pairs.second[supported]]
        supported, shared = supported[shared.any(1)], shared[shared.any(1)].astype(float)
        alike = (shared @ ~self.undetected.T == 0).sum(1)
        rarity = np.log10((len(self.undetected) + 1) / (alike + 1))
        result = calibrated.copy()
        result[supported] = np.minimum(
            calibrated[supported], rarity + (1 - shared @ self.share) * max(strong_match, 0)
        )
        return result

    def _at_floor(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The share of each known set's objects, and of each trace set's, that are non-detects."""
        undetected = pairs.values[:, self.columns] <= self.floor
        return undetected[pairs.known].mean(1), undetected[pairs.trace].mean(1)
