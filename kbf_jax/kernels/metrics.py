"""How a kernel measures the distance between preprocessed objects. Each metric is a map of their rows."""

from collections.abc import Callable

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Chain, Transform, UnitLength
from kbf_jax.preprocess.whitening import Damping, Projection, dimension, principal_components, two_level
from kbf_jax.recipe import Recipe

Metric = Callable[[np.ndarray, Objects, Recipe], Transform]


def whitened(rows: np.ndarray, reference: Objects, recipe: Recipe) -> Transform:
    """The principal components that are left once the noise is damped, whitened by the scatter within a source.

    Directions in which sources hardly differ are then shrunk. All these steps are linear, so one projection does them.
    """
    damping = _damping(rows, reference, recipe)
    components = principal_components(damping(rows), dimension(reference, recipe))
    level = two_level(components(damping(rows)), reference, recipe).damped()
    axes = damping(damping.centre + components.axes.T).T @ level.axes  # the damping is a symmetric matrix
    return Projection(damping.centre, axes)


def angle(rows: np.ndarray, reference: Objects, recipe: Recipe) -> Transform:
    """The direction from the population's average, once the noise is damped. Distances are then chords."""
    return Chain((_damping(rows, reference, recipe), UnitLength()))


def _damping(rows: np.ndarray, reference: Objects, recipe: Recipe) -> Damping:
    return Damping.fit(rows, reference, dimension(reference, recipe), recipe)


METRICS: dict[str, Metric] = {
    "euclidean": lambda rows, reference, recipe: Chain(),
    "whitened": whitened,
    "angle": angle,
}


def named_metric(name: str) -> Metric:
    if name not in METRICS:
        raise InputError(f"Unknown metric {name!r}. Choose from {', '.join(METRICS)}.")
    return METRICS[name]
