import errno
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kbf_jax import __version__
from kbf_jax.errors import InputError
from kbf_jax.io.results.output import MANIFEST, check_output, output_folder, whole_file
from kbf_jax.io.results.store import read_results, write_record, write_table

ORDINARY = ["007", "NA", "Müller", "a, b", 'a "b"', "-1", "'t Hart", "two\rlines"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1"]


def run(out, files, overwrite=True):
    with output_folder(out, overwrite) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def content(out):
    paths = (path for path in out.rglob("*") if path.name != MANIFEST)
    return {p.relative_to(out).as_posix(): p.read_text() if p.is_file() else None for p in paths}


def test_results_are_never_overwritten_unasked(tmp_path):
    out = tmp_path / "new" / "out"
    run(out, {"a": "1"}, overwrite=False)
    with pytest.raises(InputError, match="--overwrite"):
        run(out, {"a": "2"}, overwrite=False)
    assert content(out) == {"a": "1"}
    with pytest.raises(InputError, match="not a folder"):
        check_output(out / "a" / "below", overwrite=True)


def test_overwriting_removes_stale_results_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(".", {"a": "1", "plots/stale": "1", "edited": "1"})
    Path("mine").write_text("x")
    Path("edited").write_text("x")
    run(".", {"a": "2"})
    assert content(tmp_path) == {"a": "2", "mine": "x", "edited": "x"}


def test_the_plots_of_a_posterior_go_with_it(tmp_path):
    run(tmp_path, {"posterior.nc": "1"})
    run(tmp_path / "diagnostics", {"trace.png": "1"})
    run(tmp_path, {"posterior.nc": "2"})
    assert content(tmp_path) == {"posterior.nc": "2"}


def test_inputs_survive_even_if_an_earlier_run_wrote_them(tmp_path):
    run(tmp_path, {"known.csv": "1"})
    record = json.dumps({"inputs": {"known": {"path": str(tmp_path / "known.csv")}}})
    with pytest.raises(InputError, match=r"known\.csv"):
        run(tmp_path, {"run.json": record, "known.csv": "2"})
    run(tmp_path, {"run.json": record})
    assert content(tmp_path)["known.csv"] == "1"


def test_a_system_that_the_run_used_is_an_input(tmp_path):
    run(tmp_path, {"system.kbf": "1"})
    cited = {"path": str(tmp_path / "system.kbf")}
    with pytest.raises(InputError, match=r"would replace .*system\.kbf"):
        run(tmp_path, {"run.json": json.dumps({"command": "fit", "previous": cited}), "system.kbf": "2"})
    run(tmp_path, {"run.json": json.dumps({"command": "compare", "system": cited})})
    assert content(tmp_path)["system.kbf"] == "1"


def test_a_failed_run_leaves_no_trace(tmp_path):
    run(tmp_path / "old", {"a": "1"})
    for name in ["old", "new"]:
        with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / name, True) as staging:
            (staging / "a").write_text("2")
            raise KeyboardInterrupt
    assert content(tmp_path) == {"old": None, "old/a": "1"}


@pytest.mark.parametrize("fatal", range(6))
def test_an_interrupt_between_moves_puts_everything_back(tmp_path, monkeypatch, fatal):
    run(tmp_path, {"a": "1", "b": "1"})
    moves, replace = iter(range(100)), Path.replace

    def interrupted(source, target):
        if next(moves) == fatal:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, {"a": "2", "c": "2"})
    assert content(tmp_path) == {"a": "1", "b": "1"}


def test_a_second_run_into_one_folder_is_refused(tmp_path):
    with output_folder(tmp_path) as staging:
        (staging / "a").write_text("1")
        with pytest.raises(InputError, match="Another run is writing to"):
            run(tmp_path, {"a": "2"})
    assert content(tmp_path) == {"a": "1"}


@pytest.mark.parametrize(("moves", "kept"), [(0, "1"), (3, "1"), (5, "1"), (6, "1"), (7, "2")])
def test_a_killed_run_is_cleared_away_and_loses_nothing(tmp_path, moves, kept):
    run(tmp_path, {"a": "1", "b": "1"})
    killed = f"""
import os, pathlib, shutil
from kbf_jax.io.results.output import output_folder
left, replace = iter(range({moves}, -1, -1)), pathlib.Path.replace
pathlib.Path.replace = lambda source, target: replace(source, target) if next(left) else os._exit(9)
shutil.rmtree = lambda *_, **__: os._exit(9)
with output_folder({str(tmp_path)!r}, True) as staging:
    for name in "abc":
        (staging / name).write_text("2")
"""
    assert subprocess.run([sys.executable, "-c", killed], check=False).returncode == 9
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path, True):
        raise KeyboardInterrupt
    assert content(tmp_path) == dict.fromkeys("ab" if kept == "1" else "abc", kept)


def test_results_are_staged_with_the_folders_usual_permissions(tmp_path):
    (tmp_path / "usual").mkdir()
    with output_folder(tmp_path / "out") as staging:
        assert staging.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize("opened", [output_folder, whole_file])
def test_a_failed_write_names_the_path(tmp_path, opened):
    with pytest.raises(InputError, match=r"Cannot write to .*here: No space left"), opened(tmp_path / "here"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert not content(tmp_path)


def test_labels_stay_text_and_numbers_stay_exact(tmp_path):
    labels = ORDINARY + FORMULAS
    values = np.random.default_rng(0).normal(size=len(labels))
    values[:2] = np.nan, -np.inf
    frame = pd.DataFrame({"known": labels, "trace": "007", "=x": values, "n": 3, "bounded": values > 0})
    write_table(frame, tmp_path / "results.csv")
    write_record(tmp_path, {})
    cells = pd.read_csv(tmp_path / "results.csv", dtype=str, keep_default_na=False)
    assert cells["known"].tolist() == ORDINARY + [f"'{formula}" for formula in FORMULAS]
    assert "'=x" in cells
    pd.testing.assert_frame_equal(read_results(tmp_path)[0], frame, check_exact=True)


def test_the_record_is_strict_json_with_versions(tmp_path):
    write_record(tmp_path, {"seed": np.int64(3), "bounds": (np.nan, 1.5), "path": Path("Müller")})
    record = json.loads((tmp_path / "run.json").read_bytes())
    assert (record["format_version"], record["versions"]["kbf_jax"]) == (1, __version__)
    assert record["versions"]["numpy"] == np.__version__
    assert (record["seed"], record["bounds"], record["path"]) == (3, [None, 1.5], "Müller")


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no results"):
        read_results(tmp_path)
    (tmp_path / "run.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="in format 2"):
        read_results(tmp_path)
