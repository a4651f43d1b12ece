"""Spectra as instruments export them: text around the numbers, series, maps and long tables."""

import numpy as np
import pandas as pd
import pytest

from kbf_jax.errors import InputError
from kbf_jax.io.load import load
from tests.io.exported import A, B, T, X, answered, read, rows

SETTINGS = "".join(f"Setting {k}: {k}, or 1,5\n" for k in range(150))


def commas(text):
    return text.replace(".", ",")


def series(corner, *places):
    spectra = zip(zip(*places, strict=True), [A, B] * len(places[0]), strict=False)
    return (
        corner + "\t".join(map(str, X)) + "\n" + "".join(rows(*[[c] for c in (*at, *y)]) for at, y in spectra)
    )


ONE = {
    "percent in the header": ("New,Sample 7 by A, Friday\ncm-1,%T\n" + rows(X[::-1], T[::-1], by=","), "1/cm"),
    "percent as a word": ("cm-1,pctT\n" + rows(X, T, by=","), "1/cm"),
    "a fraction": ("Wavenumber [1/cm];Transmittance\n" + commas(rows(X, T / 100, by=";")), "1/cm"),
    "a row of units": ("Wavenumber,Transmission\ncm⁻¹,%\n" + rows(X, T, by=","), "1/cm"),
    "quoted": ('"chip.spc - RawData"\n"Wavelength nm.","T%"\n' + rows(X, T, by=","), "nm"),
    "keywords": ("XUNITS\tNANOMETERS\nYUNITS\t%T\nNPOINTS\t30\nXYDATA\n" + rows(X, T) + "\n[Notes]\nGain\t2\n", "nm"),
    "keywords up to the data": ("Source,MIR\nX units:,cm-1\nY units:,%T\nScans,32\n" + rows(X, T, by=","), "1/cm"),
    "lines of units": ("PE IR\n-1\n0\n0\n0\n#GR\nCM-1\n%T\n1.0\n30\n#DATA\n" + commas(rows(X, T)), "1/cm"),
    "units in the footer": (rows(X, T, by=",") + "\nX Mode   Nanometers\nY Mode   %T\n" + SETTINGS, "nm"),
    "long settings": (SETTINGS + ">>>>>Begin Spectral Data<<<<<\n" + rows(X, A) + ">>>>>End<<<<<\n", None),
    "spaces": ("Wavelength (nm)   Transmittance (%)\n" + rows(X, T, by="   "), "nm"),
    "spaces and decimal commas": ("# Laser wavelength: 532 nm\n" + commas(rows(X, A, by=" ")), None),
    "numpy's header": ("# wavenumber absorbance\n" + rows(X, A, by=" "), "1/cm"),
    "the axis last": ("By A,Run 2\n%T,cm-1\n" + rows(T, X, by=","), "1/cm"),
    "a title": ("Chip 4 (%T)\n" + rows(X, T), None),
    "a mode that is no unit": ("Measuring mode: Transmission\nYUNITS: Abs\nScans: 4\n" + rows(X, A), None),
    "a count above": ("30\n" + rows(X, A), None),
    "pixels": ("Pixel,Wavelength (nm),Abs\n" + rows(range(30), X, A, by=","), "nm"),
    "a German header": ("Wellenlänge (nm);Transmission (%)\n" + commas(rows(X, T, by=";")), "nm"),
    "dark and reference": (
        "Integration time: 5\nWave;Sample;Dark;Reference;Absorbance\n[nm];[counts];[counts];[counts];[A.U]\n\n"
        + rows(X, 900 * T, A + 7, 90000 + A, A, by=";"),
        "nm",
    ),
    "a baseline": (
        "Baseline 100%T,,chip,,\nWavelength (nm),%T,Wavelength (nm),%T,\n" + rows(X, 99 + A, X, T, by=",", end=","),
        "nm",
    ),
    "two forms": ("nm,Absorbance,%T\n" + rows(X, A, T, by=","), "nm"),
    "a deviation": ("nm,mean,SD\n" + rows(X, A, A / 50, by=","), "nm"),
    "values only": ("#XUNITS : eV\n#XPERCHAN : 2.\n#OFFSET : 1000\n#SPECTRUM :\n" + rows(A, end=",") + "#END\n", "eV"),
    "values in several columns": (
        "#NPOINTS : 30\n#XUNITS : eV\n#DATATYPE : Y\n#XPERCHAN : 2\n#OFFSET : 1000\n#SPECTRUM :\n"
        + rows(A[::3], A[1::3], A[2::3], by=", ", end=","),
        "eV",
    ),
    "a count and two ends": (rows([30, 1058, 1000, 1, 2, 4, *A[::-1]]), None),
    "percent in words": ("wavelength_nm,percent_T\n" + rows(X, T, by=","), "nm"),
    "transmission in brackets": ("Wellenzahl;Transmission [fraction]\n" + commas(rows(X, T / 100, by=";")), "1/cm"),
    "any keyword": ("By: A\nHorizontal axis: Wavenumber\nFinal format:\t%Transmittance\n" + rows(X, T), "1/cm"),
    "both units in a line": ("By: A\nGain: 2\nUnits: cm-1, %T\n" + rows(X, T), "1/cm"),
    "a raw signal": ("nm,Dark,White,Sample,Absorbance\n" + rows(X, A + 7, A + 9000, 90 * T, A, by=","), "nm"),
    "raw and corrected": ("Raman shift,Raw,BG,Corrected\n" + rows(X, B, B - A, A, by=","), "1/cm"),
    "one column with decimal commas": (commas(rows([30, 1000, 1058, 1, 2, 4, *A])), None),
    "values only, with decimal commas": (
        commas("#XUNITS : eV\n#XPERCHAN -eV: 2.0\n#OFFSET -eV: 1000.0\n#SPECTRUM :\n" + rows(A, end=",")),
        "eV",
    ),
    "decimal commas between commas": (commas(rows(X, A, by=", ")), None),
    "names over a rule": ("Sample: a\nnm\tAbsorbance\tSD\n----------\n" + rows(X, A, A / 4), "nm"),
    "names over a marker": ("By: A\nnm\tDark\tReference\t%T\n[Data]\n" + rows(X, A + 7, A + 900, T), "nm"),
    "a short row of units": ("Wave,Dark,Sample,Ratio\nnm,counts,counts\n" + rows(X, A + 7, 90 * T, A, by=","), "nm"),
    "corrected for dark": ("nm;Sample;Dark;Scope Corrected for Dark\n" + rows(X, A + 7, 7 + A / 9, A, by=";"), "nm"),
    "a sample's own dark": ("nm,Fibre 2 dark,Fibre 2 sample\n" + rows(X, B, A, by=","), "nm"),
    "aligned names": ("By: A\nWavelength (nm)   Transmittance (%)   Std Dev\n" + rows(X, T, A, by="   "), "nm"),
    "names in a comment": ("# By: A\n# Columns: wavenumber, intensity, error\n" + rows(X, A, B, by=" "), "1/cm"),
    "a quantity as a setting": ("By: A\nResult: Transmittance\nScans: 4\n" + rows(X, T / 100), None),
    "a quantity in a cell": ("By\tA\nScan mode\tTransmittance\nScans\t4\n" + rows(X, T), None),
    "a way of mounting": ("By: A\nAccessory: Transmission\nScans: 4\n" + rows(X, A), None),
    "two quantities as settings": ("By: A\nMode: Transmittance\nResult: Absorbance\n" + rows(X, A), None),
    "a rule over the units": ("By: A\nWavelength\tAbs\tSD\n----\nnm\tAU\tAU\n" + rows(X, A, A / 4), "nm"),
    "two forms with two names": ("nm,Measured absorbance,Calculated %T\n" + rows(X, A, T, by=","), "nm"),
    "a lamp": ("nm,Lamp dark,Lamp white,Absorbance\n" + rows(X, A + 7, A + 900, A, by=","), "nm"),
    "an interval": ("nm,Mean,Lower,Upper\n" + rows(X, A, A - 0.01, A + 0.01, by=","), "nm"),
    "radiances": ("nm\tRad. (Ref.)\tRad. (Target)\tReflect. %\n" + rows(X, B, T, A), "nm"),
    "peaks below": ("nm\tAbs\n" + rows(X, A) + "\nPeak table\nnm\tAbs\n" + rows(X[9:12], A[9:12]), "nm"),
    "one point of a map": (rows([1.5] * 30, [-2] * 30, X, A), None),
}  # fmt: skip


