"""Rows, columns and sheets that are no measurements are left out with a note, or refused."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from kbf_jax.errors import InputError
from kbf_jax.io.load import load
from kbf_jax.io.options import ReadOptions

VALUES = [[55.5, 31.25], [56.5, 30.25], [58.5, 29.75]]
FRAME = pd.DataFrame(VALUES, columns=["Sr", "Zr"])


def read(table, **options):
    data = load({"known": table}, ReadOptions(**options), gaps=True)
    return data.tables["known"], " ".join(data.notes)


@pytest.mark.parametrize("column", ["source", "Sample ID", ""])
@pytest.mark.parametrize(
    "names",
    [
        ["Mean", "SD"],
        ["Average:", "Std. Dev.", "%RSD"],
        ["w1 mean", "w1 sd"],
        ["Min", "Max", "Median", "n"],
        ["Mittelwert", "Standardabweichung"],
        ["Mean", "Sigma", "95% CI", "RSD [%]"],
        ["Mean a", "SD a"],
        ["MW", "Stabw"],
        ["x̄", "s"],
        ["Media", "Desv. Est."],
    ],
)
def test_summary_rows(write, column, names):
    text = FRAME.set_axis(["w1"] * 3).to_csv(index_label=column) + "".join(
        f"{name},1.5,2%\n" for name in names
    )
    objects, notes = read(write(text))
    assert objects.values.tolist() == VALUES
    assert all(repr(name) in notes for name in names)


def test_summaries_after_each_source_and_sources_that_are_named_like_them():
    labels = ["SD", "SD", "Mean", "SD ", "Max", "Max", "Mean", "Total", "Total", "Max Roe", "b"]
    objects, _ = read(pd.DataFrame({"source": labels, "Sr": np.sqrt(np.arange(11))}))
    assert objects.labels.tolist() == ["SD", "SD", "Max", "Max", "Total", "Total", "Max Roe", "b"]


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
    "names", [["Se", "SD", "N"], ["length", "width", "CV"], ["error rate", "K", "Cr_std"]]
)
def test_a_lone_name_of_an_error_is_a_feature(names):
    objects, notes = read(FRAME.assign(third=[1.5, 0.5, 2.25]).set_axis(names, axis=1))
    assert objects.features == tuple(names)
    assert ("give --exclude" in notes) == (not {"SD", "CV"}.isdisjoint(names))


@pytest.mark.parametrize("seconds", [["Sr Blad", "Zr Blad"], ["dSr", "dZr"]])
def test_a_second_column_for_each_feature_is_noted(seconds):
    frame = FRAME.assign(**dict.fromkeys(seconds, 0.25))
    objects, notes = read(frame)
    assert (len(objects.features), f"read {seconds[0]!r}, {seconds[1]!r} as measured" in notes) == (4, True)
    assert not read(frame, keep=seconds)[1]


def test_a_last_row_is_a_source_if_it_lies_among_the_others():
    assert read(FRAME.iloc[[0, 2, 1]].assign(source=["NM", "SC", "SD"]))[0].names[-1] == "SD"
    with pytest.raises(InputError, match="'Max' looks like a summary"):
        read(pd.concat([FRAME, FRAME.max().to_frame().T]).assign(source=[*"abc", "Max"]))


def test_unknown_rows_below_the_summaries_are_refused(write):
    text = FRAME.set_axis(["w1"] * 3).to_csv(index_label="source") + "Mean,56,30\nRecovery,98,101\n"
    with pytest.raises(InputError, match=r"row 6.*'Recovery' looks like a summary"):
        read(write(text))


def test_a_mean_without_a_name_is_refused(write):
    frame = FRAME.assign(K=[1.5, 0.5, 2.25])
    with pytest.raises(InputError, match="row 5 is the mean of the rows above"):
        read(write(pd.concat([frame, frame.agg(["mean", "std"]).round(3)]).to_csv(index=False)))


def test_a_rounded_mean_of_the_last_source_is_refused(write):
    own = "b,386.9,439.4,2.4,65.2\nb,441.7,374.5,2.9,58.7\nb,441.4,374.4,2.6,57.0\n"
    with pytest.raises(InputError, match="row 6 is the mean"):
        read(write(f"source,K,Ti,Rb,Sr\na,101.5,90.5,1.5,30.5\n{own}Gem.,423.3,396.1,2.6,60.3\n"))


def test_coarse_values_may_equal_their_mean_by_chance(write):
    assert len(read(write("d,h,w\n8.1,4.2,0.3\n8.3,4.4,0.5\n8.2,4.3,0.4\n8.2,4.3,0.4\n"))[0]) == 4


def test_unknown_rows_after_each_sources_summaries_are_refused():
    labels = ["a", "a", "Mean", "SD", "Upper limit", "b", "b", "Mean", "SD", "Upper limit"]
    with pytest.raises(InputError, match="'Upper limit' looks like a summary"):
        read(pd.DataFrame({"source": labels, "Sr": np.sqrt(np.arange(10))}))


def test_summaries_at_the_top_and_a_table_of_means():
    assert read(FRAME.assign(source=["Mean", "SD", "a"]))[0].values.tolist() == VALUES[2:]
    assert read(FRAME.assign(source=["a mean", "a SD", "b mean"]))[0].values.tolist() == VALUES[::2]


def test_a_row_of_units(write):
    objects, notes = read(write(FRAME.to_csv(index=False).replace("Zr", "Zr\nppm,[wt%]")))
    assert (objects.values.tolist(), "left out row 2" in notes) == (VALUES, True)


def test_remarks_below_a_table(write):
    objects, notes = read(write(FRAME.to_csv(index=False) + "\nExported by the instrument\n"))
    assert (objects.values.tolist(), "from row 6 on" in notes) == (VALUES, True)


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


def test_features_in_rows_are_told_the_option(write):
    path = write(FRAME.T.to_csv(index_label="Element", header=list("abc")))
    with pytest.raises(InputError, match="--layout columns"):
        read(path)
    assert read(path, layout="columns")[0].values.tolist() == VALUES
