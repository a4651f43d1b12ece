"""A calibrated classifier of sets: the choice of kernel, held-out controls, and the check for a novel trace."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import t as student

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Gaussian, Kernel, LogDistance
from kbf_jax.methods.multiclass_fit import ClassFit
from kbf_jax.methods.multiclass_tempering import HeldOut, Tempering, evidence
from kbf_jax.objects import Objects
from kbf_jax.progress import track
from kbf_jax.validation.copies import Copies
from kbf_jax.validation.folds import in_order
from kbf_jax.validation.space import common_space

MIN_CLASSES, MIN_CONTROLS = 2, 3
DEFAULT_KERNELS: tuple[Kernel, ...] = (
    Gaussian(),
    LogDistance(floor=1.0, preprocess="standardise"),
    LogDistance(floor=1.0, preprocess="discriminant"),
)
_FOLDS, _HELD_OUT = 15, 400  # at most, and about the most
_FALSE_FLAGS = 0.01

ClassPriors = Mapping[Any, float] | Sequence[float] | np.ndarray


class Verdicts(NamedTuple):
    """What the classifier says of S sets. Classes are in the order of `Classifier.names`."""

    probability: np.ndarray  # (S, K) under equal priors, so that ratios are Bayes factors
    log_likelihood: np.ndarray  # (S, K) untempered
    novelty: np.ndarray  # (S,) above 1 for a set that is unlike every class
    notes: list[str | None]


class Classifier:
    """Everything that is learnt from the controls. Their names and their order play no part.

    Attributes:
        names: the classes, in their order of appearance among the controls.
        held_out: the controls' own results, with classes in that order.
    """

    def __init__(self, known: Objects, kernel: Kernel | None, priors: Priors) -> None:
        _require_controls(known, "")
        self.names, controls = known.names, _without_copies(in_order(known))
        self.notes = []
        if copies := len(known) - len(controls):
            _require_controls(controls, ", with copies counted once")
            self.notes.append(
                f"{copies} controls were left out, as copies or near copies of others in their class."
            )
        position = {name: i for i, name in enumerate(controls.names)}
        self._order = np.array([position[name] for name in self.names])
        self._copies = Copies(controls)

        trials = _try_kernels(controls, DEFAULT_KERNELS if kernel is None else (kernel,), priors)
        best = _choose([held for _, held in trials])
        self.kernel, held = trials[best]
        self.tempering = Tempering(held)
        self.held_out = held._replace(
            evidence=held.evidence[:, self._order], truth=np.argsort(self._order)[held.truth]
        )
        # A kernel that was chosen to tell the classes apart may be blind to what none of them shows.
        self._checks = [
            (ClassFit(controls, trials[i][0], priors), _limit(trials[i][1])) for i in sorted({0, best})
        ]
        self.fit = self._checks[-1][0]
        if self.tempering.log_support < np.log(10):
            self.notes.append(
                "The held-out controls do not show that these classes can be told apart. Any lean toward a class "
                "rests on the prior for the temperature, not on validation: measure more controls."
            )

    def __call__(self, sets: Objects) -> Verdicts:
        """Each set's verdict, which does not depend on the other sets."""
        ordered = in_order(sets, self.fit.controls)
        merged, notes = self._copies.merge(ordered)
        raw = np.empty((len(notes), len(self.names)))
        for size in np.unique(merged.sizes):
            chosen = np.flatnonzero(merged.sizes == size)
            raw[chosen] = self.fit.log_likelihood(merged.values, np.array([merged.rows[i] for i in chosen]))
        gaps = [np.abs(merged.means(fit.gaps(merged.values))).min(1) / limit for fit, limit in self._checks]
        position = {name: i for i, name in enumerate(merged.names)}
        back = [position[name] for name in sets.names]
        raw = raw[np.ix_(back, self._order)]
        if not np.isfinite(raw).all():
            name = sets.names[np.isfinite(raw).all(1).argmin()]
            raise InputError(f"The scores of the set {name!r} are too far from the controls' to be modelled.")
        probability = self.tempering(evidence(raw, len(self.fit.controls)))
        return Verdicts(probability, raw, np.max(gaps, axis=0)[back], [notes[i] for i in back])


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
            f"Classifying needs at least {MIN_CLASSES} classes, but the controls have only 1 class. Label each "
            "control with its class, in a source column."
        )
    if (smallest := controls.sizes.min()) < MIN_CONTROLS:
        raise InputError(
            f"Each class needs at least {MIN_CONTROLS} control objects, so that one can be held out, but "
            f"{controls.names[controls.sizes.argmin()]!r} has {smallest}{counted}."
        )


