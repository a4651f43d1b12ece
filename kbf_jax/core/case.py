"""A case's two sources added to a population's statistics, at a cost that does not depend on the population.

A case object's scores with the population split into their mean for each source and the deviations from those
means. The case's row effects and block means are linear in the two, so inner products of them are enough.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from kbf_jax.core.design import Design
from kbf_jax.core.statistics import Statistics, Summary, pool, ratio, summarise


class Contact(NamedTuple):
    """How n case objects score with each other, and with each of the population's J groups."""

    own: Array  # (n, n) scores
    average: Array  # (n, J) of an object's source means, over a group
    deviations: Array  # (J, n, n) inner products of the deviations, over a group's objects
    deviations_y: Array  # (n, J, J + 1) of the deviations with the population's Summary.y
    means: Array  # (J, n, n) inner products of the source means about their average, over a group's sources
    means_mean: Array  # (n, J, J + 1) of those with the population's Summary.mean


def add_case(population: Statistics, contact: Contact, label: Array) -> Statistics:
    """The statistics with two more groups, of one source each. Either may be empty.

    Args:
        label: (n,) each case object's source, 0 or 1, or -1 to leave it out.
    """
    p, c, groups = population, contact, len(population.count)
    member = jax.nn.one_hot(label, 2)
    size = member.sum(0)
    mean_of = ratio(member, size)  # takes each source's mean
    about_mean = jnp.diag(member.sum(1)) - member @ mean_of.T  # takes deviations from it
    y_of = mean_of * jnp.sqrt(size)

    def scatter(old: Array, across: Array, products: Array, weights: Array) -> Array:
        """A population group's scatter matrix, with a column for each new source."""
        across = jnp.einsum("njk,nx->jkx", across, weights)
        return jnp.block([[old, across], [across.swapaxes(1, 2), weights.T @ products @ weights]])

    def centred_squares(products: Array) -> Array:
        return ((about_mean @ products) * about_mean).sum(2).T

    y_scatter = scatter(p.y_scatter, c.deviations_y, c.deviations, y_of)
    mean_scatter = scatter(p.mean_scatter, c.means_mean, c.means, mean_of)
    their_y_square, block_square = (
        jnp.diagonal(x, axis1=1, axis2=2)[:, -2:] for x in (y_scatter, mean_scatter)
    )

    # The case's own rows are summarised as any others, with columns for the population put in between.
    design = Design(jnp.where(label < 0, 2, label), jnp.append(size, 0), jnp.array([0, 1, 0]), size, size)
    among = summarise(c.own, jnp.arange(len(label)), design)
    offset, block_mean = about_mean @ c.average, mean_of.T @ c.average
    y_square = p.size * (centred_squares(c.means) + p.count * offset**2)

    def with_population(own: Array, columns: Array) -> Array:
        return jnp.hstack([own[:, :-2], columns, own[:, -2:]])

    summary = Summary(
        *map(
            with_population,
            among,
            (jnp.sqrt(p.size) * p.count * offset, y_square, 0 * offset, 0 * offset, 0 * offset),
        )
    )
    sizes = jnp.concatenate([jnp.zeros(groups), size])
    new = pool(summary, design._replace(group=design.group + groups, size=sizes))

    def rows(old: Array, name: str) -> Array:
        return jnp.concatenate([old, getattr(new, name)[groups:]])

    def symmetric(name: str, across: Array) -> Array:
        return jnp.block([[getattr(p, name), across], [across.T, getattr(new, name)[groups:, groups:]]])

    return Statistics(
        count=rows(p.count, "count"),
        size=rows(p.size, "size"),
        residual_within=rows(p.residual_within, "residual_within"),
        residual_between=symmetric("residual_between", centred_squares(c.deviations).T @ member),
        y_scatter=rows(y_scatter, "y_scatter"),
        y_square=rows(jnp.hstack([p.y_square, their_y_square]), "y_square"),
        mean_within=rows(p.mean_within, "mean_within"),
        mean_between=symmetric("mean_between", block_mean.T),
        mean_square=symmetric("mean_square", block_square),
        mean_scatter=jnp.pad(mean_scatter, ((0, 2), (0, 0), (0, 0))),
    )
