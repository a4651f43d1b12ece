"""The score model as a NumPyro distribution."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.distributions import Distribution, constraints

from kbf_jax.core.design import Design, Parameters, simulate
from kbf_jax.core.likelihood import log_likelihood
from kbf_jax.core.statistics import Statistics, statistics
from kbf_jax.errors import InputError


class ScoreNormal(Distribution):
    """The structured multivariate normal of all pairwise scores, in the order of `design.pairs`.

    `log_prob` takes a pass over the scores. Inside a sampler, take `statistics(scores, design)` once and use
    `numpyro.factor` with `log_prob_from_statistics`, whose cost does not depend on the number of scores.
    """

    support = constraints.real_vector
    pytree_data_fields = ("design", "parameters")

    def __init__(self, design: Design, parameters: Parameters, *, validate_args: bool | None = None) -> None:
        _require_float64(parameters)
        self.design, self.parameters = design, parameters.checked(len(design.size))
        n = len(design.source)
        super().__init__(event_shape=(n * (n - 1) // 2,), validate_args=validate_args)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        keys = jax.random.split(key, math.prod(sample_shape))
        draws = jax.vmap(simulate, (0, None, None))(keys, self.design, self.parameters)
        return draws.reshape(sample_shape + self.event_shape)

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        _require_float64(value)
        if jnp.shape(value)[-1:] != self.event_shape:
            raise InputError(
                f"The design has {self.event_shape[0]} scores, but the value has shape {jnp.shape(value)}."
            )

        def one(scores: Array) -> Array:
            return self.log_prob_from_statistics(statistics(scores, self.design))

        return jnp.vectorize(one, signature="(n)->()")(jnp.asarray(value, float))

    def log_prob_from_statistics(self, sufficient: Statistics) -> Array:
        """The same value as `log_prob`, from the scores' sufficient statistics."""
        _require_float64(sufficient)
        return log_likelihood(sufficient, self.parameters)


def _require_float64(arrays: Any) -> None:
    """Of a pytree of arrays, and of JAX's own setting."""
    dtypes = {jnp.result_type(leaf) for leaf in [0.0, *jax.tree.leaves(arrays)]}
    if any(jnp.issubdtype(dtype, jnp.floating) and dtype != jnp.float64 for dtype in dtypes):
        raise InputError(
            "The score model needs float64: in float32 its sums of squares cancel to noise. Call "
            "numpyro.enable_x64() first, or work inside `with kbf_jax.use_device():`, and pass float64 arrays."
        )
