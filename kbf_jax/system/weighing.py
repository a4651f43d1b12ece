"""Weigh cases with a fitted system. Nothing here fits anything."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kbf_jax import progress
from kbf_jax.guards.rarity import COMMON, Excess, rival_count
from kbf_jax.objects import Objects
from kbf_jax.system.contents import Fitted, Reference, Validated
from kbf_jax.system.grid import Block, blocks, never_validated
from kbf_jax.system.look_alikes import LookAlikes
from kbf_jax.validation.case_types import stand_ins
from kbf_jax.validation.folds import Held
from kbf_jax.validation.interface import Pairs, Raw
from kbf_jax.validation.uncertainty import REACH

UNSAID_SESSIONS = (
    "The population names sessions, but the case does not say whether its sets shared one. Both ways were weighed, "
    "and the weaker result is given. Give both sets a session column."
)
TOO_MANY_HOLDERS = (
    "The sets stand in several of the population's sources at once, and no fit of the system lacks them all. Take "
    "those sources out of the population."
)


class Weighed(NamedTuple):
    """P pairs' log10 factors at each stage. What is not given is NaN."""

    raw: np.ndarray
    raw_error: np.ndarray
    contributions: np.ndarray  # (P, members + 1) they add up to the calibrated factor
    calibrated: np.ndarray
    lower: np.ndarray  # the bounds
    upper: np.ndarray
    reported: np.ndarray  # within the bounds, and after the guards
    low: np.ndarray  # its interval
    high: np.ndarray
    reason: np.ndarray  # why a guard lowered the value, or why there is none; otherwise empty
    basis: np.ndarray  # the position in `Fitted.validated` of the calibration that was used, or -1

    @classmethod
    def nothing(cls, pairs: int, members: int, reason: str) -> "Weighed":
        absent = {name: np.full(pairs, np.nan) for name in cls._fields}
        absent["contributions"] = np.full((pairs, members + 1), np.nan)
        return cls(**absent | {"reason": np.full(pairs, reason, object), "basis": np.full(pairs, -1)})


def blocks_of(system: Fitted, known: Objects, trace: Objects) -> Iterator[Block]:
    """The grid's blocks, in which `left_out` numbers folds."""
    return blocks(
        known, trace, system.screen, lambda holders: frozenset(system.folds.fold[list(holders)].tolist())
    )


def weigh(system: Fitted, known: Objects, trace: Objects, seed: int | None) -> tuple[Weighed, np.ndarray]:
    """The factors of every known set with every trace set, the trace set running fastest; and each pair's notes.

    Args:
        seed: for the method's own factor, which is a diagnostic. With None it is not computed.
    """
    system = system.with_scores(known.scores)
    total, done = len(known.sizes) * len(trace.sizes), 0
    result, notes = Weighed.nothing(total, len(system.members), ""), np.full(total, "", object)
    for block in blocks_of(system, known, trace):
        progress.report("Weighing the pairs", done, total)
        for column, part in zip(result, _weigh_block(system, block, seed), strict=True):
            column[block.place] = part
        notes[block.place], done = block.notes, done + len(block.place)
    return result, notes


def reference_for(system: Fitted, block: Block) -> tuple[Held, Reference] | None:
    """The fit on the most sources that has seen neither of the block's sets."""
    fits = [((), system.whole), *system.spares]
    return next(((held, reference) for held, reference in fits if block.left_out <= set(held)), None)


