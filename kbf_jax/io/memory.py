"""Data frames and arrays that a Python caller hands over."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.part import Part, Reading
from kbf_jax.io.table import FrameTable


def frame_table(name: str, frame: pd.DataFrame) -> FrameTable:
    """A frame's cells. An index that has a name counts as a column."""
    limits.check_shape(name, *frame.shape)
    levels = [i for i, level in enumerate(frame.index.names) if level is not None and level not in frame]
    return FrameTable.of(name, frame.reset_index(level=levels) if levels else frame)


def array_table(name: str, values: ArrayLike, vector_is_column: bool = False) -> FrameTable:
    """A matrix's cells."""
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths.") from None
    if array.ndim == 1 and vector_is_column:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(
            f"{name} has shape {array.shape}, but needs a row for each object and a column for each feature."
        )
    limits.check_shape(name, *array.shape)
    return FrameTable.of(name, pd.DataFrame(array, copy=False), named=False)


def label_vector(name: str, labels: ArrayLike, count: int) -> np.ndarray:
    """(count,) labels as strings."""
    vector = np.asarray(labels, dtype=object).ravel()
    if len(vector) != count:
        raise InputError(f"{name} has {count:,} rows but {len(vector):,} labels.")
    return FrameTable.of(name, pd.DataFrame({"source": vector})).labels(0)


def array_part(name: str, values: ArrayLike, labels: ArrayLike | None, reading: Reading) -> Part:
    """A matrix in which every row is an object and every column a feature."""
    table = array_table(name, values, vector_is_column=labels is not None)
    if not len(table) or not table.width:
        raise InputError(f"{name} is empty.")
    sources = None if labels is None else label_vector(name, labels, len(table))
    numbers, below = reading.cells(table, range(table.width))
    return Part(name, numbers, sources, limits=below)
