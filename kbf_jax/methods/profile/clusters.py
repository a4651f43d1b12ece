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

from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe

_EXPONENTS = (
    -50.0,
    650.0,
)  # below, a term changes no digit beside the normal one; above, the sum would overflow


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
        """The widest bandwidth is Silverman's, which suits a population without clusters. Each next has half its
        deviation.
        """
        relevant = population.relevant_sources
        sources, k = int(relevant.sum()), len(between)
        widest = (4 / ((k + 2) * sources)) ** (2 / (k + 4))
        bandwidths = widest / 4 ** np.arange(recipe.bandwidths)
        noise = spread * float(np.mean(1 / population.sizes[relevant]))
        return cls(population.means(coordinates)[relevant], between, spread, noise, bandwidths)

    def log_crowding(self, means: np.ndarray, size: int) -> np.ndarray:
        """(S,) the log of the mixture's density over the normal one, at the means of sets of `size` objects."""
        b, h, own_noise = self.between, self.bandwidths[:, None], self.spread / size
        trusted = b / (b + self.mean_noise)
        normal = -(means**2 @ (1 / (b + own_noise)) + np.log(b + own_noise).sum()) / 2
        pull, variance = np.sqrt(1 - h) * trusted, h * b + (1 - h) * trusted * self.mean_noise + own_noise
        over_normal, ones = np.ones(len(means)), np.ones((len(means), 1))
        for c, s in zip(pull, variance, strict=True):
            # -½ Σ (y - c x̄)² / s less the normal's log, multiplied out, so that all of it is one matrix product.
            of_sets = -(means**2 @ (1 / s) + np.log(s).sum()) / 2 - normal
            of_sources = -(self.means**2 @ (c**2 / s)) / 2
            left = np.column_stack([means * c / s, of_sets, ones])
            terms = left @ np.column_stack([self.means, np.ones(len(self.means)), of_sources]).T
            np.exp(np.clip(terms, *_EXPONENTS, out=terms), out=terms)
            over_normal += terms.mean(1)
        return np.log(over_normal / (1 + len(self.bandwidths)))
