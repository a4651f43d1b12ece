"""The single-source model (§2.3.2), and h: how well a trace's scores fit those of a known set.

Given the parameters, the scores that involve the trace are normal given the known set's own. Their
Mahalanobis distance is the quadratic form of all the objects less that of the known ones, so its tail
probability T is a χ² one. h is the posterior mean of T. With conjugate priors σ² integrates out and leaves an
F tail; θ and the error's share E are integrated by Gauss-Hermite quadrature on their posterior quantiles.
"""

from functools import lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import stats
from scipy.special import ndtr

from kbf_jax.batching import bucket, in_chunks, pad
from kbf_jax.core import eigen

_SHARE_NODES, _SHARE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_THETA_NODES, _THETA_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_LOG_ODDS = np.linspace(-12, 20, 257)  # of (1 - E) / E
_LOG_F = np.linspace(-8, 16, 4801)


class SourcePrior(NamedTuple):
    """θ ~ N(mean, (spread σ)²), σ² ~ inverse-gamma(shape, scale), E ~ symmetric beta."""

    mean: float
    spread: float
    shape: float
    scale: float
    concentration: float


def log_h(
    prior: SourcePrior,
    known: np.ndarray,
    trace: np.ndarray,
    cross: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> np.ndarray:
    """(P,) log h, from standardised scores.

    Args:
        known, trace: (K, n, n) and (T, m, m) scores within each set, 0 on the diagonal.
        cross: (P, n, m) scores between the sets of each pair.
        first, second: (P,) each pair's known set and trace set.
    """
    n, m = cross.shape[1:]
    known_rows, known_square = known.sum(2), (known**2).sum((1, 2)) / 2
    nodes = in_chunks(
        partial(_nodes, prior, n), (pad(known_rows, len(known), bucket(n, 16)), known_square), 64
    )

    rows = np.hstack([known_rows[first] + cross.sum(2), trace.sum(2)[second] + cross.sum(1)])
    square = known_square[first] + (trace**2).sum((1, 2))[second] / 2 + (cross**2).sum((1, 2))
    posterior_df = 2 * prior.shape + n * (n - 1) / 2
    tail, student = _tables(n * m + m * (m - 1) // 2, posterior_df)
    test = partial(_log_h, n, m, posterior_df, student, jax.device_put(tail))
    batch = pad(rows, len(rows), bucket(n + m, 16)), square, first
    return in_chunks(lambda b: test(*b[:2], jax.tree.map(lambda x: x[b[2]], nodes)), batch, 1024)


class _Nodes(NamedTuple):
    """A known set's posterior, at each quadrature node of E."""

    share: Array
    theta: Array  # the posterior mean
    precision: Array  # of θ, times σ²
    square: Array  # twice the scale of σ²'s posterior
    mean: Array  # of the set's scores
    deviations: Array  # their quadratic form about that mean


def _form(n: Array, rows: Array, square: Array, share: Array) -> tuple[Array, Array, Array, Array]:
    """The scores' mean and its precision, the rest of their quadratic form, and log det Σ; all for σ = 1."""
    values = eigen.eigenvalues(n, (1 - share[:, None]) / 2, share[:, None])
    squares, count = jnp.maximum(eigen.sums_of_squares(n, rows, square), 0), n * (n - 1) / 2
    mean = rows.sum() / jnp.maximum(2 * count, 1)
    return (
        mean,
        count / values[:, 0],
        (squares / values)[:, 1:].sum(1),
        jnp.log(values) @ eigen.multiplicities(n),
    )


@jax.jit
def _nodes(prior: SourcePrior, n: Array, batch: tuple[Array, Array]) -> _Nodes:
    def given(share: Array, rows: Array, square: Array) -> tuple[_Nodes, Array]:
        mean, weight, deviations, log_det = _form(n, rows, square, share)
        precision = weight + prior.spread**-2
        theta = prior.mean + weight / precision * (mean - prior.mean)
        total = 2 * prior.scale + deviations + (mean - prior.mean) * (theta - prior.mean) / prior.spread**2
        log_density = (
            -(log_det + jnp.log(precision) + (2 * prior.shape + n * (n - 1) / 2) * jnp.log(total)) / 2
        )
        log_density += prior.concentration * jnp.log(share * (1 - share))
        return _Nodes(share, theta, precision, total, mean, deviations), log_density

    def one(rows: Array, square: Array) -> _Nodes:
        mass = jax.nn.softmax(given(jax.nn.sigmoid(-_LOG_ODDS), rows, square)[1])
        below = jnp.cumsum(mass) - mass / 2
        log_odds = jnp.interp(ndtr(_SHARE_NODES), below, _LOG_ODDS)
        return given(jax.nn.sigmoid(-log_odds), rows, square)[0]

    return jax.vmap(one)(*batch)


@lru_cache(maxsize=64)
def _tables(scores: int, posterior_df: float) -> tuple[np.ndarray, np.ndarray]:
    """The log tail of F on a grid of log F, and the nodes of θ's Student-t posterior."""
    tail = stats.f.sf(np.exp(_LOG_F), scores, posterior_df + 1)
    return np.log(np.maximum(tail, 1e-300)), stats.t.ppf(ndtr(_THETA_NODES), posterior_df)


@jax.jit
def _log_h(
    n: Array, m: Array, df: Array, student: Array, tail: Array, rows: Array, square: Array, nodes: _Nodes
) -> Array:
    def one(rows: Array, square: Array, known: _Nodes) -> Array:
        theta = known.theta + student[:, None] * jnp.sqrt(known.square / (df * known.precision))
        variance = known.square * (1 + student[:, None] ** 2 / df) / (df + 1)
        mean, weight, deviations, _ = _form(n + m, rows, square, known.share)
        known_weight = (
            n * (n - 1) / 2 / eigen.eigenvalues(n, (1 - known.share[:, None]) / 2, known.share[:, None])[:, 0]
        )
        distance = (
            deviations
            - known.deviations
            + weight * (mean - theta) ** 2
            - known_weight * (known.mean - theta) ** 2
        )
        log_f = jnp.log(jnp.maximum(distance, 1e-300) / (variance * (n * m + m * (m - 1) / 2)))
        # Beyond the grid the tail is a power law, so its logarithm extends as a line.
        place = jnp.maximum((log_f - _LOG_F[0]) / (_LOG_F[1] - _LOG_F[0]), 0)
        index = jnp.minimum(place, len(tail) - 2).astype(int)
        log_tail = tail[index] + (place - index) * (tail[index + 1] - tail[index])
        return jax.nn.logsumexp(log_tail, b=np.outer(_THETA_WEIGHTS, _SHARE_WEIGHTS) / (2 * np.pi))

    return jnp.minimum(jax.vmap(one)(rows, square, nodes), 0)
