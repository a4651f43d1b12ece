"""A method tried on the population's own sources, each time without having seen them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.progress import track
from kbf_jax.validation.folds import PseudoCases, deal, pseudo_cases, without
from kbf_jax.validation.interface import Fit, Method


class Trials(NamedTuple):
    """A method's evidence on P pseudo-cases."""

    evidence: np.ndarray  # (P, m)
    cases: PseudoCases
    weights: np.ndarray  # (P,) how many cases each counts for
    fold: np.ndarray  # (P,)


class Folded:
    """A method fitted without each fold of a population that is `in_order`, and on all of it.

    The folds and pseudo-cases depend on the population's values and on nothing else. If they took the run's
    seed, trying seeds would be a way to shop for a larger factor.
    """

    def __init__(self, method: Method, population: Objects) -> None:
        self.method, self.population = method, population
        # With few sources one dealing is luck: it pairs each source with only three others.
        self._dealings = int(np.clip(100 // len(population.sizes), 1, 4))
        rng = np.random.default_rng(0)
        self.folds = [fold for _ in range(self._dealings) for fold in deal(population, rng)]
        self._fits: dict[int, Fit] = {}

    @cached_property
    def whole(self) -> Fit:
        return self.method.fit(self.population, self.population)

    def fit_without(self, fold: int) -> Fit:
        if fold not in self._fits:
            # Every method gets the same object, on which they can share their work.
            rest = self.population.remember(Folded, fold, lambda: without(self.population, self.folds[fold]))
            self._fits[fold] = self.method.fit(rest, self.population)
        return self._fits[fold]

    def trials(self, sizes: tuple[int, int]) -> Trials:
        """The evidence on pseudo-cases with sets of these sizes."""
        rng, most = np.random.default_rng(1), self.method.pseudo_cases // len(self.folds)
        parts = []
        for fold in track(range(len(self.folds)), f"Cross-validating: {self.method.name}"):
            pairs, cases = pseudo_cases(self.population, self.folds[fold], sizes, most, rng)
            # Dealing again adds no sources, so it must not widen the bounds.
            weights = cases.weights() / self._dealings
            parts.append(
                (self.fit_without(fold).evidence(pairs), *cases, weights, np.full(len(weights), fold))
            )
        evidence, first, second, weights, folds = map(np.concatenate, zip(*parts, strict=True))
        return Trials(evidence, PseudoCases(first, second), weights, folds)
