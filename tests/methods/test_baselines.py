import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

import kbf_jax
from kbf_jax.methods.score_lr import FORMS, log_density_ratio
from kbf_jax.methods.univariate import common_source_log10_lr, specific_source_log10_lr
from tests.synthetic import case, changed, sources


def test_the_common_source_ratio_is_that_of_two_bivariate_normals():
    joint, apart = (multivariate_normal([1, 1], [[4.3, c], [c, 4.1]]).logpdf([2.0, 2.5]) for c in (4, 0))
    value = common_source_log10_lr(2.0, 2.5, mean=1, var_between=4, var_first=0.3, var_second=0.1)
    assert value == pytest.approx((joint - apart) / np.log(10))


def test_the_two_ratios_meet_when_the_control_has_no_variance():
    specific = specific_source_log10_lr(2.5, source_mean=2.0, mean=1, var_between=4, var_trace=0.1)
    assert specific == pytest.approx(np.log10(norm.pdf(2.5, 2, 0.1**0.5) / norm.pdf(2.5, 1, 4.1**0.5)))
    assert common_source_log10_lr(
        2.0, 2.5, mean=1, var_between=4, var_first=0, var_second=0.1
    ) == pytest.approx(specific)


@pytest.mark.parametrize("model", ["profile", "mvkd"])
def test_calibrated_values_come_near_the_exact_ratio(model):
    population = sources(400, 2, p=1, within=0.3)
    first, second = np.array([-0.8, 0, 0.3, 1]), np.array([-0.5, 0.1, 0.8])
    known, trace = (changed(sources(len(x), 1, p=1), x) for x in (first, second))
    exact = common_source_log10_lr(
        first[:, None], second, mean=0, var_between=1, var_first=0.09, var_second=0.09
    ).ravel()
    ours = kbf_jax.compare(population, known, trace, model=model).table["log10_bf_calibrated"]
    np.testing.assert_allclose(ours[exact > -1], exact[exact > -1], atol=0.25)


def test_the_density_ratio_of_two_normal_samples():
    rng, at = np.random.default_rng(0), np.linspace(-0.5, 1.5, 5)
    np.testing.assert_allclose(
        log_density_ratio(at, rng.normal(1, 1, 20_000), rng.normal(0, 1, 20_000)), at - 0.5, atol=0.1
    )


@pytest.mark.parametrize("form", FORMS)
def test_each_score_based_form_points_the_right_way(form):
    population, known, trace = case(n=10, known=5, cases=2)
    same, different = (
        kbf_jax.score_lr(population, known[:5], t, form=form).log10_lr for t in (trace[:5], trace[5:])
    )
    assert same > 0 > different


def test_an_anchor_needs_replicates():
    population, known, trace = case(cases=1)
    with pytest.raises(kbf_jax.InputError, match="at least 3 trace objects"):
        kbf_jax.score_lr(population, known, trace, form="trace-anchored")
