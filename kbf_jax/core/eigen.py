"""The eigenstructure of scores that have object effects and an error only: z_uv = a_u + a_v + e_uv."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def eigenvalues(n: ArrayLike, var_a: ArrayLike, var_e: ArrayLike) -> Array:
    """(3,) distinct eigenvalues of var_a P Pᵀ + var_e I, P being the pair-by-object incidence of n objects."""
    return jnp.maximum(jnp.array([2 * n - 2, n - 2, 0]), 0) * var_a + var_e


def multiplicities(n: ArrayLike) -> Array:
    """(3,) their multiplicities: 1, n - 1 and n (n - 3) / 2, and fewer below three objects."""
    return jnp.array([n >= 2, (n - 1) * (n >= 3), jnp.maximum(n * (n - 3) / 2, 0)], float)  # type: ignore[operator]


def sums_of_squares(n: ArrayLike, row_sums: Array, total_square: ArrayLike) -> Array:
    """(3,) squared lengths of z in the three eigenspaces.

    Args:
        row_sums: each object's sum of z over its n - 1 partners; zeros may pad it.
        total_square: the sum of z² over all pairs.
    """
    total = row_sums.sum()
    mean = total**2 / jnp.maximum(2 * n * (n - 1), 1)
    objects = (n >= 3) * ((row_sums**2).sum() - total**2 / n) / jnp.maximum(n - 2, 1)  # type: ignore[operator]
    return jnp.array([mean, objects, total_square - mean - objects])
