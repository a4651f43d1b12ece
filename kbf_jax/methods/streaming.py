"""A population's scores reduced to statistics, to which any number of cases can be added."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from kbf_jax.batching import bucket, in_chunks, pad, select, stacked
from kbf_jax.core.case import Contact, add_case
from kbf_jax.core.design import Design
from kbf_jax.core.panel import typical_panel
from kbf_jax.core.statistics import Statistics, Summary, moments, pool, rescale, summarise, with_a_residual
from kbf_jax.errors import InputError
from kbf_jax.inference.prior_scales import NewSource, PriorScales, variances_by_stratum
from kbf_jax.kernels import Scorer
from kbf_jax.kernels.base import finite, scores_against
from kbf_jax.kernels.pairwise import smallest
from kbf_jax.objects import Objects
from kbf_jax.traced_cache import jit_and_keep
from kbf_jax.validation.interface import Pairs

_STRIP = 256  # objects summarised at a time
_CASE_OBJECTS, _ENTRIES = 2048, 2**22  # case objects, and entries of their pairs' matrices, held at a time
_USUAL_WIDTH = 8  # the padded number of objects in a small case
_RIVALS = 3  # an object's likeness to the population is its mean score with this many nearest sources


class Meeting(NamedTuple):
    """How the objects of P pairs score with each other and with the population. Their number w is padded."""

    contact: Contact  # a batch
    likeness: (
        np.ndarray
    )  # (P, w, w) standardised scores among a pair's objects, turned so as to rise with likeness
    rivals: np.ndarray  # (P, w) on that scale, each object's likeness to the population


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
    variance: np.ndarray  # (2,) about that of the standardised scores within sources, and between them

    @classmethod
    def of(cls, population: Objects, scorer: Scorer, sizes: np.ndarray) -> "ScoredPopulation":
        """A source whose size is not among `sizes` is cut down to the next below."""
        group = np.searchsorted(sizes, population.sizes, side="right") - 1
        kept = population.take(
            np.concatenate([rows[:n] for rows, n in zip(population.rows, sizes[group], strict=True)])
        )
        objects = Objects(scorer.prepare(kept.values), kept.labels)
        exact = Design(objects.source, objects.sizes, group, sizes, np.zeros(len(sizes), int))
        design = exact.padded(bucket(len(objects) + 1, 64), bucket(len(group) + 1, 16))
        summary, offset = _stream(objects, scorer, jax.device_put(design))
        statistics = jax.device_get(pool(summary, design))
        mean, scale = map(float, moments(statistics))
        if not scale > 1e-12 * abs(offset + mean):
            raise InputError("The kernel gives all the population's pairs the same score. Choose another.")
        variance = variances_by_stratum(jax.device_get(rescale(statistics, mean, scale))).sum(0)
        row_effects, block_means = (
            np.asarray(summary.y)[: len(objects)],
            np.asarray(summary.mean)[objects.leading],
        )
        return cls(
            scorer, objects, group, row_effects, block_means, statistics, offset, mean, scale, variance
        )

    @property
    def centre(self) -> float:
        return self.offset + self.mean

    @property
    def has_large_sources(self) -> bool:
        """Whether the residual has more degrees of freedom within sources than the objects have."""
        count, n = self.statistics.count, self.statistics.size
        return bool(count @ np.maximum(n * (n - 3) / 2, 0) > count @ (n - 1))

    def prior_scales(self, new_source: NewSource) -> PriorScales:
        """For the standardised scores."""
        sign = float(np.sign(self.statistics.y_scatter[:, 0, 1:].sum()))
        return PriorScales(0.0, 1.0, self.variance, new_source, self.has_large_sources, sign)

    @property
    def mate_score(self) -> float:
        """The mean standardised score within a source. It is positive if the kernel rises with likeness."""
        s = self.statistics
        return (np.average(s.mean_within, weights=s.count * (s.size > 1)) - self.mean) / self.scale

    def panel(self, sources: int | None) -> np.ndarray:
        """How many sources of each group a panel of about that many holds. None means all."""
        count = np.asarray(self.statistics.count)
        return count if sources is None else np.minimum(count, np.ceil(count * sources / count.sum()))

    def alone(self) -> Statistics:
        """A batch of one: the population's statistics, with the case's two groups empty."""
        panel = self.panel(None)
        w, j = _USUAL_WIDTH, len(panel)
        shapes = (w, w), (w, j), (j, w, w), (w, j, j + 1), (j, w, w), (w, j, j + 1)
        nothing = Contact._make(np.zeros((1, *shape)) for shape in shapes)
        absent = np.full((1, w), -1)
        return Statistics._make(
            jax.device_get(_with_cases(self.statistics, panel, self.mean, self.scale, nothing, absent))
        )

    def with_cases(self, pairs: Pairs, labels: np.ndarray, panel: np.ndarray) -> Statistics:
        """A batch of statistics: for each pair, and within that for each arrangement of its objects.

        Args:
            labels: (arrangements, objects of a pair) each object's source, 0 or 1, or -1 to leave it out.
            panel: as `panel` gives it.
        """
        return stacked([self.added(meeting.contact, labels, panel) for meeting in self.meetings(pairs)])

    def meetings(self, pairs: Pairs) -> Iterator[Meeting]:
        """Of as many pairs at a time as fit in memory."""
        rows = self.scorer.prepare(pairs.values)
        for objects in _manageable(pairs.objects, len(self.statistics.size)):
            yield self._meeting(rows, objects, bucket(objects.shape[1], _USUAL_WIDTH))

    def added(self, contact: Contact, labels: np.ndarray, panel: np.ndarray) -> Statistics:
        """`with_cases`, for the pairs of one meeting."""
        pairs, width = contact.own.shape[:2]
        label = pad(labels, len(labels), width, fill=-1)
        add = partial(_with_cases, self.statistics, panel, self.mean, self.scale)

        def arranged(order: tuple[np.ndarray, np.ndarray]) -> Statistics:
            return Statistics._make(add(select(contact, order[0]), label[order[1]]))

        batch = int(np.clip(_ENTRIES // (width**2 * len(panel)), 1, 64))
        return in_chunks(arranged, np.divmod(np.arange(pairs * len(label)), len(label)), batch)

    def with_known_sets(self, sets: Sequence[np.ndarray]) -> Statistics:
        """A batch: the whole population with each of those arrays of values as the known source, and no trace."""
        parts, order = [], []
        for size in {len(known) for known in sets}:
            numbers = [number for number, known in enumerate(sets) if len(known) == size]
            rows, each = np.arange(len(numbers) * size).reshape(-1, size), np.arange(len(numbers))
            pairs = Pairs(np.concatenate([sets[number] for number in numbers]), rows, rows[:, :0], each, each)
            parts.append(self.with_cases(pairs, np.zeros((1, size), int), self.panel(None)))
            order += numbers
        return select(stacked(parts), np.argsort(order))

    def matrix_with(self, known: np.ndarray) -> tuple[np.ndarray, Design]:
        """All the standardised scores among the population and those values, which are the last source and group."""
        rows, s = np.vstack([self.objects.values, self.scorer.prepare(known)]), self.statistics
        matrix = np.where(np.eye(len(rows)), 0, (self.scorer.matrix(rows, rows) - self.centre) / self.scale)
        sizes, groups = np.append(self.objects.sizes, len(known)), len(s.size)
        return matrix, Design(
            source=np.append(self.objects.source, np.full(len(known), len(self.group))),
            source_size=sizes,
            group=np.append(self.group, groups),
            size=np.append(s.size, len(known)).astype(int),
            role=1 * (np.arange(groups + 1) == groups),
        )

    def _meeting(self, rows: np.ndarray, objects: np.ndarray, width: int) -> Meeting:
        """For (P, n) sets of prepared rows. Each object is scored once, however many pairs it is in."""
        used, index = np.unique(objects, return_inverse=True)
        rows, index, population = rows[used], pad(index, len(index), width), self.objects

        def among(matrix: np.ndarray) -> np.ndarray:
            return matrix[index[:, :, None], index[:, None, :]]

        with_mates = self.centre + self.scale * self.mate_score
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
        unit = np.copysign(self.scale, self.mate_score)
        rivals = -smallest((self.mean - means.T) / unit, _RIVALS).mean(1)
        return Meeting(Contact._make([own, *stacked]), (own - self.mean) / unit, rivals[index])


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


@jit_and_keep(static=0)
def _with_cases(
    population: Statistics, panel: Array, mean: Array, scale: Array, contact: Contact, label: Array
) -> tuple[Array, ...]:
    """The fields of a batch of `Statistics`."""

    def one(contact: Contact, label: Array) -> Statistics:
        s = rescale(add_case(population, contact, label), mean, scale)
        return with_a_residual(typical_panel(s, s.count.at[: len(panel)].set(panel)))

    return tuple(jax.vmap(one)(contact, label))
