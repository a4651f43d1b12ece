"""The one path from a method and some pairs of sets to the values that are reported."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.validation.calibration import Calibration
from kbf_jax.validation.copies import Copies
from kbf_jax.validation.folds import require_population
from kbf_jax.validation.guards import Guards
from kbf_jax.validation.interface import Method, Pairs
from kbf_jax.validation.weigher import Weigher, choose


class Weighed(NamedTuple):
    """P pairs' log10 factors at each stage."""

    combined: np.ndarray  # the method's evidence as one number
    calibrated: np.ndarray
    reported: np.ndarray  # within the bounds, and after the guards
    ceiling: np.ndarray  # what the guards allow
    withheld: np.ndarray  # whether a guard took away all support for a common source
    reason: np.ndarray  # why a guard lowered the value; otherwise empty
    warning: np.ndarray  # the same, and also where a set is unlike the population but nothing was lowered
    calibration: Calibration


class Evaluator:
    """Everything that is fitted on one population, which is `in_order`. Each part is fitted when first used."""

    def __init__(self, population: Objects, methods: Mapping[str, Method]) -> None:
        require_population(population)
        self.population = population
        self.weighers = {name: Weigher(method, population) for name, method in methods.items()}

    @cached_property
    def guards(self) -> Guards:
        return Guards(self.population)

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.population)

    def choose(self, candidates: Sequence[str], sizes: tuple[int, int]) -> tuple[str, str | None]:
        """The model for sets of these sizes and, if there was a choice, its reason."""
        if len(candidates) == 1:
            return candidates[0], None
        chosen, reason = choose([self.weighers[name] for name in candidates], sizes)
        return chosen.method.name, reason

    def weigh(self, model: str, pairs: Pairs) -> Weighed:
        weigher = self.weighers[model]
        calibration, evidence = weigher.calibration(pairs.sizes), weigher.evidence(pairs)
        calibrated, verdict = calibration(evidence), self.guards(pairs)
        bounded = np.clip(calibrated, *calibration.bounds)
        lowered = bounded > verdict.ceiling
        return Weighed(
            combined=calibration.combine(evidence),
            calibrated=calibrated,
            reported=np.minimum(bounded, verdict.ceiling),
            ceiling=verdict.ceiling,
            withheld=verdict.withheld & lowered,
            reason=np.where(lowered, verdict.reason, ""),
            warning=np.where(lowered | verdict.far, verdict.reason, ""),
            calibration=calibration,
        )
