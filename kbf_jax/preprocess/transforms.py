"""Steps that come before a kernel or a model. Each is fitted on reference objects, and maps every object alone."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kbf_jax.batching import namespace, square_root
from kbf_jax.errors import InputError
from kbf_jax.objects import Objects
from kbf_jax.preprocess.power import BoxCox
from kbf_jax.preprocess.whitening import dimension, principal_components, two_level, within_contrasts
from kbf_jax.recipe import Recipe
from kbf_jax.schema import SPECTRUM, kind_of, varying

Transform = Callable[[np.ndarray], np.ndarray]
"""(n, p) values to (n, q) rows. Each is a pure function, which takes NumPy's arrays or JAX's."""

_ROUNDING = 1e-5  # of a feature's mean: finer variation is not scaled up
_RUN = 32  # points that a filter gives at a time
_TAP_REACH = 4  # deviations at which a Gaussian filter is cut off


@dataclass(frozen=True, eq=False)
class Chain:
    """Steps in turn. With none, the values as they are."""

    steps: tuple[Transform, ...] = ()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        for step in self.steps:
            values = step(values)
        return values


@dataclass(frozen=True, eq=False)
class Columns:
    """Some of the columns."""

    keep: np.ndarray  # (p,) a mask

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values if self.keep.all() else values.take(np.flatnonzero(self.keep), axis=1)


@dataclass(frozen=True, eq=False)
class Scale:
    """(x - centre) / scale."""

    centre: np.ndarray
    scale: np.ndarray | float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.scale


@dataclass(frozen=True)
class SignedRoot:
    """The square root of each value's size, with its sign."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return namespace(values).copysign(square_root(abs(values)), values)


@dataclass(frozen=True)
class UnitLength:
    """Each row over its length."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        lengths = square_root(namespace(rows).einsum("ij,ij->i", rows, rows))
        return rows / (lengths + (lengths == 0))[:, None]


@dataclass(frozen=True, eq=False)
class Filter:
    """A weighted sum of each point's neighbours along a spectrum, whose end values are repeated."""

    taps: np.ndarray  # of odd length

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """One product with a banded matrix gives a run of points, several times quicker than `np.correlate`."""
        xp, reach, points = namespace(spectra), len(self.taps) // 2, spectra.shape[1]
        padded = xp.pad(spectra, ((0, 0), (reach, reach + -points % _RUN)), mode="edge")
        band = sliding_window_view(np.pad(self.taps, _RUN - 1), _RUN + 2 * reach)[::-1].T.copy()
        if xp is np:
            windows = sliding_window_view(padded, len(band), axis=1)[:, ::_RUN]
        else:  # JAX has no views
            windows = padded[:, np.arange(0, points, _RUN)[:, None] + np.arange(len(band))]
        runs = windows.reshape(-1, len(band)) @ band
        return runs.reshape(len(spectra), points + -points % _RUN)[:, :points]


@dataclass(frozen=True, eq=False)
class NormalScores:
    """Each feature's normal score, interpolated between quantiles, plus a share of its value."""

    knots: np.ndarray  # (p, q) quantiles
    scores: np.ndarray  # (p, q) the same for knots that tie
    linear_share: float

    @classmethod
    def at(cls, knots: np.ndarray, linear_share: float, rounding: float = 0) -> "NormalScores":
        """From evenly spaced quantiles. Those that differ by no more than `rounding` tie."""
        count = knots.shape[1]
        normal = np.array([NormalDist().inv_cdf((i + 0.5) / count) for i in range(count)])
        tied = np.isclose(knots[:, :, None], knots[:, None, :], rtol=0, atol=rounding)
        return cls(knots, tied @ normal / tied.sum(2), linear_share)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        xp = namespace(values)
        columns = zip(values.T.copy(), self.knots, self.scores, strict=True)
        return xp.array([xp.interp(*column) for column in columns]).T + self.linear_share * values


def gaussian_filter(width: float, slope: bool = False) -> Filter:
    """Smoothing by a normal curve whose deviation is `width` points, or the slope after that smoothing."""
    reach = int(_TAP_REACH * width + 0.5)
    offsets = np.arange(-reach, reach + 1)
    weights = np.exp(-((offsets / width) ** 2) / 2)
    return Filter(weights / weights.sum() * (offsets / width**2 if slope else 1))


def standardise(reference: Objects, recipe: Recipe) -> Transform:
    """Centre and scale each feature, and drop the constant ones."""
    return _standardise(reference.values, recipe)


def root(reference: Objects, recipe: Recipe) -> Transform:
    """The signed square root, which steadies the variance of counts and proportions, then `standardise`."""
    return Chain((SignedRoot(), _standardise(SignedRoot()(reference.values), recipe)))


def root_unit_length(reference: Objects, recipe: Recipe) -> Transform:
    """The signed square root at unit length, which frees counts and intensities of their total."""
    return Chain((SignedRoot(), UnitLength()))


def rank(reference: Objects, recipe: Recipe) -> Transform:
    """Each feature's normal score among the reference objects, which evens out clusters and long tails."""
    return _ranks_after(standardise(reference, recipe), reference, recipe)


