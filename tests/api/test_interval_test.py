import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.api.demo import simulate_paint
from tests.synthetic import changed, features, sources

LOGS = sources(60, 3, p=3, within=0.02)
LOGS = changed(LOGS, 2 + 0.3 * features(LOGS))
POPULATION = changed(LOGS, 10 ** features(LOGS))
KNOWN = pd.DataFrame({"f0x": [99.0, 100, 101], "f1x": [90.0, 100, 110], "f2x": [49.9, 50, 50.1]})


@pytest.fixture(scope="module")
def system():
    return kbf_jax.fit(POPULATION, model="profile", recipe={"split_cost": 1e6})


def trace(*values):
    return pd.DataFrame([values], columns=KNOWN.columns)


def test_the_intervals_are_four_deviations_of_at_least_three_percent(system):
    result = system.compare(KNOWN, trace(111, 139, 56.5), interval_test=True)
    table = result.interval_test.table
    np.testing.assert_allclose(table[["low", "high"]], [[88, 112], [60, 140], [44, 56]])
    assert table["within"].tolist() == [True, True, False]
    assert result.table["interval_test"][0] == "distinguishable"


def test_both_numbers_can_be_set(system):
    result = system.compare(
        KNOWN, trace(100.5, 101, 50.05), interval_test={"deviations": 2, "least_relative_deviation": 0}
    )
    np.testing.assert_allclose(result.interval_test.table["high"], [102, 120, 50.2])


def test_a_disagreement_is_said_plainly(system, tmp_path):
    known = KNOWN.assign(f1x=[99.5, 100, 100.5])
    result = system.compare(known, trace(111, 89, 55.5), interval_test=True)
    assert result.log10_bf < -1
    assert result.table[["interval_test", "interval_test_disagrees"]].iloc[0].tolist() == [
        "indistinguishable",
        True,
    ]
    page = (kbf_jax.save(result, tmp_path) / "report.html").read_text(encoding="utf-8")
    assert page.index("The test and the factor disagree") < page.index("<h1>Annex")
    assert kbf_jax.verify(tmp_path, system)


@pytest.mark.parametrize(
    ("cell", "within"), [("<10", False), ("<200", pd.NA), ("n.d.", pd.NA), (np.nan, pd.NA)]
)
def test_a_non_detect_differs_only_if_its_limit_is_under_the_interval(system, cell, within):
    table = system.compare(KNOWN, trace(cell, 100, 50), interval_test=True).interval_test.table
    assert table["within"].tolist() == [within, True, True]


def test_the_error_rates_are_those_of_a_loop_over_the_population(system):
    rates = system.compare(KNOWN, trace(100.5, 101, 50.05), interval_test=True).interval_test.error_rates
    splits, x = system.fitted.validated[0].splits, system.fitted.population.values
    means, deviations = x[splits.known].mean(1), x[splits.known].std(1, ddof=1)
    alike = np.array(
        [
            [
                (np.abs(x[rows].mean(0) - mean) <= 4 * np.maximum(sd, 0.03 * mean)).all()
                for rows in splits.trace
            ]
            for mean, sd in zip(means, deviations, strict=True)
        ]
    )
    assert rates["false_exclusions"] == pytest.approx(1 - alike.diagonal().mean())
    assert rates["false_inclusions"] == pytest.approx(alike[~np.eye(60, dtype=bool)].mean())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LOGS, "look like logarithms"),
        (changed(LOGS, features(LOGS) - 2), "look like logarithms"),
        (simulate_paint(8, 3), "not spectra"),
    ],
)
def test_it_needs_concentrations(table, message):
    with pytest.raises(kbf_jax.InputError, match=message):
        kbf_jax.compare(table[3:], table[:2], table[2:3], interval_test=True)


def test_a_stray_that_was_set_aside_widens_no_interval():
    system = kbf_jax.fit(POPULATION, model="profile")
    known, other = KNOWN.assign(f1x=[99.5, 100, 100.5]), trace(150, 100, 50)
    clean, with_stray = (
        system.compare(each, other, interval_test=True)
        for each in (known, pd.concat([trace(300, 20, 200), known]))
    )
    pd.testing.assert_frame_equal(with_stray.interval_test.table, clean.interval_test.table)
    assert with_stray.table["interval_test"][0] == "distinguishable"


def test_a_known_set_whose_groups_disagree_is_not_tested():
    known = pd.concat([trace(100, 100, 50), trace(300, 20, 200)])
    table = kbf_jax.compare(
        POPULATION, known, trace(101, 99, 50.5), model="profile", interval_test=True
    ).table
    assert table[["withheld", "interval_test"]].iloc[0].tolist() == [True, "not tested"]
