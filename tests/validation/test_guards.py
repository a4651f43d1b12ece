"""Cases unlike the validation must get no support for a common source, whatever the model."""

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.api.demo import simulate_paint
from tests.synthetic import as_scores, case, changed, features, sources, split, truth

POPULATION, KNOWN, TRACE = case(r=60, cases=12, p=6)
each_model = pytest.mark.parametrize("model", ["profile", "mvkd", "score-lr", "population", "common-source"])


def compare(population=POPULATION, known=KNOWN, trace=TRACE, **options):
    return kbf_jax.compare(population, known, trace, posterior=False, **options)


@each_model
@pytest.mark.parametrize("shift", [5, 1000])
def test_a_shared_shift_far_from_the_population(model, shift):
    table = compare(
        known=changed(KNOWN, features(KNOWN) + shift),
        trace=changed(TRACE, features(TRACE) + shift),
        model=model,
    ).table
    assert table["log10_bf"].max() <= 0
    assert table["notes"].str.contains("further from the population").all()


@pytest.mark.parametrize("shift", [1.5, 2, 3])
def test_a_shared_shift_of_a_few_deviations_misleads_no_more_than_none(shift):
    population, known, trace = case(r=60, cases=25, p=6, within=0.6)
    clean = compare(population, known, trace)
    moved = compare(
        population, changed(known, features(known) + shift), changed(trace, features(trace) + shift)
    )
    before, after = (result.table["log10_bf"][~truth(result)] for result in (clean, moved))
    assert (after > 0).mean() <= (before > 0).mean() + 0.03
    assert (after >= 1).mean() <= 0.02


@each_model
@pytest.mark.parametrize("height", [0.05, 0.2])
def test_a_new_peak_in_the_trace(model, height):
    table = simulate_paint(68)
    population, (known, trace) = table[:420], split(table[420:], 4)
    x = features(trace)
    centres = np.repeat(np.linspace(20, 220, 8), 3)[:, None]
    peak = height * np.ptp(x, axis=1, keepdims=True) * np.exp(-(((np.arange(241) - centres) / 2) ** 2) / 2)
    clean, spiked = (compare(population, known, t, model=model) for t in (trace, changed(trace, x + peak)))
    assert (clean.table["log10_bf"][truth(clean)] > 0).sum() >= 7
    assert spiked.table["log10_bf"].max() <= 0


@each_model
@pytest.mark.parametrize("noise", [0, 0.003])
def test_copies_count_as_one_object(model, noise):
    single = KNOWN.groupby("source", sort=False).head(1)
    copies = single.loc[single.index.repeat(3)].reset_index(drop=True)
    copies = changed(copies, features(copies) + np.random.default_rng(0).normal(0, noise, (36, 6)))
    result, expected = compare(known=copies, model=model), compare(known=single, model=model)
    np.testing.assert_allclose(
        result.table["log10_bf"], expected.table["log10_bf"], atol=0.15 if noise else 1e-6
    )
    assert result.table["notes"].str.contains("counted as 1").all()


def test_a_set_entered_twice_gains_nothing():
    twice = KNOWN.loc[KNOWN.index.repeat(2)]
    np.testing.assert_allclose(
        compare(known=twice).table["log10_bf_calibrated"], compare().table["log10_bf_calibrated"]
    )


@each_model
def test_a_feature_that_is_constant_in_the_population_is_dropped(model):
    result = compare(
        POPULATION.assign(lead=0.1), KNOWN.assign(lead=0.101), TRACE.assign(lead=0.101), model=model
    )
    np.testing.assert_allclose(result.table["log10_bf"], compare(model=model).table["log10_bf"], atol=1e-6)
    assert any("constant in the population: lead" in note for note in result.notes)


def test_a_nearly_constant_feature_swamps_nothing():
    lead = 0.1 + np.random.default_rng(0).normal(0, 1e-8, len(POPULATION))
    result = compare(POPULATION.assign(lead=lead), KNOWN.assign(lead=0.101), TRACE.assign(lead=0.101))
    assert result.table["log10_bf"][~truth(result)].max() <= 0


def test_sets_that_mix_many_sources_get_no_support():
    rows = features(sources(400, 1, p=6, seed=4))
    known, trace = ((x, np.repeat(np.arange(10), 20)) for x in np.split(rows, 2))
    assert compare(known=known, trace=trace).table["log10_bf"].max() <= 0


def test_another_material_gets_no_support():
    other = features(simulate_paint(1, seed=5))
    paint = simulate_paint(60)
    other = (other - other.mean()) * features(paint).std() / other.std() + features(paint).mean()
    table = compare(paint, other[:4], other[4:]).table
    assert table["log10_bf"].item() <= 0
    assert "further from the population" in table["notes"].item()


def test_chance_matches_in_coarse_data_stay_in_the_population():
    population = sources(60, 3, p=1, within=0.3)
    population["f0x"] = (2 * population["f0x"]).round()
    table = compare(population, np.array([[0.0], [1], [0]]), np.array([[1.0], [0]])).table
    assert "Left out" not in table["notes"].item()
    assert 0 < table["log10_bf"].item() < 0.8


@pytest.mark.parametrize("suffix", ["", " again"], ids=["rows", "sources"])
def test_a_population_entered_twice_counts_once(suffix):
    result = compare(pd.concat([POPULATION, POPULATION.assign(source=POPULATION["source"] + suffix)]))
    np.testing.assert_allclose(result.table["log10_bf"], compare().table["log10_bf"])
    assert any("copies" in note for note in result.notes)


def test_objects_that_a_matcher_scores_zero_against_the_population_are_no_copies():
    labels = np.concatenate([table["source"].to_numpy(str) for table in (POPULATION, KNOWN, TRACE)])
    noise = np.random.default_rng(0).uniform(10, 50, (len(labels),) * 2)
    scores, tables = as_scores(
        lambda _: (noise + noise.T) * (labels[:, None] == labels), POPULATION, KNOWN, TRACE
    )
    result = compare(*tables, scores=scores)
    assert not result.table["notes"].str.contains("copies").any()
    assert (result.table["log10_bf"][truth(result)] > 1).mean() > 0.8
    with pytest.raises(kbf_jax.InputError, match="both the known and the trace"):
        compare(tables[0], tables[1], tables[1], scores=scores)
