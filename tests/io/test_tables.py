import gzip
import hashlib
import json
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.formats import text
from kbf_jax.io.load import load
from kbf_jax.io.options import ReadOptions

CLEAN = "source,K,Ti\n007,2.5,-0.25\nNA,1234.5,3\n007,0.001,4.75\nMüller,7,8.125\n"
LABELS = ["007", "NA", "007", "Müller"]
VALUES = np.array([[2.5, -0.25], [1234.5, 3], [0.001, 4.75], [7, 8.125]])
FRAME = pd.DataFrame({"source": LABELS, "K": VALUES[:, 0], "Ti": VALUES[:, 1]})
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(table, **options):
    return load({"known": table}, ReadOptions(**options)).tables["known"]


def assert_clean(objects):
    assert objects.labels.tolist() == LABELS
    np.testing.assert_array_equal(objects.values, VALUES)
    assert objects.axis is None


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons and decimal commas": EUROPEAN,
    "quoted decimal commas": "".join('"' + row.replace(";", '","') + '"\n' for row in EUROPEAN.split()),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "European thousands": EUROPEAN.replace("1234", "1.234"),
    "typeset minus": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Case 12, glass\n\n" + CLEAN,
    "padded title": "Case 12;;\nSource;Lab A;\n;;\n" + EUROPEAN,
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "a column of remarks": CLEAN.replace("\n", ",checked\n"),
    "a row of units": CLEAN.replace("Ti\n", "Ti\n,-,-\n"),
    "names of groups above": "Details,Values,\n" + CLEAN,
    "stray spaces and case": CLEAN.replace("source", " SOURCE").replace(",", " , "),
    "pandas' index": FRAME.to_csv(),
    "R's row numbers": '"source","K","Ti"\n'
    + "".join(f'"{i}",{r}\n' for i, r in enumerate(CLEAN.split()) if i),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(write, form):
    objects = read(write(SAVED[form]))
    assert_clean(objects)
    assert objects.features == ("K", "Ti")


def test_each_file_is_read_in_its_own_encoding(write):
    saved = {"population": "utf-8", "known": "cp1252", "trace": "utf-16"}
    tables = {role: write(CLEAN.encode(encoding), f"{role}.csv") for role, encoding in saved.items()}
    for objects in load(tables).tables.values():
        assert_clean(objects)
    assert read(write("source,K\nЖук,1.5\n".encode("cp1251")), encoding="cp1251").names == ["Жук"]


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [("F\tG\n1,691\t499\n", 1691, 1.691), ("F;G\n1.691;499\n", 1.691, 1691)],
)
def test_a_doubtful_decimal_mark_is_asked_for(write, text, point, comma):
    with pytest.raises(InputError, match=r"691.*--decimal"):
        read(write(text))
    assert read(write(text), decimal="point").values[0, 0] == point
    assert read(write(text), decimal="comma").values[0, 0] == comma


def test_a_stated_decimal_mark_is_obeyed(write):
    path = write("F\tG\n1.234\t987\n")
    assert read(path, decimal="comma").values.tolist() == [[1234, 987]]
    assert read(write("F,G\n1.234,987\n", "commas.csv"), decimal="comma").values.tolist() == [[1.234, 987]]
    with pytest.raises(InputError, match=r"'1\.25' is not a number.*decimal mark"):
        read(write("F\tG\n1.25\t987\n"), decimal="comma")


def test_a_workbooks_own_numbers_need_no_decimal_mark(tmp_path):
    pd.DataFrame({"F": [1.234, "1,25"], "G": [987, 2]}).to_excel(tmp_path / "a.xlsx", index=False)
    for decimal in ("auto", "comma"):
        assert read(tmp_path / "a.xlsx", decimal=decimal).values[:, 0].tolist() == [1.234, 1.25]


def test_a_code_page_is_named_with_what_it_gave(write):
    data = load({"known": write("source;K\nŘepy;1,5\nŘepy;2,5\n".encode("cp1250"))})
    assert (data.tables["known"].names, data.mappings["known"][0].encoding) == (["Řepy"], "cp1250")
    assert "read as cp1250, which gives 'Řepy'" in data.notes[0]


def test_files_that_were_joined_with_their_headers(write):
    np.testing.assert_array_equal(read(write(CLEAN + CLEAN)).values, [*VALUES, *VALUES])


def test_every_route_gives_the_same_floats(write, tmp_path):
    values = np.random.default_rng(0).lognormal(sigma=20, size=(30, 4))
    frame = pd.DataFrame(values, columns=list("abcd"))
    np.save(tmp_path / "x.npy", values)
    routes = [
        values,
        frame,
        frame.map(repr),
        tmp_path / "x.npy",
        write(frame.to_csv(index=False)),
        write(frame.to_csv(index=False, sep=";", decimal=","), "european.csv"),
        write(gzip.compress(frame.to_csv(index=False, header=False).encode()), "bare.csv.gz"),
    ]
    for route in routes:
        objects = read(route)
        np.testing.assert_array_equal(objects.values, values)
        assert objects.names == ["known"]


