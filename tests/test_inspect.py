"""`kbf inspect`, and the units that a system remembers."""

from pathlib import Path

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
from tests.synthetic import case, comparisons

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
    assert [*result.summary.values()] == ["2, of which 1 have one source", "not named", "score"]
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


def test_a_laboratory_answers_the_questions_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tables = case(cases=1)

    def export(table, name, unit, factor):
        values = (factor * table.iloc[:, 1:]).assign(
            Item=table["source"], Latitude=np.linspace(50, 51, len(table))
        )
        header, body = values.to_csv(index=False).split("\n", 1)
        Path(name).write_text(f"{header}\n{f'{unit},' * (table.shape[1] - 1)},\n{body}", encoding="utf-8")

    for table, name, unit in zip(
        tables, ("population", "known", "trace"), ("ppm", "ppm", "ppb"), strict=True
    ):
        export(table, f"{name}.csv", unit, 1000 if unit == "ppb" else 1)
    fit = "fit --population population.csv --out lab"
    assert main(fit.split()) == 1
    assert "2 questions" in capsys.readouterr().err
    Path("lab/mapping.toml").write_text(answers := Path("lab/mapping.toml").read_text() + "# checked\n")
    assert main(fit.split()) == 1
    assert "mapping-2.toml" in capsys.readouterr().err
    assert main(f"{fit} --mapping lab/mapping.toml".split()) == 0
    assert Path("lab/mapping.toml").read_text() == answers
    for line in (
        "compare --system lab/system.kbf --known known.csv --trace trace.csv --out case",
        "verify case --system lab/system.kbf",
    ):
        assert main(line.split()) == 0
    weighed = pd.read_csv("case/inputs/trace.csv")
    np.testing.assert_allclose(weighed.iloc[:, 1:], tables[2].iloc[:, 1:])


def test_an_inspection_writes_its_mapping_and_never_replaces_the_one_in_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("source,Sr,Zr\na,1.5,2.5\n")
    assert main(["inspect", "a.csv", "--out", "seen"]) == 0
    corrected = Path("seen/mapping.toml").read_text().replace('Zr = "measurement"', 'Zr = "ignore"')
    Path("seen/mapping.toml").write_text(corrected)
    assert main(["inspect", "a.csv", "--out", "seen", "--overwrite", "--mapping", "seen/mapping.toml"]) == 0
    assert (list(pd.read_csv("seen/results.csv")), Path("seen/mapping.toml").read_text()) == (
        ["source", "Sr"],
        corrected,
    )


def test_a_saved_system_knows_its_matchers_code_for_a_failure(tmp_path):
    labelled = comparisons(30, seed=0)
    labelled.loc[::9, "score"] = 0
    with pytest.raises(kbf_jax.MappingError) as stop:
        kbf_jax.fit(comparisons=labelled)
    kbf_jax.fit(comparisons=labelled, read={"mapping": stop.value.mapping}).save(tmp_path / "a.kbf")
    weighed = kbf_jax.load_system(tmp_path / "a.kbf").compare(pd.DataFrame({"score": [0, 0.1]}))
    assert weighed.table["withheld"].tolist() == [True, False]
