"""Posteriors in ArviZ's layout."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr

from kbf_jax import __version__
from kbf_jax.core.design import Design, Parameters
from kbf_jax.core.leave_one_out import log_likelihood_by_source
from kbf_jax.inference.diagnostics import FORMAT_VERSION, KNOWN, MEAN_SQUARE
from kbf_jax.inference.predictive import STRATA, Layout, Squares, Types, mean_squares, replicated_squares
from kbf_jax.inference.sampling import Draws
from kbf_jax.inference.score_data import SCORES

PRIOR_DRAWS = 1000
DIMENSIONS = {"theta": ["comparison"], "sigma": ["comparison"], "share": ["effect"]}
_PREDICTIVE_CELLS = (
    2**20
)  # draws times pairs of groups, over all the posteriors; beyond that they are thinned
_LEAST_PREDICTIVE_DRAWS = 200
_BY_DRAW = ["chain", "draw"]

Sites = dict[str, np.ndarray]


class BySource(NamedTuple):
    """All the scores, and the sources that are left out of them in turn."""

    matrix: np.ndarray  # (N, N) standardised
    design: Design
    sources: np.ndarray  # (S,)


class Sampled(NamedTuple):
    """A score model's posterior, and the scores that it describes: (score - centre) / scale."""

    draws: Draws
    layout: Layout
    observed: Squares
    by_source: Callable[[], BySource] | None = (
        None  # made when it is needed, so that one matrix is held at a time
    )


class Description(NamedTuple):
    """What all of a run's posteriors share.

    Attributes:
        dims, coords: the further dimensions of each site, and their labels, as ArviZ takes them.
        parameters: gives the general model's parameters for a batch of draws of the sites.
        prior: (draw, ...) draws of the same sites from the prior.
        centre, scale: by which the scores were standardised.
        drawn_anew: sites that the check of fit takes from the prior; see `kbf_jax.methods.specific_source`.
        sorted_dims: those whose labels are put in alphabetical order.
    """

    model: str
    types: Types
    dims: Mapping[str, Sequence[str]]
    coords: Mapping[str, Sequence[Any]]
    parameters: Callable[[Sites], Parameters]
    prior: Sites
    centre: float = 0.0
    scale: float = 1.0
    drawn_anew: tuple[str, ...] = ()
    sorted_dims: tuple[str, ...] = ()

    def in_kernel_units(self, sites: Sites) -> Sites:
        shifts = {"theta": self.centre, "sigma": 0.0}
        return sites | {name: shifts[name] + self.scale * sites[name] for name in shifts if name in sites}


def score_model_tree(
    posteriors: Sequence[Sampled], model: Description, seed: int, known: Sequence[str] = ()
) -> xr.DataTree:
    """The draws in the kernel's units, with every group that ArviZ can use.

    Args:
        known: the names of several posteriors, which then get a dimension. A single posterior has none.
    """
    chains, length = posteriors[0].draws.stats["diverging"].shape
    affordable = max(
        _PREDICTIVE_CELLS // (len(posteriors) * model.types.between.size), _LEAST_PREDICTIVE_DRAWS
    )
    every, rng = ceil(chains * length / affordable), np.random.default_rng(seed)
    prior_parameters = model.parameters({name: values[:affordable] for name, values in model.prior.items()})

    def replicated(own: Sampled, parameters: Parameters, chains: int) -> Sites:
        squares = replicated_squares(own.layout, jax.device_get(parameters), rng)
        values = model.scale**2 * mean_squares(squares, own.layout, model.types)
        return {MEAN_SQUARE: values.reshape(chains, -1, *values.shape[1:])}

    def predicted(own: Sampled) -> Sites:
        thinned = {name: np.concatenate(values[:, ::every]) for name, values in own.draws.sites.items()}
        anew = {name: np.resize(model.prior[name], thinned[name].shape) for name in model.drawn_anew}
        return replicated(own, model.parameters(thinned | anew), chains)

    def observed(own: Sampled) -> Sites:
        return {MEAN_SQUARE: model.scale**2 * mean_squares(own.observed, own.layout, model.types)}

    def group(arrays: Callable[[Sampled], Sites], leading: Sequence[str] = _BY_DRAW) -> xr.Dataset:
        each = [arrays(own) for own in posteriors]
        if len(each) == 1:
            return _dataset(each[0], leading, model)
        stacked = {name: np.stack([own[name] for own in each], len(leading)) for name in each[0]}
        return _dataset(stacked, [*leading, KNOWN], model).assign_coords({KNOWN: list(known)})

    groups = {
        "sample_stats": group(lambda own: own.draws.stats),
        "posterior_predictive": group(predicted).assign_coords(draw=np.arange(0, length, every)),
        "observed_data": group(observed, leading=[]),
        "log_prior": group(lambda own: own.draws.log_prior),
        "prior": _dataset(
            {k: v[None] for k, v in model.in_kernel_units(model.prior).items()}, _BY_DRAW, model
        ),
        "prior_predictive": group(lambda own: replicated(own, prior_parameters, chains=1)),
    }
    if posteriors[0].by_source is not None:
        groups["log_likelihood"] = group(lambda own: {SCORES: _log_likelihood(own, model)})
    if len(posteriors) > 1:
        groups["sample_stats"].coords["algorithm"] = KNOWN, [own.draws.algorithm for own in posteriors]
    hardest = max((own.draws for own in posteriors), key=lambda draws: draws.attempts)
    attrs = {
        "model": model.model,
        "algorithm": " and ".join(sorted({own.draws.algorithm for own in posteriors})),
        "attempts": hardest.attempts,
        "target_accept": hardest.target_accept,
        "seed": seed,
    }
    posterior = group(lambda own: model.in_kernel_units(own.draws.sites))
    return to_tree(posterior[list(model.prior)], attrs, **groups)


def to_tree(posterior: xr.Dataset, attrs: Mapping[str, Any], **groups: xr.Dataset) -> xr.DataTree:
    """ArviZ's groups, marked as this package's."""
    marks = {"inference_library": "numpyro", "kbf_jax_version": __version__, "format_version": FORMAT_VERSION}
    return xr.DataTree.from_dict({"posterior": posterior.assign_attrs({**attrs, **marks}), **groups})


def _dataset(arrays: Sites, leading: Sequence[str], model: Description) -> xr.Dataset:
    """The arrays, with their axes named and labelled."""
    dims = {**model.dims, MEAN_SQUARE: ["stratum", "type"], SCORES: ["source"]}
    coords = {**model.coords, "stratum": STRATA, "type": model.types.names}
    variables = {}
    for name, values in arrays.items():
        further = values.ndim - len(leading)
        own = dims.get(name, [f"{name}_dim_{axis}" for axis in range(further)])
        variables[name] = [*leading, *own[:further]], values
    dataset = xr.Dataset(variables)
    labels = {dim: list(coords.get(str(dim), range(size))) for dim, size in dataset.sizes.items()}
    return dataset.assign_coords(labels).sortby([dim for dim in model.sorted_dims if dim in labels])


def _log_likelihood(own: Sampled, model: Description) -> np.ndarray:
    """(chain, draw, source) in the kernel's units."""
    assert own.by_source is not None
    (matrix, design, sources), shape = own.by_source(), own.draws.stats["diverging"].shape
    parameters = model.parameters({name: np.concatenate(values) for name, values in own.draws.sites.items()})
    size = design.source_size[sources]
    scores = size * (len(matrix) - size) + size * (size - 1) / 2
    standardised = log_likelihood_by_source(matrix, design, sources, parameters)
    return (standardised - scores * np.log(model.scale)).reshape(*shape, -1)
