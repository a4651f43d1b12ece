"""The specific-source model that fits real scores: the population model with κ, W and G set free.

(9.8) ties a source's own scores to its scores with others (κ = √2), and has no effect for a pair of random sources
(G = 0), which for a distance is the largest of all.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from kbf_jax.core import published
from kbf_jax.core.design import Parameters
from kbf_jax.core.likelihood import log_likelihood
from kbf_jax.inference.target import Target
from kbf_jax.methods.population import Population, sample_putative_source
from kbf_jax.methods.score_model import ScoreData

_TIMES_IN_A_SCORE = np.array([2, 1, 2, 4, 1])  # of the effects b, g, a, d and e


def specific_source_model(data: ScoreData) -> None:
    """It records `theta`, and `sigma`, the standard deviation of the scores, for kk, kP, PP and PP'."""
    priors, concentration = data.priors, data.priors.share_concentration
    share = numpyro.sample("shares", dist.Dirichlet(concentration * np.ones(len(_TIMES_IN_A_SCORE))))
    theta = numpyro.sample("location", dist.Normal(priors.theta_mean, priors.theta_sd), sample_shape=(2,))
    variance = _variances(share)
    a, b, d, _, e = variance

    # Both variances are inverse-gamma. Between sources the data pin down σ² E far better, so that is sampled.
    pinned = jnp.array([1, e])
    spread = jnp.sqrt(
        numpyro.sample("error_variance", dist.InverseGamma(priors.sigma_shape, priors.sigma_scale * pinned))
        / pinned
    )
    # At a coupling of 1, the effects that κ carries into a source add as much variance as a and e do.
    coupling = numpyro.sample("coupling", dist.Normal(0, 1))
    kappa = numpyro.deterministic("kappa", coupling * jnp.sqrt((2 * a + e) / (b + 2 * d)))
    within_share = numpyro.sample("within_share", dist.Beta(concentration, concentration))

    own_theta, ratio = sample_putative_source(priors, theta, spread)
    var_z, _ = published.specific_source_variances(variance, kappa, within_share)
    sites = {
        "theta": numpyro.deterministic("theta", jnp.append(own_theta, theta)),
        "sigma": numpyro.deterministic(
            "sigma", jnp.append(spread * jnp.sqrt(ratio * var_z[:2] / var_z[2:]), spread)
        ),
        "share": numpyro.deterministic("share", share),
        "kappa": kappa,
        "within_share": within_share,
    }
    numpyro.factor("scores", log_likelihood(data.statistics, SpecificSource.parameters(data.putative, sites)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class SpecificSource(Population):
    """The specific-source Bayes factor of that model."""

    name = "specific-source"
    effects = ("b", "g", "a", "d", "e")
    recorded = (*Population.recorded, "kappa", "within_share")
    samples_the_error = (False, True)
    target = Target(
        specific_source_model,
        (
            ("shares", (4,)),
            ("location", (2,)),
            ("error_variance", (2,)),
            ("putative_location", (2,)),
            ("putative_ratio", (2,)),
            ("coupling", ()),
            ("within_share", ()),
        ),
    )

    @staticmethod
    def parameters(putative: Array, sites: dict[str, Array]) -> Parameters:
        return published.specific_source(
            putative,
            sites["theta"],
            sites["sigma"],
            _variances(sites["share"]),
            sites["kappa"],
            sites["within_share"],
        )


def _variances(share: Array) -> Array:
    """Of the effects a, b, d, g and e."""
    b, g, a, d, e = share / _TIMES_IN_A_SCORE
    return jnp.array([a, b, d, g, e])
