from textwrap import dedent

import pytest

DRAW = """
import numpy as np

def draw(seed, size=3, shift=0.0):
    sample = np.random.default_rng(seed).normal(shift, 1, size)
    return {"average": sample.mean(), "positive": sample.mean() > 0}
"""


@pytest.fixture
def write(tmp_path):
    """Write a file under the test's folder, and give its path."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        return path

    return write


@pytest.fixture
def project(write):
    """Write a study and a config that runs its function `draw` in this process; give the config's path."""

    def project(config="", study=DRAW):
        write("study.py", study)
        return write("config.toml", 'study = "study.py:draw"\njobs = 1\n' + dedent(config))

    return project


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
