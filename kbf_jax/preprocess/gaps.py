"""Non-detects and cells that were not measured.

A feature in which the population has non-detects has a floor, which is about their limit. A non-detect under that
floor counts as the floor, and so does a measured value under it: a better instrument then makes no difference.

Any other empty cell is open. All that is known is that it lies under its bound, which is its limit or infinity. It
takes what its set's other objects lead one to expect, as far as the bound allows. A feature that no object of a
set has is open for the set, and the pair of sets decides what it takes.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.normal_model import NormalModel
from kbf_jax.preprocess.power import BoxCox
from kbf_jax.preprocess.repeats import observed_means
from kbf_jax.recipe import Recipe
from kbf_jax.schema import FEATURES, SPECTRUM, varying

_SETS_AT_A_TIME = 256
_MOSTLY = 0.5
_MUCH_EMPTY = 0.2  # of a population's cells
# Of a detected value with its mates' being empty. Over so many cells, chance gives it an error of about 0.02.
_TELLING_CORRELATION, _ENOUGH_CELLS = -0.1, 2500
_LEAST_WITHIN = 1e-6  # of a feature's variance; it keeps the feature's information finite


class Cells(NamedTuple):
    """(n, p) each. A cell has a value or a bound, and is NaN in the other."""

    values: np.ndarray
    bounds: np.ndarray


@dataclass(frozen=True, eq=False)
class Floors:
    """Of each feature; minus infinity where the population has no non-detect.

    Attributes:
        least: the population's least value, if the features are separate; otherwise minus infinity.
        unseen: the features of which the population has no value. They count as 0 in every object.
        longest_gap: in a spectrum, the most missing points in a row that are bridged; otherwise None.
    """

    floor: np.ndarray
    least: np.ndarray
    unseen: np.ndarray
    longest_gap: int | None

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Floors":
        x, floor = population.values, np.full(population.values.shape[1], -np.inf)
        unseen = np.isnan(x).all(0) if population.scores is None else np.zeros(1, bool)
        if (limits := population.limits) is not None:
            for j in np.flatnonzero(~np.isnan(limits).all(0)):
                floor[j] = _floor(limits[~np.isnan(limits[:, j]), j], x[~np.isnan(x[:, j]), j], recipe)
        unseen &= ~np.isfinite(floor)
        floor[unseen] = -np.inf
        least = np.fmin.reduce(x, axis=0) if population.kind == FEATURES else np.full(len(floor), -np.inf)
        least = np.where(np.isfinite(floor) | np.isnan(least), floor, least)
        return cls(floor, least, unseen, recipe.longest_gap if population.kind == SPECTRUM else None)

    def __call__(self, objects: Objects) -> Cells:
        """A non-detect that states no limit has the population's; if that has none, nothing is known of it."""
        if objects.scores is not None:
            return Cells(objects.values, np.full(objects.values.shape, np.nan))
        values, bounds = np.maximum(objects.values, self.floor), np.full(objects.values.shape, np.inf)
        if (limits := objects.limits) is not None:
            under_floor = (limits <= self.floor) | (np.isinf(limits) & np.isfinite(self.floor))
            values, bounds = np.where(under_floor, self.floor, values), np.fmin(limits, bounds)
        # Software writes 0 for what it did not detect. A row that is mostly so is a failed reading, for the guards.
        undetected = (values == 0) & (self.least > 0)
        undetected &= undetected.mean(1, keepdims=True) < _MOSTLY
        values, bounds = np.where(undetected, np.nan, values), np.where(undetected, self.least, bounds)
        if self.longest_gap is not None:
            values = _bridged(values, self.longest_gap, np.isinf(bounds))
        values[:, self.unseen] = 0
        return Cells(values, np.where(np.isnan(values), bounds, np.nan))


def _floor(limits: np.ndarray, detected: np.ndarray, recipe: Recipe) -> float:
    """Where no limit is stated, the least detected value is the best guess of it."""
    stated = limits[np.isfinite(limits)]
    if not len(stated):
        return detected.min(initial=np.inf)
    highest = np.quantile(detected, recipe.floor_quantile) if len(detected) else np.inf
    return min(stated.max(), highest)


