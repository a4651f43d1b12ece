"""The multi-class marginal likelihood as a trace joins each class, by a blockwise Laplace approximation.

θ integrates out in closed form under a wide prior. With weights w = 1 / (σ √E), N scores in a block, SS their
sum of squares, and λ = 1 + (M - 2)(1 - E) / 2E, the log likelihood that remains is

    Σ (N - 1) log w - ½ Σ w² SS + ½ (1 - 1 / λ) X - ½ (M - K) log λ,    X = Σ_u (Σ_h w_ih r_uh)² / (M - 2),

where r are the centred row sums. A trace changes only the K blocks of the class that it joins, so only their
weights, and E, are maximised again; the curvature is taken as diagonal. All K classes together cost O(M K).
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.ops import segment_sum
from jax.scipy.stats import norm

from kbf_jax.methods.multiclass.model import ClassData, block_sizes

_CONTROL_STEPS = 200
_TRACE_STEPS = 6


class Scales(NamedTuple):
    """The parameters that remain once θ is integrated out."""

    log_odds: Array  # log((1 - E) / E)
    weight: Array  # (K, K) 1 / (σ √E)


class Trace(NamedTuple):
    """The standardised scores of a set of m objects. Padding is 0."""

    cross: np.ndarray  # (m, M) with the controls
    own: np.ndarray  # (m, m) among themselves, 0 on the diagonal
    present: np.ndarray  # (m,) 1 for an object, 0 for padding


@jax.jit
def fit_scales(data: ClassData) -> Scales:
    """The posterior's mode, given the controls alone."""
    k, n = len(data.size), data.size.sum()
    shape, eye = data.sigma_shape, jnp.eye(k)
    df, once = jnp.maximum(block_sizes(data.size) - 1, 0) + 2 * shape, (1 + eye) / 2

    def explained(weight: Array) -> tuple[Array, Array]:
        return (row := (data.rows * weight[data.label]).sum(1)) @ row / (n - 2), row

    def step(_: int, scales: Scales) -> Scales:
        log_odds, weight = scales
        share, gain = _shares(log_odds, n)
        square = data.square + 2 * shape * share * data.pooled
        pull = segment_sum(explained(weight)[1][:, None] * data.rows, data.label, k) * gain / (n - 2)
        weight = _best_weight(square, (pull + pull.T) / (1 + eye), df)
        # Where E is small, the step above hardly moves the scale that all blocks share.
        total = (once * square * weight**2).sum() - gain * explained(weight)[0]
        weight *= _best_weight(total, 0.0, (once * df).sum())
        prior = (once * data.pooled * weight**2).sum()
        return Scales(_odds_step(data, log_odds, n, explained(weight)[0], prior)[0], weight)

    return jax.lax.fori_loop(0, _CONTROL_STEPS, step, Scales(jnp.zeros(()), data.pooled**-0.5))


@jax.jit
def log_predictive(data: ClassData, scales: Scales, traces: Trace) -> Array:
    """(B, K) log p(a trace's scores | the controls' scores, its class), for a batch of traces."""
    # An empty trace goes first, and gives the controls' own marginal likelihood by the same approximation.
    traces = jax.tree.map(lambda x: jnp.concatenate([jnp.zeros_like(x[:1]), x]), traces)
    log_marginal = jax.vmap(_log_marginal, (None, None, 0))(data, scales, traces)
    return log_marginal[1:] - log_marginal[0]


