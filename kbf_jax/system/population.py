"""From the population as it was read to one that is ready to be fitted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels import Kernel
from kbf_jax.objects import Objects
from kbf_jax.preprocess.gaps import Gaps
from kbf_jax.preprocess.repeats import averaged
from kbf_jax.preprocess.transforms import Columns
from kbf_jax.recipe import Recipe
from kbf_jax.schema import kind_of, varying
from kbf_jax.system.cohesion import Cohesion
from kbf_jax.system.grouping import Grouping
from kbf_jax.system.line_ups import TOGETHER, Roster
from kbf_jax.system.screen import Screen, uncovered
from kbf_jax.validation.copies import without_copies
from kbf_jax.validation.folds import MIN_SOURCES, require_population
from kbf_jax.validation.ordering import Ordering

_IDENTICAL = "All the population's objects are identical, so nothing can be learnt from them."
_MOST_NAMED = 8


class Prepared(NamedTuple):
    """A population, or one block of it."""

    objects: Objects  # complete, without copies, and with the sources in order; of a subgroup, only that
    columns: Columns  # the features that a model may use
    screen: Screen
    notes: list[str]
    lent: Objects | None = None  # the sources outside a subgroup

    @classmethod
    def of(cls, population: Objects, kernel: Kernel | None, recipe: Recipe) -> "Prepared":
        own, lent = population, None
        if population.relevant is not None:
            own, lent = population.take(population.relevant), population.take(~population.relevant)
        columns, constants = _usable_features(own, kernel)
        return cls(own, columns, Screen.of(own, recipe), constants, lent)


class Population(NamedTuple):
    """A population that is ready for a system."""

    whole: Objects  # with every block, and with any sources outside the subgroup
    roster: Roster
    blocks: tuple[Prepared, ...]  # one for each of the roster's, as are the gaps
    gaps: tuple[Gaps, ...]
    grouping: Grouping
    notes: list[str]


def prepare(population: Objects, kernel: Kernel | None, recipe: Recipe) -> Prepared:
    """Check a population without gaps, take all its columns together, and set aside what would mislead."""
    population, notes = _in_order(population, recipe)
    prepared = Prepared.of(population, kernel, recipe)
    return prepared._replace(notes=notes + prepared.notes)


def prepare_for_a_system(population: Objects, kernel: Kernel | None, recipe: Recipe) -> Population:
    """The same, block by block, for a population as it comes."""
    require_population(population)
    population, of_fragments = _by_fragment(population)
    population, of_blocks = _in_every_block(population)
    require_population(population)
    raw, of_the_data = population, [Gaps.of(block, recipe) for block in population.in_blocks()]
    population, of_copies = _in_order(_completed(raw, of_the_data), recipe, np.isnan(raw.values).all(1))
    _require_subgroup(population)
    _require_variation(population)

    roster, blocks = Roster.of(population, recipe), []
    gaps = (*of_the_data, *(Gaps.of(further, recipe) for further in roster.split(raw)[len(of_the_data) :]))
    notes = of_fragments + of_blocks + of_copies
    for name, block in zip(roster.all_names, roster.split(population), strict=True):
        with naming_the_block(name):
            blocks.append(Prepared.of(block, kernel, recipe))
        notes += [f"In {name}: " * bool(name) + note for note in blocks[-1].notes if name != TOGETHER]
    notes += [
        f"The block {name} repeats {roster.names[original]}, so it counts only where a case lacks that one."
        for name, original in zip(roster.names, roster.originals, strict=True)
        if name != roster.names[original]
    ]
    grouping = Grouping(Cohesion.of(population, roster.counted, recipe), tuple(of_the_data), roster.counted)
    return Population(population, roster, tuple(blocks), gaps, grouping, notes)


@contextmanager
def naming_the_block(name: str) -> Iterator[None]:
    """An error inside says which block it is about."""
    try:
        yield
    except InputError as error:
        raise (InputError(f"In the block {name}: {error}") if name else error) from None


def _in_order(
    population: Objects, recipe: Recipe, undetected: np.ndarray | None = None
) -> tuple[Objects, list[str]]:
    require_population(population)
    population, notes = without_copies(population, recipe, undetected)
    require_population(population)
    if not varying(population.values).any():
        raise InputError(_IDENTICAL)
    population = replace(population, kind=kind_of(population))
    return Ordering.of(population).sources(population), notes


def _by_fragment(population: Objects) -> tuple[Objects, list[str]]:
    """One object for each fragment, if enough sources have several."""
    if population.fragments is None:
        return population, []
    pieces = averaged(population, population.fragments)
    if len(pieces) == len(population):
        return population, []
    if (pieces.sizes > 1).sum() >= max(MIN_SOURCES, (population.sizes > 1).sum() / 2):
        return pieces, [
            f"The population's {len(population):,} readings were averaged into {len(pieces):,} fragments."
        ]
    return replace(population, fragments=None), [
        "Most of the population's sources have only one fragment, so each of its readings counts as an object. The "
        "validation cannot show how much two fragments of one source differ."
    ]


def _in_every_block(population: Objects) -> tuple[Objects, list[str]]:
    """Where blocks were measured on different rows of a sitting, the first of each go together, and so on."""
    blocks = population.in_blocks()
    measured = np.column_stack([block.measured for block in blocks])
    if measured.all():
        return population, []
    by_sitting = []
    for rows in replace(population, labels=population.sitting).rows:
        count = measured[rows].sum(0).min()
        by_sitting.append([rows[has][:count] for has in measured[rows].T])
    chosen = np.hstack(by_sitting)
    if not chosen.size:
        raise InputError(
            "No source of the population has every block in one session, so they cannot be weighed together."
        )
    values = np.hstack([block.values[rows] for block, rows in zip(blocks, chosen, strict=True)])
    limits = None
    if population.limits is not None:
        limits = np.hstack(
            [np.asarray(block.limits)[rows] for block, rows in zip(blocks, chosen, strict=True)]
        )
    kept = replace(population.take(chosen[0]), values=values, limits=limits)
    return kept, [
        f"Not all of the population's {len(population):,} rows have every block. They were put together into "
        f"{len(kept):,} objects that do, from {len(kept.sizes):,} of its {len(population.sizes):,} sources."
    ]


def _completed(population: Objects, gaps: Sequence[Gaps]) -> Objects:
    blocks = [own.completed(block).objects for own, block in zip(gaps, population.in_blocks(), strict=True)]
    for block in blocks:
        if (has_gap := np.isnan(block.values).any(1)).any():
            own = block.take(block.source == block.source[has_gap.argmax()])
            raise InputError(uncovered(own, f"The population's source {own.names[0]!r}"))
    return population.with_blocks(blocks)


def _require_variation(population: Objects) -> None:
    for about, block in zip(population.blocks, population.in_blocks(), strict=False):
        if not varying(block.values).any():
            raise InputError(f"In the block {about.name}: {_IDENTICAL}")


def _require_subgroup(population: Objects) -> None:
    if population.relevant is None:
        return
    if (split := population.relevant != population.relevant_sources[population.source]).any():
        name = str(population.labels[split.argmax()])
        raise InputError(
            f"--relevant picks only some rows of the source {name!r}. It must describe whole sources."
        )
    if (have := (population.sizes[population.relevant_sources] > 1).sum()) < MIN_SOURCES:
        raise InputError(
            f"The relevant subgroup needs at least {MIN_SOURCES} sources that have two or more objects, but it "
            f"has {have}."
        )


def _usable_features(population: Objects, kernel: Kernel | None) -> tuple[Columns, list[str]]:
    """Those that vary. The population cannot say what a difference in another means, or how rare a value is."""
    keep = varying(population.values)
    if not keep.any():
        raise InputError(_IDENTICAL)
    if keep.all() or (kernel is not None and kernel.opaque):
        return Columns(np.ones_like(keep)), []
    names = np.array(population.features or [f"column {j + 1}" for j in range(len(keep))])[~keep]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return Columns(keep), [
        f"Not weighed, because they are constant in the population: {', '.join(names[:_MOST_NAMED])}{more}."
    ]