def _bridged(spectra: np.ndarray, longest: int, bridgeable: np.ndarray) -> np.ndarray:
    """Short gaps closed by a spline. Another object's values would leave a step, which looks like a peak."""
    points = np.arange(spectra.shape[1])
    for i in np.flatnonzero(np.isnan(spectra).any(1) & ~np.isnan(spectra).all(1)):
        given = np.flatnonzero(~np.isnan(spectra[i]))
        length = np.diff([-1, *given, len(points)])[given.searchsorted(points)] - 1
        short = np.isnan(spectra[i]) & (length <= longest) & bridgeable[i]
        if short.any() and len(given) > 1:
            from scipy.interpolate import CubicSpline

            spectra[i, short] = CubicSpline(given, spectra[i, given])(points[short].clip(given[0], given[-1]))
    return spectra


def empty_cells_are_low(population: Objects) -> bool:
    """Whether a population plainly leaves its non-detects empty: many cells are, and their mates' values are low."""
    x = population.values
    empty = np.isnan(x) if population.limits is None else np.isnan(x) & np.isnan(population.limits)
    if empty.mean() < _MUCH_EMPTY:
        return False
    detected = ~np.isnan(x) & varying(x) & (population.sizes > 1)[population.source, None]
    count = np.maximum(detected.sum(0), 1)

    def centred(cells: np.ndarray) -> np.ndarray:
        return (cells - (cells * detected).sum(0) / count)[detected]

    quantile = centred(np.argsort(np.argsort(x, axis=0), axis=0) / count)
    empty_mates = centred(population.means(empty.astype(float))[population.source])
    spread = np.linalg.norm(quantile) * np.linalg.norm(empty_mates)
    return len(quantile) >= _ENOUGH_CELLS and quantile @ empty_mates < _TELLING_CORRELATION * spread


class Completed(NamedTuple):
    """S sets with a number in every cell, but for the long gaps of a spectrum."""

    objects: Objects
    bounds: np.ndarray  # (S, p) of the features that are open for a set; NaN for the others
    measured: np.ndarray  # (S, p) the share of a set's objects that were; 1 for an open feature
    blank: np.ndarray  # (S,) where nothing was detected, so that all the set's numbers are made up

    @property
    def has_gaps(self) -> np.ndarray:
        """(S,)"""
        return ~np.isnan(self.bounds).all(1) | (self.measured < 1).any(1)


