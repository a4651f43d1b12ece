"""Reading a case against the schema of a system, in place of its population's files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.mapping import Mapping as FileMapping
from kbf_jax.io.names import fold, listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.reading import Reading
from kbf_jax.io.scores import differs
from kbf_jax.io.subgroup import Subgroup
from kbf_jax.objects import Objects
from kbf_jax.schema import SCORES, Schema, kind_of


def schema_of(
    population: Objects, options: ReadOptions, objects: Sequence[str], subgroup: Subgroup
) -> Schema:
    """`objects` are the names of the population's objects, where a score matrix gives them names."""
    return Schema(
        kind=kind_of(population),
        width=population.values.shape[1],
        features=population.features,
        axis=population.axis,
        units=population.units,
        blocks=population.blocks,
        objects=tuple(objects),
        source_column=options.source_column,
        exclude=options.exclude + subgroup.columns,
        keep=options.keep,
        average_by=options.average_by,
        empty=options.empty,
    )


def reading_for(schema: Schema, options: ReadOptions) -> Reading:
    """A case's columns mean what the population's did, so it inherits the options that say so."""
    if options.kind not in ("auto", schema.kind):
        raise InputError(f"The system was fitted on {schema.description}, and --kind cannot change that.")
    low, high = options.axis_ends
    axes = [axis for axis in (schema.axis, *(block.axis for block in schema.blocks)) if axis is not None]
    if any(not low <= axis[0] < axis[-1] <= high for axis in axes):
        raise InputError(
            "A system's grid is fixed. Give --axis-range to kbf fit, for a system on that range."
        )
    inherited = replace(
        options,
        source_column=options.source_column or schema.source_column,
        exclude=tuple(dict.fromkeys(schema.exclude + options.exclude)),
        keep=tuple(dict.fromkeys(schema.keep + options.keep)),
        average_by=options.average_by or schema.average_by,
        empty=options.empty or schema.empty,
    )
    names = [*schema.features, *(name for block in schema.blocks for name in block.features)]
    return Reading(
        inherited,
        kinds=[*map(FileMapping.of, schema.mappings)],
        features=frozenset(map(fold, names)),
        found=set(filter(None, [schema.source_column, schema.average_by, *schema.exclude])),
    )


def require_like_input(schema: Schema, has_scores: bool) -> None:
    if has_scores and schema.kind != SCORES:
        raise InputError(f"The system was fitted on {schema.description}, so it cannot take --scores.")
    if not has_scores and schema.kind == SCORES:
        raise InputError(
            "The system was fitted on a matcher's scores. Give --scores, with the scores of the case's objects "
            "against each other and against the population's."
        )


def population_positions(schema: Schema, objects: Sequence[str], name: str = "The score table") -> np.ndarray:
    """Where the population's objects stand among those of a score matrix."""
    position = {each: i for i, each in enumerate(objects)}
    if lacking := [each for each in schema.objects if each not in position]:
        raise InputError(f"{name} lacks {listed(lacking, 3)} of the system's population.")
    return np.array([position[each] for each in schema.objects])


def on_population_scores(
    sets: Mapping[str, Objects], objects: Sequence[str], schema: Schema, own: np.ndarray
) -> tuple[dict[str, Objects], list[str]]:
    """The sets, on a matrix that begins with the population's `own`; and the names of that matrix's rows."""
    scores, population = np.asarray(next(iter(sets.values())).scores), population_positions(schema, objects)
    used = np.concatenate([table.values[:, 0] for table in sets.values()])
    order = np.append(population, np.setdiff1d(used, population))
    matrix, n = scores[np.ix_(order, order)], len(population)
    given = ~np.isnan(matrix[:n, :n]) & ~np.eye(n, dtype=bool)
    if (changed := given & differs(own, matrix[:n, :n])).any():
        first, second = (schema.objects[i] for i in np.argwhere(changed)[0])
        raise InputError(
            f"The score of {first!r} with {second!r} is not the one that the system was fitted on. Has the matcher "
            "changed, or have the objects been numbered in another way?"
        )
    matrix[:n, :n] = own
    place = np.empty(len(scores), int)
    place[order] = np.arange(len(order))
    moved = {role: replace(table, values=place[table.values], scores=matrix) for role, table in sets.items()}
    return moved, [objects[i] for i in order]
