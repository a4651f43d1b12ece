"""CSV, TSV and other delimited text, plain or gzipped."""

import csv
import gzip
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.names import in_order
from kbf_jax.io.numerals import SEPARATOR
from kbf_jax.io.options import DELIMITERS, ReadOptions
from kbf_jax.io.table import TextTable

_ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # the last reads the five bytes that Windows-1252 leaves out
_SMALL = 2**25
_LOOK = 2000  # lines, and characters of each, in which to look for the delimiter
_LEAST_NUMERIC = 100  # characters in lines of numbers, which are then more than a setting
_ONLY_NUMBERS = re.compile(r"\W*\d[\d.eE+-]*[,;|\s]+[-+.]?\d[\d.,;|\seE+-]*")
_SPACED_NUMBERS = re.compile(r"(\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?(\s++|$)){2,}")
_WHOLE_NUMBERS = re.compile(r"\s*[-+]?\d+,\d[\d,\seE+-]*")
_DECIMAL_COMMAS = re.compile(r"(\s*[-+]?\d+,\d+([eE][-+]?\d+)?,?(\s++|$))+")
_COMMA_AFTER_A_NUMBER = re.compile(r",(?=\s|$)")
_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?\s*$', re.IGNORECASE)


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz."""
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as file:
        if len(data := file.read(_SMALL)) < _SMALL:
            return data
        # Seeking unpacks without keeping, so the size is known before the memory is taken.
        limits.check_bytes(str(path), file.seek(limits.MAX_BYTES + 1))
        file.seek(0)
        return file.read()


def decode(name: str, data: bytes, encoding: str | None) -> str:
    """Text in the encoding named, else in that of its byte-order mark, else in UTF-8, else in Windows-1252."""
    from bs4 import UnicodeDammit

    if not data:
        raise InputError(f"{name} is empty.")
    try:
        text = (
            data.decode(encoding)
            if encoding
            else UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup
        )
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read with --encoding {encoding}: {error}.") from error
    if text is None or "\0" in text:
        raise InputError(
            f"{name} is a binary file, in no format that can be read. If an instrument wrote it, export the "
            "measurements from its software as text, such as CSV."
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_delimited(name: str, text: str, options: ReadOptions, max_rows: int | None = None) -> TextTable:
    """Every row of a text file that holds anything, titles and header included."""
    limits.check_shape(name, text.count("\n"), 1, max_rows)
    lines = text.split("\n")
    hint = _EXCEL_HINT.match(lines[0])
    if hint:
        lines[0] = ""
    delimiter = DELIMITERS.get(options.delimiter) or (hint[1] if hint else _sniff(lines))
    if options.delimiter == "auto" and not hint and delimiter == "," and options.decimal != "point":
        delimiter, lines = _with_decimal_commas(name, lines, options.decimal)
    limits.check_shape(name, 1, max((line.count(delimiter) for line in lines), default=0))
    rows: Iterable[tuple[int, str]]
    if delimiter == " " or '"' in text:
        joiner, rows = SEPARATOR, _unquote(name, lines, delimiter)
    else:
        joiner, rows = delimiter, enumerate(lines, 1)
    table = text_table(name, rows, options, joiner)
    return replace(table, semicolons=delimiter == ";", typed=[line[:_LOOK] for line in lines[:_LOOK]])


def text_table(
    name: str, rows: Iterable[tuple[int, str]], options: ReadOptions, joiner: str = SEPARATOR
) -> TextTable:
    """A table of numbered rows, less the empty ones."""
    filled = {line: row for line, row in rows if row.strip(joiner + " \t\u00a0\x1a")}
    if not filled:
        raise InputError(f"{name} is empty.")
    width = max(row.count(joiner) for row in filled.values()) + 1
    limits.check_shape(name, len(filled), width, limits.MAX_PAIRS)
    return TextTable(name, [], list(filled), width, [*filled.values()], joiner, decimal=options.decimal)


def _sniff(lines: list[str]) -> str:
    # Quoted text and the far end of a wide row only slow the search.
    head = [re.sub(r'"[^"]*"', "q", line[:_LOOK])[:120] for line in lines[:_LOOK] if line.strip()]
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
    spaced = all(re.search(r"\S +[-+]?\d*\.\d|\d +[-+]?\d", line) for line in later)
    return found[0] if found else " " if later and spaced else ","


def _with_decimal_commas(name: str, lines: list[str], decimal: str) -> tuple[str, list[str]]:
    """The delimiter and the lines of a file whose rows, such as 1,518, may be one number or two whole ones."""
    head = [line[:_LOOK] for line in lines[:_LOOK] if line.strip()]
    rows = [line for line in head if _WHOLE_NUMBERS.fullmatch(line)]
    if 2 * len(rows) <= len(head):
        return ",", lines
    above = head[: head.index(rows[0])][-1:]
    starts = [row.partition(",")[0] for row in rows]
    if above and above[0].count(",") >= rows[0].count(",") and not above[0].startswith("#"):  # a header
        return ",", lines
    is_one_column = len(rows[0].split()) == 1
    are_decimals = all(map(_DECIMAL_COMMAS.fullmatch, rows))
    if are_decimals and is_one_column and in_order(starts) is not None:  # an axis, and counts
        return ",", lines
    has_leading_zeros = any(re.search(r",0\d", row) for row in rows)  # as no whole number has
    if are_decimals and (has_leading_zeros or not is_one_column or decimal == "comma"):
        return ";" if is_one_column else " ", [_COMMA_AFTER_A_NUMBER.sub("", line) for line in lines]
    is_alike = len(rows) > 1 and len(set(starts)) == 1
    if has_leading_zeros or (are_decimals and (above or is_alike)):
        raise InputError(
            f"{name}: the commas in {rows[0].strip()[:60]!r} may mark decimals or separate cells. If they all mark "
            "decimals, give --decimal comma; if they all separate, --delimiter comma; if both, export it with tabs."
        )
    return ",", lines


def _unquote(name: str, lines: list[str], delimiter: str) -> Iterator[tuple[int, str]]:
    source = (line.strip() for line in lines) if delimiter == " " else (line + "\n" for line in lines)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            # A quotation mark that is never closed would swallow the rows after it.
            if reader.line_num > start and any(c.count(delimiter) >= max(len(cells), 2) for c in cells):
                raise csv.Error
            yield start, SEPARATOR.join(cells)
            start = reader.line_num + 1
    except csv.Error:
        raise InputError(f"{name}, row {start}: a quotation mark is not closed.") from None
