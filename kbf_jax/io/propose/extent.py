"""Where a file's table stands: its run of rows, among titles, settings, remarks and other tables."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from kbf_jax.io.axes import HEAD, SHORTEST_SPECTRUM, in_order
from kbf_jax.io.cells import is_numeral, is_value, is_word
from kbf_jax.io.names import fold
from kbf_jax.io.table import Table

_SAMPLE, _COLUMNS = 100, 40  # the rows, and the cells of each, that show the table's shape
_MOST_UNNAMED = 3  # columns before the spectra of a map
_MOST_OUTSIDE = 2000  # rows on each side of the table, in which others are looked for
_PEAKS = re.compile(r"(?i)\bpeak (table|list)|\bpeaks\b")
_FIRST_OF_A_NUMBER = frozenset("0123456789-+.")


@dataclass(frozen=True)
class Shape:
    """That of a usual row of data: its number of cells, and the first columns in which it has numbers."""

    cells: Table
    size: int
    numeric: list[int]

    @classmethod
    def of(cls, cells: Table, rows: range) -> "Shape":
        """Rows count by their numbers, so that a long list of settings cannot outvote a short spectrum."""
        step = len(rows) * (cells.width // _COLUMNS + 1) // _SAMPLE + 1 if len(rows) > HEAD else 1
        sizes, votes = Counter[int](), Counter[tuple[int, int]]()
        for row in map(cells.cells, rows[::step]):
            kinds = [is_value(cell) - is_word(cell) for cell in row[:_COLUMNS]]
            weight = 100 * kinds.count(1) ** 4 // max(len(kinds) - kinds.count(0), 1) ** 2
            sizes[len(row)] += weight + 1
            votes.update({(len(row), j): kind * weight for j, kind in enumerate(kinds)})
        size = max(sizes, key=sizes.__getitem__)
        return cls(cells, size, [j for j in range(_COLUMNS) if votes[size, j] > 0])

    def _values_and_words(self, i: int) -> tuple[int, int]:
        row = self.cells.row(i)
        return sum(is_value(row[j]) for j in self.numeric), sum(is_word(row[j]) for j in self.numeric)

    def is_data(self, i: int) -> bool:
        values, words = self._values_and_words(i)
        return values > words

    def is_names(self, i: int) -> bool:
        values, words = self._values_and_words(i)
        return words > 2 * values

    def is_full(self, i: int) -> bool:
        """Whether a row reaches the last column of numbers. A header may lack the names of the first few."""
        unnamed = _MOST_UNNAMED if self.size > SHORTEST_SPECTRUM else self.size > 2 and self.is_names(i)
        return len(self.cells.cells(i)) + unnamed > self.numeric[-1]

    def follows(self, i: int) -> bool:
        """Whether a row stands directly under the one before."""
        return 0 < i < len(self.cells) and self.cells.lines[i] == self.cells.lines[i - 1] + 1

    def is_spectrum(self, rows: range) -> bool:
        """Whether the first cells of the rows run in order."""
        return in_order([next(filter(None, self.cells.cells(i)), "") for i in rows[:HEAD]]) is not None

    def tables(self, start: int) -> list[range]:
        """From a row on. Rows of data are one table unless a header parts them; a faulty row does not."""
        probe = self.cells.text(self.numeric[0])
        is_data = np.array([cell[:1] in _FIRST_OF_A_NUMBER and cell[-1].isdigit() for cell in probe])
        is_data[~is_data] = [*map(self.is_data, np.flatnonzero(~is_data).tolist())]
        is_data[:start] = False
        edges, tables = np.flatnonzero(np.diff(is_data, prepend=False, append=False)), list[range]()
        for first, stop in edges.reshape(-1, 2).tolist():
            if tables and not self._are_parted(tables[-1], first):
                tables.append(range(tables.pop().start, stop))
            elif (first := next(filter(self._may_begin, range(first, stop)), stop)) < stop:
                tables.append(range(first, stop))
        return [self._with_its_last_rows(rows) for rows in tables]

    def _may_begin(self, i: int) -> bool:
        """A setting may begin with a number too, but has few. A row of data that ends early must not be lost."""
        values, words = self._values_and_words(i)
        return values > words and (self.is_full(i) or 2 * values > max(len(self.numeric), 2))

    def _are_parted(self, above: range, below: int) -> bool:
        gap, header = range(above.stop, below), above.start - 1
        if len(gap) == 1 and self.follows(gap[0]) and self.follows(above.start) and self.is_names(header):
            return "source" in {*map(fold, self.cells.cells(gap[0]))} - {*map(fold, self.cells.cells(header))}
        return any(map(self.is_names, gap))

    def _with_its_last_rows(self, rows: range) -> range:
        """A row directly below belongs to it, unless it is a comment, a header, or a remark under a spectrum."""
        stop, may_be_a_label = rows.stop, self.size > 2 or self.numeric[0] > 0
        may_be_a_label = may_be_a_label and not self.is_spectrum(rows)
        while self.follows(stop) and (self.is_full(stop) or may_be_a_label):
            if self.cells.line(stop)[0] in "#>[`" or (
                self.is_names(stop) and self.cells.extent(stop) > 1 < len(self.numeric)
            ):
                break
            stop += 1
        return range(rows.start, stop)

    def other_tables(self, chosen: range, alike: list[range]) -> list[range]:
        """Runs of numbers of any shape, and those of the `alike` tables that have its header or stand next to it.

        A spectrum's settings are fewer, and its list of peaks is titled so.
        """
        cells, least = self.cells, 3 if self.is_spectrum(chosen) else 2

        def width_of_data(i: int) -> int:
            row = cells.cells(i)[: min(cells.extent(i), _COLUMNS)]
            return len(row) if 2 * sum(map(is_numeral, row)) > max(len(row), 2) else 0

        found = []
        for side in (range(chosen.start)[-_MOST_OUTSIDE:], range(chosen.stop, len(cells))[:_MOST_OUTSIDE]):
            runs = ([*rows] for width, rows in groupby(side, width_of_data) if width)
            found += [range(rows[0], rows[-1] + 1) for rows in runs if len(rows) >= least]
        for rows in (
            rows for rows in alike if rows != chosen and not any(rows[-1] in each for each in found)
        ):
            has_its_header = (
                rows.start and chosen.start and cells.line(rows.start - 1) == cells.line(chosen.start - 1)
            )
            is_next = len(self.numeric) > 1 and 1 in (rows.start - chosen.stop, chosen.start - rows.stop)
            found += [rows] if has_its_header or is_next else []
        titles = (" ".join(map(cells.line, range(rows.start)[-2:])) for rows in found)
        return [rows for rows, title in zip(found, titles, strict=True) if not _PEAKS.search(title)]
