"""An object's profile: its scores against landmark objects of the population."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Matrix, finite, scores_against
from kbf_jax.objects import Objects


@dataclass(frozen=True, eq=False)
class Profiles:
    """Maps prepared rows to (n, landmarks) profiles, in units of the scores' spread.

    `scale` is negative for a kernel that falls with likeness, so that profiles always rise with it.
    """

    matrix: Matrix
    landmarks: np.ndarray  # prepared rows
    with_mates: np.ndarray  # each landmark's mean score with the rest of its source
    centre: float
    scale: float

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.likeness(scores_against(self.matrix, rows, self.landmarks, self.with_mates))

    def likeness(self, scores: np.ndarray) -> np.ndarray:
        """Scores on the profiles' scale."""
        return (scores - self.centre) / self.scale


def fit_profiles(
    matrix: Matrix, rows: np.ndarray, reference: Objects, most: int
) -> tuple[Profiles, np.ndarray, np.ndarray]:
    """The map, the reference objects' own profiles, and the row numbers of the landmarks.

    The landmarks are every source's first object, then every second, and so on up to `most`. Those of a relevant
    subgroup come first.
    """
    outside = ~reference.relevant_sources[reference.source]
    index = np.sort(np.lexsort((reference.source, reference.turn, outside))[:most])
    scores = matrix(rows, rows[index])

    # A matcher's score of an object with itself is absent, or unlike any score that a new object can have.
    # What it scores with the rest of its source stands in.
    itself = index, np.arange(len(index))
    scores[itself] = 0
    same = reference.source[:, None] == reference.source[index]
    sums, mates = (finite(scores) * same).sum(0), same.sum(0) - 1
    between = scores[~same].mean()
    within = sums.sum() / mates.sum() if mates.any() else between
    scores[itself] = np.where(mates > 0, sums / np.maximum(mates, 1), within)

    scale = np.copysign(scores.std(), within - between)
    if not abs(scale) > 1e-12 * abs(between):
        raise InputError("The kernel gives all the population's pairs the same score. Choose another.")
    profiles = Profiles(matrix, rows[index], scores[itself], float(between), float(scale))
    return profiles, profiles.likeness(scores), index