UNCONFIRMED = {  # by their values, so that they are questions
    "raw and corrected": "'Raw'",
    "a sample's own dark": "'Fibre 2 dark'",
    "names in a comment": "'error'",
    "an interval": "'Lower', 'Upper'",
    "radiances": r"'Rad. \(Ref.\)'",
    "their deviation": "'SD'",
    "colours": "'Blue dark'",
}


def read_form(path, form):
    return answered(path, UNCONFIRMED[form]) if form in UNCONFIRMED else read(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", ONE)
def test_one_spectrum_among_text(write, form, encoding):
    text, unit = ONE[form]
    text = text.replace("⁻", "-") if encoding == "cp1252" else text
    objects = read_form(write(text.replace("\n", "\r\n").encode(encoding)), form)
    np.testing.assert_allclose(objects.axis, X)
    np.testing.assert_allclose(objects.values, [A])
    assert objects.units.axis == unit


LONG = pd.DataFrame({"source": "a", "scan": np.repeat([1, 2], 30), "nm": [*X, *X], "%T": [*T, *100 * 10**-B]})
TWO = {
    "pairs": "a,,b,,\nnm,Abs,nm,Abs,\n" + rows(X, A, X, B, by=",", end=",") + "\na,\nOperator: N\n",
    "bare pairs on two axes": rows(X, A, X + 1e-7, B),
    "pairs of two lengths": "nm,Abs,nm,Abs\n" + rows(X, A, X, B, by=",") + ",,1060,0.1\n,,1062,0.1\n",
    "pairs in two units": "nm,Abs,nm,%T\n" + rows(X, A, X, 100 * 10**-B, by=","),
    "pairs apart": "nm,Abs,,nm,Abs\n" + rows(X, A, [""] * 30, X, B, by=","),
    "their mean": "nm,a,b,Mean,Std. Dev.\n" + rows(X, A, B, (A + B) / 2, (B - A) / 2, by=","),
    "times across": "\t0\t5.5\n" + rows(X, A, B),
    "a series": series("\t", [0, 5.5]),
    "a series under settings": SETTINGS + series("\t", [0, 5.5]),
    "a series with no corner": series("", [0.5, 5.5]),
    "a series with 0 in the corner": series("0\t", [0.5, 5.5]),
    "a series with named times": series("Time (s)\t", [0, 5]),
    "a map": series("\t\t", [1, 1], [-3, 3]),
    "a long series": rows([0] * 30 + [5] * 30, [*X[::-1]] * 2, [*A[::-1], *B[::-1]]),
    "a long map": "#X\t\t#Y\t\t#Wave\t\t#Intensity\n" + rows([1.5] * 60, [0.5] * 30 + [2] * 30, [*X, *X], [*A, *B]),
    "a tidy table": LONG.to_csv(index=False),
    "an examiner's reference": "nm,Reference,Questioned\n" + rows(X, A, B, by=","),
    "their range": "nm,a,b,Mean,Min,Max\n" + rows(X, A, B, (A + B) / 2, A, B, by=","),
    "their deviation": "nm,a,b,SD\n" + rows(X, A, B, A / 9, by=","),
    "a series of frames": series("Frame\ttime_s\t", [1, 2], [0.5, 5]),
    "a map with zeros in the corner": series("0\t0\t", [1.5, 1.5], [-3, 3]),
    "a long table of energies": LONG.rename(columns={"nm": "Energy (keV)"}).to_csv(index=False),
    "a long table with its times last": LONG.assign(time=LONG["scan"] / 4).to_csv(index=False),
    "a long table with its axis first": LONG[["nm", "%T"]].to_csv(index=False),
    "a long table with its frames last": LONG[["nm", "%T"]].assign(frame=LONG["scan"]).to_csv(index=False),
    "a long table with errors": LONG.assign(sd=[*A, *B]).to_csv(index=False),
    "a map with named places": series("map_x\tmap_y\t", [1, 1], [-3, 3]),
    "a map with its places last": pd.DataFrame([A, B], columns=X).assign(X=1.5, Y=[0.5, 2]).to_csv(index=False),
    "colours": "nm,Blue dark,White\n" + rows(X, A, B, by=","),
    "layers": "nm,Lower,Upper\n" + rows(X, A, B, by=","),
    "samples in two units": "nm,chip A Absorbance,chip B %T\n" + rows(X, A, 100 * 10**-B, by=","),
    "a melted table": LONG.sort_values("nm", kind="stable").to_csv(index=False),
}  # fmt: skip


@pytest.mark.parametrize("form", TWO)
def test_several_spectra(write, form):
    objects = read_form(write(TWO[form]), form)
    np.testing.assert_allclose(objects.axis, X)
    np.testing.assert_allclose(objects.values, [A, B], atol=1e-6)
    assert len(objects.names) == 1


def test_a_series_whose_times_run_like_an_axis(write):
    assert read(write(series("\t", np.arange(20) * 5.5))).values.shape == (20, 30)
    path = write(SETTINGS + series("\t", 100 + np.arange(20) * 5.5))
    with pytest.raises(InputError, match="--layout columns"):
        read(path)
    assert read(path, layout="rows").values.shape == (20, 30)


def test_a_short_tidy_table():
    np.testing.assert_allclose(read(LONG[LONG["nm"] < 1010]).values, [A[:5], B[:5]])


def test_a_long_table_of_a_few_bands():
    bands = [450, 500, 550, 570, 600, 650]
    table = pd.DataFrame({"source": [*"aaaaaabbbbbb"], "wavelength": bands * 2, "reflectance": A[:12]})
    np.testing.assert_array_equal(read(table).values, A[:12].reshape(2, 6))
    assert read(table.assign(wavelength=T[:12] + 500)).features == ("wavelength", "reflectance")


def test_columns_without_names_under_settings(write):
    assert len(read(write("By: A\nSample: chip 4\n[Data]\n" + rows(X, A, 1.1 * A, by=" ")))) == 2
    path = write(SETTINGS + rows(X, A, A / 50))
    assert (len(read(path, exclude="3")), len(read(path, layout="columns"))) == (1, 2)


def test_either_of_two_axes_can_be_excluded(write):
    path = write("Pixel,Wavelength,Wavenumber,Processed\n" + rows(range(30), X / 2, X, A, by=","))
    np.testing.assert_array_equal(read(path, exclude="Wavelength").axis, X)
    np.testing.assert_array_equal(read(path, exclude="Wavenumber").axis, X / 2)


def test_yttrium_after_a_spectrum_is_no_place():
    assert read(pd.DataFrame([A, B], columns=X).assign(Sr=1.5, Y=[0.5, 2])).values.shape == (2, 32)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_under_a_workbooks_name(write, encoding):
    np.testing.assert_array_equal(read(write(rows(X, A).encode(encoding), "a.xls")).values, [A])
    with pytest.raises(InputError, match="HTML or XML"):
        read(write("<html><table></table></html>", "a.xls"))


def test_pairs_need_no_header_or_common_step(write):
    objects = read(write(rows(X, A, np.linspace(1000, 1116, 30), B)))
    np.testing.assert_allclose(objects.values[1, ::2], B[:15])


QUESTIONS = {
    "two spectra under titles": (f"chip 1\n{rows(X, A)}chip 2\n{rows(X, B)}", "row 32 has no measurement", (2, 30)),
    "an axis that repeats": (rows([*X, *X + 60] * 2, [*A, *B] * 2), "long table", (2, 60)),
    "an uneven axis": (rows(np.cumsum([*A, *B]), [*A, *B]), "runs in order like the axis", (1, 60)),
    "values without an axis": ("Gain: 2\nLive: 50\nTime: 60\nBy: A\nDATA\n" + rows(A), "and no axis", (30, 1)),
    "two values in a long table": (LONG.assign(more=[*A, *B]).to_csv(index=False), "several columns", (2, 30)),
    "two axes": ("Wavelength,Raman shift,counts\n" + rows(X / 2, X, A, by=","), "side by side", (1, 30)),
    "long by elements": ("source,element,value\na,Sr,1.5\na,Zr,2.5\nb,Sr,1.6\n", "long table", (2, 2)),
    "long by any words": ("source,what,mm\n" + rows("aaaaaabbbbbb", "xyz" * 4, A[:12], by=","), "long", (4, 3)),
    "long by masses": ("source,mass,ppm\n" + rows("a" * 16, [88, 90, 137, 208] * 4, A[:16], by=","), "long", (4, 4)),
    "sorted by its axis": (rows(np.repeat(X, 2), [1, 2] * 30, [*A, *B]), "long table", (2, 30)),
    "sorted, and many": (rows(np.repeat(X, 20), [*range(5, 25)] * 30, np.tile(A, 20)), "long table", (20, 30)),
    "a setting of numbers": ("30\t1\n" + rows(X, A), "row 1 lies far from the rest", (1, 30)),
    "one column or two": ("RI\n" + commas(rows(1.5 + A / 100)), "may mark decimals or separate", (30, 1)),
    "another table above": ("K,Ti\n1.5,2\n2.5,3\n\nsource,K,Ti\n" + rows("a" * 30, A, B, by=","), "tables", (30, 2)),
    "a stray line after the first point": (rows(X, A).replace("\n", "\nScans\tmany\n", 1), "tables", (1, 29)),
    "errors below one feature": ("source,RI\na,1.52\nb,1.51\n\nErrors\nsource,RI\na,0.1\nb,0.2\n", "tables", (2, 1)),
    "a file that is cut short": ("source,K,Ti\na,1.5,2.5\nb,1.6,2.6\nc,", "row 4 has no measurement", (2, 2)),
    "a small column without a name": (SETTINGS + rows(X, A, A / 50), "differs in size", (1, 30)),
    "text that may hold names": ("K and Ti, measured by A\n\n1.5\t2.5\n1.6\t2.4\n", "by position", (2, 2)),
}  # fmt: skip


@pytest.mark.parametrize("form", QUESTIONS)
def test_what_is_in_doubt_stops_once(write, form):
    text, question, shape = QUESTIONS[form]
    assert answered(write(text), question).values.shape == shape


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rows(X, A).replace("1056.0", "#REF!"), "row 29, column 1: '#REF!'"),
        ("nm\t%T\n" + rows(X, T).replace("1000.0", "n/a"), "row 2, column 'nm': the value is missing"),
        ("NPOINTS\t40\nXYDATA\n" + rows(X, A), "has 30 points, but says that it has 40"),
        (LONG.drop(index=40).to_csv(index=False), "long table.*not all have the same points"),
        (LONG.drop(index=0).to_csv(index=False), "(?s)long table.*not all have the same points"),
        ("nm,a,b,c\n1000.0,0.5,0.6\n" + rows(X + 2, A, B, A, by=","), "row 2, column 'c': the row ends"),
        ("nm,%T\n" + rows(X, 300 * T, by=","), "raw counts"),
        (commas(rows(X, A, by=",")), "may mark decimals as well as separate cells"),
        ("source,Sr\na,55.1 ± 0.2\n", "without its unit or its error"),
        (LONG[["nm", "source", "%T"]].to_csv(index=False).replace("1000.0", "x", 1), "row 2, column 'nm'"),
        ("#FORMAT : EMSA\n#NPOINTS : 80.\n#XUNITS : eV\n#DATATYPE : Y\n#", "may be cut short"),
        ("source,m/z,height\n" + rows("a" * 15 + "b" * 15, np.cumsum(T), A, by=","), "'m/z'.*long table"),
        (bytes(range(256)), "binary file.*Export"),
    ],
    ids=range(13),
)
def test_refusals_name_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write(text))


