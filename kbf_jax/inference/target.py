"""A NumPyro model seen as a function of one unconstrained vector."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from numpyro.infer.util import constrain_fn, potential_energy


class Target(NamedTuple):
    """A model and the layout of its vector. It is hashable, so code compiled for it is reused for new data.

    Attributes:
        model: a NumPyro model of one argument, the data: any pytree of arrays.
        sites: each latent site's name and unconstrained shape, in the order of the vector.
    """

    model: Callable[[Any], None]
    sites: tuple[tuple[str, tuple[int, ...]], ...]

    def unflatten(self, position: Array) -> dict[str, Array]:
        values, start = {}, 0
        for name, shape in self.sites:
            values[name] = position[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return values

    def flatten(self, values: dict[str, Any]) -> Array:
        return jnp.concatenate([jnp.ravel(values[name]) for name, _ in self.sites])

    def potential(self, position: Array, data: Any) -> Array:
        """Minus the log joint density."""
        return potential_energy(self.model, (data,), {}, self.unflatten(position))

    def constrain(self, position: Array, data: Any) -> dict[str, Array]:
        """The value of every latent and deterministic site."""
        return constrain_fn(self.model, (data,), {}, self.unflatten(position), return_deterministic=True)
