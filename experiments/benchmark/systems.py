"""Fitting a system, and weighing with one, from Python. Each job returns its figures by name."""

import resource

import numpy as np

import kbf_jax
from experiments.accuracy import tables
from experiments.benchmark.measure import seconds
from kbf_jax.objects import Objects


def scale() -> dict[str, float]:
    """A system on 2,000 sources of 5 with 1,000 features, and one case; beside one with a tenth of the scores."""

    def case(r: int) -> float:
        rng = np.random.default_rng(r)
        values = np.repeat(rng.normal(size=(r + 1, 1000)), 5, axis=0) + rng.normal(size=(5 * r + 5, 1000))
        population = Objects(values[:-5], np.repeat(np.arange(r), 5).astype(str))
        return seconds(lambda: kbf_jax.fit(population).compare(values[-5:-2], values[-2:]))

    small, large = case(632), case(2000)
    return {"seconds": large, "ten times the scores / a tenth": large / small}


def series_glass() -> dict[str, float]:
    return _series("glass-nfi")


def series_paint() -> dict[str, float]:
    return _series("paint-ftir")


def search() -> dict[str, float]:
    """One trace against 10,000 sources that are made from glass-nfi's, beside weighing them one at a time."""
    population, known, trace = tables("glass-nfi")
    system, rng, trace = kbf_jax.fit(population), np.random.default_rng(0), trace.take(trace.rows[0])
    values = np.resize(known.values, (30_000, 10)) + rng.normal(0, 0.05, (10_000, 10)).repeat(3, 0)
    database = Objects(values, (np.arange(30_000) // 3).astype(str), known.features)
    whole = seconds(lambda: system.search(database, trace))
    singly = seconds(lambda: [system.compare(database.take(rows), trace) for rows in database.rows[:100]])
    return {"seconds": whole, "one at a time / search": 100 * singly / whole}


def _series(name: str) -> dict[str, float]:
    """Each true match as a case of its own, and then all the pairs at once, from one system."""
    population, known, trace = tables(name)
    system, times, memory = kbf_jax.fit(population), [], []
    for own_known, own_trace in zip(known.rows, trace.rows, strict=True):
        case = known.take(own_known), trace.take(own_trace)
        times.append(seconds(lambda: system.compare(*case)))  # noqa: B023
        memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    one_shot = seconds(lambda: kbf_jax.compare(population, *case))
    return {
        "a case, median ms": 1000 * float(np.median(times)),
        "with a population / with a system": one_shot / float(np.median(times)),
        "peak memory, last case / first": memory[-1] / memory[0],
        "pairs": len(known.sizes) * len(trace.sizes),
        "all the pairs, seconds": seconds(lambda: system.compare(known, trace)),
    }


JOBS = [job.__name__ for job in (scale, series_glass, series_paint, search)]
