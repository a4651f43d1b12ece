"""What every kind of system has: a name, a citation, and a file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kbf_jax import __version__
from kbf_jax.api.result import Result
from kbf_jax.errors import InputError
from kbf_jax.io.output import whole_file
from kbf_jax.io.store import PathLike
from kbf_jax.system import store

SYSTEM = "system.kbf"
_NAME_LENGTH = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Frozen(Result, ABC):
    """A fitted, validated system. `table` has its held-out figures.

    Attributes:
        release: the version of kbf_jax that fitted it.
        checksum, path: of the file that it was loaded from, if it was.
    """

    release: str = __version__
    checksum: str | None = None
    path: str | None = None

    @property
    @abstractmethod
    def about(self) -> dict[str, str]:
        """Its `identity`, its `model`, its `data` in words, and its `relevant` subgroup."""

    @abstractmethod
    def stored(self) -> object:
        """The record that its file holds."""

    @property
    def name(self) -> str:
        """The start of a digest of all that decides its numbers. Fitting the same again gives the same name."""
        return self.about["identity"][:_NAME_LENGTH]

    @property
    def citation(self) -> dict[str, Any]:
        """What a case records of the system that weighed it."""
        return {
            "name": self.name,
            **self.about,
            "release": self.release,
            "path": self.path,
            "checksum": self.checksum,
        }

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the system to one file, whole or not at all. `kbf_jax.save` writes its report too."""
        path, fitted = Path(path).expanduser(), self.stored()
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
        members = store.pack({"fitted": fitted, **record})
        with whole_file(path) as partial:
            store.write(members, partial)
        return path
