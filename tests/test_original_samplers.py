"""The dissertation's samplers, against dense matrices and against its algorithms written as plain loops."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

from models.original_samplers import Hyperparameters, sample_classes, sample_population
from models.original_sums import class_sums, population_sums, split_blocks

VARIANCES = np.array([0.15, 0.1, 0.05, 0.3])  # A, B, D, E, with 2A + 2B + 4D + E = 1
THETA, SIGMA = np.array([10.9, 16.5, 13.0, 9.7]), np.array([2.6, 3.4, 2.8, 4.4])


class Dense:
    """The covariance of (9.8) from each score's loadings on the effects. Source 0 is the known one."""

    def __init__(self, sources, size):
        self.source = np.repeat(np.arange(sources), size)
        self.u, self.v = np.triu_indices(len(self.source), 1)
        i, h = self.source[self.u], self.source[self.v]
        self.comparison = 2 * (i > 0) + (i != h)
        self.block = np.unique(i * sources + h, return_inverse=True)[1]
        objects = np.eye(len(self.source))[self.u] + np.eye(len(self.source))[self.v]
        ends = (np.eye(sources)[i] + np.eye(sources)[h]) / np.where(i == h, np.sqrt(2), 1)[:, None]
        with_known = (self.block[:, None] == self.block) * np.where(i == 0, np.where(h == 0, 2, 1), 0)
        a = objects @ objects.T
        self.parts = np.array([a, ends[:, 1:] @ ends[:, 1:].T + with_known, a * (ends @ ends.T), a == 2])

    def covariance(self, variances, rows=slice(None)):
        return np.tensordot(variances, self.parts[:, rows][:, :, rows], 1)

    def draw(self, rng, variances=VARIANCES):
        z = np.linalg.cholesky(self.covariance(variances)) @ rng.standard_normal(len(self.u))
        return THETA[self.comparison] + SIGMA[self.comparison] * z

    def matrix(self, s):
        matrix = np.full((len(self.source),) * 2, np.nan)
        matrix[self.u, self.v] = matrix[self.v, self.u] = s
        return matrix

    def quadratic(self, variances, rows, x):
        return x[rows] @ np.linalg.solve(self.covariance(variances, rows), x[rows])


def forms(sums, variances, theta):
    return (sums.weight(variances[None]) * (sums.mean - theta) ** 2 + sums.spread(variances[None]))[0]


@pytest.mark.parametrize(("sources", "size"), [(3, 3), (4, 4), (6, 5)])
def test_sums_of_squares_give_the_dense_quadratic_forms(sources, size):
    dense = Dense(sources, size)
    s = dense.draw(np.random.default_rng(0))
    blocks = split_blocks(dense.matrix(s), dense.source)
    pooled, conjugate = population_sums(blocks, 0)
    x = s - THETA[dense.comparison]
    in_block = [dense.block == block for block in range(dense.block.max() + 1)]

    joint = [dense.quadratic(VARIANCES, dense.comparison == t, x) for t in range(4)]
    np.testing.assert_allclose(forms(conjugate, VARIANCES, THETA), joint)

    by_block = [dense.quadratic(VARIANCES, rows, x) for rows in in_block]
    independent = np.bincount([dense.comparison[rows][0] for rows in in_block], by_block)
    np.testing.assert_allclose(forms(pooled, VARIANCES, THETA), independent)

    a_and_e = np.array([0.3, 0, 0, 0.4])
    by_pair = [dense.quadratic(a_and_e, rows, s - 12) for rows in in_block]
    np.testing.assert_allclose(forms(class_sums(blocks), a_and_e, 12), by_pair)


