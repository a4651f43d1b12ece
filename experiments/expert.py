"""The peer: the back end that a skilled practitioner would build, in a plain version.

Of some dozens of settings, it takes the one with the lowest Cllr in a cross-validation of the population by source,
and calibrates it on those folds' scores by logistic regression. It shares no modelling code with the package.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from scipy.linalg import eigh
from scipy.signal import savgol_filter
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize

from kbf_jax.objects import Objects
from kbf_jax.schema import SPECTRUM
from kbf_jax.validation.metrics import LN10, cross_entropy

Sets = list[np.ndarray]
Score = Callable[[Sets, Sets], np.ndarray]
"""From K known and T trace sets, each (n, p), to their (K, T) scores."""

FOLDS, COMPONENTS, TREES, COHORT, FOREST_PAIRS = 5, (5, 10, 20, 40), 100, 20, 2000


def preprocessings(population: Objects) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    if population.kind == SPECTRUM:
        return {
            "normal variate": lambda x: normalize(x - x.mean(1, keepdims=True)),
            "derivative": lambda x: normalize(savgol_filter(x, 9, 2, deriv=1)),
        }
    ways: dict[str, Callable[[np.ndarray], np.ndarray]] = {"as given": lambda x: x}
    if population.values.min() >= 0:
        least = population.values[population.values > 0].min()
        ways |= {"root": lambda x: np.sqrt(np.abs(x)), "logarithm": lambda x: np.log(np.abs(x) + least)}
    return ways


def two_level(sources: Sets) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre, axes that whiten the within-source covariance, and the between-source variances along them."""
    means, residuals = np.array([x.mean(0) for x in sources]), np.vstack([x - x.mean(0) for x in sources])
    within = residuals.T @ residuals / (len(residuals) - len(means))
    within += 1e-3 * np.trace(within) / len(within) * np.eye(len(within))
    variances, axes = eigh(np.atleast_2d(np.cov(means.T)), within)
    return means.mean(0), axes, np.maximum(variances - np.mean([1 / len(x) for x in sources]), 1e-3)


def plda(sources: Sets) -> Score:
    centre, axes, b = two_level(sources)

    def score(known: Sets, trace: Sets) -> np.ndarray:
        x, y = ((np.array([own.mean(0) for own in sets]) - centre) @ axes for sets in (known, trace))
        v, w = (b + 1 / np.median([len(own) for own in sets]) for sets in (known, trace))
        det = v * w - b**2
        return (x * b / det) @ y.T + (x**2 @ (1 / v - w / det))[:, None] / 2 + y**2 @ (1 / w - v / det) / 2

    return score


def cosine(sources: Sets) -> Score:
    centre, axes, _ = two_level(sources)

    def directions(sets: Sets) -> np.ndarray:
        return normalize((np.array([own.mean(0) for own in sets]) - centre) @ axes)

    return lambda known, trace: directions(known) @ directions(trace).T


def forest(sources: Sets) -> Score:
    """On the absolute differences of the sets' means."""
    first, last = (np.array([own.mean(0) for own in side]) for side in halves(sources))
    i, j = np.random.default_rng(0).integers(len(first), size=(2, FOREST_PAIRS))
    gaps = np.abs(np.vstack([first - last, (first[i] - last[j])[i != j]]))
    trees = RandomForestClassifier(TREES, class_weight="balanced", random_state=0)
    trees.fit(gaps, np.arange(len(gaps)) < len(first))

    def score(known: Sets, trace: Sets) -> np.ndarray:
        x, y = (np.array([own.mean(0) for own in sets]) for sets in (known, trace))
        p = trees.predict_proba(np.abs(x[:, None] - y).reshape(-1, x.shape[1]))[:, 1].reshape(len(x), len(y))
        return np.log((p + 1 / TREES) / (1 - p + 1 / TREES))

    return score


def normalised(score: Score, cohort: Sets) -> Score:
    """Adaptive symmetric normalisation, against each set's best scores with the cohort."""

    def both_ways(known: Sets, trace: Sets) -> np.ndarray:
        raw = score(known, trace)
        of_known, of_trace = (
            np.sort(score(known, cohort))[:, -COHORT:],
            np.sort(score(cohort, trace).T)[:, -COHORT:],
        )
        by_known = (raw - of_known.mean(1, keepdims=True)) / (of_known.std(1, keepdims=True) + 1e-9)
        return by_known + (raw - of_trace.mean(1)) / (of_trace.std(1) + 1e-9)

    return both_ways


def halves(sources: Sets) -> tuple[Sets, Sets]:
    replicated = [x for x in sources if len(x) > 1]
    return [x[: (len(x) + 1) // 2] for x in replicated], [x[(len(x) + 1) // 2 :] for x in replicated]


def every_setting(
    population: Objects, sources: Sets, known: Sets, trace: Sets
) -> Iterator[tuple[str, np.ndarray]]:
    """Each setting, fitted on the sources; and its scores of the sets."""
    for name, step in preprocessings(population).items():
        x = step(np.vstack(sources))
        scaler = StandardScaler(with_std=population.kind != SPECTRUM).fit(x)
        pca = PCA(min(max(COMPONENTS), *x.shape), random_state=0).fit(scaler.transform(x))
        reduced = [
            np.split(
                pca.transform(scaler.transform(step(np.vstack(sets)))), np.cumsum([*map(len, sets)])[:-1]
            )
            for sets in (sources, known, trace)
        ]
        yield f"{name}, forest", forest(reduced[0])(*reduced[1:])
        for k, at_unit_length in product(COMPONENTS, (False, True)):
            own, *sets = (
                [normalize(x[:, :k]) if at_unit_length else x[:, :k] for x in each] for each in reduced
            )
            for back_end in (plda, cosine):
                score, label = (
                    back_end(own),
                    f"{name}, {k} components{', unit length' * at_unit_length}, {back_end.__name__}",
                )
                yield label, score(*sets)
                yield f"{label}, normalised", normalised(score, own)(*sets)


def log10_ratios(population: Objects, known: Objects, trace: Objects) -> tuple[np.ndarray, str]:
    """Of every known set with every trace set, the trace running fastest; and the setting that was chosen."""
    sources, known_sets, trace_sets = (
        [each.values[rows] for rows in each.rows] for each in (population, known, trace)
    )
    scores: dict[str, list[np.ndarray]] = {}
    truths = []
    for fold in range(FOLDS):
        held, rest = halves(sources[fold::FOLDS]), [x for i, x in enumerate(sources) if i % FOLDS != fold]
        truths.append(np.eye(len(held[0]), dtype=bool).ravel())
        for setting, own in every_setting(population, rest, *held):
            scores.setdefault(setting, []).append(own.ravel())
    same, calibrations, costs = np.concatenate(truths), {}, {}
    for setting, parts in scores.items():
        scaler = StandardScaler().fit(own := np.concatenate(parts)[:, None])
        fit = LogisticRegression(C=100, class_weight="balanced").fit(scaler.transform(own), same)
        calibrations[setting] = scaler, fit
        costs[setting] = cross_entropy(fit.decision_function(scaler.transform(own)) / LN10, same)
    chosen = min(costs, key=lambda setting: costs[setting])
    final = next(
        own
        for setting, own in every_setting(population, sources, known_sets, trace_sets)
        if setting == chosen
    )
    scaler, fit = calibrations[chosen]
    return fit.decision_function(scaler.transform(final.reshape(-1, 1))) / LN10, chosen
