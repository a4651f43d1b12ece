"""The subgroup of a population that is relevant to a case, as in `--relevant type=float`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.cells import as_text
from kbf_jax.io.names import fold, listed
from kbf_jax.io.table import Table

SubgroupLike: TypeAlias = str | Sequence[str] | Mapping[str, object] | None
"""Such as "type=float", several of those, or {"type": ["float", "container"]}."""


@dataclass(frozen=True)
class Subgroup:
    """A row belongs if, in each of the columns, it has one of that column's values. With none, all rows do."""

    terms: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, given: SubgroupLike) -> "Subgroup":
        if isinstance(given, Mapping):
            wanted = {column: np.atleast_1d(np.array(values, object)) for column, values in given.items()}
            return cls(tuple((str(column), as_text(value)) for column in wanted for value in wanted[column]))
        terms = []
        for term in [given] if isinstance(given, str) else given or ():
            column, _, value = (text.strip() for text in str(term).partition("="))
            if not (column and value):
                raise InputError(f"--relevant takes a column and a value, such as type=float, not {term!r}.")
            terms.append((column, value))
        return cls(tuple(terms))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for column, _ in self.terms))

    @property
    def description(self) -> str:
        """Such as "type is float or container"; empty for a whole population."""
        return ", and ".join(f"{column} is {' or '.join(self._values(column))}" for column in self.columns)

    def rows_of(self, table: Table) -> np.ndarray | None:
        """(n,) which rows belong; None if there is no subgroup, or the table lacks one of its columns."""
        if not self.terms or not all(map(table.find, self.columns)):
            return None
        belongs = np.ones(len(table), bool)
        for column in self.columns:
            cells = [fold(cell) for cell in table.text(table.find(column)[0])]
            belongs &= np.isin(cells, [fold(value) for value in self._values(column)])
        return belongs

    def values_in(self, table: Table) -> set[tuple[str, str]]:
        """What the table has in these columns."""
        return {
            (name, cell) for name in self.columns for j in table.find(name) for cell in table.text(j) if cell
        }

    def require_among(self, found: set[tuple[str, str]]) -> None:
        """A misspelt value must not pass for one that no source happens to have."""
        for column, value in self.terms:
            held = sorted(cell for name, cell in found if name == column)
            if not held:
                raise InputError(f"--relevant names the column {column!r}, which the population lacks.")
            if fold(value) not in map(fold, held):
                raise InputError(f"No source of the population has {column}={value}. It has {listed(held)}.")

    def _values(self, column: str) -> list[str]:
        return [value for name, value in self.terms if name == column]
