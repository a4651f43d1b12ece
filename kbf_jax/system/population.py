"""From the population as it was read to one that is ready to be fitted."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels import Kernel
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects, removed
from kbf_jax.preprocess.gaps import Gaps
from kbf_jax.preprocess.repeats import averaged
from kbf_jax.preprocess.transforms import Columns
from kbf_jax.recipe import Recipe
from kbf_jax.schema import kind_of, varying
from kbf_jax.system.blocks import TOGETHER, BlockLayout
from kbf_jax.system.screen import Screen, uncovered
from kbf_jax.validation.copies import original_rows
from kbf_jax.validation.folds import MIN_SOURCES, Folds, Held, require_population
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
    def of(cls, population: Objects, as_a_case: Objects, kernel: Kernel | None, recipe: Recipe) -> "Prepared":
        """`as_a_case` has the values that the objects would get in a case, by which their copies are found."""
        own, lent = (
            _own(population),
            None if population.relevant is None else population.take(~population.relevant),
        )
        columns, constants = _usable_features(own, kernel)
        return cls(own, columns, Screen.of(_own(as_a_case), recipe), constants, lent)


class PreparedPopulation(NamedTuple):
    """A population that is ready for a system."""

    own: Objects  # as it was measured, with every block; of a subgroup, only that
    folds: Folds
    effects: dict[Held, tuple[ConditionEffects, ...]]  # of each block, by the folds that they have not seen
    layout: BlockLayout
    blocks: tuple[Prepared, ...]  # one for each of the layout's, as are the gaps
    gaps: tuple[Gaps, ...]
    notes: list[str]


def prepare(population: Objects, kernel: Kernel | None, recipe: Recipe) -> Prepared:
    """Check a population without gaps, take all its columns together, and set aside what would mislead."""
    population, notes = _in_order(population, recipe)
    _require_subgroup(population)
    prepared = Prepared.of(population, population, kernel, recipe)
    return prepared._replace(notes=notes + prepared.notes)


def prepare_for_a_system(
    population: Objects, kernel: Kernel | None, recipe: Recipe, costly: bool
) -> PreparedPopulation:
    """The same, block by block, for a population as it comes. Its conditions are removed first, as a case's are."""
    require_population(population)
    population, of_fragments = _by_fragment(population)
    population, of_blocks = _in_every_block(population)
    population, of_copies = _in_order(population, recipe)
    _require_subgroup(population)
    _require_variation(population)
    folds = Folds.deal(_own(population), recipe, costly)
    effects, free, as_a_case = _without_conditions(population, folds, recipe)

    layout, blocks, gaps = BlockLayout.of(_roughly_complete(free), recipe), [], []
    notes = of_fragments + of_blocks + of_copies
    for name, block, other in zip(layout.all_names, layout.split(free), layout.split(as_a_case), strict=True):
        with naming_the_block(name):
            gaps.append(Gaps.of(block, recipe))
            complete = _completed(block, gaps[-1])
            other = complete if as_a_case is free else _completed(other, gaps[-1])
            blocks.append(Prepared.of(complete, other, kernel, recipe))
        notes += [f"In {name}: " * bool(name) + note for note in blocks[-1].notes if name != TOGETHER]
    notes += [
        f"The block {name} repeats {layout.names[original]}, so it counts only where a case lacks that one."
        for name, original in zip(layout.names, layout.originals, strict=True)
        if name != layout.names[original]
    ]
    return PreparedPopulation(_own(population), folds, effects, layout, tuple(blocks), tuple(gaps), notes)


def _own(population: Objects) -> Objects:
    return population if population.relevant is None else population.take(population.relevant)


def _without_conditions(
    population: Objects, folds: Folds, recipe: Recipe
) -> tuple[dict[Held, tuple[ConditionEffects, ...]], Objects, Objects]:
    """The effects, and the population without them in two ways.

    In the first, each source loses effects that were fitted without it, as a case does. In the second, the whole's.
    """
    fold = np.full(len(population.sizes), -1)
    fold[population.relevant_sources] = folds.fold
    held_rows = {held: np.isin(fold, held)[population.source] for held in [(), *folds.disjoint]}
    if population.conditions is None:
        return (
            dict.fromkeys(held_rows, (ConditionEffects(),) * len(population.in_blocks())),
            population,
            population,
        )
    effects = {
        held: tuple(ConditionEffects.of(block.take(~rows), recipe) for block in population.in_blocks())
        for held, rows in held_rows.items()
    }
    as_a_case = removed(effects[()], population)
    free = as_a_case.take(np.arange(len(population)))
    for held in folds.disjoint:
        part = removed(effects[held], population.take(held_rows[held]))
        free.values[held_rows[held]] = part.values
        if free.limits is not None:
            free.limits[held_rows[held]] = part.limits
    return effects, free, as_a_case


@contextmanager
def naming_the_block(name: str) -> Iterator[None]:
    """An error inside says which block it is about."""
    try:
        yield
    except InputError as error:
        raise (InputError(f"In the block {name}: {error}") if name else error) from None


def _in_order(population: Objects, recipe: Recipe) -> tuple[Objects, list[str]]:
    """Without its copies, and a note if it had any."""
    require_population(population)
    rough = _roughly_complete(population)
    kept = original_rows(rough, recipe, undetected=np.isnan(population.values).all(1))
    require_population(rough := rough.take(kept))
    if not varying(rough.values).any():
        raise InputError(_IDENTICAL)
    note = (
        f"{len(population) - len(kept):,} of the population's {len(population):,} rows are copies of other rows or of "
        "whole sources, and were left out."
    )
    in_order = population.take(kept[Ordering.of(rough).by_source(rough)])
    return replace(in_order, kind=kind_of(rough)), [note] * (len(kept) < len(population))


def _roughly_complete(population: Objects) -> Objects:
    """With each feature's mean in its empty cells, which is enough to put sources in order and to find copies."""
    x = population.values
    if not np.isnan(x).any():
        return population
    means = np.nansum(x, axis=0) / np.maximum((~np.isnan(x)).sum(0), 1)
    return replace(population, values=np.where(np.isnan(x), means, x), limits=None)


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


def _completed(population: Objects, gaps: Gaps) -> Objects:
    complete = gaps.completed(population).objects
    if (has_gap := np.isnan(complete.values).any(1)).any():
        own = complete.take(complete.source == complete.source[has_gap.argmax()])
        raise InputError(uncovered(own, f"The population's source {own.names[0]!r}"))
    return complete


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
