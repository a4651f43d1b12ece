"""The truth of a list of comparisons, read by its mapping: each pair's answer, and its two sources."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io.mapping import Column, Mapping
from kbf_jax.io.names import fold, parts_of
from kbf_jax.io.table import Table

_SAME = "1 +1 1.0 1,0 true t yes y same target tgt match mated genuine km ss hp"
_DIFFERENT = "0 -1 0.0 0,0 -1.0 false f no n different nontarget imp nonmatch nomatch nonmated impostor imposter knm ds hd"
_ANSWERS = dict.fromkeys(_SAME.split(), True) | dict.fromkeys(_DIFFERENT.split(), False)


def answer_of(cell: str) -> bool | None:
    """Whether a cell says "one source", in any of the usual forms."""
    word = fold(cell).replace("−", "-")
    return _ANSWERS.get(
        word[:1] + word[1:].replace("-", "").replace("_", "").replace(" ", "").removesuffix("source")
    )


def answers_in(table: Table, j: int, column: Column) -> np.ndarray:
    """(P,) whether each pair has one source. The column may spell each answer in only one way, but for its case."""
    cells, same_value = table.text(j), column.same_value
    answers = {
        cell: answer_of(cell) if same_value is None else fold(cell) == fold(same_value)
        for cell in dict.fromkeys(cells)
    }
    others = [cell for cell, answer in answers.items() if not answer]
    for cell, answer in answers.items():
        # Beside 0, a -1 may mean that the truth is not known.
        is_third = (
            not answer
            and (same_value is not None or {cell[:1], others[0][:1]} == {"0", "-"})
            and fold(cell) != fold(others[0])
        )
        if answer is None or is_third or not cell:
            raise InputError(
                f"{table.where(cells.index(cell), j)}: {cell[:60]!r} is neither 1 nor 0, nor another of two answers. The mapping's same_value can name the one for one source."
            )
    return np.array([answers[cell] for cell in cells], bool)


def sources_in(table: Table, sides: Sequence[int], mapping: Mapping) -> np.ndarray:
    """(2, P) the numbers of each pair's sources. A name that the pattern does not match is a source's as it stands."""
    numbers, names = pd.factorize(np.concatenate([table.labels(j) for j in sides]))
    sources = [(parts_of(name, mapping.source_pattern or "") or {}).get("source", name) for name in names]
    return np.unique([*map(fold, sources)] if mapping.merge_labels else sources, return_inverse=True)[1][
        numbers
    ].reshape(2, -1)
