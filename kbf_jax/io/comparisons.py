"""Read a list of comparisons: its scores and, to fit or validate, its truth."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from kbf_jax.comparisons import Comparisons
from kbf_jax.errors import InputError
from kbf_jax.io import files
from kbf_jax.io.apply import Mapped
from kbf_jax.io.mapping import Mapping
from kbf_jax.io.names import listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.propose import lists
from kbf_jax.io.propose.dialect import with_decimal_mark
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.reading import Reading
from kbf_jax.io.scores import finite_scores
from kbf_jax.io.table import FrameTable, Table
from kbf_jax.io.truth import answers_in, is_the_truth, sources_in
from kbf_jax.io.values import numbers

ComparisonsLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame

MOST_COLUMNS = 50
ROLE = "comparisons"


class Listed(NamedTuple):
    """A table of comparisons, as it was read."""

    comparisons: Comparisons
    cells: pd.DataFrame  # all its columns: the scores as numbers, and the rest as they were given
    notes: list[str]
    origin: dict[str, Any]  # as `Dataset.inputs` has it
    mapping: Mapping


def read_labelled(given: ComparisonsLike, options: ReadOptions, only: str | None = None) -> Listed:
    """Comparisons whose truth is known. With `only`, that column is the one score, and may be infinite."""
    with _opened(given, Reading(options)) as (table, proposal):
        lists.find_roles(table, proposal, _named(table, [only], "--log10-ratios names") if only else [])
        mapped = Mapped(table := proposal.table, proposal.mapping, proposal.reading)
        same, sources = _truth(mapped)
        columns = table.find(only) if only else mapped.having("score")
        if not 0 < len(columns) <= MOST_COLUMNS:
            raise InputError(
                f"{table.name} has {len(columns):,} columns of scores, and needs 1 to {MOST_COLUMNS}."
            )
        scores = numbers(table, columns, gaps=True) if only else finite_scores(table, columns)
        for j in (
            j for j, own in zip(columns, scores.T, strict=True) if not only and is_the_truth(own, same)
        ):
            raise InputError(
                f"{table.name}, column {table.title(j)!r} gives the truth away, so it is no score."
            )
    names = tuple(map(table.title, columns))
    return _listed(
        given, mapped, columns, Comparisons(mapped.without_codes(scores, columns), names, same, sources)
    )


def read_unlabelled(
    given: ComparisonsLike, options: ReadOptions, wanted: Sequence[str], kinds: Sequence[dict[str, Any]] = ()
) -> Listed:
    """Comparisons that are to be weighed. Only the wanted scores are read; other columns are carried along.

    `kinds` are the system's mappings. Their codes for a failure are the matcher's, so they hold in any list.
    """
    with _opened(given, Reading(options, kinds=[*map(Mapping.of, kinds)])) as (table, proposal):
        columns = _named(table, wanted, "The system was fitted on")
        proposal.take_stated_roles(table)
        for kind in reversed(proposal.earlier) if proposal.own is None else ():
            proposal.columns |= {j: column for j, column in kind.listed_in(table).items() if column.missing}
        proposal.assign(range(table.width), "ignore")
        proposal.assign(columns, "score")
        proposal.reading.is_given_used = True
        proposal.table = with_decimal_mark(table, columns, proposal)
        proposal.finish()
        mapped = Mapped(proposal.table, proposal.mapping, proposal.reading)
        scores = mapped.without_codes(finite_scores(mapped.table, columns), columns)
    return _listed(given, mapped, columns, Comparisons(scores, tuple(wanted)))


@contextmanager
def _opened(given: ComparisonsLike, reading: Reading) -> Iterator[tuple[Table, Proposal]]:
    if not isinstance(given, str | os.PathLike | pd.DataFrame):
        raise InputError(f"Comparisons are a file or a data frame, not a {type(given).__name__}.")
    with reading.stopping_once(), files.proposing_for(given, ROLE, reading) as proposal:
        yield lists.with_names(files.table_of(given, proposal), proposal), proposal


def _named(table: Table, names: Sequence[str], why: str) -> list[int]:
    if lacking := [name for name in names if len(table.find(name)) != 1]:
        raise InputError(
            f"{why} {listed(lacking)}, which {table.name} lacks or has twice. It has {listed(table.header)}."
        )
    return [table.find(name)[0] for name in names]


def _truth(mapped: Mapped) -> tuple[np.ndarray, np.ndarray | None]:
    """Where both the answer and the sources are given, they must agree."""
    table, same = mapped.table, mapped.only("same")
    sides = [j for role in ("first", "second") if (j := mapped.only(role)) is not None]
    if len(sides) == 1:
        raise InputError(
            f"{table.name} names only one source of each pair. Give both first and second, or neither."
        )
    sources = sources_in(table, sides, mapped.mapping) if sides else None
    if same is None:
        if sources is None:
            raise InputError(
                f"{table.name} needs a column same, with 1 for a pair from one source and 0 otherwise."
            )
        return sources[0] == sources[1], sources
    answers = answers_in(table, same, mapped.columns[same])
    if sources is not None and (wrong := answers != (sources[0] == sources[1])).any():
        i = int(wrong.argmax())
        raise InputError(
            f"{table.where(i, same)}: it is {table.text(same)[i]}, but first and second name "
            f"{'two sources' if answers[i] else 'one source'}. They must name the sources, not the objects."
        )
    return answers, sources


def _listed(given: ComparisonsLike, mapped: Mapped, columns: list[int], comparisons: Comparisons) -> Listed:
    table, scores = mapped.table, dict(zip(columns, comparisons.scores.T, strict=True))
    origin = files.origin(given, comparisons.scores, digest=mapped.mapping.sha256)
    sources = None if comparisons.sources is None else int(comparisons.sources.max()) + 1
    carried = table.frame if isinstance(table, FrameTable) and not files.given_path(given) else None
    others = table.text if carried is None else lambda j: carried.iloc[:, j].to_numpy()
    cells = pd.DataFrame({j: scores[j] if j in scores else others(j) for j in range(table.width)})
    cells.columns = pd.Index([table.title(j) for j in range(table.width)])
    origin |= {"objects": len(table), "sources": sources}
    return Listed(comparisons, cells, mapped.reading.notes, origin, mapped.mapping)
