"""Each feature in one unit: that of the system, or of the first table that states one."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.names import fold, listed
from kbf_jax.io.part import Part
from kbf_jax.io.units import factor, split_unit


@dataclass
class FeatureUnits:
    """`first` has the name and the unit under which each feature was first met, by its name without a unit."""

    first: dict[str, tuple[str, str]] = field(default_factory=dict)
    of_the_first_table: dict[str, str] = field(default_factory=dict)

    def meet(self, names: Sequence[str], units: Mapping[str, str]) -> dict[int, tuple[str, str, str]]:
        """For each feature that has a unit: that, and its first name and unit."""
        split = [split_unit(name) for name in names]
        count = Counter(fold(bare) for bare, _ in split)  # Sr (ppm) beside Sr (cps) is another feature
        return {
            j: (unit, *self.first.setdefault(fold(bare) if count[fold(bare)] == 1 else name, (name, unit)))
            for j, (name, (bare, in_name)) in enumerate(zip(names, split, strict=True))
            if (unit := units.get(name) or in_name)
        }

    def converted(self, part: Part, is_of_the_first_table: bool, notes: list[str]) -> Part:
        known, changed = len(self.first), defaultdict(list)
        if part.axis is not None or not (met := self.meet(part.features, part.feature_units)):
            return part
        if is_of_the_first_table:
            self.of_the_first_table = dict(self.first.values())
        elif len(self.first) > known:
            new = listed([f"{name} in {unit}" for name, unit in [*self.first.values()][known:]], most=3)
            notes.append(
                f"{part.name} has {new}. The first table states no such unit, and was taken to agree."
            )
        names, factors = [*part.features], np.ones(len(part.features))
        for j, (unit, name, wanted) in met.items():
            if (by := factor(unit, wanted)) is None:
                raise InputError(
                    f"{part.name} has {names[j]!r} in {unit}, but the first table has it in {wanted}, and these "
                    "units cannot be converted. Give it in one unit, or correct the unit in the mapping."
                )
            names[j], factors[j] = name, by
            if by != 1:
                changed[f"from {unit} to {wanted}"].append(name)
        notes += [f"Converted {listed(own)} {how} in {part.name}." for how, own in changed.items()]
        limits = None if part.limits is None else part.limits * factors
        return replace(part, values=part.values * factors, limits=limits, features=tuple(names))
