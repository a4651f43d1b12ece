"""The default model as docs/profile.md reads: loops, whole covariance matrices, and one pair of sets at a time.

A source is an (n, p) array of its objects in the order of measurement, and `recipe` holds the constants by name.
"""

from collections.abc import Callable, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, ndimage, special, stats

Sources = Sequence[np.ndarray]
View = Callable[[np.ndarray], np.ndarray]


def within_covariance(sources: Sources, recipe: Any) -> np.ndarray:
    """A weighted mean of the usual estimate, and of that from the difference between each source's halves."""
    replicated = [x for x in sources if len(x) > 1]
    usual = sum((x - x.mean(0)).T @ (x - x.mean(0)) for x in replicated) / sum(len(x) - 1 for x in replicated)
    of_halves = []
    for x in replicated:
        first, last = np.array_split(x, 2)
        gap = first.mean(0) - last.mean(0)
        of_halves.append(np.outer(gap, gap) / (1 / len(first) + 1 / len(last)))
    return (1 - recipe.batch_share) * usual + recipe.batch_share * np.mean(of_halves, axis=0)


def standardised(step: View, sources: Sources, least: float) -> View:
    x = step(np.vstack(sources))
    scale = np.maximum(x.std(0), least * np.ptp(x, axis=0))
    return lambda values: (step(values) - x.mean(0)) / scale


def power(sources: Sources, recipe: Any) -> View:
    """For features that are all positive, or that are sometimes negative."""
    x = np.vstack(sources)
    positive = [j for j in range(x.shape[1]) if x[:, j].min() > 0]
    shift = recipe.power_shift * x.min(0)
    level = {j: np.log([s[:, j].mean() + shift[j] for s in sources if len(s) > 1]) for j in positive}
    level = {j: logs - logs.mean() for j, logs in level.items()}
    noise = {j: np.log([s[:, j].std() for s in sources if len(s) > 1]) for j in positive}
    powers = {}
    for j in positive:
        shared = sum(level[i] @ noise[i] for i in positive) / sum(level[i] @ level[i] for i in positive)
        pull = np.var(noise[j] - shared * level[j]) / recipe.power_variance
        slope = (level[j] @ noise[j] + pull * shared) / (level[j] @ level[j] + pull)
        powers[j] = np.clip(1 - slope, 0.01, 1)

    def step(values: np.ndarray) -> np.ndarray:
        columns = [
            special.boxcox(v + shift[j], powers[j]) if j in powers else v for j, v in enumerate(values.T)
        ]
        return np.column_stack(columns)

    return standardised(step, sources, recipe.least_scale)


def power_rank(sources: Sources, recipe: Any) -> View:
    """For features without ties."""
    step, knots = power(sources, recipe), recipe.rank_knots
    quantiles = np.quantile(step(np.vstack(sources)), np.linspace(0, 1, knots), axis=0)
    scores = stats.norm.ppf((np.arange(knots) + 0.5) / knots)
    return lambda values: np.column_stack(
        [
            np.interp(x, q, scores) + recipe.rank_linear_share * x
            for x, q in zip(step(values).T, quantiles.T, strict=True)
        ]
    )


def signed_root(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.sqrt(np.abs(values))


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def slopes(spectra: np.ndarray, recipe: Any, widths: float = 1) -> np.ndarray:
    width = widths * max(spectra.shape[1] * recipe.slope_width, recipe.least_slope_width)
    return unit(ndimage.gaussian_filter1d(spectra, width, axis=1, order=1, mode="nearest"))


def weighted_slopes(sources: Sources, recipe: Any) -> View:
    noise = np.sqrt(np.diag(within_covariance([slopes(x, recipe) for x in sources], recipe)))
    return lambda spectra: (
        slopes(spectra, recipe) / np.hypot(noise, recipe.least_slope_noise * np.median(noise))
    )


class TwoLevelModel(NamedTuple):
    """A source's mean is N(0, diag b). Its objects are N(mean, v I), and v takes each value with its weight."""

    between: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, sources: Sources, between: np.ndarray, recipe: Any) -> "TwoLevelModel":
        replicated = [x for x in sources if len(x) > 1]
        df = np.array([(len(x) - 1) * x.shape[1] for x in replicated])
        variances = np.array([x.var(0, ddof=1).mean() for x in replicated])
        floor = recipe.least_spread * (variances.mean() + recipe.least_spread * between.mean())
        logs = np.log(np.maximum(variances, floor)) - special.digamma(df / 2) + np.log(df / 2)
        excess = (1.4826 * stats.median_abs_deviation(logs)) ** 2 - special.polygamma(1, df / 2).mean()
        scale, grid = (
            np.sqrt(max(excess, recipe.least_spread_scale**2)),
            np.linspace(-3, 3, 32),
        )
        weights = stats.t.pdf(np.sinh(grid), recipe.spread_tail_df) * np.cosh(grid)
        offsets = np.clip(scale * np.sinh(grid), -8, 8)
        return cls(between, np.exp(np.median(logs) + offsets), weights / weights.sum())

    def log_density(self, rows: np.ndarray, counts: np.ndarray) -> float:
        """Of rows from one source, each the mean of `counts` objects."""
        n, k = rows.shape
        shared, own = np.kron(np.ones((n, n)), np.diag(self.between)), np.kron(np.diag(1 / counts), np.eye(k))
        each = [stats.multivariate_normal.logpdf(rows.ravel(), cov=shared + v * own) for v in self.spreads]
        return float(special.logsumexp(each, b=self.weights))

    def log_factor(self, known: np.ndarray, trace: np.ndarray, own_spreads: bool) -> float:
        counts = [np.ones(len(x)) if own_spreads else np.array([len(x)]) for x in (known, trace)]
        sets = [x if own_spreads else x.mean(0, keepdims=True) for x in (known, trace)]
        apart = self.log_density(sets[0], counts[0]) + self.log_density(sets[1], counts[1])
        return self.log_density(np.vstack(sets), np.concatenate(counts)) - apart


