"""From a model's log likelihoods to calibrated probabilities.

A class's shortfall from the best class is softened, and multiplied by an inverse temperature that held-out
controls decide. A few controls decide it poorly, so the probabilities are averaged over its posterior.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from kbf_jax.validation.interface import soften

_KNEE = 8  # nats, above which a shortfall is softened
_SHARPNESS = np.append(0, np.geomspace(0.002, 4, 40))  # inverse temperatures; 0 means no information
_PRIOR_MEDIAN, _PRIOR_LOG_SD = 1.2, 0.45  # an exact model would have 1, and the softening takes a little
_ENOUGH_TO_TEST = 30  # held-out controls
_NEGLIGIBLE = 1e-12  # posterior probability of a temperature


class HeldOut(NamedTuple):
    """H controls, each scored by a model that was fitted without it."""

    evidence: np.ndarray  # (H, K) as `evidence` gives it
    truth: np.ndarray  # (H,) its class
    weights: np.ndarray  # (H,) how many objects each counts for


def evidence(log_likelihood: np.ndarray) -> np.ndarray:
    """(S, K) each class's softened shortfall from the best."""
    return soften(log_likelihood - log_likelihood.max(1, keepdims=True), _KNEE)


class Tempering:
    """The map from evidence to probabilities under equal priors.

    Attributes:
        bound: the largest Bayes factor between two classes. N held-out controls give N (K - 1) comparisons of
            the true class with another, and n comparisons can support no more than n + 1.
        log_support: log p(held-out classes | the model informs) - log p(held-out classes | it does not).
    """

    def __init__(self, held: HeldOut) -> None:
        n, k = held.weights.sum(), held.evidence.shape[1]
        self.bound = float(n * (k - 1) + 1)
        own = np.arange(len(held.truth)), held.truth
        of_truth = np.array([softmax(sharpness * held.evidence, 1)[own] for sharpness in _SHARPNESS])
        # No reported probability falls below the bound, so no single control may cost more.
        fit = np.log(np.maximum(of_truth, 1 / self.bound)) @ held.weights
        prior = softmax(-((np.log(_SHARPNESS[1:] / _PRIOR_MEDIAN) / _PRIOR_LOG_SD) ** 2) / 2)
        self.log_support = float(np.logaddexp.reduce(fit[1:] + np.log(prior)) - fit[0])
        # Ten single objects often fail to show a difference that whole sets do show. So the chance that there
        # is none is entertained here only as the controls become enough to test it; see also `look_alikes`.
        none = min(n / _ENOUGH_TO_TEST, 1) ** 5 / 2
        self._posterior = softmax(fit + np.log(np.append(none, (1 - none) * prior)))

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """(S, K) probabilities."""
        p = np.zeros_like(evidence)
        for i in np.flatnonzero(self._posterior > _NEGLIGIBLE):
            p += self._posterior[i] * softmax(_SHARPNESS[i] * evidence, 1)
        p = np.maximum(p, p.max(1, keepdims=True) / self.bound)
        return p / p.sum(1, keepdims=True)
