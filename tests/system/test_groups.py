"""Sets whose objects do not belong together."""

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.system.over_groups import KNOWN_GROUPS_DISAGREE
from tests.synthetic import changed, features, sources, split

POPULATION = sources(60, 5, p=6, within=0.1)
CASES = sources(12, 8, p=6, within=0.1, seed=5, prefix="c")


@pytest.fixture(scope="module")
def system():
    return kbf_jax.fit(POPULATION, model="profile")


def rows(source, start, end):
    return CASES[CASES["source"] == f"c{source}"][start:end]


def one_set(*parts):
    return pd.concat(parts).drop(columns="source")


JACKET = one_set(rows(0, 3, 6), rows(1, 3, 5), rows(2, 3, 5), rows(3, 3, 4))


def test_a_mixed_trace_gets_the_mean_of_its_groups_factors(system):
    result = system.compare(rows(0, 0, 3), JACKET)
    groups = result.groups
    assert groups["members"].tolist() == ["objects 1, 2, 3", "objects 4, 5", "objects 6, 7", "object 8"]
    alone = [system.compare(rows(0, 0, 3), JACKET[a:b]).log10_bf for a, b in ((0, 3), (3, 5), (5, 7), (7, 8))]
    np.testing.assert_allclose(groups["log10_bf"], alone)
    assert result.log10_bf == pytest.approx(np.log10(np.mean(10 ** np.array(alone))))
    assert result.log10_bf > 1
    assert "falls into 4 groups" in result.table["notes"][0]
    assert result.members.iloc[0, 2:].sum() == pytest.approx(result.table["log10_bf_calibrated"][0], abs=1e-4)


def test_each_true_source_is_supported_and_no_other(system):
    table = system.compare(split(CASES, 3)[0], JACKET).table
    assert (table["log10_bf"][:4] > 1).all()
    assert (table["log10_bf"][4:] < -1).all()


def test_neither_the_order_of_the_rows_nor_the_other_sets_change_the_value(system):
    known, traces = split(CASES, 3)
    alone = system.compare(rows(1, 0, 3), JACKET.sample(frac=1, random_state=0)).log10_bf
    table = system.compare(known, pd.concat([traces, JACKET.assign(source="jacket")])).table
    assert table.query("known == 'c1' and trace == 'jacket'")["log10_bf"].item() == pytest.approx(alone)


def test_sound_sets_are_hardly_ever_split(system):
    outcome = system.compare(*split(sources(100, 6, p=6, within=0.1, seed=7), 3)).outcome
    assert (outcome.known.counts > 1).sum() + (outcome.trace.counts > 1).sum() <= 2


@pytest.mark.parametrize("odd", [rows(5, 0, 1), changed(rows(0, 0, 1), 0 * features(rows(0, 0, 1)) + 500)])
def test_an_odd_known_object_is_named_and_set_aside(system, odd):
    result = system.compare(one_set(rows(0, 0, 1), odd, rows(0, 1, 3)), rows(0, 3, 5))
    assert result.log10_bf == pytest.approx(system.compare(rows(0, 0, 3), rows(0, 3, 5)).log10_bf)
    assert "Odd, and set aside: object 2. Weighed: objects 1, 3, 4." in result.table["notes"][0]
    assert result.groups["set"].tolist() == ["known", "known"]


@pytest.mark.parametrize(
    "known", [one_set(rows(0, 0, 3), rows(1, 0, 1)), one_set(rows(0, 0, 2), rows(1, 0, 2))]
)
def test_a_match_with_only_a_lesser_part_of_the_known_set_gets_no_factor(system, known):
    table = system.compare(known, pd.concat([rows(1, 3, 5), rows(2, 3, 5)])).table
    assert table["withheld"].tolist() == [True, False]
    assert table["guard"][0] == KNOWN_GROUPS_DISAGREE
    assert table["log10_bf"][1] < -1


