"""mapping.toml: written with its questions as comments, and checked when it is given back."""

import re
import textwrap
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.mapping import LABELS, Mapping, in_full

_SECTION = "mapping"  # where the files of a run are of several kinds
_COMMENT_WIDTH = 110
_INTRODUCTION = """\
How the files are read. Each QUESTION stands over its proposed answer: check it, correct it, and give this file as
--mapping. A key that is left out is proposed again. The manual's formats.md describes every key."""
_HELP = {
    "sha256": "of that file; in other files of its kind, the rows are looked for anew",
    "header_rows": "[] if nothing names the columns",
    "units_row": "0 if there is none",
    "layout": "each object is in: rows, columns, long (a row for each value) or values (the whole table)",
    "columns": (
        "Roles: measurement, ignore, source, session, condition, fragment, name (of each row's object), axis (its "
        "point or feature), unit. In a list of comparisons: score, same, first, second, ignore. With a unit, or a "
        'code for no value: Sr = {role = "measurement", unit = "ppm", missing = [-1]}'
    ),
    "rows": 'By name or as "row 7": ignore, or measurement.',
}
_FIELDS_OF_PATTERNS: dict[str, set[str]] = {
    "source_pattern": {"source", *LABELS},
    "file_pattern": {"source", *LABELS},
    "axis_pattern": {"axis"},
}


def read_mappings(given: object) -> list[Mapping]:
    """Of a TOML file, or of its content as a dict or a list of them."""
    if given is None:
        return []
    from pydantic import TypeAdapter, ValidationError

    name = given if isinstance(given, str) else "The mapping"
    content = read_toml(given, 'layout = "rows"') if isinstance(given, str) else given
    sections = content.get(_SECTION, [content]) if isinstance(content, dict) else content
    if isinstance(content, dict) and _SECTION in content and len(content) > 1:
        raise InputError(f"{name} has keys above its first [[{_SECTION}]]. Move them under it.")
    try:
        plain = TypeAdapter(list[dict[str, Any]]).validate_python(sections)
        for each in (each for each in plain if isinstance(each.get("columns"), dict)):
            each["columns"] = {key: in_full(column) for key, column in each["columns"].items()}
        mappings = [*map(TypeAdapter(Mapping).validate_python, plain)]
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
        raise InputError(f"{name} is not a valid mapping. {'; '.join(faults)}.") from None
    for mapping in mappings:
        for key, allowed in _FIELDS_OF_PATTERNS.items():
            used = [word for word in re.findall(r"{(\w+)}", getattr(mapping, key) or "") if word != "any"]
            if getattr(mapping, key) and not 0 < len(used) == len(allowed.intersection(used)):
                raise InputError(
                    f"{name}: {key} takes {{any}}, and once each some of {sorted(allowed)} in braces."
                )
    return mappings


def read_toml(name: str, example: str) -> dict[str, Any]:
    with limits.opening(path := Path(name).expanduser()):
        data = path.read_bytes()
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{name} is not TOML in UTF-8 ({error}). A line reads: {example}.") from error


def as_toml(mappings: Sequence[Mapping]) -> str:
    lines = [*_comment(_INTRODUCTION)]
    for mapping in mappings:
        plain, prefix = mapping.plain(), f"{_SECTION}." * (len(mappings) > 1)
        tables = {name: plain.pop(name) for name in ("columns", "rows")}
        lines += ["", *_comment(f"For {mapping.file!r}, and other files of its kind.")]
        lines += [f"[[{_SECTION}]]"] * bool(prefix) + [*_entries(mapping, plain, "")]
        for what in ("axis", "values"):
            if what in mapping.stated_units:
                lines += _comment(f"The file states its {what} in {mapping.stated_units[what]}.")
        for name, entries in tables.items():
            lines += ["", f"[{prefix}{name}]", *_comment(_HELP[name])]
            lines += _entries(mapping, entries, f"{name}.")
    return "\n".join(lines) + "\n"


def _entries(mapping: Mapping, entries: dict[str, Any], prefix: str) -> Iterator[str]:
    import tomlkit

    asked = None
    for key, value in entries.items():
        previous, asked = asked, mapping.questions.get(prefix + key)
        if asked != previous:
            yield from ["", *_comment(f"QUESTION: {asked}" if asked else "")]
        item = tomlkit.inline_table() if isinstance(value, dict) else tomlkit.item(value)
        if isinstance(item, dict):
            item.update(value)
        remark = mapping.reasons.get(prefix + key) or _HELP.get(prefix + key)
        line = f"{tomlkit.key(key).as_string()} = {item.as_string()}"
        yield f"{line}  # {_printable(remark)}" if remark else line


def _comment(text: str) -> Iterator[str]:
    return (f"# {line}" for line in textwrap.wrap(_printable(text), _COMMENT_WIDTH, break_on_hyphens=False))


def _printable(text: str) -> str:
    """A comment quotes the user's text, which must not end it."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
