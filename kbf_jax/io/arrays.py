"""NumPy and MATLAB files: one matrix, perhaps with vectors of labels and of wavenumbers beside it."""

import math
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.columns import to_parts
from kbf_jax.io.memory import array_table, label_vector
from kbf_jax.io.names import fold, is_axis_name, is_count, listed
from kbf_jax.io.part import Part, Reading
from kbf_jax.io.units import axis_unit
from kbf_jax.objects import Units

_LABELS = ("source", "sources", "label", "labels", "y")


def read_variables(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a .npy, .npz or .mat file, by name. Pickled objects are never loaded."""
    try:
        if path.suffix.lower() == ".mat":
            return _read_matlab(path)
        if not zipfile.is_zipfile(path):
            return {path.stem: np.load(path, mmap_mode="r")}
        with np.load(path) as archive:
            limits.check_bytes(str(path), sum(member.file_size for member in archive.zip.infolist()))
            return dict(archive)
    except InputError:
        raise
    except Exception as error:  # these readers have no error type of their own
        reason = "it holds Python objects" if "pickle" in str(error) or "objects" in str(error) else error
        raise InputError(f"{path} cannot be read as arrays of numbers or text: {reason}.") from error


def pick_matrix(path: Path, variables: Mapping[str, np.ndarray], role: str, chosen: str | None) -> np.ndarray:
    """The variable asked for, the one named after the table's role, or the only matrix."""
    numeric = {name: array for name, array in variables.items() if array.dtype.kind in "biuf"}
    matrices = [name for name, array in numeric.items() if array.ndim > 1 and min(array.shape) > 1]
    vectors = [name for name, array in numeric.items() if array.size > 1]
    names = [name for name in numeric if fold(name) == fold(chosen or role)] or matrices or vectors
    if not names:
        raise InputError(f"{path} holds no matrix of numbers.")
    if len(names) > 1:
        raise InputError(f"{path} holds the arrays {listed(names)}. Choose one of them with --sheet.")
    return numeric[names[0]]


def read_arrays(path: Path, role: str, reading: Reading) -> list[Part]:
    """The objects of an array file."""
    name, options = str(path), reading.options
    variables = read_variables(path)
    labels = axis = key = None
    if len(variables) > 1:
        vectors = {
            fold(key): key for key, array in variables.items() if array.size in array.shape or not array.ndim
        }
        for wanted in (options.source_column, *_LABELS):
            if wanted and fold(wanted) in vectors:
                labels = variables.pop(vectors.pop(fold(wanted))).ravel()
                reading.found.add(wanted)
                break
        if key := next((key for key in vectors.values() if is_axis_name(key)), None):
            axis = array_table(f"{name} ({key})", variables.pop(key).reshape(-1, 1)).numbers([0])[:, 0]
    matrix = pick_matrix(path, variables, role, options.sheet)
    if unused := [other for other, array in variables.items() if array is not matrix]:
        reading.notes.append(f"{name}: the variables {listed(unused)} were not used.")
    matrix = np.atleast_2d(matrix)
    if labels is None and axis is None:
        return to_parts(array_table(name, matrix), reading)
    fits = [
        (labels is None or len(labels) == rows) and (axis is None or len(axis) == columns)
        for rows, columns in (matrix.shape[:2], matrix.shape[1::-1])
    ]
    table = array_table(
        name, matrix.T if fits[1] and (not fits[0] or options.layout == "columns") else matrix
    )
    sources = None if labels is None else label_vector(name, labels, len(table))
    if axis is None or is_count(axis):
        return to_parts(table, replace(reading, options=replace(options, layout="rows")), sources)
    if not len(np.unique(axis)) == len(axis) == table.width:
        raise InputError(
            f"{name}: the axis needs one distinct value for each of the {table.width:,} columns."
        )
    values, below = reading.cells(table, range(table.width))
    return [Part(name, values, sources, axis=axis, units=Units(axis_unit(key or "")), limits=below)]


def _read_matlab(path: Path) -> dict[str, np.ndarray]:
    import h5py
    from pymatreader import read_mat
    from scipy.io import loadmat, whosmat

    shapes = {}
    if is_hdf5 := h5py.is_hdf5(path):
        with h5py.File(path) as file:
            file.visititems(lambda name, item: shapes.update({name: getattr(item, "shape", None) or ()}))
    else:
        shapes = {name: shape for name, shape, _ in whosmat(path)}
    limits.check_bytes(str(path), 8 * sum(map(math.prod, shapes.values())))
    # The library makes a plain vector of a column, as it does of a row, so the stored shapes must say which it is.
    if is_hdf5:
        shapes = {name.rpartition("/")[2]: shape[::-1] for name, shape in shapes.items()}
    elif structs := [name for name, shape in shapes.items() if shape == (1, 1)]:
        for name, struct in loadmat(path, variable_names=structs).items():
            fields = struct.dtype.names or () if name in structs else ()
            shapes |= {field: struct[field].item().shape for field in fields}
    variables = _flatten(read_mat(path))
    return {
        name: x[:, None] if x.ndim == 1 and shapes.get(name) == (len(x), 1) else x
        for name, x in variables.items()
    }


def _flatten(variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The fields of a struct count as variables."""
    flat: dict[str, np.ndarray] = {}
    for name, value in variables.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}" if key in flat else key: item for key, item in _flatten(value).items()}
        elif not name.startswith("__"):
            flat[name] = np.asarray(value, dtype=object if isinstance(value, list) else None)
    return flat
