"""How to read one kind of file. docs/formats.md describes each field, and `mapping_file` its TOML."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, TypeAlias

from kbf_jax.io.axes import as_point
from kbf_jax.io.names import ANY, fold, parts_of
from kbf_jax.io.table import Table

Role: TypeAlias = Literal[
    "measurement", "ignore", "name", "axis", "unit", "source", "session", "condition", "fragment", "object",
    "score", "same", "first", "second",
]  # fmt: skip
Layout: TypeAlias = Literal["rows", "columns", "long", "values"]

LABELS: dict[Role, str] = {"session": "sessions", "condition": "conditions", "fragment": "fragments"}
"""Roles beside the source, and the fields of `Objects` that they fill."""
NAMING: tuple[Role, ...] = ("source", "name", "axis")
"""The roles of the columns by whose cells a row can be called."""


@dataclass(frozen=True)
class Column:
    """A column's role, and what its cells mean.

    Attributes:
        unit: as the user states it.
        missing: numbers that stand for no value, such as a matcher's code for a failure.
        same_value: in the role `same`, the cell that means one source.
    """

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    role: Role = "measurement"
    unit: str | None = None
    missing: tuple[float, ...] = ()
    same_value: str | None = None


@dataclass
class Mapping:
    """A field that is None is yet to be proposed. Rows are numbered as an editor shows them.

    Attributes:
        sha256: of the file that it was written for. Without one, it is for every file.
        columns, rows: by name, by a pattern of names, or as "column 3" and "row 7". The others are measurements.
        stated_units: what the file itself states, by column, for the `axis` and for all `values`.
        questions, reasons: about a field, "columns.KEY" or "rows.KEY".
    """

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    sha256: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal["point", "comma"] | None = None
    header_rows: tuple[int, ...] | None = None
    unnamed_columns: int | None = None
    names: tuple[str, ...] | None = None
    units_row: int | None = None
    first_row: int | None = None
    last_row: int | None = None
    skip_other_tables: bool | None = None
    layout: Layout | None = None
    axis_ends: tuple[float, float] | None = None
    axis_unit: str | None = None
    unit: str | None = None
    source_pattern: str | None = None
    file_pattern: str | None = None
    axis_pattern: str | None = None
    merge_labels: bool | None = None
    columns: dict[str, Column] = field(default_factory=dict)
    rows: dict[str, Literal["measurement", "ignore"]] = field(default_factory=dict)

    # These are found anew in each file. They are shown in comments, and neither read nor kept.
    file: str = field(default="", init=False)
    stated_units: dict[int | str, str] = field(default_factory=dict, init=False)
    questions: dict[str, str] = field(default_factory=dict, init=False)
    reasons: dict[str, str] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, plain: dict[str, Any]) -> Mapping:
        """From the form that `plain` gives."""
        columns = {
            key: Column(**_with_tuples(in_full(each))) for key, each in plain.get("columns", {}).items()
        }
        return replace(cls(**_with_tuples(plain)), columns=columns, rows=dict(plain.get("rows", {})))

    def plain(self) -> dict[str, Any]:
        """As its TOML reads, and as records keep it."""
        columns = {key: _filled(column) for key, column in self.columns.items()}
        short = {key: column if len(column) > 1 else column["role"] for key, column in columns.items()}
        return _filled(self) | {"columns": short, "rows": dict(self.rows)}

    def listed_in(self, table: Table, is_own: bool = True) -> dict[int, Column]:
        """The table's columns that it lists. A number goes before a name, and a name before a pattern.

        In a file that is not its own, a number calls only a column without a name.
        """
        by_pattern, by_name, by_number = (dict[int, Column]() for _ in range(3))
        for key, column in reversed(self.columns.items()):
            if 0 < (number := number_in(key, "column")) <= table.width and not table.find(key):
                by_number |= {number - 1: column} if is_own or table.title(number - 1) == str(number) else {}
            elif ANY in key:
                by_pattern |= {j: column for j in range(table.width) if parts_of(table.title(j), key) == {}}
            else:
                by_name |= dict.fromkeys(table.find(key), column)
        return by_pattern | by_name | by_number

    def lacking_in(self, table: Table) -> list[str]:
        """The names, of other columns than plain measurements, that the table does not have."""
        keys = [key for key, column in self.columns.items() if column != Column() and ANY not in key]
        return [key for key in keys if not (table.find(key) or number_in(key, "column"))]

    def likeness(self, header: Sequence[str], width: int) -> float:
        """Above 0 if a table is of its kind: most of their names agree or, where neither has any, their widths."""
        if not (header or self.header_rows):
            last = max((number_in(key, "column") for key in self.columns), default=0)
            return 0 < width == (len(self.names or ()) or last)
        # Where objects are columns, their names say nothing of the kind.
        keys = [
            key
            for key, each in self.columns.items()
            if (self.layout, each.role) != ("columns", "measurement")
        ]
        one, other = ({fold(name) for name in names if as_point(name) is None} for names in (keys, header))
        return len(one & other) / len(one | other) if 2 * len(one & other) > min(len(one), len(other)) else 0


def in_full(column: Any) -> Any:
    """A column may be given by its role alone."""
    return {"role": column} if isinstance(column, str) else column


def number_in(key: str, word: str) -> int:
    """3 of "column 3", or 7 of "row 7"; 0 of a name."""
    match = re.fullmatch(rf"{word} ([0-9]{{1,9}})", key)
    return int(match[1]) if match else 0


def _filled(record: Column | Mapping) -> dict[str, Any]:
    values = {each.name: getattr(record, each.name) for each in fields(record) if each.init}
    return {
        name: value
        for name, value in values.items()
        if value is not None and (name, value) != ("missing", ())
    }


def _with_tuples(plain: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in plain.items()}