def power(reference: Objects, recipe: Recipe) -> Transform:
    """The power of each feature that evens out its noise, then `standardise`."""
    box_cox = BoxCox.fit(reference, recipe)
    return Chain((box_cox, _standardise(box_cox(reference.values), recipe)))


def power_rank(reference: Objects, recipe: Recipe) -> Transform:
    """`rank`, after `power`."""
    return _ranks_after(power(reference, recipe), reference, recipe)


def _ranks_after(scale: Transform, reference: Objects, recipe: Recipe) -> Transform:
    count = recipe.rank_knots
    values = reference.of_subgroup(reference.values)
    ordered = np.sort(np.ascontiguousarray(scale(values).T), axis=1)
    whole, share = np.divmod(np.linspace(0, len(values) - 1, count), 1)
    below = whole.astype(int)
    above = np.minimum(below + 1, len(values) - 1)
    knots = ordered[:, below] + share * (ordered[:, above] - ordered[:, below])
    return Chain((scale, NormalScores.at(knots, recipe.rank_linear_share, rounding=1e-10)))


def derivative(reference: Objects, recipe: Recipe, widths: float = 1) -> Transform:
    """A spectrum's smoothed slope at unit length, which removes its offset and its intensity."""
    keep = varying(reference.values)
    width = max(keep.sum() * recipe.slope_width, recipe.least_slope_width)
    return Chain((Columns(keep), gaussian_filter(widths * width, slope=True), UnitLength()))


def root_derivative(reference: Objects, recipe: Recipe) -> Transform:
    """The signed square root of `derivative`, at unit length, which gives small peaks more say."""
    return Chain((derivative(reference, recipe), SignedRoot(), UnitLength()))


def broad_root_derivative(reference: Objects, recipe: Recipe) -> Transform:
    """`root_derivative`, smoothed over more points, so that curves need not line up exactly."""
    return Chain((derivative(reference, recipe, recipe.broad_slope_widths), SignedRoot(), UnitLength()))


def derivative_of_root(reference: Objects, recipe: Recipe) -> Transform:
    """`derivative` of the signed square root of the heights, which evens out noise that grows with them."""
    return Chain((SignedRoot(), derivative(reference, recipe)))


def weighted_derivative(reference: Objects, recipe: Recipe) -> Transform:
    """`derivative`, with each point over its deviation within a source, so that noisy regions count for less."""
    return _over_noise(derivative(reference, recipe), reference, recipe)


def weighted_power(reference: Objects, recipe: Recipe) -> Transform:
    """`power`, with each feature over its deviation within a source."""
    return _over_noise(power(reference, recipe), reference, recipe)


def _over_noise(step: Transform, reference: Objects, recipe: Recipe) -> Transform:
    noise = np.linalg.norm(within_contrasts(step(reference.values), reference, recipe), axis=0)
    floor = recipe.least_slope_noise * np.median(noise) + 1e-6 * noise.max() + 1e-300
    return Chain((step, Scale(np.zeros(1), np.hypot(noise, floor))))


def discriminant(reference: Objects, recipe: Recipe) -> Transform:
    """Principal components, rescaled so that objects of one source scatter equally in every direction.

    It starts from `derivative` for spectra and from `standardise` otherwise. Directions in which sources
    hardly differ are damped.
    """
    first = (derivative if kind_of(reference) == SPECTRUM else standardise)(reference, recipe)
    rows = first(reference.values)
    components = principal_components(rows, dimension(reference, recipe))
    return Chain((first, components, two_level(components(rows), reference, recipe).damped()))


def _standardise(values: np.ndarray, recipe: Recipe) -> Transform:
    columns = Columns(varying(values))
    if not columns.keep.any():
        raise InputError("All the reference objects are identical, so nothing can be learnt from them.")
    x = columns(values)
    centre, extent = x.mean(0), np.ptp(x, axis=0)
    relative = Scale(centre, extent)(x)  # the squares of the values themselves could overflow
    deviation = np.sqrt(np.einsum("ij,ij->j", relative, relative) / len(x))
    scale = extent * np.maximum(deviation, recipe.least_scale)
    return Chain((columns, Scale(centre, np.maximum(scale, _ROUNDING * np.abs(centre)))))


PREPROCESSORS: dict[str, Callable[[Objects, Recipe], Transform]] = {
    "none": lambda reference, recipe: Chain(),
    "standardise": standardise,
    "root": root,
    "root-unit-length": root_unit_length,
    "rank": rank,
    "power": power,
    "power-rank": power_rank,
    "weighted-power": weighted_power,
    "derivative": derivative,
    "weighted-derivative": weighted_derivative,
    "root-derivative": root_derivative,
    "broad-root-derivative": broad_root_derivative,
    "derivative-of-root": derivative_of_root,
    "discriminant": discriminant,
}


def named_step(name: str) -> Callable[[Objects, Recipe], Transform]:
    if name not in PREPROCESSORS:
        raise InputError(f"Unknown preprocessing {name!r}. Choose from {', '.join(PREPROCESSORS)}.")
    return PREPROCESSORS[name]
