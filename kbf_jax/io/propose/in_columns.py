"""Where the features or the points run down the table: which columns hold objects, and which rows are no features."""

import re
from collections import Counter

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.cells import is_word
from kbf_jax.io.names import is_axis_name
from kbf_jax.io.propose import by_products, labels, summaries, vocabulary
from kbf_jax.io.propose.proposal import Finding, Proposal
from kbf_jax.io.propose.sequences import HEAD, in_order, runs_like_an_axis
from kbf_jax.io.propose.stated_units import quantities, setting, with_its_unit
from kbf_jax.io.table import Table

_STRAY = 10  # times the longest other step of an axis
_ALIKE = 2  # the largest of a source's spectra is at most so many times the smallest
_OF_A_RUN = re.compile(r"(?i).*\.(mz(?:x?ml|data)|raw|cdf|wiff|d)\b\W*(?P<quantity>.*)")


def find_objects(table: Table, text: list[int], proposal: Proposal) -> None:
    axis = proposal.having("axis")[0]
    labels.leave_out_text(table, text, proposal, "ignore")
    if is_spectra := not is_word(table.row(0)[axis]) and in_order(table.text(axis)) is not None:
        _find_axes(table, axis, proposal)
    if not is_spectra or vocabulary.FEATURE.fullmatch(vocabulary.words(table.title(axis))):
        _find_what_describes_features(table, proposal)
    if not (columns := sorted(proposal.undecided(table) + proposal.having("measurement"))):
        return
    names, values = [with_its_unit(table, j) for j in columns], table.parse(columns)
    stated, titles = quantities(names), [*map(table.title, columns)]
    # Distinct names are those of chips or scans; only the corner cell can declare them to be sources.
    if table.find("source") == [axis] or (
        1 < len({*titles}) < len(titles) and not all(stated) and not by_products.may_be_errors(titles)
    ):
        proposal.settle("source_pattern", "{source}")
    elif table.header:
        findings = [*by_products.errors_among(titles, values), *summaries.named_summaries(titles, values.T)]
        # Only spectra on one axis can be forms of one measurement.
        stated = stated if len(proposal.having("axis")) == 1 else [None] * len(names)
        findings += by_products.beside_the_sample(titles, stated, [*values.T]) if is_spectra else []
        for finding in sorted(findings, key=lambda finding: not finding.is_certain):
            proposal.found_columns(table, finding._replace(places=[columns[k] for k in finding.places]))
    elif table.about and len(proposal.having("axis")) == 1 and proposal.reading.options.layout != "columns":
        sizes = np.abs(np.nan_to_num(values)).mean(0)
        unlike = [
            j
            for j, size in zip(columns, sizes, strict=True)
            if max(size, sizes[0]) > _ALIKE * min(size, sizes[0])
        ]
        proposal.found_columns(
            table,
            Finding(
                unlike,
                "has no name, and differs in size from the first spectrum as a dark spectrum or an error would",
            ),
        )
    objects = [table.title(j) for j in sorted(proposal.undecided(table) + proposal.having("measurement"))]
    if len(objects) > 1:
        labels.ask_for_sources_in(objects, "source_pattern", proposal)
        together = (
            "" if proposal.mapping.source_pattern else " The columns of one file are objects of one source."
        )
        proposal.note(f"each column of measurements was read as an object.{together}")
    if not is_spectra:
        for finding in by_products.errors_among(table.text(axis), values.T):
            kept = [i for i in finding.places if table.text(axis)[i] not in proposal.reading.options.keep]
            proposal.found_rows(table, finding._replace(places=kept), table.text(axis))


def _find_axes(table: Table, first: int, proposal: Proposal) -> None:
    """Many exports give each spectrum an axis of its own. A row of settings may be all numbers too."""
    head = [*zip(*map(table.row, range(len(table))[:HEAD]), strict=True)]
    before, columns = (
        [j for j in proposal.undecided(table) if j < first],
        [j for j in proposal.undecided(table) if j > first],
    )
    proposal.found_columns(table, Finding(before, "as the numbers of the points", is_certain=True))
    axes = [j for j in columns if head[j] == head[first] or is_axis_name(table.title(j))]
    if (
        len(columns) % 2
        and all(runs_like_an_axis(head[j]) for j in columns[1::2])
        and not runs_like_an_axis(head[columns[0]])
    ):
        axes = columns[1::2]
    beside = [j for j in axes if j - 1 in (first, *axes)]
    proposal.found_columns(
        table,
        Finding(beside, f"is a second axis, side by side with {table.title(first)!r}. Only one can be used"),
    )
    proposal.assign([j for j in axes if j not in beside], "axis")
    steps = np.abs(np.diff(table.parse([first])[:, 0]))
    for i in (0, len(table) - 1):
        if steps[min(i, len(steps) - 1)] > _STRAY * steps[1:-1].max() and not vocabulary.FEATURE.fullmatch(
            vocabulary.words(table.title(first))
        ):
            proposal.found_rows(
                table, Finding([i], "lies far from the rest of the axis, and may be no point of the spectrum")
            )
    if len(table) < (stated := setting(table.about, vocabulary.NUMBER_OF_POINTS) or 0):
        raise InputError(f"{table.name} has {len(table):,} points, but says that it has {stated:,.0f}.")


def _find_what_describes_features(table: Table, proposal: Proposal) -> None:
    """Such as a retention time; and, where each run has several columns, all but those of one quantity."""
    columns = proposal.undecided(table)
    runs = {j: match["quantity"] for j in columns if (match := _OF_A_RUN.fullmatch(table.title(j)))}
    if runs:
        chosen = max(
            Counter(runs.values()),
            key=lambda quantity: ("area" in quantity.lower(), "height" in quantity.lower()),
        )
        is_known = proposal.kind is not None
        others = [j for j in runs if runs[j] != chosen]
        proposal.found_columns(
            table,
            Finding(
                others,
                "as other quantities" if is_known else f"holds another quantity than {chosen!r}",
                is_known,
            ),
        )
    about = [
        j
        for j in columns
        if j not in runs and (runs or vocabulary.ABOUT_A_FEATURE.fullmatch(vocabulary.words(table.title(j))))
    ]
    proposal.found_columns(table, Finding(about, "seems to describe the features, and to be no object"))


def find_the_value(table: Table, text: list[int], proposal: Proposal, needs_sources: bool) -> None:
    """Of a long table. A time or a place holds for whole objects, and the values are what is left."""
    points = len({*table.text(proposal.having("axis")[0])})
    numeric = [j for j in proposal.undecided(table) if j not in text]
    positions = [j for j in numeric if not any(count % points for count in Counter(table.text(j)).values())]
    positions = positions[: len(numeric) - (not proposal.having("measurement"))]
    labels.ask_for_sources(
        table,
        [
            j
            for j in text + positions
            if j in text or vocabulary.GROUP.fullmatch(vocabulary.words(table.title(j)))
        ],
        proposal,
        needs_sources,
    )
    proposal.found_columns(
        table, Finding(text + positions, "as they only tell the objects apart", True, "name")
    )
    labels.ask_for_alike_labels(
        next((table.labels(j).tolist() for j in proposal.having("source")), []), proposal
    )
    columns = proposal.having("measurement") + proposal.undecided(table)
    for finding in by_products.errors_among([*map(table.title, columns)], table.parse(columns)):
        proposal.found_columns(table, finding._replace(places=[columns[k] for k in finding.places]))
    others = (proposal.having("measurement") + proposal.undecided(table))[1:]
    proposal.found_columns(
        table, Finding(others, "is one of several columns of values, and a long table has one")
    )
