"""Rough values of a score model's parameters, by the method of moments. The search for a mode starts at them."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from kbf_jax.core.statistics import Statistics
from kbf_jax.inference.predictive import Layout, Types, mean_squares, observed_squares

_LEAST_VARIANCE = 1e-10  # of standardised scores
_LEAST_SHARE = 1e-8
_SPLITS = (0.1, 0.9)  # of a stratum's variance between its two effects


def means_and_variances(s: Statistics) -> tuple[np.ndarray, np.ndarray]:
    """Of the scores within sources, and of those between."""
    means = [
        np.average(s.mean_within, weights=s.count * (s.size > 1)),
        np.average(s.mean_between, weights=s.blocks),
    ]
    return np.array(means), _variances_by_stratum(s).sum(0)


def rough_shares(s: Statistics, effects: Sequence[str]) -> Iterator[np.ndarray]:
    """Equal shares of those effects; and then shares that give each stratum between sources its own variance."""
    yield np.full(len(effects), 1 / len(effects))
    residual, objects, means = _variances_by_stratum(s)[:, 1]
    for to_a, to_b in product(_SPLITS, repeat=2):
        variance = {
            "a": objects * to_a,
            "d": objects * (1 - to_a),
            "b": means * to_b,
            "g": means * (1 - to_b),
        }
        shares = np.array([(variance | {"e": residual})[effect] for effect in effects])
        shares = np.maximum(shares / shares.sum(), _LEAST_SHARE)
        yield shares / shares.sum()


def _variances_by_stratum(s: Statistics) -> np.ndarray:
    """(stratum, 2) about what each stratum adds to the variance of a score, within sources and between them."""
    layout = Layout(np.asarray(s.count), np.asarray(s.size))
    squares = mean_squares(observed_squares(s), layout, Types.within_and_between(len(s.count)))
    size = np.average(layout.size, weights=layout.count)
    squares[1] *= 2 / size  # a row effect is a sum over a source's objects, and a score has two
    return np.fmax(squares, _LEAST_VARIANCE)
