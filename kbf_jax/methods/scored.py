"""A population's scores reduced to statistics, to which any number of cases can be added."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from kbf_jax.batching import bucket, in_chunks, pad, select
from kbf_jax.core.design import Design
from kbf_jax.core.panel import typical_panel
from kbf_jax.core.statistics import Statistics, Summary, add_case, moments, pool, rescale, summarise
from kbf_jax.errors import InputError
from kbf_jax.kernels import Kernel, LogDistance, Scorer
from kbf_jax.kernels.profiles import finite
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs

DEFAULT_KERNEL = LogDistance(floor=1.0, preprocess="discriminant")
_STRIP = 256  # objects summarised at a time
_SCORES = 2**24  # scores of cases with the population that are held at a time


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


class ScoredPopulation:
    """Streams the population's scores into per-object summaries; the whole matrix is never held.

    Statistics come out for scores standardised by `centre` and `scale`. Their groups are the source sizes in
    `sizes`, and then the case's two sources.
    """

    def __init__(self, population: Objects, kernel: Kernel, sizes: np.ndarray) -> None:
        self.scorer = kernel.fit(population)
        self.rows = self.scorer.prepare(population.values)
        n, r, groups = (
            bucket(len(population) + 1, 64),
            bucket(len(population.sizes) + 1, 16),
            bucket(len(sizes)),
        )
        design = Design(
            source=pad(population.source, n, fill=r - 1),
            source_size=pad(population.sizes, r),
            group=pad(np.searchsorted(sizes, population.sizes), r),
            size=pad(sizes, groups),
            role=np.zeros(groups, int),
        )
        self.design = jax.device_put(design)
        self._offset = 0.0
        self.summary = jax.device_put(self._summarise(population, n))
        self.statistics = pool(self.summary, self.design)
        self._mean, self.scale = map(float, moments(self.statistics))
        self.centre = self._offset + self._mean
        if not self.scale > 1e-12 * abs(self.centre):
            raise InputError("The kernel gives all the population's pairs the same score. Choose another.")

    def _summarise(self, population: Objects, n: int) -> Summary:
        width = bucket(population.sizes.max(), min(_STRIP, n))
        strips: list[list[int]] = [[]]
        for rows in population.rows:
            if len(strips[-1]) + len(rows) > width:
                strips.append([])
            strips[-1].extend(rows)
        parts: list[Summary] = []
        for objects in map(np.array, strips):
            strip = self.scorer.matrix(self.rows, self.rows[objects])
            own = objects, np.arange(len(objects))
            strip[own] = strip[objects - 1, own[1]]  # any finite value will do
            if not parts:
                self._offset = strip.mean()  # sums of squares are accurate only near zero
            strip = pad(finite(strip) - self._offset, n, width)
            summary = jax.device_get(summarise(strip, pad(objects, width, fill=n - 1), self.design))
            parts.append(select(summary, slice(len(objects))))
        order = np.argsort(np.concatenate(population.rows))
        return jax.tree.map(lambda *leaves: pad(np.concatenate(leaves)[order], n), *parts)

    def panel(self, sources: int | None) -> np.ndarray:
        """How many sources of each group a panel of about that many holds. None means all."""
        count = np.asarray(self.statistics.count)
        return count if sources is None else np.minimum(count, np.ceil(count * sources / count.sum()))

    def with_cases(self, pairs: Pairs, labels: np.ndarray, panel: np.ndarray) -> Statistics:
        """A batch of statistics: for each pair, and within that for each arrangement of its objects.

        Args:
            labels: (arrangements, objects of a pair) each object's source, 0 or 1, or -1 to leave it out.
            panel: as `panel` gives it.
        """
        rows, objects = self.scorer.prepare(pairs.values), pairs.objects
        n, width = len(self.design.source), bucket(objects.shape[1], 4)
        label = np.pad(labels, ((0, 0), (0, width - labels.shape[1])), constant_values=-1)
        add = partial(_with_cases, self.summary, self.design, panel, self._mean, self.scale)
        parts = []
        for chunk in np.array_split(objects, -(-objects.size * n // _SCORES)):
            used, index = np.unique(chunk, return_inverse=True)
            cross = pad(finite(self.scorer.matrix(rows[used], self.rows)) - self._offset, len(used), n)
            own = pad(scores_within(self.scorer, rows, chunk) - self._offset, len(chunk), width, width)
            batch = np.repeat(pad(index, len(chunk), width), len(label), 0), np.repeat(own, len(label), 0)
            parts.append(
                in_chunks(
                    lambda b, cross=cross: add(cross[b[0]], *b[1:]),
                    (*batch, np.tile(label, (len(chunk), 1))),
                    16,
                )
            )
        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)


@jax.jit
def _with_cases(
    summary: Summary,
    design: Design,
    panel: Array,
    mean: float,
    scale: float,
    cross: Array,
    own: Array,
    label: Array,
) -> Statistics:
    def one(cross: Array, own: Array, label: Array) -> Statistics:
        s = rescale(add_case(summary, design, cross.T, own, label), mean, scale)
        s = typical_panel(s, s.count.at[: len(panel)].set(panel))
        # Scores that are exactly additive, as on a line, leave no residual and so no maximum of the likelihood.
        within, between = s.residual_df
        return s._replace(
            residual_within=s.residual_within + 1e-10 * within,
            residual_between=s.residual_between + 1e-10 * between,
        )

    return jax.vmap(one)(cross, own, label)
