"""A score model's posteriors. Each is given the population and one known set, as in (9.31), and never a trace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np
import xarray as xr
from jax import Array

from kbf_jax import progress
from kbf_jax.batching import select
from kbf_jax.core.design import Parameters
from kbf_jax.inference.chains import Batch
from kbf_jax.inference.predictive import Layout, observed_squares
from kbf_jax.inference.prior_scales import PARTS
from kbf_jax.inference.sampler import Sampler
from kbf_jax.inference.sampling import Draws, sample_together
from kbf_jax.inference.target import prior_draws
from kbf_jax.inference.trees import DIMENSIONS, PRIOR_DRAWS, BySource, Description, Sampled, score_model_tree

if TYPE_CHECKING:
    from kbf_jax.methods.score_model import ScoreModelFit

# Beyond either limit a run has no log likelihood by source, which would take far longer than the sampling.
_MOST_POINTWISE = 2**24  # known sets × draws × sources
_MOST_IN_A_MATRIX = 5000  # objects


class KnownSets(NamedTuple):
    """Each known set's (n, p) values, and their names if there are several."""

    fit: ScoreModelFit
    values: Sequence[np.ndarray]
    names: Sequence[str] = ()

    def sample(self, sampler: Sampler, seed: int) -> xr.DataTree:
        method, batch = self.fit.method, self.to_sample(seed)
        return self.tree(batch, sample_together(method.target, method.recorded, batch, sampler, self.names))

    def to_sample(self, seed: int) -> Batch:
        """The posteriors, each whitened at its mode."""
        progress.report("Finding the posterior's mode")
        data, mode = self.fit.modes_given(self.fit.scored.with_known_sets(self.values))
        count = len(self.values)
        return Batch(
            data.without_the_trace(), mode.position, mode.root, np.full(count, seed), np.arange(count)
        )

    def tree(self, batch: Batch, draws: Sequence[Draws]) -> xr.DataTree:
        """Their draws in ArviZ's layout."""
        method, scored, seed = self.fit.method, self.fit.scored, int(batch.seed[0])
        data = select(batch.data, 0)  # the prior is the same for every known set
        prior = jax.device_get(prior_draws(method.target.model, PRIOR_DRAWS, seed, data))
        labels = {"comparison": method.comparisons, "effect": method.effects, "part": PARTS}
        description = Description(
            model=method.name,
            types=method.types(data.putative),
            dims=DIMENSIONS | {"putative_ratio": ["part"]},
            coords=labels | {"source": scored.objects.names},
            parameters=partial(_for_draws, method.parameters, data.putative),
            prior={name: prior[name] for name in method.recorded},
            centre=scored.centre,
            scale=scored.scale,
            drawn_anew=method.drawn_anew,
            sorted_dims=("effect",),
        )
        pointwise = len(draws) * draws[0].stats["diverging"].size * len(scored.group)
        affordable = pointwise <= _MOST_POINTWISE and len(scored.objects) <= _MOST_IN_A_MATRIX
        sampled = []
        for number, (own, known) in enumerate(zip(draws, self.values, strict=True)):
            s = select(batch.data.statistics, number)
            by_source = partial(self._by_source, known) if affordable else None
            sampled.append(Sampled(own, Layout(s.count, s.size), observed_squares(s), by_source))
        tree = score_model_tree(sampled, description, seed, self.names)
        tree["posterior"].attrs["kernel"] = method.kernel_choice or repr(method.kernel)
        return tree

    def _by_source(self, known: np.ndarray) -> BySource:
        scored = self.fit.scored
        return BySource(*scored.matrix_with(known), np.arange(len(scored.group)))


@partial(jax.jit, static_argnums=0)
def _for_draws(parameters: Callable[..., Parameters], putative: Array, sites: dict[str, Array]) -> Parameters:
    return jax.vmap(lambda own: parameters(putative, own).checked(len(putative)))(sites)
