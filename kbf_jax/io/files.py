"""Files and folders: which reader each needs, and its checksum."""

import codecs
import hashlib
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kbf_jax import progress
from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.arrays import read_arrays
from kbf_jax.io.columns import to_parts
from kbf_jax.io.delimited import decode, read_bytes, read_delimited
from kbf_jax.io.header import split_header
from kbf_jax.io.instruments import is_instrument_file, read_instrument
from kbf_jax.io.jcampdx import is_jcamp, read_jcamp
from kbf_jax.io.names import listed
from kbf_jax.io.part import Part, Reading
from kbf_jax.io.store import sha256
from kbf_jax.io.table import TextTable
from kbf_jax.io.workbook import read_workbook

ARRAYS = {".npy", ".npz", ".mat"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_OTHERS = re.compile(
    r"\.(csv|tsv|tab|txt|dat|asc|asp|dpt|prn|xy|e?msa|j?dx|jcm|jcamp|sp[acg]?|srs|wdf|jws|[bd]sw|\d+)"
)
"""The endings of text files and instruments' files that are read in a folder. OPUS numbers its files."""
_HEAD = 64  # bytes, among which a workbook has a zero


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


def given_path(source: object) -> Path | None:
    """The file or folder that a caller names; None for a table in memory."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def origin(
    source: Any, values: np.ndarray, labels: Iterable[str] = (), digest: str | None = None
) -> dict[str, Any]:
    """An input's path and SHA-256: a folder's `digest`, that of a file as it is stored, or that of the values."""
    if path := given_path(source):
        with opening(path):
            return {"path": os.fspath(source), "sha256": digest or sha256(path)}
    content = hashlib.sha256(np.ascontiguousarray(values).data)
    content.update("\n".join(labels).encode(errors="replace"))
    return {"path": "in memory", "sha256": content.hexdigest()}


def _is_workbook(path: Path) -> bool:
    """Some instruments save text as .xls, so that Excel opens it."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in WORKBOOKS
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
        raise InputError(
            f"{path} is HTML or XML under a workbook's name. Open it in Excel, and save it as .xlsx."
        )
    return b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def read_cells(path: Path, role: str, reading: Reading, max_rows: int | None = None) -> TextTable:
    """All the cells of a workbook's sheet or a text file."""
    with opening(path):
        if _is_workbook(path):
            return read_workbook(path, role, reading)
        text = decode(str(path), read_bytes(path), reading.options.encoding)
    return read_delimited(str(path), text, reading.options, max_rows)


def read_file(path: Path, role: str, reading: Reading) -> list[Part]:
    """The objects of a file of any kind."""
    name, options = str(path), reading.options
    with opening(path):
        if path.suffix.lower() in ARRAYS:
            return read_arrays(path, role, reading)
        if _is_workbook(path):
            cells = read_workbook(path, role, reading)
        elif is_instrument_file(name, data := read_bytes(path)):
            return read_instrument(name, data, reading.notes)
        elif is_jcamp(text := decode(name, data, options.encoding)):
            return read_jcamp(name, text, reading.notes)
        else:
            cells = read_delimited(name, text, options)
    return to_parts(split_header(cells, options, reading.notes), reading)


def read_folder(folder: Path, role: str, reading: Reading) -> tuple[list[Part], str]:
    """The objects of a folder with a file or subfolder for each source, and a checksum of the files read."""
    with opening(folder):
        files = _sources(folder, reading.notes)
    parts, values = [], 0
    for label, path in progress.track(files, f"Reading {folder.name}"):
        # What was done to every file is said once.
        one = replace(reading, notes=[])
        own = read_file(path, role, one)
        if len({name for part in own if part.labels is not None for name in part.labels}) > 1:
            raise InputError(
                f"{path} holds several sources, but each file of a folder must hold one. "
                "Give the file itself instead of the folder."
            )
        for part in own:
            parts.append(replace(part, labels=np.full(len(part.values), label, dtype=object)))
            values += part.values.size
        reading.notes += [note.replace(str(path), f"Files in {folder}") for note in one.notes]
        if values > limits.MAX_VALUES:
            raise InputError(f"{folder} has more than {limits.MAX_VALUES:,} values, the limit for one table.")
    if (
        role in ("known", "trace")
        and len({label for label, _ in files}) == sum(len(p.values) for p in parts) > 1
    ):
        reading.notes.append(
            f"Each file in {folder} was taken as a set of its own. If they are objects of one exhibit, put them "
            "together in a subfolder."
        )
    return parts, _checksum(folder, [path for _, path in files])


def _checksum(folder: Path, files: list[Path]) -> str:
    in_order = sorted((path.relative_to(folder) for path in files), key=lambda path: path.parts)
    lines = "".join(f"{sha256(folder / path)}  {path.as_posix()}\n" for path in in_order)
    return hashlib.sha256(lines.encode(errors="replace")).hexdigest()


def _sources(folder: Path, notes: list[str]) -> list[tuple[str, Path]]:
    files, passed, entries = [], [], dict[str, Path]()
    for entry in _visible([*folder.iterdir()], folder):
        inside = [path for path in entry.rglob("*") if not path.is_dir()] if entry.is_dir() else [entry]
        label = entry.name if entry.is_dir() else _unpacked(entry).stem
        for path in _visible(inside, folder):
            ending = _unpacked(path).suffix.lower()
            readable = ending in ARRAYS | WORKBOOKS or _OTHERS.fullmatch(ending)
            if not readable or re.match("(?i)readme|licen[cs]e", path.name):
                passed.append(path.relative_to(folder).as_posix())
            elif (other := entries.setdefault(label, entry)) != entry and not (
                other.suffix[1:] + ending[1:]
            ).isdigit():
                raise InputError(f"{other} and {entry} both name the source {label!r}. Keep one.")
            else:
                files.append((label, path))
    if not files:
        raise InputError(f"{folder} holds no tables or spectra in a format that can be read.")
    if passed:
        notes.append(f"{folder}: passed over {listed(passed)}, as not in a format for tables or spectra.")
    return files


def _visible(paths: list[Path], folder: Path) -> list[Path]:
    """Without hidden files and Excel's lock files. chip2 comes before chip10, as it was measured."""
    named = [(path.relative_to(folder).parts, path) for path in paths]
    named.sort(key=lambda each: ([_with_numbers(name) for name in each[0]], each[0]))
    return [path for names, path in named if not any(n.startswith((".", "~$", "__MACOSX")) for n in names)]


def _with_numbers(name: str) -> list[str | int]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"([0-9]+)", name))]


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path
