import pytest

from kbf_jax.device import use_device


@pytest.fixture(autouse=True)
def float64():
    with use_device("cpu"):
        yield
