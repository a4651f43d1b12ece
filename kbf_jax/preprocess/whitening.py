"""Coordinates in which objects scatter equally, in every direction, about their sources' means."""

from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe

LEAST_COMPONENTS = 2  # with one, sets would have no direction from each other

_NO_VARIANCE = 1e-11  # an eigenvalue below this share of the largest is rounding
# SciPy can stop at a share of the eigenvectors, but other threads wait for it. So it pays only for a small share.
_FEW_EIGENVECTORS = 0.04
_RIDGE = 1e-9  # keeps a covariance definite


@dataclass(frozen=True, eq=False)
class Projection:
    """The map (x - centre) @ axes."""

    centre: np.ndarray  # (p,)
    axes: np.ndarray  # (p, k)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.centre) @ self.axes

    def remainder(self, centred: np.ndarray) -> np.ndarray:
        """What orthonormal axes leave of centred rows."""
        return centred - centred @ self.axes @ self.axes.T


@dataclass(frozen=True, eq=False)
class TwoLevel(Projection):
    """In these coordinates the within-source covariance is I, and the between-source one is diag(between)."""

    between: np.ndarray  # (k,) in falling order

    def damped(self) -> Projection:
        """The same, with the directions in which sources hardly differ shrunk."""
        return Projection(self.centre, self.axes * np.sqrt(self.between / (1 + self.between)))

    @property
    def scatter(self) -> float:
        """How far an object then lies from its source's mean."""
        return float(np.sqrt((self.between / (1 + self.between)).sum()))


@dataclass(frozen=True, eq=False)
class Damping:
    """Centres the features, and shrinks the main directions in which a source's objects vary. No other is lost.

    Attributes:
        scatter: how far an object then lies from its source's mean.
    """

    centre: np.ndarray  # (p,)
    axes: np.ndarray  # (p, k)
    factors: np.ndarray  # (k,)
    scatter: float

    @classmethod
    def fit(cls, rows: np.ndarray, reference: Objects, k: int, recipe: Recipe) -> "Damping":
        """A direction of variance λ is multiplied by (1 + λ / floor)^-½: whitening, with a ridge.

        Damping needs no between-source variance, so it takes twice the k directions that a model could.
        """
        contrasts = within_contrasts(rows, reference, recipe)
        axes = coarse(principal_axes(contrasts, 2 * k))
        variances, total = ((contrasts @ axes) ** 2).sum(0), np.vdot(contrasts, contrasts)
        directions = min(len(rows) - len(reference.sizes), rows.shape[1])
        factors = (1 + variances / (recipe.damping_floor * total / directions)) ** -0.5
        left = max(total - variances.sum(), 0) + variances @ factors**2
        return cls(reference.of_subgroup(rows).mean(0), axes, factors, float(np.sqrt(left)))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        centred = rows - self.centre
        return centred + (centred @ self.axes * (self.factors - 1)) @ self.axes.T


def dimension(reference: Objects, recipe: Recipe) -> int:
    """How many coordinates the reference objects can support a within-source covariance for."""
    replicates = len(reference) - len(reference.sizes)
    wanted = replicates // recipe.replicates_per_component
    return min(max(wanted, LEAST_COMPONENTS), recipe.most_components)


def principal_components(rows: np.ndarray, k: int) -> Projection:
    """The projection on at most k leading principal directions."""
    centre = rows.mean(0)
    return Projection(centre, coarse(principal_axes(rows - centre, k)))


def coarse(array: np.ndarray) -> np.ndarray:
    """Rounded to single precision, in which it is then stored. Such arrays are most of a saved system's size."""
    return array.astype(np.float32).astype(float)


def principal_axes(rows: np.ndarray, k: int) -> np.ndarray:
    """(p, at most k) leading principal directions of centred rows, leaving out those without variance."""
    if rows.shape[1] <= len(rows):
        return leading_eigenvectors(rows.T @ rows, k)[1]
    values, vectors = leading_eigenvectors(rows @ rows.T, k)
    return rows.T @ vectors / np.sqrt(values)


