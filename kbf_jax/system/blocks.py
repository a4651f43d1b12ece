"""Which blocks a system has, and which of them a case may bring."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kbf_jax.kernels.pairwise import distances
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.schema import FEATURES
from kbf_jax.validation.space import common_space

TOGETHER = "features together"
_COMPARED_OBJECTS = 200  # whose distances show whether a block repeats another


class BlockSubset(NamedTuple):
    """The blocks that a pair has: certain ones or, where there are too many choices, any so many of them."""

    size: int
    blocks: tuple[int, ...] = ()


@dataclass(frozen=True)
class BlockLayout:
    """A system's blocks, by number.

    Blocks of separate features are also weighed as one further block, the last. Their own factors cannot show how
    a feature of one goes with a feature of another.

    Attributes:
        names: of the data's blocks; one empty name where it has none.
        originals: for each, the first block that it repeats, or itself.
        joined: those that make up the further block; empty if there is none.
        exact: whether every choice of blocks has a calibration of its own.
    """

    names: tuple[str, ...]
    originals: tuple[int, ...]
    joined: tuple[int, ...]
    exact: bool

    @classmethod
    def of(cls, population: Objects, recipe: Recipe) -> "BlockLayout":
        originals = _originals(population, recipe)
        distinct = sorted(set(originals))
        joined = [j for j in distinct if population.blocks and population.blocks[j].kind == FEATURES]
        names = tuple(block.name for block in population.blocks) or ("",)
        return cls(
            names, originals, tuple(joined) * (len(joined) > 1), len(distinct) <= recipe.exact_line_ups
        )

    @property
    def all_names(self) -> tuple[str, ...]:
        return self.names + (TOGETHER,) * bool(self.joined)

    @property
    def distinct(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.originals)))

    @property
    def counted(self) -> np.ndarray:
        """(blocks,) what each counts for in a distance. One that is given twice counts half each time."""
        return 1 / np.bincount(self.originals)[list(self.originals)]

    def split(self, objects: Objects) -> list[Objects]:
        """The objects in every block. An object has the further block only if it has all its parts."""
        blocks = objects.in_blocks()
        if not self.joined:
            return blocks
        parts = [blocks[j] for j in self.joined]
        lacking = ~np.all([part.measured for part in parts], axis=0)[:, None]
        values = np.where(lacking, np.nan, np.hstack([part.values for part in parts]))
        limits = None
        if objects.limits is not None:
            limits = np.where(lacking, np.nan, np.hstack([np.asarray(part.limits) for part in parts]))
        features = tuple(
            f"{self.names[j]}:{name}" for j, part in zip(self.joined, parts, strict=True)
            for name in part.features or range(1, part.values.shape[1] + 1)
        )  # fmt: skip
        return [*blocks, replace(parts[0], values=values, limits=limits, features=features, axis=None)]

    def standing_in(self, weighed: Collection[int]) -> dict[int, int]:
        """For each distinct block among the weighed ones, the first of those that stands for it."""
        further = len(self.names)
        counted = {self.originals[j]: j for j in sorted(weighed, reverse=True) if j < further}
        has_its_parts = set(self.joined) <= set(self.subset(counted).blocks)
        return counted | ({further: further} if further in weighed and has_its_parts else {})

    def subset(self, present: Collection[int]) -> BlockSubset:
        is_exact = self.exact or set(self.distinct) <= set(present)
        return BlockSubset(len(present), tuple(sorted(present)) if is_exact else ())

    @property
    def subsets(self) -> list[BlockSubset]:
        """All those of two blocks or more, the fullest first."""
        found, further = [], len(self.names)
        for size in range(len(self.distinct), 1, -1):
            for blocks in combinations(self.distinct, size) if self.exact else [self.distinct[:size]]:
                if self.joined and set(self.joined) <= set(self.subset(blocks).blocks):
                    found.append(self.subset((*blocks, further)))
                found.append(self.subset(blocks))
        return found

    def columns(self, subset: BlockSubset) -> list[int]:
        """The blocks that a subset's calibration weights."""
        return list(subset.blocks or self.distinct)

    def drawn(self, subset: BlockSubset, cases: int) -> np.ndarray:
        """(cases, all blocks) which ones each pseudo-case of a subset is given."""
        present = np.zeros((cases, len(self.all_names)), bool)
        shuffled = np.random.default_rng(0).permuted(np.tile(self.columns(subset), (cases, 1)), axis=1)
        np.put_along_axis(present, shuffled[:, : subset.size], True, axis=1)
        return present

    def described(self, subset: BlockSubset) -> str:
        return ", ".join(self.all_names[j] for j in subset.blocks) or f"any {subset.size}"


def _originals(population: Objects, recipe: Recipe) -> tuple[int, ...]:
    """For each block, the first whose distances between objects are as good as its own."""
    if len(population.blocks) < 2:
        return (0,)
    some, upper = slice(_COMPARED_OBJECTS), np.triu_indices(min(len(population), _COMPARED_OBJECTS), 1)
    rows = [common_space(block, recipe)[1][some] for block in population.in_blocks()]
    repeats = np.corrcoef([np.sqrt(distances(x, x)[upper]) for x in rows]) > recipe.repeat_correlation
    originals: list[int] = []
    for j, own in enumerate(repeats):
        originals.append(originals[own[:j].argmax()] if own[:j].any() else j)
    return tuple(originals)
