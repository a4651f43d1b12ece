"""Figure 2.1: how far the common-source and score-based ratios stray from the specific-source ratio."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.stats import norm

from experiments.shared import panels
from kbf_jax.methods.univariate import common_source_log10_lr, specific_source_log10_lr
from kbf_jax.runner.outcome import Outcome


def ratios(
    seed: int, mean: float, var_between: float, var_trace: float, known: dict[str, list[float]], cases: int
) -> Outcome:
    """One trace and one control measurement a case, drawn by (2.4) and (2.5).

    Args:
        mean, var_between: of the population's source means.
        known: the mean and the variance of each known source, by name.
    """
    rng, parts = np.random.default_rng(seed), []
    for name, (source_mean, var_control) in known.items():
        same = np.arange(2 * cases) < cases
        control = rng.normal(source_mean, np.sqrt(var_control), len(same))
        origin = np.where(same, source_mean, rng.normal(mean, np.sqrt(var_between), len(same)))
        trace = rng.normal(origin, np.sqrt(var_trace))
        # The score is the distance. Its densities are exact, so no gap below is an error of estimation.
        score = np.abs(trace - control)
        mates = _log10_folded(score, 0, var_trace + var_control)
        rivals = {
            "common source (2.3)": common_source_log10_lr(
                control,
                trace,
                mean=mean,
                var_between=var_between,
                var_first=var_control,
                var_second=var_trace,
            ),
            "score, common source": mates
            - _log10_folded(score, 0, 2 * var_between + var_trace + var_control),
            "score, asymmetric": mates - _log10_folded(score, mean - trace, var_between + var_control),
            "score, suspect-anchored": _log10_folded(score, source_mean - control, var_trace)
            - _log10_folded(score, mean - control, var_between + var_trace),
        }
        specific = specific_source_log10_lr(
            trace, source_mean=source_mean, mean=mean, var_between=var_between, var_trace=var_trace
        )
        labels = {"known": name, "truth": np.where(same, "Hp", "Hd"), "specific": specific}
        parts += [pd.DataFrame(labels | {"ratio": ratio, "value": value}) for ratio, value in rivals.items()]
    table = pd.concat(parts)
    gap = table["value"] - table["specific"]
    rows = table.assign(
        gap=gap.abs(), overstated=gap > 0, opposite=table["value"] * table["specific"] < 0
    ).groupby(["known", "ratio", "truth"], sort=False)[["gap", "overstated", "opposite"]]
    return Outcome(rows.mean(), {"ratios": _scatter(table)})


def _log10_folded(at: np.ndarray, mean: ArrayLike, variance: float) -> np.ndarray:
    """The log10 density of the size of a normal variable."""
    return np.logaddexp(*norm.logpdf([at, -at], mean, np.sqrt(variance))) / np.log(10)


def _scatter(table: pd.DataFrame) -> Figure:
    figure, axes = panels(
        table["known"].nunique(), table["ratio"].nunique(), 1.9, 1.6, sharex=True, sharey=True
    )
    for ax, ((known, ratio), own) in zip(
        axes.flat, table.groupby(["known", "ratio"], sort=False), strict=True
    ):
        for truth, cases in own.groupby("truth"):
            ax.plot(cases["specific"], cases["value"], ".", markersize=1.5, label=f"{truth} is true")
        ax.axline((0, 0), slope=1, color="black", linewidth=0.5)
        ax.set(xlim=(-8, 5), ylim=(-8, 5), ylabel=known)
        ax.set_title(ratio if ax in axes[0] else "", fontsize=9)
        ax.label_outer()
    figure.supxlabel("log10 specific-source ratio (2.7)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, markerscale=6)
    return figure
