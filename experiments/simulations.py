"""Simulated populations, on which the right answer is known. `experiments.casework` runs them."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import kbf_jax
from kbf_jax.objects import Objects

_POPULATIONS = 8


def measured(
    means: np.ndarray, size: int, within: float, rng: np.random.Generator, offset: float = 0
) -> Objects:
    """`size` objects of each source. `offset`, in within-source deviations, is shared by all of a set's objects."""
    centres = np.repeat(means + rng.normal(0, offset * within, means.shape), size, axis=0)
    return Objects(rng.normal(centres, within), np.repeat(np.arange(len(means)), size).astype(str))


def coverage(sources: int, features: int, within: float) -> dict[str, float]:
    """How often the value from a fresh population lies in another's interval. The cases are the same for all."""
    rng = np.random.default_rng(sources + features)
    means = rng.normal(size=(40, features))
    known, trace = measured(means, 3, within, rng), measured(means, 2, within, rng)
    runs = [
        kbf_jax.compare(measured(rng.normal(size=(sources, features)), 5, within, rng), known, trace).table
        for _ in range(_POPULATIONS)
    ]
    value, low, high = (np.array([run[f"log10_bf{end}"] for run in runs]) for end in ("", "_low", "_high"))
    # (interval's population, fresh population, pair). No factor counts as 1, and has no interval.
    fresh = np.nan_to_num(value)[None]
    inside = (low[:, None] <= fresh) & (fresh <= high[:, None])
    counted = ~np.eye(_POPULATIONS, dtype=bool)[:, :, None] & ~np.isnan(value)[:, None]
    same = np.eye(len(means), dtype=bool).ravel()
    return {
        "true matches covered": inside[counted & same].mean(),
        "other pairs covered": inside[counted & ~same].mean(),
        "true matches' median width": np.nanmedian((high - low)[:, same]),
    }


def large_sets(features: int) -> dict[str, float]:
    """A population of 3 replicates, and cases whose sets each have an offset of half the within-source deviation."""
    rng = np.random.default_rng(features)
    system, means = (
        kbf_jax.fit(measured(rng.normal(size=(200, features)), 3, 0.2, rng)),
        rng.normal(size=(60, features)),
    )
    figures = {}
    for size in (2, 30):
        table = system.compare(*(measured(means, size, 0.2, rng, offset=0.5) for _ in range(2))).table
        value, same = table["log10_bf"].fillna(0), table["known"] == table["trace"]
        figures[f"{size} + {size}: of 60 matches, 1/10 or less"] = (value[same] <= -1).sum()
        figures[f"{size} + {size}: their median"] = 10 ** value[same].median()
        figures[f"{size} + {size}: others of 10 or more"] = (value[~same] >= 1).mean()
    return figures


def identical_batch(features: int) -> dict[str, float]:
    """10 of 200 sources are identical, so the true factor for two sets from that batch is 20."""
    rng, values = np.random.default_rng(features), []
    for _ in range(_POPULATIONS):
        means = rng.normal(size=(200, features))
        means[:10] = means[0]
        sets = (measured(means[:10], size, 0.1, rng) for size in (3, 2))
        values += kbf_jax.compare(measured(means, 5, 0.1, rng), *sets).table["log10_bf"].fillna(0).tolist()
    return {
        "median": 10 ** np.median(values),
        "mean": float(np.mean(10 ** np.array(values))),
        "largest": 10 ** max(values),
    }


def report(jobs: int) -> None:
    studies: list[dict[str, Callable[[], dict[str, float]]]] = [
        {
            f"{r} sources, {p} features, noise {within}": partial(coverage, r, p, within)
            for r, p, within in ((20, 4, 0.15), (50, 2, 0.4), (60, 12, 0.6), (200, 5, 0.2))
        },
        {f"large sets, {p} features": partial(large_sets, p) for p in (4, 10)},
        {f"a batch, {p} features": partial(identical_batch, p) for p in (4, 10)},
    ]
    for study in studies:
        rows = Parallel(jobs)(delayed(work)() for work in study.values())
        print(pd.DataFrame(rows, list(study)).T.to_string(float_format="{:.3g}".format) + "\n")