def _log_marginal(data: ClassData, scales: Scales, trace: Trace) -> Array:
    """(K,) up to a term for each class that does not depend on the trace.

    In every (K, K) array here, row c holds the blocks of class c once the trace has joined it.
    """
    k, m, label, priors = len(data.size), trace.present.sum(), data.label, data.priors
    n, eye, member = data.size.sum() + m, jnp.eye(k), jax.nn.one_hot(label, k)

    def by_class(x: Array) -> Array:
        return segment_sum(x, label, k)

    column, before = trace.cross.sum(0), block_sizes(data.size)
    count = before + m * data.size + eye * m * (m - 1) / 2
    mean = (before * data.mean + by_class(column) + eye * trace.own.sum() / 2) / jnp.maximum(count, 1)
    square = data.square + before * data.mean**2 - count * mean**2
    square = jnp.maximum(square + by_class((trace.cross**2).sum(0)) + eye * (trace.own**2).sum() / 2, 0)

    # The row sums of the class's controls, and of the trace's objects, change in every block.
    centre = (data.size + eye * (m - 1)) * mean
    shift = member @ ((data.size - eye) * data.mean - centre)
    control_rows = data.rows + shift + member * column[:, None]
    trace_rows = trace.cross @ member + eye[:, None] * trace.own.sum(1)[:, None] - centre[:, None]
    trace_rows *= trace.present[:, None]
    # Those of other classes' controls change in one block only.
    other = member.sum(1, keepdims=True) - member
    changed = other * (data.rows + (column - member @ (by_class(column) / data.size))[:, None])
    weighted = data.rows * scales.weight[label]
    fixed = other * (weighted.sum(1, keepdims=True) - weighted)
    changed_square, product = by_class(changed**2).T, by_class(changed * fixed).T
    fixed_square = (fixed**2).sum(0)

    def elsewhere(blocks: Array) -> Array:
        return (blocks * (1 + eye)).sum() / 2 - blocks.sum(1)

    shape = data.sigma_shape
    df = jnp.maximum(count - 1, 0) + 2 * shape
    prior_elsewhere = elsewhere(data.pooled * scales.weight**2)

    def own_rows(weight: Array) -> tuple[Array, Array]:
        """(K,) the part of (M - 2) X from the class's own objects, and (K, K) half its gradient."""
        control, own = (control_rows * weight[label]).sum(1), (trace_rows * weight[:, None]).sum(2)
        pull = by_class(control[:, None] * control_rows) + (own[:, :, None] * trace_rows).sum(1)
        return (pull * weight).sum(1), pull

    def quadratic(log_odds: Array) -> tuple[Array, Array]:
        share, gain = _shares(log_odds[:, None], n)
        return square + 2 * shape * share * data.pooled - gain / (n - 2) * changed_square, gain / (n - 2)

    def totals(weight: Array, own: Array) -> tuple[Array, Array]:
        explained = own + fixed_square + (weight * (weight * changed_square + 2 * product)).sum(1)
        return explained / (n - 2), prior_elsewhere + (data.pooled * weight**2).sum(1)

    def step(_: int, state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        log_odds, weight, _own, pull = state
        curve, gain = quadratic(log_odds)
        weight = _best_weight(curve, gain * (pull + product), df)
        own, pull = own_rows(weight)
        scale = _best_weight(
            (curve * weight**2).sum(1) - gain[:, 0] * own, (gain * product * weight).sum(1), df.sum(1)
        )
        weight, own, pull = weight * scale[:, None], own * scale**2, pull * scale[:, None]
        return _odds_step(data, log_odds, n, *totals(weight, own))[0], weight, own, pull

    start = jnp.full(k, scales.log_odds), scales.weight, jnp.zeros(k), own_rows(scales.weight)[1]
    log_odds, weight, own, _ = jax.lax.fori_loop(0, _TRACE_STEPS, step, start)

    explained, prior = totals(weight, own)
    _, of_odds, odds_curvature = _odds_step(data, log_odds, n, explained, prior)
    curve, gain = quadratic(log_odds)
    curve -= gain * (by_class(control_rows**2) + (trace_rows**2).sum(1))
    blocks = df * jnp.log(weight) - (square * weight**2 + jnp.log(df + curve * weight**2)) / 2
    location = norm.logpdf(mean, priors.theta_mean, priors.theta_sd)
    blocks += jnp.where(count > 0, location - (jnp.log(count) + (count - 1) * jnp.log(2 * jnp.pi)) / 2, 0)
    return blocks.sum(1) + of_odds - jnp.log(odds_curvature) / 2


def _shares(log_odds: Array, n: Array) -> tuple[Array, Array]:
    """E, and 1 - 1 / λ: how much of the row sums the object effects explain."""
    return jax.nn.sigmoid(-log_odds), jax.nn.sigmoid(log_odds + jnp.log(n / 2 - 1))


def _best_weight(quadratic: Array, linear: Array | float, df: Array) -> Array:
    """The w that maximises df log w + linear w - quadratic w² / 2."""
    quadratic = jnp.maximum(quadratic, 1e-300)
    root = jnp.sqrt(linear**2 + 4 * quadratic * df)
    return jnp.where(linear > 0, (root + linear) / (2 * quadratic), 2 * df / (root - linear))


def _odds_step(
    data: ClassData, log_odds: Array, n: Array, explained: Array, prior: Array
) -> tuple[Array, Array, Array]:
    """A damped Newton step in the log odds; and the terms that depend on them, and their curvature.

    Args:
        explained: X.
        prior: Σ w² times the pooled variance, over all blocks.
    """
    k, shape = len(data.size), data.sigma_shape
    concentration = data.priors.share_concentration
    share, gain = _shares(log_odds, n)
    power = shape * k * (k + 1) / 2 + 2 * concentration
    value = (gain * explained - (n - k) * jax.nn.softplus(log_odds + jnp.log(n / 2 - 1))) / 2
    value += concentration * log_odds + power * jnp.log(share) - shape * share * prior
    slope = gain * ((1 - gain) * explained - (n - k)) / 2
    slope += concentration + (1 - share) * (shape * share * prior - power)
    curvature = gain * (1 - gain) * ((2 * gain - 1) * explained + n - k) / 2
    curvature += share * (1 - share) * (shape * prior * (1 - 2 * share) + power)
    curvature = jnp.maximum(curvature, 0.1)
    return log_odds + jnp.clip(slope / curvature, -1, 1), value, curvature
