"""Algorithms 1 to 6 of Ausdemore (2021): Gibbs samplers with a Metropolis-Hastings step for the shares.

They are a baseline, not a way to weigh evidence. The step for the shares evaluates a χ² density at a
statistic that depends on the shares, with no determinant, so the chains do not target the model's
posterior; and the Dirichlet proposal is so wide that it is seldom accepted. Both are kept as published.

Three slips in the printed formulas are mended. The mean of θ's conditional has its factor ω, and Σ its
factor σ², in (3.29), (6.24) and (9.29). The between-source sums of (3.20) and (6.17) have 1, 2n₀ - 2 and
(n₀ - 1)² degrees of freedom. The degrees of freedom of (9.27) count the block means that it sums.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import arviz as az
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import gammaln

from models.original_sums import Blocks, Sums, class_sums, population_sums, split_blocks

COMPARISONS = ("kk", "kP", "PP", "PP'")


@dataclass(frozen=True)
class Hyperparameters:
    """The priors, for which the dissertation gives families but no values.

    Those of θ and σ² apply to the scores standardised by their overall mean and deviation. Each may be
    one number or one for each comparison type.

    Attributes:
        theta_mean: φ in θ ~ N(φ, ω).
        theta_variance: ω.
        sigma_shape: α in σ² ~ InverseGamma(α, β).
        sigma_scale: β.
        concentration: of the shares' beta or Dirichlet prior; one number, or one for each share.
    """

    theta_mean: float | Sequence[float] = 0.0
    theta_variance: float | Sequence[float] = 100.0
    sigma_shape: float | Sequence[float] = 0.01
    sigma_scale: float | Sequence[float] = 0.01
    concentration: float | Sequence[float] = 1.0

    def __post_init__(self) -> None:
        for name in ("theta_variance", "sigma_shape", "sigma_scale", "concentration"):
            if not np.all(np.asarray(getattr(self, name)) > 0):
                raise ValueError(f"{name} must be positive.")


@dataclass(frozen=True)
class _Design:
    """What differs between the samplers for classes and for a population.

    Attributes:
        dim: the name of the dimension over comparison types.
        types: their names.
        effects: the names of the S shares, which sum to 1.
        variances: (S, 4), the map from the shares to the variances (A, B, D, E).
        proposal: the concentration of the Dirichlet proposal, given the current shares.
        pooled: the sums that make the χ² statistic.
        pools_means: whether that statistic has the terms in s̄ - θ.
        conjugate: the sums that the steps for θ and σ² read.
    """

    dim: str
    types: Sequence[str]
    effects: Sequence[str]
    variances: np.ndarray
    proposal: Callable[[np.ndarray], np.ndarray]
    pooled: Sums
    pools_means: bool
    conjugate: Sums


def sample_classes(
    scores: ArrayLike,
    sources: ArrayLike,
    *,
    priors: Hyperparameters | None = None,
    chains: int = 4,
    warmup: int = 1000,
    draws: int = 1000,
    seed: int = 0,
) -> xr.DataTree:
    """Algorithms 3 and 4, which for two classes are Algorithms 1 and 2.

    Args:
        scores: (M, M) symmetric scores. The diagonal is ignored.
        sources: (M,) each object's class. All classes have the same size, at least 3.

    Returns:
        A `posterior` with `theta` and `sigma` over `pair`, and `share` = (2A, E) over `effect`; and
        `sample_stats`, which says at which draws the shares' proposal was `accepted`.
    """
    blocks = split_blocks(scores, sources)
    if len(blocks.names) < 2:
        raise ValueError("The sampler for classes needs at least 2 classes.")
    sums = class_sums(blocks)
    design = _Design(
        dim="pair",
        types=[f"{i}|{h}" for i, h in combinations_with_replacement(blocks.names, 2)],
        effects=("a", "e"),
        variances=np.array([[1 / 2, 0, 0, 0], [0, 0, 0, 1]]),
        # E* ~ Beta(2, 1 / E), written as a Dirichlet draw of (1 - E*, E*).
        proposal=lambda share: np.column_stack([1 / share[:, 1], np.full(len(share), 2.0)]),
        pooled=sums,
        pools_means=False,
        conjugate=sums,
    )
    return _gibbs(design, blocks, priors or Hyperparameters(), chains, warmup, draws, seed)


def sample_population(
    scores: ArrayLike,
    sources: ArrayLike,
    known: object,
    *,
    priors: Hyperparameters | None = None,
    chains: int = 4,
    warmup: int = 1000,
    draws: int = 1000,
    seed: int = 0,
) -> xr.DataTree:
    """Algorithms 5 and 6.

    Args:
        scores: (M, M) symmetric scores. The diagonal is ignored.
        sources: (M,) each object's source. All sources have the same size, at least 3.
        known: the label of the putative source. The others, at least 2, are the population.

    Returns:
        A `posterior` with `theta` and `sigma` over `comparison`, and `share` = (2A, 2B, 4D, E) over
        `effect`; and `sample_stats`, which says at which draws the shares' proposal was `accepted`.
    """
    blocks = split_blocks(scores, sources)
    if str(known) not in blocks.names:
        raise ValueError(f"No object has the known source's label, {known!r}.")
    if len(blocks.names) < 3:
        raise ValueError("The sampler for a population needs at least 2 sources besides the known one.")
    pooled, conjugate = population_sums(blocks, blocks.names.index(str(known)))
    design = _Design(
        dim="comparison",
        types=COMPARISONS,
        effects=("a", "b", "d", "e"),
        variances=np.diag([1 / 2, 1 / 2, 1 / 4, 1]),
        proposal=lambda share: share,
        pooled=pooled,
        pools_means=True,
        conjugate=conjugate,
    )
    return _gibbs(design, blocks, priors or Hyperparameters(), chains, warmup, draws, seed)


def _gibbs(
    design: _Design, blocks: Blocks, priors: Hyperparameters, chains: int, warmup: int, draws: int, seed: int
) -> xr.DataTree:
    """Algorithms 1, 3 and 5, for all chains and comparison types at once."""
    if chains < 1 or draws < 1 or warmup < 0:
        raise ValueError("chains and draws must be at least 1, and warmup at least 0.")
    rng, sums = np.random.default_rng(seed), design.conjugate
    phi = blocks.centre + np.sqrt(blocks.variance) * np.asarray(priors.theta_mean)
    omega = blocks.variance * np.asarray(priors.theta_variance)
    alpha = sums.count / 2 + np.asarray(priors.sigma_shape)
    beta = blocks.variance * np.asarray(priors.sigma_scale)
    concentration = np.asarray(priors.concentration)

    # Chains start at scattered shares, and at the θ and σ² that fit the scores given those.
    share = rng.dirichlet(np.full(len(design.effects), 2.0), chains)
    theta = np.tile(sums.mean, (chains, 1))
    variance = (sums.spread(share @ design.variances) / 2 + beta) / alpha

    thetas, variances = np.empty((2, chains, draws, len(design.types)))
    shares, moves = np.empty((chains, draws, len(design.effects))), np.empty((chains, draws), dtype=bool)
    for step in range(-warmup, draws):
        share, moved = _metropolis(rng, design, share, theta, variance, concentration)
        effect_variances = share @ design.variances
        weight = sums.weight(effect_variances)
        precision = weight / variance + 1 / omega
        location = (weight * sums.mean / variance + phi / omega) / precision
        theta = location + rng.standard_normal(theta.shape) / np.sqrt(precision)
        quadratic = weight * (sums.mean - theta) ** 2 + sums.spread(effect_variances)
        variance = (quadratic / 2 + beta) / rng.standard_gamma(alpha, theta.shape)
        if step >= 0:
            thetas[:, step], variances[:, step] = theta, variance
            shares[:, step], moves[:, step] = share, moved

    posterior = az.dict_to_dataset(
        {"theta": thetas, "sigma": np.sqrt(variances), "share": shares},
        coords={design.dim: list(design.types), "effect": list(design.effects)},
        dims={"theta": [design.dim], "sigma": [design.dim], "share": ["effect"]},
    )
    sample_stats = az.dict_to_dataset({"accepted": moves})
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": sample_stats})


def _metropolis(
    rng: np.random.Generator,
    design: _Design,
    share: np.ndarray,
    theta: np.ndarray,
    variance: np.ndarray,
    concentration: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Algorithms 2, 4 and 6: each chain's next shares, and whether it moved."""
    sums = design.pooled
    freedom = sums.count.sum() - (0 if design.pools_means else len(sums.count))

    def log_target(share: np.ndarray) -> np.ndarray:
        """(3.28), (6.23) or (9.28), up to a constant."""
        effect_variances = share @ design.variances
        squares = sums.spread(effect_variances)
        if design.pools_means:
            squares += sums.weight(effect_variances) * (sums.mean - theta) ** 2
        statistic = (squares / variance).sum(axis=1)
        log_prior = ((concentration - 1) * np.log(share)).sum(axis=1)
        return (freedom / 2 - 1) * np.log(statistic) - statistic / 2 + log_prior

    forward = design.proposal(share)
    # A tiny concentration can draw a share that underflows to 0. Its ratio is NaN or -inf: a rejection.
    with np.errstate(all="ignore"):
        gammas = rng.standard_gamma(forward)
        candidate = gammas / gammas.sum(axis=1, keepdims=True)
        log_ratio = log_target(candidate) - log_target(share)
        log_ratio += _log_dirichlet(share, design.proposal(candidate)) - _log_dirichlet(candidate, forward)
        moved = np.log(rng.random(len(share))) <= log_ratio
    return np.where(moved[:, None], candidate, share), moved


def _log_dirichlet(share: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    terms = (concentration - 1) * np.log(share) - gammaln(concentration)
    return terms.sum(axis=1) + gammaln(concentration.sum(axis=1))
