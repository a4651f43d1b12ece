"""The fast paths beside their baselines. Each job returns its figures by name."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from experiments.accuracy import tables
from experiments.benchmark.measure import seconds
from kbf_jax import Priors, Sampler, ScoreNormal, diagnose
from kbf_jax.batching import select
from kbf_jax.core import published
from kbf_jax.core.design import Design
from kbf_jax.core.likelihood import log_likelihood
from kbf_jax.kernels import LogDistance, Precomputed, Spectral
from kbf_jax.methods.multiclass.fit import ClassFit
from kbf_jax.methods.mvkd import KernelDensity
from kbf_jax.methods.population import Population
from kbf_jax.methods.specific_source import SpecificSource
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs
from models import dense, original_samplers
from models.spectral import spectral_score

_THETA, _SIGMA, _VARIANCE = (
    np.array([10.9, 16.5, 13, 9.7]),
    np.array([2.6, 3.4, 2.8, 4.4]),
    np.array([0.1, 0.15, 0.05, 0.3]),
)


def gradient() -> dict[str, float]:
    """One gradient of the population model's likelihood, with six objects a source."""

    def fast(r: int) -> float:
        population, pair = simulated(r, 6, 10), Pairs.one(*np.random.default_rng(1).normal(size=(2, 6, 10)))
        scored = Population(LogDistance()).fit(population, population).scored
        statistics = select(scored.with_cases(pair, np.repeat([[0, -1]], 6, axis=1), scored.panel(None)), 0)
        putative = jnp.array([False, True, False])
        slope = jax.grad(lambda p, s: log_likelihood(s, published.population(putative, *p)))

        @jax.jit
        def many(start: Any, s: Any) -> Any:  # in a loop, as inside NUTS; each step needs the last
            def step(_: int, p: Any) -> Any:
                return jax.tree.map(lambda x, g: x + 1e-30 * g, p, slope(p, s))

            return jax.lax.fori_loop(0, 20_000, step, start)

        return (
            seconds(lambda: jax.block_until_ready(many((_THETA, _SIGMA, _VARIANCE), statistics)), 6) / 20_000
        )

    small, large = fast(10), fast(1000)
    slow = _dense_gradient(dense.population(np.repeat(np.arange(11), 6)))
    return {"µs, r = 10": small * 1e6, "dense / ours": slow / small, "r = 1,000 / r = 10": large / small}


def draws_population() -> dict[str, float]:
    """Effective draws a second at r = 10, n0 = 6, on scores simulated from the model."""
    source, rows = np.repeat(np.arange(11), 6), np.arange(66)[:, None]
    design = Design.of(source, np.arange(11) == 0)
    scores = _matrix(
        ScoreNormal(
            design, published.population(design.role == 1, *map(jnp.array, (_THETA, _SIGMA, _VARIANCE)))
        )
    )
    population = Objects(rows[6:], source[6:].astype(str), scores=scores)
    fit = Population(Precomputed()).fit(population, population)
    return _draws(
        lambda: fit.posterior(Pairs.one(rows[:6], rows[:1]), Sampler(), 0),
        lambda: original_samplers.sample_population(scores, source, 0, draws=5000),
        dense.population(source),
    )


def many_posteriors() -> dict[str, float]:
    """Effective draws a second for all of glass-nfi's known sets in one call, and for one NUTS fit at a time.

    Both are once compiled, and include the modes, the checks of convergence and of fit, and the saving.
    """
    population, known, trace = tables("glass-nfi")
    pairs = [Pairs.one(known.values[rows], trace.values[:1]) for rows in known.rows]
    figures: dict[str, float] = {}
    for method in (Population(), SpecificSource()):
        fit = method.fit(population, population)
        fit.posteriors(pairs, known.names, Sampler(), 0), fit.posterior(pairs[0], Sampler(), 0)
        together, took = _effective_draws(partial(fit.posteriors, pairs, known.names, Sampler(), 0))
        singly = np.sum(
            [_effective_draws(partial(fit.posterior, pair, Sampler(), 0)) for pair in pairs[:8]], 0
        )
        figures |= {
            f"{method.name}, seconds": took,
            f"{method.name}, effective draws a second": together / took,
            f"{method.name}, together / one at a time": together / took / (singly[0] / singly[1]),
        }
    return figures


