"""What a system holds for one block of its data. It is all arrays and plain values."""

from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.guards.limits import Limits
from kbf_jax.guards.shifted import Shifts
from kbf_jax.guards.survey import Survey
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects
from kbf_jax.preprocess.gaps import Gaps
from kbf_jax.preprocess.transforms import Columns
from kbf_jax.recipe import Recipe
from kbf_jax.system.non_detects import CORRECTION, SharedNonDetects
from kbf_jax.system.screen import Screen
from kbf_jax.validation.calibration import Calibration
from kbf_jax.validation.case_types import CaseType
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.interface import Fit, Member, Method, Pairs
from kbf_jax.validation.performance import Performance
from kbf_jax.validation.pseudo_cases import Splits
from kbf_jax.validation.uncertainty import Uncertainty


class ForOneRunError(InputError):
    """A system lacks a type of case that its population supports."""

    def __str__(self) -> str:
        return "This system was validated only for the sets of the run that fitted it. Use fit for one that serves all."


@dataclass(frozen=True, eq=False)
class Reference:
    """A method fitted on the population, or on a part of it.

    Attributes:
        effects: of the conditions. The values that the method is given must have them removed.
        columns: the features that the method sees.
    """

    effects: ConditionEffects
    columns: Columns
    fit: Fit
    whole_sets: bool
    non_detects: SharedNonDetects | None = None

    @classmethod
    def of(cls, method: Method, part: Objects, whole: Objects, columns: Columns) -> "Reference":
        """`whole` has only the method's columns."""
        effects = ConditionEffects.of(part, method.recipe)
        fit = method.fit(narrowed(effects.removed_from(part), columns), whole)
        return cls(effects, columns, fit, method.whole_sets)

    @property
    def corrections(self) -> list[Member]:
        """The last columns of the evidence, which are not the method's."""
        return [] if self.non_detects is None else [CORRECTION]

    def seen(self, pairs: Pairs) -> Pairs:
        return pairs._replace(values=self.columns(pairs.values))

    def evidence(self, pairs: Pairs) -> np.ndarray:
        """(P, m) A method that cannot allow for the credited sizes scores the sets in parts of those sizes."""
        parts = [self.seen(pairs)] if self.whole_sets else self.seen(pairs).in_parts()
        evidence = np.mean([np.asarray(self.fit.evidence(part), float) for part in parts], axis=0)
        if evidence.ndim != 2 or len(evidence) != len(pairs.first):
            raise InputError(
                f"A method's evidence needs a row for each pair, but its shape is {evidence.shape}."
            )
        if not np.isfinite(evidence).all():
            raise InputError(
                "The method's evidence for a pair is infinite or missing. Are some values enormous?"
            )
        return (
            evidence
            if self.non_detects is None
            else np.column_stack([evidence, self.non_detects.correction(pairs)])
        )


@dataclass(frozen=True, eq=False)
class Validated:
    """All that was learnt from the pseudo-cases of one type."""

    case_type: CaseType
    calibration: Calibration
    uncertainty: Uncertainty
    limits: Limits
    rivals: Splits  # one of each source
    reach: float  # as in `LookAlikes`
    strong_match: float  # the calibrated factor of a true match that agrees unusually well
    performance: Performance  # held out


@dataclass(frozen=True, eq=False)
class FittedBlock:
    """A system's fit to one block.

    Attributes:
        name: empty where the data have no blocks.
        population: complete, and with its sources in order. Of a population with a subgroup, only that.
        whole: the method's fit on all of it.
        spares: fits without some folds, for sets that stand in the population.
        types: all the types of case that the population supports.
        validated: of those, the usual type of case first.
        choice: why this model was chosen; empty if there was no choice.
    """

    name: str
    recipe: Recipe
    method: Method
    population: Objects
    folds: Folds
    gaps: Gaps
    screen: Screen
    survey: Survey
    shifts: Shifts | None  # of spectra
    whole: Reference
    spares: tuple[tuple[Held, Reference], ...]
    types: tuple[CaseType, ...]
    validated: tuple[Validated, ...]
    choice: str

    def position_of(self, case_type: CaseType) -> int:
        """Where a type of case stands in `validated`."""
        types = [each.case_type for each in self.validated]
        if case_type not in types:
            raise ForOneRunError
        return types.index(case_type)

    @property
    def members(self) -> list[Member]:
        """What each column of evidence is."""
        corrections = self.whole.corrections
        count = (
            len(self.validated[0].calibration.combination.slopes) - len(corrections) if self.validated else 0
        )
        numbered = [Member(f"evidence_{j + 1}", "A column of the method's evidence.") for j in range(count)]
        return [*(self.whole.fit.members or numbered), *corrections]


def narrowed(objects: Objects, columns: Columns) -> Objects:
    """The objects with only some of their features."""
    if columns.keep.all():
        return objects
    features = tuple(name for name, kept in zip(objects.features, columns.keep, strict=False) if kept)
    axis = None if objects.axis is None else objects.axis[columns.keep]
    return replace(objects, values=columns(objects.values), features=features, axis=axis)
