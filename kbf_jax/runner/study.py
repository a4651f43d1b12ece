"""Finding a study's function, or a kernel or a method of the user's, and importing it once in each process."""

import ast
import hashlib
import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from kbf_jax.errors import InputError
from kbf_jax.runner import builtin
from kbf_jax.runner.config import require_known, suggest


@dataclass(frozen=True)
class Source:
    """One module of the user's code, as it was when the run began."""

    module: str
    root: Path
    path: Path
    sha256: str


# The user's modules that this process has imported. A cluster's workers may have several threads.
_imported: dict[str, Source] = {}
_importing = threading.Lock()


@dataclass(frozen=True)
class Study:
    """A study, a kernel or a method by name, so that any process can import it.

    Attributes:
        module: the dotted name of its module.
        name: the name of its function or class.
        root: the folder to import from; None for a built-in study.
        sources: its file, then the modules under `root` that it imports, directly or not.
    """

    module: str
    name: str
    root: Path | None = None
    sources: tuple[Source, ...] = ()

    def function(self) -> Callable[..., Any]:
        """The function that runs one repetition; or the kernel's or the method's class or function."""
        module = self._load()
        if not callable(function := getattr(module, self.name, None)):
            own = [name for name, item in vars(module).items() if _defined_in(module, item)]
            require_known([self.name], own, f"{module.__file__} has no function {{}}")
        return function  # type: ignore[return-value]

    def summariser(self) -> Callable[..., Any] | None:
        """The file's function that makes figures and tables from all the results, if it has one."""
        module = self._load()
        return getattr(module, f"summarise_{self.name}", None) or getattr(module, "summarise", None)

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Put `root` first on the import path, for the block only: new workers inherit that path."""
        if self.root is None:
            yield
            return
        sys.path.insert(0, str(self.root))
        try:
            yield
        finally:
            sys.path.remove(str(self.root))

    def _load(self) -> ModuleType:
        with _importing, self.importable():
            if any(_imported.get(source.module) != source for source in self.sources):
                self._prepare_import()
            module = importlib.import_module(self.module)
        if self.sources and Path(module.__file__ or "").resolve() != self.sources[0].path.resolve():
            raise self._name_taken()
        return module

    def _prepare_import(self) -> None:
        for source in self.sources:
            if not source.path.is_file() or sha256(source.path) != source.sha256:
                raise InputError(
                    f"{source.path} is missing or has changed since the run began. "
                    "On a cluster, every worker needs the same file at that path."
                )
        # Workers and notebooks outlive a run. They must not go on with code that has since been edited.
        stale = {old.root for new in self.sources if (old := _imported.get(new.module, new)) != new}
        for name in [name for name, source in _imported.items() if source.root in stale]:
            sys.modules.pop(name, None)
            del _imported[name]
        for source in self.sources:
            present = sys.modules.get(source.module)
            origin = getattr(present, "__file__", None) or ""
            if present is None or Path(origin).resolve() == source.path.resolve():
                _imported[source.module] = source
            elif self.module == source.module or self.module.startswith(f"{source.module}."):
                raise self._name_taken()
        importlib.invalidate_caches()

    def _name_taken(self) -> InputError:
        return InputError(
            f"Cannot import {self.sources[0].path}, because another module is already called "
            f"{self.module.partition('.')[0]!r}. Rename it."
        )


def find_study(spec: str, folder: Path) -> Study:
    """The study that a config in `folder` names: a built-in one, or `path.py:function`."""
    if spec in builtin.SUMMARIES:
        return Study(builtin.__name__, spec)
    if not names_a_file(spec):
        raise InputError(
            f"Unknown study {spec!r}. {suggest(spec, list(builtin.SUMMARIES))} "
            "A study of your own is written 'path.py:function'."
        )
    return find_in_a_file(spec, folder, "study")


def names_a_file(spec: object) -> bool:
    """Whether it has the form `path.py:name`."""
    return isinstance(spec, str) and spec.rpartition(":")[0].endswith(".py")


def find_in_a_file(spec: str, folder: Path, kind: str) -> Study:
    """What `path.py:name` stands for. `kind` is for messages."""
    file, _, name = spec.rpartition(":")
    path = (folder / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise InputError(f"The {kind}'s file {path} does not exist.")
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    parts = path.relative_to(root).with_suffix("").parts
    if any("." in part for part in parts):
        raise InputError(f"Cannot import {path}: the name of a module or package cannot hold a dot.")
    module = ".".join(parts)
    return Study(module, name, root, _sources(module, root))


def sha256(path: Path) -> str:
    """A file's checksum."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sources(module: str, root: Path) -> tuple[Source, ...]:
    """A module and all that it imports from under `root`, found without running any of it."""
    found: dict[str, Source] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        # This package is known by its version, even when it is run from a checkout under `root`.
        if not name or name in found or name.partition(".")[0] == "kbf_jax":
            continue
        parent = name.rpartition(".")[0]
        waiting.append(parent)
        stem = root.joinpath(*name.split("."))
        for path, package in ((stem / "__init__.py", name), (stem.with_suffix(".py"), parent)):
            if path.is_file():
                found[name] = Source(name, root, path, sha256(path))
                waiting.extend(_imports(path, package))
                break
    return tuple(found.values())


def _imports(path: Path, package: str) -> Iterator[str]:
    """Every dotted name that may be a module imported by this file."""
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            anchor = package.rsplit(".", node.level - 1)[0] if node.level else ""
            yield from (".".join(filter(None, (anchor, node.module, alias.name))) for alias in node.names)


def _defined_in(module: ModuleType, item: object) -> bool:
    return callable(item) and getattr(item, "__module__", None) == module.__name__
