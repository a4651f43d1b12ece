"""The one way from two sets to their factor. Cases, validation and rehearsals all take it, and nothing here fits.

    1. Preparation   conditions are removed; objects are grouped; gaps are filled; copies count once
    2. Evidence      what the model's members say
    3. Calibration   what that is worth on pseudo-cases of this type, and within which bounds
    4. Checks        look-alikes, typicality, mismatch
    5. Combination   over blocks, and over groups

models/weighing.py has the same steps for one pair, as their equations read.
"""

from typing import NamedTuple

import numpy as np

from kbf_jax import progress
from kbf_jax.batching import in_threads
from kbf_jax.guards.look_alikes import LookAlikes
from kbf_jax.objects import Objects
from kbf_jax.system import ledger as steps
from kbf_jax.system.batches import Batch, batches, every_pair, never_validated
from kbf_jax.system.fitted import Fitted, FittedBlock
from kbf_jax.system.imputation import IMPUTED, Imputed, imputed
from kbf_jax.system.ledger import Ledger
from kbf_jax.system.over_blocks import NOT_IN_BOTH, over_blocks
from kbf_jax.system.over_groups import GroupPairs, Outcome, over_groups
from kbf_jax.system.preparation import BlockSets, prepared
from kbf_jax.validation.case_types import CaseType, stand_ins
from kbf_jax.validation.folds import Held
from kbf_jax.validation.interface import Raw

UNSAID_SESSIONS = (
    "The population names sessions, but the case does not say that its sets shared one, or that they shared none. "
    "Both ways were weighed. "
)
WEAKER_IN_ONE_SESSION = "The result is weaker for sets that share a session, as these do in part or may do."
TOO_MANY_HOLDERS = (
    "The sets stand in several of the population's sources at once, and no fit of the system lacks them all. Take "
    "those sources out of the population."
)


def weigh(
    system: Fitted,
    known: Objects,
    trace: Objects,
    pairs: tuple[np.ndarray, np.ndarray] | None = None,
    seed: int | None = None,
) -> Outcome:
    """The ledger of each pair of a known and a trace set. A pair's value depends on no other pair.

    Args:
        pairs: the numbers of their sets. By default every known set with every trace set, the trace running fastest.
        seed: for the method's own factor, a diagnostic. With None it is not computed.
    """
    pairs, system = pairs or every_pair(known, trace), system.with_scores(known.scores)
    (known_groups, known_blocks), (trace_groups, trace_blocks) = (
        prepared(system, known, "known"),
        prepared(system, trace, "trace"),
    )
    groups = GroupPairs.of(known_groups, trace_groups, *pairs)
    by_block = [
        _weigh_block(_Block(system, number, seed), *sides, groups)
        for number, sides in enumerate(zip(known_blocks, trace_blocks, strict=True))
    ]
    return over_groups(groups, by_block, over_blocks(system, by_block))


class _Block(NamedTuple):
    """One block of a system, and how it is asked."""

    system: Fitted
    number: int
    seed: int | None

    @property
    def fitted(self) -> FittedBlock:
        return self.system.blocks[self.number]

    def folds_of(self, sources: frozenset[int]) -> frozenset[int]:
        return frozenset(self.system.folds.fold[list(sources)].tolist())

    def stand_ins(self, batch: Batch) -> list[tuple[CaseType, bool]]:
        return stand_ins(batch.case_type, self.system.types, self.system.symmetric)

    def nothing(self, pairs: int, reason: str) -> Ledger:
        return Ledger.empty(pairs, len(self.fitted.members), reason)


def _weigh_block(
    block: _Block, known: BlockSets | None, trace: BlockSets | None, groups: GroupPairs
) -> Ledger:
    result = block.nothing(len(groups.first), NOT_IN_BOTH)
    if known is None or trace is None:
        return result
    numbers = np.array([known.number[groups.first], trace.number[groups.second]])
    in_both = np.flatnonzero((numbers >= 0).all(0))
    numbers = numbers[:, in_both]
    every = list(
        batches(known.screened, trace.screened, tuple(numbers), block.fitted.screen.copies, block.folds_of)
    )
    # A system that was fitted for one run calibrates each type now, and not in several threads at once.
    for case_type, _ in (found for batch in every if not batch.obstacle for found in block.stand_ins(batch)):
        block.system.calibrations[case_type]

    def in_parts(batch: Batch) -> list[tuple[np.ndarray, Ledger]]:
        parts = imputed(batch, known.completed, trace.completed, numbers[:, batch.place], block.fitted.gaps)
        return [(part.batch.place, _weigh_batch(block, part)) for part in parts]

    done = 0
    for parts in map(in_parts, every) if block.fitted.method.needs_jax else in_threads(in_parts, every):
        for place, ledger in parts:
            result.put(in_both[place], ledger)
            done += len(place)
        if not block.system.held_out:
            progress.report("Weighing the pairs", done, len(in_both))
    return result


