"""From the parts of each table to its `Objects`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.align.blocks import on_the_same_columns
from kbf_jax.io.align.feature_units import FeatureUnits
from kbf_jax.io.mapping import LABELS
from kbf_jax.io.part import Part, joint_units
from kbf_jax.io.reading import Reading
from kbf_jax.objects import Objects
from kbf_jax.preprocess.repeats import averaged
from kbf_jax.schema import FEATURES, Schema, kind_of


def on_the_same_features(
    parts: Mapping[str, list[Part]], reading: Reading, schema: Schema | None, units: FeatureUnits
) -> dict[str, Objects]:
    if schema is not None and schema.axis is None:
        units.meet([name.removeprefix(f"{FEATURES}:") for name in schema.features], schema.feature_units)
    reference = None if schema else next(iter(parts))
    parts = {
        role: [units.converted(part, role == reference, reading.notes) for part in own]
        for role, own in parts.items()
    }
    aligned = on_the_same_columns(parts, reading.options, reading.notes, schema)
    return {
        role: _averaged(role, joined(own), _labels(own, "repeat"), reading) for role, own in aligned.items()
    }


def joined(parts: Sequence[Part]) -> Objects:
    values = np.ascontiguousarray(np.concatenate([part.values for part in parts]))
    labels = np.concatenate([part.labels["source"].astype(str) for part in parts])
    more: dict[str, Any] = {name: _labels(parts, role) for role, name in LABELS.items()}
    more |= {"relevant": _labels(parts, "relevant"), "blocks": parts[0].blocks, "units": joint_units(parts)}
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


def _labels(parts: Sequence[Part], role: str) -> np.ndarray | None:
    """One of the columns that stand beside the values, if the files have it."""
    lacking = [part.name for part in parts if role not in part.labels]
    if len(lacking) == len(parts):
        return None
    if lacking:
        called = {"relevant": "of --relevant", "repeat": "of --average-by"}.get(role, repr(role))
        raise InputError(f"{lacking[0]} lacks the column {called}, which other files of its folder have.")
    column = np.concatenate([part.labels[role] for part in parts])
    return column if column.dtype == bool else column.astype(str)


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


def with_kinds(objects: Objects, kind: str) -> Objects:
    """The objects with their kind decided, and that of each block."""

    def decide(columns: Objects) -> str:
        return kind_of(columns if kind == "auto" else replace(columns, kind=kind))

    blocks = zip(objects.blocks, objects.in_blocks(), strict=False)
    return replace(
        objects, kind=decide(objects), blocks=tuple(block._replace(kind=decide(own)) for block, own in blocks)
    )


def require_whole(tables: Mapping[str, Objects], short_spectra: bool) -> None:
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
