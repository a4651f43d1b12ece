"""What a study returns, and its conversion to plain values that can travel between machines."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

Rows: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame
Record = dict[str, str | int | float | bool | None]

_TOGETHER = "runs_together"


@dataclass(frozen=True)
class Outcome:
    """The result of one repetition, for a study that has more to give than rows.

    Attributes:
        rows: a dict of scalars, a list of them, or a data frame.
        figures: matplotlib figures, by name.
        traces: ArviZ traces, by name.
    """

    rows: Rows = ()
    figures: Mapping[str, Figure] = field(default_factory=dict)
    traces: Mapping[str, DataTree] = field(default_factory=dict)


def together(study: Callable[..., list[Any]]) -> Callable[..., list[Any]]:
    """Mark a study that runs many repetitions in one call.

    Its `seed`, `repetition` and `traces` are lists, and it returns a list with each repetition's result.
    """
    vars(study)[_TOGETHER] = True
    return study


def runs_together(study: Callable[..., Any]) -> bool:
    return getattr(study, _TOGETHER, False)


def records(rows: Rows) -> list[Record]:
    """The rows as dicts of Python scalars, which JSON stores exactly."""
    table: Any = rows
    if isinstance(rows, pd.DataFrame):
        table = (rows.reset_index() if any(rows.index.names) else rows).to_dict("records")
    elif isinstance(rows, Mapping):
        table = [rows]
    if not isinstance(table, list | tuple) or not all(isinstance(row, Mapping) for row in table):
        raise InputError(
            "A study must return a dict of scalars, a list of them, a DataFrame or an Outcome, "
            f"but it returned {rows!r:.60}."
        )
    return [{str(column): _scalar(column, value) for column, value in row.items()} for row in table]


def png(figure: Figure) -> bytes:
    """The figure as a PNG file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150, bbox_inches="tight")
    return buffer.getvalue()


def release(figure: Figure) -> None:
    """Free a figure that pyplot would otherwise hold for the life of the process."""
    if figure.canvas.manager is not None:
        from matplotlib import pyplot

        pyplot.close(figure)


def netcdf(trace: DataTree) -> bytes:
    """The trace as a netCDF file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.nc"
        trace.to_netcdf(str(path), engine="h5netcdf")
        return path.read_bytes()


def _scalar(column: object, value: Any) -> str | int | float | bool | None:
    if value is pd.NA:
        return None
    if getattr(value, "ndim", None) == 0:
        value = np.asarray(value).item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"The study's column {column!r} holds a {type(value).__name__}. Each value must be one number, "
        "string or boolean: return a row for each element."
    )
