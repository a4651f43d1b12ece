"""Controls that are held out in turn, and the choice of a kernel by them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from kbf_jax.kernels import Kernel
from kbf_jax.methods.multiclass.tempering import HeldOut, Tempering, evidence
from kbf_jax.objects import Objects
from kbf_jax.progress import track

_FOLDS, _HELD_OUT = 15, 400  # at most, and about the most
_STANDARD_ERRORS = 3  # by which another kernel must beat the favourite


class HoldingOut:
    """Every class loses some controls in each fold, or its size would give it away."""

    def __init__(self, controls: Objects) -> None:
        count, rng = min(controls.sizes.max(), _FOLDS), np.random.default_rng(0)
        shuffled = [rng.permutation(rows) for rows in controls.rows]
        folds = [np.concatenate([rows[f % len(rows) :: count] for rows in shuffled]) for f in range(count)]
        self._controls, self._folds = controls, folds[: max(round(_HELD_OUT / len(folds[0])), 1)]

    def each(self, judge: Callable[[Objects, np.ndarray], np.ndarray]) -> np.ndarray:
        """(H, ...) what `judge(the other controls, the fold's values)` says of the controls of every fold."""
        controls, every = self._controls, np.arange(len(self._controls))
        folds = track(self._folds, "Holding out controls")
        return np.concatenate([judge(controls.take(np.delete(every, f)), controls.values[f]) for f in folds])

    def best(
        self, kernels: Sequence[Kernel], log_likelihood: Callable[[Kernel, Objects, np.ndarray], np.ndarray]
    ) -> tuple[Kernel, HeldOut]:
        """The kernel that is chosen, and its held-out results."""
        trials = [self.trial(self.each(partial(log_likelihood, kernel))) for kernel in kernels]
        best = choose(trials)
        return kernels[best], trials[best]

    def trial(self, log_likelihood: np.ndarray) -> HeldOut:
        """From (H, K) values in that order. Classes count equally, and together for their effective size."""
        held = np.concatenate(self._folds)
        truth, repeats = self._controls.source[held], np.bincount(held)[held]
        distinct = np.bincount(truth, 1 / repeats)
        weights = len(distinct) / (1 / distinct).sum() / (distinct[truth] * repeats)
        return HeldOut(evidence(log_likelihood), truth, weights)


def choose(trials: Sequence[HeldOut]) -> int:
    """The first, unless another's held-out log loss is clearly lower."""
    if len(trials) == 1:
        return 0
    weights, truth = trials[0].weights, trials[0].truth
    loss = np.array([-np.log(Tempering(t)(t.evidence)[np.arange(len(truth)), truth]) for t in trials])
    gain = np.average(loss[0] - loss, 1, weights)
    # A few losses can agree by chance, so their variance gets one more of a nat's size.
    variance = ((loss[0] - loss - gain[:, None]) ** 2 @ weights + 1) / weights.sum()
    return int(np.argmax(gain * (gain > _STANDARD_ERRORS * np.sqrt(variance / weights.sum()))))
