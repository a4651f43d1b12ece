"""The spaces in which objects are grouped and checked, whatever the model."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.axis_shift import AxisShift
from kbf_jax.guards.peak import Peaks
from kbf_jax.kernels import Kernel, Scorer
from kbf_jax.kernels.external import Precomputed
from kbf_jax.kernels.pairwise import distances
from kbf_jax.kernels.sliding import Sliding
from kbf_jax.methods.profile.sliding_view import lags_if_it_helps
from kbf_jax.methods.scored import sample_scores
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import (
    Chain,
    Scale,
    Transform,
    standardise,
    weighted_derivative,
    weighted_power,
)
from kbf_jax.preprocess.whitening import (
    Damping,
    coarse,
    dimension,
    principal_components,
    two_level,
)
from kbf_jax.recipe import Recipe
from kbf_jax.schema import SCORES, SPECTRUM, varying
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.space import common_space

UNSCORED = 1e12
"""The distance of objects that a matcher never compared. Nothing shows that they have one source."""

_MOST_NAMED = 3
_PAIRS_AT_A_TIME = 256


@dataclass(frozen=True, eq=False)
class Space:
    """Standardised features, in which the main directions of within-source variation are then damped.

    Attributes:
        whitening: from there to principal components in which an object lies about 1 from its source's mean.
    """

    standardised: Transform
    damping: Damping
    whitening: Transform

    @classmethod
    def of(cls, standardised: Transform, population: Objects, k: int, recipe: Recipe) -> "Space":
        rows = standardised(population.values)
        damping = Damping.fit(rows, population, k, recipe)
        components = principal_components(damped := damping(rows), k)
        level = two_level(components(damped), population, recipe)
        return cls(
            standardised, damping, Chain((components, level.damped(), Scale(np.zeros(1), level.scatter)))
        )

    def whitened(self, values: np.ndarray) -> np.ndarray:
        return self.whitening(self.damping(self.standardised(values)))


@dataclass(frozen=True, eq=False)
class ScoreMetric:
    """A distance from scores. It is 1 at the usual score within a source, and about 2 at that between sources."""

    scorer: Scorer
    within: float
    between: float

    @classmethod
    def of(cls, kernel: Kernel, population: Objects, recipe: Recipe) -> "ScoreMetric":
        scorer = kernel.fitted(population)
        return cls(scorer, *(float(np.mean(each)) for each in sample_scores(scorer, population, recipe)))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        steps = (scores - self.within) / (self.between - self.within or np.inf)
        return np.nan_to_num(2 ** np.arcsinh(steps), nan=UNSCORED)

    def of_pairs(self, values: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(P,) for pairs of rows, in which neighbours share many. A matcher may have left some unscored."""
        rows, scores = self.scorer.prepare(values), []
        for start in range(0, len(first), _PAIRS_AT_A_TIME):
            own = slice(start, start + _PAIRS_AT_A_TIME)
            each = np.arange(len(first[own]))
            pairs = Pairs(rows, first[own, None], second[own, None], each, each)
            scores.append(pairs.between_objects(self.scorer.matrix, rows).ravel())
        return self(np.concatenate(scores))


@dataclass(frozen=True, eq=False)
class Features:
    """The population's features, or the points of its spectra, by which a finding says where it lies.

    Attributes:
        low, high: their range.
        reach: columns this near to one that is named belong to the same peak.
    """

    names: np.ndarray
    low: np.ndarray
    high: np.ndarray
    varies: np.ndarray
    reach: int

    def widened(self, rows: np.ndarray) -> np.ndarray:
        """(n, p) rows of the columns that vary, with 0 in the others."""
        wide = np.zeros((len(rows), len(self.varies)))
        wide[:, self.varies] = rows
        return wide

    def outside(self, means: np.ndarray, in_logarithms: bool) -> np.ndarray:
        """(S, features that vary) how many ranges beyond its range each lies. Only positive ones have logarithms."""
        logged = in_logarithms & (self.low[self.varies] > 0)
        x, low, high = (
            np.where(logged, np.log(np.maximum(each, 1e-300)), each)
            for each in (means[:, self.varies], self.low[self.varies], self.high[self.varies])
        )
        return np.maximum(np.maximum(low - x, x - high), 0) / np.where(high > low, high - low, 1)

    def largest(self, sizes: np.ndarray) -> np.ndarray:
        """(n,) the names of each row's largest columns: up to three, each at least half the size of the first."""
        each, sizes, chosen = np.arange(len(sizes))[:, None], np.abs(sizes), []
        least, around = sizes.max(1, keepdims=True, initial=0) / 2, np.arange(-self.reach, self.reach + 1)
        for _ in range(_MOST_NAMED):
            top = sizes.argmax(1, keepdims=True)
            chosen.append(np.where(sizes[each, top] > least, top, -1))
            sizes[each, np.clip(top + around, 0, sizes.shape[1] - 1)] = 0
        shape = (len(self.names) + 1,) * _MOST_NAMED
        codes, which = np.unique(np.ravel_multi_index(np.hstack(chosen).T + 1, shape), return_inverse=True)
        columns = np.transpose(np.unravel_index(codes, shape)) - 1
        return np.array([", ".join(self.names[own[own >= 0]]) for own in columns], object)[which]


