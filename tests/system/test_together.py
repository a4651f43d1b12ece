"""Every two of the things that a case may bring, on simulated sources whose exact factor is known to average 1.

Under different sources an exact factor averages 1, and so does its reciprocal under a common one.
"""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.system.weighing import weigh

OF_THE_POPULATION = ("non-detects", "blocks", "conditions", "sessions", "subgroup")
KINDS = (*OF_THE_POPULATION, "gaps", "fragments", "groups", "search")
LOSSES = {"gaps", "non-detects"}
SOURCES, CASES, OTHERS, WITHIN = 100, 200, 10, 0.3


def table(means, n, kinds, rng, condition="A", session=1):
    """n objects of each source. Condition B reads the first feature three times as high."""
    day = rng.normal(0, WITHIN * ("sessions" in kinds), means.shape)
    values = np.exp(rng.normal((means + day).repeat(n, 0), WITHIN) / 2)
    values[:, 0] *= 3 if condition == "B" and "conditions" in kinds else 1
    names = ["a:f0", "a:f1", "b:f2", "b:f3"] if "blocks" in kinds else ["f0x", "f1x", "f2x", "f3x"]
    frame = pd.DataFrame(values, columns=names).assign(source=np.arange(len(means)).repeat(n))
    labels = {"condition": (condition, "conditions"), "session": (session, "sessions")}
    return frame.assign(**{column: label for column, (label, kind) in labels.items() if kind in kinds})


def censored(frame, limit):
    name = frame.columns[3]
    return frame.assign(**{name: frame[name].astype(object).mask(frame[name] < limit, f"<{limit}")})


@cache
def system_for(kinds):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(SOURCES, 4))
    if "subgroup" in kinds:  # the others lie elsewhere, and would make every case look rare
        means = np.vstack([means, rng.normal(3, 1, (40, 4))])
    halves = table(means, 2, kinds, rng), table(means, 2 if "sessions" in kinds else 1, kinds, rng, "B", 2)
    population = pd.concat(halves).sort_values("source", kind="stable")
    population = censored(population, 0.7) if "non-detects" in kinds else population
    options = {"model": "profile", "recipe": {"folds": 4}}
    if "subgroup" in kinds:
        population = population.assign(type=np.where(population["source"] < SOURCES, "own", "other"))
        options["relevant"] = "type=own"
    return kbf_jax.compare(population, halves[0][:1], halves[1][:1], **options).system


def case(kinds, whole=False):
    """Known and trace sets of the same sources. `whole` leaves the trace all that it would lose."""
    rng = np.random.default_rng(1)
    means = rng.normal(size=(CASES, 4))
    known, trace = table(means, 2, kinds, rng), table(means, 1, kinds, rng, "B", 2)
    if "groups" in kinds:
        trace = pd.concat([trace, table(rng.normal(size=means.shape), 1, kinds, rng, "B", 2)])
    if "fragments" in kinds:
        trace = trace.assign(fragment=np.arange(len(trace)))
        again = trace.assign(
            **{name: trace[name] * rng.normal(1, 0.02, len(trace)) for name in trace.columns[:4]}
        )
        trace = pd.concat([trace, again])
    if "non-detects" in kinds:
        known, trace = censored(known, 0.7), censored(trace, 0.7 if whole else 1.2)
    if "gaps" in kinds and not whole:
        trace = trace.assign(
            **{trace.columns[0]: np.nan, trace.columns[2]: trace.iloc[:, 2].mask(trace["source"] % 2 == 0)}
        )
        known = known.assign(**{known.columns[1]: known.iloc[:, 1].mask(known.index % 4 == 0)})
    return known, trace.sort_values("source", kind="stable")


def factors(kinds, whole=False):
    """The log10 factors of true matches, and of different sources. No factor counts as 1."""
    system, (known, trace) = (
        system_for(tuple(kind for kind in kinds if kind in OF_THE_POPULATION)),
        case(kinds, whole),
    )
    if "search" in kinds:
        found = system.search(known[known["source"] < 45], trace[trace["source"] < 45]).table
        values, same = found["log10_bf"].fillna(0).to_numpy(), (found["source"] == found["trace"]).to_numpy()
        return values[same], values[~same]
    tables = kbf_jax.api.case.read_against(
        system, {"known": known, "trace": trace}, kbf_jax.ReadOptions(), None
    ).tables
    first = np.tile(np.arange(CASES), OTHERS + 1)
    second = (first + np.arange(OTHERS + 1).repeat(CASES)) % CASES
    values = np.nan_to_num(
        weigh(system.fitted, tables["known"], tables["trace"], (first, second)).sets.reported
    )
    return values[:CASES], values[CASES:]


@pytest.mark.parametrize("kinds", list(combinations(KINDS, 2)), ids=" and ".join)
def test_neither_side_is_overstated_and_less_information_adds_no_support(kinds):
    same, different = factors(kinds)
    assert np.mean(10**different) <= 1.5
    assert np.mean(10**-same) <= 1.5
    assert same.mean() > 0.1 > different.mean() + 0.2
    if LOSSES & set(kinds):
        whole_same, whole_different = factors(kinds, whole=True)
        assert same.mean() <= whole_same.mean()
        assert different.mean() >= whole_different.mean()
