"""What a larger or newer population changed: accuracy, bounds, and how far the values move."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io.against import on_population_scores
from kbf_jax.io.load import load
from kbf_jax.objects import Objects
from kbf_jax.system.case import weigh
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.weighing import Manner
from kbf_jax.validation.case_types import stand_ins

_MOST_SOURCES = 60  # whose sets both systems weigh
_FIGURES = {
    "cllr": "Cllr",
    "misleading_same": "Share of true matches that mislead",
    "misleading_different": "Share of different-source pairs that mislead",
    "withheld_same": "Share of true matches without a factor",
}


def changes(old: Fitted, new: Fitted) -> tuple[pd.DataFrame, list[str]]:
    """A row for each figure, with its `previous` and its `new` value and their `change`; and any notes.

    The figures are those of the new system's usual type of case.
    """
    after = new.validated[0]
    rows: dict[str, tuple[float, float]] = {
        "Sources": (len(old.population.sizes), len(new.population.sizes)),
        "Objects": (len(old.population), len(new.population)),
    }
    notes, moves = [], {}
    if found := stand_ins(after.case_type, old.types, old.blocks[0].method.symmetric):
        before = next(each for each in old.validated if each.case_type == found[0][0])
        rows |= {
            name: (before.performance.figures[key], after.performance.figures[key])
            for key, name in _FIGURES.items()
        }
        rows["log10 lower bound"] = before.calibration.map.lower, after.calibration.map.lower
        rows["log10 upper bound"] = before.calibration.map.upper, after.calibration.map.upper
        try:
            moves = _moves(old, new)
        except InputError as error:
            notes.append(
                f"The previous system cannot weigh this population's sets, so no values are compared. {error}"
            )
    else:
        notes.append("The previous system was not validated for this one's usual type of case.")
    table = [(name, before, now, now - before) for name, (before, now) in rows.items()]
    table += [(name, np.nan, np.nan, move) for name, move in moves.items()]
    return pd.DataFrame(table, columns=["figure", "previous", "new", "change"]), notes


def _moves(old: Fitted, new: Fitted) -> dict[str, float]:
    """Both systems weigh the same pseudo-cases of the new population, each without the sources that it has."""
    usual = new.blocks[0].validated[0]
    every = len(usual.rivals.source)
    splits = usual.rivals.take(np.unique(np.linspace(0, every - 1, _MOST_SOURCES).astype(int)))
    sets = {
        "known": new.population.take(splits.known.ravel()),
        "trace": new.population.take(splits.trace.ravel()),
    }
    as_old = _as_read_by(old, sets, new)
    before = weigh(old, as_old["known"], as_old["trace"], Manner()).sets.reported
    after = weigh(new, sets["known"], sets["trace"], Manner()).sets.reported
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
