"""The score models' kernel, where the user names none: a weighted sum over the default model's views.

The weights minimise the Cllr of held-out pairs of objects. The scores' likelihood would be the wrong guide: it rewards
scores that are predictable, not scores that tell sources apart.
"""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import minimize

from kbf_jax import progress
from kbf_jax.batching import bucket, pad
from kbf_jax.kernels import Kernel, LogDistance, Sliding
from kbf_jax.methods.profile.sliding_view import lags_if_it_helps
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.schema import SPECTRUM, kind_of
from kbf_jax.validation.folds import Folds
from kbf_jax.validation.logistic import smoothed_targets
from kbf_jax.validation.metrics import balanced

_VIEWS_OF_SPECTRA = ("weighted-derivative", "standardise", "root-unit-length")
_VIEWS_OF_FEATURES = ("power", "power-rank")
_VIEWS_THAT_SLIDE = ("root-derivative", "broad-root-derivative")
_HELD_OUT_OBJECTS = 250  # of each half of the population, whose pairs are enough to set a few weights
_LEAST_WEIGHT = 0.05  # a term with less is not worth its time


class Term(NamedTuple):
    kernel: Kernel
    words: str


def choose_on_the_population(population: Objects, recipe: Recipe) -> tuple[Kernel, str]:
    """The kernel, and its terms in words."""
    progress.report("Choosing the kernel")
    population = replace(population, kind=kind_of(population))
    terms = _candidates(population, recipe)
    scores, same = _held_out_scores([term.kernel for term in terms], population, recipe)
    weights = learn_weights(scores, same, (population.sizes > 1).sum(), recipe)
    weights *= weights >= _LEAST_WEIGHT
    kept = [(float(w), term) for w, term in zip((weights / weights.sum()).round(2), terms, strict=True) if w]
    in_words = " + ".join(f"{weight:g} × {term.words}" for weight, term in kept)
    kernel = reduce(add, [term.kernel * weight for weight, term in kept])
    return kernel, in_words


def _candidates(population: Objects, recipe: Recipe) -> list[Term]:
    """Angles helped on few features, and not on spectra, where they would also have to keep every point."""
    if population.kind != SPECTRUM:
        measures = [(view, metric) for view in _VIEWS_OF_FEATURES for metric in ("whitened", "angle")]
    elif lags := lags_if_it_helps(population, recipe):
        return [
            Term(Sliding(lags, view, recipe=recipe), f"sliding by up to {lags:,} points (after {view})")
            for view in _VIEWS_THAT_SLIDE
        ]
    else:
        measures = [(view, "whitened") for view in _VIEWS_OF_SPECTRA]
    return [
        Term(
            LogDistance(recipe.kernel_floor, preprocess=view, metric=metric, recipe=recipe),
            f"log-distance ({metric}, after {view})",
        )
        for view, metric in measures
    ]


def _held_out_scores(
    kernels: list[Kernel], population: Objects, recipe: Recipe
) -> tuple[np.ndarray, np.ndarray]:
    """(P, kernels) scores within each half of the sources, by kernels fitted on the other; and (P,) which are mates."""
    folds, scores, same = Folds.deal(population, recipe, costly=True), [], []
    for couple in folds.disjoint:
        held = folds.within(couple)[population.source]
        rest, own = population.take(~held), _sample_of(population.take(held))
        first, second = np.triu_indices(len(own), 1)
        scores.append(np.column_stack([kernel.fit(rest)(own.values)[first, second] for kernel in kernels]))
        same.append(own.source[first] == own.source[second])
    return np.concatenate(scores), np.concatenate(same)


def _sample_of(objects: Objects) -> Objects:
    """As many sources as can have two objects each, and as many objects of each as there is room for."""
    sources = np.argsort(-objects.sizes, kind="stable")[: _HELD_OUT_OBJECTS // 2]
    chosen = np.isin(objects.source, sources)
    # Objects that are far apart in the order of measurement differ as a case's two sets do.
    each, size = _HELD_OUT_OBJECTS // len(sources), objects.sizes[objects.source]
    return objects.take(chosen & (objects.turn * each % size < each))


def learn_weights(scores: np.ndarray, same: np.ndarray, sources: int, recipe: Recipe) -> np.ndarray:
    """Weights that sum to 1, for (P, m) scores that all rise, or all fall, with likeness.

    Each column is first put on the scale of its own log likelihood ratio, as if it were normal. On that scale the
    weights are pulled toward equal ones, the more the fewer the sources, so that a win by luck is not followed.
    """
    mates, others = scores[same], scores[~same]
    gap = np.abs(mates.mean(0) - others.mean(0))
    slope = gap / ((mates.var(0) + others.var(0)) / 2 + 1e-12) + 1e-12
    centred = scores - (mates.mean(0) + others.mean(0)) / 2
    evidence = centred * slope * np.sign(centred[same].mean(0) @ slope)
    weights = np.where(same, sources / same.sum(), sources / (~same).sum())
    trials = evidence, smoothed_targets(same, weights, recipe.smoothing), balanced(same, weights)
    trials = jax.device_put(tuple(pad(x, bucket(len(same), 2**16)) for x in trials))

    def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
        return jax.device_get(_loss_and_slope(point, *trials, recipe.pull_to_equal_weights / sources))

    count = scores.shape[1]
    start, bounds = np.append(np.full(count, 1 / count), 0), [(0, None)] * count + [(None, None)]
    found = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", bounds=bounds).x[:-1] * slope
    return found / found.sum() if found.any() else start[:-1]


@jax.jit
@jax.value_and_grad
def _loss_and_slope(point: Array, evidence: Array, target: Array, mass: Array, pull: float) -> Array:
    """Cllr in nats, of the weights and the intercept in `point`, plus the pull."""
    weights, intercept = point[:-1], point[-1]
    log_ratio = evidence @ weights + intercept
    cllr = mass @ (jax.nn.softplus(log_ratio) - target * log_ratio)
    return cllr + pull * jnp.sum((weights - weights.mean()) ** 2)
