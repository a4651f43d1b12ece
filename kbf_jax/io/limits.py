"""Limits on the size of the input, checked before the memory is taken."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kbf_jax.errors import InputError

MAX_BYTES = 2**30
"""Of one file, after decompression."""
MAX_ROWS = 1_000_000
MAX_COLUMNS = 200_000
MAX_VALUES = 100_000_000
"""Of one table, or of all the files of one folder."""
MAX_SCORED_OBJECTS = 10_000
MAX_PAIRS = 10_000_000
"""Rows of a list of scored pairs."""


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Check a file's size, and turn the system's failures to read it into messages."""
    try:
        check_bytes(str(path), path.stat().st_size)
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def check_bytes(name: str, size: int) -> None:
    """Refuse a file that is, or unpacks to, more than `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise InputError(f"{name} holds more than {MAX_BYTES / 2**20:,.0f} MiB, the limit for one file.")


def check_shape(name: str, rows: int, columns: int, max_rows: int | None = None) -> None:
    """Refuse a table with too many rows, columns or values."""
    for count, limit, what in [
        (rows, max_rows or MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_VALUES, "values"),
    ]:
        if count > limit:
            raise InputError(f"{name} has {count:,} {what}, and the limit for one table is {limit:,}.")


def check_scored(name: str, objects: int) -> None:
    """Refuse scores that would need too large a matrix."""
    if objects > MAX_SCORED_OBJECTS:
        raise InputError(f"{name} scores {objects:,} objects, and the limit is {MAX_SCORED_OBJECTS:,}.")
