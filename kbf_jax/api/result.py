"""What every command's result has."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import xarray as xr

from kbf_jax.io.load import Dataset


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """The outcome of a run. `kbf_jax.save` writes it to a folder, with its report.

    Attributes:
        table: what results.csv holds.
        notes: what the user should know about the run as a whole.
        settings: the command's name, under "command", and all that is needed to repeat it, ready for JSON.
        data: the input, as it was read.
        posterior: draws that ArviZ opens, where a posterior was sampled.
    """

    table: pd.DataFrame
    notes: list[str]
    settings: dict[str, Any]
    data: Dataset = field(repr=False)
    posterior: xr.DataTree | None = field(default=None, repr=False)