def whitened(sources: Sources, axes: np.ndarray, recipe: Any) -> tuple[View, TwoLevelModel]:
    """The coordinates that are made from some components, and the model in them."""
    x, sizes = np.vstack(sources), np.array([len(each) for each in sources])
    means = np.array([each.mean(0) @ axes for each in sources])

    def shrunk(covariance: np.ndarray, df: int) -> np.ndarray:
        weight = len(covariance) / (len(covariance) + recipe.shrinkage_crowding * df)
        return (1 - weight) * covariance + weight * np.diag(np.diag(covariance))

    within = shrunk(within_covariance([each @ axes for each in sources], recipe), len(x) - len(sources))
    values, basis = linalg.eigh(shrunk(np.atleast_2d(np.cov(means.T)), len(sources)), within)
    between = np.maximum(values - np.mean(1 / sizes), recipe.least_between_variance)

    def coordinates(rows: np.ndarray) -> np.ndarray:
        return (rows @ axes - means.mean(0)) @ basis

    white = [coordinates(each) for each in sources]
    return coordinates, TwoLevelModel.fit(white, between, recipe)


def log_crowding(objects: np.ndarray, sources: Sources, model: TwoLevelModel, recipe: Any) -> float:
    """The log of the mixture's density over the normal one, at a set's mean. All are in whitened coordinates."""
    b, v, k = model.between, np.median(model.spreads), len(model.between)
    u, own, at = v * np.mean([1 / len(x) for x in sources]), v / len(objects), objects.mean(0)
    densities = [stats.multivariate_normal.pdf(at, np.zeros(k), b + own)]
    for step in range(recipe.bandwidths):
        h = (4 / ((k + 2) * len(sources))) ** (2 / (k + 4)) / 4**step
        variance = h * b + (1 - h) * b * u / (b + u) + own
        centres = [np.sqrt(1 - h) * x.mean(0) * b / (b + u) for x in sources]
        densities.append(np.mean([stats.multivariate_normal.pdf(at, centre, variance) for centre in centres]))
    return float(np.log(np.mean(densities) / densities[0]))


def damped(sources: Sources, k: int, recipe: Any) -> tuple[View, float]:
    """The damped features, and how far an object then lies from its source's mean."""
    x, within = np.vstack(sources), within_covariance(sources, recipe)
    variances, vectors = np.linalg.eigh(within)
    floor = recipe.damping_floor * np.trace(within) / min(len(x) - len(sources), x.shape[1])
    factors = (1 + np.maximum(variances, 0) / floor) ** -0.5
    factors[: -2 * k] = 1
    matrix = vectors @ np.diag(factors) @ vectors.T
    return lambda rows: (rows - x.mean(0)) @ matrix, np.sqrt(np.trace(matrix @ within @ matrix))


def closest(known: np.ndarray, trace: np.ndarray, drawn: int, floor: float) -> float:
    """The mean, over every way to draw so many pairs of objects, of minus the log of their least distance."""
    apart = [float(np.linalg.norm(x - y)) for x, y in product(known, trace)]
    return float(np.mean([-np.log(min(some) + floor) for some in combinations(apart, drawn)]))


