"""The general score model: who is compared with whom, and with which random effects.

Objects u and v come from sources i and h. Their score is θ + σ z, with θ and σ set by the sources' groups:

    h ≠ i:  z = a_u + a_v + b_i + b_h + g_ih + d_{i:u} + d_{i:v} + d_{h:u} + d_{h:v} + e_uv
    h = i:  z = a_u + a_v + κ b_i + w_i + κ (d_{i:u} + d_{i:v}) + e_uv

The scores of two sources form a block, which splits into three strata: its mean, its objects' row effects and a
residual. The last two may be stretched by a factor. A group is a set of sources that have the same role in the
model and the same number of objects.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from kbf_jax.batching import pad
from kbf_jax.errors import InputError

Indices: TypeAlias = Any  # integer arrays: NumPy's outside jit, and JAX's inside

_NUMBERS = ("var_a", "var_d", "var_e", "kappa", "own_share")  # the parameters that all groups share


class Design(NamedTuple):
    """The layout of N objects in r sources and J groups. A source of size 0 is padding."""

    source: Indices  # (N,) each object's source
    source_size: Indices  # (r,)
    group: Indices  # (r,) each source's group
    size: Indices  # (J,) objects in each source of a group
    role: Indices  # (J,) the role of each group's sources

    @classmethod
    def of(cls, source: Any, role: Any = None) -> Design:
        """Group sources 0 to r - 1 by size and by `role`, (r,) integers that are all 0 by default."""
        sizes = np.bincount(source)
        role = np.zeros_like(sizes) if role is None else role
        keys, group = np.unique(np.column_stack([role, sizes]), axis=0, return_inverse=True)
        return cls(np.asarray(source), sizes, group, keys[:, 1], keys[:, 0])

    def padded(self, objects: int, sources: int) -> Design:
        """With more objects and sources, which count for nothing, so that compiled code can be reused."""
        source = pad(self.source, objects, fill=sources - 1)
        return Design(source, pad(self.source_size, sources), pad(self.group, sources), self.size, self.role)

    @property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The two objects of each score, in the order of a matrix's upper triangle by row."""
        first, second = np.triu_indices(len(self.source), 1)
        return first, second


class Parameters(NamedTuple):
    """The model's parameters for J groups. The (J, J) arrays are symmetric."""

    theta_within: Array  # (J,)
    sigma_within: Array  # (J,)
    theta_between: Array  # (J, J)
    sigma_between: Array  # (J, J)
    var_a: ArrayLike
    var_d: ArrayLike
    var_e: ArrayLike
    kappa: ArrayLike
    var_b: Array  # (J,)
    var_w: Array  # (J,)
    var_g: Array  # (J, J)
    own_share: Any = (
        0.5  # of 2D, the part that is the variance of d_{i:u}, an object's effect with its own source
    )
    stretch_residual_within: Any = 1.0  # (J,)
    stretch_residual_between: Any = 1.0  # (J, J)
    stretch_objects_between: Any = 1.0  # (J, J)

    @property
    def var_d_own(self) -> Any:
        return 2 * self.var_d * self.own_share

    @property
    def var_d_other(self) -> Any:
        return 2 * self.var_d * (1 - self.own_share)

    def checked(self, groups: int) -> Parameters:
        """Each at its full shape. A number may stand for an array, but any other shape is an error."""
        full = []
        for name, value in self._asdict().items():
            axes = 0 if name in _NUMBERS else 2 if name.endswith(("between", "var_g")) else 1
            if jnp.ndim(value):
                require_shape(name, value, (groups,) * axes)
            full.append(jnp.broadcast_to(value, (groups,) * axes))
        return Parameters(*full)


def require_shape(name: str, value: Any, shape: tuple[int, ...]) -> None:
    """Broadcasting, and JAX's indexing beyond an array's end, would turn a wrong shape into a wrong density."""
    if (given := jnp.asarray(value).shape) != shape:
        wanted = f"have the shape {shape}" if shape else "be a single number"
        raise InputError(f"The score model's {name} must {wanted}, but its shape is {given}.")


def design_matrices(design: Design, kappa: float) -> dict[str, Array]:
    """Each effect's matrix of loadings, a row for each score. For study: the likelihood needs none.

    The columns are objects for `a`, sources for `b` and `w`, pairs of sources (i, h) at i r + h for `g`,
    and pairs of a source and an object (i, u) at i N + u for `d`.
    """
    u, v = design.pairs
    i, h = design.source[u], design.source[v]
    n, r = len(design.source), len(design.group)
    within = (i == h)[:, None]
    objects = jax.nn.one_hot(u, n) + jax.nn.one_hot(v, n)
    sources = (jax.nn.one_hot(i, r) + jax.nn.one_hot(h, r)) * jnp.where(within, kappa / 2, 1)
    return {
        "a": objects,
        "b": sources,
        "w": jax.nn.one_hot(i, r) * within,
        "g": jax.nn.one_hot(np.minimum(i, h) * r + np.maximum(i, h), r * r) * ~within,
        "d": (sources[:, :, None] * objects[:, None, :]).reshape(len(u), -1),
    }


@jax.jit
def simulate(key: Array, design: Design, p: Parameters) -> Array:
    """One vector of scores, drawn effect by effect."""
    n, r, p = len(design.source), len(design.group), p.checked(len(design.size))
    u, v = design.pairs
    i, h = design.source[u], design.source[v]
    j, k = design.group[i], design.group[h]
    shapes = [(n,), (r,), (r,), (r, r), (r, n), (len(u),)]
    a, b, w, g, d, e = map(jax.random.normal, jax.random.split(key, 6), shapes)
    d *= jnp.sqrt(jnp.where(jnp.arange(r)[:, None] == design.source, p.var_d_own, p.var_d_other))

    def side(source: Any, group: Any) -> Array:
        return jnp.sqrt(p.var_b[group]) * b[source] + d[source, u] + d[source, v]

    common = jnp.sqrt(p.var_a) * (a[u] + a[v]) + jnp.sqrt(p.var_e) * e
    within = common + p.kappa * side(i, j) + jnp.sqrt(p.var_w[j]) * w[i]
    interaction = jnp.sqrt(p.var_g[j, k]) * g[jnp.minimum(i, h), jnp.maximum(i, h)]
    between = common + side(i, j) + side(h, k) + interaction
    mean, objects, residual = _strata(jnp.where(i == h, within, between), design)
    within = mean + objects + p.stretch_residual_within[j] * residual
    between = mean + p.stretch_objects_between[j, k] * objects + p.stretch_residual_between[j, k] * residual
    return jnp.where(
        i == h,
        p.theta_within[j] + p.sigma_within[j] * within,
        p.theta_between[j, k] + p.sigma_between[j, k] * between,
    )


def _strata(z: Array, design: Design) -> tuple[Array, Array, Array]:
    """Each score's parts: its block's mean, its two objects' row effects in that block, and the residual."""
    n, r, (u, v) = len(design.source), len(design.group), design.pairs
    i, h = design.source[u], design.source[v]
    size, same = design.source_size, i == h
    block_sums = jnp.zeros((r, r)).at[i, h].add(z).at[h, i].add(z)
    mean = block_sums[i, h] / (size[i] * (size[h] - same))
    row_sums = jnp.zeros((n, r)).at[u, h].add(z - mean).at[v, i].add(z - mean)
    objects = row_sums[u, h] / jnp.maximum(size[h] - 2 * same, 1)
    objects += row_sums[v, i] / jnp.maximum(size[i] - 2 * same, 1)
    return mean, objects, z - mean - objects
