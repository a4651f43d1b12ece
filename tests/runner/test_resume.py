"""A run can be killed, continued and extended, but never mixed with another."""

import os
import signal
import subprocess
import sys

import pytest

from kbf_jax import progress
from kbf_jax.errors import InputError
from kbf_jax.runner.run import run

LOGGED = """
import os
import time
from pathlib import Path

import numpy as np

def draw(seed, repetition, size=3):
    if os.environ.get("STALL_AT") == str(repetition):
        print("stalled", flush=True)
        time.sleep(120)
    with (Path(__file__).parent / "calls").open("a") as calls:
        calls.write(f"{repetition}")
    return {"x": np.random.default_rng(seed).normal(size=size).sum()}
"""
WITH_DATA = "import helper\ndef draw(table, size):\n    return {'x': helper.VALUE}\n"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_resumes_to_the_same_results(project, out, tmp_path):
    config = project("repetitions = 4\n[grid]\nsize = [2, 3]", LOGGED)
    command = [sys.executable, "-c", "import sys, kbf_jax.runner.run as r; r.run(*sys.argv[1:])", config, out]
    with subprocess.Popen(command, env=os.environ | {"STALL_AT": "3"}, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"stalled\n"
        process.send_signal(signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL
    assert not (out / "results.csv").exists()
    (out / "units" / ".1-3.json.partial").write_text('[{"x": 0.')  # as if killed while saving

    run(config, out)
    assert (tmp_path / "calls").read_text() == "11223344"
    run(config, tmp_path / "whole")
    for name in ("results.csv", "summary.csv"):
        assert (out / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_more_repetitions_extend_a_run(project, out, tmp_path):
    config = project("", LOGGED)
    short, long = run(config, out, repetitions=2), run(config, out, repetitions=5)
    assert long.head(2).equals(short)
    assert run(config, out, repetitions=2, jobs=2).equals(short)
    assert (tmp_path / "calls").read_text() == "12345"


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("config.toml", "size = 1", "size = 2", "the key settings.size"),
        ("config.toml", "jobs = 1", "seed = 9", "the key seed"),
        ("study.py", "'x'", "'other'", "the module study"),
        ("helper.py", "1", "22", "the module helper"),
        ("tables/a.csv", "1", "2", "the input tables/a.csv"),
    ],
)
def test_a_change_never_mixes_with_old_results(project, write, out, tmp_path, file, old, new, named):
    write("helper.py", "VALUE = 1")
    write("tables/a.csv", "1")
    config = project("[data]\ntable = 'tables'\n[settings]\nsize = 1", WITH_DATA)
    run(config, out)
    before = contents(out)
    write(file, (tmp_path / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=f"different run: {named} changed"):
        run(config, out)
    assert contents(out) == before


def test_edited_code_is_imported_afresh(project, write, tmp_path):
    config = project("[settings]\ntable = 0\nsize = 1", WITH_DATA)
    for value in (1, 22):
        write("helper.py", f"VALUE = {value}")
        assert run(config, tmp_path / f"out{value}")["x"][0] == value


def test_data_that_changes_during_a_run_stops_it(project, write, out):
    write("a.csv", "1")
    config = project("repetitions = 3\n[data]\ntable = 'a.csv'", "def draw(table):\n    return {'x': 1}")
    listener = progress.listening(lambda step, done, total: done == 1 and write("a.csv", "1,2"))
    with listener, pytest.raises(InputError, match="changed during the run"):
        run(config, out)
    assert len(list((out / "units").iterdir())) == 1


def test_a_study_that_failed_at_once_can_be_mended_in_place(project, out):
    with pytest.raises(ZeroDivisionError):
        run(project("", "def draw():\n    return 1 / 0"), out)
    assert run(project("", "def draw():\n    return {'x': 1}"), out)["x"].tolist() == [1]


def test_a_folder_of_other_things_is_left_alone(project, write, out):
    mine = write("out/results.csv", "mine")
    with pytest.raises(InputError, match="holds other files"):
        run(project(), out)
    with pytest.raises(InputError, match="as the output folder"):
        run(project(), mine)
    assert contents(out) == {mine: b"mine"}


def test_a_value_that_is_added_to_a_sweep_reuses_the_finished_units(project, out, tmp_path):
    run(project("[grid]\nsize = [2, 4]", LOGGED), out)
    wider = project("[grid]\nsize = [1, 4, 3, 2]", LOGGED)
    results = run(wider, out)
    assert (tmp_path / "calls").read_text() == "1111"
    assert results.equals(run(wider, tmp_path / "whole"))
    assert run(project("[grid]\nsize = [3]", LOGGED), out)["x"].item() == results["x"][2]
    with pytest.raises(InputError, match="the grid's keys changed"):
        run(project("", LOGGED), out)


def test_a_swept_file_is_checked_even_after_a_run_without_it(project, write, out):
    study = "def draw(table):\n    return {'x': table.read_text()}"
    write("a.csv", "1"), write("b.csv", "2")
    for files in (["a.csv"], ["b.csv"], ["b.csv", "a.csv"], ["b.csv"]):
        assert len(run(project(f"[grid]\n'data.table' = {files}", study), out)) == len(files)
    write("a.csv", "3")
    with pytest.raises(InputError, match=r"the input a\.csv changed"):
        run(project("[grid]\n'data.table' = ['a.csv']", study), out)


def test_a_file_that_joins_a_folder_of_data_is_a_change(project, write, out):
    write("tables/a.csv", "1")
    config = project("[data]\ntable = 'tables'", "def draw(table):\n    return {'x': 1}")
    run(config, out)
    write("tables/b.csv", "1")
    with pytest.raises(InputError, match="the input tables changed"):
        run(config, out)
