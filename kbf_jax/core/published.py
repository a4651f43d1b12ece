"""The named score models, each as a case of the general one."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from kbf_jax.core.design import Parameters


def population(putative: Array, theta: Array, sigma: Array, variance: Array) -> Parameters:
    """The specific-source model (9.8).

    Args:
        putative: (J,) true for the group of the putative source k.
        theta, sigma: (4,) for the comparisons kk, kP, PP and PP'.
        variance: (4,) of the effects a, b, d and e.
    """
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
    putative: Array, theta: Array, spread: Array, variance: Array, kappa: ArrayLike, within_share: ArrayLike
) -> Parameters:
    """(9.8) with κ, W and G set free. The putative source's own b and w are part of θ_kP and θ_kk.

    Args:
        putative: (J,) true for the group of the putative source k.
        theta, spread: (4,) the mean and the standard deviation of the scores kk, kP, PP and PP'.
        variance: (5,) of the effects a, b, d, g and e.
        within_share: the share of W in the variance of a score within a random source.
    """
    a, b, d, g, e = variance
    var_z, w = specific_source_variances(variance, kappa, within_share)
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
    )


def specific_source_variances(
    variance: Array, kappa: ArrayLike, within_share: ArrayLike
) -> tuple[Array, Array]:
    """The variance of z in the comparisons kk, kP, PP and PP'; and W."""
    a, b, d, g, e = variance
    within_k, with_k = 2 * a + 2 * kappa**2 * d + e, 2 * a + b + 4 * d + g + e
    within = (within_k + kappa**2 * b) / (1 - within_share)
    return jnp.array([within_k, with_k, within, with_k + b]), within * within_share


def common_source(groups: int, theta: Array, sigma: Array, variance: Array) -> Parameters:
    """Armstrong's model (§2.3.1), with a scale for each type of comparison.

    Args:
        theta, sigma: (2,) within and between sources.
        variance: (5,) of the effects a, b, d, g and e.
    """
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
