"""The tables that several commands share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kbf_jax.objects import Objects
from kbf_jax.system.contents import Validated

CROSS_VALIDATION, OUTSIDE = "cross-validation", "outside"


def pair_table(known: Objects, trace: Objects, columns: dict[str, object]) -> pd.DataFrame:
    """A row for each pair of sets, the trace set running fastest, that starts with their names."""
    known_names, trace_names = np.array(known.names, object), np.array(trace.names, object)
    names = {"known": known_names.repeat(len(trace_names)), "trace": np.tile(trace_names, len(known_names))}
    return pd.DataFrame(names | columns)


def validation_table(model: str, validated: Sequence[Validated]) -> pd.DataFrame:
    """The held-out figures and the bounds of each type of case."""
    return pd.DataFrame(
        {
            "model": model,
            **each.performance.figures,
            "test": CROSS_VALIDATION,
            "known_size": each.case_type.sizes[0],
            "trace_size": each.case_type.sizes[1],
            **each.case_type.standing._asdict(),
            "log10_lower_bound": each.calibration.map.lower,
            "log10_upper_bound": each.calibration.map.upper,
        }
        for each in validated
    )