def plain_loops(dense, s, population, priors, steps, seed):
    """One chain, step by step, with dense solves and SciPy's densities, on the samplers' random stream."""
    rng = np.random.default_rng(seed)
    kind = dense.comparison if population else dense.block
    types = [kind == t for t in range(kind.max() + 1)]
    blocks = [dense.block == block for block in range(dense.block.max() + 1)]
    phi, omega = s.mean() + s.std() * priors.theta_mean, s.var() * priors.theta_variance
    alpha = np.bincount(kind) / 2 + priors.sigma_shape
    beta = s.var() * priors.sigma_scale

    def variances(share):
        return share / [2, 2, 4, 1] if population else np.array([share[0] / 2, 0, 0, share[1]])

    def scale(share, theta):
        return np.array([dense.quadratic(variances(share), t, s - theta[kind]) / 2 + beta for t in types])

    def log_target(share):
        z = (s - (theta if population else means)[kind]) / np.sqrt(variance[kind])
        statistic = sum(dense.quadratic(variances(share), rows, z) for rows in blocks)
        prior = stats.dirichlet.logpdf(share, np.full(len(share), priors.concentration))
        return stats.chi2.logpdf(statistic, len(s) - (0 if population else len(blocks))) + prior

    def log_proposal(to, start):
        return stats.dirichlet.logpdf(to, start) if population else stats.beta.logpdf(to[1], 2, 1 / start[1])

    share = rng.dirichlet(np.full(4 if population else 2, 2.0))
    theta = means = np.array([s[t].mean() for t in types])
    variance = scale(share, theta) / alpha
    for _ in range(steps):
        candidate = rng.standard_gamma(share if population else [1 / share[1], 2])
        candidate /= candidate.sum()
        log_uniform = np.log(rng.random())
        if candidate.min() > 1e-12:
            forward = log_target(share) + log_proposal(candidate, share)
            if log_uniform <= log_target(candidate) + log_proposal(share, candidate) - forward:
                share = candidate
        theta = np.empty(len(types))
        for t, rows in enumerate(types):
            weights = np.linalg.inv(variance[t] * dense.covariance(variances(share), rows)).sum(axis=0)
            shrink = weights.sum() * omega + 1
            theta[t] = rng.normal((weights @ s[rows] * omega + phi) / shrink, np.sqrt(omega / shrink))
        variance = scale(share, theta) / rng.standard_gamma(alpha)
        yield np.concatenate([theta, np.sqrt(variance), share])


@pytest.mark.parametrize(("population", "sources"), [(False, 2), (False, 3), (True, 4)])
def test_chains_follow_the_algorithms_draw_for_draw(population, sources):
    dense = Dense(sources, 4)
    s = dense.draw(np.random.default_rng(1))
    priors = Hyperparameters(0.5, 2.0, 3.0, 1.5, 1.2)
    settings = {"priors": priors, "chains": 1, "warmup": 0, "draws": 300, "seed": 4}
    if population:
        trace = sample_population(dense.matrix(s), dense.source, 0, **settings)
    else:
        trace = sample_classes(dense.matrix(s), dense.source, **settings)
    drawn = np.hstack([trace.posterior[name][0] for name in ("theta", "sigma", "share")])
    assert trace.sample_stats["accepted"].sum() > 1
    np.testing.assert_allclose(drawn, list(plain_loops(dense, s, population, priors, 300, 4)), rtol=1e-7)


@pytest.fixture(scope="module")
def case():
    dense = Dense(6, 4)
    return dense.matrix(dense.draw(np.random.default_rng(2))), np.array(list("kpqrst"))[dense.source]


def test_traces_have_named_coordinates_and_open_in_arviz(case, tmp_path):
    sample_population(*case, "k", warmup=100, draws=200).to_netcdf(tmp_path / "trace.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "trace.nc") as trace:
        posterior = trace.posterior.to_dataset().load()
    assert posterior["theta"].dims == ("chain", "draw", "comparison")
    assert posterior["comparison"].values.tolist() == ["kk", "kP", "PP", "PP'"]
    np.testing.assert_allclose(posterior["share"].sum("effect"), 1)
    assert np.isfinite(az.ess(posterior)["theta"]).all()

    classes = sample_classes(*case, warmup=10, draws=10).posterior
    assert classes["sigma"].sizes == {"chain": 4, "draw": 10, "pair": 21}
    assert classes["pair"].values[:2].tolist() == ["k|k", "k|p"]


def test_row_order_and_the_units_of_the_scores_change_nothing(case):
    scores, sources = case
    order = np.random.default_rng(3).permutation(len(sources))
    settings = {"warmup": 0, "draws": 50}
    plain = sample_population(scores, sources, "k", **settings).posterior
    moved = sample_population(1e3 * scores[np.ix_(order, order)] - 7, sources[order], "k", **settings)
    np.testing.assert_allclose(moved.posterior["theta"], 1e3 * plain["theta"] - 7, rtol=1e-6)
    np.testing.assert_allclose(moved.posterior["share"], plain["share"], rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, labels: (s[1:, 1:], labels[1:], "k"), "same number of objects.*have 3, 4"),
        (lambda s, labels: (s[::2, ::2], labels[::2], "k"), "at least 3"),
        (lambda s, labels: (s[1:], labels, "k"), "square"),
        (lambda s, labels: (np.triu(s), labels, "k"), "symmetric"),
        (lambda s, labels: (s * np.nan, labels, "k"), "finite"),
        (lambda s, labels: (s, labels, "z"), "'z'"),
        (lambda s, labels: (s[:8, :8], labels[:8], "k"), "at least 2 sources"),
    ],
)
def test_unusable_input_is_explained(case, change, message):
    with pytest.raises(ValueError, match=message):
        sample_population(*change(*case))
