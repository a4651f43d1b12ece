"""What a fitted system holds. It is all that a case needs, and it is all arrays and plain values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kbf_jax.kernels.external import Lookup
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.records import substitute
from kbf_jax.schema import Schema
from kbf_jax.system.contents import FittedBlock, Validated
from kbf_jax.system.grouping import Grouping
from kbf_jax.system.joint import Joint
from kbf_jax.validation.case_types import CaseType
from kbf_jax.validation.interface import Member


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """How the whole system did on pseudo-cases of one kind."""

    kind: str
    description: str
    figures: dict[str, float]


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted system.

    Attributes:
        identity: a digest of all that decides its numbers: the population, the model, the recipe, the release.
        blocks: one, unless the data have layers or techniques. All have the same objects, folds and types of case.
        originals: for each block, the first one that it repeats, or itself.
        joints: the blocks' joint calibrations, by type of case and then by line-up.
        subgroup: in words, the part of the population that says what is rare; empty if all of it does.
        lent_sources: how many others add to the within-source variation.
    """

    identity: str
    schema: Schema
    recipe: Recipe
    grouping: Grouping
    blocks: tuple[FittedBlock, ...]
    originals: tuple[int, ...]
    joints: tuple[Joint, ...]
    subgroup: str = ""
    lent_sources: int = 0
    rehearsals: tuple[Rehearsal, ...] = ()

    @cached_property
    def population(self) -> Objects:
        """With all its blocks."""
        first, schema = self.blocks[0].population, self.schema
        wide = first.with_blocks([block.population for block in self.blocks])
        return replace(
            wide, features=schema.features, axis=schema.axis, kind=schema.kind, blocks=schema.blocks
        )

    @property
    def model(self) -> str:
        """The name of its model or, if its blocks chose several, theirs."""
        return "+".join(dict.fromkeys(block.method.name for block in self.blocks))

    @property
    def needs_jax(self) -> bool:
        return any(block.method.needs_jax for block in self.blocks)

    @property
    def types(self) -> tuple[CaseType, ...]:
        return self.blocks[0].types

    @property
    def serves_all(self) -> bool:
        """Whether it was validated for all its types of case, and not for those of one run."""
        return len(self.blocks[0].validated) == len(self.types)

    @property
    def validated(self) -> list[Validated | Joint]:
        """Every calibration, the usual one first: the joint ones, and then each block's own."""
        return [*self.joints, *(each for block in self.blocks for each in block.validated)]

    @property
    def line_ups(self) -> list[str]:
        """For each of `validated`, the blocks that it is for; empty where the data have none."""
        names = [block.name for block in self.blocks]
        of_joints = [
            ", ".join(names[j] for j in joint.line_up.blocks) or f"any {joint.line_up.size}"
            for joint in self.joints
        ]
        return of_joints + [block.name for block in self.blocks for _ in block.validated]

    @property
    def members(self) -> list[Member]:
        """What the calibrated factor is the sum of."""
        if len(self.blocks) == 1:
            return self.blocks[0].members
        return [Member(f"block_{each.name}", f"The factor of the block {each.name}.") for each in self.blocks]

    @property
    def leading_members(self) -> list[Member]:
        """Those that the usual calibration weights: the distinct blocks or, if there is only one, its members."""
        return (
            [self.members[j] for j in self.joints[0].line_up.blocks]
            if self.joints
            else self.blocks[0].members
        )

    def with_scores(self, scores: np.ndarray | None) -> "Fitted":
        """The system with a case's score matrix, which begins with the population's own."""
        if scores is None or scores is self.population.scores:
            return self
        system = substitute(self, Lookup(scores))
        (block,) = system.blocks
        return replace(system, blocks=(replace(block, population=replace(block.population, scores=scores)),))
