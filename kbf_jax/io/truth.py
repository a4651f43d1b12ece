"""The truth of a list of comparisons, read by its mapping: each pair's answer, and its two sources."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io.mapping import Column, Mapping
from kbf_jax.io.names import fold, parts_of
from kbf_jax.io.table import Table

_SAME = re.compile(r"\+?1([.,]0+)?|t(rue)?|y(es)?|same(.source)?|target|tgt|match|mated|genuine|km|ss|hp")
_DIFFERENT = re.compile(
    r"(0|[-−]1)([.,]0+)?|f(alse)?|no?|different(.source)?|non?.?(target|match|mated)|imp(ost[eo]r)?|knm|ds|hd"
)


def answer_of(cell: str) -> bool | None:
    """Whether a cell says "one source", in any of the usual forms."""
    return True if _SAME.fullmatch(fold(cell)) else False if _DIFFERENT.fullmatch(fold(cell)) else None


def answers_in(table: Table, j: int, column: Column) -> np.ndarray:
    """(P,) whether each pair has one source. A third value, such as -1 beside 1 and 0, may mean "not known"."""
    cells, same = table.text(j), column.same_value
    answers = {cell: fold(cell) == fold(same) if same else answer_of(cell) for cell in dict.fromkeys(cells)}
    others = [fold(cell) for cell, answer in answers.items() if answer is False]
    for cell, answer in answers.items():
        is_third = (
            answer is False and fold(cell) != others[0] and (same or {cell[:1], others[0][:1]} == {"0", "-"})
        )
        if not cell or answer is None or is_third:
            raise InputError(
                f"{table.where(cells.index(cell), j)}: {cell[:60]!r} is neither 1 nor 0, nor another of two answers. "
                "The mapping's same_value can say which answer means one source."
            )
    return np.array([answers[cell] for cell in cells], bool)


def sources_in(table: Table, sides: Sequence[int], mapping: Mapping) -> np.ndarray:
    """(2, P) the numbers of each pair's sources. A name that the pattern does not match is a source's as it stands."""
    places, names = pd.factorize(np.concatenate([table.labels(j) for j in sides]))
    sources = [(parts_of(name, mapping.source_pattern or "") or {}).get("source", name) for name in names]
    sources = [*map(fold, sources)] if mapping.merge_labels else sources
    return np.unique(sources, return_inverse=True)[1][places].reshape(2, -1)


def is_the_truth(values: np.ndarray, same: np.ndarray) -> bool:
    """Whether a column has one value for the pairs from one source, and another for the rest."""
    return len(same) > 2 and [len(np.unique(own)) for own in (values[same], values[~same], values)] == [
        1,
        1,
        2,
    ]
