"""Case sets that also stand in the population."""

from collections import defaultdict

import numpy as np

from kbf_jax.objects import Objects


def overlapping_sources(sets: Objects, population: Objects) -> list[frozenset[int]]:
    """For each set, the population sources that hold the whole of it, or that it holds whole.

    A single row of features that repeats is chance, and does not count. With a score matrix objects have
    names, so one shared object does.
    """
    named = population.scores is not None
    scale = 1 if named else np.abs(population.values).max(0) + 1e-300

    def keys(objects: Objects) -> list[set[bytes]]:
        # Single precision forgives the last digits, which programs write differently.
        with np.errstate(over="ignore"):
            values = (objects.values / scale + 0.0).astype(np.float32)
        return [{row.tobytes() for row in values[rows]} for rows in objects.rows]

    sources, holders = keys(population), defaultdict(set)
    for source, rows in enumerate(sources):
        for row in rows:
            holders[row].add(source)

    def overlap(rows: set[bytes]) -> frozenset[int]:
        touched = {source for row in rows for source in holders.get(row, ())}
        return frozenset(
            s for s in touched if named or 1 < len(rows & sources[s]) == min(len(rows), len(sources[s]))
        )

    return [overlap(rows) for rows in keys(sets)]
