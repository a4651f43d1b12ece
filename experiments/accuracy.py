"""Cllr of every model on every real data set, with default settings: `python -m experiments.accuracy`.

It reads each folder under $KBF_DATA that holds population, known and trace tables, and weighs every known set
against every trace set. Sets that share a label share a source.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import kbf_jax
from kbf_jax.io.datasets import data_folder
from kbf_jax.io.load import load
from kbf_jax.methods import MODELS
from kbf_jax.objects import Objects
from kbf_jax.validation.metrics import cross_entropy

ROLES = ("population", "known", "trace")


def data_sets(within: str = "") -> list[str]:
    """The names of those in the data folder, or in one of its subfolders."""
    found = (data_folder() / within).glob("*/population.csv*")
    return sorted(path.parent.relative_to(data_folder()).as_posix() for path in found)


def paths(name: str) -> dict[str, Path]:
    if not any((data_folder() / name).glob("population.csv*")):
        raise SystemExit(f"There is no data set {name} in {data_folder()}. See `kbf data`.")
    return {role: next((data_folder() / name).glob(f"{role}.csv*")) for role in ROLES}


def tables(name: str, cases: int | None = None) -> tuple[Objects, Objects, Objects]:
    """A data set's population, and the known and trace sets of its first `cases` sources."""
    population, known, trace = load(paths(name)).tables.values()
    return population, *(sets.take(sets.source < (cases or len(sets))) for sets in (known, trace))  # type: ignore[return-value]


def figures(table: pd.DataFrame) -> dict[str, float]:
    """Cllr before and after the bounds and guards, and how near the promise comes to being broken.

    The promise is that misleading values of x or more occur at a rate of at most 1 / x. `promise` is the
    largest rate times x, for x = 10, 100 and 1,000 on either side; it must not pass 1. No factor counts as 1.
    """
    same = (table["known"] == table["trace"]).to_numpy()
    calibrated, reported = (table[name].fillna(0).to_numpy() for name in ("log10_bf_calibrated", "log10_bf"))
    misleading = (-reported[same], reported[~same])
    return {
        "calibrated": cross_entropy(calibrated, same),
        "reported": cross_entropy(reported, same),
        "promise": max(np.mean(side >= x) * 10**x for side in misleading for x in (1, 2, 3)),
        "true_matches": same.sum(),
        "misleading": (reported[same] < 0).sum(),
        "withheld": table["withheld"][same].sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=data_sets())
    parser.add_argument("--model", nargs="+", default=MODELS)
    parser.add_argument("--cases", type=int, help="use only the first so many case sources")
    a = parser.parse_args()
    rows: dict[tuple[str, str], dict[str, float]] = {}
    for name in a.data:
        data = tables(name, a.cases)
        for model in a.model:
            rows[name, model] = figures(kbf_jax.compare(*data, model=model, posterior=False).table)
    results = pd.DataFrame(rows).T
    for figure in ("calibrated", "reported", "promise", "withheld"):
        print(
            f"\n{figure}\n{results[figure].unstack()[list(a.model)].to_string(float_format='{:.4g}'.format)}"
        )


if __name__ == "__main__":
    main()
