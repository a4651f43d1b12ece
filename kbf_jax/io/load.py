"""The one reader behind every command and every Python function."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import files
from kbf_jax.io.against import population_positions, reading_for, require_like_input
from kbf_jax.io.align.feature_units import FeatureUnits
from kbf_jax.io.align.join import joined, on_the_same_features, require_whole, with_kinds
from kbf_jax.io.folders import read_folder
from kbf_jax.io.mapping import Mapping as FileMapping
from kbf_jax.io.memory import from_memory
from kbf_jax.io.names import fold, listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Part
from kbf_jax.io.reading import Reading
from kbf_jax.io.scored_objects import read_positions
from kbf_jax.io.scores import NAME, read_scores
from kbf_jax.io.subgroup import Subgroup
from kbf_jax.objects import Objects
from kbf_jax.preprocess.missing_scores import Saved, Scores, completed, mate_score
from kbf_jax.schema import Schema

TableLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame | np.ndarray | tuple[Any, Any] | Objects
"""A file or folder, a frame, a matrix that is one set, a matrix with its labels, or objects already read."""
ScoresLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame | np.ndarray

_DEFAULTS, _WHOLE_POPULATION = ReadOptions(), Subgroup()
_ROLES = ("population", "known", "trace", "database")


@dataclass(frozen=True, eq=False)
class Dataset:
    """The tables of a run, with the same features in the same order.

    Attributes:
        tables: the objects, by role.
        notes: what was done to them, in sentences for the report.
        inputs: by role, and under "scores": `path`, `sha256`, `objects` and `sources`. Ready for JSON.
        objects: with a score matrix, the name of each of its rows.
        subgroup: that of the population which says what is rare.
        mate_score: with a score matrix, the mean of the first table's given scores within a source.
        empty: what an empty cell was taken to mean, if that was said or inherited.
        mappings: by role, those by which its files were read.
        feature_units: by name, where the first table states them.
    """

    tables: dict[str, Objects]
    notes: list[str]
    inputs: dict[str, dict[str, Any]]
    objects: Sequence[str] = ()
    subgroup: Subgroup = _WHOLE_POPULATION
    empty: str | None = None
    mate_score: float = np.nan
    mappings: dict[str, list[FileMapping]] = field(default_factory=dict)
    feature_units: dict[str, str] = field(default_factory=dict)

    @property
    def all_mappings(self) -> list[FileMapping]:
        return [mapping for own in self.mappings.values() for mapping in own]


def load(
    tables: Mapping[str, TableLike],
    options: ReadOptions = _DEFAULTS,
    scores: ScoresLike | None = None,
    *,
    schema: Schema | None = None,
    own_scores: np.ndarray | None = None,
    short_spectra: bool = False,
    gaps: bool = False,
    subgroup: Subgroup = _WHOLE_POPULATION,
) -> Dataset:
    """Read and check the tables of a run.

    Args:
        tables: by role ("population", "known", "trace"). The first sets the features and their order.
            A table without a source column is one set, named after its role; the population needs one.
        options: what to leave out or convert, and how to read files that leave room for doubt.
        scores: precomputed scores. The tables then name objects in an `object` column.
        schema, own_scores: of a system's population, which then takes the first table's place.
        short_spectra: whether a spectrum may fall short of the grid, and be NaN there.
        gaps: whether any cell may be empty or a non-detect, and a table may lack a block.
        subgroup: that of the first table which says what is rare.

    Raises:
        InputError: with the file, row and column of the first fault; a `MappingError`, with every open question.
    """
    if not tables:
        raise InputError("There are no tables to read.")
    if unknown := [role for role in options.absorbance if role not in _ROLES]:
        raise InputError(f"--absorbance takes population, known, trace or database, not {listed(unknown)}.")
    reading = Reading(options) if schema is None else reading_for(schema, options)
    reading.gaps, reading.subgroup = gaps, subgroup
    parts, digests, units = {}, dict[str, str | None](), FeatureUnits()
    matrix = _carried_scores(tables) if scores is None else None
    with reading.stopping_once():
        if scores is not None:
            matrix, digests["scores"] = read_scores(scores, reading)
        if schema is not None:
            require_like_input(schema, has_scores=matrix is not None)
        for role, source in tables.items():
            parts[role], digests[role] = _read(role, source, matrix, reading)
    if matrix is None:
        objects = on_the_same_features(parts, reading, schema, units)
    else:
        objects = _on_one_matrix(parts, matrix, reading, schema, own_scores)
    if not gaps:
        require_whole(objects, short_spectra)
    decided = schema or with_kinds(next(iter(objects.values())), options.kind)
    objects = {
        role: replace(table, kind=decided.kind, blocks=decided.blocks) for role, table in objects.items()
    }
    inputs = {}
    for role, table in objects.items():
        origin = files.origin(tables[role], table.values, table.labels, digests[role])
        inputs[role] = origin | {"objects": len(table), "sources": len(table.sizes)}
    if matrix is not None:
        origin = files.origin(scores, matrix.matrix, matrix.objects, digests.get("scores"))
        inputs["scores"] = origin | {"objects": len(matrix.objects), "sources": None}
    notes, names = list(dict.fromkeys(reading.notes)), () if matrix is None else matrix.objects
    mates = np.nan if matrix is None else mate_score(next(iter(objects.values())), matrix.matrix)
    return Dataset(
        objects,
        notes,
        inputs,
        names,
        subgroup,
        reading.options.empty,
        mates,
        reading.mappings,
        units.of_the_first_table,
    )


def _read(role: str, source: Any, matrix: Scores | None, reading: Reading) -> tuple[list[Part], str | None]:
    """A table's parts, each with its sources, and its checksum."""
    path, needs_sources = files.given_path(source), role in ("population", "database")
    if matrix is not None:
        parts, digest = read_positions(role, source, matrix, reading)
    elif path is None:
        parts, digest = from_memory(role, source, reading, needs_sources), None
    elif path.is_dir():
        parts, digest = read_folder(path, role, reading)
    else:
        parts, digest = files.read_objects(path, role, reading, needs_sources)
    if reading.features is None:
        reading.features = frozenset(fold(name) for part in parts[:1] for name in part.features)
    if role == "population" and parts:  # it is read first, so what its columns hold is all that has been seen
        reading.subgroup.require_among(reading.subgroup_values)
    nameless = [part for part in parts if "source" not in part.labels]
    if needs_sources and nameless and not reading.is_in_doubt:
        raise InputError(
            f"{nameless[0].name} has no {reading.options.source_column or 'source'!r} column, and a {role} must "
            "say which source each object is from. Name the column with --source-column, give a folder with "
            "a file for each source or, in Python, pass (values, labels)."
        )
    return [replace(p, labels={"source": np.full(len(p.values), role), **p.labels}) for p in parts], digest


