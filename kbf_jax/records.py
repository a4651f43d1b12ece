"""Records: frozen dataclasses and named tuples, whose fields are arrays, plain values and other records."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

T = TypeVar("T")


def field_names(kind: type) -> list[str]:
    """The fields of a class of records."""
    return [field.name for field in fields(kind) if field.init] if is_dataclass(kind) else list(kind._fields)  # type: ignore[attr-defined]


def fields_of(value: Any) -> dict[str, Any] | None:
    """A record's fields by name, or None for anything else."""
    kind = type(value)
    if not (is_dataclass(kind) or (isinstance(value, tuple) and hasattr(kind, "_fields"))):
        return None
    return {name: getattr(value, name) for name in field_names(kind)}


def substitute(tree: T, part: object) -> T:
    """The tree with `part` in place of every record of its class. What holds none is not copied."""
    if type(tree) is type(part):
        return part
    if (old := fields_of(tree)) is not None:
        new = {name: substitute(value, part) for name, value in old.items()}
        return tree if all(new[name] is old[name] for name in old) else type(tree)(**new)
    if isinstance(tree, tuple):
        items = tuple(substitute(item, part) for item in tree)
        return tree if all(a is b for a, b in zip(items, tree, strict=True)) else items  # type: ignore[return-value]
    return tree
