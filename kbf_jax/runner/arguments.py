"""From a grid point to the study's keyword arguments, with every check that can precede the work."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from kbf_jax.errors import InputError
from kbf_jax.io.downloads.datasets import data_folder
from kbf_jax.io.options import ReadOptions
from kbf_jax.runner.config import require_known
from kbf_jax.runner.grid import Point
from kbf_jax.runner.own_code import OwnCode, built

OFFERED = ("seed", "repetition", "device", "traces")
"""What the runner itself passes to a study whose signature names it."""


class Signature:
    """The keywords that a study's function takes."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        parameters = inspect.signature(function).parameters.values()
        named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        self.name = name
        self.takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.offered = [p.name for p in named if p.name in OFFERED]
        if self.takes_any and "seed" not in self.offered:
            self.offered.append("seed")
        self.accepted = [p.name for p in named if p.name not in OFFERED]
        self.required = [p.name for p in named if p.name not in OFFERED and p.default is p.empty]

    def check(self, arguments: Mapping[str, Any]) -> None:
        """Raise unless the function can be called with these and the offered arguments."""
        if reserved := [name for name in arguments if name in OFFERED]:
            raise InputError(f"The runner sets {reserved[0]!r} itself, so it cannot be a setting or swept.")
        if not self.takes_any:
            if "read" in arguments and "read" not in self.accepted:
                raise InputError(f"[data] has reader options, but the study {self.name} takes no 'read'.")
            require_known(arguments, self.accepted, f"The study {self.name} takes no {{}}")
        if missing := [name for name in self.required if name not in arguments]:
            raise InputError(f"The study {self.name} needs {', '.join(map(repr, missing))}.")


def study_arguments(point: Point, folder: Path, signature: Signature) -> dict[str, Any]:
    """The checked arguments at one grid point, for a config in `folder`. Data files become `Path`s."""
    sections = point.sections
    method = {key: sections[key] for key in ("model", "kernel", "priors", "sampler")}
    method = {key: value for key, value in method.items() if value not in (None, {})}
    for key in method.keys() & {"kernel", "model"}:
        method[key] = OwnCode.named_by(key, method[key], folder) or method[key]
    _check_method({key: value for key, value in method.items() if not isinstance(value, OwnCode)})
    built(method)

    reader = [field.name for field in dataclasses.fields(ReadOptions)]
    options = {key: value for key, value in sections["data"].items() if key in reader}
    files = {key: value for key, value in sections["data"].items() if key not in reader}
    if not signature.takes_any:
        require_known(files, [*signature.accepted, *reader], "Unknown key {} in [data]")
    data: dict[str, Any] = {key: _locate(key, value, folder) for key, value in files.items()}
    if isinstance(options.get("mapping"), str):
        options["mapping"] = _locate("mapping", options["mapping"], folder)
    if options:
        data["read"] = _build(ReadOptions, options, "data")

    settings = sections["settings"]
    if twice := settings.keys() & (data.keys() | method.keys()) or data.keys() & method.keys():
        raise InputError(f"The config gives {min(twice)!r} twice.")
    arguments = data | method | settings
    signature.check(arguments)
    return arguments


def _locate(key: str, value: object, folder: Path) -> Path | list[Path]:
    def one(text: object) -> Path:
        if not isinstance(text, str):
            raise InputError(f"data.{key} must be a path or a list of paths. Other values go in [settings].")
        expanded = text.replace("${KBF_DATA}", "$KBF_DATA").replace("$KBF_DATA", str(data_folder().resolve()))
        path = (folder / Path(expanded).expanduser()).resolve()
        if not path.exists():
            hint = " `kbf data` downloads the public data sets." if expanded != text else ""
            raise InputError(f"data.{key} names {path}, which does not exist.{hint}")
        return path

    return [one(text) for text in value] if isinstance(value, list) else one(value)


def _check_method(method: Mapping[str, Any]) -> None:
    """Let the library judge its own settings. It is imported only for a config that has some."""
    if "model" in method:
        from kbf_jax.methods import MODELS

        require_known([str(method["model"])], [*MODELS, "multiclass"], "Unknown model {}")
    if "kernel" in method:
        from kbf_jax.kernels import make_kernel

        if not isinstance(method["kernel"], str | dict):
            raise InputError("kernel must be a name, or a table with a name and parameters.")
        make_kernel(method["kernel"])
    if "priors" in method:
        from kbf_jax.inference.priors import Priors

        _build(Priors, method["priors"], "priors").checked()
    if "sampler" in method:
        from kbf_jax.inference.sampler import Sampler

        _build(Sampler, method["sampler"], "sampler")


def _build(record: type, table: Mapping[str, Any], section: str) -> Any:
    require_known(
        table, [field.name for field in dataclasses.fields(record)], f"Unknown key {{}} in [{section}]"
    )
    try:
        return record(**table)
    except (TypeError, ValueError) as error:
        raise InputError(f"[{section}] cannot be used: {error}") from error
