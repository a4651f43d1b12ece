"""The sufficient statistics of the score model.

Each block of scores (one for each pair of sources) splits into its mean, its row effects y and a residual.
`summarise` takes those for any strip of the score matrix, so that the matrix can stream, and `pool` adds
them up by group into O(J³) numbers.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.ops import segment_sum

from kbf_jax.core.design import Design

LEAST_VARIANCE = 1e-10  # of standardised scores


class Summary(NamedTuple):
    """A row for each object. Of J + 1 columns, the first is its own source, the rest sums over groups."""

    y: Array  # (N, J + 1) row effects
    y_square: Array  # (N, J)
    square: Array  # (N, J + 1) squares of its scores about their blocks' means
    mean: Array  # (N, J + 1) block means, the same for all objects of a source
    mean_square: Array  # (N, J)


class Statistics(NamedTuple):
    """All that the likelihood needs. Sums over two groups count (i, h) and (h, i) separately."""

    count: Array  # type: ignore[assignment]  # (J,) sources in each group; may be 0
    size: Array  # (J,) objects in each of them
    residual_within: Array  # (J,) sums of squares
    residual_between: Array  # (J, J)
    y_scatter: Array  # (J, J + 1, J + 1) of the rows of Summary.y
    y_square: Array  # (J, J)
    mean_within: Array  # (J,) 0 where there is no such block, like the next
    mean_between: Array  # (J, J)
    mean_square: Array  # (J, J) of block means about mean_between
    mean_scatter: Array  # (J, J + 1, J + 1) of the sources' rows of Summary.mean, centred

    @property
    def partners(self) -> Array:
        """(J, J) how many other sources of the column's group a source of the row's group has."""
        return jnp.maximum(self.count - jnp.eye(len(self.count)), 0)

    @property
    def blocks(self) -> Array:
        """(J, J) ordered pairs of distinct sources."""
        return self.count[:, None] * self.partners

    @property
    def residual_df(self) -> tuple[Array, Array]:
        """Degrees of freedom of residual_within and residual_between."""
        n = self.size
        return self.count * jnp.maximum(n * (n - 3) / 2, 0), self.blocks * jnp.outer(n - 1, n - 1)


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, or 0 where there is nothing to divide by."""
    return jnp.where(denominator > 0, numerator / jnp.where(denominator > 0, denominator, 1), 0)


def by_source(strip: Array, objects: Array, design: Design) -> tuple[Array, Array, Array]:
    """(r, m) in each object's block with each source: the mean, its row effect, and its squares about the mean."""
    source, r = design.source, len(design.group)
    size = design.source_size[:, None]
    own_source = source[objects]
    own = jnp.arange(r)[:, None] == own_source
    real = size[source] > 0
    scored = (jnp.arange(len(source))[:, None] != objects) & real & real[objects].T
    sums = segment_sum(jnp.where(scored, strip, 0), source, r)

    first = jnp.argmax(own_source[:, None] == own_source, axis=1)
    block_sums = segment_sum(sums.T, first, len(objects))[first].T
    mean = ratio(block_sums, size[own_source].T * (size - own))
    y = (sums - (size - own) * mean) * jnp.sqrt(ratio(1.0, size - 2 * own))  # type: ignore[arg-type]
    square = segment_sum(jnp.where(scored, strip - mean[source], 0) ** 2, source, r)
    return mean, y, square


@jax.jit
def summarise(strip: Array, objects: Array, design: Design) -> Summary:
    """Summarise some whole sources from their scores against every object.

    Args:
        strip: (N, m) scores. Those of an object with itself or with padding are ignored.
        objects: (m,) the object of each column.
    """
    mean, y, square = by_source(strip, objects, design)
    own_source = design.source[objects]
    own = jnp.arange(len(design.group))[:, None] == own_source
    member = jax.nn.one_hot(design.group, len(design.size))

    def others(x: Array) -> Array:
        return jnp.where(own, 0, x).T @ member

    def own_and_others(x: Array) -> Array:
        return jnp.column_stack([x[own_source, jnp.arange(len(objects))], others(x)])

    return Summary(
        own_and_others(y), others(y**2), own_and_others(square), own_and_others(mean), others(mean**2)
    )


