"""The single-source model as an outlier check: each object of a set is tested against the others."""

from functools import lru_cache
from math import ceil

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel
from kbf_jax.kernels.base import finite
from kbf_jax.methods.two_stage.model import SourcePrior, log_h
from kbf_jax.methods.two_stage.procedure import threshold
from kbf_jax.objects import Objects

MIN_ALONE = 5  # E has no degrees of freedom below four objects, and one more is tested
_SHARES = (0.1, 0.5, 0.9)
_SIMULATIONS = 4000
_SCORES = 2**22  # held at a time


def h_alone(objects: Objects, kernel: Kernel, priors: Priors, alpha: float) -> tuple[np.ndarray, float]:
    """(n,) h for the objects of one set, under weak priors; and a threshold simulated from the model."""
    n, distinct = len(objects), ~np.eye(len(objects), dtype=bool)
    scores = finite(np.where(distinct, kernel.fitted(objects)(objects.values), 0))
    centre, scale = scores[distinct].mean(), scores[distinct].std()
    if not scale > 1e-12 * abs(centre):
        raise InputError(f"The kernel gives all pairs of objects in {objects.names[0]!r} the same score.")
    scores = (scores - centre) / scale
    prior = SourcePrior(
        priors.theta_mean, priors.theta_sd, priors.sigma_shape, priors.sigma_scale, priors.share_concentration
    )
    orders = (np.arange(n)[:, None] + np.arange(1, n + 1)) % n  # each object comes last in one
    h = [
        _of_last(prior, scores[part[:, :, None], part[:, None]])
        for part in np.array_split(orders, _parts(n, n))
    ]
    return np.concatenate(h), _simulated_threshold(prior, n, alpha)


@lru_cache(maxsize=64)
def _simulated_threshold(prior: SourcePrior, n: int, alpha: float) -> float:
    """The distribution of h depends on E, which is unknown, so this is the lowest threshold over several."""
    rng, levels = np.random.default_rng(0), []
    for share in _SHARES:
        h = []
        for part in np.array_split(np.arange(_SIMULATIONS), _parts(_SIMULATIONS, n)):
            effect = rng.normal(0, np.sqrt((1 - share) / 2), (len(part), n, 1))
            half = effect + rng.normal(0, np.sqrt(share / 2), (len(part), n, n))
            h.append(_of_last(prior, half + half.swapaxes(1, 2)))
        levels.append(threshold(np.concatenate(h), np.arange(_SIMULATIONS), alpha))
    return min(levels)


def _of_last(prior: SourcePrior, scores: np.ndarray) -> np.ndarray:
    """(B,) h of the last object against the others, from (B, n, n) scores."""
    scores, each = scores * (1 - np.eye(scores.shape[1])), np.arange(len(scores))
    return np.exp(log_h(prior, scores[:, :-1, :-1], scores[:, -1:, -1:], scores[:, :-1, -1:], each, each))


def _parts(matrices: int, n: int) -> int:
    return min(matrices, ceil(matrices * n * n / _SCORES))
