import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from kbf_jax import ScoreNormal
from kbf_jax.api.demo import simulate_paint
from kbf_jax.core import published
from kbf_jax.core.design import Design
from kbf_jax.io.load import load
from kbf_jax.kernels import (
    KERNELS,
    Gaussian,
    Linear,
    LogDistance,
    Mahalanobis,
    Spectral,
    SpectralOriginal,
    make_kernel,
)
from kbf_jax.kernels.lagged_products import by_definition, by_parts
from kbf_jax.kernels.metrics import METRICS
from kbf_jax.kernels.spectral import baseline
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import PREPROCESSORS
from kbf_jax.recipe import Recipe
from models.spectral import original_score, spectral_score
from tests.synthetic import sources

pytestmark = pytest.mark.usefixtures("float64")

REFERENCE = load({"population": sources(8, 3)}).tables["population"]
SPECTRA = load({"population": simulate_paint(4, 3)}).tables["population"]
X, Y = REFERENCE.values, np.random.default_rng(1).normal(size=(5, 4))
D, H = cdist(X, Y), np.median(pdist(X))
FLOORED = np.hypot(D, 0.1 * np.median([pdist(X[rows]) for rows in REFERENCE.rows]))
FORMULAS = {
    "gaussian": np.exp(-(D**2) / H**2),
    "exponential": np.exp(-D / (2 * H)),
    "laplacian": np.exp(-D / H),
    "power": -D,
    "log": -np.log(FLOORED),
    "gaussian-spectral": np.cos(2 * np.pi * D / (8 * H)) * np.exp(-(D**2) / H**2),
    "cauchy": 1 / (1 + D / H),
    "student-t": 1 / (1 + (D / H) ** 2),
    "linear": X @ Y.T,
    "polynomial": (1 + X @ Y.T / (X**2).sum(1).mean()) ** 2,
    "cosine": 1 - cdist(X, Y, "cosine"),
    "distance": D,
    "log-distance": np.log(FLOORED),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_formulas(name):
    np.testing.assert_allclose(make_kernel(name).fit(REFERENCE)(X, Y), FORMULAS[name], atol=1e-12)


def test_mahalanobis():
    expected = cdist(X, Y, "mahalanobis", VI=np.linalg.inv(np.cov(X.T)))
    np.testing.assert_allclose(Mahalanobis(np.cov(X.T)).fit(REFERENCE)(X, Y), expected)
    np.testing.assert_allclose(Mahalanobis().fit(REFERENCE)(X, Y), expected, rtol=0.05)


def test_sums_products_and_settings():
    expected = FORMULAS["cauchy"] + FORMULAS["linear"] * FORMULAS["gaussian"]
    np.testing.assert_allclose(make_kernel("cauchy + linear*rbf").fit(REFERENCE)(X, Y), expected)
    np.testing.assert_allclose(
        (2 * Linear() + Gaussian(3.0) + 1).fit(REFERENCE)(X, Y), 2 * X @ Y.T + np.exp(-(D**2) / 9) + 1
    )
    assert make_kernel({"name": "gaussian", "bandwidth": 3.0}) == Gaussian(3.0)


@pytest.mark.parametrize("name", sorted(set(KERNELS) - {"precomputed"}))
def test_identical_objects_have_finite_symmetric_scores(name):
    x = np.vstack([SPECTRA.values, SPECTRA.values[:2], np.zeros((2, 241))])
    scores = make_kernel(name).fit(SPECTRA)(x, x.copy())
    assert np.isfinite(scores).all()
    np.testing.assert_allclose(scores, scores.T, atol=1e-6)


def test_tiles_join_up_far_from_the_origin():
    x = 1e6 + np.random.default_rng(0).normal(size=(700, 3))
    scores = make_kernel("distance").fit(Objects(x, np.arange(700).astype(str)))(x)
    np.testing.assert_allclose(scores, cdist(x, x), atol=1e-9)


@pytest.mark.parametrize("name", PREPROCESSORS)
def test_preprocessing_maps_each_object_alone(name):
    transform = PREPROCESSORS[name](SPECTRA, Recipe())
    np.testing.assert_allclose(transform(SPECTRA.values[3:4])[0], transform(SPECTRA.values)[3], atol=1e-10)


def test_the_spectral_kernel_equals_a_loop_over_pairs():
    scores = Spectral().fit(SPECTRA)(SPECTRA.values)
    corrected, dropped = np.split(Spectral().fit(SPECTRA).prepare(SPECTRA.values), 2, axis=1)
    assert 0.2 < dropped.mean() < 0.6
    for u, v in zip(*np.triu_indices(len(SPECTRA), 1), strict=True):
        assert scores[u, v] == pytest.approx(
            spectral_score(corrected[u], corrected[v], dropped[u], dropped[v]), abs=1e-8
        )


@pytest.mark.parametrize(("points", "lags"), [(241, 10), (88, 0), (30, 3)])
def test_the_fast_lagged_products_are_those_of_the_definition(points, lags):
    rng = np.random.default_rng(points)
    x, y = rng.normal(size=(5, points)), rng.normal(size=(7, points))
    f, g = ((rng.random(each.shape) < 0.1).cumsum(1) % 2.0 for each in (x, y))
    np.testing.assert_allclose(by_parts(x, f, y, g, lags), by_definition(x, f, y, g, lags), atol=1e-12)


def test_the_authors_kernel_equals_their_steps_for_each_pair():
    scores, corrected = (
        SpectralOriginal().fit(SPECTRA)(SPECTRA.values),
        SPECTRA.values - baseline(SPECTRA.values, 4),
    )
    for u, v in zip(*np.triu_indices(len(SPECTRA), 1), strict=True):
        expected = original_score(corrected[u], corrected[v], np.diff(SPECTRA.axis).mean())
        assert scores[u, v] == scores[v, u] == pytest.approx(expected, abs=1e-8)


PURE = {
    "formulas": make_kernel(" + ".join(FORMULAS)),
    "spectral": Spectral(lags=1),
    "spectral-original": SpectralOriginal(lags=1),
    "sliding": make_kernel({"name": "sliding", "lags": 1}),
    "metrics": sum(LogDistance(metric=name, preprocess="weighted-derivative") for name in METRICS),
    "features": LogDistance(preprocess="power-rank") + Mahalanobis(preprocess="root"),
}


@pytest.mark.parametrize("name", PURE)
def test_gradients_and_vmap_pass_through_a_kernel(name):
    reference = REFERENCE if name in ("formulas", "features") else SPECTRA
    scorer, values = PURE[name].fit(reference), reference.values[::3] * 1.01
    step = 1e-7 * np.random.default_rng(0).normal(size=(2, *values.shape))

    def total(x):
        return (scorer(x) * (1 - np.eye(len(x)))).sum()

    value, slope = jax.jit(jax.vmap(jax.value_and_grad(total)))(values + 0 * step)
    np.testing.assert_allclose(value, total(values))
    differences = [(total(values + each) - total(values - each)) / 2 for each in step]
    np.testing.assert_allclose((slope * step).sum((1, 2)), differences, rtol=1e-3)


def test_a_gradient_passes_from_the_likelihood_to_a_kernels_settings():
    design = Design.of(REFERENCE.source)

    def log_likelihood(settings):
        kernel = Gaussian(bandwidth=settings[0]) + LogDistance(floor=settings[1]) * settings[2]
        parameters = published.common_source(1, jnp.zeros(2), jnp.ones(2), jnp.full(5, 0.1))
        return ScoreNormal(design, parameters).log_prob(kernel.fit(REFERENCE)(X)[design.pairs])

    at, both = np.array([2.0, 0.5, 0.3]), jax.jit(jax.value_and_grad(log_likelihood))
    differences = [(both(at + step)[0] - both(at - step)[0]) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(both(at)[1], differences, rtol=1e-5)


def test_the_baseline_passes_under_the_peaks():
    t = np.linspace(0, 1, 500)
    true = 0.3 + 0.2 * t - 0.4 * t**2
    np.testing.assert_allclose(
        baseline((true + np.exp(-(((t - 0.4) / 0.01) ** 2)))[None], 4)[0], true, atol=0.025
    )
