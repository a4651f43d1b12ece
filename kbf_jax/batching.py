"""Fixed array shapes, so that new data reuses compiled code."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from kbf_jax.device import on_gpu


def bucket(n: int, least: int = 1) -> int:
    """The next size from `n` or `least` up: a power of two to 512, and then one of four steps to each doubling."""
    n = max(int(n), least)
    power = 1 << (n - 1).bit_length()
    return power if power <= 512 else -(-8 * n // power) * power // 8


def pad(array: np.ndarray, *shape: int, fill: float = 0) -> np.ndarray:
    """Extend the leading axes to `shape`."""
    padded = np.full(shape + array.shape[len(shape) :], fill, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def in_chunks(function: Callable[[Any], Any], batch: Any, size: int) -> Any:
    """Apply a function of batches to a pytree of NumPy arrays, always `size` rows at a time.

    The last chunk is filled with repeats. A GPU gets chunks 16 times as large.
    """
    size *= 16 if on_gpu() else 1
    total = len(jax.tree.leaves(batch)[0])
    parts = []
    for start in range(0, total, size):
        rows = np.minimum(np.arange(start, start + size), total - 1)
        parts.append(function(select(batch, rows)))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:total], *parts)


def select(batch: Any, rows: Any) -> Any:
    """Index every leaf of a pytree along its first axis."""
    return jax.tree.map(lambda leaf: leaf[rows], batch)
