"""Fit a system once, save it, and load it again."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from kbf_jax import __version__, progress
from kbf_jax.api.change import changes
from kbf_jax.api.modelling import Modelling, PriorsLike, ReadLike, RecipeLike, load_for_a_fit
from kbf_jax.api.result import Result, recorded
from kbf_jax.api.tables import validation_table
from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.io.load import Dataset, ScoresLike, TableLike
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.store import PathLike
from kbf_jax.io.subgroup import SubgroupLike
from kbf_jax.kernels import KernelLike
from kbf_jax.settings import settings_from
from kbf_jax.system import store
from kbf_jax.system.contents import FOR_ONE_RUN
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.grid import never_validated
from kbf_jax.validation.case_types import Standing
from kbf_jax.validation.interface import Method

if TYPE_CHECKING:
    from kbf_jax.api.compare import Comparison
    from kbf_jax.api.search import Search

SYSTEM = "system.kbf"
_NAME_LENGTH = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class System(Result):
    """A fitted, validated system. `table` has its held-out figures, a row for each type of case.

    Attributes:
        fitted: all that a case needs.
        release: the version of kbf_jax that fitted it.
        checksum, path: of the file that it was loaded from, if it was.
        changes: if it was fitted with `previous`, how it differs from that system.
    """

    fitted: Fitted = field(repr=False)
    release: str = __version__
    checksum: str | None = None
    path: str | None = None
    changes: pd.DataFrame | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, fitted: Fitted, notes: list[str], settings: dict[str, Any], inputs: dict[str, Any], **more: Any
    ) -> System:
        data = Dataset({"population": fitted.population}, [], inputs, fitted.schema.objects)
        table = validation_table(settings["model"], fitted)
        return cls(table=table, notes=notes, settings=settings, data=data, fitted=fitted, **more)

    @property
    def name(self) -> str:
        """The start of a digest of all that decides its numbers. Fitting the same again gives the same name."""
        return self.fitted.identity[:_NAME_LENGTH]

    @property
    def citation(self) -> dict[str, Any]:
        """What a case records of the system that weighed it."""
        return {
            "name": self.name,
            "identity": self.fitted.identity,
            "model": self.fitted.model,
            "data": self.fitted.schema.description,
            "relevant": self.fitted.subgroup,
            "release": self.release,
            "path": self.path,
            "checksum": self.checksum,
        }

    def compare(self, known: TableLike, trace: TableLike, **options: Any) -> Comparison:
        """Weigh every known set against every trace set. The options are those of `kbf_jax.compare`."""
        from kbf_jax.api.compare import compare

        return compare(known=known, trace=trace, system=self, **options)

    def search(self, database: TableLike, trace: TableLike, **options: Any) -> Search:
        """Rank a database's sources for each trace set. The options are those of `kbf_jax.search`."""
        from kbf_jax.api.search import search

        return search(database=database, trace=trace, system=self, **options)

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the system to one file, whole or not at all. `kbf_jax.save` writes its report too."""
        path = Path(path).expanduser()
        if not self.fitted.serves_all:
            raise InputError(FOR_ONE_RUN)
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as {path / SYSTEM}.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or pass overwrite=True.")
        record = {
            "release": self.release,
            "notes": self.notes,
            "settings": self.settings,
            "inputs": self.data.inputs,
        }
        members = store.pack({"fitted": self.fitted, **record})
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as staging:
            store.write(members, Path(staging) / SYSTEM)
            (Path(staging) / SYSTEM).replace(path)
        return path


def load_system(path: PathLike) -> System:
    """The system in a file that `kbf fit` or `System.save` wrote, or in the folder that holds it."""
    file = Path(path).expanduser()
    content, checksum = store.read(file / SYSTEM if file.is_dir() else file)
    fitted, notes = content["fitted"], list(content["notes"])
    origin = {"release": content["release"], "checksum": checksum, "path": os.fspath(path)}
    return System.of(fitted, notes, content["settings"], content["inputs"], **origin)


def as_system(system: System | PathLike) -> System:
    return system if isinstance(system, System) else load_system(system)


def fit(
    population: TableLike,
    *,
    model: str | Method = "auto",
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    recipe: RecipeLike = None,
    relevant: SubgroupLike = None,
    previous: System | PathLike | None = None,
    device: str = "auto",
    read: ReadLike = None,
) -> System:
    """Fit, calibrate and validate a system for every type of case that the population supports.

    Args:
        model: as for `compare`, or a `Method` of your own.
        recipe: tuning constants to change, by name.
        previous: an earlier system, or its file. The result's `changes` then sets the two side by side.

    The other arguments are those of `compare`.
    """
    read, earlier = settings_from(ReadOptions, read), previous and as_system(previous)
    progress.report("Reading")
    data = load_for_a_fit({"population": population}, read, scores, relevant, model, kernel)
    modelling = Modelling.of(model, kernel, priors, recipe, data.tables["population"])
    needs_jax = modelling.needs_jax or (isinstance(earlier, System) and earlier.fitted.needs_jax)
    with computing(device, needs_jax=needs_jax) as used:
        fitted, notes = modelling.fit(data, read)
        if not fitted.validated:
            raise InputError(never_validated(Standing(), ()))
        settings = {"command": "fit", **modelling.settings, **recorded(device=used, read=read)}
        system = System.of(fitted, data.notes + notes, settings, data.inputs)
        if not isinstance(earlier, System):
            return system
        table, more = changes(earlier.fitted, fitted)
    return replace(
        system, changes=table, notes=system.notes + more, settings=settings | {"previous": earlier.citation}
    )
