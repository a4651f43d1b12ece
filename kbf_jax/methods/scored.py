"""The score models' default kernel, and samples of a population's scores."""

from math import ceil
from typing import NamedTuple

import numpy as np

from kbf_jax.kernels import LogDistance, Scorer
from kbf_jax.kernels.base import finite
from kbf_jax.objects import Objects
from kbf_jax.recipe import DEFAULT_RECIPE, Recipe
from kbf_jax.validation.interface import Pairs

_OBJECTS_AT_A_TIME = (
    32  # whose scores with each other are computed, though only those within a set are wanted
)
_MOST_TRIPLETS = 1000


def default_kernel(recipe: Recipe = DEFAULT_RECIPE) -> LogDistance:
    """The kernel of the score models, where the user names none."""
    return LogDistance(floor=recipe.kernel_floor, preprocess="discriminant", recipe=recipe)


def scores_within(scorer: Scorer, rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """(S, n, n) scores among the objects of each of (S, n) sets of prepared rows, with 0 on the diagonal."""
    parts = []
    for part in np.array_split(sets, min(len(sets), ceil(sets.size / _OBJECTS_AT_A_TIME))):
        used, index = np.unique(part, return_inverse=True)
        block = rows[used]
        parts.append(scorer.matrix(block, block)[index[:, :, None], index[:, None, :]])
    return finite(np.where(np.eye(sets.shape[1]), 0, np.concatenate(parts)))


def sample_scores(scorer: Scorer, population: Objects, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """A fixed sample of the population's same-source scores, and one of its different-source scores."""
    rows, rng, most = scorer.prepare(population.values), np.random.default_rng(0), recipe.sampled_scores
    mates = rng.permutation(np.column_stack(population.neighbours))[:most]
    chosen = rng.permutation(population.of_subgroup(np.arange(len(rows))))[: recipe.landmarks // 2]
    some, different = rows[chosen], np.triu(population.source[chosen, None] != population.source[chosen])
    between = finite(scorer.matrix(some, some)[different])
    return scores_within(scorer, rows, mates)[:, 0, 1], rng.permutation(between)[:most]


class CaseScores(NamedTuple):
    """Samples of scores, for plots."""

    within: np.ndarray  # pairs from one source of the population
    between: np.ndarray  # pairs from two
    triplets: np.ndarray  # (n, 3) the three scores among three objects of one source, as in §9.5; n may be 0
    known: np.ndarray  # pairs of the case's known objects
    case: np.ndarray  # pairs of a known and a trace object


def case_scores(scorer: Scorer, population: Objects, pair: Pairs, recipe: Recipe) -> CaseScores:
    threes = [rows[i : i + 3] for rows in population.rows for i in range(0, len(rows) - 2, 3)]
    triplets = np.empty((0, 3))
    if threes:
        among = scores_within(scorer, scorer.prepare(population.values), np.array(threes[:_MOST_TRIPLETS]))
        triplets = among[:, *np.triu_indices(3, 1)]
    own, (m, _) = scorer(pair.values[pair.objects[0]]), pair.sizes
    within, between = sample_scores(scorer, population, recipe)
    return CaseScores(within, between, triplets, own[np.triu_indices(m, 1)], own[:m, m:].ravel())
