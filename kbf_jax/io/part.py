"""What one file or in-memory table holds, before it is matched with the others."""

from dataclasses import dataclass, field

import numpy as np

from kbf_jax.io.options import ReadOptions


@dataclass(frozen=True, eq=False)
class Part:
    """Objects from one place.

    Attributes:
        name: the place, as messages give it.
        values: (n, p) finite float64; but NaN where a spectrum does not reach the run's grid.
        labels: (n,) strings, or None where nothing names the sources.
        features: the p column names; empty where the columns have none.
        axis: (p,) the columns' wavenumbers, in the order of the columns.
        units: "transmittance" or "absorbance" where the file itself says so.
        repeats: (n,) the column by which to average.
        sessions, conditions: (n,) strings, where the table has such a column.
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


@dataclass
class Reading:
    """One call of `load`: its options, what it has to tell the user, and the columns named and found."""

    options: ReadOptions
    notes: list[str] = field(default_factory=list)
    found: set[str] = field(default_factory=set)
