"""Lists of comparisons: their truth, their sources, and what must never become a score."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kbf_jax.errors import InputError, MappingError
from kbf_jax.io.comparisons import read_labelled, read_unlabelled
from kbf_jax.io.options import ReadOptions

FIRST, SECOND = np.triu_indices(20)
SAME = FIRST == SECOND
SCORE = np.random.default_rng(0).normal(2.0 * SAME).round(4)
LIST = pd.DataFrame({"score": SCORE, "same": 1 * SAME})


def read(table, **options):
    return read_labelled(table, ReadOptions(**options)).comparisons


def proposed(table, question):
    with pytest.raises(MappingError) as stop:
        read(table)
    assert re.search(question, " ".join(stop.value.questions)), stop.value
    return stop.value.mapping


def assert_right(comparisons, has_sources):
    np.testing.assert_array_equal(comparisons.scores, SCORE[:, None])
    np.testing.assert_array_equal(comparisons.same, SAME)
    assert (comparisons.sources is not None) == has_sources


@pytest.mark.parametrize(
    "name", ["list-truth-named-match.csv", "list-numbered-barrels.csv", "kaldi-trials.txt"]
)
def test_lists_as_laboratories_keep_them(name):
    listed = read(Path(__file__).parent / "exports" / name)
    assert (listed.scores.shape, listed.same.sum(), listed.sources.max() + 1) == ((465, 1), 30, 30)


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("match", 1, 0),
        ("label", 1, -1),
        ("trial", "target", "nontarget"),
        ("is_same", True, False),
        ("truth", "KM", "KNM"),
    ],
)
def test_the_usual_forms_of_the_truth(name, yes, no):
    assert_right(read(pd.DataFrame({"score": SCORE, name: np.where(SAME, yes, no)})), has_sources=False)


@pytest.mark.parametrize(("name", "yes", "no"), [("hypothesis", "H1", "H2"), ("different", 0, 1)])
def test_other_forms_are_a_question(name, yes, no):
    table = pd.DataFrame({"score": SCORE, name: np.where(SAME, yes, no)})
    assert_right(read(table, mapping=proposed(table, "the truth")), has_sources=False)


def test_a_third_answer_is_refused():
    with pytest.raises(InputError, match="'-1' is neither"):
        read(LIST.assign(same=LIST["same"].mask(LIST.index == 9, -1)))


def test_trials_without_a_header(write):
    names = [[f"id{k}/video/{side}.wav" for k in own] for side, own in enumerate((FIRST, SECOND))]
    for columns, has_sources in [
        ((1 * SAME, *names, SCORE), True),
        ((SCORE, np.where(SAME, "target", "nontarget")), False),
    ]:
        text = "".join(" ".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
        assert_right(read(write(text)), has_sources)
    case = read_unlabelled(write("spk1 spk7-utt2 0.5\nspk1 utt9 -2.5\n"), ReadOptions(), ["score"])
    assert case.comparisons.scores.tolist() == [[0.5], [-2.5]]


def test_the_truth_in_other_words_is_never_a_score():
    table = LIST.assign(verdict=np.where(SAME, 2, 7))
    assert_right(read(table), has_sources=False)
    with pytest.raises(InputError, match="'verdict' gives the truth away"):
        read(table, keep="verdict")


@pytest.mark.parametrize(
    "columns",
    [
        {"decision": 1 * (SCORE > 1)},
        {"gap": SECOND - FIRST},
        {"llr_if_mated": np.where(SAME, SCORE, np.nan)},
        {"id1": 7 * FIRST + SECOND % 3, "id2": 7 * SECOND + 3},
        {"gun": FIRST[::-1] + 100},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_what_may_give_the_truth_away_is_a_question(columns):
    table = LIST.assign(**columns)
    assert_right(read(table, mapping=proposed(table, next(iter(columns)))), has_sources=False)


def test_sources_without_the_truth_are_a_question():
    table = pd.DataFrame({"shoe_A": FIRST, "shoe_B": SECOND, "score": SCORE})
    assert_right(read(table, mapping=proposed(table, "two sources")), has_sources=True)


def test_labels_that_differ_only_in_case_or_spaces_are_a_question():
    second = [f"gun\u00a0{k}" if k % 3 else f"Gun {k}" for k in SECOND]
    table = pd.DataFrame({"first": [f"Gun {k}" for k in FIRST], "second": second, "score": SCORE})
    assert_right(read(table, mapping=proposed(table, "differ only in case")), has_sources=True)


@pytest.mark.parametrize(("scores", "code"), [(SCORE, 0), (SCORE, -1), ((10 * SCORE + 40).round(), -1)])
def test_a_score_that_recurs_is_a_question_and_then_no_score_in_a_case(scores, code):
    failed = np.arange(len(SAME)) % 8 == 0
    table = LIST.assign(score=np.where(failed, code, scores))
    [mapping] = proposed(table, f"{code} stands 27 times")
    np.testing.assert_array_equal(np.isnan(read(table, mapping=mapping).scores[:, 0]), failed)
    case = read_unlabelled(
        pd.DataFrame({"exhibit": [*"ab"], "score": [code, 2.5]}), ReadOptions(), ["score"], [mapping]
    )
    np.testing.assert_array_equal(case.comparisons.scores[:, 0], [np.nan, 2.5])
    mapping["columns"]["score"] = {"role": "score", "missing": []}
    assert not np.isnan(read(table, mapping=mapping).scores).any()


def test_counts_recur_without_a_question():
    cells = np.random.default_rng(1).poisson(np.where(SAME, 12, 0.4))
    assert read(LIST.assign(cmc=cells)).columns == ("score", "cmc")