def _weigh_batch(block: _Block, part: Imputed) -> Ledger:
    """By the fit on the most sources that has seen neither set."""
    batch, fits = part.batch, block.fitted.fits
    found, held = block.stand_ins(batch), next((each for each in fits if batch.left_out <= set(each)), None)
    if batch.obstacle or not found or held is None:
        reason = batch.obstacle or (
            TOO_MANY_HOLDERS if found else never_validated(batch.standing, block.system.types)
        )
        return block.nothing(len(batch.place), reason)
    raw = None if block.seed is None else fits[held].fit.raw(fits[held].narrowed(batch.given), block.seed)
    ledger, *in_one_session = (_weigh_as(*each, block, held, part, raw) for each in found)
    ledger.notes[:] = batch.notes + UNSAID_SESSIONS * len(in_one_session)
    for other in in_one_session:
        _allow_for_one_session(ledger, other.reported, batch.shared_sessions)
    # With every feature open, only a value beyond the other set's limit says anything.
    if (
        unmeasured := np.flatnonzero((part.kept_share(block.fitted.gaps) < 1e-9) & (ledger.calibrated >= 0))
    ).size:
        ledger.put(unmeasured, block.nothing(len(unmeasured), NOT_IN_BOTH))
    return ledger


def _weigh_as(
    case_type: CaseType, swap: bool, block: _Block, held: Held, part: Imputed, raw: Raw | None
) -> Ledger:
    """Stages 2 to 4, for pairs that count as one type of case."""
    system, fitted, recipe, batch = block.system, block.fitted, block.system.recipe, part.batch
    fit, (splits, joints, calibrations) = fitted.fits[held], system.calibrations[case_type]
    calibration, uncertainty, typicality, mismatch, reach = calibrations[block.number]
    pairs, final = (
        (batch.distinct.swapped() if swap else batch.distinct)._replace(credit=case_type.sizes),
        calibration.map,
    )
    ledger = block.nothing(len(batch.place), "")
    ledger.basis[:], ledger.exclusion[:] = system.basis_number(case_type, len(joints) + block.number), 1

    evidence = fit.evidence(pairs)
    if system.symmetric and batch.case_type == batch.case_type.swapped() and case_type != case_type.swapped():
        # Sets of one size that are credited with two could take either part, so they take both.
        evidence = (evidence + fit.evidence(pairs.swapped()._replace(credit=case_type.sizes))) / 2
    ledger.raw[:], ledger.raw_error[:] = raw or (calibration.combination(evidence), 0)

    ledger.contributions[:] = calibration.contributions(evidence)
    ledger.enter(steps.CALIBRATION, calibration(evidence), steps.CALIBRATED)
    ledger.calibrated[:] = part.limited(ledger.reported, pairs, fitted.gaps, fit.non_detects)
    ledger.enter(steps.GAPS, ledger.calibrated, IMPUTED, part.kept_share(fitted.gaps), 1)
    ledger.hold_within_bounds(steps.BOUNDS, final, uncertainty)

    located = fitted.geometry.located(pairs)
    rivals = splits.take(~system.folds.within(held)[splits.source])
    among_those_seen = np.cumsum(~system.folds.within(system.held_out)) - 1
    look_alikes = LookAlikes(
        lambda own: final.bounded(calibration(fit.evidence(own))),
        fitted.method,
        fitted.population.values,
        rivals,
        fitted.geometry.sources[among_those_seen[rivals.source]],
        reach,
    )
    roles = ("trace", "known") if swap else ("known", "trace")
    ledger.hold_within(steps.LOOK_ALIKES, [look_alikes.limit(located, ledger.reported, recipe)])
    ledger.hold_within(steps.TYPICALITY, typicality.limits(located, roles, final.upper, recipe))
    limits, finding = mismatch.limits(located, ledger.reported < 0, recipe)
    ledger.hold_within(steps.MISMATCH, limits)
    ledger.distinguishable[:], ledger.difference[:], ledger.differs_at[:] = finding
    return ledger


def _allow_for_one_session(apart: Ledger, together: np.ndarray, share: np.ndarray) -> None:
    """As far as the sets share a session, the value moves to the weaker of the two, or to 1 if they disagree."""
    value, other = apart.reported.copy(), np.nan_to_num(together)
    weaker = np.clip(value, np.minimum(other, 0), np.maximum(other, 0))
    after = np.where(np.isnan(together) & (share == 1), np.nan, value + share * (weaker - value))
    apart.enter(steps.SESSIONS, after, WEAKER_IN_ONE_SESSION, share, 0)
    apart.bound[after != value] = 0
