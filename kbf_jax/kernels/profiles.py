"""An object's profile: its scores against landmark objects of the population."""

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Scorer
from kbf_jax.kernels.twolevel import leading_eigenvectors
from kbf_jax.objects import Objects

_LANDMARKS = 600


class Profiles:
    """Profiles that rise with likeness, in units of the scores' spread, whichever way the kernel runs.

    Attributes:
        reference: (n, landmarks) the reference objects' own profiles.
    """

    def __init__(self, scorer: Scorer, reference: Objects, rows: np.ndarray | None = None) -> None:
        rows = scorer.prepare(reference.values) if rows is None else rows
        # Every source's first object, then every second, and so on.
        turn = np.concatenate([np.arange(n) for n in reference.sizes])
        self._index = np.sort(np.concatenate(reference.rows)[np.argsort(turn, kind="stable")[:_LANDMARKS]])
        self._scorer, self._landmarks = scorer, rows[self._index]
        scores = scorer.matrix(rows, self._landmarks)

        # A matcher's score of an object with itself is absent, or unlike any score that a new object can
        # have. What it scores with the rest of its source stands in.
        own = self._index, np.arange(len(self._index))
        scores[own] = 0
        finite(scores)
        same = reference.source[:, None] == reference.source[self._index]
        sums, others = (scores * same).sum(0), same.sum(0) - 1
        between = scores[~same]
        self._centre = between.mean()
        within = sums.sum() / others.sum() if others.any() else self._centre
        scores[own] = np.where(others > 0, sums / np.maximum(others, 1), within)
        self._scale = np.copysign(scores.std(), within - self._centre)
        if not abs(self._scale) > 1e-12 * abs(self._centre):
            raise InputError("The kernel gives all the population's pairs the same score. Choose another.")
        self.reference = self.likeness(scores)

    def likeness(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self._centre) / self._scale

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """(n, landmarks) the profiles of prepared objects."""
        return self.likeness(finite(self._scorer.matrix(rows, self._landmarks)))

    def axes(self, k: int) -> np.ndarray:
        """(landmarks, at most k) projects profiles on the double-centred score matrix's leading eigenvectors."""
        square = self.reference[self._index]
        mean = square.mean(0)
        values, vectors = leading_eigenvectors(square - mean - mean[:, None] + mean.mean(), k)
        return vectors / np.sqrt(values)


def finite(scores: np.ndarray) -> np.ndarray:
    """The scores, or an error if one is not a number."""
    if not np.isfinite(scores).all():
        raise InputError(
            "The kernel gave an infinite or missing score for two objects. Identical objects, perhaps?"
        )
    return scores
