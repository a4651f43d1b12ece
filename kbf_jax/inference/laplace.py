"""Marginal likelihoods of many data sets at once: Newton's method, Laplace's approximation, importance sampling."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import gammaln, logsumexp

from kbf_jax.batching import in_chunks, select
from kbf_jax.errors import ConvergenceError
from kbf_jax.inference.target import Conditional, Target
from kbf_jax.traced_cache import jit_and_keep

_MAX_ITERATIONS = 300
_TOLERANCE = 1e-5  # nats still to be gained, by the quadratic model
_NUDGE = 1e-4  # posterior deviations
_DRAWS = 256
_PROPOSAL_DF = 15


class Mode(NamedTuple):
    """The maxima of a batch of B posteriors in d dimensions."""

    position: np.ndarray  # (B, d)
    root: np.ndarray  # (B, d, d) root @ root.T is the inverse Hessian
    log_marginal: np.ndarray  # (B,) Laplace's approximation


def find_modes(target: Target | Conditional, data: Any, start: np.ndarray) -> Mode:
    """Maximise each posterior by Newton's method in a trust region.

    A point counts as a maximum only if its Hessian is definite and Newton's step would gain nothing.

    Args:
        data: a pytree of NumPy arrays whose first axis is the batch.
        start: (B, d) unconstrained starting points.
    """
    if not start.size:  # with nothing to integrate over, the marginal likelihood is the density
        root, nowhere = np.zeros((len(start), 0, 0)), np.zeros((1, 0))
        potential = in_chunks(partial(_potentials, target, nowhere), (start, root, data), _chunk(data))
        return Mode(start, root, -potential[:, 0])
    mode, found = _climb(target, data, start)
    if not found.all():
        raise _no_maximum(f"{(~found).sum()} of {len(found)} posteriors")
    return mode


def highest_mode(target: Target, data: Any, starts: np.ndarray) -> np.ndarray:
    """(d,) the maximum with the most mass among those that (S, d) starts lead to. `data` is a batch of one."""
    mode, found = _climb(target, select(data, np.zeros(len(starts), int)), starts)
    if not found.any():
        raise _no_maximum("the population's posterior")
    return mode.position[np.where(found, mode.log_marginal, -np.inf).argmax()]


def _no_maximum(what: str) -> ConvergenceError:
    return ConvergenceError(
        f"No maximum was found for {what}, so there is no Bayes factor. The scores may be nearly constant, or far "
        "from normal: try another kernel or model."
    )


def _climb(target: Target | Conditional, data: Any, start: np.ndarray) -> tuple[Mode, np.ndarray]:
    """Where each search ended, and whether that is a maximum."""
    batch, d = start.shape
    position, proposal = start.copy(), start.copy()
    value, radius = np.full(batch, np.inf), np.full(batch, 4.0)
    step, root = np.zeros((batch, d)), np.tile(0.1 * np.eye(d), (batch, 1, 1))
    active = np.arange(batch)
    # The density is quadratic in a location, which may therefore move far in one step; a logarithm may not.
    reach = np.concatenate(
        [np.full(shape, 0.01 if "location" in name else 1).ravel() for name, shape in target.sites]
    )
    for iteration in range(_MAX_ITERATIONS):
        new, gradient, hessian = in_chunks(
            partial(_derivatives, target), select((proposal, root, data), active), _chunk(data)
        )
        # Rounding in a sum over millions of scores can hide a last small gain.
        better = (new <= value[active] + 1e-11 * np.abs(new)) & np.isfinite(hessian).all((1, 2))
        moved = active[better]
        position[moved], value[moved] = proposal[moved], new[better]
        curvature, vectors = np.linalg.eigh(hessian[better])
        # This root is unique, so that nothing depends on the eigenvectors' signs. Its floor lets the
        # coordinates stretch only so fast, as differences of gradients resolve no finer.
        size = np.maximum(np.abs(curvature), 1e-4)
        update = (vectors / np.sqrt(size)[:, None, :]) @ vectors.swapaxes(1, 2)
        root[moved] = root[moved] @ update
        white = np.einsum("bij,bi->bj", update, gradient[better])
        step[moved] = -np.einsum("bij,bj->bi", root[moved], white)
        settled = (iteration > 0) & (curvature[:, 0] > 0.1) & ((white**2).sum(1) < 2 * _TOLERANCE)

        length = np.abs(step * reach).max(1) + 1e-300
        radius[active] = np.where(
            better, np.minimum(2 * radius[active], 4), np.minimum(radius, length)[active] / 4
        )
        proposal = position + step * np.minimum(1, radius / length)[:, None]
        active = np.setdiff1d(active, moved[settled])
        if not len(active):
            break
    log_marginal = -value + d / 2 * np.log(2 * np.pi) + np.linalg.slogdet(root)[1]
    return Mode(position, root, log_marginal), ~np.isin(np.arange(batch), active)


def importance_sample(target: Target, data: Any, mode: Mode, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(B,) log marginal likelihoods and their standard errors, from a Student-t about each mode.

    The draws come in mirrored pairs, which cancels the posterior's skew, and are the same for the whole
    batch, so that no value depends on its neighbours.
    """
    rng, d, df = np.random.default_rng(seed), mode.position.shape[1], _PROPOSAL_DF
    half = rng.normal(size=(_DRAWS // 2, d)) / np.sqrt(rng.chisquare(df, (_DRAWS // 2, 1)) / df)
    draws = np.concatenate([half, -half])
    log_proposal = gammaln((df + d) / 2) - gammaln(df / 2) - d / 2 * np.log(df * np.pi)
    log_proposal -= (df + d) / 2 * np.log1p((draws**2).sum(1) / df)
    potential = in_chunks(
        partial(_potentials, target, draws), (mode.position, mode.root, data), _chunk(data) // 4 or 1
    )
    log_weight = np.where(np.isnan(potential), -np.inf, -potential) - log_proposal
    log_mean = logsumexp(log_weight, 1) - np.log(_DRAWS)
    paired = np.exp(log_weight - log_mean[:, None]).reshape(-1, 2, len(half)).mean(1)
    return log_mean + np.linalg.slogdet(mode.root)[1], paired.std(1, ddof=1) / np.sqrt(len(half))


def _chunk(data: Any) -> int:
    """How many posteriors to take at a time: fewer if each is large, since a short batch is filled up."""
    return 32 if sum(leaf[0].size for leaf in jax.tree.leaves(data)) < 1000 else 2


@jit_and_keep(static=1)
def _derivatives(target: Target | Conditional, batch: tuple[Array, Array, Any]) -> tuple[Array, Array, Array]:
    """The potential, and its gradient and Hessian in the coordinates that the last Hessian whitened.

    There, differences of gradients are accurate although the curvatures span ten orders of magnitude, and
    they compile three times as fast as second derivatives.
    """
    position, root, data = batch
    offsets = _NUDGE * jnp.pad(root.swapaxes(1, 2), ((0, 0), (1, 0), (0, 0)))
    value, slope = jax.vmap(jax.vmap(jax.value_and_grad(target.potential), (0, None)))(
        position[:, None] + offsets, data
    )
    white = slope @ root
    hessian = (white[:, 1:] - white[:, :1]) / _NUDGE
    return value[:, 0], white[:, 0], (hessian + hessian.swapaxes(1, 2)) / 2


@jit_and_keep(static=1)
def _potentials(target: Target | Conditional, draws: Array, batch: tuple[Array, Array, Any]) -> Array:
    position, root, data = batch
    points = position[:, None] + draws @ root.swapaxes(1, 2)
    return jax.vmap(jax.vmap(target.potential, (0, None)))(points, data)
