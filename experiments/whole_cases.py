"""Cases as they come: `python -m experiments.whole_cases`

Each part changes the real data sets under $KBF_DATA in one way, and weighs them with default settings.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import kbf_jax
from experiments.accuracy import figures, paths, tables
from kbf_jax.objects import Objects
from kbf_jax.validation.metrics import cross_entropy

GLASS, PAINT = "glass-nfi", "paint-ftir"
Figures = dict[str, float]


def rates(log10_bf: np.ndarray, same: np.ndarray) -> Figures:
    """No factor counts as 1. `promise` is the largest rate of unrelated sources at x or more, times x."""
    value = np.nan_to_num(log10_bf)
    return {
        "true, 10 or more": np.mean(value[same] >= 1),
        "true, 1/10 or less": np.mean(value[same] <= -1),
        "true, no factor": np.isnan(log10_bf[same]).mean(),
        "promise": max(np.mean(value[~same] >= x) * 10**x for x in (1, 2, 3)),
        "Cllr": cross_entropy(value, same),
    }


def joined(sets: Objects, rows: np.ndarray) -> Objects:
    """New sets, one for each row of a matrix of row numbers."""
    return replace(sets.take(rows.ravel()), labels=np.arange(len(rows)).repeat(rows.shape[1]))


def mixed_sets() -> dict[str, Figures]:
    population, known, trace = tables(GLASS)
    system, count = kbf_jax.fit(population), len(trace.sizes)
    of_known, of_trace = np.array(known.rows), np.array(trace.rows)
    order = np.random.default_rng(0).permutation(count)
    threes = np.column_stack([np.arange(count), order, np.roll(order, 1)])
    threes = threes[[len(set(each)) == 3 for each in threes]]
    same = (np.arange(count)[:, None, None] == threes).any(2)
    plain, stray = np.eye(count, dtype=bool), population.values[:: len(population) // count][:count]

    def with_a_stray(sets: Objects, rows: np.ndarray) -> Objects:
        values = sets.values.copy()
        values[rows[:, -1]] = stray
        return replace(sets, values=values)

    cases = {
        "unmixed": (known, trace, plain),
        "three sources, two objects each": (
            known,
            joined(trace, of_trace[threes].reshape(len(threes), -1)),
            same,
        ),
        "three sources, one object each": (known, joined(trace, of_trace[threes, 0]), same),
        "one of two trace objects is a stray": (known, with_a_stray(trace, of_trace), plain),
        "one of three known objects is a stray": (with_a_stray(known, of_known), trace, plain),
    }
    return {
        name: rates(system.compare(*sets).table["log10_bf"].to_numpy(), truth.ravel())
        for name, (*sets, truth) in cases.items()
    }


def censored(table: Objects, population: Objects, seed: int, quantile: float = 0.25) -> Objects:
    """In a third of the features, values under a quantile of the population's are non-detects."""
    chosen = np.random.default_rng(seed).permutation(table.values.shape[1]) < round(table.values.shape[1] / 3)
    limits = np.quantile(population.values, quantile, axis=0)
    below = chosen & (table.values < limits)
    return replace(
        table, values=np.where(below, np.nan, table.values), limits=np.where(below, limits, np.nan)
    )


def emptied(table: Objects, seed: int) -> Objects:
    empty = np.random.default_rng([seed, len(table)]).random(table.values.shape) < 0.05
    return replace(table, values=np.where(empty, np.nan, table.values))


def gaps_in(name: str) -> dict[str, Figures]:
    """Each way is tried with three seeds, and the figures are the worst."""
    data = population, known, trace = tables(name)
    ways: dict[str, Callable[[int], list[Objects]]] = {
        "censored": lambda seed: [censored(each, population, seed) for each in data],
        "5% empty": lambda seed: [emptied(each, seed) for each in data],
        "the trace has a higher limit": lambda seed: [
            *(censored(each, population, seed, 0.1) for each in data[:2]),
            censored(trace, population, seed, 0.5),
        ],
    }
    clean = figures(kbf_jax.compare(*data).table)
    rows = {f"{name}, clean": clean}
    for way, make in ways.items():
        tried = pd.DataFrame(figures(kbf_jax.compare(*make(seed)).table) for seed in range(3))
        rows[f"{name}, {way}"] = tried.max().to_dict()
    if name == GLASS:
        in_ppm = (replace(each, values=10**each.values) for each in (population, known, trace))
        rows[f"{name}, as concentrations"] = figures(kbf_jax.compare(*in_ppm).table)
    return {way: own | {"over clean": own["reported"] / clean["reported"]} for way, own in rows.items()}


