"""What a larger or newer population changed: accuracy, bounds, and how far the values move."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kbf_jax.api.frozen import Frozen, OfObjects
from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.io.against import on_population_scores
from kbf_jax.io.load import load
from kbf_jax.objects import Objects
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.weighing import weigh
from kbf_jax.validation.pseudo_cases import sets_of

_MOST_SOURCES = 60  # whose sets both systems weigh
_FIGURES = {
    "cllr": "Cllr",
    "misleading_same": "Share of true matches that mislead",
    "misleading_different": "Share of different-source pairs that mislead",
    "withheld_same": "Share of true matches without a factor",
    "log10_lower_bound": "log10 lower bound",
    "log10_upper_bound": "log10 upper bound",
}
_TYPE = ("known_condition", "trace_condition", "sessions", "blocks")


def changes(old: Frozen, new: Frozen) -> tuple[pd.DataFrame, list[str]]:
    """A row for each figure, with its `previous` and its `new` value and their `change`; and any notes.

    The figures are those of the new system's usual type of case. The previous ones are those that were saved.
    """
    rows: dict[str, tuple[float, float]] = {}
    notes, moves, after = [], {}, new.table.iloc[0]
    before = _nearest(old.earlier.table if old.earlier else old.table, after)
    if before is None:
        notes.append("The previous system was not validated for this one's usual type of case.")
    if isinstance(old, OfObjects) and isinstance(new, OfObjects):
        rows["Sources"] = len(old.fitted.population.sizes), len(new.fitted.population.sizes)
        rows["Objects"] = len(old.fitted.population), len(new.fitted.population)
        if old.earlier:
            notes.append(
                f"The previous figures are those of kbf_jax {old.earlier.release}. This release cannot weigh as "
                "that one did, so no values are compared."
            )
        elif before is not None:
            try:
                with computing("auto", needs_jax=old.fitted.needs_jax or new.fitted.needs_jax):
                    moves = _moves(old.fitted, new.fitted)
            except InputError as error:
                notes.append(
                    f"The previous system cannot weigh this population's sets, so no values are compared. {error}"
                )
    if before is not None:
        rows |= {name: (before[key], after[key]) for key, name in _FIGURES.items()}
    table = [(name, was, now, now - was) for name, (was, now) in rows.items()]
    table += [(name, np.nan, np.nan, move) for name, move in moves.items()]
    return pd.DataFrame(table, columns=["figure", "previous", "new", "change"]), notes


def _nearest(table: pd.DataFrame, wanted: pd.Series) -> pd.Series | None:
    """The row of a validation for sets that were measured alike, and are the largest that are no larger."""
    for column in table.columns.intersection(wanted.index):
        if column in _TYPE:
            table = table[table[column] == wanted[column]]
    if "known_size" in table:
        table = table[
            (table["known_size"] <= wanted["known_size"]) & (table["trace_size"] <= wanted["trace_size"])
        ]
        table = table.iloc[np.argsort(1 / table["known_size"] + 1 / table["trace_size"], kind="stable")]
    return table.iloc[0] if len(table) else None


def _moves(old: Fitted, new: Fitted) -> dict[str, float]:
    """Both systems weigh the same pseudo-cases of the new population, each without the sources that it has."""
    splits = new.calibrations[new.types[0]].splits
    splits = splits.take(np.unique(np.linspace(0, len(splits.source) - 1, _MOST_SOURCES).astype(int)))
    sets = {"known": sets_of(new.population, splits.known), "trace": sets_of(new.population, splits.trace)}
    as_old = _as_read_by(old, sets, new)
    before = weigh(old, as_old["known"], as_old["trace"]).sets.reported
    after = weigh(new, sets["known"], sets["trace"]).sets.reported
    same, moved = (
        np.eye(len(splits.source), dtype=bool).ravel(),
        np.abs(np.nan_to_num(after) - np.nan_to_num(before)),
    )
    figures = {}
    for name, kind in (("true matches", same), ("different-source pairs", ~same)):
        figures[f"Median move of {name}, log10"] = np.median(moved[kind])
        figures[f"Largest move of {name}, log10"] = moved[kind].max()
        figures[f"Share of {name} that change sides"] = np.mean((before * after < 0)[kind])
    return figures


def _as_read_by(old: Fitted, sets: dict[str, Objects], new: Fitted) -> dict[str, Objects]:
    if old.population.scores is None or new.population.scores is None:
        return load(sets, schema=replace(old.schema, average_by=None), gaps=True).tables
    return on_population_scores(sets, new.schema.objects, old.schema, old.population.scores)[0]
