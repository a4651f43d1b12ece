"""How a new source differs from the population's: the prior of the specific-source model's known source.

Sources are held out and treated as known sets, with the kernel fitted again without them. That matters, since a kernel
that learns from the population makes its sources look tighter than any new one. The logarithms of a set's five mean
squares, over those of the random sources, scatter by chance and because sources differ. The chance is that of a χ²
variable, and what is left when it is taken off is the prior's variance.
"""

import numpy as np
from scipy.special import digamma, polygamma

from kbf_jax.inference.prior_scales import NewSource
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel
from kbf_jax.methods.rough import putative_offsets, putative_ratios
from kbf_jax.methods.streaming import ScoredPopulation
from kbf_jax.objects import Objects
from kbf_jax.recipe import DEFAULT_RECIPE
from kbf_jax.validation.folds import Folds

_ENOUGH_SOURCES = 100  # once so many have been held out, no further fold is
_GUESSED_SOURCES = 2  # the setting `putative_sigma_shape` counts as much as this many sources
_LEAST_LOG_VARIANCE = 0.1  # no known source is taken to be exactly like the others
_LEAST_RATIO = 1e-3  # keeps the logarithm finite for a source whose objects are identical


def learn_new_source(population: Objects, kernel: Kernel, sizes: np.ndarray, priors: Priors) -> NewSource:
    """From the population alone. Its sources are cut down to `sizes`, as in `ScoredPopulation.of`."""
    fold = Folds.deal(population, DEFAULT_RECIPE, costly=True).fold
    cut = sizes[np.searchsorted(sizes, population.sizes, side="right") - 1]
    offsets, ratios = [], []
    for number in np.unique(fold):
        held, rest = np.flatnonzero(fold == number), population.take(fold[population.source] != number)
        scored = ScoredPopulation.of(rest, kernel.fitted(rest), sizes)
        statistics = scored.with_known_sets([population.values[population.rows[i][: cut[i]]] for i in held])
        offsets.append(putative_offsets(statistics) / np.sqrt(scored.variance))
        ratios.append(putative_ratios(statistics))
        if sum(map(len, offsets)) >= _ENOUGH_SOURCES:
            break
    (ratio, df), offset = np.concatenate(ratios, axis=1), np.concatenate(offsets)
    guess = polygamma(1, priors.putative_sigma_shape)  # the variance of the log of an inverse-gamma variable
    moments = [
        _log_ratio(own[present > 0], present[present > 0], guess)
        for own, present in zip(ratio.T, df.T, strict=True)
    ]
    has_scores = offset != 0  # a source of one object has none within it
    return NewSource(offset.sum(0) / (has_scores.sum(0) + _GUESSED_SOURCES), *np.transpose(moments))


def _log_ratio(ratio: np.ndarray, df: np.ndarray, guess: float) -> tuple[float, float]:
    """The mean and the deviation of the true log ratio, from observed ratios with those degrees of freedom."""
    if len(ratio) < 2 or not ratio.any():
        return 0.0, guess**0.5
    unbiased = np.log(np.maximum(ratio, _LEAST_RATIO)) - digamma(df / 2) + np.log(df / 2)
    excess = max(unbiased.var(ddof=1) - polygamma(1, df / 2).mean(), 0)
    variance = np.average([excess, guess], weights=[len(ratio) - 1, _GUESSED_SOURCES])
    return unbiased.mean(), max(variance * (1 + 1 / len(ratio)), _LEAST_LOG_VARIANCE) ** 0.5
