"""Excel and OpenDocument workbooks."""

import codecs
import re
import zipfile
from pathlib import Path

import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import limits
from kbf_jax.io.cells import as_text, is_numeral
from kbf_jax.io.propose.dialect import choose_sheet
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.propose.stated_units import after_keywords
from kbf_jax.io.table import FrameTable

ENDINGS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_HEAD = 64  # bytes, among which a workbook has a zero
_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')


def is_workbook(path: Path) -> bool:
    """Some instruments save text as .xls, so that Excel opens it."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in ENDINGS
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
        raise InputError(
            f"{path} is HTML or XML under a workbook's name. Open it in Excel, and save it as .xlsx."
        )
    return b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def read_sheet(path: Path, proposal: Proposal) -> FrameTable:
    """The cells of one sheet. A sheet without numbers is about the data, and may state their units."""
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(path):
        _check_size(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            filled = [name for name in names if sheets[name].height]
            worded = [name for name in filled if not any(map(_has_numbers, sheets[name].iter_rows()))]
            chosen = choose_sheet(names, [name for name in filled if name not in worded] or worded, proposal)
            cells: list = sheets[chosen].to_python(skip_empty_area=False, preserve_errors=True)
            about = [
                " ".join(map(as_text, row)).strip() for name in worded for row in sheets[name].iter_rows()
            ]
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from error
    lines = [line for line, row in enumerate(cells, 1) if any(map(as_text, row))]
    # A cell that holds an error, such as #DIV/0!, has it as its value.
    frame = pd.DataFrame(
        [[getattr(cell, "value", cell) for cell in cells[i - 1]] for i in lines], dtype=object
    )
    name = f"{path} (sheet {chosen})" if len(names) > 1 else str(path)
    return FrameTable(name, [], lines, frame.shape[1], frame, about=after_keywords(about))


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
