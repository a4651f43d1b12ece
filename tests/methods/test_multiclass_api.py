"""`classify` and the estimator. Nearly all problems have three classes, so that they share compiled code."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kbf_jax.api.classify import classify
from kbf_jax.api.estimator import KernelBayesClassifier
from kbf_jax.errors import InputError
from kbf_jax.inference.diagnostics import diagnose
from kbf_jax.methods.multiclass.laplace import log_predictive

NAMES = np.array(["c", "a", "b"])


def sample(seed=0, separation=1.0, sizes=(6, 10, 8), sets=6):
    """Controls, trace sets of three, and each set's class."""
    rng = np.random.default_rng(seed)
    centres = separation * rng.normal(size=(3, 8))
    label, truth = np.repeat([0, 1, 2], sizes), np.arange(sets) % 3
    known, trace = (centres[x] + rng.normal(size=(len(x), 8)) for x in (label, np.repeat(truth, 3)))
    return (known, NAMES[label]), (trace, np.repeat(np.arange(sets), 3)), truth


def quick(known, trace, **options):
    return classify(known, trace, **{"kernel": "rbf", "posterior": False} | options)


@pytest.mark.parametrize("model", ["auto", "multiclass"])
def test_sets_go_to_their_class_and_priors_enter_by_bayes_rule(model):
    known, trace, truth = sample(separation=1.5)
    equal = quick(known, trace, model=model)
    weighted = quick(known, trace, model=model, class_priors={"a": 8, "b": 2, "c": 0})
    assert list(equal.table.columns[:3]) == ["trace", "source", "probability"]
    assert list(equal.predicted) == list(NAMES[truth])
    np.testing.assert_allclose(weighted.probabilities.sum(axis=1), 1)
    odds = weighted.probabilities["a"] / weighted.probabilities["b"]
    np.testing.assert_allclose(odds, 4 * 10 ** equal.log10_bf("a", "b"))
    np.testing.assert_allclose(weighted.log10_bf("c", "a"), -equal.log10_bf("a", "c"))


def test_posterior_names_every_block_and_finds_the_block_means():
    known, trace, _ = sample()
    tree = classify(known, trace, kernel="distance").posterior
    theta = tree["posterior"]["theta"]
    assert list(theta["comparison"]) == ["a | a", "a | b", "a | c", "b | b", "b | c", "c | c"]
    assert not diagnose(tree).problems
    block = cdist(known[0][known[1] == "a"], known[0][known[1] == "c"])
    assert float(theta.sel(comparison="a | c").mean()) == pytest.approx(block.mean(), rel=0.01)
    assert float(tree["posterior"]["sigma"].sel(comparison="a | c").mean()) == pytest.approx(
        block.std(), rel=0.3
    )


def test_a_result_ignores_order_names_and_other_sets():
    (values, labels), (trace, sets), _ = sample(separation=0.4)
    whole = quick((values, labels), (trace, sets), kernel=None).probabilities
    order = np.random.default_rng(1).permutation(len(values))
    alone = quick((values[order], np.char.upper(labels[order])), trace[sets == 4][::-1], kernel=None)
    np.testing.assert_allclose(alone.probabilities[["C", "A", "B"]].iloc[0], whole.loc["4"], rtol=1e-8)


def test_precomputed_scores_match_their_kernel_at_any_scale():
    (values, labels), (trace, sets), _ = sample(separation=0.4)
    everything, n = np.vstack([values, trace]), len(values)
    scores = 7 - 1e-3 * cdist(everything, everything)
    given = quick((np.arange(n), labels), (n + np.arange(len(trace)), sets), kernel=None, scores=scores).table
    direct = quick((values, labels), (trace, sets), kernel="distance").table
    np.testing.assert_allclose(given["log10_likelihood_raw"], direct["log10_likelihood_raw"], rtol=1e-6)
    assert not given["unlike_every_class"].any()
    np.testing.assert_allclose(given["probability"], direct["probability"], atol=0.1)


def test_probabilities_are_calibrated_on_overlapping_classes():
    confidence, correct = [], []
    for seed in range(12):
        known, trace, truth = sample(seed, separation=0.45, sizes=(10, 10, 10), sets=45)
        p = quick(known, trace).probabilities.to_numpy()
        confidence.append(p.max(1))
        correct.append(p.argmax(1) == truth)
    assert 0.6 < np.mean(correct) < 0.95
    assert -0.15 < np.mean(confidence) - np.mean(correct) < 0.03


