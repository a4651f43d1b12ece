"""Cllr of every model on every real data set, with default settings: `python -m experiments.accuracy`.

It reads each folder under $KBF_DATA that holds population, known and trace tables, and weighs every known set
against every trace set. Sets that share a label share a source.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from kbf_jax import Priors, use_device
from kbf_jax.api.grid import blocks
from kbf_jax.api.reference import tidy
from kbf_jax.io.datasets import data_folder
from kbf_jax.io.load import load
from kbf_jax.methods import MODELS, candidates
from kbf_jax.objects import Objects
from kbf_jax.validation.metrics import cross_entropy

ROLES = ("population", "known", "trace")


def data_sets() -> list[str]:
    return sorted(path.parent.name for path in data_folder().glob("*/population.csv*"))


def paths(name: str) -> dict[str, Path]:
    if name not in data_sets():
        raise SystemExit(f"There is no data set {name} in {data_folder()}. See `kbf data`.")
    return {role: next((data_folder() / name).glob(f"{role}.csv*")) for role in ROLES}


def tables(name: str, cases: int | None = None) -> tuple[Objects, Objects, Objects]:
    """A data set's population, and the known and trace sets of its first `cases` sources."""
    population, known, trace = tidy(load(paths(name)).tables, None)[0].values()
    return population, *(sets.take(sets.source < (cases or len(sets))) for sets in (known, trace))  # type: ignore[return-value]


def accuracy(population: Objects, known: Objects, trace: Objects, model: str) -> dict[str, float]:
    """Cllr before and after the bounds and guards, and how near the promise comes to being broken.

    The promise is that misleading values of x or more occur at a rate of at most 1 / x. `promise` is the
    largest rate times x, for x = 10, 100 and 1,000 on either side; it must not pass 1.
    """
    same = np.equal.outer(known.names, trace.names).ravel()
    calibrated, reported, withheld = np.empty((3, len(same)))
    for block in blocks({"population": population, "known": known, "trace": trace}, None, Priors()):
        chosen, _ = block.evaluator.choose(candidates(model, population, None), block.distinct.sizes)
        weighed = block.evaluator.weigh(chosen, block.distinct)
        calibrated[block.place], reported[block.place] = weighed.calibrated, weighed.reported
        withheld[block.place] = weighed.withheld
    misleading = (-reported[same], reported[~same])
    return {
        "calibrated": cross_entropy(calibrated, same),
        "reported": cross_entropy(reported, same),
        "promise": max(np.mean(side >= x) * 10**x for side in misleading for x in (1, 2, 3)),
        "same_source_withheld": withheld[same].sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=data_sets())
    parser.add_argument("--model", nargs="+", default=MODELS)
    parser.add_argument("--cases", type=int, help="use only the first so many case sources")
    a = parser.parse_args()
    rows: dict[tuple[str, str], dict[str, float]] = {}
    with use_device():
        for name in a.data:
            data = tables(name, a.cases)
            rows |= {(name, model): accuracy(*data, model) for model in a.model}
    results = pd.DataFrame(rows).T
    for figure in results:
        print(
            f"\n{figure}\n{results[figure].unstack()[list(a.model)].to_string(float_format='{:.4g}'.format)}"
        )


if __name__ == "__main__":
    main()
