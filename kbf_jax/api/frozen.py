"""What every kind of system has: a name, a citation, and a file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from kbf_jax import __version__
from kbf_jax.api.result import Result
from kbf_jax.errors import InputError
from kbf_jax.io.results.output import whole_file
from kbf_jax.io.results.store import PathLike
from kbf_jax.recipe import METHOD_VERSION
from kbf_jax.system import store
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.record import Record

SYSTEM = "system.kbf"
NAME_LENGTH = 12
_UPGRADE = "kbf fit --previous saves the new system, and shows what changed."


@dataclass(frozen=True, eq=False)
class Earlier:
    """A saved system as its own release knew it, where this one had to refit it.

    Attributes:
        table: its validation.
        notice: what the terminal and the statement say first.
    """

    name: str
    release: str
    table: pd.DataFrame = field(repr=False)
    notice: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Frozen(Result, ABC):
    """A fitted, validated system. `table` has its held-out figures.

    Attributes:
        release: the version of kbf_jax that fitted it.
        checksum, path: of the file that it was loaded from, if it was.
        earlier: if it was refitted when it was loaded, what it was before.
        changes: if it was fitted with `previous`, how it differs from that system.
    """

    release: str = __version__
    checksum: str | None = None
    path: str | None = None
    earlier: Earlier | None = None
    changes: pd.DataFrame | None = field(default=None, repr=False)

    @property
    @abstractmethod
    def about(self) -> dict[str, str]:
        """Its `identity`, its `model`, its `data` in words, and its `relevant` subgroup."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], object]:
        """The entries of its record that a fit is made from, and that fit."""

    def completed(self) -> Self:
        """The system, validated for every type of case and not only for those of the run that fitted it."""
        return self

    @property
    def name(self) -> str:
        """The start of a digest of all that decides its numbers. Fitting the same again gives the same name."""
        return self.about["identity"][:NAME_LENGTH]

    @property
    def citation(self) -> dict[str, Any]:
        """What a case records of the system that weighed it."""
        origin = {"release": self.release, "path": self.path, "checksum": self.checksum}
        refitted = {"refitted": f"{self.earlier.notice} {_UPGRADE}"} if self.earlier else {}
        return {"name": self.name, **self.about, **origin, "method_version": METHOD_VERSION, **refitted}

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the system to one file, whole or not at all. `kbf_jax.save` writes its report too."""
        path = Path(path).expanduser()
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as {path / SYSTEM}.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or pass overwrite=True.")
        whole = self.completed()
        entries, fit = whole.stored()
        record = {
            "release": self.release,
            "method_version": METHOD_VERSION,
            "identity": self.about["identity"],
            "notes": self.notes,
            "settings": self.settings,
            "inputs": self.data.inputs,
            "validation": whole.table.to_dict("records"),
        }
        members = store.pack(record | entries, fit)
        with whole_file(path) as partial:
            store.write(members, partial)
        return path


@dataclass(frozen=True, kw_only=True, eq=False)
class OfObjects(Frozen):
    """A system for objects, as the steps of a case see it.

    Attributes:
        record: all that it was fitted from.
        fitted: all that a case needs.
    """

    record: Record = field(repr=False)
    fitted: Fitted = field(repr=False)

    @abstractmethod
    def compare(self, known: Any, trace: Any, **options: Any) -> Any:
        """Weigh every known set against every trace set."""
