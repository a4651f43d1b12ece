import numpy as np
import pandas as pd
import pytest

from kbf_jax.errors import InputError
from kbf_jax.io.load import load
from kbf_jax.io.options import ReadOptions

ROLES = ("population", "known", "trace")
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["K", "Ti"]).assign(
    source=np.repeat(list("abcd"), 3)
)
ROWS, REPLICATES, SOURCES = np.arange(1, 13), np.tile([1, 2, 3], 4), np.repeat([7, 31, 12, 50], 3)
COUNTS = np.random.default_rng(1).integers(300, 900, 12)


def read(table, **options):
    return load({"known": table}, ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", ROWS),
        ("SampleID", COUNTS),
        ("Piece", REPLICATES),
        ("replicate_no", REPLICATES),
        ("Item", SOURCES),
        ("file name", [f"scan{i}" for i in ROWS]),
    ],
)
def test_certain_ids_are_left_out_with_a_note(name, values):
    data = read(FRAME.assign(**{name: values}))
    assert data.tables["known"].features == ("K", "Ti")
    assert repr(name) in data.notes[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [("lfd", ROWS), ("Messung", REPLICATES), ("raam", SOURCES), ("number", COUNTS), ("sample", ROWS / 10)],
)
def test_doubtful_columns_stop_until_settled(name, values):
    frame = FRAME.assign(**{name: values})
    with pytest.raises(InputError, match=f"--exclude '{name}'.*--keep '{name}'"):
        read(frame)
    assert read(frame, exclude=name).tables["known"].features == ("K", "Ti")
    assert read(frame, keep=name).tables["known"].features == ("K", "Ti", name)


def test_honest_features_pass():
    rng = np.random.default_rng(2)
    pixels = rng.integers(0, 256, (12, 300)) * (rng.random((12, 300)) < 0.1)
    frame = pd.DataFrame(np.hstack([pixels, rng.poisson(1, (12, 300))])).add_prefix("p")
    frame = frame.assign(source=FRAME["source"], F1=COUNTS, index=1.5 + ROWS / 1000)
    data = read(frame)
    assert data.tables["known"].values.shape == (12, 602)
    assert data.notes == []


def test_a_column_that_may_name_the_sets_is_not_dropped():
    frame = FRAME.drop(columns="source").assign(Item=SOURCES)
    with pytest.raises(InputError, match="--source-column 'Item'"):
        read(frame)
    assert read(frame, source_column="item").tables["known"].names == ["7", "31", "12", "50"]
    assert read(frame, exclude="Item").tables["known"].names == ["known"]


def test_columns_without_names_go_by_number(write):
    path = write("CA,1,0.5,2.5\nCA,2,1.5,3.5\nTX,1,2.5,0.5\nTX,2,0.25,1.5\n")
    with pytest.raises(InputError, match="--source-column '1'"):
        read(path)
    assert read(path, source_column="1", exclude="2").tables["known"].values[0].tolist() == [0.5, 2.5]


def test_a_source_named_like_an_axis_is_no_header(write):
    assert read(write("source,K\nNM,0.5\nTX,1.5\n")).tables["known"].names == ["NM", "TX"]


@pytest.mark.parametrize("option", ["source_column", "exclude", "average_by"])
def test_a_misspelt_column_is_refused(option):
    with pytest.raises(InputError, match="'Peice', which none of the tables has"):
        read(FRAME, **{option: "Peice"})


def test_repeats_are_averaged_within_each_source():
    frame = pd.DataFrame({"source": list("bbaba"), "fragment": [1, 2, 1, 1, 1], "K": [1.5, 9, 4, 2.5, 6]})
    data = read(frame, average_by="Fragment")
    assert data.tables["known"].labels.tolist() == ["b", "b", "a"]
    assert data.tables["known"].values.tolist() == [[2], [9], [5]]
    assert "into 3 objects" in data.notes[0]


def test_glass_originals_need_one_option(originals, real_data):
    names = ["training.csv", "triplo.csv", "duplo.csv"]
    files = {role: originals / "glass-nfi" / name for role, name in zip(ROLES, names, strict=True)}
    with pytest.raises(InputError, match="--source-column 'Item'"):
        load(files)
    data = load(files, ReadOptions(source_column="Item"))
    clean = load({role: real_data / "glass-nfi" / f"{role}.csv" for role in ROLES})
    for role in ROLES:
        np.testing.assert_array_equal(data.tables[role].values, clean.tables[role].values)
        np.testing.assert_array_equal(data.tables[role].source, clean.tables[role].source)
    assert all("'id', 'Piece'" in note for note in data.notes)


@pytest.mark.parametrize(
    ("name", "features"),
    [("vowels-onze", 2), ("handwriting-csafe", 40), ("glass-zadora", 7), ("paint-ftir", 1790)],
)
def test_real_tables_need_no_option(real_data, name, features):
    if not (real_data / name).is_dir():
        pytest.skip(f"{name} is not under $KBF_DATA")
    data = load({role: next((real_data / name).glob(f"{role}.*")) for role in ROLES})
    assert [table.values.shape[1] for table in data.tables.values()] == [features] * 3
    assert data.notes == []
