"""The config file: its keys, and errors that name the key at fault."""

import tomllib
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from kbf_jax.errors import InputError

Keep = Literal["none", "first", "all"]
"""The repetitions of each grid point whose traces, or figures, are saved."""


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, ser_json_inf_nan="strings")


class Summary(_Table):
    """The columns of the results that are summarised (`values`), and those that group them (`by`)."""

    by: list[str] | None = None
    values: list[str] | None = Field(default=None, min_length=1)


class Config(_Table):
    """A config file's contents. docs/configs.md describes each key."""

    study: str
    seed: int = Field(default=0, ge=0)
    repetitions: int = Field(default=1, ge=1)
    model: str | dict[str, Any] | None = None
    kernel: Any = None
    device: Literal["auto", "cpu", "gpu"] = "auto"
    jobs: int | None = None
    cluster: str | None = None
    traces: Keep = "none"
    figures: Keep = "first"
    data: dict[str, Any] = {}
    priors: dict[str, Any] = {}
    sampler: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}
    summary: Summary = Summary()

    @field_validator("jobs")
    @classmethod
    def _some_workers(cls, jobs: int | None) -> int | None:
        if jobs is not None and jobs < 1 and jobs != -1:
            raise ValueError("must be at least 1, or -1 for every core")
        return jobs

    @field_validator("grid", mode="before")
    @classmethod
    def _dotted(cls, grid: Any) -> Any:
        # TOML reads an unquoted kernel.bandwidth as a nested table.
        return flatten(grid) if isinstance(grid, dict) else grid


def read_config(path: Path, **overrides: object) -> Config:
    """Read and validate a TOML file. Overrides that are not None replace its top-level keys."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    given = {key: value for key, value in overrides.items() if value is not None}
    try:
        return Config.model_validate(content | given)
    except ValidationError as error:
        problems = " ".join(_explain(problem) for problem in error.errors())
        raise InputError(f"{path}: {problems}") from None


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def suggest(name: str, choices: Collection[str]) -> str:
    """A sentence that offers the choice nearest to a wrong name, or else all of them."""
    if nearest := get_close_matches(name, choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"The choices are: {', '.join(choices)}." if choices else "It takes none."


def require_known(names: Iterable[str], choices: Collection[str], what: str) -> None:
    """Raise for the first name that is no choice. `what` has a {} for that name."""
    for name in names:
        if name not in choices:
            raise InputError(f"{what.replace('{}', repr(name))}. {suggest(name, choices)}")


def _explain(problem: Mapping[str, Any]) -> str:
    location = [str(part) for part in problem["loc"]]
    key = ".".join(location)
    if problem["type"] == "extra_forbidden":
        table = Summary if len(location) > 1 else Config
        return f"Unknown key {key!r}. {suggest(location[-1], list(table.model_fields))}"
    if problem["type"] == "missing":
        return f"The key {key!r} is required."
    return f"{key} = {problem['input']!r}: {problem['msg'].removeprefix('Value error, ')}."
