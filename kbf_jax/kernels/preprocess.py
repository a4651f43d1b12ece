"""Steps that come before a kernel. Each is fitted on reference objects and then maps every object alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtri

from kbf_jax.errors import InputError
from kbf_jax.kernels.twolevel import principal_axes, two_level
from kbf_jax.objects import Objects

Transform = Callable[[np.ndarray], np.ndarray]


def varying(values: np.ndarray) -> np.ndarray:
    """(p,) which features vary by more than rounding. A deviation would not do: a constant's need not be 0."""
    return np.ptp(values, axis=0) > 1e-10 * np.abs(values).max(0)


def is_spectral(reference: Objects) -> bool:
    """Whether the features are samples of a curve: many, and each much like its neighbour."""
    if reference.scores is not None or reference.values.shape[1] < 50:
        return False
    x = reference.values - reference.values.mean(0)
    scale = np.abs(x).max()
    if not scale:
        return False
    x = x / scale
    return bool((np.diff(x, axis=1) ** 2).sum() < (0.5 if reference.axis is not None else 0.2) * (x**2).sum())


def dimension(reference: Objects) -> int:
    """How many coordinates the reference objects can support a within-source covariance for."""
    return int(np.clip((len(reference) - len(reference.sizes)) // 4, 2, 60))


def standardise(reference: Objects) -> Transform:
    """Centre and scale each feature, and drop the constant ones."""
    keep = varying(reference.values)
    if not keep.any():
        raise InputError("All the reference objects are identical, so nothing can be learnt from them.")
    x = reference.values[:, keep]
    centre, spread = x.mean(0), np.ptp(x, axis=0)
    # A feature that is almost always the same has a tiny deviation, and would swamp every distance.
    scale = spread * np.maximum(((x - centre) / spread).std(0), 0.1)
    scale = np.maximum(scale, 1e-5 * np.abs(centre))
    return lambda values: (values[:, keep] - centre) / scale


def root(reference: Objects) -> Transform:
    """The signed square root, which steadies the variance of counts and proportions, then `standardise`."""
    return _then(standardise, reference, _signed_root)


def rank(reference: Objects) -> Transform:
    """Each feature's normal score among the reference objects, which evens out clusters and long tails.

    A little of the standardised value is added, so that objects beyond the reference range stay distinct.
    """
    scale = standardise(reference)
    knots = np.quantile(scale(reference.values), np.linspace(0, 1, 33), axis=0).T.round(10)
    normal = ndtri((np.arange(33) + 0.5) / 33)
    tables = []
    for feature in knots:
        distinct, tie, count = np.unique(feature, return_inverse=True, return_counts=True)
        tables.append((distinct, np.bincount(tie, normal) / count))

    def transform(values: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(scale(values).T)
        return np.array([np.interp(x, *table) + 0.3 * x for x, table in zip(columns, tables, strict=True)]).T

    return transform


def derivative(reference: Objects) -> Transform:
    """A spectrum's smoothed slope at unit length, which removes its offset and its intensity."""
    keep = varying(reference.values)

    def transform(values: np.ndarray) -> np.ndarray:
        slope = gaussian_filter1d(
            values[:, keep], max(keep.sum() / 1000, 0.7), axis=1, order=1, mode="nearest"
        )
        return unit_length(slope)

    return transform


def root_derivative(reference: Objects) -> Transform:
    """The signed square root of `derivative`, at unit length, which gives small peaks more say."""
    slope = derivative(reference)
    return lambda values: unit_length(_signed_root(slope(values)))


def discriminant(reference: Objects) -> Transform:
    """Principal components, rescaled so that objects of one source scatter equally in every direction.

    It starts from `derivative` for spectra and from `standardise` otherwise. Directions in which sources
    hardly differ are damped.
    """

    def whiten(prepared: Objects) -> Transform:
        axes = principal_axes(prepared.values - prepared.values.mean(0), dimension(prepared))
        level = two_level(prepared.values @ axes, prepared)
        return lambda rows: level(rows @ axes) * np.sqrt(level.between / (1 + level.between))

    return _then(whiten, reference, (derivative if is_spectral(reference) else standardise)(reference))


def _signed_root(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.sqrt(np.abs(values)), values)


def unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def _then(step: Callable[[Objects], Transform], reference: Objects, first: Transform) -> Transform:
    second = step(replace(reference, values=first(reference.values)))
    return lambda values: second(first(values))


PREPROCESSORS: dict[str, Callable[[Objects], Transform]] = {
    "none": lambda reference: lambda values: np.asarray(values, float),
    "standardise": standardise,
    "root": root,
    "rank": rank,
    "derivative": derivative,
    "root-derivative": root_derivative,
    "discriminant": discriminant,
}
