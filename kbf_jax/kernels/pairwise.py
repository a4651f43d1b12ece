"""Score matrices, computed on the device in tiles of a few fixed shapes."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from kbf_jax.batching import bucket, pad
from kbf_jax.device import on_gpu


def tiled(
    function: Callable[[Array, Array], Array], a: np.ndarray, b: np.ndarray, tile: int = 512
) -> np.ndarray:
    """(n, m) values of a symmetric jitted function of two blocks of rows. If `a is b`, half is mirrored."""
    tile *= 8 if on_gpu() else 1
    height, width = (min(tile, bucket(len(x), 64)) for x in (a, b))
    columns = [jax.device_put(pad(b[j : j + width], width)) for j in range(0, len(b), width)]
    result = np.empty((len(a), len(b)))
    for i in range(0, len(a), height):
        rows = jax.device_put(pad(a[i : i + height], height))
        first = i // height if a is b else 0
        for j, block in enumerate([function(rows, column) for column in columns[first:]], first):
            part = result[i : i + height, j * width : (j + 1) * width]
            part[:] = np.asarray(block)[: part.shape[0], : part.shape[1]]
            if a is b and j > first:
                result[j * width : (j + 1) * width, i : i + height] = part.T
    return result


def of_products(
    formula: Callable[..., Array], *constants: float
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """The matrix function of a kernel `formula(x·y, |x|², |y|², *constants)`."""

    def matrix(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        width = bucket(a.shape[1], 16)  # zeros change no product
        left = pad(a, len(a), width)
        right = left if a is b else pad(b, len(b), width)
        return tiled(partial(_products, formula, tuple(map(float, constants))), left, right)

    return matrix


def distance(product: Array, first: Array, second: Array) -> Array:
    """|x - y|. What is left of identical objects is rounding error, and becomes exactly 0."""
    square = first + second - 2 * product
    return jnp.sqrt(jnp.where(square > 1e-14 * (first + second), square, 0))


products = of_products(lambda product, *_: product)
"""(n, m) inner products of two arrays of rows."""
distances = of_products(distance)
"""(n, m) Euclidean distances between two arrays of rows, which should be centred."""


@partial(jax.jit, static_argnums=0)
def _products(formula: Callable[..., Array], constants: tuple[float, ...], a: Array, b: Array) -> Array:
    return formula(a @ b.T, (a**2).sum(1)[:, None], (b**2).sum(1), *constants)
