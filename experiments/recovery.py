"""Table 3.8 and Tables 9.9 to 9.14: do the posteriors find the θ and σ that made the scores?"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import squareform

from experiments.shared import means, panels, scored_objects
from kbf_jax import ConvergenceError, InputError, Priors, Sampler, diagnose
from kbf_jax.core import published
from kbf_jax.core.design import Design, Parameters, simulate
from kbf_jax.kernels.external import Precomputed
from kbf_jax.methods.multiclass.fit import ClassFit
from kbf_jax.methods.population import Population
from kbf_jax.runner.outcome import Outcome
from kbf_jax.settings import settings_from
from kbf_jax.validation.interface import Pairs
from models import original_samplers


def two_classes(
    seed: int,
    repetition: int,
    origin: str,
    controls: int,
    mean: list[float],
    variance: list[float],
    variance_between: float,
    error_share: float,
    sampler: dict[str, Any] | None = None,
) -> Outcome:
    """Table 3.8.

    Args:
        origin: `objects` multiplies pairs of normal objects (3.3, 3.5); `scores` draws from the model (3.8).
        mean, variance: of the objects of each class. They set θ and σ for both origins.
        variance_between, error_share: σ₁₂² and E, for `scores` only.
    """
    source, mu, var = np.repeat([0, 1], controls), np.array(mean), np.array(variance)
    theta, spread = np.outer(mu, mu), np.outer(mu**2 + var, mu**2 + var) - np.outer(mu, mu) ** 2
    if origin == "objects":
        x = np.random.default_rng(seed).normal(mu[source], np.sqrt(var[source]))
        scores = np.outer(x, x)
    elif origin == "scores":
        spread[0, 1] = spread[1, 0] = variance_between
        parameters = published.multiclass(jnp.asarray(theta), jnp.sqrt(spread), error_share)
        scores = _simulate(seed, Design.of(source, np.arange(2)), parameters)
    else:
        raise InputError(f"The origin must be 'objects' or 'scores', not {origin!r}.")

    settings, upper = settings_from(Sampler, sampler), np.triu_indices(2)
    fit = ClassFit(scored_objects(scores, source), Precomputed(), Priors())
    posteriors = {
        "NUTS": _unless_it_fails(lambda: fit.posterior(settings, seed)),
        "original": original_samplers.sample_classes(scores, source, **_same_length(settings), seed=seed),
    }
    truth = {"theta": theta[upper], "sigma": np.sqrt(spread[upper])}
    return _outcome(posteriors, truth, ["11", "12", "22"], scores, source[:, None] + source, repetition)


def population(
    seed: int,
    repetition: int,
    sources: int,
    controls: int,
    theta: list[float],
    sigma: list[float],
    shares: list[float],
    sampler: dict[str, Any] | None = None,
) -> Outcome:
    """Tables 9.9 to 9.14, on scores drawn from (9.8).

    Args:
        theta, sigma: for the comparisons kk, kP, PP and PP'.
        shares: 2A, 2B, 4D and E, which sum to 1.
    """
    if not np.isclose(sum(shares), 1):
        raise InputError(f"The shares must sum to 1, not {sum(shares):g}.")
    source = np.repeat(np.arange(sources + 1), controls)
    design, known = Design.of(source, np.arange(sources + 1) == 0), source == 0
    variances = np.divide(shares, [2, 2, 4, 1])
    parameters = published.population(*map(jnp.asarray, (design.role == 1, theta, sigma, variances)))
    scores = _simulate(seed, design, parameters)

    objects, settings = scored_objects(scores, source), settings_from(Sampler, sampler)
    fit = Population(Precomputed()).fit(objects.take(~known), objects.take(~known))
    # The posterior is given the controls alone, so any object can fill the trace's place.
    pair = Pairs.one(objects.values[known], objects.values[-1:])
    posteriors = {
        "NUTS": _unless_it_fails(lambda: fit.posterior(pair, settings, seed)),
        "original": original_samplers.sample_population(
            scores, source, 0, **_same_length(settings), seed=seed
        ),
    }
    comparison = 2 * ~(known[:, None] | known) + (source[:, None] != source)
    truth = {"theta": np.array(theta), "sigma": np.array(sigma)}
    return _outcome(posteriors, truth, Population.comparisons, scores, comparison, repetition)


def _simulate(seed: int, design: Design, parameters: Parameters) -> np.ndarray:
    # The samplers get the same seed, so the data take a stream of their own.
    key = jax.random.key(np.random.default_rng(seed).integers(2**31))
    return squareform(np.asarray(simulate(key, design, parameters)))


def _same_length(sampler: Sampler) -> dict[str, Any]:
    return {"chains": sampler.chains, "warmup": sampler.warmup, "draws": sampler.draws}


def _unless_it_fails(sample: Callable[[], xr.DataTree]) -> xr.DataTree | None:
    try:
        return sample()
    except ConvergenceError:
        return None


def _outcome(
    posteriors: dict[str, xr.DataTree | None],
    truth: dict[str, np.ndarray],
    names: Sequence[str],
    scores: np.ndarray,
    comparison: np.ndarray,
    repetition: int,
) -> Outcome:
    """A row for each sampler and parameter. A sampler that gave no posterior has covered nothing.

    Args:
        comparison: each score's type, as a position in `names`.
    """
    traces = {sampler: tree for sampler, tree in posteriors.items() if tree is not None}
    upper, rows = np.triu_indices(len(scores), 1), []
    observed = pd.Series(scores[upper]).groupby(comparison[upper]).agg(theta="mean", sigma="std")
    for sampler, tree in posteriors.items():
        # NUTS returns only a posterior that has passed these checks. Stuck chains have an infinite R-hat.
        with np.errstate(divide="ignore", invalid="ignore"):
            failed = tree is None or (sampler != "NUTS" and bool(diagnose(tree).problems))
        retried = tree is not None and tree["posterior"].attrs.get("attempts", 1) > 1
        for kind, values in truth.items():
            for i, (name, true) in enumerate(zip(names, values, strict=True)):
                row = {"method": sampler, "kind": kind, "comparison": name, "truth": true}
                row |= {"sample": observed[kind][i], "failed": failed, "retried": retried}
                rows.append(
                    row | ({"covered": False} if tree is None else _estimates(_draws(tree, kind, i), true))
                )
    return Outcome(rows, {"posteriors": _posteriors(traces, truth, names)} if repetition == 1 else {}, traces)


def _draws(tree: xr.DataTree, kind: str, position: int) -> np.ndarray:
    return tree["posterior"][kind].to_numpy()[..., position].ravel()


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


def _posteriors(traces: dict[str, xr.DataTree], truth: dict[str, np.ndarray], names: Sequence[str]) -> Figure:
    """Figures 9.7 to 9.12, for one data set."""
    figure, axes = panels(len(truth), len(names), 2.0, 1.6)
    for row, (kind, values) in zip(axes, truth.items(), strict=True):
        for i, ax in enumerate(row):
            for sampler, tree in traces.items():
                ax.plot(*_density(_draws(tree, kind, i)), label=sampler)
            ax.axvline(values[i], color="black", linewidth=0.8, label="truth")
            ax.set(xlabel=f"{'θ' if kind == 'theta' else 'σ'} {names[i]}", yticks=[])
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def summarise(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Coverage of the 90% intervals and failed checks, over all the numbers of controls."""
    design = ["sources" if "sources" in results else "origin", "method"]
    # Every data set is an independent repetition, whatever its grid point.
    fits = results.assign(repetition=results["seed"])
    fits["width_over_truth"] = (fits["high"] - fits["low"]) / fits["truth"]
    return {
        "coverage": means(fits, [*design, "kind"], ["covered", "mean_over_truth", "width_over_truth"]),
        "coverage_by_parameter": means(fits, ["method", "kind", "comparison"], ["covered"]),
        "checks": fits.drop_duplicates(["seed", "method"])
        .groupby(design)
        .agg(fits=("failed", "size"), failed=("failed", "sum"), retried=("retried", "sum")),
    }
