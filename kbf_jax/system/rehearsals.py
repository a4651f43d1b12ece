"""Weigh pseudo-cases of the harder kinds, which the calibration does not see: mixed sets, gaps, and a search.

Each is made from the sources of one couple of folds, and weighed by the system that has not seen them.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.schema import FEATURES
from kbf_jax.system.fitted import Fitted, Rehearsal
from kbf_jax.system.ranking import Ranking
from kbf_jax.system.weighing import weigh
from kbf_jax.validation.metrics import cross_entropy
from kbf_jax.validation.pseudo_cases import sets_of

KINDS = (
    MIXED_TRACE := "mixed trace",
    ODD_KNOWN := "odd known",
    GAPS := "gaps",
    OTHER_LIMITS := "other limits",
    SEARCH := "search",
)

# What is rehearsed. These describe the trials, and change no factor.
_MIXED_SOURCES, _LACKING, _CENSORED, _CENSORED_QUANTILE, _PRIOR = 3, 1 / 5, 1 / 3, 1 / 4, 0.5
_COSTLY_SHARE = 0.15  # of the sources that are rehearsed, for a model that takes long over each pair
_DESCRIPTIONS = {
    MIXED_TRACE: f"a trace that mixes {_MIXED_SOURCES} sources",
    ODD_KNOWN: "a known set that holds one object of another source",
    GAPS: "a trace that lacks a fifth of the features",
    OTHER_LIMITS: "a trace with limits at the population's lower quartile, in a third of the features",
    SEARCH: "a database that lacks the true source half of the time",
}

Sets = tuple[Objects, Objects, np.ndarray]
"""Known sets, trace sets, and for each pair of them whether they share a source."""


def rehearse(held_out: Sequence[Fitted], kind: str) -> Rehearsal | None:
    """None if the population cannot supply such cases."""
    plain = [(system, *sets) for system in held_out if (sets := _plain_sets(system, len(held_out)))]
    if not plain:
        return None
    if kind == SEARCH:
        return Rehearsal(kind, _DESCRIPTIONS[kind], _search(plain))
    if (kind == ODD_KNOWN and held_out[0].types[0].sizes[0] < 2) or (
        kind in (GAPS, OTHER_LIMITS) and len(_separate_features(held_out[0])) < 2
    ):
        return None
    make = {MIXED_TRACE: _mixed_trace, ODD_KNOWN: _odd_known, GAPS: _with_gaps, OTHER_LIMITS: _with_limits}[
        kind
    ]
    reported, same = [], []
    for system, known, trace in plain:
        known, trace, truth = make(system, known, trace)
        reported.append(weigh(system, known, trace).sets.reported)
        same.append(truth.ravel())
    return Rehearsal(kind, _DESCRIPTIONS[kind], _figures(np.concatenate(reported), np.concatenate(same)))


def _plain_sets(system: Fitted, systems: int) -> tuple[Objects, Objects] | None:
    """A known and a trace set of the usual type, from some of the sources that the system has not seen."""
    splits, share = (
        system.calibrations[system.types[0]].splits,
        _COSTLY_SHARE if system.blocks[0].method.costly else 1,
    )
    unseen = np.flatnonzero(system.folds.within(system.held_out)[splits.source])
    # The sources are in the order of their values, and neighbours in that order would be too alike.
    own = splits.take(
        np.random.default_rng(0).permutation(unseen)[
            : ceil(system.recipe.rehearsed_sources * share / systems)
        ]
    )
    if len(own.source) <= _MIXED_SOURCES:
        return None
    return sets_of(system.population, own.known), sets_of(system.population, own.trace)


def _separate_features(system: Fitted) -> np.ndarray:
    """The columns that may be lacking. A kernel of the user's would take too long over pairs with gaps."""
    each = [
        np.full(
            block.population.values.shape[1], block.population.kind == FEATURES and not block.method.needs_jax
        )
        for block in system.own_blocks
    ]
    return np.flatnonzero(np.concatenate(each))


