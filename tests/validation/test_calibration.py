from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from kbf_jax.recipe import Recipe
from kbf_jax.validation.bounds import elub
from kbf_jax.validation.calibration import calibrate
from kbf_jax.validation.folds import Folds
from kbf_jax.validation.logistic import fit_logistic, smoothed_targets
from kbf_jax.validation.metrics import balanced, metrics
from kbf_jax.validation.pseudo_cases import PseudoCases, Splits, Truth
from kbf_jax.validation.trials import run_trials

REFERENCE = pd.read_csv(Path(__file__).parents[1] / "reference/metrics.csv")
LOG10_LR, SAME = REFERENCE["log10_lr"].to_numpy(), REFERENCE["same_source"].to_numpy(bool)


def test_metrics_and_bounds_match_lir_and_llreval():
    figures = metrics(LOG10_LR, SAME)
    np.testing.assert_allclose(
        figures[:3], [0.32934303206341, 0.25576576055828, 0.07570093455765], atol=1e-10
    )
    assert figures.misleading_same == pytest.approx((LOG10_LR[SAME] < 0).mean())
    assert figures.misleading_different == pytest.approx((LOG10_LR[~SAME] > 0).mean())
    assert elub(LOG10_LR, SAME) == (-1.02, 1.87)


def test_a_weight_is_a_repetition():
    weights = np.random.default_rng(0).integers(0, 4, len(SAME))
    repeated = np.repeat(LOG10_LR, weights), np.repeat(SAME, weights)
    np.testing.assert_allclose(metrics(LOG10_LR, SAME, weights), metrics(*repeated))
    assert elub(LOG10_LR, SAME, weights) == elub(*repeated)


def test_perfect_separation_supports_no_more_than_the_number_of_cases():
    same = np.arange(110) < 10
    lower, upper = elub(np.where(same, 50.0, -50.0), same)
    assert -np.log10(11) <= lower < -0.9
    assert 1.9 < upper <= np.log10(101)
    assert elub(np.zeros(110), same) == (0, 0)


def test_the_map_recovers_a_true_likelihood_ratio():
    same = np.arange(60_000) < 20_000
    x = np.random.default_rng(0).normal(2.0 * same)  # the log ratio is 2x - 2
    (slope,), intercept = fit_logistic(x[:, None], same, np.ones(len(x)), 0.1)
    np.testing.assert_allclose([slope, intercept], [2, -2], atol=0.05)


def test_the_slope_is_finite_and_never_negative():
    same, ones = np.arange(40) < 20, np.ones(40)
    assert 0 < fit_logistic(1.0 * same[:, None], same, ones, 0.1)[0] < 20
    slope, intercept = fit_logistic(-1.0 * same[:, None], same, ones, 0.1)
    assert slope == 0
    assert intercept == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_weights_are_the_constrained_optimum(seed):
    rng, same = np.random.default_rng(seed), np.arange(300) < 80
    x, weights = rng.normal(same[:, None] * np.array([2, 1, 0, -1.0])), rng.uniform(0.5, 2, 300)

    def loss(p):
        z = x @ p[:4] + p[4]
        return (
            balanced(same, weights)
            @ (np.logaddexp(0, z) - smoothed_targets(same, (weights @ same) * (weights @ ~same), 0.1) * z)
            + 0.02 * 4 * p[:4].var()
        )

    expected = minimize(loss, np.zeros(5), bounds=[(0, None)] * 4 + [(None, None)], tol=1e-13).x
    np.testing.assert_allclose(
        np.append(*fit_logistic(x, same, weights, 0.1, pull=0.02)), expected, atol=1e-4
    )


def test_each_source_and_each_pair_counts_once():
    cases = Truth(np.array([0, 0, 1, 0, 1, 2]), np.array([0, 0, 1, 1, 0, 0]))
    np.testing.assert_allclose(cases.weights(), [0.5, 0.5, 1, 0.5, 0.5, 1])


FOLDS = Folds(8, np.arange(48) % 8)


def trials(members=6):
    """Every pair of 48 sources, with weak evidence."""
    splits, rng = Splits(np.arange(48), np.zeros((48, 1)), np.zeros((48, 1))), np.random.default_rng(0)
    cases = PseudoCases(splits, *np.triu_indices(48))
    evidence = rng.normal(cases.truth.same[:, None] * 1.0, size=(len(cases.known), members))
    return run_trials(cases.truth, FOLDS, FOLDS.couples, lambda _, chosen: evidence[chosen])


def test_the_weights_that_judge_a_couple_of_folds_have_seen_no_case_of_its_sources():
    before = trials()
    within = FOLDS.within(FOLDS.couples[5])
    touched = within[before.truth.first] | within[before.truth.second]
    after = before._replace(evidence=np.where(touched[:, None], -3 * before.evidence, before.evidence))
    fitted = [calibrate(each, FOLDS, FOLDS.couples, Recipe()) for each in (before, after)]
    own = before.couple == 5
    np.testing.assert_allclose(*(each.sums(before)[own] for each in fitted), atol=1e-4)
    assert not np.allclose(*(each.sums(before)[~own] for each in fitted), atol=0.01)


def test_the_bounds_come_from_held_out_sums():
    every = trials(members=40)
    fitted = calibrate(every, FOLDS, FOLDS.couples, Recipe(pull_to_equal_weights=0))
    final = fitted.calibration.map
    assert final[2:] == elub(final(fitted.sums(every)), every.truth.same, every.weights)
    assert final[2:] != elub(fitted.calibration(every.evidence), every.truth.same, every.weights)


def test_thinning_keeps_the_weight_the_bounds_and_the_cost():
    every = trials(members=1)
    thinned = every.thinned(200)
    assert len(thinned.weights) < len(every.weights) / 2
    assert every.weights.sum() == pytest.approx(48 * 49 / 2) == pytest.approx(thinned.weights.sum())
    figures = [metrics(t.evidence[:, 0] - 0.5, t.truth.same, t.weights).cllr for t in (every, thinned)]
    assert figures[0] == pytest.approx(figures[1], rel=0.01)
    assert elub(*(every.evidence[:, 0] - 0.5, every.truth.same, every.weights)) == pytest.approx(
        elub(thinned.evidence[:, 0] - 0.5, thinned.truth.same, thinned.weights), abs=0.02
    )
