"""Where each object is a row: which columns are its features, and which rows are no objects."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from kbf_jax.io.names import SHORTEST_SPECTRUM, as_point, fold, listed
from kbf_jax.io.propose import by_products, identifiers, labels, summaries, vocabulary
from kbf_jax.io.propose.proposal import Finding, Proposal
from kbf_jax.io.propose.sequences import HEAD, as_numbers, in_order, is_monotone, runs_like_an_axis
from kbf_jax.io.table import Table
from kbf_jax.objects import Objects

_MOST_POSITIONS = 3  # columns beside the spectra of a series or a map: a time, or x, y and z
_SMOOTH = 0.9  # the correlation of neighbouring points along a curve


def find_features(table: Table, text: list[int], proposal: Proposal, needs_sources: bool) -> None:
    features = proposal.reading.features
    _find_positions(table, text, proposal)
    worded = [
        j
        for j in proposal.undecided(table)
        if table.header and as_point(table.header[j]) is None and j not in text
    ]
    proposal.assign([j for j in worded if features and fold(table.header[j]) in features], "measurement")
    ids = [j for j in worded if j not in proposal.columns and vocabulary.is_id(table.header[j])]
    labels.ask_for_sources(table, sorted(text + ids), proposal, needs_sources)
    labels.leave_out_text(table, text, proposal, "name")
    columns = sorted({*proposal.undecided(table), *proposal.having("measurement")} - {*text, *ids})
    if not columns:
        return
    for j in proposal.having("source", "name") + ids:
        for finding in summaries.named_summaries(table.text(j), table.parse(columns)):
            proposal.found_rows(table, finding, table.text(j) * (j in proposal.columns))
    table = proposal.kept(table)
    named = next((table.labels(j).tolist() for j in proposal.having("source")), [])
    labels.ask_for_alike_labels(named, proposal)
    sources = pd.factorize(np.array(named, object))[0] if named else np.zeros(len(table), int)
    for j in ids:
        proposal.found_columns(
            table, identifiers.named_id(j, table.header[j], table.parse([j])[:, 0], sources)
        )
    objects, names = Objects(table.parse(columns), sources), [*map(table.title, columns)]
    if not table.typed_columns:
        proposal.found_rows(table, summaries.unnamed_means(objects.values, named))
    findings = [*_beside_the_features(names, objects, len(text) > 1, proposal)] if worded else []
    if features is None and (
        worded or not table.header or not runs_like_an_axis(names) or as_point(names[0]) in (0, 1)
    ):
        findings += identifiers.numberings(names, objects)
    for finding in findings:
        proposal.found_columns(table, finding._replace(places=[columns[k] for k in finding.places]))
    if lone := by_products.may_be_errors([table.header[j] for j in worded if j not in proposal.columns]):
        proposal.note(f"read {listed(lone)} as measured. If one is an error, give --exclude.")
    if (
        table.about
        and table.width > 1
        and not (table.header or proposal.own or proposal.kind or proposal.reading.options.header == "no")
    ):
        proposal.mapping.questions["header_rows"] = (
            "no names for the columns were found in the text around the numbers, so they would be matched by "
            "position. If they have names, give header_rows, or names = [...]."
        )


def _beside_the_features(
    names: list[str], objects: Objects, has_text: bool, proposal: Proposal
) -> Iterator[Finding]:
    """A duration may be a vowel's. In an instrument's export, with its errors or its text, it is more likely a setting."""
    yield from (errors := [*by_products.errors_among(names, objects.values, objects.labels)])
    is_export = has_text or any(finding.is_certain for finding in errors)
    patterns = [vocabulary.ACQUISITION, *[vocabulary.MAY_BE_ACQUISITION] * is_export]
    for k, name in enumerate(names):
        if any(pattern.fullmatch(vocabulary.words(name)) for pattern in patterns):
            yield Finding([k], "is named like a setting of the instrument")
    if is_export:
        yield Finding(
            np.flatnonzero(np.isnan(objects.values).all(0)).tolist(), "holds no number", role="measurement"
        )
    yield _apart_from_a_curve(names, objects.values, proposal)


def _apart_from_a_curve(names: Sequence[str], values: np.ndarray, proposal: Proposal) -> Finding:
    """Columns such as Brix beside the points wl1 to wl120."""
    patterns = np.array([re.sub(r"\d+(\.\d+)?", "{axis}", name, count=1) for name in names])
    (pattern, count), *_ = Counter(patterns.tolist()).most_common(1)
    curves = np.nan_to_num(values[:HEAD, patterns == pattern])
    curves = curves - curves.mean(1, keepdims=True)
    is_smooth = (curves[:, 1:] * curves[:, :-1]).sum() > _SMOOTH * (curves**2).sum()
    if not (is_smooth and max(SHORTEST_SPECTRUM, len(names) / 2) <= count < len(names)) or re.match(
        "{|.*:", pattern
    ):
        return Finding([], "")
    if proposal.reading.features is None:
        proposal.settle("axis_pattern", pattern)
    text = f"stands beside a curve of {count:,} points. As a measurement it is weighed apart, in a block of its own"
    return Finding(np.flatnonzero(patterns != pattern).tolist(), text)


def _find_positions(table: Table, text: list[int], proposal: Proposal) -> None:
    """The times or places beside the spectra of a series or a map. They run in order, or lie on a raster."""
    columns = [j for j in proposal.undecided(table) if j not in text]
    names = [table.header[j] for j in columns[: HEAD + _MOST_POSITIONS]] if table.header else []
    before = [
        *takewhile(
            lambda name: vocabulary.POSITION.fullmatch(vocabulary.words(name)), names[:_MOST_POSITIONS]
        )
    ]
    if (axis := in_order(names[len(before) :])) is None:
        return
    if before[-1:] == ["0"] and abs(axis[0]) <= 2 * abs(axis[1] - axis[0]):
        before.pop()  # the axis's own first point, and no filler of a corner
    after = [
        j for j in columns[-_MOST_POSITIONS:] if re.fullmatch(r"(?i)(.*\W)?[xyz](\W.*)?", table.header[j])
    ]
    places = columns[: len(before)] + after * (len(after) > 1)  # Y alone is yttrium
    for j in places:
        values = as_numbers(table.text(j))
        if is_monotone(values) or (len(places) > 1 and len({*values}) < len(values)):
            proposal.found_columns(table, Finding([j], "as the time or place of each spectrum", True, "name"))
        elif table.header[j]:
            proposal.found_columns(table, Finding([j], "may be the time or place of each spectrum"))
