"""The units that spectra state or show, and their conversion."""

import numpy as np
import pandas as pd
import pytest

from kbf_jax.errors import InputError
from kbf_jax.io.load import load
from kbf_jax.io.options import ReadOptions
from tests.io.exported import A, B, T, X, read, rows


def spectrum(write, header, x=X, y=A):
    return write(f"{header}\n" + rows(x, y, by=","), f"{abs(hash(header))}.csv")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("nm,A", "cm-1,A"),
        ("wavelength,A", "Wavenumber,A"),
        ("Energy (eV),counts", "Energy (keV),counts"),
        ("nm,Absorbance", "nm,Reflectance"),
        ("nm,Kubelka-Munk", "nm,%T"),
        ("nm,Counts", "nm,Abs"),
    ],
)
def test_different_units_are_never_aligned(write, one, other):
    with pytest.raises(InputError, match="different units"):
        load({"known": spectrum(write, one), "trace": spectrum(write, other)})


@pytest.mark.parametrize(
    ("first", "header", "x", "y"),
    [
        ("cm-1,A", "Wavelength (µm),%T", 1e4 / X, T),
        ("nm,Reflectance", "Wavelength,%R", X, 100 * A),
        ("nm,Absorbance", "nm,T", X, T / 100),
    ],
)
def test_units_that_convert(write, first, header, x, y):
    data = load({"known": spectrum(write, first), "trace": spectrum(write, header, x, y)})
    np.testing.assert_allclose(data.tables["trace"].values, [A])
    assert any("Converted" in note for note in data.notes)


def test_a_dark_spectrum_is_in_percent_if_it_says_so(write):
    np.testing.assert_allclose(read(spectrum(write, "nm,%T", y=T / 100)).values, [A + 2])


def test_the_names_of_samples_are_no_units(write):
    for header in ["nm,A,T", "nm,ABS,PVC", "nm,transmission fluid,engine oil"]:
        objects = read(write(f"{header}\n" + rows(X, A, B, by=",")))
        np.testing.assert_array_equal(objects.values, [A, B])
        assert objects.units.values is None


def test_percentages_do_not_pass_for_absorbance(write):
    tables = {"known": spectrum(write, "nm,Abs"), "trace": spectrum(write, "nm,chip", y=T)}
    with pytest.raises(InputError, match="does not say what it is in"):
        load(tables)
    np.testing.assert_allclose(load(tables, ReadOptions(transmittance=True)).tables["trace"].values, [A])


def test_fractions_do_not_pass_for_absorbance(write):
    tables = {"known": spectrum(write, "nm,Abs"), "trace": spectrum(write, "nm,chip", y=T / 100)}
    with pytest.raises(InputError, match="does not say what it is in"):
        load(tables)
    load(tables, ReadOptions(absorbance=("trace",)))
    load(tables | {"trace": spectrum(write, "nm,other", y=B)})


def test_spectra_without_a_unit_pass_for_absorbance_only_if_they_have_its_shape(write):
    trace = spectrum(write, "cm-1,%T", y=T)
    data = load({"known": spectrum(write, "cm-1,chip"), "trace": trace})
    np.testing.assert_allclose(data.tables["trace"].values, data.tables["known"].values)
    assert "taken to be in absorbance" in data.notes[-1]
    with pytest.raises(InputError, match="--absorbance known"):
        load({"known": spectrum(write, "cm-1,chip", y=T / 100), "trace": trace})


def test_real_paint_in_percent_needs_no_option_beside_its_absorbance(real_data, write):
    population = pd.read_csv(real_data / "paint-ftir/trace.csv.gz")
    chip = population.iloc[0, 1:].astype(float)
    trace = spectrum(write, "cm-1,%T", chip.index, 100 * 10**-chip)
    tables = load({"population": population, "trace": trace}).tables
    np.testing.assert_allclose(tables["trace"].values, tables["population"].values[:1])


@pytest.mark.parametrize(("remark", "values"), [(["Y units", "%T"], T), (["Converted from", "(%T)"], A)])
def test_a_sheet_of_notes_states_units_only_after_a_keyword(tmp_path, remark, values):
    with pd.ExcelWriter(tmp_path / "chip.xlsx") as book:
        for name, cells in (("Info", [remark]), ("Data", np.column_stack([X, values]))):
            pd.DataFrame(cells).to_excel(book, sheet_name=name, header=False, index=False)
    np.testing.assert_allclose(read(tmp_path / "chip.xlsx").values, [A])


def test_a_bare_t_is_a_name_where_the_peaks_rise_and_transmittance_where_they_hang(write):
    for values in (A, T / 100):
        np.testing.assert_allclose(read(write("wavenumber,T\n" + rows(X, values, by=","))).values, [A])
