"""Why the population model is calibrated on a small panel: `python -m experiments.panel`.

It prints the cross-validated Cllr on each population alone, for several panel sizes and two kernels.
"""

import argparse

import pandas as pd

import kbf_jax
from experiments.accuracy import data_sets, tables
from kbf_jax.kernels import LogDistance
from kbf_jax.schema import SPECTRUM


def main() -> None:
    rows: dict[tuple[str, str], dict[int | str, float]] = {}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=data_sets())
    for name in parser.parse_args().data:
        population, known, trace = tables(name)
        m, n = int(known.sizes[0]), int(trace.sizes[0])
        plain = LogDistance(preprocess="derivative" if population.kind == SPECTRUM else "standardise")
        for label, kernel in (("default", None), ("plain", plain)):
            for panel in (6, 25, None):
                recipe = {"panel": panel or len(population.sizes)}
                table = kbf_jax.validate(
                    population, model="population", kernel=kernel, recipe=recipe, known_size=m, trace_size=n
                ).table
                rows.setdefault((name, label), {})[panel or "all"] = table["cllr_calibrated"].item()
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
