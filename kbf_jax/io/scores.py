"""Precomputed scores: a square matrix, or a list of pairs."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import files, limits
from kbf_jax.io.cells import as_text, is_word
from kbf_jax.io.names import fold, listed
from kbf_jax.io.propose.dialect import with_decimal_mark
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.reading import Reading
from kbf_jax.io.table import FrameTable, Table
from kbf_jax.io.values import numbers
from kbf_jax.preprocess.missing_scores import Scores, mean_of_two

NAME = "the score table"
TOLERANCE = 1e-6
"""Two scores that differ by this share are the same, as they are after single-precision arithmetic."""

# How far a pair's two scores may differ, in deviations of all the scores: as a root mean square, and for any one pair.
_USUAL_ASYMMETRY, _MOST_ASYMMETRY = 0.35, 1.5
_MOST_RELATIVE_ASYMMETRY = 0.75

_SCORE_NAMES = {"score", "scores", "distance", "similarity", "dissimilarity", "value"}


def read_scores(source: Any, reading: Reading) -> tuple[Scores, str | None]:
    """Scores from a file, a frame or a square array; and the file's checksum."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        return _square(FrameTable.of_array(NAME, source)), None
    scores = Scores(NAME, [], np.empty((0, 0)))
    with files.proposing_for(source, "scores", reading) as proposal:
        cells, _ = files.cells_of(source, proposal, max_rows=limits.MAX_PAIRS)
        if isinstance(source, pd.DataFrame):
            scores = _from_frame(source, proposal)
        else:
            scores = _square(cells) if cells.typed_columns else _from_cells(cells, proposal)
    return scores, proposal.mapping.sha256


def _from_frame(frame: pd.DataFrame, proposal: Proposal) -> Scores:
    table = FrameTable.of(NAME, frame.rename_axis(index=[None] * frame.index.nlevels))
    index = [as_text(name) for name in frame.index[: table.width + 1]]
    if len(table) == table.width and set(index) == set(table.header):
        return _square(table, index)
    if table.width == len(table) + 1 and set(table.text(0)) == set(table.header[1:]):
        return _square(table, table.text(0), first=1)
    if table.width == 3 or not _SCORE_NAMES.isdisjoint(map(fold, table.header)):
        return _pairs(table, proposal)
    return _square(table, table.header if isinstance(frame.index, pd.RangeIndex) else index)


def _from_cells(cells: Table, proposal: Proposal) -> Scores:
    """A square has the same names down its side as along its top, so a wrong reading of them cannot pass."""
    start = next((i for i in range(len(cells) - 1) if cells.extent(i) > 1 or not is_word(cells.line(i))), 0)
    table = cells.take(range(start, len(cells)))
    table = replace(table, width=max(map(table.extent, range(len(table)))))
    top, side = table.row(0), table.text(0)[1:]
    is_pairs = not _SCORE_NAMES.isdisjoint(map(fold, top[1:] if len(table) == table.width > 3 else top))
    # The first row of a bare matrix equals its first column too, so names must look like names.
    has_names = any(map(is_word, top)) or (not top[0] and all(name.isdigit() for name in top[1:]))
    if len(table) > 1 and top == [*side, ""]:  # R writes no corner cell
        top, has_names = ["", *side], True
    under, first = replace(table.take(range(1, len(table))), header=top), 1
    has_a_header = any(map(is_word, top[1:])) or (not top[0] and len({*top}) == len(top) and top[1:] != side)
    if len(table) > 2 and has_names and {*top[1:]} == {*side}:
        table = under
    elif is_pairs or (table.width == 3 and not (len(table) == 3 and top[1:] == side)):
        return _pairs(under if is_pairs or is_word(top[2]) else table, proposal)
    elif len(table) == table.width + 1 and top[0] and not is_word(side[0]):
        table, side, first = under, top, 0
    elif has_a_header:
        table = under
    else:
        side, first = (table.text(0), 1) if is_word(top[0]) else ([], 0)
    return _square(with_decimal_mark(table, range(first, table.width), proposal), side or None, first)


def _square(table: Table, rows: Sequence[str] | None = None, first: int = 0) -> Scores:
    """A matrix that starts in column `first`, whose rows are named by `rows` or else numbered from 0."""
    n = len(table)
    if table.width - first != n or n < 2:
        raise InputError(
            f"{table.name} has {n:,} rows and {table.width - first:,} columns of scores. It must be "
            "square, or a list of pairs in three columns: an object, another object, and their score."
        )
    limits.check_scored(table.name, n)
    objects = [str(i) for i in range(n)] if rows is None else list(rows)
    across = list(table.header[first:]) or objects
    for names, what in [(objects, "row"), (across, "column")]:
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{table.name} has more than one {what} for {listed(twice)}.")
    if lacking := sorted(set(objects) - set(across)):
        raise InputError(f"{table.name} has a row but no column for {listed(lacking)}.")
    position = {name: first + j for j, name in enumerate(across)}
    columns = [position[name] for name in objects]
    matrix, notes = finite_scores(table, columns, np.eye(n, dtype=bool)), list[str]()
    diagonal = matrix.diagonal().copy()
    np.fill_diagonal(matrix, np.nan)
    matrix = symmetric(matrix, objects, lambda i, j: table.where(i, columns[j]), table.name, notes)
    np.fill_diagonal(matrix, diagonal)
    return Scores(table.name, objects, matrix, tuple(notes))


