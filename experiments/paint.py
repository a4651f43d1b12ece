"""Tables 10.1 to 10.18: did three chips come from a named can? On pseudo-spectra, and on real chips."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import kbf_jax
from experiments.cans import Cans, read_cans
from experiments.shared import means, panels
from kbf_jax.kernels import Spectral
from kbf_jax.objects import Objects
from kbf_jax.runner.config import require_known
from kbf_jax.validation.metrics import cross_entropy

METHODS: dict[str, dict[str, Any]] = {
    "population": {"model": "population", "kernel": "spectral"},
    "default": {},
    "two-stage": {"statistic": "variance-ratio"},
    "single-source": {"statistic": "single-source", "kernel": "spectral"},
}
FACTORS = {"log10_bf_raw": "raw", "log10_bf_calibrated": "calibrated", "log10_bf": "reported"}
STAGES = FACTORS | {"decision": "test"}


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
    """Draw one population, and set each putative can against trace sets from itself and from `others`.

    Args:
        sources: the cans in the population, which holds none of the named ones.
        controls, trace_size: the spectra of each can, and of each trace set.
        sets: the trace sets from each can.
        methods: keys of `METHODS`.
    """
    rng, cans = np.random.default_rng(seed), read_cans(paint)

    def draw(numbers: Sequence[int] | np.ndarray, size: int) -> Objects:
        return cans.table(
            (f"{can}/{i}", cans.pseudo(can, size, splines, rng)) for i, can in enumerate(numbers)
        )

    population = draw(rng.choice(np.setdiff1d(cans.numbers, putative + others), sources, False), controls)
    known, trace = draw(putative, controls), draw((putative + others) * sets, trace_size)
    rows = _decided(population, known, trace, methods, sources)
    return rows[rows["same"] | rows["trace"].isin(others)].assign(cans="named")


def held_out_chips(
    seed: int,
    paint: Path,
    putative: list[int],
    others: list[int],
    sources: int,
    trace_size: int,
    random_cans: int,
    methods: Sequence[str] = tuple(METHODS),
    library: bool = False,
    splits: int = 1,
) -> pd.DataFrame:
    """The same on real chips: each case can is split into a known set and a trace set.

    Args:
        random_cans: further cans, which are each set against all of them.
        library: whether the population also holds every can that is in no case, outside its relevant subgroup.
        splits: how often each case can is split at random. With 0 its last chips are the trace.
    """
    rng, cans = np.random.default_rng(seed), read_cans(paint)
    rest = rng.permutation(np.setdiff1d(cans.numbers, putative + others)).tolist()
    unnamed, rest = rest[:random_cans], rest[random_cans:]
    protocol = _Protocol(sources, trace_size, library, splits)
    rows = protocol.run(cans, rest, putative + others + unnamed, methods, rng)
    named = rows["known"].isin(putative) & (rows["same"] | rows["trace"].isin(others))
    random = rows["known"].isin(unnamed) & rows["trace"].isin(unnamed)
    return rows.assign(cans=np.where(named, "named", "random"))[named | random]


def near_twins(
    seed: int,
    paint: Path,
    named: list[int],
    pairs: int,
    sources: int,
    trace_size: int,
    methods: Sequence[str],
    library: bool,
    splits: int,
) -> pd.DataFrame:
    """Real chips of the `pairs` of cans that kernel (10.1) finds most alike, among those that are not `named`.

    Each can is set against itself and against its twin. None of them is in the population.
    """
    rng, cans = np.random.default_rng(seed), read_cans(paint)
    twins = _most_alike(cans, tuple(named), pairs)
    rest = rng.permutation(np.setdiff1d(cans.numbers, [*named, *twins])).tolist()
    rows = _Protocol(sources, trace_size, library, splits).run(cans, rest, list(twins), methods, rng)
    return rows[rows["same"] | (rows["known"].map(twins) == rows["trace"])].assign(cans="twins")


class _Protocol(NamedTuple):
    """How real chips are dealt to the population and to the cases."""

    sources: int
    trace_size: int
    library: bool
    splits: int

    def run(
        self,
        cans: Cans,
        population: list[int],
        cases: list[int],
        methods: Sequence[str],
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        def chips(can: int) -> np.ndarray:
            """Chips drift as they are measured. Where the cases are random splits, the population's have no order."""
            return rng.permutation(cans.measured(can)) if self.splits else cans.measured(can)

        reference = cans.table(
            (can, chips(can)) for can in population[: None if self.library else self.sources]
        )
        dealt = {f"{can}/{split}": chips(can) for split in range(max(self.splits, 1)) for can in cases}
        known = cans.table((name, own[: -self.trace_size]) for name, own in dealt.items())
        trace = cans.table((name, own[-self.trace_size :]) for name, own in dealt.items())
        rows = _decided(reference, known, trace, methods, self.sources)
        return rows[rows["known_set"] == rows["trace_set"]]


