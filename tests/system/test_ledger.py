"""Every step of the weighing against its oracle, and the ledger that records them."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import kbf_jax
from kbf_jax import Recipe
from kbf_jax.system.batches import batches
from kbf_jax.system.cohesion import Cohesion
from kbf_jax.system.imputation import imputed
from kbf_jax.system.partitions import Groups
from kbf_jax.system.preparation import prepared
from kbf_jax.validation.interface import Pairs
from models import weighing as dense
from tests.synthetic import changed, features, sources, split, truth

RECIPE = Recipe(folds=4)
# A tenth of the sources are one batch, so that there are look-alikes.
MEANS = np.random.default_rng(0).normal(size=(60, 4))
MEANS[:6] = MEANS[0]


def measured(means, n, seed, within=0.15):
    noise = np.random.default_rng(seed).normal(0, within, (len(means) * n, means.shape[1]))
    return changed(sources(len(means), n, p=means.shape[1]), means.repeat(n, 0) + noise)


@pytest.fixture(scope="module")
def system():
    return kbf_jax.fit(measured(MEANS, 4, 1), model="profile", recipe=RECIPE)


def after(result, step):
    return result.outcome.sets.after(step)


def test_each_step_of_a_plain_case_equals_its_oracle(system):
    means = np.vstack([MEANS[:2], MEANS[10:20] * np.linspace(0.5, 3, 10)[:, None]])
    drift = np.outer(np.arange(12) % 4 * 0.18, [1, -1, 1, -1])
    known, trace = measured(means, 3, 2), measured(means + drift, 1, 3)
    result = system.compare(known, trace)
    fitted, basis = system.fitted, result.bases[0]
    (block,), (own,) = fitted.blocks, fitted.calibrations[basis.case_type].blocks
    population, final = block.population, basis.calibration.map
    by_source, moved = [population.values[rows] for rows in population.rows], set()

    def bounded(one, other):
        evidence = block.whole.evidence(Pairs.one(one, other))[0]
        return np.clip(
            dense.calibrated(evidence, basis.calibration.combination, final), final.lower, final.upper
        )

    for pair, k, t in zip(
        np.flatnonzero(truth(result)),
        features(known).reshape(12, 3, 4),
        features(trace)[:, None],
        strict=True,
    ):
        expected = {"bounds": bounded(k, t)}
        apart = np.linalg.norm(
            block.geometry.sources - block.geometry.located(Pairs.one(k, t)).damped[:3].mean(0), axis=1
        )
        rivals = [bounded(k, population.values[rows]) for rows in basis.splits.trace[apart <= own.reach]]
        expected["look-alikes"] = dense.after_look_alikes(expected["bounds"], rivals, 60, RECIPE)

        usual = own.typicality.usual
        remote = max(
            ((dense.remoteness(by_source, x, RECIPE) - usual.median) / usual.step).max() for x in (k, t)
        )
        worth = own.typicality.closeness(dense.closeness(by_source, k, t, RECIPE)) / np.log(10)
        expected["typicality"] = dense.after_typicality(
            expected["look-alikes"], remote, worth, own.typicality.allowance, 60, final.upper, RECIPE
        )
        difference, usual = dense.difference(by_source, k, t, RECIPE), own.mismatch.overall
        steps = (difference - usual.median[0]) / usual.step[0]
        expected["mismatch"] = dense.after_mismatch(expected["typicality"], steps, final.upper, RECIPE)

        row = result.table.iloc[pair]
        if "outside" not in row["guard"]:
            assert {step: after(result, step)[pair] for step in expected} == pytest.approx(
                expected, abs=2e-3, nan_ok=True
            )
            moved |= set(result.steps.query("known == trace == @row.known")["step"])
        assert row["difference"] == pytest.approx(np.exp(difference - usual.median[0]), rel=1e-4)
        assert row["distinguishable"] == (steps > RECIPE.mismatch_limit)
    assert moved >= {"calibration", "bounds", "look-alikes", "typicality"}


def test_a_pairs_rows_form_a_chain_that_ends_in_its_value_and_each_has_a_reason(system, tmp_path):
    known, trace = split(sources(12, 6, seed=4), 3)
    known = known.assign(
        f0x=known["f0x"].mask(known.index % 5 == 0), source=known["source"].replace("s1", "s0")
    )
    trace = trace.assign(
        f1x=trace["f1x"] + 400 * (trace["source"] == "s5"), source=trace["source"].replace("s3", "s2")
    )
    result = system.compare(known, trace)
    steps = pd.read_csv(kbf_jax.save(result, tmp_path) / "steps.csv")
    assert {"gaps", "bounds", "typicality", "trace groups", "known groups"} < set(steps["step"])
    assert steps["reason"].str.endswith(".").all()
    for (_, chain), value in zip(
        steps.groupby(["known", "trace"], sort=False), result.table["log10_bf"], strict=True
    ):
        np.testing.assert_allclose([0, *chain["after"]], [*chain["before"], value])


def test_a_gap_shrinks_its_difference_to_the_usual_error(system):
    known, trace = split(sources(1, 4, seed=5), 2)
    trace = trace.assign(f0x=[trace["f0x"].iloc[0] + 0.3, np.nan])
    fitted, tables = system.fitted, system.compare(known, trace).data.tables
    (one,), (other,) = (prepared(fitted, tables[role], role)[1] for role in ("known", "trace"))
    numbers = np.zeros((2, 1), int)
    (batch,) = batches(one.screened, other.screened, tuple(numbers), fitted.blocks[0].screen.copies)
    (part,) = imputed(batch, one.completed, other.completed, numbers, fitted.blocks[0].gaps)
    before, shrunk = (np.subtract(*each.means(each.values))[0] for each in (batch.given, part.batch.given))
    assert shrunk[0] == pytest.approx(dense.shrunk_difference(before[0], (2, 2), (2, 1)), rel=0.15)
    np.testing.assert_allclose(shrunk[1:], before[1:])


def test_support_with_gaps_is_at_most_that_of_the_measured_features(system):
    known, trace = split(sources(20, 3, seed=6), 2)
    result, gaps = system.compare(known, trace.assign(f0x=np.nan, f2x=np.nan)), system.fitted.blocks[0].gaps
    normal, kept = gaps.normal, np.ix_([1, 3], [1, 3])
    means = (
        normal.standardised(features(known)).reshape(20, 2, 4).mean(1),
        normal.standardised(features(trace)),
    )
    share, expected = gaps.information[[1, 3]].sum() / gaps.information.sum(), []
    for k, t, value in zip(*means, after(result, "calibration")[truth(result)], strict=True):
        marginal = dense.marginal_factor(
            k[[1, 3]], t[[1, 3]], (2, 1), normal.within[kept], normal.between[kept], 4
        )
        expected.append(dense.after_gaps(value, share, marginal))
    np.testing.assert_allclose(after(result, "gaps")[truth(result)], expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_the_partitions_have_the_probabilities_of_their_oracle(system, seed):
    points = np.random.default_rng(seed).normal(size=(7, 4))
    sets = system.compare(points, points[:1] + 1).data.tables["known"]
    groups = Groups.of(
        sets, lambda i, j: np.linalg.norm(points[i] - points[j], axis=1), Cohesion((1, 3), (0, 0))
    )
    ours = {frozenset(frozenset(groups.rows[g].tolist()) for g in own): p for p, own in groups.partitions[0]}
    assert ours == pytest.approx(dense.partitions(pdist(points), (1, 3)), abs=1e-3)


@pytest.mark.parametrize("role", ["known", "trace"])
def test_a_set_that_may_be_split_gets_the_mean_over_its_partitions(system, role):
    own, other = np.split(features(sources(1, 5, seed=7)), [3])
    for offset in np.arange(0.5, 3, 0.05):
        sets = {"known": other, "trace": other} | {role: own + np.outer([0, 0, 1], [offset, 0, 0, 0])}
        result = system.compare(**sets)
        partitions = getattr(result.outcome, role).partitions.get(0, [])
        if len(partitions) == 2 and partitions[0].probability < 0.8:
            break
    by_group, groups = result.outcome.by_group.reported, getattr(result.outcome, role)
    values = [
        dense.over_known_groups(by_group[own], groups.sizes[own])
        if role == "known"
        else dense.over_trace_groups(by_group[own])
        for _, own in partitions
    ]
    assert abs(values[0] - values[1]) > 0.2
    assert result.log10_bf == pytest.approx(dense.over_partitions(values, [p for p, _ in partitions]))
    assert "may also be grouped as" in result.table["notes"][0]


def test_sets_that_may_share_a_session_get_the_weaker_value_and_1_if_the_two_disagree():
    rng, population = np.random.default_rng(0), sources(40, 6, within=0.1)
    days = rng.normal(0, 0.25, (80, 4)).repeat(3, 0)
    population = changed(population, features(population) + days).assign(session=np.arange(240) // 3 % 2)
    known, trace = split(sources(30, 4, within=0.1, seed=1), 2)
    trace = changed(trace, features(trace) + rng.normal(0, 0.25, (30, 4)).repeat(2, 0))
    system = kbf_jax.compare(population, known, trace, model="profile", recipe=RECIPE).system

    def values(*sessions):
        sets = (
            (known.assign(session=1), trace.assign(session=[*sessions] * 30)) if sessions else (known, trace)
        )
        return system.compare(*sets).table["log10_bf"].to_numpy()

    apart, together = values(2, 2), values(1, 1)
    outcome = system.compare(known, trace).outcome
    is_plain = np.outer(*(np.diff(groups.starts) == 1 for groups in (outcome.known, outcome.trace))).ravel()
    given = is_plain & ~np.isnan(apart + together)
    assert (apart * together < 0).sum() > 10
    for sessions, share in (((), 1), ((1, 2), 0.5)):
        expected = [
            dense.after_sessions(*each, share) for each in zip(apart[given], together[given], strict=True)
        ]
        np.testing.assert_allclose(values(*sessions)[given], expected, atol=1e-9)


def test_blocks_give_no_more_than_their_product_nor_than_their_look_alikes_allow():
    means = np.random.default_rng(1).normal(size=(100, 8))
    means[:3] = means[0]
    names = {f"f{j}x": f"{'ab'[j // 4]}:f{j}" for j in range(8)}
    population, known, trace = (
        measured(own, n, seed, 0.05).rename(columns=names)
        for seed, (own, n) in enumerate(((means, 2), (means[:8], 1), (means[:8], 1)))
    )
    steep = {"folds": 4, "smoothing": 1e-6}  # so that the joint value lies far beyond its bound
    result = kbf_jax.compare(population, known, trace, model="score-lr", recipe=steep)
    own = result.blocks["log10_bf"].fillna(0).to_numpy().reshape(-1, 2)
    expected = list(map(dense.after_independence, after(result, "sessions"), own))
    np.testing.assert_allclose(after(result, "independence"), expected)
    lowered = np.min(
        [(each.after("bounds") - each.after("look-alikes"))[0] for each in result.outcome.by_block]
    )
    assert lowered > 1
    assert after(result, "joint bounds")[0] > result.table["log10_upper_bound"][0] - lowered
    assert result.table["log10_bf"][0] == pytest.approx(result.table["log10_upper_bound"][0] - lowered)


def test_the_promised_figures_are_those_of_the_whole_weighing():
    """A harsher check changes no calibrated value, and must show in the promise as it does in cases."""
    population, cases = sources(40, 3), split(sources(60, 3, seed=1), 2)
    usual, harsh = (
        kbf_jax.compare(population, *cases, model="profile", recipe={"folds": 4, "mismatch_limit": limit})
        for limit in (RECIPE.mismatch_limit, -0.8)
    )
    before, promised = (each.bases[0].performance.figures for each in (usual, harsh))
    assert promised["cllr_calibrated"] == before["cllr_calibrated"]
    assert promised["cllr"] > before["cllr"] + 0.1
    for figure, column in (("withheld_same", "withheld"), ("distinguished_same", "distinguishable")):
        assert promised[figure] == pytest.approx(harsh.table[column][truth(harsh)].mean(), abs=0.15)
        assert promised[figure] > 0.2