def test_meaningless_labels_give_nearly_the_prior_and_a_note():
    results = [quick(*sample(seed, separation=0, sizes=(10, 10, 10))[:2]) for seed in range(8)]
    assert np.mean([r.probabilities.max(axis=1) for r in results]) < 0.43
    assert sum("told apart" in " ".join(r.notes) for r in results) >= 7


def about(centres, size, rng):
    values = centres.repeat(size, 0)
    return values + rng.normal(size=values.shape), np.arange(len(centres)).repeat(size)


def as_scores(known, trace):
    """The arguments for the same objects as a matrix of distances."""
    values, n = np.vstack([known[0], trace[0]]), len(known[0])
    sets = (np.arange(n), known[1]), (n + np.arange(len(trace[0])), trace[1])
    return *sets, cdist(values, values)


def top_probabilities(centres, traces, matrix):
    """Of traces from the first class, over 25 draws of five controls a class."""
    top = []
    for rng in map(np.random.default_rng, range(25)):
        means = centres(rng)
        known, trace = about(means, 5, rng), about(means[[0] * traces], 3, rng)
        known, trace, scores = as_scores(known, trace) if matrix else (known, trace, None)
        result = quick(known, trace, kernel=None, scores=scores)
        top.append(result.probabilities.max(axis=1))
    return np.concatenate(top), result.notes


@pytest.mark.parametrize("matrix", [False, True])
def test_two_identical_classes_among_ten_share_their_traces(matrix):
    top, notes = top_probabilities(lambda rng: 3 * rng.normal(size=(9, 10))[[0, *range(9)]], 20, matrix)
    assert np.mean(top > 0.9) <= 0.02
    assert 0.45 < top.mean() < 0.6
    assert notes == [
        "The controls do not tell these classes apart, so they share their probability: 0 and 1."
    ]


@pytest.mark.parametrize(("features", "matrix"), [(5, False), (100, False), (10, True)])
def test_two_small_classes_of_noise_stay_near_one_half(features, matrix):
    top, _ = top_probabilities(lambda _: np.zeros((2, features)), 20, matrix)
    assert np.mean(top > 0.9) < 0.04
    assert np.median(top) < 0.62


def test_classes_that_differ_only_in_spread_are_told_apart():
    rng = np.random.default_rng(0)
    (values, labels), (trace, sets) = about(np.zeros((2, 8)), 10, rng), about(np.zeros((40, 8)), 3, rng)
    known, trace = (values * 3 ** labels[:, None], labels), (trace * 3 ** (sets[:, None] % 2), sets)
    assert np.mean(quick(known, trace, kernel=None).predicted.astype(int) == np.arange(40) % 2) > 0.9


def test_a_trace_that_a_matcher_scores_0_with_every_control_is_flagged():
    rng, label = np.random.default_rng(0), np.append(np.arange(12).repeat(6), [0, 0, 12, 12])
    scores = np.triu((label[:, None] == label) * rng.uniform(200, 400, (76, 76)), 1)
    known, trace = (np.arange(72), label[:72]), (np.arange(72, 76), label[72:])
    result = quick(known, trace, kernel=None, scores=scores + scores.T)
    assert result.predicted["0"] == "0"
    assert list(result.table["unlike_every_class"][::12]) == [False, True]


def test_too_many_classes_are_refused():
    known = about(np.zeros((2001, 2)), 3, np.random.default_rng(0))
    with pytest.raises(InputError, match="2,001 classes, and the limit is 2,000"):
        classify(known, known[0][:1])


def test_copies_of_controls_add_no_confidence():
    (values, labels), trace, _ = sample(separation=0.3)
    twice = quick((np.vstack([values, values + 1e-9]), np.tile(labels, 2)), trace)
    np.testing.assert_allclose(twice.probabilities, quick((values, labels), trace).probabilities, rtol=1e-5)
    assert "copies" in twice.notes[0]


def test_a_trace_unlike_every_class_is_flagged():
    known, (trace, sets), _ = sample(separation=5)
    trace[sets == 2] += 4
    result = quick(known, (trace, sets))
    flagged = result.table[result.table["unlike_every_class"]]
    assert set(flagged["trace"]) == {"2"}
    assert flagged["notes"].str.contains("Unlike every class").all()
    assert result.table["log10_bf_to_best"].min() == pytest.approx(-result.log10_bound)


