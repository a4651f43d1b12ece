"""A file's sheet, its encoding, its delimiter and its decimal mark."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from kbf_jax.errors import InputError
from kbf_jax.io.axes import in_order
from kbf_jax.io.cells import LESS_THAN, OTHER_MARK, is_numeral, proves
from kbf_jax.io.formats import text
from kbf_jax.io.names import fold, listed
from kbf_jax.io.options import DELIMITERS
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.table import Table

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1250", "cp1252")  # among more, a few accents are too often taken for another script
_MARKS = {".": "point", ",": "comma"}
_LOOK = 2000  # lines, and characters of each, in which to look for the delimiter
_SAMPLE = 60  # lines that show it
_MOST_CELLS = 5000  # in which to look for a decimal mark
_LEAST_NUMERIC = 100  # characters in lines of numbers, which are then more than a setting
_ONLY_NUMBERS = re.compile(r"\W*\d[\d.eE+-]*[,;|\s]+[-+.]?\d[\d.,;|\seE+-]*")
_SPACED_NUMBERS = re.compile(r"(\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?(\s++|$)){2,}")
_DECIMAL_COMMAS = re.compile(r"(\s*[-+]?\d+,\d+([eE][-+]?\d+)?,?(\s++|$))+")
_WHOLE_NUMBERS, _LEADING_ZERO = re.compile(r"[-\d]+(,[-\d]+){2,}"), re.compile(r",0\d")
_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?\s*$', re.IGNORECASE)


def choose_sheet(names: Sequence[str], with_numbers: Sequence[str], proposal: Proposal) -> str:
    """Of a workbook, or among arrays: the one that is stated, or named after the table's role, or has numbers."""
    mapping, earlier = proposal.mapping, [kind.sheet for kind in proposal.earlier]
    wanted = [name for name in names if fold(name) == fold(mapping.sheet or proposal.role)]
    if not (wanted or with_numbers) or (mapping.sheet and not wanted and len(names) > 1):
        raise InputError(f"{mapping.file} has no such table of numbers. Its --sheet may be {listed(names)}.")
    candidates = wanted or [name for name in with_numbers if name in earlier] or with_numbers
    mapping.sheet = candidates[0]
    if len(candidates) > 1:
        mapping.questions["sheet"] = f"{listed(candidates)} all hold numbers. Which is to be read (--sheet)?"
    if others := [name for name in names if name != candidates[0]]:
        proposal.note(f"read the sheet {candidates[0]!r}, and left out {listed(others)}.")
    return candidates[0]


def decoded(data: bytes, proposal: Proposal) -> str:
    """A file's text. A few accents cannot prove a code page, so the user is shown what they became."""
    import chardet

    name, data = proposal.mapping.file, data.removesuffix(b"\x1a")
    if proposal.mapping.encoding:
        return text.decode(name, data, proposal.mapping.encoding)
    pages = [kind.encoding for kind in proposal.earlier if kind.encoding not in (None, *_UNICODE)]
    among = [*_UNICODE, *filter(None, pages or _CODE_PAGES)]
    encoding = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings=among,
        no_match_encoding=among[-1],
    )["encoding"]
    if encoding is None:
        raise InputError(f"{name} is a binary file in no format that can be read. {text.EXPORT_IT}")
    content = text.decode(name, data, proposal.settle("encoding", encoding.replace("ascii", "utf-8")))
    if encoding not in _UNICODE and (word := re.search(r"[^\0-\x7f]\w{0,20}", content)):
        shown = re.split(r"\W", content[: word.start()][-20:])[-1] + word[0]
        proposal.note(
            f"its text was read as {encoding}, which gives {shown!r}. If that is wrong, give --encoding."
        )
    return content


