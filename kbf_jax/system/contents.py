"""What a fitted system holds. It is all that a case needs, and it is all arrays and plain values."""

from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.guards.limits import Limits
from kbf_jax.guards.survey import Survey
from kbf_jax.kernels.external import Lookup
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects
from kbf_jax.preprocess.transforms import Columns
from kbf_jax.recipe import Recipe
from kbf_jax.records import substitute
from kbf_jax.schema import Schema
from kbf_jax.system.grid import Screen
from kbf_jax.validation.calibration import Calibration
from kbf_jax.validation.case_types import CaseType
from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.interface import Fit, Member, Method, Pairs
from kbf_jax.validation.performance import Performance
from kbf_jax.validation.pseudo_cases import Splits
from kbf_jax.validation.uncertainty import Uncertainty

FOR_ONE_RUN = (
    "This system was validated only for the sets of the run that fitted it. Use fit for one that serves all."
)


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

    @classmethod
    def of(cls, method: Method, part: Objects, whole: Objects, columns: Columns) -> "Reference":
        """`whole` has only the method's columns."""
        effects = ConditionEffects.of(part, method.recipe)
        fit = method.fit(narrowed(effects.removed_from(part), columns), whole)
        return cls(effects, columns, fit, method.whole_sets)

    def seen(self, pairs: Pairs) -> Pairs:
        return pairs._replace(values=self.columns(pairs.values))

    def evidence(self, pairs: Pairs) -> np.ndarray:
        """(P, m) A method that cannot allow for the credited sizes scores the sets in parts of those sizes."""
        pairs = self.seen(pairs)
        parts = [pairs] if self.whole_sets else pairs.in_parts()
        evidence = np.mean([np.asarray(self.fit.evidence(part), float) for part in parts], axis=0)
        if evidence.ndim != 2 or len(evidence) != len(pairs.first):
            raise InputError(
                f"A method's evidence needs a row for each pair, but its shape is {evidence.shape}."
            )
        if not np.isfinite(evidence).all():
            raise InputError(
                "The method's evidence for a pair is infinite or missing. Are some values enormous?"
            )
        return evidence


@dataclass(frozen=True, eq=False)
class Validated:
    """All that was learnt from the pseudo-cases of one type."""

    case_type: CaseType
    calibration: Calibration
    uncertainty: Uncertainty
    limits: Limits
    rivals: Splits  # one of each source
    reach: float  # as in `LookAlikes`
    performance: Performance  # held out


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted system.

    Attributes:
        identity: a digest of all that decides its numbers: the population, the model, the recipe, the release.
        population: with its sources in order.
        whole: the method's fit on all of it.
        spares: fits without some folds, for sets that stand in the population.
        types: all the types of case that the population supports.
        validated: of those, the usual type of case first.
        choice: why this model was chosen; empty if there was no choice.
    """

    identity: str
    schema: Schema
    recipe: Recipe
    method: Method
    population: Objects
    folds: Folds
    screen: Screen
    survey: Survey
    whole: Reference
    spares: tuple[tuple[Held, Reference], ...]
    types: tuple[CaseType, ...]
    validated: tuple[Validated, ...]
    choice: str

    def position_of(self, case_type: CaseType) -> int:
        """Where a type of case stands in `validated`."""
        types = [each.case_type for each in self.validated]
        if case_type not in types:
            raise InputError(FOR_ONE_RUN)
        return types.index(case_type)

    def with_scores(self, scores: np.ndarray | None) -> "Fitted":
        """The system with a case's score matrix, which begins with the population's own."""
        if scores is None or scores is self.population.scores:
            return self
        return replace(substitute(self, Lookup(scores)), population=replace(self.population, scores=scores))

    @property
    def members(self) -> list[Member]:
        """What each column of evidence is."""
        count = len(self.validated[0].calibration.combination.slopes) if self.validated else 0
        numbered = [Member(f"evidence_{j + 1}", "A column of the method's evidence.") for j in range(count)]
        return list(self.whole.fit.members) or numbered


def narrowed(objects: Objects, columns: Columns) -> Objects:
    """The objects with only some of their features."""
    if columns.keep.all():
        return objects
    features = tuple(name for name, kept in zip(objects.features, columns.keep, strict=False) if kept)
    axis = None if objects.axis is None else objects.axis[columns.keep]
    return replace(objects, values=columns(objects.values), features=features, axis=axis)
