"""The score models' default kernel, and samples of a population's scores."""

from typing import NamedTuple

import numpy as np

from kbf_jax.kernels import LogDistance, Scorer
from kbf_jax.kernels.profiles import finite
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs

DEFAULT_KERNEL = LogDistance(floor=1.0, preprocess="discriminant")


def scores_within(scorer: Scorer, rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """(S, n, n) scores among the objects of each of (S, n) sets of prepared rows, with 0 on the diagonal."""
    parts = []
    for part in np.array_split(sets, -(-sets.size // 512)):
        used, index = np.unique(part, return_inverse=True)
        block = rows[used]
        parts.append(scorer.matrix(block, block)[index[:, :, None], index[:, None, :]])
    return finite(np.where(np.eye(sets.shape[1]), 0, np.concatenate(parts)))


def sample_scores(scorer: Scorer, population: Objects, most: int = 2000) -> tuple[np.ndarray, np.ndarray]:
    """Up to about `most` of the population's same-source scores, and as many different-source scores."""
    rows, rng = scorer.prepare(population.values), np.random.default_rng(0)
    mates = rng.permutation(np.column_stack(population.neighbours))[:most]
    chosen = rng.permutation(len(rows))[:300]
    different = np.triu(population.source[chosen, None] != population.source[chosen])
    between = finite(scorer.matrix(rows[chosen], rows[chosen])[different])
    return scores_within(scorer, rows, mates)[:, 0, 1], rng.permutation(between)[:most]


class CaseScores(NamedTuple):
    """Samples of scores, for plots."""

    within: np.ndarray  # pairs from one source of the population
    between: np.ndarray  # pairs from two
    triplets: np.ndarray  # (n, 3) the three scores among three objects of one source, as in §9.5; n may be 0
    known: np.ndarray  # pairs of the case's known objects
    case: np.ndarray  # pairs of a known and a trace object


def case_scores(scorer: Scorer, population: Objects, pair: Pairs) -> CaseScores:
    sets = np.array([rows[i : i + 3] for rows in population.rows for i in range(0, len(rows) - 2, 3)], int)[
        :1000
    ]
    triplets = np.empty((0, 3))
    if len(sets):
        triplets = scores_within(scorer, scorer.prepare(population.values), sets)[:, *np.triu_indices(3, 1)]
    own, (m, _) = scorer(pair.values[pair.objects[0]]), pair.sizes
    return CaseScores(
        *sample_scores(scorer, population), triplets, own[np.triu_indices(m, 1)], own[:m, m:].ravel()
    )
