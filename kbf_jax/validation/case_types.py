"""Types of case: how large the two sets are, and how they stand to each other. Each has its own calibration."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

APART, TOGETHER, UNSAID = "apart", "together", ""
"""The two sets share no session; they share one; or no sessions are named."""

VALIDATED_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20)
"""The set sizes that are calibrated. A set counts as the largest of them that it fills."""
USUAL_SIZES = (5, 5)


class Standing(NamedTuple):
    """How two sets were measured. A condition is empty where none is named."""

    known_condition: str = ""
    trace_condition: str = ""
    sessions: str = UNSAID

    @property
    def description(self) -> str:
        """Such as "in different sessions"; empty where nothing is named."""
        known, trace = self.known_condition, self.trace_condition
        conditions = f"under {known!r}" + f" and {trace!r}" * (known != trace) if known or trace else ""
        sessions = {APART: "in different sessions", TOGETHER: "in one session", UNSAID: ""}[self.sessions]
        return ", ".join(filter(None, [conditions, sessions]))


class CaseType(NamedTuple):
    """The sizes of the known and the trace set, and their standing."""

    standing: Standing
    sizes: tuple[int, int]

    def swapped(self) -> "CaseType":
        known, trace, sessions = self.standing
        return CaseType(Standing(trace, known, sessions), self.sizes[::-1])

    @property
    def is_upright(self) -> bool:
        """Of a type and its swapped twin, a symmetric method calibrates only the upright one."""
        known, trace, _ = self.standing
        return known < trace or (known == trace and self.sizes[0] >= self.sizes[1])

    @property
    def variance(self) -> float:
        """That of the difference between the sets' means, in units of one object's."""
        return 1 / self.sizes[0] + 1 / self.sizes[1]

    def nearest(self, among: Iterable["CaseType"]) -> "CaseType | None":
        """The most precise type of this standing whose sets are no larger than these."""
        known, trace = self.sizes
        fitting = [
            t for t in among if t.standing == self.standing and t.sizes[0] <= known and t.sizes[1] <= trace
        ]
        return min(fitting, key=lambda t: (t.variance, -t.sizes[0]), default=None)


def usual(types: Sequence[CaseType]) -> list[CaseType]:
    """The types by which a system is summed up: for each standing, that with sets of up to five objects."""
    wanted = (CaseType(standing, USUAL_SIZES) for standing in dict.fromkeys(each.standing for each in types))
    return [found for each in wanted if (found := each.nearest(types))]


def stand_ins(case: CaseType, among: Iterable[CaseType], symmetric: bool) -> list[tuple[CaseType, bool]]:
    """The validated types that stand for a case, each with whether the case's sets must swap places.

    There is at most one, unless the population names sessions and the case does not. Then it may be either,
    and both must have been validated.
    """
    among = list(among)
    swap = symmetric and not case.is_upright
    case = case.swapped() if swap else case
    named = any(t.standing.sessions != UNSAID for t in among)
    relations = (
        [UNSAID] if not named else [case.standing.sessions] if case.standing.sessions else [APART, TOGETHER]
    )
    found = [CaseType(case.standing._replace(sessions=s), case.sizes).nearest(among) for s in relations]
    return [] if None in found else [(each, swap) for each in found if each is not None]
