"""The ledger: for each pair, every step that could move its value, with the step's measure, limit and reason."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.reference_range import Limit
from kbf_jax.validation.calibration import BoundedMap
from kbf_jax.validation.uncertainty import Uncertainty

STEPS = (
    CALIBRATION := "calibration",
    GAPS := "gaps",
    BOUNDS := "bounds",
    LOOK_ALIKES := "look-alikes",
    TYPICALITY := "typicality",
    MISMATCH := "mismatch",
    SESSIONS := "sessions",
    INDEPENDENCE := "independence",
    JOINT_BOUNDS := "joint bounds",
    JOINT_LOOK_ALIKES := "joint look-alikes",
    DIFFERING_BLOCK := "differing block",
    TRACE_GROUPS := "trace groups",
    KNOWN_GROUPS := "known groups",
)
"""In their order. The value before the first is 0, and that after the last is reported."""

_GUARDING = np.isin(STEPS, [LOOK_ALIKES, TYPICALITY, MISMATCH, SESSIONS, JOINT_LOOK_ALIKES, DIFFERING_BLOCK])
_VISIBLE = 0.005  # a smaller move hardly ever changes the two figures of a printed factor

LOWER, UPPER = -1, 1
SUPPORT = float(np.log10(2))
"""A factor from 1/2 to 2 supports neither proposition."""

CALIBRATED = "What the members' evidence is worth on pseudo-cases of this type."
BOUNDED = "The pseudo-cases can justify nothing stronger."


class Ledger(NamedTuple):
    """Of P pairs. Values are log10 factors, and NaN where there is none."""

    values: np.ndarray  # (P, steps) after each step
    measures: np.ndarray  # (P, steps) where a step moved the value, what it measured
    limits: np.ndarray  # and the limit from which it acts
    reasons: np.ndarray  # and why, in the user's words

    raw: np.ndarray  # the method's own factor, a diagnostic
    raw_error: np.ndarray
    contributions: np.ndarray  # (P, members + 1) what each member and a constant add to the calibrated value
    calibrated: np.ndarray  # their sum, but for what gaps or groups take off it
    basis: np.ndarray  # the number of the calibration that was used, or -1
    lower: np.ndarray  # the bounds
    upper: np.ndarray
    bound: np.ndarray  # LOWER or UPPER where that bound holds the reported value back; otherwise 0
    interval: np.ndarray  # (P, 3) the low end, the value and the high end, as they were at the bounds
    support: np.ndarray  # the share of the upper bound that the mismatch check left
    exclusion: np.ndarray  # the share of the lower bound that the checks left

    distinguishable: np.ndarray  # the mismatch check's finding
    difference: np.ndarray
    differs_at: np.ndarray
    notes: np.ndarray  # sentences, each ending in a space

    @classmethod
    def empty(cls, pairs: int, members: int, reason: str = "") -> "Ledger":
        """Of pairs that have no factor, for that reason."""
        by_step = pairs, len(STEPS)
        reasons = np.full(by_step, "", object)
        reasons[:, 0] = reason
        return cls(
            **{name: np.full(pairs, np.nan) for name in cls._fields}
            | {name: np.full(by_step, np.nan, np.float32) for name in ("measures", "limits")}
            | {name: np.full(pairs, "", object) for name in ("differs_at", "notes")}
            | {
                "values": np.full(by_step, np.nan),
                "reasons": reasons,
                "distinguishable": np.zeros(pairs, bool),
                "contributions": np.full((pairs, members + 1), np.nan),
                "basis": np.full(pairs, -1),
                "bound": np.zeros(pairs, int),
                "interval": np.full((pairs, 3), np.nan),
                "support": np.ones(pairs),
                "exclusion": np.zeros(pairs),
            }
        )

    def take(self, pairs: np.ndarray | tuple[np.ndarray, ...]) -> "Ledger":
        return Ledger._make(column[pairs] for column in self)

    def put(self, pairs: np.ndarray, part: "Ledger") -> None:
        for column, own in zip(self, part, strict=True):
            column[pairs] = own

    @property
    def reported(self) -> np.ndarray:
        """(P,) the value after the steps that have been entered."""
        return self.values[:, -1]

    def after(self, step: str) -> np.ndarray:
        return self.values[:, STEPS.index(step)]

    def enter(
        self,
        step: str,
        after: np.ndarray,
        reason: np.ndarray | str,
        measure: np.ndarray | float = np.nan,
        limit: np.ndarray | float = np.nan,
    ) -> None:
        """The only way in which a value moves. Of several entries for one step, the last that moved it stands."""
        column = STEPS.index(step)
        moved = np.flatnonzero((after != self.reported) & ~(np.isnan(after) & np.isnan(self.reported)))
        self.values[moved, column:] = after[moved, None]
        for table, entry in ((self.reasons, reason), (self.measures, measure), (self.limits, limit)):
            table[moved, column] = entry[moved] if isinstance(entry, np.ndarray) else entry

    def hold_within_bounds(self, step: str, final: BoundedMap, uncertainty: Uncertainty) -> None:
        value, lower, upper = self.reported.copy(), final.lower, final.upper
        low, high = (uncertainty.bounded(value, final, side) for side in (-1, 1))
        self.enter(step, np.clip(value, lower, upper), BOUNDED, value, np.where(value > 0, upper, lower))
        self.lower[:], self.upper[:], self.interval[:] = (
            lower,
            upper,
            np.column_stack([low, self.reported, high]),
        )
        self.bound[:] = np.select([value <= lower, value >= upper], [LOWER, UPPER], 0)

    def hold_within(self, step: str, limits: Iterable[Limit]) -> None:
        """Bring the values toward 1 as far as each limit asks. Where no share of a bound is left, there is none."""
        for each in limits:
            value = self.reported.copy()
            ceiling = np.minimum(each.support * self.upper, np.maximum(each.ceiling, 0))
            untrusted = ((each.support == 0) & (value >= 0)) | ((each.exclusion == 0) & (value <= 0))
            after = np.where(untrusted, np.nan, np.clip(value, each.exclusion * self.lower, ceiling))
            self.enter(step, after, each.reason, each.measure, each.limit)
            self.bound[~(np.abs(after - value) < _VISIBLE)] = 0
            np.minimum(self.exclusion, each.exclusion, out=self.exclusion)
            if step == MISMATCH:
                np.minimum(self.support, each.support, out=self.support)

    @property
    def before(self) -> np.ndarray:
        """(P, steps) the value before each step."""
        return np.column_stack([np.zeros(len(self.values)), self.values[:, :-1]])

    @property
    def guard(self) -> np.ndarray:
        """(P,) why there is no factor, or else the reason of the check that moved it most; otherwise empty."""
        moves = np.where(np.isnan(self.values), np.inf, _GUARDING * np.abs(self.values - self.before))
        each, step = np.arange(len(moves)), np.nan_to_num(moves).argmax(1)
        return np.where(moves[each, step] >= _VISIBLE, self.reasons[each, step], "")

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the reported value's interval. It allows for half of what moved the value after the bounds, and
        for half as much again; but those steps reverse nothing.
        """
        (low, bounded, high), value = np.nan_to_num(self.interval.T), self.reported
        doubt = np.abs(value - bounded) / 2
        return (
            np.maximum(value + low - bounded - doubt, np.minimum(np.minimum(low, value), 0)),
            np.minimum(value + high - bounded + doubt, np.maximum(np.maximum(high, value), 0)),
        )
