"""The figure of a study that draws none of its own: means and standard errors over the grid."""

from collections.abc import Sequence
from textwrap import fill, shorten

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from kbf_jax.runner.tables import STATISTICS

MOST_PANELS, MOST_SERIES, MOST_CATEGORIES = 12, 10, 25


def summary_figure(summary: pd.DataFrame, swept: Sequence[str]) -> Figure:
    """A panel for each quantity. With too many groups to tell apart, a histogram of their means."""
    varied = [name for name in summary.columns.drop(STATISTICS) if summary[name].nunique(dropna=False) > 1]
    # The horizontal axis is numeric if possible, then swept if possible, then the longest.
    rank = {name: (_is_number(summary[name]), name in swept, summary[name].nunique()) for name in varied}
    x = max(varied, key=rank.__getitem__, default=None)
    others = [name for name in varied if name != x]
    series = pd.Series("", index=summary.index)
    for name in others:
        series += f"{', ' if name != others[0] else ''}{name} = " + summary[name].map(str)
    position = summary[x] if x else pd.Series("all", index=summary.index)
    table = summary[STATISTICS].assign(x=position, series=series)
    crowded = series.nunique() > MOST_SERIES or (
        not _is_number(position) and position.nunique() > MOST_CATEGORIES
    )

    quantities = table["quantity"].unique()[:MOST_PANELS]
    columns = min(len(quantities), 3)
    rows = -(-len(quantities) // columns)
    figure = Figure(figsize=(max(4 * columns, 5.5), 3 * rows + 0.8), layout="constrained")
    for number, quantity in enumerate(quantities, start=1):
        axes, panel = figure.add_subplot(rows, columns, number), table[table["quantity"] == quantity]
        if crowded:
            axes.hist(panel["mean"][np.isfinite(panel["mean"])], bins=30)
            axes.set(xlabel=quantity, ylabel="groups")
        else:
            _draw_means(axes, panel)
            axes.set(xlabel=x or "", ylabel=quantity)
        axes.spines[["top", "right"]].set_visible(False)

    if crowded:
        title = f"Means by {', '.join(varied)}"
    elif (most := table["repetitions"].max()) > 1:
        title = f"Mean ± standard error over {most} repetitions"
    else:
        title = "One repetition"
    figure.suptitle(title)
    if others and not crowded:
        handles, names = figure.axes[0].get_legend_handles_labels()
        figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _draw_means(axes: Axes, panel: pd.DataFrame) -> None:
    numeric = _is_number(panel["x"])
    if numeric:
        panel = panel.assign(at=panel["x"])
        ticks = np.unique(panel["x"].dropna())
        if len(ticks) > 2 and ticks[0] > 0 and ticks[-1] >= 30 * ticks[0]:
            axes.set_xscale("log")
        if len(ticks) <= 8:
            axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            axes.minorticks_off()
    else:
        codes, categories = pd.factorize(panel["x"].map(str))
        series, names = pd.factorize(panel["series"])
        panel = panel.assign(at=codes + 0.5 * (series - (len(names) - 1) / 2) / len(names))
        labels = [fill(shorten(name, 60, placeholder="…"), 30) for name in categories]
        slanted = sum(map(len, labels)) > 30
        axes.set_xticks(
            range(len(labels)), labels, rotation=45 * slanted, ha="right" if slanted else "center"
        )
        axes.set_xlim(-0.5, len(labels) - 0.5)
    for name, line in panel.groupby("series", sort=False):
        line = line[np.isfinite(line["mean"])].sort_values("at")
        error = line["standard_error"].fillna(0)
        axes.errorbar(line["at"], line["mean"], error, fmt="o-" if numeric else "o", ms=4, label=str(name))


def _is_number(column: pd.Series) -> bool:
    return is_numeric_dtype(column) and not is_bool_dtype(column)
