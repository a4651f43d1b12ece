"""The tables of results, as their files have them."""

import numpy as np
import pandas as pd

from kbf_jax.objects import Objects
from kbf_jax.system.case import NOT_IN_BOTH, Outcome
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.weighed import LOWER, UPPER, Weighed

CROSS_VALIDATION, OUTSIDE = "cross-validation", "outside"
NO_FACTOR = "No factor is given."
_MEMBER_DECIMALS = 6


def pair_table(known: Objects, trace: Objects, columns: dict[str, object]) -> pd.DataFrame:
    """A row for each pair of sets, the trace set running fastest, that starts with their names."""
    known_names, trace_names = np.array(known.names, object), np.array(trace.names, object)
    names = {"known": known_names.repeat(len(trace_names)), "trace": np.tile(trace_names, len(known_names))}
    return pd.DataFrame(names | columns)


def validation_table(model: str, system: Fitted) -> pd.DataFrame:
    """The held-out figures and the bounds of each type of case and, where there are blocks, of each line-up."""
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
            **({"blocks": line_up} if line_up else {}),
        }
        for each, line_up in zip(system.validated, system.line_ups, strict=True)
    )


def factor_columns(weighed: Weighed) -> dict[str, object]:
    """The columns of results.csv. The note of a pair without a factor says so first."""
    withheld = np.isnan(weighed.reported)
    notes = weighed.notes + weighed.reason
    notes[withheld] = f"{NO_FACTOR} " + weighed.reason[withheld] + " " + weighed.notes[withheld]
    return {
        "log10_bf": weighed.reported,
        "log10_bf_calibrated": weighed.calibrated,
        "log10_bf_raw": weighed.raw,
        "log10_lower_bound": weighed.lower,
        "log10_upper_bound": weighed.upper,
        "log10_bf_raw_error": weighed.raw_error,
        "log10_bf_low": np.where(withheld, np.nan, weighed.low),
        "log10_bf_high": np.where(withheld, np.nan, weighed.high),
        "bound_reached": np.array(["", "lower", "upper"], object)[
            (weighed.bound == LOWER) + 2 * (weighed.bound == UPPER)
        ],
        "withheld": withheld,
        "guard": weighed.reason,
        "notes": np.frompyfunc(str.strip, 1, 1)(notes),
    }


def members_table(names: list[str], weighed: Weighed) -> pd.DataFrame:
    """What each member added to each calibrated factor. `adjustment` is there where gaps or groups changed the sum."""
    table = pd.DataFrame(weighed.contributions, columns=[*names, "constant"])
    adjustment = (weighed.calibrated - weighed.contributions.sum(1)).round(_MEMBER_DECIMALS)
    if np.nan_to_num(adjustment).any():
        table["adjustment"] = adjustment + 0.0
    return table.round(_MEMBER_DECIMALS)


def groups_table(known: Objects, trace: Objects, outcome: Outcome) -> pd.DataFrame | None:
    """For each pair in which a set was split, a row for each of its groups; None if there is no such pair.

    A group of the trace is weighed against the group that stands for the known set, and a group of the known set
    against the whole trace.
    """
    of_known, of_trace, traces = outcome.known, outcome.trace, len(trace.sizes)
    if len(of_known.owner) + len(of_trace.owner) == len(known.sizes) + traces:
        return None
    parts = []

    known_set, group = _crossed(
        np.arange(len(known.sizes)), np.flatnonzero(of_trace.counts[of_trace.owner] > 1)
    )
    trace_set = of_trace.owner[group]
    rows = outcome.standing_group[known_set, trace_set] * len(of_trace.owner) + group
    parts.append(("trace", of_trace, known_set, trace_set, group, outcome.by_group.take(rows)))

    group, trace_set = _crossed(np.flatnonzero(of_known.counts[of_known.owner] > 1), np.arange(traces))
    weighed = outcome.by_known_group.take(group * traces + trace_set)
    parts.append(("known", of_known, of_known.owner[group], trace_set, group, weighed))

    tables = []
    for role, groups, known_set, trace_set, group, weighed in parts:
        members = {number: groups.members(number) for number in np.unique(group).tolist()}
        columns = {
            "known": np.array(known.names, object)[known_set],
            "trace": np.array(trace.names, object)[trace_set],
            "set": role,
            "group": groups.numbers[group],
            "size": groups.objects.sizes[group],
            "members": [members[number] for number in group.tolist()],
        }
        tables.append(pd.DataFrame(columns | _brief(weighed), index=known_set * traces + trace_set))
    return pd.concat([each for each in tables if len(each)]).sort_index(kind="stable").reset_index(drop=True)


def blocks_table(system: Fitted, known: Objects, trace: Objects, outcome: Outcome) -> pd.DataFrame | None:
    """A row for each pair and block; of a split set, for the group that counts most. None if there are no blocks."""
    if len(system.blocks) == 1:
        return None
    tables = []
    for block, weighed in zip(system.own_blocks, outcome.by_block, strict=False):
        own = weighed.take(outcome.leading)
        about = {"block": block.name, "model": block.method.name, "in_both_sets": own.reason != NOT_IN_BOTH}
        tables.append(pair_table(known, trace, about | _brief(own)))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _brief(weighed: Weighed) -> dict[str, object]:
    columns = factor_columns(weighed)
    return {
        name: columns[name]
        for name in ("log10_bf", "log10_bf_calibrated", "bound_reached", "withheld", "guard")
    }


def _crossed(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return first.repeat(len(second)), np.tile(second, len(first))
