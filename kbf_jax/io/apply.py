"""Read a table by its mapping. Nothing here guesses: what does not agree with the mapping is an error."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import units
from kbf_jax.io.axes import HEAD, is_grid
from kbf_jax.io.cells import as_text, is_numeral, is_word, limits_or_none
from kbf_jax.io.mapping import LABELS, Column, Mapping
from kbf_jax.io.names import fold, listed, parts_of
from kbf_jax.io.part import Part
from kbf_jax.io.reading import Reading
from kbf_jax.io.table import Table
from kbf_jax.io.values import numbers
from kbf_jax.objects import Units

_SPARSEST = 4  # times its rows, a long table of features may have cells


def labels_by_pattern(place: str, names: Sequence[str], pattern: str | None) -> dict[str, np.ndarray]:
    """The source, session, condition or fragment that each name holds."""
    found = {name: parts_of(name, pattern) or {} for name in names} if pattern else {}
    if others := [name for name, parts in found.items() if not parts]:
        raise InputError(f"{place}: the mapping's pattern {pattern!r} does not match {listed(others)}.")
    roles = next(iter(found.values()), {})
    return {role: np.array([found[name][role] for name in names], object) for role in roles}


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
            names = listed([*map(self.table.title, found)])
            raise InputError(f"{self.table.name} has several columns as its {role}: {names}. Keep one.")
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
        roles: list[str] = ["source", *LABELS]
        labels = {role: table.labels(j) for role in roles if (j := self.only(role)) is not None}
        if pattern:
            if not (naming := self.having("source") or self.having("name", "object")):
                raise InputError(f"{table.name}: source_pattern needs a column whose role is name.")
            labels |= labels_by_pattern(table.name, table.labels(naming[0]).tolist(), pattern)
        if self.mapping.merge_labels and "source" in labels:
            first: dict[str, str] = {}  # of the spellings
            labels["source"] = np.array(
                [first.setdefault(fold(each), each) for each in labels["source"]], object
            )
        return labels | self.reading.labels_asked_for(table)

    def objects(self) -> list[Part]:
        if not self.having("measurement"):
            raise InputError(
                f"{self.table.name} has no columns of measurements. It may be cut short; or check --delimiter; "
                "a table that only names objects needs --scores."
            )
        layouts = {"columns": self._in_columns, "long": self._long, "values": self._values}
        return layouts.get(str(self.mapping.layout), self._in_rows)()

    def _part(self, table: Table, columns: Sequence[int]) -> Part:
        values, limits = self.reading.cells(table, columns)
        known = self.without_codes(values, columns)
        if known is not values and not self.reading.gaps and np.isnan(known).any():
            i, k = np.argwhere(np.isnan(known))[0]
            raise InputError(f"{table.where(i, columns[k])}: the value is missing, by the mapping's code.")
        return Part(table.name, known, limits)

    def _unit(self, j: int = -1) -> str:
        """Of a column's values, or of all. The user's word goes before the file's."""
        stated, own = self.mapping.stated_units, self.columns[j].unit if j >= 0 else None
        return own or self.mapping.unit or stated.get(j) or stated.get("values", "")

    def _spectral_units(self, unit: str, axis: int = -1) -> Units:
        stated, own = self.mapping.stated_units, self.columns[axis].unit if axis >= 0 else None
        return units.of_spectra(
            own or self.mapping.axis_unit or stated.get(axis) or stated.get("axis", ""), unit
        )

    def _units_of_rows(self, table: Table) -> list[str]:
        return [""] * len(table) if (j := self.only("unit")) is None else table.text(j)

    def _in_rows(self) -> list[Part]:
        table, columns, pattern = self.table, self.having("measurement"), self.mapping.axis_pattern
        names = [table.title(j) for j in columns] if table.header else []
        if pattern:
            names = [(parts_of(name, pattern) or {}).get("axis", name) for name in names]
        part = replace(
            self._part(table, columns), labels=self.labels(), units=self._spectral_units(self._unit())
        )
        own = {name: unit for name, j in zip(names, columns, strict=False) if (unit := self._unit(j))}
        parts, start = [], 0
        for unit, run in groupby(self._units_of_rows(table)):
            rows = part.rows(slice(start, start := start + len([*run])))
            of_the_rows = dict.fromkeys(names, unit) if unit else {}
            parts.append(replace(rows, feature_units=of_the_rows | own).named(names))
        return parts

    def _in_columns(self) -> list[Part]:
        """Each measurement lies on the nearest axis to its left. An axis may end before a longer one does."""
        axes, parts = self.having("axis"), []

        def axis_and_unit(j: int) -> tuple[int, str]:
            return axes[max(bisect_left(axes, j) - 1, 0)], self._unit(j)

        for (axis, unit), run in groupby(self.having("measurement"), axis_and_unit):
            table, columns = self.table, [*run]
            if len(axes) > 1:
                last = max((i for i, cell in enumerate(table.text(axis)) if cell), default=0)
                table = table.take(range(last + 1))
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
        names, may_lack_some = table.take(points.tolist()), self.reading.gaps and is_word(table.text(axis)[0])
        if len(objects) * len(points) > len(table) * (_SPARSEST if may_lack_some else 1):
            raise InputError(
                f"{table.name} is a long table, but its objects do not all have the same points in column "
                f"{table.title(axis)!r}. Give each a row for every point, with an empty cell if it has no value."
            )
        if self._units_of_rows(table) != np.array(self._units_of_rows(names))[point].tolist():
            raise InputError(f"{table.name} gives one feature in several units. Give each in one.")
        down, (values, limits) = self._part(table, [value]), np.full((2, len(objects), len(points)), np.nan)
        values[row, point] = down.values[:, 0]
        limits[row, point] = np.nan if down.limits is None else down.limits[:, 0]
        labels = {role: own[objects] for role, own in labels.items()}
        return [
            self._on(Part(table.name, values, limits_or_none(limits), labels), names, axis, self._unit(value))
        ]

    def _values(self) -> list[Part]:
        """One spectrum, row after row. The last row may be short."""
        if self.mapping.axis_ends is None:
            raise InputError(f"{self.table.name}: the layout values needs axis_ends.")
        values = numbers(self.table, self.having("measurement"), gaps=True).ravel()
        values = values[: np.flatnonzero(~np.isnan(values)).max(initial=0) + 1]
        if not np.isfinite(values).all():
            raise InputError(f"{self.table.name} lacks a value within its spectrum.")
        axis = np.linspace(*self.mapping.axis_ends, len(values))
        return [Part(self.table.name, values[None], axis=axis, units=self._spectral_units(self._unit()))]

    def _on(self, part: Part, table: Table, j: int, unit: str) -> Part:
        """The part, on the axis that a column holds, or with the features that it names."""
        part, names = replace(part, units=self._spectral_units(unit, j)), table.text(j)
        if 2 * sum(map(is_numeral, names[:HEAD])) <= len(names[:HEAD]):
            names = table.labels(j).tolist()
        elif (twice := pd.Index(axis := numbers(table, [j])[:, 0]).duplicated()).any():
            place = table.where(i := int(twice.argmax()), j)
            raise InputError(
                f"{place}: {names[i]} stands twice on the axis. Give each spectrum its own column."
            )
        elif part.units.axis or is_grid(axis):
            return replace(part, axis=axis)
        else:
            names = [*map(as_text, axis)]
        own = {name: each or unit for name, each in zip(names, self._units_of_rows(table), strict=True)}
        return replace(part, feature_units=own).named(names)
