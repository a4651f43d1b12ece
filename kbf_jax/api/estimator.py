"""`classify` as a scikit-learn classifier that also classifies whole sets."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import KernelLike, choose_kernel
from kbf_jax.methods.multiclass.classifier import (
    AUTO,
    Classifier,
    ClassPriors,
    needs_jax,
    prior_probabilities,
    under_priors,
)
from kbf_jax.objects import Objects
from kbf_jax.settings import settings_from


class KernelBayesClassifier(ClassifierMixin, BaseEstimator):
    """Calibrated class probabilities, the same as those of `classify`.

    Args:
        kernel, model, priors, device: as for `classify`.
        class_priors: weights by class, or in the order of `classes_`. By default they are equal, whatever the
            classes' sizes.

    Attributes:
        classes_: the labels, sorted.
        class_prior_: their prior probabilities.
        kernel_: the kernel that was given or chosen.
        notes_: what the user should know about the fit.
    """

    def __init__(
        self,
        kernel: KernelLike | None = None,
        *,
        model: str = AUTO,
        priors: Priors | Mapping[str, float] | None = None,
        class_priors: ClassPriors | None = None,
        device: str = "auto",
    ) -> None:
        self.kernel = kernel
        self.model = model
        self.priors = priors
        self.class_priors = class_priors
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike) -> KernelBayesClassifier:
        """Learn from controls, one a row: at least two classes of at least three."""
        values, labels = validate_data(self, X, y, dtype=np.float64, copy=True)
        check_classification_targets(labels)
        self.classes_, index = np.unique(labels, return_inverse=True)
        names = self.classes_.astype(str)
        self.class_prior_ = prior_probabilities(self.class_priors, names.tolist())
        controls = Objects(values, names[index]).take(np.argsort(index, kind="stable"))
        self._inputs = (
            controls,
            choose_kernel(self.kernel, controls),
            settings_from(Priors, self.priors).checked(),
            self.model,
        )
        self._learn()
        return self

    def predict_proba(self, X: ArrayLike, sets: ArrayLike | None = None) -> np.ndarray:
        """(n, K) probabilities. Rows that share a label in `sets` are classified together."""
        probability, member, _ = self._classify(X, sets)
        return probability[member]

    def predict(self, X: ArrayLike, sets: ArrayLike | None = None) -> np.ndarray:
        """(n,) the most probable class of each row, or of its set."""
        best = self.predict_proba(X, sets).argmax(1)
        return self.classes_[best]

    def predict_proba_sets(self, X: ArrayLike, sets: ArrayLike) -> pd.DataFrame:
        """A row for each set, in order of appearance, and a column for each class."""
        probability, _, names = self._classify(X, sets)
        return pd.DataFrame(probability, names, self.classes_)

    def predict_sets(self, X: ArrayLike, sets: ArrayLike) -> pd.Series:
        """The most probable class of each set, in order of appearance."""
        return self.predict_proba_sets(X, sets).idxmax(axis=1)

    def __getstate__(self) -> dict[str, Any]:
        """A fitted kernel cannot be pickled. The fit is deterministic, so unpickling repeats it."""
        return {name: value for name, value in super().__getstate__().items() if name != "_classifier"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_inputs" in state:
            self._learn()

    def _computing(self) -> AbstractContextManager[str]:
        _, kernel, _, model = self._inputs
        return computing(self.device, needs_jax=needs_jax(model, kernel))

    def _learn(self) -> None:
        with self._computing():
            self._classifier = Classifier(*self._inputs)
        self.kernel_, self.notes_ = self._classifier.kernel, self._classifier.notes

    def _classify(self, X: ArrayLike, sets: ArrayLike | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each set's probabilities, each row's set, and each set's label."""
        check_is_fitted(self, "kernel_")
        values = validate_data(self, X, dtype=np.float64, reset=False)
        labels = np.arange(len(values)) if sets is None else np.asarray(sets)
        if labels.shape != (len(values),) or pd.isna(labels).any():
            raise InputError(f"sets must hold one label for each of the {len(values)} rows.")
        member, names = pd.factorize(labels)
        with self._computing():
            verdicts = self._classifier(Objects(values, member.astype(str)))
        return under_priors(verdicts.probability, self.class_prior_), member, names
