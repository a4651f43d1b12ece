"""Table 3.8 and Tables 9.9 to 9.14: do the posteriors find the θ and σ that made the scores?"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import squareform

from experiments.shared import means, panels, scored_objects
from kbf_jax import InputError, Sampler, diagnose
from kbf_jax.batching import as_batch, stacked
from kbf_jax.core import published
from kbf_jax.core.design import Design, Parameters, simulate
from kbf_jax.inference.chains import Batch
from kbf_jax.inference.laplace import find_modes
from kbf_jax.inference.sampling import Draws, sample_each
from kbf_jax.kernels.external import Precomputed
from kbf_jax.methods.multiclass import model as multiclass
from kbf_jax.methods.population import Population
from kbf_jax.methods.score_model import KnownSets
from kbf_jax.methods.specific_source import SpecificSource
from kbf_jax.runner.outcome import Outcome, together
from kbf_jax.settings import settings_from
from models import original_samplers

EXACT, ORIGINAL = "exact", "original"
_REPETITIONS_OF_THE_ORIGINAL = 20  # its sampler is slow, and takes one data set at a time


class Simulated(NamedTuple):
    """One data set, ready to be sampled."""

    scores: np.ndarray
    units: tuple[float, float]  # the centre and the scale by which they were standardised
    tree: Callable[[Draws], xr.DataTree]
    original: Callable[..., xr.DataTree] | None  # the dissertation's sampler, on these scores


class Truth(NamedTuple):
    values: dict[str, np.ndarray]  # of theta and sigma
    names: Sequence[str]
    comparison: np.ndarray  # each score's type, as a position in `names`


@together
def two_classes(
    seed: list[int],
    repetition: list[int],
    traces: list[bool],
    origin: str,
    controls: int,
    mean: list[float],
    variance: list[float],
    variance_between: float,
    error_share: float,
    sampler: dict[str, Any] | None = None,
) -> list[Outcome]:
    """Table 3.8.

    Args:
        origin: `objects` multiplies pairs of normal objects (3.3, 3.5); `scores` draws from the model (3.8).
        mean, variance: of the objects of each class. They set θ and σ for both origins.
        variance_between, error_share: σ₁₂² and E, for `scores` only.
    """
    if origin not in ("objects", "scores"):
        raise InputError(f"The origin must be 'objects' or 'scores', not {origin!r}.")
    source, mu, var = np.repeat([0, 1], controls), np.array(mean), np.array(variance)
    theta, spread = np.outer(mu, mu), np.outer(mu**2 + var, mu**2 + var) - np.outer(mu, mu) ** 2
    if origin == "scores":
        spread[0, 1] = spread[1, 0] = variance_between
    parameters = published.multiclass(jnp.asarray(theta), jnp.sqrt(spread), error_share)

    data_sets, data = [], []
    for own in seed:
        x = np.random.default_rng(own).normal(mu[source], np.sqrt(var[source]))
        scores = (
            np.outer(x, x) if origin == "objects" else _simulate(own, Design.of(source, [0, 1]), parameters)
        )
        distinct = squareform(scores, checks=False)
        units = distinct.mean(), distinct.std()
        data.append(multiclass.ClassData.of((scores - units[0]) / units[1], source))
        tree = partial(multiclass.class_tree, data[-1], names=["1", "2"], units=units, seed=own)
        data_sets.append(
            Simulated(scores, units, tree, partial(original_samplers.sample_classes, scores, source))
        )

    target = multiclass.whitened_target(2)
    starts = np.array([multiclass.whitened_start(np.zeros(()), own.pooled**-0.5) for own in data])
    mode = find_modes(target, as_batch(data), starts)
    batch = Batch(as_batch(data), mode.position, mode.root, np.array(seed), np.zeros(len(seed), int))
    upper = np.triu_indices(2)
    truth = Truth(
        {"theta": theta[upper], "sigma": np.sqrt(spread[upper])}, ["11", "12", "22"], source[:, None] + source
    )
    settings = _settings(sampler)
    draws = sample_each(target, multiclass.RECORDED, batch, settings)
    return list(map(partial(_outcome, truth, settings), data_sets, draws, seed, repetition, traces))


@together
def population(
    seed: list[int],
    repetition: list[int],
    traces: list[bool],
    sources: int,
    controls: int,
    theta: list[float],
    sigma: list[float],
    shares: list[float],
    kappa: float | None = None,
    within_share: float | None = None,
    sampler: dict[str, Any] | None = None,
) -> list[Outcome]:
    """Tables 9.9 to 9.14, on scores drawn from (9.8); or, with `kappa`, from the specific-source model.

    Args:
        theta, sigma: for the comparisons kk, kP, PP and PP'.
        shares: 2A, 2B, 4D and E, which sum to 1; or 2A, 2B, 4D, G and E.
    """
    if not np.isclose(sum(shares), 1):
        raise InputError(f"The shares must sum to 1, not {sum(shares):g}.")
    source = np.repeat(np.arange(sources + 1), controls)
    design, known = Design.of(source, np.arange(sources + 1) == 0), source == 0
    method, putative = (Population if kappa is None else SpecificSource)(Precomputed()), design.role == 1
    truths = jnp.array(theta), jnp.array(sigma)
    if kappa is None:
        parameters = published.population(putative, *truths, jnp.array(shares) / np.array([2, 2, 4, 1]))
    elif within_share is None:
        raise InputError("With kappa, give within_share too.")
    else:
        variance = jnp.array(shares) / np.array([2, 2, 4, 1, 1])
        parameters = published.specific_source(putative, *truths, variance, kappa, within_share)

    data_sets, batches = [], []
    for own in seed:
        scores = _simulate(own, design, parameters)
        objects = scored_objects(scores, source)
        fit = method.fit(objects.take(~known), objects.take(~known))
        known_set = KnownSets(fit, [objects.values[known]])
        batches.append(known_set.to_sample(own))
        original = partial(original_samplers.sample_population, scores, source, 0) if kappa is None else None
        units = fit.scored.centre, fit.scored.scale
        data_sets.append(Simulated(scores, units, partial(_tree_of, known_set, batches[-1]), original))

    comparison = 2 * ~(known[:, None] | known) + (source[:, None] != source)
    truth = Truth({"theta": np.array(theta), "sigma": np.array(sigma)}, method.comparisons, comparison)
    settings = _settings(sampler)
    draws = sample_each(method.target, method.recorded, stacked(batches), settings)
    return list(map(partial(_outcome, truth, settings), data_sets, draws, seed, repetition, traces))


def _tree_of(known_set: KnownSets, batch: Batch, draws: Draws) -> xr.DataTree:
    return known_set.tree(batch, [draws])


def _settings(sampler: dict[str, Any] | None) -> Sampler:
    """A repetition's result must not depend on whether it is alone in its call."""
    return settings_from(Sampler, {"algorithm": "hmc"} | (sampler or {}))