@cache
def _most_alike(cans: Cans, without: tuple[int, ...], pairs: int) -> dict[int, int]:
    """Each twin's twin, by their chips' mean score. The closest pair is taken first, and no can twice."""
    numbers = np.setdiff1d(cans.numbers, without)
    chips = cans.table((can, cans.measured(can)) for can in numbers)
    scores = chips.means(chips.means(Spectral().fit(chips)(chips.values)).T)
    np.fill_diagonal(scores, np.inf)
    twins: dict[int, int] = {}
    for _ in range(pairs):
        pair = list(np.unravel_index(scores.argmin(), scores.shape))
        scores[pair] = scores[:, pair] = np.inf
        one, other = numbers[pair].tolist()
        twins |= {one: other, other: one}
    return twins


def _decided(
    reference: Objects, known: Objects, trace: Objects, methods: Sequence[str], sources: int
) -> pd.DataFrame:
    """A row for each method and pair of sets, whose labels are "can/set". The first `sources` count for rarity."""
    require_known(methods, METHODS, "Unknown method {}")
    labels = pd.DataFrame(
        {"source": reference.labels, "use": np.where(reference.source < sources, "rarity", "noise")}
    )
    population = labels.join(pd.DataFrame(reference.values, columns=reference.axis))
    parts = []
    for name in methods:
        options: dict[str, Any] = METHODS[name] | {"relevant": "use=rarity"}
        if "statistic" in options:
            table = kbf_jax.two_stage(population, known, trace, **options).table
            # In place of a factor, +1 stands for indistinguishable, -1 for distinguishable and 0 for no result.
            table["decision"] = (2 * table["indistinguishable"].astype(float) - 1).fillna(0)
        else:
            table = kbf_jax.compare(population, known, trace, posterior=False, **options).table
            table[list(FACTORS)] = table[list(FACTORS)].fillna(0)  # no factor counts as a tie
        parts.append(table.assign(method=name))
    table = pd.concat(parts, ignore_index=True)
    for role in ("known", "trace"):
        table[[role, f"{role}_set"]] = table[role].str.split("/", expand=True).astype(int)
    table["same"] = table["known"] == table["trace"]
    return table.filter(["method", "known", "known_set", "trace", "trace_set", "same", *STAGES])


def summarise(results: pd.DataFrame) -> dict[str, pd.DataFrame | Figure]:
    """A factor is right if its sign is. One of exactly 1 is a tie, and counts as an error."""
    keys = [key for key in ("sources", "library", "splits", "cans", "method") if key in results] + ["stage"]
    stages = [stage for column, stage in STAGES.items() if column in results]
    cases = (
        results.rename(columns=STAGES)
        .melt([*keys[:-1], "repetition", "known", "trace", "same"], stages, "stage", "value")
        .dropna()
    )
    cases["error"] = np.where(cases["same"], cases["value"] <= 0, cases["value"] >= 0)
    cases["tie"] = cases["value"] == 0
    rates = cases.groupby([*keys, "repetition"], sort=False).apply(_rates).reset_index()
    rates.loc[rates["stage"] == "test", "cllr"] = np.nan  # a decision is no factor
    counts = cases[cases["cans"] != "random"].groupby([*keys, "known", "trace"])
    summaries: dict[str, pd.DataFrame | Figure] = {
        "rates": means(rates, keys, list(rates.columns[len(keys) + 1 :])),
        "tables": counts.agg(cases=("error", "size"), errors=("error", "sum"), ties=("tie", "sum")),
    }
    if len(factors := cases[cases["stage"] != "test"]):
        summaries["factors"] = _histograms(factors, keys)
    return summaries


def _rates(cases: pd.DataFrame) -> pd.Series:
    """The two propositions count equally, as they do in each published table."""
    same, different = (cases.loc[cases["same"] == truth, ["error", "tie"]].mean() for truth in (True, False))
    rates = (same + different) / 2
    rates["error_same"], rates["error_different"] = same["error"], different["error"]
    rates["cllr"] = cross_entropy(cases["value"].to_numpy(), cases["same"].to_numpy())
    return rates


def _histograms(cases: pd.DataFrame, keys: list[str]) -> Figure:
    groups = cases.groupby([key for key in keys if key != "cans"], sort=False)
    figure, axes = panels(len(groups) // len(FACTORS), len(FACTORS), 2.8)
    for ax, (names, own) in zip(axes.T.flat, groups, strict=True):
        edges = np.histogram_bin_edges(own["value"], 50)
        for same, label in ((True, "same can"), (False, "different cans")):
            ax.hist(own.loc[own["same"] == same, "value"], edges, alpha=0.6, log=True, label=label)
        ax.axvline(0, color="black", linewidth=0.6)
        ax.set_title(", ".join(map(str, names)), fontsize=9)
    figure.supxlabel("log10 Bayes factor")
    figure.supylabel("cases")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure
