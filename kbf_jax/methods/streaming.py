"""A population's scores reduced to statistics, to which any number of cases can be added."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jax import Array

from kbf_jax.batching import bucket, in_chunks, pad, select, stacked
from kbf_jax.core.case import Contact, add_case
from kbf_jax.core.design import Design
from kbf_jax.core.panel import typical_panel
from kbf_jax.core.statistics import Statistics, Summary, moments, pool, rescale, summarise
from kbf_jax.errors import InputError
from kbf_jax.kernels import Scorer
from kbf_jax.kernels.base import finite, scores_against
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs

_STRIP = 256  # objects summarised at a time
_CASE_OBJECTS, _ENTRIES = 2048, 2**22  # case objects, and entries of their pairs' matrices, held at a time
_USUAL_WIDTH = 8  # the padded number of objects in a small case


@dataclass(frozen=True, eq=False)
class ScoredPopulation:
    """What is kept of the population's scores, which are streamed; the whole matrix is never held.

    Statistics come out for scores standardised by `centre` and `scale`. Their groups are the source sizes, and
    then the case's two sources.
    """

    scorer: Scorer
    objects: Objects  # prepared rows
    group: np.ndarray  # (r,) of each source
    row_effects: np.ndarray  # (n, J + 1) as `Summary.y`
    block_means: np.ndarray  # (r, J + 1) as `Summary.mean`
    statistics: Statistics
    offset: float  # was taken from every score first, since sums of squares are accurate only near zero
    mean: float  # of what was left
    scale: float

    @classmethod
    def of(cls, population: Objects, scorer: Scorer, sizes: np.ndarray) -> "ScoredPopulation":
        """A source whose size is not among `sizes` is cut down to the next below."""
        group = np.searchsorted(sizes, population.sizes, side="right") - 1
        kept = population.take(
            np.concatenate([rows[:n] for rows, n in zip(population.rows, sizes[group], strict=True)])
        )
        objects = Objects(scorer.prepare(kept.values), kept.labels)
        n, r = bucket(len(objects) + 1, 64), bucket(len(group) + 1, 16)
        design = Design(
            source=pad(objects.source, n, fill=r - 1),
            source_size=pad(objects.sizes, r),
            group=pad(group, r),
            size=sizes,
            role=np.zeros(len(sizes), int),
        )
        summary, offset = _stream(objects, scorer, jax.device_put(design))
        statistics = jax.device_get(pool(summary, design))
        mean, scale = map(float, moments(statistics))
        if not scale > 1e-12 * abs(offset + mean):
            raise InputError("The kernel gives all the population's pairs the same score. Choose another.")
        block_means = np.asarray(summary.mean)[[rows[0] for rows in objects.rows]]
        row_effects = np.asarray(summary.y)[: len(objects)]
        return cls(scorer, objects, group, row_effects, block_means, statistics, offset, mean, scale)

    @property
    def centre(self) -> float:
        return self.offset + self.mean

    def panel(self, sources: int | None) -> np.ndarray:
        """How many sources of each group a panel of about that many holds. None means all."""
        count = np.asarray(self.statistics.count)
        return count if sources is None else np.minimum(count, np.ceil(count * sources / count.sum()))

    def alone(self, panel: np.ndarray) -> Statistics:
        """A batch of one: the population's statistics, with the case's two groups empty."""
        w, j = _USUAL_WIDTH, len(panel)
        shapes = (w, w), (w, j), (j, w, w), (w, j, j + 1), (j, w, w), (w, j, j + 1)
        nothing = Contact._make(np.zeros((1, *shape)) for shape in shapes)
        absent = np.full((1, w), -1)
        return jax.device_get(_with_cases(self.statistics, panel, self.mean, self.scale, nothing, absent))

    def with_cases(self, pairs: Pairs, labels: np.ndarray, panel: np.ndarray) -> Statistics:
        """A batch of statistics: for each pair, and within that for each arrangement of its objects.

        Args:
            labels: (arrangements, objects of a pair) each object's source, 0 or 1, or -1 to leave it out.
            panel: as `panel` gives it.
        """
        rows, width = self.scorer.prepare(pairs.values), bucket(labels.shape[1], 4)
        label = pad(labels, len(labels), width, fill=-1)
        add = partial(_with_cases, *jax.device_put((self.statistics, panel, self.mean, self.scale)))

        def arranged(contact: Contact, order: tuple[np.ndarray, np.ndarray]) -> Statistics:
            return add(select(contact, order[0]), label[order[1]])

        parts, batch = [], int(np.clip(_ENTRIES // (width**2 * len(panel)), 1, 64))
        for objects in _manageable(pairs.objects, len(panel)):
            contact = self._contact(rows, objects, width)
            order = np.divmod(np.arange(len(objects) * len(label)), len(label))
            parts.append(in_chunks(partial(arranged, contact), order, batch))
        return stacked(parts)

    def _contact(self, rows: np.ndarray, objects: np.ndarray, width: int) -> Contact:
        """A batch, for (P, n) sets of prepared rows. Each object is scored once, however many pairs it is in."""
        used, index = np.unique(objects, return_inverse=True)
        rows, index, population = rows[used], pad(index, len(index), width), self.objects

        def among(matrix: np.ndarray) -> np.ndarray:
            return matrix[index[:, :, None], index[:, None, :]]

        s = self.statistics
        with_mates = self.offset + np.average(s.mean_within, weights=s.count * (s.size > 1))
        cross = scores_against(self.scorer.matrix, rows, population.values, with_mates).T - self.offset
        means = population.means(cross)
        cross -= means[population.source]
        y, block_means = self.row_effects, self.block_means
        by_group = []
        for group in range(len(self.statistics.size)):
            sources = self.group == group
            average = means[sources].sum(0) / max(sources.sum(), 1)
            deviations, centred = cross[sources[population.source]].T, (means[sources] - average).T
            by_group.append(
                (
                    average[index],
                    among(deviations @ deviations.T),
                    (deviations @ y[sources[population.source]])[index],
                    among(centred @ centred.T),
                    (centred @ block_means[sources])[index],
                )
            )
        own = among(self.scorer.matrix(rows, rows))
        real = np.arange(width) < objects.shape[1]
        own = finite(np.where(np.outer(real, real) & ~np.eye(width, dtype=bool), own - self.offset, 0))
        stacked = map(np.stack, zip(*by_group, strict=True), (2, 1, 2, 1, 2))
        return Contact._make([own, *stacked])


def _stream(objects: Objects, scorer: Scorer, design: Design) -> tuple[Summary, float]:
    """Each object's summary, from strips of whole sources; and the offset that was taken from the scores."""
    n = len(design.source)
    width = bucket(objects.sizes.max(), min(_STRIP, n))
    strips: list[list[int]] = [[]]
    for rows in objects.rows:
        if len(strips[-1]) + len(rows) > width:
            strips.append([])
        strips[-1].extend(rows)
    parts: list[Summary] = []
    for members in map(np.array, strips):
        strip = scorer.matrix(objects.values, objects.values[members])
        itself = members, np.arange(len(members))
        strip[itself] = strip[members - 1, itself[1]]  # any finite value will do
        if not parts:
            offset = float(strip.mean())
        summary = summarise(pad(finite(strip) - offset, n, width), pad(members, width, fill=n - 1), design)
        parts.append(select(jax.device_get(summary), slice(len(members))))
    return jax.tree.map(lambda *leaves: pad(np.concatenate(leaves), n), *parts), offset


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
