import os
from pathlib import Path

import pytest

# The matrices here are small, and BLAS's idle threads would starve the other test process.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Test processes and the commands that they start share compiled code, outside the user's own cache.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache/jax"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1")


@pytest.fixture
def float64():
    from kbf_jax.device import use_device

    with use_device("cpu"):
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, named by $KBF_DATA. Tests that need it are skipped without it."""
    folder = Path(os.environ.get("KBF_DATA", "no such folder"))
    if not all((folder / name).is_dir() for name in ("glass-nfi", "paint-ftir")):
        pytest.skip("set KBF_DATA to a folder that holds the real data sets")
    return folder
