"""Two made-up spectra, and the means to write and read them as text."""

import re
import tomllib

import numpy as np
import pytest

from kbf_jax.errors import MappingError
from kbf_jax.io.load import load
from kbf_jax.io.options import ReadOptions

X = np.arange(1000.0, 1060, 2)
A = (0.05 + 0.6 * np.exp(-(((X - 1020) / 6) ** 2)) + np.random.default_rng(0).uniform(0, 0.02, len(X))).round(
    5
)
B, T = A + 0.25, 100 * 10**-A


def read(table, **options):
    return load({"known": table}, ReadOptions(**options), gaps=True).tables["known"]


def stop(tables, **options):
    """The one stop of a run."""
    with pytest.raises(MappingError) as stopped:
        load(tables if isinstance(tables, dict) else {"known": tables}, ReadOptions(**options), gaps=True)
    assert stopped.value.questions, stopped.value
    return stopped.value


def answered(table, question):
    """A table that raises a question, read by the proposed answers."""
    stopped = stop(table)
    assert re.search(question, str(stopped)), stopped
    return read(table, mapping=tomllib.loads(stopped.toml))


def rows(*columns, by="\t", end=""):
    return "".join(by.join(map(str, row)) + end + "\n" for row in zip(*columns, strict=True))
