"""The two-class and multi-class model (3.8, 6.8), and its posterior.

The score of objects u and v, of classes i and h, is θ_ih + σ_ih (a_u + a_v + e_uv). The error e has the
share E of a unit variance, and the object effects have the rest. A block holds the scores of two classes.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import xarray as xr
from jax import Array
from numpyro.distributions import constraints

from kbf_jax.batching import as_batch, bucket, pad
from kbf_jax.core import eigen, published
from kbf_jax.core.design import Design, Parameters
from kbf_jax.core.statistics import LEAST_VARIANCE
from kbf_jax.inference.chains import Batch
from kbf_jax.inference.distribution import ScoreNormal
from kbf_jax.inference.predictive import Layout, Squares, Types
from kbf_jax.inference.priors import Priors
from kbf_jax.inference.sampler import Sampler
from kbf_jax.inference.sampling import Draws, sample_together
from kbf_jax.inference.score_data import SCORES, predicting
from kbf_jax.inference.target import Target, prior_draws
from kbf_jax.inference.trees import DIMENSIONS, PRIOR_DRAWS, Description, Sampled, score_model_tree

RECORDED = ("theta", "sigma", "share")  # the sites that a posterior holds
_HALF_POOLING = (
    5  # with this many other classes, the prior of σ² has half the shape that it has with very many
)


class ClassData(NamedTuple):
    """The sufficient statistics of M objects in K classes, and the priors. (K, K) arrays are symmetric."""

    label: np.ndarray  # (M,) each object's class, or K for padding
    size: np.ndarray  # (K,)
    mean: np.ndarray  # (K, K) of each block
    square: np.ndarray  # (K, K) sum of squares about that mean
    rows: np.ndarray  # (M, K) each object's sum of scores with each class, about the block's mean
    pooled: np.ndarray  # (K, K) the variance on which the prior of σ² is centred
    priors: Priors

    @classmethod
    def of(cls, scores: np.ndarray, label: np.ndarray, priors: Priors = Priors()) -> ClassData:  # noqa: B008
        """Reduce a matrix of standardised scores, whose diagonal is ignored. Classes are numbered from 0."""
        member = np.eye(label.max() + 1)[label]
        size, within = member.sum(0), np.eye(member.shape[1], dtype=bool)
        scored, count = ~np.eye(len(label), dtype=bool), block_sizes(size)
        mean = member.T @ np.where(scored, scores, 0) @ member / np.maximum(count * (1 + within), 1)
        centred = np.where(scored, scores - mean[np.ix_(label, label)], 0)
        square = member.T @ centred**2 @ member / (1 + within)

        pooled = np.empty_like(square)
        for kind in (within, ~within):
            blocks = np.triu(kind) & (count > 0)
            # Where blocks are too small to show a spread, that of their means stands in, as one more score.
            spread = mean[blocks].var() if blocks.sum() > 1 else 1.0
            df = (count[blocks] - 1).sum()
            total = square[blocks].sum() + (df < 3) * spread + LEAST_VARIANCE
            pooled[kind] = total / (df + (df < 3))
        padded = bucket(len(label), 16)
        rows = pad(centred @ member, padded)
        return cls(pad(label, padded, fill=len(size)), size, mean, square, rows, pooled, priors)

    @property
    def sigma_shape(self) -> float:
        """Of the prior of σ². With few classes the pooled variance is largely a block's own, so it counts less."""
        others = max(len(self.size) - 1, 1)
        return self.priors.putative_sigma_shape * others / (others + _HALF_POOLING)


def block_sizes(size: np.ndarray) -> np.ndarray:
    """(K, K) the number of scores in each block."""
    eye = np.eye(len(size))
    return size[:, None] * (size - eye) / (1 + eye)


def log_likelihood(data: ClassData, theta: Array, sigma: Array, error_share: Array) -> Array:
    """The exact log density of the scores. θ and σ list the blocks i ≤ h by row."""
    k, n, upper = len(data.size), data.size.sum(), np.triu_indices(len(data.size))
    count, offset = block_sizes(data.size)[upper], (data.mean[upper] - theta) / sigma
    shift = (_symmetric(offset) * (data.size - jnp.eye(k))).sum(1)
    row_sums = (data.rows * _symmetric(1 / sigma)[data.label]).sum(1) + jnp.append(shift, 0)[data.label]
    squares = eigen.sums_of_squares(n, row_sums, (data.square[upper] / sigma**2 + count * offset**2).sum())
    values = eigen.eigenvalues(n, (1 - error_share) / 2, error_share)
    log_det = eigen.multiplicities(n) @ jnp.log(2 * jnp.pi * values) + 2 * count @ jnp.log(sigma)
    return -(log_det + (squares / values).sum()) / 2


def multiclass_model(data: ClassData) -> None:
    """Equation (6.8) with its priors: normal `theta`, inverse-gamma `variance` (σ²), beta `error_share`.

    A few controls say little of their class's σ, so each σ² is centred on the variance pooled over all the
    blocks within classes, or over all those between.
    """
    priors, pooled = data.priors, data.pooled[np.triu_indices(len(data.size))]
    shape, concentration = data.sigma_shape, priors.share_concentration
    share = numpyro.sample("error_share", dist.Beta(concentration, concentration))
    with numpyro.plate("comparison", len(pooled)):
        theta = numpyro.sample("theta", dist.Normal(priors.theta_mean, priors.theta_sd))
        variance = numpyro.sample("variance", dist.InverseGamma(shape, shape * pooled))
    sigma = numpyro.deterministic("sigma", jnp.sqrt(variance))
    numpyro.deterministic("share", jnp.array([1 - share, share]))
    if predicting():
        design = Design.of(data.label[data.label < len(data.size)], np.arange(len(data.size)))
        numpyro.sample(SCORES, ScoreNormal(design, _general(theta, sigma, share)))
    else:
        numpyro.factor(SCORES, log_likelihood(data, theta, sigma, share))  # type: ignore[arg-type]


