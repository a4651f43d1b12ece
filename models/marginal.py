"""A marginal likelihood by another route than the library's: NumPyro's own MCMC, then bridge sampling."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro.infer import MCMC, NUTS
from numpyro.infer.util import potential_energy
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def bridge_sample(
    model: Callable[[Any], None], data: Any, start: dict[str, Any], seed: int = 0, draws: int = 2000
) -> float:
    """Meng and Wong's (1996) estimate of log p(data), between the posterior and a normal fitted to it.

    Args:
        start: the chain's unconstrained starting point, by site.
    """
    position, unravel = ravel_pytree(start)

    def energy(z: jax.Array) -> jax.Array:
        return potential_energy(model, (data,), {}, unravel(z))

    mcmc = MCMC(
        NUTS(potential_fn=energy, dense_mass=True), num_warmup=1000, num_samples=2 * draws, progress_bar=False
    )
    mcmc.run(jax.random.key(seed), init_params=position)
    posterior = np.asarray(mcmc.get_samples())
    proposal = multivariate_normal(posterior[:draws].mean(0), np.cov(posterior[:draws].T), seed=seed)
    potential = jax.jit(jax.vmap(energy))
    first, second = (
        -np.asarray(potential(x)) - proposal.logpdf(x) for x in (posterior[draws:], proposal.rvs(draws))
    )
    estimate = np.median(first)
    for _ in range(100):
        estimate = logsumexp(second - np.logaddexp(second, estimate)) - logsumexp(
            -np.logaddexp(first, estimate)
        )
    return float(estimate)
