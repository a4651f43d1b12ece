import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

from kbf_jax.api.outliers import outliers
from kbf_jax.api.two_stage import two_stage
from kbf_jax.device import use_device
from kbf_jax.errors import InputError
from kbf_jax.methods.two_stage.model import SourcePrior, log_h
from kbf_jax.methods.two_stage.procedure import TwoStageTest, threshold
from kbf_jax.methods.two_stage.statistics import VarianceRatio
from kbf_jax.objects import Objects
from kbf_jax.validation.case_types import CaseType, Standing
from kbf_jax.validation.interface import Pairs
from models import dense


def sources(seed, count, *sizes):
    """A table for each size, all from the same sources."""
    rng = np.random.default_rng(seed)
    centres, names = 2 * rng.normal(size=(count, 4)), np.array([f"s{seed}-{i}" for i in range(count)])
    return [(np.repeat(centres, n, 0) + rng.normal(size=(count * n, 4)), np.repeat(names, n)) for n in sizes]


def dense_h(prior, scores, n):
    """The definition: T from the conditional normal, averaged over prior draws weighted by the likelihood."""
    rng, draws = np.random.default_rng(0), 100_000
    share = rng.beta(prior.concentration, prior.concentration, draws)
    variance = prior.scale / rng.gamma(prior.shape, size=draws)
    theta = rng.normal(prior.mean, prior.spread * np.sqrt(variance))
    first, second = np.triu_indices(len(scores), 1)
    old, products = second < n, dense.multiclass(np.zeros(len(scores), int)).products
    covariance = np.tensordot(variance * np.array([(1 - share) / 2, share]), products, (0, 0))
    order = np.argsort(~old, kind="stable")  # Cholesky's rows are then the successive conditionals
    root = np.linalg.cholesky(covariance[:, order][:, :, order])
    white = np.linalg.solve(root, (scores[first, second][order] - theta[:, None])[..., None])[..., 0]
    log_density = -(white**2) / 2 - np.log(np.diagonal(root, axis1=1, axis2=2))
    tail = stats.chi2.sf((white[:, old.sum() :] ** 2).sum(1), (~old).sum())
    return softmax(log_density[:, : old.sum()].sum(1)) @ tail


@pytest.mark.parametrize(("n", "m", "shift"), [(1, 1, 2), (2, 2, 0), (3, 2, 3), (4, 1, 0), (4, 2, 3)])
def test_h_matches_its_definition(n, m, shift):
    prior = SourcePrior(0.2, 1.0, 3.0, 3.0, 1.5)
    upper = np.triu(np.random.default_rng(n).normal(size=(n + m, n + m)), 1)
    upper[:n, n:] += shift
    scores, only = upper + upper.T, np.zeros(1, int)
    with use_device("cpu"):
        fast = log_h(prior, scores[None, :n, :n], scores[None, n:, n:], scores[None, :n, n:], only, only)
    assert np.exp(fast[0]) == pytest.approx(dense_h(prior, scores, n), rel=0.08)


def test_threshold_counts_sources_and_not_their_splits():
    h = np.random.default_rng(0).random(400)
    level = threshold(h, np.arange(400), 0.1)
    assert 0.07 < np.mean(h < level) < 0.1
    assert threshold(np.repeat(h, 5), np.repeat(np.arange(400), 5), 0.1) == pytest.approx(level, abs=0.005)
    assert threshold(h[:5], np.arange(5), 0.05) == h[:5].min()


@pytest.mark.parametrize("statistic", ["variance-ratio", "single-source"])
@pytest.mark.parametrize(("size", "known", "trace"), [(7, 4, 3), (4, 1, 1), (3, 3, 2)])
def test_level_holds_and_match_probability_is_the_false_match_rate(size, known, trace, statistic):
    result = two_stage(*sources(0, 120, size), *sources(1, 150, known, trace), alpha=0.1, statistic=statistic)
    table, whole = result.table, known + trace <= size
    same = table["known"] == table["trace"]
    assert 0.02 * whole <= 1 - table["indistinguishable"][same].mean() <= 0.15
    assert table["match_probability"].mean() == pytest.approx(
        table["indistinguishable"][~same].mean(), abs=0.05
    )
    assert table["indistinguishable"][~same].mean() < 0.4
    assert (table["indistinguishable"] == (table["h"] >= table["threshold"])).all()
    assert any("count as sets of 2 and 1" in note for note in result.notes) != whole


