"""Data frames, arrays and objects that a Python caller hands over."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kbf_jax.errors import InputError
from kbf_jax.io import files
from kbf_jax.io.names import fold
from kbf_jax.io.part import Part, labels_of
from kbf_jax.io.reading import Reading
from kbf_jax.io.table import FrameTable
from kbf_jax.objects import Objects


def from_memory(role: str, source: Any, reading: Reading, needs_sources: bool) -> list[Part]:
    """A frame has a mapping like a file. In an array, every row is an object and every column a feature."""
    name = f"the {role} table"
    values, labels = unpacked(name, source)
    if isinstance(values, pd.DataFrame):
        if labels:
            values = values.drop(columns=[column for column in values if fold(str(column)) == "source"])
        return files.read_objects(values.assign(**labels), role, reading, needs_sources)[0]
    table = FrameTable.of_array(name, values, vector_is_column=bool(labels))
    if not len(table) or not table.width:
        raise InputError(f"{name} is empty.")
    part = Part(name, *reading.cells(table, range(table.width)), labels)
    as_read = ("features", "axis", "units", "limits", "blocks") if isinstance(source, Objects) else ()
    return [replace(part, **{field: getattr(source, field) for field in as_read})]


def unpacked(name: str, source: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """A table's values, and any labels that come apart from them."""
    if isinstance(source, Objects):
        return source.values, labels_of(source)
    if isinstance(source, tuple) and len(source) != 2:
        raise InputError(f"{name} is a tuple of {len(source)} items, but a tuple must be (values, labels).")
    values, labels = source if isinstance(source, tuple) else (source, None)
    return values, {} if labels is None else {"source": _as_labels(name, labels, len(values))}


def _as_labels(name: str, labels: ArrayLike, count: int) -> np.ndarray:
    vector = np.asarray(labels, dtype=object).ravel()
    if len(vector) != count:
        raise InputError(f"{name} has {count:,} rows but {len(vector):,} labels.")
    return FrameTable.of(name, pd.DataFrame({"source": vector})).labels(0)
