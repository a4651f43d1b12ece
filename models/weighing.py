"""The steps after the model, as docs/formulas.md reads, for one pair of sets with separate features.

Values are log10 factors, and NaN is no factor. `recipe` holds the constants by name. What was learnt from the
pseudo-cases, such as a slope or a measure's median, is an argument.
"""

from collections import Counter
from collections.abc import Sequence
from math import isnan, nan
from typing import Any

import numpy as np
from scipy import stats
from scipy.cluster import hierarchy

from models import profile
from models.profile import Sources


def partitions(apart: np.ndarray, limits: tuple[float, float], steps: int = 2000) -> dict[frozenset, float]:
    """The probability of each single-linkage partition, if the limit is uniform in its range."""
    tree, found = hierarchy.single(apart), Counter[frozenset]()
    for limit in np.interp((np.arange(steps) + 0.5) / steps, (0, 1), limits):
        labels = hierarchy.fcluster(tree, limit, "distance")
        found[frozenset(frozenset(np.flatnonzero(labels == each).tolist()) for each in labels)] += 1
    return {partition: count / steps for partition, count in found.items()}


def shrunk_difference(difference: float, sizes: tuple[int, int], measured: tuple[int, int]) -> float:
    """That of two means of which only some objects were measured, given the error that it would have with all."""
    return difference * np.sqrt(sum(1 / n for n in sizes) / sum(1 / n for n in measured))


def marginal_factor(
    known: np.ndarray,
    trace: np.ndarray,
    sizes: tuple[int, int],
    within: np.ndarray,
    between: np.ndarray,
    df: float,
) -> float:
    """The two-level factor of two centred means, whose difference within a source is Student-t."""
    (m, n), zero = sizes, np.zeros(len(known))

    def in_the_population(mean: np.ndarray, size: int) -> float:
        return stats.multivariate_normal.logpdf(mean, zero, between + within / size)

    difference = stats.multivariate_t.logpdf(known - trace, zero, within * (1 / m + 1 / n), df)
    together = difference + in_the_population((m * known + n * trace) / (m + n), m + n)
    return (together - in_the_population(known, m) - in_the_population(trace, n)) / np.log(10)


def calibrated(evidence: Sequence[float], combination: Any, final: Any) -> float:
    """Each member is calibrated alone; those are weighted and summed; and the sum is calibrated."""
    total = combination.weighting.intercept
    for x, slope, intercept, weight in zip(
        evidence, combination.slopes, combination.intercepts, combination.weighting.weights, strict=True
    ):
        total += weight * (slope * x + intercept)
    return final.slope * total / np.log(10) + final.intercept


def after_gaps(value: float, kept_share: float, marginal: float) -> float:
    return value if value <= 0 else min(value * kept_share, max(marginal, 0))


def after_look_alikes(value: float, rivals: Sequence[float], sources: int, recipe: Any) -> float:
    """`rivals` are the set's bounded factors with its nearest sources, of which the population has so many in all."""
    average = (10**value + sum(10**each for each in rivals)) / (sources + 1)
    count = sum(min(10**each / sources, 1) for each in rivals)
    return (
        value
        if value <= 0
        else max(value - min(max(np.log10(average), 0), recipe.look_alike_step * count), 0)
    )


def fading(measure: float, start: float) -> float:
    return min(max(1 - (measure - start), 0), 1)


def weighted_power(sources: Sources, recipe: Any) -> profile.View:
    """The features after their powers, each over its deviation within a source."""
    power = profile.power(sources, recipe)
    noise = np.sqrt(np.diag(profile.within_covariance([power(x) for x in sources], recipe)))
    return lambda values: power(values) / np.hypot(noise, recipe.least_slope_noise * np.median(noise))


