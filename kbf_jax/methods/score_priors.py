"""The priors that the three score models share, as NumPyro sites."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike

from kbf_jax.inference.priors import Priors
from kbf_jax.inference.score_data import ScoreData


def sample_shares(priors: Priors, effects: int) -> Array:
    """Each effect's share of the variance between random sources. Those of d and e are the last two."""
    is_small = np.arange(effects) >= effects - 2
    concentration = jnp.where(is_small, priors.small_share_concentration, priors.share_concentration)
    return jnp.asarray(numpyro.sample("shares", dist.Dirichlet(concentration)))


def sample_location(data: ScoreData) -> Array:
    """θ within random sources, and between them."""
    priors, scales = data.priors, data.scales
    prior = dist.Normal(
        scales.mean + scales.deviation * priors.theta_mean, scales.deviation * priors.theta_sd
    )
    return jnp.asarray(numpyro.sample("location", prior, sample_shape=(2,)))


def sample_error_variance(data: ScoreData, error_share: ArrayLike) -> Array:
    """Sample σ² E within random sources and between them, and return σ.

    The data pin down that product far better than σ² or E. σ² keeps its own inverse-gamma prior.
    """
    scale = data.priors.sigma_scale * data.scales.variance * error_share
    error = numpyro.sample("error_variance", dist.InverseGamma(data.priors.sigma_shape, scale))
    return jnp.sqrt(error / error_share)


def sample_shares_and_scales(data: ScoreData, effects: int) -> tuple[Array, Array, Array]:
    """The variance shares, and θ and σ within and between random sources."""
    share = sample_shares(data.priors, effects)
    return share, sample_location(data), sample_error_variance(data, share[-1])
