"""The sums of squares that the dissertation's samplers read, taken once from the scores.

The scores of one comparison type have covariance σ² Σ, and the eigenspaces of Σ do not depend on the
variances. So (s - θ)ᵀ Σ⁻¹ (s - θ) = N (s̄ - θ)² / λ₀ + Σₖ SSₖ / λₖ, where SSₖ is the squared length of s in
eigenspace k, and each eigenvalue λ is linear in the variances (A, B, D, E) of the effects a, b, d and e.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

# An eigenvalue is held as its coefficients on (A, B, D, E), so sums of these read as the formulas do.
A, B, D, E = np.eye(4)
Stratum = tuple[float, np.ndarray]
"""A sum of squares and its eigenvalue."""


@dataclass(frozen=True)
class Sums:
    """The quadratic forms of T comparison types, each split over at most K eigenspaces and the mean.

    Attributes:
        count: (T,) the number of scores.
        mean: (T,) their mean.
        mean_eigenvalue: (T, 4) the eigenvalue λ₀ of the constant vector.
        squares: (T, K) the other sums of squares.
        eigenvalues: (T, K, 4) their eigenvalues.
    """

    count: np.ndarray
    mean: np.ndarray
    mean_eigenvalue: np.ndarray
    squares: np.ndarray
    eigenvalues: np.ndarray

    def weight(self, variances: np.ndarray) -> np.ndarray:
        """1ᵀ Σ⁻¹ 1: (chains, T) from variances (chains, 4)."""
        return self.count / (variances @ self.mean_eigenvalue.T)

    def spread(self, variances: np.ndarray) -> np.ndarray:
        """(s - s̄)ᵀ Σ⁻¹ (s - s̄): (chains, T) from variances (chains, 4)."""
        eigenvalues = variances @ self.eigenvalues.reshape(-1, 4).T
        return (self.squares / eigenvalues.reshape(-1, *self.squares.shape)).sum(axis=-1)


@dataclass(frozen=True)
class Blocks:
    """Each pair of sources' scores, split into a mean, object effects and a residual (Tables 6.5, 6.6).

    Attributes:
        names: the r sources.
        size: n₀, the objects of each.
        mean: (r, r) block means.
        effects: (r, r, n₀) for sources i and h, the mean score of each object of i, less the block's.
        objects: (r, r) the sums of squares SS_W, (6.19) and (6.21).
        residual: (r, r) the sums of squares SS_E.
        centre: the mean of all the scores.
        variance: their variance.
    """

    names: list[str]
    size: int
    mean: np.ndarray
    effects: np.ndarray
    objects: np.ndarray
    residual: np.ndarray
    centre: float
    variance: float


def split_blocks(scores: ArrayLike, sources: ArrayLike) -> Blocks:
    """Check a square score matrix, whose diagonal is ignored, and split it by source."""
    matrix, labels = np.asarray(scores, dtype=float), np.asarray(sources).astype(str)
    if labels.ndim != 1 or matrix.shape != (labels.size, labels.size):
        raise ValueError(
            f"The scores must be a square matrix with a row for each of the {labels.size} objects, "
            f"but their shape is {matrix.shape}."
        )
    names = list(dict.fromkeys(labels.tolist()))
    rows = [np.flatnonzero(labels == name) for name in names]
    sizes = sorted({len(members) for members in rows})
    if len(sizes) != 1 or sizes[0] < 3:
        raise ValueError(
            "The original samplers need the same number of objects, at least 3, from every source; "
            f"these sources have {', '.join(map(str, sizes))}."
        )
    r, n, order = len(names), sizes[0], np.concatenate(rows)
    matrix = matrix[np.ix_(order, order)]
    scored = ~np.eye(r * n, dtype=bool)
    values = matrix[scored]
    if not np.isfinite(values).all() or np.ptp(values) == 0:
        raise ValueError("The scores off the diagonal must be finite, and not all equal.")
    if np.abs(values - matrix.T[scored]).max() > 1e-6 * np.ptp(values):
        raise ValueError("The score matrix must be symmetric.")

    def by_block(square: np.ndarray) -> np.ndarray:
        return square.reshape(r, n, r, n).swapaxes(1, 2)

    s, scored = by_block(matrix), by_block(scored)
    within = np.eye(r, dtype=bool)
    row_means = s.mean(axis=3, where=scored)
    mean = row_means.mean(axis=2)
    effects = row_means - mean[..., None]
    effect_squares = (effects**2).sum(axis=2)
    objects = np.where(
        within, (n - 1) ** 2 / (n - 2) * effect_squares, n * (effect_squares + effect_squares.T)
    )
    total = ((s - mean[..., None, None]) ** 2).sum(axis=(2, 3), where=scored) / np.where(within, 2, 1)
    residual = np.maximum(total - objects, 0)
    return Blocks(names, n, mean, effects, objects, residual, values.mean(), values.var())


def class_sums(blocks: Blocks) -> Sums:
    """One type for each pair of classes i ≤ h, with the eigenvalues of Table 6.4."""
    i, h = np.triu_indices(len(blocks.names))
    n = blocks.size
    within = (i == h)[:, None]
    objects = np.where(within, n - 2, n) * A + E
    return Sums(
        count=np.where(i == h, n * (n - 1) // 2, n * n),
        mean=blocks.mean[i, h],
        mean_eigenvalue=np.where(within, 2 * (n - 1), 2 * n) * A + E,
        squares=np.stack([blocks.objects[i, h], blocks.residual[i, h]], axis=1),
        eigenvalues=np.stack([objects, np.broadcast_to(E, objects.shape)], axis=1),
    )


def population_sums(blocks: Blocks, known: int) -> tuple[Sums, Sums]:
    """The types kk, kP, PP and PP', twice.

    The first treats the blocks as independent, as (9.27) does. The second has the covariance of all the
    scores of a type, which (9.29) and (9.30) use: blocks that share a source are correlated.
    """
    k = np.array([known])
    others = np.delete(np.arange(len(blocks.names)), known)
    first, second = np.triu_indices(len(others), 1)
    kk, pp = _independent(blocks, k, k), _independent(blocks, others, others)
    kp = _independent(blocks, k.repeat(len(others)), others)
    pq = _independent(blocks, others[first], others[second])
    return (
        _stack([kk, kp, pp, pq]),
        _stack([kk, _known_against_random(blocks, known, others), pp, _between_random(blocks, others)]),
    )


@dataclass(frozen=True)
class _Type:
    """One row of `Sums`."""

    count: int
    mean: float
    mean_eigenvalue: np.ndarray
    strata: list[Stratum]


def _independent(blocks: Blocks, i: np.ndarray, h: np.ndarray) -> _Type:
    """The blocks (i, h), all within or all between sources, with the eigenvalues of Table 9.4."""
    n, means = blocks.size, blocks.mean[i, h]
    # Each object is in `partners` scores of its block; `m` multiplies the variance of an object's effect.
    count, partners, m = (n * (n - 1) // 2, n - 1, n - 2) if i[0] == h[0] else (n * n, n, n)
    of_mean = 2 * partners * (A + 2 * D) + count * 2 * B + E
    strata = [
        (count * _scatter(means), of_mean),
        (blocks.objects[i, h].sum(), m * (A + 2 * D) + E),
        (blocks.residual[i, h].sum(), E),
    ]
    return _Type(count * len(means), means.mean(), of_mean, strata)


def _known_against_random(blocks: Blocks, known: int, others: np.ndarray) -> _Type:
    """kP. A known object's effect, of variance A + D, is common to its r blocks."""
    n, r = blocks.size, len(others)
    means, effects = blocks.mean[known, others], blocks.effects[known, others]
    common = r * n * (A + D)
    of_means = n * (A + 3 * D) + n * n * 2 * B + E
    strata = [
        (n * n * _scatter(means), of_means),
        (r * n * (effects.mean(axis=0) ** 2).sum(), common + n * D + E),
        (n * _scatter(effects), n * D + E),
        (n * (blocks.effects[others, known] ** 2).sum(), n * (A + 2 * D) + E),
        (blocks.residual[known, others].sum(), E),
    ]
    return _Type(r * n * n, means.mean(), common + of_means, strata)


