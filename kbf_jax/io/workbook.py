"""Excel and OpenDocument workbooks."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path

from kbf_jax.errors import InputError
from kbf_jax.io import limits, units
from kbf_jax.io.delimited import text_table
from kbf_jax.io.names import as_text, fold, is_numeral, listed
from kbf_jax.io.numerals import SEPARATOR
from kbf_jax.io.part import Reading
from kbf_jax.io.table import TextTable

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')


def read_workbook(path: Path, role: str, reading: Reading) -> TextTable:
    """The sheet asked for, the sheet named after the table's role, or the only sheet with numbers."""
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(path):
        _check_size(path)
    asked = reading.options.sheet
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            wanted = [name for name in names if fold(name) == fold(asked or role)]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted or names)
            filled = [sheet for sheet in sheets if sheet.height]
            worded = [sheet for sheet in filled if not any(map(_has_numbers, sheet.iter_rows()))]
            filled = [sheet for sheet in filled if sheet not in worded] or filled
            if len(filled) > 1 or (asked and not wanted and len(names) > 1):
                raise InputError(f"{path} has the sheets {listed(names)}. Choose one of them with --sheet.")
            cells = filled[0].to_python(skip_empty_area=False, preserve_errors=True) if filled else []
            # A sheet without numbers is about the data, and may state their units.
            about = [" ".join(map(as_text, row)).strip() for sheet in worded for row in sheet.iter_rows()]
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from error
    name = str(path)
    if filled and (others := [other for other in names if other != filled[0].name]):
        name = f"{path} (sheet {filled[0].name})"
        reading.notes.append(f"{path}: read the sheet {filled[0].name!r}, and left out {listed(others)}.")
    # A cell that holds an error, such as #DIV/0!, has it as its value.
    rows = (SEPARATOR.join(as_text(getattr(cell, "value", cell)) for cell in row) for row in cells)
    return replace(text_table(name, enumerate(rows, 1), reading.options), about=units.after_keywords(about))


def _has_numbers(row: list) -> bool:
    return any(is_numeral(as_text(cell)) for cell in row)


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(str(path), sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            # A sheet is held as a full rectangle, so one stray cell far away can take all the memory.
            with archive.open(member) as file:
                if last := _LAST_CELL.search(file.read(4096)):
                    columns = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(last[1])))
                    limits.check_shape(str(path), int(last[2]), columns, limits.MAX_PAIRS)
