"""The score models' numerical checks on real data: `python -m experiments.checks`.

For each data set, it holds out some of the population's sources and samples their specific-source posteriors, as they
are and with one object swapped for another source's. For two, it also sets the population model's raw factor beside
that from bridge sampling.
"""

import argparse

import numpy as np
import pandas as pd

from experiments.accuracy import data_sets, tables
from kbf_jax import Sampler, diagnose, use_device
from kbf_jax.batching import select
from kbf_jax.methods.population import Population, population_model
from kbf_jax.methods.score_model import propositions
from kbf_jax.methods.specific_source import SpecificSource
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs
from models.marginal import bridge_sample

HELD_OUT = 16  # sources, or a quarter of the population if that is fewer
BRIDGED = ("paint-ftir", "glass-nfi")


def posteriors(whole: Objects) -> dict[str, float]:
    held = np.random.default_rng(0).permutation(len(whole.sizes))[: min(HELD_OUT, len(whole.sizes) // 4)]
    population, sets = whole.without(held), [whole.values[whole.rows[source]] for source in held]
    faulty = [np.vstack([own[:-1], other[:1]]) for own, other in zip(sets, sets[1:] + sets[:1], strict=True)]
    pairs = [Pairs.one(known, known[:1]) for known in sets + faulty]
    names = [f"{kind} {source}" for kind in ("sound", "faulty") for source in held]
    fit = SpecificSource().fit(population, population)
    tree = fit.posteriors(pairs, names, Sampler(), seed=0)

    upper = np.triu_indices(len(population), 1)
    scores, within = (
        fit.scored.scorer(population.values)[upper],
        np.equal(*population.source[np.array(upper)]),
    )
    sigma, checks = tree["posterior"]["sigma"].mean(["chain", "draw", "known"]), diagnose(tree).fit
    assert checks is not None
    flagged = checks["misfit"].groupby("known").any()[names].to_numpy()
    tied = fit.under(Population(fit.method.kernel))
    return {
        "σ[PP] / spread": sigma.sel(comparison="PP").item() / scores[within].std(),
        "σ[PP'] / spread": sigma.sel(comparison="PP'").item() / scores[~within].std(),
        "held out": len(held),
        "flagged": flagged[: len(held)].sum(),
        "flagged with a foreign object": flagged[len(held) :].sum(),
        "needed NUTS": (tree["sample_stats"]["algorithm"] == "NUTS").sum().item(),
        "log10 ahead of (9.8)": fit.log10_marginal(pairs[0], 0)[0] - tied.log10_marginal(pairs[0], 0)[0],
    }


def raw_factor(population: Objects, pair: Pairs) -> dict[str, float]:
    fit = Population().fit(population, population)
    raw, (data, mode) = fit.raw(pair, seed=0), fit.modes(pair, propositions(*pair.sizes))
    # The chains start well away from the optimiser's answer, so that they can find another mode.
    starts = map(Population.target.unflatten, mode.position + 1)
    same, different = (
        bridge_sample(population_model, select(data, i), start) for i, start in enumerate(starts)
    )
    return {
        "raw": raw.log10_bf[0],
        "error": raw.error[0],
        "raw - bridge": raw.log10_bf[0] - (same - different) / np.log(10),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=data_sets())
    names, rows = parser.parse_args().data, {}
    with use_device("cpu"):
        table = pd.DataFrame({name: posteriors(tables(name)[0]) for name in names}).T
        print(table.round(2).to_string(), table.iloc[:, 2:6].sum().to_string(), sep="\n", flush=True)
        for name in sorted(set(BRIDGED) & set(names)):
            population, known, trace = tables(name)
            for r in (10, len(population.sizes)):
                for case, t in (("same", 0), ("different", 1)):
                    pair = Pairs.one(known.values[known.rows[0]], trace.values[trace.rows[t]])
                    rows[name, r, case] = raw_factor(population.take(population.source < r), pair)
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
