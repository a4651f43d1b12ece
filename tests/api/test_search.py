import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.system.ranking import Ranking
from tests.synthetic import as_scores, changed, features, sources, split

POPULATION = sources(60, 3, p=5)
DATABASE, TRACE = split(sources(40, 3, p=5, seed=4, prefix="d"), 2)


@pytest.fixture(scope="module")
def system():
    return kbf_jax.fit(POPULATION, model="profile")


def test_a_search_has_the_factors_of_a_comparison_and_the_probabilities_of_its_prior(system):
    table = system.search(DATABASE, TRACE[:3], prior_present=0.2).table
    assert list(table.columns[:5]) == ["trace", "source", "rank", "log10_bf", "probability"]
    compared = system.compare(DATABASE, TRACE[:3]).table.set_index(["trace", "known"])["log10_bf"]
    np.testing.assert_allclose(
        table["log10_bf"], compared[list(zip(table["trace"], table["source"], strict=True))]
    )
    for _, own in table.groupby("trace"):
        weights = 0.2 / 40 * 10 ** own["log10_bf"].fillna(0)
        np.testing.assert_allclose(own["probability"], weights / (0.8 + weights.sum()))
        assert own["probability"].sum() + own["probability_absent"].iloc[0] == pytest.approx(1)
        assert own["rank"].tolist() == list(range(1, 41))


def test_the_true_source_comes_first_and_an_absent_one_is_said_to_be(system):
    first = system.search(DATABASE[:40], TRACE).table.query("rank == 1")
    present = first[:20]
    assert (present["trace"] == present["source"]).mean() >= 0.95
    assert present["probability"].median() > 0.8
    assert first["probability_absent"][20:].median() > 0.9


def test_the_hits_expected_by_chance_are_about_those_that_occur(system):
    table = system.search(DATABASE, TRACE).table.query("trace != source and log10_bf > log10_bf.min()")
    level = table.iloc[(table["log10_bf"] + 0.5).abs().argmin()]
    occurring = (table["log10_bf"] >= level["log10_bf"]).sum() / len(TRACE)
    assert occurring / 3 < level["expected_by_chance"] < occurring * 4


def test_the_population_can_be_its_own_database(tmp_path):
    population = pd.concat([POPULATION, DATABASE[:20]])
    result = kbf_jax.search(population, TRACE[:2])
    first = result.table.query("rank == 1")
    assert first["source"].tolist() == ["d0", "d1"]
    assert first["notes"].str.contains("Left out of the population").all()
    assert "Search of 70 sources" in (kbf_jax.save(result, tmp_path) / "report.html").read_text(
        encoding="utf-8"
    )


def test_a_source_of_the_population_does_not_outrank_a_nearer_one_from_outside(system):
    values = features(POPULATION)
    nearer = changed(POPULATION.assign(source="near " + POPULATION["source"]), values + 0.06)
    means = pd.DataFrame(values).groupby(POPULATION["source"].to_numpy()).transform("mean").to_numpy()
    trace, database = changed(nearer, means + 0.12).drop_duplicates("source"), pd.concat([POPULATION, nearer])
    first = system.search(database, trace).table.query("rank == 1")
    assert (first["source"] == first["trace"]).mean() > 0.9


def test_the_populations_factors_are_those_of_compare(system):
    trace = changed(POPULATION, features(POPULATION) + 0.05).drop_duplicates("source")[:3]
    found = system.search(POPULATION, trace).table.set_index(["source", "trace"])["log10_bf"]
    compared = system.compare(POPULATION, trace).table.set_index(["known", "trace"])["log10_bf"]
    np.testing.assert_allclose(found, compared[found.index])


def test_a_search_takes_a_matchers_scores():
    scores, (population, database, trace) = as_scores(
        lambda x: -np.linalg.norm(x[:, None] - x, axis=2), POPULATION[:90], DATABASE, TRACE[:1]
    )
    for sources_searched in (database, None):
        table = kbf_jax.search(
            population, trace, database=sources_searched, scores=scores, model="score-lr"
        ).table
        assert (table["source"][0] == "d0") == (sources_searched is not None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior_present": 0}, "above 0 and at most 1"),
        ({"database": None}, "a system and a database"),
        ({"database": DATABASE.drop(columns="source")}, "a database must say which source"),
    ],
)
def test_a_faulty_search_is_refused(system, options, message):
    with pytest.raises(kbf_jax.InputError, match=message):
        kbf_jax.search(**{"system": system, "database": DATABASE, "trace": TRACE} | options)


def test_a_source_without_a_factor_ranks_above_those_that_were_excluded():
    ranking = Ranking.of(np.array([[-2, np.nan, 1]]), np.array([[-3.0, -9, 1]]), 0.5)
    assert ranking.order.tolist() == [[2, 1, 0]]
