"""What a population is. It is decided once, and every case is read against it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kbf_jax.objects import UNSTATED, Block, Objects, Units

FEATURES, SPECTRUM, SCORES = "features", "spectrum", "scores"

_MOST_DESCRIBED = 4
_SHORTEST_SPECTRUM = 50
# The mean correlation of neighbouring columns that makes a curve. An axis in the header is evidence too.
_SMOOTH, _SMOOTH_ON_AN_AXIS = 0.9, 0.7
_ROUNDING = 1e-10  # relative to a feature's size


@dataclass(frozen=True, eq=False)
class Schema:
    """The population's columns, and how its files named things.

    Attributes:
        kind: `features`, `spectrum` or `scores`.
        width: the number of columns.
        features: their names; empty where they have none.
        axis, units: the grid of a spectrum, and the units that were stated for it.
        blocks: the layers or techniques, where there are several. Each then has its own kind.
        objects, sources, mate_score: with a score matrix, the names of the population's objects, the number of each
            one's source, and the mean score within a source.
        source_column, exclude, keep, average_by, empty: the reading options that a case inherits.
        mappings: by which the population's files were read, as their TOML reads. A case of their kind is read by them.
        feature_units: by name, where they were stated. A case is converted to them.
    """

    kind: str
    width: int
    features: tuple[str, ...] = ()
    axis: np.ndarray | None = None
    units: Units = UNSTATED
    blocks: tuple[Block, ...] = ()
    objects: tuple[str, ...] = ()
    sources: tuple[int, ...] = ()
    mate_score: float = np.nan
    source_column: str | None = None
    exclude: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    average_by: str | None = None
    empty: str | None = None
    mappings: tuple[dict[str, Any], ...] = ()
    feature_units: dict[str, str] = field(default_factory=dict)

    @property
    def description(self) -> str:
        """Such as "a spectrum of 1,790 points, from 550 to 4,000"."""
        if not self.blocks:
            return described(self)
        each = "; ".join(f"{block.name}, {described(block)}" for block in self.blocks[:_MOST_DESCRIBED])
        more = "; and others" * (len(self.blocks) > _MOST_DESCRIBED)
        return f"{len(self.blocks)} block{'s' * (len(self.blocks) > 1)} ({each}{more})"


def described(columns: Schema | Block) -> str:
    if columns.kind == SCORES:
        return "a matcher's scores"
    if columns.kind == FEATURES:
        return f"{columns.width:,} separate feature{'s' * (columns.width > 1)}"
    span = "" if columns.axis is None else f", from {columns.axis[0]:,.5g} to {columns.axis[-1]:,.5g}"
    return f"a spectrum of {columns.width:,} points{span}"


def kind_of(objects: Objects) -> str:
    """The kind that was decided or, if none was, the one that the values show."""
    if objects.scores is not None:
        return SCORES
    return objects.kind or (SPECTRUM if is_smooth(objects.values, objects.axis is not None) else FEATURES)


def is_smooth(values: np.ndarray, on_an_axis: bool) -> bool:
    """Whether the columns sample a curve: many, and each much like the next. Their units play no part."""
    x = values[:, varying(values)]
    if x.shape[1] < _SHORTEST_SPECTRUM:
        return False
    x = (x - np.nanmean(x, axis=0)) / (np.nanmax(x, axis=0) - np.nanmin(x, axis=0))
    x /= np.nanstd(x, axis=0)
    products = x[:, 1:] * x[:, :-1]
    correlation = np.nansum(products) / max(np.isfinite(products).sum(), 1)
    return bool(correlation > (_SMOOTH_ON_AN_AXIS if on_an_axis else _SMOOTH))


def varying(values: np.ndarray) -> np.ndarray:
    """(p,) which features vary by more than rounding. A deviation would not do: a constant's need not be 0."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return high - low > _ROUNDING * np.maximum(np.abs(low), np.abs(high))