def test_tables_in_memory():
    for table in [
        FRAME,
        FRAME.set_index("source"),
        (VALUES, LABELS),
        (FRAME[["K", "Ti"]], LABELS),
        read(FRAME),
    ]:
        assert_clean(read(table))
    assert read((VALUES, np.array([1.0, 2.0, 1.0, 2.5]))).names == ["1", "2", "2.5"]


def test_workbooks(tmp_path):
    path = tmp_path / "case.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["about this case"]}).to_excel(book, sheet_name="notes", index=False)
        FRAME.to_excel(book, sheet_name="first", index=False, startrow=2, startcol=1)
    assert_clean(read(path))
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME.assign(source=[1, 1, 2, 2]).to_excel(book, sheet_name="Trace", index=False)
        FRAME.assign(K=[1, "<LOD", 2, 3]).to_excel(book, sheet_name="bad", index=False, startrow=2)
    with pytest.raises(InputError, match="--sheet"):
        read(path)
    assert_clean(read(path, sheet="first"))
    assert load({"trace": path}).tables["trace"].names == ["1", "2"]
    with pytest.raises(InputError, match=r"sheet bad\), row 5, column 'K'"):
        read(path, sheet="bad")


def test_numpy_and_matlab_files(tmp_path):
    np.savez(tmp_path / "a.npz", X=VALUES, labels=LABELS)
    savemat(tmp_path / "cells.mat", {"X": VALUES, "source": np.array(LABELS, dtype=object)})
    savemat(tmp_path / "turned.mat", {"data": {"X": VALUES.T, "labels": LABELS}})
    for name in ["a.npz", "cells.mat", "turned.mat"]:
        assert_clean(read(tmp_path / name))
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        file.create_dataset("X", data=VALUES.T).attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    np.testing.assert_array_equal(read(tmp_path / "new.mat").values, VALUES)


def test_array_files_that_need_a_choice_or_hold_pickles(tmp_path):
    np.savez(tmp_path / "two.npz", a=VALUES, b=2 * VALUES)
    with pytest.raises(InputError, match="--sheet"):
        read(tmp_path / "two.npz")
    np.testing.assert_array_equal(read(tmp_path / "two.npz", sheet="b").values, 2 * VALUES)
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    with pytest.raises(InputError, match="Python objects"):
        read(tmp_path / "pickle.npy")


def test_a_folders_files_are_read_in_the_order_of_their_numbers(tmp_path):
    (tmp_path / "door").mkdir()
    for number in (10, 1, 2):
        (tmp_path / f"door/chip{number}.csv").write_text(f"Sr,Zr\n{number}.5,3.25\n")
    nested, flat = (load({"known": folder}) for folder in (tmp_path, tmp_path / "door"))
    assert nested.tables["known"].values[:, 0].tolist() == [1.5, 2.5, 10.5]
    assert [any("a set of its own" in note for note in each.notes) for each in (nested, flat)] == [
        False,
        True,
    ]


def test_a_folder_has_a_file_or_subfolder_for_each_source(write, tmp_path):
    write("K,Ti\n1.5,2\n2.5,3\n", "set/007.csv")
    write("ti;k\n5;4,5\n", "set/b/one.csv")
    write(gzip.compress(b"K\tTi\n6.5\t7\n"), "set/b/two.tsv.gz")
    write("junk", "set/.hidden.csv")
    write("junk", "set/photo.png")
    data = load({"population": tmp_path / "set"})
    assert data.tables["population"].labels.tolist() == ["007", "007", "b", "b"]
    assert data.tables["population"].values.tolist() == [[1.5, 2], [2.5, 3], [4.5, 5], [6.5, 7]]
    assert "photo.png" in data.notes[0]
    write("K,Ti\n1.5,2\n2.5,4\n", "set/007.csv")
    assert load({"population": tmp_path / "set"}).inputs != data.inputs
    write(CLEAN, "set/many.csv")
    with pytest.raises(InputError, match=r"many\.csv holds several sources"):
        read(tmp_path / "set")
    write(CLEAN, "set/007.txt")
    with pytest.raises(InputError, match="both name the source '007'"):
        read(tmp_path / "set")


def test_the_first_table_sets_the_order_of_features(write):
    shuffled = write(FRAME[["Ti", "source", "K"]].rename(columns=str.lower).to_csv(index=False))
    data = load({"population": FRAME, "known": shuffled, "trace": VALUES})
    for objects in data.tables.values():
        assert objects.features == ("K", "Ti")
        np.testing.assert_array_equal(objects.values, VALUES)


def test_features_that_differ_only_in_case():
    first = pd.DataFrame({"Co": [0.5], "CO": [1.5]})
    assert load({"known": first, "trace": first[["CO", "Co"]]}).tables["trace"].values.tolist() == [
        [0.5, 1.5]
    ]