def _weigh_block(system: Fitted, block: Block, seed: int | None) -> Weighed:
    found, fit = (
        stand_ins(block.case_type, system.types, system.method.symmetric),
        reference_for(system, block),
    )
    if block.obstacle or not found or fit is None:
        reason = block.obstacle or (
            TOO_MANY_HOLDERS if found else never_validated(block.standing, system.types)
        )
        return Weighed.nothing(len(block.place), len(system.members), reason)
    held, reference = fit
    pairs = block.distinct.without_effects(reference.effects, block.standing)
    given = reference.seen(block.given.without_effects(reference.effects, block.standing))
    raw = None if seed is None else reference.fit.raw(given, seed)
    readings = []
    for case_type, swap in found:
        upright = (pairs.swapped() if swap else pairs)._replace(credit=case_type.sizes)
        # Sets of one size that are credited with two could take either part, so they take both.
        either_way = system.method.symmetric and block.case_type == block.case_type.swapped()
        ways = [upright]
        if either_way and case_type != case_type.swapped():
            ways.append(upright.swapped()._replace(credit=case_type.sizes))
        basis = system.position_of(case_type)
        readings.append(_weigh_pairs(system, basis, held, reference, ways, raw))
    return readings[0] if len(readings) == 1 else _weaker(*readings)


def _weigh_pairs(
    system: Fitted, basis: int, held: Held, reference: Reference, ways: list[Pairs], raw: Raw | None
) -> Weighed:
    """The steps of docs/calibration.md, in order."""
    validated, recipe, pairs = system.validated[basis], system.recipe, ways[0]
    calibration, uncertainty = validated.calibration, validated.uncertainty
    evidence = np.mean([reference.evidence(way) for way in ways], axis=0)
    calibrated = calibration(evidence)
    bounded = calibration.map.bounded(calibrated)
    ends = {side: uncertainty.bounded(calibrated, calibration.map, side) for side in (-1, 1)}

    known, trace = system.survey.locate(pairs)
    supported = ends[1] > 0
    check = _look_alikes(system, validated, held, reference)
    places = [(known.place, trace.place), (trace.place, known.place)]
    each = [check.of_pairs(way, *sides, supported) for way, sides in zip(ways, places, strict=False)]
    excess = Excess._make(np.mean(each, axis=0))
    rare_enough = excess.removed_from(bounded)

    measures = system.survey.measure(pairs, known, trace, supported)
    reported, reason = validated.limits.apply(rare_enough, measures, recipe)
    by_rarity = bounded - rare_enough
    reason[(by_rarity >= recipe.least_mentioned) & (by_rarity > rare_enough - reported)] = COMMON

    # Another population would move the factor, the look-alikes and the guards' limits.
    moved = [
        validated.limits.apply(
            excess.removed_from(end, -side * REACH), measures, recipe, harsher * REACH * recipe.limit_error
        )
        for side, end in ends.items()
        for harsher in (-1, 1)
    ]
    reach = np.array([reported, *(np.nan_to_num(verdict.log10_bf) for verdict in moved)])
    raw = raw or Raw(calibration.combination(evidence), np.zeros(len(evidence)))
    return Weighed(
        raw=raw.log10_bf,
        raw_error=raw.error,
        contributions=calibration.contributions(evidence),
        calibrated=calibrated,
        lower=np.full(len(evidence), calibration.map.lower),
        upper=np.full(len(evidence), calibration.map.upper),
        reported=reported,
        low=reach.min(0),
        high=reach.max(0),
        reason=reason,
        basis=np.full(len(evidence), basis),
    )


def _look_alikes(system: Fitted, validated: Validated, held: Held, reference: Reference) -> LookAlikes:
    rivals = validated.rivals.take(~system.folds.within(held)[validated.rivals.source])
    places = system.survey.geometry.places[rivals.source]
    most, reach = rival_count(len(places), system.method.costly, system.recipe), validated.reach
    return LookAlikes(
        reference, validated.calibration, system.population, rivals, places, reach, most, system.recipe
    )


def _weaker(one: Weighed, other: Weighed) -> Weighed:
    """Where it is not said whether two sets shared a session, the weaker reading; 1 if the two disagree."""
    first = np.isnan(one.reported) | (np.abs(one.reported) <= np.abs(other.reported))
    weaker = Weighed._make(np.where(first, a.T, b.T).T for a, b in zip(one, other, strict=True))
    return weaker._replace(
        reported=np.where(one.reported * other.reported < 0, 0, weaker.reported),
        reason=np.where(weaker.reason == "", UNSAID_SESSIONS, weaker.reason),
        low=np.minimum(one.low, other.low),
        high=np.maximum(one.high, other.high),
    )
