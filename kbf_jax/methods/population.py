"""The dissertation's population model (Part IV): did the trace come from this specific source?"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from kbf_jax.core import published
from kbf_jax.core.likelihood import log_likelihood
from kbf_jax.core.statistics import Statistics
from kbf_jax.inference.target import Target
from kbf_jax.methods.score_model import ScoreData, ScoreModel, sample_shares_and_scales


def population_model(data: ScoreData) -> None:
    """Equation (9.8) with its priors. It records `theta` and `sigma` for kk, kP, PP and PP'.

    One or two known objects say almost nothing of θ_kk and σ_kk, so the putative source's parameters are
    centred on those of a random source.
    """
    priors = data.priors
    share, theta, sigma = sample_shares_and_scales(priors, 4)
    own_theta = numpyro.sample("putative_location", dist.Normal(theta, priors.putative_theta_sd * sigma))
    shape = priors.putative_sigma_shape
    ratio = numpyro.sample("putative_ratio", dist.InverseGamma(shape, shape), sample_shape=(2,))
    theta = numpyro.deterministic("theta", jnp.append(own_theta, theta))
    sigma = numpyro.deterministic("sigma", jnp.append(sigma * jnp.sqrt(ratio), sigma))
    b, a, d, e = share / np.array([2, 2, 4, 1])
    parameters = published.population(data.putative, theta, sigma, (a, b, d, e))  # type: ignore[arg-type]
    numpyro.factor("scores", log_likelihood(data.statistics, parameters))


@dataclass(frozen=True)
class Population(ScoreModel):
    """The specific-source Bayes factor (9.31)."""

    name = "population"
    symmetric = False
    comparisons = ("kk", "kP", "PP", "PP'")
    effects = ("b", "a", "d", "e")  # in this order the simplex's coordinates are nearly independent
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
        start[:, 7] = base[3] + offset(
            s.mean_within[:, -2], s.size[:, -2] > 1, s.mean_within[:, :-2], count * (n > 1)
        )
        start[:, 8] = base[4] + offset(with_population, own, s.mean_between[:, :-2, :-2], blocks)
        within = s.residual_within + s.y_scatter[:, :, 0, 0]
        df = s.count * np.maximum(s.size * (s.size - 1) / 2 - 1, 0)
        start[:, 9] = log_ratio(within[:, -2], df[:, -2], within[:, :-2], df[:, :-2])
        start[:, 10] = log_ratio(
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
