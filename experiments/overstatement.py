"""Do `classify`, `two_stage` and `outliers` claim more than the data show? `python -m experiments.overstatement`

Every call has default settings. Name some of `classify`, `two-stage`, `outliers` and `time` to run only those.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import kbf_jax
from experiments.accuracy import tables
from kbf_jax.objects import Objects

Rows = Iterator[tuple[str, dict[str, float]]]

DRAWS, CONFIDENT = 100, 0.9


def around(centres: np.ndarray, size: int, rng: np.random.Generator) -> Objects:
    """A set of standard normal objects about each centre."""
    values = centres.repeat(size, 0)
    return Objects(values + rng.normal(size=values.shape), np.arange(len(centres)).repeat(size).astype(str))


def classified(
    draw: Callable[[np.random.Generator], tuple[Objects, Objects]], draws: int
) -> dict[str, float]:
    results = [kbf_jax.classify(*draw(np.random.default_rng(seed)), posterior=False) for seed in range(draws)]
    top = np.concatenate([each.probabilities.max(axis=1) for each in results])
    flagged = np.concatenate(
        [each.table.groupby("trace", sort=False)["unlike_every_class"].first() for each in results]
    )
    return {
        "mean top probability": top.mean(),
        "over 0.9": np.mean(top > CONFIDENT),
        "flagged": flagged.mean(),
        "unflagged and over 0.9": np.mean((top > CONFIDENT) & ~flagged),
    }


def classifying() -> Rows:
    """Five controls of each simulated class, and traces of three objects; or ten real sources at random."""
    for features in (3, 10, 30, 200):

        def noise(rng: np.random.Generator, p: int = features) -> tuple[Objects, Objects]:
            return around(np.zeros((2, p)), 5, rng), around(np.zeros((50, p)), 3, rng)

        yield f"two classes of noise, {features} features", classified(noise, DRAWS)
    for features, spread in ((10, 3), (10, 1), (200, 0.5)):

        def twins(rng: np.random.Generator, p: int = features, sd: float = spread) -> tuple[Objects, Objects]:
            centres = sd * rng.normal(size=(9, p))
            return around(centres[[0, *range(9)]], 5, rng), around(centres[[0] * 50], 3, rng)

        yield f"twins among ten, {features} features, centres' sd {spread}", classified(twins, DRAWS)
    for name in ("glass-nfi", "paint-ftir", "glass-csafe", "mice-protein"):
        _, known, trace = tables(name)
        for label, listed in (("other sources", False), ("their own traces", True)):

            def ten(
                rng: np.random.Generator, known: Objects = known, trace: Objects = trace, own: bool = listed
            ) -> tuple[Objects, Objects]:
                names = rng.choice(known.names, 10, replace=False)
                chosen = np.isin(trace.labels, names) == own
                return known.take(np.isin(known.labels, names)), trace.take(chosen)

            yield f"ten of {name}, {label}", classified(ten, DRAWS // 4)


def two_stage() -> Rows:
    """The first 100 known sets against their traces; sound, and with a fault in each."""
    for name in ("glass-nfi", "paint-ftir"):
        population, known, trace = tables(name, cases=100)
        last, rng = [rows[-1] for rows in known.rows], np.random.default_rng(0)
        stray, mistyped = known.values.copy(), known.values.copy()
        stray[last] = np.roll(known.values[last], 1, axis=0)
        mistyped[last, rng.integers(known.values.shape[1], size=len(last))] *= 10
        for fault, values in (("sound", known.values), ("stray row", stray), ("cell times 10", mistyped)):
            table = kbf_jax.two_stage(population, replace(known, values=values), trace).table
            same, alike = table["known"] == table["trace"], table["indistinguishable"]
            figures = {
                "stray named": table["notes"][same].str.contains("does not hang together").mean(),
                "true traces rejected": 1 - alike[same].mean(),
                "wrong traces matched": alike[~same].mean(),
                "mean match probability": table["match_probability"][~same].mean(),
                "of the wrong matches": table["match_probability"][alike & ~same].mean(),
            }
            yield f"{name}, {fault}", figures


def outliers() -> Rows:
    """Without a population, on case sources with their known and trace rows together; and with one row swapped."""
    for name in ("paint-ftir", "glass-nfi", "glass-csafe", "vowels-onze", "mice-protein", "maldi-isolates"):
        _, known, trace = tables(name)
        sets = known.followed_by(trace)
        mixed = sets.values.copy()
        mixed[sets.leading] = np.roll(mixed[sets.leading], 1, axis=0)
        sound, strays = (
            kbf_jax.outliers(replace(sets, values=x)).table["outlier"] for x in (sets.values, mixed)
        )
        yield name, {"sound flagged": sound.mean(), "strays flagged": strays[sets.leading].mean()}


def timing() -> Rows:
    """Ten features; a class has three controls and a trace. The first call of each function also compiles."""
    rng = np.random.default_rng(0)
    for classes in (10, 250, 500, 1000, 2000):
        centres = 3 * rng.normal(size=(classes, 10))
        start = time.perf_counter()
        kbf_jax.classify(around(centres, 3, rng), around(centres[:10], 3, rng), posterior=False)
        yield f"classify, {classes} classes", {"seconds": time.perf_counter() - start}
    population = around(3 * rng.normal(size=(100, 10)), 4, rng)
    for label, given in (("alone", None), ("with a population", population)):
        for size in (10, 100, 400, 1000):
            start = time.perf_counter()
            kbf_jax.outliers(around(np.zeros((1, 10)), size, rng), population=given)
            yield f"outliers {label}, {size} objects", {"seconds": time.perf_counter() - start}


STUDIES = {"classify": classifying, "two-stage": two_stage, "outliers": outliers, "time": timing}

if __name__ == "__main__":
    for study in sys.argv[1:] or STUDIES:
        print(pd.DataFrame(dict(STUDIES[study]())).T.to_string(float_format="{:.4f}".format), flush=True)
