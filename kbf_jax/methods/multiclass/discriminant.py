"""A discriminant in the space of a kernel: distances to the classes' means, where objects scatter equally.

Scores are read as inner products, G(u, v) = x_u · x_v. The controls give contrasts y_1 ... y_ν, which are
independent draws of the variation within a class. Distances are measured in the metric

    A = λ (λ I + Σ y yᵀ)⁻¹,    so that    x_uᵀ A x_v = G(u, v) - w_u · w_v,    w_u = (Y Yᵀ + λ I)^-½ Y x_u,

which needs nothing but scores. Directions in which a class's objects vary count for less, and none is lost.
"""

from math import ceil

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels import Kernel
from kbf_jax.kernels.base import finite
from kbf_jax.objects import Objects

_MOST_CONTRASTS = 400  # enough for the main directions, and the cost then grows only as the scores do
_RIDGE = 0.6  # λ, over the usual squared length of a contrast
_LEAST_RIDGE, _ROUNDING = 0.01, 1e-9  # the same, where most or all of the contrasts are 0
_MOST_DIMENSIONS = 1e6
_SCORES = 2**22  # of new objects with the controls that are held at a time


class Discriminant:
    """Squared distances are in a unit that makes that of an object from its class's true mean about a χ².

    Attributes:
        dimension: the degrees of freedom of that χ², with the variation of all the classes pooled.
        class_dimension: the same for one class alone. It is lower where each varies in directions of its own.
        spread: (K,) the mean of that χ² in each class.
        apart: (K, K) the squared distances between the classes' means.
    """

    def __init__(self, controls: Objects, kernel: Kernel) -> None:
        self.controls, self.scorer = controls, kernel.fitted(controls)
        self.rows = self.scorer.prepare(controls.values)
        self._sign, products = _as_products(self.scorer.matrix(self.rows, self.rows), controls)

        self._used, contrast, owner = _contrasts(controls, products.sum(1))
        variances, axes = np.linalg.eigh(contrast @ products[np.ix_(self._used, self._used)] @ contrast.T)
        # A kernel need not be positive definite. A higher score of each object with itself makes it so.
        lift = max(-variances[0], 0)
        variances, self._own = variances + lift, products[0, 0] + lift
        np.fill_diagonal(products, self._own)
        lengths = axes**2 @ variances
        ridge = max(_RIDGE * np.median(lengths), _LEAST_RIDGE * lengths.mean(), _ROUNDING * np.ptp(products))
        self._whitening = contrast.T @ axes / np.sqrt(variances + ridge)

        along = products[:, self._used] @ self._whitening
        self._means = controls.means(along)
        of_means = controls.means(controls.means(products).T) - self._means @ self._means.T
        self._of_means = np.diag(of_means).copy()

        # The metric was fitted to the contrasts, so it flatters them. Each is measured as if it were left out.
        hat = axes * (variances / (variances + ridge)) @ axes.T
        leverage, df = np.diag(hat), controls.sizes - 1
        squares = controls.sizes * (self._own - controls.means((along**2).sum(1)) - self._of_means)
        squares = np.maximum(squares, 0) + np.bincount(owner, ridge * leverage**2 / (1 - leverage), len(df))
        mean_square = max(squares.sum() / df.sum(), _ROUNDING * ridge)
        self.dimension, self.class_dimension = _dimensions(hat, owner, mean_square / ridge)

        self._unit = mean_square / self.dimension
        self.spread = squares / df / self._unit
        self.apart = np.maximum(self._of_means[:, None] + self._of_means - 2 * of_means, 0) / self._unit

    def distances(self, values: np.ndarray) -> np.ndarray:
        """(n, K) each object's squared distance from each class's mean, as if the classes had one size."""
        rows, parts = self.scorer.prepare(values), []
        for part in np.array_split(rows, min(len(rows), ceil(len(rows) * len(self.rows) / _SCORES))):
            products = self._sign * finite(self.scorer.matrix(self.rows, part))
            along = products[self._used].T @ self._whitening
            with_means = self.controls.means(products).T - along @ self._means.T
            parts.append(self._own - (along**2).sum(1, keepdims=True) - 2 * with_means + self._of_means)
        error = self.dimension / self.controls.sizes
        return np.vstack(parts) / self._unit - (error - error.mean())

    def log_likelihood(self, distances: np.ndarray, size: np.ndarray | int) -> np.ndarray:
        """(S, K) up to a term for each set, from the mean `distances` of sets of so many objects."""
        variance = 1 / np.reshape(size, (-1, 1)) + np.mean(1 / self.controls.sizes)
        return -distances / (2 * variance)


def _dimensions(hat: np.ndarray, owner: np.ndarray, mean_square: float) -> tuple[float, float]:
    """Satterthwaite's (tr C)² / tr C², for the covariance C of all the classes, and for that of one.

    The mean squared length of a contrast is tr C, and the mean squared product of two is tr C².

    Args:
        hat: Y (λ I + Yᵀ Y)⁻¹ Yᵀ, from which follows the product of two contrasts in the metric of the others.
        mean_square: tr C, over λ.
    """
    first, second = np.triu_indices(len(hat), 1)
    shared, rest = hat[first, second], 1 - np.diag(hat)
    squares = (shared / (rest[first] * rest[second] - shared**2) / mean_square) ** 2
    of_one_class = squares[owner[first] == owner[second]]
    pooled = float(np.clip(squares.mean(), 1 / _MOST_DIMENSIONS, 1))
    return 1 / pooled, 1 / float(np.clip(of_one_class.mean(), pooled, 1) if len(of_one_class) else pooled)


def _as_products(scores: np.ndarray, controls: Objects) -> tuple[float, np.ndarray]:
    """The sign that makes scores rise with likeness; and those scores, with the highest on the whole diagonal.

    A matcher's diagonal is often a placeholder, so there it is the controls of one class that show the sign.
    """
    own = np.diag(scores).copy()
    np.fill_diagonal(scores, scores[0, 1])
    if not np.ptp(finite(scores)) > 1e-12 * abs(scores[0, 1]):
        raise InputError("The kernel gives all pairs of controls the same score. Choose another.")
    has_own = np.isfinite(own).all()
    alike = own if has_own and controls.scores is None else scores[controls.neighbours]
    sign = 1.0 if alike.mean() >= scores.mean() else -1.0
    scores *= sign
    np.fill_diagonal(scores, max(scores.max(), np.median(sign * own) if has_own else -np.inf))
    return sign, scores


def _contrasts(controls: Objects, key: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Helmert's: each sets one control against the earlier ones of its class.

    Args:
        key: (M,) the controls are sorted by it and then shuffled, so that the scores alone decide their order.

    Returns:
        The (n,) controls that they use, the (ν, n) orthonormal weights, and the (ν,) class of each.
    """
    order = np.random.default_rng(0).permutation(np.argsort(key, kind="stable"))
    source, turn = controls.source[order], Objects(order, controls.source[order]).turn
    last = np.flatnonzero(turn > 0)
    # Where there are too many, they are taken two from each class in turn.
    last = last[np.lexsort((source[last], (turn[last] - 1) // 2))[:_MOST_CONTRASTS]]
    same, j = source[last, None] == source, turn[last, None]
    weights = same * ((turn < j) - j * (turn == j)) / np.sqrt(j * (j + 1))
    used = weights.any(0)
    return order[used], weights[:, used], source[last]
