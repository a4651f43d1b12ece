"""A method with its calibrations, and the choice between several."""

from collections.abc import Sequence

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.validation.calibration import RESAMPLES, Calibration
from kbf_jax.validation.folds import feasible_sizes
from kbf_jax.validation.interface import Method, Pairs
from kbf_jax.validation.metrics import cross_entropy
from kbf_jax.validation.trials import Folded


class Weigher(Folded):
    """A map holds only for the set sizes that it was fitted on, so there is one for each, made when needed."""

    def __init__(self, method: Method, population: Objects) -> None:
        super().__init__(method, population)
        self._calibrations: dict[tuple[int, int], Calibration] = {}

    def design(self, sizes: tuple[int, int]) -> tuple[int, int]:
        """The sizes of the pseudo-cases that stand for a case of these sizes."""
        return feasible_sizes(
            self.population, *(sorted(sizes, reverse=True) if self.method.symmetric else sizes)
        )

    def calibration(self, sizes: tuple[int, int]) -> Calibration:
        design = self.design(sizes)
        if design not in self._calibrations:
            self._calibrations[design] = Calibration(self.trials(design))
        return self._calibrations[design]

    def evidence(self, pairs: Pairs) -> np.ndarray:
        """(P, m) for `calibration(pairs.sizes)`.

        Sets larger than the pseudo-cases' are scored in parts of that size, which use every object, and the
        parts are averaged; unless the method accounts for size itself.
        """
        if self.method.symmetric and pairs.sizes[0] < pairs.sizes[1]:
            pairs = pairs.swapped()
        design = self.design(pairs.sizes)
        if self.method.whole_sets or design == pairs.sizes:
            return self.whole.evidence(pairs)
        ways = [pairs]
        if self.method.symmetric and len(set(pairs.sizes)) < len(set(design)):
            ways.append(pairs.swapped())
        parts = max(-(-n // m) for n, m in zip(pairs.sizes, design, strict=True))

        def part(sets: np.ndarray, size: int, number: int) -> np.ndarray:
            return sets.take(number * size + np.arange(size), axis=1, mode="wrap")

        each = [
            self.whole.evidence(
                way._replace(known=part(way.known, design[0], i), trace=part(way.trace, design[1], i))
            )
            for way in ways
            for i in range(parts)
        ]
        return np.mean(each, axis=0)


def choose(candidates: Sequence[Weigher], sizes: tuple[int, int]) -> tuple[Weigher, str]:
    """The first candidate, unless another clearly validates better on the population; and the reason.

    Simply taking the lowest Cllr would chase noise. The candidates must share their pseudo-cases.
    """
    first, calibrations = candidates[0], [candidate.calibration(sizes) for candidate in candidates]
    cases, weights = calibrations[0].cases, calibrations[0].weights
    cllr = [cross_entropy(c.held_out, cases.same, weights) for c in calibrations]
    best = int(np.argmin(cllr))
    figures = ", ".join(f"{c.method.name} {x:.3g}" for c, x in zip(candidates, cllr, strict=True))
    reason = "it had the lowest Cllr"
    if best:
        rival, favourite = calibrations[best].held_out, calibrations[0].held_out
        wins = [
            cross_entropy(rival, cases.same, weights * w) < cross_entropy(favourite, cases.same, weights * w)
            for w in cases.resample(RESAMPLES, np.random.default_rng(0))
        ]
        if np.mean(wins) < 0.95:
            best, reason = 0, f"no other model beat {first.method.name} in 95% of resamples of the sources"
    chosen = candidates[best]
    return chosen, (
        f"The {chosen.method.name} model was chosen from the population alone, for sets of {sizes[0]} and "
        f"{sizes[1]} objects: in cross-validation {reason} (before the bounds: {figures})."
    )
