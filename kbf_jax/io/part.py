"""What one file or in-memory table holds, before it is matched with the others."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.names import as_points, is_count, is_grid, listed
from kbf_jax.io.non_detects import limits_or_none
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.subgroup import Subgroup
from kbf_jax.io.table import Table
from kbf_jax.io.units import axis_unit
from kbf_jax.objects import UNSTATED, Block, Units


@dataclass(frozen=True, eq=False)
class Part:
    """Objects from one place. The fields are those of `Objects`, but for these.

    Attributes:
        name: the place, as messages give it.
        labels: None where nothing names the sources.
        axis: in the order of the columns.
        beside: those that it has of `sessions`, `conditions`, `fragments`, `relevant`, and `repeats` to average by.
    """

    name: str
    values: np.ndarray
    labels: np.ndarray | None = None
    features: tuple[str, ...] = ()
    axis: np.ndarray | None = None
    units: Units = UNSTATED
    limits: np.ndarray | None = None
    blocks: tuple[Block, ...] = ()
    beside: Mapping[str, np.ndarray] = field(default_factory=dict)

    def columns(self, chosen: np.ndarray | list[int]) -> "Part":
        """The part with the cells of the numbered columns. Their names are the caller's to set."""
        limits = None if self.limits is None else self.limits[:, chosen]
        return replace(self, values=self.values[:, chosen], limits=limits)


def names_of(parts: Sequence[Part]) -> str:
    return listed(list(dict.fromkeys(part.name for part in parts)), most=3)


def joint_units(parts: Sequence[Part]) -> Units:
    """Of parts whose units agree: what any of them states."""
    axes, values, converted, shapes = zip(*(part.units for part in parts), strict=True)
    return Units(max(axes, key=bool), max(values, key=bool), any(converted), 2 * sum(shapes) > len(shapes))


def named_part(part: Part, names: Sequence[str]) -> Part:
    """Objects whose features are named by words, by wavenumbers, or merely by their positions."""
    if twice := [feature for feature, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{part.name} has more than one feature named {listed(twice)}. Rename or remove one."
        )
    points = as_points(names)
    if points is not None and is_count(np.sort(points)):
        return part.columns(np.argsort(points))
    if points is None or not is_grid(points):
        return replace(part, features=tuple(names))
    return replace(part, features=tuple(names), axis=points, units=Units(axis_unit(names[0])))


@dataclass
class Reading:
    """One call of `load`: its options, what it has to tell the user, and the columns named and found.

    Attributes:
        gaps: whether a cell may be empty or a non-detect.
        subgroup, subgroup_values: that of the population which says what is rare, and what its columns hold.
    """

    options: ReadOptions
    notes: list[str] = field(default_factory=list)
    found: set[str] = field(default_factory=set)
    gaps: bool = False
    subgroup: Subgroup = field(default_factory=Subgroup)
    subgroup_values: set[tuple[str, str]] = field(default_factory=set)

    def cells(self, table: Table, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray | None]:
        """The values and limits in some columns of a table."""
        if not self.gaps:
            return table.numbers(columns), None
        values, limits = table.measurements(columns)
        if self.options.empty == "below-limit":
            empty = np.isnan(values) if limits is None else np.isnan(values) & np.isnan(limits)
            limits = limits_or_none(np.where(empty, np.inf, np.nan if limits is None else limits))
        return values, limits

    def excluded(self, table: Table) -> set[int]:
        """The columns that --exclude names."""
        self.found.update(filter(table.find, self.options.exclude))
        return table.find_all(self.options.exclude)

    def doubt(self, place: str, names: Sequence[str], what: str) -> None:
        """Say that columns were read which may be something else, unless --keep has settled it."""
        if names := [name for name in names if name not in self.options.keep]:
            self.notes.append(f"{place}: read {listed(names)} as measured. If one is {what}, give --exclude.")

    def without(
        self,
        table: Table,
        among: Sequence[int],
        unwanted: Collection[int],
        why: str,
        rows: Sequence[str] = (),
    ) -> list[int]:
        """Leave out columns or, given their names, rows; and say so."""
        unwanted = set(unwanted)
        if names := [rows[k] if rows else table.title(k) for k in among if k in unwanted]:
            what = ("row" if rows else "column") + "s" * (len(names) > 1)
            self.notes.append(f"{table.name}: left out {what} {listed(list(dict.fromkeys(names)))}, {why}.")
        return [k for k in among if k not in unwanted]
