"""The systematic difference between conditions of measurement, such as two instruments.

A condition adds an offset to each feature, and may also distort what is left, as a blunter instrument does.
"""

from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Effect:
    """Of one condition. It is removed by y = x - offset, and then y + (y - centre) @ axes @ loadings."""

    offset: np.ndarray  # (p,)
    centre: np.ndarray  # (p,)
    axes: np.ndarray  # (p, q), where q is 0 if the population shows no distortion
    loadings: np.ndarray  # (q, p)

    def removed(self, values: np.ndarray) -> np.ndarray:
        shifted = values - self.offset
        return shifted + (shifted - self.centre) @ self.axes @ self.loadings


@dataclass(frozen=True, eq=False)
class ConditionEffects:
    """A condition that is not named here has no effect."""

    names: tuple[str, ...] = ()
    effects: tuple[Effect, ...] = ()

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "ConditionEffects":
        if population.conditions is None or population.scores is not None:
            return cls()
        names, condition = np.unique(population.conditions, return_inverse=True)
        offsets = _offsets(population, condition)
        shifted = population.values - offsets[condition]
        centre, unit = shifted.mean(0), shifted.std(0) + 1e-9 * np.abs(shifted).max(0) + 1e-300

        # A cell is one source under one condition. Where it should lie is the mean of its source's cells.
        cells = replace(population, labels=population.source * len(names) + condition)
        means, first = cells.means((shifted - centre) / unit), np.array([rows[0] for rows in cells.rows])
        by_source = Objects(means, population.source[first])
        errors = by_source.means(means)[by_source.source] - means
        paired = by_source.sizes[by_source.source] > 1

        effects = []
        for number, offset in enumerate(offsets):
            own = paired & (condition[first] == number)
            axes, loadings = _ridge(means[own], errors[own], recipe)
            effects.append(Effect(offset, centre, axes / unit[:, None], loadings * unit))
        return cls(tuple(names.tolist()), tuple(effects))

    def removed(self, values: np.ndarray, conditions: np.ndarray | None) -> np.ndarray:
        """(n, p) values as they would be under the population's average condition."""
        if conditions is None or not self.names:
            return values
        values = values.copy()
        for name, effect in zip(self.names, self.effects, strict=True):
            values[conditions == name] = effect.removed(values[conditions == name])
        return values

    def removed_from(self, objects: Objects) -> Objects:
        return (
            replace(objects, values=self.removed(objects.values, objects.conditions))
            if self.names
            else objects
        )


def _offsets(population: Objects, condition: np.ndarray) -> np.ndarray:
    """(conditions, p) by least squares for value = source + condition.

    Sources that were measured under two conditions show their difference. Where none was, the difference of the
    conditions' means stands in.
    """
    under = np.eye(condition.max() + 1)[condition]
    means = under.T @ population.values / under.sum(0)[:, None]

    def within_sources(rows: np.ndarray) -> np.ndarray:
        return rows - population.means(rows)[population.source]

    rest = population.values - means[condition]
    offsets = means + np.linalg.lstsq(within_sources(under), within_sources(rest), rcond=1e-9)[0]
    return offsets - under.mean(0) @ offsets


def _ridge(x: np.ndarray, y: np.ndarray, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """The two factors of the ridge regression of y on x, with the ridge that predicts best a row that is left out.

    They are empty unless that clearly beats predicting nothing.
    """
    nothing = np.empty((x.shape[1], 0)), np.empty((0, x.shape[1]))
    if len(x) < recipe.least_paired_sources or not x.any():
        return nothing
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    left, singular, right = (
        left[:, : recipe.most_components],
        singular[: recipe.most_components],
        right[: recipe.most_components],
    )
    ridges = (singular**2).sum() * np.geomspace(recipe.least_ridge, 1, recipe.ridges)

    def left_out_error(ridge: float) -> float:
        kept = singular**2 / (singular**2 + ridge)
        residuals, leverage = y - left * kept @ (left.T @ y), left**2 @ kept
        return float(((residuals / (1 - leverage)[:, None]) ** 2).sum())

    best = min(ridges, key=left_out_error)
    if not left_out_error(best) < recipe.distortion_margin * (y**2).sum():
        return nothing
    return right.T, (left * (singular / (singular**2 + best))).T @ y
