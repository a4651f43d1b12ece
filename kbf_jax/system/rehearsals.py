"""Run the whole system on pseudo-cases of the kinds that its calibration does not see.

Each is made from the sources of one couple of folds, and weighed by the models that were fitted without them. The
calibration, the guards and the grouping are the system's own.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.progress import track
from kbf_jax.schema import FEATURES
from kbf_jax.system.case import weigh
from kbf_jax.system.fitted import Fitted, Rehearsal
from kbf_jax.system.ranking import Ranking
from kbf_jax.system.weighing import Manner
from kbf_jax.validation.folds import Held
from kbf_jax.validation.metrics import cross_entropy

MIXED_TRACE, ODD_KNOWN, GAPS, OTHER_LIMITS, SEARCH = (
    "mixed trace",
    "odd known",
    "gaps",
    "other limits",
    "search",
)

_MIXED_SOURCES = 3
_LACKING, _CENSORED, _CENSORED_QUANTILE = (
    1 / 5,
    1 / 3,
    1 / 4,
)  # shares of the features, and of a feature's values
_COSTLY_SHARE = 0.15  # of the sources that are rehearsed, for a model that takes long over each pair
_PRIOR = 0.5

Sets = tuple[Objects, Objects, np.ndarray]
"""Known sets, trace sets, and for each pair of them whether they share a source."""


def rehearse(system: Fitted) -> Fitted:
    """The system, with the figures of every kind that applies to it."""
    plain = dict(_plain_cases(system))
    if not plain:
        return system
    kinds: dict[str, tuple[str, Callable[[Objects, Objects], Sets]]] = {
        MIXED_TRACE: (f"a trace that mixes {_MIXED_SOURCES} sources", _mixed_trace)
    }
    if system.validated[0].case_type.sizes[0] > 1:
        kinds[ODD_KNOWN] = "a known set that holds one object of another source", _odd_known
    features = _separate_features(system)
    if len(features) > 1:
        limits = np.quantile(system.population.values, _CENSORED_QUANTILE, axis=0)
        kinds[GAPS] = "a trace that lacks a fifth of the features", partial(_with_gaps, features=features)
        kinds[OTHER_LIMITS] = (
            "a trace with limits at the population's lower quartile, in a third of the features",
            partial(_with_limits, features=features, limits=limits),
        )
    rehearsals = []
    for kind, (description, make) in track(list(kinds.items()), "Rehearsing whole cases"):
        made = {held: make(*sets) for held, sets in plain.items()}
        reported = [
            weigh(system, known, trace, Manner(held=held)).sets.reported
            for held, (known, trace, _) in made.items()
        ]
        same = np.concatenate([truth.ravel() for *_, truth in made.values()])
        rehearsals.append(Rehearsal(kind, description, _figures(np.concatenate(reported), same)))
    return replace(system, rehearsals=(*rehearsals, _search(system, plain)))


def _plain_cases(system: Fitted) -> Iterator[tuple[Held, tuple[Objects, Objects]]]:
    """For each couple, a known and a trace set of the usual type from some of its sources."""
    block, population = system.blocks[0], replace(system.population, fragments=None)
    splits, couples = block.validated[0].rivals, block.folds.disjoint
    most = ceil(
        system.recipe.rehearsed_sources * (_COSTLY_SHARE if block.method.costly else 1) / len(couples)
    )
    for held in couples:
        within = np.flatnonzero(block.folds.within(held)[splits.source])
        # The sources are in the order of their values, and neighbours in that order would be too alike.
        own = splits.take(np.random.default_rng(0).permutation(within)[:most])
        if len(own.source) > _MIXED_SOURCES:
            yield held, (population.take(own.known.ravel()), population.take(own.trace.ravel()))


def _separate_features(system: Fitted) -> np.ndarray:
    """The columns that may be lacking. A kernel of the user's would take too long over pairs with gaps."""
    each = [
        np.full(
            block.population.values.shape[1], block.population.kind == FEATURES and not block.method.needs_jax
        )
        for block in system.own_blocks
    ]
    return np.flatnonzero(np.concatenate(each))


def _mixed_trace(known: Objects, trace: Objects) -> Sets:
    """Each trace is that of a source together with those of the next ones."""
    count = len(trace.sizes)
    sources = (np.arange(count)[:, None] + np.arange(_MIXED_SOURCES)) % count
    rows = np.array(trace.rows)[sources].reshape(count, -1)
    mixed = replace(trace.take(rows.ravel()), labels=np.arange(count).repeat(rows.shape[1]))
    return known, mixed, (np.arange(count)[:, None, None] == sources).any(2)


def _odd_known(known: Objects, trace: Objects) -> Sets:
    """The stray is from a source that has no trace."""
    stray, others = known.rows[0][:1], known.rows[1:]
    rows = np.array([np.append(own, stray) for own in others])
    with_stray = replace(known.take(rows.ravel()), labels=np.arange(len(rows)).repeat(rows.shape[1]))
    return with_stray, trace.take(trace.source > 0), np.eye(len(rows), dtype=bool)


def _with_gaps(known: Objects, trace: Objects, features: np.ndarray) -> Sets:
    values = np.where(_some_features(trace, features, _LACKING), np.nan, trace.values)
    return known, replace(trace, values=values), np.eye(len(trace.sizes), dtype=bool)


def _with_limits(known: Objects, trace: Objects, features: np.ndarray, limits: np.ndarray) -> Sets:
    below = _some_features(trace, features, _CENSORED) & (trace.values < limits)
    censored = replace(
        trace, values=np.where(below, np.nan, trace.values), limits=np.where(below, limits, np.nan)
    )
    return known, censored, np.eye(len(trace.sizes), dtype=bool)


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


def _search(system: Fitted, plain: dict[Held, tuple[Objects, Objects]]) -> Rehearsal:
    """Each trace is searched for twice: with its source in the database, and with another in that one's place."""
    first, top, right, sizes = [], [], [], []
    for held, (known, trace) in plain.items():
        weighed, count = weigh(system, known, trace, Manner(held=held)).sets, len(known.sizes)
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
    figures = {
        "searches": sum(map(len, top)),
        "sources": round(np.mean(sizes)),
        "true_source_first": float(np.concatenate(first).mean()),
        "probability_of_the_first": float(np.concatenate(top).mean()),
        "first_is_true": float(np.concatenate(right).mean()),
    }
    return Rehearsal(SEARCH, "a database that lacks the true source half of the time", figures)
