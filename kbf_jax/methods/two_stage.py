"""The two-stage test (§2.3.2): are two sets indistinguishable, and from how many sources would the trace be?

The kernel and the prior are fitted without each fold of the population. The threshold and the match
probability come from sources that the fit never saw, and the case is tested by those same fits.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel, Scorer
from kbf_jax.kernels.profiles import finite
from kbf_jax.methods.scored import scores_within
from kbf_jax.methods.two_stage_model import SourcePrior, log_h
from kbf_jax.objects import Objects
from kbf_jax.progress import track
from kbf_jax.validation.folds import PseudoCases, deal, feasible_sizes, pseudo_cases, without
from kbf_jax.validation.interface import Pairs

_SHUFFLES, _SPLITS = 4, 6  # each source is shuffled so often, and split so often after each shuffle
_DRAWS = 3  # known sets from each source, for the match probability
_SCORES = 2**22  # held at a time


class SourceModel(NamedTuple):
    """A kernel, and the prior of one source's scores once they are standardised by `centre` and `scale`."""

    scorer: Scorer
    centre: float
    scale: float
    prior: SourcePrior

    @classmethod
    def of(cls, population: Objects, kernel: Kernel, priors: Priors) -> "SourceModel":
        """The prior is centred on the population's same-source scores, so one known object will do."""
        scorer = kernel.fit(population)
        within = scores_within(
            scorer, scorer.prepare(population.values), np.column_stack(population.neighbours)
        )[:, 0, 1]
        if not within.std() > 1e-12 * abs(within.mean()):
            raise InputError(
                "The kernel gives all the population's same-source pairs the same score. Choose another."
            )
        shape = priors.putative_sigma_shape
        prior = SourcePrior(0.0, priors.putative_theta_sd, shape, shape, priors.share_concentration)
        return cls(scorer, within.mean(), within.std(), prior)

    def log_h(self, pairs: Pairs) -> np.ndarray:
        """(P,) log h."""
        return self.of_rows(pairs._replace(values=self.scorer.prepare(pairs.values)))

    def of_rows(self, pairs: Pairs) -> np.ndarray:
        """The same, for pairs whose values are already prepared."""
        known, trace = (
            (scores_within(self.scorer, pairs.values, sets) - self.centre)
            / self.scale
            * (1 - np.eye(sets.shape[1]))
            for sets in (pairs.known, pairs.trace)
        )
        cross = (finite(pairs.between_objects(self.scorer.matrix, pairs.values)) - self.centre) / self.scale
        return log_h(self.prior, known, trace, cross, pairs.first, pairs.second)


class Reference(NamedTuple):
    """The pseudo-cases behind a threshold."""

    sizes: tuple[int, int]  # of their known and trace sets
    sources: int  # that could supply them
    threshold: float
    h: np.ndarray  # (P,)
    same: np.ndarray  # (P,) whether the two sets share a source
    weights: np.ndarray  # (P,) so that each source, and each pair of sources, counts once

    @property
    def power(self) -> float:
        """The share of different-source pseudo-cases that are rejected; NaN if there are none."""
        weights = self.weights * ~self.same
        return float(weights @ (self.h < self.threshold) / weights.sum()) if weights.any() else np.nan


