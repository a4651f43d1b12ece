"""A kernel for curves that slide along their axis: striation profiles, chromatograms, poorly calibrated spectra."""

from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Kernel, Scorer
from kbf_jax.kernels.pairwise import Array, tiled
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import UnitLength, named_step
from kbf_jax.recipe import DEFAULT_RECIPE, Recipe

_NEARLY_ONE = 0.999  # keeps the score of identical curves finite
_LEAST_POINTS = 8


@dataclass(frozen=True)
class Sliding(Kernel):
    """artanh of the largest correlation of two curves' overlap, over shifts of up to `lags` points either way.

    Attributes:
        lags: by default, a little more than the reference objects of one source need.
        preprocess: a step of `kbf_jax.preprocess.transforms`. Slopes have sharper peaks to line up than heights.
    """

    lags: int | None = None
    preprocess: str = "root-derivative"
    recipe: Recipe = field(default=DEFAULT_RECIPE, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        named_step(self.preprocess)
        if self.lags is not None and not (isinstance(self.lags, int) and self.lags >= 0):
            raise InputError(
                f"The sliding kernel's lags must be a whole number, 0 or more, not {self.lags!r}."
            )

    def fit(self, reference: Objects) -> Scorer:
        transform = named_step(self.preprocess)(reference, self.recipe)
        points = transform(reference.values[:1]).shape[1]
        if points < max(_LEAST_POINTS, 2 * (self.lags or 0)):
            raise InputError(
                f"The sliding kernel needs curves of at least {_LEAST_POINTS} points, and twice as many as its lags, "
                f"but these have {points}."
            )
        return Scorer(transform, BestShift(self.tried_on(reference).lags if self.lags is None else self.lags))

    def tried_on(self, reference: Objects) -> "Trial":
        """What sliding does for a sample of the reference's pairs."""
        recipe, rng = self.recipe, np.random.default_rng(0)
        transform, count = named_step(self.preprocess)(reference, recipe), recipe.sliding_pairs
        mates = rng.permutation(np.column_stack(reference.neighbours))[:count]
        others = rng.integers(len(reference), size=(count, 2))
        others = others[reference.source[others[:, 0]] != reference.source[others[:, 1]]]
        if not (len(mates) and len(others)):
            return Trial(int(recipe.longest_slide * reference.values.shape[1]), 0.0, 0.0)
        (of_mates, shifts), (of_others, _) = (
            _by_shift([transform(reference.values[side]) for side in pairs.T], recipe)
            for pairs in (mates, others)
        )
        needed = np.quantile(shifts[of_mates.argmax(1)], recipe.nearly_all)
        lags = int(min(ceil(recipe.slide_room * needed), shifts.max()))

        def confusion(reach: int) -> float:
            best_of_mates, best_of_others = (
                each[:, shifts <= reach].max(1) for each in (of_mates, of_others)
            )
            return float(np.mean(best_of_mates[:, None] <= best_of_others))

        return Trial(lags, confusion(0), confusion(lags))


class Trial(NamedTuple):
    """The lags that are needed, and how often two sources' curves then correlate better than one source's."""

    lags: int
    in_place: float
    sliding: float


def _by_shift(sides: list[np.ndarray], recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """(P, shifts) rough correlations of the rows of two arrays, at each shift; and each shift's size."""
    points = sides[0].shape[1]
    one, other = (np.fft.rfft(UnitLength()(x - x.mean(1, keepdims=True)), 2 * points) for x in sides)
    reach = int(recipe.longest_slide * points)
    shifts = np.arange(-reach, reach + 1)
    return np.fft.irfft(one * other.conj())[:, shifts], np.abs(shifts)


@dataclass(frozen=True)
class BestShift:
    lags: int

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return tiled(_scores, self.lags, a, b)


def _scores(lags: int, a: Array, b: Array) -> Array:
    xp, points = a.__array_namespace__(), a.shape[1]
    (a, a_sums, a_squares), (b, b_sums, b_squares) = _running_sums(a), _running_sums(b)
    best = xp.full((len(a), len(b)), -1.0)
    for lag in range(-lags, lags + 1):
        count, i, j = points - abs(lag), max(lag, 0), max(-lag, 0)
        sum_a, sum_b = a_sums[:, i + count] - a_sums[:, i], b_sums[:, j + count] - b_sums[:, j]
        spread_a = xp.sqrt(xp.maximum(a_squares[:, i + count] - a_squares[:, i] - sum_a**2 / count, 1e-12))
        spread_b = xp.sqrt(xp.maximum(b_squares[:, j + count] - b_squares[:, j] - sum_b**2 / count, 1e-12))
        products = a[:, i : i + count] @ b[:, j : j + count].T - sum_a[:, None] * (sum_b / count)
        best = xp.maximum(best, products / (spread_a[:, None] * spread_b))
    return xp.atanh(_NEARLY_ONE * xp.minimum(best, 1.0))


def _running_sums(rows: Array) -> tuple[Array, Array, Array]:
    """The rows, centred and at unit length; and the sums of their first 0 to p values, and of their squares."""
    xp = rows.__array_namespace__()
    rows = rows - xp.mean(rows, axis=1, keepdims=True)
    rows = rows / xp.sqrt(xp.maximum(xp.vecdot(rows, rows), 1e-300))[:, None]
    from_zero = xp.concat([xp.zeros((len(rows), 1)), rows], axis=1)
    return rows, xp.cumsum(from_zero, axis=1), xp.cumsum(from_zero**2, axis=1)
