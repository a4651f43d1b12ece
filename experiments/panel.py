"""Why the population model is calibrated on a small panel: `python -m experiments.panel`.

It prints the cross-validated Cllr on each population alone, for several panel sizes and two kernels.
"""

import pandas as pd

from experiments.accuracy import data_sets, tables
from kbf_jax import use_device
from kbf_jax.kernels import LogDistance
from kbf_jax.kernels.preprocess import is_spectral
from kbf_jax.methods.population import Population
from kbf_jax.validation.folds import in_order
from kbf_jax.validation.metrics import cross_entropy
from kbf_jax.validation.weigher import Weigher


def main() -> None:
    rows: dict[tuple[str, str], dict[int | str, float]] = {}
    with use_device():
        for name in data_sets():
            population, known, trace = tables(name)
            plain = LogDistance(preprocess="derivative" if is_spectral(population) else "standardise")
            for label, kernel in (("default", None), ("plain", plain)):
                for panel in (6, 10, 25, None):
                    weigher = Weigher(Population(kernel, panel=panel), in_order(population))
                    c = weigher.calibration((known.sizes[0], trace.sizes[0]))
                    rows.setdefault((name, label), {})[panel or "all"] = cross_entropy(
                        c.held_out, c.cases.same, c.weights
                    )
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
