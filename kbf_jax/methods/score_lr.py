"""Score-based likelihood ratios (§2.2.1): the baseline that the dissertation criticises.

Each is the ratio of two densities of one score, so none sees how rare the objects are. For sets, the log
ratios of all pairs of a known and a trace object are averaged.
"""

from dataclasses import dataclass

import numpy as np

from kbf_jax.batching import log_sum_exp
from kbf_jax.errors import InputError
from kbf_jax.kernels import Scorer
from kbf_jax.kernels.base import finite
from kbf_jax.methods.scored import default_kernel, sample_scores
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Fit, Member, Method, Pairs, Raw, soften

FORMS = ("common-source", "asymmetric", "suspect-anchored", "trace-anchored")


@dataclass(frozen=True)
class ScoreLr(Method):
    """The common-source form: same-source over different-source scores of the population."""

    name = "score-lr"
    whole_sets = True  # a mean over pairs of objects does not grow with their number
    borrows = True
    uses_jax = False

    def fit(self, population: Objects, whole: Objects) -> "ScoreLrFit":
        recipe = self.recipe
        scorer = (self.kernel or default_kernel(recipe)).fitted(population)
        within, between = sample_scores(scorer, population, recipe)
        shares = np.linspace(0, 1, recipe.rank_knots)
        dense = np.array([np.quantile(x, shares) for x in (within, between)])
        knots = np.union1d(dense, np.linspace(dense.min(), dense.max(), recipe.rank_knots))
        return ScoreLrFit(scorer, knots, log_density_ratio(knots, within, between), recipe.soften_knee)


@dataclass(frozen=True, eq=False)
class ScoreLrFit(Fit):
    """The log ratio at some scores. Beyond the population's scores it stays at its last value."""

    scorer: Scorer
    knots: np.ndarray
    log_ratio: np.ndarray
    knee: float

    @property
    def members(self) -> list[Member]:
        return [
            Member("score_lr", "How much likelier the sets' scores are within a source than between two.")
        ]

    def _log_ratios(self, pairs: Pairs) -> np.ndarray:
        scores = finite(pairs.between_objects(self.scorer.matrix, self.scorer.prepare(pairs.values)))
        return np.interp(scores, self.knots, self.log_ratio).mean((1, 2))

    def evidence(self, pairs: Pairs) -> np.ndarray:
        return soften(self._log_ratios(pairs), self.knee)[:, None]

    def raw(self, pairs: Pairs, seed: int) -> Raw:
        return Raw(self._log_ratios(pairs) / np.log(10), np.zeros(len(pairs.first)))


def specific_source_log10_lr(
    form: str, scorer: Scorer, population: np.ndarray, known: np.ndarray, trace: np.ndarray
) -> float:
    """One of the other three forms, for the score of known object k and trace object t.

    | Form | Numerator: scores of | Denominator: scores of |
    |---|---|---|
    | asymmetric | pairs of known objects | t with the population |
    | suspect-anchored | k with the other known objects | k with the population |
    | trace-anchored | t with the other trace objects | t with the population |
    """
    anchor, other, role = (trace, known, "trace") if form == "trace-anchored" else (known, trace, "known")
    if len(anchor) < 3:
        raise InputError(f"The {form} ratio needs at least 3 {role} objects, not {len(anchor)}.")
    own, observed = scorer(anchor), finite(scorer(anchor, other))
    if form == "asymmetric":
        within = finite(own[np.triu_indices(len(own), 1)])
        rivals = finite(scorer(trace, population))
        ratios = [log_density_ratio(x, within, rival) for x, rival in zip(observed.T, rivals, strict=True)]
    else:
        rivals = finite(scorer(anchor, population))
        ratios = [
            log_density_ratio(observed[i], finite(np.delete(own[i], i)), rivals[i]) for i in range(len(own))
        ]
    return float(np.mean(ratios) / np.log(10))


def log_density_ratio(at: np.ndarray, numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The log ratio of two samples' kernel densities. One bandwidth serves both, so the tails cannot cross."""
    widths = [1.06 * x.std() * len(x) ** -0.2 for x in (numerator, denominator)]  # Silverman's rule
    bandwidth = max(np.sqrt(np.prod(widths)), max(widths) / 10)
    if not bandwidth > 0:
        raise InputError("The reference scores do not vary, so they have no density.")
    top, bottom = (
        log_sum_exp(-(((at - x[:, None]) / bandwidth) ** 2) / 2) - np.log(len(x))
        for x in (numerator, denominator)
    )
    return top - bottom
