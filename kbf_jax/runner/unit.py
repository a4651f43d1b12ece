"""One unit of work: one repetition at one grid point, run in whichever process receives it."""

import copy
import re
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from typing import Any

from kbf_jax import progress
from kbf_jax.compile_cache import replacing_damaged_entries
from kbf_jax.device import share_the_gpu, use_device
from kbf_jax.errors import InputError, KbfError
from kbf_jax.runner.config import Config, Keep
from kbf_jax.runner.grid import Point
from kbf_jax.runner.outcome import Outcome, Record, netcdf, png, records, release, runs_together
from kbf_jax.runner.own_code import OwnCode, built
from kbf_jax.runner.study import Study


@dataclass(frozen=True)
class Unit:
    """A repetition, counted from 1, of the study at a grid point."""

    config: Config
    study: Study
    point: Point
    repetition: int
    arguments: dict[str, Any]
    offered: list[str]

    @property
    def key(self) -> str:
        """Its name among the stored units."""
        return f"{self.point.number}-{self.repetition}"

    @property
    def code(self) -> list[Study]:
        """The study, and any kernel or method of the user's."""
        return [self.study, *(each.code for each in self.arguments.values() if isinstance(each, OwnCode))]

    @property
    def seed(self) -> int:
        """The seed that the study is given."""
        return self.point.seed(self.config.seed, self.repetition)

    def keeps(self, policy: Keep) -> bool:
        """Whether its traces, or figures, are saved under that policy."""
        return policy == "all" or (policy == "first" and self.repetition == 1)

    def stem(self, name: str, policy: Keep) -> str:
        """The file name, without a suffix, of one of its figures or traces."""
        parts = [name]
        if self.point.values:
            values = "_".join(f"{key}={value}" for key, value in self.point.labels.items())
            parts += [str(self.point.number), values[:80]]
        if policy == "all":
            parts.append(f"rep{self.repetition}")
        return file_name("_".join(parts))

    def __str__(self) -> str:
        values = ", ".join(f"{key} = {value}" for key, value in self.point.labels.items())
        return f"repetition {self.repetition}{f' of {values}' if values else ''} (seed {self.seed})"


@dataclass(frozen=True)
class Finished:
    """A unit's rows, and the contents of its files by their paths in the output folder."""

    key: str
    rows: list[Record]
    files: dict[str, bytes]


def perform(units: Sequence[Unit], device: str, quiet: bool) -> list[Finished]:
    """Run a unit, or several of one grid point together. It writes nothing: workers may not see the output folder."""
    share_the_gpu()
    where = str(units[0]) + f" or the {len(units) - 1} after it" * (len(units) > 1)
    try:
        with (
            use_device(device),
            replacing_damaged_entries(),
            progress.listening(None) if quiet else nullcontext(),
        ):
            return [_finished(unit, returned) for unit, returned in zip(units, _call(units), strict=True)]
    except KbfError as error:
        raise type(error)(f"In {where}: {error}") from error
    except Exception as error:
        error.add_note(f"The study failed in {where}.")
        raise


def file_name(text: str) -> str:
    """The text with only such characters as every file system allows."""
    return re.sub(r"[^\w=.+-]+", "-", text).strip("-.")


def _call(units: Sequence[Unit]) -> list[Any]:
    """What the study returns for each."""
    first, config = units[0], units[0].config
    own: dict[str, list[Any]] = {
        "seed": [unit.seed for unit in units],
        "repetition": [unit.repetition for unit in units],
        "traces": [unit.keeps(config.traces) for unit in units],
    }
    with ExitStack() as stack:
        for code in first.code:
            stack.enter_context(code.importable())
        function = first.study.function()
        offer = {name: values if runs_together(function) else values[0] for name, values in own.items()}
        offer["device"] = config.device
        # A study that changes its arguments must not affect the next unit in this process.
        returned = function(
            **built(copy.deepcopy(first.arguments)) | {name: offer[name] for name in first.offered}
        )
    if not runs_together(function):
        return [returned]
    if not isinstance(returned, list) or len(returned) != len(units):
        raise InputError(
            f"A study that runs together must return a list of {len(units)} results, one for each seed."
        )
    return returned


def _finished(unit: Unit, returned: Any) -> Finished:
    config, outcome = unit.config, returned if isinstance(returned, Outcome) else Outcome(returned)
    files = {}
    for name, figure in outcome.figures.items():
        if unit.keeps(config.figures):
            files[f"figures/{unit.stem(name, config.figures)}.png"] = png(figure)
        release(figure)
    if unit.keeps(config.traces):
        for name, trace in outcome.traces.items():
            files[f"traces/{unit.stem(name, config.traces)}.nc"] = netcdf(trace)
    return Finished(unit.key, records(outcome.rows), files)