class TwoStageTest:
    """The test at level `alpha`, for a population that is `in_order`."""

    def __init__(self, population: Objects, kernel: Kernel, priors: Priors, alpha: float) -> None:
        self.population, self.alpha = population, alpha
        self.folds = deal(population, np.random.default_rng(0))
        self.models = [
            SourceModel.of(without(population, fold), kernel, priors)
            for fold in track(self.folds, "Fitting the folds")
        ]
        self._references: dict[tuple[int, int], Reference] = {}

    def reference(self, sizes: tuple[int, int]) -> Reference:
        """The threshold for sets of these sizes, or of the nearest that the population can supply."""
        design = feasible_sizes(self.population, *sizes)
        if design not in self._references:
            rng, parts = np.random.default_rng(1), []
            for fold, model in zip(self.folds * _SHUFFLES, self.models * _SHUFFLES, strict=True):
                if self.population.sizes[fold].max() >= sum(design):
                    pairs, cases = pseudo_cases(self.population, fold, design, 2 * _SPLITS * len(fold), rng)
                    parts.append((np.exp(model.log_h(pairs)), *cases))
            h, first, second = map(np.concatenate, zip(*parts, strict=True))
            same, weights = first == second, PseudoCases(first, second).weights()
            level = threshold(h[same], first[same], self.alpha)
            self._references[design] = Reference(design, len(np.unique(first[same])), level, h, same, weights)
        return self._references[design]

    def h(self, pairs: Pairs) -> np.ndarray:
        """(P,) the median of h over the folds' fits, and over parts of sets that outgrow the reference's."""
        design = self.reference(pairs.sizes).sizes
        return np.exp(
            np.median([x for model in self.models for x in _by_parts(model, pairs, design)], axis=0)
        )

    def match_probability(self, pairs: Pairs) -> np.ndarray:
        """(T,) for each trace set, the chance that the test fails to tell it from a random source.

        One matching source is added to the count, since r sources cannot show a chance below 1 / (r + 1).
        """
        reference, population, rng = self.reference(pairs.sizes), self.population, np.random.default_rng(2)
        traces = pairs.values[pairs.trace]
        size = np.minimum(population.sizes, pairs.sizes[0])
        matches, sources = np.ones(len(traces)), 1
        for fold, model in zip(track(self.folds, "Searching the population"), self.models, strict=True):
            for n in np.unique(size[fold][size[fold] >= reference.sizes[0]]):
                chosen = fold[size[fold] == n]
                draws = _DRAWS if (population.sizes[chosen] > n).any() else 1
                turns = np.arange(draws)[:, None] * max(n // 2, 1) + np.arange(n)
                sets = np.vstack(
                    [rng.permutation(population.rows[i]).take(turns, mode="wrap") for i in chosen]
                )
                for part in np.array_split(sets, min(len(sets), -(-sets.size * pairs.trace.size // _SCORES))):
                    grid = Pairs.of(
                        population.values[part],
                        traces,
                        *np.divmod(np.arange(len(part) * len(traces)), len(traces)),
                    )
                    h = np.exp(np.median(list(_by_parts(model, grid, reference.sizes)), axis=0))
                    matches += (h >= reference.threshold).reshape(len(part), -1).sum(0) / draws
                sources += len(chosen)
        return matches / sources


def threshold(h: np.ndarray, source: np.ndarray, alpha: float) -> float:
    """c(α): the largest same-source h at which the rate of rejection is at most α, with 95% confidence.

    Sources are the independent units, and each counts once. The case is one more, and counts half on each
    side. Too few sources give the smallest h.
    """
    order = np.argsort(h)
    _, source, repeats = np.unique(source[order], return_inverse=True, return_counts=True)
    weight, r = 1 / repeats[source], len(repeats)
    # Rejecting the pseudo-cases one by one, keep the sum and the sum of squares of the sources' rates.
    before = pd.Series(source).groupby(source).cumcount().to_numpy() * weight
    total, square = np.cumsum(weight), np.cumsum(weight * (2 * before + weight))
    error = np.sqrt(np.maximum(square - total**2 / r, 0))
    too_many = total + 0.5 + ndtri(0.95) * error > alpha * (r + 1)
    return float(h[order][np.append(too_many[:-1], True).argmax()])


def _by_parts(model: SourceModel, pairs: Pairs, design: tuple[int, int]) -> Iterator[np.ndarray]:
    """(P,) log h for each pairing of parts of the two sets. The parts use each object about equally often."""

    def parts(sets: np.ndarray, size: int) -> list[np.ndarray]:
        n = sets.shape[1]
        count = min(n // np.gcd(n, size), max(4, -(-n // size)))
        return [sets.take(i * size + np.arange(size), axis=1, mode="wrap") for i in range(count)]

    rows = model.scorer.prepare(pairs.values)
    for known, trace in product(parts(pairs.known, design[0]), parts(pairs.trace, design[1])):
        yield model.of_rows(pairs._replace(values=rows, known=known, trace=trace))
