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
from kbf_jax.system.line_ups import Roster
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
        blocks: one for each of the roster's. All have the same objects, folds and types of case.
        joints: the blocks' joint calibrations, by type of case and then by line-up.
        subgroup: in words, the part of the population that says what is rare; empty if all of it does.
        lent_sources: how many others add to the within-source variation.
    """

    identity: str
    schema: Schema
    recipe: Recipe
    grouping: Grouping
    roster: Roster
    blocks: tuple[FittedBlock, ...]
    joints: tuple[Joint, ...]
    subgroup: str = ""
    lent_sources: int = 0
    rehearsals: tuple[Rehearsal, ...] = ()

    @property
    def own_blocks(self) -> tuple[FittedBlock, ...]:
        """Those that the data name."""
        return self.blocks[: len(self.roster.names)]

    @cached_property
    def population(self) -> Objects:
        """With all its blocks."""
        first, schema = self.blocks[0].population, self.schema
        wide = first.with_blocks([block.population for block in self.own_blocks])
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
        of_joints = [self.roster.described(joint.line_up) for joint in self.joints]
        return of_joints + [block.name for block in self.blocks for _ in block.validated]

    @property
    def members(self) -> list[Member]:
        """What the calibrated factor is the sum of."""
        if len(self.blocks) == 1:
            return self.blocks[0].members
        own = [Member(f"block_{name}", f"The factor of the block {name}.") for name in self.roster.names]
        together = Member(
            "features_together", "The factor of all the blocks of separate features, taken as one."
        )
        return own + [together] * bool(self.roster.joined)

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
