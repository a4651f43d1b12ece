"""Cases unlike the validation must get less of a factor, or none, whatever the model."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

import kbf_jax
from kbf_jax.api.demo import simulate_paint
from tests.synthetic import as_scores, case, changed, features, sources, split, truth

POPULATION, KNOWN, TRACE = case(r=60, cases=12, p=6)
each_model = pytest.mark.parametrize("model", ["profile", "mvkd", "score-lr", "population", "common-source"])


def compare(population=POPULATION, known=KNOWN, trace=TRACE, **options):
    return kbf_jax.compare(population, known, trace, posterior=False, **options)


@pytest.fixture(scope="module")
def system():
    return kbf_jax.fit(POPULATION)


def supported(result):
    return result.table["log10_bf"] > 0


@each_model
def test_a_shared_shift_far_from_the_population(model):
    system = compare(model=model).system
    for shift in (5, 1000):
        result = system.compare(*(changed(t, features(t) + shift) for t in (KNOWN, TRACE)), posterior=False)
        assert not supported(result).any()
        assert result.table["withheld"][truth(result)].all()


@pytest.mark.parametrize("shift", [1.5, 2, 3])
def test_a_shared_shift_of_a_few_deviations_misleads_no_more_than_none(shift):
    population, known, trace = case(r=60, cases=25, p=6, within=0.6)
    clean = compare(population, known, trace)
    moved = compare(
        population, changed(known, features(known) + shift), changed(trace, features(trace) + shift)
    )
    before, after = (result.table["log10_bf"][~truth(result)] for result in (clean, moved))
    assert (after > 0).mean() <= (before > 0).mean() + 0.03
    assert (after >= 1).mean() <= 0.03


def test_a_background_that_raises_every_rate_a_little_gives_no_support():
    def rates(r, seed):
        rng = np.random.default_rng(seed)
        counts = rng.multinomial(200, np.repeat(rng.dirichlet(np.full(40, 2.0), r), 4, axis=0))
        return changed(sources(r, 4, p=40, prefix=f"s{seed}-"), counts / 200)

    population, cases = rates(120, 0), rates(20, 1)
    raised = changed(cases, features(cases) + features(population).std(0))
    result = compare(population, *split(raised, 3), model="profile")
    assert (result.table["log10_bf_calibrated"] > 0).mean() > 0.3
    assert not supported(result).any()


def test_an_instruments_pattern_in_curves_that_share_nothing_else_gives_no_support():
    rng = np.random.default_rng(0)
    curves = np.repeat(gaussian_filter1d(rng.normal(size=(40, 300)), 8, axis=1), 4, axis=0)
    curves = curves / curves.std() + 0.2 * gaussian_filter1d(rng.normal(size=(160, 300)), 4, axis=1)
    table = changed(sources(40, 4, p=300), curves)
    marked = changed(table[120:], curves[120:] + rng.choice([-1, 1], 300))
    clean = compare(table[:120], *split(table[120:], 2))
    result = clean.system.compare(*split(marked, 2))
    assert supported(clean)[truth(clean)].mean() >= 0.9
    assert not supported(result).any()


@pytest.mark.parametrize("model", ["profile", "mvkd"])
def test_a_new_peak_in_the_trace(model):
    table = simulate_paint(68)
    population, (known, trace) = table[:420], split(table[420:], 4)
    x = features(trace)
    centres = np.repeat(np.linspace(20, 220, 8), 3)[:, None]
    peak = np.ptp(x, axis=1, keepdims=True) * np.exp(-(((np.arange(241) - centres) / 2) ** 2) / 2)
    clean = compare(population, known, trace, model=model)
    assert (clean.table["log10_bf"][truth(clean)] > 0).sum() >= 7
    for height in (0.05, 0.2):
        assert not supported(clean.system.compare(known, changed(trace, x + height * peak))).any()


@pytest.mark.parametrize(("model", "noise"), [("profile", 0), ("profile", 0.003), ("population", 0)])
def test_copies_count_as_one_object(model, noise):
    single = KNOWN.groupby("source", sort=False).head(1)
    copies = single.loc[single.index.repeat(3)].reset_index(drop=True)
    copies = changed(copies, features(copies) + np.random.default_rng(0).normal(0, noise, (36, 6)))
    expected = compare(known=single, model=model)
    result = expected.system.compare(copies, TRACE, posterior=False)
    np.testing.assert_allclose(
        result.table["log10_bf"], expected.table["log10_bf"], atol=0.15 if noise else 1e-6
    )
    assert result.table["notes"].str.contains("counted as (?:1|one)").all()


def test_a_set_entered_twice_gains_nothing():
    twice = KNOWN.loc[KNOWN.index.repeat(2)]
    np.testing.assert_allclose(
        compare(known=twice).table["log10_bf_calibrated"], compare().table["log10_bf_calibrated"]
    )


@pytest.mark.parametrize("model", ["profile", "mvkd", "score-lr"])
def test_a_feature_that_is_constant_in_the_population_is_dropped(model):
    result = compare(
        POPULATION.assign(lead=0.1), KNOWN.assign(lead=0.101), TRACE.assign(lead=0.101), model=model
    )
    np.testing.assert_allclose(result.table["log10_bf"], compare(model=model).table["log10_bf"], atol=1e-6)
    assert any("constant in the population: lead" in note for note in result.notes)


def test_a_nearly_constant_feature_swamps_nothing():
    lead = 0.1 + np.random.default_rng(0).normal(0, 1e-8, len(POPULATION))
    result = compare(POPULATION.assign(lead=lead), KNOWN.assign(lead=0.101), TRACE.assign(lead=0.101))
    assert not supported(result)[~truth(result)].any()


def test_sets_that_mix_many_sources_get_no_support():
    rows = features(sources(400, 1, p=6, seed=4))
    known, trace = ((x, np.repeat(np.arange(10), 20)) for x in np.split(rows, 2))
    assert not supported(compare(known=known, trace=trace)).any()


def test_another_material_gets_no_support():
    other = features(simulate_paint(1, seed=5))
    paint = simulate_paint(60)
    other = (other - other.mean()) * features(paint).std() / other.std() + features(paint).mean()
    table = compare(paint, other[:4], other[4:]).table
    assert table["withheld"].item()
    assert "outside all that was validated" in table["notes"].item()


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


def assert_no_factor(table, reason):
    assert table["withheld"].all()
    assert table[["log10_bf", "log10_bf_low", "log10_bf_high"]].isna().all(axis=None)
    assert table["notes"].str.startswith("No factor is given.").all()
    assert table["guard"].str.contains(reason).all()


@pytest.mark.parametrize("logs", [True, False], ids=["ppm against logarithms", "logarithms against ppm"])
def test_a_trace_in_other_units_gets_no_factor_either_way(logs):
    def ppm(table):
        return changed(table, 10 ** (2.5 + 0.25 * features(table)))

    def log(table):
        return changed(table, np.log10(features(ppm(table))))

    usual, other = (log, ppm) if logs else (ppm, log)
    assert_no_factor(compare(usual(POPULATION), usual(KNOWN), other(TRACE)).table, "outside all")


def test_transmittance_against_absorbance_gets_no_factor_either_way():
    table = simulate_paint(44)
    known, trace = split(table[280:], 4)
    assert_no_factor(
        compare(table[:280], known, changed(trace, 100 * 10 ** -features(trace))).table, "outside all"
    )


def test_ordinary_pairs_keep_their_support_for_different_sources(system):
    result = system.compare(*split(sources(60, 5, p=6, seed=8), 3))
    assert (result.table["log10_bf"][~truth(result)] < -1).mean() > 0.98
    assert result.table["withheld"][truth(result)].mean() <= 0.02


@pytest.mark.parametrize("side", ["known", "trace"])
def test_an_element_that_only_one_set_has_takes_away_support_and_no_more(side, system):
    sets = {"known": KNOWN.assign(lead=0.0), "trace": TRACE.assign(lead=0.0)}
    result = compare(POPULATION.assign(lead=0.0), **sets | {side: sets[side].assign(lead=850.0)})
    assert_no_factor(result.table[truth(result)], "constant in the population")
    expected = system.compare(KNOWN, TRACE).table
    np.testing.assert_allclose(result.table["log10_bf"][~truth(result)], expected["log10_bf"][~truth(result)])


def test_the_known_set_given_again_as_the_trace_is_refused(system):
    for again in (KNOWN[:3], KNOWN[1:3], KNOWN[:3].round(5)[::-1]):
        with pytest.raises(kbf_jax.InputError, match="compared with itself"):
            system.compare(KNOWN[:3], again)
    result = system.compare(KNOWN, KNOWN)
    assert_no_factor(result.table[truth(result)], "compared with itself")
    assert not result.table["withheld"][~truth(result)].any()


def test_an_object_in_both_sets_counts_in_one(system):
    result = system.compare(KNOWN[:3], pd.concat([KNOWN[:1], TRACE[:1]]))
    assert "counted in one of them" in result.table["notes"].item()
    expected = system.compare(KNOWN[1:3], pd.concat([KNOWN[:1], TRACE[:1]]))
    assert result.table["log10_bf_calibrated"].item() == pytest.approx(
        expected.table["log10_bf_calibrated"].item()
    )


def test_the_guards_taper(system):
    """A true match is carried out of the population in small steps. Its factor never jumps."""
    known, trace, steps = features(KNOWN[:3]), features(TRACE[:2]), np.linspace(0, 6, 241)
    sets = [(np.vstack([x + step for step in steps]), np.repeat(steps, len(x))) for x in (known, trace)]
    result = system.compare(*sets)
    value = result.table["log10_bf"][truth(result)].to_numpy()
    assert value[0] > 2
    assert np.isnan(value[-1])
    assert np.abs(np.diff(np.nan_to_num(value))).max() < 0.35


def test_a_batch_of_identical_sources_is_not_taken_for_rare():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(200, 6))
    means[:10] = means[0]

    def measured(means, n):
        return rng.normal(np.repeat(means, n, 0), 0.1), np.repeat(np.arange(len(means)), n)

    table = compare(measured(means, 5), measured(means[:10], 3), measured(means[:10], 2)).table
    assert 10 <= 10 ** table["log10_bf"].median() <= 40
    assert 10 ** table["log10_bf"].max() < 200


@pytest.mark.parametrize("wrong", [np.log10, lambda x: x / 1e4], ids=["logarithms", "percent"])
def test_other_units_are_caught_in_a_skewed_population(wrong):
    population, known, trace = (
        changed(t, np.exp(features(t) + 5)) for t in case(r=30, n=4, cases=8, known=2, p=10)
    )
    assert_no_factor(compare(population, known, changed(trace, wrong(features(trace)))).table, "outside all")


def test_a_set_that_stands_in_the_population_is_found_after_rounding_or_with_a_new_row(system):
    for known in (POPULATION[:3].round(5), pd.concat([POPULATION[:2], KNOWN[:1]]).assign(source="k")):
        assert "holds the known set: s0" in system.compare(known, TRACE[:2]).table["notes"].item()


def test_equal_readings_at_a_finite_resolution_are_no_copies():
    population = sources(40, 4, p=1)
    population = changed(population, np.round(features(population) * 30) / 30)
    assert compare(population, np.array([[0.5]]), np.array([[0.5]])).log10_bf > 0.3
