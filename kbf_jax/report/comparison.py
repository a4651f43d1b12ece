"""What the report of a comparison is given, beyond the result itself: its statement's parts, and its annex's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kbf_jax.api.modelling import MOST_STATED
from kbf_jax.api.tables import steps_table
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import removed
from kbf_jax.report import plot_agreement, plot_data, plot_groups, plot_validation
from kbf_jax.report.figures import BLUE, embed, legend, panels
from kbf_jax.report.plot_data import Picture, first_set
from kbf_jax.report.plot_validation import Curve
from kbf_jax.report.sections import MOST_ROWS, Context, counted, leading, pair_map
from kbf_jax.report.wording import VerbalScale, shorten
from kbf_jax.system import rehearsals

if TYPE_CHECKING:
    from kbf_jax.api.comparison import Comparison
    from kbf_jax.system.fitted import Rehearsal
    from kbf_jax.validation.performance import Tally

_MOST_BLOCKS_DRAWN = 3
# What the statement has room for on its two pages. The annex has the rest.
_STATED_ENTRIES, _STATED_CHARACTERS, _LONGEST_KEY = 10, 1300, 28


def comparison(result: Comparison, scale: VerbalScale) -> Context:
    table, fitted, outcome = result.table, result.system.fitted, result.outcome
    log10_bf, withheld = table["log10_bf"].to_numpy(), table["withheld"].to_numpy(bool)
    mixed = np.tile(outcome.trace.counts > 1, len(outcome.known.counts))
    first_members = result.members.iloc[0]
    context = {
        "first": table.iloc[0],
        "mixed": mixed,
        "stated": list(table.itertuples()) if len(table) <= MOST_STATED else [],
        **case_info(result.settings.get("case_info", {})),
        "rehearsed": _rehearsed(result),
        "steps": _steps(result),
        "pictures": _by_block(result),
        "members": np.isfinite(first_members["constant"])
        and [(each, first_members[each.name]) for each in fitted.members],
        "first_members": first_members,
        "validation": result.bases and held_out(result.bases[0].performance.tally, log10_bf),
        "withheld": counted(table["guard"][withheld]),
        "lowered": counted(table["guard"][~withheld]),
        "pair_notes": counted(table["notes"][~withheld]),
        "unweighed_notes": counted(table["notes"][withheld]),
        "group_pictures": _group_pictures(result),
        "most_rows": MOST_ROWS,
        **_score_models(result),
    }
    if len(table) == 1:
        return context
    given = log10_bf[~withheld]
    return context | {
        "heat_map": len(table) > MOST_STATED and pair_map(result, log10_bf, "Reported factor", factors=True),
        "rows": leading(table, np.nan_to_num(log10_bf)),
        "band_counts": [
            np.bincount(scale.band(given[side]), minlength=len(scale.bands))
            for side in (given > 0, given <= 0)
        ],
    }


def case_info(entries: dict[str, str]) -> Context:
    """All the entries, and those of the statement, in which the longest are shortened until they fit."""
    named = [
        (key.replace("_", " ")[:1].upper() + key.replace("_", " ")[1:], text) for key, text in entries.items()
    ]
    stated = named[:_STATED_ENTRIES]
    most = _STATED_CHARACTERS
    while sum(min(len(text), most) for _, text in stated) > _STATED_CHARACTERS:
        most -= 10
    stated = [
        (shorten(key, _LONGEST_KEY), text if len(text) <= most else text[:most] + "…") for key, text in stated
    ]
    return {"case_info": stated, "whole_case_info": named if stated != named else []}


def _steps(result: Comparison) -> pd.DataFrame:
    """The ledger of the first pairs, in whole chains."""
    names = result.table[["known", "trace"]][:MOST_STATED]
    return steps_table(names, result.outcome.sets.take(np.arange(len(names))))


def _rehearsed(result: Comparison) -> list[Rehearsal]:
    """The system's rehearsals of the kinds that this case is."""
    outcome, sets = result.outcome, (result.data.tables["known"], result.data.tables["trace"])
    blocks = [block for each in sets for block in each.in_blocks()]
    has_limits = any(each.limits is not None for each in sets)
    applies = {
        rehearsals.MIXED_TRACE: (outcome.trace.counts > 1).any(),
        rehearsals.ODD_KNOWN: (outcome.known.counts > 1).any(),
        rehearsals.GAPS: any(_has_empty_cells(block.take(block.measured)) for block in blocks),
        rehearsals.OTHER_LIMITS: has_limits,
    }
    return [each for kind in applies if applies[kind] and (each := result.rehearsal(kind))]


