"""A mapping is proposed, stops a run once if it has questions, and is then obeyed and kept."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kbf_jax.errors import InputError
from kbf_jax.io.load import load
from kbf_jax.io.mapping_file import as_toml
from kbf_jax.io.options import ReadOptions
from tests.io.exported import A, B, T, X, answered, read, rows, stop

EXPORTS = Path(__file__).parent / "exports"
ELEMENTS = ("K39", "Ti49", "Mn55", "Rb85", "Sr88")


@pytest.mark.parametrize(
    ("name", "question", "shape", "sources", "first"),
    [
        ("two-axis-rows.csv", "may name the sources", (24, 120), 8, -0.0007),
        ("row-names-with-gaps.csv", "'Item' may name the sources", (21, 5), 7, 2.1402),
        ("mzmine-features.csv", "'row m/z' seems to name the features", (6, 40), 2, 403639.7),
        ("value-before-wl-columns.csv", "'Brix' stands apart", (24, 120), 1, 0.0109),
        ("handheld-xrf.csv", "'Duration'", (6, 3), 2, 103.6),
        ("glitter-stacked.csv", "several tables", (4, 5), 2, 49.59),
        ("savetxt-header-other-order.txt", None, (4, 5), 1, 2.2779),
        ("utf16-no-bom.txt", None, (2, 2), 1, 1.1),
    ],
)
def test_exports_need_one_stop_at_most(name, question, shape, sources, first):
    objects = answered(EXPORTS / name, question) if question else read(EXPORTS / name)
    assert (objects.values.shape, len(objects.names), objects.values[0, 0]) == (shape, sources, first)


def test_an_array_for_each_object_or_set(tmp_path):
    objects = answered(EXPORTS / "embeddings-one-array-each.npz", "'spk0-u0'")
    assert (objects.values.shape, objects.names) == ((15, 64), [f"spk{k}" for k in range(5)])
    np.savez(tmp_path / "sets.npz", **{name: np.array([A, B]) + k for k, name in enumerate("abc")})
    assert answered(tmp_path / "sets.npz", "may name the sources").labels.tolist() == [*"aabbcc"]


def test_the_matches_of_a_library_search_are_not_the_spectrum():
    objects = read(EXPORTS / "opus-match-blocks.0")
    assert (objects.values.shape, objects.values.max()) == ((1, 100), pytest.approx(1.29, abs=0.01))


def test_named_columns_are_never_matched_by_position(write):
    trace = EXPORTS / "savetxt-header-other-order.txt"
    population = pd.DataFrame([[2.1, 2.2, 2.0, 1.6, 2.3]], columns=ELEMENTS)
    assert load({"known": population, "trace": trace}).tables["trace"].values[0, [0, 4]].tolist() == [
        2.0981,
        2.2779,
    ]
    with pytest.raises(InputError, match="never matched by position"):
        load({"known": population.to_numpy(), "trace": trace})
    for text in ("# Ti K\n1.5,2.5\n", "% Ti K\n1.5 2.5\n", "#Ti\tK\n# by A\n1.5\t2.5\n"):
        assert read(write(text)).features == ("Ti", "K")


@pytest.mark.parametrize("index", [range(101, 131), range(0, 60, 2)])
def test_row_names_in_even_steps_are_no_axis(write, index):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 2)), index, ["K", "Ti"])
    assert answered(write(frame.to_csv()), "may number the rows").features == ("K", "Ti")


def test_a_value_beside_a_curve_is_left_out_or_weighed_apart(write):
    curves = np.exp(-(((np.arange(60) - np.arange(20, 40, 5)[:, None]) / 8) ** 2))
    frame = pd.DataFrame(curves).add_prefix("wl").assign(fat=[13.5, 14.5, 12.5, 15.5])
    assert [block.width for block in read(frame, keep="fat").blocks] == [60, 1]
    assert answered(write(frame.to_csv(header=False, index=False)), "'61' stands apart").values.shape == (
        4,
        60,
    )


def test_all_the_questions_of_all_the_tables_come_in_one_stop(write):
    tables = {
        "population": EXPORTS / "handheld-xrf.csv",
        "known": write("Item\tSr\tZr\tRb\na\t1,234\t97\t99\na\t987\t98\t98\nb\t990\t91\t92\n"),
        "trace": write((EXPORTS / "handheld-xrf.csv").read_text().replace(";a;", ";c;"), "trace.csv"),
    }
    stopped = stop(tables)
    assert len(stopped.questions) == 4  # and none for the trace, which is of the population's kind
    path = write(stopped.toml.replace('decimal = "point"', 'decimal = "comma"'), "mapping.toml")
    data = load(tables, ReadOptions(mapping=path), gaps=True).tables
    assert (data["known"].values[0, 0], data["trace"].names) == (1.234, ["c", "b"])


def test_a_fault_behind_a_question_is_told_in_the_same_stop(write):
    assert "row 3, column 'K': '#DIV/0!'" in str(stop(write("Item,K\na,1.5\na,#DIV/0!\nb,2.5\n")))


def test_corrected_answers_are_obeyed():
    [mapping] = stop(EXPORTS / "glitter-stacked.csv").mapping
    mapping |= {"header_rows": [17], "first_row": 18, "last_row": 22, "source_pattern": ""}
    mapping["columns"]["w2-1"], mapping["rows"]["Ti49"] = "ignore", "ignore"
    objects = read(EXPORTS / "glitter-stacked.csv", mapping=mapping)
    assert (objects.names, objects.values[:, :2].tolist()) == (
        ["known"],
        [[1.49, 1.47], [1.57, 1.52], [1.52, 1.46]],
    )


def test_the_rows_of_one_file_cut_no_other_short(write):
    first = write("By A\n\nItem,K\na,1.5\na,1.6\nb,2.5\n\nEnd\n")
    second = write("Item;K\n" + "".join(f"{name};{k},5\n" for k, name in enumerate("aabbccdd")), "second.csv")
    assert read(second, mapping=stop(first).mapping).labels.tolist() == [*"aabbccdd"]


def test_a_second_table_is_skipped_only_if_the_kind_says_so(write):
    table = "source,K,Ti\na,1.5,2.5\nb,1.6,2.6\n"
    plain, stacked = write(table), write(f"{table}\nMore\n{table}", "stacked.csv")
    [_, mapping] = stop({"known": plain, "trace": stacked}).mapping
    longer = write(f"{table}c,1.7,2.7\n\nMore\n{table}", "longer.csv")
    assert read(longer, mapping=mapping).names == [*"abc"]
    both = mapping | {"skip_other_tables": False, "rows": {"More": "ignore"}}
    assert read(stacked, mapping=both).labels.tolist() == [*"abab"]


def test_an_object_that_rises_throughout_is_no_axis(write):
    curves = pd.DataFrame([np.linspace(0.1, 0.9, 30), A, B, A], columns=X).assign(source=[*"aabb"])
    for frame in (curves, curves.rename(columns=lambda x: x if x == "source" else f"sieve {x}")):
        assert len(read(write(frame.set_index("source").to_csv()))) == 4


def test_a_written_mapping_reads_its_file_in_the_same_way(write):
    path = write('"a ""b""\nc",source,± #,x\n' + rows("pqr", "aab", A[:3], [1.5, 2.5, 3.5], by=","))
    data = load({"known": path}, ReadOptions(exclude="x"))
    again = read(path, mapping=tomllib.loads(as_toml(data.all_mappings)))
    assert (again.features, again.values.tolist()) == (("± #",), data.tables["known"].values.tolist())


def test_an_odd_table_needs_only_a_mapping(write):
    text = (
        "lab 7\nid~when~a~b~skip me\nu~u~ppm~ppb~u\nx_d1_1~0~1,5~-1~2\nx_d2_1~0~2,5~30~3\ny_d1_1~0~3,5~40~4\n"
    )
    mapping = {
        "delimiter": "~", "decimal": "comma", "header_rows": [2], "units_row": 3, "first_row": 4,
        "source_pattern": "{source}_{session}_{any}",
        "columns": {"id": "name", "column 2": "ignore", "skip {any}": "ignore", "b": {"missing": [-1]}},
    }  # fmt: skip
    objects = read(write(text), mapping=mapping)
    assert (objects.labels.tolist(), objects.sessions.tolist()) == ([*"xxy"], ["d1", "d2", "d1"])
    np.testing.assert_array_equal(objects.values, [[1.5, np.nan], [2.5, 30], [3.5, 40]])


def test_sources_in_the_names_of_files(write, tmp_path):
    for k, name in enumerate(["inkA_rep1", "inkA_rep2", "inkB_rep1", "inkB_rep2"]):
        write(rows(X, A + k), f"inks/{name}.txt")
    assert answered(tmp_path / "inks", "'inkA_rep1'").labels.tolist() == ["inkA", "inkA", "inkB", "inkB"]
    assert len(read(tmp_path / "inks", mapping={"file_pattern": ""}).names) == 4


def test_labels_that_differ_only_in_case_or_spaces_are_a_question():
    frame = pd.DataFrame({"source": ["Pane 3", "pane\u00a03", "b"], "K": [1.5, 1.6, 2.5]})
    assert answered(frame, "differ only in case").names == ["Pane 3", "b"]
    assert len(read(frame, mapping={"merge_labels": False}).names) == 3


@pytest.mark.parametrize(
    "trace",
    [
        "source,Sr,Zr\n,ppb,µg/kg\nt,1500,<2000\n",
        "source,Sr (ppb),Zr_ppb\nt,1500,<2000\n",
        "source,Units,Sr,Zr\nt,ppb,1500,<2000\n",
        "All values are in ppb\n\nsource,Sr,Zr\nt,1500,<2000\n",
    ],
    ids=["a row", "names", "a column", "a title"],
)
def test_features_are_converted_to_the_first_tables_units(write, trace):
    tables = {"known": write("source,Sr,Zr\n,ppm,ppm\na,1.5,2.5\n"), "trace": write(trace, "trace.csv")}
    data = load(tables, gaps=True)
    assert (data.tables["trace"].values[0, 0], data.tables["trace"].limits[0, 1]) == pytest.approx((1.5, 2))
    assert data.feature_units == {"Sr": "ppm", "Zr": "ppm"}


def test_nanometres_under_the_names_are_no_axis(write):
    assert load({"known": write("length,width\nnm,nm\n1.5,2.5\n")}).feature_units == {
        "length": "nm",
        "width": "nm",
    }


def test_units_that_do_not_convert_are_refused(write):
    tables = {
        "known": write("source,Sr\n,ppm\na,1.5\n"),
        "trace": write("source,Sr\n,cps\na,1.5\n", "trace.csv"),
    }
    with pytest.raises(InputError, match="'Sr' in cps, but the first table has it in ppm"):
        load(tables)


def test_what_one_file_states_says_nothing_of_the_next(write):
    tables = {"known": write("YUNITS\t%T\n\n" + rows(X, T)), "trace": write(rows(X, A), "trace.txt")}
    np.testing.assert_allclose(load(tables).tables["trace"].values, [A])
    np.testing.assert_allclose(read(write(rows(X, T)), mapping={"unit": "%T"}).values, [A])


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"layot": "rows"}, "layot"),
        ({"columns": {"K": "feature"}}, "columns.K.role"),
        ({"first_row": "two"}, "first_row"),
        ({"first_row": 9}, "no rows of data"),
        ({"header_rows": [3], "first_row": 2}, "stand above first_row"),
        ({"delimiter": "colon"}, "one character"),
        ({"source_pattern": "{source}_{source}"}, "once each"),
        ({"source_pattern": "{source}_rep{any}"}, "does not match 'a'"),
        (
            {"sha256": "0", "header_rows": [1], "columns": {"Sr": "measurement"}},
            "None of the files is of the kind",
        ),
        ([3], "not a valid mapping"),
        ("no such file.toml", "does not exist"),
    ],
)
def test_a_faulty_mapping_is_refused(write, mapping, message):
    with pytest.raises(InputError, match=message):
        read(write("source,K\na,1.5\nb,2.5\n"), mapping=mapping)
