"""The factor between two classes is weakened by the chance that they do not differ at all.

A temperature holds on average over all pairs of classes. Two that are really alike still have sample means that
differ, and a trace lies nearer to one of them by chance. So the controls of each pair must show a difference.
The prior's constants were chosen on simulated classes and on sets of handwritten digits.
"""

import numpy as np
from scipy.special import expit, softmax

from kbf_jax.methods.multiclass.discriminant import Discriminant

_PRIOR_ODDS = 1 / 6  # that two classes are alike
_MOST_TWINS = 2  # the odds are lowered where a class would be expected to have more
# Squared distances between the true means of classes that differ: from those that the controls can just show,
# upward. The unit is √dimension / controls of a class, as the noise in such a distance is. In very few dimensions
# that noise has a long tail, so they count as the least.
_SEPARATIONS, _LEAST_DIMENSION = np.geomspace(4, 200, 12), 25
_EVEN_PAIRS = 3  # what an even prior on those counts for, beside the separations of the other pairs
_POOLED_DF = 10  # what the spread of all the classes counts for in that of one
_LEADING = 10  # classes of a set that can raise their look-alikes


def chance_alike(fit: Discriminant) -> np.ndarray:
    """(K, K) the posterior probability that two classes have one mean; 0 on the diagonal.

    The squared distance of their sample means, over its expectation, is taken to have an F distribution.
    """
    classes, sizes, dimension = len(fit.apart), fit.controls.sizes, fit.class_dimension
    first, second = np.triu_indices(classes, 1)
    unit, own_df = fit.dimension / dimension, (sizes - 1) * dimension
    spread = (own_df * fit.spread / unit + _POOLED_DF * dimension) / (own_df + _POOLED_DF)
    by_chance = (spread / sizes)[first] + (spread / sizes)[second]
    df = own_df[first] + own_df[second] + 2 * _POOLED_DF
    scaled = dimension * fit.apart[first, second] / unit / df

    def log_density(separation: float) -> np.ndarray:
        expected = by_chance + separation
        return -(dimension * np.log(expected) + (dimension + df) * np.log1p(scaled / expected)) / 2

    separations = _SEPARATIONS * np.sqrt(max(dimension, _LEAST_DIMENSION)) * np.mean(1 / sizes)
    if_different = np.array([log_density(each) for each in separations])
    # Where all the other pairs lie far apart, one that lies close is more likely to be alike than to differ a little.
    own = softmax(if_different, 0)
    prior = (own.sum(1, keepdims=True) - own + _EVEN_PAIRS / len(own)) / (len(first) - 1 + _EVEN_PAIRS)
    log_factor = log_density(0) - if_different.max(0) - np.log((prior * own).sum(0) / own.max(0))

    alike = np.zeros((classes, classes))
    alike[first, second] = expit(log_factor + np.log(min(_PRIOR_ODDS, _MOST_TWINS / classes)))
    return alike + alike.T


def allowing_for(alike: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """(S, K) the probabilities, with each class raised toward any more probable one that it may be alike.

    Of two classes' probability, each has its own share if they differ, and a half if they do not.
    """
    raised = probability
    for leader in np.argsort(-probability, axis=1).T[:_LEADING]:
        of_leader, chance = np.take_along_axis(probability, leader[:, None], 1), alike[leader]
        share = np.minimum(chance / 2 + (1 - chance) * probability / (probability + of_leader), 0.5)
        raised = np.maximum(raised, of_leader * share / (1 - share))
    return raised / raised.sum(1, keepdims=True)
