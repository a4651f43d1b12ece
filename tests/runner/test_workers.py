"""One process, several, or a cluster: the same results, and no repeated setting up."""

import os
import socket
import sys

import pandas as pd
import pytest

from kbf_jax.errors import InputError
from kbf_jax.runner.run import run

STUDY = """
import os
import uuid

import jax
from trials import noise

IMPORT = uuid.uuid4().hex
compilations = []

@jax.jit
def total(x):
    compilations.append(x.shape)
    return x.sum()

def draw(seed, shift):
    x = total(noise.sample(seed) + shift)
    return {"x": x, "pid": os.getpid(), "import": IMPORT, "compilations": len(compilations)}
"""


@pytest.fixture
def config(write):
    write("trials/__init__.py", "")
    write("trials/sizes.py", "SIZE = 5")
    write(
        "trials/noise.py",
        """
        import numpy as np
        from .sizes import SIZE

        def sample(seed):
            return np.random.default_rng(seed).normal(size=SIZE)
        """,
    )
    write("trials/sums.py", STUDY)
    text = """
        study = "../trials/sums.py:draw"
        repetitions = 6
        device = "cpu"
        summary.by = []
        summary.values = ["x"]
        grid.shift = [0, 1]
    """
    return write("configs/sums.toml", text)


def assert_same_as_in_one_process(results, config, out):
    alone = run(config, out, jobs=1)
    columns = ["shift", "repetition", "seed", "x"]
    pd.testing.assert_frame_equal(results[columns], alone[columns], check_exact=True)
    assert os.getpid() not in results["pid"].tolist()
    assert results["pid"].nunique() <= 2
    for table in (results, alone):
        assert (table.groupby("pid")["import"].nunique() == 1).all()
        assert (table["compilations"] == 1).all()


def test_cores(config, tmp_path):
    assert_same_as_in_one_process(run(config, tmp_path / "cores", jobs=2), config, tmp_path / "alone")


def test_cluster(config, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        host="127.0.0.1", processes=True, dashboard_address=None, n_workers=2, threads_per_worker=1
    ) as cluster:
        results = run(config, tmp_path / "cluster", cluster=cluster.scheduler_address)
    assert_same_as_in_one_process(results, config, tmp_path / "alone")


def test_a_scheduler_that_does_not_answer(config, out):
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a dask scheduler"):
            run(config, out, cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_cluster_without_dask(config, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"kbf_jax\[cluster\]"):
        run(config, out, cluster="unused")


def test_a_study_may_import_late_and_leaves_the_import_path_alone(project, write, out):
    write("late.py", "VALUE = 7")
    before = list(sys.path)
    results = run(project("", "def draw():\n    import late\n    return {'x': late.VALUE}"), out)
    assert results["x"].tolist() == [7]
    assert sys.path == before