def test_one_column_with_decimal_commas_or_two_of_whole_numbers(write):
    indices = (1.5 + A / 100).round(5)
    np.testing.assert_allclose(read(write(commas(rows(indices))), decimal="comma").values[:, 0], indices)
    np.testing.assert_allclose(read(write(commas(rows(X, A + 0.5, by=", ")))).values, [A + 0.5])
    counts = (A * 1000).astype(int)
    for cells in (counts, [f"{count:05d}" for count in counts]):
        assert read(write("chip\n" + rows(X.astype(int), cells, by=","))).values.tolist() == [counts.tolist()]
    assert read(write(rows(counts, counts + 7, by=","))).values.shape == (30, 2)


def test_objects_sorted_by_a_length_are_no_spectrum(write):
    objects = read(write("thickness (nm),K,Ti\n" + rows(np.sort(A), A, B, by=",")))
    assert objects.features == ("thickness (nm)", "K", "Ti")


def test_a_remark_beside_the_first_point_does_not_hide_it(write):
    objects = read(write("nm,Abs,Remark\n" + rows(X, A, ["Scans"] + [""] * 29, by=",")))
    np.testing.assert_array_equal(objects.values, [A])


def test_numbered_objects_are_no_export(write):
    labels = [*range(101, 129), "Q1", "Q2"]
    assert read(write("source,K,Ti\n" + rows(labels, A, B, by=","))).names[-1] == "Q2"
    assert read(write("Sample,K\n" + rows(labels, A, by=",")), source_column="Sample").names[-1] == "Q2"
    assert len(read(write("Sample,K,Ti\n" + rows(labels, A, B, by=",")), exclude="Sample")) == 30
    assert read(write("K,Ti,Sr\n" + rows(range(1, 31), A, B, T, by=","))).features == ("K", "Ti", "Sr")


