"""NUTS, compiled once for a model and then reused for any data of the same shape."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from numpyro.infer.hmc import hmc

from kbf_jax import progress
from kbf_jax.device import on_gpu
from kbf_jax.errors import ConvergenceError
from kbf_jax.inference.diagnostics import diagnose, to_tree
from kbf_jax.inference.sampler import Sampler
from kbf_jax.inference.target import Target


def sample_posterior(
    target: Target,
    data: Any,
    centre: np.ndarray,
    root: np.ndarray,
    *,
    report: Callable[[dict[str, np.ndarray]], xr.Dataset],
    sampler: Sampler,
    seed: int,
) -> xr.DataTree:
    """Sample until the convergence checks pass, with smaller steps and longer chains at each retry.

    Args:
        centre, root: a guess at the posterior, as centre + root @ N(0, I). The chains run in those whitened
            coordinates. `root` is (d, d), or (d,) for a diagonal.
        report: turns the sites' (chain, draw, ...) values into the variables that are checked and returned.

    Raises:
        ConvergenceError: if the last retry fails too.
    """
    vectorise = on_gpu() if sampler.vectorise is None else sampler.vectorise
    for attempt, (caution, length) in enumerate([(1, 1), (4, 1), (20, 4)]):
        progress.report("Sampling the posterior" + " again" * (attempt > 0))
        run = replace(sampler, draws=sampler.draws * length, warmup=sampler.warmup * length)
        accept = 1 - (1 - sampler.target_accept) / caution
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), attempt), run.chains)
        sites, stats = jax.device_get(
            _chains(target, run.warmup, run.draws, vectorise, data, centre, root, accept, keys)
        )
        tree = to_tree(report(sites), stats, attempts=attempt + 1, target_accept=accept, seed=seed)
        diagnosis = diagnose(tree)
        if not diagnosis.problems:
            return tree
    raise ConvergenceError(
        f"The sampler failed its checks three times, so there is no result: {'; '.join(diagnosis.problems)}. "
        "Try more draws, another kernel, or more data."
    )


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _chains(
    target: Target,
    warmup: int,
    draws: int,
    vectorise: bool,
    data: Any,
    centre: Array,
    root: Array,
    accept: float,
    keys: Array,
) -> tuple[dict[str, Array], dict[str, Array]]:
    def position(white: Array) -> Array:
        return centre + ((root * white).sum(1) if root.ndim == 2 else root * white)

    init, advance = hmc(lambda white: target.potential(position(white), data), algo="NUTS")

    def step(state: Any, _: None) -> tuple[Any, tuple[Array, dict[str, Array]]]:
        state = advance(state)
        stats = {
            "diverging": state.diverging,
            "energy": state.energy,
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
        }
        return state, (state.z, stats)

    def chain(key: Array) -> tuple[Array, dict[str, Array]]:
        start_key, key = jax.random.split(key)
        start = jax.random.uniform(start_key, jnp.shape(centre), minval=-2, maxval=2)
        state = init(start, warmup, step_size=0.3, target_accept_prob=accept, rng_key=key)
        return jax.tree.map(lambda x: x[warmup:], jax.lax.scan(step, state, length=warmup + draws)[1])

    white, stats = jax.vmap(chain)(keys) if vectorise else jax.lax.map(chain, keys)
    return jax.vmap(jax.vmap(lambda w: target.constrain(position(w), data)))(white), stats
