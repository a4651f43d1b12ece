"""What a statement says of its case: the number, the exhibits, the people, the population."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from kbf_jax.errors import InputError
from kbf_jax.io.mapping_file import read_toml

CaseInfoLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None

MOST_CHARACTERS = 20_000


def read_case_info(given: CaseInfoLike) -> dict[str, str]:
    """Each entry of a TOML file or a mapping, as one text. The laboratory chooses the keys."""
    if given is None or isinstance(given, Mapping):
        name, content = "The case information", given or {}
    else:
        name, content = os.fspath(given), read_toml(os.fspath(given), 'examiner = "her name"')
    entries = {str(key): _text(value) for key, value in content.items()}
    if (size := sum(map(len, [*entries, *entries.values()]))) > MOST_CHARACTERS:
        raise InputError(f"{name} has {size:,} characters, and the limit is {MOST_CHARACTERS:,}.")
    return entries


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_text(item)}" for key, item in value.items())
    return "; ".join(map(_text, value)) if isinstance(value, list | tuple) else str(value)
