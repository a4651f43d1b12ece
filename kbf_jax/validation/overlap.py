"""Rows that stand twice: case sets in the population, and copies within the population."""

from collections import Counter, defaultdict

import numpy as np

from kbf_jax.objects import Objects


def overlapping_sources(sets: Objects, population: Objects) -> list[frozenset[int]]:
    """For each set, the population sources that hold the whole of it, or that it holds whole.

    A single row of features that repeats is chance, and in coarse data so are several. Leaving such sources
    out would make a common case look rare. With a score matrix objects have names, so one shared object counts.
    """
    named = population.scores is not None
    sources, holders = [set(rows) for rows in _keys(population, population)], defaultdict(set)
    for source, rows in enumerate(sources):
        for row in rows:
            holders[row].add(source)
    chance = _shared(sources)

    def holds(rows: set[bytes], source: int) -> bool:
        shared = len(rows & sources[source])
        return named or (1 < shared == min(len(rows), len(sources[source])) and chance**shared < 0.01)

    return [
        frozenset(s for s in {s for row in rows for s in holders.get(row, ())} if holds(rows, s))
        for rows in map(set, _keys(sets, population))
    ]


def without_copies(population: Objects) -> tuple[Objects, list[str]]:
    """The population less rows and sources that were copied wholesale, and a note if there were any.

    Copies would stand on both sides of a pseudo-case, and flatter the validation. A few are normal in real
    data, and so are many in coarse data; those stay.
    """
    keys = _keys(population, population)
    first: dict[frozenset[bytes], int] = {}
    for source, rows in enumerate(keys):
        first.setdefault(frozenset(rows), source)
    if _shared(list(first)) > 0.05 or 2 * sum(len(rows) > 1 for rows in first) < len(first):
        return population, []
    sources = list(first.values()) if len(first) < 0.9 * len(keys) else range(len(keys))
    every = np.concatenate([population.rows[s] for s in sources])
    distinct = np.concatenate([population.rows[s][np.unique(keys[s], return_index=True)[1]] for s in sources])
    keep = np.sort(distinct if len(distinct) < 0.75 * len(every) else every)
    if len(keep) == len(population):
        return population, []
    return population.take(keep), [
        f"{len(population) - len(keep):,} of the population's {len(population):,} rows are copies of other rows or "
        "of whole sources, and were left out."
    ]


def _keys(objects: Objects, population: Objects) -> list[list[bytes]]:
    """Each source's rows, in single precision: programs write the last digits differently."""
    scale = 1 if population.scores is not None else np.abs(population.values).max(0) + 1e-300
    with np.errstate(over="ignore"):
        values = (objects.values / scale + 0.0).astype(np.float32)
    return [[row.tobytes() for row in values[rows]] for rows in objects.rows]


def _shared(sources: list) -> float:
    """The share of the sources' distinct rows that another source has too."""
    counts = Counter(row for rows in sources for row in rows)
    return sum(n for n in counts.values() if n > 1) / counts.total()
