"""Cllr on every real data set, beside that of an expert's back end: `python -m experiments.accuracy`.

It reads each folder under $KBF_DATA that holds population, known and trace tables, and weighs every known set
against every trace set with default settings. Sets that share a label share a source. Lists of comparisons, under
`comparisons`, are set beside a logistic regression.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kbf_jax
from experiments import expert
from kbf_jax.io.downloads.datasets import data_folder
from kbf_jax.io.load import load
from kbf_jax.methods import MODELS
from kbf_jax.objects import Objects
from kbf_jax.validation.metrics import LN10, cross_entropy

ROLES = ("population", "known", "trace")


def data_sets(within: str = "") -> list[str]:
    """The names of those in the data folder and its subfolder `more`, or else in the one that is named."""
    folders = [within] if within else ["", "more"]
    found = (path for folder in folders for path in (data_folder() / folder).glob("*/population.csv*"))
    return sorted(path.parent.relative_to(data_folder()).as_posix() for path in found)


def paths(name: str) -> dict[str, Path]:
    if not any((data_folder() / name).glob("population.csv*")):
        raise SystemExit(f"There is no data set {name} in {data_folder()}. See `kbf data`.")
    return {role: next((data_folder() / name).glob(f"{role}.csv*")) for role in ROLES}


def tables(name: str, cases: int | None = None) -> tuple[Objects, Objects, Objects]:
    """A data set's population, and the known and trace sets of its first `cases` sources."""
    population, known, trace = load(paths(name), gaps=True).tables.values()
    return population, *(sets.take(sets.source < (cases or len(sets))) for sets in (known, trace))  # type: ignore[return-value]


def figures(table: pd.DataFrame) -> dict[str, float]:
    """Cllr before and after the bounds and checks, and how near the promise comes to being broken.

    The promise is that misleading values of x or more occur at a rate of at most 1 / x. `promise` is the
    largest rate times x, for x = 10, 100 and 1,000 on either side; it must not pass 1. No factor counts as 1.
    """
    same = (table["known"] == table["trace"]).to_numpy()
    calibrated, reported = (table[name].fillna(0).to_numpy() for name in ("log10_bf_calibrated", "log10_bf"))
    misleading = (-reported[same], reported[~same])
    return {
        "calibrated": cross_entropy(calibrated, same),
        "bounded": cross_entropy(
            np.nan_to_num(np.clip(calibrated, table["log10_lower_bound"], table["log10_upper_bound"])), same
        ),
        "reported": cross_entropy(reported, same),
        "promise": max(np.mean(side >= x) * 10**x for side in misleading for x in (1, 2, 3)),
        "true_matches": same.sum(),
        "misleading": (reported[same] < 0).sum(),
        "withheld": table["withheld"][same].sum(),
        "distinguished": table["distinguishable"][same].sum(),
        "others distinguished": table["distinguishable"][~same].mean(),
    }


def board_row(name: str, models: Sequence[str], cases: int | None) -> dict[str, object]:
    """The expert's Cllr is capped at 1, since one who did worse would report nothing."""
    data = tables(name, cases)
    row: dict[str, object] = {}
    for model in models:
        table = kbf_jax.compare(*data, model=model, posterior=False).table
        own = figures(table)
        row |= {f"{model}, {stage}": own[stage] for stage in ("calibrated", "reported")}
    fill = np.nanmean(data[0].values, axis=0)
    ratios, setting = expert.log10_ratios(
        *(replace(each, values=np.where(np.isnan(each.values), fill, each.values)) for each in data)
    )
    return row | {
        "expert": min(cross_entropy(ratios, table["known"] == table["trace"]), 1),
        "its setting": setting,
    }


def list_row(folder: Path) -> dict[str, float]:
    """The regression is on all the columns. It is held within what the counts of rows allow, and then within ours."""
    labelled, cases = (pd.read_csv(folder / f"{name}.csv") for name in ("population", "cases"))
    system, same = kbf_jax.fit(comparisons=labelled), cases["same"].to_numpy(bool)
    columns, bounds = list(system.fitted.columns), system.fitted.calibration.map
    regression = make_pipeline(StandardScaler(), LogisticRegression(C=1e4, class_weight="balanced"))
    ratios = regression.fit(labelled[columns], labelled["same"]).decision_function(cases[columns]) / LN10
    different, true = np.log10(np.bincount(labelled["same"]) + 1)
    table = system.compare(cases).table
    return {
        "sources": system.fitted.sources or np.nan,
        "calibrated": cross_entropy(table["log10_bf_calibrated"], same),
        "reported": cross_entropy(table["log10_bf"].fillna(0), same),
        "regression, within the rows' counts": cross_entropy(ratios.clip(-true, different), same),
        "regression, within our bounds": cross_entropy(bounds.bounded(ratios), same),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=data_sets())
    parser.add_argument("--model", nargs="+", default=["auto"], choices=MODELS)
    parser.add_argument("--cases", type=int, help="use only the first so many case sources")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one for each core)")
    a = parser.parse_args()
    board = pd.DataFrame(
        Parallel(a.jobs)(delayed(board_row)(name, a.model, a.cases) for name in a.data), a.data
    )
    print(board.to_string(float_format="{:.3g}".format))
    for column in board.columns[:-2]:
        ratio = board[column] / board["expert"]
        print(
            f"{column} over the expert's: {np.exp(np.log(ratio).mean()):.3f} (geometric mean), "
            f"{ratio.max():.2f} at worst"
        )
    lists = {
        path.parent.name: list_row(path.parent)
        for path in sorted(data_folder().glob("comparisons/*/cases.csv"))
    }
    if lists:
        print(f"\n{pd.DataFrame(lists).T.to_string(float_format='{:.3g}'.format)}")


if __name__ == "__main__":
    main()
