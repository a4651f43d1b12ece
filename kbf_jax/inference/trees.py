"""Posteriors in ArviZ's layout."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr

from kbf_jax import __version__
from kbf_jax.core.design import Parameters
from kbf_jax.inference.diagnostics import FORMAT_VERSION, KNOWN, MEAN_SQUARE
from kbf_jax.inference.predictive import STRATA, Layout, Squares, Types, mean_squares, replicated_squares
from kbf_jax.inference.sampling import Draws

_PREDICTIVE_CELLS = (
    2**20
)  # draws times pairs of groups, over all the posteriors; beyond that they are thinned
_LEAST_PREDICTIVE_DRAWS = 200
_DIMENSIONS = {"theta": ["comparison"], "sigma": ["comparison"], "share": ["effect"]}
_BY_STRATUM = ["stratum", "type"]


class Sampled(NamedTuple):
    """A score model's posterior, and the scores that it describes: (score - centre) / scale."""

    draws: Draws
    layout: Layout
    observed: Squares
    centre: float
    scale: float


class Labels(NamedTuple):
    """What a score model calls things."""

    model: str
    comparisons: Sequence[str]
    effects: Sequence[str]
    types: Types


def score_model_tree(
    posteriors: Sequence[Sampled],
    labels: Labels,
    parameters: Callable[[dict[str, np.ndarray]], Parameters],
    seed: int,
    known: Sequence[str] = (),
) -> xr.DataTree:
    """The draws in the kernel's units, the sampler's statistics, and the check of fit.

    Args:
        parameters: gives the general model's parameters for a batch of draws of the sites.
        known: the names of several posteriors, which then get a dimension. A single posterior has none.
    """
    chains, length = posteriors[0].draws.stats["diverging"].shape
    affordable = _PREDICTIVE_CELLS // (len(posteriors) * labels.types.between.size)
    every = ceil(chains * length / max(affordable, _LEAST_PREDICTIVE_DRAWS))
    rng = np.random.default_rng(seed)

    def in_kernel_units(own: Sampled) -> dict[str, np.ndarray]:
        sites = own.draws.sites
        return sites | {"theta": own.centre + own.scale * sites["theta"], "sigma": own.scale * sites["sigma"]}

    def replicated(own: Sampled) -> dict[str, np.ndarray]:
        thinned = {name: np.concatenate(values[:, ::every]) for name, values in own.draws.sites.items()}
        squares = replicated_squares(own.layout, jax.device_get(parameters(thinned)), rng)
        values = own.scale**2 * mean_squares(squares, own.layout, labels.types)
        return {MEAN_SQUARE: values.reshape(chains, -1, *values.shape[1:])}

    def observed(own: Sampled) -> dict[str, np.ndarray]:
        return {MEAN_SQUARE: own.scale**2 * mean_squares(own.observed, own.layout, labels.types)}

    def group(
        arrays: Callable[[Sampled], dict[str, np.ndarray]], leading: list[str], **coordinates: Any
    ) -> xr.Dataset:
        each, further = [arrays(own) for own in posteriors], _DIMENSIONS | {MEAN_SQUARE: _BY_STRATUM}
        variables = {
            name: (
                [*leading, KNOWN, *further.get(name, [])],
                np.stack([own[name] for own in each], len(leading)),
            )
            for name in each[0]
        }
        dataset = xr.Dataset(variables, coordinates)
        return dataset.assign_coords({KNOWN: list(known)}) if len(posteriors) > 1 else dataset.squeeze(KNOWN)

    index = {"chain": np.arange(chains), "draw": np.arange(length)}
    strata = {"stratum": list(STRATA), "type": list(labels.types.names)}
    names = {"comparison": list(labels.comparisons), "effect": list(labels.effects)}
    posterior = group(in_kernel_units, list(index), **index, **names)
    stats = group(lambda own: own.draws.stats, list(index), **index)
    if len(posteriors) > 1:
        stats = stats.assign_coords(algorithm=(KNOWN, [own.draws.algorithm for own in posteriors]))
    hardest = max((own.draws for own in posteriors), key=lambda draws: draws.attempts)
    attrs = {
        "model": labels.model,
        "algorithm": " and ".join(sorted({own.draws.algorithm for own in posteriors})),
        "attempts": hardest.attempts,
        "target_accept": hardest.target_accept,
        "seed": seed,
    }
    return to_tree(
        posterior[[*_DIMENSIONS, *sorted(set(posterior) - set(_DIMENSIONS))]].sortby("effect"),  # type: ignore[type-var]
        attrs,
        sample_stats=stats,
        posterior_predictive=group(
            replicated, list(index), **index | {"draw": index["draw"][::every]}, **strata
        ),
        observed_data=group(observed, [], **strata),
    )


def to_tree(posterior: xr.Dataset, attrs: Mapping[str, Any], **groups: xr.Dataset) -> xr.DataTree:
    """ArviZ's groups, marked as this package's."""
    marks = {"inference_library": "numpyro", "kbf_jax_version": __version__, "format_version": FORMAT_VERSION}
    return xr.DataTree.from_dict({"posterior": posterior.assign_attrs({**attrs, **marks}), **groups})