def _between_random(blocks: Blocks, others: np.ndarray) -> _Type:
    """PP'. The block means repeat the design of one source's scores, with sources in place of objects."""
    n, r = blocks.size, len(others)
    i, h = (others[index].reshape(r, r - 1) for index in np.nonzero(~np.eye(r, dtype=bool)))
    means, effects = blocks.mean[i, h], blocks.effects[i, h]
    of_source, of_pair = n * (A + D) + n * n * B, 2 * n * D + E
    total = n * n * _scatter(means.ravel()) / 2
    sources = n * n * (r - 1) ** 2 / (r - 2) * _scatter(means.mean(axis=1)) if r > 2 else 0.0
    strata = [
        (sources, (r - 2) * of_source + of_pair),
        (max(total - sources, 0.0), of_pair),
        ((r - 1) * n * (effects.mean(axis=1) ** 2).sum(), (r - 1) * n * (A + D) + n * D + E),
        (n * _scatter(effects.swapaxes(0, 1)), n * D + E),
        (blocks.residual[i, h].sum() / 2, E),
    ]
    return _Type(r * (r - 1) // 2 * n * n, means.mean(), 2 * (r - 1) * of_source + of_pair, strata)


def _scatter(values: np.ndarray) -> float:
    """The sum of squares about the mean over the first axis."""
    return float(((values - values.mean(axis=0)) ** 2).sum())


def _stack(types: Sequence[_Type]) -> Sums:
    width = max(len(each.strata) for each in types)
    padded = [each.strata + [(0.0, E)] * (width - len(each.strata)) for each in types]
    return Sums(
        count=np.array([each.count for each in types]),
        mean=np.array([each.mean for each in types]),
        mean_eigenvalue=np.array([each.mean_eigenvalue for each in types]),
        squares=np.array([[squares for squares, _ in strata] for strata in padded]),
        eigenvalues=np.array([[eigenvalue for _, eigenvalue in strata] for strata in padded]),
    )
