"""The output folder: whose results it holds, and which units are finished."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

import kbf_jax
from kbf_jax.errors import InputError
from kbf_jax.io.results.output import holds_anything, whole_file
from kbf_jax.io.results.store import write_table
from kbf_jax.runner.config import Config, flatten
from kbf_jax.runner.grid import Point, canonical
from kbf_jax.runner.outcome import Record
from kbf_jax.runner.study import Study, sha256
from kbf_jax.runner.unit import Finished

FINGERPRINT, POINTS = "fingerprint.json", "points.json"
_VERSION = "the version of kbf_jax"
_MODULE, _INPUT = (
    "the module",
    "the input",
)  # a swept value may bring new ones, and its removal take them away
# These keys change how much is run, where, and how it is summarised, but no unit's result.
_FREE_KEYS = {"repetitions", "jobs", "cluster", "summary", "grid"}


class Inputs:
    """The data files of a run, by their names in the config. A folder stands for the files in it."""

    def __init__(self, named: Mapping[str, Path], out: Path) -> None:
        self.files = {name: path for name, path in named.items() if path.is_file()}
        for name, path in named.items():
            for file in sorted(path.rglob("*")):
                inside = file.relative_to(path)
                skipped = any(part.startswith(".") or part == "__pycache__" for part in inside.parts)
                if file.is_file() and not skipped and not file.is_relative_to(out):
                    self.files[f"{name}/{inside.as_posix()}"] = file
        self.listings = {
            f"{_INPUT} {name}": canonical([file for file in self.files if file.startswith(f"{name}/")])
            for name, path in named.items()
            if path.is_dir()
        }
        self._stamps = {file: _stamp(file) for file in self.files.values()}

    def require_unchanged(self) -> None:
        """Raise if a file has been written to since the run began."""
        for file, stamp in self._stamps.items():
            if _stamp(file) != stamp:
                raise InputError(f"{file} changed during the run, so no further results were kept.")


def fingerprint(config: Config, code: Iterable[Study], inputs: Inputs) -> dict[str, str]:
    """All that the units' results depend on, each under a name that a message can show.

    It holds no resolved path, so a run can be moved to another machine and continued there.
    """
    keys = flatten(config.model_dump(exclude=_FREE_KEYS))
    found = {f"the key {key}": canonical(value) for key, value in keys.items()}
    found["the set of the grid's keys"] = canonical(sorted(config.grid))
    found[_VERSION] = kbf_jax.__version__
    found |= {f"{_MODULE} {source.module}": source.sha256 for each in code for source in each.sources}
    return found | {f"{_INPUT} {name}": sha256(path) for name, path in inputs.files.items()} | inputs.listings


class RunFolder:
    """A folder that holds the results of one config only. Only the main process writes to it."""

    def __init__(self, path: Path, identity: Mapping[str, str]) -> None:
        """Take a folder that is empty, or holds a run with this fingerprint. The caller has claimed it."""
        self.path = path
        earlier = self._earlier(identity)
        self.write(FINGERPRINT, json.dumps({**earlier, **identity}, indent=1).encode())

    def numbered(self, points: Sequence[Point]) -> list[Point]:
        """The points, each with the number under which this folder stores its units. New ones get the next."""
        stored = self._read(POINTS, "The folder cannot be continued.") if self.finished() else []
        every = list(dict.fromkeys([*stored, *(canonical(point.values) for point in points)]))
        self.write(POINTS, json.dumps(every, indent=1).encode())
        number = {values: place for place, values in enumerate(every, start=1)}
        return [replace(point, number=number[canonical(point.values)]) for point in points]

    def finished(self) -> set[str]:
        """The keys of the stored units."""
        return {path.stem for path in (self.path / "units").glob("*.json")}

    def store(self, unit: Finished) -> None:
        """Save a unit. Its rows go last: until they are there, it counts as not done."""
        for name, content in unit.files.items():
            self.write(name, content)
        self.write(f"units/{unit.key}.json", json.dumps(unit.rows).encode())

    def rows(self, key: str) -> list[Record]:
        """The rows of a stored unit."""
        return self._read(f"units/{key}.json", "Delete it and run again to redo that unit.")

    def write(self, name: str, content: bytes) -> None:
        """Write a file that, however the process ends, is either whole or absent."""
        with whole_file(self.path / name) as partial:
            partial.write_bytes(content)

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        """Write a CSV file, whole or not at all."""
        with whole_file(self.path / name) as partial:
            write_table(table, partial)

    def _read(self, name: str, advice: str) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except (FileNotFoundError, ValueError) as error:
            raise InputError(f"{self.path / name} is damaged. {advice}") from error

    def _earlier(self, identity: Mapping[str, str]) -> dict[str, Any]:
        """The fingerprint of the results that the folder holds, which must agree with `identity`."""
        stored = self._stored_fingerprint()
        if stored is None and holds_anything(self.path):
            raise InputError(f"{self.path} holds other files. Choose a new or empty output folder.")
        # A run that failed before its first result has nothing to mix with the mended one.
        if stored is None or not (self.finished() or (self.path / "results.csv").exists()):
            return {}
        compared = [
            name
            for name in {**identity, **stored}
            if (name in identity and name in stored) or not name.startswith((_MODULE, _INPUT))
        ]
        if changed := [name for name in compared if identity.get(name) != stored.get(name)]:
            raise InputError(
                f"{self.path} holds the results of a different run: {_listed(changed)} changed. "
                "Choose another output folder, or delete that one."
            )
        return stored

    def _stored_fingerprint(self) -> dict[str, Any] | None:
        try:
            stored = json.loads((self.path / FINGERPRINT).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return stored if isinstance(stored, dict) and _VERSION in stored else None


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None


def _listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
