"""The systematic difference between conditions of measurement, such as two instruments.

A condition adds an offset to each feature, and may also distort what is left, as a blunter instrument does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.repeats import observed_means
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
    """A condition that is not named here has no effect.

    Attributes:
        never_zero: the features in which a 0 is no measurement, but stands for a non-detect.
    """

    names: tuple[str, ...] = ()
    effects: tuple[Effect, ...] = ()
    never_zero: np.ndarray | bool = False

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "ConditionEffects":
        if population.conditions is None or population.scores is not None:
            return cls()
        names, condition = np.unique(population.conditions, return_inverse=True)
        values = _with_limits(population)
        of_conditions = Objects(values, condition)
        usual = np.nan_to_num(observed_means(of_conditions, values))[of_conditions.source]
        population = replace(population, values=usual + _filled(population, values - usual))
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
        return cls(tuple(names.tolist()), tuple(effects), population.values.min(0) > 0)

    def removed(self, values: np.ndarray, conditions: np.ndarray | None) -> np.ndarray:
        """(n, p) complete values, as they would be under the population's average condition."""
        if conditions is None or not self.names:
            return values
        values = values.copy()
        for name, effect in zip(self.names, self.effects, strict=True):
            values[conditions == name] = effect.removed(values[conditions == name])
        return values

    def removed_from(self, objects: Objects) -> Objects:
        """The same for objects as they were read. A limit moves as a value does, and an empty cell stays empty."""
        if objects.conditions is None or not self.names:
            return objects
        usual, zero = np.zeros(objects.values.shape), (objects.values == 0) & self.never_zero
        for name, effect in zip(self.names, self.effects, strict=True):
            usual[objects.conditions == name] = effect.centre + effect.offset
        given = np.where(zero, np.nan, _with_limits(objects))
        moved = self.removed(usual + _filled(objects, given - usual), objects.conditions)
        limits = (
            None if objects.limits is None else np.where(np.isfinite(objects.limits), moved, objects.limits)
        )
        return replace(
            objects, values=np.where(np.isnan(objects.values) | zero, objects.values, moved), limits=limits
        )


def removed(effects: Sequence[ConditionEffects], objects: Objects) -> Objects:
    """The objects, with each block's effects removed."""
    return objects.with_blocks(
        [own.removed_from(block) for own, block in zip(effects, objects.in_blocks(), strict=True)]
    )


def _with_limits(objects: Objects) -> np.ndarray:
    """The values, with each stated limit in the place of its non-detect."""
    if objects.limits is None:
        return objects.values
    return np.where(np.isfinite(objects.limits), objects.limits, objects.values)


def _filled(objects: Objects, offsets: np.ndarray) -> np.ndarray:
    """A distortion mixes the features, so an empty cell needs some offset: that of its source, or else none."""
    if not np.isnan(offsets).any():
        return offsets
    return np.where(
        np.isnan(offsets), np.nan_to_num(observed_means(objects, offsets))[objects.source], offsets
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
    ridges = (singular**2).sum() * 10 ** np.arange(0, np.log10(recipe.least_ridge) - 0.25, -0.5)

    def left_out_error(ridge: float) -> float:
        kept = singular**2 / (singular**2 + ridge)
        residuals, leverage = y - left * kept @ (left.T @ y), left**2 @ kept
        return float(((residuals / (1 - leverage)[:, None]) ** 2).sum())

    best = min(ridges, key=left_out_error)
    if not left_out_error(best) < recipe.switch_margin * (y**2).sum():
        return nothing
    return right.T, (left * (singular / (singular**2 + best))).T @ y
