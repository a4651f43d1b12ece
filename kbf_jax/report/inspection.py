"""What the report of `inspect` shows: the values as they were read."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from kbf_jax.api.inspect import Inspection
from kbf_jax.io.axes import as_point
from kbf_jax.objects import Objects
from kbf_jax.report.figures import PALETTE, embed, legend, panels
from kbf_jax.report.plot_data import MOST_FEATURES, Picture
from kbf_jax.report.wording import shorten
from kbf_jax.schema import SPECTRUM

_MOST_BLOCKS, _MOST_OBJECTS, _MAPPING_LINES = 4, 40, 100
_ROWS, _FIRST_COLUMNS, _LAST_COLUMNS, _SOURCES = 15, 6, 2, 30


def inspection(result: Inspection) -> dict[str, Any]:
    """The plots, the sources, a corner of the table and the beginning of its mapping."""
    width, objects = result.table.shape[1], result.objects
    is_cut = width > _FIRST_COLUMNS + _LAST_COLUMNS
    columns = [*range(_FIRST_COLUMNS), *range(width - _LAST_COLUMNS, width)] if is_cut else [*range(width)]
    corner = result.table.iloc[:_ROWS, columns]
    rows = [
        [_cell(as_point(name) or name) for name in corner.columns],
        *([*map(_cell, row)] for row in corner.itertuples(index=False)),
    ]
    if is_cut:
        rows = [[*row[:_FIRST_COLUMNS], "…", *row[_FIRST_COLUMNS:]] for row in rows]
    sources = [] if objects is None else list(zip(objects.names, objects.sizes.tolist(), strict=True))
    return {
        "mapping": [line for line in result.toml.splitlines() if line and line[0] != "#"][:_MAPPING_LINES],
        "header": rows[0],
        "rows": rows[1:],
        "sources": sources[:_SOURCES],
        "more_sources": len(sources[_SOURCES:]),
        "pictures": [] if objects is None or objects.scores is not None else _pictures(objects),
    }


def _cell(value: object) -> str:
    return ("" if np.isnan(value) else f"{value:.6g}") if isinstance(value, float) else str(value)


def _pictures(objects: Objects) -> list[Picture]:
    """Each of the first sources has a colour of its own."""
    rows = np.flatnonzero(objects.source < len(PALETTE))
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_OBJECTS)).astype(int)]
    which = f" {len(rows)} of the {len(objects):,} objects are drawn." * (len(rows) < len(objects))
    which += f" Only the first {_MOST_BLOCKS} blocks are drawn." * (len(objects.blocks) > _MOST_BLOCKS)
    pictures = []
    for block, own in zip(
        objects.blocks or [None], objects.take(rows).in_blocks()[:_MOST_BLOCKS], strict=False
    ):
        figure, caption = _spectra(own) if own.kind == SPECTRUM or own.axis is not None else _features(own)
        legend(figure, figure.axes[0])
        pictures.append(Picture(embed(figure), (f"{block.name}: " if block else "") + caption + which))
    return pictures


def _label(name: str) -> str:
    return " " + shorten(name, 22)  # a legend passes over a label that begins with an underscore


def _spectra(objects: Objects) -> tuple[Figure, str]:
    figure, (axes,) = panels(height=3.3, left=0.75, bottom=0.8, top=0.1)
    axis = np.arange(1, objects.values.shape[1] + 1) if objects.axis is None else objects.axis
    for name, rows, colour in zip(objects.names, objects.rows, PALETTE, strict=False):
        axes.plot(axis, objects.values[rows].T, color=colour, lw=0.7)[0].set_label(_label(name))
    along = "Column" if objects.axis is None else objects.units.axis or "Axis (unit not stated)"
    axes.set(xlabel=along, ylabel=objects.units.values or "Value (unit not stated)")
    axes.margins(x=0)
    return figure, "Each line is one object."


def _features(objects: Objects) -> tuple[Figure, str]:
    values = objects.values[:, :MOST_FEATURES]
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    places = np.divide(values - low, high - low, out=0 * values + 0.5, where=high > low)
    row = np.arange(values.shape[1])
    names = [shorten(name, 20) for name in objects.features[: len(row)]] or [str(j + 1) for j in row]
    figure, (axes,) = panels(height=0.8 + 0.22 * len(row), left=1.5, right=1.5, bottom=0.5, top=0.1)
    for name, rows, colour in zip(objects.names, objects.rows, PALETTE, strict=False):
        marks = places[rows].ravel(), np.tile(row, len(rows))
        axes.plot(*marks, "o", color=colour, ms=3.6, mfc="none", label=_label(name))
    axes.set_yticks(row, names)
    axes.set(xticks=[], ylim=(len(row) - 0.4, -0.6))
    for j in np.flatnonzero(~np.isnan(low)).tolist():
        axes.text(
            1.02, j, f"{low[j]:.4g} to {high[j]:.4g}", va="center", transform=axes.get_yaxis_transform()
        )
    first = f" These are the first {len(row)} features." * (len(row) < objects.values.shape[1])
    return figure, f"Each mark is one object, placed between the least and the greatest value drawn.{first}"
