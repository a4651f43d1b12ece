"""Score-based likelihood ratios (§2.2.1): the baseline that the dissertation criticises.

Each is the ratio of two densities of one score, so none sees how rare the objects are. For sets, the log
ratios of all pairs of a known and a trace object are averaged.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from kbf_jax.errors import InputError
from kbf_jax.kernels import Scorer
from kbf_jax.kernels.profiles import finite
from kbf_jax.methods.scored import DEFAULT_KERNEL, sample_scores
from kbf_jax.objects import Objects
from kbf_jax.validation.calibration import soften
from kbf_jax.validation.interface import Fit, Method, Pairs, Raw

FORMS = ("common-source", "asymmetric", "suspect-anchored", "trace-anchored")


@dataclass(frozen=True)
class ScoreLr(Method):
    """The common-source form: same-source over different-source scores of the population."""

    name = "score-lr"
    whole_sets = True  # a mean over pairs of objects does not grow with their number

    def fit(self, population: Objects, whole: Objects) -> "ScoreLrFit":
        return ScoreLrFit((self.kernel or DEFAULT_KERNEL).fitted(population), population)


class ScoreLrFit(Fit):
    def __init__(self, scorer: Scorer, population: Objects) -> None:
        self._scorer = scorer
        within, between = sample_scores(scorer, population)
        dense = np.array([np.quantile(x, np.linspace(0, 1, 100)) for x in (within, between)])
        self._knots = np.union1d(dense, np.linspace(dense.min(), dense.max(), 100))
        self._log_ratio = log_density_ratio(self._knots, within, between)

    def _log_ratios(self, pairs: Pairs) -> np.ndarray:
        """Beyond the population's scores the ratio stays at its last value."""
        scores = finite(pairs.between_objects(self._scorer.matrix, self._scorer.prepare(pairs.values)))
        return np.interp(scores, self._knots, self._log_ratio).mean((1, 2))

    def evidence(self, pairs: Pairs) -> np.ndarray:
        return soften(self._log_ratios(pairs))[:, None]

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
    widths = [1.06 * x.std() * len(x) ** -0.2 for x in (numerator, denominator)]
    bandwidth = max(np.sqrt(np.prod(widths)), max(widths) / 10)
    if not bandwidth > 0:
        raise InputError("The reference scores do not vary, so they have no density.")
    top, bottom = (
        logsumexp(-(((at[:, None] - x) / bandwidth) ** 2) / 2, 1) - np.log(len(x))
        for x in (numerator, denominator)
    )
    return top - bottom
