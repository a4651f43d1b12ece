import os
import subprocess
import sys

from kbf_jax.compile_cache import trim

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
