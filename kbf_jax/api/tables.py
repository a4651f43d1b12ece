"""The tables of results, as their files have them."""

import numpy as np
import pandas as pd

from kbf_jax.objects import Objects
from kbf_jax.system.fitted import Basis, Fitted
from kbf_jax.system.ledger import LOWER, STEPS, UPPER, Ledger
from kbf_jax.system.over_blocks import NOT_IN_BOTH
from kbf_jax.system.over_groups import Outcome

CROSS_VALIDATION, OUTSIDE = "cross-validation", "outside"
NO_FACTOR = "No factor is given."
_MEMBER_DECIMALS, _MEASURE_DECIMALS = 6, 3


def pair_table(known: Objects, trace: Objects, columns: dict[str, object]) -> pd.DataFrame:
    """A row for each pair of sets, the trace set running fastest, that starts with their names."""
    known_names, trace_names = np.array(known.names, object), np.array(trace.names, object)
    names = {"known": known_names.repeat(len(trace_names)), "trace": np.tile(trace_names, len(known_names))}
    return pd.DataFrame(names | columns)


def validation_table(model: str, bases: list[Basis]) -> pd.DataFrame:
    """The held-out figures and the bounds of each type of case and, where there are blocks, of each choice of them."""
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
            **({"blocks": each.blocks} if each.blocks else {}),
        }
        for each in bases
    )


def factor_columns(ledger: Ledger) -> dict[str, object]:
    """The columns of results.csv. The note of a pair without a factor says so first."""
    withheld, guard, (low, high) = np.isnan(ledger.reported), ledger.guard, ledger.ends
    notes = ledger.notes + guard
    notes[withheld] = f"{NO_FACTOR} " + guard[withheld] + " " + ledger.notes[withheld]
    return {
        "log10_bf": ledger.reported,
        "log10_bf_calibrated": ledger.calibrated,
        "log10_bf_raw": ledger.raw,
        "log10_lower_bound": ledger.lower,
        "log10_upper_bound": ledger.upper,
        "log10_bf_raw_error": ledger.raw_error,
        "log10_bf_low": low,
        "log10_bf_high": high,
        "bound_reached": np.array(["", "lower", "upper"], object)[
            (ledger.bound == LOWER) + 2 * (ledger.bound == UPPER)
        ],
        "withheld": withheld,
        "guard": guard,
        "notes": np.frompyfunc(str.strip, 1, 1)(notes),
    }


def finding_columns(ledger: Ledger) -> dict[str, object]:
    """Those on whether, how much and where the sets differ."""
    return {name: getattr(ledger, name) for name in ("distinguishable", "difference", "differs_at")}


def members_table(names: list[str], ledger: Ledger) -> pd.DataFrame:
    """What each member added to each calibrated factor. `adjustment` is there where gaps or groups changed the sum."""
    table = pd.DataFrame(ledger.contributions, columns=[*names, "constant"])
    adjustment = (ledger.calibrated - ledger.contributions.sum(1)).round(_MEMBER_DECIMALS)
    if np.nan_to_num(adjustment).any():
        table["adjustment"] = adjustment + 0.0
    return table.round(_MEMBER_DECIMALS)


def steps_table(names: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """A row for each pair's first step, and for each later one that moved its value. `names` are the pairs'."""
    before, after = ledger.before, ledger.values
    moved = (before != after) & ~(np.isnan(before) & np.isnan(after))
    moved[:, 0] = True
    pair, step = np.nonzero(moved)
    columns = {
        "step": np.where((step == 0) & np.isnan(after[moved]), "preparation", np.array(STEPS, object)[step]),
        "before": before[moved],
        "after": after[moved],
        "measure": ledger.measures[moved].astype(float).round(_MEASURE_DECIMALS),
        "limit": ledger.limits[moved].astype(float).round(_MEASURE_DECIMALS),
        "reason": ledger.reasons[moved],
    }
    return names.iloc[pair].reset_index(drop=True).assign(**columns)


def groups_table(outcome: Outcome) -> pd.DataFrame | None:
    """For each pair in which a set was split, a row for each of its groups; None if there is no such pair.

    The groups are those of the most probable partition. A group of the trace is weighed against the group that stands
    for the known set, and a group of the known set against the whole trace.
    """
    (known, trace, sets, first, second), tables = outcome.groups, []
    sides = (
        ("trace", trace, sets[1], outcome.by_group, outcome.leading, second[outcome.leading]),
        ("known", known, sets[0], outcome.by_known_group, outcome.standing, first[outcome.leading]),
    )
    for role, groups, own, ledger, leading_row, leading_group in sides:
        split = np.flatnonzero(groups.counts[own] > 1)
        position, group = groups.of_sets(own[split])
        shown = np.isin(group, groups.most_probable)
        pair, group = split[position[shown]], group[shown]
        members = {number: groups.members(number) for number in np.unique(group).tolist()}
        columns = {
            "known": np.array(known.sets.names, object)[sets[0, pair]],
            "trace": np.array(trace.sets.names, object)[sets[1, pair]],
            "set": role,
            "group": groups.numbers[group],
            "size": groups.sizes[group],
            "members": [members[number] for number in group.tolist()],
        }
        if len(pair):
            tables.append(
                pd.DataFrame(
                    columns | _brief(ledger.take((leading_row - leading_group)[pair] + group)), index=pair
                )
            )
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True) if tables else None


def blocks_table(system: Fitted, outcome: Outcome) -> pd.DataFrame | None:
    """A row for each pair and block; of a split set, for the group that counts most. None if there are no blocks."""
    if len(system.blocks) == 1:
        return None
    tables = []
    for block, ledger in zip(system.own_blocks, outcome.by_block, strict=False):
        own = ledger.take(outcome.leading)
        about = {
            "block": block.name,
            "model": block.method.name,
            "in_both_sets": own.reasons[:, 0] != NOT_IN_BOTH,
        }
        tables.append(pair_table(outcome.known.sets, outcome.trace.sets, about | _brief(own)))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _brief(ledger: Ledger) -> dict[str, object]:
    columns = factor_columns(ledger)
    return {
        name: columns[name]
        for name in ("log10_bf", "log10_bf_calibrated", "bound_reached", "withheld", "guard")
    }
