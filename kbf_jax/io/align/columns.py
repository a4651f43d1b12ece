"""The same features in the same order in every table."""

from collections.abc import Sequence
from dataclasses import replace

from kbf_jax.errors import InputError
from kbf_jax.io.align.grid import on_one_grid
from kbf_jax.io.names import fold, listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Part


def align(
    reference: Sequence[Part],
    others: Sequence[Part],
    options: ReadOptions,
    notes: list[str],
    prefix: str = "",
) -> list[Part]:
    """Match columns by wavenumber, by name or, where they have no names, by position. `prefix` is their block's."""
    parts = [*reference, *others]
    first = next((part for part in parts if _is_named(part)), parts[0])
    if first is not parts[0] and not any(map(_is_named, reference)):
        raise InputError(
            f"{first.name} names its columns, but {parts[0].name} does not, and named columns are never matched by "
            "position. Name the columns of both, or of neither: a mapping can give names, or header_rows = []."
        )
    parts = [part if _is_named(part) else _by_position(part, first, notes) for part in parts]
    if all(part.axis is not None for part in parts):
        return on_one_grid(parts[: len(reference)], parts[len(reference) :], options, notes)
    for part in parts:
        if not part.features and part.axis is not None:
            other = next(other for other in parts if other.axis is None)
            raise InputError(
                f"{part.name} holds spectra, but the columns of {other.name} are not named by wavenumbers."
            )
    return [_by_name(part, first, prefix) for part in parts]


def _is_named(part: Part) -> bool:
    return bool(part.features) or part.axis is not None


def _by_position(part: Part, first: Part, notes: list[str]) -> Part:
    count, wanted = part.values.shape[1], first.values.shape[1]
    if count != wanted:
        raise InputError(
            f"{part.name} has {count:,} features, but {first.name} has {wanted:,}. "
            "Columns without names are matched by position, so their numbers must agree."
        )
    if _is_named(first):
        notes.append(f"{part.name} does not name its columns; they were taken in the order of {first.name}.")
    return replace(part, features=first.features, axis=first.axis)


def _by_name(part: Part, first: Part, prefix: str) -> Part:
    if part.features == first.features:
        return replace(part, axis=first.axis)
    # Case counts only where it tells two features apart, as it does Co and CO.
    distinct = all(len({*map(fold, one.features)}) == len(one.features) for one in (part, first))
    key = fold if distinct else str
    for one, other in [(part, first), (first, part)]:
        held = {*map(key, one.features)}
        if lacking := [prefix + name for name in other.features if key(name) not in held]:
            raise InputError(
                f"{one.name} lacks the column{'s' * (len(lacking) > 1)} {listed(lacking)} of {other.name}. "
                "Every table needs the same features: add what is missing, with empty cells if it was not measured, "
                f"or give --exclude {lacking[0]!r}."
            )
    position = {key(name): j for j, name in enumerate(part.features)}
    ordered = part.columns([position[key(name)] for name in first.features])
    return replace(ordered, features=first.features, axis=first.axis)
