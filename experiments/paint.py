"""Tables 10.1 to 10.18: did three chips come from a named can? On pseudo-spectra, and on real chips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import kbf_jax
from experiments.cans import read_cans
from experiments.shared import means, panels
from kbf_jax.objects import Objects
from kbf_jax.runner.config import require_known
from kbf_jax.validation.metrics import cross_entropy

METHODS: dict[str, dict[str, Any]] = {
    "population": {"model": "population", "kernel": "spectral"},
    "default": {},
}
STAGES = {"log10_bf_raw": "raw", "log10_bf_calibrated": "calibrated", "log10_bf": "reported"}


def pseudo_spectra(
    seed: int,
    paint: Path,
    putative: list[int],
    others: list[int],
    sources: int,
    controls: int,
    trace_size: int,
    sets: int,
    splines: int,
    methods: Sequence[str] = tuple(METHODS),
) -> pd.DataFrame:
    """Draw one population, and weigh each putative can against trace sets from itself and from `others`.

    Args:
        sources: the cans in the population, which holds none of the named ones.
        controls, trace_size: the spectra of each can, and of each trace set.
        sets: the trace sets from each can, for each putative can.
        methods: keys of `METHODS`.
    """
    rng, cans = np.random.default_rng(seed), read_cans(paint)

    def draw(numbers: Sequence[int] | np.ndarray, size: int) -> Objects:
        return cans.table(
            (f"{can}/{i}", cans.pseudo(can, size, splines, rng)) for i, can in enumerate(numbers)
        )

    population = draw(rng.choice(np.setdiff1d(cans.numbers, putative + others), sources, False), controls)
    cases = [(draw([can], controls), draw([can, *others] * sets, trace_size)) for can in putative]
    return _weigh(population, cases, methods).assign(cans="named")


def held_out_chips(
    seed: int,
    paint: Path,
    putative: list[int],
    others: list[int],
    sources: int,
    trace_size: int,
    random_cans: int,
) -> pd.DataFrame:
    """The same on real chips: each case can is split at random into a trace set and a known set.

    Besides the named cans, `random_cans` further ones are each weighed against all of them.
    """
    rng, cans = np.random.default_rng(seed), read_cans(paint)
    rest = rng.permutation(np.setdiff1d(cans.numbers, putative + others)).tolist()
    population, unnamed = (
        cans.table((can, cans.measured(can)) for can in rest[:sources]),
        rest[sources:][:random_cans],
    )
    chips = {can: rng.permutation(cans.measured(can)) for can in putative + others + unnamed}

    def case(known: list[int], trace: list[int]) -> tuple[Objects, Objects]:
        return (
            cans.table((can, chips[can][trace_size:]) for can in known),
            cans.table((can, chips[can][:trace_size]) for can in trace),
        )

    rows = _weigh(population, [case(putative, putative + others), case(unnamed, unnamed)], list(METHODS))
    rows = rows[rows["same"] | ~rows["trace"].isin(putative)]
    return rows.assign(cans=np.where(rows["known"].isin(putative), "named", "random"))


def _weigh(population: Objects, cases: list[tuple[Objects, Objects]], methods: Sequence[str]) -> pd.DataFrame:
    """A row for each method and pair of sets. A set's label is its can's number, up to any slash."""
    require_known(methods, METHODS, "Unknown method {}")
    parts = []
    for name in methods:
        options: dict[str, Any] = {**METHODS[name], "posterior": False}
        first = kbf_jax.compare(population, *cases[0], **options)
        results = [first, *(first.system.compare(*case, posterior=False) for case in cases[1:])]
        parts += [result.table.assign(method=name) for result in results]
    table = pd.concat(parts)
    for role in ("known", "trace"):
        table[role] = [int(label.partition("/")[0]) for label in table[role]]
    table[list(STAGES)] = table[list(STAGES)].fillna(0)  # no factor counts as a tie
    table["same"] = table["known"] == table["trace"]
    return table[["method", "model", "known", "trace", "same", *STAGES, "withheld"]].reset_index(drop=True)


def summarise(results: pd.DataFrame) -> dict[str, pd.DataFrame | Figure]:
    """A factor is right if its sign is. One of exactly 1 is a tie, and counts as an error."""
    keys = [key for key in ("sources", "cans", "method") if key in results] + ["stage"]
    cases = results.rename(columns=STAGES).melt(
        [*keys[:-1], "repetition", "known", "trace", "same"], list(STAGES.values()), "stage", "log10_bf"
    )
    cases["error"] = np.where(cases["same"], cases["log10_bf"] <= 0, cases["log10_bf"] >= 0)
    cases["tie"] = cases["log10_bf"] == 0
    rates = cases.groupby([*keys, "repetition"], sort=False).apply(_rates).reset_index()
    counts = cases[cases["cans"] == "named"].groupby([*keys, "known", "trace"])
    return {
        "rates": means(rates, keys, list(rates.columns[len(keys) + 1 :])),
        "tables": counts.agg(cases=("error", "size"), errors=("error", "sum"), ties=("tie", "sum")),
        "factors": _histograms(cases, keys),
    }


def _rates(cases: pd.DataFrame) -> pd.Series:
    """The two propositions count equally, as they do in each published table."""
    same, different = (cases.loc[cases["same"] == truth, ["error", "tie"]].mean() for truth in (True, False))
    rates = (same + different) / 2
    rates["error_same"], rates["error_different"] = same["error"], different["error"]
    rates["cllr"] = cross_entropy(cases["log10_bf"].to_numpy(), cases["same"].to_numpy())
    return rates


def _histograms(cases: pd.DataFrame, keys: list[str]) -> Figure:
    groups = cases.groupby([key for key in keys if key != "cans"], sort=False)
    figure, axes = panels(len(groups) // len(STAGES), len(STAGES), 2.8)
    for ax, (names, own) in zip(axes.T.flat, groups, strict=True):
        edges = np.histogram_bin_edges(own["log10_bf"], 50)
        for same, label in ((True, "same can"), (False, "different cans")):
            ax.hist(own.loc[own["same"] == same, "log10_bf"], edges, alpha=0.6, log=True, label=label)
        ax.axvline(0, color="black", linewidth=0.6)
        ax.set_title(", ".join(map(str, names)), fontsize=9)
    figure.supxlabel("log10 Bayes factor")
    figure.supylabel("cases")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure
