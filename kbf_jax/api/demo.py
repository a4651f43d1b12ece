"""Two cases on simulated paint spectra."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kbf_jax.api.compare import compare
from kbf_jax.api.comparison import Comparison
from kbf_jax.settings import check_seed

SIMULATED = "These spectra are simulated. They show how the program works, and say nothing about real paint."


def simulate_paint(cans: int, chips: int = 7, seed: int = 0) -> pd.DataFrame:
    """Infrared-like absorbance spectra, a row for each chip, with the can in the column `source`.

    A can is a mixture of a few binders and pigments. Its chips vary in mixture, thickness, baseline and noise.
    """
    rng, axis = np.random.default_rng(seed), np.linspace(600, 1800, 241)
    ingredients, peaks = 9, 5
    centre, width = (
        rng.uniform(650, 1750, (ingredients, peaks, 1)),
        rng.uniform(8, 30, (ingredients, peaks, 1)),
    )
    pure = (rng.uniform(0.2, 1, centre.shape) / (1 + ((axis - centre) / width) ** 2)).sum(1)
    recipes = rng.dirichlet(np.ones(ingredients), 4)[rng.integers(4, size=cans)]
    recipes = np.repeat(recipes * rng.lognormal(0, 0.3, recipes.shape), chips, axis=0)
    n = len(recipes)
    unevenness = np.repeat(rng.lognormal(np.log(0.06), 0.2, (cans, 1)), chips, axis=0)
    spectra = (recipes * rng.lognormal(0, unevenness, recipes.shape)) @ pure * rng.lognormal(0, 0.1, (n, 1))
    spectra += rng.uniform(0.04, 0.08, (n, 1)) + rng.normal(0, 0.01, (n, 1)) * (axis - 1200) / 600
    table = pd.DataFrame(spectra + rng.normal(0, 0.002, spectra.shape), columns=[f"{x:g}" for x in axis])
    table.insert(0, "source", np.repeat([f"can{i + 1:03d}" for i in range(cans)], chips))
    return table


def demo_tables(seed: int = 0) -> dict[str, pd.DataFrame]:
    """A population of 60 cans, four known chips of another, and three chips of that can and of a further one."""
    table = simulate_paint(62, seed=check_seed(seed))
    return {
        "population": table[:420],
        "known": table[420:424].assign(source="simulated can A"),
        "same-source": table[424:427].assign(source="simulated trace from can A"),
        "different-source": table[427:430].assign(source="simulated trace from can B"),
    }


def demo(*, seed: int = 0, device: str = "auto") -> dict[str, Comparison]:
    """The results of a `same-source` and a `different-source` case, with default settings.

    The first has its posterior sampled.
    """
    tables, results = demo_tables(seed), {}
    first = compare(tables["population"], tables["known"], tables["same-source"], seed=seed, device=device)
    second = first.system.compare(tables["known"], tables["different-source"], seed=seed, device=device)
    sampled = replace(first, draws=first.second_opinions.posterior if first.second_opinions else None)
    for case, result in (("same-source", sampled), ("different-source", second)):
        results[case] = replace(
            result, notes=[SIMULATED, *result.notes], settings=result.settings | {"simulated": True}
        )
    return results
