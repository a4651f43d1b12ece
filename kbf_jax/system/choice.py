"""The choice of a model, from the population alone."""

from collections.abc import Mapping

import numpy as np

from kbf_jax.system.validating import FoldFits
from kbf_jax.validation.calibration import calibrate
from kbf_jax.validation.metrics import cross_entropy
from kbf_jax.validation.pseudo_cases import PseudoCases


def choose(candidates: Mapping[str, FoldFits], cases: PseudoCases) -> tuple[str, str]:
    """The first candidate, unless another clearly validates better; and the reason.

    Simply taking the lowest Cllr would chase noise. The candidates are tried on the disjoint couples of folds.
    """
    factors = {}
    for name, fits in candidates.items():
        folds, recipe = fits.folds, fits.recipe
        trials = fits.trials(cases, folds.disjoint)
        cross_fitted = calibrate(trials, folds, folds.disjoint, recipe)
        factors[name] = cross_fitted.calibration.map(cross_fitted.sums(trials))

    def cllr(name: str, occurs: np.ndarray | int = 1) -> float:
        return cross_entropy(factors[name], trials.truth.same, trials.weights * occurs)

    favourite, chosen, reason = next(iter(factors)), min(factors, key=cllr), "it had the lowest Cllr"
    if chosen != favourite:
        wins = [cllr(chosen, n) < cllr(favourite, n) for n in trials.truth.resample(recipe.resamples)]
        if np.mean(wins) < recipe.switch_confidence:
            chosen = favourite
            reason = f"no other model beat it in {recipe.switch_confidence:.0%} of resamples of the sources"
    figures = ", ".join(f"{name} {cllr(name):.3g}" for name in factors)
    return chosen, (
        f"The {chosen} model was chosen from the population alone: in cross-validation {reason} "
        f"(before the bounds: {figures})."
    )
