"""The members of the profile model. Each maps the objects of some pairs to columns of evidence."""

from collections.abc import Callable

import numpy as np

from kbf_jax.kernels.pairwise import distances
from kbf_jax.kernels.twolevel import principal_axes, two_level
from kbf_jax.methods.profile.spread import SpreadModel
from kbf_jax.objects import Objects
from kbf_jax.validation.calibration import soften
from kbf_jax.validation.interface import Pairs

Member = Callable[[np.ndarray, Pairs], list[np.ndarray]]


def two_level_members(rows: np.ndarray, population: Objects, with_geometry: bool) -> Member:
    """The factor in two-level coordinates, with and without the sets' own spreads.

    `with_geometry` adds three measures that assume no distribution: the angle between the sets, their
    distance beside that of the nearest population sources, and the distance of their closest objects.
    """
    level = two_level(rows, population)
    reference, b = level(rows), level.between
    model = SpreadModel(reference[:, None], b[None], population, least_scale=0.2)
    (v,) = model.typical
    damping = np.sqrt(b / (b + v))
    sources, noise = population.means(reference) * damping, np.sqrt(v * (damping**2).sum())

    def member(rows: np.ndarray, pairs: Pairs) -> list[np.ndarray]:
        z = level(rows)
        columns = [soften(x) for x in model.log_factors(z[:, None], pairs, (True, False))]
        if with_geometry:
            known, trace = (
                z[sets].mean(1) / np.sqrt(b + v / sets.shape[1]) for sets in (pairs.known, pairs.trace)
            )
            columns.append(_cosine(known, trace, pairs))
            columns.append(_local_closeness(z * damping, sources, noise, pairs))
            columns.append(_closest_objects(z * damping, noise, pairs))
        return columns

    return member


def feature_members(rows: np.ndarray, population: Objects) -> Member:
    """The factor with a spread for each feature, so that one wild feature costs little."""
    means = population.means(rows)
    within = ((rows - means[population.source]) ** 2).sum(0) / (len(rows) - len(means))
    centre, total = means.mean(0), means.var(0)
    between = np.maximum(total - within * np.mean(1 / population.sizes), 0.02 * (total + within))
    model = SpreadModel((rows - centre)[:, :, None], between[:, None], population, least_scale=0.4)
    return lambda rows, pairs: [soften(model.log_factors((rows - centre)[:, :, None], pairs, (True,))[0])]


def full_space_members(rows: np.ndarray, population: Objects, k: int) -> Member:
    """Angle and distance over all the features, with the k main directions of within-source variation damped.

    A small population spans few of the ways in which new sources can differ; this keeps the rest.
    """
    means = population.means(rows)
    residuals, df = rows - means[population.source], len(rows) - len(means)
    axes = principal_axes(residuals, k)
    variance = ((residuals @ axes) ** 2).sum(0)
    floor = 0.1 * (residuals**2).sum() / min(df, rows.shape[1])

    def damp(x: np.ndarray) -> np.ndarray:
        return x + (x @ axes * ((1 + variance / floor) ** -0.5 - 1)) @ axes.T

    sources, noise = damp(means), np.sqrt((damp(residuals) ** 2).sum() / df)

    def member(rows: np.ndarray, pairs: Pairs) -> list[np.ndarray]:
        z = damp(rows)
        cosine = _cosine(z[pairs.known].mean(1), z[pairs.trace].mean(1), pairs)
        return [-np.log(1.0001 - cosine), _local_closeness(z, sources, 0.1 * noise, pairs)]

    return member


def _cosine(known: np.ndarray, trace: np.ndarray, pairs: Pairs) -> np.ndarray:
    known, trace = (x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300) for x in (known, trace))
    return 1 - distances(known, trace)[pairs.first, pairs.second] ** 2 / 2


def _local_closeness(z: np.ndarray, sources: np.ndarray, noise: float, pairs: Pairs) -> np.ndarray:
    """log of the squared distance to the five nearest sources over that between the sets' means."""
    known, trace = z[pairs.known].mean(1), z[pairs.trace].mean(1)
    nearest = min(5, len(sources))
    near_known, near_trace = (
        np.log(np.partition(distances(x, sources), nearest - 1)[:, :nearest] + 0.1 * noise).mean(1)
        for x in (known, trace)
    )
    floor = 0.3 * noise**2 * sum(1 / n for n in pairs.sizes)
    apart = np.log(distances(known, trace)[pairs.first, pairs.second] ** 2 + floor)
    return near_known[pairs.first] + near_trace[pairs.second] - apart


def _closest_objects(z: np.ndarray, noise: float, pairs: Pairs) -> np.ndarray:
    """A soft minimum of the objects' distances. It is a mean over the pairs, so more objects earn nothing."""
    closeness = np.square(np.square(np.square(1 / (pairs.between_objects(distances, z) / noise + 0.3))))
    return np.log(closeness.mean((1, 2)) + 1e-300) / 8
