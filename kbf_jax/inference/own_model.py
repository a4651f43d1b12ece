"""The posterior of a user's own score model, with the groups that the library's posteriors have."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.infer import MCMC

from kbf_jax.core.design import Parameters
from kbf_jax.device import use_device
from kbf_jax.errors import InputError
from kbf_jax.inference.arviz_form import Posterior, for_arviz
from kbf_jax.inference.predictive import Layout, Types, observed_squares
from kbf_jax.inference.sampling import Draws
from kbf_jax.inference.score_data import SCORES, ScoreData
from kbf_jax.inference.target import log_prior_in, prior_draws
from kbf_jax.inference.trees import PRIOR_DRAWS, BySource, Description, Sampled, score_model_tree


def to_arviz(
    mcmc: MCMC,
    data: ScoreData,
    *,
    dims: Mapping[str, Sequence[str]] | None = None,
    coords: Mapping[str, Sequence[Any]] | None = None,
    seed: int = 0,
) -> Posterior:
    """A finished run of NumPyro's MCMC, with its prior, its checks of fit and its log likelihood by source.

    Args:
        mcmc: of a model whose one argument is `data`, and which ends in `observe`.
        data: as `score_data` made it. Its random sources are left out in turn, in the order of their first objects.
        dims, coords: the names of each site's axes, and their labels, as ArviZ takes them.
        seed: for the draws from the prior and the predictive distributions.
    """
    if data.matrix is None or data.design is None:
        raise InputError("to_arviz needs the scores themselves. Make the data with kbf_jax.score_data.")
    model, design, putative = mcmc.sampler.model, data.design, np.asarray(data.putative)
    with use_device():
        sites, stats = jax.device_get((mcmc.get_samples(True), mcmc.get_extra_fields(True)))
        traced = jax.jit(jax.vmap(partial(_traced, model, data)))
        log_prior, _ = jax.device_get(traced({name: np.concatenate(x) for name, x in sites.items()}))
        prior = jax.device_get(prior_draws(lambda _: model(data), PRIOR_DRAWS, seed, None))
        s = jax.device_get(data.statistics)

    log_prior = {name: values.reshape(stats["diverging"].shape) for name, values in log_prior.items()}
    draws = Draws(sites, log_prior, stats, type(mcmc.sampler).__name__, 1, np.nan, [])
    by_source = BySource(data.matrix, design, np.flatnonzero(~putative[design.group]))
    description = Description(
        model=getattr(model, "__name__", "own"),
        types=Types.with_a_known_source(putative)
        if putative.any()
        else Types.within_and_between(len(putative)),
        dims=dims or {},
        coords=coords or {},
        parameters=lambda sites: traced(sites)[1],
        prior={name: values for name, values in prior.items() if name in sites},
    )
    with use_device():
        sampled = Sampled(draws, Layout(s.count, s.size), observed_squares(s), lambda: by_source)
        return for_arviz(score_model_tree([sampled], description, seed))


def _traced(
    model: Callable[[Any], None], data: ScoreData, sites: dict[str, Array]
) -> tuple[dict[str, Array], Parameters]:
    """One draw's log prior by site, and its parameters of the general model."""
    trace = handlers.trace(handlers.substitute(model, sites)).get_trace(data)
    if "parameters" not in trace.get(SCORES, {}).get("infer", {}):
        raise InputError("The model must give the scores their likelihood by `observe(data, parameters)`.")
    return log_prior_in(trace), trace[SCORES]["infer"]["parameters"].checked(len(data.putative))
