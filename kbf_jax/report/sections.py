"""What each report's template is given, beyond the result itself: its figures and its cut-down tables."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from kbf_jax.inference.diagnostics import diagnose
from kbf_jax.report import plot_data, plot_results, plot_validation
from kbf_jax.report.figures import BLUE, PALETTE, WIDTH, embed, legend, panels, write_png
from kbf_jax.report.plot_data import Picture, first_set
from kbf_jax.report.plot_validation import Curve
from kbf_jax.report.posterior import MOST_PLOTTED, intervals, worst
from kbf_jax.report.wording import VerbalScale

if TYPE_CHECKING:
    from kbf_jax.api.classify import Classification
    from kbf_jax.api.compare import Comparison
    from kbf_jax.api.result import Result
    from kbf_jax.api.two_stage import TwoStage
    from kbf_jax.api.validate import Validation
    from kbf_jax.methods.scored import CaseScores

MOST_ROWS = 50
_MOST_PARAMETERS, _MOST_CLASSES = 24, 10
_MISFIT = 2  # how many times the observed spread σ may be before the report points it out

Context = dict[str, Any]


def comparison(result: Comparison, scale: VerbalScale) -> Context:
    table, calibration = result.table, result.bases[0].calibration
    log10_bf, withheld = table["log10_bf"].to_numpy(), table["withheld"].to_numpy(bool)
    figure, (left, middle, right) = panels(3, height=2.45, bottom=0.65, gap=0.75)
    bounded = np.clip(calibration.held_out, *calibration.bounds)
    curves = [Curve.pooled(bounded, calibration.cases.same, calibration.weights, BLUE, "Same source")]
    plot_validation.tippett(left, curves, dashed="Different sources")
    plot_validation.calibration(middle, curves)
    plot_validation.ece(right, curves)
    for axes, title in ((left, "Tippett plot"), (middle, "Calibration"), (right, "Cross-entropy")):
        axes.set_title(title)
    if len(table) == 1 and not withheld[0]:
        plot_validation.mark_case(left, log10_bf[0])
    legend(figure, left)

    context = {
        "first": table.iloc[0],
        "measurements": _first_pair(result),
        "scores": plot_data.score_distributions(result.scores),
        "validation": embed(figure),
        "normality": plot_data.normality(result.scores),
        "posterior": result.posterior and _posterior(result.posterior, _observed(result.scores)),
        "withheld": _counted(table["guard"][withheld]),
        "lowered": _counted(table["guard"][~withheld]),
        "pair_notes": _counted(table["notes"]),
    }
    if len(table) == 1:
        return context
    band, kept = scale.band(log10_bf), ~withheld
    return context | {
        "heat_map": _pair_map(result, np.where(withheld, np.nan, log10_bf), "Reported factor", factors=True),
        "rows": _leading(table, log10_bf),
        "band_counts": [
            np.bincount(band[kept & side], minlength=len(scale.bands))
            for side in (log10_bf > 0, log10_bf <= 0)
        ],
    }


def validation(result: Validation, folder: Path) -> Context:
    """The four plots, each with a panel for each test. They are also written to the folder."""
    colours = dict(zip(result.table["model"].unique(), PALETTE, strict=False))
    tests: dict[str, list[Curve]] = {}
    for (test, model), (reported, _, cases) in result.outcomes.items():
        tests.setdefault(test, []).append(
            Curve.pooled(reported, cases.same, cases.weights(), colours[model], model)
        )
    plots, legend_rows = {}, 1 if len(tests) > 1 else -(-len(colours) // 3)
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


def classification(result: Classification) -> Context:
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
        "set_notes": _counted(table["notes"][::k]),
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
        "posterior": result.posterior and _posterior(result.posterior, pd.Series(dtype=float)),
    }  # fmt: skip


def two_stage(result: TwoStage) -> Context:
    table = result.table
    alike, single = table["indistinguishable"].to_numpy(float), len(table) == 1
    return {
        "first": table.iloc[0],
        # Too few sources cannot assure the level that was asked for.
        "level": max(result.settings["alpha"], *(1 / (each.sources + 1) for each in result.references)),
        "rows": _leading(table, alike + table["h"].to_numpy()),
        "pair_notes": _counted(table["notes"]),
        "heat_map": not single and _pair_map(result, alike, "", factors=False),
        "threshold": plot_results.threshold(result.references[0], table["h"].iloc[0] if single else None),
        "measurements": _first_pair(result),
    }


def outliers(result: Result) -> Context:
    table = result.table.assign(number=result.table.groupby("source", sort=False).cumcount() + 1)
    return {"rows": _leading(table, table["outlier"].to_numpy(float, na_value=0) - table["h"].to_numpy())}


def _leading(table: pd.DataFrame, priority: np.ndarray) -> list[Any]:
    """All the rows in their order or, of too many, those of the highest priority."""
    if len(table) > MOST_ROWS:
        table = table.iloc[np.argsort(-priority, kind="stable")[:MOST_ROWS]]
    return list(table.itertuples())


def _counted(texts: pd.Series) -> dict[Any, int]:
    """How often each text occurs, the commonest first."""
    return texts[texts != ""].value_counts().to_dict()


def _first_pair(result: Result) -> Picture | None:
    tables = result.data.tables
    sets = [first_set(tables[role], role.capitalize()) for role in ("known", "trace")]
    return plot_data.measurements(tables["population"], "population", sets)


def _pair_map(result: Result, values: np.ndarray, key: str, *, factors: bool) -> Picture:
    known, trace = (result.data.tables[role].names for role in ("known", "trace"))
    grid = values.reshape(len(known), len(trace))
    return plot_results.heat_map(grid, ("Known set", known), ("Trace set", trace), key, factors=factors)


def _observed(scores: CaseScores) -> pd.Series:
    """What θ and σ describe, measured directly. In the common-source model σ[within] is only a scale."""
    within, between = scores.within, scores.between
    return pd.Series(
        {
            "theta[kk]": scores.known.mean() if len(scores.known) else np.nan,
            **dict.fromkeys(("theta[PP]", "theta[within]"), within.mean()),
            **dict.fromkeys(("theta[PP']", "theta[between]"), between.mean()),
            "sigma[PP]": within.std(),
            **dict.fromkeys(("sigma[PP']", "sigma[between]"), between.std()),
        }
    )


def _posterior(tree: xr.DataTree, observed: pd.Series) -> Context:
    diagnosis, draws = diagnose(tree), tree["posterior"]
    summary = diagnosis.summary.assign(observed=observed.reindex(diagnosis.summary.index).to_numpy())
    spreads = summary[summary.index.str.startswith("sigma") & (summary["observed"] > 0)]
    inflated = spreads[spreads["q05"] > _MISFIT * spreads["observed"]]
    return {
        "model": draws.attrs.get("model"),
        "chains": draws.sizes["chain"],
        "draws": draws.sizes["draw"],
        "image": intervals(tree, observed),
        "plotted": MOST_PLOTTED if draws.sizes.get("comparison", 0) > MOST_PLOTTED else None,
        "diagnosis": diagnosis,
        "rows": list(summary.iloc[worst(diagnosis, _MOST_PARAMETERS)].itertuples()),
        "observed": bool(len(observed)),
        "inflation": (inflated["mean"] / inflated["observed"]).max() if len(inflated) else None,
    }
