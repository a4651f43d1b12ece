"""Columns of text, and the sources that they or their names hold."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from unicodedata import normalize

import numpy as np

from kbf_jax.io.cells import ANNOTATED, is_numeral, is_value, is_word
from kbf_jax.io.mapping import Role
from kbf_jax.io.names import ANY, fold, listed, parts_of
from kbf_jax.io.propose import vocabulary
from kbf_jax.io.propose.proposal import Finding, Proposal

_SAMPLE = 200  # rows that show whether a column holds text
_REPLICATE = re.compile(r".+?([-_./ ]+[^\W\d_]*[-_ ]?)\d+")  # the joint is _rep in inkA_rep1


def by_their_names(proposal: Proposal, *roles: Role) -> None:
    """A column that is named for a role has it."""
    for role in roles:
        if not proposal.having(role):
            proposal.assign([j for j in proposal.table.find(role) if j not in proposal.columns], role)


def text_columns(proposal: Proposal) -> list[int]:
    """Those without a role that mostly hold words. Columns without a name or content are left out."""
    table, text = proposal.table, []
    undecided = [j for j in proposal.undecided if j not in table.typed_columns]
    ends = [table.row(i) for i in (0, len(table) // 2, len(table) - 1) if undecided]
    undecided = [j for j in undecided if not all(is_numeral(row[j]) for row in ends)]
    sample = [table.row(i) for i in range(len(table))[:: len(table) // _SAMPLE + 1] if undecided]
    for j in undecided:
        cells = Counter(row[j] for row in sample)
        words = sum(count for cell, count in cells.items() if is_word(cell) and not ANNOTATED.fullmatch(cell))
        if 2 * words > len(sample) - cells[""]:
            text.append(j)
        elif [*cells] == [""] and not (table.header and table.header[j]) and not any(table.text(j)):
            proposal.assign([j], "ignore")
    return text


def leave_out_text(text: Sequence[int], proposal: Proposal, role: Role) -> None:
    """No number is lost with a column of words. One that should be a feature is left for the reader to refuse."""
    for j, name in zip(text, proposal.titles(text), strict=True):
        if any(map(is_numeral, {*proposal.table.text(j)})) and not vocabulary.is_corner(name):
            proposal.decide(Finding([j], "holds numbers among words"))
        elif fold(name) not in (proposal.reading.features or ()):
            proposal.decide(Finding([j], "as text", True, role))


def find_rows_without_numbers(numeric: list[int], proposal: Proposal) -> None:
    proposal.decide_rows([])  # without those that the mapping ignores
    table = proposal.table
    gaps = np.flatnonzero(np.isnan(table.parse(numeric)).all(1)).tolist() if numeric else []
    headers = [i for i in gaps if table.row(i) == [*table.header]]
    titles = [i for i in gaps if table.extent(i) == 1 < table.width and not is_value(table.line(i))]
    proposal.decide_rows(
        [
            Finding(headers, "as the header again", True),
            Finding(titles, "has no measurement at all. If it begins another table, set last_row"),
        ]
    )


def ask_for_sources(candidates: list[int], proposal: Proposal, are_needed: bool) -> None:
    """Of a table without a source column, in which columns of text or of ids may name the sources."""
    table, kind = proposal.table, proposal.kind
    if proposal.having("source") or (proposal.mapping.source_pattern and proposal.having("name")):
        return
    # A kind of file that has a source column has not said that the objects of this one are one set.
    if kind and any(column.role == "source" for column in kind.columns.values()):
        candidates = sorted(
            {*candidates, *proposal.having("name")}
            - table.find_all([proposal.reading.options.average_by or ""])
        )
    names = {
        j: [name for name in table.text(j) if not vocabulary.STATISTIC.fullmatch(name)] for j in candidates
    }
    varied = [j for j in candidates if len({*names[j]}) > 1]
    repeated = [j for j in varied if len({*names[j]}) < len(names[j])]
    named = [j for j in varied if vocabulary.GROUP.fullmatch(vocabulary.words(table.title(j)))]
    likeliest = [j for j in named if j in repeated]
    for j in varied * (not likeliest):
        if ask_for_sources_in(names[j], "source_pattern", proposal):
            proposal.assign([k for k in candidates if k < j], "ignore", "as ids")
            proposal.assign([j], "name")
            return
    for j in [*likeliest, *repeated, *named, *candidates * are_needed][:1]:
        proposal.columns.pop(j, None)
        proposal.decide(Finding([j], "may name the sources, as there is no 'source' column", role="source"))


def pattern_of_sources(names: Sequence[str]) -> str | None:
    """That by which names such as inkA_rep1 and inkB_rep1 fall into several sources, with replicates."""
    shared = takewhile(lambda letters: len({*letters}) == 1, zip(*map(reversed, names), strict=False))
    ending = re.sub(r"^[^\W_]*", "", "".join(letters[0] for letters in shared)[::-1])
    if not (first := names and _REPLICATE.fullmatch(names[0].removesuffix(ending))):
        return None
    pattern = f"{{source}}{first[1]}{ANY}{ending}"
    sources = {(parts_of(name, pattern) or {}).get("source") for name in names}
    return pattern if all(sources) and 1 < len(sources) < len({*names}) else None


def ask_for_sources_in(names: Sequence[str], key: str, proposal: Proposal) -> bool:
    """`key` is the field for their pattern. Returns whether it was asked for."""
    if pattern := getattr(proposal.mapping, key) is None and pattern_of_sources(names):
        question = f"names such as {listed(names, 2)} may hold their sources, as {pattern!r}."
        proposal.settle(key, pattern, f'{question} If they do not, set {key} = "".')
    return bool(pattern)


def ask_for_alike_labels(columns: Sequence[int], proposal: Proposal) -> None:
    spellings: dict[str, str] = {}
    for label in (label for j in columns for label in dict.fromkeys(proposal.table.text(j))):
        other = spellings.setdefault(fold(label), label)
        if other != label and normalize("NFC", other) != normalize("NFC", label):
            question = (
                f"the labels {other!r} and {label!r} differ only in case or in spaces. Are they one source?"
            )
            proposal.settle("merge_labels", True, question)
