"""Objects that scatter too widely to have come from one source."""

import numpy as np

from kbf_jax.guards.geometry import Located
from kbf_jax.validation.interface import Pairs

MIXED = (
    "The objects scatter more widely than those of a source in the population. A set may mix several sources; "
    "kbf outliers can check."
)


def scatter(known: Located, trace: Located, gap: np.ndarray, pairs: Pairs) -> np.ndarray:
    """(P,) the deviation of all a pair's objects about their common mean, given the `gap` of the two means."""
    m, n = known.size, trace.size
    squares = known.squares[pairs.first] + trace.squares[pairs.second] + gap**2 * m * n / (m + n)
    return np.sqrt(squares / (m + n - 1))
