"""The check of fit: each stratum's mean square, as observed and as the model would give it.

The strata are those of the likelihood. A stratum's sum of squares is a weighted sum of χ² variables, so it is drawn
exactly, at a cost that does not depend on the number of scores. The strata are drawn independently of each other.
"""

from typing import NamedTuple

import numpy as np

from kbf_jax.core.design import Parameters
from kbf_jax.core.statistics import Statistics

STRATA = ("residual", "objects", "block means")
WITH_A_KNOWN_SOURCE = ("kk", "kP", "PP", "PP'")


class Squares(NamedTuple):
    """For J groups, a number for each stratum: sums of squares, or their degrees of freedom."""

    within: np.ndarray  # (..., stratum, J)
    between: np.ndarray  # (..., stratum, J, J)

    def by_type(self, types: "Types") -> np.ndarray:
        """(..., stratum, type) the sums over each type of comparison."""
        is_type = np.eye(len(types.names))
        return self.within @ is_type[types.within] + np.tensordot(self.between, is_type[types.between], 2)


class Types(NamedTuple):
    """The types of comparison, as positions in `names`."""

    names: tuple[str, ...]
    within: np.ndarray  # (J,)
    between: np.ndarray  # (J, J)

    @classmethod
    def within_and_between(cls, groups: int) -> "Types":
        return cls(("within", "between"), np.zeros(groups, int), np.ones((groups, groups), int))

    @classmethod
    def with_a_known_source(cls, putative: np.ndarray) -> "Types":
        """`putative` (J,) is true for that source's group."""
        return cls(
            WITH_A_KNOWN_SOURCE, np.where(putative, 0, 2), np.where(putative[:, None] | putative, 1, 3)
        )


class Layout(NamedTuple):
    """J groups, of `count` sources with `size` objects each."""

    count: np.ndarray  # type: ignore[assignment]
    size: np.ndarray

    @property
    def partners(self) -> np.ndarray:
        """(J, J) how many other sources of the column's group a source of the row's group has."""
        return np.maximum(self.count - np.eye(len(self.count)), 0)

    @property
    def object_contrasts(self) -> np.ndarray:
        return self.count * (self.size - 1)

    @property
    def source_contrasts(self) -> np.ndarray:
        return np.maximum(self.count - 1, 0)

    @property
    def lever(self) -> np.ndarray:
        """(J, J) the squared weight of a contrast of the row's sources, in their block means with the column's."""
        return np.maximum(self.count - 2 * np.eye(len(self.count)), 0)

    @property
    def interactions(self) -> np.ndarray:
        """(J, J) the block means' other degrees of freedom. (j, k) and (k, j) share those of two groups."""
        df = np.outer(self.source_contrasts, self.source_contrasts)
        np.fill_diagonal(df, np.maximum(self.count * (self.count - 3), 0))
        return df / 2

    @property
    def degrees_of_freedom(self) -> Squares:
        n, objects, sources = self.size, self.object_contrasts, self.source_contrasts
        within = [self.count * np.maximum(n * (n - 3) / 2, 0), objects * (n > 2), sources * (n > 1)]
        between = [
            objects[:, None] * self.partners * (n - 1) / 2,
            objects[:, None] * self.partners,
            sources[:, None] * (self.lever > 0) + self.interactions,
        ]
        return Squares(np.array(within), np.array(between))


def observed_squares(s: Statistics) -> Squares:
    """Block means are taken about the mean of their own pair of groups."""
    within = [s.residual_within, s.y_scatter[:, 0, 0], s.mean_scatter[:, 0, 0]]
    return Squares(np.array(within), np.array([s.residual_between / 2, s.y_square, s.mean_square / 2]))


def replicated_squares(layout: Layout, p: Parameters, rng: np.random.Generator) -> Squares:
    """New sums of squares, one set for each of D draws of the parameters, which are at their full shapes."""
    n, df, draws = layout.size, layout.degrees_of_freedom, len(p.theta_within)
    a, d, other, e, kappa = (
        np.reshape(x, (-1, 1)) for x in (p.var_a, p.var_d_own, p.var_d_other, p.var_e, p.kappa)
    )
    var_b, var_w, var_g = map(np.asarray, (p.var_b, p.var_w, p.var_g))

    def chi_square(df: np.ndarray) -> np.ndarray:
        return 2 * rng.standard_gamma(df / 2, (draws, *df.shape))

    def with_a_shared_effect(
        copies: np.ndarray, shared: np.ndarray, lever: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """(D, J, J) Σ (√lever shared effect + noise)² over the copies. The effect is the same for every column."""
        along = np.sqrt((shared * chi_square(copies))[:, :, None] * lever)
        along += np.sqrt(noise) * rng.standard_normal(along.shape)
        present = (copies[:, None] > 0) & (lever > 0)
        return present * (along**2 + noise * chi_square(present * np.maximum(copies[:, None] - 1, 0)))

    var_omega = 4 * (a + kappa**2 * d) / n + kappa**2 * var_b + var_w + e / np.maximum(n * (n - 1) / 2, 1)
    within = np.stack(np.broadcast_arrays(e, e + (a + kappa**2 * d) * (n - 2), var_omega), 1) * chi_square(
        df.within
    )

    var_row = (e + other * n)[:, None, :]
    objects = with_a_shared_effect(layout.object_contrasts, a + d, n * layout.partners, var_row)
    objects += var_row * chi_square(layout.object_contrasts[:, None] * np.maximum(layout.partners - 1, 0))

    var_epsilon = var_g + other[:, :, None] * (1 / n + 1 / n[:, None]) + e[:, :, None] / np.outer(n, n)
    means = with_a_shared_effect(layout.source_contrasts, (a + d) / n + var_b, layout.lever, var_epsilon)
    means += var_epsilon * chi_square(layout.interactions)

    between = np.stack([e[:, :, None] * chi_square(df.between[0]), objects, means], 1)
    within[:, 0] *= np.square(p.stretch_residual_within)
    between[:, 0] *= np.square(p.stretch_residual_between)
    between[:, 1] *= np.square(p.stretch_objects_between)
    return Squares(within * np.square(p.sigma_within)[:, None], between * np.square(p.sigma_between)[:, None])


def mean_squares(squares: Squares, layout: Layout, types: Types) -> np.ndarray:
    """(..., stratum, type) NaN where the scores have no such stratum."""
    df = layout.degrees_of_freedom.by_type(types)
    return squares.by_type(types) / np.where(df > 0, df, np.nan)
