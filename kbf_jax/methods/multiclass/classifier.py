"""A calibrated classifier of sets: held-out controls choose its kernel and its temperature."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Gaussian, Kernel, LogDistance
from kbf_jax.methods.multiclass.fit import ClassFit
from kbf_jax.methods.multiclass.novelty import Novelty, leave_out
from kbf_jax.methods.multiclass.tempering import HeldOut, Tempering, evidence
from kbf_jax.objects import Objects
from kbf_jax.progress import track
from kbf_jax.recipe import DEFAULT_RECIPE
from kbf_jax.schema import SPECTRUM, is_smooth, kind_of
from kbf_jax.validation.copies import Copies, counted_as, without_repeats
from kbf_jax.validation.ordering import Ordering

MIN_CLASSES, MIN_CONTROLS = 2, 3
DEFAULT_KERNELS: tuple[Kernel, ...] = (
    Gaussian(),
    LogDistance(floor=1.0, preprocess="standardise"),
    LogDistance(floor=1.0, preprocess="discriminant"),
)
_FOLDS, _HELD_OUT = 15, 400  # at most, and about the most

ClassPriors = Mapping[Any, float] | Sequence[float] | np.ndarray


class Verdicts(NamedTuple):
    """What the classifier says of S sets. Classes are in the order of `Classifier.names`."""

    probability: np.ndarray  # (S, K) under equal priors, so that ratios are Bayes factors
    log_likelihood: np.ndarray  # (S, K) untempered
    novelty: np.ndarray  # (S,) above 1 for a set that is unlike every class
    notes: list[str]


class Classifier:
    """Everything that is learnt from the controls. Their names and their order play no part.

    Attributes:
        names: the classes, in their order of appearance among the controls.
        held_out: the controls' own results, with classes in that order.
    """

    def __init__(self, known: Objects, kernel: Kernel | None, priors: Priors) -> None:
        _require_controls(known, "")
        self.names, controls = known.names, without_repeats(Ordering.of(known).objects(known), DEFAULT_RECIPE)
        self.notes = []
        if copies := len(known) - len(controls):
            _require_controls(controls, ", with copies counted once")
            self.notes.append(
                f"{copies} controls were left out, as copies or near copies of others in their class."
            )
        position = {name: i for i, name in enumerate(controls.names)}
        self._order = np.array([position[name] for name in self.names])
        self._copies, self._ordering = Copies.of(controls, DEFAULT_RECIPE), Ordering.of(controls)

        kernel = kernel and kernel.for_population(controls)
        kernels, folds = _default_kernels(controls) if kernel is None else (kernel,), _folds(controls)
        trials = [_hold_out(controls, folds, candidate, priors) for candidate in kernels]
        best = _choose(trials)
        self.kernel, held = kernels[best], trials[best]
        self.tempering = Tempering(held)
        self.held_out = held._replace(
            evidence=held.evidence[:, self._order], truth=np.argsort(self._order)[held.truth]
        )
        self.fit, self._novelty = (
            ClassFit(controls, self.kernel, priors),
            Novelty(controls, self.kernel, folds),
        )
        if self.tempering.log_support < np.log(10):
            self.notes.append(
                "The held-out controls do not show that these classes can be told apart. Any lean toward a "
                "class rests on the prior for the temperature, not on validation: measure more controls."
            )

    def __call__(self, sets: Objects) -> Verdicts:
        """Each set's verdict, which does not depend on the other sets."""
        ordered = self._ordering.objects(sets)
        merged = self._copies.merged(ordered)
        notes = list(map(counted_as, ordered.sizes, merged.sizes))
        raw = np.empty((len(notes), len(self.names)))
        for size in np.unique(merged.sizes):
            chosen = np.flatnonzero(merged.sizes == size)
            raw[chosen] = self.fit.log_likelihood(merged.values, np.array([merged.rows[i] for i in chosen]))
        position = {name: i for i, name in enumerate(merged.names)}
        back = [position[name] for name in sets.names]
        raw = raw[back][:, self._order]
        if not np.isfinite(raw).all():
            name = sets.names[np.isfinite(raw).all(1).argmin()]
            raise InputError(f"The scores of the set {name!r} are too far from the controls' to be modelled.")
        probability = self.tempering(evidence(raw, len(self.fit.controls)))
        return Verdicts(probability, raw, self._novelty(merged)[back], [notes[i] for i in back])


