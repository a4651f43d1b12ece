"""The one reader behind every command and every Python function."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kbf_jax.errors import InputError
from kbf_jax.io import columns, files, identifiers, memory
from kbf_jax.io.against import population_positions, reading_for, require_like_input, template
from kbf_jax.io.align import align
from kbf_jax.io.arrays import read_variables
from kbf_jax.io.header import split_header
from kbf_jax.io.names import fold, listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Part, Reading
from kbf_jax.io.scores import Scores, check_complete, positions, read_scores
from kbf_jax.io.spectra import to_absorbance
from kbf_jax.io.table import Table
from kbf_jax.objects import Objects, numbered
from kbf_jax.schema import Schema, kind_of

TableLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame | np.ndarray | tuple[Any, Any] | Objects
"""A file or folder, a frame, a matrix that is one set, a matrix with its labels, or objects already read."""
ScoresLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame | np.ndarray

_DEFAULTS = ReadOptions()


@dataclass(frozen=True, eq=False)
class Dataset:
    """The tables of a run, with the same features in the same order.

    Attributes:
        tables: the objects, by role.
        notes: what was done to them, in sentences for the report.
        inputs: by role, and under "scores": `path`, `sha256`, `objects` and `sources`. Ready for JSON.
        objects: with a score matrix, the name of each of its rows.
    """

    tables: dict[str, Objects]
    notes: list[str]
    inputs: dict[str, dict[str, Any]]
    objects: Sequence[str] = ()


def load(
    tables: Mapping[str, TableLike],
    options: ReadOptions = _DEFAULTS,
    scores: ScoresLike | None = None,
    *,
    schema: Schema | None = None,
    short_spectra: bool = False,
) -> Dataset:
    """Read and check the tables of a run.

    Args:
        tables: by role ("population", "known", "trace"). The first sets the features and their order.
            A table without a source column is one set, named after its role; the population needs one.
        options: what to leave out or convert, and how to read files that leave room for doubt.
        scores: precomputed scores. The tables then name objects in an `object` column.
        schema: of a system's population, which then takes the first table's place.
        short_spectra: whether a spectrum may fall short of the grid, and be NaN there.

    Raises:
        InputError: with the file, row and column of the first fault.
    """
    if not tables:
        raise InputError("There are no tables to read.")
    if unknown := [role for role in options.absorbance if role not in ("population", "known", "trace")]:
        raise InputError(f"--absorbance takes population, known or trace, not {listed(unknown)}.")
    reading = Reading(options) if schema is None else reading_for(schema, options)
    matrix = _carried_scores(tables) if scores is None else read_scores(scores, reading)
    if schema is not None:
        require_like_input(schema, has_scores=matrix is not None)
    if matrix is None:
        objects, digests = _load_features(tables, reading, schema)
    else:
        objects, digests = _load_positions(tables, matrix, reading, schema), {}
    if not short_spectra:
        _require_whole_spectra(objects)
    if schema is not None:
        kind = schema.kind
    else:
        first = next(iter(objects.values()))
        kind = kind_of(first if options.kind == "auto" else replace(first, kind=options.kind))
    objects = {role: replace(table, kind=kind) for role, table in objects.items()}
    inputs = {}
    for role, table in objects.items():
        _note_similar_labels(role, table, reading.notes)
        origin = _origin(tables[role], digests.get(role), table.values, table.labels)
        inputs[role] = origin | {"objects": len(table), "sources": len(table.sizes)}
    if matrix is not None:
        inputs["scores"] = _origin(scores, None, matrix.matrix, matrix.objects)
        inputs["scores"] |= {"objects": len(matrix.objects), "sources": None}
    return Dataset(
        objects, list(dict.fromkeys(reading.notes)), inputs, () if matrix is None else matrix.objects
    )


def _path(source: object) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def _origin(source: Any, digest: str | None, values: np.ndarray, labels: Any) -> dict[str, Any]:
    if path := _path(source):
        return {"path": os.fspath(source), "sha256": digest or files.checksum(path)}
    content = hashlib.sha256(np.ascontiguousarray(values).data)
    content.update("\n".join(labels).encode(errors="replace"))
    return {"path": "in memory", "sha256": content.hexdigest()}


def _load_features(
    tables: Mapping[str, TableLike], reading: Reading, schema: Schema | None
) -> tuple[dict[str, Objects], dict[str, str]]:
    parts, digests = {}, {}
    for role, source in tables.items():
        if (path := _path(source)) and path.is_dir():
            parts[role], digests[role] = files.read_folder(path, role, reading)
        elif path:
            parts[role] = files.read_file(path, role, reading)
        else:
            parts[role] = [_from_memory(f"the {role} table", source, reading)]
        parts[role] = [_labelled(part, role, reading) for part in parts[role]]
    _check_options_used(reading)
    parts = to_absorbance(parts, reading)
    reference, *others = [*([[template(schema)]] if schema else []), *parts.values()]
    aligned = iter(align(reference, list(chain(*others)), reading)[bool(schema) :])
    objects: dict[str, Objects] = {}
    for role, group in parts.items():
        group = list(islice(aligned, len(group)))
        # The others have the first table's features, and a small set shows patterns by chance.
        values, _ = _unpack(role, tables[role])
        if not (objects or schema) and (_path(values) or isinstance(values, pd.DataFrame)):
            _check_numbering(group[0].name, _join(group), reading)
        objects[role] = _join(_averaged(role, group, reading))
    return objects, digests


def _from_memory(name: str, source: Any, reading: Reading) -> Part:
    if isinstance(source, Objects):
        part = memory.array_part(name, source.values, source.labels)
        return replace(
            part,
            features=source.features,
            axis=source.axis,
            sessions=source.sessions,
            conditions=source.conditions,
        )
    values, labels = _unpack(name, source)
    if not isinstance(values, pd.DataFrame):
        return memory.array_part(name, values, labels)
    sources = None if labels is None else memory.label_vector(name, labels, len(values))
    return columns.to_part(memory.frame_table(name, values), reading, sources)


def _unpack(name: str, source: Any) -> tuple[Any, ArrayLike | None]:
    if isinstance(source, tuple) and len(source) != 2:
        raise InputError(f"{name} is a tuple of {len(source)} items, but a tuple must be (values, labels).")
    return source if isinstance(source, tuple) else (source, None)


def _labelled(part: Part, role: str, reading: Reading) -> Part:
    if part.labels is not None:
        return part
    if role == "population":
        raise InputError(
            f"{part.name} has no {reading.options.source_column or 'source'!r} column, and a population must "
            "say which source each object is from. Name the column with --source-column, give a folder with "
            "a file for each source or, in Python, pass (values, labels)."
        )
    return replace(part, labels=np.full(len(part.values), role, dtype=object))


def _check_options_used(reading: Reading) -> None:
    """A misspelt column name must not pass for one that no table happens to have."""
    options = reading.options
    named = [("--source-column", options.source_column), ("--average-by", options.average_by)]
    for flag, name in named + [("--exclude", name) for name in options.exclude]:
        if name is not None and name not in reading.found:
            raise InputError(f"{flag} names the column {name!r}, which none of the tables has.")


def _check_numbering(name: str, objects: Objects, reading: Reading) -> None:
    if objects.axis is not None:
        return
    kept = {fold(column) for column in reading.options.keep}
    for j, reason in identifiers.numbering(objects).items():
        title = objects.features[j] if objects.features else str(j + 1)
        if fold(title) not in kept:
            raise InputError(
                identifiers.doubt(f"{name}, column {title!r}", title, f"looks as if it {reason}")
            )


def _join(parts: Sequence[Part]) -> Objects:
    values = np.ascontiguousarray(np.concatenate([part.values for part in parts]))
    labels = np.concatenate([part.labels for part in parts if part.labels is not None]).astype(str)
    sessions, conditions = (_joined_column(parts, name) for name in ("session", "condition"))
    return Objects(values, labels, parts[0].features, parts[0].axis, sessions=sessions, conditions=conditions)


def _joined_column(parts: Sequence[Part], name: str) -> np.ndarray | None:
    columns = [getattr(part, f"{name}s") for part in parts]
    lacking = [part.name for part, column in zip(parts, columns, strict=True) if column is None]
    if lacking and len(lacking) < len(parts):
        raise InputError(f"{lacking[0]} lacks the column {name!r}, which other files of its folder have.")
    return None if lacking else np.concatenate(columns).astype(str)


def _require_whole_spectra(tables: Mapping[str, Objects]) -> None:
    for role, table in tables.items():
        if table.axis is not None and not (covered := ~np.isnan(table.values).any(0)).all():
            low, high = table.axis[covered][[0, -1]]
            raise InputError(
                f"A spectrum of the {role} table does not reach both ends of the first table's grid. "
                f"Give the range that they share: --axis-range {low:.12g} {high:.12g}."
            )


def _averaged(role: str, parts: list[Part], reading: Reading) -> list[Part]:
    """One row for each object: the mean of the rows that share its source and its name."""
    column = reading.options.average_by
    if column is None:
        return parts
    repeats = [part.repeats for part in parts if part.repeats is not None]
    if not repeats:
        reading.notes.append(f"The {role} table has no column {column!r}, so its rows were not averaged.")
        return parts
    if lacking := [part.name for part in parts if part.repeats is None]:
        raise InputError(f"{lacking[0]} lacks the column {column!r}, which other files of its folder have.")
    rows = _join(parts)
    # Readings of one object in two sessions, or under two conditions, stay apart.
    objects = replace(rows, labels=rows.sitting * len(rows) + numbered(np.concatenate(repeats).astype(str)))
    means, first = objects.means(rows.values), rows.take(np.array([members[0] for members in objects.rows]))
    reading.notes.append(
        f"Averaged the {len(rows):,} rows of the {role} table by {column!r}, into {len(means):,} objects."
    )
    return [
        replace(
            parts[0], values=means, labels=first.labels, sessions=first.sessions, conditions=first.conditions
        )
    ]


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
    tables: Mapping[str, TableLike], scores: Scores, reading: Reading, schema: Schema | None
) -> dict[str, Objects]:
    if reading.options.transmittance or reading.options.average_by:
        raise InputError("--transmittance and --average-by act on features, so they cannot go with --scores.")
    objects = {}
    for role, source in tables.items():
        part = _labelled(_read_positions(role, source, scores, reading), role, reading)
        objects[role] = replace(_join([part]), scores=scores.matrix)
    _check_options_used(replace(reading, options=replace(reading.options, exclude=())))
    if schema is None:
        check_complete(objects, scores)
    else:
        positions = population_positions(schema, scores.objects, scores.name)
        population = Objects(positions[:, None], np.zeros(len(positions)))
        check_complete({"population": population, **objects}, scores, first_is_known=True)
    return objects


def _read_positions(role: str, source: Any, scores: Scores, reading: Reading) -> Part:
    name, path = f"the {role} table", _path(source)
    table: Table | None = None
    values, labels = (source.values, source.labels) if isinstance(source, Objects) else _unpack(name, source)
    if path and path.suffix.lower() in files.ARRAYS:
        with files.opening(path):
            variables = read_variables(path)
        name, labels = str(path), variables.pop(reading.options.source_column or "source", None)
        values = variables.get("object", next(iter(variables.values()), ()))
    elif path:
        table = split_header(files.read_cells(path, role, reading.options), reading.options, reading.notes)
    elif isinstance(values, pd.DataFrame):
        table = memory.frame_table(name, values)
    if table is None:
        # An array holds positions, whatever the objects are called, unless it holds text.
        if np.asarray(values).dtype.kind in "iuf":
            scores = replace(scores, objects=[str(i) for i in range(len(scores.objects))])
        table = memory.array_table(name, values, vector_is_column=True)
    part = _named_objects(table, labels, scores, reading)
    return (
        replace(part, sessions=source.sessions, conditions=source.conditions)
        if isinstance(source, Objects)
        else part
    )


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
    part = Part(table.name, positions(table, j, scores), sources)
    return columns.with_circumstances(part, table, *columns.circumstance_columns(table, None, reading))
