import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from numpyro.infer.util import log_density
from scipy.spatial.distance import squareform
from scipy.stats import multivariate_normal

from kbf_jax.batching import as_batch
from kbf_jax.core import eigen, published
from kbf_jax.core.design import Design, design_matrices
from kbf_jax.core.leave_one_out import log_likelihood_by_source
from kbf_jax.core.statistics import statistics
from kbf_jax.errors import InputError
from kbf_jax.inference.distribution import ScoreNormal
from models import dense

pytestmark = pytest.mark.usefixtures("float64")

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/log_density.json").read_text())
TYPES = {"population": ["kk", "kP", "PP", "PP'"], "common_source": ["within", "between"]}
EFFECTS = {"population": "abde", "common_source": "abdge", "multiclass": "ae"}


def fast(model, source, theta, sigma, variance):
    r = max(source) + 1
    if model == "population":
        design = Design.of(source, np.arange(r) == 0)
        return ScoreNormal(design, published.population(design.role == 1, theta, sigma, variance))
    if model == "common_source":
        design = Design.of(source)
        return ScoreNormal(design, published.common_source(len(design.size), theta, sigma, variance))
    index = np.zeros((r, r), int)
    index[np.triu_indices(r)] = np.arange(len(theta))
    index = np.maximum(index, index.T)
    parameters = published.multiclass(theta[index], sigma[index], variance[1])._replace(var_a=variance[0])
    return ScoreNormal(Design.of(source, np.arange(r)), parameters)


def random_parameters(rng, model, r):
    types = len(TYPES[model]) if model in TYPES else r * (r + 1) // 2
    return rng.normal(size=types), rng.uniform(0.5, 2, types), rng.uniform(0.02, 0.4, len(EFFECTS[model]))


@pytest.mark.parametrize(("case", "model"), [(c, m) for c in REFERENCE for m in EFFECTS if m in c])
def test_reference_log_density(case, model):
    given, source = case[model], np.array(case["source_of_object"])
    if model in TYPES:
        theta, sigma = (jnp.array([given[name][t] for t in TYPES[model]]) for name in ("theta", "sigma"))
    else:
        theta, sigma = (
            jnp.array(given[name])[np.triu_indices(max(source) + 1)] for name in ("theta", "sigma")
        )
    variance = jnp.array([given[f"var_{effect}"] for effect in EFFECTS[model]])
    value = fast(model, source, theta, sigma, variance).log_prob(
        np.array(case["scores_upper_triangle_by_row"])
    )
    assert value == pytest.approx(given["log_density"], rel=1e-9)


