"""A calibrated classifier of sets: held-out controls choose its kernel and its temperature."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel
from kbf_jax.methods.multiclass import candidates
from kbf_jax.methods.multiclass.discriminant import Discriminant
from kbf_jax.methods.multiclass.holding_out import HoldingOut
from kbf_jax.methods.multiclass.look_alikes import allowing_for, chance_alike
from kbf_jax.methods.multiclass.tempering import Tempering, evidence
from kbf_jax.objects import Objects
from kbf_jax.recipe import DEFAULT_RECIPE
from kbf_jax.validation.copies import Copies, counted_as, without_repeats
from kbf_jax.validation.ordering import Ordering

if TYPE_CHECKING:
    from kbf_jax.methods.multiclass.fit import ClassFit

AUTO, SCORE_MODEL = "auto", "multiclass"
MIN_CLASSES, MIN_CONTROLS = 2, 3
# All the controls' scores are held at once. Under the score model each set costs controls × classes as well.
MOST_CONTROLS, MOST_CLASSES = 10_000, {AUTO: 2000, SCORE_MODEL: 200}
# The score model takes every control for an independent look at the trace. It is credited with this many.
_LOOKS = 17
_MOST_NAMED = 5  # pairs of look-alikes

ClassPriors = Mapping[Any, float] | Sequence[float] | np.ndarray


class Verdicts(NamedTuple):
    """What the classifier says of S sets. Classes are in the order of `Classifier.names`."""

    probability: np.ndarray  # (S, K) under equal priors, so that ratios are Bayes factors
    log_likelihood: np.ndarray  # (S, K) untempered
    notes: list[str]


class Classifier:
    """Everything that is learnt from the controls. Their names and their order play no part.

    The evidence is the discriminant's, or the score model's. Look-alike classes are always judged by the
    discriminant.

    Attributes:
        names: the classes, in their order of appearance among the controls.
        kernel: that of the evidence.
        score_kernel: that of the score model.
        held_out, held_out_probability: the controls' own results, with classes in the order of `names`.
    """

    def __init__(self, known: Objects, kernel: Kernel | None, priors: Priors, model: str = AUTO) -> None:
        _require_modest(known, model)
        _require_controls(known, "")
        self.names, controls = known.names, without_repeats(Ordering.of(known).objects(known), DEFAULT_RECIPE)
        self.controls, self._priors, self.notes = controls, priors, []
        if copies := len(known) - len(controls):
            _require_controls(controls, ", with copies counted once")
            self.notes.append(
                f"{copies} controls were left out, as copies or near copies of others in their class."
            )
        position = {name: i for i, name in enumerate(controls.names)}
        self._order = np.array([position[name] for name in self.names])
        self._copies, self._ordering = Copies.of(controls, DEFAULT_RECIPE), Ordering.of(controls)

        given = () if kernel is None else (kernel.for_population(controls),)
        holding_out = HoldingOut(controls)
        score_kernels = given or candidates.for_the_score_model(controls)
        self.score_kernel, self._score_model = score_kernels[0], None
        kernels = given or candidates.for_the_discriminant(controls)
        self.kernel, held = holding_out.best(kernels, _by_discriminant)
        self._discriminant = Discriminant(controls, self.kernel)
        if model == SCORE_MODEL:
            self.score_kernel, held = holding_out.best(score_kernels, self._by_scores)
            self.kernel, self._score_model = self.score_kernel, self.score_model()

        self.tempering, self._alike = Tempering(held), chance_alike(self._discriminant)
        self.held_out = held._replace(
            evidence=held.evidence[:, self._order], truth=np.argsort(self._order)[held.truth]
        )
        self.held_out_probability = self._probability(held.evidence)
        self.notes += self._doubts()

    def __call__(self, sets: Objects) -> Verdicts:
        """Each set's verdict, which does not depend on the other sets."""
        distinct = self.distinct(sets)
        raw, notes = self._log_likelihood(distinct), list(map(counted_as, sets.sizes, distinct.sizes))
        if not np.isfinite(raw).all():
            name = sets.names[np.isfinite(raw).all(1).argmin()]
            raise InputError(f"The scores of the set {name!r} are too far from the controls' to be modelled.")
        credit = 1.0 if self._score_model is None else _LOOKS / len(self.controls)
        probability = self._probability(evidence(credit * raw))
        return Verdicts(probability, raw[:, self._order], notes)

    def distinct(self, sets: Objects) -> Objects:
        """The sets in their own order, with the objects of each put in order and its copies counted once."""
        merged = self._copies.merged(self._ordering.objects(sets))
        rows = dict(zip(merged.names, merged.rows, strict=True))
        return merged.take(np.concatenate([rows[name] for name in sets.names]))

    def score_model(self) -> ClassFit:
        """The dissertation's model of the controls' scores. It needs JAX."""
        return self._score_model or _class_fit(self.controls, self.score_kernel, self._priors)

    def _by_scores(self, kernel: Kernel, others: Objects, values: np.ndarray) -> np.ndarray:
        """(n, K) the score model's log likelihoods of single objects, as far as it is credited."""
        fit = _class_fit(others, kernel, self._priors)
        return fit.log_likelihood(values, np.arange(len(values))[:, None]) * _LOOKS / len(others)

    def _log_likelihood(self, sets: Objects) -> np.ndarray:
        if self._score_model is None:
            fit = self._discriminant
            return fit.log_likelihood(sets.means(fit.distances(sets.values)), sets.sizes)
        raw = np.empty((len(sets.sizes), len(self.names)))
        for chosen, rows in sets.by_size:
            raw[chosen] = self._score_model.log_likelihood(sets.values, rows)
        return raw

    def _probability(self, evidence: np.ndarray) -> np.ndarray:
        """(S, K) in the order of `names`."""
        return allowing_for(self._alike, self.tempering(evidence))[:, self._order]

    def _doubts(self) -> list[str]:
        """Notes on classes that the controls do not tell apart."""
        if self.tempering.log_support < np.log(10):
            return [
                "The held-out controls do not show that these classes can be told apart. Any lean toward a "
                "class rests on priors, not on validation: measure more controls."
            ]
        pairs = np.argwhere(np.triu(self._alike[np.ix_(self._order, self._order)]) > 0.5)
        named = "; ".join(f"{self.names[i]} and {self.names[h]}" for i, h in pairs[:_MOST_NAMED])
        more = f"; and {len(pairs) - _MOST_NAMED:,} more pairs" * (len(pairs) > _MOST_NAMED)
        note = (
            f"The controls do not tell these classes apart, so they share their probability: {named}{more}."
        )
        return [note] * bool(named)