def test_a_feature_that_every_control_lacks_makes_a_trace_novel():
    (values, labels), (trace, sets), _ = sample(separation=5)
    known = np.column_stack([values, np.zeros(len(values))]), labels
    table = quick(known, (np.column_stack([trace, sets == 2]), sets), kernel=None).table
    assert set(table["trace"][table["unlike_every_class"]]) == {"2"}


def test_the_default_kernel_sees_past_a_feature_in_large_units():
    (values, labels), (trace, sets), truth = sample(separation=3)
    rng = np.random.default_rng(2)
    values[:, 0], trace[:, 0] = (1e4 * rng.normal(size=len(x)) for x in (values, trace))
    assert list(quick((values, labels), (trace, sets), kernel=None).predicted) == list(NAMES[truth])


def test_new_data_of_seen_sizes_compiles_nothing():
    quick(*sample(0)[:2], model="multiclass")
    compiled = log_predictive._cache_size()
    quick(*sample(1, sizes=(9, 7, 8), sets=20)[:2], model="multiclass")
    assert log_predictive._cache_size() == compiled


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((9, 0, 0), {}, "at least 2 classes"),
        ((5, 2, 5), {}, "at least 3 control objects.*'a' has 2"),
        ((5, 5, 5), {"class_priors": {"a": 1, "b": 1}}, "'c' has none"),
        ((5, 5, 5), {"class_priors": [1, 1]}, "3 classes, but 2"),
        ((5, 5, 5), {"class_priors": [1, -1, 1]}, "not negative"),
        ((5, 5, 5), {"model": "mvkd"}, "auto or multiclass"),
        ((5, 5, 10_000), {}, "10,010 controls, and the limit is 10,000"),
    ],
)
def test_unusable_input_says_what_is_needed(sizes, options, message):
    with pytest.raises(InputError, match=message):
        quick(*sample(sizes=sizes)[:2], **options)


def test_estimator_agrees_with_classify_and_survives_pickling():
    known, (trace, sets), truth = sample(separation=1.5)
    estimator = pickle.loads(pickle.dumps(KernelBayesClassifier("rbf", class_priors=[1, 2, 3]).fit(*known)))
    expected = quick(known, (trace, sets), class_priors={"a": 1, "b": 2, "c": 3}).probabilities[
        ["a", "b", "c"]
    ]
    np.testing.assert_allclose(estimator.predict_proba_sets(trace, sets), expected, rtol=1e-8)
    assert list(estimator.predict_sets(trace, sets)) == list(NAMES[truth])


def test_estimator_works_in_a_pipeline():
    (values, labels), (trace, sets), truth = sample(separation=2, sizes=(10, 10, 10))
    pipeline = make_pipeline(StandardScaler(), KernelBayesClassifier("rbf"))
    assert cross_val_score(pipeline, values, labels, cv=3).mean() > 0.9
    predicted = clone(pipeline).fit(values, labels).predict(trace, sets=sets)
    assert list(predicted) == list(np.repeat(NAMES[truth], 3))


def test_paint_cans_are_told_apart_without_false_certainty(real_data):
    known, trace = (pd.read_csv(real_data / "paint-ftir" / f"{role}.csv.gz") for role in ("known", "trace"))
    cans = list(known["source"].unique()[:12])
    result = classify(known[known["source"].isin(cans)], trace)
    flagged = result.table.groupby("trace")["unlike_every_class"].first()
    assert list(result.predicted[cans]) == cans
    assert 0.9 < result.table["probability"].max() < 0.99
    assert flagged[cans].mean() < 0.1
    assert flagged.drop(cans).mean() > 0.8
    assert result.posterior is None
    assert any("not sampled" in note for note in result.notes)


def test_a_glass_from_none_of_ten_classes_is_seldom_given_to_one(real_data):
    known, trace = (pd.read_csv(real_data / "glass-nfi" / f"{role}.csv") for role in ("known", "trace"))
    windows = known["source"].unique()[:10]
    table = classify(known[known["source"].isin(windows)], trace, posterior=False).table
    by_trace = table.groupby("trace")[["probability", "unlike_every_class"]].max()
    named = (by_trace["probability"] > 0.9) & ~by_trace["unlike_every_class"]
    assert named.drop(windows).mean() <= 0.05
    assert by_trace["unlike_every_class"][windows].sum() <= 1
