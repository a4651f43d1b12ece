"""What the checks catch: `python -m experiments.guards`.

Each real data set's cases are disturbed, and weighed with default settings. The figures are the shares of
pairs that get support for a common source; of several draws of the signs, the largest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import kbf_jax
from experiments.accuracy import data_sets, tables
from kbf_jax.objects import Objects
from kbf_jax.schema import SPECTRUM

DRAWS = 3  # of the signs


def disturbances(
    population: Objects, known: Objects, trace: Objects
) -> Iterator[tuple[str, Objects, Objects]]:
    rng, deviation = np.random.default_rng(0), np.nanstd(population.values, axis=0)
    yield "none", known, trace
    for size in (1, 2, 3, 10):
        signs = [
            ("up", np.ones(len(deviation))),
            *(("up or down", rng.choice([-1, 1], len(deviation))) for _ in range(DRAWS)),
        ]
        for kind, sign in signs:
            moved = (replace(sets, values=sets.values + size * sign * deviation) for sets in (known, trace))
            yield f"both sets shifted {size} sd {kind}", *moved  # type: ignore[misc]
    if population.kind == SPECTRUM:
        rng, points = np.random.default_rng(1), np.linspace(0, 1, len(deviation))
        centre, width = (
            rng.uniform(*ends, (len(trace.sizes), 1))[trace.source] for ends in ((0.03, 0.97), (0.001, 0.008))
        )
        peak = np.ptp(trace.values, axis=1, keepdims=True) * np.exp(-(((points - centre) / width) ** 2) / 2)
        for height in (0.01, 0.02, 0.05, 0.2):
            yield (
                f"new peak, {height:.0%} of the range",
                known,
                replace(trace, values=trace.values + height * peak),
            )


def shares(name: str) -> dict[tuple[str, str], dict[str, float]]:
    rows: dict[tuple[str, str], dict[str, float]] = {}
    population, known, trace = tables(name, cases=100)
    system = kbf_jax.compare(population, known, trace).system
    for label, *sets in disturbances(population, known, trace):
        table = system.compare(*sets).table
        same, value = table["known"] == table["trace"], table["log10_bf"]
        own = {
            "same source > 1": (value[same] > 0).mean(),
            "different > 1": (value[~same] > 0).mean(),
            "different ≥ 10": (value[~same] >= 1).mean(),
            "different > 1, unchecked": (table["log10_bf_calibrated"][~same] > 0).mean(),
        }
        rows[name, label] = {key: max(share, rows.get((name, label), own)[key]) for key, share in own.items()}
    return rows


def report(names: Sequence[str], jobs: int = -1) -> None:
    rows = {key: row for part in Parallel(jobs)(map(delayed(shares), names)) for key, row in part.items()}
    print(pd.DataFrame(rows).T.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    report(data_sets())