def test_a_failed_reading_in_the_trace_halves_support_and_prevents_an_exclusion(system):
    failed = changed(rows(0, 0, 1), np.full((1, 6), 500.0))
    known = pd.concat([rows(0, 0, 3), rows(1, 0, 3)])
    sound, spoilt = (system.compare(known, t).table for t in (rows(0, 3, 5), one_set(rows(0, 3, 5), failed)))
    np.testing.assert_allclose(spoilt["log10_bf"], sound["log10_bf"] - [np.log10(2), np.nan], atol=0.01)
    assert "may be the one that matches" in spoilt["notes"][1]
    assert "The trace set lies far outside" in spoilt["guard"][1]


def test_repeat_readings_are_one_object(system):
    readings = rows(0, 3, 7).assign(fragment=list("AABB"))
    means = readings.groupby(["source", "fragment"], as_index=False).mean().drop(columns="fragment")
    ours, theirs = (
        system.compare(rows(0, 0, 3), t).table["log10_bf_calibrated"][0] for t in (readings, means)
    )
    assert ours == pytest.approx(theirs)


def test_fragments_are_grouped_whole_and_a_failed_reading_is_named(system):
    trace = one_set(rows(0, 3, 6), rows(4, 0, 1), rows(1, 3, 5)).assign(fragment=list("AAAABB"))
    result = system.compare(rows(0, 0, 3), trace)
    assert result.groups["members"].tolist() == [
        "fragment A (rows 1, 2, 3)",
        "fragment A (row 4)",
        "fragment B",
    ]
    assert result.log10_bf > 1


def test_a_population_is_averaged_by_fragment_only_if_sources_have_several():
    several = kbf_jax.compare(POPULATION.assign(fragment=list("aabbc") * 60), rows(0, 0, 2), rows(0, 2, 3))
    single = kbf_jax.compare(POPULATION.assign(fragment="a"), rows(0, 0, 2), rows(0, 2, 3))
    assert [len(each.system.fitted.population) for each in (several, single)] == [180, 300]
    assert any("only one fragment" in note for note in single.notes)


def test_mixed_cases_are_rehearsed_and_a_single_one_quotes_that(system):
    mixed, odd = (system.fitted.rehearsals[kind].figures for kind in ("mixed trace", "odd known"))
    assert min(mixed["same_10_or_more"], odd["same_10_or_more"]) > 0.85
    assert max(mixed["different_10_or_more"], odd["different_10_or_more"]) < 0.1
    one_shot = kbf_jax.compare(POPULATION, rows(0, 0, 3), JACKET, model="profile")
    assert one_shot.rehearsal("mixed trace").figures == mixed
    assert one_shot.log10_bf == pytest.approx(system.compare(rows(0, 0, 3), JACKET).log10_bf)


def test_a_matchers_scores_are_grouped_too():
    known, trace = rows(0, 0, 3), one_set(rows(0, 3, 5), rows(1, 3, 5))
    x = np.vstack([features(POPULATION[:150]), features(known), trace.to_numpy()])
    scores = -np.linalg.norm(x[:, None] - x, axis=2)
    population = np.arange(150), POPULATION["source"][:150]
    result = kbf_jax.compare(
        population, np.arange(150, 153), np.arange(153, 157), scores=scores, model="score-lr"
    )
    assert result.groups["members"].tolist() == ["objects 1, 2", "objects 3, 4"]
    assert result.log10_bf > 0.5


@pytest.mark.parametrize("role", ["known", "trace"])
def test_one_failed_reading_of_two_is_not_averaged_into_an_exclusion(system, role):
    failed = one_set(rows(0, 3, 4), changed(rows(0, 4, 5), np.full((1, 6), 40.0))).assign(fragment="a")
    result = system.compare(**{"known": rows(0, 0, 3), "trace": rows(0, 0, 3), role: failed})
    assert result.log10_bf > 1
    assert "fragment a (row 2)" in result.table["notes"][0]
