"""Rows, columns and sheets that are no measurements are left out with a note, or refused."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from kbf_jax.errors import InputError
from kbf_jax.io.load import load
from kbf_jax.io.options import ReadOptions
from tests.io.exported import answered

VALUES = [[55.5, 31.25], [56.5, 30.25], [58.5, 29.75]]
FRAME = pd.DataFrame(VALUES, columns=["Sr", "Zr"])


def read(table, **options):
    data = load({"known": table}, ReadOptions(**options), gaps=True)
    return data.tables["known"], " ".join(data.notes)


SUMMARIES = [
    {"Mean": np.mean, "SD": lambda x: np.std(x, ddof=1)},
    {"Average:": np.mean, "Std. Dev.": np.std, "%RSD": lambda x: 100 * np.std(x, ddof=1) / np.mean(x)},
    {"w1 mean": np.mean, "w1 sd": np.std},
    {"Min": np.min, "Max": np.max, "Median": np.median, "n": len},
    {"Mittelwert": np.mean, "Standardabweichung": np.std},
    {"MW": np.mean, "Stabw": np.std},
    {"x̄": np.mean, "s": np.std},
    {"Total": np.sum},
]


def with_summaries(column, statistics):
    rows = (f"{name},{how(FRAME['Sr']):.3f},{how(FRAME['Zr']):.3f}\n" for name, how in statistics.items())
    return FRAME.set_axis(["w1"] * 3).to_csv(index_label=column) + "".join(rows)


@pytest.mark.parametrize("column", ["source", "Sample ID", ""])
@pytest.mark.parametrize("statistics", SUMMARIES, ids=lambda names: next(iter(names)))
def test_summaries_are_left_out_if_their_values_confirm_them_and_asked_about_if_not(
    write, column, statistics
):
    objects, notes = read(write(with_summaries(column, statistics)))
    assert objects.values.tolist() == VALUES
    assert all(repr(name) in notes for name in statistics)
    path = write(with_summaries(column, dict.fromkeys(statistics, lambda x: 11.5)))
    assert answered(path, "looks like a summary").values.tolist() == VALUES


def test_a_source_that_is_named_like_a_summary_is_never_lost():
    frame = pd.DataFrame({"source": ["a", "a", "Golden Mean", "b", "b"], "Sr": np.sqrt(np.arange(5))})
    assert answered(frame, "'Golden Mean'").names == ["a", "Golden Mean", "b"]
    labels = ["SD", "SD", "Max", "Max", "Total", "Total", "Golden Mean", "Golden Mean", "Max Roe", "b"]
    assert read(pd.DataFrame({"source": labels, "Sr": np.sqrt(np.arange(10))}))[0].labels.tolist() == labels


@pytest.mark.parametrize(
    "features",
    [
        {"F0": [120, 123, 171, 168], "F0_sd": [9.5, 9.1, 14.2, 13.8]},
        {"F0": [120, 129, 171, 162], "F0_sd": [5.5, 5.1, 8.2, 8.8], "F1": [500, 510, 640, 633]},
        {
            "spelling": [5.1, 5.2, 7.1, 7.3],
            "spelling_error": [0.21, 0.2, 0.1, 0.12],
            "commas": [3, 3.5, 1, 1.2],
        },
    ],
    ids=["wider than the repeats", "of one feature", "an error of the writer's"],
)
def test_a_feature_that_is_named_like_an_error_is_never_lost(features):
    frame = pd.DataFrame({"source": [*"aabb"], **features})
    assert answered(frame, "named like an error").features == tuple(features)


@pytest.mark.parametrize(
    "names",
    [
        ["Sr88_ppm", "Sr88_ppm_2SE", "Zr90_ppm", "Zr90_LOD"],
        ["Sr", "Sr Error", "Zr", "Zr +/-"],
        ["Sr", "SrError", "Zr90", "Zr_2SE"],
        ["Sr", "±", "Zr", "±"],
        ["Sr (ppm)", "SD", "Zr (ppm)", "SD"],
        ["Sr88_ppm_mean", "Sr88_ppm_2SE(int)", "Zr90_ppm_mean", "Zr90_ppm_LOD_Howell"],
        ["Sr", "sd_Sr", "Zr", "Zr 1σ"],
        ["Sr", "u(Sr)", "Zr", "Zr CI95"],
        ["Sr", "Sr Standard Deviation", "Zr", "Zr 2-Sigma"],
        ["Sr", "Sr LLD", "Zr", "Zr ESD"],
        ["Sr", "Sr Stabw", "Zr", "Zr Precision"],
        ["Sr88", "U(Sr88)", "Zr", "s(Zr)"],
        ["U(ppm)", "U(ppm) 2SE", "S(ppm)", "S(ppm) 2SE"],
        ["Se", "Se %RSD", "Zr", "Zr_Int2SE"],
    ],
)
def test_errors_beside_the_values(write, names):
    frame = FRAME.assign(a=0.25, b=0.5)[["Sr", "a", "Zr", "b"]].set_axis(names, axis=1)
    objects, notes = read(write(frame.to_csv(index=False)))
    assert (objects.values.tolist(), repr(names[1]) in notes) == (VALUES, True)
    if len(set(names)) == 4:
        assert read(frame, keep=names[1])[0].features == tuple(names[:3])
        assert read(write(frame.T.to_csv(header=list("abc"))), layout="columns")[0].values.tolist() == VALUES


@pytest.mark.parametrize(
    "names",
    [
        ["Mg", "Mg/Se"],
        ["SR", "SE"],
        ["Sr_ppm", "Se_ppm"],
        ["sr", "se82"],
        ["th232", "u238"],
        ["Fe 2p", "Fe 2s"],
    ],
)
def test_selenium_and_orbitals_are_no_errors(names):
    assert read(FRAME.set_axis(names, axis=1))[0].features == tuple(names)


@pytest.mark.parametrize(
    "names", [["Se", "SD", "N"], ["length", "width", "CV"], ["error rate", "K", "spelling_error"]]
)
def test_a_lone_name_of_an_error_is_a_feature(names):
    objects, notes = read(FRAME.assign(third=[1.5, 0.5, 2.25]).set_axis(names, axis=1))
    assert objects.features == tuple(names)
    assert ("give --exclude" in notes) == (not {"SD", "CV"}.isdisjoint(names))


def test_a_last_row_that_may_be_a_summary_is_a_question():
    assert answered(FRAME.iloc[[0, 2, 1]].assign(source=["NM", "SC", "SD"]), "'SD'").names == ["NM", "SC"]


def test_unknown_rows_below_the_summaries_are_a_question(write):
    text = with_summaries("source", {"Mean": np.mean}) + "Recovery,98,101\n"
    assert answered(write(text), r"row 6 \('Recovery'\)").values.tolist() == VALUES


def test_a_mean_without_a_name_is_a_question(write):
    frame = FRAME.assign(K=[1.5, 0.5, 2.25])
    path = write(pd.concat([frame, frame.agg(["mean", "std"]).round(3)]).to_csv(index=False))
    assert len(answered(path, "row 5, row 6 .* the mean of the rows above")) == 3
    own = "b,386.9,439.4,2.4,65.2\nb,441.7,374.5,2.9,58.7\nb,441.4,374.4,2.6,57.0\n"
    path = write(f"source,K,Ti,Rb,Sr\na,101.5,90.5,1.5,30.5\n{own}Gem.,423.3,396.1,2.6,60.3\n")
    assert answered(path, "row 6 .* the mean").names == ["a", "b"]


def test_coarse_values_may_equal_their_mean_by_chance(write):
    assert len(read(write("d,h,w\n8.1,4.2,0.3\n8.3,4.4,0.5\n8.2,4.3,0.4\n8.2,4.3,0.4\n"))[0]) == 4


def test_summaries_after_each_source():
    labels = ["a", "a", "Mean", "Upper limit", "b", "b", "Mean", "Upper limit"]
    frame = pd.DataFrame({"source": labels, "Sr": [1.5, 2.5, 2, 7.7, 4.25, 5.25, 4.75, 9.9]})
    assert answered(frame, "'Upper limit'").values[:, 0].tolist() == [1.5, 2.5, 4.25, 5.25]


def test_in_a_table_of_means_the_means_are_the_objects():
    frame = FRAME.assign(source=["a mean", "a SD", "b mean"])
    assert answered(frame, "'a SD'").values.tolist() == VALUES[::2]


def test_remarks_below_a_table(write):
    objects, notes = read(write(FRAME.to_csv(index=False) + "\nExported by the instrument\n"))
    assert (objects.values.tolist(), "rows 2 to 4" in notes) == (VALUES, True)


def test_a_workbooks_errors_and_sheets_are_not_passed_over(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME.to_excel(book, sheet_name="first", index=False)
        book.sheets["first"].append(["#DIV/0!", "#DIV/0!"])
        FRAME.to_excel(book, sheet_name="second", index=False)
    with pytest.raises(InputError, match="row 5, column 'Sr': '#DIV/0!'"):
        read(path, sheet="first")
    assert "read the sheet 'second', and left out 'first'" in read(path, sheet="second")[1]
    with pd.ExcelWriter(path) as book:
        FRAME.astype(str).to_excel(book, sheet_name="as text", index=False)
        FRAME.to_excel(book, sheet_name="as numbers", index=False)
    with pytest.raises(InputError, match="--sheet"):
        read(path)


@pytest.mark.parametrize("shape", [(5, 1), (1, 5)])
def test_a_matlab_vector_keeps_its_direction(tmp_path, shape):
    column = np.linspace(1.51, 1.52, 5).reshape(shape)
    for content in [{"RI": column}, {"glass": {"RI": column}}]:
        savemat(tmp_path / "a.mat", content)
        np.testing.assert_array_equal(read(tmp_path / "a.mat")[0].values, column)


def test_features_in_rows_are_proposed(write):
    path = write(FRAME.T.to_csv(index_label="Element", header=list("abc")))
    assert answered(path, "--layout columns").values.tolist() == VALUES
    assert read(path, layout="columns")[0].values.tolist() == VALUES