def prior_probabilities(given: ClassPriors | None, names: Sequence[str]) -> np.ndarray:
    """(K,) from weights by class name, or in the order of `names`. They are equal by default."""
    if given is None:
        return np.full(len(names), 1 / len(names))
    if hasattr(given, "items"):
        by_name = {str(name): weight for name, weight in given.items()}
        if wrong := sorted(set(by_name) ^ set(names)):
            fault = "has none" if wrong[0] in names else "is not a class"
            raise InputError(f"The class priors need one weight for each class, but {wrong[0]!r} {fault}.")
        given = [by_name[name] for name in names]
    try:
        weights = np.array(given, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The class priors must be numbers, not {given!r}.") from error
    if weights.shape != (len(names),):
        raise InputError(f"There are {len(names)} classes, but {weights.size} class priors.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("The class priors must be finite, not negative, and not all zero.")
    return weights / weights.sum()


def under_priors(probability: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """(S, K) Bayes' rule, from probabilities under equal priors."""
    return probability * prior / (probability @ prior)[:, None]


def _require_controls(controls: Objects, counted: str) -> None:
    if len(controls.sizes) < MIN_CLASSES:
        raise InputError(
            f"Classifying needs at least {MIN_CLASSES} classes, but the controls have only 1 class. Label "
            "each control with its class, in a source column."
        )
    if (smallest := controls.sizes.min()) < MIN_CONTROLS:
        raise InputError(
            f"Each class needs at least {MIN_CONTROLS} control objects, so that one can be held out, but "
            f"{controls.names[controls.sizes.argmin()]!r} has {smallest}{counted}."
        )


def _default_kernels(controls: Objects) -> tuple[Kernel, ...]:
    """The favourite first. Images with numbered columns must not pass for spectra, so the axis is ignored."""
    spectra = kind_of(controls) == SPECTRUM and is_smooth(controls.values, on_an_axis=False)
    return DEFAULT_KERNELS[::-1] if spectra else DEFAULT_KERNELS


def _folds(controls: Objects) -> list[np.ndarray]:
    """The rows held out in turn. Every class loses some each time, or its size would give it away."""
    count, rng = min(controls.sizes.max(), _FOLDS), np.random.default_rng(0)
    shuffled = [rng.permutation(rows) for rows in controls.rows]
    folds = [np.concatenate([rows[f % len(rows) :: count] for rows in shuffled]) for f in range(count)]
    return folds[: max(round(_HELD_OUT / len(folds[0])), 1)]


def _hold_out(controls: Objects, folds: list[np.ndarray], kernel: Kernel, priors: Priors) -> HeldOut:
    """Score each fold's objects, one by one, with the kernel and the model fitted without them."""
    parts = []
    for fold in track(folds, "Holding out controls"):
        fit = ClassFit(leave_out(controls, fold), kernel, priors)
        raw = fit.log_likelihood(controls.values[fold], np.arange(len(fold))[:, None])
        parts.append(evidence(raw, len(fit.controls)))
    held = np.concatenate(folds)
    truth, repeats = controls.source[held], np.bincount(held)[held]
    # Each class counts equally, and all together for their effective number of objects.
    distinct = np.bincount(truth, 1 / repeats)
    return HeldOut(
        np.vstack(parts), truth, len(distinct) / (1 / distinct).sum() / (distinct[truth] * repeats)
    )


def _choose(trials: Sequence[HeldOut]) -> int:
    """The first kernel, unless another's held-out log loss is lower by three standard errors."""
    weights, truth = trials[0].weights, trials[0].truth
    loss = np.array([-np.log(Tempering(t)(t.evidence)[np.arange(len(truth)), truth]) for t in trials])
    gain = np.average(loss[0] - loss, 1, weights)
    # A few losses can agree by chance, so their variance gets one more of a nat's size.
    variance = ((loss[0] - loss - gain[:, None]) ** 2 @ weights + 1) / weights.sum()
    return int(np.argmax(gain * (gain > 3 * np.sqrt(variance / weights.sum()))))
