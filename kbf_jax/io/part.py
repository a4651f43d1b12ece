"""What one file or in-memory table holds, before it is matched with the others."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.axes import as_points, is_count, is_grid
from kbf_jax.io.mapping import LABELS
from kbf_jax.io.names import listed
from kbf_jax.io.units import axis_unit
from kbf_jax.objects import UNSTATED, Block, Objects, Units


@dataclass(frozen=True, eq=False)
class Part:
    """Objects from one place. The fields are those of `Objects`, but for these.

    Attributes:
        name: the place, as messages give it.
        axis: in the order of the columns.
        labels: those that it has of `source`, `session`, `condition`, `fragment`, `relevant` and `repeat`.
        feature_units: by name, where they are stated.
    """

    name: str
    values: np.ndarray
    limits: np.ndarray | None = None
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    features: tuple[str, ...] = ()
    axis: np.ndarray | None = None
    units: Units = UNSTATED
    blocks: tuple[Block, ...] = ()
    feature_units: Mapping[str, str] = field(default_factory=dict)

    def columns(self, chosen: np.ndarray | list[int]) -> "Part":
        """The part with the cells of the numbered columns. Their names are the caller's to set."""
        limits = None if self.limits is None else self.limits[:, chosen]
        return replace(self, values=self.values[:, chosen], limits=limits)

    def rows(self, chosen: slice) -> "Part":
        limits = None if self.limits is None else self.limits[chosen]
        labels = {role: column[chosen] for role, column in self.labels.items()}
        return replace(self, values=self.values[chosen], limits=limits, labels=labels)

    def named(self, names: Sequence[str]) -> "Part":
        """With features that are named by words, by wavenumbers, or merely by their positions."""
        if twice := [feature for feature, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"{self.name} has more than one feature named {listed(twice)}. Rename or remove one."
            )
        points = as_points(names)
        if points is not None and is_count(np.sort(points)):
            return self.columns(np.argsort(points))
        if points is None or not (is_grid(points) or self.units.axis):
            return replace(self, features=tuple(names))
        units = self.units._replace(axis=axis_unit(names[0]) or self.units.axis)
        return replace(self, features=tuple(names), axis=points, units=units)


def labels_of(objects: Objects) -> dict[str, np.ndarray]:
    """By role: the columns that stand before the values where objects are written as a table."""
    beside = {role: getattr(objects, name) for role, name in LABELS.items()}
    return {"source": objects.labels} | {
        role: labels for role, labels in beside.items() if labels is not None
    }


def names_of(parts: Sequence[Part]) -> str:
    return listed(list(dict.fromkeys(part.name for part in parts)), most=3)


def joint_units(parts: Sequence[Part]) -> Units:
    """Of parts whose units agree: what any of them states."""
    axes, values, converted, shapes = zip(*(part.units for part in parts), strict=True)
    return Units(max(axes, key=bool), max(values, key=bool), any(converted), 2 * sum(shapes) > len(shapes))
