import numpy as np
import pandas as pd
import pytest

from kbf_jax.errors import InputError
from kbf_jax.io.load import load
from kbf_jax.io.options import ReadOptions
from tests.io.exported import answered

AXIS = np.linspace(1000, 1047.5, 20)
SPECTRA = np.random.default_rng(0).uniform(20, 90, (4, 20)).round(2)
ROWS = pd.DataFrame(SPECTRA, columns=AXIS)
COLUMNS = pd.DataFrame(SPECTRA.T, index=AXIS)


def read(table, **options):
    return load({"known": table}, ReadOptions(**options)).tables["known"]


def jcamp(data, units="ABSORBANCE", points=6, form="(X++(Y..Y))"):
    return (
        f"##TITLE=test\n##JCAMP-DX=4.24\n##XUNITS=1/CM\n##YUNITS={units}\n##XFACTOR=1\n"
        f"##YFACTOR=0.5 $$ a comment\n##FIRSTX=105\n##LASTX=100\n##NPOINTS={points}\n"
        f"##XYDATA={form}\n{data}\n##END=\n"
    )


LAYOUTS = {
    "rows": ROWS.to_csv(index=False),
    "rows, falling": ROWS.iloc[:, ::-1].to_csv(index=False),
    "rows, with units": ROWS.add_suffix(" nm").to_csv(index=False),
    "rows, decimal commas": ROWS.to_csv(index=False, sep=";").replace(".", ","),
    "columns": COLUMNS.to_csv(header=False),
    "columns, falling": COLUMNS[::-1].to_csv(header=False, sep=";", decimal=","),
    "columns, by spaces": COLUMNS.to_csv(header=False, sep=" "),
    "columns, thousands": COLUMNS.rename(index="{:,}".format).to_csv(header=False, sep="\t"),
    "columns, named": COLUMNS.add_prefix("chip").to_csv(index_label="Wavenumber (cm-1)"),
    "columns, under settings": "Instrument,FT-1\nScans,32\n" + COLUMNS.to_csv(index_label="cm-1"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(write, layout):
    objects = read(write(LAYOUTS[layout]))
    np.testing.assert_array_equal(objects.axis, AXIS)
    np.testing.assert_array_equal(objects.values, SPECTRA)
    assert objects.names == ["known"]
    assert len(objects.features) == len(AXIS)


def test_column_names_are_sources_where_they_repeat_or_are_declared(write):
    repeated = write(COLUMNS.to_csv(header=list("aabb"), index_label="nm"))
    assert read(repeated).labels.tolist() == list("aabb")
    declared = write(COLUMNS.to_csv(header=list("abcd"), index_label="source"))
    assert read(declared, layout="columns").names == list("abcd")


def test_an_ordered_first_column_is_asked_about(write):
    path = write(COLUMNS.add_prefix("chip").to_csv(index_label="Energy"))
    with pytest.raises(InputError, match="--layout columns"):
        read(path)
    assert read(path, layout="columns").values.shape == (4, 20)
    assert read(path, layout="rows").values.shape == (20, 5)


def test_faults_of_an_axis(write):
    with pytest.raises(InputError, match=r"row 3, column 1: 1002\.5 stands twice"):
        read(write(LAYOUTS["columns"].replace("1005.0", "1002.5")))
    with pytest.raises(InputError, match="row 3, column 1: the value is missing"):
        read(write(LAYOUTS["columns"].replace("1005.0", "")))


@pytest.mark.parametrize("names", [range(8), range(1, 9), [7, 24, 27, 39, 49, 55, 88, 208]])
def test_numbered_columns_are_no_axis(write, names):
    frame = pd.DataFrame(SPECTRA[:, :8], columns=names).assign(source="a")
    for table in [frame, write(frame.to_csv(index=False))]:
        assert read(table).axis is None
        np.testing.assert_array_equal(read(table).values, SPECTRA[:, :8])


def test_an_array_file_may_carry_its_axis(tmp_path):
    np.savez(tmp_path / "a.npz", wavenumbers=AXIS[::-1], spectra=SPECTRA.T[::-1])
    np.testing.assert_array_equal(read(tmp_path / "a.npz").values, SPECTRA)


def test_a_bare_array_follows_the_first_table_as_it_was_written():
    data = load({"known": ROWS.iloc[:, ::-1], "trace": SPECTRA[:, ::-1]})
    np.testing.assert_array_equal(data.tables["trace"].values, SPECTRA)


def test_spectra_are_put_on_the_first_grid():
    finer = np.arange(1060, 1009.0, -0.7)
    tables = {"known": ROWS, "trace": pd.DataFrame([3 * finer], columns=finer)}
    with pytest.raises(InputError, match=r"--axis-range 1010 1047\.5"):
        load(tables)
    data = load(tables, ReadOptions(axis_range=(1010, 1047.5)))
    np.testing.assert_array_equal(data.tables["known"].values, SPECTRA[:, 4:])
    np.testing.assert_array_equal(data.tables["trace"].axis, AXIS[4:])
    np.testing.assert_allclose(data.tables["trace"].values[0], 3 * AXIS[4:])
    assert "cut" in data.notes[0]
    assert "Interpolated 'the trace table'" in data.notes[1]
    with pytest.raises(InputError, match="less than half"):
        load({"known": ROWS, "trace": pd.DataFrame(SPECTRA, columns=AXIS + 40)})


@pytest.mark.parametrize("scale", [1, 100])
def test_transmittance_in_percent_or_fractions(scale):
    data = load({"known": ROWS / scale}, ReadOptions(transmittance=True))
    np.testing.assert_allclose(data.tables["known"].values, -np.log10(SPECTRA / 100))
    assert "to absorbance" in data.notes[0]


def test_saturated_bands_stay_finite():
    data = load({"known": np.array([[90, 80, -0.2]])}, ReadOptions(transmittance=True))
    assert data.tables["known"].values[0, 2] == 4
    assert "1 values below" in data.notes[0]


def test_absorbance_is_not_converted_twice():
    absorbance = pd.DataFrame(np.where(SPECTRA > 80, 1.0, 0.1), columns=AXIS)
    tables = {"known": absorbance, "trace": 100 * 10**-absorbance}
    with pytest.raises(InputError, match="--absorbance known"):
        load(tables, ReadOptions(transmittance=True))
    data = load(tables, ReadOptions(transmittance=True, absorbance=("known",)))
    np.testing.assert_allclose(data.tables["trace"].values, data.tables["known"].values)


@pytest.mark.parametrize(
    "text",
    [
        jcamp("105 10 12 14\n102 16 15 13"),
        jcamp("105+10+12+14\n102+16+15+13"),
        jcamp("105A0KU\n102A6jk\n100A3"),
        jcamp("105,10; 104,12; 103,14\n102,16; 101,15; 100,13", form="(XY..XY)"),
        jcamp("105A0KA4A6jk\n100A3"),
        jcamp("105,0 10,0 12,0 14,0\n102,0 16,0 15,0 13,0"),
        jcamp("105 10 12 14\n102 16 15 13").replace("0.5", "0,5"),
        jcamp("105,0, 10,0\n104, 12\n103, 14\n102, 16\n101, 15\n100, 13", form="(XY..XY)"),
        "##JCAMP-DX=5.01\n" + jcamp("105 10 12 14 16 15 13") + "\x1a",
        jcamp("105 10 12 14 16 15 13").encode("utf-16"),
        jcamp("105 9 9 9 9 9 9").replace("test", "test: dark spectrum") + jcamp("105 10 12 14 16 15 13"),
        jcamp("105 10 12 14 16 15 13") + jcamp("105 9 9 9 9 9 9", units="ARBITRARY UNITS"),
    ],
    ids=range(12),
)
def test_jcamp_encodings(write, text):
    objects = read(write(text, "a.jdx"))
    assert objects.axis.tolist() == [100, 101, 102, 103, 104, 105]
    assert objects.values.tolist() == [[6.5, 7.5, 8, 7, 6, 5]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("105 10 12 14", "3 values decoded, 6 declared"),
        ("105A0KU\n102A7jk", "checks"),
        ("105 10 ? 14 16 15 13", "no value at 1 points"),
        ("105 10 12\n101 15 13\n103 14 16", "out of order"),
        ("105 10 12 14\n105 10 12 14", "X check"),
        ("125 10 12 14\n122 16 15 13", "X check"),
    ],
)
def test_damaged_jcamp(write, capsys, data, message):
    with pytest.raises(InputError, match=message):
        read(write(jcamp(data), "a.jdx"))
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("data", ["105 10 12 14\n104 16 15 13", "105A0KU\n104A6jk\n104A3"])
def test_jcamp_lines_may_begin_at_rounded_positions(write, data):
    objects = read(write(jcamp(data).replace("LASTX=100", "LASTX=103.8"), "a.jdx"))
    assert objects.values.tolist() == [[6.5, 7.5, 8, 7, 6, 5]]


def test_jcamp_blocks_of_other_samples_are_read(write):
    def block(title, units="ABSORBANCE"):
        return jcamp("105 20 20 20 20 20 20", units).replace("test", title)

    blocks = [block("Fibre 1"), block("Fibre 2 dark"), block("Fibre 3", "TRANSMITTANCE")]
    path = write("".join([*blocks, block("Fibre 1 transmittance", "TRANSMITTANCE")]), "a.jdx")
    np.testing.assert_allclose(answered(path, "'Fibre 2 dark'").values[:, 0], [10, 10, 1])


def test_jcamp_says_its_own_units(write):
    path = write(jcamp("105 20 20 20 20 20 20", units="TRANSMITTANCE"), "a.jdx")
    np.testing.assert_allclose(read(path).values, 1)
    with pytest.raises(InputError, match="does not say what it is in"):
        load({"known": ROWS, "trace": path})


def test_original_jcamp_files(originals):
    spectra = {path.stem: read(path).values for path in (originals / "jcamp").iterdir()}
    assert len(read(originals / "jcamp")) == len(spectra) == 7
    # Each pair is one spectrum in two encodings; the second pair's headers differ by 0.2% in scale.
    np.testing.assert_allclose(spectra["PE1800"], spectra["pacdec1"], atol=1e-12)
    np.testing.assert_allclose(spectra["jtpolys"], spectra["jtpolysd"], atol=1e-3)


def test_original_paint_files(originals, real_data):
    tables = {"population": real_data / "paint-ftir/population.csv.gz", "known": originals / "paint-ftir"}
    data = load(tables, ReadOptions(transmittance=True, absorbance=("population",))).tables
    assert set(data["known"].sizes) == {7}
    np.testing.assert_allclose(data["known"].values[:7], data["population"].values[:7], atol=6e-6)
