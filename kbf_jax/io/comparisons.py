"""Read a table of comparisons: columns of scores, and perhaps `same`, `first` and `second`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from kbf_jax.comparisons import Comparisons
from kbf_jax.errors import InputError
from kbf_jax.io import files, identifiers
from kbf_jax.io.columns import feature_columns, find_column
from kbf_jax.io.header import split_header
from kbf_jax.io.memory import frame_table
from kbf_jax.io.names import fold, listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Reading
from kbf_jax.io.scores import finite_scores
from kbf_jax.io.table import Table
from kbf_jax.objects import Objects

ComparisonsLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame

MOST_COLUMNS = 50
_ANSWERS = {
    True: {"1", "1.0", "1,0", "true", "yes", "same"},
    False: {"0", "0.0", "0,0", "false", "no", "different"},
}


class Listed(NamedTuple):
    """A table of comparisons, as it was read."""

    comparisons: Comparisons
    cells: pd.DataFrame  # all its columns: the scores as numbers, and the rest as they were given
    notes: list[str]
    origin: dict[str, Any]  # as `Dataset.inputs` has it


def read_labelled(given: ComparisonsLike, options: ReadOptions, only: str | None = None) -> Listed:
    """Comparisons whose truth is known. Every other column is a score, unless one is named."""
    reading = Reading(options)
    table = _table(given, reading)
    labels = {name: find_column(table, name, reading) for name in ("same", "first", "second")}
    same, sources = _truth(table, **labels)
    if only is None:
        columns = feature_columns(table, set(labels.values()), np.arange(len(table)), reading)
        if unused := [name for name in options.exclude if name not in reading.found]:
            raise InputError(f"--exclude names the column {unused[0]!r}, which {table.name} lacks.")
    else:
        columns = _named(table, [only], reading, "--log10-ratios names")
    if len(columns) > MOST_COLUMNS:
        raise InputError(
            f"{table.name} has {len(columns):,} columns of scores, and the limit is {MOST_COLUMNS}."
        )
    scores = table.numbers(columns, gaps=True) if only else finite_scores(table, columns)
    comparisons = Comparisons(scores, tuple(map(table.title, columns)), same, sources)
    if only is None:
        # A list is often sorted by its answers, so a row's number would be a perfect score.
        for column, values in zip(comparisons.columns, scores.T, strict=True):
            rows = Objects(values[:, None], np.arange(len(values)), (column,))
            identifiers.require_no_numbering(table.name, rows, options.keep)
    return _listed(given, table, columns, comparisons, reading)


def read_unlabelled(given: ComparisonsLike, options: ReadOptions, wanted: Sequence[str]) -> Listed:
    """Comparisons that are to be weighed. Only the wanted scores are read; other columns are carried along."""
    reading = Reading(options)
    table = _table(given, reading)
    columns = _named(table, wanted, reading, "The system was fitted on")
    return _listed(given, table, columns, Comparisons(finite_scores(table, columns), tuple(wanted)), reading)


def _table(given: ComparisonsLike, reading: Reading) -> Table:
    table: Table
    if isinstance(given, pd.DataFrame):
        table = frame_table("the table of comparisons", given)
    elif path := files.given_path(given):
        cells = files.read_cells(path, "comparisons", reading)
        table = split_header(cells, replace(reading.options, layout="rows"), reading.notes)
    else:
        raise InputError(f"Comparisons are a file or a data frame, not a {type(given).__name__}.")
    if not len(table):
        raise InputError(f"{table.name} is empty.")
    if not table.header:
        raise InputError(
            f"{table.name} needs a header that names its columns, such as first, second, score, same."
        )
    return table


def _named(table: Table, names: Sequence[str], reading: Reading, why: str) -> list[int]:
    found = {name: find_column(table, name, reading) for name in names}
    if lacking := [name for name, j in found.items() if j is None]:
        raise InputError(f"{why} {listed(lacking)}, which {table.name} lacks. It has {listed(table.header)}.")
    return [j for j in found.values() if j is not None]


def _truth(
    table: Table, same: int | None, first: int | None, second: int | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Where both the answer and the sources are given, they must agree."""
    if (first is None) != (second is None):
        raise InputError(
            f"{table.name} names only one source of each pair. Give both first and second, or neither."
        )
    sources = None
    if first is not None and second is not None:
        names = [table.labels(j).astype(str) for j in (first, second)]
        sources = np.unique(names, return_inverse=True)[1].reshape(2, -1)
    if same is None:
        if sources is None:
            raise InputError(
                f"{table.name} needs a column same, with 1 for a pair from one source and 0 otherwise."
            )
        return sources[0] == sources[1], sources
    cells = np.array([fold(cell) for cell in table.text(same)])
    answers = np.isin(cells, list(_ANSWERS[True]))
    if (unclear := ~answers & ~np.isin(cells, list(_ANSWERS[False]))).any():
        i = int(unclear.argmax())
        raise InputError(f"{table.where(i, same)}: {table.text(same)[i][:60]!r} is neither 1 nor 0.")
    if sources is not None and (wrong := answers != (sources[0] == sources[1])).any():
        i = int(wrong.argmax())
        raise InputError(
            f"{table.where(i, same)}: it is {int(answers[i])}, but first and second name "
            f"{'two sources' if answers[i] else 'one source'}. They must name the sources, not the objects."
        )
    return answers, sources


def _listed(
    given: ComparisonsLike, table: Table, columns: list[int], comparisons: Comparisons, reading: Reading
) -> Listed:
    origin = files.origin(given, comparisons.scores)
    sources = None if comparisons.sources is None else int(comparisons.sources.max()) + 1
    scores = dict(zip(columns, comparisons.scores.T, strict=True))
    cells = pd.DataFrame({j: scores[j] if j in scores else table.column(j) for j in range(table.width)})
    cells.columns = pd.Index([table.title(j) for j in range(table.width)])
    return Listed(comparisons, cells, reading.notes, origin | {"objects": len(table), "sources": sources})
