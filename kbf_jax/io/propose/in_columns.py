"""Where the features or the points run down the table: which columns hold objects, and which rows are no features."""

import re

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.axes import HEAD, in_order, is_axis_name, runs_like_an_axis
from kbf_jax.io.propose import by_products, labels, summaries, vocabulary
from kbf_jax.io.propose.proposal import Finding, Proposal
from kbf_jax.io.propose.stated_units import quantities, setting, with_its_unit
from kbf_jax.objects import Objects

_STRAY = 10  # times the longest other step of an axis
_ALIKE = 2  # the largest of a source's spectra is at most so many times the smallest
_OF_A_RUN = re.compile(r"(?i).*\.(mz(?:x?ml|data)|raw|cdf|wiff|d)\b\W*(?P<quantity>.*)")


def find_objects(text: list[int], proposal: Proposal) -> None:
    axis = proposal.having("axis")[0]
    labels.leave_out_text(text, proposal, "ignore")
    name, down = proposal.table.title(axis), proposal.table.text(axis)
    if is_spectra := is_axis_name(name) or (
        in_order(down[1:]) is not None and not vocabulary.names_features(name)
    ):
        _find_axes(axis, proposal)
    else:
        _find_what_describes_features(proposal)
    if not (columns := proposal.measured):
        return
    table, titles = proposal.table, proposal.titles(columns)
    values, stated = table.parse(columns), quantities([with_its_unit(table, j) for j in columns])
    # Distinct names are those of chips or scans; only the corner cell can declare them to be sources.
    are_sources = (
        1 < len({*titles}) < len(titles) and not all(stated) and not by_products.may_be_errors(titles)
    )
    has_one_axis = len(proposal.having("axis")) == 1
    if are_sources or table.find("source") == [axis]:
        proposal.settle("source_pattern", "{source}")
    elif table.header:
        findings = [*by_products.errors_among(titles, Objects(values, np.zeros(len(values))))]
        findings += summaries.named(titles, values.T)
        if is_spectra:  # only those on one axis can be forms of one measurement
            findings += by_products.beside_the_sample(titles, stated if has_one_axis else [], [*values.T])
        for finding in sorted(findings, key=lambda finding: not finding.is_certain):
            proposal.decide(finding, columns)
    elif table.about and has_one_axis and proposal.reading.options.layout != "columns":
        sizes = np.abs(np.nan_to_num(values)).mean(0)
        unlike = np.flatnonzero(np.maximum(sizes, sizes[0]) > _ALIKE * np.minimum(sizes, sizes[0])).tolist()
        proposal.decide(
            Finding(unlike, "has no name, and differs in size as a background or an error would"), columns
        )
    if len(objects := proposal.titles(proposal.measured)) > 1:
        labels.ask_for_sources_in(objects, "source_pattern", proposal)
        together = (
            "" if proposal.mapping.source_pattern else " The columns of one file are objects of one source."
        )
        proposal.note(f"each column of measurements was read as an object.{together}")
    if not is_spectra:
        proposal.mapping.rows |= {
            name: "measurement" for name in proposal.reading.options.keep if name in down
        }
        proposal.decide_rows(by_products.errors_among(down, Objects(values.T, np.zeros(len(columns)))), down)


def _find_axes(first: int, proposal: Proposal) -> None:
    """Many exports give each spectrum an axis of its own. A row of settings may be all numbers too."""
    table = proposal.table
    counting = [j for j in range(first) if runs_like_an_axis(table.text(j))]
    proposal.decide(Finding(counting, "as the numbers of the points", is_certain=True))
    head, columns = [*zip(*map(table.row, range(len(table))[:HEAD]), strict=True)], proposal.undecided
    axes = [j for j in columns if head[j] == head[first] or is_axis_name(table.title(j))]
    if (
        len(columns) % 2
        and first < columns[0]
        and all(runs_like_an_axis(head[j]) != (k % 2 == 0) for k, j in enumerate(columns))
    ):
        axes = columns[1::2]
    beside = [j for j in axes if j - 1 in (first, *axes)]
    proposal.decide(Finding(beside, f"is a second axis, side by side with {table.title(first)!r}"))
    proposal.assign([j for j in axes if j not in beside], "axis")
    if len(table) < (stated := setting(table.about, vocabulary.NUMBER_OF_POINTS) or 0):
        raise InputError(f"{table.name} has {len(table):,} points, but says that it has {stated:,.0f}.")
    if len(steps := np.abs(np.diff(table.parse([first])[:, 0]))) >= HEAD / 2:
        strays = [i % len(table) for i in (0, -1) if steps[i] > _STRAY * steps[1:-1].max()]
        proposal.decide_rows(
            [Finding(strays, "lies far from the rest of the axis, and may be no point of it")]
        )


def _find_what_describes_features(proposal: Proposal) -> None:
    """Such as a retention time; and, where each run has several columns, all but those of one quantity."""
    names = dict(zip(proposal.undecided, proposal.titles(proposal.undecided), strict=True))
    runs = {j: match["quantity"] for j, name in names.items() if (match := _OF_A_RUN.fullmatch(name))}
    chosen = max(
        runs.values(), key=lambda name: ("area" in name.lower(), "height" in name.lower()), default=""
    )
    others = [j for j in runs if runs[j] != chosen]
    text = f"{'as they hold' if proposal.kind else 'holds'} another quantity than {chosen!r}"
    proposal.decide(Finding(others, text, is_certain=bool(proposal.kind)))
    about = [j for j in names if runs or vocabulary.ABOUT_A_FEATURE.fullmatch(vocabulary.words(names[j]))]
    proposal.decide(
        Finding([j for j in about if j not in runs], "seems to describe the features, and to be no object")
    )


def find_the_value(text: list[int], proposal: Proposal, needs_sources: bool) -> None:
    """Of a long table. A time or a place holds for whole objects, and the values are what is left."""
    table, numeric = proposal.table, [j for j in proposal.undecided if j not in text]
    points = len({*table.text(proposal.having("axis")[0])})
    places = [
        j
        for j in numeric
        if len({*table.text(j)}) <= len(table) / points + 1 or vocabulary.is_id(table.title(j))
    ]
    places = places[: len(numeric) - (not proposal.having("measurement"))]
    groups = [j for j in places if vocabulary.GROUP.fullmatch(vocabulary.words(table.title(j)))]
    labels.ask_for_sources(text + groups, proposal, needs_sources)
    labels.ask_for_alike_labels(proposal.having("source"), proposal)
    proposal.decide(Finding(text + places, "as they only tell the objects apart", True, "name"))
    columns = proposal.measured
    for finding in by_products.errors_among(
        proposal.titles(columns), Objects(table.parse(columns), np.zeros(len(table)))
    ):
        proposal.decide(finding, columns)
    others = (proposal.having("measurement") + proposal.undecided)[1:]
    proposal.decide(Finding(others, "is one of several columns of values, and a long table has one"))