def delimiter_of(lines: Sequence[str], proposal: Proposal) -> str:
    head, decimal = [line[:_LOOK] for line in lines[:_LOOK] if line.strip()], proposal.mapping.decimal
    found = hint[1] if (hint := _EXCEL_HINT.match(lines[0])) else _commonest(head)
    name = next(name for name, mark in DELIMITERS.items() if mark == found)
    if (
        found == ","
        and decimal is None
        and all(map(_WHOLE_NUMBERS.fullmatch, head))
        and any(map(_LEADING_ZERO.search, head))
    ):
        question = (
            "its commas may mark decimals as well as separate cells. If they do both, export it with tabs."
        )
        return proposal.settle("delimiter", name, question)
    rows = [line for line in head if _DECIMAL_COMMAS.fullmatch(line)]  # such as 1,518: one number, or two
    if found != "," or hint or decimal == "point" or 2 * len(rows) <= len(head):
        return proposal.settle("delimiter", name)
    above, starts = head[: head.index(rows[0])][-1:], [row.partition(",")[0] for row in rows]
    is_one_column, has_leading_zeros = len(rows[0].split()) == 1, any(map(_LEADING_ZERO.search, rows))
    has_header = any(
        line.count(",") >= rows[0].count(",") and re.match(r"[^#]*[^\W\d]", line) for line in above
    )
    if decimal is None and (has_header or (is_one_column and in_order(starts) is not None)):
        return proposal.settle("delimiter", name)
    if decimal == "comma" or has_leading_zeros or not is_one_column:
        return proposal.settle("delimiter", "comma-space")
    if not above and not len({*starts}) == 1 < len(rows):
        return proposal.settle("delimiter", name)
    proposal.find_kind(lambda _: [], 1) or proposal.find_kind(lambda _: [], 2)
    question = (
        f"the comma in {rows[0].strip()!r} may mark decimals or separate cells. Is it comma-space, or comma?"
    )
    return proposal.settle("delimiter", "comma-space", f"{question} (--decimal comma or --delimiter comma)")


def _commonest(head: list[str]) -> str:
    # Quoted text and the far end of a wide row only slow the search.
    head = [line for line in head if line[0] not in "#%"] or head
    head = [(re.sub(r'"[^"]*"', "q", line) if '"' in line else line)[:120] for line in head]
    # An instrument's settings may outnumber its rows of numbers, and have a delimiter of their own.
    numeric = [*islice(filter(_ONLY_NUMBERS.fullmatch, head), _SAMPLE)]
    sample = numeric if sum(map(len, numeric)) >= _LEAST_NUMERIC else head[:_SAMPLE]
    # Titles come first, so a delimiter is one that most of the later rows have.
    later = sample[len(sample) // 2 :]
    found = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in later) > len(later)]
    if "\t" in found:  # unlike the others, a tab is never part of a label or a number
        return "\t"
    if found == [","] and all(map(_SPACED_NUMBERS.fullmatch, later)):  # with decimal commas
        return " "
    if len(found) > 1:
        import clevercsv

        dialect = clevercsv.Sniffer().sniff("\n".join(sample), delimiters=found)
        return dialect.delimiter if dialect and dialect.delimiter else found[-1]
    spaced = all(
        re.search(r"\S +[-+]?\d*\.\d|\d +[-+]?\d|\S +\S+ +[-+]?\d+( |$)|\d +(non)?target", line)
        for line in later
    )
    return found[0] if found else " " if later and spaced else ","


def with_decimal_mark(table: Table, columns: Sequence[int], proposal: Proposal) -> Table:
    """The table, with the mark that is stated, or that the numbers in those columns prove."""
    mapping, wanted = proposal.mapping, set(columns)
    if mapping.delimiter == "comma" and next(table.containing(","), None) is None:
        return table  # no comma is left to be a mark, whatever is stated for the run's other files

    def numerals_with(mark: str) -> list[str]:
        cells = [cell for j, cell in islice(table.containing(mark), _MOST_CELLS) if j in wanted]
        return [*filter(is_numeral, (LESS_THAN.sub("", cell) for cell in cells))]

    usual = "," if mapping.delimiter in ("semicolon", "comma-space") else "."
    written = {mark: numerals_with(mark) for mark in _MARKS}
    unusual = written[OTHER_MARK[usual]]
    if proved := [mark for mark in _MARKS if any(proves(cell, mark) for cell in written[mark])]:
        proposal.settle("decimal", _MARKS[max(proved, key=lambda mark: len(written[mark]))])
    elif usual == "," and len(unusual) >= min(len(table) * len(wanted), _MOST_CELLS / 2):
        proposal.settle("decimal", "point")  # three decimals throughout
    elif unusual or written[usual]:
        if proposal.kind and proposal.kind.delimiter == mapping.delimiter:
            proposal.settle("decimal", proposal.kind.decimal)
        if mapping.decimal is None and unusual:
            question = f"the mark in {unusual[0]!r} may be of decimals or of thousands."
            mapping.questions["decimal"] = f"{question} Is the --decimal mark a point or a comma?"
        proposal.settle("decimal", _MARKS[usual])
    return replace(table, mark=",") if mapping.decimal == "comma" else table
