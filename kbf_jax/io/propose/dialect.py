"""A file's encoding, its delimiter and its decimal mark."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from kbf_jax.errors import InputError
from kbf_jax.io import text
from kbf_jax.io.cells import LESS_THAN, OTHER_MARK, is_numeral, proves
from kbf_jax.io.options import DELIMITERS
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.propose.sequences import in_order
from kbf_jax.io.table import Table

T = TypeVar("T", bound=Table)

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp932", "gb18030", "cp949")  # in which Excel saves CSV
_MARKS = {".": "point", ",": "comma"}
_LOOK = 2000  # lines, and characters of each, in which to look for the delimiter
_MOST_CELLS = 5000  # in which to look for a decimal mark
_LEAST_NUMERIC = 100  # characters in lines of numbers, which are then more than a setting
_ONLY_NUMBERS = re.compile(r"\W*\d[\d.eE+-]*[,;|\s]+[-+.]?\d[\d.,;|\seE+-]*")
_SPACED_NUMBERS = re.compile(r"(\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?(\s++|$)){2,}")
_WHOLE_NUMBERS = re.compile(r"\s*[-+]?\d+,\d[\d,\seE+-]*")
_DECIMAL_COMMAS = re.compile(r"(\s*[-+]?\d+,\d+([eE][-+]?\d+)?,?(\s++|$))+")
_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?\s*$', re.IGNORECASE)


def decoded(data: bytes, proposal: Proposal) -> str:
    """A file's text. A few accents cannot prove a code page, so the user is shown what they became."""
    import chardet

    name, data = proposal.mapping.file, data.removesuffix(b"\x1a")
    if not data:
        raise InputError(f"{name} is empty.")
    if stated := proposal.mapping.encoding:
        return text.decode(name, data, stated)
    chosen = [kind.encoding for kind in proposal.reading.kinds if kind.encoding not in (None, *_UNICODE)]
    among = [*_UNICODE, *filter(None, chosen or _CODE_PAGES)]
    encoding = chardet.detect(
        data, max_bytes=len(data), compat_names=False, include_encodings=among, no_match_encoding=among[-1]
    )["encoding"]
    if encoding is None:
        raise InputError(
            f"{name} is a binary file, in no format that can be read. If an instrument wrote it, export the "
            "measurements from its software as text, such as CSV."
        )
    content = text.decode(
        name, data, proposal.settle("encoding", "utf-8" if encoding == "ascii" else encoding)
    )
    if encoding not in _UNICODE and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", content[: _LOOK**2])):
        proposal.note(
            f"its text was read as {encoding}, which gives {word[0]!r}. If that is wrong, give --encoding."
        )
    return content


def delimiter_of(lines: Sequence[str], proposal: Proposal) -> str:
    if proposal.mapping.delimiter:
        return proposal.mapping.delimiter
    head, question = [line[:_LOOK] for line in lines[:_LOOK] if line.strip()], ""
    if hint := _EXCEL_HINT.match(lines[0]):
        found = hint[1]
    elif (found := _commonest(head)) == "," and proposal.mapping.decimal != "point":
        found, question = _beside_decimal_commas(head, proposal.mapping.decimal == "comma")
    names = {mark: name for name, mark in DELIMITERS.items()}
    if (
        question
        and len(answers := {kind.delimiter for kind in proposal.reading.kinds if kind.header_rows == ()}) == 1
    ):
        return proposal.settle("delimiter", answers.pop() or names[found])
    return proposal.settle("delimiter", names[found], question)


def _commonest(head: list[str]) -> str:
    # Quoted text and the far end of a wide row only slow the search.
    head = [re.sub(r'"[^"]*"', "q", line)[:120] for line in head]
    # An instrument's settings may outnumber its rows of numbers, and have a delimiter of their own.
    numeric = [line for line in head if _ONLY_NUMBERS.fullmatch(line)]
    sample = (numeric if sum(map(len, numeric)) >= _LEAST_NUMERIC else head)[:60]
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
    spaced = all(re.search(r"\S +[-+]?\d*\.\d|\d +[-+]?\d|\S +\S+ +[-+]?\d+( |$)", line) for line in later)
    return found[0] if found else " " if later and spaced else ","


def _beside_decimal_commas(head: list[str], are_stated: bool) -> tuple[str, str]:
    """The delimiter of rows such as 1,518, which may be one number or two whole ones; and any question."""
    rows = [line for line in head if _WHOLE_NUMBERS.fullmatch(line)]
    if 2 * len(rows) <= len(head):
        return ",", ""
    above, starts = head[: head.index(rows[0])][-1:], [row.partition(",")[0] for row in rows]
    is_one_column, may_be_decimals = len(rows[0].split()) == 1, all(map(_DECIMAL_COMMAS.fullmatch, rows))
    has_header = above and above[0].count(",") >= rows[0].count(",") and not above[0].startswith("#")
    if not are_stated and (has_header or (is_one_column and in_order(starts) is not None)):
        return ",", ""
    has_leading_zeros = any(re.search(r",0\d", row) for row in rows)  # as no whole number has
    if may_be_decimals and (has_leading_zeros or not is_one_column or are_stated):
        return ", ", ""
    if has_leading_zeros or (may_be_decimals and (above or (len(rows) > 1 and len(set(starts)) == 1))):
        return ", " if may_be_decimals else ",", (
            f"the commas in {rows[0].strip()[:60]!r} may mark decimals or separate cells. If they all mark decimals, "
            "the delimiter is comma-space (--decimal comma); if they all separate, comma; if both, export it with tabs."
        )
    return ",", ""


def with_decimal_mark(table: T, columns: Sequence[int], proposal: Proposal) -> T:
    """The table, with the mark that the numbers in those columns prove. A stated mark is obeyed."""
    mapping, wanted = proposal.mapping, set(columns)
    written = {}
    for mark in _MARKS if mapping.decimal is None else [","]:
        cells = (
            (i, j, LESS_THAN.sub("", cell)) for i, j, cell in islice(table.containing(mark), _MOST_CELLS)
        )
        written[mark] = [(i, j, cell) for i, j, cell in cells if j in wanted and is_numeral(cell)]
        if mapping.delimiter == "comma" and next(table.containing(","), None) is None:
            return table  # no comma can be in a number, whatever is stated for the other files
    usual = "," if mapping.delimiter in ("semicolon", "comma-space") else "."
    unusual = written.get(OTHER_MARK[usual], [])
    proved = [mark for mark in written if any(proves(cell, mark) for *_, cell in written[mark])]
    if proved:
        proposal.settle("decimal", _MARKS[max(proved, key=lambda mark: len(written[mark]))])
    elif usual == "," and len(unusual) >= min(len(table) * len(wanted), _MOST_CELLS / 2):
        proposal.settle("decimal", "point")  # three decimals throughout
    elif unusual or (written[","] and usual == "."):
        i, j, cell = unusual[0]
        place = table.where(i, j).removeprefix(f"{table.name}, ")
        question = f"{place}: the mark in {cell!r} may be of decimals or of thousands. Is the --decimal mark point or comma?"
        proposal.settle("decimal", _MARKS[usual], question)
    elif written.get(usual):
        kind = proposal.kind if proposal.kind and proposal.kind.delimiter == mapping.delimiter else mapping
        proposal.settle("decimal", kind.decimal or _MARKS[usual])
    return replace(table, mark=",") if mapping.decimal == "comma" else table
