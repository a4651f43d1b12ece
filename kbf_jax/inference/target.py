"""A NumPyro model seen as a function of one unconstrained vector."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from numpyro import validation_enabled
from numpyro.infer.util import constrain_fn, potential_energy

from kbf_jax.inference.priors import Priors

jax.tree_util.register_dataclass(Priors)  # a model's data holds them; their own module imports no JAX


class Target(NamedTuple):
    """A model and the layout of its vector. It is hashable, so code compiled for it is reused for new data.

    Attributes:
        model: a NumPyro model of one argument, the data: any pytree of arrays.
        sites: each latent site's name and unconstrained shape, in the order of the vector.
    """

    model: Callable[[Any], None]
    sites: tuple[tuple[str, tuple[int, ...]], ...]

    def unflatten(self, position: Any) -> dict[str, Any]:
        values, start = {}, 0
        for name, shape in self.sites:
            values[name] = position[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return values

    def flatten(self, values: dict[str, Any]) -> Array:
        return jnp.concatenate([jnp.ravel(values[name]) for name, _ in self.sites])

    def potential(self, position: Array, data: Any) -> Array:
        """Minus the log joint density."""
        return _potential(self, position, data)

    def constrain(self, position: Array, data: Any) -> dict[str, Array]:
        """The value of every latent and deterministic site."""
        with validation_enabled(False):
            return constrain_fn(self.model, (data,), {}, self.unflatten(position), return_deterministic=True)


@partial(jax.jit, static_argnums=0)  # so that the model is traced once for the optimiser and both samplers
def _potential(target: Target, position: Array, data: Any) -> Array:
    with validation_enabled(False):
        return potential_energy(target.model, (data,), {}, target.unflatten(position))
