"""Every shipped config runs at a tiny size, on simulated paint, and shows what its study is about."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments import mnist, paint
from experiments.cans import read_cans
from experiments.normality import mardia
from kbf_jax import InputError
from kbf_jax.api.demo import simulate_paint
from kbf_jax.runner.config import flatten
from kbf_jax.runner.run import run

CONFIGS = Path(__file__).parents[2] / "configs"
CANS = {"putative": [1, 2], "others": [3]}
PSEUDO = CANS | {"sets": 2, "splines": 60}


@pytest.fixture(scope="module")
def paint_folder(tmp_path_factory):
    """24 cans, dealt to three tables as the real ones are."""
    folder, table = tmp_path_factory.mktemp("paint"), simulate_paint(24)
    can, chip = np.divmod(np.arange(len(table)), 7)
    role = np.select([can % 2 == 0, chip < 4], ["population", "known"], "trace")
    for name, rows in table.groupby(role):
        rows.to_csv(folder / f"{name}.csv.gz", index=False)
    return folder


@pytest.fixture
def tiny(tmp_path, paint_folder):
    """Run a shipped config once, with some of its values replaced. A key that it lacks is a mistake."""

    def run_tiny(name, **changes):
        config = flatten(tomllib.loads((CONFIGS / f"{name}.toml").read_text(encoding="utf-8")))
        config["study"] = str(CONFIGS / config["study"])
        for change, value in (
            changes | {"paint": str(paint_folder)} if "data.paint" in config else changes
        ).items():
            (key,) = [key for key in config if key.endswith(f".{change}")]
            config[key] = value
        lines = [
            f"{'.'.join(map(json.dumps, key.split('.')))} = {json.dumps(x)}" for key, x in config.items()
        ]
        (tmp_path / f"{name}.toml").write_text("\n".join(lines))
        results = run(tmp_path / f"{name}.toml", tmp_path / name, repetitions=1, jobs=1)
        only_decisions = "decision" in results and "log10_bf" not in results
        assert only_decisions or list((tmp_path / name / "figures").glob("*.png"))
        return results

    return run_tiny


def test_every_config_is_run_here_and_named_in_the_manual():
    tests = Path(__file__).read_text(encoding="utf-8")
    manual = (CONFIGS.parent / "docs" / "reproduction.md").read_text(encoding="utf-8")
    for config in CONFIGS.glob("*.toml"):
        assert f'"{config.stem}"' in tests
        assert config.stem in manual


def test_the_two_ratios_meet_only_for_a_source_without_variance(tiny):
    gap = tiny("figure-2.1", cases=200).groupby(["ratio", "known"])["gap"].max()
    assert gap["common source (2.3)", "(c) no variance"] < 0.01
    assert gap["common source (2.3)", "(a) common"] > 0.1
    assert gap["score, common source", "(b) rare"] > 1  # a score is blind to rarity


def test_the_object_covariance_has_the_terms_of_table_3_1(tiny):
    m1, m2, v1, v2 = 3, 5, 0.15, 0.23
    variances = [2 * m1**2 * v1 + v1**2, 2 * m2**2 * v2 + v2**2, m1**2 * v2 + m2**2 * v1 + v1 * v2]
    shared = np.outer([m1**2, m2**2, m1 * m2], [v1, v2]).ravel()
    for _, rows in tiny("figure-3.1").groupby("hypothesis"):
        np.testing.assert_allclose(rows["covariance"], np.sort([0, *variances, *shared]))


def test_the_class_blocks_have_the_eigenvalues_of_table_3_3(tiny):
    n, a, e = 4, 0.25, 0.5
    blocks = tiny("figures-3.2-6.1-6.2", classes=[2]).set_index("block")[["eigenvalue", "multiplicity"]]
    within = [[e, n * (n - 3) / 2], [(n - 2) * a + e, n - 1], [2 * (n - 1) * a + e, 1]]
    np.testing.assert_allclose(blocks.loc["V11"], within)
    np.testing.assert_allclose(
        blocks.loc["V12"], [[e, (n - 1) ** 2], [n * a + e, 2 * n - 2], [2 * n * a + e, 1]]
    )


def test_the_design_matrices_split_as_published(tiny):
    results = tiny("figures-9.1-9.4").set_index("matrix")
    assert results["parts"].to_dict() == {"PP'": 5, "QQ'": 2, "RR'": 2, "TT'": 8}
    np.testing.assert_allclose(results["largest"], [2, 2, 1, 4])


def test_each_population_block_has_unit_variance(tiny):
    results = tiny("figures-9.5-9.6", sources=2)
    assert results["block"].nunique() == 6
    for _, block in results.groupby("block"):
        assert np.average(block["eigenvalue"], weights=block["multiplicity"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "changes", "parameters"),
    [
        ("table-3.8", {"controls": [8]}, 6),
        ("table-3.8-objects", {"controls": [8]}, 6),
        ("tables-9.9-9.14", {"sources": [5], "controls": [6]}, 8),
        ("specific-source-recovery", {"sources": [10], "controls": [3]}, 8),
    ],
)
@pytest.mark.slow
def test_the_posteriors_recover_the_parameters(tiny, name, changes, parameters):
    results = tiny(name, **changes)
    assert set(results["method"].value_counts()) == {parameters}
    exact = results[results["method"] == "exact"]
    assert not exact["failed"].any()
    assert (abs(exact["posterior_median"] - exact["truth"]) < 1.5 * (exact["high"] - exact["low"])).all()
    assert (exact["high"] - exact["low"] < 2 * exact["truth"]).all()


@pytest.mark.parametrize(("name", "least"), [("table-4.1", 0.7), ("table-7.1", 0.5)])
def test_digits_are_classified_far_better_than_by_chance(tiny, name, least):
    accuracy = tiny(name, controls=[5], sets=15).set_index("method")["accuracy"]
    assert accuracy[["score model", "default", "SVM, summed", "logistic, summed"]].min() > least
    assert accuracy["SVM, triplet"] <= min(accuracy["SVM, overall"], accuracy["SVM, vote"])


def test_the_default_classifier_beats_its_summed_rivals_on_digits():
    rows = [mnist.classify_digits(seed, "rbf", [3, 5, 6, 8, 9], 10, 25, 3) for seed in range(4)]
    means = pd.DataFrame([row for draw in rows for row in draw]).groupby("method").mean()
    assert means["accuracy"].idxmax() == "default"
    assert abs(means["excess"]["default"]) < 0.035


def test_scores_grow_more_normal_with_the_dimension(tiny):
    results = tiny("figures-9.13-9.14", dimensions=[5, 200], sets=300, points=400)
    skewness = results.set_index(["origin", "dimension"])["skewness"]
    assert skewness["within", 200] < skewness["within", 5] / 3


def test_mardias_measures_vanish_for_a_normal_sample_only():
    rng, mixing = np.random.default_rng(0), np.triu(np.ones((3, 3)))
    assert mardia(rng.normal(size=(50_000, 3)) @ mixing) == pytest.approx(
        {"skewness": 0, "excess_kurtosis": 0}, abs=0.2
    )
    # Each exponential coordinate adds its squared skewness, 4, and its excess kurtosis, 6.
    assert mardia(rng.exponential(size=(50_000, 3)) @ mixing) == pytest.approx(
        {"skewness": 12, "excess_kurtosis": 18}, rel=0.15
    )


def test_each_can_gives_two_triplets(tiny):
    results = tiny("figure-10.2")
    assert results["triplets"].tolist() == [48, 48]
    assert (results["skewness"] > 0).all()


def test_pseudo_spectra_score_like_real_ones(tiny):
    score = tiny("figure-10.1", splines=120).set_index("spectra")["mean_score"]
    assert score["pseudo"] == pytest.approx(score["real"], abs=1)


def test_pseudo_spectra_have_the_chips_mean_and_covariance(paint_folder):
    cans = read_cans(paint_folder)
    real, drawn = cans.measured(2), cans.pseudo(2, 20_000, 241, np.random.default_rng(0))
    assert len(real) == 7
    np.testing.assert_allclose(drawn.mean(0), real.mean(0), atol=0.002)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(real.T), atol=0.05 * real.var(0).max())
    with pytest.raises(InputError, match="no can 25"):
        cans.measured(25)


def test_the_nearest_can_is_another_and_part_of_the_spectrum_is_ignored(tiny):
    (row,) = tiny("figure-10.3").itertuples()
    assert row.nearest != row.can
    assert 0 < row.ignored <= 0.6


@pytest.mark.parametrize(
    ("name", "changes", "methods"),
    [
        ("tables-10.1-10.12", PSEUDO | {"sources": 4}, 2),
        ("tables-10.13-10.18", PSEUDO | {"sources": 4, "putative": [1]}, 2),
        ("paint-larger-populations", PSEUDO | {"sources": [8]}, 1),
        ("paint-held-out", CANS | {"sources": 4, "random_cans": 2}, 1),
    ],
)
def test_the_same_can_gets_more_support(tiny, name, changes, methods):
    results = tiny(name, **changes)
    assert (results["same"] == (results["known"] == results["trace"])).all()
    raw = results.pivot_table("log10_bf_raw", "method", "same")
    assert len(raw) == methods
    assert (raw[True] > raw[False]).all()


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("paint-library", CANS | {"sources": 4, "splits": [2]}),
        (
            "paint-near-twins",
            {"named": [1], "pairs": 2, "sources": 4, "library": [True], "methods": ["two-stage"]},
        ),
    ],
)
def test_the_two_stage_test_matches_the_same_can_more_often(tiny, name, changes):
    results = tiny(name, **changes)
    assert (results["known_set"] == results["trace_set"]).all()
    matched = results.groupby("same")["decision"].mean()
    assert matched[True] > matched[False]


def test_ties_are_errors_and_the_propositions_count_equally():
    values = [1.0, 0.0, -1.0, -1.0, -1.0, 2.0]
    same = np.arange(6) < 2
    results = pd.DataFrame(dict.fromkeys(paint.STAGES, values)).assign(
        repetition=1, cans="named", method="default", known=1, trace=2 - same, same=same
    )
    rates = paint.summarise(results)["rates"].set_index(["stage", "quantity"])["mean"]["reported"]
    assert rates[["error_same", "error_different", "error", "tie"]].tolist() == [0.5, 0.25, 0.375, 0.25]


def test_a_trace_matches_its_own_can_more_often_than_another(tiny):
    results = tiny("figure-10.4", controls=[4], splits=1, splines=60)
    for _, rows in results.groupby("spectra"):
        assert rows["can"].tolist() == list(range(1, 25))
        assert rows["match_probability"].mean() < 0.5 < 1 - rows["rejected_from_own"].mean()
