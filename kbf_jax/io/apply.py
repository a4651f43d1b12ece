"""Read a table by its mapping. Nothing here guesses: what does not agree with the mapping is an error."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby, zip_longest

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import units
from kbf_jax.io.axes import is_count, is_grid
from kbf_jax.io.cells import as_text, is_numeral, limits_or_none
from kbf_jax.io.mapping import LABELS, Column, Mapping
from kbf_jax.io.names import fold, listed, parts_of
from kbf_jax.io.part import Part
from kbf_jax.io.reading import Reading
from kbf_jax.io.table import Table
from kbf_jax.io.values import numbers

_SPARSEST = 4  # times its rows, a long table of features may have cells
_OPENING_ROWS = 25  # that say how many cells a row has


def cut(cells: Table, mapping: Mapping) -> Table:
    """The rows of data under their header, out of all the cells of a file."""
    start, stop = (
        bisect_left(cells.lines, mapping.first_row or 1),
        bisect_right(cells.lines, mapping.last_row or np.inf),
    )
    heading = [line for line in (*(mapping.header_rows or ()), mapping.units_row) if line]
    if start >= stop:
        raise InputError(f"{cells.name} has no rows of data from row {mapping.first_row} on.")
    if not set(heading) <= set(cells.lines[:start]):
        raise InputError(
            f"{cells.name}: header_rows and units_row must hold text, and stand above first_row."
        )
    header = [*(mapping.names or cells.header or header_of(cells, mapping.header_rows, mapping.delimiter))]
    header = [""] * (mapping.unnamed_columns or 0) + header
    sizes = Counter(len(cells.cells(i)) for i in range(start, stop)[:_OPENING_ROWS])
    width = max(len(header), max(sorted(sizes), key=sizes.__getitem__))
    for i in range(start, stop) if cells.width > width else ():
        if cells.extent(i) > width:
            raise InputError(
                f"{cells.name}, row {cells.lines[i]}, column {width + 1}: the row has {cells.extent(i)} cells, but the "
                f"table has {width} columns. Look for a stray delimiter, or decimal commas in a file that commas separate."
            )
    outside = [i for i in (*range(start), *range(stop, len(cells))) if cells.lines[i] not in heading]
    return replace(
        cells.take(range(start, stop)),
        header=header and header + [""] * (width - len(header)),
        width=width,
        about=[*map(cells.line, outside), *cells.about],
        units=cells.row(cells.lines.index(mapping.units_row)) if mapping.units_row else (),
    )


def header_of(cells: Table, lines: Sequence[int] | None, delimiter: str | None) -> list[str]:
    """The names in some rows, joined. In an upper row, a name also stands over the empty cells after it."""
    places = [bisect_left(cells.lines, line) for line in lines or () if line <= cells.lines[-1]]
    rows = [cells.cells(i)[: cells.extent(i)] for i in places]
    for row in rows:  # a # makes the row a comment
        row[:1] = [] if row[0] == "#" and delimiter == "space" else [row[0].lstrip("# ") or row[0]]
    rows[:-1] = [
        [*accumulate(row + [""] * cells.width, lambda left, name: name or left)] for row in rows[:-1]
    ]
    return [" ".join(" ".join(parts).split()) if parts[-1] else "" for parts in zip(*rows, strict=False)]


def without_ignored_rows(table: Table, mapping: Mapping, naming: Sequence[int]) -> Table:
    """A row is called by its number, or by its cell in one of the columns that name things."""
    if not mapping.rows:
        return table
    keys = zip(map("row {}".format, table.lines), *map(table.text, naming), strict=True)
    roles = (next(filter(None, map(mapping.rows.get, own)), None) for own in keys)
    kept = [i for i, role in enumerate(roles) if role != "ignore"]
    if not kept:
        raise InputError(f"{table.name} has no rows but those that its mapping ignores.")
    return table if len(kept) == len(table) else table.take(kept)


def labels_by_pattern(place: str, names: Sequence[str], pattern: str | None) -> dict[str, np.ndarray]:
    """The source, session, condition or fragment that each name holds."""
    found = {name: parts_of(name, pattern) or {} for name in names} if pattern else {}
    if others := [name for name, parts in found.items() if not parts]:
        raise InputError(f"{place}: the mapping's pattern {pattern!r} does not match {listed(others)}.")
    roles = next(iter(found.values()), {})
    return {role: np.array([found[name][role] for name in names], object) for role in roles}


def merged(labels: np.ndarray) -> np.ndarray:
    """Labels that differ only in case or in the kind of space, each in the first of its spellings."""
    first: dict[str, str] = {}
    return np.array([first.setdefault(fold(label), label) for label in labels], object)


@dataclass(frozen=True)
class Mapped:
    """A table that has been cut out of its file, with its mapping."""

    table: Table
    mapping: Mapping
    reading: Reading

    @cached_property
    def columns(self) -> list[Column]:
        listed_columns, other = self.mapping.listed_in(self.table), Column()
        return [listed_columns.get(j, other) for j in range(self.table.width)]

    def having(self, *roles: str) -> list[int]:
        return [j for j, column in enumerate(self.columns) if column.role in roles]

    def only(self, role: str) -> int | None:
        """The one column of that role, if there is any."""
        if len(found := self.having(role)) > 1:
            raise InputError(
                f"{self.table.name} has {len(found)} columns as its {role}: {listed([*map(self.table.title, found)])}. Keep one."
            )
        return found[0] if found else None

    def without_codes(self, values: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """With NaN for the numbers that stand for no value."""
        if not any(self.columns[j].missing for j in columns):
            return values
        is_code = [np.isin(own, self.columns[j].missing) for own, j in zip(values.T, columns, strict=True)]
        return np.where(np.transpose(is_code), np.nan, values)

    def labels(self) -> dict[str, np.ndarray]:
        """What the columns that are no measurements say of each row."""
        table, pattern = self.table, self.mapping.source_pattern
        labels = {role: table.labels(j) for role in ("source", *LABELS) if (j := self.only(role)) is not None}
        if pattern:
            if not (naming := self.having("source") or self.having("name", "object")):
                raise InputError(f"{table.name}: source_pattern needs a column whose role is name.")
            labels |= labels_by_pattern(table.name, table.labels(naming[0]).tolist(), pattern)
        if self.mapping.merge_labels and "source" in labels:
            labels["source"] = merged(labels["source"])
        return labels | self.reading.labels_asked_for(table)

    def objects(self) -> list[Part]:
        if not self.having("measurement"):
            raise InputError(
                f"{self.table.name} has no columns of measurements. It may be cut short; or check --delimiter; "
                "a table that only names objects needs --scores."
            )
        layouts = {
            "rows": self._in_rows,
            "columns": self._in_columns,
            "long": self._long,
            "values": self._values,
        }
        return layouts[self.mapping.layout or "rows"]()

    def _part(self, table: Table, columns: Sequence[int]) -> Part:
        values, limits = self.reading.cells(table, columns)
        if np.isnan(known := self.without_codes(values, columns)).any() and not self.reading.gaps:
            i, k = np.argwhere(np.isnan(known))[0]
            raise InputError(f"{table.where(i, columns[k])}: the value is missing, by the mapping's code.")
        return Part(table.name, known, limits)

    def _unit(self, j: int | None, otherwise: str = "values") -> str:
        """The user's word goes before the file's, and a column's own before that for all."""
        own = self.columns[j].unit if j is not None else None
        for_all, stated = (
            self.mapping.unit if otherwise == "values" else self.mapping.axis_unit,
            self.mapping.stated_units,
        )
        return own or for_all or stated.get(-1 if j is None else j) or stated.get(otherwise, "")

    def _units_of_rows(self, table: Table) -> list[str]:
        return [""] * len(table) if (j := self.only("unit")) is None else table.text(j)

    def _in_rows(self) -> list[Part]:
        table, columns, pattern = self.table, self.having("measurement"), self.mapping.axis_pattern
        names = [table.title(j) for j in columns] if table.header else []
        if pattern:
            names = [(parts_of(name, pattern) or {}).get("axis", name) for name in names]
        stated = units.of_spectra(self._unit(None, "axis"), self._unit(None))
        part = replace(self._part(table, columns), labels=self.labels(), units=stated)
        own = {name: unit for name, j in zip(names, columns, strict=False) if (unit := self._unit(j))}
        parts, start = [], 0
        for unit, run in groupby(self._units_of_rows(table)):
            rows = slice(start, start := start + len([*run]))
            in_one_unit = replace(
                part.rows(rows), feature_units=dict.fromkeys(names if unit else (), unit) | own
            )
            parts.append(in_one_unit.named(names))
        return parts

    def _in_columns(self) -> list[Part]:
        """Each measurement lies on the nearest axis to its left. An axis may end before a longer one does."""
        axes, parts = self.having("axis") or self.having("name", "source")[:1], []
        if not axes:
            raise InputError(
                f"{self.table.name}: objects in columns need a column whose role is axis or name."
            )
        for (axis, unit), run in groupby(
            self.having("measurement"), lambda j: (axes[max(bisect_left(axes, j) - 1, 0)], self._unit(j))
        ):
            table, columns = self.table, [*run]
            if len(axes) > 1:
                table = table.take(
                    range(max((i for i, cell in enumerate(table.text(axis)) if cell), default=0) + 1)
                )
            down = self._part(table, columns)
            labels = labels_by_pattern(table.name, [*map(table.title, columns)], self.mapping.source_pattern)
            part = Part(table.name, down.values.T, None if down.limits is None else down.limits.T, labels)
            parts.append(self._on(part, table, axis, unit))
        return parts

    def _long(self) -> list[Part]:
        """Rows with the same labels and names are one object. A point's second occurrence begins the next."""
        table, axis, value = self.table, self.only("axis"), self.only("measurement")
        if axis is None or value is None:
            raise InputError(f"{table.name}: a long table needs a column whose role is axis.")
        labels, point = self.labels(), pd.factorize(table.labels(axis))[0]
        keys = pd.DataFrame({j: table.text(j) for j in self.having("name")} | labels, range(len(table)))
        keys["turn"] = keys.assign(point=point).groupby([*keys, "point"]).cumcount()
        row = keys.groupby([*keys], sort=False).ngroup().to_numpy()
        objects, points = (np.unique(each, return_index=True)[1] for each in (row, point))
        is_spectrum, names = is_numeral(table.text(axis)[0]), table.take(points.tolist())
        if len(objects) * len(points) > len(table) * (
            1 if is_spectrum or not self.reading.gaps else _SPARSEST
        ):
            raise InputError(
                f"{table.name} is a long table, but its objects do not all have the same points in column "
                f"{table.title(axis)!r}. Give each a row for every point, with an empty cell if it has no value."
            )
        if self._units_of_rows(table) != np.array(self._units_of_rows(names))[point].tolist():
            raise InputError(f"{table.name} gives one feature in several units. Give each in one.")
        down, (values, limits) = self._part(table, [value]), np.full((2, len(objects), len(points)), np.nan)
        values[row, point] = down.values[:, 0]
        limits[row, point] = np.nan if down.limits is None else down.limits[:, 0]
        part = Part(
            table.name, values, limits_or_none(limits), {role: own[objects] for role, own in labels.items()}
        )
        return [self._on(part, names, axis, self._unit(value))]

    def _values(self) -> list[Part]:
        """One spectrum, row after row. The last row may be short."""
        if self.mapping.axis_ends is None:
            raise InputError(f"{self.table.name}: the layout values needs axis_ends.")
        values = numbers(self.table, self.having("measurement"), gaps=True).ravel()
        values = values[: np.flatnonzero(~np.isnan(values)).max(initial=0) + 1]
        if not np.isfinite(values).all():
            raise InputError(f"{self.table.name} lacks a value within its spectrum.")
        stated = units.of_spectra(self._unit(None, "axis"), self._unit(None))
        return [
            Part(
                self.table.name,
                values[None],
                axis=np.linspace(*self.mapping.axis_ends, len(values)),
                units=stated,
            )
        ]

    def _on(self, part: Part, table: Table, j: int, unit: str) -> Part:
        """The part, with the features that a column names, or on the axis that it holds."""
        names = table.text(j)
        part = replace(part, units=units.of_spectra(self._unit(j, "axis"), unit))
        if 2 * sum(map(is_numeral, names[:_OPENING_ROWS])) > len(names[:_OPENING_ROWS]):
            axis = numbers(table, [j])[:, 0]
            if (twice := pd.Index(axis).duplicated()).any():
                i = int(twice.argmax())
                raise InputError(
                    f"{table.where(i, j)}: {names[i]} stands twice on the axis. Put each spectrum in a column of its own."
                )
            if part.units.axis or (is_grid(axis) and not is_count(np.sort(axis))):
                return replace(part, axis=axis)
            names = [*map(as_text, axis)]
        else:
            names = table.labels(j).tolist()
        own = zip_longest(names, self._units_of_rows(table))
        return replace(part, feature_units={name: each or unit for name, each in own if each or unit}).named(
            names
        )