def lacking_features() -> dict[str, Figures]:
    """The population is complete, and the traces lack some features altogether."""
    population, known, trace = tables(GLASS, 100)
    system, rows = kbf_jax.fit(population), {}
    for lacking in (1, 3, 5, 8):
        drawn = (
            np.random.default_rng(0).random((len(trace.sizes), trace.values.shape[1])).argsort(1) < lacking
        )
        table = system.compare(
            known, replace(trace, values=np.where(drawn[trace.source], np.nan, trace.values))
        ).table
        rows[f"{lacking} of 10"] = rates(
            table["log10_bf"].to_numpy(), (table["known"] == table["trace"]).to_numpy()
        )
    return rows


def as_published() -> dict[str, Figures]:
    options = {"vowels-blocks": None, "mice-missing": None, "arabidopsis-lcms": {"empty": "below-limit"}}
    return {
        name: figures(kbf_jax.compare(*paths(f"casework/{name}").values(), read=read).table)
        for name, read in options.items()
    }


def paint_and_elements() -> dict[str, Figures]:
    """Each can of paint is given the elements of a glass. The traces then keep their own, or get the next one's."""
    paint, glass = tables(PAINT), tables(GLASS)

    def frame(spectra: Objects, elements: Objects, size: int, shift: int = 0) -> pd.DataFrame:
        rows = np.array(spectra.rows)[:, :size].ravel()
        theirs = np.array(elements.rows)[np.arange(len(spectra.sizes)) + shift, :size].ravel()
        parts = [
            pd.DataFrame(x.values[own], columns=x.features)
            for x, own in ((spectra, rows), (elements, theirs))
        ]
        return pd.concat([pd.DataFrame({"source": spectra.labels[rows]}), *parts], axis=1)

    system, known = kbf_jax.fit(frame(paint[0], glass[0], 3)), frame(paint[1], glass[1], 3)
    traces = {
        "both agree": frame(paint[2], glass[2], 2),
        "other elements": frame(paint[2], glass[2], 2, shift=100),
        "no elements": frame(paint[2], glass[2], 2).drop(columns=list(glass[2].features)),
    }
    rows = {}
    for name, trace in traces.items():
        table = system.compare(known, trace).table
        own = table["log10_bf"][table["known"] == table["trace"]]
        rows[name] = {
            "cases": len(own),
            "above 1": (own > 0).sum(),
            "no factor": own.isna().sum(),
            "median": own.median(),
        }
    return rows


def search() -> dict[str, Figures]:
    """The database is the population and the known sets. With half of those, the prior of 0.5 is the truth."""
    population, known, trace = tables(GLASS)
    system, rows, half = (
        kbf_jax.fit(population),
        {},
        population.followed_by(known.take(known.source % 2 == 0)),
    )
    searches = {
        "all present": system.search(population.followed_by(known), trace),
        "half present": system.search(half, trace),
        "half present, in the population too": kbf_jax.search(half, trace),
    }
    for name, result in searches.items():
        table = result.table
        first, true = table[table["rank"] == 1], table["trace"] == table["source"]
        rows[name] = {"true source first": (table["rank"][true] == 1).mean()}
        for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 1)):
            own = first[first["probability"].between(low, high)]
            rows[f"{name}: first at {low} to {high}"] = {
                "searches": len(own),
                "mean probability": own["probability"].mean(),
                "true": (own["trace"] == own["source"]).mean(),
            }
    return rows


PARTS: dict[str, Callable[[], dict[str, Figures]]] = {
    "mixed": mixed_sets,
    "gaps-nfi": lambda: gaps_in(GLASS),
    "gaps-zadora": lambda: gaps_in("glass-zadora"),
    "lacking": lacking_features,
    "casework": as_published,
    "blocks": paint_and_elements,
    "search": search,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one for each core)")
    a = parser.parse_args()
    results = Parallel(a.jobs, return_as="generator")(delayed(PARTS[part])() for part in a.only)
    for part, rows in zip(a.only, results, strict=True):
        print(
            f"\n{part}\n{pd.DataFrame(rows).T.to_string(float_format='{:.3g}'.format, na_rep='')}", flush=True
        )


if __name__ == "__main__":
    main()
