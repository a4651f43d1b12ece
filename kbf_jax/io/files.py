"""One file or frame: the reader that its format needs, the proposal of its mapping, and its reading by that."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import apply, limits
from kbf_jax.io.formats import arrays, text, workbook
from kbf_jax.io.formats.instruments import is_instrument_file, read_instrument
from kbf_jax.io.formats.jcampdx import is_jcamp, read_jcamp
from kbf_jax.io.part import Part
from kbf_jax.io.propose import dialect, heading
from kbf_jax.io.propose.objects import find_roles
from kbf_jax.io.propose.proposal import Proposal, proposing
from kbf_jax.io.reading import Reading
from kbf_jax.io.results.store import sha256
from kbf_jax.io.table import FrameTable, Table

_IN_MEMORY = {"scores": "the score table", "comparisons": "the table of comparisons"}


def given_path(source: object) -> Path | None:
    """The file or folder that a caller names; None for a table in memory."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def origin(
    source: Any, values: np.ndarray, labels: Iterable[str] = (), digest: str | None = None
) -> dict[str, Any]:
    """An input's path and SHA-256: the `digest` of its file or folder, or that of the values."""
    if given_path(source):
        return {"path": os.fspath(source), "sha256": digest}
    content = hashlib.sha256(np.ascontiguousarray(values).data)
    content.update("\n".join(labels).encode(errors="replace"))
    return {"path": "in memory", "sha256": content.hexdigest()}


def proposing_for(source: Any, role: str, reading: Reading) -> AbstractContextManager[Proposal]:
    """A mapping knows its own file by its checksum, and its own frame by that of its shape and first row."""
    if path := given_path(source):
        with limits.opening(path):
            return proposing(str(path), role, reading, sha256(path))
    head = repr((source.shape, source[:1].to_numpy().tolist())) if isinstance(source, pd.DataFrame) else role
    name = _IN_MEMORY.get(role, f"the {role} table")
    return proposing(name, role, reading, hashlib.sha256(head.encode(errors="replace")).hexdigest())


def read_objects(
    source: Path | pd.DataFrame, role: str, reading: Reading, needs_sources: bool
) -> tuple[list[Part], str]:
    """The objects of a frame or of a file of any format, and its checksum. An open question may leave no objects."""
    parts: list[Part] = []
    with proposing_for(source, role, reading) as proposal:
        content = None
        if isinstance(source, Path) and (data := _bytes_of_text(source)) is not None:
            if is_instrument_file(str(source), data):
                parts = read_instrument(data, proposal)
            elif is_jcamp(content := dialect.decoded(data, proposal)):
                parts = read_jcamp(content, proposal)
        if not parts:
            find_roles(table_of(source, proposal, content), proposal, needs_sources)
            parts = apply.Mapped(proposal.table, proposal.mapping, reading).objects()
    return parts, proposal.mapping.sha256 or ""


def table_of(source: Any, proposal: Proposal, content: str | None = None) -> Table:
    """The rows of data under their header. `content` is a text file's, if it has been decoded."""
    cells, lines = cells_of(source, proposal, content)
    if not len(cells) or not cells.width:
        raise InputError(f"{cells.name} is empty.")
    if (path := given_path(source)) and path.suffix.lower() not in arrays.ENDINGS:
        return heading.find_table(cells, proposal, lines)
    return heading.of_a_frame(cells, proposal)


def cells_of(
    source: Any, proposal: Proposal, content: str | None = None, max_rows: int | None = None
) -> tuple[Table, list[str]]:
    """All the cells of a frame, an array file, a sheet or a text file; and the lines of the last."""
    if (path := given_path(source)) is None:
        return FrameTable.of(proposal.mapping.file, source), []
    if content is None:
        if (data := _bytes_of_text(path)) is None:
            with limits.opening(path):
                is_arrays = path.suffix.lower() in arrays.ENDINGS
                return (arrays.read_arrays if is_arrays else workbook.read_sheet)(path, proposal), []
        content = dialect.decoded(data, proposal)
    limits.check_shape(str(path), content.count("\n"), 1, max_rows)
    lines = content.split("\n")
    return text.split(str(path), lines, dialect.delimiter_of(lines, proposal)), lines


def _bytes_of_text(path: Path) -> bytes | None:
    """Or of an instrument's file. None for workbooks and arrays, which their libraries open."""
    with limits.opening(path):
        is_binary = path.suffix.lower() in arrays.ENDINGS or workbook.is_workbook(path)
        return None if is_binary else text.read_bytes(path)
