"""The multi-class model against the dense one, and its approximation against the exact value."""

from itertools import combinations

import jax
import numpy as np
import pytest
from numpyro.infer.util import log_density
from scipy import stats
from scipy.spatial.distance import cdist

from kbf_jax.batching import pad
from kbf_jax.device import use_device
from kbf_jax.inference.laplace import find_modes, importance_sample
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Distance, Power
from kbf_jax.methods.multiclass.discriminant import Discriminant
from kbf_jax.methods.multiclass.fit import ClassFit
from kbf_jax.methods.multiclass.laplace import fit_scales
from kbf_jax.methods.multiclass.look_alikes import allowing_for
from kbf_jax.methods.multiclass.model import (
    ClassData,
    log_likelihood,
    multiclass_model,
    whitened_start,
    whitened_target,
)
from kbf_jax.methods.multiclass.tempering import HeldOut, Tempering
from kbf_jax.objects import Objects
from models import dense


@pytest.fixture(autouse=True)
def float64():
    with use_device("cpu"):
        yield


def problem(sizes):
    rng = np.random.default_rng(0)
    label = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    upper = np.triu(rng.normal(size=(len(label),) * 2), 1)
    blocks = len(sizes) * (len(sizes) + 1) // 2
    parameters = rng.normal(size=blocks), rng.uniform(0.5, 2, blocks), 0.3
    return label, upper[np.triu_indices(len(label), 1)], ClassData.of(upper + upper.T, label), parameters


def dense_log_likelihood(label, scores, theta, sigma, share):
    variance = jax.numpy.array([(1 - share) / 2, share])
    return dense.score_distribution(dense.multiclass(label), theta, sigma, variance).log_prob(scores)


@pytest.mark.parametrize("sizes", [(4, 4), (2, 5, 3)])
def test_likelihood_and_gradient_match_the_dense_model(sizes):
    label, scores, data, parameters = problem(sizes)
    fast = jax.jit(jax.value_and_grad(lambda p: log_likelihood(data, *p)))(parameters)
    slow = jax.jit(jax.value_and_grad(lambda p: dense_log_likelihood(label, scores, *p)))(parameters)
    for a, b in zip(jax.tree.leaves(fast), jax.tree.leaves(slow), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-9)


def test_numpyro_model_is_the_dense_model_with_the_stated_priors():
    label, scores, data, (theta, sigma, share) = problem((2, 5, 3))
    sites = {"theta": theta, "variance": sigma**2, "error_share": share}
    prior = stats.norm(0, 5).logpdf(theta).sum() + stats.beta(1.5, 1.5).logpdf(share)
    shape = 3 * 2 / 7  # with two other classes
    prior += stats.invgamma(shape, scale=shape * data.pooled[np.triu_indices(3)]).logpdf(sigma**2).sum()
    joint = jax.jit(lambda: log_density(multiclass_model, (data,), {}, sites)[0])()
    likelihood = jax.jit(lambda p: dense_log_likelihood(label, scores, *p))((theta, sigma, share))
    np.testing.assert_allclose(joint, likelihood + prior, rtol=1e-9)


def test_whitened_coordinates_carry_the_right_jacobian():
    data, target = problem((2, 5, 3))[2], whitened_target(3)

    def sites(position):
        recorded = target.constrain(position, data)
        return {
            "error_share": recorded["share"][1],
            "theta": recorded["theta"],
            "variance": recorded["sigma"] ** 2,
        }

    @jax.jit
    def both(position):
        jacobian = jax.jacfwd(lambda x: jax.numpy.hstack(list(sites(x).values())))(position)
        joint = log_density(multiclass_model, (data,), {}, sites(position))[0]
        return joint + jax.numpy.linalg.slogdet(jacobian)[1], -target.potential(position, data)

    np.testing.assert_allclose(*both(np.random.default_rng(1).normal(size=13)), rtol=1e-9)


