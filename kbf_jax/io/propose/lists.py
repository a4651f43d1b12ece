"""The mapping of a list of comparisons: its truth, its sources and its scores."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from kbf_jax.io.cells import as_text, is_numeral, is_word
from kbf_jax.io.mapping import Column
from kbf_jax.io.names import ANY, fold, listed
from kbf_jax.io.propose import identifiers, labels, vocabulary
from kbf_jax.io.propose.dialect import with_decimal_mark
from kbf_jax.io.propose.proposal import Finding, Proposal
from kbf_jax.io.table import Table
from kbf_jax.io.truth import answer_of, answers_in, sources_in
from kbf_jax.objects import Objects

_TRUTH = re.compile(
    r"(is )?(same( ?source| \w+)?|match(ed)?|mated?|target|genuine|label|(ground ?)?truth|key|class|y)"
)
_SIDE = re.compile(
    r"\d+|\b(a|b|i|j|x|y|left|right|first|second|known|questioned|k|q|ref\w*|probe|enrol\w*|test)\b"
)
_SOURCES_IN_NAMES = (None, *(f"{{source}}{(joint + ANY) * depth}" for depth in (1, 2) for joint in "-_/. "))
_HEAD = 2000  # rows on which a pair of columns is tried first
_LEAST_RECURRING, _NEIGHBOURS, _FAR_MORE = (
    5,
    3,
    5,
)  # a code's count, against those of so many scores on each side


def with_names(table: Table, proposal: Proposal) -> Table:
    """A list without a header, such as Kaldi's trials, takes its names from what its columns hold."""
    if table.header:
        return table
    row = table.row(0)[: table.extent(0)]
    truth = [j for j, cell in enumerate(row) if answer_of(cell) is not None and len({*table.text(j)}) <= 2]
    scores = [j for j, cell in enumerate(row) if not is_word(cell) and j not in truth]
    scores = [j for j in scores if not all(map(str.isdigit, table.text(j)))] or scores[-1:]
    sides = [j for j in range(len(row)) if j not in truth + scores]
    names = dict(zip(sides, ("enrolment", "test"), strict=False)) | dict.fromkeys(truth[:1], "same")
    names |= {j: "score" + f" {k}" * (k > 1) for k, j in enumerate(scores, 1)}
    is_plain = len(scores) == 1 and len(names) == len(row)
    question = "" if is_plain else "it has no header. Are these the names of its columns?"
    header = proposal.settle("names", tuple(names.get(j, "") for j in range(len(row))), question)
    return replace(table, header=[*header, *[""] * (table.width - len(header))])


def find_roles(table: Table, proposal: Proposal, only: list[int]) -> Table:
    """Of a list whose truth is known. `only` is the column of another system's ratios, if those are judged."""
    proposal.take_stated_roles(table)
    proposal.assign(proposal.having("measurement") + only, "score")
    labels.by_their_names(table, proposal, "same", "first", "second")
    text = labels.text_columns(table, proposal)
    table = with_decimal_mark(
        table, [j for j in proposal.undecided(table) + proposal.having("score") if j not in text], proposal
    )
    if not proposal.having("same"):
        _find_truth(table, proposal)
    same = next((answers_in(table, j, proposal.columns[j].same_value) for j in proposal.having("same")), None)
    if not proposal.having("first", "second"):
        _find_sources(table, same, proposal)
    if len(sides := proposal.having("first", "second")) == 2:
        labels.ask_for_alike_labels([*table.labels(sides[0]), *table.labels(sides[1])], proposal)
        sources = sources_in(table, sides, proposal.mapping)
        same = sources[0] == sources[1] if same is None else same
    proposal.assign(proposal.undecided(table) * bool(only), "ignore")
    labels.leave_out_text(table, [j for j in text if j not in proposal.columns], proposal, "ignore")
    table.parse(columns := proposal.undecided(table))
    for j in columns if same is not None else ():
        for finding in _no_score(table, j, np.asarray(same), proposal):
            proposal.found_columns(table, finding)
        if j not in proposal.columns:
            _ask_for_a_code(table, j, proposal)
    proposal.assign(proposal.undecided(table), "score")
    proposal.finish(table)
    return proposal.kept(table)


def _two_valued(table: Table, columns: list[int]) -> dict[int, list[str]]:
    few = [
        j for j in columns if len({fold(table.row(i)[j]) for i in range(len(table))[: _NEIGHBOURS**2]}) <= 2
    ]
    return {j: cells for j in few if len(cells := sorted({*map(fold, {*table.text(j)})})) == 2}


def _find_truth(table: Table, proposal: Proposal) -> None:
    """It is certain where its name or its words say so, or where it agrees with the named sources."""
    found = _two_valued(table, proposal.undecided(table))
    usual = [j for j, cells in found.items() if {*map(answer_of, cells)} == {True, False}]
    named = [j for j in usual if _TRUTH.fullmatch(vocabulary.words(table.title(j))) or "target" in found[j]]
    if len(sides := proposal.having("first", "second")) == 2:
        sources = sources_in(table, sides, replace(proposal.mapping, merge_labels=True))
        agreeing = [j for j in usual if (answers_in(table, j, None) == (sources[0] == sources[1])).all()]
        return proposal.assign((agreeing or named)[:1], "same")
    if len(named) == 1 == len(usual):
        return proposal.assign(named, "same")
    for j in [*named, *usual, *found][:1]:
        rarer = min(found[j], key=[*map(fold, table.text(j))].count)
        value = next(filter(answer_of, found[j]), rarer) if j in usual else rarer
        proposal.columns[j] = Column(same_value=value)
        question = f"column {table.title(j)!r} has the two values {listed(found[j])}. Is it the truth, with {value!r} for one source?"
        proposal.assign([j], "same", question=question)


