"""Pictures of many results at once, and of the two-stage test's threshold."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from kbf_jax.report.figures import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, embed, in_factors, legend, panels
from kbf_jax.report.plot_data import Picture
from kbf_jax.report.wording import shorten

if TYPE_CHECKING:
    from kbf_jax.methods.two_stage.procedure import Reference

_MOST_NAMED, _MOST_CELLS = 40, 400
# Most pairs of a grid favour different sources, so that side is the paler.
_LAVENDER, _MIDDLE, _DARK_GREEN = "#bba6cc", "#f6f7f8", "#0b5a43"


def heat_map(
    values: np.ndarray,
    rows: tuple[str, Sequence[str]],
    columns: tuple[str, Sequence[str]],
    key: str,
    *,
    factors: bool,
) -> Picture:
    """A grid of log10 `factors`, or else of numbers from 0 to 1. NaN is drawn orange.

    Args:
        rows, columns: what each side lists, and its labels.
        key: the title of the colour bar; empty for none.
    """
    caption, steps = "", [ceil(n / _MOST_CELLS) for n in values.shape]
    for side, step in enumerate(steps):
        values = np.fmax.reduceat(values, np.arange(0, values.shape[side], step), axis=side)
    if max(steps) > 1:
        caption = f"Each cell shows the largest of up to {steps[0]} × {steps[1]} values."
    names = [
        [shorten(label, 20) for label in labels] if len(labels) <= _MOST_NAMED else []
        for _, labels in (rows, columns)
    ]
    left, bottom = (0.4 + 0.065 * max(map(len, side), default=2) for side in names)
    tall = float(np.clip(0.25 * len(rows[1]), 1.2, 4.6))
    figure, (axes,) = panels(height=tall + bottom + 0.1, left=left, right=1.15, bottom=bottom, top=0.1)

    reach = float(np.abs(np.nan_to_num(values)).max(initial=1))
    colours = LinearSegmentedColormap.from_list(
        "", [_LAVENDER, _MIDDLE, _DARK_GREEN] if factors else [_MIDDLE, BLUE]
    )
    image = axes.imshow(
        values,
        cmap=colours.with_extremes(bad=ORANGE),
        vmin=-reach * factors,
        vmax=reach,
        aspect="auto",
        interpolation="none",
        extent=(0.5, len(columns[1]) + 0.5, len(rows[1]) + 0.5, 0.5),
    )
    for axis, (title, _), labels, turn in zip(
        (axes.yaxis, axes.xaxis), (rows, columns), names, (0, 90), strict=True
    ):
        axis.set_label_text(title if labels else f"{title}, numbered in the order of the input")
        if labels:
            axis.set_ticks(np.arange(len(labels)) + 1, labels, rotation=turn, size=7)
        else:
            axis.set_major_locator(MaxNLocator(7, integer=True))
    if key:
        bar = figure.colorbar(image, axes.inset_axes((1.025, 0, 0.025, 1)), label=key)
        if factors:
            in_factors(bar.ax.yaxis, 6 if tall > 2 else 4)
    return Picture(embed(figure), caption)


def threshold(reference: Reference, case: float | None) -> str:
    """The distribution of h over the pseudo-cases, with the threshold and a single case."""
    figure, (axes,) = panels(height=2.4, bottom=0.65, top=0.12)
    floor = max(min(1e-6, reference.threshold / 100), 1e-300)
    grid = np.linspace(np.log10(floor), 0, 300)
    for kind, colour, line, name in (
        (reference.same, GREEN, "-", "Same source"),
        (~reference.same, PURPLE, "--", "Different sources"),
    ):
        if kind.any():
            rejected = np.average(reference.h[kind] < 10 ** grid[:, None], 1, reference.weights[kind])
            axes.plot(grid, 100 * rejected, line, color=colour, label=name)
    axes.axvline(np.log10(max(reference.threshold, floor)), color=GREY, lw=1, label="Threshold")
    if case is not None:
        name = "This case" + " (off the scale)" * bool(case < floor)
        axes.axvline(np.log10(max(case, floor)), color=INK, ls=":", label=name)
    axes.set(xlabel="log10 h", ylabel="Pairs below it (%)", ylim=(-3, 103))
    legend(figure, axes)
    return embed(figure)
