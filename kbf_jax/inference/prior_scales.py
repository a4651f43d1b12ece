"""What the priors take from the population's scores: their scale, and how a new source differs from its own."""

from typing import Any, NamedTuple

import numpy as np

from kbf_jax.core.statistics import LEAST_VARIANCE, Statistics
from kbf_jax.inference.predictive import Layout, Types, mean_squares, observed_squares

PARTS = ("kk residual", "kk objects", "kP residual", "kP objects", "kP block means")
"""The strata of the known source's scores, each of which has a variance of its own."""


class NewSource(NamedTuple):
    """The specific-source model's prior for the known source; see `kbf_jax.methods.new_source`."""

    offset: Any = np.zeros(2)  # of θ_kk from θ_PP, and of θ_kP from θ_PP', in those scores' deviations
    log_ratio_mean: Any = np.zeros(len(PARTS))  # of each part's variance over that of the random sources
    log_ratio_deviation: Any = np.ones(len(PARTS))


class PriorScales(NamedTuple):
    """The defaults suit standardised scores of which nothing else is known."""

    mean: Any = 0.0  # of all the random sources' scores
    deviation: Any = 1.0
    variance: Any = np.ones(2)  # of their scores within a source, and of those between two
    new_source: NewSource = NewSource()
    large_sources: Any = False  # whether most degrees of freedom within a source are the residual's
    coupling_sign: Any = (
        0.0  # of the covariance of an object's effects within its source and with others; 0 if unknown
    )


def variances_by_stratum(s: Statistics) -> np.ndarray:
    """(stratum, 2) about what each stratum adds to the variance of a score, within sources and between them."""
    layout = Layout(np.asarray(s.count), np.asarray(s.size))
    squares = mean_squares(observed_squares(s), layout, Types.within_and_between(len(s.count)))
    size = np.average(layout.size, weights=layout.count)
    squares[1] *= 2 / size  # a row effect is a sum over a source's objects, and a score has two
    return np.fmax(squares, LEAST_VARIANCE)
