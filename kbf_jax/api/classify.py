"""Which of several known classes did each trace set come from?"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kbf_jax import progress
from kbf_jax.api.result import Result, recorded
from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.guards.novelty import Novelty
from kbf_jax.inference.priors import Priors
from kbf_jax.inference.sampler import Sampler
from kbf_jax.io.load import ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.kernels import KernelLike, choose_kernel
from kbf_jax.methods.multiclass.classifier import (
    AUTO,
    Classifier,
    ClassPriors,
    needs_jax,
    prior_probabilities,
    under_priors,
)
from kbf_jax.recipe import DEFAULT_RECIPE
from kbf_jax.settings import check_seed, settings_from
from kbf_jax.validation.copies import Copies, Register

if TYPE_CHECKING:
    import xarray as xr

_SAMPLED_CLASSES, _SAMPLED_CONTROLS = 10, 500
_UNLIKE = "Unlike every class: it may come from none of them, which its probabilities do not allow for."
_COPIED = "It holds an exact copy of a control; check that they are separate measurements."


@dataclass(frozen=True, kw_only=True, eq=False)
class Classification(Result):
    """The result of `classify`.

    `table` has a row for each trace set and class: `trace`, `source`, the calibrated `probability`, its
    `prior`, `log10_bf_to_best` (against the class that the evidence favours most), the untempered
    `log10_likelihood_raw`, and for the set as a whole `unlike_every_class`, `novelty` and `notes`.

    Attributes:
        held_out: a row for each control that was held out: its `source`, the `predicted` class with its
            `confidence`, the `probability` of its own class, and its `weight`; all under equal priors.
        log10_bound: the largest log10 Bayes factor that those controls can support.
    """

    held_out: pd.DataFrame = field(repr=False)
    log10_bound: float

    @property
    def probabilities(self) -> pd.DataFrame:
        """A row for each trace set and a column for each class."""
        return self._wide("probability")

    @property
    def predicted(self) -> pd.Series:
        """Each trace set's most probable class."""
        return self.probabilities.idxmax(axis=1).rename("predicted")

    def log10_bf(self, first: Any, second: Any) -> pd.Series:
        """For each trace set, the calibrated, bounded factor for one class against another."""
        factors = self._wide("log10_bf_to_best")
        for name in (first, second):
            if str(name) not in factors:
                raise InputError(f"There is no class {name!r}.")
        return (factors[str(first)] - factors[str(second)]).rename("log10_bf")

    def _wide(self, column: str) -> pd.DataFrame:
        traces, classes = (pd.Index(self.table[name].unique(), name=name) for name in ("trace", "source"))
        return pd.DataFrame(self.table[column].to_numpy().reshape(len(traces), -1), traces, classes)


def classify(
    known: TableLike,
    trace: TableLike,
    *,
    model: str = AUTO,
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: Priors | Mapping[str, float] | None = None,
    class_priors: ClassPriors | None = None,
    sampler: Sampler | Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | Mapping[str, Any] | None = None,
    posterior: bool | None = None,
) -> Classification:
    """The calibrated probability of each known class, for each whole trace set.

    Args:
        known: the controls, labelled by class: at least two classes of at least three objects.
        trace: labelled by set. Without labels it is one set.
        model: `auto` for the discriminant, or `multiclass` for the dissertation's score model alone.
        kernel: a name, a mapping of `name` and settings, a `Kernel`, or a function of two feature vectors. By
            default held-out controls choose it.
        scores: a precomputed score matrix. The tables then name objects and need no features.
        priors: of the score model's parameters.
        class_priors: weights by class name, or in the classes' order of appearance. Equal by default.
        sampler, seed: for NUTS. The probabilities depend on neither.
        device: `cpu`, `gpu` or `auto`.
        read: how to read the tables.
        posterior: whether to sample every θ and σ. By default, for up to 10 classes and 500 controls.
    """
    priors, sampler = settings_from(Priors, priors).checked(), settings_from(Sampler, sampler)
    read, seed = settings_from(ReadOptions, read), check_seed(seed)
    progress.report("Reading")
    data = load({"known": known, "trace": trace}, read, scores)
    controls, sets = data.tables["known"], data.tables["trace"]
    prior, chosen_kernel = prior_probabilities(class_priors, controls.names), choose_kernel(kernel, controls)
    with computing(device, needs_jax=needs_jax(model, chosen_kernel)) as device_kind:
        classifier = Classifier(controls, chosen_kernel, priors, model)
        progress.report("Classifying")
        verdicts, notes = classifier(sets), data.notes + classifier.notes
        novelty = Novelty.of(classifier.controls, classifier.kernel, DEFAULT_RECIPE)(
            classifier.distinct(sets)
        )
        draws = _posterior(classifier, posterior, sampler, seed, device, notes)

    classes, unlike, equal = len(prior), novelty > 1, verdicts.probability
    copied, _ = Register.of(controls, Copies.of(controls, DEFAULT_RECIPE)).matches(sets.values)
    holds_a_control = np.isin(np.arange(len(sets.sizes)), sets.source[copied])
    set_notes = [
        " ".join(filter(None, [_UNLIKE * bool(novel), _COPIED * bool(copied), note]))
        for novel, copied, note in zip(unlike, holds_a_control, verdicts.notes, strict=True)
    ]
    if unlike.any():
        notes.append(f"Trace sets that are unlike every class: {unlike.sum()} of {len(unlike)}.")
    table = pd.DataFrame(
        {
            "trace": np.repeat(sets.names, classes),
            "source": np.tile(controls.names, len(unlike)),
            "probability": under_priors(equal, prior).ravel(),
            "prior": np.tile(prior, len(unlike)),
            "log10_bf_to_best": np.log10(equal / equal.max(1, keepdims=True)).ravel(),
            "log10_likelihood_raw": verdicts.log_likelihood.ravel() / np.log(10),
            "unlike_every_class": np.repeat(unlike, classes),
            "novelty": np.repeat(novelty, classes),
            "notes": np.repeat(np.array(set_notes, object), classes),
        }
    )
    return Classification(
        table=table,
        notes=notes,
        settings=recorded(
            command="classify",
            model=model,
            kernel=chosen_kernel,
            score_kernel=classifier.kernel,
            posterior_kernel=classifier.score_kernel,
            priors=priors,
            class_priors=dict(zip(controls.names, prior.tolist(), strict=True)),
            sampler=sampler,
            seed=seed,
            device=device_kind,
            read=read,
        ),
        data=data,
        draws=draws,
        held_out=_held_out(classifier),
        log10_bound=float(np.log10(classifier.tempering.bound)),
    )


def _posterior(
    classifier: Classifier, wanted: bool | None, sampler: Sampler, seed: int, device: str, notes: list[str]
) -> xr.DataTree | None:
    k, m = len(classifier.names), len(classifier.controls)
    if wanted is None and (k > _SAMPLED_CLASSES or m > _SAMPLED_CONTROLS):
        notes.append(
            f"The posterior of the {k * (k + 1):,} θ and σ of {m:,} controls was not sampled, because "
            "that is slow and the probabilities do not use it. Pass posterior=True to sample it."
        )
    elif wanted is None or wanted:
        with computing(device):
            return classifier.score_model().posterior(sampler, seed)
    return None


def _held_out(classifier: Classifier) -> pd.DataFrame:
    held, names = classifier.held_out, np.array(classifier.names)
    p = classifier.held_out_probability
    return pd.DataFrame(
        {
            "source": names[held.truth],
            "predicted": names[p.argmax(1)],
            "confidence": p.max(1),
            "probability": p[np.arange(len(p)), held.truth],
            "weight": held.weights,
        }
    )
