"""The exact log density of the score model, from its sufficient statistics.

Residuals, row effects and block means are independent, so the density is a sum of three terms. None costs
more for 10,000 sources than for 10. docs/mathematics.md derives them.
"""

import jax
import jax.numpy as jnp
from jax import Array

from kbf_jax.core.design import Parameters
from kbf_jax.core.statistics import Statistics

_FEW = 4  # up to this many groups, a call to BLAS or LAPACK costs more than the rest of the likelihood


@jax.jit
def log_likelihood(s: Statistics, p: Parameters) -> Array:
    """log N(scores; θ, Σ), without forming Σ."""
    p = p.checked(len(s.count))
    per_within, per_between = s.size * (s.size - 1) / 2, jnp.outer(s.size, s.size)
    # Each score is scaled by its σ, and √N times a block's mean is the orthonormal coordinate.
    within = per_within * jnp.log(2 * jnp.pi * p.sigma_within**2) + jnp.log(jnp.maximum(per_within, 1))
    between = per_between * jnp.log(2 * jnp.pi * p.sigma_between**2) + jnp.log(per_between)
    jacobian = (s.count * within).sum() + (s.blocks * between).sum() / 2
    return -(jacobian + _residuals(s, p) + _row_effects(s, p) + _block_means(s, p)) / 2


# The three strata each return their log determinant plus their quadratic form.


def _residuals(s: Statistics, p: Parameters) -> Array:
    """Independent N(0, E), and then stretched."""
    df_within, df_between = s.residual_df
    var_within, var_between = p.var_e * p.stretch_residual_within**2, p.var_e * p.stretch_residual_between**2
    within = df_within * jnp.log(var_within) + s.residual_within / (var_within * p.sigma_within**2)
    between = df_between * jnp.log(var_between) + s.residual_between / (var_between * p.sigma_between**2)
    return within.sum() + between.sum() / 2


def _row_effects(s: Statistics, p: Parameters) -> Array:
    """An object's effects against every source have covariance Λ + A p pᵀ + D q qᵀ, with Λ diagonal.

    p and q differ only in the entry of the object's own source, so Woodbury's 2 × 2 system depends on just
    two numbers: pᵀ Λ⁻¹ p over that entry (`own`) and over the rest (`other`).
    """
    a, d, e, kappa = p.var_a, p.var_d_own, p.var_e, p.kappa
    own_size = jnp.maximum(s.size - 2, 0)
    diagonal = e + p.var_d_other * s.size
    own, other = own_size / e, (s.partners * (s.size / diagonal)).sum(1)
    gap = a * d * (kappa - 1) ** 2
    determinant = 1 + (a + d * kappa**2) * own + (a + d) * other + gap * own * other
    log_det = jnp.log(determinant) + (own_size > 0) * jnp.log(e)
    log_det += (s.partners * jnp.log(diagonal * p.stretch_objects_between**2)).sum(1)

    sigma_between = p.sigma_between * p.stretch_objects_between
    to_own = jnp.sqrt(own_size) / (e * p.sigma_within)
    to_other = jnp.sqrt(s.size) / (diagonal * sigma_between)
    own_own = to_own**2 * s.y_scatter[:, 0, 0]
    own_other = to_own * (to_other * s.y_scatter[:, 0, 1:]).sum(1)
    other_other = _quadratic(to_other, s.y_scatter[:, 1:, 1:])
    explained = (
        (a + d * kappa**2 + gap * other) * own_own
        + 2 * (a + d * kappa) * own_other
        + (a + d + gap * own) * other_other
    )
    square = s.y_scatter[:, 0, 0] / (e * p.sigma_within**2)
    square += (s.y_square / (diagonal * sigma_between**2)).sum(1)
    return (s.count * (s.size - 1) * log_det + square - explained / determinant).sum()


def _block_means(s: Statistics, p: Parameters) -> Array:
    """The within-source means ω, then the between-source means β_i + β_h + ε_ih given ω."""
    n, count, kappa = s.size, s.count, p.kappa
    has_within = n > 1
    var_omega = (
        4 * (p.var_a + kappa**2 * p.var_d_own) / n
        + kappa**2 * p.var_b
        + p.var_w
        + p.var_e / jnp.maximum(n * (n - 1) / 2, 1)
    )
    covariance = has_within * (2 * (p.var_a + kappa * p.var_d_own) / n + kappa * p.var_b)
    var_beta = (p.var_a + p.var_d_own) / n + p.var_b - covariance**2 / var_omega
    omega = (s.mean_within - p.theta_within) / p.sigma_within
    omega_square = s.mean_scatter[:, 0, 0]
    within = count * jnp.log(var_omega) + (count * omega**2 + omega_square / p.sigma_within**2) / var_omega

    # x is a block's mean less its expectation given ω. It has precision L, and t_i = Σ_h L x_ih.
    var_epsilon = p.var_g + p.var_d_other * (1 / n + 1 / n[:, None]) + p.var_e / jnp.outer(n, n)
    precision = (s.blocks > 0) / var_epsilon
    expected = covariance / var_omega * omega
    x = (s.mean_between - p.theta_between) / p.sigma_between - expected - expected[:, None]
    slope = covariance / (var_omega * p.sigma_within)
    lever = (precision * (count - 2 * jnp.eye(len(n)))).sum(1)
    to_t = precision / p.sigma_between
    t_omega = slope * (to_t * s.mean_scatter[:, 0, 1:]).sum(1)
    omega_omega = slope**2 * lever * omega_square
    square = (precision * (s.blocks * x**2 + s.mean_square / p.sigma_between**2)).sum() / 2
    square += (omega_omega - 2 * t_omega).sum()

    # Woodbury's system is diag(α) plus rank J: it is α on contrasts within a group, and J × J on their means.
    alpha = 1 / var_beta + lever
    t_square = _quadratic(to_t, s.mean_scatter[:, 1:, 1:]) + lever * (omega_omega - 2 * t_omega)
    root = jnp.sqrt(count)
    system = jnp.eye(len(n)) * alpha + jnp.outer(root, root) * precision
    system_log_det, system_square = _log_det_and_square(system, root * (precision * s.partners * x).sum(1))
    log_det = (s.blocks * jnp.log(var_epsilon)).sum() / 2 + system_log_det
    log_det += (count * jnp.log(var_beta) + (count - 1) * jnp.log(alpha)).sum()
    return (has_within * within).sum() + log_det + square - (t_square / alpha).sum() - system_square


def _quadratic(weights: Array, matrices: Array) -> Array:
    """(J,) wᵀ S w for each group."""
    if len(weights) > _FEW:
        return jnp.einsum("jg,jgh,jh->j", weights, matrices, weights)
    return (weights[:, :, None] * matrices * weights[:, None, :]).sum((1, 2))


def _log_det_and_square(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """log det K and tᵀ K⁻¹ t."""
    if len(vector) > _FEW:
        factor = jnp.linalg.cholesky(matrix)
        solved = jax.scipy.linalg.solve_triangular(factor, vector, lower=True)
        return 2 * jnp.log(jnp.diag(factor)).sum(), (solved**2).sum()
    log_det = square = jnp.zeros(())
    while len(vector):
        pivot, column = matrix[0, 0], matrix[0, 1:]
        log_det, square = log_det + jnp.log(pivot), square + vector[0] ** 2 / pivot
        matrix = matrix[1:, 1:] - jnp.outer(column, column) / pivot
        vector = vector[1:] - column * vector[0] / pivot
    return log_det, square
