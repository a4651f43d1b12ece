"""The single-source model as an outlier check: each object of a set is tested against the others."""

from dataclasses import replace
from functools import lru_cache
from math import ceil

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel, LogDistance
from kbf_jax.kernels.base import finite
from kbf_jax.methods.two_stage.model import SourcePrior, log_h
from kbf_jax.objects import Objects
from kbf_jax.validation.ordering import Ordering

KERNEL_ALONE = LogDistance(floor=1.0)
MIN_ALONE = 5  # E has no degrees of freedom below four objects, and one more is tested
# An object meets at most this many parts of the others, of this size. More add little, and take h toward 0.
_PARTS, _PART_SIZE = 5, 10
MOST_OTHERS = _PARTS * _PART_SIZE
_SIMULATED = 4000  # objects
# An outlier inflates the set's own deviation, so the prior must not be centred on that. This is nearly flat in log σ.
_VAGUE = SourcePrior(mean=0.0, spread=30.0, shape=0.05, scale=1e-10, concentration=1.0)


def h_alone(objects: Objects, kernel: Kernel, priors: Priors, alpha: float) -> tuple[np.ndarray, float]:
    """(n,) h for the objects of one set, under weak priors; and a threshold from simulated sets of its size."""
    prior = _VAGUE._replace(concentration=priors.share_concentration)
    scores, h = _standardised(objects, kernel), np.empty(len(objects))
    order = shuffled(objects, Ordering.of(objects))
    h[order] = _each_against_the_rest(prior, scores[np.ix_(order, order)][None])
    return h, float(
        np.quantile(_simulated_h(prior, min(len(objects), MOST_OTHERS + 1)), alpha, method="lower")
    )


def shuffled(one: Objects, ordering: Ordering) -> np.ndarray:
    """The row numbers of a set, in an order that its values alone decide, and in which neighbours are no more alike."""
    by_value = ordering.objects(replace(one, labels=np.arange(len(one)))).labels
    return np.random.default_rng(0).permutation(by_value)


def _standardised(objects: Objects, kernel: Kernel) -> np.ndarray:
    """(n, n) the set's scores, with 0 on the diagonal."""
    distinct = ~np.eye(len(objects), dtype=bool)
    scores = finite(np.where(distinct, kernel.fitted(objects)(objects.values), 0))
    centre, scale = scores[distinct].mean(), scores[distinct].std()
    if not scale > 1e-12 * abs(centre):
        raise InputError(f"The kernel gives all pairs of objects in {objects.names[0]!r} the same score.")
    return (scores - centre) / scale * distinct


@lru_cache(maxsize=64)
def _simulated_h(prior: SourcePrior, n: int) -> np.ndarray:
    """That of sound objects which vary along one direction, as real replicates mostly do.

    The model's normal scores are those of objects that vary in very many, among which none stands out by chance.
    """
    values, labels = np.random.default_rng(0).normal(size=(ceil(_SIMULATED / n), n, 1)), np.full(n, "")
    scores = np.array([_standardised(Objects(each, labels), KERNEL_ALONE) for each in values])
    return _each_against_the_rest(prior, scores)


def _each_against_the_rest(prior: SourcePrior, scores: np.ndarray) -> np.ndarray:
    """(S n,) from (S, n, n) scores, each object's median h over parts of the objects that follow it, in a ring."""
    n = scores.shape[1]
    size, own = min(n - 1, _PART_SIZE), np.arange(n)[:, None]
    each, alone, parts = np.arange(len(scores) * n), np.zeros((len(scores) * n, 1, 1)), []
    for part in range(min(ceil((n - 1) / size), _PARTS)):
        others = (own + 1 + (part * size + np.arange(size)) % (n - 1)) % n
        known = scores[:, others[:, :, None], others[:, None]].reshape(-1, size, size)
        parts.append(log_h(prior, known, alone, scores[:, others, own].reshape(-1, size, 1), each, each))
    return np.exp(np.median(parts, axis=0))