def _mixed_trace(system: Fitted, known: Objects, trace: Objects) -> Sets:
    """Each trace is that of a source together with those of the next ones."""
    count = len(trace.sizes)
    sources = (np.arange(count)[:, None] + np.arange(_MIXED_SOURCES)) % count
    mixed = sets_of(trace, np.array(trace.rows)[sources].reshape(count, -1))
    return known, mixed, (np.arange(count)[:, None, None] == sources).any(2)


def _odd_known(system: Fitted, known: Objects, trace: Objects) -> Sets:
    """The stray is from a source that has no trace."""
    rows = np.array([np.append(own, known.rows[0][:1]) for own in known.rows[1:]])
    return sets_of(known, rows), trace.take(trace.source > 0), np.eye(len(rows), dtype=bool)


def _with_gaps(system: Fitted, known: Objects, trace: Objects) -> Sets:
    lacking = _some_features(trace, _separate_features(system), _LACKING)
    limits = None if trace.limits is None else np.where(lacking, np.nan, trace.limits)
    trace = replace(trace, values=np.where(lacking, np.nan, trace.values), limits=limits)
    return known, trace, np.eye(len(trace.sizes), dtype=bool)


def _with_limits(system: Fitted, known: Objects, trace: Objects) -> Sets:
    limits = np.quantile(
        np.hstack([own.population.values for own in system.own_blocks]), _CENSORED_QUANTILE, axis=0
    )
    below = _some_features(trace, _separate_features(system), _CENSORED) & (trace.values < limits)
    limits = np.where(below, limits, np.nan if trace.limits is None else trace.limits)
    trace = replace(trace, values=np.where(below, np.nan, trace.values), limits=limits)
    return known, trace, np.eye(len(trace.sizes), dtype=bool)


def _some_features(sets: Objects, features: np.ndarray, share: float) -> np.ndarray:
    """(n, p) a mask that picks, for each set, a random share of the features."""
    drawn = np.random.default_rng(0).permuted(np.tile(features, (len(sets.sizes), 1)), axis=1)
    chosen = np.zeros((len(drawn), sets.values.shape[1]), bool)
    np.put_along_axis(chosen, drawn[:, : ceil(share * len(features))], True, axis=1)
    return chosen[sets.source]


def _figures(reported: np.ndarray, same: np.ndarray) -> dict[str, float]:
    counted = np.nan_to_num(reported)
    return {
        "same_source_pairs": int(same.sum()),
        "different_source_pairs": int((~same).sum()),
        "cllr": cross_entropy(counted, same),
        "same_10_or_more": float(np.mean(counted[same] >= 1)),
        "same_tenth_or_less": float(np.mean(counted[same] <= -1)),
        "different_10_or_more": float(np.mean(counted[~same] >= 1)),
        "withheld_same": float(np.isnan(reported[same]).mean()),
    }


def _search(plain: Sequence[tuple[Fitted, Objects, Objects]]) -> dict[str, float]:
    """Each trace is searched for twice: with its source in the database, and with another in that one's place."""
    first, top, right, sizes = [], [], [], []
    for system, known, trace in plain:
        weighed, count = weigh(system, known, trace).sets, len(known.sizes)
        for present in (0, 1):
            own = np.arange(count)[:, None]
            database = (own + present + 1 + np.arange(count - 1)) % count
            reported, calibrated = (
                each.reshape(count, count)[database, own] for each in (weighed.reported, weighed.calibrated)
            )
            ranking = Ranking.of(reported, calibrated, _PRIOR)
            found = np.take_along_axis(database, ranking.order[:, :1], axis=1) == own
            top.append(ranking.probability.max(1))
            right.append(found.ravel())
            first += [found.ravel()] * present
        sizes.append(count - 1)
    return {
        "searches": sum(map(len, top)),
        "sources": round(np.mean(sizes)),
        "true_source_first": float(np.concatenate(first).mean()),
        "probability_of_the_first": float(np.concatenate(top).mean()),
        "first_is_true": float(np.concatenate(right).mean()),
    }