def _on_one_matrix(
    parts: Mapping[str, list[Part]],
    scores: Scores,
    reading: Reading,
    schema: Schema | None,
    own_scores: np.ndarray | None,
) -> dict[str, Objects]:
    if reading.options.transmittance or reading.options.average_by:
        raise InputError("--transmittance and --average-by act on features, so they cannot go with --scores.")
    objects = {role: joined(own) for role, own in parts.items()}
    if schema is None:
        scores = completed(objects, scores, None, reading.gaps)
    else:
        positions = population_positions(schema, scores.objects, scores.name)
        population = Objects(positions[:, None], np.array(schema.sources))
        saved = Saved(np.asarray(own_scores), schema.mate_score)
        scores = completed({"population": population, **objects}, scores, saved, reading.gaps)
    reading.notes += scores.notes
    return {role: replace(table, scores=scores.matrix) for role, table in objects.items()}


def _carried_scores(tables: Mapping[str, TableLike]) -> Scores | None:
    """The matrix that objects from an earlier call bring with them."""
    carried = [t.scores for t in tables.values() if isinstance(t, Objects) and t.scores is not None]
    if not carried:
        return None
    if any(other is not carried[0] and not np.array_equal(other, carried[0], True) for other in carried):
        raise InputError("The tables carry different score matrices, but a run needs one for all of them.")
    return Scores(NAME, [str(i) for i in range(len(carried[0]))], carried[0])
