"""The specific-source model that fits real scores: the population model, set free where real scores break it.

- κ, W and G are estimated. (9.8) ties a source's own scores to its scores with others (κ = √2), and has no effect for
  a pair of random sources (G = 0), which for a distance is the largest of all.
- So is the variance of d_{i:u}, an object's effect with its own source. For an angle it is far below the other d's.
- Each stratum of the known source's scores has a variance of its own, since a real source may be noisier, or more
  remote, than the rest. Their prior is learnt from held-out sources.

Those variances would fit any known set, however faulty. The check of fit therefore draws them anew from that prior
(a mixed predictive check), and so asks whether the set varies as some source of the population might.
"""

from dataclasses import dataclass, replace
from typing import Any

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
from kbf_jax.methods.population import Population
from kbf_jax.methods.score_model import ScoreModel
from kbf_jax.methods.score_priors import sample_error_variance, sample_location, sample_shares
from kbf_jax.methods.streaming import ScoredPopulation
from kbf_jax.objects import Objects

_TIMES_IN_A_SCORE = np.array([2, 1, 2, 4, 1])  # of the effects b, g, a, d and e
_ROUGH_ERROR_SHARE_WITHIN = 0.2
_LEANING_DEVIATION = 0.6


def specific_source_model(data: ScoreData) -> None:
    """It records `theta`, and `sigma`, the standard deviation of the scores, for kk, kP, PP and PP'."""
    priors, new_source = data.priors, data.scales.new_source
    beta = dist.Beta(priors.share_concentration, priors.share_concentration)
    # An object carries a and d_{i:u} into every block, so the data pin down their sum. It is split afterwards.
    b, g, carried, d_other, e = sample_shares(priors, len(_TIMES_IN_A_SCORE))
    d_own = carried * numpyro.sample("carried_split", beta)
    a = carried - d_own
    # At a coupling of 1, the effects that κ carries into a source add as much variance as a and e do.
    # Where little is carried either sign fits, and the posterior would have two modes. So the prior leans to one.
    sign = data.scales.coupling_sign
    coupling = numpyro.sample("coupling", dist.Normal(sign, jnp.where(sign == 0, 1, _LEANING_DEVIATION)))
    kappa = coupling * jnp.sqrt((a + e) / (b / 2 + d_own))
    ratios = dist.LogNormal(new_source.log_ratio_mean, new_source.log_ratio_deviation)
    sites: dict[str, Any] = {
        "share": numpyro.deterministic("share", jnp.array([b, g, a, d_own + d_other, e])),
        "kappa": numpyro.deterministic("kappa", kappa),
        "own_share": numpyro.deterministic("own_share", d_own / (d_own + d_other)),
        "within_share": numpyro.sample("within_share", beta),
        "putative_ratio": numpyro.sample("putative_ratio", ratios),
    }
    # The data pin down the error's variance; but within small sources, which have little residual, the scores'.
    e_within = e * (1 - sites["within_share"]) / ((a + e) * (1 + coupling**2))
    error_share = jnp.array([jnp.where(data.scales.large_sources, e_within, 1), e])
    theta, spread = sample_location(data), sample_error_variance(data, error_share)
    sites["sigma"] = numpyro.deterministic("sigma", _spreads(spread, sites))
    prior = dist.Normal(theta + new_source.offset * spread, priors.putative_theta_sd * spread)
    # The known source has no w, and its stretched strata do not touch its block means.
    scale = _scales_and_stretch(sites["putative_ratio"])[0] * jnp.sqrt(
        jnp.array([1 - sites["within_share"], 1])
    )
    own_theta = _sample_near_the_scores(data, prior, scale * spread)
    sites["theta"] = numpyro.deterministic("theta", jnp.append(own_theta, theta))
    observe(data, SpecificSource.parameters(jnp.asarray(data.putative), sites))


def _sample_near_the_scores(data: ScoreData, prior: dist.Normal, spread: Array) -> Array:
    """θ_kk and θ_kP, with exactly that prior, in coordinates that are nearly standard normal in the posterior.

    Otherwise θ_kk and the poorly known σ_kk of a small set form a funnel, in which the sampler diverges.
    """
    s, known = data.statistics, data.putative * data.statistics.count
    size, others = (known * s.size).sum(), ~data.putative * s.count
    with_others = (known[:, None] * s.mean_between * others).sum() / others.sum()
    observed = jnp.array([(known * s.mean_within).sum(), with_others])
    # About how many independent scores each of those means is worth.
    worth = jnp.array([size / 2 * (size > 1), others.sum() * (size > 0)])
    precision = prior.scale**-2 + worth / spread**2
    centre, width = prior.loc + worth / spread**2 / precision * (observed - prior.loc), precision**-0.5
    standard = dist.Normal((prior.loc - centre) / width, prior.scale / width)
    return centre + width * numpyro.sample("putative_offset", standard)


@dataclass(frozen=True)
class SpecificSource(Population):
    """The specific-source Bayes factor of that model."""

    name = "specific-source"
    effects = ("b", "g", "a", "d", "e")
    recorded = (*Population.recorded, "kappa", "own_share", "within_share", "putative_ratio")
    putative_sites = ("putative_offset", "putative_ratio")
    drawn_anew = ("putative_ratio",)
    ratios_like = PARTS
    target = Target(
        specific_source_model,
        (
            ("shares", (4,)),
            ("location", (2,)),
            ("error_variance", (2,)),
            ("putative_offset", (2,)),
            ("putative_ratio", (len(PARTS),)),
            ("carried_split", ()),
            ("coupling", ()),
            ("within_share", ()),
        ),
    )

    def settled_on(self, whole: Objects) -> ScoreModel:
        method = super().settled_on(whole)
        if method.new_source is not None:
            return method
        assert method.kernel is not None
        return replace(
            method, new_source=learn_new_source(whole, method.kernel, self.panel_sizes(whole), self.priors)
        )

    def rough_error_shares(self, scored: ScoredPopulation, e: float) -> np.ndarray:
        return np.array([_ROUGH_ERROR_SHARE_WITHIN if scored.has_large_sources else 1, e])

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
            sites["own_share"],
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
    var_z, _ = published.specific_source_variances(
        variance, sites["kappa"], sites["within_share"], sites["own_share"], stretch
    )
    return jnp.append(of_random_sources * scale * jnp.sqrt(var_z[:2] / var_z[2:]), of_random_sources)