def leading_eigenvectors(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """At most k eigenpairs of a symmetric matrix, largest first, whose eigenvalues are clearly positive."""
    if k < _FEW_EIGENVECTORS * (n := len(matrix)):
        from scipy.linalg import eigh

        values, vectors = eigh(matrix, check_finite=False, subset_by_index=(n - k, n - 1))
    else:
        values, vectors = np.linalg.eigh(matrix)
    keep = np.flatnonzero(values > max(_NO_VARIANCE * values[-1], 0))[::-1][:k]
    return values[keep], vectors[:, keep]


def two_level(rows: np.ndarray, reference: Objects, recipe: Recipe) -> TwoLevel:
    """Fit the coordinates to (n, k) rows that stand for the reference objects."""
    relevant = reference.relevant_sources
    means = reference.means(rows)[relevant]
    centre, (sources, k) = means.mean(0), means.shape
    contrasts = within_contrasts(rows, reference, recipe)
    if not k or np.abs(contrasts).max() <= 1e-12 * np.abs(rows - centre).max():
        raise InputError(
            "The objects of each reference source are identical, so their variation cannot be learnt."
            + " They have the same scores with all the others. Give the scores as a list, with --comparisons."
            * (reference.scores is not None)
        )
    within = _shrunk(contrasts.T @ contrasts, k / (len(rows) - len(relevant)), recipe)
    of_means = _shrunk((means - centre).T @ (means - centre) / max(sources - 1, 1), k / sources, recipe)
    variances, axes = diagonalise(within, of_means)
    # A source's mean carries 1 / n of its objects' variance, which is no difference between sources.
    between = np.maximum(variances - np.mean(1 / reference.sizes[relevant]), recipe.least_between_variance)
    return TwoLevel(centre, axes, between)


def within_contrasts(rows: np.ndarray, reference: Objects, recipe: Recipe) -> np.ndarray:
    """Rows C such that CᵀC is the within-source covariance.

    That is a weighted mean of two estimates: from objects about their sources' means, and from the means of
    a source's batches, scaled to one object. They agree unless measurements drift.
    """
    batches, sources = batches_of(reference), len(reference.sizes)
    batch_means = batches.means(rows)
    of_objects = (1 - recipe.batch_share) / max(len(rows) - sources, 1)
    of_batches = recipe.batch_share / max(len(batches.sizes) - sources, 1)
    # An object's deviation is that within its batch plus that of its batch, and the two are orthogonal.
    between = batch_means - reference.means(rows)[reference.source[batches.leading]]
    contrasts = rows - batch_means[batches.source]
    contrasts *= np.sqrt(of_objects)
    contrasts += (np.sqrt(of_objects + of_batches) * between)[batches.source]
    return contrasts


def batches_of(reference: Objects) -> Objects:
    """The objects, labelled by batch: a source's sittings or, if it has only one, its first and last half."""
    sittings = np.bincount(reference.source[np.unique(reference.sitting, return_index=True)[1]])
    late = 2 * reference.turn >= reference.sizes[reference.source]
    return replace(reference, labels=2 * reference.sitting + (late & (sittings[reference.source] == 1)))


def diagonalise(within: np.ndarray, between: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances, in falling order, and axes A such that Aᵀ within A = I and Aᵀ between A = diag(variances)."""
    white = inverse_root(within)
    variances, rotation = np.linalg.eigh(white.T @ between @ white)
    return variances[::-1], white @ rotation[:, ::-1]


def inverse_root(covariance: np.ndarray) -> np.ndarray:
    """A such that Aᵀ covariance A = I."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _shrunk(covariance: np.ndarray, crowding: float, recipe: Recipe) -> np.ndarray:
    """Shrink toward the diagonal, more so the more dimensions there are for each degree of freedom."""
    weight, diagonal = crowding / (crowding + recipe.shrinkage_crowding), np.diag(covariance)
    return (1 - weight) * covariance + np.diag(weight * diagonal + _RIDGE * diagonal.mean())