def _find_sources(table: Table, same: np.ndarray | None, proposal: Proposal) -> None:
    """Two columns that are equal just where the pair has one source. The sources may be parts of names, as in spk0-utt1."""
    head = table.take(range(len(table))[:_HEAD])
    columns = [
        j
        for j in proposal.undecided(table)
        if all(cell and (cell.isdigit() or not is_numeral(cell)) for cell in head.text(j))
    ]
    patterns = (
        [proposal.mapping.source_pattern]
        if proposal.mapping.source_pattern is not None
        else _SOURCES_IN_NAMES
    )
    for pattern, sides in product(patterns, combinations(columns, 2)):
        mapping = replace(proposal.mapping, source_pattern=pattern, merge_labels=True)
        if same is None:
            is_found = (
                pattern is None
                and _are_twins(table, *sides)
                and np.equal(*sources_in(table, sides, mapping)).any()
            )
        else:
            is_found = all(
                (np.equal(*sources_in(rows, sides, mapping)) == same[: len(rows)]).all()
                for rows in (head, table)
            )
        if is_found:
            proposal.settle("source_pattern", pattern)
            names = listed([*map(table.title, sides)])
            question = f"do the columns {names} name the two sources of each pair, and not its objects?" * (
                same is None
            )
            proposal.assign(sides[:1], "first", question=question)
            proposal.assign(sides[1:], "second", question=question)
            return proposal.note(f"the columns {names} name the sources of each pair.")


def _are_twins(table: Table, *columns: int) -> bool:
    """Such as barrel1 and barrel2, or known_id and questioned_id."""
    return (
        len(
            {
                _SIDE.sub("", vocabulary.words(re.sub(r"(?<=[a-z])[AB]$", "", table.title(j)))).strip()
                for j in columns
            }
        )
        == 1
    )


def _no_score(table: Table, j: int, same: np.ndarray, proposal: Proposal) -> Iterator[Finding]:
    """A list is often sorted by its answers, so even a row's number would be a perfect score."""
    values, name = table.parse([j])[:, 0], table.title(j)
    kinds = [np.unique(values[rows]) for rows in (same, ~same)]
    if len(kinds[0]) == 1 == len(kinds[1]) and len(np.union1d(*kinds)) == 2:
        yield Finding([j], "as it gives the truth away", is_certain=True)
    elif len(np.union1d(*kinds)) == 2:
        yield Finding([j], "has only two values, as the truth or a decision has")
    elif min(map(len, kinds)) == 1 < min(same.sum(), (~same).sum()) and len(np.union1d(*kinds)) == sum(
        map(len, kinds)
    ):
        yield Finding(
            [j], "may give the truth away: one kind of pair has one value, which the other never has"
        )
    if (values % 1 > 0).any():
        return
    if vocabulary.is_id(name):
        yield identifiers.named_id(j, name, values, np.zeros(len(values)))._replace(role="ignore")
    yield from (
        each._replace(places=[j])
        for each in identifiers.numberings([name], Objects(values[:, None], np.arange(len(values))))
    )
    if twins := [
        k for k in range(table.width) if k != j and _are_twins(table, j, k) and "score" not in fold(name)
    ]:
        yield Finding(
            [j], f"holds whole numbers under a name like {table.title(twins[0])!r}, so it may number objects"
        )
    for side in proposal.having("first", "second"):
        if (
            pd.Series(values).groupby(table.text(side)).nunique().max() == 1
            and len({*table.text(side)}) < len(values) / 2
        ):
            yield Finding(
                [j], f"is the same for each source in {table.title(side)!r}, so it may describe that source"
            )


def _ask_for_a_code(table: Table, j: int, proposal: Proposal) -> None:
    """A matcher may write one exact score, such as 0 or -1, wherever it fails."""
    values = table.parse([j])[:, 0]
    scores, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    around = np.lib.stride_tricks.sliding_window_view(
        np.pad(np.append(counts, 0), _NEIGHBOURS), 2 * _NEIGHBOURS + 1
    )[:-1]
    usual = np.sort(around)[:, -3]  # a second code may lie beside it
    if (
        is_code := (counts >= _LEAST_RECURRING)
        & (counts > _FAR_MORE * (usual + 1))
        & (len(scores) > _NEIGHBOURS)
    ).any():
        proposal.columns[j] = Column(missing=tuple(scores[is_code].tolist()))
        proposal.assign(
            [j],
            "score",
            question=(
                f"in column {table.title(j)!r} the score {as_text(scores[is_code][0])} stands {counts[is_code][0]:,} times, "
                "far more often than its neighbours. Is it a code for a failure? If it is a true score, set missing = []."
            ),
        )
