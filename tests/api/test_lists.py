"""A matcher's scores as a list of comparisons."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.cli import main
from kbf_jax.validation.metrics import cross_entropy
from tests.synthetic import comparisons

LABELLED, CASES = comparisons(60, seed=0), comparisons(80, seed=1)
SAME = CASES["same"].to_numpy(bool)


@pytest.fixture(scope="module")
def system():
    return kbf_jax.fit(comparisons=LABELLED)


def values(system, cases=CASES):
    return system.compare(cases).table["log10_bf"].to_numpy()


def test_the_factors_are_near_the_true_ratios(system):
    true = (3 * CASES["score"] - 4.5) / np.log(10)  # for N(3, 1) against N(0, 1)
    assert cross_entropy(values(system), SAME) < 1.15 * cross_entropy(true, SAME)
    assert system.table["cllr"][0] == pytest.approx(cross_entropy(values(system), SAME), abs=0.08)


def test_neither_direction_nor_unit_nor_order_nor_names_change_a_value(system):
    def changed(table):
        return table.assign(
            score=7 - 100 * table["score"],
            first="x" + table["first"].str[::-1],
            second="x" + table["second"].str[::-1],
        )

    other = kbf_jax.fit(comparisons=changed(LABELLED).sample(frac=1, random_state=0))
    np.testing.assert_allclose(values(other, changed(CASES)), values(system), atol=1e-5)


def test_several_columns_are_combined_whichever_way_each_runs(system):
    def with_distance(table, seed):
        return table.assign(distance=np.random.default_rng(seed).normal(-3.0 * table["same"]))

    both = kbf_jax.fit(comparisons=with_distance(LABELLED, 2))
    assert cross_entropy(values(both, with_distance(CASES, 3)), SAME) < 0.5 * cross_entropy(
        values(system), SAME
    )


def test_repeated_rows_of_named_sources_widen_no_bound(system):
    repeated = pd.concat([LABELLED] * 5)
    named, unnamed = kbf_jax.fit(comparisons=repeated), kbf_jax.fit(comparisons=repeated[["score", "same"]])
    bounds = ["log10_lower_bound", "log10_upper_bound"]
    np.testing.assert_allclose(named.table[bounds], system.table[bounds], atol=0.06)
    assert unnamed.table["log10_lower_bound"][0] < system.table["log10_lower_bound"][0] - 0.2
    assert any("does not name its sources" in note for note in unnamed.notes)
    assert not named.notes


def test_a_far_or_missing_score_gets_no_factor_and_every_row_keeps_its_place(system):
    table = system.compare(pd.DataFrame({"case": list("abcde"), "score": [3, 40, -40, np.nan, 0]})).table
    assert table["case"].tolist() == list("abcde")
    assert table["withheld"].tolist() == [False, True, True, True, False]
    assert "far outside" in table["notes"][1]


def test_the_answers_in_a_case_are_never_read(system):
    np.testing.assert_array_equal(
        values(system, CASES.assign(same="?", first="a", second="a")), values(system)
    )


def test_another_systems_ratios_are_judged_as_they_stand():
    path = Path(__file__).parents[1] / "reference/metrics.csv"
    table = pd.read_csv(path).set_axis(["same", "llr"], axis=1)
    row = kbf_jax.validate(comparisons=table, log10_ratios="llr").table.iloc[0]
    assert (row["cllr"], row["cllr_min"]) == pytest.approx((0.32934303206341, 0.25576576055828))
    assert (row["log10_lower_bound"], row["log10_upper_bound"]) == pytest.approx((-1.02, 1.87))


def test_the_commands_fit_weigh_validate_and_verify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LABELLED.to_csv("labelled.csv", sep=";", decimal=",", index=False)
    CASES[:20].assign(score=CASES["score"][:20].mask(CASES.index[:20] == 3), remark="=1+1").to_csv(
        "cases.csv"
    )
    for line in (
        "fit --comparisons labelled.csv --out lab",
        "compare --system lab/system.kbf --comparisons cases.csv --out case",
        "verify case --system lab/system.kbf",
        "validate --comparisons labelled.csv --out crossed",
        "validate --comparisons labelled.csv --log10-ratios score --out theirs",
    ):
        assert main(line.split()) == 0, line
    assert all(Path(name, "tippett.png").exists() for name in ("lab", "crossed", "theirs"))
    text = Path("case/results.csv").read_text(encoding="utf-8")
    assert "'=1+1" in text
    value = repr(float(kbf_jax.read_results("case")[0]["log10_bf_calibrated"][0]))
    Path("case/results.csv").write_text(text.replace(value, "1.25"), encoding="utf-8")
    assert "row 1" in kbf_jax.verify("case", "lab").differences[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LABELLED[["score"]], "needs a column same"),
        (LABELLED.assign(same=2), "'2' is neither 1 nor 0"),
        (LABELLED.assign(second=LABELLED["second"] + "b"), "must name the sources, not the objects"),
        (LABELLED.drop(columns="second"), "only one source of each pair"),
        (LABELLED.query("same == 0"), "at least 4 comparisons of each kind"),
        (LABELLED.assign(score=1.5), "the same scores"),
        (LABELLED.assign(line=np.arange(len(LABELLED))), "numbers the rows"),
    ],
    ids=range(7),
)
def test_a_faulty_list_is_refused(table, message):
    with pytest.raises(kbf_jax.InputError, match=message):
        kbf_jax.fit(comparisons=table)


def test_a_list_and_tables_of_objects_do_not_mix(system):
    with pytest.raises(kbf_jax.InputError, match="takes only --comparisons"):
        kbf_jax.compare(known=np.ones((2, 2)), trace=np.ones((2, 2)), system=system)
    with pytest.raises(kbf_jax.InputError, match="cannot go with kernel"):
        kbf_jax.fit(comparisons=LABELLED, kernel="gaussian")
    with pytest.raises(kbf_jax.InputError, match="fitted on 'score', which the table of comparisons lacks"):
        system.compare(CASES.rename(columns={"score": "value"}))


@pytest.mark.parametrize("code", [-9999, 9999])
def test_a_code_for_a_failure_is_left_out_and_validates_nothing(system, code):
    other = kbf_jax.fit(comparisons=pd.concat([LABELLED, LABELLED[:1].assign(score=code)]))
    np.testing.assert_allclose(values(other), values(system))
    assert np.isnan(values(other, CASES[:1].assign(score=code / 2))).all()
    assert any(f"such as {code}" in note for note in other.notes)


def test_a_skewed_distance_loses_little_and_its_long_tail_excuses_no_impossible_score(system):
    def as_distance(table):
        return table.assign(score=np.exp(-1.5 * table["score"]))

    other = kbf_jax.fit(comparisons=as_distance(LABELLED))
    cllr = cross_entropy(np.nan_to_num(values(other, as_distance(CASES))), SAME)
    assert cllr < 1.1 * cross_entropy(values(system), SAME)
    assert np.isnan(values(other, CASES[:1].assign(score=-20))).all()
