"""Two sets that differ in a direction which the population's components do not span."""

import numpy as np

from kbf_jax.guards.geometry import Located
from kbf_jax.kernels.pairwise import distances
from kbf_jax.validation.interface import Pairs

UNEXPLAINED = "The two sets differ in a way that is hardly ever seen within a source of the population."


def unexplained_difference(known: Located, trace: Located, pairs: Pairs) -> np.ndarray:
    """(P,) the distance of the sets' means outside the components, in units of a replicate's."""
    return distances(known.outside, trace.outside)[pairs.first, pairs.second]