def finite_scores(table: Table, columns: Sequence[int], own: np.ndarray | bool = False) -> np.ndarray:
    """With NaN for a gap. Only an object's `own` score, with itself, may be infinite, and is then a gap."""
    scores = numbers(table, columns, gaps=True)
    if (faulty := np.isinf(scores) & np.logical_not(own)).any():
        i, k = np.argwhere(faulty)[0]
        raise InputError(f"{table.where(i, columns[k])}: the score is infinite.")
    return np.where(np.isinf(scores), np.nan, scores)


def symmetric(
    matrix: np.ndarray, objects: Sequence[str], where: Callable[[int, int], str], name: str, notes: list[str]
) -> np.ndarray:
    """Each pair's mean over the two ways round. Many matchers depend a little on which object comes first."""
    both = differs(matrix, matrix.T) & ~np.isnan(matrix + matrix.T)
    if both.any():
        gaps, spread = np.nan_to_num(np.abs(matrix - matrix.T)), np.nanstd(matrix)
        # A high score may differ by more, since a matcher's error is often a share of the score.
        size = np.nan_to_num(np.abs(matrix - np.nanmedian(matrix)))
        excess = gaps - _MOST_ASYMMETRY * spread - _MOST_RELATIVE_ASYMMETRY * np.minimum(size, size.T)
        usual = np.sqrt(np.nanmean((matrix - matrix.T) ** 2)) / spread
        if excess.max() > 0 or usual > _USUAL_ASYMMETRY:
            i, j = divmod(int(excess.argmax()), len(matrix))
            raise InputError(
                f"{where(i, j)}: the score of {objects[i]!r} with {objects[j]!r} is {as_text(matrix[i, j])}, but that "
                f"of {objects[j]!r} with {objects[i]!r} is {as_text(matrix[j, i])}. Scores must be symmetric, or "
                "nearly so. Are the rows and the columns in the same order?"
            )
        notes.append(
            f"{name}: {both.sum() // 2:,} pairs have two scores that differ a little. Their means were used."
        )
    return mean_of_two(matrix, matrix.T)


def differs(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where two arrays of scores disagree by more than rounding."""
    scale = np.abs(one[np.isfinite(one)]).mean() if np.isfinite(one).any() else 0.0
    return ~np.isclose(one, other, rtol=TOLERANCE, atol=TOLERANCE * scale, equal_nan=True)


def _pairs(table: Table, proposal: Proposal) -> Scores:
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows of data.")
    proposal.take_stated_roles(table)
    columns = [j for j in range(table.width) if j not in proposal.having("ignore")]
    if table.width > 3 and fold(table.header[0]) in ("", "unnamed: 0"):
        columns = [j for j in columns if j]  # row numbers
    if len(columns) != 3:
        raise InputError(
            f"{table.name} has the columns {listed([*map(table.title, columns)])}, but a list of pairs has "
            "three: an object, another object, and their score. Leave others out with --exclude."
        )
    one, other, score = sorted(
        columns, key=lambda j: (j in proposal.having("score"), fold(table.title(j)) in _SCORE_NAMES)
    )
    table = with_decimal_mark(table, [score], proposal)
    codes, objects = pd.factorize(np.column_stack([table.labels(one), table.labels(other)]).ravel())
    limits.check_scored(table.name, len(objects))
    first, second = codes.reshape(-1, 2).T
    values = finite_scores(table, [score], (first == second)[:, None])[:, 0]
    _, earliest, pair = np.unique(first * len(objects) + second, return_index=True, return_inverse=True)
    if (differ := differs(values, values[earliest[pair]])).any():
        i = int(differ.argmax())
        raise InputError(
            f"{table.where(i, score)}: {objects[first[i]]!r} and {objects[second[i]]!r} have another score "
            f"in row {table.lines[earliest[pair[i]]]}. Keep one of the two rows."
        )
    matrix, notes = np.full((len(objects), len(objects)), np.nan), list[str]()
    matrix[first, second] = values

    def where(i: int, j: int) -> str:
        return table.where(int(((first == i) & (second == j)).argmax()), score)

    return Scores(
        table.name, list(objects), symmetric(matrix, list(objects), where, table.name, notes), tuple(notes)
    )
