"""CSV, TSV and other delimited text, plain or gzipped."""

import csv
import gzip
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.numerals import SEPARATOR
from kbf_jax.io.options import DELIMITERS, ReadOptions
from kbf_jax.io.table import TextTable

_SMALL = 2**25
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


def read_delimited(name: str, data: bytes, options: ReadOptions, max_rows: int | None = None) -> TextTable:
    """Every row of a text file that holds anything, titles and header included."""
    limits.check_shape(name, max(data.count(b"\n"), data.count(b"\r")), 1, max_rows)
    lines = _decode(name, data, options.encoding)
    hint = _EXCEL_HINT.match(lines[0]) if lines else None
    if hint:
        lines[0] = "\n"
    delimiter = DELIMITERS.get(options.delimiter) or (hint[1] if hint else _sniff(lines))
    limits.check_shape(name, 1, max((line.count(delimiter) for line in lines), default=0))
    rows: Iterable[tuple[int, str]]
    if delimiter == " " or any('"' in line for line in lines):
        joiner, rows = SEPARATOR, _unquote(name, lines, delimiter)
    else:
        joiner, rows = delimiter, enumerate((line.removesuffix("\n") for line in lines), 1)
    return text_table(name, rows, options, joiner, semicolons=delimiter == ";")


def text_table(
    name: str,
    rows: Iterable[tuple[int, str]],
    options: ReadOptions,
    joiner: str = SEPARATOR,
    semicolons: bool = False,
) -> TextTable:
    """A table of numbered rows, less the empty ones."""
    filled = {line: row for line, row in rows if row.strip(joiner + " \t\u00a0\x1a")}
    if not filled:
        raise InputError(f"{name} is empty.")
    width = max(row.count(joiner) for row in filled.values()) + 1
    limits.check_shape(name, len(filled), width, limits.MAX_PAIRS)
    return TextTable(name, [], list(filled), width, [*filled.values()], joiner, semicolons, options.decimal)


def _decode(name: str, data: bytes, encoding: str) -> list[str]:
    advice = (
        "Save it as 'CSV UTF-8', or name its encoding: Excel on Windows writes "
        "--encoding cp1252 for 'CSV' and --encoding utf-16 for 'Unicode text'."
    )
    try:
        lines = io.TextIOWrapper(io.BytesIO(data), encoding).readlines()
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not a known encoding.") from None
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding} text. {advice}") from error
    if any("\0" in line for line in lines):
        raise InputError(f"{name} is not {encoding} text. {advice}")
    return [lines[0].removeprefix("\ufeff"), *lines[1:]] if lines else []


def _sniff(lines: list[str]) -> str:
    head = islice((line for line in lines if line.strip()), 60)
    # Quoted text and the far end of a wide row only slow the search.
    sample = [re.sub(r'"[^"]*"', "q", line[:2000].rstrip("\n"))[:120] for line in head]
    # Titles come first, so a delimiter is one that most of the later rows have.
    later = sample[len(sample) // 2 :]
    found = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in later) > len(later)]
    if "\t" in found:  # unlike the others, a tab is never part of a label or a number
        return "\t"
    if len(found) > 1:
        import clevercsv

        dialect = clevercsv.Sniffer().sniff("\n".join(sample), delimiters=found)
        return dialect.delimiter if dialect and dialect.delimiter else found[-1]
    spaced = all(re.search(r"\S +[-+]?\d*\.\d|\d +[-+]?\d", line) for line in later)
    return found[0] if found else " " if later and spaced else ","


def _unquote(name: str, lines: list[str], delimiter: str) -> Iterator[tuple[int, str]]:
    source = (line.strip() for line in lines) if delimiter == " " else lines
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
