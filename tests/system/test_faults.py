"""Cases in which two steps meet, or in which a measurement is at fault."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

import kbf_jax
from tests.synthetic import changed, features, sources, split, truth

QUICK = {"model": "profile", "recipe": {"folds": 4}}


def true_matches(result, column="log10_bf"):
    return result.table[column][truth(result)].to_numpy()


def on_two_instruments(r, n, seed):
    """Concentrations, first on A and then on B, which reads f0x three times as high."""
    table = sources(r, 2 * n, p=5, within=0.1, seed=seed)
    on_b = np.arange(len(table)) % (2 * n) >= n
    values = np.exp(features(table) / 2) * np.where(np.outer(on_b, np.arange(5) == 0), 3, 1)
    return changed(table, values).assign(condition=np.where(on_b, "B", "A"))


def test_conditions_are_removed_before_gaps_are_filled():
    (known, trace), population = split(on_two_instruments(60, 2, 1), 2), on_two_instruments(80, 3, 0)
    second = trace.index % 2 == 1
    deleted = kbf_jax.compare(population, known, trace[~second], **QUICK)
    emptied = deleted.system.compare(known, trace.assign(f0x=trace["f0x"].mask(second)))
    assert (true_matches(emptied) > 0).all()
    assert np.median(true_matches(emptied)) == pytest.approx(np.median(true_matches(deleted)), abs=0.4)

    lacking = deleted.system.compare(known[::2], known[1::2].assign(f0x=np.nan))
    assert (true_matches(lacking) > 0).all()
    assert "only empty cells or non-detects for f0x" in lacking.table["notes"][0]


def test_blocks_that_keep_one_feature_each_get_no_more_than_those_are_worth():
    names = {f"f{j}x": f"{'ab'[j // 3]}:f{j}" for j in range(6)}
    population, cases = (sources(r, 3, p=6, within=0.1, seed=r).rename(columns=names) for r in (120, 60))
    known, trace = split(cases, 2)
    trace = trace.assign(**dict.fromkeys(["a:f1", "a:f2", "b:f4", "b:f5"], np.nan))
    result = kbf_jax.compare(population, known, trace, **QUICK)
    assert np.mean(10 ** result.table["log10_bf"].fillna(0)[~truth(result)]) <= 1
    assert 10 < 10 ** np.median(true_matches(result)) < 150


def test_an_agreeing_reading_from_the_known_sets_day_reverses_nothing():
    def on_days(r, sessions, seed):
        table, days = sources(r, len(sessions), within=0.1, seed=seed), np.tile(sessions, r)
        effects = np.random.default_rng(seed + 1).normal(0, 0.4, (r, 2, 4))
        return changed(table, features(table) + effects[np.arange(r).repeat(len(sessions)), days]).assign(
            session=days
        )

    known, trace = split(on_days(60, [0, 0, 1, 1, 1, 1, 0], 2), 2)
    four = kbf_jax.compare(on_days(50, [0] * 4 + [1] * 4, 0), known, trace[trace["session"] == 1], **QUICK)
    five = four.system.compare(known, trace)
    assert np.mean(true_matches(five) < 0) <= np.mean(true_matches(four) < 0)
    assert np.nanmedian(true_matches(five)) > 0.7 * np.nanmedian(true_matches(four)) > 0


@pytest.mark.parametrize(("p", "within"), [(2, 0.05), (6, 0.15)])
def test_no_small_step_of_one_reading_moves_a_value_far(p, within):
    rng, steps = np.random.default_rng(p), np.arange(-2, 16, 0.04)
    system = kbf_jax.fit(sources(60, 4, p=p, within=within), **QUICK)
    for size, other_size, role in ((3, 1, "known"), (2, 2, "known"), (2, 2, "trace"), (1, 3, "trace")):
        direction = rng.normal(size=p)
        own, other = np.split(rng.normal(rng.normal(size=p), within, (size + other_size, p)), [size])
        moved = np.tile(own, (len(steps), 1, 1))
        moved[:, 0] += np.outer(steps, within * direction / np.linalg.norm(direction))
        sets = {"known": other, "trace": other} | {
            role: (moved.reshape(-1, p), np.arange(len(steps)).repeat(size))
        }
        values = system.compare(**sets).table["log10_bf"].fillna(0)
        assert np.ptp(values) > 0.1
        assert np.abs(np.diff(values)).max() <= 0.3


def test_one_feature_in_other_units_gets_no_factor_and_is_named():
    def logs(table):
        return changed(
            table, 2 + 0.25 * features(table) * np.where(np.arange(len(table)) < 12, 1.8, 1)[:, None]
        )

    known, trace = split(logs(sources(44, 3, p=10, within=0.05, seed=1))[12:], 2)
    result = kbf_jax.compare(
        logs(sources(100, 3, p=10, within=0.05)), known, trace.assign(f3x=trace["f3x"] + 3), **QUICK
    )
    assert np.isnan(true_matches(result)).all()
    assert all("at f3x" in note for note in true_matches(result, "notes"))
    assert set(true_matches(result, "differs_at")) == {"f3x"}


def test_curves_that_are_shifted_beyond_the_models_lags_get_no_factor():
    rng = np.random.default_rng(0)
    curves = gaussian_filter1d(rng.normal(size=(44, 400)), 2, axis=1)

    def marks(curves, n, start=60):
        starts = start + rng.integers(-4, 5, (len(curves), n))
        values = np.array(
            [curve[i : i + 240] for curve, own in zip(curves, starts, strict=True) for i in own]
        )
        return values + rng.normal(0, 0.03, values.shape), np.arange(len(curves)).repeat(n)

    known, read = marks(curves[30:], 1), {"kind": "spectrum"}
    within = kbf_jax.compare(marks(curves[:30], 2), known, marks(curves[30:], 1), read=read, **QUICK)
    assert (true_matches(within) > 0).mean() > 0.8
    for start in (82, 105):
        beyond = within.system.compare(known, marks(curves[30:], 1, start))
        assert np.isnan(true_matches(beyond)).all()
        assert all("calibration of the axis" in note for note in true_matches(beyond, "notes"))
        assert beyond.table["log10_bf"][~truth(beyond)].median() < -1

    # In a mixed trace, the exclusion of the other group must not stand for the case.
    mixed = np.vstack([marks(curves[30:31], 1, 90)[0], marks(curves[31:32], 1)[0]])
    assert np.isnan(within.system.compare(known[0][:1], mixed).log10_bf)


@pytest.fixture(scope="module")
def plain():
    population, (known, trace) = sources(60, 5, p=6), split(sources(8, 6, p=6, seed=1), 3)
    return kbf_jax.compare(population, known, trace, **QUICK).system, known, trace


def test_a_condition_that_the_system_does_not_know_gets_no_factor(plain):
    system, known, trace = plain
    sets = known.assign(condition="B"), trace.assign(condition="B")
    table = system.compare(*sets).table
    assert table["withheld"].all()
    assert "--exclude condition" in table["guard"][0]
    assert (true_matches(system.compare(*sets, read={"exclude": ["condition"]})) > 1).all()


def test_the_true_reading_of_a_fragment_whose_others_are_foreign_is_weighed(plain):
    system, known, trace = plain
    result = system.compare(known[:3], pd.concat([trace[3:6], trace[:1]]).assign(source="t", fragment="A"))
    assert result.groups["members"].tolist() == ["fragment A (rows 1, 2, 3)", "fragment A (row 4)"]
    assert result.log10_bf > 1


def test_fragments_that_agree_unusually_well_are_not_called_copies(plain):
    system, known, trace = plain
    precise = features(trace[:1]) + np.random.default_rng(0).normal(0, 0.01, (3, 6))
    result = system.compare(known[:3], precise)
    assert "agree more closely than the population's replicates" in result.table["notes"][0]
    assert "cop" not in result.table["notes"][0].replace("population", "")
    assert result.log10_bf == pytest.approx(
        system.compare(known[:3], precise.mean(0, keepdims=True)).log10_bf
    )


def test_a_difference_that_the_model_hardly_sees_is_found_and_takes_the_support():
    """The sources share their last feature, so the model gives it little weight."""

    def with_a_shared_feature(table):
        return table.assign(f5x=np.random.default_rng(len(table)).normal(0, 0.1, len(table)))

    known, trace = split(with_a_shared_feature(sources(20, 4, p=6, within=0.05, seed=1)), 2)
    drift = np.outer(np.ones(40), [0.2, -0.2, 0.2, -0.2, 0.2, 0])
    population = with_a_shared_feature(sources(60, 4, p=6, within=0.05))
    result = kbf_jax.compare(population, known, changed(trace, features(trace) + drift), **QUICK)
    alike = true_matches(result, "log10_bf_calibrated") > 0
    assert alike.sum() > 5
    assert true_matches(result, "distinguishable").mean() > 0.8
    assert np.nan_to_num(true_matches(result))[alike].mean() < 0.3
    assert "mismatch" in set(result.steps["step"])
    assert true_matches(result.system.compare(known, trace), "distinguishable").sum() == 0


def test_a_rare_source_keeps_what_its_closeness_is_worth(plain):
    system, known, trace = plain
    remote = [
        features(each[:3]) - features(known[:3]).mean(0) + 2.4 * np.resize([1, -1], 6)
        for each in (known, trace)
    ]
    result = system.compare(*remote)
    assert 1 < result.log10_bf <= np.log10(61) + 1e-9
    assert "few sources" in result.table["guard"][0]
