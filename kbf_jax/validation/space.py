"""A space in which to check any case against the population, whatever the model."""

import numpy as np

from kbf_jax.kernels.external import Precomputed
from kbf_jax.kernels.preprocess import Transform, standardise
from kbf_jax.kernels.profiles import Profiles
from kbf_jax.objects import Objects


def common_space(population: Objects) -> tuple[Transform, np.ndarray]:
    """A map to standardised features, or to profiles where there are only scores; and the population's rows."""
    if population.scores is None:
        transform = standardise(population)
        return transform, transform(population.values)
    profiles = Profiles(Precomputed().fit(population), population)
    # A fold has fewer landmarks than the whole population, which must not shorten its distances.
    centre, scale = profiles.reference.mean(0), np.sqrt(profiles.reference.shape[1])
    return lambda values: (profiles(values) - centre) / scale, (profiles.reference - centre) / scale
