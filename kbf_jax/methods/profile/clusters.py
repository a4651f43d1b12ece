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
        relevant = population.relevant_sources
        sources, k = int(relevant.sum()), len(between)
        widest = (4 / ((k + 2) * sources)) ** (2 / (k + 4))
        bandwidths = widest / recipe.bandwidth_ratio ** np.arange(recipe.bandwidths)
        noise = spread * float(np.mean(1 / population.sizes[relevant]))
        return cls(population.means(coordinates)[relevant], between, spread, noise, bandwidths)

    def log_crowding(self, means: np.ndarray, size: int) -> np.ndarray:
        """(S,) the log of the mixture's density over the normal one, at the means of sets of `size` objects."""
        b, h, own_noise = self.between, self.bandwidths[:, None], self.spread / size
        trusted = b / (b + self.mean_noise)
        normal = -(means**2 @ (1 / (b + own_noise)) + np.log(b + own_noise).sum()) / 2
        pull, variance = np.sqrt(1 - h) * trusted, h * b + (1 - h) * trusted * self.mean_noise + own_noise
        densities, squared_means = [normal], self.means**2
        for c, s in zip(pull, variance, strict=True):
            # -½ Σ (y - c x̄)² / s, multiplied out, so that all the sources take one matrix product.
            of_sources = self.means @ (means * c / s).T - (squared_means @ (c**2 / s))[:, None] / 2
            of_set = -(means**2 @ (1 / s) + np.log(s).sum()) / 2
            densities.append(log_sum_exp(of_sources) - np.log(len(self.means)) + of_set)
        return log_sum_exp(np.array(densities)) - np.log(len(densities)) - normal
