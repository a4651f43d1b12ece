"""One value from the factors of several blocks.

Blocks are not independent, so their factors are not multiplied. They are the members of one more calibration,
which is fitted on the same pseudo-cases as theirs. A block that is given twice counts once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.guards import differing_block
from kbf_jax.guards.rarity import COMMON
from kbf_jax.recipe import Recipe
from kbf_jax.system.line_ups import LineUp, Roster
from kbf_jax.system.validating import HeldOut, Judged
from kbf_jax.validation.calibration import Calibration, calibrate
from kbf_jax.validation.case_types import CaseType
from kbf_jax.validation.folds import Folds
from kbf_jax.validation.performance import Performance
from kbf_jax.validation.pseudo_cases import PseudoCases
from kbf_jax.validation.trials import Trials
from kbf_jax.validation.uncertainty import Uncertainty


class Entries(NamedTuple):
    """What the blocks say of P pairs."""

    evidence: np.ndarray  # (P, blocks) reported factors; 0 where a block has none, or is not counted
    against: np.ndarray  # (P,) how far the worst block points to different sources, before its bounds
    unlike: np.ndarray  # (P,) the most that a difference in one block took from that block's support
    excess: np.ndarray  # (P,) the least that look-alikes took from a block

    @classmethod
    def of(cls, each: Sequence[Judged], counted: np.ndarray) -> "Entries":
        """`counted` is (P, blocks). A block that was weighed but is not counted can still differ."""
        calibrated, reported, excess, unlike = np.transpose(each, (1, 2, 0))
        return cls(
            evidence=np.nan_to_num(reported) * counted,
            against=np.fmax.reduce(-calibrated, axis=1),
            unlike=np.fmax.reduce(unlike, axis=1),
            excess=np.where(counted, excess, np.inf).min(1),
        )

    def guarded(
        self, bounded: np.ndarray, upper: np.ndarray | float, tolerated: float, recipe: Recipe
    ) -> tuple[np.ndarray, np.ndarray]:
        """What is left of bounded joint factors, and the reason.

        Sets that have look-alikes in every block may have the same ones in all, so the upper bound falls by that.
        """
        rare_enough = np.minimum(bounded, np.maximum(upper - self.excess, 0))
        doubt = np.maximum(differing_block.doubt(self.against, tolerated, recipe), self.unlike) * (
            bounded > 0
        )
        reported = rare_enough * (1 - doubt)
        reason = np.full(len(bounded), "", object)
        reason[bounded - rare_enough >= recipe.least_mentioned] = COMMON
        reason[(rare_enough - reported >= recipe.least_mentioned) | (doubt == 1)] = (
            differing_block.DIFFERING_BLOCK
        )
        return np.where(doubt < 1, reported, np.nan), reason


@dataclass(frozen=True, eq=False)
class Joint:
    """All that was learnt from the pseudo-cases of one type, given one line-up of blocks."""

    case_type: CaseType
    line_up: LineUp
    calibration: Calibration
    uncertainty: Uncertainty
    tolerated: float  # as in `differing_block`
    performance: Performance  # held out


def validate_joints(
    blocks: Sequence[HeldOut], roster: Roster, cases: PseudoCases, folds: Folds, recipe: Recipe
) -> list[Joint]:
    """One for each line-up. The blocks have scored the same trials, each without the trial's own sources."""
    if not (line_ups := roster.line_ups()):
        return []
    every = blocks[0].every._replace(corrections=0)
    calibrated, bounded = np.transpose([own.cross_fitted.held_out(own.every) for own in blocks], (1, 2, 0))
    given = [roster.drawn(each, len(cases.known))[every.case] for each in line_ups]
    thinnings = [
        every._replace(evidence=calibrated * present).thinning(recipe.kept_cases) for present in given
    ]
    # The guards are costly, so they judge only the trials that some line-up keeps.
    kept = np.unique(np.concatenate([rows for rows, _ in thinnings]))
    judged = np.array([own.judged(own.every.take(kept)) for own in blocks])

    joints = []
    for line_up, present, (rows, weights) in zip(line_ups, given, thinnings, strict=True):
        own = np.where(present[rows].T[:, None], judged[:, :, kept.searchsorted(rows)], np.nan)
        entries = Entries.of([Judged._make(block) for block in own], present[rows])
        columns = roster.columns(line_up)
        trials = every.take(rows)._replace(evidence=entries.evidence[:, columns], weights=weights)
        whole = every._replace(evidence=(bounded * present)[:, columns])
        joints.append(
            _validate(blocks[0].validated.case_type, line_up, entries, trials, whole, cases, folds, recipe)
        )
    return joints


def _validate(
    case_type: CaseType,
    line_up: LineUp,
    entries: Entries,
    trials: Trials,
    every: Trials,
    cases: PseudoCases,
    folds: Folds,
    recipe: Recipe,
) -> Joint:
    cross_fitted, same = calibrate(trials, folds, folds.couples, recipe), trials.truth.same
    calibrated, bounded = cross_fitted.held_out(trials)
    tolerated = differing_block.tolerance(entries.against[same], trials.weights[same], recipe)
    upper = np.array([each.map.upper for each in cross_fitted.without])
    reported, _ = entries.guarded(bounded, upper[trials.couple], tolerated, recipe)
    return Joint(
        case_type=case_type,
        line_up=line_up,
        calibration=cross_fitted.calibration,
        uncertainty=Uncertainty.of(every, trials, cross_fitted, recipe),
        tolerated=tolerated,
        performance=Performance.of(
            reported, calibrated, trials.truth, trials.weights, cases.truth, recipe.resamples
        ),
    )
