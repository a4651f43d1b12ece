"""Four summaries of a pair's scores, which are calibrated beside a score model's own factor.

The model can put a distant trace down to an object's effect, the more easily the fewer the known objects. And it
takes the population's sources to be exchangeable, so it cannot see that a few of them lie near the pair.
"""

import numpy as np

from kbf_jax.methods.streaming import Meeting
from kbf_jax.validation.interface import Member

MEMBERS = (
    Member("score_mean", "The mean score of the known objects with the trace objects."),
    Member("score_best", "The score of the known and the trace object that are most alike."),
    Member("score_lead", "How far the mean score is ahead of the sets' scores with the nearest sources."),
    Member("score_gap", "How near the mean score comes to the scores within the two sets."),
)


def from_the_scores(meeting: Meeting, sizes: tuple[int, int], mate_score: float) -> np.ndarray:
    """(P, 4) in the order of `MEMBERS`.

    Args:
        mate_score: the population's mean standardised score within a source.
    """
    (m, n), likeness = sizes, meeting.likeness
    known, trace = slice(m), slice(m, m + n)
    across = likeness[:, known, trace]
    mean = across.mean((1, 2))
    rivals = (meeting.rivals[:, known].mean(1) + meeting.rivals[:, trace].mean(1)) / 2
    # A set's mean score with itself counts for its degrees of freedom, and the population's for one more.
    of_known = (likeness[:, known, known] * (1 - np.eye(m))).sum((1, 2)) / m
    of_trace = (likeness[:, trace, trace] * (1 - np.eye(n))).sum((1, 2)) / n
    within = (of_known + of_trace + abs(mate_score)) / (m + n - 1)
    return np.column_stack([mean, across.max((1, 2)), mean - rivals, mean - within])
