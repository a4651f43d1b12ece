"""The stored forms of results: tables and the record of a run."""

import csv
import hashlib
import json
import math
import os
import platform
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from kbf_jax import __version__
from kbf_jax.errors import InputError

FORMAT_VERSION = 1
RECORD = "run.json"
RESULTS = "results.csv"
POSTERIOR = "posterior.nc"

PathLike: TypeAlias = str | os.PathLike[str]

_LIBRARIES = ("jax", "jaxlib", "numpyro", "arviz", "numpy", "scipy", "pandas", "scikit-learn")
_TEXT_COLUMNS = {
    "known",
    "trace",
    "source",
    "object",
    "model",
    "kernel",
    "note",
    "notes",
    "guard",
    "differs_at",
    "step",
    "reason",
    "bound_reached",
    "known_condition",
    "trace_condition",
    "sessions",
    "block",
    "blocks",
    "members",
    "feature",
    "first",
    "second",
}
# Apostrophes already in front of a formula get one more, so that escaping can be undone.
_FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?\Z)'*(\s*[-+=@＝＋－＠]|[\t\r\n])")


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object; empty if the file is absent or is not one."""
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def sha256(path: Path) -> str:
    """The checksum of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write UTF-8 CSV at full precision, with an apostrophe before text that a spreadsheet would run."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(escape, frame.columns))
        writer.writerows(zip(*(_cells(column) for _, column in frame.items()), strict=True))


def _cells(column: pd.Series) -> list[str]:
    """Each distinct value is formatted once, since a large table repeats most of them."""
    if column.dtype == object:  # in which 1, 1.0 and True would count as one value
        return ["" if absent else escape(cell) for cell, absent in zip(column, column.isna(), strict=True)]
    codes, distinct = pd.factorize(column)
    numeric = column.dtype.kind in "biuf"
    texts = list(map(repr if numeric else escape, distinct.tolist()))
    return np.array([*texts, ""], object)[codes].tolist()


def escape(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def write_record(folder: PathLike, record: Mapping[str, Any]) -> None:
    """Write run.json: the format's version, the software's versions, and the record given."""
    versions = {"kbf_jax": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    content = _plain({"format_version": FORMAT_VERSION, "versions": versions, **record})
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    (Path(folder) / RECORD).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _plain(value: Any) -> Any:
    """The value in JSON's own types. JSON has no NaN or infinity, so they become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def read_results(folder: PathLike) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A run's results.csv, with its labels as they were given, and its run.json."""
    folder = Path(folder)
    record = read_json(folder / RECORD)
    if "format_version" not in record:
        raise InputError(f"{folder} holds no results: its {RECORD} is missing or damaged.")
    if record["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{folder} holds results in format {record['format_version']}, but kbf_jax {__version__} reads "
            f"format {FORMAT_VERSION}. Read them with the version that wrote them."
        )
    return read_table(folder / RESULTS), record


def read_table(path: Path) -> pd.DataFrame:
    """What `write_table` wrote."""
    try:
        cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    return pd.DataFrame({unescape(name): _typed(name, cells[name].tolist()) for name in cells.columns})


def _typed(name: str, cells: list[str]) -> Any:
    if name not in _TEXT_COLUMNS:
        if cells and set(cells) <= {"True", "False"}:
            return np.array(cells) == "True"
        if any(cells) and set(cells) <= {"True", "False", ""}:
            return pd.array([cell == "True" if cell else None for cell in cells], dtype="boolean")
        for dtype in (np.int64, np.float64):
            with suppress(ValueError, OverflowError):
                return np.array([cell or "nan" for cell in cells], dtype=dtype)
    return [unescape(cell) for cell in cells]
