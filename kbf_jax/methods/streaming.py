"""A population's scores reduced to statistics, to which any number of cases can be added."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
from jax import Array

from kbf_jax.batching import bucket, in_chunks, pad, select
from kbf_jax.core.case import Contact, add_case
from kbf_jax.core.design import Design
from kbf_jax.core.panel import typical_panel
from kbf_jax.core.statistics import Statistics, Summary, moments, pool, rescale, summarise
from kbf_jax.errors import InputError
from kbf_jax.kernels import Kernel
from kbf_jax.kernels.pairwise import products
from kbf_jax.kernels.profiles import finite
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs

_STRIP = 256  # objects summarised at a time
_CASE_OBJECTS, _ENTRIES = 2048, 2**22  # case objects, and entries of their pairs' matrices, held at a time


class ScoredPopulation:
    """Streams the population's scores into per-object summaries; the whole matrix is never held.

    Statistics come out for scores standardised by `centre` and `scale`. Their groups are the source sizes in
    `sizes`, and then the case's two sources. A source of another size is cut down to the next below.
    """

    def __init__(self, population: Objects, kernel: Kernel, sizes: np.ndarray) -> None:
        self.scorer = kernel.fitted(population)
        kept = sizes[np.searchsorted(sizes, population.sizes, side="right") - 1]
        population = population.take(
            np.concatenate([rows[:n] for rows, n in zip(population.rows, kept, strict=True)])
        )
        self.rows = self.scorer.prepare(population.values)
        n, r, groups = bucket(len(population) + 1, 64), bucket(len(kept) + 1, 16), len(sizes)
        design = Design(
            source=pad(population.source, n, fill=r - 1),
            source_size=pad(population.sizes, r),
            group=pad(np.searchsorted(sizes, population.sizes), r),
            size=sizes,
            role=np.zeros(groups, int),
        )
        self.design = jax.device_put(design)
        self._offset = 0.0
        self._population = Objects(self.rows, population.labels)
        self._summary = self._summarise(population, n)
        self.statistics = pool(self._summary, self.design)
        self._group = design.group[: len(population.sizes)]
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
        return jax.tree.map(lambda *leaves: pad(np.concatenate(leaves), n), *parts)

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
        rows, width = self.scorer.prepare(pairs.values), bucket(labels.shape[1], 4)
        label = pad(labels, len(labels), width, fill=-1)
        add = partial(_with_cases, self.statistics, *jax.device_put((panel, self._mean, self.scale)))

        def arranged(contact: Contact, order: tuple[np.ndarray, np.ndarray]) -> Statistics:
            return add(select(contact, order[0]), label[order[1]])

        parts, batch = [], int(np.clip(_ENTRIES // (width**2 * len(panel)), 1, 64))
        for objects in _manageable(pairs.objects, len(panel)):
            contact = self._contact(rows, objects, width)
            order = np.divmod(np.arange(len(objects) * len(label)), len(label))
            parts.append(in_chunks(partial(arranged, contact), order, batch))
        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)

    def _contact(self, rows: np.ndarray, objects: np.ndarray, width: int) -> Contact:
        """A batch, for (P, n) sets of prepared rows. Each object is scored once, however many pairs it is in."""
        used, index = np.unique(objects, return_inverse=True)
        rows, index, population = rows[used], pad(index, len(index), width), self._population

        def among(matrix: np.ndarray) -> np.ndarray:
            return matrix[index[:, :, None], index[:, None, :]]

        cross = finite(self.scorer.matrix(self.rows, rows)) - self._offset
        means = population.means(cross)
        cross -= means[population.source]
        y, block_means = self._summary.y[: len(cross)], self._summary.mean[[r[0] for r in population.rows]]
        by_group = []
        for group in range(len(self.design.size)):
            sources = self._group == group
            average = means[sources].sum(0) / max(sources.sum(), 1)
            deviations, centred = cross[sources[population.source]].T, (means[sources] - average).T
            by_group.append(
                (
                    average[index],
                    among(products(deviations, deviations)),
                    (deviations @ y[sources[population.source]])[index],
                    among(products(centred, centred)),
                    (centred @ block_means[sources])[index],
                )
            )
        own = among(self.scorer.matrix(rows, rows))
        real = np.arange(width) < objects.shape[1]
        own = finite(np.where(np.outer(real, real) & ~np.eye(width, dtype=bool), own - self._offset, 0))
        stacked = map(np.stack, zip(*by_group, strict=True), (2, 1, 2, 1, 2))
        return Contact._make([own, *stacked])


def _manageable(objects: np.ndarray, groups: int) -> Iterator[np.ndarray]:
    """Halve the (P, n) pairs until they fit in memory."""
    if len(objects) > 1 and (
        objects.size * objects.shape[1] * groups > _ENTRIES or len(np.unique(objects)) > _CASE_OBJECTS
    ):
        for half in np.array_split(objects, 2):
            yield from _manageable(half, groups)
    else:
        yield objects


@jax.jit
def _with_cases(
    population: Statistics, panel: Array, mean: Array, scale: Array, contact: Contact, label: Array
) -> Statistics:
    def one(contact: Contact, label: Array) -> Statistics:
        s = rescale(add_case(population, contact, label), mean, scale)
        s = typical_panel(s, s.count.at[: len(panel)].set(panel))
        # Scores that are exactly additive, as on a line, leave no residual and so no maximum of the likelihood.
        within, between = s.residual_df
        return s._replace(
            residual_within=s.residual_within + 1e-10 * within,
            residual_between=s.residual_between + 1e-10 * between,
        )

    return jax.vmap(one)(contact, label)
