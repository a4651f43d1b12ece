"""From bytes to text, and from text to cells."""

import csv
import gzip
import re
from collections.abc import Iterator, Sequence
from itertools import compress, count, repeat
from operator import contains
from pathlib import Path

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.cells import SEPARATOR
from kbf_jax.io.options import DELIMITERS
from kbf_jax.io.table import TextTable

EXPORT_IT = "Export the measurements from the instrument's software as text, such as CSV."
_SMALL = 2**25
_COMMA_BEFORE_A_SPACE = re.compile(r",(?:\s+|$)")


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


def decode(name: str, data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read with --encoding {encoding}: {error}.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split(name: str, lines: Sequence[str], delimiter: str) -> TextTable:
    """Every row that holds anything, titles and header included. `delimiter` is a character, or the name of one."""
    joiner = DELIMITERS.get(delimiter, delimiter)
    if joiner == ", ":
        joiner, lines = SEPARATOR, [_COMMA_BEFORE_A_SPACE.sub(SEPARATOR, line) for line in lines]
    if len(joiner) != 1:
        raise InputError(
            f"A delimiter is one character or one of {', '.join(DELIMITERS)}, not {delimiter!r}."
        )
    width = max(map(str.count, lines, repeat(joiner))) + 1
    limits.check_shape(name, 1, width)
    if joiner == " " or any(map(contains, lines, repeat('"'))):
        joiner, lines = SEPARATOR, [*_unquoted(name, lines, joiner)]
        width = max(map(str.count, lines, repeat(joiner))) + 1
    is_filled = [*map(bool, map(str.strip, lines, repeat(joiner + " \t\u00a0")))]
    numbers = [*compress(count(1), is_filled)]
    if not numbers:
        raise InputError(f"{name} is empty.")
    limits.check_shape(name, len(numbers), width, limits.MAX_PAIRS)
    return TextTable(name, [], numbers, width, [*compress(lines, is_filled)], joiner)


def _unquoted(name: str, lines: Sequence[str], delimiter: str) -> Iterator[str]:
    """A row for each line. A cell that runs over several lines leaves empty rows for the later ones."""
    source = (line.strip() for line in lines) if delimiter == " " else (line + "\n" for line in lines)
    reader, start = csv.reader(source, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield SEPARATOR.join(cells)
            if reader.line_num > start:
                # A quotation mark that is never closed would swallow the rows after it.
                if any(cell.count(delimiter) >= max(len(cells), 2) for cell in cells):
                    raise csv.Error
                yield from [""] * (reader.line_num - start)
            start = reader.line_num + 1
    except csv.Error:
        raise InputError(f"{name}, row {start}: a quotation mark is not closed.") from None
