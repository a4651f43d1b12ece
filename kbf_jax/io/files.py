"""Files and folders: which reader each needs, and its checksum."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from kbf_jax import progress
from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.arrays import read_arrays
from kbf_jax.io.columns import to_part
from kbf_jax.io.delimited import read_bytes, read_delimited
from kbf_jax.io.header import split_header
from kbf_jax.io.jcampdx import is_jcamp, read_jcamp
from kbf_jax.io.names import listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Part, Reading
from kbf_jax.io.table import TextTable
from kbf_jax.io.workbook import read_workbook

ARRAYS = {".npy", ".npz", ".mat"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
TEXT = {".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ".dpt", ".prn", ".jdx", ".dx", ".jcm", ".jcamp"}


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Check a file's size, and turn the system's failures to read it into messages."""
    try:
        limits.check_bytes(str(path), path.stat().st_size)
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def checksum(path: Path) -> str:
    """The SHA-256 of a file as it is stored."""
    with opening(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_cells(path: Path, role: str, options: ReadOptions, max_rows: int | None = None) -> TextTable:
    """All the cells of a workbook's sheet or a text file."""
    with opening(path):
        if path.suffix.lower() in WORKBOOKS:
            return read_workbook(path, role, options)
        return read_delimited(str(path), read_bytes(path), options, max_rows)


def read_file(path: Path, role: str, reading: Reading) -> list[Part]:
    """The objects of a file of any kind."""
    with opening(path):
        if path.suffix.lower() in ARRAYS:
            return [read_arrays(path, role, reading)]
        if path.suffix.lower() in WORKBOOKS:
            cells = read_workbook(path, role, reading.options)
        elif is_jcamp(data := read_bytes(path)):
            return read_jcamp(str(path), data)
        else:
            cells = read_delimited(str(path), data, reading.options)
    return [to_part(split_header(cells, reading.options, reading.notes), reading)]


def read_folder(folder: Path, role: str, reading: Reading) -> tuple[list[Part], str]:
    """The objects of a folder with a file or subfolder for each source, and a checksum of the files read."""
    with opening(folder):
        files = _sources(folder, reading.notes)
    parts, digest, values = [], hashlib.sha256(), 0
    for label, path in progress.track(files, f"Reading {folder.name}"):
        digest.update(f"{checksum(path)}  {path.relative_to(folder).as_posix()}\n".encode(errors="replace"))
        # What was done to every file is said once.
        one = replace(reading, notes=[])
        for part in read_file(path, role, one):
            if part.labels is not None and len(set(part.labels)) > 1:
                raise InputError(
                    f"{path} holds several sources, but each file of a folder must hold one. "
                    "Give the file itself instead of the folder."
                )
            parts.append(replace(part, labels=np.full(len(part.values), label, dtype=object)))
            values += part.values.size
        reading.notes += [note.replace(str(path), f"Files in {folder}") for note in one.notes]
        if values > limits.MAX_VALUES:
            raise InputError(f"{folder} has more than {limits.MAX_VALUES:,} values, the limit for one table.")
    return parts, digest.hexdigest()


def _sources(folder: Path, notes: list[str]) -> list[tuple[str, Path]]:
    files, passed, entries = [], [], dict[str, Path]()
    for entry in _visible([*folder.iterdir()], folder):
        inside = [path for path in entry.rglob("*") if not path.is_dir()] if entry.is_dir() else [entry]
        label = entry.name if entry.is_dir() else _unpacked(entry).stem
        for path in _visible(inside, folder):
            readable = _unpacked(path).suffix.lower() in ARRAYS | WORKBOOKS | TEXT
            if not readable or re.match("(?i)readme|licen[cs]e", path.name):
                passed.append(path.relative_to(folder).as_posix())
            elif entries.setdefault(label, entry) != entry:
                raise InputError(f"{entries[label]} and {entry} both name the source {label!r}. Keep one.")
            else:
                files.append((label, path))
    if not files:
        raise InputError(f"{folder} holds no tables or spectra in a format that can be read.")
    if passed:
        notes.append(f"{folder}: passed over {listed(passed)}, as not in a format for tables or spectra.")
    return files


def _visible(paths: list[Path], folder: Path) -> list[Path]:
    """Sorted alike on every system, without hidden files and Excel's lock files."""
    named = sorted((path.relative_to(folder).parts, path) for path in paths)
    return [path for names, path in named if not any(n.startswith((".", "~$", "__MACOSX")) for n in names)]


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path
