"""The direction in which a set's source probably lies from the population's average, in all of a view's features.

With B and W the covariances between and within sources, the source of an object at x is expected at B (B + W)⁻¹ x.
In units of B that is u = B^½ (B + W)⁻¹ x. Each covariance is shrunk toward its diagonal, so no feature is lost, and
B + W is a diagonal plus a matrix of low rank. Its inverse then takes no more than the population's own size.
"""

from dataclasses import dataclass

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import UnitLength
from kbf_jax.preprocess.whitening import coarse, principal_axes, within_contrasts
from kbf_jax.recipe import Recipe


@dataclass(frozen=True, eq=False)
class SourceDirections:
    """Maps (n, q) rows to unit vectors. With z = (x - centre) / scale, B + W is I + axes diag(λ) axesᵀ.

    Attributes:
        kept: λ / (1 + λ).
        own, shared: B's diagonal and low-rank parts, for z: it is diag(own²) + shared sharedᵀ.
    """

    centre: np.ndarray  # (q,)
    scale: np.ndarray  # (q,)
    axes: np.ndarray  # (q, k)
    kept: np.ndarray  # (k,)
    own: np.ndarray  # (q,)
    shared: np.ndarray  # (q, j)

    @classmethod
    def fit(cls, rows: np.ndarray, population: Objects, recipe: Recipe) -> "SourceDirections":
        """A covariance of q features with d degrees of freedom takes q / (q + d) of its diagonal."""
        relevant, q = population.relevant_sources, rows.shape[1]
        means, within = population.means(rows)[relevant], within_contrasts(rows, population, recipe)
        between = (means - means.mean(0)) / np.sqrt(max(len(means) - 1, 1))
        of_within, of_between = q / (q + len(rows) - len(relevant)), q / (q + len(means))

        noise = (within**2).sum(0)
        noise += recipe.pooled_noise_share * (np.median(noise[noise > 0]) - noise)
        in_means = noise * np.mean(1 / population.sizes[relevant])
        signal = np.maximum((between**2).sum(0) - in_means, recipe.least_between_variance * noise)
        scale = np.sqrt(of_within * noise + of_between * signal)

        within, between = within * np.sqrt(1 - of_within) / scale, between * np.sqrt(1 - of_between) / scale
        total, patterns = np.vstack([within, between]), principal_axes(between, recipe.most_features)
        axes = coarse(principal_axes(total, recipe.most_features))
        variances = ((total @ axes) ** 2).sum(0)
        shared = coarse(patterns * np.linalg.norm(between @ patterns, axis=0))
        return cls(
            means.mean(0),
            scale,
            axes,
            variances / (1 + variances),
            np.sqrt(of_between * signal) / scale,
            shared,
        )

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        z = (rows - self.centre) / self.scale
        solved = z - (z @ self.axes * self.kept) @ self.axes.T
        return UnitLength()(np.hstack([solved * self.own, solved @ self.shared]))
