"""Do cases get what the validation promises? `python -m experiments.casework`

It has four parts. `promise` sets each real data set's outside test beside its cross-validation. `stability` drops
one population source at a time. `guards` disturbs real cases. `simulations` has populations whose truth is known.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import kbf_jax
from experiments import guards, simulations
from experiments.accuracy import data_sets, figures, tables
from kbf_jax.objects import Objects

NAMED_CIRCUMSTANCES = ("casework/maldi-sessions", "casework/sugarcane-instruments")
SHIFT = 2  # points along the axis


def promise_on(name: str) -> dict[str, float]:
    """The figures that a case's report quotes, beside those of the outside test."""
    result = kbf_jax.compare(*tables(name), posterior=False)
    quoted, outside = result.bases[0].performance.figures, figures(result.table)
    return {
        "promised Cllr": quoted["cllr"],
        "outside Cllr": outside["reported"],
        "ratio": outside["reported"] / quoted["cllr"],
        "before the bounds": outside["calibrated"],
        "within the bounds": outside["bounded"],
        "true matches": outside["true_matches"],
        "promised to mislead": quoted["misleading_same"] * outside["true_matches"],
        "misled": outside["misleading"],
        "withheld": outside["withheld"],
        "distinguishable": outside["distinguished"],
        "others distinguishable": outside["others distinguished"],
        "worst rate × x": outside["promise"],
    }


def promise(names: Sequence[str], a: argparse.Namespace) -> None:
    table = _for_each(promise_on, names, a.jobs)
    total = table.sum()
    print(table.to_string(float_format="{:.3g}".format))
    print(f"Outside over promised Cllr, geometric mean: {np.exp(np.log(table['ratio']).mean()):.2f}")
    print(
        f"True matches that misled, over those promised: {total['misled'] / total['promised to mislead']:.2f}"
    )
    cost = np.exp(np.log(table["outside Cllr"] / table["within the bounds"]).mean())
    print(f"Cllr after the checks over that within the bounds, geometric mean: {cost:.2f}")
    print(
        f"True matches that were called distinguishable: {total['distinguishable'] / total['true matches']:.1%}"
    )
    print(f"True matches without a factor: {total['withheld'] / total['true matches']:.1%}")


def true_matches(population: Objects, known: Objects, trace: Objects) -> tuple[np.ndarray, float]:
    """The reported value of each true match, with no factor as 0; and the upper bound."""
    table = kbf_jax.compare(population, known, trace, posterior=False).table
    return table["log10_bf"][table["known"] == table["trace"]].fillna(0).to_numpy(), table[
        "log10_upper_bound"
    ].max()


def stability(names: Sequence[str], a: argparse.Namespace) -> None:
    rows = {}
    for name in names:
        population, known, trace = tables(name)
        values, bound = true_matches(population, known, trace)
        dropped = np.random.default_rng(0).permutation(len(population.sizes))[: a.drops]
        without = Parallel(a.jobs)(
            delayed(true_matches)(population.without(s), known, trace) for s in dropped
        )
        moves = np.abs([again - values for again, _ in without])
        rows[name] = {
            "sources dropped": len(dropped),
            "largest move": moves.max(),
            "moves above 0.7": (moves > 0.7).sum(),
            "of": moves.size,
            "99th percentile": np.quantile(moves, 0.99),
            "upper bound's largest move": max(abs(again - bound) for _, again in without),
        }
    print(pd.DataFrame(rows).T.to_string(float_format="{:.5g}".format))


def disturbed(names: Sequence[str], a: argparse.Namespace) -> None:
    guards.report([name for name in names if name not in NAMED_CIRCUMSTANCES], a.jobs)
    if "paint-ftir" in names:
        population, known, trace = tables("paint-ftir")
        shifted = np.pad(trace.values, ((0, 0), (SHIFT, 0)), mode="edge")[:, :-SHIFT]
        _print_true_matches(
            f"Paint, shifted by {SHIFT} points", population, known, replace(trace, values=shifted)
        )
    if "casework/sugarcane-instruments" in names:
        population, known, trace = tables("casework/sugarcane-instruments")
        population = population.take(population.conditions == np.asarray(known.conditions)[0])
        unnamed = (replace(each, conditions=None) for each in (population, known, trace))
        _print_true_matches("A spectrometer that the population never saw", *unnamed)


def _print_true_matches(what: str, *case: Objects) -> None:
    table = kbf_jax.compare(*case).table
    value = table["log10_bf"][table["known"] == table["trace"]]
    print(
        f"{what}: of {len(value)} true matches, {value.isna().sum()} get no factor, and {(value <= -1).sum()} get "
        "1/10 or less."
    )


def _for_each(work: Callable[[str], dict[str, float]], names: Sequence[str], jobs: int) -> pd.DataFrame:
    return pd.DataFrame(Parallel(jobs)(map(delayed(work), names)), names)


PARTS = {
    "promise": promise,
    "stability": stability,
    "guards": disturbed,
    "simulations": lambda _, a: simulations.report(a.jobs),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    named = [name for name in data_sets("casework") if name in NAMED_CIRCUMSTANCES]
    parser.add_argument("--data", nargs="+", default=[*data_sets(), *named])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--drops", type=int, default=12, help="sources to drop from each population, in turn")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one for each core)")
    a = parser.parse_args()
    for part in a.only:
        print(f"\n{part}")
        PARTS[part](a.data, a)


if __name__ == "__main__":
    main()
