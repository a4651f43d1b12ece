"""The log likelihood by source: log p(the scores that involve source i | all the other scores).

It is the log density of all the scores less that of the scores without the source. Its exponential is the reciprocal
of the importance weight that takes the posterior to the one without that source, which is what PSIS-LOO needs.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kbf_jax.batching import bucket, in_chunks, pad, select
from kbf_jax.core.design import Design, Parameters
from kbf_jax.core.likelihood import log_likelihood
from kbf_jax.core.statistics import Statistics, Summary, by_source, pool, rescale, summarise, with_a_residual

_CELLS = 128  # sources that are taken at a time, times pairs of groups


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
    each = jax.device_get(_without_each(standardised, design.padded(n, r), centre, scale))
    draws = jax.device_put(draws)

    def densities(left_out: np.ndarray) -> np.ndarray:
        """The sources are of one group, so that the determinants are the same for all."""
        count, size = each.count[left_out[0]], each.size[left_out[0]]
        return in_chunks(
            lambda s: _densities(s._replace(count=count, size=size), draws),
            select(each, left_out),
            max(_CELLS // len(count) ** 2, 1),
        )

    whole = densities(np.array([r - 1]))  # the last source is padding, and so nothing is left out
    result = np.empty((len(sources), whole.shape[1]))
    for group in np.unique(design.group[sources]):
        own = design.group[sources] == group
        result[own] = whole - densities(sources[own])
    return result.T


@jax.jit
def _without_each(matrix: Array, design: Design, centre: float, scale: float) -> Statistics:
    """A batch: the statistics of centre + scale × matrix, without each source in turn."""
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

    return jax.lax.map(without, jnp.arange(len(design.group)))


@jax.jit
def _densities(batch: Statistics, draws: Parameters) -> Array:
    """(S, D) for statistics that share their counts and sizes."""
    axes = Statistics._make(None if name in ("count", "size") else 0 for name in Statistics._fields)
    return jax.vmap(jax.vmap(log_likelihood, (None, 0)), (axes, None))(batch, draws)