@pytest.mark.parametrize("model", EFFECTS)
@pytest.mark.parametrize("sizes", [(1, 1, 2), (2, 3, 3, 3, 3), (5, 1, 1, 2, 2, 4, 4, 3)])
def test_values_and_gradients_match_the_dense_model(model, sizes):
    rng = np.random.default_rng(len(sizes))
    source = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    structure = getattr(dense, model)(source)
    scores = rng.normal(size=len(structure.comparison))
    ours = jax.jit(jax.value_and_grad(lambda p: fast(model, source, *p).log_prob(scores)))
    theirs = jax.jit(jax.value_and_grad(lambda p: dense.score_distribution(structure, *p).log_prob(scores)))
    for _ in range(5):
        parameters = random_parameters(rng, model, len(sizes))
        for a, b in zip(jax.tree.leaves(ours(parameters)), jax.tree.leaves(theirs(parameters)), strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("model", EFFECTS)
def test_samples_have_the_dense_mean_and_covariance(model):
    source = np.array([0, 1, 0, 2, 1, 0, 2])
    parameters = [jnp.array(p) for p in random_parameters(np.random.default_rng(1), model, 3)]
    draws = fast(model, source, *parameters).sample(jax.random.key(0), (40_000,))
    expected = dense.score_distribution(getattr(dense, model)(source), *parameters)
    white = np.linalg.solve(expected.scale_tril, (draws - expected.mean).T)
    np.testing.assert_allclose(white @ white.T / len(draws), np.eye(21), atol=0.03)


def test_design_matrices_give_the_dense_products():
    source = np.array([0, 0, 0, 1, 1, 2, 2, 2])
    matrices = design_matrices(Design.of(source), kappa=0.0)
    for effect, product in zip("abdg", dense.common_source(source).products, strict=False):
        np.testing.assert_allclose(matrices[effect] @ matrices[effect].T, product)


@pytest.mark.parametrize("n", [2, 3, 4, 9])
def test_eigenstructure_matches_the_dense_covariance(n):
    objects = dense.multiclass(np.zeros(n, int)).products[0]
    covariance = 0.3 * objects + 0.4 * np.eye(len(objects))
    values = eigen.eigenvalues(n, 0.3, 0.4)
    spectrum = np.repeat(values, np.array(eigen.multiplicities(n), int))
    np.testing.assert_allclose(np.sort(spectrum), np.linalg.eigvalsh(covariance))
    z = np.triu(np.random.default_rng(n).normal(size=(n, n)), 1)
    vector = z[np.triu_indices(n, 1)]
    squares = eigen.sums_of_squares(n, (z + z.T).sum(0), (z**2).sum())
    assert (squares / values).sum() == pytest.approx(vector @ np.linalg.solve(covariance, vector))


def test_both_entry_points_work_in_a_users_model():
    source = np.repeat(np.arange(3), 3)
    theta, sigma, variance = random_parameters(np.random.default_rng(0), "population", 3)
    scores = np.random.default_rng(1).normal(1e6, 1, 36)

    def model(sufficient):
        shift = numpyro.sample("shift", numpyro.distributions.Normal(1e6, 1))
        distribution = fast("population", source, theta + shift, sigma, variance)
        if sufficient:
            numpyro.factor(
                "s", distribution.log_prob_from_statistics(statistics(scores, distribution.design))
            )
        else:
            numpyro.sample("s", distribution, obs=scores)

    expected = dense.score_distribution(dense.population(source), theta + 1e6, sigma, variance).log_prob(
        scores
    )
    for sufficient in (False, True):
        value, _ = log_density(model, (sufficient,), {}, {"shift": 1e6})
        assert value == pytest.approx(float(expected) - np.log(2 * np.pi) / 2, rel=1e-8)


@pytest.mark.parametrize("shape", [(3,), (5,), (4, 1), (4, 2)])
def test_a_variance_of_the_wrong_shape_is_an_error(shape):
    source, (theta, sigma, _) = (
        np.array([0, 0, 1, 1]),
        random_parameters(np.random.default_rng(0), "population", 2),
    )
    with pytest.raises(InputError, match=r"variance must have the shape \(4,\)"):
        fast("population", source, theta, sigma, np.full(shape, 0.1))


@pytest.mark.parametrize("name", ["var_e", "var_b", "var_g"])
def test_so_is_one_among_the_general_parameters(name):
    model = fast(
        "population", np.array([0, 0, 1, 1]), *random_parameters(np.random.default_rng(0), "population", 2)
    )
    wrong = model.parameters._replace(**{name: np.full(1 if name == "var_b" else 2, 0.1)})
    with pytest.raises(InputError, match=name):
        ScoreNormal(model.design, wrong)


def test_the_log_likelihood_by_source_is_the_dense_density_given_the_other_scores():
    source, rng = np.repeat(np.arange(6), [4, 3, 3, 3, 1, 1]), np.random.default_rng(0)
    design, draws = (
        Design.of(source, np.arange(6) == 0),
        [random_parameters(rng, "population", 6) for _ in range(2)],
    )
    scores = rng.normal(50, 2, len(design.pairs[0]))
    batch = as_batch([fast("population", source, theta + 50, *rest).parameters for theta, *rest in draws])
    ours = log_likelihood_by_source(squareform(scores), design, np.arange(1, 6), batch)
    for row, (theta, sigma, variance) in zip(ours, draws, strict=True):
        whole = dense.score_distribution(dense.population(source), theta + 50, sigma, variance)
        mean, covariance = np.asarray(whole.mean), np.asarray(whole.covariance_matrix)
        for value, left_out in zip(row, range(1, 6), strict=True):
            rest = (source[np.array(design.pairs)] != left_out).all(0)
            without = multivariate_normal.logpdf(scores[rest], mean[rest], covariance[np.ix_(rest, rest)])
            assert value == pytest.approx(multivariate_normal.logpdf(scores, mean, covariance) - without)


def test_float32_is_refused():
    arguments = (
        "population",
        np.array([0, 0, 1]),
        *random_parameters(np.random.default_rng(0), "population", 2),
    )
    with pytest.raises(InputError, match="float64"):
        fast(*arguments).log_prob(np.zeros(3, np.float32))
    with jax.enable_x64(False), pytest.raises(InputError, match="float64"):
        fast(*arguments)