def test_inputs_are_recorded(write):
    path = write(CLEAN)
    inputs = json.loads(json.dumps(load({"population": str(path), "trace": VALUES}).inputs))
    digest = hashlib.sha256(CLEAN.encode()).hexdigest()
    assert inputs["population"] == {"path": str(path), "sha256": digest, "objects": 4, "sources": 3}
    assert inputs["trace"]["path"] == "in memory"
    assert inputs["trace"]["sha256"] != load({"trace": VALUES + 1}).inputs["trace"]["sha256"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4.75", "<LOD"), "row 4, column 'Ti': '<LOD' is not a number"),
        ("Title\n\n" + EUROPEAN.replace("4,75", "<LOD"), "row 6, column 'Ti': '<LOD'"),
        ("1.5,<LOD\n2.5,3.5\n", "row 1, column 2: '<LOD'"),
        (CLEAN.replace("4.75", "1_000"), "row 4, column 'Ti'"),
        (CLEAN.replace("4.75", ""), "row 4, column 'Ti': the value is missing"),
        (CLEAN.replace(",4.75", ""), "row 4, column 'Ti': the value is missing"),
        (CLEAN.replace("2.5,-0.25", "NA,NA"), "row 2, column 'K': the value is missing"),
        (CLEAN.replace("4.75", "inf"), "row 4, column 'Ti': 'inf' is infinite"),
        (CLEAN.replace("4.75", "4,75"), "row 4, column 4: the row has 4 cells"),
        (EUROPEAN.replace("4,75", "4.75"), "row 4, column 'Ti'.*same decimal mark"),
        (CLEAN.replace("NA", ""), "row 3, column 'source': the name is missing"),
        (CLEAN.replace("NA", '"NA'), "row 3: a quotation mark is not closed"),
        (CLEAN.replace("Ti", "K"), "more than one feature named 'K'"),
        (CLEAN + "Total,1,2\n", r"row 6 \('Total'\) looks like a summary"),
        (CLEAN.replace("source", "window"), "row 3, column 'window'"),
        ("source,K,Ti\n", "no rows of data"),
        ("source\na\nb\n", "no columns of measurements"),
        ("", "is empty"),
        (" \n,,\n", "is empty"),
    ],
)
def test_faults_name_the_file_row_and_column(write, text, message):
    with pytest.raises(InputError, match=rf"(?s)table\.csv.*{message}"):
        read(write(text))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.npy", "a.npz", "a.mat", "a.csv"])
def test_damaged_files(write, name):
    with pytest.raises(InputError, match=name):
        read(write(b"\x00\x01 no table \xff", name))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"known": "no such file.csv"}, "does not exist"),
        ({"population": VALUES}, "no 'source' column"),
        ({"known": FRAME, "trace": FRAME.drop(columns="Ti")}, "trace table lacks the column 'Ti'"),
        ({"known": FRAME, "trace": FRAME.assign(Zr=0.5)}, "known table lacks the column 'Zr'"),
        ({"known": FRAME, "trace": VALUES[:, :1]}, "1 features, but the known table has 2"),
        ({"known": np.where(VALUES == 3, np.nan, VALUES)}, "row 2, column 2: the value is missing"),
        ({"known": FRAME.assign(source=["a", None, "b", "b"])}, "row 2, column 'source'"),
        ({"known": (VALUES, ["a"])}, "4 rows but 1 labels"),
        ({"known": VALUES[0]}, r"shape \(2,\)"),
        ({"known": VALUES[:0]}, "is empty"),
        ({"known": VALUES * 1j}, "not a number"),
    ],
)
def test_faults_between_tables_and_in_memory(tables, message):
    with pytest.raises(InputError, match=message):
        load(tables)


def test_limits(write, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="rows, and the limit"):
        read(write("1\n" * (limits.MAX_ROWS + 1)))
    with pytest.raises(InputError, match="columns, and the limit"):
        read(write("1," * (limits.MAX_COLUMNS + 1)))
    with pytest.raises(InputError, match="values, and the limit"):
        read(np.broadcast_to(0.0, (100_000, 100_000)))
    with pd.ExcelWriter(tmp_path / "far.xlsx") as book:
        FRAME.to_excel(book, sheet_name="a")
        book.sheets["a"]["XFD900000"] = 1
    with pytest.raises(InputError, match="values, and the limit"):
        read(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "MAX_BYTES", 2000)
    monkeypatch.setattr(text, "_SMALL", 10)
    assert_clean(read(write(gzip.compress(CLEAN.encode()), "small.csv.gz")))
    for path in [write("1.5\n" * 1000), write(gzip.compress(b"1.5\n" * 1000), "large.csv.gz")]:
        with pytest.raises(InputError, match="the limit for one file"):
            read(path)


def test_options_are_checked_and_quick_to_import():
    with pytest.raises(InputError, match="--layout must be one of"):
        ReadOptions(layout="wide")
    code = "import sys, kbf_jax.io.options, kbf_jax.io.downloads.datasets; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
