import os
import subprocess
import sys

import numpy as np
import numpyro

from kbf_jax import compile_cache, traced_cache
from kbf_jax.compile_cache import trim
from kbf_jax.inference.laplace import _potentials
from kbf_jax.inference.target import Target

COMPILE = """
from kbf_jax.compile_cache import keeping_compiled_code
with keeping_compiled_code():
    import jax
    print(jax.jit(lambda x: x + 1)(1))
"""


def test_a_truncated_entry_is_replaced_without_a_warning(tmp_path):
    def compile_once():
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", COMPILE], env=environment, capture_output=True, text=True, check=True
        )
        assert (done.stdout.strip(), "Error reading" in done.stderr) == ("2", False)

    compile_once()
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:50])
    compile_once()
    assert entry.stat().st_size > 50


def test_the_entries_that_were_used_longest_ago_go_first(tmp_path):
    for name, used in (("a-cache", 3), ("b-cache", 1), ("c-cache", 2), ("the user's", 0)):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (used, 0))
    trim(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-cache", "c-cache", "the user's"]


def named_as_ours(y):
    numpyro.sample("x", numpyro.distributions.Normal(y))


def test_a_traced_program_is_kept_and_a_damaged_one_is_made_again(tmp_path, monkeypatch, float64):
    def potential(model=named_as_ours):
        traced_cache._program.cache_clear()  # as in a new process
        batch = np.ones((1, 1)), np.ones((1, 1, 1)), np.array([2.0])
        return np.asarray(_potentials(Target(model, (("x", ()),)), np.zeros((1, 1)), batch))

    monkeypatch.setattr(named_as_ours, "__module__", "kbf_jax.example")
    monkeypatch.setattr(compile_cache, "folder_in_use", lambda: tmp_path)
    first = potential()
    np.testing.assert_allclose(first, (1 + np.log(2 * np.pi)) / 2)
    (entry,) = tmp_path.glob("traced-*")
    whole, written = entry.read_bytes(), entry.stat().st_mtime_ns
    np.testing.assert_array_equal(potential(), first)
    assert entry.stat().st_mtime_ns == written

    entry.write_bytes(whole[:-9])
    np.testing.assert_array_equal(potential(), first)
    assert entry.stat().st_size > len(whole) - 9
    # A user's model may change while its name stays, so it is never kept.
    np.testing.assert_allclose(potential(lambda y: named_as_ours(y)), first)
    assert len(list(tmp_path.glob("traced-*"))) == 1