def _without_copies(controls: Objects) -> Objects:
    """A held-out control whose copy stays behind is no test. Coarse data, which repeats across classes, is kept."""
    rows = common_space(controls)[1]
    if len(np.unique(rows, axis=0)) < 0.9 * len(np.unique(np.column_stack([rows, controls.source]), axis=0)):
        return controls
    apart = [pdist(rows[members]) for members in controls.rows]
    limit = 0.005 * np.quantile(np.concatenate(apart), 0.75)
    kept = [r[~np.tril(squareform(d) <= limit, -1).any(1)] for r, d in zip(controls.rows, apart, strict=True)]
    return controls.take(np.concatenate(kept))


def _try_kernels(
    controls: Objects, kernels: Sequence[Kernel], priors: Priors
) -> list[tuple[Kernel, HeldOut]]:
    """Hold controls out, and refit the kernel and the model without them.

    Every class loses some in every fold. If only the true class were smaller, its size would give it away.
    """
    count, rng = min(controls.sizes.max(), _FOLDS), np.random.default_rng(0)
    shuffled = [rng.permutation(rows) for rows in controls.rows]
    folds = [np.concatenate([rows[f % len(rows) :: count] for rows in shuffled]) for f in range(count)]
    folds = folds[: -(-_HELD_OUT // len(folds[0]))]
    held = np.concatenate(folds)
    truth, repeats = controls.source[held], np.bincount(held)[held]
    # Each class counts equally, and all together for their effective number of objects.
    distinct = np.bincount(truth, 1 / repeats)
    weights = len(distinct) / (1 / distinct).sum() / (distinct[truth] * repeats)

    def hold_out(kernel: Kernel) -> HeldOut:
        parts = []
        for fold in track(folds, "Holding out controls"):
            fit, values = (
                ClassFit(controls.take(np.delete(np.arange(len(controls)), fold)), kernel, priors),
                controls.values[fold],
            )
            raw = fit.log_likelihood(values, np.arange(len(fold))[:, None])
            parts.append((evidence(raw, len(fit.controls)), np.abs(fit.gaps(values)).min(1)))
        scored, gap = map(np.concatenate, zip(*parts, strict=True))
        return HeldOut(scored, truth, weights, gap)

    return [(kernel, hold_out(kernel)) for kernel in kernels]


def _choose(trials: Sequence[HeldOut]) -> int:
    """The first kernel, unless another's held-out log loss is lower by three standard errors."""
    weights, truth = trials[0].weights, trials[0].truth
    loss = np.array([-np.log(Tempering(t)(t.evidence)[np.arange(len(truth)), truth]) for t in trials])
    gain = np.average(loss[0] - loss, 1, weights)
    # A few losses can agree by chance, so their variance gets one more of a nat's size.
    variance = ((loss[0] - loss - gain[:, None]) ** 2 @ weights + 1) / weights.sum()
    return int(np.argmax(gain * (gain > 3 * np.sqrt(variance / weights.sum()))))


def _limit(held: HeldOut) -> float:
    """The gap that 1% of new objects pass: by the held-out quantile, or by normal theory where that is wider."""
    normal = student.isf(_FALSE_FLAGS / 2, held.weights.sum()) * np.sqrt(np.mean(held.gap**2))
    return float(max(np.quantile(held.gap, 1 - _FALSE_FLAGS, method="higher"), normal, 1e-300))
