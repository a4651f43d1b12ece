"""One value from the factors of several blocks.

Blocks are not independent, so their factors are not multiplied. They are the members of one more calibration,
which is fitted on the same pseudo-cases as theirs. It never gives more than their product. A block that is given twice
counts once.
"""

from collections.abc import Sequence

import numpy as np

from kbf_jax.guards.look_alikes import COMMON
from kbf_jax.guards.reference_range import Limit, fading
from kbf_jax.system import ledger as steps
from kbf_jax.system.batches import alike
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.ledger import STEPS, Ledger

NOT_IN_BOTH = (
    "Too little was measured in both sets: their gaps and non-detects leave nothing to weigh. Measure the same "
    "features in both."
)
NO_SHARED_BLOCK = (
    "No block has enough measurements in both sets. Measure the same layers or techniques in both."
)
DIFFERING_BLOCK = (
    "The sets differ in one block more than true matches in the population do, so their agreement in the others "
    "cannot support a common source. Each block's own factor shows which."
)
INDEPENDENT = "Blocks together give no more than they would if they were independent."


def over_blocks(system: Fitted, by_block: Sequence[Ledger]) -> Ledger:
    """Pairs that have the same blocks, of the same types, are taken together."""
    if len(by_block) == 1:
        return by_block[0]
    result = Ledger.empty(len(by_block[0].basis), len(by_block), NO_SHARED_BLOCK)
    patterns = np.unique(np.column_stack([each.basis for each in by_block]), axis=0, return_inverse=True)[1]
    for pairs in alike(patterns.ravel()):
        own = [each.take(pairs) for each in by_block]
        counted = system.layout.standing_in([j for j, each in enumerate(own) if each.basis[0] >= 0])
        if counted:
            ledger = _jointly(system, own, counted) if len(counted) > 1 else _alone(own, *counted.values())
            result.put(pairs, _with_findings(ledger, system, own))
        for each in reversed(own if not counted else []):
            result.reasons[pairs, 0] = np.where(
                _is_lacking(each), result.reasons[pairs, 0], each.reasons[:, 0]
            )
    return result


def _is_lacking(block: Ledger) -> np.ndarray:
    return block.reasons[:, 0] == NOT_IN_BOTH


def _alone(by_block: Sequence[Ledger], j: int) -> Ledger:
    """A single block's own value is the case's."""
    contributions = np.zeros((len(by_block[j].basis), len(by_block) + 1))
    contributions[:, j] = by_block[j].calibrated
    return by_block[j]._replace(contributions=contributions)


def _jointly(system: Fitted, by_block: Sequence[Ledger], counted: dict[int, int]) -> Ledger:
    """`counted` has, for each distinct block that these pairs have, the block that stands for it."""
    layout, weighed = system.layout, [by_block[j] for j in counted.values()]
    case_type = max((system.type_of(each.basis[0]) for each in weighed), key=lambda each: each.variance)
    which = layout.subsets.index(subset := layout.subset(counted))
    calibration, uncertainty, tolerated = system.calibrations[case_type].joints[which]
    columns = [counted.get(original, original) for original in layout.columns(subset)]
    ledger = Ledger.empty(len(weighed[0].basis), len(by_block))
    ledger.basis[:], each_pair = system.basis_number(case_type, which), np.arange(len(ledger.basis))

    # (pairs, steps, columns) A block without a factor counts as 1. The joint value follows the blocks' own steps.
    values = np.nan_to_num(np.stack([by_block[j].values for j in columns], axis=2))
    moves, names = np.abs(np.diff(values, axis=1, prepend=0)), np.array(layout.all_names, object)[columns]
    for number, step in enumerate(STEPS[: STEPS.index(steps.INDEPENDENCE)]):
        most = moves[:, number].argmax(1)
        reason, measure, limit = (
            np.column_stack([getattr(by_block[j], table)[:, number] for j in columns])[each_pair, most]
            for table in ("reasons", "measures", "limits")
        )
        reason = steps.CALIBRATED if step == steps.CALIBRATION else "In " + names[most] + ": " + reason
        ledger.enter(step, calibration(values[:, number]), reason, measure, limit)
    ledger.raw[:], ledger.raw_error[:] = calibration.combination(values[:, -1]), 0
    ledger.contributions[:] = 0
    ledger.contributions[:, [*columns, -1]] = calibration.contributions(values[:, -1])

    own = values[:, -1, np.array(columns) < len(layout.names)]
    product, value = own.sum(1), ledger.reported.copy()
    ledger.calibrated[:] = np.clip(value, np.minimum(own, 0).sum(1), np.maximum(product, 0))
    none = np.isnan([each.reported for each in weighed]).all(0)
    reason = np.where(none, by_block[min(counted.values())].guard, INDEPENDENT)
    ledger.enter(steps.INDEPENDENCE, np.where(none, np.nan, ledger.calibrated), reason, product)
    ledger.hold_within_bounds(steps.JOINT_BOUNDS, calibration.map, uncertainty)
    ledger.exclusion[:] = np.max([each.exclusion for each in weighed], axis=0)

    # Sets that have look-alikes in every block may have the same ones in all.
    least = np.min([each.after(steps.BOUNDS) - each.after(steps.LOOK_ALIKES) for each in weighed], axis=0)
    ledger.hold_within(
        steps.JOINT_LOOK_ALIKES, [Limit(least, 0, COMMON, ceiling=calibration.map.upper - least)]
    )
    against = np.fmax.reduce([-each.calibrated for each in by_block])
    support = np.minimum(fading(against, tolerated), np.min([each.support for each in by_block], axis=0))
    ledger.hold_within(steps.DIFFERING_BLOCK, [Limit(against, tolerated, DIFFERING_BLOCK, support=support)])
    ledger.calibrated[none] = -against[none]
    return ledger


def _with_findings(ledger: Ledger, system: Fitted, by_block: Sequence[Ledger]) -> Ledger:
    """The sets are distinguishable if they are in any block. The notes say what happened in each."""
    named = list(zip(system.layout.names, by_block, strict=False))
    notes, places = np.full((2, len(ledger.basis)), "", object)
    for name, own in named:
        said = own.notes + np.where(np.isnan(own.reported) & ~_is_lacking(own), own.guard + " ", "")
        notes += np.where(said == "", "", f"In {name}: " + said)
        places += np.where(
            own.distinguishable, np.where(places == "", "", "; ") + (f"{name}: " + own.differs_at), ""
        )
    if lacking := [name for name, own in named if _is_lacking(own)[0]]:
        notes += f"Not weighed, since too little was measured in both sets: {', '.join(lacking)}. "
    return ledger._replace(
        notes=notes,
        distinguishable=places != "",
        difference=np.fmax.reduce([own.difference for _, own in named]),
        differs_at=places,
    )
