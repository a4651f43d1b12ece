"""What every command's result has."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, is_dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from kbf_jax.inference.arviz_form import Posterior, for_arviz
from kbf_jax.io.load import Dataset
from kbf_jax.kernels import Kernel
from kbf_jax.validation.performance import Tally

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """The outcome of a run. `kbf_jax.save` writes it to a folder, with its report.

    Attributes:
        table: what results.csv holds.
        notes: what the user should know about the run as a whole.
        settings: the command's name, under "command", and all that is needed to repeat it, ready for JSON.
        data: the input, as it was read.
        draws: the posterior, if the run itself sampled one.
    """

    table: pd.DataFrame
    notes: list[str]
    settings: dict[str, Any]
    data: Dataset = field(repr=False)
    draws: xr.DataTree | None = field(default=None, repr=False)

    @cached_property
    def posterior(self) -> Posterior | None:
        """The draws, in the class that the installed ArviZ takes; or None."""
        return None if self.draws is None else for_arviz(self.draws)

    @property
    def sampled(self) -> xr.DataTree | None:
        """The posterior, if it is there without further work. That is what is saved."""
        return self.draws


@dataclass(frozen=True, kw_only=True, eq=False)
class Validation(Result):
    """The result of `validate`. `table` has a row for each model and test.

    Attributes:
        outcomes: by test (`cross-validation` or `outside`) and model, the factors behind each row.
    """

    outcomes: dict[tuple[str, str], Tally] = field(repr=False)


def recorded(**settings: Any) -> dict[str, Any]:
    """A run's settings as `Result.settings` holds them: kernels by name, and dataclasses as dicts."""

    def plain(value: Any) -> Any:
        if isinstance(value, Kernel):
            return repr(value)
        return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value

    return {name: plain(value) for name, value in settings.items()}