def remoteness(sources: Sources, objects: np.ndarray, recipe: Any) -> np.ndarray:
    """The logs of a set's distance, offset and level."""
    power, plain = (
        weighted_power(sources, recipe),
        profile.standardised(lambda x: x, sources, recipe.least_scale),
    )
    damp, scatter = profile.damped([power(x) for x in sources], profile.dimension(sources, recipe), recipe)
    apart = sorted(np.linalg.norm(damp(power(objects)).mean(0) - damp(power(x)).mean(0)) for x in sources)
    own, theirs = plain(objects).mean(0), plain(np.vstack(sources))
    distance, offset = (
        np.mean(apart[: recipe.nearest_sources]) / scatter,
        np.median(abs(own - np.median(theirs, 0))),
    )
    return np.log(np.array([distance, offset, np.hypot(own.mean(), 3 * theirs.mean(1).std())]) + 0.01)


def closeness(sources: Sources, known: np.ndarray, trace: np.ndarray, recipe: Any) -> np.ndarray:
    """Minus the log distance in the plain features: whitened, and over the sets' own scatter."""
    plain, k = (
        profile.standardised(lambda x: x, sources, recipe.least_scale),
        profile.dimension(sources, recipe),
    )
    damp, scatter = profile.damped([plain(x) for x in sources], k, recipe)
    sources, known, trace = [damp(plain(x)) for x in sources], damp(plain(known)), damp(plain(trace))
    white, model = profile.whitened(sources, profile.principal_axes(sources)[:, :k], recipe)
    weights = model.between / (1 + model.between)
    apart = np.sqrt(np.average((white(known).mean(0) - white(trace).mean(0)) ** 2, weights=weights))
    return -np.log(np.hypot([apart, np.sqrt(profile.ratio(known, trace, scatter))], recipe.closest_floor))


def after_typicality(
    value: float, remote: float, worth: float, allowance: float, sources: int, upper: float, recipe: Any
) -> float:
    """For sets that are not foreign. `remote` is in steps, and `worth` is the factor of their closeness alone."""
    if_typical = min(worth + allowance, upper)
    if_remote = min(worth, np.log10(sources + 1), if_typical)
    typical = fading(remote, recipe.remote_start)
    return min(value, max(typical * if_typical + (1 - typical) * if_remote, 0))


def difference(sources: Sources, known: np.ndarray, trace: np.ndarray, recipe: Any) -> float:
    """The log of the sets' distance over their own scatter, in the damped powers."""
    power = weighted_power(sources, recipe)
    damp, scatter = profile.damped([power(x) for x in sources], profile.dimension(sources, recipe), recipe)
    ratio = profile.ratio(damp(power(known)), damp(power(trace)), scatter)
    return float(np.log(np.hypot(np.sqrt(ratio), recipe.closest_floor)))


def after_mismatch(value: float, steps: float, upper: float, recipe: Any) -> float:
    share = fading(steps, recipe.mismatch_limit)
    return nan if share == 0 and value >= 0 else min(value, share * upper)


def after_sessions(apart: float, together: float, shared: float) -> float:
    """`shared` is the share of the pairs of a known and a trace object that were measured in one session."""
    weaker = 0 if apart * together <= 0 else min(apart, together, key=abs)
    return (1 - shared) * apart + shared * weaker


def after_independence(joint: float, blocks: Sequence[float]) -> float:
    return max(min(joint, max(sum(blocks), 0)), sum(each for each in blocks if each < 0))


def over_trace_groups(groups: Sequence[float]) -> float:
    """For groups that all have a factor."""
    return float(np.log10(np.mean([10**each for each in groups])))


def over_known_groups(groups: Sequence[float], sizes: Sequence[int]) -> float:
    largest = [value for value, size in zip(groups, sizes, strict=True) if size == max(sizes)]
    mean = over_trace_groups(largest)
    contrary = max(-min(largest), 0) if mean > 0 else max(max(groups), 0)
    return nan if contrary and abs(mean) <= 2 * contrary else mean - np.sign(mean) * 2 * contrary


def over_partitions(values: Sequence[float], probabilities: Sequence[float]) -> float:
    weighed = [(value, p) for value, p in zip(values, probabilities, strict=True) if not isnan(value)]
    return sum(value * p for value, p in weighed) if weighed else nan
