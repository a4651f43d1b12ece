"""A case whose score matrix lacks some pairs."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kbf_jax
from tests.synthetic import features, sources

POPULATION = sources(40, 4, p=5, within=0.2)
CASES = features(sources(12, 5, p=5, within=0.2, seed=3)).reshape(12, 5, 5)
N = len(POPULATION)
KNOWN, MATCHING, FOREIGN = N + np.arange(3), N + np.arange(3, 5), N + np.arange(5, 7)
MIXED = np.append(MATCHING, FOREIGN)


def scores_of(case):
    """The population, five objects of the case's source, and two of another."""
    x = np.vstack([features(POPULATION), CASES[case], CASES[case - 1, :2]])
    return cdist(x, x)


def without(scores, rows, columns):
    scores = scores.copy()
    scores[np.ix_(rows, columns)] = scores[np.ix_(columns, rows)] = np.nan
    return scores


@pytest.fixture(scope="module")
def system():
    return kbf_jax.fit((np.arange(N), POPULATION["source"]), scores=scores_of(0)[:N, :N], model="profile")


def test_a_tenth_of_the_scores_may_be_missing(system):
    rng, whole, gappy = np.random.default_rng(0), [], []
    for scores in map(scores_of, range(len(CASES))):
        lacking = np.triu(rng.random(scores.shape) < 0.1, 1)
        whole.append(system.compare(KNOWN, MATCHING, scores=scores).log10_bf)
        gappy.append(
            system.compare(KNOWN, MATCHING, scores=np.where(lacking | lacking.T, np.nan, scores)).log10_bf
        )
    whole, gappy = np.nan_to_num([whole, gappy])
    assert np.median(whole) > 2
    assert np.mean(np.abs(gappy - whole) < 0.3) > 0.8


def test_trace_objects_without_scores_of_each_other_are_weighed_apart(system, tmp_path):
    result = system.compare(KNOWN, MIXED, scores=without(scores_of(0), MIXED, MIXED))
    assert result.log10_bf > 1
    assert len(result.groups) == 4
    assert "no score with each other" in result.table["notes"][0]
    assert kbf_jax.verify(kbf_jax.save(result, tmp_path), system).differences == []


def test_a_group_that_never_met_the_known_set_is_not_excluded_by_the_others(system):
    assert np.isnan(system.compare(KNOWN, MIXED, scores=without(scores_of(0), KNOWN, MATCHING)).log10_bf)


def test_an_object_that_never_met_the_known_set_is_left_out_of_its_group(system, tmp_path):
    result = system.compare(KNOWN, MATCHING, scores=without(scores_of(0), KNOWN, MATCHING[:1]))
    assert result.log10_bf == pytest.approx(system.compare(KNOWN, MATCHING[1:], scores=scores_of(0)).log10_bf)
    assert "no score with the known set were left out" in result.table["notes"][0]
    assert kbf_jax.verify(kbf_jax.save(result, tmp_path), system).differences == []


def test_a_saved_system_fills_as_its_population_does(system):
    scores = without(scores_of(1), KNOWN[:2], np.arange(0, N, 7))
    population = np.arange(N), POPULATION["source"]
    at_once = kbf_jax.compare(population, KNOWN, MIXED, scores=scores, model="profile").table
    saved = system.compare(KNOWN, MIXED, scores=without(scores, np.arange(N), np.arange(N))).table
    assert saved["log10_bf_calibrated"][0] == pytest.approx(at_once["log10_bf_calibrated"][0])


def test_a_stray_without_scores_in_its_known_set_shows_by_its_other_scores(system):
    known = np.append(KNOWN[:2], FOREIGN[0])
    result = system.compare(known, MATCHING, scores=without(scores_of(4), known, known))
    assert "set aside: object 3" in result.table["notes"][0]
    assert result.log10_bf > 1
    sound = system.compare(KNOWN, MATCHING, scores=without(scores_of(4), KNOWN, KNOWN))
    assert sound.groups is None
    assert any("a stray may have passed" in note for note in sound.notes)


def test_a_population_without_scores_of_true_matches_is_refused():
    source = POPULATION["source"].to_numpy(str)
    scores = np.where(source[:, None] == source, np.nan, scores_of(0)[:N, :N])
    with pytest.raises(kbf_jax.InputError, match="only 0% of the population table's pairs from one source"):
        kbf_jax.fit((np.arange(N), source), scores=scores)
