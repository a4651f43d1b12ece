"""Two made-up spectra, and the means to write and read them as text."""

import numpy as np

from kbf_jax.io.load import load
from kbf_jax.io.options import ReadOptions

X = np.arange(1000.0, 1060, 2)
A = (0.05 + 0.6 * np.exp(-(((X - 1020) / 6) ** 2)) + np.random.default_rng(0).uniform(0, 0.02, len(X))).round(
    5
)
B, T = A + 0.25, 100 * 10**-A


def read(table, **options):
    return load({"known": table}, ReadOptions(**options), gaps=True).tables["known"]


def rows(*columns, by="\t", end=""):
    return "".join(by.join(map(str, row)) + end + "\n" for row in zip(*columns, strict=True))
