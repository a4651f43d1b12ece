import arviz
import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.infer.util import log_density
from scipy import stats

import kbf_jax
from kbf_jax import Priors
from kbf_jax.cli import main
from kbf_jax.core.design import Design
from kbf_jax.core.statistics import statistics
from kbf_jax.inference.prior_scales import NewSource, PriorScales
from kbf_jax.kernels import LogDistance
from kbf_jax.methods.score_model import ScoreData
from kbf_jax.methods.specific_source import SpecificSource, specific_source_model
from kbf_jax.objects import Objects
from kbf_jax.report.wording import propositions
from kbf_jax.validation.interface import Pairs
from models import dense
from tests.synthetic import as_scores, case, sources, split

POPULATION, KNOWN, TRACE = case(cases=3)


def test_the_numpyro_model_is_the_dense_model_with_the_documented_priors(float64):
    source, p = np.array([0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3]), Priors(0.2, 3.0, 2.0, 0.5, 1.2, 0.7, 4.0)
    design, scores = Design.of(source, [1, 0, 0, 0]), np.random.default_rng(0).normal(size=55)
    new_source = NewSource(np.array([0.4, -0.1]), np.linspace(-1, 1, 5), np.linspace(0.5, 1.5, 5))
    scales = PriorScales(1.0, 2.0, np.array([0.3, 0.9]), new_source)
    data = ScoreData(statistics(scores, design), design.role == 1, p, scales)
    spread, ratio = np.array([0.7, 1.1]), np.array([1.4, 0.8, 3.0, 0.5, 1.7])
    a, b, own_d, other_d, g, e, coupling, within_share = 0.05, 0.1, 0.02, 0.08, 0.3, 0.2, -0.6, 0.25
    sites = {
        "shares": np.array([2 * b, g, 2 * (a + own_d), 2 * other_d, e]),
        "carried_split": own_d / (a + own_d),
        "location": np.array([0.3, 0.1]),
        "error_variance": spread**2 * [1, e],
        "putative_ratio": ratio,
        "coupling": coupling,
        "within_share": within_share,
    }

    def at(offset):
        joint, trace = log_density(specific_source_model, (data,), {}, sites | {"putative_offset": offset})
        return trace["theta"]["value"][:2], (joint, trace["theta"]["value"], trace["sigma"]["value"])

    jacobian, (ours, theta, sigma) = jax.jit(jax.jacfwd(at, has_aux=True))(np.array([0.5, -0.2]))

    kappa = coupling * np.sqrt((2 * a + e) / (b + 2 * own_d))
    w = (2 * a + e + kappa**2 * (b + 2 * own_d)) * within_share / (1 - within_share)
    structure, variance = dense.specific_source(source, kappa), np.array([a, b, own_d, other_d, g, w, e])
    of_random_sources = dense.scales_for(structure, np.append([1, 1], spread), variance)[2:]
    kk_residual, kk_objects, kp_residual, kp_objects, kp_means = np.sqrt(ratio)
    scale = np.append(of_random_sources * [kk_objects, kp_means], of_random_sources)
    structure = dense.stretched(
        structure,
        source,
        [kk_residual / kk_objects, kp_residual / kp_means, 1, 1],
        [1, kp_objects / kp_means, 1, 1],
    )
    expected = (
        dense.score_distribution(structure, theta, scale, variance).log_prob(scores)
        + stats.dirichlet.logpdf(sites["shares"], [1.2, 1.2, 1.2, 0.3, 0.3])
        + stats.norm.logpdf(theta, [0.3 + 0.4 * 0.7, 0.1 - 0.1 * 1.1, 1.4, 1.4], [0.49, 0.77, 6, 6]).sum()
        + np.linalg.slogdet(jacobian)[1]
        + stats.invgamma.logpdf(spread**2, 2, scale=0.5 * scales.variance).sum()
        - np.log(e)
        + stats.lognorm.logpdf(
            ratio, new_source.log_ratio_deviation, scale=np.exp(new_source.log_ratio_mean)
        ).sum()
        + stats.norm.logpdf(coupling)
        + stats.beta.logpdf([within_share, sites["carried_split"]], 1.2, 1.2).sum()
    )
    np.testing.assert_allclose(sigma[2:], spread)
    assert ours == pytest.approx(float(expected))


