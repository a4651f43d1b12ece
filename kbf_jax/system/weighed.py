"""The factors of some pairs at each stage of their weighing."""

from typing import NamedTuple

import numpy as np

LOWER, UPPER = -1, 1
SUPPORT = float(np.log10(2))
"""A factor from 1/2 to 2 supports neither proposition."""


class Weighed(NamedTuple):
    """P pairs' log10 factors. What is not given is NaN."""

    raw: np.ndarray
    raw_error: np.ndarray
    contributions: (
        np.ndarray
    )  # (P, members + 1) what each member, and a constant, add to the calibrated factor
    calibrated: np.ndarray  # their sum, but for what gaps or groups take off it
    lower: np.ndarray  # the bounds
    upper: np.ndarray
    reported: np.ndarray  # within the bounds, and after the guards
    low: np.ndarray  # its interval
    high: np.ndarray
    excess: np.ndarray  # what the check of rarity would take from support
    unlike: np.ndarray  # as in `Verdict`
    bound: np.ndarray  # LOWER or UPPER where that bound holds the reported value back; otherwise 0
    basis: np.ndarray  # the position in `validated` of the calibration that was used, or -1
    reason: np.ndarray  # why a guard lowered the value, or why there is none; otherwise empty
    notes: np.ndarray  # sentences, each ending in a space

    @classmethod
    def nothing(cls, pairs: int, members: int, reason: str) -> "Weighed":
        return cls(
            **{name: np.full(pairs, np.nan) for name in cls._fields}
            | {
                "contributions": np.full((pairs, members + 1), np.nan),
                "bound": np.zeros(pairs, int),
                "basis": np.full(pairs, -1),
                "reason": np.full(pairs, reason, object),
                "notes": np.full(pairs, "", object),
            }
        )

    def take(self, pairs: np.ndarray) -> "Weighed":
        return Weighed._make(column[pairs] for column in self)

    def put(self, pairs: np.ndarray, part: "Weighed") -> None:
        for column, own in zip(self, part, strict=True):
            column[pairs] = own


def bound_reached(reported: np.ndarray, lower: float, upper: float) -> np.ndarray:
    return np.select([reported <= lower, reported >= upper], [LOWER, UPPER], 0)