def whitened_target(classes: int) -> Target:
    """The same posterior and marginal likelihood, in coordinates that are nearly independent."""
    blocks = (classes * (classes + 1) // 2,)
    return Target(_whitened_model, (("log_odds", ()), ("log_weight", blocks), ("white", blocks)))


def whitened_start(log_odds: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """That target's point with θ at the block means, given log((1 - E) / E) and (K, K) weights 1 / (σ √E)."""
    log_weight = np.log(weight[np.triu_indices(len(weight))])
    return np.concatenate([[log_odds], log_weight, np.zeros_like(log_weight)])


def class_posterior(
    data: ClassData,
    start: np.ndarray,
    names: list[str],
    units: tuple[float, float],
    sampler: Sampler,
    seed: int,
) -> xr.DataTree:
    """Draws of every θ and σ, and of the variance shares.

    Args:
        start: near the mode, as `whitened_start` gives it.
        units: the centre and the scale by which the scores were standardised.
    """
    df = block_sizes(data.size)[np.triu_indices(len(names))] - 1 + 2 * data.sigma_shape
    root = np.concatenate([[2 / (data.size.sum() - len(names))], 1 / (2 * df), np.ones(len(df))]) ** 0.5
    batch = as_batch([Batch(data, start, root, seed, 0)])
    (draws,) = sample_together(whitened_target(len(names)), RECORDED, batch, sampler)
    return class_tree(data, draws, names, units, seed)


def class_tree(
    data: ClassData, draws: Draws, names: list[str], units: tuple[float, float], seed: int
) -> xr.DataTree:
    """Those draws in ArviZ's layout. The check of fit pools the blocks within classes, and those between."""
    pairs = zip(*np.triu_indices(len(names)), strict=True)
    comparisons = [" | ".join(sorted([names[i], names[h]])) for i, h in pairs]
    prior = jax.device_get(prior_draws(multiclass_model, PRIOR_DRAWS, seed, data))
    description = Description(
        "multiclass",
        Types.within_and_between(len(names)),
        DIMENSIONS,
        {"comparison": comparisons, "effect": ("a", "e")},
        _for_draws,
        {name: prior[name] for name in RECORDED},
        *units,
        sorted_dims=("comparison",),
    )
    sampled = Sampled(draws, Layout(np.ones(len(names)), data.size), _observed_squares(data))
    return score_model_tree([sampled], description, seed)


def _general(theta: Any, sigma: Any, error_share: Any) -> Parameters:
    theta = _symmetric(theta)
    return published.multiclass(theta, _symmetric(sigma), error_share).checked(len(theta))


@jax.jit
@jax.vmap
def _for_draws(sites: dict[str, Array]) -> Parameters:
    return _general(sites["theta"], sites["sigma"], sites["share"][1])


def _observed_squares(data: ClassData) -> Squares:
    """Every block has its own θ, so the block means leave nothing to check."""
    classes = len(data.size)
    own, member = np.eye(classes), np.eye(classes + 1)[data.label, :classes]
    terms = data.size - 2 * own
    objects = member.T @ data.rows**2 / np.where(terms > 0, terms, np.inf)
    residual = (data.square - objects - objects.T * (1 - own)) / (2 - own)
    strata = np.array([residual, objects, np.zeros_like(own)])
    return Squares(np.diagonal(strata, axis1=1, axis2=2), strata * (1 - own))


def _whitened_model(data: ClassData) -> None:
    """The data pin down σ² E far better than σ² or E, and θ is normal about the block means given both."""
    k, n, (first, second) = len(data.size), data.size.sum(), np.triu_indices(len(data.size))
    log_odds, log_weight, white = (
        jnp.asarray(numpyro.sample(name, dist.ImproperUniform(constraints.real, (), shape)))
        for name, shape in whitened_target(k).sites
    )
    count, odds = block_sizes(data.size), jnp.exp(log_odds)
    share, error_sd = 1 / (1 + odds), jnp.exp(-log_weight)

    # Block means inherit the three eigenspaces of the scores: overall mean, class effects, and the rest.
    root_count = jnp.sqrt(count[first, second])
    noise = white / root_count
    row_sums = (_symmetric(noise) * (data.size - jnp.eye(k))).sum(1)
    mean_row = data.size @ row_sums / n
    effect = (row_sums - mean_row) / (n - 2)
    stretch = jnp.sqrt(eigen.eigenvalues(n, odds / 2, 1.0))
    noise += (stretch[0] - 1) * mean_row / (n - 1) + (stretch[1] - 1) * (effect[first] + effect[second])

    sites = {
        "error_share": share,
        "theta": data.mean[first, second] + error_sd * noise,
        "variance": error_sd**2 / share,
    }
    jacobian = jnp.log(2 * sites["variance"] * error_sd / root_count).sum()
    jacobian += jnp.log(odds * share**2 * stretch[0]) + (k - 1) * jnp.log(stretch[1])
    numpyro.factor("jacobian", jacobian)
    numpyro.handlers.condition(multiclass_model, sites)(data)


def _symmetric(blocks: Array) -> Array:
    """(K, K) from a value for each block i ≤ h."""
    k = int((2 * len(blocks)) ** 0.5)
    index = np.zeros((k, k), int)
    index[np.triu_indices(k)] = np.arange(len(blocks))
    return jnp.asarray(blocks)[np.maximum(index, index.T)]
