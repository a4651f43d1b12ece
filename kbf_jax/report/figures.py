"""The look that all the plots share, and their way into a page or a file.

Margins are fixed and no text is parsed as mathematics, which makes a plot cheap and any label harmless.
"""

import base64
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import NormalDist
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from kbf_jax.report.wording import format_factor

WIDTH = 7.0  # inches, the width of the text on A4
INK, GREY, PALE = "#1d2733", "#7b8794", "#d5dbe1"
BLUE, ORANGE, GREEN, PURPLE = "#1f5f99", "#c8641b", "#2b8a6e", "#84468f"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, "#a08a1e", "#59a5d8", "#b5384d", INK)

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,
    "text.color": INK,
    "svg.fonttype": "none",  # the browser draws the text, in whatever script it is
    "svg.hashsalt": "kbf",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.labelcolor": INK,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # a fixed place saves a pass over every tick
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "legend.handlelength": 1.8,
    "legend.columnspacing": 1.4,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
}
_STYLING = threading.RLock()


@contextmanager
def style() -> Iterator[None]:
    """Make and save figures inside this. The user's own settings play no part, and are back afterwards."""
    defaults = {key: mpl.rcParamsDefault[key] for key in mpl.rcParamsDefault if not key.startswith("backend")}
    with _STYLING, mpl.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(
    columns: int = 1,
    rows: int = 1,
    *,
    height: float,
    width: float = WIDTH,
    left: float = 0.55,
    right: float = 0.15,
    bottom: float = 0.42,
    top: float = 0.28,
    gap: float = 0.65,
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. All the lengths are in inches."""
    figure = Figure(figsize=(width, height))
    across = (width - left - right - gap * (columns - 1)) / columns
    down = (height - top - bottom - gap * (rows - 1)) / rows
    every = []
    for row in reversed(range(rows)):
        for column in range(columns):
            x, y = left + column * (across + gap), bottom + row * (down + gap)
            axes = figure.add_axes((x / width, y / height, across / width, down / height))
            axes.xaxis.set_major_locator(MaxNLocator(max(int(across * 1.6), 3), steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
            # The default formatter writes a common multiplier where the title stands.
            axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:g}".replace("-", "−")))
            every.append(axes)
    return figure, every


def legend(figure: Figure, axes: Axes, columns: int = 4) -> None:
    """The labels of `axes`, along the foot of the figure."""
    figure.legend(*axes.get_legend_handles_labels(), loc="lower center", ncols=columns, borderaxespad=0)


def in_factors(axis: Axis, most: int = 5) -> None:
    """Label an axis of log10 factors with the factors themselves."""
    axis.set_major_locator(MaxNLocator(most, integer=True))
    axis.set_major_formatter(FuncFormatter(lambda x, _: format_factor(x)))


def normal_quantiles(shares: np.ndarray) -> np.ndarray:
    return np.vectorize(NormalDist().inv_cdf, [float])(shares)


def embed(figure: Figure) -> str:
    """The figure as a data address for an <img>, inside which nothing can run or be fetched."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def write_png(figure: Figure, path: Path) -> Path:
    figure.savefig(path, dpi=170)
    return path