def test_five_sources_keep_the_level_though_they_cannot_show_it():
    """Their smallest h alone would reject one true trace in six."""
    rejected = []
    for seed in range(30):
        ((values, labels),), (known, trace) = sources(seed, 5, 6), sources(100 + seed, 40, 3, 3)
        test = TwoStageTest(Objects(values, labels, kind="features"), VarianceRatio.of, 0.05)
        reference, each = test.reference(CaseType(Standing(), (3, 3))), np.arange(40)
        pairs = Pairs.of(known[0].reshape(40, 3, 4), trace[0].reshape(40, 3, 4), each, each)
        rejected.append(test.h(pairs, reference) < reference.threshold)
    assert 0.005 < np.mean(rejected) < 0.08


def test_every_source_sets_the_threshold_and_only_the_relevant_ones_are_counted():
    ((values, labels),), (known, trace) = sources(0, 40, 5), sources(1, 1, 3, 2)
    values[:50] += 30  # the ten relevant sources lie far from the case, and some of the others near it
    population = pd.DataFrame(values, columns=list("abcd")).assign(source=labels)
    sets = [pd.DataFrame(rows, columns=list("abcd")) for rows, _ in (known, trace)]
    typed = population.assign(type=np.repeat(["rare", "common"], [50, 150]))
    whole, part = two_stage(population, *sets), two_stage(typed, *sets, relevant="type=rare")
    pd.testing.assert_frame_equal(part.table[["h", "threshold"]], whole.table[["h", "threshold"]])
    assert part.table["match_probability"][0] == pytest.approx(1 / 11)
    assert any("rests on the 10 sources" in note for note in part.notes)
    assert not any("at least 19 sources" in note for note in part.notes)


def test_a_kernel_chooses_the_dissertations_statistic():
    tables = *sources(0, 12, 7), *sources(1, 1, 4, 3)
    assert two_stage(*tables).settings["statistic"] == "variance-ratio"
    assert two_stage(*tables, kernel="distance").settings["statistic"] == "single-source"
    with pytest.raises(InputError, match="takes no kernel"):
        two_stage(*tables, kernel="distance", statistic="variance-ratio")
    with pytest.raises(InputError, match="Unknown statistic"):
        two_stage(*tables, statistic="best")


def test_a_trace_that_matches_nothing_keeps_a_positive_match_probability():
    known, trace = sources(1, 1, 3, 2)
    result = two_stage(*sources(0, 12, 5), known, trace[0] + 100)
    assert not result.table["indistinguishable"][0]
    assert result.table["match_probability"][0] == pytest.approx(1 / 13)
    assert any("at least 19 sources" in note for note in result.notes)


@pytest.mark.parametrize("fault", [np.full(4, 15), [0, 40, 0, 0]], ids=["stray row", "mistyped cell"])
def test_a_stray_in_the_known_set_is_named_and_set_aside(fault):
    population, (((known, _),), (trace,)) = sources(0, 60, 7)[0], (sources(1, 1, 4), sources(2, 30, 3))
    known[1] += fault
    result, without = (two_stage(population, rows, trace) for rows in (known, known[[0, 2, 3]]))
    assert result.table["notes"].str.contains("set aside: object 2. Tested: objects 1, 3, 4").all()
    assert any("do not hang together: 1 of 1" in note for note in result.notes)
    pd.testing.assert_frame_equal(result.table.drop(columns="notes"), without.table.drop(columns="notes"))


