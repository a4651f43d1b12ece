"""The command's cache of compiled code. JAX fills it; this keeps it small, and sound."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

MOST_BYTES = 500_000_000

_FOLDER = "JAX_COMPILATION_CACHE_DIR"
_DAMAGED = r"Error reading persistent compilation cache entry for '([\w<>.-]+)'"
_in_use: list[Path | None] = []


@contextmanager
def keeping_compiled_code() -> Iterator[None]:
    """Turn on JAX's cache, through the environment so that workers inherit it and users can overrule it."""
    from platformdirs import user_cache_path

    own = user_cache_path("kbf_jax") / "compiled"
    os.environ.setdefault(_FOLDER, str(own))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1")
    _in_use.append(Path(os.environ[_FOLDER]) if os.environ[_FOLDER] else None)
    try:
        with replacing_damaged_entries():
            yield
    finally:
        _in_use.pop()
    if "jax" in sys.modules:
        trim(own, MOST_BYTES)


def folder_in_use() -> Path | None:
    """The cache, inside `keeping_compiled_code`. The library alone writes to none."""
    is_on = os.environ.get("JAX_ENABLE_COMPILATION_CACHE", "true").lower() not in ("false", "0")
    return _in_use[-1] if _in_use and is_on else None


def trim(folder: Path, most_bytes: int) -> None:
    """Delete the entries that were used longest ago, until the rest fit."""
    with suppress(OSError):  # another run may be trimming too
        entries = [(path.stat(), path) for path in folder.glob("*-cache")]
        total = 0
        for status, path in sorted(entries, key=lambda entry: -max(entry[0].st_atime, entry[0].st_mtime)):
            total += status.st_size
            if total > most_bytes:
                path.unlink()


@contextmanager
def replacing_damaged_entries() -> Iterator[None]:
    """JAX warns of an entry that it cannot read, and compiles anew, but never writes over it. So it is deleted."""
    with warnings.catch_warnings():
        warnings.filterwarnings("always", _DAMAGED)
        show = warnings.showwarning

        def delete_or_show(message: Warning | str, *where: Any, **more: Any) -> None:
            if (damaged := re.match(_DAMAGED, str(message))) and _FOLDER in os.environ:
                # The warning names only the function, so all its entries go.
                with suppress(OSError):
                    for path in Path(os.environ[_FOLDER]).glob(f"{damaged[1]}-*cache"):
                        path.unlink()
            else:
                show(message, *where, **more)

        warnings.showwarning = delete_or_show
        yield
