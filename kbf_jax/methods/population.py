"""The dissertation's population model (Part IV): did the trace come from this specific source?"""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from kbf_jax.core import published
from kbf_jax.core.design import Parameters
from kbf_jax.core.statistics import Statistics
from kbf_jax.inference.predictive import WITH_A_KNOWN_SOURCE, Types
from kbf_jax.inference.prior_scales import PARTS
from kbf_jax.inference.score_data import ScoreData, observe
from kbf_jax.inference.target import Target
from kbf_jax.methods.rough import putative_offsets, putative_ratios
from kbf_jax.methods.score_model import ScoreModel
from kbf_jax.methods.score_priors import sample_shares_and_scales

_PRIOR_DF = 4  # about what the prior of a variance ratio is worth


def population_model(data: ScoreData) -> None:
    """Equation (9.8) with its priors. It records `theta` and `sigma` for kk, kP, PP and PP'."""
    share, theta, sigma = sample_shares_and_scales(data, 4)
    # One or two known objects say almost nothing of their source's θ and σ, so those are centred on a random source's.
    width, shape = data.priors.putative_theta_sd, data.priors.putative_sigma_shape
    own_theta = numpyro.sample("putative_location", dist.Normal(theta, width * sigma))
    ratio = numpyro.sample("putative_ratio", dist.InverseGamma(shape, shape), sample_shape=(2,))
    sites = {
        "theta": numpyro.deterministic("theta", jnp.append(own_theta, theta)),
        "sigma": numpyro.deterministic("sigma", jnp.append(sigma * jnp.sqrt(ratio), sigma)),
        "share": numpyro.deterministic("share", share),
    }
    observe(data, Population.parameters(data.putative, sites))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Population(ScoreModel):
    """The specific-source Bayes factor (9.31)."""

    name = "population"
    symmetric = False
    comparisons = WITH_A_KNOWN_SOURCE
    # In this order the simplex's coordinates are nearly independent.
    effects: ClassVar[tuple[str, ...]] = ("b", "a", "d", "e")
    putative_sites = ("putative_location", "putative_ratio")
    ratios_like: ClassVar[tuple[str, ...]] = ("kk objects", "kP residual")
    """The strata whose mean squares give a start for `putative_ratio`."""
    target = Target(
        population_model,
        (
            ("shares", (3,)),
            ("location", (2,)),
            ("error_variance", (2,)),
            ("putative_location", (2,)),
            ("putative_ratio", (2,)),
        ),
    )

    @staticmethod
    def parameters(putative: Array, sites: dict[str, Array]) -> Parameters:
        b, a, d, e = sites["share"] / np.array([2, 2, 4, 1])
        return published.population(putative, sites["theta"], sites["sigma"], jnp.array([a, b, d, e]))

    def types(self, putative: np.ndarray) -> Types:
        return Types.with_a_known_source(putative)

    def start(self, statistics: Statistics, base: np.ndarray) -> np.ndarray:
        """The putative source's means and spreads are set off from the population's as the data are."""
        start, place = super().start(statistics, base), self.target.unflatten(np.arange(len(base)))
        ratio, df = putative_ratios(statistics)[:, :, [PARTS.index(part) for part in self.ratios_like]]
        if "putative_location" in place:
            start[:, place["putative_location"]] = base[place["location"]] + putative_offsets(statistics)
        start[:, place["putative_ratio"]] = np.log((ratio * df + _PRIOR_DF) / (df + _PRIOR_DF))
        return start
