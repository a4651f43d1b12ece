"""Rough values of a score model's parameters, by the method of moments. The search for a mode starts at them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from kbf_jax.core.statistics import LEAST_VARIANCE, Statistics
from kbf_jax.inference.prior_scales import variances_by_stratum

_LEAST_SHARE = 1e-8
_SPLITS = (0.1, 0.9)  # of a stratum's variance between its two effects


def rough_means(s: Statistics) -> np.ndarray:
    """Of the scores within sources, and of those between."""
    within = np.average(s.mean_within, weights=s.count * (s.size > 1))
    return np.array([within, np.average(s.mean_between, weights=s.blocks)])


def rough_shares(s: Statistics, effects: Sequence[str]) -> Iterator[np.ndarray]:
    """Equal shares of those effects; and then shares that give each stratum between sources its own variance."""
    yield np.full(len(effects), 1 / len(effects))
    residual, objects, means = variances_by_stratum(s)[:, 1]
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


def putative_offsets(s: Statistics) -> np.ndarray:
    """(B, 2) how far the putative source's mean scores, kk and kP, lie from the random sources'.

    In this batch of statistics, and in the next function's, the last group but one is that source.
    """
    count, n = s.count[:, :-2], s.size[:, :-2]
    within, between = count * (n > 1), count[:, :, None] * (count[:, None] - np.eye(count.shape[1]))
    own_within = s.mean_within[:, -2] - _mean(within * s.mean_within[:, :-2], within)
    own_between = _mean(count * s.mean_between[:, -2, :-2], count)
    own_between -= _mean(between * s.mean_between[:, :-2, :-2], between)
    return np.column_stack([(s.size[:, -2] > 1) * own_within, s.count[:, -2] * own_between])


def putative_ratios(s: Statistics) -> np.ndarray:
    """(2, B, 5) its mean squares over the random sources', and their degrees of freedom, by `prior_scales.PARTS`."""
    count, n = s.count, s.size
    partners = np.maximum(count[:, None] - np.eye(count.shape[1]), 0)
    contrasts, objects = n - 1, s.y_square + s.y_square.mT
    rows = (count * contrasts)[:, :, None] * partners
    source_effects = np.diagonal(s.mean_scatter, axis1=2, axis2=3)[:, :, 1:] / np.maximum(partners, 1)

    def with_random_sources(x: Any) -> np.ndarray:
        return x[:, :, :-2].sum(2)

    strata: list[Iterable[Any]] = [
        (s.residual_within, count * np.maximum(n * (n - 3) / 2, 0)),
        (s.y_scatter[:, :, 0, 0], count * contrasts * (n > 2)),
        map(with_random_sources, (s.residual_between, rows * contrasts[:, None])),
        map(with_random_sources, (objects, rows + rows.mT)),
        map(
            with_random_sources,
            (s.mean_square - source_effects, count[:, :, None] * np.maximum(partners - 1, 0)),
        ),
    ]
    ratios, dfs = [], []
    for square, df in strata:
        typical = _mean(square[:, :-2], df[:, :-2]) + LEAST_VARIANCE
        ratios.append(np.maximum(square[:, -2], 0) / np.maximum(df[:, -2], 1) / typical)
        dfs.append(df[:, -2])
    # A known object's effect is the same in all its blocks, so that share has only n - 1 degrees (Satterthwaite).
    shared = s.y_scatter[:, -2, 1:-2, 1:-2].sum((1, 2)) / count[:, :-2].sum(1)
    share = shared.sum() / (with_random_sources(objects)[:, -2].sum() + LEAST_VARIANCE)
    dfs[3] = np.minimum(dfs[3], np.maximum(contrasts[:, -2], 1) / (share**2 + LEAST_VARIANCE))
    return np.array([ratios, dfs]).mT


def _mean(totals: Any, weights: Any) -> np.ndarray:
    """(B,) the sum of the totals over the sum of the weights, for each of a batch."""
    return totals.reshape(len(totals), -1).sum(1) / np.maximum(weights.reshape(len(totals), -1).sum(1), 1)
