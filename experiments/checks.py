"""The population model's numerical checks on real cases: `python -m experiments.checks`.

For each case it prints NUTS's diagnostics, and the raw factor beside that from bridge sampling.
"""

import numpy as np
import pandas as pd

from experiments.accuracy import tables
from kbf_jax import Sampler, diagnose, use_device
from kbf_jax.batching import select
from kbf_jax.methods.population import Population, population_model
from kbf_jax.methods.score_model import propositions
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs
from models.marginal import bridge_sample


def check(population: Objects, pair: Pairs) -> dict[str, float]:
    fit = Population().fit(population, population)
    posterior, raw = fit.posterior(pair, Sampler(), seed=0), fit.raw(pair, seed=0)
    data, mode = fit.modes(pair, propositions(*pair.sizes))
    # The chains start well away from the optimiser's answer, so that they can find another mode.
    starts = map(Population.target.unflatten, mode.position + 1)
    same, different = (
        bridge_sample(population_model, select(data, i), start) for i, start in enumerate(starts)
    )
    diagnosis = diagnose(posterior)
    return {
        "r_hat": diagnosis.summary["r_hat"].max(),
        "ess_bulk": diagnosis.summary["ess_bulk"].min(),
        "divergences": diagnosis.divergences,
        "attempts": posterior["posterior"].attrs["attempts"],
        "raw": raw.log10_bf[0],
        "error": raw.error[0],
        "raw - bridge": raw.log10_bf[0] - (same - different) / np.log(10),
    }


def main() -> None:
    rows = {}
    with use_device():
        for name in ("paint-ftir", "glass-nfi"):
            population, known, trace = tables(name)
            for r in (10, len(population.sizes)):
                for case, t in (("same", 0), ("different", 1)):
                    pair = Pairs.one(known.values[known.rows[0]], trace.values[trace.rows[t]])
                    rows[name, r, case] = check(population.take(population.source < r), pair)
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