@pytest.fixture(scope="module")
def result():
    known = KNOWN.drop(KNOWN.index[-1])  # so that the sets differ in size
    return kbf_jax.compare(POPULATION, known, TRACE, kernel=LogDistance(), posterior=True)


def test_the_posterior_describes_the_scores_of_every_known_set(result):
    posterior, scores = result.posterior["posterior"], result.second_opinions.scores
    assert posterior.attrs["model"] == "specific-source"
    assert posterior["known"].values.tolist() == list(KNOWN["source"].unique())
    spreads = posterior["sigma"].sel(comparison=["PP", "PP'"]).mean(["chain", "draw"])
    np.testing.assert_allclose(spreads, [[scores.within.std(), scores.between.std()]] * 3, rtol=0.15)

    population, known = (result.data.tables[role] for role in ("population", "known"))
    scorer = LogDistance().fitted(population)
    across = [
        scorer.matrix(scorer.prepare(known.values[own]), scorer.prepare(population.values))
        for own in known.rows
    ]
    theta = posterior["theta"].sel(comparison="kP").mean(["chain", "draw"])
    np.testing.assert_allclose(theta, [each.mean() for each in across], atol=0.05)
    assert not kbf_jax.diagnose(result.posterior).problems


@pytest.fixture(scope="module")
def tied():
    return kbf_jax.compare(POPULATION, KNOWN[:3], TRACE[:2], model="population", kernel=LogDistance())


def test_the_checks_of_fit_tell_it_from_the_population_model(result, tied):
    of_random_sources = (slice(None), slice(None), ["PP", "PP'"])
    assert not kbf_jax.diagnose(result.posterior).fit.loc[of_random_sources, "misfit"].any()
    assert kbf_jax.diagnose(tied.posterior).fit.loc[("block means", "PP"), "misfit"]
    behind = result.score_models.set_index("model")["log10_behind_best"]
    assert behind["population"] > 100 + behind["specific-source"]


def test_they_are_saved_for_arviz_and_drawn(result, tmp_path):
    folder = kbf_jax.save(result, tmp_path / "case")
    opened = arviz.from_netcdf(folder / "posterior.nc")
    assert opened["posterior_predictive"]["mean_square"].dims == ("chain", "draw", "known", "stratum", "type")
    assert opened["observed_data"]["mean_square"].shape == (3, 3, 4)
    assert len(pd.read_csv(folder / "score_models.csv")) == 3
    assert main(["diagnose", str(folder)]) == 0
    assert (folder / "diagnostics/fit.png").is_file()


def test_the_installed_arviz_takes_the_posterior_as_it_is(result, tmp_path):
    every, name = result.posterior, KNOWN["source"].iloc[0]
    one = every.sel(known=name)
    assert every.isel(known=0)["posterior"]["theta"].equals(one["posterior"]["theta"])
    assert len(arviz.summary(every, var_names=["sigma"])) == 3 * 4
    assert arviz.plot_trace(one, var_names=["kappa"]) is not None
    saved = arviz.from_netcdf(kbf_jax.save(result, tmp_path / "case") / "posterior.nc").sel(known=name)
    for posterior in (one, saved):
        assert arviz.loo(posterior, pointwise=True).pareto_k.sizes == {"source": 30}
        # Thousands of scores decide θ between sources, and no prior does.
        by_prior, by_scores = (
            power_scaling(posterior, component)["theta"].sel(comparison="PP'")
            for component in ("prior", "likelihood")
        )
        assert by_prior < 0.05 < by_scores


