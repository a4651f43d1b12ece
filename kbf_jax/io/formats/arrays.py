"""NumPy and MATLAB files: a matrix with any labels and wavenumbers, or an array for each object or set."""

import math
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.axes import is_axis_name
from kbf_jax.io.cells import as_text
from kbf_jax.io.names import fold
from kbf_jax.io.propose.dialect import choose_sheet
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.table import FrameTable

ENDINGS = {".npy", ".npz", ".mat"}
_LABELS = ("source", "sources", "label", "labels", "y")
_LEAST_OBJECTS = 3  # fewer vectors of one length may be an axis and a spectrum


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


def read_arrays(path: Path, proposal: Proposal) -> FrameTable:
    """An array file as a table, with a column of names if it has labels, and a header if it has an axis."""
    name, variables, source = str(path), read_variables(path), proposal.reading.options.source_column
    vectors = {
        fold(key): key for key, x in variables.items() if len(variables) > 1 and x.size in (*x.shape, 1)
    }
    label = next((vectors[fold(key)] for key in (source, *_LABELS) if key and fold(key) in vectors), None)
    along = next(filter(is_axis_name, vectors.values()), None)
    labels, axis = (None if key is None else variables.pop(key).ravel() for key in (label, along))
    numeric = {key: x for key, x in variables.items() if x.dtype.kind in "biuf" and x.size > 1}
    matrices = [key for key, x in numeric.items() if x.size not in x.shape]
    widths = {x.shape[-1] if key in matrices else x.size for key, x in numeric.items()}
    is_asked_for = proposal.mapping.sheet or proposal.role in map(fold, numeric) or label
    title = source if source and label and fold(source) == fold(label) else "source"
    if (
        len(numeric) >= _LEAST_OBJECTS and len(widths) == 1 and not is_asked_for
    ):  # named objects, or named sets
        each, title = [x.reshape(-1, *widths) for x in numeric.values()], "name"
        matrix, labels = np.concatenate(each), np.repeat([*numeric], [*map(len, each)])
    else:
        matrix = np.atleast_2d(variables[choose_sheet([*variables], matrices or [*numeric], proposal)])
    if labels is None and axis is None:
        return FrameTable.of_array(name, matrix)
    as_it_is, turned = (
        (labels is None or len(labels) == rows) and (axis is None or len(axis) == columns)
        for rows, columns in (matrix.shape[:2], matrix.shape[1::-1])
    )
    if not (as_it_is or turned):
        raise InputError(f"{name}: its labels or its axis do not fit a matrix of shape {matrix.shape}.")
    is_turned = turned and (not as_it_is or proposal.reading.options.layout == "columns")
    frame = FrameTable.of_array(name, matrix.T if is_turned else matrix).frame
    frame.columns = pd.Index(range(1, frame.shape[1] + 1) if axis is None else [*map(as_text, axis)])
    if labels is not None:
        frame.insert(0, title, labels)
    proposal.mapping.layout = "rows"
    return replace(FrameTable.of(name, frame), about=[f"x unit: {along}"] * bool(along))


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
