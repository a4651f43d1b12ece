"""NumPyro's NUTS and HMC on a batch of posteriors. Each is compiled once for a model, and serves any data."""

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.infer.hmc import hmc

from kbf_jax.inference.target import Target, log_prior_in
from kbf_jax.traced_cache import jit_and_keep

HMC, NUTS = "HMC", "NUTS"

_START = 2.0  # chains start within this many deviations of the centre
_FIRST_STEP = 0.3  # of NUTS, which then adapts it
# After π / 2 a standard normal's position is independent of the last. A share near 0 has a long tail, and needs more.
_TRAJECTORY = 1.95
_STEPS, _UP_TO_DIMENSIONS = 4, 16  # beyond that, HMC's steps must shrink as the fourth root of the dimension


class Batch(NamedTuple):
    """B posteriors of one model in d dimensions. The first axis of every array is the batch.

    Each is guessed to be centre + root @ N(0, I), and the chains run in those whitened coordinates.
    """

    data: Any  # the model's argument
    centre: Any  # (B, d)
    root: Any  # (B, d, d), or (B, d) for a diagonal
    seed: Any  # (B,)
    stream: Any  # (B,) tells apart the posteriors that share a seed


class Plan(NamedTuple):
    """All that is fixed when the chains are compiled."""

    algorithm: str
    chains: int
    warmup: int
    draws: int
    vectorise: bool  # whether the chains advance together, or run in turn
    kept: tuple[str, ...]  # the sites whose values are returned


@jit_and_keep(static=2)
def run_chains(
    target: Target, plan: Plan, attempt: int, target_accept: float, batch: Batch
) -> tuple[dict[str, Array], ...]:
    """The kept sites, the log prior by site and the sampler's statistics, each (B, chain, draw, ...)."""

    def each(function: Callable[[Any], Any], items: Any) -> Any:
        return jax.vmap(function)(items) if plan.vectorise else jax.lax.map(function, items)

    def posterior(own: Batch) -> tuple[dict[str, Array], ...]:
        def position(white: Array) -> Array:
            return own.centre + ((own.root * white).sum(1) if own.root.ndim == 2 else own.root * white)

        def potential(white: Array) -> Array:
            return target.potential(position(white), own.data)

        def sites(white: Array) -> tuple[dict[str, Array], dict[str, Array]]:
            trace = target.trace(position(white), own.data)
            return {name: trace[name]["value"] for name in plan.kept}, log_prior_in(trace)

        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(own.seed), own.stream), attempt)
        chain = partial(_chain, potential, len(own.centre), plan, target_accept)
        white, stats = each(chain, jax.random.split(key, plan.chains))
        return *jax.vmap(jax.vmap(sites))(white), stats

    return each(posterior, batch)


def _chain(
    potential: Callable[[Array], Array], dimensions: int, plan: Plan, target_accept: float, key: Array
) -> tuple[Array, dict[str, Array]]:
    start_key, key = jax.random.split(key)
    start = jax.random.uniform(start_key, (dimensions,), minval=-_START, maxval=_START)
    init, advance = hmc(potential, algo=plan.algorithm)
    if plan.algorithm == NUTS:
        state = init(start, plan.warmup, step_size=_FIRST_STEP, target_accept_prob=target_accept, rng_key=key)
    else:
        steps = ceil(_STEPS * max(dimensions / _UP_TO_DIMENSIONS, 1) ** 0.25)
        fixed = {"adapt_step_size": False, "adapt_mass_matrix": False, "trajectory_length": None}
        state = init(start, 0, step_size=_TRAJECTORY / steps, num_steps=steps, rng_key=key, **fixed)

    def step(state: Any, _: None) -> tuple[Any, tuple[Array, dict[str, Array]]]:
        state = advance(state)
        stats = {
            "diverging": state.diverging,
            "energy": state.energy,
            "n_steps": jnp.int32(state.num_steps),
            "acceptance_rate": state.accept_prob,
        }
        return state, (state.z, stats)

    every = jax.lax.scan(step, state, length=plan.warmup + plan.draws)[1]
    return jax.tree.map(lambda x: x[plan.warmup :], every)
