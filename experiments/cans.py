"""The paint cans of Chapter 10, and pseudo-spectra drawn from them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from experiments.shared import b_splines
from kbf_jax.errors import InputError
from kbf_jax.io.load import load
from kbf_jax.objects import Objects


class Cans:
    """Every can's chips. Can N of the dissertation has the number N, counted from 1."""

    def __init__(self, chips: Objects) -> None:
        self.chips = chips
        self._rows = {
            int(name.removeprefix("can")): rows for name, rows in zip(chips.names, chips.rows, strict=True)
        }
        self.numbers = np.array(sorted(self._rows))

    def measured(self, can: int) -> np.ndarray:
        """(chips, points) a can's real spectra."""
        if can not in self._rows:
            raise InputError(f"There is no can {can}. The numbers run from 1 to {self.numbers[-1]}.")
        return self.chips.values[self._rows[can]]

    def pseudo(self, can: int, count: int, splines: int, rng: np.random.Generator) -> np.ndarray:
        """(count, points) spectra with normal B-spline coefficients, of the chips' mean and covariance."""
        chips = self.measured(can)
        span = _spline_span(splines, chips.shape[1])
        coefficients = chips @ span
        mean = coefficients.mean(0)
        # The sample covariance is singular, but the centred coefficients are a root of it.
        root = (coefficients - mean) / np.sqrt(len(chips) - 1)
        return (mean + rng.normal(size=(count, len(chips))) @ root) @ span.T

    def table(self, sets: Iterable[tuple[object, np.ndarray]]) -> Objects:
        """Sets of spectra, each with its label, as one table."""
        labels, spectra = zip(*sets, strict=True)
        names = np.repeat(list(map(str, labels)), list(map(len, spectra)))
        return replace(self.chips, values=np.vstack(spectra), labels=names)


@cache
def read_cans(folder: Path) -> Cans:
    """The three tables that `kbf data paint-ftir` writes, joined again."""
    tables = load({role: folder / f"{role}.csv.gz" for role in ("population", "known", "trace")}).tables
    values = np.vstack([table.values for table in tables.values()])
    labels = np.concatenate([table.labels for table in tables.values()])
    return Cans(replace(tables["population"], values=values, labels=labels))


@cache
def _spline_span(splines: int, points: int) -> np.ndarray:
    """An orthonormal basis of the B-splines. A normal fit to the coefficients is the same in any basis."""
    if not 4 <= splines <= points:
        raise InputError(f"Spectra of {points} points take from 4 to {points} B-splines, not {splines}.")
    return np.linalg.qr(b_splines(splines, points))[0]
