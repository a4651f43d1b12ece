"""A space in which to check any case against the population, whatever the model."""

import numpy as np

from kbf_jax.kernels.external import Lookup
from kbf_jax.kernels.profiles import Profiles, fit_profiles
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import (
    Chain,
    Scale,
    Transform,
    power,
    standardise,
    weighted_derivative,
    weighted_power,
)
from kbf_jax.recipe import Recipe
from kbf_jax.schema import FEATURES, SPECTRUM


def common_space(population: Objects, recipe: Recipe) -> tuple[Transform, np.ndarray, Profiles | None]:
    """A map to standardised features, the population's rows in it and, for a score matrix, its profiles.

    Separate features first get their power, so that concentrations and their logarithms are checked alike. Where
    there are only scores, an object's profile stands in for its features.
    """
    if population.scores is None:
        transform = (power if population.kind == FEATURES else standardise)(population, recipe)
        return transform, transform(population.values), None
    profiles, rows, _ = fit_profiles(
        Lookup(population.scores), population.values, population, recipe.landmarks
    )
    # A fold has fewer landmarks than the whole population, which must not shorten its distances.
    scale = Scale(rows.mean(0), float(np.sqrt(rows.shape[1])))
    return Chain((profiles, scale)), scale(rows), profiles


def main_space(population: Objects, recipe: Recipe) -> Transform:
    """Where differences are measured: slopes of spectra, or powers of features, over their noise; or else profiles."""
    if population.scores is not None:
        return common_space(population, recipe)[0]
    return (weighted_derivative if population.kind == SPECTRUM else weighted_power)(population, recipe)
