"""What a fitted system holds. It is all that a case needs, and it is all arrays and plain values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.guards.geometry import Geometry
from kbf_jax.guards.mismatch import Mismatch
from kbf_jax.guards.typicality import Typicality
from kbf_jax.kernels.external import Lookup
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects
from kbf_jax.preprocess.gaps import Gaps
from kbf_jax.preprocess.transforms import Columns
from kbf_jax.recipe import Recipe
from kbf_jax.records import substitute
from kbf_jax.schema import Schema
from kbf_jax.system.blocks import BlockLayout
from kbf_jax.system.cohesion import Cohesion, Metric
from kbf_jax.system.non_detects import CORRECTION, SharedNonDetects
from kbf_jax.system.screen import Screen
from kbf_jax.validation.calibration import Calibration
from kbf_jax.validation.case_types import CaseType
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.interface import Fit, Member, Method, Pairs
from kbf_jax.validation.performance import Performance
from kbf_jax.validation.pseudo_cases import Splits
from kbf_jax.validation.uncertainty import Uncertainty

K = TypeVar("K")
V = TypeVar("V")


class OnDemand(dict[K, V]):
    """Each entry is worked out when it is first asked for. So one run pays only for the types of case that it meets."""

    def __init__(self, work_out: Callable[[K], V]) -> None:
        self._work_out = work_out

    def __missing__(self, key: K) -> V:
        return self.setdefault(key, self._work_out(key))


@dataclass(frozen=True, eq=False)
class ModelFit:
    """A method fitted on the population, or on a part of it. It sees only `columns`."""

    columns: Columns
    fit: Fit
    whole_sets: bool
    non_detects: SharedNonDetects | None = None

    @property
    def corrections(self) -> list[Member]:
        """The last columns of the evidence, which are not the method's."""
        return [] if self.non_detects is None else [CORRECTION]

    def narrowed(self, pairs: Pairs) -> Pairs:
        return pairs._replace(values=self.columns(pairs.values))

    def evidence(self, pairs: Pairs) -> np.ndarray:
        """(P, m) A method that cannot allow for the credited sizes scores the sets in parts of those sizes."""
        parts = [self.narrowed(pairs)] if self.whole_sets else self.narrowed(pairs).in_parts()
        evidence = np.mean([np.asarray(self.fit.evidence(part), float) for part in parts], axis=0)
        if evidence.ndim != 2 or len(evidence) != len(pairs.first):
            raise InputError(
                f"A method's evidence needs a row for each pair, but its shape is {evidence.shape}."
            )
        if not np.isfinite(evidence).all():
            raise InputError(
                "The method's evidence for a pair is infinite or missing. Are some values enormous?"
            )
        if self.non_detects is None:
            return evidence
        return np.column_stack([evidence, self.non_detects.correction(pairs)])


@dataclass(frozen=True, eq=False)
class FittedBlock:
    """A system's fit to one block.

    Attributes:
        name: empty where the data have no blocks.
        population: without gaps or the effects of conditions.
        fits: by the folds that each has not seen, the largest fit first. The others are for sets that stand in the
            population.
        choice: why this model was chosen; empty if there was no choice.
    """

    name: str
    method: Method
    population: Objects
    gaps: Gaps
    screen: Screen
    geometry: Geometry
    fits: Mapping[Held, ModelFit]
    members: tuple[Member, ...]
    choice: str

    @property
    def whole(self) -> ModelFit:
        return next(iter(self.fits.values()))


class BlockCalibration(NamedTuple):
    """What one block's pseudo-cases of one type have taught."""

    calibration: Calibration
    uncertainty: Uncertainty
    typicality: Typicality
    mismatch: Mismatch
    reach: float  # as in `LookAlikes`


class JointCalibration(NamedTuple):
    """The same for a subset of the blocks, whose members are those blocks' factors."""

    calibration: Calibration
    uncertainty: Uncertainty
    tolerated: float  # how far one block may point to different sources, in log10


class TypeCalibration(NamedTuple):
    """Of one type of case."""

    splits: Splits  # one of each source
    joints: tuple[JointCalibration, ...]  # one for each of the layout's subsets
    blocks: tuple[BlockCalibration, ...]


class Basis(NamedTuple):
    """One calibration, with how the whole weighing did under it on held-out pseudo-cases."""

    case_type: CaseType
    blocks: str  # those that it is for; empty where the data have none
    calibration: Calibration
    splits: Splits
    performance: Performance


