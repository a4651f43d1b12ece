"""The choice of a model, from the population alone."""

from collections.abc import Mapping, Sequence

import numpy as np

from kbf_jax.recipe import Recipe
from kbf_jax.system.cross_validation import FoldFits
from kbf_jax.validation.calibration import calibrate
from kbf_jax.validation.metrics import cross_entropy
from kbf_jax.validation.pseudo_cases import PseudoCases, Truth


def choose(
    candidates: Mapping[str, FoldFits],
    each_standing: Sequence[PseudoCases],
    recipe: Recipe,
) -> tuple[str, str]:
    """The first candidate, unless another clearly validates better; and the reason.

    Simply taking the lowest Cllr would chase noise. One model serves every standing, so all of them count.
    """
    factors = {}
    for name, fits in candidates.items():
        tried = [_held_out(fits, cases, recipe) for cases in each_standing]
        factors[name], weights, first, second = map(np.concatenate, zip(*tried, strict=True))
    truth = Truth(first, second)

    def cllr(name: str, occurs: np.ndarray | int = 1) -> float:
        return cross_entropy(factors[name], truth.same, weights * occurs)

    favourite, chosen, reason = next(iter(factors)), min(factors, key=cllr), "it had the lowest Cllr"
    if chosen != favourite:
        wins = [
            cllr(chosen, occurs) < recipe.switch_margin * cllr(favourite, occurs)
            for occurs in truth.resample(recipe.resamples)
        ]
        if np.mean(wins) < recipe.nearly_all:
            chosen, reason = (
                favourite,
                f"no other model clearly beat it in {recipe.nearly_all:.0%} of resamples of the sources",
            )
    figures = ", ".join(f"{name} {cllr(name):.3g}" for name in factors)
    return (
        chosen,
        f"The {chosen} model was chosen from the population alone: in a short trial {reason} ({figures}).",
    )


def _held_out(fits: FoldFits, cases: PseudoCases, recipe: Recipe) -> tuple[np.ndarray, ...]:
    """The bounded factors, weights and sources of the cases within the disjoint couples of folds."""
    folds = fits.folds
    trials = fits.trials(cases, folds.disjoint)
    cross_fitted = calibrate(trials, folds, folds.disjoint, recipe)
    final = cross_fitted.calibration.map
    return final.bounded(final(cross_fitted.sums(trials))), trials.weights, *trials.truth
