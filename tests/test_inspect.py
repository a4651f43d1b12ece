"""`kbf inspect`, and the units that a system remembers."""

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.cli import main
from kbf_jax.io.against import schema_of
from kbf_jax.io.load import load
from kbf_jax.io.subgroup import Subgroup
from kbf_jax.recipe import METHOD_VERSION
from kbf_jax.system import store

AXIS = np.arange(400, 440, 2)


def export(path, header, value=10):
    path.write_text(f"Operator: N\n{header}\n" + "".join(f"{x},{value}\n" for x in AXIS), encoding="utf-8")
    return path


def test_the_command_shows_a_spectrum_as_it_was_read(tmp_path, capsys):
    assert main(["inspect", str(export(tmp_path / "chip.csv", "nm,%T")), "--out", str(tmp_path / "out")]) == 0
    table = pd.read_csv(tmp_path / "out/results.csv")
    assert list(table) == ["source", *map(str, AXIS)]
    assert table.iloc[0].tolist() == ["chip", *[1] * 20]
    page, said = (tmp_path / "out/report.html").read_text(encoding="utf-8"), capsys.readouterr().out
    for text in ["a spectrum of 20 points", "axis: nm; values: absorbance, converted", "are not data"]:
        assert text in page
        assert text in said
    assert "<img" in page


def test_labels_stay_text_and_non_detects_stay_marked(tmp_path):
    cells = {
        "id": [1, 2],
        "Sr": ["<0.5", "2.5"],
        "session": ["007", "8"],
        "source": ["=A1", "<b>"],
        "Zr": ["nd", ""],
    }
    result = kbf_jax.inspect(pd.DataFrame(cells))
    assert (result.summary["Non-detects"], result.summary["Empty cells"]) == ("2", "1")
    kbf_jax.save(result, tmp_path)
    assert (tmp_path / "results.csv").read_text().split() == [
        "source,session,Sr,Zr",
        "'=A1,007,<0.5,<LOD",
        "<b>,8,2.5,",
    ]
    assert "<b>" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_scores_and_lists(tmp_path):
    scores = pd.DataFrame([[0, 2.5], [2.5, 0]], list("ab"), list("ab"))
    result = kbf_jax.inspect(pd.DataFrame({"source": ["s"], "object": ["b"]}), scores=scores)
    assert result.table.to_numpy().tolist() == [["s", "b", 2.5, 0]]
    kbf_jax.save(result, tmp_path / "scores")
    result = kbf_jax.inspect(pd.DataFrame({"score": [0.5, 2.5], "same": [0, 1]}), comparisons=True)
    assert result.summary == {"Comparisons": "2", "Scores": "score"}
    kbf_jax.save(result, tmp_path / "list")


@pytest.mark.parametrize(
    ("header", "message"),
    [("cm-1,%T", "different units"), ("nm,%R", "different units"), ("nm,chip", "was given in transmittance")],
)
def test_a_stored_schema_refuses_other_units(tmp_path, header, message):
    population = kbf_jax.inspect(export(tmp_path / "a.csv", "nm,%T")).objects
    fitted = schema_of(population, kbf_jax.ReadOptions(), (), Subgroup())
    store.write(store.pack({"method_version": METHOD_VERSION}, fitted), tmp_path / "schema")
    schema = store.read(tmp_path / "schema").fit
    assert (
        load({"trace": export(tmp_path / "b.csv", "nm,Abs", 1)}, schema=schema).tables["trace"].values[0, 0]
        == 1
    )
    with pytest.raises(kbf_jax.InputError, match=message):
        load({"trace": export(tmp_path / "c.csv", header, 0.5)}, schema=schema)


def test_transmittance_is_not_converted_for_a_population_that_may_not_have_been(tmp_path):
    population = kbf_jax.inspect(export(tmp_path / "a.csv", "nm,chip", 80)).objects
    schema = schema_of(population, kbf_jax.ReadOptions(), (), Subgroup())
    with pytest.raises(kbf_jax.InputError, match="fit the system again with --transmittance"):
        load({"trace": export(tmp_path / "b.csv", "nm,%T")}, schema=schema)
