"""Settings given as plain mappings, as config files and the commands give them."""

from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any, TypeVar

from kbf_jax.errors import InputError

T = TypeVar("T")


def settings_from(kind: type[T], given: T | Mapping[str, Any] | None) -> T:
    """An instance of the dataclass `kind`: the one given, its default, or one built from a mapping."""
    if isinstance(given, kind):
        return given
    if not isinstance(given, Mapping | None):
        raise InputError(f"Expected a {kind.__name__} or a dict of its settings, not {given!r}.")
    known = [field.name for field in fields(kind) if field.init]  # type: ignore[arg-type]
    for key in given or ():
        if key not in known:
            raise InputError(
                f"{kind.__name__} has no setting {key!r}. Its settings: {', '.join(known) or 'none'}."
            )
    return kind(**(given or {}))


def check_seed(seed: int) -> int:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    return int(seed)