@dataclass(frozen=True, eq=False)
class Gaps:
    """How one population fills a set's empty cells, and what its features are worth.

    Attributes:
        centre, scale, sources: of each feature, and the (r, p) means of the sources.
        nearest: how many sources stand in for an open feature.
        information: (p,) the nats that agreement in each feature gives a two-level normal model.
        marginal: the two-level normal model of the `informative` features, which are all of them if they are few.
    """

    floors: Floors
    centre: np.ndarray
    scale: np.ndarray
    sources: np.ndarray
    nearest: int
    information: np.ndarray
    informative: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    marginal: NormalModel | None = None

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Gaps":
        floors = Floors.of(population, recipe)
        cells = floors(population)
        means = observed_means(population, cells.values)
        centre = np.nan_to_num(observed_means(Objects(means, np.zeros(len(means))), means)[0])
        sources = np.where(np.isnan(means), centre, means)
        scale = np.where(varying(sources), np.ptp(sources, axis=0), np.inf)
        scale = scale * np.maximum(((sources - centre) / scale).std(0), recipe.least_scale)
        gaps = cls(floors, centre, scale, sources, recipe.nearest_sources, np.zeros(len(centre)))
        if population.scores is not None:
            return gaps
        complete = gaps.completed(population).objects
        complete = replace(complete, values=np.where(np.isnan(complete.values), centre, complete.values))
        information = _information(complete, recipe) * np.mean(~np.isnan(means), axis=0)
        if population.kind == SPECTRUM:
            return replace(gaps, information=information)
        informative = np.sort(np.argsort(-information, kind="stable")[: recipe.most_features])
        marginal = NormalModel.of(
            replace(complete, values=complete.values[:, informative], features=()), recipe
        )
        return replace(gaps, information=information, informative=informative, marginal=marginal)

    @property
    def normal(self) -> NormalModel | None:
        """That of all the features. None where they are so many that one of them matters little."""
        return self.marginal if len(self.informative) == len(self.centre) else None

    def completed(self, sets: Objects) -> Completed:
        """Each set is completed alone."""
        values, bounds = self.floors(sets)
        shape = len(sets.sizes), values.shape[1]
        of_sets, measured = np.full(shape, np.nan), np.ones(shape)
        blank = sets.reduce(np.add, (values > self.floors.floor).sum(1)) == 0
        if np.isnan(values).any():
            means = observed_means(sets, values)
            of_sets = np.where(np.isnan(means), sets.reduce(np.fmin, bounds), np.nan)
            if self.normal is not None:
                measured = np.where(np.isnan(means), 1, 1 - sets.means(np.isinf(bounds).astype(float)))
            filling = np.where(np.isnan(means), np.minimum(self._like_the_nearest(means), of_sets), means)
            filled = np.where(np.isnan(values), np.minimum(filling[sets.source], bounds), values)
            filled = self._like_their_mates(
                sets, filled, np.where(np.isnan(means)[sets.source], np.nan, bounds)
            )
            values = filled if self.floors.longest_gap is None else np.where(np.isinf(bounds), np.nan, filled)
        return Completed(replace(sets, values=values, limits=None), of_sets, measured, blank)

    def if_from_one_source(
        self, rows: np.ndarray, others: np.ndarray, lacking: np.ndarray, bounds: np.ndarray
    ) -> np.ndarray:
        """(n, p) the rows, whose lacking cells take what the other rows lead one to expect, within their bounds."""
        expected = others if self.normal is None else self.normal.expected(rows, others, lacking)
        return np.where(lacking, np.maximum(np.fmin(expected, bounds), self.floors.floor), rows)

    def lost_share(self, precision: np.ndarray) -> np.ndarray:
        """(P,) the share of all the information that is lost, if each feature keeps a (P, p) share of its precision."""
        lost = np.minimum(-np.log(precision + 1e-300) / 2, self.information)
        return np.maximum(lost, 0).sum(1) / (self.information.sum() + 1e-300)

    def _like_their_mates(self, sets: Objects, filled: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The cells that have bounds, from the mean of their set's other objects."""
        if self.normal is None or not len(rows := np.flatnonzero(~np.isnan(bounds).all(1))):
            return filled
        sums, sizes = sets.reduce(np.add, filled)[sets.source[rows]], sets.sizes[sets.source[rows], None]
        mates = (sums - filled[rows]) / (sizes - 1)
        filled[rows] = self.if_from_one_source(filled[rows], mates, ~np.isnan(bounds[rows]), bounds[rows])
        return filled

    def _like_the_nearest(self, means: np.ndarray) -> np.ndarray:
        """(S, p) for each set with an open feature, the mean of the sources that are nearest in its other ones."""
        guesses, theirs = means.copy(), (self.sources - self.centre) / self.scale
        wanted = np.flatnonzero(np.isnan(means).any(1))
        for start in range(0, len(wanted), _SETS_AT_A_TIME):
            sets = wanted[start : start + _SETS_AT_A_TIME]
            own = (means[sets] - self.centre) / self.scale
            apart = ~np.isnan(own) @ (theirs**2).T - 2 * np.nan_to_num(own) @ theirs.T
            # Sources that tie all count, so that their order changes nothing.
            furthest = np.sort(apart, axis=1)[:, : self.nearest].max(1, keepdims=True)
            near = apart <= furthest + 1e-9
            guesses[sets] = near @ self.sources / near.sum(1, keepdims=True)
        return guesses


def _information(population: Objects, recipe: Recipe) -> np.ndarray:
    """(p,) half the log of each feature's total variance over that within a source, where its noise is even."""
    x = BoxCox.fit(population, recipe)(population.values)
    x = (x - x.mean(0)) / np.where(varying(x), np.ptp(x, axis=0), np.inf)
    residuals = x - population.means(x)[population.source]
    total, within = x.var(0) + 1e-300, (residuals**2).sum(0) / (len(x) - len(population.sizes))
    return -np.log(np.clip(within / total, _LEAST_WITHIN, 1)) / 2 * varying(population.values)
