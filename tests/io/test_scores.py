from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.load import load

NAMES = ["007", "NA", "c", "d", "k1", "k2", "k3", "t"]
POINTS = np.random.default_rng(0).normal(size=8)
MATRIX = np.abs(POINTS[:, None] - POINTS)
SQUARE = pd.DataFrame(MATRIX, NAMES, NAMES)
PAIRS = pd.DataFrame(
    [(a, b, SQUARE.loc[a, b]) for a, b in combinations(NAMES, 2)], columns=["a", "b", "score"]
)
TABLES = {
    "population": pd.DataFrame({"object": ["d", "c", "NA", "007"], "source": list("xxyy")}),
    "known": pd.DataFrame({"object": ["k1", "k2", "k3"], "source": list("uuv")}),
    "trace": pd.DataFrame({"object": ["t"]}),
}
ORDER = [3, 2, 1, 0, 4, 5, 6, 7]
DIAGONAL = np.eye(8, dtype=bool)


def assert_scores(data):
    places = np.concatenate([table.values[:, 0] for table in data.tables.values()])
    scores = data.tables["trace"].scores
    assert places.dtype.kind == "i"
    assert all(table.scores is scores for table in data.tables.values())
    assert not np.isinf(scores).any()
    np.testing.assert_array_equal(
        scores[np.ix_(places, places)][~DIAGONAL], MATRIX[np.ix_(ORDER, ORDER)][~DIAGONAL]
    )


def without(a, b):
    return PAIRS[(PAIRS["a"] != a) | (PAIRS["b"] != b)]


def changed(value, mirrored=False):
    square = SQUARE.astype(object)
    square.loc["c", "d"] = value
    if mirrored:
        square.loc["d", "c"] = value
    return square.to_csv()


FILES = {
    "square": SQUARE.to_csv(),
    "European, under a title": "Scores\n\n" + SQUARE.to_csv(sep=";", decimal=",", index_label="object"),
    "columns in another order": SQUARE[NAMES[::-1]].to_csv(),
    "header only": SQUARE.to_csv(index=False),
    "no corner": SQUARE.to_csv(index_label=False),
    "no diagonal": SQUARE.mask(DIAGONAL).to_csv(),
    "infinite diagonal": SQUARE.mask(DIAGONAL, np.inf).to_csv(),
    "one triangle": SQUARE.where(np.tri(8, dtype=bool)).to_csv(),
    "pairs": PAIRS.to_csv(index=False),
    "pairs without a header": PAIRS.to_csv(index=False, header=False),
    "pairs, numbered, score first": PAIRS[["score", "b", "a"]].to_csv(),
    "pairs both ways": SQUARE.stack().to_csv(header=False),
}


@pytest.mark.parametrize("form", FILES)
def test_score_files(write, form):
    tables = {role: write(frame.to_csv(index=False), f"{role}.csv") for role, frame in TABLES.items()}
    data = load(tables, scores=write(FILES[form]))
    assert_scores(data)
    assert data.tables["trace"].names == ["trace"]
    assert data.inputs["scores"]["objects"] == 8


@pytest.mark.parametrize("scores", [SQUARE, SQUARE.reset_index(), PAIRS])
def test_score_frames(scores):
    data = load(TABLES, scores=scores)
    assert_scores(data)
    assert_scores(load(data.tables))


def test_unnamed_objects_go_by_position(write, tmp_path):
    tables = {
        "population": (ORDER[:4], list("xxyy")),
        "known": np.arange(4, 7),
        "trace": write("object\n7\n"),
    }
    np.save(tmp_path / "scores.npy", MATRIX)
    bare = write(SQUARE.to_csv(index=False, header=False), "bare.csv")
    hollow = write(SQUARE.mask(DIAGONAL).to_csv(index=False, header=False), "hollow.csv")
    numbered = write(pd.DataFrame(MATRIX).to_csv(), "numbered.csv")
    for scores in [MATRIX, pd.DataFrame(MATRIX), tmp_path / "scores.npy", bare, hollow, numbered]:
        assert_scores(load(tables, scores=scores))


