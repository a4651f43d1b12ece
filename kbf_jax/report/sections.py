"""What each report's template is given, beyond the result itself: its figures and its cut-down tables."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kbf_jax.report import plot_data, plot_results, plot_validation
from kbf_jax.report.figures import PALETTE, WIDTH, embed, legend, panels, write_png
from kbf_jax.report.plot_data import Picture, first_set
from kbf_jax.report.plot_validation import Curve

if TYPE_CHECKING:
    from kbf_jax.api.classify import Classification
    from kbf_jax.api.ranking import Search
    from kbf_jax.api.result import Result, Validation
    from kbf_jax.api.system import System
    from kbf_jax.api.two_stage import TwoStage
    from kbf_jax.validation.performance import Tally

MOST_ROWS = 50
_MOST_CLASSES, _MOST_TRACES, _MOST_CANDIDATES = 10, 20, 10

Context = dict[str, Any]


def validation(result: Validation, folder: Path) -> Context:
    return validation_plots(result.outcomes, folder)


def system(result: System, folder: Path) -> Context:
    usual = result.fitted.validated[0]
    return validation_plots({("cross-validation", result.fitted.model): usual.performance.tally}, folder)


def validation_plots(outcomes: Mapping[tuple[str, str], Tally], folder: Path) -> Context:
    """The four plots, each with a panel for each test. They are also written to the folder."""
    colours = dict(zip(dict.fromkeys(model for _, model in outcomes), PALETTE, strict=False))
    tests: dict[str, list[Curve]] = {}
    for (test, model), tally in outcomes.items():
        tests.setdefault(test, []).append(Curve(*tally, colours[model], model))
    plots, legend_rows = {}, 1 if len(tests) > 1 else ceil(len(colours) / 3)
    for name, draw in plot_validation.PLOTS.items():
        figure, every = panels(
            len(tests),
            width=WIDTH / 2 * len(tests),
            height=2.9,
            left=0.75,
            gap=0.9,
            bottom=0.52 + 0.16 * legend_rows,
        )
        for axes, (test, curves) in zip(every, tests.items(), strict=True):
            draw(axes, curves)
            axes.set_title("Outside test" if test == "outside" else "Cross-validation")
        legend(figure, every[0], 3 * len(tests))
        write_png(figure, folder / f"{name}.png")
        plots[name] = embed(figure)
    return {"plots": plots, "tests": list(tests)}


def search(result: Search) -> Context:
    table = result.table
    best = table[table["rank"] <= _MOST_CANDIDATES].groupby("trace", sort=False)
    return {
        "traces": [list(rows.itertuples()) for _, rows in islice(best, _MOST_TRACES)],
        "sources": int(table["rank"].max()),
        "withheld": counted(table["guard"][table["withheld"]]),
    }


def classification(result: Classification) -> Context:
    from kbf_jax.report import posterior

    known, trace = result.data.tables["known"], result.data.tables["trace"]
    table, held, k = result.table, result.held_out, len(known.names)
    probability = table["probability"].to_numpy().reshape(-1, k)
    unlike, sets = table["unlike_every_class"].to_numpy(bool)[::k], []
    # Where the table is cut, the sets that are unlike every class stay in it.
    for i in np.sort(np.argsort(~unlike, kind="stable")[:MOST_ROWS]):
        own = table.iloc[i * k : (i + 1) * k]
        by_evidence = own.nlargest(2, "log10_bf_to_best")
        sets.append(
            {
                "classes": list(own.nlargest(_MOST_CLASSES, "probability").itertuples()),
                "favoured": by_evidence["source"].tolist(),
                "log10_bf": -np.diff(by_evidence["log10_bf_to_best"])[0],
            }
        )
    truth, predicted = (pd.Index(known.names).get_indexer(pd.Index(held[c])) for c in ("source", "predicted"))
    confusion = np.zeros((k, k))
    np.add.at(confusion, (truth, predicted), held["weight"])
    return {
        "sets": sets,
        "unlike": int(unlike.sum()),
        "set_notes": counted(table["notes"][::k]),
        "equal_priors": np.ptp(table["prior"][:k]) < 1e-12,
        "heat_map": len(unlike) > 1
        and plot_results.heat_map(
            np.where(unlike[:, None], np.nan, probability),
            ("Trace set", trace.names), ("Class", known.names), "Probability", factors=False,
        ),
        "confusion": plot_results.heat_map(
            confusion / np.maximum(confusion.sum(1, keepdims=True), 1e-300),
            ("True class", known.names), ("Most probable class", known.names), "Share", factors=False,
        ),
        "accuracy": np.average(truth == predicted, weights=held["weight"]),
        "confidence": np.average(held["confidence"], weights=held["weight"]),
        "log_loss": np.average(-np.log2(held["probability"]), weights=held["weight"]),
        "chance_loss": np.log2(k),
        "measurements": plot_data.measurements(known, "controls", [first_set(trace, "Trace")]),
        "posterior": result.draws and posterior.section(result.draws),
    }  # fmt: skip


def two_stage(result: TwoStage) -> Context:
    table = result.table
    alike, single = table["indistinguishable"].to_numpy(float, na_value=np.nan), len(table) == 1
    return {
        "first": table.iloc[0],
        # Too few sources cannot assure the level that was asked for.
        "level": max([result.settings["alpha"], *(1 / (each.sources + 1) for each in result.references)]),
        "rows": leading(table, alike + table["h"].to_numpy()),
        "pair_notes": counted(table["notes"]),
        "heat_map": not single and pair_map(result, alike, "", factors=False),
        "untested": int(np.isnan(alike).sum()),
        "threshold": result.references
        and plot_results.threshold(result.references[0], table["h"].iloc[0] if single else None),
        "measurements": _first_pair(result),
    }


def outliers(result: Result) -> Context:
    table = result.table.assign(number=result.table.groupby("source", sort=False).cumcount() + 1)
    return {"rows": leading(table, table["outlier"].to_numpy(float, na_value=0) - table["h"].to_numpy())}


def leading(table: pd.DataFrame, priority: np.ndarray) -> list[Any]:
    """All the rows in their order or, of too many, those of the highest priority."""
    if len(table) > MOST_ROWS:
        table = table.iloc[np.argsort(-priority, kind="stable")[:MOST_ROWS]]
    return list(table.itertuples())


def counted(texts: pd.Series) -> dict[Any, int]:
    """How often each text occurs, the commonest first."""
    return texts[texts != ""].value_counts().to_dict()


def _first_pair(result: Result) -> Picture | None:
    tables = result.data.tables
    sets = [first_set(tables[role], role.capitalize()) for role in ("known", "trace")]
    return plot_data.measurements(tables["population"], "population", sets)


def pair_map(result: Result, values: np.ndarray, key: str, *, factors: bool) -> Picture:
    known, trace = (result.data.tables[role].names for role in ("known", "trace"))
    grid = values.reshape(len(known), len(trace))
    return plot_results.heat_map(grid, ("Known set", known), ("Trace set", trace), key, factors=factors)