def _effective_draws(sample: Callable[[], xr.DataTree]) -> tuple[float, float]:
    """The sum over the posteriors of the worst parameter's bulk ESS, and the seconds taken."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        tree = sample()
        tree.to_netcdf(Path(folder) / "posterior.nc", engine="h5netcdf")
        took = time.perf_counter() - start
    each = [tree.isel(known=i) for i in range(tree["posterior"].sizes.get("known", 0))] or [tree]
    return sum(diagnose(own).summary["ess_bulk"].min() for own in each), took


def draws_classes() -> dict[str, float]:
    """The same for five classes of ten."""
    source = np.repeat(np.arange(5), 10)
    parameters = published.multiclass(2 * jnp.eye(5), 1 + jnp.eye(5) / 2, 0.4)
    scores = _matrix(ScoreNormal(Design.of(source, np.arange(5)), parameters))
    fit = ClassFit(
        Objects(np.arange(50)[:, None], source.astype(str), scores=scores), Precomputed(), Priors()
    )
    return _draws(
        lambda: fit.posterior(Sampler(), 0),
        lambda: original_samplers.sample_classes(scores, source, draws=5000),
        dense.multiclass(source),
    )


def mvkd() -> dict[str, float]:
    """All of glass-nfi's ratios, the fit included. lir is timed on a twentieth of them, if it is installed."""
    population, known, trace = tables("glass-nfi")
    pairs = _grid(known, trace)
    figures = {
        "pairs": len(pairs.first),
        "seconds": seconds(lambda: KernelDensity.of(population).log_ratios(pairs), 3),
    }
    if find_spec("lir"):
        from lir.lrsystems.two_level import TwoLevelModelNormalKDE

        model = TwoLevelModelNormalKDE().fit_on_unpaired_instances(population.values, population.source)
        first, second = (
            pairs.values[sets][index[::20]]
            for sets, index in ((pairs.known, pairs.first), (pairs.trace, pairs.second))
        )
        figures["lir / ours"] = 20 * seconds(lambda: model.transform(second, first)) / figures["seconds"]
    return figures


def spectral() -> dict[str, float]:
    """All pairs of paint-ftir's spectra, beside a NumPy loop timed on 2,000 pairs."""
    population, known, trace = tables("paint-ftir")
    spectra = np.vstack([population.values, known.values, trace.values])
    pairs, ours = len(spectra) * (len(spectra) - 1) / 2, seconds(lambda: Spectral().fit(population)(spectra))
    x, dropped = np.split(Spectral().fit(population).prepare(spectra[:1001]), 2, axis=1)
    loop = seconds(
        lambda: [
            spectral_score(x[u], x[v], dropped[u], dropped[v])
            for u in (0, 1)
            for v in range(1, 1001)
            if u != v
        ]
    )
    return {"pairs": pairs, "seconds": ours, "loop / ours": loop / 1999 * pairs / ours}


def factors() -> dict[str, float]:
    """Population-model factors a second on glass-nfi, once compiled."""
    population, known, trace = tables("glass-nfi", 50)
    fit, pairs = Population().fit(population, population), _grid(known, trace)
    batched, raw = (
        len(pairs.first) / seconds(work, 3)
        for work in (lambda: fit.evidence(pairs), lambda: fit.raw(pairs, 0))
    )
    singly = 20 / seconds(lambda: [fit.evidence(pairs.only(i)) for i in range(20)], 2)
    return {
        "for calibration": batched,
        "raw, with importance sampling": raw,
        "batched / one at a time": batched / singly,
    }


JOBS = [
    job.__name__
    for job in (gradient, draws_population, many_posteriors, draws_classes, mvkd, spectral, factors)
]


def simulated(r: int, n: int, p: int) -> Objects:
    rng = np.random.default_rng(r)
    return Objects(
        np.repeat(rng.normal(size=(r, p)), n, axis=0) + rng.normal(size=(r * n, p)),
        np.repeat(np.arange(r), n).astype(str),
    )


def _matrix(model: ScoreNormal) -> np.ndarray:
    upper = np.zeros((len(model.design.source),) * 2)
    upper[model.design.pairs] = model.sample(jax.random.key(0))
    return upper + upper.T


def _grid(known: Objects, trace: Objects) -> Pairs:
    return Pairs.grid(known.values[np.array(known.rows)], trace.values[np.array(trace.rows)])


def _dense_gradient(structure: dense.Structure) -> float:
    types, scores = (
        structure.comparison.max() + 1,
        np.random.default_rng(0).normal(size=len(structure.comparison)),
    )
    slope = jax.jit(jax.grad(lambda p, s: dense.score_distribution(s, *p).log_prob(scores)))
    arguments = (
        (np.zeros(types), np.ones(types), np.full(len(structure.products), 0.1)),
        jax.device_put(structure),
    )
    return seconds(lambda: jax.block_until_ready(slope(*arguments)), 3)


def _draws(
    ours: Callable[[], xr.DataTree], original: Callable[[], xr.DataTree], structure: dense.Structure
) -> dict[str, float]:
    """By the worst parameter's bulk ESS. Dense NUTS is projected: our number of gradients at its cost for one."""
    tree, took = ours(), seconds(ours, 3)
    rate, original_rate = (
        diagnose(t).summary["ess_bulk"].min() / s for t, s in ((tree, took), (original(), seconds(original)))
    )
    gradients = float(tree["sample_stats"]["n_steps"].sum()) * (1 + Sampler.warmup / Sampler.draws)
    return {
        "seconds for four chains": took,
        "effective draws a second": rate,
        "ours / dense NUTS": gradients * _dense_gradient(structure) / took,
        "ours / original sampler": rate / original_rate,
    }
