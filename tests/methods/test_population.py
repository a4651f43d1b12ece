import jax
import numpy as np
import pytest
from numpyro.infer.util import log_density
from scipy import stats

from kbf_jax import Priors, Sampler, ScoreNormal, diagnose
from kbf_jax.batching import select
from kbf_jax.core import published
from kbf_jax.core.design import Design
from kbf_jax.core.statistics import statistics
from kbf_jax.io.load import load
from kbf_jax.kernels import LogDistance, Precomputed
from kbf_jax.methods.population import Population, population_model
from kbf_jax.methods.score_model import ScoreData
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Pairs
from models import dense
from models.marginal import bridge_sample
from tests.synthetic import case, sources

pytestmark = pytest.mark.usefixtures("float64")


def test_the_numpyro_model_is_the_dense_model_with_the_documented_priors():
    source, p = np.array([0, 0, 1, 1, 1, 2, 2]), Priors(0.2, 3.0, 2.0, 0.5, 1.2, 0.7, 4.0)
    design, scores = Design.of(source, [1, 0, 0]), np.random.default_rng(0).normal(size=21)
    theta, sigma, share = (
        np.array([0.5, -0.2, 0.3, 0.1]),
        np.array([0.9, 1.2, 0.7, 1.1]),
        np.array([0.1, 0.2, 0.3, 0.4]),
    )
    sites = {
        "shares": share,
        "location": theta[2:],
        "error_variance": sigma[2:] ** 2 * 0.4,
        "putative_location": theta[:2],
        "putative_ratio": (sigma[:2] / sigma[2:]) ** 2,
    }
    ours, _ = log_density(
        population_model, (ScoreData(statistics(scores, design), design.role == 1, p),), {}, sites
    )
    expected = (
        dense.score_distribution(dense.population(source), theta, sigma, [0.1, 0.05, 0.075, 0.4]).log_prob(
            scores
        )
        + stats.dirichlet.logpdf(share, [1.2, 1.2, 0.3, 0.3])
        + stats.norm.logpdf(theta, [0.3, 0.1, 0.2, 0.2], [0.7 * 0.7, 0.7 * 1.1, 3, 3]).sum()
        + (stats.invgamma.logpdf(sigma[2:] ** 2, 2, scale=0.5) - np.log(0.4)).sum()
        + stats.invgamma.logpdf(sites["putative_ratio"], 4, scale=4).sum()
    )
    assert ours == pytest.approx(float(expected))


@pytest.mark.parametrize(("known", "trace"), [(3, 1), (4, 5)])
def test_streaming_and_adding_a_case_give_the_statistics_of_the_whole_matrix(known, trace):
    table = sources(110, np.resize([2, 5], 110)).sample(frac=1, random_state=0)
    population, pair = (
        load({"population": table}).tables["population"],
        Pairs.one(*np.split(np.random.default_rng(0).normal(size=(known + trace, 4)), [known])),
    )
    scored = Population(LogDistance()).fit(population, population).scored
    ours = select(scored.with_cases(pair, np.repeat([[0, 1]], pair.sizes, axis=1), scored.panel(None)), 0)

    matrix = scored.scorer(np.vstack([population.values, pair.values]))
    own = matrix[np.triu_indices(len(population), 1)]
    design = Design.of(np.append(population.source, np.repeat([110, 111], pair.sizes)), [0] * 110 + [1, 2])
    expected = statistics((matrix[design.pairs] - own.mean()) / own.std(), design)
    for a, b in zip(ours, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-6, atol=1e-6)


@pytest.mark.slow
def test_the_raw_factor_agrees_with_bridge_sampling():
    population, known, trace = load(
        dict(zip(("population", "known", "trace"), case(cases=1), strict=True))
    ).tables.values()
    fit, pair = Population().fit(population, population), Pairs.one(known.values, trace.values)
    data, mode = fit.modes(pair, np.array([[0, 0, 0, 0, 0], [0, 0, 0, 1, 1]]))
    same, different = (
        bridge_sample(population_model, select(data, i), Population.target.unflatten(mode.position[i]))
        for i in (0, 1)
    )
    assert fit.raw(pair, seed=0).log10_bf[0] == pytest.approx((same - different) / np.log(10), abs=0.1)


def test_intervals_cover_the_truth_with_five_sources():
    theta, sigma, source = (
        np.array([10.9, 16.5, 13, 9.7]),
        np.array([2.6, 3.4, 2.8, 4.4]),
        np.repeat(np.arange(6), 6),
    )
    design = Design.of(source, np.arange(6) == 5)
    model = ScoreNormal(
        design, published.population(design.role == 1, theta, sigma, np.array([0.1, 0.15, 0.05, 0.3]))
    )
    covered, rows = [], np.arange(36)[:, None]
    for seed, scores in enumerate(model.sample(jax.random.key(0), (16,))):
        matrix = np.zeros((36, 36))
        matrix[design.pairs] = scores
        population = Objects(rows[:30], source[:30].astype(str), scores=matrix + matrix.T)
        fit = Population(Precomputed()).fit(population, population)
        summary = diagnose(fit.posterior(Pairs.one(rows[30:], rows[35:]), Sampler(), seed)).summary[:8]
        covered.append(
            (summary["q05"] < np.append(theta, sigma)) & (np.append(theta, sigma) < summary["q95"])
        )
    assert 0.78 < np.mean(covered) < 0.99
