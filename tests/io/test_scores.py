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


@pytest.mark.parametrize(("a", "b"), [("c", "d"), ("c", "k3"), ("007", "t"), ("k1", "k2"), ("k3", "t")])
def test_a_needed_pair_must_be_there(a, b):
    with pytest.raises(InputError, match=f"(?=.*'{a}')(?=.*'{b}').*the score is missing"):
        load(TABLES, scores=without(a, b))


def test_pairs_between_known_sets_are_needed_only_if_known_comes_first():
    assert np.isnan(load(TABLES, scores=without("k1", "k3")).tables["known"].scores).sum() == 8 + 2
    with pytest.raises(InputError, match="within the known table"):
        load({role: TABLES[role] for role in ("known", "trace")}, scores=without("k1", "k3"))


def test_no_object_is_compared_with_itself():
    inside = TABLES | {"known": pd.DataFrame({"object": ["c", "d"]})}
    assert len(load(inside, scores=PAIRS).tables["known"]) == 2
    with pytest.raises(InputError, match="'k1' is in both"):
        load(TABLES | {"trace": pd.DataFrame({"object": ["k1"]})}, scores=PAIRS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed(9), "row 4, column 'd'.*must be symmetric"),
        (changed(""), "row 4, column 'd'.*is missing"),
        (changed("", mirrored=True), "row 'd', column 'c': the score is missing"),
        (changed("inf", mirrored=True), "row 4, column 'd': the score is infinite"),
        (changed("failed"), "row 4, column 'd': 'failed' is not a number"),
        (SQUARE.drop(columns="t").to_csv(), "8 rows and 7 columns"),
        (SQUARE.rename(columns={"t": "T"}).to_csv(), "no column for 't'"),
        (FILES["pairs"] + "NA,007,9\n", "row 30, column 'score'.*another score in row 2"),
        (PAIRS.assign(remark="ok").to_csv(index=False), "--exclude"),
    ],
    ids=range(9),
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
