"""Coordinates in which objects scatter equally, in every direction, about their sources' means."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from kbf_jax.errors import InputError
from kbf_jax.objects import Objects


class TwoLevel(NamedTuple):
    """In the coordinates (x - centre) @ basis, the within-source covariance is I and the between diag(b)."""

    centre: np.ndarray  # (p,)
    basis: np.ndarray  # (p, k)
    between: np.ndarray  # (k,) b, in falling order

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.centre) @ self.basis


def principal_axes(rows: np.ndarray, k: int) -> np.ndarray:
    """(p, at most k) leading principal directions of centred rows, leaving out those without variance."""
    if rows.shape[1] <= len(rows):
        return leading_eigenvectors(rows.T @ rows, k)[1]
    values, vectors = leading_eigenvectors(rows @ rows.T, k)
    return rows.T @ vectors / np.sqrt(values)


def leading_eigenvectors(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """At most k eigenpairs of a symmetric matrix, largest first, whose eigenvalues are clearly positive."""
    values, vectors = np.linalg.eigh(matrix)  # SciPy's could stop at k, but would block other threads
    keep = np.flatnonzero(values > max(1e-11 * values[-1], 0))[::-1][:k]
    return values[keep], vectors[:, keep]


def two_level(rows: np.ndarray, reference: Objects) -> TwoLevel:
    """Fit the coordinates to (n, k) rows that stand for the reference objects."""
    means = reference.means(rows)
    residuals = rows - means[reference.source]
    k, r, df = rows.shape[1], len(means), len(rows) - len(means)
    centre = means.mean(0)
    if not k or np.abs(residuals).max() <= 1e-12 * np.abs(rows - centre).max():
        raise InputError(
            "The objects of each reference source are identical, so their variation cannot be learnt."
        )
    within = _shrink(residuals.T @ residuals / df, k / df)
    total = _shrink((means - centre).T @ (means - centre) / max(r - 1, 1), k / r)
    values, basis = scipy.linalg.eigh(total, within)
    between = np.maximum(values - np.mean(1 / reference.sizes), 0.01)
    return TwoLevel(centre, basis[:, ::-1], between[::-1])


def _shrink(covariance: np.ndarray, crowding: float) -> np.ndarray:
    """Shrink toward the diagonal, more so the more dimensions there are for each degree of freedom."""
    weight, diagonal = crowding / (crowding + 2), np.diag(covariance)
    return (1 - weight) * covariance + np.diag(weight * diagonal + 1e-9 * diagonal.mean())
