"""Columns of text, and the sources that they or their names hold."""

import re
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix

import numpy as np

from kbf_jax.io.cells import ANNOTATED, is_numeral, is_value, is_word
from kbf_jax.io.mapping import Role
from kbf_jax.io.names import ANY, fold, listed, parts_of
from kbf_jax.io.propose import summaries, vocabulary
from kbf_jax.io.propose.proposal import Finding, Proposal
from kbf_jax.io.table import Table

_SAMPLE = 200  # rows that show whether a column holds text
_REPLICATE = re.compile(r".+?([-_./ ]+[^\W\d_]*[-_ ]?)\d+")  # the joint is _rep in inkA_rep1


def by_their_names(table: Table, proposal: Proposal, *roles: Role) -> None:
    """A column that is named for a role has it."""
    for role in roles:
        if not proposal.having(role):
            proposal.assign([j for j in table.find(role) if j not in proposal.columns], role)


def text_columns(table: Table, proposal: Proposal) -> list[int]:
    """Those without a role that mostly hold words. Columns without a name or content are left out."""
    undecided, text = [j for j in proposal.undecided(table) if j not in table.typed_columns], []
    ends = [table.row(i) for i in (0, len(table) // 2, len(table) - 1)] if undecided else []
    undecided = [j for j in undecided if not all(is_numeral(row[j]) for row in ends)]
    sample = [table.row(i) for i in range(len(table))[:: len(table) // _SAMPLE + 1]] if undecided else []
    for j in undecided:
        cells = Counter(row[j] for row in sample)
        words = sum(count for cell, count in cells.items() if is_word(cell) and not ANNOTATED.fullmatch(cell))
        if 2 * words > len(sample) - cells[""]:
            text.append(j)
        elif [*cells] == [""] and not (table.header and table.header[j]) and not any(table.text(j)):
            proposal.assign([j], "ignore")
    return text


def leave_out_text(table: Table, text: Sequence[int], proposal: Proposal, role: Role) -> None:
    """No number is lost with a column of words. One that should be a feature is left for the reader to refuse."""
    for j in (j for j in text if fold(table.title(j)) not in (proposal.reading.features or ())):
        is_mixed = any(map(is_numeral, {*table.text(j)})) and not vocabulary.is_corner(table.title(j))
        finding = (
            Finding([j], "holds numbers among words") if is_mixed else Finding([j], "as text", True, role)
        )
        proposal.found_columns(table, finding)


def find_rows_without_numbers(table: Table, numeric: list[int], proposal: Proposal) -> None:
    if numeric and not table.typed_columns:
        gaps = np.flatnonzero(np.isnan(table.parse(numeric)).all(1)).tolist()
        headers = [i for i in gaps if table.row(i) == [*table.header]]
        proposal.found_rows(table, Finding(headers, "as the header again", is_certain=True))
        titles = [i for i in gaps if table.extent(i) == 1 < table.width and not is_value(table.line(i))]
        proposal.found_rows(table, Finding(titles, "has no measurement at all, and may be a title"))


def ask_for_sources(table: Table, candidates: list[int], proposal: Proposal, are_needed: bool) -> None:
    """Of a table without a source column, in which columns of text or of ids may name the sources."""
    if proposal.having("source") or proposal.mapping.source_pattern is not None:
        return
    # A kind of file that has a source column has not said that the objects of this one are one set.
    if proposal.kind and any(column.role == "source" for column in proposal.kind.columns.values()):
        candidates = sorted(
            {*candidates, *proposal.kind.listed_in(table)}.intersection(
                [*candidates, *proposal.having("name")]
            )
        )
    names = {j: [name for name in table.text(j) if not summaries.is_named_like_one(name)] for j in candidates}
    varied = [j for j in candidates if len({*names[j]}) > 1]
    repeated = [j for j in varied if len({*names[j]}) < len(names[j])]
    named = [j for j in varied if vocabulary.GROUP.fullmatch(vocabulary.words(table.title(j)))]
    likeliest = [j for j in named if j in repeated]
    for j in varied * (not likeliest):
        if ask_for_sources_in(names[j], "source_pattern", proposal):
            return proposal.assign([j], "source")
    for j in [*likeliest, *repeated, *named, *candidates * are_needed][:1]:
        proposal.columns.pop(j, None)
        text = "may name the sources, as there is no 'source' column"
        proposal.found_columns(table, Finding([j], text, role="source"))


def ask_for_sources_in(names: Sequence[str], key: str, proposal: Proposal) -> bool:
    """Names such as inkA_rep1 and inkB_rep1 may hold their sources. `key` is the field for their pattern."""
    ending = re.sub(r"^[^\W_]*", "", commonprefix([name[::-1] for name in names])[::-1])  # noqa: RUF071
    if not (first := _REPLICATE.fullmatch(names[0].removesuffix(ending))):
        return False
    pattern = f"{{source}}{first[1]}{ANY}{ending}"
    sources = [*dict.fromkeys((parts_of(name, pattern) or {}).get("source", "") for name in names)]
    if is_likely := all(sources) and 1 < len(sources) < len({*names}):
        question = f"names such as {listed(names, 2)} may hold their sources, here {listed(sources)}."
        proposal.settle(key, pattern, f'{question} If they do not, set {key} = "".')
    return is_likely


def ask_for_alike_labels(labels: Sequence[str], proposal: Proposal) -> None:
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if (other := spellings.setdefault(fold(label), label)) != label:
            question = (
                f"the labels {other!r} and {label!r} differ only in case or in spaces. Are they one source?"
            )
            return proposal.settle("merge_labels", True, question)