def test_real_exports_and_instrument_files(originals):
    expected = {  # objects, points, and the first value along the rising axis
        "agilent.asp": (1, 1798, 0.027056),
        "cary.csv": (1, 141, 0.659159),
        "emsa.msa": (1, 80, 65.82),
        "galactic.spc": (1, 559, 218.72),
        "horiba-series.txt.gz": (100, 1024, 121),
        "jasco.txt": (1, 1801, 1.58144),
        "omnic.spa": (1, 1738, 6),
        "opus.0": (1, 2126, 0.016602),
        "perkinelmer-percent-t.csv": (1, 6701, -np.log10(0.8018)),
        "perkinelmer-uv.asc": (1, 31, 26.218752),
        "renishaw-series.txt.gz": (84, 140, 29.801),
        "renishaw.wdf": (1, 1015, 21.815),
    }
    for name, (count, points, first) in expected.items():
        values = read(originals / "instruments" / name).values
        assert (*values.shape, values[0, 0]) == (count, points, pytest.approx(first, rel=1e-4)), name
    assert read(originals / "instruments/perkinelmer.sp").units[:3] == ("1/cm", "absorbance", True)


def test_numbered_opus_files_are_one_source(originals, write, tmp_path):
    data = (originals / "instruments/opus.0").read_bytes()
    for name in ["a.0", "a.1", "b.0"]:
        write(data, f"set/{name}")
    read_in = load({"known": tmp_path / "set"})
    assert read_in.tables["known"].labels.tolist() == ["a", "a", "b"]
    assert "'sample single channel'" in read_in.notes[0]
    assert "partially validated" in read_in.notes[-1]
    assert "as medium" in load({"known": originals / "instruments/omnic.spa"}).notes[0]
    with pytest.raises(InputError, match="instrument's binary file"):
        read(write(data[:9000], "cut.0"))


def test_a_temperature_before_each_spectrum_is_no_feature(write):
    np.testing.assert_allclose(read(write(series("Temperature (C)\t", [20, 25.5]))).values, [A, B])


def test_numbered_sources_without_a_header_are_no_axis(write):
    objects = read(write(rows(101 + np.arange(len(A)), A, B[::-1], by=",")), source_column="1")
    np.testing.assert_allclose(objects.values, np.column_stack([A, B[::-1]]))


@pytest.mark.parametrize("names", ["Hb g/dl,Urea mg/dl,Hb %", "SD1,SD2,RMSSD"])
def test_features_that_only_resemble_errors_are_kept(write, names):
    assert read(
        write(f"source,{names}\nA,1.5,2.5,3.1\nB,1.7,2.1,3.3\nAir Max,9.5,8.5,7.1\n")
    ).values.shape == (3, 3)
