import arviz
import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import xarray as xr
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

from kbf_jax import ConvergenceError, Sampler
from kbf_jax.inference.chains import Batch
from kbf_jax.inference.convergence import Mixing
from kbf_jax.inference.diagnostics import diagnose
from kbf_jax.inference.laplace import find_modes, highest_mode, importance_sample
from kbf_jax.inference.sampling import sample_each, sample_together
from kbf_jax.inference.target import Target
from kbf_jax.inference.trees import to_tree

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


def batch(data, centre, root):
    count = len(data)
    return Batch(np.array(data, float), centre, root, np.zeros(count, int), np.arange(count))


def sample(target, data, d, **settings):
    guess = batch([data], np.zeros((1, d)), np.ones((1, d)))
    return sample_together(target, (target.sites[0][0],), guess, Sampler(**settings))[0]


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
    rate = sample(COUNTS, 5.0, 1, vectorise=vectorise).sites["rate"]
    np.testing.assert_allclose([rate.mean(), rate.var()], [3, 1.5], rtol=0.1)


def test_many_posteriors_get_hmc_and_one_that_fails_it_gets_nuts():
    y = np.arange(5.0, 25)
    mode = find_modes(COUNTS, y, np.zeros((20, 1)))
    mode.root[7] *= 30  # far too wide for a fixed step
    draws = sample_together(COUNTS, ("rate",), batch(y, mode.position, mode.root), Sampler())
    assert [number for number, each in enumerate(draws) if each.algorithm == "NUTS"] == [7]
    rates = np.array([each.sites["rate"].ravel() for each in draws])
    np.testing.assert_allclose(rates.mean(1), (y + 1) / 2, rtol=0.03)
    np.testing.assert_allclose(rates.var(1), (y + 1) / 4, rtol=0.15)
    assert np.abs(np.corrcoef(rates) - np.eye(20)).max() < 0.1

    alone = batch(y[:1], mode.position[:1], mode.root[:1])
    (first,) = sample_each(COUNTS, ("rate",), alone, Sampler(algorithm="hmc"))
    np.testing.assert_array_equal(first.sites["rate"], draws[0].sites["rate"])


def test_posteriors_that_are_saved_together_have_one_length():
    y = np.arange(5.0, 11)
    mode = find_modes(COUNTS, y, np.zeros((6, 1)))
    few = Sampler(draws=150, warmup=150)
    mode.root[0] *= 30
    given = COUNTS, ("rate",), batch(y, mode.position, mode.root), few
    assert {each.length for each in sample_each(*given)} == {150, 600}
    assert {each.length for each in sample_together(*given)} == {600}


@pytest.mark.parametrize("length", [11, 200, 301])
def test_the_checks_give_arvizs_figures(length):
    rng = np.random.default_rng(length)
    noise = rng.normal(size=(4, length))
    draws = np.array(
        [lfilter([1], [1, -correlation], noise) for correlation in (-0.8, -0.3, 0, 0.5, 0.95, 1)]
        + [noise.round(1), np.exp(noise) + np.arange(4)[:, None], noise * np.arange(1, 5)[:, None]]
    )
    ours, theirs = Mixing.of(draws), xr.Dataset({"x": (("parameter", "chain", "draw"), draws)})
    np.testing.assert_allclose(ours.r_hat, arviz.rhat(theirs)["x"])
    np.testing.assert_allclose(ours.ess_bulk, arviz.ess(theirs, method="bulk")["x"])
    np.testing.assert_allclose(ours.ess_tail, arviz.ess(theirs, method="tail", prob=(0.05, 0.95))["x"])


def test_of_several_modes_the_highest_is_found():
    def tilted(_):
        x = numpyro.sample("x", dist.Normal(1, 1))
        numpyro.factor("wells", -10 * (x**2 - 1) ** 2)

    starts = np.array([[-1.5], [1.5], [-0.5]])
    assert highest_mode(Target(tilted, (("x", ()),)), np.zeros(1), starts) == pytest.approx([1], abs=0.01)


def test_a_fit_that_fails_is_rerun():
    assert sample(COUNTS, 5.0, 1, draws=150, warmup=150).attempts > 1


def test_a_fit_that_keeps_failing_is_an_error():
    with pytest.raises(ConvergenceError, match="r_hat"):
        sample(TWO_MODES, 0.0, 8, draws=20, warmup=50)


def test_limits_allow_for_the_number_of_parameters():
    def check(draws, diverging=False):
        posterior = xr.Dataset({"x": (("chain", "draw", "i"), draws)})
        stats = xr.Dataset({"diverging": (("chain", "draw"), np.full(draws.shape[:2], diverging))})
        return diagnose(to_tree(posterior, {}, sample_stats=stats))

    noise = np.asarray(jax.random.normal(jax.random.key(0), (4, 300, 300)))
    assert check(noise[..., :12]).r_hat_limit == 1.01 < check(noise).r_hat_limit
    assert not check(noise).problems
    assert "divergences" in check(noise[..., :1], diverging=True).problems[0]
    assert "r_hat" in check(noise[..., :1] + np.arange(4)[:, None, None]).problems[0]
