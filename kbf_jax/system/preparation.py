"""The first stage of weighing: from sets as they were read to groups that can be weighed, block by block."""

from functools import partial
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import removed
from kbf_jax.preprocess.gaps import Completed
from kbf_jax.system.fitted import Fitted, FittedBlock
from kbf_jax.system.imputation import notes_on
from kbf_jax.system.partitions import Distances, Groups
from kbf_jax.system.screen import CaseSet


class BlockSets(NamedTuple):
    """The groups that were measured in one block."""

    number: np.ndarray  # (G,) of each group among those; -1 for one that was not
    completed: Completed
    screened: list[CaseSet]


def prepared(system: Fitted, sets: Objects, role: str) -> tuple[Groups, list[BlockSets | None]]:
    """The conditions are removed first, so that no later step takes their effect for a difference."""
    free = removed(system.effects, sets)
    groups = Groups.of(sets, distances_among(system, free), system.cohesion)
    by_block = zip(system.blocks, system.layout.split(groups.objects(free)), strict=True)
    return groups, [_in_one_block(block, objects, groups.tight, role) for block, objects in by_block]


def distances_among(system: Fitted, free: Objects) -> Distances:
    """Of objects whose conditions have been removed."""
    cells = [block.gaps.floors(own) for block, own in zip(system.own_blocks, free.in_blocks(), strict=True)]
    return partial(system.metric, cells)


def _in_one_block(block: FittedBlock, groups: Objects, tight: np.ndarray, role: str) -> BlockSets | None:
    if not (measured := groups.measured).any():
        return None
    has_any = groups.reduce(np.logical_or, measured)
    completed = block.gaps.completed(groups if measured.all() else groups.take(measured))
    screened = block.screen.sets(completed.objects, role, completed.blank, tight[has_any])
    for number, note in notes_on(completed, role).items():
        screened[number] = screened[number]._replace(note=screened[number].note + note)
    return BlockSets(np.where(has_any, np.cumsum(has_any) - 1, -1), completed, screened)
