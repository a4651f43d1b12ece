"""Repeat readings of one piece, which together are one object."""

from dataclasses import replace

import numpy as np

from kbf_jax.objects import Objects, numbered


def by_piece(readings: Objects, pieces: np.ndarray) -> Objects:
    """The readings, labelled by their piece. Those in two sessions, or under two conditions, stay apart."""
    return replace(readings, labels=readings.sitting * len(readings) + numbered(pieces))


def averaged(readings: Objects, pieces: np.ndarray) -> Objects:
    """One row for each piece, in the place of its first reading. Scores have no mean, so there that reading stands.

    A feature is a non-detect only if no reading detected it. Otherwise a non-detect counts as its limit, or as the
    mean of the detected values if that is lower.
    """
    each = by_piece(readings, pieces)
    first = readings.take(each.leading)
    if readings.scores is not None:
        return first
    means = observed_means(each, readings.values)
    if readings.limits is None:
        return replace(first, values=means)
    counted = np.where(
        np.isnan(readings.values), np.minimum(readings.limits, means[each.source]), readings.values
    )
    limits = np.where(np.isnan(means), each.reduce(np.fmin, readings.limits), np.nan)
    return replace(first, values=observed_means(each, counted), limits=limits)


def observed_means(sets: Objects, values: np.ndarray) -> np.ndarray:
    """(r, p) each set's mean of the cells that are not NaN; NaN where it has none."""
    observed = ~np.isnan(values)
    counts = sets.reduce(np.add, observed.astype(int))
    return sets.reduce(np.add, np.where(observed, values, 0)) / np.where(counts, counts, np.nan)
