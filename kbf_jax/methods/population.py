"""The dissertation's population model (Part IV): did the trace come from this specific source?"""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from kbf_jax.core import published
from kbf_jax.core.design import Parameters
from kbf_jax.core.likelihood import log_likelihood
from kbf_jax.core.statistics import Statistics
from kbf_jax.inference.predictive import Types
from kbf_jax.inference.priors import Priors
from kbf_jax.inference.target import Target
from kbf_jax.methods.score_model import ScoreData, ScoreModel, sample_shares_and_scales


def population_model(data: ScoreData) -> None:
    """Equation (9.8) with its priors. It records `theta` and `sigma` for kk, kP, PP and PP'."""
    share, theta, sigma = sample_shares_and_scales(data.priors, 4)
    own_theta, ratio = sample_putative_source(data.priors, theta, sigma)
    sites = {
        "theta": numpyro.deterministic("theta", jnp.append(own_theta, theta)),
        "sigma": numpyro.deterministic("sigma", jnp.append(sigma * jnp.sqrt(ratio), sigma)),
        "share": numpyro.deterministic("share", share),
    }
    numpyro.factor("scores", log_likelihood(data.statistics, Population.parameters(data.putative, sites)))  # type: ignore[arg-type]


def sample_putative_source(priors: Priors, theta: Array, sigma: Array) -> tuple[Array, Array]:
    """Sample θ_kk and θ_kP, and the ratios of their σ² to those of PP and PP'.

    One or two known objects say almost nothing of them, so they are centred on those of a random source.
    """
    own_theta = numpyro.sample("putative_location", dist.Normal(theta, priors.putative_theta_sd * sigma))
    shape = priors.putative_sigma_shape
    return own_theta, numpyro.sample("putative_ratio", dist.InverseGamma(shape, shape), sample_shape=(2,))  # type: ignore[return-value]


@dataclass(frozen=True)
class Population(ScoreModel):
    """The specific-source Bayes factor (9.31)."""

    name = "population"
    symmetric = False
    comparisons = ("kk", "kP", "PP", "PP'")
    # In this order the simplex's coordinates are nearly independent.
    effects: ClassVar[tuple[str, ...]] = ("b", "a", "d", "e")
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
        return Types(self.comparisons, np.where(putative, 0, 2), np.where(putative[:, None] | putative, 1, 3))

    def start(self, statistics: Statistics, base: np.ndarray) -> np.ndarray:
        """The putative source's means and spreads are set off from the population's as the data are."""
        s, start = jax.device_get(statistics), np.tile(base, (len(statistics.count), 1))
        count, n = s.count[:, :-2], s.size[:, :-2]
        own, others = s.count[:, -2], count[:, None] - np.eye(count.shape[1])
        blocks = count[:, :, None] * others

        def offset(
            k: np.ndarray, present: np.ndarray, population: np.ndarray, weights: np.ndarray
        ) -> np.ndarray:
            return present * (k - _mean(population * weights, weights))

        def log_ratio(
            k: np.ndarray, df: np.ndarray, population: np.ndarray, population_df: np.ndarray
        ) -> np.ndarray:
            typical = _mean(population, population_df) + 1e-12
            return np.log((k / typical + 6) / (df + 6)) * (typical > 1e-12)

        with_population = _mean(count * s.mean_between[:, -2, :-2], count)
        place = self.target.unflatten(np.arange(len(base)))
        (within_at, between_at), own_at, ratio_at = (
            place[name] for name in ("location", "putative_location", "putative_ratio")
        )
        start[:, own_at[0]] = base[within_at] + offset(
            s.mean_within[:, -2], s.size[:, -2] > 1, s.mean_within[:, :-2], count * (n > 1)
        )
        start[:, own_at[1]] = base[between_at] + offset(
            with_population, own, s.mean_between[:, :-2, :-2], blocks
        )
        within = s.residual_within + s.y_scatter[:, :, 0, 0]
        df = s.count * np.maximum(s.size * (s.size - 1) / 2 - 1, 0)
        start[:, ratio_at[0]] = log_ratio(within[:, -2], df[:, -2], within[:, :-2], df[:, :-2])
        start[:, ratio_at[1]] = log_ratio(
            s.residual_between[:, -2].sum(1),
            (s.size[:, -2] - 1) * (count * (n - 1)).sum(1),
            s.residual_between[:, :-2, :-2],
            blocks * (n[:, :, None] - 1) * (n[:, None] - 1),
        )
        return start

    def posterior_labels(self, known: int, trace: int) -> list[int]:
        return [0] * known + [-1] * trace  # the control scores only, as in (9.31)


def _mean(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(B,) the sum of the totals over the sum of the weights, for each of a batch."""
    return totals.reshape(len(totals), -1).sum(1) / np.maximum(weights.reshape(len(totals), -1).sum(1), 1)