def _has_empty_cells(objects: Objects) -> bool:
    empty = np.isnan(objects.values)
    return bool((empty if objects.limits is None else empty & np.isnan(objects.limits)).any())


def _by_block(result: Comparison) -> list[dict[str, Any]]:
    """The first pair's measurements, and how its leading groups agree, in the blocks that it has."""
    fitted, outcome, row = result.system.fitted, result.outcome, int(result.outcome.leading[0])
    sets = [result.data.tables[role] for role in ("known", "trace")]
    leading = (outcome.known, outcome.groups.first[row]), (outcome.trace, outcome.groups.second[row])
    groups = [removed(fitted.effects, each.sets.take(each.rows[number])) for each, number in leading]
    by_block = zip(*(each.in_blocks() for each in (fitted.population, *sets, *groups)), strict=True)
    pictures: list[dict[str, Any]] = []
    for block, ledger, (population, known, trace, *own) in zip(
        fitted.own_blocks, outcome.by_block, by_block, strict=False
    ):
        if len(pictures) == _MOST_BLOCKS_DRAWN or not all(side.measured.any() for side in own):
            continue
        shown = [first_set(known, "Known"), first_set(trace, "Trace")]
        agreement = ledger.basis[row] >= 0 and plot_agreement.agreement(
            block, *(side.take(side.measured) for side in own), recipe=fitted.recipe
        )
        measurements = plot_data.measurements(population, "population", shown)
        pictures.append({"block": block.name, "measurements": measurements, "agreement": agreement})
    return pictures


def _group_pictures(result: Comparison) -> list[Picture]:
    """Of the first trace set that was split, and of the first such known set."""
    if (table := result.groups) is None:
        return []
    pictures = []
    for role, groups in (("trace", result.outcome.trace), ("known", result.outcome.known)):
        if (groups.counts > 1).any():
            number, sets = int((groups.counts > 1).argmax()), result.data.tables[role]
            rows = table[(table["set"] == role) & (table[role] == sets.names[number])]
            pictures.append(
                plot_groups.groups(result.system.fitted.with_scores(sets.scores), groups, number, rows)
            )
    return pictures


def held_out(tally: Tally, log10_bf: np.ndarray) -> str:
    """Three plots of a system's validation, with the place of a single case."""
    figure, (left, middle, right) = panels(3, height=2.45, bottom=0.65, gap=0.75)
    curves = [Curve(*tally, BLUE, "Same source")]
    plot_validation.tippett(left, curves, dashed="Different sources")
    plot_validation.calibration(middle, curves)
    plot_validation.ece(right, curves)
    for axes, title in ((left, "Tippett plot"), (middle, "Calibration"), (right, "Cross-entropy")):
        axes.set_title(title)
    if len(log10_bf) == 1 and not np.isnan(log10_bf[0]):
        plot_validation.mark_case(left, log10_bf[0])
    legend(figure, left)
    return embed(figure)


def _score_models(result: Comparison) -> Context:
    """The kernel scores and the posterior, where one was sampled."""
    if result.sampled is None or result.second_opinions is None:
        return {"scores": None, "normality": None, "posterior": None}
    from kbf_jax.report import posterior

    scores = result.second_opinions.scores
    return {
        "scores": plot_data.score_distributions(scores),
        "normality": plot_data.normality(scores),
        "posterior": posterior.section(result.sampled, posterior.observed_in(scores)),
    }
