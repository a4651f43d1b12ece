"""The log likelihood by source: log p(the scores that involve source i | all the other scores).

It is the log density of all the scores less that of the scores without the source. Its exponential is the reciprocal
of the importance weight that takes the posterior to the one without that source, which is what PSIS-LOO needs.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg.interpolative import interp_decomp, reconstruct_interp_matrix

from kbf_jax.batching import bucket, in_chunks, pad, select
from kbf_jax.core.design import Design, Parameters
from kbf_jax.core.likelihood import log_likelihood
from kbf_jax.core.statistics import Statistics, Summary, by_source, pool, rescale, summarise, with_a_residual
from kbf_jax.traced_cache import jit_and_keep

_ROUNDING = 1e-12
_CELLS = 64  # sources that are taken at a time, times pairs of groups


def log_likelihood_by_source(
    matrix: np.ndarray, design: Design, sources: np.ndarray, draws: Parameters
) -> np.ndarray:
    """(D, S) for D draws of the parameters, whose arrays have that first axis.

    Args:
        matrix: (N, N) scores. The diagonal is ignored.
        sources: (S,) those to leave out in turn.
    """
    n, r = bucket(len(matrix) + 1, 64), bucket(len(design.group) + 1, 16)
    scores = matrix[design.pairs]
    centre, scale = scores.mean(), scores.std()  # sums of squares are accurate only near zero
    standardised = pad((matrix - centre) / scale, n, n)
    each = Statistics._make(jax.device_get(_without_each(standardised, design.padded(n, r), centre, scale)))

    whole = _log_densities(select(each, [r - 1]), draws)  # the last source is padding, so nothing is left out
    result = np.empty((len(sources), whole.shape[1]))
    for group in np.unique(design.group[sources]):
        own = design.group[sources] == group
        batch = select(each, sources[own])
        skeleton, weights = _interpolation(batch)
        result[own] = weights @ (whole - _log_densities(select(batch, skeleton), draws))
    return result.T


def _interpolation(batch: Statistics) -> tuple[np.ndarray, np.ndarray]:
    """A few of S statistics with the same counts, and (S, few) weights that give every log density from theirs.

    The log density is linear in the statistics and in the products of their means. However many sources there are,
    those span few dimensions, and an interpolative decomposition finds rows that span them too.
    """
    sources = len(batch.count)
    linear = np.hstack([x.reshape(sources, -1) for x in batch])
    means = np.hstack([batch.mean_within, batch.mean_between.reshape(sources, -1)])
    linear, means = ((x - x.mean(0))[:, np.ptp(x, axis=0) > 0] for x in (linear, means))
    if sources <= 1 + linear.shape[1] + means.shape[1] ** 2:
        return np.arange(sources), np.eye(sources)
    terms = np.hstack(
        [np.ones((sources, 1)), linear, (means[:, :, None] * means[:, None]).reshape(sources, -1)]
    )
    rank, order, rest = interp_decomp((terms / (np.abs(terms).max(0) + 1e-300)).T, _ROUNDING, rand=False)
    return order[:rank], reconstruct_interp_matrix(order, rest).T


def _log_densities(batch: Statistics, draws: Parameters) -> np.ndarray:
    """(S, D) for statistics that share their counts and sizes, and so their determinants."""
    count, size = batch.count[0], batch.size[0]
    at_a_time = max(_CELLS // len(count) ** 2, 1)
    return in_chunks(lambda s: _densities(s._replace(count=count, size=size), draws), batch, at_a_time)


@jit_and_keep(static=0)
def _without_each(matrix: Array, design: Design, centre: float, scale: float) -> tuple[Array, ...]:
    """The fields of a batch: the statistics of centre + scale × matrix, without each source in turn."""
    objects = jnp.arange(len(matrix))
    whole, (mean, y, square) = summarise(matrix, objects, design), by_source(matrix, objects, design)

    def without(source: Array) -> Statistics:
        column = jax.nn.one_hot(design.group[source], len(design.size))
        after_own = jnp.pad(column, (1, 0))
        own = Summary(
            y=jnp.outer(y[source], after_own),
            y_square=jnp.outer(y[source] ** 2, column),
            square=jnp.outer(square[source], after_own),
            mean=jnp.outer(mean[source], after_own),
            mean_square=jnp.outer(mean[source] ** 2, column),
        )
        rest = design._replace(source_size=design.source_size.at[source].set(0))
        s = with_a_residual(pool(jax.tree.map(jnp.subtract, whole, own), rest))
        return rescale(s, -centre / scale, 1 / scale)

    return tuple(jax.lax.map(without, jnp.arange(len(design.group))))


@jit_and_keep(static=0)
def _densities(batch: Statistics, draws: Parameters) -> Array:
    axes = Statistics._make(None if name in ("count", "size") else 0 for name in Statistics._fields)
    return jax.vmap(jax.vmap(log_likelihood, (None, 0)), (axes, None))(batch, draws)
