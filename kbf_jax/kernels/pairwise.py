"""Score matrices, in tiles. Their formulas are on the array API: NumPy runs them on a CPU, and JAX on a GPU."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from kbf_jax.batching import GPU_FACTOR, bucket, compiled, in_threads, namespace, pad, square_root
from kbf_jax.device import on_gpu

Array: TypeAlias = Any  # NumPy's or JAX's

_TILE = 256
_ROUNDING = 1e-14  # of a squared distance, relative to the squared lengths


def tiled(
    function: Callable[..., Array],
    setting: object,
    a: np.ndarray,
    b: np.ndarray,
    *constants: float,
    tile: int = _TILE,
    slow: bool = False,
) -> np.ndarray:
    """(n, m) values of a symmetric `function(setting, a, b, *constants)`. If `a is b`, half is mirrored.

    On a GPU it is compiled once for each `setting`, and the tiles are padded to a few shapes. Given any array of
    JAX's it is the plain function, through which `jax.grad`, `vmap` and `jit` pass. The tiles of a `slow` function
    share the cores of a CPU.
    """
    if (xp := namespace(a, b, *constants)) is not np:
        return function(setting, xp.asarray(a), xp.asarray(b), *constants)
    tile *= GPU_FACTOR if on_gpu() else 1

    def block(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if not on_gpu():
            return function(setting, rows, columns, *constants)
        padded = (pad(x, bucket(len(x), 64)) for x in (rows, columns))
        return np.asarray(compiled(function, (0,))(setting, *padded, *constants))[: len(rows), : len(columns)]

    if 0 < len(a) * len(b) <= tile**2:
        return np.require(block(a, b), requirements="W")
    result = np.empty((len(a), len(b)))

    def fill(corner: tuple[int, int]) -> None:
        rows, columns = (slice(start, start + tile) for start in corner)
        result[rows, columns] = part = block(a[rows], b[columns])
        if a is b and rows != columns:
            result[columns, rows] = part.T

    corners = [(i, j) for i in range(0, len(a), tile) for j in range(i if a is b else 0, len(b), tile)]
    list((in_threads if slow and not on_gpu() else map)(fill, corners))
    return result


def of_products(formula: Callable[..., Array], a: Array, b: Array, *constants: float) -> Array:
    """A tile of the kernel `formula(x·y, |x|², |y|², *constants)`."""
    xp = a.__array_namespace__()
    return formula(a @ b.T, xp.vecdot(a, a)[:, None], xp.vecdot(b, b), *constants)


def distance(product: Array, first: Array, second: Array) -> Array:
    """|x - y|. What is left of identical objects is rounding error, and becomes exactly 0."""
    xp, square = product.__array_namespace__(), first + second - 2 * product
    return square_root(xp.where(square > _ROUNDING * (first + second), square, 0.0))


def smallest(values: np.ndarray, count: int) -> np.ndarray:
    """(n, at most count) the least of each row, in rising order."""
    if count < values.shape[1]:
        values = np.partition(values, count, axis=1)[:, :count]
    return np.sort(values, axis=1)


def nearest_distances(a: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    """(n, at most count) the smallest `distances` of each row of `a`. Only those few are worked out in full."""
    own, theirs = np.vecdot(a, a)[:, None], np.vecdot(b, b)
    ranking = a @ (-2 * b.T)
    ranking += theirs
    square = own + smallest(ranking, count)
    return np.sqrt(np.where(square > 2 * _ROUNDING * own, square, 0.0))


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, m) Euclidean distances between two arrays of rows, which should be centred."""
    return tiled(of_products, distance, a, b)
