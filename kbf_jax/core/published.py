"""The named score models, each as a case of the general one."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from kbf_jax.core.design import Parameters, require_shape


def population(putative: Array, theta: Array, sigma: Array, variance: Array) -> Parameters:
    """The specific-source model (9.8).

    Args:
        putative: (J,) true for the group of the putative source k.
        theta, sigma: (4,) for the comparisons kk, kP, PP and PP'.
        variance: (4,) of the effects a, b, d and e.
    """
    _require_lengths(theta=(theta, 4), sigma=(sigma, 4), variance=(variance, 4))
    a, b, d, e = variance
    with_putative = putative[:, None] | putative
    return Parameters(
        theta_within=jnp.where(putative, theta[0], theta[2]),
        sigma_within=jnp.where(putative, sigma[0], sigma[2]),
        theta_between=jnp.where(with_putative, theta[1], theta[3]),
        sigma_between=jnp.where(with_putative, sigma[1], sigma[3]),
        var_a=a,
        var_d=d,
        var_e=e,
        kappa=2**0.5,
        var_b=b * ~putative,
        var_w=2 * b * putative,
        var_g=b * with_putative,
    )


def specific_source(
    putative: Array,
    theta: Array,
    spread: Array,
    variance: Array,
    kappa: ArrayLike,
    within_share: ArrayLike,
    own_share: ArrayLike = 0.5,
    stretch: Any = (1.0, 1.0, 1.0),
) -> Parameters:
    """(9.8) with κ, W, G and the variance of d_{i:u} set free, and the putative source's strata stretched.

    That source's own b and w are part of θ_kP and θ_kk.

    Args:
        putative: (J,) true for the group of the putative source k.
        theta, spread: (4,) the mean and the standard deviation of the scores kk, kP, PP and PP'.
        variance: (5,) of the effects a, b, d, g and e.
        within_share: the share of W in the variance of a score within a random source.
        own_share: as in `Parameters`.
        stretch: (3,) of the residual of kk, the residual of kP, and the row effects of kP.
    """
    _require_lengths(theta=(theta, 4), spread=(spread, 4), variance=(variance, 5), stretch=(stretch, 3))
    a, b, d, g, e = variance
    var_z, w = specific_source_variances(variance, kappa, within_share, own_share, stretch)
    sigma, with_putative = spread / jnp.sqrt(var_z), putative[:, None] | putative
    return Parameters(
        theta_within=jnp.where(putative, theta[0], theta[2]),
        sigma_within=jnp.where(putative, sigma[0], sigma[2]),
        theta_between=jnp.where(with_putative, theta[1], theta[3]),
        sigma_between=jnp.where(with_putative, sigma[1], sigma[3]),
        var_a=a,
        var_d=d,
        var_e=e,
        kappa=kappa,
        var_b=b * ~putative,
        var_w=w * ~putative,
        var_g=jnp.full(with_putative.shape, g),
        own_share=own_share,
        stretch_residual_within=jnp.where(putative, stretch[0], 1),
        stretch_residual_between=jnp.where(with_putative, stretch[1], 1),
        stretch_objects_between=jnp.where(with_putative, stretch[2], 1),
    )


def specific_source_variances(
    variance: Array, kappa: ArrayLike, within_share: ArrayLike, own_share: ArrayLike, stretch: Any
) -> tuple[Array, Array]:
    """The variance of z in the comparisons kk, kP, PP and PP'; and W.

    A stretch is counted as if it fell on e, or on a and d, alone. That is exact in the limit of large sources.
    """
    a, b, d, g, e = variance
    objects_within, objects_between = 2 * a + 4 * kappa**2 * own_share * d, 2 * a + 4 * d
    within_k = objects_within + stretch[0] ** 2 * e
    with_k = b + g + stretch[2] ** 2 * objects_between + stretch[1] ** 2 * e
    within = (kappa**2 * b + objects_within + e) / (1 - within_share)
    return jnp.array([within_k, with_k, within, 2 * b + g + objects_between + e]), within * within_share


def common_source(groups: int, theta: Array, sigma: Array, variance: Array) -> Parameters:
    """Armstrong's model (§2.3.1), with a scale for each type of comparison.

    Args:
        theta, sigma: (2,) within and between sources.
        variance: (5,) of the effects a, b, d, g and e.
    """
    _require_lengths(theta=(theta, 2), sigma=(sigma, 2), variance=(variance, 5))
    a, b, d, g, e = variance
    each, pairs = jnp.ones(groups), jnp.ones((groups, groups))
    return Parameters(
        theta[0] * each,
        sigma[0] * each,
        theta[1] * pairs,
        sigma[1] * pairs,
        a,
        d,
        e,
        0.0,
        b * each,
        0 * each,
        g * pairs,
    )


def multiclass(theta: Array, sigma: Array, var_e: ArrayLike) -> Parameters:
    """The two-class and multi-class models (3.8, 6.8); with one class, the single-source model (§2.3.2).

    Args:
        theta, sigma: (J, J) symmetric, each class being a group.
        var_e: the error's share of the unit variance; the object effects have the rest.
    """
    none = jnp.zeros(len(theta))
    return Parameters(
        jnp.diag(theta),
        jnp.diag(sigma),
        theta,
        sigma,
        (1 - var_e) / 2,
        0.0,
        var_e,
        0.0,
        none,
        none,
        0 * theta,
    )


def _require_lengths(**vectors: tuple[Any, int]) -> None:
    for name, (vector, length) in vectors.items():
        require_shape(name, vector, (length,))
