"""The members for curves that slide along their axis, which no view of fixed points can compare."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.kernels import Scorer
from kbf_jax.kernels.pairwise import smallest
from kbf_jax.kernels.sliding import Sliding
from kbf_jax.methods.profile.members import expected_least
from kbf_jax.objects import Objects
from kbf_jax.preprocess.whitening import coarse
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Member, Pairs

STEPS = {"root-derivative": ("sliding", "slopes"), "broad-root-derivative": ("broad_sliding", "broad slopes")}
"""The steps that come before the kernel, each with its members' name and what it leaves of a curve."""


def lags_if_it_helps(population: Objects, recipe: Recipe) -> int:
    """0 unless the population's sources are told apart clearly better once their curves may slide."""
    lags, in_place, sliding = Sliding(recipe=recipe).tried_on(population)
    return lags * (in_place >= recipe.least_confusion and sliding <= recipe.sliding_gain * in_place)


@dataclass(frozen=True, eq=False)
class SlidingView:
    """The sets' scores with each other, by the sliding kernel.

    Attributes:
        landmarks, rivals: prepared curves of the population, and how many of the best scores with them count.
    """

    step: str
    scorer: Scorer
    lags: int
    landmarks: np.ndarray
    rivals: int

    @classmethod
    def fit(cls, step: str, lags: int, population: Objects, recipe: Recipe) -> "SlidingView":
        scorer, outside = (
            Sliding(lags, step, recipe=recipe).fit(population),
            ~population.relevant_sources[population.source],
        )
        chosen = np.lexsort((population.source, population.turn, outside))[: recipe.sliding_landmarks]
        return cls(
            step, scorer, lags, coarse(scorer.prepare(population.values[chosen])), recipe.nearest_sources
        )

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        rows = self.scorer.prepare(pairs.values)
        scores = pairs.between_objects(self.scorer.matrix, rows)
        mean, best = (
            scores.mean((1, 2)),
            -smallest(-self.scorer.matrix(rows, self.landmarks), self.rivals).mean(1),
        )
        rivals = (best[pairs.known].mean(1)[pairs.first] + best[pairs.trace].mean(1)[pairs.second]) / 2
        return [mean, -expected_least(-scores, pairs.credited), mean - rivals]

    @property
    def members(self) -> list[Member]:
        name, seen = STEPS[self.step]
        return [
            Member(
                f"{name}_mean", f"How well the curves' {seen} correlate, shifted by up to {self.lags} points."
            ),
            Member(f"{name}_best", "The same for the known and the trace curve that correlate best."),
            Member(
                f"{name}_lead",
                "How far that mean is ahead of the sets' best correlations with the population.",
            ),
        ]