@pytest.mark.parametrize(("features", "separation"), [(30, 0.4), (3, 1), (3, 5)])
def test_approximation_is_near_the_exact_marginal_likelihood(features, separation):
    rng, label = np.random.default_rng(0), np.repeat([0, 1, 2], [4, 6, 5])
    values = separation * rng.normal(size=(3, features))[[*label, 0, 0, 0]] + rng.normal(size=(18, features))
    fit = ClassFit(Objects(values[:15], label.astype(str)), Distance(), Priors())
    approximate = fit.log_likelihood(values, np.array([[15, 16, 17]]))[0]

    scores = (fit.scorer(values) - fit.centre) / fit.scale
    cases = [
        ClassData.of(scores, np.append(label, [c] * 3))._replace(pooled=fit.data.pooled) for c in range(3)
    ]
    cases.append(fit.data._replace(label=pad(fit.data.label, 32, fill=3), rows=pad(fit.data.rows, 32)))
    batch, target = jax.tree.map(lambda *leaves: np.stack(leaves), *cases), whitened_target(3)
    start = np.array([whitened_start(*jax.device_get(fit_scales(case))) for case in cases])
    exact, error = importance_sample(target, batch, find_modes(target, batch, start), seed=0)
    exact = exact[:3] - exact[3]
    assert error.max() < 0.1
    assert (np.abs(approximate - exact) < 0.3 + 0.03 * (exact.max() - exact)).all()


def test_the_discriminant_matches_its_definition_on_features():
    rng, label = np.random.default_rng(0), np.repeat([0, 1, 2], 2)
    values, new = rng.normal(size=(6, 4)) * [1, 2, 3, 4], rng.normal(size=(5, 4))
    fit = Discriminant(Objects(values, label.astype(str)), Power(degree=2))

    # A class of two has one contrast, so nothing hangs on their order.
    contrasts, means = (values[::2] - values[1::2]) / np.sqrt(2), (values[::2] + values[1::2]) / 2
    ridge = 0.6 * np.median((contrasts**2).sum(1))

    def metric(*left_out):
        rest = np.delete(contrasts, list(left_out), 0)
        return np.linalg.inv(np.eye(4) + rest.T @ rest / ridge)

    squares = np.array([y @ metric(i) @ y for i, y in enumerate(contrasts)])
    products = np.array([contrasts[i] @ metric(i, j) @ contrasts[j] for i, j in combinations(range(3), 2)])
    dimension = max(squares.mean() ** 2 / np.mean(products**2), 1)
    unit = squares.mean() / dimension
    np.testing.assert_allclose(fit.dimension, dimension)
    np.testing.assert_allclose(fit.spread, squares / unit)
    for fast, rows in ((fit.distances(new), new), (fit.apart, means)):
        np.testing.assert_allclose(
            fast, cdist(rows, means, "mahalanobis", VI=metric()) ** 2 / unit, atol=1e-9
        )


def test_two_classes_that_may_be_alike_are_averaged_over_that_chance():
    alike = np.array([[0, 0.4, 0], [0.4, 0, 0], [0, 0, 0]])
    (p,) = allowing_for(alike, np.array([[0.72, 0.08, 0.2]]))
    assert p[0] / (p[0] + p[1]) == pytest.approx(0.6 * 0.9 + 0.4 * 0.5)
    assert p[0] / p[2] == pytest.approx(0.72 / 0.2)


def test_perfectly_separated_controls_give_a_bounded_factor():
    truth = np.tile([0, 1, 2], 4)
    tempering = Tempering(HeldOut(-1e4 * (1 - np.eye(3)[truth]), truth, np.ones(12)))
    p = tempering(np.array([[0, -1e9, -1e9]]))[0]
    assert p[0] / p[1] == pytest.approx(12 * 2 + 1)


def test_tempering_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    evidence = np.column_stack([np.zeros(3000), -rng.exponential(10, 3000)])
    truth = (rng.random(3000) < 1 / (1 + np.exp(-0.1 * evidence[:, 1]))).astype(int)
    p = Tempering(HeldOut(evidence, truth, np.ones(3000)))(np.array([[0.0, -10.0]]))[0]
    assert np.log(p[0] / p[1]) == pytest.approx(1, abs=0.15)
