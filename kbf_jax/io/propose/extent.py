"""Where a file's table stands: its run of rows, among titles, settings, remarks and other tables."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from kbf_jax.io.cells import is_numeral, is_value, is_word
from kbf_jax.io.names import fold
from kbf_jax.io.propose.sequences import HEAD, in_order
from kbf_jax.io.table import Table

_SAMPLE, _COLUMNS = 200, 40  # the rows, and the cells of each, that show the table's shape
_MOST_OUTSIDE = 2000  # rows around the table, in which others are looked for
_FIRST_OF_A_NUMBER = frozenset("0123456789-+.")


@dataclass(frozen=True)
class Shape:
    """That of a usual row of data: its number of cells, and the columns in which it has numbers."""

    cells: Table
    size: int
    numeric: list[int]

    @classmethod
    def of(cls, cells: Table, rows: range) -> "Shape":
        """Rows count by their numbers, so that a long list of settings cannot outvote a short spectrum."""
        sample = [cells.cells(i) for i in rows[:: len(rows) * max(cells.width // _SAMPLE, 1) // _SAMPLE + 1]]
        sizes, numeric, words = Counter[int](), Counter[tuple[int, int]](), Counter[tuple[int, int]]()
        for row in sample:
            values = [j for j, cell in enumerate(row[:_COLUMNS]) if is_value(cell)]
            weight = round(100 * len(values) ** 4 / max(sum(map(bool, row[:_COLUMNS])), 1) ** 2)
            sizes[len(row)] += weight + 1
            numeric.update({(len(row), j): weight for j in values})
            words.update({(len(row), j): weight for j, cell in enumerate(row[:_COLUMNS]) if is_word(cell)})
        size = max(sizes, key=sizes.__getitem__)
        return cls(cells, size, [j for j in range(min(size, _COLUMNS)) if numeric[size, j] > words[size, j]])

    def count(self, i: int) -> tuple[int, int]:
        """A row's values and words, in the columns of numbers."""
        row = self.cells.row(i)
        return sum(is_value(row[j]) for j in self.numeric), sum(is_word(row[j]) for j in self.numeric)

    def is_data(self, i: int) -> bool:
        values, words = self.count(i)
        return values > words

    def is_names(self, i: int) -> bool:
        values, words = self.count(i)
        return words > 2 * values and 2 * words >= len(self.numeric)

    def is_full(self, i: int) -> bool:
        return len(self.cells.cells(i)) > self.numeric[-1]

    def follows(self, i: int) -> bool:
        """Whether a row stands directly under the one before."""
        return 0 < i < len(self.cells) and self.cells.lines[i] == self.cells.lines[i - 1] + 1

    def begins_with_an_axis(self, rows: range) -> bool:
        return in_order(
            [self.cells.cells(i)[self.numeric[0]] for i in rows[:HEAD] if self.is_full(i)]
        ) is not None and not any(self.cells.row(rows[-1])[: self.numeric[0]])

    @cached_property
    def _runs(self) -> list[range]:
        probe = self.cells.text(self.numeric[0])
        is_data = np.array([cell[:1] in _FIRST_OF_A_NUMBER and cell[-1].isdigit() for cell in probe])
        is_data[~is_data] = [*map(self.is_data, np.flatnonzero(~is_data).tolist())]
        edges = np.flatnonzero(np.diff(is_data, prepend=False, append=False)).reshape(-1, 2).tolist()
        runs = []
        for start, stop in edges:  # a setting may begin with a number too
            first = next((i for i in range(start, stop) if self.is_full(i) and self.is_data(i)), stop)
            runs += [range(first, stop)] * (first < stop)
        return runs

    def tables(self, start: int) -> list[range]:
        """From a row on. Rows of data are one table unless a header parts them; a faulty row does not."""
        tables: list[range] = []
        for run in (range(max(run.start, start), run.stop) for run in self._runs if run.stop > start):
            if tables and not self._parts(tables[-1], run.start):
                run = range(tables.pop().start, run.stop)
            tables.append(run)
        return [self._with_its_last_rows(rows) for rows in tables]

    def _parts(self, above: range, below: int) -> bool:
        gap = range(above.stop, below)
        if (
            len(gap) == 1
            and self.follows(gap[0])
            and self.follows(above.start)
            and self.is_names(above.start - 1)
        ):
            return "source" in {*map(fold, self.cells.cells(gap[0]))} - {
                *map(fold, self.cells.cells(above.start - 1))
            }
        return any(map(self.is_names, gap))

    def _with_its_last_rows(self, rows: range) -> range:
        """A full row directly below belongs to the table, whatever it holds."""
        stop = rows.stop
        while (
            self.follows(stop)
            and self.is_full(stop)
            and self.cells.extent(stop) > 1
            and not self.cells.line(stop).startswith("#")
        ):
            if self.is_names(stop) and len(self.numeric) > 1:
                break
            stop += 1
        return range(rows.start, stop)

    def other_tables(self, chosen: range) -> list[range]:
        """Runs of numbers of any shape. Settings are fewer, and a list of peaks is titled so."""
        cells, least = self.cells, 3 if self.begins_with_an_axis(chosen) else 2

        def width_of_data(i: int) -> int:
            row = cells.cells(i)[: cells.extent(i)]
            return len(row) * (2 * sum(map(is_numeral, row[:_COLUMNS])) > max(len(row[:_COLUMNS]), 2))

        found = []
        for side in (range(chosen.start)[-_MOST_OUTSIDE:], range(chosen.stop, len(cells))[:_MOST_OUTSIDE]):
            for width, group in groupby(side, width_of_data):
                rows = [*group]
                title = " ".join(map(cells.line, range(rows[0])[-2:]))
                if width and len(rows) >= least and not re.search(r"(?i)\bpeaks?\b", title):
                    found.append(range(rows[0], rows[-1] + 1))
        return found
