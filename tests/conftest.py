import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, named by $KBF_DATA. Tests that need it are skipped without it."""
    folder = Path(os.environ.get("KBF_DATA", "no such folder"))
    if not (folder / "glass-nfi").is_dir():
        pytest.skip("set KBF_DATA to a folder that holds the real data sets")
    return folder