@dataclass(frozen=True, eq=False)
class Geometry:
    """All that the checks learn from a population, but for their limits.

    Attributes:
        main: the features after their powers, or the slopes of spectra, each over its noise; or a matcher's profiles.
        plain: the values as measured. Shifting two sets alike leaves their distance in it as it was.
        direct: for objects that can only be compared two by two: a matcher's, or curves that slide.
        sources: (r, q) the population's, in the damped main space.
        centre, level_spread: its median in the plain space, and the deviation of its objects' mean offsets.
    """

    kind: str
    main: Space
    plain: Space
    direct: ScoreMetric | None
    features: Features
    sources: np.ndarray
    centre: np.ndarray
    level_spread: float
    peaks: tuple[Peaks, ...]
    axis_shift: AxisShift | None

    @classmethod
    def of_each(cls, population: Objects, folds: Folds, recipe: Recipe) -> dict[Held, "Geometry"]:
        """That of the whole population, and that without each disjoint couple of folds."""
        direct: Kernel | None = Precomputed() if population.kind == SCORES else None
        k, lags = dimension(population, recipe), 0
        if population.kind == SPECTRUM:
            lags = Sliding(recipe=recipe).tried_on(population).lags
            direct = Sliding(lags, recipe=recipe) if lags_if_it_helps(population, recipe) else None
        fit = partial(cls.of, k=k, direct=direct, lags=lags, recipe=recipe)
        return folds.fit_without([(), *folds.disjoint], population, fit, "Fitting the checks", threads=True)

    @classmethod
    def of(cls, population: Objects, k: int, direct: Kernel | None, lags: int, recipe: Recipe) -> "Geometry":
        """`lags` is how far the curves of one source slide."""
        x, kind = population.values, str(population.kind)
        if kind == SCORES:
            first = common_space(population, recipe)[0]
        else:
            first = (weighted_derivative if kind == SPECTRUM else weighted_power)(population, recipe)
        main = Space.of(first, population, k, recipe)
        plain = main if kind == SCORES else Space.of(standardise(population, recipe), population, k, recipe)
        rows, plain_rows = first(x), plain.standardised(x)
        peaks = Peaks.of_each_width(population, k, recipe) if kind == SPECTRUM else ()
        reach = len(peaks[-1].curvature.taps) if peaks else 0
        return cls(
            kind=kind,
            main=main,
            plain=plain,
            direct=None if direct is None else ScoreMetric.of(direct, population, recipe),
            features=Features(_names(population), x.min(0), x.max(0), varying(x), reach),
            sources=coarse(main.damping(population.means(rows))),
            centre=np.median(plain_rows, axis=0),
            level_spread=float(plain_rows.mean(1).std()),
            peaks=peaks,
            axis_shift=AxisShift.of(population, lags, recipe) if kind == SPECTRUM else None,
        )

    def located(self, pairs: Pairs) -> "Located":
        main, plain = self.main.standardised(pairs.values), self.plain.standardised(pairs.values)
        return Located(self, pairs, main, self.main.damping(main), plain)


class Located(NamedTuple):
    """Pairs, with a row for each of their objects in each space."""

    geometry: Geometry
    pairs: Pairs
    main: np.ndarray
    damped: np.ndarray  # the main space's
    plain: np.ndarray

    @property
    def distances(self) -> np.ndarray:
        """(P,) between the sets, in the damped main space."""
        return distances(*self.pairs.means(self.damped))[self.pairs.first, self.pairs.second]

    def of_either_set(self, known: np.ndarray, trace: np.ndarray) -> np.ndarray:
        """(P, ...) the larger of a measure of the known sets and the same of the trace sets."""
        return np.maximum(known[self.pairs.first], trace[self.pairs.second])


def _names(population: Objects) -> np.ndarray:
    if population.axis is not None:
        return np.array([f"{point:.5g}" for point in population.axis])
    noun = "point" if population.kind == SPECTRUM else "feature"
    return np.array(population.features or [f"{noun} {j + 1}" for j in range(population.values.shape[1])])