def _by_discriminant(kernel: Kernel, others: Objects, values: np.ndarray) -> np.ndarray:
    """(n, K) the discriminant's log likelihoods of single objects."""
    fit = Discriminant(others, kernel)
    return fit.log_likelihood(fit.distances(values), 1)


def _class_fit(controls: Objects, kernel: Kernel, priors: Priors) -> ClassFit:
    from kbf_jax.methods.multiclass.fit import ClassFit

    return ClassFit(controls, kernel, priors)


def needs_jax(model: str, kernel: Kernel | None) -> bool:
    """The discriminant runs in NumPy, unless a user's kernel may not."""
    return model != AUTO or (kernel is not None and kernel.opaque)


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


def _require_modest(controls: Objects, model: str) -> None:
    if model not in MOST_CLASSES:
        raise InputError(f"Unknown model {model!r} for classifying. Choose {' or '.join(MOST_CLASSES)}.")
    if len(controls.sizes) > MOST_CLASSES[model]:
        raise InputError(
            f"There are {len(controls.sizes):,} classes, and the limit is {MOST_CLASSES[model]:,}. To find a "
            "trace's source in a large collection, use search."
        )
    if len(controls) > MOST_CONTROLS:
        raise InputError(
            f"There are {len(controls):,} controls, and the limit is {MOST_CONTROLS:,}. Give a sample of each "
            "class, or average repeat readings with --average-by."
        )