def power_scaling(posterior, component):
    if arviz.__version__.startswith("0."):
        return arviz.psens(posterior, component=component)
    return arviz.psense(posterior, group=component)


def test_loo_prefers_it_to_the_population_model_on_the_same_scores(result, tied):
    ours, theirs = result.posterior.isel(known=0), tied.posterior
    assert ours["log_likelihood"]["source"].equals(
        theirs["log_likelihood"]["source"].assign_coords(known="c0")
    )
    assert arviz.compare({"ours": ours, "theirs": theirs}).index[0] == "ours"


def test_the_prior_predicts_scores_like_those_observed(result):
    posterior, scores = result.posterior.isel(known=0), result.second_opinions.scores
    spread = np.concatenate([scores.within, scores.between]).std()
    low, high = np.quantile(posterior["prior"]["sigma"], [0.01, 0.99])
    assert spread / 100 < low < high < 20 * spread
    observed = posterior["observed_data"]["mean_square"]
    below = (posterior["prior_predictive"]["mean_square"] < observed).mean(["chain", "draw"])
    assert (abs(below.to_numpy()[observed.notnull()] - 0.5) < 0.49).all()


def test_sources_of_uneven_noise_fit_but_a_set_with_a_foreign_object_does_not(float64):
    rng, noise = np.random.default_rng(0), np.exp(np.random.default_rng(1).normal(-2, 0.5, size=(42, 1, 1)))
    values = rng.normal(size=(42, 1, 4)) + noise * rng.normal(size=(42, 5, 4))
    population = Objects(np.concatenate(values[:30]), np.repeat(np.arange(30), 5).astype(str))
    fit = SpecificSource(LogDistance()).fit(population, population)
    faulty = [np.vstack([values[i, :4], values[i + 1, :1]]) for i in range(30, 34)]
    pairs = [Pairs.one(known, known[:1]) for known in [*values[30:], *faulty]]
    checks = kbf_jax.diagnose(fit.posteriors(pairs, [f"{i:02}" for i in range(16)], kbf_jax.Sampler(), 0)).fit
    flagged = checks["misfit"].groupby("known").any()
    assert flagged[:12].sum() <= 1
    assert flagged[12:].all()


def test_a_gap_in_the_trace_does_not_reach_the_known_sets_posterior(result):
    known, trace = KNOWN[:3], TRACE[2:4]
    whole, with_a_gap = (
        result.system.compare(known, each).second_opinions.scores.known
        for each in (trace, trace.assign(f0x=[np.nan, 9]))
    )
    np.testing.assert_allclose(with_a_gap, whole)


def test_its_statement_asks_about_the_specific_source():
    assert propositions("specific-source") == propositions("population") != propositions("profile")


def test_too_many_draws_are_refused_before_any_is_made(result):
    many = result.system.compare(KNOWN, TRACE, sampler={"draws": 1_000_000})
    with pytest.raises(kbf_jax.InputError, match="the limit is 10,000,000"):
        _ = many.posterior


@pytest.mark.parametrize("model", ["auto", "population"])
def test_a_matcher_that_scores_every_non_mate_0_has_a_posterior(model):
    known, trace = split(sources(1, 5, seed=3, prefix="c"), 3)
    tables = sources(60, 3), known, trace
    labels = pd.concat(tables)["source"].to_numpy()

    def matcher(x):
        return np.where(labels[:, None] == labels, 100 - 10 * np.linalg.norm(x[:, None] - x, axis=2), 0)

    scores, named = as_scores(matcher, *tables)
    result = kbf_jax.compare(*named, scores=scores, model=model)
    theta = result.posterior["posterior"]["theta"].mean(["chain", "draw"])
    assert theta[-1] == pytest.approx(0, abs=0.01)
    assert theta[-2] == pytest.approx(result.second_opinions.scores.within.mean(), rel=0.05)
    assert result.log10_bf > 0.5
