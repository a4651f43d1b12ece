"""The mapping of a list of comparisons: its truth, its sources and its scores."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from kbf_jax.io.cells import as_text, is_numeral, is_word
from kbf_jax.io.mapping import Column
from kbf_jax.io.names import ANY, fold, listed
from kbf_jax.io.propose import identifiers, labels, vocabulary
from kbf_jax.io.propose.dialect import with_decimal_mark
from kbf_jax.io.propose.proposal import Finding, Proposal
from kbf_jax.io.table import Table
from kbf_jax.io.truth import answer_of, answers_in, is_the_truth, sources_in
from kbf_jax.objects import Objects

_SIDE = re.compile(
    r"\d+|[abxy]$|\b([ijkq]|left|right|first|second|known|questioned|ref\w*|probe|enrol\w*|test)\b"
)
_SOURCES_IN_NAMES = (None, *(f"{{source}}{(joint + ANY) * depth}" for depth in (1, 2) for joint in "-_/. "))
_SHARED = 0.8  # of their values, by two columns that number the same things
_HEAD = 2000  # rows on which a column or a pair of them is tried first
_NEIGHBOURS, _FAR_MORE = 3, 5  # a code stands so many times as often as the scores on each side of it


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
    question = (
        "" if len(scores) == 1 and len(names) == len(row) else "it has no header. Are these its columns?"
    )
    header = proposal.settle("names", tuple(names.get(j, "") for j in range(len(row))), question)
    return replace(table, header=[*header, *[""] * (table.width - len(header))])


def find_roles(table: Table, proposal: Proposal, only: list[int]) -> None:
    """Of a list whose truth is known. `only` is the column of another system's ratios, if those are judged."""
    proposal.take_stated_roles(table)
    for key in ("source_pattern", "merge_labels"):
        proposal.settle(key, getattr(proposal.kind, key, None))
    proposal.assign(proposal.having("measurement") + only, "score")
    labels.by_their_names(proposal, "same", "first", "second")
    text = labels.text_columns(proposal)
    numeric = [j for j in proposal.undecided + proposal.having("score") if j not in text]
    proposal.table = with_decimal_mark(table, numeric, proposal)
    labels.find_rows_without_numbers(numeric, proposal)
    if not proposal.having("same"):
        _find_truth(proposal)
    same = next((answers_in(proposal.table, j, proposal.columns[j]) for j in proposal.having("same")), None)
    if not proposal.having("first", "second"):
        _find_sources(same, proposal)
    labels.ask_for_alike_labels(sides := proposal.having("first", "second"), proposal)
    if same is None and len(sides) == 2:
        same = np.equal(*sources_in(proposal.table, sides, proposal.mapping))
    proposal.assign(proposal.undecided * bool(only), "ignore")
    labels.leave_out_text(text, proposal, "ignore")
    for j in proposal.undecided if same is not None else ():
        for finding in _as_no_score(proposal.table, j, np.asarray(same)):
            proposal.decide(finding, [j])
        if j not in proposal.columns:
            _ask_for_a_code(j, proposal)
    proposal.assign(proposal.undecided, "score")
    proposal.finish()


def _find_truth(proposal: Proposal) -> None:
    """It is certain where its name or its words say so, or where it agrees with the named sources."""
    table, head = proposal.table, proposal.table.take(range(len(proposal.table))[:_HEAD])
    few = [j for j in proposal.undecided if len({*map(fold, {*head.text(j)})}) <= 2]
    found = {j: cells for j in few if len(cells := sorted({*map(fold, {*table.text(j)})})) == 2}
    usual = [j for j, cells in found.items() if {*map(answer_of, cells)} == {True, False}]
    named = [
        j
        for j in usual
        if vocabulary.TRUTH.fullmatch(vocabulary.words(table.title(j))) or "target" in found[j]
    ]
    if len(sides := proposal.having("first", "second")) == 2:
        same = np.equal(*sources_in(table, sides, replace(proposal.mapping, merge_labels=True)))
        agreeing = [j for j in usual if (answers_in(table, j, Column()) == same).all()]
        proposal.assign((agreeing or named)[:1], "same")
    elif len(named) == 1 == len(usual):
        proposal.assign(named, "same")
    elif found:
        j = [*named, *usual, *found][0]
        rarer = min(found[j], key=[*map(fold, table.text(j))].count)
        value = next(filter(answer_of, found[j])) if j in named else rarer
        proposal.columns[j] = Column(same_value=value)
        question = (
            f"is column {table.title(j)!r} the truth, with {value!r} of {listed(found[j])} for one source?"
        )
        proposal.assign([j], "same", question, is_certain=False)


