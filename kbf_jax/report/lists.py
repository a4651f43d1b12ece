"""What the reports on a list of comparisons are given."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kbf_jax.api.modelling import MOST_STATED
from kbf_jax.report.comparison import case_info, held_out
from kbf_jax.report.figures import BLUE, GREY, ORANGE, embed, in_factors, legend, panels
from kbf_jax.report.plot_data import Picture
from kbf_jax.report.sections import MOST_ROWS, Context, counted, validation_plots
from kbf_jax.report.wording import VerbalScale, shorten

if TYPE_CHECKING:
    from kbf_jax.api.lists import ListSystem, WeighedList
    from kbf_jax.system.listed import FittedList

_POINTS, _MOST_MARKED = 400, 200
_SHOWN_COLUMNS = 5  # of the list's own, in a table


def system(result: ListSystem, folder: Path) -> Context:
    outcomes = {("cross-validation", result.about["model"]): result.fitted.performance.tally}
    return validation_plots(outcomes, folder) | {"curve": _curve(result.fitted, np.empty((0, 1)))}


def weighed(result: WeighedList, scale: VerbalScale) -> Context:
    table, fitted = result.table, result.system.fitted
    log10_bf, withheld = table["log10_bf"].to_numpy(), table["withheld"].to_numpy(bool)
    given = log10_bf[~withheld]
    own = table.iloc[:MOST_ROWS, : min(list(table.columns).index("log10_bf"), _SHOWN_COLUMNS)]
    return {
        **case_info(result.settings["case_info"]),
        "is_stated": len(table) <= MOST_STATED,
        "columns": list(own.columns),
        "rows": list(
            zip(
                own.astype(str).fillna("").to_numpy().tolist(),
                table[:MOST_ROWS].to_dict("records"),
                strict=True,
            )
        ),
        "withheld": counted(table["guard"][withheld]),
        "lowered": counted(table["guard"][~withheld]),
        "band_counts": [
            np.bincount(scale.band(given[side]), minlength=len(scale.bands))
            for side in (given > 0, given <= 0)
        ],
        "validation": held_out(fitted.performance.tally, log10_bf),
        "curve": _curve(fitted, result.scores),
    }


def _curve(fitted: FittedList, scores: np.ndarray) -> Picture | None:
    """The reported factor against the score, where there is only one."""
    if len(fitted.columns) > 1:
        return None
    low, high = fitted.range.low[0], fitted.range.high[0]
    room = fitted.recipe.score_range_end * (high - low)
    grid = np.linspace(low - room, high + room, _POINTS)
    figure, (axes,) = panels(height=2.4, left=0.75, bottom=0.65, top=0.1)
    axes.axvspan(low, high, color="#eef1f4", lw=0, label="Validated scores")
    axes.axhline(0, color=GREY, lw=0.6)
    axes.plot(grid, fitted.weigh(grid[:, None]).reported, color=BLUE, label="Reported factor")
    if len(marked := scores[:_MOST_MARKED]):
        axes.plot(
            marked[:, 0],
            fitted.weigh(marked).reported,
            "D",
            color=ORANGE,
            ms=3.4,
            mfc="none",
            label="This list",
        )
    axes.set(xlabel=shorten(fitted.columns[0], 60), ylabel="Factor", xlim=(grid[0], grid[-1]))
    in_factors(axes.yaxis)
    legend(figure, axes)
    caption = "The factor of each score. Outside those validated it returns to 1, and beyond the plot there is none."
    return Picture(embed(figure), caption)
