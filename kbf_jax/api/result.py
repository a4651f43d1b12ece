"""What every command's result has."""

from dataclasses import asdict, dataclass, field, is_dataclass
from typing import Any

import jax
import pandas as pd
import xarray as xr

from kbf_jax.io.load import Dataset
from kbf_jax.kernels import Kernel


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


def recorded(**settings: Any) -> dict[str, Any]:
    """A run's settings as `Result.settings` holds them: kernels and devices by name, dataclasses as dicts."""

    def plain(value: Any) -> Any:
        if isinstance(value, Kernel):
            return repr(value)
        if isinstance(value, jax.Device):
            return value.device_kind
        return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value

    return {name: plain(value) for name, value in settings.items()}
