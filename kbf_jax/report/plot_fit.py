"""The check of a posterior's fit, drawn."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from kbf_jax.inference.diagnostics import KNOWN, MISFIT_RATIO
from kbf_jax.report.figures import BLUE, INK, ORANGE, legend, panels

_LEAST_REACH = 0.5  # of the axis on either side, in log10


def fit_figure(fit: pd.DataFrame, **size: Any) -> Figure:
    """Each stratum's observed mean square, over the median of its predictive draws. `fit` is `Diagnosis.fit`.

    Of several known sets, each has its mark, and the interval is their median one.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = np.log10(fit[["observed", "q05", "q95"]].div(fit["median"], axis=0))
    reach = max(_LEAST_REACH, 1.1 * relative.abs().where(np.isfinite(relative)).max(axis=None))
    groups = relative.clip(-reach, reach).groupby(["stratum", "type"], sort=False)
    several = KNOWN in fit.index.names
    figure, (axes,) = panels(1, height=1.05 + 0.2 * groups.ngroups, left=1.45, bottom=0.7, **size)
    rows, ends = np.arange(groups.ngroups), groups[["q05", "q95"]].median()
    axes.axvspan(*np.log10([1 / MISFIT_RATIO, MISFIT_RATIO]), color=BLUE, alpha=0.07, lw=0)
    axes.axvline(0, color=INK, lw=0.5)
    axes.hlines(rows, ends["q05"], ends["q95"], color=BLUE, lw=3.5, label="90% of the model's draws")
    seen = relative["observed"].clip(-reach, reach)
    label = "Observed, for each known set" if several else "Observed"
    axes.plot(
        seen, groups.ngroup(), "x", color=ORANGE, ms=5, mew=1.2, alpha=0.4 if several else 1, label=label
    )
    axes.set_yticks(rows, [f"{stratum}, {kind}" for stratum, kind in ends.index])
    axes.set(xlim=(-reach, reach), ylim=(len(rows) - 0.5, -0.5), title="Does the model describe the scores?")
    axes.set_xlabel("Mean square, over the model's median")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{float(f'{10**x:.2g}'):g}"))
    if reach > 1:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        ticks = np.log10([0.1, 0.2, 0.5, 1, 2, 5, 10])
        axes.set_xticks(ticks[np.abs(ticks) <= reach])
    legend(figure, axes)
    return figure
