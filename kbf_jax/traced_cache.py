"""The command's cache of traced programs.

JAX's own cache saves the compiling, but it can be consulted only after a function has been traced, and tracing a
NumPyro model with its gradient and its sampler takes seconds. `jax.export` stores the traced program. An entry is named
by everything that it depends on, the package's own source included, so it is never stale.
"""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np

from kbf_jax import compile_cache
from kbf_jax.device import on_gpu

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_tracing = threading.Lock()  # NumPyro has one stack of handlers for all threads


def jit_and_keep(static: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jax.jit`, with the first `static` arguments static. It may return arrays, in plain tuples and dicts."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        plain = jax.jit(function, static_argnums=range(static))

        @wraps(function)
        def call(*arguments: Any) -> Any:
            settings, folder = arguments[:static], compile_cache.folder_in_use()
            if folder is None or on_gpu() or (name := _lasting_name((function, settings))) is None:
                return plain(*arguments)
            leaves, structure = jax.tree.flatten(arguments[static:])
            arrays = [np.asarray(leaf) for leaf in leaves]
            shapes = tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arrays)
            with _tracing:
                program = _program(folder, name, function, settings, structure, shapes)
            return program(*arrays)

        return call

    return decorate


def _lasting_name(value: Any) -> str | None:
    """A text that means the same in every process; None for a user's function, whose source is not tracked."""
    if isinstance(value, tuple):
        names = [_lasting_name(item) for item in value]
        return None if None in names else repr(names)
    if not callable(value):
        return repr(value)
    name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '<')}"
    return name if name.startswith("kbf_jax.") and "<" not in name else None


@cache
def _program(
    folder: Path, name: str, function: Callable[..., Any], settings: tuple, structure: Any, shapes: tuple
) -> Callable[..., Any]:
    """As a function of the flattened arguments."""
    key = hashlib.sha256(repr((_code_version(), name, str(structure), shapes)).encode()).hexdigest()
    path = folder / f"traced-{key}-cache"
    if (content := _read(path)) is None:
        flat = jax.jit(lambda *arrays: function(*settings, *jax.tree.unflatten(structure, arrays)))
        content = bytes(jax.export.export(flat, platforms=["cpu"])(*shapes).serialize())
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(content).digest() + content)
    return jax.jit(jax.export.deserialize(bytearray(content)).call)


def _read(path: Path) -> bytes | None:
    """None if the entry is absent, damaged, or still being written by another run."""
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() == checksum:
            return content
    return None


@cache
def _code_version() -> str:
    digest = hashlib.sha256(repr([version(name) for name in ("jax", "numpy", "numpyro")]).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
