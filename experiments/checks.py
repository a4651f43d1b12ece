"""The score models' numerical checks on real data: `python -m experiments.checks`.

For each data set, it samples the specific-source posteriors of the first known sets, and sets their σ beside the
scores' spread. For two, it also sets the population model's raw factor beside that from bridge sampling.
"""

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

KNOWN_SETS = 16
BRIDGED = ("paint-ftir", "glass-nfi")


def posteriors(name: str) -> dict[str, float]:
    population, known, trace = tables(name, KNOWN_SETS)
    fit, tied = (method.fit(population, population) for method in (SpecificSource(), Population()))
    pairs = [Pairs.one(known.values[rows], trace.values[:1]) for rows in known.rows]
    tree = fit.posteriors(pairs, known.names, Sampler(), seed=0)

    upper = np.triu_indices(len(population), 1)
    scores, within = (
        fit.scored.scorer(population.values)[upper],
        np.equal(*population.source[np.array(upper)]),
    )
    sigma, misfit = tree["posterior"]["sigma"].mean(["chain", "draw", "known"]), diagnose(tree).fit
    assert misfit is not None
    of_known = misfit.index.get_level_values("type").str.contains("k")
    return {
        "σ[PP] / spread": sigma.sel(comparison="PP").item() / scores[within].std(),
        "σ[PP'] / spread": sigma.sel(comparison="PP'").item() / scores[~within].std(),
        "posteriors": len(pairs),
        "needed NUTS": (tree["sample_stats"]["algorithm"] == "NUTS").sum().item(),
        "misfit of random sources": misfit["misfit"][~of_known].groupby("known").any().sum(),
        "misfit of the known set": misfit["misfit"][of_known].groupby("known").any().sum(),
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
    rows = {}
    with use_device("cpu"):
        print(
            pd.DataFrame({name: posteriors(name) for name in data_sets()}).T.round(2).to_string(), flush=True
        )
        for name in BRIDGED:
            population, known, trace = tables(name)
            for r in (10, len(population.sizes)):
                for case, t in (("same", 0), ("different", 1)):
                    pair = Pairs.one(known.values[known.rows[0]], trace.values[trace.rows[t]])
                    rows[name, r, case] = raw_factor(population.take(population.source < r), pair)
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
