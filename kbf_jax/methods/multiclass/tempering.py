"""From the multi-class model's log likelihoods, which are far too sharp, to calibrated probabilities.

The model takes each of the M controls for an independent look at the trace. So a class's shortfall from the
best class is divided by M, softened, and multiplied by an inverse temperature that held-out controls decide.
A few controls decide it poorly, so the probabilities are averaged over its posterior.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from kbf_jax.validation.interface import soften

_LOOKS = 27  # independent looks that the shortfall is scaled to, before it is softened
_KNEE = 8  # nats, above which a shortfall is softened
_SHARPNESS = np.append(0, np.geomspace(0.002, 4, 40))  # inverse temperatures; 0 means no information
_PRIOR_MEDIAN, _PRIOR_LOG_SD = 0.75, 0.45


class HeldOut(NamedTuple):
    """H controls, each scored by a model that was fitted without it."""

    evidence: np.ndarray  # (H, K) as `evidence` gives it
    truth: np.ndarray  # (H,) its class
    weights: np.ndarray  # (H,) how many objects each counts for


def evidence(log_likelihood: np.ndarray, controls: int) -> np.ndarray:
    """(S, K) each class's softened shortfall from the best, freed of its growth with the controls."""
    return soften((log_likelihood - log_likelihood.max(1, keepdims=True)) * _LOOKS / controls, _KNEE)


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
        log_p = log_softmax(_SHARPNESS[:, None, None] * held.evidence, 2)[
            :, np.arange(len(held.truth)), held.truth
        ]
        # No reported probability falls below the bound, so no single control may cost more.
        fit = np.maximum(log_p, -np.log(self.bound)) @ held.weights
        prior = softmax(-((np.log(_SHARPNESS[1:] / _PRIOR_MEDIAN) / _PRIOR_LOG_SD) ** 2) / 2)
        self.log_support = float(np.logaddexp.reduce(fit[1:] + np.log(prior)) - fit[0])
        # Ten single objects often fail to show a difference that whole sets do show. So the chance that there
        # is none is entertained only as the controls become enough to test it.
        none = min(n / 30, 1) ** 5 / 2
        self._posterior = softmax(fit + np.log(np.append(none, (1 - none) * prior)))

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """(S, K) probabilities."""
        p = np.zeros_like(evidence)
        for sharpness, weight in zip(_SHARPNESS, self._posterior, strict=True):
            p += weight * softmax(sharpness * evidence, 1)
        p = np.maximum(p, p.max(1, keepdims=True) / self.bound)
        return p / p.sum(1, keepdims=True)
