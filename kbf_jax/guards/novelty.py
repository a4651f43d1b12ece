"""Novelty: is a set unlike every class? Probabilities that add up to 1 cannot show that.

The set is put to the checks of a comparison, with its nearest class as the known set. Held-out controls are the true
matches.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.geometry import Geometry, Located, ScoreMetric
from kbf_jax.guards.mismatch import overall_measures, peak_measures
from kbf_jax.guards.reference_range import ReferenceRange
from kbf_jax.kernels import Kernel
from kbf_jax.kernels.pairwise import distances
from kbf_jax.kernels.sliding import Sliding
from kbf_jax.methods.multiclass.candidates import are_curves
from kbf_jax.objects import Objects
from kbf_jax.preprocess.whitening import dimension
from kbf_jax.progress import track
from kbf_jax.recipe import Recipe
from kbf_jax.schema import FEATURES, SPECTRUM
from kbf_jax.validation.case_types import USUAL_SIZES
from kbf_jax.validation.interface import Pairs

# From the nearest class. It is less than makes two sets distinguishable: a miss names a wrong class with confidence,
# while a false flag only names none.
_MOST_STEPS = 1.15


class Measures(NamedTuple):
    """Of S sets, in logarithms."""

    distance: np.ndarray  # (S, K) from each class
    peaks: np.ndarray  # (S, measures) the mismatch check's, against the nearest class


Metric = Callable[[Objects], Measures]


class Novelty(NamedTuple):
    """The largest of a set's measures, each in steps beyond the true matches' median and over its limit."""

    metric: Metric
    usual: ReferenceRange  # of the distance from the nearest class, and then of the peaks
    limits: np.ndarray  # in steps

    @classmethod
    def of(cls, controls: Objects, kernel: Kernel, recipe: Recipe) -> "Novelty":
        """From controls that are in order, so that each fold takes few of any class."""
        fit, every, true_matches = _kind_of_metric(controls, kernel, recipe), np.arange(len(controls)), []
        folds = [every[fold :: recipe.folds] for fold in every[: recipe.folds]]
        for held in track(folds[: ceil(recipe.sample_size / len(folds[0]))], "Fitting the check for novelty"):
            others, alone = controls.take(np.delete(every, held)), Objects(controls.values[held], held)
            distance, peaks = fit(others)(alone)
            true_matches.append(np.column_stack([distance[alone.source, controls.source[held]], peaks]))
        measures = np.vstack(true_matches)
        limits = np.array([_MOST_STEPS] + [recipe.mismatch_limit] * peaks.shape[1])
        return cls(fit(controls), ReferenceRange.of(measures, len(measures), recipe), limits)

    def __call__(self, sets: Objects) -> np.ndarray:
        """(S,) above 1 for a set that is unlike every class."""
        distance, peaks = self.metric(sets)
        return (self.usual.steps(np.column_stack([distance.min(1), peaks])) / self.limits).max(1, initial=0)


def _kind_of_metric(controls: Objects, kernel: Kernel, recipe: Recipe) -> Callable[[Objects], Metric]:
    """The kernel's scores serve for objects that may be alike without being close in their features."""
    if controls.scores is not None or kernel.opaque or isinstance(kernel, Sliding):
        return lambda part: partial(_by_scores, ScoreMetric.of(kernel, part, recipe), part)
    kind, k = SPECTRUM if are_curves(controls) else FEATURES, dimension(controls, recipe)
    return lambda part: partial(
        _by_features, Geometry.of(replace(part, kind=kind), k, None, 0, recipe), part, recipe
    )


def _by_scores(metric: ScoreMetric, controls: Objects, sets: Objects) -> Measures:
    classes, scorer = metric.scorer.prepare(controls.values), metric.scorer
    to_controls = (metric(scorer.matrix(classes, scorer.prepare(sets.values[rows]))) for rows in sets.rows)
    distance = np.array([controls.means(each.mean(1)) for each in to_controls])
    return Measures(np.log(distance), np.empty((len(distance), 0)))


def _by_features(geometry: Geometry, controls: Objects, recipe: Recipe, sets: Objects) -> Measures:
    values, none = np.vstack([controls.values, sets.values]), np.empty(0, int)
    objects = geometry.located(Pairs(values, none, none, none, none))
    whitened = geometry.main.whitening(objects.damped)
    grids = [
        (classes, own, _grid(objects, known, len(controls) + trace))
        for classes, known in controls.by_size
        for own, trace in sets.by_size
    ]
    distance = np.empty((len(sets.sizes), len(controls.sizes)))
    for classes, own, grid in grids:
        distance[np.ix_(own, classes)] = _distance(grid, whitened, recipe).reshape(len(classes), -1).T
    nearest, peaks = distance.argmin(1), np.empty((len(distance), 1 + len(geometry.peaks)))
    for classes, own, grid in grids:
        chosen = classes[grid.pairs.first] == nearest[own[grid.pairs.second]]
        peaks[own[grid.pairs.second[chosen]]] = peak_measures(grid, chosen)
    return Measures(distance, peaks)


def _grid(objects: Located, known: np.ndarray, trace: np.ndarray) -> Located:
    """Every class with every set. A large set drifts as a whole, so it is credited with no more than the usual size."""
    first, second = np.divmod(np.arange(len(known) * len(trace)), len(trace))
    credit = known.shape[1], min(trace.shape[1], USUAL_SIZES[1])
    return objects._replace(pairs=Pairs(objects.pairs.values, known, trace, first, second, credit))


def _distance(located: Located, whitened: np.ndarray, recipe: Recipe) -> np.ndarray:
    """(P,) the mean of two logs: the distance over the sets' own scatter, and over that of all the classes.

    A few objects show their own scatter poorly, and the classes' does not allow for one that varies more.
    """
    pairs = located.pairs
    apart = distances(*pairs.means(whitened)).ravel() / np.sqrt(sum(1 / size for size in pairs.credited))
    return (overall_measures(located, recipe)[:, 0] + np.log(np.hypot(apart, recipe.closest_floor))) / 2
