"""Work on batches: in NumPy, or in a few fixed shapes so that new data reuses compiled code."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from math import ceil
from typing import Any, TypeVar

import numpy as np

from kbf_jax.device import on_gpu, on_this_device
from kbf_jax.progress import track

GPU_FACTOR = 16  # how much larger a GPU's chunks are
_MOST_THREADS = 4  # more wait for the interpreter, and each holds its own arrays

T = TypeVar("T")
R = TypeVar("R")


class _Worker(threading.local):
    """Whether this thread is one of `in_threads`, and so must start none of its own."""

    is_one = False

    def become_one(self) -> None:
        self.is_one = True


_worker = _Worker()


def bucket(n: int, least: int = 1) -> int:
    """The next size from `n` or `least` up: a power of two to 512, and then one of four steps to each doubling."""
    n = max(int(n), least)
    power = 1 << (n - 1).bit_length()
    step = power if power <= 512 else power // 8
    return ceil(n / step) * step


def pad(array: np.ndarray, *shape: int, fill: float = 0) -> np.ndarray:
    """Extend the leading axes to `shape`."""
    padded = np.full(shape + array.shape[len(shape) :], fill, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def over_rows(
    function: Callable[..., Any], fixed: tuple, rows: tuple[np.ndarray, ...], size: int
) -> np.ndarray:
    """`function(*fixed, *rows)`, written on the array API, `size` rows at a time.

    On a CPU it runs in NumPy, with nothing to compile. On a GPU it runs under `jax.jit`.
    """
    if on_gpu():
        import jax

        bound = partial(compiled(function), *jax.device_put(fixed))
        return in_chunks(lambda chunk: bound(*chunk), rows, size)
    starts = range(0, len(rows[0]), size)
    return np.concatenate([function(*fixed, *(x[i : i + size] for x in rows)) for i in starts])


@cache
def compiled(function: Callable[..., Any], static: tuple[int, ...] = ()) -> Callable[..., Any]:
    """A function on the array API, under `jax.jit`."""
    import jax

    return jax.jit(function, static_argnums=static)


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map`, on several cores, for NumPy's work and compiled code, which let other threads run."""
    if len(items) < 2 or _worker.is_one:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), initializer=_worker.become_one)
    try:
        yield from pool.map(on_this_device(function), items)
    finally:
        pool.shutdown(cancel_futures=True)


def each_of(function: Callable[[T], R], items: Sequence[T], step: str, threads: bool) -> list[R]:
    """The function of each item, in threads or in turn, with the progress of that step reported."""
    results = in_threads(function, items) if threads else map(function, items)
    return [result for _, result in zip(track(items, step), results, strict=True)]


def in_chunks(function: Callable[[Any], Any], batch: Any, size: int) -> Any:
    """Apply a compiled function of batches to a pytree of NumPy arrays, always `size` rows at a time.

    The last chunk is filled with repeats.
    """
    import jax

    size *= GPU_FACTOR if on_gpu() else 1
    total = len(jax.tree.leaves(batch)[0])
    parts = []
    for start in range(0, total, size):
        rows = np.minimum(np.arange(start, start + size), total - 1)
        parts.append(function(select(batch, rows)))
    return select(stacked(parts), slice(total))


def select(batch: Any, rows: Any) -> Any:
    """Index every leaf of a pytree along its first axis."""
    import jax

    return jax.tree.map(lambda leaf: leaf[rows], batch)


def as_batch(items: Sequence[Any]) -> Any:
    """Pytrees as one, whose leaves have a new first axis."""
    import jax

    return jax.tree.map(lambda *leaves: np.stack(leaves), *items)


def stacked(batches: Sequence[Any]) -> Any:
    """Join pytrees along the first axis of every leaf."""
    import jax

    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *batches)


def log_sum_exp(terms: Any) -> Any:
    """log Σ exp along the first axis, on the array API."""
    xp = terms.__array_namespace__()
    largest = xp.max(terms, axis=0)
    # Below the floor a term changes no digit of the sum, and exp would be slow to underflow.
    return largest + xp.log(xp.sum(xp.exp(xp.maximum(terms - largest, -50.0)), axis=0))


def namespace(*arrays: Any) -> Any:
    """The module that computes with these: `jax.numpy` if any is JAX's, and otherwise NumPy."""
    modules = (x.__array_namespace__() for x in arrays if hasattr(x, "__array_namespace__"))
    return next((module for module in modules if module is not np), np)


def square_root(values: Any) -> Any:
    """The square root, on the array API. At 0 its slope is taken as 0, so that a gradient stays finite."""
    if (xp := namespace(values)) is np:
        return np.sqrt(values)
    return xp.where(values == 0, 0, xp.sqrt(xp.where(values == 0, 1, values)))
