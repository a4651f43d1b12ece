"""How much more crowded the population is at a point than a normal population would be.

Sources cluster, as panes from one factory do. The density of their means is taken to be an equal mixture of the
normal one and of kernel densities at a few bandwidths. With u the variance that its objects leave in a source's
observed mean x̄_i, and a bandwidth h, a set of n objects has its mean near source i with

    the mean      √(1 - h) x̄_i b / (b + u)
    the variance  h b + (1 - h) b u / (b + u) + v / n,

which keeps the variance of the sources' true means at b.
"""

from dataclasses import dataclass

import numpy as np

from kbf_jax.batching import log_sum_exp
from kbf_jax.kernels.pairwise import distances
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Clusters:
    """In whitened coordinates."""

    means: np.ndarray  # (r, k) x̄_i
    between: np.ndarray  # (k,) b
    spread: float  # the usual v
    mean_noise: float  # u
    bandwidths: np.ndarray

    @classmethod
    def fit(
        cls, coordinates: np.ndarray, between: np.ndarray, spread: float, population: Objects, recipe: Recipe
    ) -> "Clusters":
        """The widest bandwidth is Silverman's, which suits a population without clusters."""
        sources, k = len(population.sizes), len(between)
        widest = (4 / ((k + 2) * sources)) ** (2 / (k + 4))
        bandwidths = widest / recipe.bandwidth_ratio ** np.arange(recipe.bandwidths)
        noise = spread * float(np.mean(1 / population.sizes))
        return cls(population.means(coordinates), between, spread, noise, bandwidths)

    def log_crowding(self, means: np.ndarray, size: int) -> np.ndarray:
        """(S,) the log of the mixture's density over the normal one, at the means of sets of `size` objects."""
        b, own_noise = self.between, self.spread / size
        trusted = b / (b + self.mean_noise)
        densities = [_log_mixture(means, np.zeros((1, len(b))), b + own_noise)]
        for h in self.bandwidths:
            variance = h * b + (1 - h) * trusted * self.mean_noise + own_noise
            densities.append(_log_mixture(means, np.sqrt(1 - h) * trusted * self.means, variance))
        return log_sum_exp(np.array(densities)) - np.log(len(densities)) - densities[0]


def _log_mixture(points: np.ndarray, centres: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """But for the powers of 2π."""
    deviation = np.sqrt(variance)
    squares = distances(centres / deviation, points / deviation) ** 2
    return log_sum_exp(-squares / 2) - np.log(len(centres)) - np.log(deviation).sum()
