"""What must hold for every model."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kbf_jax
from kbf_jax import InputError
from kbf_jax.methods import MODELS
from tests.synthetic import as_scores, case, changed, features, sources, split, truth

VALUES = ["log10_bf", "log10_bf_calibrated", "log10_bf_raw"]
POPULATION, KNOWN, TRACE = case()


def compare(population=POPULATION, known=KNOWN, trace=TRACE, **options):
    return kbf_jax.compare(population, known, trace, posterior=False, **options)


def values(result):
    return result.table.sort_values(["known", "trace"])[VALUES].to_numpy()


@pytest.mark.parametrize("model", MODELS)
def test_finds_the_true_sources_within_its_bounds(model):
    result = compare(model=model)
    t, same = result.table, truth(result)
    assert list(t.columns[:6]) == ["known", "trace", "model", *VALUES]
    assert (t["log10_bf"][same] > 0.5).all()
    assert (t["log10_bf"][~same] < 0).all()
    assert t["log10_bf"].between(t["log10_lower_bound"], t["log10_upper_bound"]).all()
    assert ((t["log10_bf_low"] <= t["log10_bf"]) & (t["log10_bf"] <= t["log10_bf_high"])).all()
    assert (t["log10_lower_bound"] >= -np.log10(31)).all()


@pytest.mark.parametrize("model", MODELS[1:])
def test_order_names_units_and_other_sets_do_not_matter(model):
    expected = values(result := compare(model=model))
    alone = result.system.compare(KNOWN[3:6], TRACE[4:6], posterior=False)
    np.testing.assert_allclose(values(alone)[0], expected[6], atol=1e-3)

    def disguise(table):
        table = changed(table, features(table) * [1e-9, 1, 1e9, 3])
        return table[["f2x", "source", "f0x", "f3x", "f1x"]]

    renamed = POPULATION.assign(source=POPULATION["source"].map(lambda name: name[::-1]))
    shuffled = (
        renamed.sort_values("source", kind="stable"),
        *(t.sample(frac=1, random_state=1) for t in (KNOWN, TRACE)),
    )
    np.testing.assert_allclose(values(compare(*map(disguise, shuffled), model=model)), expected, atol=1e-3)


def test_the_seed_moves_only_the_raw_factors_error():
    first, second = (compare(model="population", seed=seed).table for seed in (0, 1))
    assert first["log10_bf"].equals(second["log10_bf"])
    error = np.hypot(first["log10_bf_raw_error"], second["log10_bf_raw_error"])
    assert (abs(first["log10_bf_raw"] - second["log10_bf_raw"]) / error).between(1e-6, 5).all()


@pytest.mark.parametrize("model", ["auto", "population"])
def test_a_score_matrix_is_enough_and_its_scale_does_not_matter(model):
    scores, tables = as_scores(lambda x: np.log(cdist(x, x) + 0.2), POPULATION, KNOWN, TRACE)
    result = compare(*tables, scores=scores, model=model)
    assert (np.sign(result.table["log10_bf"]) == np.where(truth(result), 1, -1)).all()
    for other in (1e4 + 50 * scores, -1e-3 * scores):
        np.fill_diagonal(other, np.nan)
        np.testing.assert_allclose(
            values(compare(*tables, scores=other, model=model))[:, :2], values(result)[:, :2], atol=1e-3
        )


def test_a_matcher_that_scores_all_non_mates_alike():
    labels = np.concatenate([t["source"].to_numpy(str) for t in (POPULATION, KNOWN, TRACE)])
    noise = np.random.default_rng(0).normal(size=(len(labels),) * 2)
    scores, tables = as_scores(
        lambda _: noise + noise.T + 5.0 * (labels[:, None] == labels), POPULATION, KNOWN, TRACE
    )
    result = compare(*tables, scores=scores)
    assert (result.table["log10_bf"] * np.where(truth(result), 1, -1) > 1).all()


def test_any_function_is_a_kernel():
    population, known, trace = case(r=10, cases=2)
    result = compare(population, known, trace, kernel=lambda x, y: -np.log(np.abs(x - y).sum()))
    assert (np.sign(result.table["log10_bf_calibrated"]) == np.where(truth(result), 1, -1)).all()


@pytest.mark.parametrize("model", ["common-source", "profile", "mvkd", "score-lr"])
@pytest.mark.parametrize("sizes", [(3, 2), (3, 3)])  # the second is more than the population can supply
def test_common_source_models_do_not_care_which_set_is_which(model, sizes):
    known, trace = split(sources(2, sum(sizes), seed=5, prefix="c"), sizes[0])
    there, back = (
        compare(known=known, trace=trace, model=model),
        compare(known=trace, trace=known, model=model),
    )
    np.testing.assert_allclose(values(there)[[0, 2, 1, 3]], values(back), atol=1e-3)


@pytest.mark.parametrize("model", ["population", "common-source", "profile"])
@pytest.mark.parametrize("sizes", [(1, 1), (1, 3), (2, 1), (3, 2)])
def test_a_further_trace_never_gets_more_support(model, sizes):
    rows = features(sources(1, sum(sizes), seed=3))
    known, trace = rows[: sizes[0]], rows[sizes[0] :]
    trace = trace - trace.mean(0) + known.mean(0)
    steps = np.array([0.1, 0.2, 0.3, 0.5, 0.8, 1.2, 2, 4, 8, 30, 1000])
    moved = trace + steps[:, None, None] * np.array([0.5, -0.5, 0.5, 0.5])
    reported = compare(
        known=known, trace=(moved.reshape(-1, 4), np.repeat(steps, sizes[1])), model=model
    ).table["log10_bf"]
    # Very far out the factor tapers to none, as the trace leaves all that was validated.
    assert np.diff(reported[steps <= 2].fillna(0)).max() < 0.02
    assert reported.iloc[0] > 0.5
    assert reported[steps == 2].item() < -0.5
    assert not (reported[steps > 2] > 0).any()
    assert np.isnan(reported.iloc[-1])


@pytest.mark.parametrize("model", ["auto", pytest.param("population", marks=pytest.mark.slow)])
def test_unequal_sizes_down_to_one_object(model):
    population = sources(30, np.resize([5, 1, 2, 5, 4, 7], 30))
    known, trace = split(sources(3, [2, 3, 9], seed=7, prefix="c"), 1)
    result = compare(population, known, trace, model=model)
    assert (np.sign(result.table["log10_bf"]) == np.where(truth(result), 1, -1)).all()


@pytest.mark.parametrize("r", [4, 7, 20])
def test_a_small_population_gives_modest_values_and_says_so(r):
    result = compare(sources(r, 3))
    assert result.table["log10_bf"].abs().max() <= np.log10(r * (r - 1) / 2 + 1)
    assert any("population is small" in note for note in result.notes)


def test_thousands_of_features_and_few_sources():
    result = compare(*case(r=20, n=3, known=2, p=2000, within=0.7))
    assert (result.table["log10_bf"] * np.where(truth(result), 1, -1) > 0.8).all()


def test_a_single_feature():
    result = compare(*case(p=1, within=0.02))
    assert (result.table["log10_bf"][truth(result)] > 0).all()


def test_shuffled_labels_give_no_evidence():
    population = sources(60, 5)
    population["source"] = np.random.default_rng(0).permutation(population["source"])
    assert compare(population).table["log10_bf"].abs().max() < 0.3


@pytest.mark.parametrize("model", ["auto", "population"])
def test_a_set_that_stands_in_the_population_is_left_out_of_it(model):
    own = POPULATION[POPULATION["source"] == "s3"]
    known = own[:3].assign(source="c0")
    result = compare(known=known, trace=own[3:], model=model)
    expected = compare(POPULATION.drop(own.index), known, own[3:], model=model)
    assert result.log10_bf == pytest.approx(expected.log10_bf, abs=0.5)
    assert "s3" in result.table["notes"][0]


def test_one_repeated_row_is_no_overlap():
    known = changed(KNOWN[:3], np.vstack([features(KNOWN[:2]), features(POPULATION[:1])]))
    assert "Left out" not in compare(known=known).table["notes"].sum()


def test_a_single_case_has_every_model_and_a_posterior():
    result = kbf_jax.compare(POPULATION, KNOWN[:3], TRACE[:2], posterior=True, alternatives=True)
    assert list(result.alternatives["model"]) == list(MODELS[1:])
    assert result.alternatives.query("chosen")["log10_bf"].item() == result.log10_bf
    assert result.log10_bf == compare().table["log10_bf"][0]
    assert list(result.posterior["posterior"]["comparison"]) == ["kk", "kP", "PP", "PP'"]
    assert any("chosen from the population alone" in note for note in result.notes)


def test_new_cases_of_seen_sizes_compile_nothing():
    def run(seed):
        kbf_jax.compare(
            sources(30, 5, seed=seed), *split(sources(1, 5, seed=seed + 50), 3), model="population"
        )

    run(1)
    compiled = []
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: compiled.append(event))
    run(2)
    assert not [event for event in compiled if "jaxpr_to_mlir" in event]


def test_the_library_leaves_precision_alone():
    compare(model="mvkd")
    assert jax.numpy.zeros(1).dtype == np.float32


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population": sources(3, 5)}, "at least 4 sources"),
        ({"population": sources(30, 1)}, "two or more objects"),
        ({"population": sources(30, 3, within=0)}, "identical"),
        ({"population": sources(25_001, 2)}, "limit is 50,000"),
        ({"trace": np.zeros((1001, 4))}, "limit for a source or set"),
        ({"model": "best"}, "Unknown model"),
        ({"kernel": "gauss"}, "Unknown kernel"),
        ({"kernel": {"name": "gaussian", "width": 1}}, "no setting 'width'"),
        ({"kernel": lambda x, y: x[0] - y[0]}, "symmetric"),
        ({"priors": {"theta_sd": -1}}, "theta_sd must be positive"),
        ({"sampler": {"chains": 1}}, "chains"),
        ({"recipe": {"folds": 2}}, "folds must be a whole number of at least 4"),
        ({"recipe": {"fold": 8}}, "no setting 'fold'"),
        ({"system": "system.kbf"}, "either a population or a system"),
        ({"seed": -1}, "seed"),
        ({"device": "tpu"}, "Unknown device"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        compare(**options)
