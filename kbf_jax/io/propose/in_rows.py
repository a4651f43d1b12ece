"""Where each object is a row: which columns are its features, and which rows are no objects."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

import numpy as np
import pandas as pd

from kbf_jax.io import axes
from kbf_jax.io.axes import HEAD, as_point
from kbf_jax.io.names import fold, listed
from kbf_jax.io.propose import by_products, identifiers, labels, summaries, vocabulary
from kbf_jax.io.propose.proposal import Finding, Proposal
from kbf_jax.objects import Objects

_MOST_POSITIONS = 3  # columns beside the spectra of a series or a map: a time, or x, y and z
_LEAP = 10  # times the largest other step along a curve
_COORDINATE = re.compile(r"(?i)(.*[\W_])?[xyz]([\W_].*)?")
_BY_POSITION = (
    "no names for its columns were found in the text around the numbers, so they would be matched by position. "
    "If they have names, give header_rows, or names = [...]."
)


def find_features(text: list[int], proposal: Proposal, needs_sources: bool) -> None:
    header, features = proposal.table.header, proposal.reading.features
    _find_positions(text, proposal)
    worded = [j for j in proposal.undecided if header and as_point(header[j]) is None and j not in text]
    proposal.assign([j for j in worded if features and fold(header[j]) in features], "measurement")
    ids = [j for j in worded if j not in proposal.columns and vocabulary.is_id(header[j])]
    labels.ask_for_sources(sorted(text + ids), proposal, needs_sources)
    labels.leave_out_text(text, proposal, "name")
    if not (columns := sorted({*proposal.measured} - {*text, *ids})):
        return
    for j in proposal.having("source", "name") + ids:
        found = summaries.named(names := proposal.table.text(j), proposal.table.parse(columns))
        proposal.decide_rows(found, names if j in proposal.columns else ())
    labels.ask_for_alike_labels(proposal.having("source"), proposal)
    objects = _objects(columns, proposal)
    for j in ids:
        proposal.decide(identifiers.named_id(header[j], proposal.table.parse([j])[:, 0], objects.labels), [j])
    if proposal.mapping.first_row:  # a frame's or an array's rows are all objects
        proposal.decide_rows(summaries.unnamed_means(objects))
    names = proposal.titles(columns)
    findings = [*_beside_the_features(names, objects, bool(text), proposal)] if worded else []
    axis = axes.as_points(names) if header else None
    if features is None and (axis is None or not axes.is_grid(axis)):
        findings += _beside_a_curve(names, objects.values, proposal)
        findings += identifiers.numberings(names, objects)
    for finding in findings:
        proposal.decide(finding, columns)
    if lone := by_products.may_be_errors(proposal.titles(j for j in worded if j not in proposal.columns)):
        proposal.note(f"read {listed(lone)} as measured. If one is an error, give --exclude.")
    is_answered = proposal.own or proposal.kind or proposal.reading.options.header == "no"
    words = max((len(re.findall(r"[^\W\d]\w*", line)) for line in proposal.table.about), default=0)
    may_be_names = 2 * words > len(columns) > 1
    if may_be_names and not (header or is_answered):
        proposal.mapping.questions["header_rows"] = _BY_POSITION


def _objects(columns: list[int], proposal: Proposal) -> Objects:
    """As they would be read so far."""
    table, named = proposal.table, proposal.having("source")
    sources = pd.factorize(np.array(table.text(named[0]), object))[0] if named else np.zeros(len(table), int)
    return Objects(table.parse(columns), sources)


def _beside_the_features(
    names: list[str], objects: Objects, has_text: bool, proposal: Proposal
) -> Iterator[Finding]:
    """A duration may be a vowel's. In an instrument's export, with its errors or text, it is likely a setting."""
    yield from (errors := [*by_products.errors_among(names, objects)])
    is_export = has_text or any(finding.is_certain for finding in errors)
    patterns = [vocabulary.ACQUISITION, *[vocabulary.MAY_BE_ACQUISITION] * is_export]
    for k, name in enumerate(names):
        if any(pattern.fullmatch(vocabulary.words(name)) for pattern in patterns):
            yield Finding([k], "is named like a setting of the instrument")
    if is_export:
        yield Finding(np.flatnonzero(np.isnan(objects.values).all(0)).tolist(), "holds no number")


def _beside_a_curve(names: list[str], values: np.ndarray, proposal: Proposal) -> Iterator[Finding]:
    """Columns such as Brix beside the points wl1 to wl120. They differ by their names, or by a leap in the values."""
    forms = np.array([re.sub(r"\d+(\.\d+)?", "{axis}", name, count=1) for name in names])
    form, count = Counter(forms.tolist()).most_common(1)[0]
    curves = values[:HEAD, forms == form]
    if (
        count < max(axes.SHORTEST_SPECTRUM, len(names) / 2)
        or ":" in form
        or not axes.is_curve(curves[:, 1:-1])
    ):
        return
    text = f"stands apart from a curve of about {count:,} points"
    if count < len(names) and form != "{axis}":
        proposal.settle("axis_pattern", form)
        yield Finding(
            np.flatnonzero(forms != form).tolist(), f"{text}. As a measurement it gets its own block"
        )
    elif count == len(names):
        steps = np.median(np.abs(np.diff(np.nan_to_num(curves))), axis=0)
        yield Finding([k % count for k in (0, -1) if steps[k] > _LEAP * steps[1:-1].max()], text)


def _find_positions(text: list[int], proposal: Proposal) -> None:
    """The times or places beside the spectra of a series or a map. They run in order, or lie on a raster."""
    table, columns = proposal.table, [j for j in proposal.undecided if j not in text]
    names = [table.header[j] for j in columns[: HEAD + _MOST_POSITIONS] if table.header]
    before = [*takewhile(vocabulary.is_position, names[:_MOST_POSITIONS])]
    if (axis := axes.in_order(names[len(before) :])) is None:
        return
    if before[-1:] == ["0"] and abs(axis[0]) <= 2 * abs(axis[1] - axis[0]):
        before.pop()  # the axis's own first point, and no filler of a corner
    after = [j for j in columns[-_MOST_POSITIONS:] if _COORDINATE.fullmatch(table.header[j])]
    places = columns[: len(before)] + after * (len(after) > 1)  # Y alone is yttrium
    for j in places:
        values = axes.numbers_among(table.text(j))
        if axes.is_monotone(values) or (len(places) > 1 and len({*values}) < len(values)):
            proposal.decide(Finding([j], "as the time or place of each spectrum", True, "name"))
        elif table.header[j]:
            proposal.decide(Finding([j], "may be the time or place of each spectrum"))
