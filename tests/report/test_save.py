from dataclasses import replace

import arviz
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

from kbf_jax.errors import InputError
from kbf_jax.io.results.store import read_results
from kbf_jax.report.save import save


def test_the_folder_holds_the_whole_run(case, draws, report, tmp_path):
    (tmp_path / "ours.toml").write_text('[[band]]\nup_to = 1.5\nwords = "slight"\n[[band]]\nwords = "marked"')
    alternatives = pd.DataFrame(
        {
            "model": ["mvkd", "population"],
            "log10_bf": [case.log10_bf, np.nan],
            "cllr": [0.2, np.nan],
            "error": ["", "No mode was found."],
            "chosen": [True, False],
        }
    )
    result = replace(case, draws=draws(), alternatives=alternatives)
    page = report(result, scale=tmp_path / "ours.toml", command="kbf compare --seed 0")

    table, record = read_results(page.folder)
    assert table["log10_bf"][0] == case.log10_bf
    assert record["inputs"] == case.data.inputs
    assert (record["command"], record["command_line"]) == ("compare", "kbf compare --seed 0")
    assert (record["notes"], record["verbal_scale"]["name"]) == (case.notes, "ours")
    assert pd.read_csv(page.folder / "alternatives.csv")["model"].tolist() == ["mvkd", "population"]
    reopened = arviz.from_netcdf(page.folder / "posterior.nc")
    np.testing.assert_array_equal(reopened.posterior["theta"], result.posterior["posterior"]["theta"])
    for words in (
        "kbf compare --seed 0",
        case.data.inputs["trace"]["sha256"],
        "that is marked for a common source",
        "population Failed: No mode was found.",
    ):
        assert words in page.text


def test_earlier_results_survive_a_refusal_and_a_failure(case, altered, tmp_path, monkeypatch):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.rglob("*.*")}

    save(case, tmp_path)
    before = contents()
    assert {name for name in before if name[0] != "."} == {
        "report.html",
        "results.csv",
        "members.csv",
        "run.json",
        "known.csv",
        "trace.csv",
    }
    with pytest.raises(InputError, match="not empty"):
        save(altered(log10_bf=0.5), tmp_path)
    monkeypatch.setattr("kbf_jax.report.page.comparison", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save(altered(log10_bf=0.5), tmp_path, overwrite=True)
    assert contents() == before


def test_only_a_result_is_saved(case, tmp_path):
    with pytest.raises(InputError, match="one result"):
        save({"same-source": case}, tmp_path)


def test_the_users_plot_settings_neither_matter_nor_change(case, report):
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        before = dict(mpl.rcParams.copy())
        assert "Tippett plot" in report(case).plots["Tippett, calibration and cross-entropy plots"]
        assert dict(mpl.rcParams.copy()) == before
