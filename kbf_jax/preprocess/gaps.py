"""Non-detects and cells that were not measured.

A feature in which the population has non-detects has a floor, which is about their limit. A non-detect under that
floor counts as the floor, and so does a measured value under it: a better instrument then makes no difference.

Any other empty cell is open. All that is known is that it lies under its bound, which is its limit or infinity. It
takes the mean of its set's other objects, as far as the bound allows. A feature that no object of a set has is
open for the set, and the pair of sets decides what it takes.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.power import BoxCox
from kbf_jax.preprocess.repeats import observed_means
from kbf_jax.recipe import Recipe
from kbf_jax.schema import SPECTRUM, varying

_SETS_AT_A_TIME = 256
_LEAST_WITHIN = 1e-6  # of a feature's variance; it keeps the feature's information finite


class Cells(NamedTuple):
    """(n, p) each. A cell has a value or a bound, and is NaN in the other."""

    values: np.ndarray
    bounds: np.ndarray


@dataclass(frozen=True, eq=False)
class Floors:
    """Of each feature; minus infinity where the population has no non-detect.

    Attributes:
        unseen: the features of which the population has no value. They count as 0 in every object.
        longest_gap: in a spectrum, the most missing points in a row that are bridged; otherwise None.
    """

    floor: np.ndarray
    unseen: np.ndarray
    longest_gap: int | None

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Floors":
        x, floor = population.values, np.full(population.values.shape[1], -np.inf)
        unseen = np.isnan(x).all(0) if population.scores is None else np.zeros(1, bool)
        if (limits := population.limits) is not None:
            for j in np.flatnonzero(~np.isnan(limits).all(0)):
                stated = np.nanquantile(limits[:, j], recipe.limit_quantile, method="higher")
                detected = np.inf if unseen[j] else np.nanquantile(x[:, j], recipe.floor_quantile)
                floor[j] = min(stated, detected)
        unseen &= ~np.isfinite(floor)
        floor[unseen] = -np.inf
        return cls(floor, unseen, recipe.longest_gap if population.kind == SPECTRUM else None)

    def __call__(self, objects: Objects) -> Cells:
        """A non-detect that states no limit has the population's; if that has none, nothing is known of it."""
        if objects.scores is not None:
            return Cells(objects.values, np.full(objects.values.shape, np.nan))
        values, bounds = np.maximum(objects.values, self.floor), np.full(objects.values.shape, np.inf)
        if (limits := objects.limits) is not None:
            under_floor = (limits <= self.floor) | (np.isinf(limits) & np.isfinite(self.floor))
            values, bounds = np.where(under_floor, self.floor, values), np.fmin(limits, bounds)
        if self.longest_gap is not None:
            values = _bridged(values, self.longest_gap, np.isinf(bounds))
        values[:, self.unseen] = 0
        return Cells(values, np.where(np.isnan(values), bounds, np.nan))


def _bridged(spectra: np.ndarray, longest: int, bridgeable: np.ndarray) -> np.ndarray:
    """Short gaps closed by a straight line. Another object's values would leave a step, which looks like a peak."""
    points = np.arange(spectra.shape[1])
    for i in np.flatnonzero(np.isnan(spectra).any(1) & ~np.isnan(spectra).all(1)):
        given = np.flatnonzero(~np.isnan(spectra[i]))
        length = np.diff([-1, *given, len(points)])[given.searchsorted(points)] - 1
        short = np.isnan(spectra[i]) & (length <= longest) & bridgeable[i]
        spectra[i, short] = np.interp(points[short], given, spectra[i, given])
    return spectra


class Completed(NamedTuple):
    """S sets with a number in every cell, but for the long gaps of a spectrum."""

    objects: Objects
    bounds: np.ndarray  # (S, p) of the features that are open for a set; NaN for the others


@dataclass(frozen=True, eq=False)
class Gaps:
    """How one population fills a set's empty cells, and what its features are worth.

    Attributes:
        centre, scale, sources: of each feature, and the (r, p) means of the sources.
        nearest: how many sources stand in for an open feature.
        information: (p,) the nats that agreement in each feature gives a two-level normal model.
        overrated: (p,) how much of that two non-detects do not deserve, going by how common they are.
    """

    floors: Floors
    centre: np.ndarray
    scale: np.ndarray
    sources: np.ndarray
    nearest: int
    information: np.ndarray
    overrated: np.ndarray

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "Gaps":
        floors = Floors.of(population, recipe)
        cells = floors(population)
        means = observed_means(population, cells.values)
        centre = np.nan_to_num(observed_means(Objects(means, np.zeros(len(means))), means)[0])
        sources = np.where(np.isnan(means), centre, means)
        scale = np.where(varying(sources), np.ptp(sources, axis=0), np.inf)
        scale = scale * np.maximum(((sources - centre) / scale).std(0), recipe.least_scale)
        nothing = np.zeros(len(centre))
        gaps = cls(floors, centre, scale, sources, recipe.filling_sources, nothing, nothing)
        if population.scores is not None:
            return gaps
        complete = gaps.completed(population).objects
        complete = replace(complete, values=np.where(np.isnan(complete.values), centre, complete.values))
        information = _information(complete, recipe) * np.mean(~np.isnan(means), axis=0)
        common = np.mean(complete.values <= floors.floor, axis=0)
        overrated = np.maximum(information + np.log(common + 1e-300), 0)
        return replace(gaps, information=information, overrated=overrated)

    def completed(self, sets: Objects) -> Completed:
        """Each set is completed alone."""
        values, bounds = self.floors(sets)
        of_sets = np.full((len(sets.sizes), values.shape[1]), np.nan)
        if np.isnan(values).any():
            means = observed_means(sets, values)
            of_sets = np.where(np.isnan(means), sets.reduce(np.fmin, bounds), np.nan)
            filling = np.where(np.isnan(means), np.minimum(self._like_the_nearest(means), of_sets), means)
            filled = np.where(np.isnan(values), np.minimum(filling[sets.source], bounds), values)
            values = filled if self.floors.longest_gap is None else np.where(np.isinf(bounds), np.nan, filled)
        return Completed(replace(sets, values=values, limits=None), of_sets)

    def open_share(self, open_features: np.ndarray) -> np.ndarray:
        """(P,) the share of all the information that lies in each row of a (P, p) mask."""
        return open_features @ self.information / (self.information.sum() + 1e-300)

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
