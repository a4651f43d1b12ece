import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import xarray as xr
from scipy.stats import multivariate_normal

from kbf_jax import ConvergenceError, Sampler
from kbf_jax.inference.diagnostics import diagnose, to_tree
from kbf_jax.inference.laplace import find_modes, importance_sample
from kbf_jax.inference.nuts import sample_posterior
from kbf_jax.inference.target import Target

pytestmark = pytest.mark.usefixtures("float64")


def linear(y):
    x = numpyro.sample("x", dist.Normal(0, 10), sample_shape=(2,))
    numpyro.sample("y", dist.Normal(x @ np.array([[1.0, 1], [1, 1.001]]), 1e-4), obs=y)


def counts(y):
    numpyro.sample("y", dist.Poisson(numpyro.sample("rate", dist.Gamma(1, 1))), obs=y)


def two_modes(_):
    x = numpyro.sample("x", dist.Normal(0, 1), sample_shape=(8,))
    numpyro.factor("wells", -1e3 * ((x**2 - 1) ** 2).sum())


LINEAR, COUNTS, TWO_MODES = (
    Target(linear, (("x", (2,)),)),
    Target(counts, (("rate", ()),)),
    Target(two_modes, (("x", (8,)),)),
)


def sample(target, data, d, **settings):
    def report(sites):
        return xr.Dataset({name: (("chain", "draw", "i")[: x.ndim], x) for name, x in sites.items()})

    return sample_posterior(
        target, data, np.zeros(d), np.ones(d), report=report, sampler=Sampler(**settings), seed=0
    )


def test_laplace_is_exact_for_an_ill_conditioned_normal():
    y, a = (
        np.random.default_rng(0).normal(size=(40, 1)) + np.array([0, 0.003]),
        np.array([[1.0, 1], [1, 1.001]]),
    )
    exact = multivariate_normal(np.zeros(2), 100 * a.T @ a + 1e-8 * np.eye(2)).logpdf(y)
    np.testing.assert_allclose(find_modes(LINEAR, y, np.zeros((40, 2))).log_marginal, exact, atol=1e-4)


def test_importance_sampling_mends_a_skewed_posterior_within_its_error():
    y = np.array([1.0, 3, 20])
    value, error = importance_sample(COUNTS, y, find_modes(COUNTS, y, np.zeros((3, 1))), seed=0)
    assert (np.abs(value + (y + 1) * np.log(2)) < 4 * error).all()
    assert (error < 0.03).all()


def test_a_saddle_is_not_taken_for_a_maximum():
    with pytest.raises(ConvergenceError):
        find_modes(TWO_MODES, np.zeros(1), np.zeros((1, 8)))


@pytest.mark.parametrize("vectorise", [False, True])
def test_nuts_finds_a_known_posterior(vectorise):
    rate = sample(COUNTS, 5.0, 1, vectorise=vectorise)["posterior"]["rate"]
    np.testing.assert_allclose([rate.mean(), rate.var()], [3, 1.5], rtol=0.1)


def test_a_fit_that_fails_is_rerun():
    assert sample(COUNTS, 5.0, 1, draws=150, warmup=150)["posterior"].attrs["attempts"] > 1


def test_a_fit_that_keeps_failing_is_an_error():
    with pytest.raises(ConvergenceError, match="r_hat"):
        sample(TWO_MODES, 0.0, 8, draws=20, warmup=50)


def test_limits_allow_for_the_number_of_parameters():
    def check(draws, diverging=False):
        posterior = xr.Dataset({"x": (("chain", "draw", "i"), draws)})
        return diagnose(to_tree(posterior, {"diverging": np.full(draws.shape[:2], diverging)}))

    noise = np.asarray(jax.random.normal(jax.random.key(0), (4, 300, 300)))
    assert check(noise[..., :12]).r_hat_limit == 1.01 < check(noise).r_hat_limit
    assert not check(noise).problems
    assert "divergences" in check(noise[..., :1], diverging=True).problems[0]
    assert "r_hat" in check(noise[..., :1] + np.arange(4)[:, None, None]).problems[0]
