"""What one file or in-memory table holds, before it is matched with the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kbf_jax.io.non_detects import limits_or_none
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.subgroup import Subgroup
from kbf_jax.io.table import Table
from kbf_jax.objects import Block


@dataclass(frozen=True, eq=False)
class Part:
    """Objects from one place.

    Attributes:
        name: the place, as messages give it.
        values: (n, p) float64; NaN where a cell holds no number, or a spectrum does not reach the run's grid.
        labels: (n,) strings, or None where nothing names the sources.
        features: the p column names; empty where the columns have none.
        axis: (p,) the columns' wavenumbers, in the order of the columns.
        units: "transmittance" or "absorbance" where the file itself says so.
        repeats: (n,) the column by which to average.
        sessions, conditions, fragments: (n,) strings, where the table has such a column.
        limits, relevant, blocks: as in `Objects`.
    """

    name: str
    values: np.ndarray
    labels: np.ndarray | None = None
    features: tuple[str, ...] = ()
    axis: np.ndarray | None = None
    units: str | None = None
    repeats: np.ndarray | None = None
    sessions: np.ndarray | None = None
    conditions: np.ndarray | None = None
    fragments: np.ndarray | None = None
    limits: np.ndarray | None = None
    relevant: np.ndarray | None = None
    blocks: tuple[Block, ...] = ()

    def columns(self, chosen: np.ndarray | list[int]) -> "Part":
        """The part with the cells of the numbered columns. Their names are the caller's to set."""
        limits = None if self.limits is None else self.limits[:, chosen]
        return replace(self, values=self.values[:, chosen], limits=limits)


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
