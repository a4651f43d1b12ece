"""The specific-source model that fits real scores: the population model, set free where real scores break it.

(9.8) ties a source's own scores to its scores with others (κ = √2), and has no effect for a pair of random sources
(G = 0), which for a distance is the largest of all. So κ, W and G are estimated. It also takes every source's scores
to split between the strata in one proportion, while a real source may be noisier, or more remote, than the others.
So each stratum of the known source's scores has a variance of its own, with a prior learnt from held-out sources.

Those variances would fit any known set, however faulty. The check of fit therefore draws them anew from that prior
(a mixed predictive check), and so asks whether the set varies as some source of the population might.
"""

from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from kbf_jax.core import published
from kbf_jax.core.design import Parameters
from kbf_jax.inference.prior_scales import PARTS
from kbf_jax.inference.score_data import ScoreData, observe
from kbf_jax.inference.target import Target
from kbf_jax.methods.new_source import learn_new_source
from kbf_jax.methods.population import Population, sample_putative_location
from kbf_jax.methods.score_model import ScoreModel, sample_error_variance, sample_location, sample_shares
from kbf_jax.objects import Objects

_TIMES_IN_A_SCORE = np.array([2, 1, 2, 4, 1])  # of the effects b, g, a, d and e


def specific_source_model(data: ScoreData) -> None:
    """It records `theta`, and `sigma`, the standard deviation of the scores, for kk, kP, PP and PP'."""
    priors, new_source = data.priors, data.scales.new_source
    share, theta = sample_shares(priors, len(_TIMES_IN_A_SCORE)), sample_location(data)
    a, b, d, _, e = _variances(share)
    # Within sources the data pin down the scores' variance, and between them the error's.
    spread = sample_error_variance(data, error_share=jnp.array([1, e]))
    # At a coupling of 1, the effects that κ carries into a source add as much variance as a and e do.
    coupling = numpyro.sample("coupling", dist.Normal(0, 1))
    beta = dist.Beta(priors.share_concentration, priors.share_concentration)
    own_theta = sample_putative_location(priors, theta + new_source.offset * spread, spread)
    ratios = dist.LogNormal(new_source.log_ratio_mean, new_source.log_ratio_deviation)
    sites = {
        "theta": numpyro.deterministic("theta", jnp.append(own_theta, theta)),
        "share": numpyro.deterministic("share", share),
        "kappa": numpyro.deterministic("kappa", coupling * jnp.sqrt((2 * a + e) / (b + 2 * d))),
        "within_share": numpyro.sample("within_share", beta),
        "putative_ratio": numpyro.sample("putative_ratio", ratios),
    }
    sites["sigma"] = numpyro.deterministic("sigma", _spreads(spread, sites))  # type: ignore[arg-type]
    observe(data, SpecificSource.parameters(data.putative, sites))  # type: ignore[arg-type]


@dataclass(frozen=True)
class SpecificSource(Population):
    """The specific-source Bayes factor of that model."""

    name = "specific-source"
    effects = ("b", "g", "a", "d", "e")
    recorded = (*Population.recorded, "kappa", "within_share", "putative_ratio")
    drawn_anew = ("putative_ratio",)
    samples_the_error = (False, True)
    ratios_like = PARTS
    target = Target(
        specific_source_model,
        (
            ("shares", (4,)),
            ("location", (2,)),
            ("error_variance", (2,)),
            ("putative_location", (2,)),
            ("putative_ratio", (len(PARTS),)),
            ("coupling", ()),
            ("within_share", ()),
        ),
    )

    def settled_on(self, whole: Objects) -> ScoreModel:
        method = super().settled_on(whole)
        if method.new_source is not None:
            return method
        assert method.kernel is not None
        return replace(method, new_source=learn_new_source(whole, method.kernel, self.panel_sizes(whole), self.priors))

    @staticmethod
    def parameters(putative: Array, sites: dict[str, Array]) -> Parameters:
        """The known source's σ are worked out again, since its ratios may have been drawn anew."""
        return published.specific_source(
            putative,
            sites["theta"],
            _spreads(sites["sigma"][2:], sites),
            _variances(sites["share"]),
            sites["kappa"],
            sites["within_share"],
            _scales_and_stretch(sites["putative_ratio"])[1],
        )


def _variances(share: Array) -> Array:
    """Of the effects a, b, d, g and e."""
    b, g, a, d, e = share / _TIMES_IN_A_SCORE
    return jnp.array([a, b, d, g, e])


def _scales_and_stretch(variance_ratio: Array) -> tuple[Array, Array]:
    """The five ratios as the general model has them: two of σ, for kk and kP, and the stretch of the other strata."""
    kk_residual, kk_objects, kp_residual, kp_objects, kp_means = jnp.sqrt(variance_ratio)
    stretch = jnp.array([kk_residual / kk_objects, kp_residual / kp_means, kp_objects / kp_means])
    return jnp.array([kk_objects, kp_means]), stretch


def _spreads(of_random_sources: Array, sites: dict[str, Array]) -> Array:
    """The standard deviations of kk, kP, PP and PP', from the last two."""
    scale, stretch = _scales_and_stretch(sites["putative_ratio"])
    variance = _variances(sites["share"])
    var_z, _ = published.specific_source_variances(variance, sites["kappa"], sites["within_share"], stretch)
    return jnp.append(of_random_sources * scale * jnp.sqrt(var_z[:2] / var_z[2:]), of_random_sources)
