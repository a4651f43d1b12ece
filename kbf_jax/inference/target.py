"""A NumPyro model seen as a function of one unconstrained vector."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers, validation_enabled
from numpyro.distributions import ImproperUniform, Unit, biject_to
from numpyro.infer.util import potential_energy

from kbf_jax.inference.priors import Priors
from kbf_jax.traced_cache import jit_and_keep

jax.tree_util.register_dataclass(Priors)  # a model's data holds them; their own module imports no JAX


class Target(NamedTuple):
    """A model and the layout of its vector. It is hashable, so code compiled for it is reused for new data.

    Attributes:
        model: a NumPyro model of one argument, the data: any pytree of arrays.
        sites: each latent site's name and unconstrained shape, in the order of the vector.
    """

    model: Callable[[Any], None]
    sites: tuple[tuple[str, tuple[int, ...]], ...]

    @property
    def dimensions(self) -> int:
        return sum(math.prod(shape) for _, shape in self.sites)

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
        return values_in(self.trace(position, data))

    def trace(self, position: Array, data: Any) -> dict[str, Any]:
        """NumPyro's record of the model's sites at that point."""
        unconstrained = self.unflatten(position)

        def constrained(site: dict[str, Any]) -> Array | None:
            is_latent = site["type"] == "sample" and site["name"] in unconstrained
            return biject_to(site["fn"].support)(unconstrained[site["name"]]) if is_latent else None

        with validation_enabled(False):
            return handlers.trace(handlers.substitute(self.model, substitute_fn=constrained)).get_trace(data)


class Conditional(NamedTuple):
    """A target as a function of some of its sites. Its data are the target's, and a point that fixes the others."""

    target: Target
    free: tuple[str, ...]

    @property
    def sites(self) -> tuple[tuple[str, tuple[int, ...]], ...]:
        return tuple(site for site in self.target.sites if site[0] in self.free)

    @property
    def places(self) -> np.ndarray:
        """Of the free sites in the target's vector."""
        place = self.target.unflatten(np.arange(self.target.dimensions))
        return np.array([number for name, _ in self.sites for number in place[name].flat], int)

    def potential(self, position: Array, data: tuple[Any, Array]) -> Array:
        given, point = data
        return self.target.potential(point.at[self.places].set(position), given)


def values_in(trace: dict[str, Any]) -> dict[str, Array]:
    """The value of every site of a trace, but for factors."""
    return {name: site["value"] for name, site in trace.items() if _is_a_parameter(site)}


def log_prior_in(trace: dict[str, Any]) -> dict[str, Array]:
    """The log density of each site of a trace that has a proper prior."""
    return {
        name: site["fn"].log_prob(site["value"]).sum()
        for name, site in trace.items()
        if _is_a_parameter(site) and site["type"] == "sample" and not isinstance(site["fn"], ImproperUniform)
    }


def _is_a_parameter(site: dict[str, Any]) -> bool:
    return site["type"] == "deterministic" or (site["type"] == "sample" and not isinstance(site["fn"], Unit))


@jit_and_keep(static=2)
def prior_draws(model: Callable[[Any], None], draws: int, seed: int, data: Any) -> dict[str, Array]:
    """Of every site. Unlike `Predictive`, it simulates no scores, and is compiled once for any data."""

    def one(key: Array) -> dict[str, Array]:
        with validation_enabled(False):
            return values_in(handlers.trace(handlers.seed(model, key)).get_trace(data))

    return jax.vmap(one)(jax.random.split(jax.random.key(seed), draws))


@partial(jax.jit, static_argnums=0)  # so that the model is traced once for the optimiser and both samplers
def _potential(target: Target, position: Array, data: Any) -> Array:
    with validation_enabled(False):
        return potential_energy(target.model, (data,), {}, target.unflatten(position))
