"""The one reader behind every command and every Python function."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kbf_jax.errors import InputError
from kbf_jax.io import columns, files, identifiers, memory
from kbf_jax.io.against import population_positions, reading_for, require_like_input
from kbf_jax.io.arrays import read_variables
from kbf_jax.io.blocks import on_the_same_columns
from kbf_jax.io.header import split_header
from kbf_jax.io.names import fold, listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Part, Reading, joint_units
from kbf_jax.io.scores import Scores, positions, read_scores
from kbf_jax.io.subgroup import Subgroup
from kbf_jax.io.table import Table
from kbf_jax.io.unscored import Saved, completed, mate_score
from kbf_jax.objects import Objects
from kbf_jax.preprocess.repeats import averaged
from kbf_jax.schema import Schema, kind_of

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
    """

    tables: dict[str, Objects]
    notes: list[str]
    inputs: dict[str, dict[str, Any]]
    objects: Sequence[str] = ()
    subgroup: Subgroup = _WHOLE_POPULATION
    empty: str | None = None
    mate_score: float = np.nan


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
        InputError: with the file, row and column of the first fault.
    """
    if not tables:
        raise InputError("There are no tables to read.")
    if unknown := [role for role in options.absorbance if role not in _ROLES]:
        raise InputError(f"--absorbance takes population, known, trace or database, not {listed(unknown)}.")
    reading = Reading(options) if schema is None else reading_for(schema, options)
    reading.gaps, reading.subgroup = gaps, subgroup
    matrix = _carried_scores(tables) if scores is None else read_scores(scores, reading)
    if schema is not None:
        require_like_input(schema, has_scores=matrix is not None)
    if matrix is None:
        objects, digests = _load_features(tables, reading, schema)
    else:
        objects, digests = _load_positions(tables, matrix, reading, schema, own_scores), {}
    if not gaps:
        _require_whole(objects, short_spectra)
    decided = schema or _with_kinds(next(iter(objects.values())), options.kind)
    objects = {
        role: replace(table, kind=decided.kind, blocks=decided.blocks) for role, table in objects.items()
    }
    inputs = {}
    for role, table in objects.items():
        _note_similar_labels(role, table, reading.notes)
        origin = files.origin(tables[role], table.values, table.labels, digests.get(role))
        inputs[role] = origin | {"objects": len(table), "sources": len(table.sizes)}
    if matrix is not None:
        origin = files.origin(scores, matrix.matrix, matrix.objects)
        inputs["scores"] = origin | {"objects": len(matrix.objects), "sources": None}
    notes, names = list(dict.fromkeys(reading.notes)), () if matrix is None else matrix.objects
    mates = np.nan if matrix is None else mate_score(next(iter(objects.values())), matrix.matrix)
    return Dataset(objects, notes, inputs, names, subgroup, reading.options.empty, mates)


def _with_kinds(objects: Objects, kind: str) -> Objects:
    """The objects with their kind decided, and that of each block."""

    def decide(columns: Objects) -> str:
        return kind_of(columns if kind == "auto" else replace(columns, kind=kind))

    blocks = zip(objects.blocks, objects.in_blocks(), strict=False)
    return replace(
        objects, kind=decide(objects), blocks=tuple(block._replace(kind=decide(own)) for block, own in blocks)
    )


def _load_features(
    tables: Mapping[str, TableLike], reading: Reading, schema: Schema | None
) -> tuple[dict[str, Objects], dict[str, str]]:
    parts, digests = {}, {}
    for role, source in tables.items():
        if (path := files.given_path(source)) and path.is_dir():
            parts[role], digests[role] = files.read_folder(path, role, reading)
        elif path:
            parts[role] = files.read_file(path, role, reading)
        else:
            parts[role] = _from_memory(f"the {role} table", source, reading)
        parts[role] = [_labelled(part, role, reading) for part in parts[role]]
        _require_subgroup(role, reading)
    _check_options_used(reading)
    objects: dict[str, Objects] = {}
    for role, group in on_the_same_columns(parts, reading, schema).items():
        # The others have the first table's features, and a small set shows patterns by chance.
        values, _ = _unpack(role, tables[role])
        rows = _join(group)
        if not (objects or schema) and (files.given_path(values) or isinstance(values, pd.DataFrame)):
            identifiers.require_no_numbering(group[0].name, rows, reading.options.keep)
        objects[role] = _averaged(role, rows, _joined(group, "repeats"), reading)
    return objects, digests


def _from_memory(name: str, source: Any, reading: Reading) -> list[Part]:
    if isinstance(source, Objects):
        part = memory.array_part(name, source.values, source.labels, reading)
        same = {field: getattr(source, field) for field in ("features", "axis", "units", "limits", "blocks")}
        return [replace(part, **same, beside=columns.circumstances_of(source))]
    values, labels = _unpack(name, source)
    if not isinstance(values, pd.DataFrame):
        return [memory.array_part(name, values, labels, reading)]
    sources = None if labels is None else memory.label_vector(name, labels, len(values))
    return columns.to_parts(memory.frame_table(name, values), reading, sources)


def _unpack(name: str, source: Any) -> tuple[Any, ArrayLike | None]:
    if isinstance(source, tuple) and len(source) != 2:
        raise InputError(f"{name} is a tuple of {len(source)} items, but a tuple must be (values, labels).")
    return source if isinstance(source, tuple) else (source, None)


def _labelled(part: Part, role: str, reading: Reading) -> Part:
    if part.labels is not None:
        return part
    if role in ("population", "database"):
        raise InputError(
            f"{part.name} has no {reading.options.source_column or 'source'!r} column, and a {role} must "
            "say which source each object is from. Name the column with --source-column, give a folder with "
            "a file for each source or, in Python, pass (values, labels)."
        )
    return replace(part, labels=np.full(len(part.values), role, dtype=object))


def _require_subgroup(role: str, reading: Reading) -> None:
    """The population is read first, so that what its columns hold is all that has been seen."""
    if role == "population":
        reading.subgroup.require_among(reading.subgroup_values)


def _check_options_used(reading: Reading) -> None:
    """A misspelt column name must not pass for one that no table happens to have."""
    options = reading.options
    named = [("--source-column", options.source_column), ("--average-by", options.average_by)]
    for flag, name in named + [("--exclude", name) for name in options.exclude]:
        if name is not None and name not in reading.found:
            raise InputError(f"{flag} names the column {name!r}, which none of the tables has.")


def _join(parts: Sequence[Part]) -> Objects:
    values = np.ascontiguousarray(np.concatenate([part.values for part in parts]))
    labels = np.concatenate([part.labels for part in parts if part.labels is not None]).astype(str)
    more: dict[str, Any] = {field: _joined(parts, field) for field in (*columns.CIRCUMSTANCES, "relevant")}
    more |= {"blocks": parts[0].blocks, "units": joint_units(parts)}
    if any(part.limits is not None for part in parts):
        none = [np.full(part.values.shape, np.nan) if part.limits is None else part.limits for part in parts]
        more["limits"] = np.concatenate(none)
    objects = Objects(values, labels, parts[0].features, parts[0].axis, **more)
    if not (measured := objects.measured).all():
        row, ends = int(measured.argmin()), np.cumsum([len(part.values) for part in parts])
        raise InputError(
            f"{parts[int((ends <= row).sum())].name}: object {objects.turn[row] + 1} of "
            f"{str(labels[row])!r} has no measurement at all. Remove it, or give it its values."
        )
    return objects


def _joined(parts: Sequence[Part], field: str) -> np.ndarray | None:
    """One of the columns that stand beside the values, if the files have it."""
    lacking = [part.name for part in parts if field not in part.beside]
    if len(lacking) == len(parts):
        return None
    if lacking:
        called = {"relevant": "of --relevant", "repeats": "of --average-by"}.get(field, repr(field[:-1]))
        raise InputError(f"{lacking[0]} lacks the column {called}, which other files of its folder have.")
    column = np.concatenate([part.beside[field] for part in parts])
    return column if column.dtype == bool else column.astype(str)


def _require_whole(tables: Mapping[str, Objects], short_spectra: bool) -> None:
    """Every table has every block and, unless they may be short, spectra that cover the grid."""
    for role, table in tables.items():
        for block in table.in_blocks():
            if not block.measured.all():
                raise InputError(
                    f"The {role} table lacks a block of the first table. Only a Bayes factor allows that."
                )
            may_be_short = short_spectra and not table.blocks
            if (
                not may_be_short
                and block.axis is not None
                and not (covered := ~np.isnan(block.values).any(0)).all()
            ):
                low, high = block.axis[covered][[0, -1]]
                raise InputError(
                    f"A spectrum of the {role} table does not reach both ends of the first table's grid. "
                    f"Give the range that they share: --axis-range {low:.12g} {high:.12g}."
                )


def _averaged(role: str, rows: Objects, repeats: np.ndarray | None, reading: Reading) -> Objects:
    """One row for each object: the mean of the rows that share its source and its name."""
    if (column := reading.options.average_by) is None:
        return rows
    if repeats is None:
        reading.notes.append(f"The {role} table has no column {column!r}, so its rows were not averaged.")
        return rows
    objects = averaged(rows, repeats)
    reading.notes.append(
        f"Averaged the {len(rows):,} rows of the {role} table by {column!r}, into {len(objects):,} objects."
    )
    return objects


def _note_similar_labels(role: str, objects: Objects, notes: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in objects.names:
        if (other := seen.setdefault(fold(name), name)) != name:
            notes.append(f"In the {role} table, {other!r} and {name!r} are taken to be different sources.")
            return


def _carried_scores(tables: Mapping[str, TableLike]) -> Scores | None:
    """The matrix that objects from an earlier call bring with them."""
    carried = [t.scores for t in tables.values() if isinstance(t, Objects) and t.scores is not None]
    if not carried:
        return None
    if any(other is not carried[0] and not np.array_equal(other, carried[0], True) for other in carried):
        raise InputError("The tables carry different score matrices, but a run needs one for all of them.")
    return Scores("the score table", [str(i) for i in range(len(carried[0]))], carried[0])


def _load_positions(
    tables: Mapping[str, TableLike],
    scores: Scores,
    reading: Reading,
    schema: Schema | None,
    own_scores: np.ndarray | None,
) -> dict[str, Objects]:
    if reading.options.transmittance or reading.options.average_by:
        raise InputError("--transmittance and --average-by act on features, so they cannot go with --scores.")
    objects = {}
    for role, source in tables.items():
        part = _labelled(_read_positions(role, source, scores, reading), role, reading)
        _require_subgroup(role, reading)
        objects[role] = _join([part])
    _check_options_used(replace(reading, options=replace(reading.options, exclude=())))
    if schema is None:
        scores = completed(objects, scores, None, reading.gaps)
    else:
        positions = population_positions(schema, scores.objects, scores.name)
        population = Objects(positions[:, None], np.array(schema.sources))
        saved = Saved(np.asarray(own_scores), schema.mate_score)
        scores = completed({"population": population, **objects}, scores, saved, reading.gaps)
    reading.notes += scores.notes
    return {role: replace(table, scores=scores.matrix) for role, table in objects.items()}


def _read_positions(role: str, source: Any, scores: Scores, reading: Reading) -> Part:
    name, path = f"the {role} table", files.given_path(source)
    table: Table | None = None
    values, labels = (source.values, source.labels) if isinstance(source, Objects) else _unpack(name, source)
    if path and path.suffix.lower() in files.ARRAYS:
        with files.opening(path):
            variables = read_variables(path)
        name, labels = str(path), variables.pop(reading.options.source_column or "source", None)
        values = variables.get("object", next(iter(variables.values()), ()))
    elif path:
        in_rows = replace(reading.options, layout="rows")
        table = split_header(files.read_cells(path, role, reading), in_rows, reading.notes)
    elif isinstance(values, pd.DataFrame):
        table = memory.frame_table(name, values)
    if table is None:
        # An array holds positions, whatever the objects are called, unless it holds text.
        if np.asarray(values).dtype.kind in "iuf":
            scores = replace(scores, objects=[str(i) for i in range(len(scores.objects))])
        table = memory.array_table(name, values, vector_is_column=True)
    part = _named_objects(table, labels, scores, reading)
    return replace(part, beside=columns.circumstances_of(source)) if isinstance(source, Objects) else part


def _named_objects(table: Table, labels: ArrayLike | None, scores: Scores, reading: Reading) -> Part:
    j = 0 if table.width == 1 and not table.header else columns.find_column(table, "object", reading)
    if j is None:
        raise InputError(f"{table.name} needs an 'object' column that names objects of {scores.name}.")
    if not len(table):
        raise InputError(f"{table.name} is empty.")
    sources = None if labels is None else memory.label_vector(table.name, labels, len(table))
    if sources is None and (source := columns.source_column(table, reading)) is not None:
        sources = table.labels(source)
    if sources is None and table.width > 1:
        reading.notes.append(f"{table.name} has no source column, so it is one set.")
    beside = columns.circumstances(table, columns.circumstance_columns(table, None, reading), reading)
    return Part(table.name, positions(table, j, scores), sources, beside=beside)