def score(data, a, b):
    return data.tables["trace"].scores[data.objects.index(a), data.objects.index(b)]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("007", "t", SQUARE.loc["t", "NA"]),  # with the rest of that source
        ("c", "k3", SQUARE.loc["k3", "d"]),
        ("k1", "t", SQUARE.loc["k2", "t"]),
        ("NA", "c", (SQUARE.loc["c", "007"] + SQUARE.loc["d", "NA"]) / 2),
        ("k1", "k2", SQUARE.loc[["k1", "k2"], NAMES[:4]].mean(axis=None)),  # their other scores differ
        ("c", "d", SQUARE.loc["007", "NA"]),
    ],
)
def test_a_missing_score_is_that_with_the_rest_of_the_source(a, b, expected):
    data = load(TABLES, scores=without(a, b))
    assert score(data, a, b) == score(data, b, a) == pytest.approx(expected)
    assert any("lacks 1 of the scores" in note for note in data.notes)


@pytest.mark.parametrize(("a", "b"), [("k1", "k3"), ("k3", "t")])
def test_no_score_is_made_up_for_two_sets(a, b):
    data = load(TABLES, scores=without(a, b))
    assert np.isnan(score(data, a, b))
    assert not data.notes


def test_an_object_needs_half_of_its_scores_with_the_population():
    few = PAIRS[~((PAIRS["b"] == "t") & PAIRS["a"].isin(["007", "NA", "c"]))]
    with pytest.raises(InputError, match=r"'t', of the trace table, has scores with only 25%.*--comparisons"):
        load(TABLES, scores=few)


def test_a_little_asymmetry_is_averaged():
    noisy = SQUARE * np.random.default_rng(1).normal(1, 0.03, MATRIX.shape)
    pairs = noisy.stack().rename_axis(["a", "b"]).reset_index(name="score")
    for scores in (noisy, pairs):
        data = load(TABLES, scores=scores)
        assert (
            score(data, "c", "t")
            == score(data, "t", "c")
            == pytest.approx((noisy + noisy.T).loc["c", "t"] / 2)
        )
        assert any("28 pairs have two scores that differ a little" in note for note in data.notes)


def test_columns_in_another_order_than_the_rows_are_no_little_asymmetry():
    with pytest.raises(InputError, match="must be symmetric"):
        load(TABLES, scores=pd.DataFrame(MATRIX[:, ::-1], NAMES, NAMES))


def test_no_object_is_compared_with_itself():
    inside = TABLES | {"known": pd.DataFrame({"object": ["c", "d"]})}
    assert len(load(inside, scores=PAIRS).tables["known"]) == 2
    with pytest.raises(InputError, match="'k1' is in both"):
        load(TABLES | {"trace": pd.DataFrame({"object": ["k1"]})}, scores=PAIRS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed(9), "row 4, column 'd'.*must be symmetric"),
        (changed("inf", mirrored=True), "row 4, column 'd': the score is infinite"),
        (changed("failed"), "row 4, column 'd': 'failed' is not a number"),
        (SQUARE.drop(columns="t").to_csv(), "8 rows and 7 columns"),
        (SQUARE.rename(columns={"t": "T"}).to_csv(), "no column for 't'"),
        (FILES["pairs"] + "NA,007,9\n", "row 2, column 'score'.*must be symmetric"),
        (FILES["pairs"] + "007,NA,9\n", "row 30, column 'score'.*another score in row 2"),
        (PAIRS.assign(remark="ok").to_csv(index=False), "--exclude"),
    ],
    ids=range(8),
)
def test_faulty_scores(write, text, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        load(TABLES, scores=write(text))


@pytest.mark.parametrize(
    ("trace", "message"),
    [
        (pd.DataFrame({"object": ["t", "z"]}), "row 2, column 'object': the score table has no object 'z'"),
        (pd.DataFrame({"object": ["t", "t"]}), "listed twice"),
        (pd.DataFrame({"name": ["t"]}), "needs an 'object' column"),
        (np.array([-1]), "no object '-1'"),
    ],
)
def test_faulty_lists_of_objects(trace, message):
    with pytest.raises(InputError, match=message):
        load(TABLES | {"trace": trace}, scores=SQUARE)


def test_too_many_objects(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SCORED_OBJECTS", 7)
    for scores in [SQUARE, PAIRS]:
        with pytest.raises(InputError, match="the limit is 7"):
            load(TABLES, scores=scores)