def test_a_known_set_without_a_majority_gets_no_result():
    """Two objects far apart would match nearly anything between them, and reject their own source."""
    known = np.array([[-9.0, 0, 0, 0], [9, 0, 0, 0]])
    table = two_stage(*sources(0, 60, 7), known, *sources(2, 100, 3)).table
    assert table["notes"].str.contains("No group is a majority: object 1; object 2").all()
    assert table[["h", "indistinguishable", "match_probability"]].isna().all(axis=None)


def test_a_pair_ignores_order_names_and_other_sets():
    ((values, labels),), (known, trace) = sources(0, 24, 4), sources(1, 3, 3, 2)
    whole = two_stage((values, labels), known, trace).table.iloc[4, 2:6]
    order = (
        np.random.default_rng(0).permutation(np.arange(len(values)).reshape(24, 4)).ravel()
    )  # of the sources
    alone = two_stage((values[order], np.char.upper(labels[order])), known[0][3:6][::-1], trace[0][2:4][::-1])
    np.testing.assert_allclose(alone.table.iloc[0, 2:6].astype(float), whole.astype(float), rtol=1e-7)


def test_a_known_set_in_the_population_is_left_out_of_it():
    (values, labels), (trace, _) = sources(0, 24, 5, 2)
    inside = two_stage((values, labels), values[:3], trace[:2]).table
    outside = two_stage((values[5:], labels[5:]), values[:3], trace[:2]).table
    pd.testing.assert_frame_equal(inside.drop(columns="notes"), outside.drop(columns="notes"))
    assert "s0-0" in inside["notes"][0]


@pytest.mark.parametrize("population", [None, sources(0, 60, 6)[0]])
def test_outliers_finds_the_stray_object_and_spares_the_rest(population):
    ((values, labels),) = sources(1, 40, 6)
    assert outliers((values, labels), population=population).table["outlier"].mean() < 0.1
    values[8] += 8
    table = outliers((values, labels), population=population).table
    assert list(np.flatnonzero(table["outlier"][6:12])) == [2]


@pytest.mark.parametrize("size", [6, 400])
def test_outliers_alone_keeps_its_level_where_replicates_vary_in_one_direction(size):
    rng = np.random.default_rng(3)
    values = rng.normal(size=(1200, 1)) * np.ones(8) + 0.1 * rng.normal(size=(1200, 8))
    flagged = outliers((values, np.arange(1200) // size)).table["outlier"]
    assert 0.025 < flagged.mean() < 0.075


@pytest.mark.parametrize("population", [None, sources(0, 60, 6)[0]])
def test_outliers_finds_several_strays_in_a_large_set_in_any_order(population):
    ((values, _),) = sources(1, 1, 80)
    values[:4] += 10
    table, backward = (outliers(x, population=population).table for x in (values, values[::-1]))
    assert table["outlier"][:4].all()
    assert table["outlier"][4:].mean() < 0.08
    np.testing.assert_allclose(table["h"], backward["h"][::-1], rtol=1e-6)


def test_unusable_input_says_what_is_needed():
    known, trace = sources(1, 1, 4, 2)
    with pytest.raises(InputError, match="at least 4 sources"):
        two_stage(*sources(0, 3, 5), known, trace)
    with pytest.raises(InputError, match="between 0 and 1"):
        two_stage(*sources(0, 9, 5), known, trace, alpha=5)
    with pytest.raises(InputError, match="at least 5 objects"):
        outliers(known)
    with pytest.raises(InputError, match="limit for a source or set is 1,000"):
        outliers(*sources(0, 1, 1001))


def test_paint_is_rejected_at_about_the_level_and_with_power(real_data):
    table = two_stage(
        *(real_data / "paint-ftir" / f"{role}.csv.gz" for role in ("population", "known", "trace"))
    ).table
    same, rejected = table["known"] == table["trace"], ~table["indistinguishable"]
    assert stats.binomtest(int(rejected[same].sum()), int(same.sum()), 0.05).pvalue > 0.01
    assert rejected[~same].mean() > 0.99