class Rehearsal(NamedTuple):
    """How the whole weighing did on held-out pseudo-cases of a harder kind."""

    kind: str
    description: str
    figures: dict[str, float]


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted system.

    Attributes:
        identity: a digest of all that decides its numbers: the population, the model, the recipe, the method's version.
        population: as it was measured, but without copies and with its sources in order. Of a subgroup, only that.
        effects: of the conditions, in each block that the data name.
        blocks: one for each of the layout's. All have the same objects.
        types: of case, the usual one first.
        performances: of each type, under each joint calibration and then each block's.
        rehearsals: by kind; None for one that does not apply.
        subgroup: in words, the part of the population that says what is rare; empty if all of it does.
        lent_sources: how many others add to the within-source variation.
        held_out: the folds that it has not seen. Only validation weighs with such a system.
    """

    identity: str
    schema: Schema
    recipe: Recipe
    population: Objects
    folds: Folds
    layout: BlockLayout
    effects: tuple[ConditionEffects, ...]
    cohesion: Cohesion
    blocks: tuple[FittedBlock, ...]
    types: tuple[CaseType, ...]
    calibrations: Mapping[CaseType, TypeCalibration]
    performances: Mapping[CaseType, tuple[Performance, ...]]
    rehearsals: Mapping[str, Rehearsal | None]
    subgroup: str = ""
    lent_sources: int = 0
    held_out: Held = ()

    @property
    def own_blocks(self) -> tuple[FittedBlock, ...]:
        """Those that the data name."""
        return self.blocks[: len(self.layout.names)]

    @property
    def metric(self) -> Metric:
        return Metric([block.geometry for block in self.own_blocks], self.layout.counted)

    @property
    def model(self) -> str:
        """The name of its model or, if its blocks chose several, theirs."""
        return "+".join(dict.fromkeys(block.method.name for block in self.blocks))

    @property
    def needs_jax(self) -> bool:
        return any(block.method.needs_jax for block in self.blocks)

    @property
    def symmetric(self) -> bool:
        return self.blocks[0].method.symmetric

    def basis_number(self, case_type: CaseType, calibration: int) -> int:
        """A type's calibrations are numbered from 0: the joint ones, and then each block's."""
        return calibration * len(self.types) + self.types.index(case_type)

    def type_of(self, basis: int) -> CaseType:
        return self.types[basis % len(self.types)]

    def basis(self, number: int) -> Basis:
        case_type, which = self.type_of(number), number // len(self.types)
        splits, joints, blocks = self.calibrations[case_type]
        names = [*map(self.layout.described, self.layout.subsets), *self.layout.all_names]
        calibration = (
            joints[which].calibration if which < len(joints) else blocks[which - len(joints)].calibration
        )
        return Basis(case_type, names[which], calibration, splits, self.performances[case_type][which])

    @property
    def validated(self) -> list[Basis]:
        """Every basis that has been validated so far, the usual one first."""
        count = len(self.layout.subsets) + len(self.blocks)
        types = [each for each in self.types if each in self.performances]
        return [self.basis(self.basis_number(each, which)) for which in range(count) for each in types]

    @property
    def members(self) -> list[Member]:
        """What the calibrated factor is the sum of."""
        if len(self.blocks) == 1:
            return list(self.blocks[0].members)
        own = [Member(f"block_{name}", f"The factor of the block {name}.") for name in self.layout.names]
        together = Member(
            "features_together", "The factor of all the blocks of separate features, taken as one."
        )
        return own + [together] * bool(self.layout.joined)

    @property
    def leading_members(self) -> list[Member]:
        """Those that the usual calibration weights: the distinct blocks or, if there is only one, its members."""
        if not self.layout.subsets:
            return list(self.blocks[0].members)
        return [self.members[j] for j in self.layout.subsets[0].blocks]

    def with_scores(self, scores: np.ndarray | None) -> "Fitted":
        """The system with a case's score matrix, which begins with the population's own."""
        if scores is None or scores is self.population.scores:
            return self
        (block,), lookup = self.blocks, Lookup(scores)
        fits = {held: substitute(fit, lookup) for held, fit in block.fits.items()}
        block = replace(
            substitute(block, lookup), fits=fits, population=replace(block.population, scores=scores)
        )
        return replace(self, population=replace(self.population, scores=scores), blocks=(block,))


def narrowed(objects: Objects, columns: Columns) -> Objects:
    """The objects with only some of their features."""
    if columns.keep.all():
        return objects
    features = tuple(name for name, kept in zip(objects.features, columns.keep, strict=False) if kept)
    axis = None if objects.axis is None else objects.axis[columns.keep]
    return replace(objects, values=columns(objects.values), features=features, axis=axis)
