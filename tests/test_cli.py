import json
import subprocess
import sys

import arviz
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import kbf_jax
from kbf_jax.cli import main
from tests.synthetic import case

FILES = "--population population.csv --known known.csv --trace trace.csv"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for role, table in zip(("population", "known", "trace"), case(), strict=True):
        table.to_csv(f"{role}.csv", index=False)


def kbf(line):
    return main(line.split())


def test_help_imports_nothing_heavy():
    program = "import sys, kbf_jax.cli; kbf_jax.cli.build_parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pandas", "jax", "rich"} & set(loaded)


def test_compare_equals_python_and_its_posterior_can_be_diagnosed(capsys, tmp_path):
    assert kbf(f"compare {FILES} --out out --model population --seed 3 --prior theta_sd=20") == 0
    assert "16 pairs" in capsys.readouterr().out
    expected = kbf_jax.compare(*case(), model="population", seed=3, priors={"theta_sd": 20}, posterior=False)
    table, record = kbf_jax.read_results("out")
    np.testing.assert_allclose(table.select_dtypes(float), expected.table.select_dtypes(float), atol=1e-9)
    assert record["priors"]["theta_sd"] == 20
    with xr.open_datatree("out/posterior.nc") as tree:
        assert arviz.rhat(tree["posterior"].to_dataset())["sigma"].max() < 1.01

    assert kbf("diagnose out/posterior.nc") == 0
    assert "theta[c0, kk]" in capsys.readouterr().out
    assert len(list((tmp_path / "out/diagnostics").glob("*.png"))) == 4


@pytest.mark.parametrize(
    ("line", "columns"),
    [
        ("classify --known known.csv --trace trace.csv --no-posterior", "trace source probability"),
        (f"two-stage {FILES} --alpha 0.1", "known trace h threshold indistinguishable match_probability"),
        ("outliers --known known.csv --population population.csv", "source h threshold outlier"),
        ("validate --population population.csv --model mvkd", "model cllr cllr_min eer"),
        (
            f"compare {FILES} --model score-lr --kernel gaussian --kernel-option bandwidth=2",
            "known trace model log10_bf",
        ),
    ],
)
def test_each_command_writes_its_columns_and_a_report(line, columns, tmp_path, capsys):
    assert kbf(f"{line} --out out") == 0
    assert set(columns.split()) <= set(pd.read_csv("out/results.csv").columns)
    assert json.loads((tmp_path / "out/run.json").read_text())["command_line"] == f"kbf {line} --out out"
    assert "report.html" in capsys.readouterr().out


def test_results_are_not_overwritten_unasked_nor_by_a_failed_run(tmp_path, capsys):
    line = f"compare {FILES} --out out --model"
    assert kbf(f"{line} mvkd") == 0
    before = (tmp_path / "out/results.csv").read_bytes()
    assert kbf(f"{line} score-lr") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert kbf(f"{line} score-lr --overwrite --kernel nothing") == 1
    assert (tmp_path / "out/results.csv").read_bytes() == before
    assert kbf(f"{line} score-lr --overwrite") == 0
    assert (tmp_path / "out/results.csv").read_bytes() != before


def test_a_bad_cell_gives_one_message_and_no_traceback(tmp_path):
    table = pd.read_csv("known.csv").astype(object)
    table.loc[2, "f1x"] = "broken"
    table.to_csv("known.csv", index=False)
    run = subprocess.run(
        [sys.executable, "-m", "kbf_jax", *f"compare {FILES} --out out".split()],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1
    assert all(part in run.stderr for part in ("known.csv", "f1x", "broken"))
    assert "Traceback" not in run.stderr
    assert not (tmp_path / "out").exists()


def test_the_demo_says_that_it_is_simulated_and_gets_both_cases_right(tmp_path, capsys):
    (tmp_path / "kbf-demo").mkdir()
    assert kbf("demo") == 0
    assert "simulated" in capsys.readouterr().out
    for name, sign in (("same-source", 1), ("different-source", -1)):
        folder = tmp_path / "kbf-demo-2" / name
        assert sign * pd.read_csv(folder / "results.csv")["log10_bf"].item() > 1
        assert (folder / "posterior.nc").exists() == (name == "same-source")
        assert "simulated" in (folder / "report.html").read_text(encoding="utf-8")
