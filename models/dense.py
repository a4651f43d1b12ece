"""The score models as their equations read, with the covariance matrix of all the scores written out.

Scores are in the order of a matrix's upper triangle by row, and `source` gives each object's source, from 0.
"""

from itertools import combinations
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike


class Structure(NamedTuple):
    """A model's fixed part: each score's comparison type, and X Xᵀ for the design matrix X of each effect."""

    comparison: np.ndarray  # (n,)
    products: np.ndarray  # (effects, n, n)


def score_distribution(
    structure: Structure, theta: Array, sigma: Array, variance: ArrayLike
) -> dist.Distribution:
    """s ~ N(θ, Δ (Σ_k σ_k² X_k X_kᵀ) Δ), with θ and the diagonal Δ set by the comparison type."""
    delta = sigma[structure.comparison]
    covariance = delta[:, None] * jnp.tensordot(jnp.asarray(variance), structure.products, 1) * delta
    return dist.MultivariateNormal(theta[structure.comparison], covariance)


def population(source: np.ndarray, putative: int = 0) -> Structure:
    """Equation (9.8). Types: kk, kP, PP, PP'. Effects: a, b, d, e, with σ_c² = 2 σ_b²."""
    objects, sources, blocks, within = _incidence(source)
    has_k = sources[:, putative] > 0
    weight = np.where(within, np.sqrt(2), 1)[:, None]
    q = weight * sources * ~(has_k & within)[:, None]
    r = blocks * has_k[:, None]
    t = weight * _interaction(sources, objects)
    # Q's column for k links no two blocks (§9.1.2.2), so it adds σ_b² within a block; in kk, R adds σ_c².
    q[:, putative] = 0
    source_effect = q @ q.T + (r * weight) @ (r * weight).T
    comparison = np.where(has_k, 0, 2) + ~within
    return Structure(comparison, np.stack([objects @ objects.T, source_effect, t @ t.T, np.eye(len(within))]))


def specific_source(source: np.ndarray, kappa: float, putative: int = 0) -> Structure:
    """(9.8) with κ, W and G free. Types: kk, kP, PP, PP'. Effects: a, b, own d, other d, g, w, e.

    An own d is that of an object with its own source. The putative source has no b and no w. For `sigma`, see
    `scales_for`; and for the variances of the putative source's strata, `stretched`.
    """
    objects, sources, blocks, within = _incidence(source)
    has_k, is_random = sources[:, putative] > 0, np.arange(sources.shape[1]) != putative
    weighted = np.where(within, kappa, 1)[:, None] * sources
    is_own = (np.arange(sources.shape[1])[:, None] == source).ravel()
    matrices = [
        objects,
        weighted * is_random,
        _interaction(weighted, objects) * is_own,
        _interaction(weighted, objects) * ~is_own,
        blocks * ~within[:, None],
        sources * is_random * within[:, None],
    ]
    comparison = np.where(has_k, 0, 2) + ~within
    return Structure(comparison, np.stack([*(x @ x.T for x in matrices), np.eye(len(within))]))


def stretched(structure: Structure, source: np.ndarray, residual: ArrayLike, objects: ArrayLike) -> Structure:
    """The same model, with two strata of every block multiplied by a factor, (types,) for each type of comparison.

    A block's mean is its projection on a constant. Its row effects are what its objects' indicators explain beyond
    that, and the rest is its residual.
    """
    of_objects, _, blocks, _ = _incidence(source)
    by_block_and_object = _interaction(blocks, of_objects)
    means, fitted = blocks @ np.linalg.pinv(blocks), by_block_and_object @ np.linalg.pinv(by_block_and_object)
    of_residual, of_rows = (np.asarray(x)[structure.comparison, None] for x in (residual, objects))
    stretch = means + of_rows * (fitted - means) + of_residual * (np.eye(len(means)) - fitted)
    return structure._replace(products=stretch @ structure.products @ stretch.T)


def scales_for(structure: Structure, spread: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The `sigma` of `score_distribution` that gives each type of score that standard deviation."""
    of_each_score = np.diag(np.tensordot(variance, structure.products, 1))
    return spread / np.sqrt([of_each_score[structure.comparison == kind][0] for kind in range(len(spread))])


def common_source(source: np.ndarray) -> Structure:
    """Armstrong's model (§2.3.1). Types: within, between. Effects: a, b, d, g, e."""
    objects, sources, blocks, within = _incidence(source)
    between = ~within[:, None]
    matrices = [objects, between * sources, between * _interaction(sources, objects), between * blocks]
    return Structure(1 * ~within, np.stack([*(x @ x.T for x in matrices), np.eye(len(within))]))


def multiclass(source: np.ndarray) -> Structure:
    """Equations (3.8) and (6.8). Types: the pairs of classes i ≤ h, by row. Effects: a, e.

    With a single class it is the single-source model of §2.3.2.
    """
    objects, _, blocks, _ = _incidence(source)
    return Structure(blocks.argmax(1), np.stack([objects @ objects.T, np.eye(len(objects))]))


def _incidence(source: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each score, indicators of its objects, its sources and its block, and whether it is within a source."""
    pairs = np.array(list(combinations(range(len(source)), 2)))
    low, high = np.sort(np.asarray(source)[pairs]).T
    r = max(source) + 1
    all_low, all_high = np.triu_indices(r)
    blocks = (low[:, None] == all_low) & (high[:, None] == all_high)
    sources = np.maximum(np.eye(r)[low], np.eye(r)[high])
    return np.eye(len(source))[pairs].sum(1), sources, 1.0 * blocks, low == high


def _interaction(sources: np.ndarray, objects: np.ndarray) -> np.ndarray:
    return np.stack([np.kron(s, o) for s, o in zip(sources, objects, strict=True)])
