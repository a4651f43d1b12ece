"""The statistics of a typical small panel of a population's sources.

The score model takes every population source for an independent look at the trace, so its errors add up
with the number of sources. A panel keeps that number small, and averaging the statistics over all possible
panels lets every source count. The average has a closed form, because each sum of squares is a combination of
variance components whose estimates are unbiased under sampling without replacement.
"""

import jax.numpy as jnp
from jax import Array

from kbf_jax.core.statistics import Statistics, ratio


def typical_panel(s: Statistics, count: Array) -> Statistics:
    """The mean of the statistics over all ways to keep `count` (J,) sources of each group."""
    panel = s._replace(count=count)
    eye = jnp.eye(len(count))
    kept, kept_partners = ratio(count, s.count), ratio(panel.partners, s.partners)
    kept_blocks = kept[:, None] * kept_partners

    y_total = _diagonal(s.y_scatter)
    y_noise = ratio(s.y_square - ratio(y_total, s.partners), s.partners - 1)
    y_scatter = _sums_over_fewer(s.y_scatter, s.partners, panel.partners, y_noise)

    # Block means are a two-way table, of row and column effects and an interaction.
    def parts(t: Statistics) -> tuple[Array, Array, Array]:
        lever = jnp.maximum(t.count - 2 * eye, 0)
        rows = ratio(_diagonal(t.mean_scatter), lever)
        df = jnp.where(eye, t.count * (t.count - 3), jnp.outer(t.count - 1, t.count - 1)) * (t.blocks > 0)
        return lever, rows + rows.T, jnp.maximum(df, 0)

    lever, additive, df = parts(s)
    interaction = ratio(s.mean_square - additive, df)
    noise = interaction * (s.count[:, None] - 1)
    mean_scatter = _sums_over_fewer(s.mean_scatter, lever, parts(panel)[0], noise)
    panel = panel._replace(mean_scatter=ratio(count - 1, s.count - 1)[:, None, None] * mean_scatter)
    _, additive, df = parts(panel)
    return panel._replace(
        residual_within=kept * s.residual_within,
        residual_between=kept_blocks * s.residual_between,
        y_scatter=kept[:, None, None] * y_scatter,
        y_square=kept_blocks * s.y_square,
        mean_between=(panel.blocks > 0) * s.mean_between,
        mean_square=additive + df * interaction,
    )


def _diagonal(scatter: Array) -> Array:
    """(J, J) the sums of squares of the columns that are sums over a group."""
    return jnp.diagonal(scatter, axis1=1, axis2=2)[:, 1:]


def _sums_over_fewer(scatter: Array, terms: Array, fewer: Array, noise: Array) -> Array:
    """The scatter of sums of `fewer` of the `terms`: they shrink in proportion, and gain sampling variance."""
    share = ratio(fewer, terms)
    shrink = jnp.pad(share, ((0, 0), (1, 0)), constant_values=1)
    gain = jnp.pad(fewer * (1 - share) * noise, ((0, 0), (1, 0)))
    return shrink[:, :, None] * scatter * shrink[:, None, :] + gain[:, :, None] * jnp.eye(scatter.shape[1])
