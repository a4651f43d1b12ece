"""What a statement says of its case: the number, the exhibits, the people, the population."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from kbf_jax.errors import InputError
from kbf_jax.io.files import opening

CaseInfoLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None

MOST_CHARACTERS = 20_000


def read_case_info(given: CaseInfoLike) -> dict[str, str]:
    """Each entry of a TOML file or a mapping, as one text. The laboratory chooses the keys."""
    if given is None or isinstance(given, Mapping):
        name, content = "The case information", given or {}
    else:
        name, path = os.fspath(given), Path(given).expanduser()
        with opening(path):
            data = path.read_bytes()
        try:
            content = tomllib.loads(data.decode("utf-8-sig"))
        except ValueError as error:
            raise InputError(
                f'{name} is not TOML in UTF-8 ({error}). A line reads: examiner = "her name".'
            ) from error
    entries = {str(key): _text(value) for key, value in content.items()}
    if (size := sum(map(len, [*entries, *entries.values()]))) > MOST_CHARACTERS:
        raise InputError(f"{name} has {size:,} characters, and the limit is {MOST_CHARACTERS:,}.")
    return entries


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_text(item)}" for key, item in value.items())
    return "; ".join(map(_text, value)) if isinstance(value, list | tuple) else str(value)
