"""Evidence from a list's columns of scores, each of which may rise or fall with likeness.

The columns are first brought into one score by a logistic regression, whose weights may have either sign. That
score's log ratio need not be a straight line, so the members give it three shapes.
"""

from dataclasses import dataclass

import numpy as np

from kbf_jax.methods.score_lr import log_density_ratio
from kbf_jax.preprocess.transforms import NormalScores, Scale
from kbf_jax.recipe import Recipe
from kbf_jax.schema import varying
from kbf_jax.validation.interface import Member, soften
from kbf_jax.validation.logistic import LinearMap, fit_logistic

MEMBERS = (
    Member(
        "excess", "How far the weighted sum of the scores is beyond those of different sources, compressed."
    ),
    Member("scores", "That sum itself."),
    Member("densities", "How much likelier that sum is within a source than between two."),
)
_KNEE = 2  # deviations of the different-source sums, beyond which the excess grows as a logarithm


@dataclass(frozen=True, eq=False)
class ListedScores:
    """The members, fitted on labelled rows.

    Attributes:
        scale: puts the columns on one scale, plainly or by their ranks.
        knots, log_ratio: the log ratio of the sum's densities, made to rise with it.
        of_others: the centre and the spread of different-source sums.
    """

    scale: Scale | NormalScores
    combination: LinearMap
    knots: np.ndarray
    log_ratio: np.ndarray
    of_others: Scale
    knee: float

    @classmethod
    def fit(
        cls, scores: np.ndarray, same: np.ndarray, weights: np.ndarray, ranked: bool, recipe: Recipe
    ) -> "ListedScores":
        scale = _by_rank(scores, same, recipe) if ranked else _standardised(scores)
        combination = _either_way(scale(scores), same, weights, recipe)
        sums = combination(scale(scores))
        samples = [_evenly(sums[kind], recipe.sampled_scores) for kind in (same, ~same)]
        if not all(map(len, samples)) or not any(np.ptp(each) for each in samples):
            return cls(
                scale, combination, np.zeros(1), np.zeros(1), Scale(np.zeros(1), 1.0), recipe.soften_knee
            )
        knots = np.unique([np.quantile(each, np.linspace(0, 1, recipe.rank_knots)) for each in samples])
        log_ratio = soften(log_density_ratio(knots, *samples), recipe.soften_knee)
        rising = (np.maximum.accumulate(log_ratio) + np.minimum.accumulate(log_ratio[::-1])[::-1]) / 2
        of_others = Scale(np.array([samples[1].mean()]), float(samples[1].std() or sums.std()))
        return cls(scale, combination, knots, rising, of_others, recipe.soften_knee)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """(P, 3) as in `MEMBERS`."""
        sums = self.combination(self.scale(scores))
        return np.column_stack(
            [np.arcsinh(self.of_others(sums) / _KNEE), sums, np.interp(sums, self.knots, self.log_ratio)]
        )


def _standardised(scores: np.ndarray) -> Scale:
    scale = Scale(scores.mean(0), np.where(varying(scores), np.ptp(scores, axis=0), np.inf))
    return Scale(scale.centre, scale.scale * (scale(scores).std(0) + ~varying(scores)))


def _by_rank(scores: np.ndarray, same: np.ndarray, recipe: Recipe) -> NormalScores:
    """Each score's normal score among the same-source ones plus that among the others, which undoes any skew."""
    shares = (np.arange(recipe.rank_knots) + 0.5) / recipe.rank_knots
    kinds = [np.quantile(scores[kind], shares, axis=0).T for kind in (same, ~same) if kind.any()]
    knots = np.sort(np.hstack(kinds), axis=1)
    normal = np.sum([NormalScores.at(own, 0)(knots.T).T for own in kinds], axis=0)
    return NormalScores(knots, normal, 0)


def _either_way(z: np.ndarray, same: np.ndarray, weights: np.ndarray, recipe: Recipe) -> LinearMap:
    """The logistic fit allows no negative weight, so each column is offered with both signs."""
    both = fit_logistic(np.hstack([z, -z]), same, weights, recipe.smoothing)
    rising, falling = np.split(both.weights, 2)
    return LinearMap(rising - falling, both.intercept)


def _evenly(values: np.ndarray, most: int) -> np.ndarray:
    return np.sort(values)[np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)]