def _find_sources(same: np.ndarray | None, proposal: Proposal) -> None:
    """Two columns that are equal just where the pair has one source. It may be part of a name, as in spk0-utt1."""
    table, head = proposal.table, proposal.table.take(range(len(proposal.table))[:_HEAD])
    columns = [
        j for j in proposal.undecided if all(c.isdigit() or (c and not is_numeral(c)) for c in head.text(j))
    ]
    stated = proposal.mapping.source_pattern
    for pattern, sides in product(
        _SOURCES_IN_NAMES if stated is None else [stated], combinations(columns, 2)
    ):
        mapping = replace(proposal.mapping, source_pattern=pattern, merge_labels=True)
        equal = (np.equal(*sources_in(rows, sides, mapping)) for rows in (head, table))
        if same is None:
            is_found = _are_twins(*proposal.titles(sides)) and any(each.any() for each in equal)
        else:
            is_found = all((each == same[: len(each)]).all() for each in equal)
        if is_found:
            proposal.settle("source_pattern", pattern)
            text = f"the columns {listed(proposal.titles(sides))} name the two sources of each pair"
            proposal.assign(
                sides[:1], "first", f"do {text}, and not its objects?", is_certain=same is not None
            )
            proposal.assign(sides[1:], "second")
            proposal.note(f"{text}.")
            return


def _are_twins(*names: str) -> bool:
    """Such as barrel1 and barrel2, or known_id and questioned_id."""
    return len({_SIDE.sub("", vocabulary.words(name)).strip() for name in names}) == 1


def _as_no_score(table: Table, j: int, same: np.ndarray) -> Iterator[Finding]:
    """A list is often sorted by its answers, so even a row's number would be a perfect score."""
    values, name = table.parse([j])[:, 0], table.title(j)
    of_each_kind, distinct = [len(np.unique(values[rows])) for rows in (same, ~same)], len(np.unique(values))
    if np.isnan(values).all():
        yield Finding([0], "as it is empty", is_certain=True)
    elif is_the_truth(values, same):
        yield Finding([0], "as it gives the truth away", is_certain=True)
    elif distinct == 2 < len(values):
        yield Finding([0], "has only two values, as the truth or a decision has")
    elif min(of_each_kind) == 1 < min(same.sum(), (~same).sum()) and distinct == sum(of_each_kind):
        yield Finding(
            [0], "may give the truth away: one kind of pair has one value, which the other never has"
        )
    if not identifiers.has_fractions(values):
        if vocabulary.is_id(name):
            yield identifiers.named_id(name, values, np.zeros(len(values)))._replace(role="ignore")
        yield from identifiers.numberings([name], Objects(values[:, None], np.arange(len(values))))
        others = [k for k in range(table.width) if k != j and is_numeral(table.row(0)[k])]
        has_a_twin = any(_are_twins(name, table.title(k)) or _share_values(table, j, k) for k in others)
        is_sorted = len(values) > _NEIGHBOURS * distinct and (np.diff(values) >= 0).all()
        if (
            has_a_twin or is_sorted or vocabulary.COMPARED.fullmatch(vocabulary.words(name))
        ) and "score" not in fold(name):
            yield Finding([0], "holds whole numbers that may be those of the sources or the objects")


def _share_values(table: Table, *columns: int) -> bool:
    one, other = ({*table.text(j)} for j in columns)
    return len(one & other) >= max(_SHARED * len(one | other), _FAR_MORE)


def _ask_for_a_code(j: int, proposal: Proposal) -> None:
    """A matcher may write one exact score, such as 0 or -1, wherever it fails."""
    values = proposal.table.parse([j])[:, 0]
    scores, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(scores) <= _NEIGHBOURS:
        return
    around = np.lib.stride_tricks.sliding_window_view(np.pad(counts, _NEIGHBOURS), 2 * _NEIGHBOURS + 1)
    is_code = counts >= _FAR_MORE * np.sort(around)[:, -3].clip(min=1)  # a second code may lie beside it
    if not identifiers.has_fractions(scores):  # whole scores all recur, so a code must stand apart from them
        is_code[1:-1], is_code[0] = (
            False,
            is_code[0] and (scores[0] < 0 or scores[1] - scores[0] > _NEIGHBOURS),
        )
    if is_code.any():
        proposal.columns[j] = Column(missing=tuple(scores[is_code].tolist()))
        question = (
            f"in column {proposal.table.title(j)!r}, {as_text(scores[is_code][0])} stands "
            f"{counts[is_code][0]:,} times, far more often than its neighbours. Is it a code for a failure? "
            "If it is a true score, set missing = []."
        )
        proposal.assign([j], "score", question, is_certain=False)