@jax.jit
def pool(summary: Summary, design: Design) -> Statistics:
    """Add up the summaries of all objects by group."""
    size = design.size.astype(float)
    group = design.group[design.source]
    member = jax.nn.one_hot(group, len(size)) * (design.source_size[design.source, None] > 0)
    per_source = ratio(member, size)  # counts each source once
    count = jnp.round(per_source.sum(0))
    partners = jnp.maximum(count - jnp.eye(len(size)), 0)

    def scatter(weight: Array, x: Array) -> Array:
        return ((weight[:, :, None] * x[:, None, :]).reshape(len(x), -1).T @ x).reshape(
            len(size), -1, x.shape[1]
        )

    y_scatter, y_square = scatter(member, summary.y), member.T @ summary.y_square
    square = member.T @ summary.square
    centre = ratio(per_source.T @ summary.mean, count[:, None])
    mean_between = ratio(centre[:, 1:], partners)
    mean_square = per_source.T @ summary.mean_square - count[:, None] * partners * mean_between**2
    return Statistics(
        count=count,
        size=jnp.maximum(size, 1),
        residual_within=(size > 3) * (square[:, 0] / 2 - y_scatter[:, 0, 0]),
        residual_between=jnp.outer(size > 1, size > 1) * (square[:, 1:] - y_square - y_square.T),
        y_scatter=y_scatter,
        y_square=y_square,
        mean_within=centre[:, 0],
        mean_between=mean_between,
        mean_square=(count[:, None] * partners > 1) * mean_square,
        mean_scatter=scatter(per_source, summary.mean - centre[group]),
    )


@jax.jit
def statistics(scores: Array, design: Design) -> Statistics:
    """The statistics of a whole vector of scores, in the order of `Design.pairs`."""
    n = len(design.source)
    centre = scores.mean()  # keeps the sums of squares accurate when scores lie far from zero
    upper = jnp.zeros((n, n)).at[design.pairs].set(scores - centre)
    return rescale(pool(summarise(upper + upper.T, jnp.arange(n), design), design), -centre, 1.0)


@jax.jit
def rescale(s: Statistics, centre: float | Array, scale: float | Array) -> Statistics:
    """The statistics of (scores - centre) / scale."""
    squares = jax.tree.map(lambda x: x / scale**2, s)
    return squares._replace(
        count=s.count,
        size=s.size,
        mean_within=(s.size > 1) * (s.mean_within - centre) / scale,
        mean_between=(s.blocks > 0) * (s.mean_between - centre) / scale,
    )


@jax.jit
def moments(s: Statistics) -> tuple[Array, Array]:
    """The mean and the standard deviation of all the scores."""
    per_within, per_between = s.size * (s.size - 1) / 2, jnp.outer(s.size, s.size) / 2
    within, between = s.count * per_within, s.blocks * per_between
    total = within.sum() + between.sum()
    mean = ((within * s.mean_within).sum() + (between * s.mean_between).sum()) / total
    square = (
        s.residual_within
        + s.y_scatter[:, 0, 0]
        + per_within * s.mean_scatter[:, 0, 0]
        + within * (s.mean_within - mean) ** 2
    ).sum() + (
        s.residual_between / 2
        + s.y_square
        + per_between * s.mean_square
        + between * (s.mean_between - mean) ** 2
    ).sum()
    return mean, jnp.sqrt(square / total)


def with_a_residual(s: Statistics) -> Statistics:
    """Standardised scores that are exactly additive, as on a line, would leave the likelihood no maximum."""
    within, between = s.residual_df
    return s._replace(
        residual_within=s.residual_within + LEAST_VARIANCE * within,
        residual_between=s.residual_between + LEAST_VARIANCE * between,
    )
