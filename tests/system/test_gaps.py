"""Non-detects and empty cells."""

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.api.demo import simulate_paint
from kbf_jax.io.load import load
from kbf_jax.preprocess.normal_model import NormalModel
from kbf_jax.preprocess.power import BoxCox
from kbf_jax.recipe import Recipe
from kbf_jax.validation.metrics import cross_entropy
from tests.synthetic import changed, features, sources, split, truth


def in_ppm(table):
    return changed(table, np.exp(features(table)))


POPULATION = in_ppm(sources(80, 3, p=5, within=0.1))
KNOWN, TRACE = split(in_ppm(sources(50, 3, p=5, within=0.1, seed=3, prefix="c")), 2)


@pytest.fixture(scope="module")
def system():
    return kbf_jax.fit(POPULATION, model="profile")


def censored(table, limit, columns=("f0x",), text=None):
    return table.assign(
        **{c: table[c].astype(object).mask(table[c] < limit, text or f"<{limit}") for c in columns}
    )


def cllr(result):
    return cross_entropy(result.table["log10_bf"].fillna(0), truth(result))


def test_a_feature_that_a_set_lacks_is_no_difference_and_no_agreement(system):
    whole, lacking = (system.compare(KNOWN, t) for t in (TRACE, TRACE.assign(f0x=np.nan, f1x=np.nan)))
    same, value = truth(whole), lacking.table["log10_bf"].fillna(0)
    assert (value[same] > -0.3).all()
    assert (value[same] >= 1).mean() > 0.6
    assert (
        lacking.table["log10_bf_calibrated"][same].median()
        < whole.table["log10_bf_calibrated"][same].median() - 1
    )
    assert all(np.mean(value[~same] >= x) < 10**-x / 2 for x in (1, 2))
    assert "The trace set has only empty cells or non-detects for f0x, f1x" in lacking.table["notes"][0]


def test_one_feature_alone_earns_about_what_it_can_tell(system):
    result = system.compare(KNOWN, TRACE.assign(**dict.fromkeys(["f1x", "f2x", "f3x", "f4x"], np.nan)))
    value = result.table["log10_bf"].fillna(0)
    assert np.mean(10 ** value[~truth(result)]) < 1.5  # it is 1 for an exact model
    assert np.mean(value[truth(result)] > 0) > 0.7


def test_a_higher_limit_in_one_file_is_no_evidence_of_different_sources(system):
    result = system.compare(censored(KNOWN, 0.2), censored(TRACE, 3))
    assert (result.table["log10_bf"].fillna(0)[truth(result)] >= 0).all()


def test_a_value_far_above_the_other_sets_limit_is_a_difference(system):
    known = KNOWN[KNOWN["source"] == KNOWN.loc[KNOWN["f0x"].idxmax(), "source"]]
    trace = TRACE[TRACE["source"] == known["source"].iloc[0]]
    assert system.compare(known, trace.assign(f0x="<0.3")).log10_bf < -1
    assert system.compare(known, trace.assign(f0x="n.d.")).log10_bf > 0  # its limit could be anything


@pytest.mark.parametrize("cell", ["<0.01", "<1e-9", 0])
def test_shared_non_detects_that_the_population_lacks_are_worth_no_more_than_its_size(system, cell):
    plain, low = (
        system.compare(KNOWN.assign(f0x=each), TRACE.assign(f0x=each)).table["log10_bf"].fillna(0).clip(0)
        for each in (np.nan, cell)
    )
    assert 0 < (low - plain).max() <= np.log10(81)


@pytest.mark.parametrize("text", [None, "<LOD"])
def test_censoring_costs_little_and_shared_non_detects_do_not_overstate(system, text):
    tables = [censored(t, 0.5, ("f0x", "f1x"), text) for t in (POPULATION, KNOWN, TRACE)]
    result = kbf_jax.compare(*tables, model="profile")
    without = kbf_jax.compare(*(t.drop(columns=["f0x", "f1x"]) for t in tables), model="profile")
    clean = cllr(system.compare(KNOWN, TRACE))
    assert (
        cllr(result) - clean < (cllr(without) - clean) / 4
    )  # a quarter of those features' cells are censored
    assert "non_detects" in result.members
    assert any("non-detects" in note and "population" in note for note in result.notes)