def angle(sources: Sources, known: np.ndarray, trace: np.ndarray, recipe: Any) -> float:
    """For a population with no more patterns than `most_features`."""
    means, sizes = np.array([x.mean(0) for x in sources]), np.array([len(x) for x in sources])
    within, between, q = within_covariance(sources, recipe), np.atleast_2d(np.cov(means.T)), means.shape[1]
    noise = np.diag(within) + recipe.pooled_noise_share * (np.median(np.diag(within)) - np.diag(within))
    signal = np.maximum(np.diag(between) - noise * np.mean(1 / sizes), recipe.least_between_variance * noise)
    of_within, of_between = q / (q + np.sum(sizes - 1)), q / (q + len(sources))
    within = (1 - of_within) * within + of_within * np.diag(noise)
    between = (1 - of_between) * between + of_between * np.diag(signal)

    def alignment(one: np.ndarray, other: np.ndarray) -> float:
        a, b = (np.linalg.solve(between + within, x - means.mean(0)) for x in (one, other))
        cosine = a @ between @ b / np.sqrt((a @ between @ a) * (b @ between @ b))
        return float(-np.log(recipe.angle_floor + 1 - cosine))

    sets = known.mean(0), trace.mean(0)
    nearest = [sorted(alignment(x, mean) for mean in means)[-recipe.nearest_sources :] for x in sets]
    return alignment(*sets) - float(np.mean(nearest))


def ratio(known: np.ndarray, trace: np.ndarray, scatter: float) -> float:
    """The sets' squared distance over their pooled variance, in which the population's counts as one more object."""
    m, n = len(known), len(trace)
    variance = (sum(((x - x.mean(0)) ** 2).sum() for x in (known, trace)) + scatter**2) / (m + n - 1)
    return float(((known.mean(0) - trace.mean(0)) ** 2).sum() / (variance * (1 / m + 1 / n)))


def dimension(sources: Sources, recipe: Any) -> int:
    replicates = sum(len(x) - 1 for x in sources)
    return int(np.clip(replicates // recipe.replicates_per_component, 2, recipe.most_components))


def principal_axes(sources: Sources) -> np.ndarray:
    x = np.vstack(sources)
    return np.linalg.svd(x - x.mean(0), full_matrices=False)[2].T


def members_of_view(sources: Sources, known: np.ndarray, trace: np.ndarray, recipe: Any) -> dict[str, float]:
    """Every kind of member, for rows that are in the view already."""

    def soften(x: float) -> float:
        return x / np.sqrt(1 + abs(x) / recipe.soften_knee)

    k, of_the_angle = dimension(sources, recipe), angle(sources, known, trace, recipe)
    damp, scatter = damped(sources, k, recipe)
    sources, known, trace = [damp(x) for x in sources], damp(known), damp(trace)
    axes = principal_axes(sources)

    white, model = whitened(sources, axes[:, :k], recipe)
    b, sets = model.between, [white(known), white(trace)]
    crowding = np.mean([log_crowding(x, [white(each) for each in sources], model, recipe) for x in sets])
    few, broad = whitened(sources, axes[:, : max(round(k * recipe.broad_share), 2)], recipe)
    weights = np.sqrt(b / (1 + b) / (b / (1 + b)).sum())

    means, floor = [x.mean(0) for x in (known, trace)], recipe.local_floor * scatter
    to_sources = [sorted(np.linalg.norm(mean - x.mean(0)) for x in sources) for mean in means]
    crowded = sum(np.log(np.hypot(apart[: recipe.nearest_sources], floor)).mean() for apart in to_sources)
    return {
        "main": soften(model.log_factor(sets[0], sets[1], own_spreads=True) - crowding),
        "broad": soften(broad.log_factor(few(known), few(trace), own_spreads=False)),
        "ratio": -np.log(recipe.ratio_floor + ratio(known, trace, scatter)),
        "closest": closest(
            sets[0] * weights, sets[1] * weights, len(known) * len(trace), recipe.closest_floor
        ),
        "local": crowded - 2 * np.log(np.hypot(np.linalg.norm(means[0] - means[1]), floor)),
        "angle": of_the_angle,
    }


def members(
    sources: Sources, known: np.ndarray, trace: np.ndarray, spectra: bool, recipe: Any
) -> dict[str, float]:
    """The evidence of every member that the model may have, by its name."""
    views: dict[str, View]
    if spectra:
        views = {
            "slopes": weighted_slopes(sources, recipe),
            "heights": lambda x: x,
            "shares": lambda x: unit(signed_root(x)),
        }
    else:
        views = {"values": power(sources, recipe), "ranks": power_rank(sources, recipe)}
    evidence: dict[str, float] = {}
    for name, view in views.items():
        in_view = members_of_view([view(x) for x in sources], view(known), view(trace), recipe)
        evidence |= {f"{name}_{kind}": value for kind, value in in_view.items()}
    return evidence
