"""Cells without a number, and columns that fall into blocks."""

import numpy as np
import pandas as pd
import pytest

from kbf_jax.errors import InputError
from kbf_jax.io.load import load
from kbf_jax.io.options import ReadOptions


def read(source, **options):
    return load({"known": source}, ReadOptions(**options), gaps=True).tables["known"]


@pytest.mark.parametrize("cell", ["<0.05", "< 0.05", "≤0.05", "<=5e-2", '"<0.05"'])
def test_a_stated_limit_is_read(write, cell):
    objects = read(write(f"Sr,Zr\n{cell},2.5\n1.5,3.5\n"))
    np.testing.assert_array_equal(objects.values, [[np.nan, 2.5], [1.5, 3.5]])
    np.testing.assert_array_equal(objects.limits, [[0.05, np.nan], [np.nan, np.nan]])


def test_a_limit_has_its_files_decimal_mark(write):
    assert read(write("Sr;Zr\n<0,05;2\n1;3\n")).limits[0, 0] == 0.05


@pytest.mark.parametrize(
    "cell",
    [
        "<LOD",
        "< LOQ",
        "<DL",
        "<mdl",
        "LOD",
        "n.d.",
        "ND",
        "n/d",
        "bdl",
        "b.d.l.",
        "BLOD",
        "below LOD",
        "not detected",
    ],
)
def test_a_non_detect_need_not_state_its_limit(write, cell):
    for source in (write(f"Sr,Zr\n{cell},2.5\n"), pd.DataFrame({"Sr": [cell], "Zr": [2.5]})):
        assert read(source).limits[0, 0] == np.inf


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "-"])
def test_an_empty_cell_is_not_measured_unless_it_is_said_to_be_undetected(write, cell):
    path = write(f"Sr,Zr\n{cell},2.5\n1.5,<1\n")
    assert np.isnan(read(path).limits[0, 0])
    np.testing.assert_array_equal(read(path, empty="below-limit").limits, [[np.inf, np.nan], [np.nan, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "source,Sr,Zr,Ba\na,1.5,2.5,3.5\na,1.6,2.6,3.6\na,1.7,2.7\n",
            "row 4, column 'Ba': the row ends before",
        ),
        ("source,Sr,Zr\na,1.5,2.5\na,1.6,2.6\na,1.7,2.7\na,,\n", "row 5 has no measurement at all"),
        ("Sr,Zr\n>500,2.5\n", "'>500' is not a number"),
        ("Sr,Zr\n<low,2.5\n", "'<low' is not a number"),
        ("Sr,Zr\ninf,2.5\n", "infinite"),
    ],
)
def test_what_is_no_gap_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write(text))


def test_other_commands_say_that_they_take_no_non_detects(write):
    with pytest.raises(InputError, match="Only a Bayes factor can weigh a non-detect"):
        load({"known": write("Sr,Zr\n<0.05,2.5\n")})


def test_an_empty_cell_does_not_hide_a_numbering():
    table = pd.DataFrame(
        {"x": np.linspace(0.1, 0.9, 24), "y": np.arange(24) // 3 * 7.0, "z": np.linspace(1.1, 1.9, 24)}
    )
    with pytest.raises(InputError, match="column 'y'"):
        read(table.assign(source=np.arange(24) // 3, y=table["y"].mask(table.index == 4)))


@pytest.mark.parametrize(
    ("names", "blocks"),
    [
        (["top:Sr", "top:Zr", "base:Sr", "RI"], {"top": 2, "base": 1, "features": 1}),
        (["Mg:Ca", "Sr:Ca", "Ba:Ca"], {}),
        (["12:00", "12:30", "13:00"], {}),
        (["Sr", *map(str, range(400, 500, 5)), "Zr"], {"features": 2, "spectrum": 20}),
        (["Sr", "88", "90"], {}),
    ],
)
def test_the_names_of_the_columns_make_the_blocks(names, blocks):
    table = pd.DataFrame(np.random.default_rng(0).random((3, len(names))), columns=names)
    assert {block.name: block.width for block in read(table).blocks} == blocks
    assert not read(table, one_block=True).blocks


def test_transmittance_is_converted_in_the_spectrum_only():
    table = pd.DataFrame(
        np.repeat([[10.5], [10.0]], 21, axis=1), columns=["Sr", *map(str, range(400, 500, 5))]
    )
    np.testing.assert_allclose(read(table, transmittance=True).values[1], [10] + [1] * 20)


def test_a_column_outside_the_populations_blocks_is_refused():
    population = pd.DataFrame(np.random.default_rng(0).random((3, 4)), columns=["a:x", "a:y", "b:x", "b:y"])
    with pytest.raises(InputError, match="'c:x', is in none of the population's blocks"):
        load({"known": population, "trace": population.rename(columns={"b:x": "c:x"})}, gaps=True)
