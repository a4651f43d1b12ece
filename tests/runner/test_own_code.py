"""A config names a kernel or a method of the user's as it names a study."""

import pytest

import kbf_jax
from kbf_jax.errors import InputError
from kbf_jax.kernels import Power
from tests.synthetic import case

OWN = """
from dataclasses import dataclass

import numpy as np

from kbf_jax.kernels import Kernel, Power
from kbf_jax.methods.score_lr import ScoreLr

@dataclass(frozen=True)
class Steep(Kernel):
    degree: float = 1

    def fit(self, reference):
        return Power(self.degree).fit(reference)

class Mine(ScoreLr):
    name = "mine"

def gap(x, y):
    return np.abs(x - y).max()
"""
SHOW = "def draw(kernel):\n    return {'kernel': repr(kernel)}"


def test_an_own_kernel_is_swept_under_an_own_method(write, out, tmp_path):
    tables = dict(zip(("population", "known", "trace"), case(cases=1), strict=True))
    for role, table in tables.items():
        table.to_csv(tmp_path / f"{role}.csv", index=False)
    write("own_parts.py", OWN)
    text = 'study = "compare"\njobs = 1\nmodel = "own_parts.py:Mine"\nkernel = "own_parts.py:Steep"\n'
    text += "[grid]\n'kernel.degree' = [1, 2]\n[data]\n" + "".join(
        f"{role} = '{role}.csv'\n" for role in tables
    )
    results = kbf_jax.run(write("config.toml", text), out)
    expected = kbf_jax.compare(*tables.values(), model="score-lr", kernel=Power(2), posterior=False).table
    assert results["model"].tolist() == ["mine"] * 2
    assert results["log10_bf_raw"][1] == pytest.approx(expected["log10_bf_raw"].item())
    assert results["log10_bf_raw"][0] != results["log10_bf_raw"][1]

    write("own_parts.py", OWN.replace("= 1", "= 3"))
    with pytest.raises(InputError, match="the module own_parts changed"):
        kbf_jax.run(tmp_path / "config.toml", out)


def test_a_function_is_a_kernel_in_every_worker(project, write, out):
    write("own_function.py", OWN)
    results = kbf_jax.run(project('kernel = "own_function.py:gap"\nrepetitions = 2', SHOW), out, jobs=2)
    assert results["kernel"].tolist() == ["Function(gap)"] * 2


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ('"absent.py:Steep"', "kernel's file .* does not exist"),
        ('"{}:Step"', "Did you mean 'Steep'"),
        ('"{}:Mine"', "must be a subclass of Kernel"),
        ('{{ name = "{}:Steep", power = 2 }}', "unexpected keyword argument 'power'"),
    ],
)
def test_a_wrong_name_is_refused_before_any_work(project, write, out, kernel, message):
    write("own_names.py", OWN)
    with pytest.raises(InputError, match=message):
        kbf_jax.run(project(f"kernel = {kernel.format('own_names.py')}", SHOW), out)
    assert not out.exists()
