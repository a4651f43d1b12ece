"""How is this file read?"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.api.result import Result, recorded
from kbf_jax.errors import InputError
from kbf_jax.io.cells import as_text
from kbf_jax.io.comparisons import read_labelled
from kbf_jax.io.load import Dataset, ScoresLike, TableLike, load
from kbf_jax.io.mapping_file import as_toml
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import labels_of
from kbf_jax.objects import Objects, Units
from kbf_jax.schema import SPECTRUM, Schema, described, kind_of
from kbf_jax.settings import settings_from

ROLE = "inspected"


@dataclass(frozen=True, kw_only=True, eq=False)
class Inspection(Result):
    """The result of `inspect`. `table` is the table as it was read, and `notes` say what was left out or changed.

    Attributes:
        objects: what the other commands would be given; None for a list of comparisons.
        summary: the objects, sources, kind and units, in words.
    """

    objects: Objects | None
    summary: dict[str, str]

    @property
    def mapping(self) -> list[dict[str, Any]]:
        """By which it was read, to correct and give as `ReadOptions(mapping=...)`: one for each kind of file."""
        return [mapping.plain() for mapping in self.data.all_mappings]

    @property
    def toml(self) -> str:
        """The same as the text of a mapping.toml."""
        return as_toml(self.data.all_mappings)


def inspect(
    path: TableLike,
    *,
    scores: ScoresLike | None = None,
    comparisons: bool = False,
    read: ReadOptions | dict[str, object] | None = None,
) -> Inspection:
    """Read a file, a folder or a table as every command does, and compute nothing from it.

    Args:
        path: what `compare` takes as a known or a trace table. One that names no sources is named after its file.
        scores: precomputed scores, whose objects the table names.
        comparisons: whether it is a list of comparisons, as `fit` takes it.
        read: how to read it.

    Raises:
        MappingError: with the proposed mapping, if it has open questions or the file cannot be read by it.
    """
    options = settings_from(ReadOptions, read)
    settings = recorded(command="inspect", read=options)
    if comparisons:
        if not isinstance(path, str | os.PathLike | pd.DataFrame):
            raise InputError("A list of comparisons is a file or a data frame.")
        listed = read_labelled(path, options)
        same = np.asarray(listed.comparisons.same).sum()
        summary = {
            "Comparisons": f"{len(listed.cells):,}, of which {same:,} have one source",
            "Sources": f"{listed.origin['sources']:,}" if listed.origin["sources"] else "not named",
            "Scores": ", ".join(listed.comparisons.columns),
        }
        data = Dataset({}, listed.notes, {ROLE: listed.origin}, mappings={ROLE: [listed.mapping]})
        return Inspection(
            table=listed.cells, notes=data.notes, settings=settings, data=data, objects=None, summary=summary
        )
    data = load({ROLE: path}, options, scores, gaps=True)
    objects = data.tables[ROLE]
    if objects.names == [ROLE] and isinstance(path, str | os.PathLike):
        objects = replace(
            objects, labels=np.full(len(objects), Path(os.fspath(path).removesuffix(".gz")).stem)
        )
    return Inspection(
        table=_table(objects, data.objects),
        notes=data.notes,
        settings=settings,
        data=data,
        objects=objects,
        summary=_summary(objects, data.feature_units),
    )


def _table(objects: Objects, scored: Sequence[str]) -> pd.DataFrame:
    """With a score matrix, each object's scores stand in place of features."""
    labels = labels_of(objects)
    if objects.scores is None:
        names = objects.features or [str(j + 1) for j in range(objects.values.shape[1])]
        cells = pd.DataFrame(objects.values, columns=list(names))
    else:
        labels["object"] = np.array(scored)[objects.values[:, 0]]
        cells = pd.DataFrame(objects.scores[objects.values[:, 0]], columns=list(scored))
    if objects.limits is not None:
        for j in np.flatnonzero(~np.isnan(objects.limits).all(0)).tolist():
            column = map(_cell, objects.values[:, j].tolist(), objects.limits[:, j].tolist())
            cells.isetitem(j, np.array(list(column), object))
    return pd.concat([pd.DataFrame(labels), cells], axis=1)


def _cell(value: float, limit: float) -> float | str:
    return value if np.isnan(limit) else "<LOD" if np.isinf(limit) else f"<{as_text(limit)}"


def _summary(objects: Objects, feature_units: dict[str, str]) -> dict[str, str]:
    fewest, most = objects.sizes.min(), objects.sizes.max()
    sizes = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    summary = {
        "Objects": f"{len(objects):,}",
        "Sources": f"{len(objects.sizes):,}, with {sizes} object{'s' * int(most > 1)}"
        + " each" * (len(objects.sizes) > 1),
    }
    for name, labels in [("Sessions", objects.sessions), ("Conditions", objects.conditions)]:
        if labels is not None:
            summary[name] = f"{len(set(labels)):,}"
    called = [f" of {block.name}" for block in objects.blocks] or [""]
    for of, block in zip(called, objects.in_blocks(), strict=True):
        summary[f"Kind{of}"] = _kind(block)
        if block.axis is not None or not objects.blocks:
            summary[f"Units{of}"] = _in_words(block.units) if any(block.units[:2]) else "not stated"
    if feature_units:
        summary["Units of the features" if objects.blocks else "Units"] = ", ".join(
            dict.fromkeys(feature_units.values())
        )
    below = 0 if objects.limits is None else int((~np.isnan(objects.limits)).sum())
    for name, count in [("Non-detects", below), ("Empty cells", int(np.isnan(objects.values).sum()) - below)]:
        if count:
            summary[name] = f"{count:,}"
    return summary


def _kind(objects: Objects) -> str:
    """A population is weighed as spectra only if its points vary together, which one source cannot show."""
    kind = kind_of(objects)
    shown = described(
        Schema(kind if objects.axis is None else SPECTRUM, objects.values.shape[1], axis=objects.axis)
    )
    is_rough = objects.axis is not None and kind != SPECTRUM and len(objects.sizes) > 1
    return shown + "; as a population, its points would be weighed as separate features" * is_rough


def _in_words(units: Units) -> str:
    converted = ", converted from transmittance" * units.from_transmittance
    return f"axis: {units.axis or 'not stated'}; values: {units.values or 'not stated'}{converted}"
