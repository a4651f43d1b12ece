"""Weigh sets, each of one source, in one block. Nothing here fits anything."""

from typing import NamedTuple

import numpy as np

from kbf_jax import progress
from kbf_jax.batching import in_threads
from kbf_jax.guards.rarity import COMMON, Excess, rival_count
from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import Completed
from kbf_jax.system.contents import FittedBlock, Reference, Validated
from kbf_jax.system.filling import filled, less_lost_share, notes_on
from kbf_jax.system.grid import Tile, never_validated, tiles
from kbf_jax.system.look_alikes import LookAlikes
from kbf_jax.system.weighed import Weighed, bound_reached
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


class Manner(NamedTuple):
    """How sets are to be weighed."""

    seed: int | None = None  # for the method's own factor, a diagnostic. With None it is not computed
    held: Held = ()  # folds that are left out for every pair; by default, those that hold a pair's sets
    for_ranking: bool = False  # whether the known sets will be ranked against each other


def weigh_block(block: FittedBlock, known: Objects, trace: Objects, manner: Manner) -> Weighed:
    """The factors of every known set with every trace set, the trace set running fastest."""

    def left_out(holders: frozenset[int]) -> frozenset[int]:
        return frozenset(manner.held or [int(block.folds.fold[source]) for source in holders])

    sides = block.gaps.completed(known), block.gaps.completed(trace)
    of_known, of_trace = notes_on(sides[0], "known"), notes_on(sides[1], "trace")

    def weigh_parts(whole: Tile) -> list[tuple[np.ndarray, Weighed]]:
        parts = []
        for tile, lost_share in filled(whole, *sides, block.gaps):
            notes = tile.notes
            if lost_share.any():
                notes = notes + of_known[tile.place // len(of_trace)] + of_trace[tile.place % len(of_trace)]
            weighed = _weigh_tile(block, tile, lost_share, manner.seed)
            parts.append((tile.place, weighed._replace(notes=notes)))
        return parts

    total, done = len(of_known) * len(of_trace), 0
    result = Weighed.nothing(total, len(block.members), "")
    every = list(tiles(*sides, block.screen, left_out))
    for parts in map(weigh_parts, every) if block.method.needs_jax else in_threads(weigh_parts, every):
        for place, weighed in parts:
            result.put(place, weighed)
            done += len(place)
        progress.report("Weighing the pairs", done, total)
    if manner.for_ranking:
        _level_with_outside_sources(result, block, every, *sides)
    return result


def reference_for(block: FittedBlock, tile: Tile) -> tuple[Held, Reference] | None:
    """The fit on the most sources that has seen neither of the tile's sets."""
    fits = [((), block.whole), *block.spares]
    return next(((held, reference) for held, reference in fits if tile.left_out <= set(held)), None)


def _weigh_tile(block: FittedBlock, tile: Tile, lost_share: np.ndarray, seed: int | None) -> Weighed:
    found = stand_ins(tile.case_type, block.types, block.method.symmetric)
    fit = reference_for(block, tile)
    if tile.obstacle or not found or fit is None:
        reason = tile.obstacle or (TOO_MANY_HOLDERS if found else never_validated(tile.standing, block.types))
        return Weighed.nothing(len(tile.place), len(block.members), reason)
    held, reference = fit
    pairs = tile.distinct.without_effects(reference.effects, tile.standing)
    given = reference.seen(tile.given.without_effects(reference.effects, tile.standing))
    raw = None if seed is None else reference.fit.raw(given, seed)
    readings = []
    for case_type, swap in found:
        upright = (pairs.swapped() if swap else pairs)._replace(credit=case_type.sizes)
        # Sets of one size that are credited with two could take either part, so they take both.
        either_way = block.method.symmetric and tile.case_type == tile.case_type.swapped()
        ways = [upright]
        if either_way and case_type != case_type.swapped():
            ways.append(upright.swapped()._replace(credit=case_type.sizes))
        basis = block.position_of(case_type)
        readings.append(_weigh_pairs(block, basis, held, reference, ways, lost_share, raw))
    return readings[0] if len(readings) == 1 else _weaker(*readings)


def _level_with_outside_sources(
    result: Weighed, block: FittedBlock, every: list[Tile], known: Completed, trace: Completed
) -> None:
    """Keep a source of the population from outranking a better one from outside it.

    A trace looks rarer to a fit that lacks its nearest source, and outside sources are weighed by the whole fit. So
    where the whole fit prefers an outside source, the population's source gets the whole fit's value too.
    """
    traces = len(trace.bounds)
    best_outside = np.zeros(traces)
    for tile in (each for each in every if not each.left_out):
        np.fmax.at(best_outside, tile.place % traces, result.calibrated[tile.place])
    for whole in (each for each in every if each.left_out):
        rivalled = (result.reported[whole.place] > 0) & (best_outside[whole.place % traces] > 0)
        for tile, lost_share in (
            filled(whole.take(rivalled), known, trace, block.gaps) if rivalled.any() else ()
        ):
            own = _weigh_tile(block, tile._replace(left_out=frozenset()), lost_share, None)
            to_beat = np.minimum(best_outside[tile.place % traces], result.calibrated[tile.place])
            lowered = (own.reported >= 0) & (own.calibrated < to_beat)
            result.put(tile.place[lowered], own._replace(notes=result.notes[tile.place]).take(lowered))


def _weigh_pairs(
    block: FittedBlock,
    basis: int,
    held: Held,
    reference: Reference,
    ways: list[Pairs],
    lost_share: np.ndarray,
    raw: Raw | None,
) -> Weighed:
    """The steps of docs/calibration.md, in order."""
    validated, recipe, pairs = block.validated[basis], block.recipe, ways[0]
    calibration, uncertainty = validated.calibration, validated.uncertainty
    evidence = np.mean([reference.evidence(way) for way in ways], axis=0)
    calibrated = less_lost_share(calibration(evidence), lost_share, validated.strong_match)
    if reference.non_detects is not None:
        calibrated = reference.non_detects.limited(calibrated, pairs, validated.strong_match)
    bounded = calibration.map.bounded(calibrated)
    ends = {side: uncertainty.bounded(calibrated, calibration.map, side) for side in (-1, 1)}

    known, trace = block.survey.locate(pairs)
    supported = ends[1] > 0
    check = _look_alikes(block, validated, held, reference)
    places = [(known.place, trace.place), (trace.place, known.place)]
    each = [check.of_pairs(way, *sides, supported) for way, sides in zip(ways, places, strict=False)]
    excess = Excess._make(np.mean(each, axis=0))
    rare_enough = excess.removed_from(bounded)

    measures = block.survey.measure(pairs, known, trace, supported)
    verdict = validated.limits.apply(rare_enough, measures, recipe)
    if block.shifts is not None:
        verdict = block.shifts.applied(verdict, known, trace, pairs, recipe)
    reported, reason, unlike = verdict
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
    reach = np.array([reported, *(np.nan_to_num(each.log10_bf) for each in moved)])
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
        excess=excess.size,
        unlike=unlike,
        bound=bound_reached(reported, calibration.map.lower, calibration.map.upper),
        basis=np.full(len(evidence), basis),
        reason=reason,
        notes=np.full(len(evidence), "", object),
    )


def _look_alikes(block: FittedBlock, validated: Validated, held: Held, reference: Reference) -> LookAlikes:
    rivals = validated.rivals.take(~block.folds.within(held)[validated.rivals.source])
    places = block.survey.geometry.places[rivals.source]
    most, reach = rival_count(len(places), block.method.costly, block.recipe), validated.reach
    return LookAlikes(
        reference, validated.calibration, block.population, rivals, places, reach, most, block.recipe
    )


def _weaker(one: Weighed, other: Weighed) -> Weighed:
    """Where it is not said whether two sets shared a session, the weaker reading; 1 if the two disagree."""
    first = np.isnan(one.reported) | (np.abs(one.reported) <= np.abs(other.reported))
    weaker = Weighed._make(np.where(first, a.T, b.T).T for a, b in zip(one, other, strict=True))
    opposed = one.reported * other.reported < 0
    return weaker._replace(
        reported=np.where(opposed, 0, weaker.reported),
        bound=np.where(opposed, 0, weaker.bound),
        reason=np.where(weaker.reason == "", UNSAID_SESSIONS, weaker.reason),
        low=np.minimum(one.low, other.low),
        high=np.maximum(one.high, other.high),
    )