def test_two_non_detects_are_worth_no_more_than_their_rarity():
    population = censored(
        in_ppm(sources(120, 3, p=2, within=0.03)), 1, ("f0x", "f1x")
    )  # a quarter have neither
    nothing = pd.DataFrame({"f0x": ["<1"], "f1x": ["<1"]})
    assert not kbf_jax.compare(population, pd.concat([nothing] * 2), nothing).log10_bf > np.log10(2 * 4)


def test_scattered_empty_cells_cost_little(system):
    rng = np.random.default_rng(0)
    tables = [
        changed(t, np.where(rng.random((len(t), 5)) < 0.05, np.nan, features(t)))
        for t in (POPULATION, KNOWN, TRACE)
    ]
    assert cllr(kbf_jax.compare(*tables, model="profile")) < 1.6 * cllr(system.compare(KNOWN, TRACE))


def test_a_pair_with_gaps_does_not_depend_on_the_other_sets(system):
    trace = TRACE.assign(f2x=TRACE["f2x"].mask(TRACE.index % 2 == 0))
    grid = system.compare(KNOWN, trace).table["log10_bf_calibrated"]
    assert system.compare(KNOWN[:2], trace[:1]).table["log10_bf_calibrated"][0] == pytest.approx(grid[0])


def test_empty_cells_are_non_detects_if_asked_or_if_the_population_plainly_shows_it():
    table = sources(60, 2, p=60, within=0.5)
    low = changed(table, np.where(features(table) < -0.3, np.nan, features(table)))
    anywhere = changed(
        table, np.where(np.random.default_rng(0).random((120, 60)) < 0.3, np.nan, features(table))
    )

    def meaning(population, empty=None):
        result = kbf_jax.compare(
            population[6:],
            population[:6:2],
            population[1:6:2].iloc[[0, 1, 2] * 2].assign(source=list("abcdef")),
            model="score-lr",
            read={"empty": empty},
        )
        return result.system.fitted.schema.empty

    assert [meaning(low), meaning(anywhere)] == ["below-limit", None]
    assert [meaning(low, "not-measured"), meaning(anywhere, "below-limit")] == ["not-measured", "below-limit"]


def test_short_gaps_in_a_spectrum_are_bridged_and_long_ones_are_not():
    table = simulate_paint(13, 3)
    system, (known, trace) = kbf_jax.fit(table[:36], model="score-lr"), split(table[36:], 2)
    whole, short, long = (
        system.compare(known, trace.assign(**dict.fromkeys(trace.columns[100 : 100 + n], np.nan)))
        for n in (0, 2, 30)
    )
    assert short.log10_bf == pytest.approx(whole.log10_bf, abs=0.2)
    assert long.table["withheld"][0]
    assert "too many in a row" in long.table["guard"][0]


def test_a_lacking_cell_takes_the_conditional_mean_of_the_normal_model():
    table = sources(200, 3, p=3, within=0.1)
    shared = np.random.default_rng(1).normal(0, 0.2, (600, 1))
    population = load({"population": changed(table, features(table) + shared)}).tables["population"]
    model, (row, other) = NormalModel.of(population, Recipe()), population.values[:2]
    residuals = population.values - population.means(population.values)[population.source]
    w = residuals.T @ residuals
    expected = other[0] + w[0, 1:] @ np.linalg.solve(w[1:, 1:], (row - other)[1:])
    assert model.expected(row[None], other[None], np.array([[True, False, False]]))[0, 0] == pytest.approx(
        expected, abs=0.005
    )


def test_the_power_can_be_undone():
    power = BoxCox.fit(load({"population": POPULATION}).tables["population"], Recipe())
    values = np.linspace(-1, 30, 50)[:, None] * np.ones(5)
    np.testing.assert_allclose(power.inverse(power(values)), values, atol=1e-8)