def _simulate(seed: int, design: Design, parameters: Parameters) -> np.ndarray:
    # The samplers get the same seed, so the data take a stream of their own.
    key = jax.random.key(np.random.default_rng(seed).integers(2**31))
    return squareform(np.asarray(simulate(key, design, parameters)))


def _outcome(
    truth: Truth, sampler: Sampler, simulated: Simulated, draws: Draws, seed: int, repetition: int, keep: bool
) -> Outcome:
    """A row for each sampler and parameter. Draws of ours that failed their checks have covered nothing."""
    (centre, scale), trees = simulated.units, {}
    posteriors = {
        EXACT: {"theta": centre + scale * draws.sites["theta"], "sigma": scale * draws.sites["sigma"]}
    }
    checks = {EXACT: {"failed": bool(draws.problems), "retried": draws.attempts > 1}}
    if keep:
        trees[EXACT] = simulated.tree(draws)
    if simulated.original and repetition <= _REPETITIONS_OF_THE_ORIGINAL:
        tree = simulated.original(
            chains=sampler.chains, warmup=sampler.warmup, draws=sampler.draws, seed=seed
        )
        posteriors[ORIGINAL] = {kind: tree["posterior"][kind].to_numpy() for kind in truth.values}
        checks[ORIGINAL], trees[ORIGINAL] = {"failed": bool(diagnose(tree).problems), "retried": False}, tree

    scores, kinds = (squareform(x, checks=False) for x in (simulated.scores, truth.comparison))
    rows = []
    for method, posterior in posteriors.items():
        for kind, statistic in (("theta", np.mean), ("sigma", partial(np.std, ddof=1))):
            for i, (name, true) in enumerate(zip(truth.names, truth.values[kind], strict=True)):
                row = {"method": method, "kind": kind, "comparison": name, "truth": true}
                row |= {"sample": statistic(scores[kinds == i]), **checks[method]}  # type: ignore[operator]
                usable = method == ORIGINAL or not draws.problems
                rows.append(
                    row
                    | (_estimates(posterior[kind][..., i].ravel(), true) if usable else {"covered": False})
                )
    return Outcome(rows, {"posteriors": _posteriors(posteriors, truth)} if repetition == 1 else {}, trees)


def _density(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A smoothed histogram: its bins' centres and heights."""
    height, edges = np.histogram(draws, 100, tuple(np.quantile(draws, [0.002, 0.995])), density=True)
    return (edges[1:] + edges[:-1]) / 2, gaussian_filter1d(height, 3)


def _estimates(draws: np.ndarray, true: float) -> dict[str, Any]:
    (low, median, high), (x, density) = np.quantile(draws, [0.05, 0.5, 0.95]), _density(draws)
    return {
        "posterior_mean": draws.mean(),
        "posterior_median": median,
        "posterior_mode": x[density.argmax()],
        "mean_square": np.mean(draws**2),
        "mean_over_truth": draws.mean() / true,
        "low": low,
        "high": high,
        "covered": low <= true <= high,
    }


def _posteriors(posteriors: dict[str, dict[str, np.ndarray]], truth: Truth) -> Figure:
    """Figures 9.7 to 9.12, for one data set."""
    names = truth.names
    figure, axes = panels(len(truth.values), len(names), 2.0, 1.6)
    for row, (kind, values) in zip(axes, truth.values.items(), strict=True):
        for i, ax in enumerate(row):
            for sampler, posterior in posteriors.items():
                ax.plot(*_density(posterior[kind][..., i].ravel()), label=sampler)
            ax.axvline(values[i], color="black", linewidth=0.8, label="truth")
            ax.set(xlabel=f"{'θ' if kind == 'theta' else 'σ'} {names[i]}", yticks=[])
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def summarise(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Coverage of the 90% intervals and failed checks, over all the numbers of controls."""
    design = ["sources" if "sources" in results else "origin", "method"]
    # Every data set is an independent repetition, whatever its grid point.
    fits = results.assign(repetition=results.groupby([design[0], "controls", "repetition"]).ngroup())
    fits["width_over_truth"] = (fits["high"] - fits["low"]) / fits["truth"]
    return {
        "coverage": means(fits, [*design, "kind"], ["covered", "mean_over_truth", "width_over_truth"]),
        "coverage_by_parameter": means(fits, ["method", "kind", "comparison"], ["covered"]),
        "checks": fits.drop_duplicates(["repetition", "method"])
        .groupby(design)
        .agg(fits=("failed", "size"), failed=("failed", "sum"), retried=("retried", "sum")),
    }
