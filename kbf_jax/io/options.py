"""How to read the input. The commands build their flags from these fields."""

import os
from dataclasses import dataclass, field, fields
from typing import Any

from kbf_jax.errors import InputError

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " ", "comma-space": ", "}


def _option(default: Any, meaning: str, *choices: str) -> Any:
    return field(default=default, metadata={"help": meaning} | ({"choices": choices} if choices else {}))


@dataclass(frozen=True)
class ReadOptions:
    """Settings for every table of a run. A column without a name goes by its number, counted from 1."""

    source_column: str | None = _option(None, "the column that names the sources or sets, if not 'source'")
    exclude: tuple[str, ...] = _option((), "columns to leave out")
    keep: tuple[str, ...] = _option((), "columns that look like ids, errors or backgrounds but are data")
    average_by: str | None = _option(
        None, "average the rows of a source that agree in this column, as repeats of one object"
    )
    transmittance: bool = _option(False, "spectra that state no unit are in transmittance: convert them")
    absorbance: tuple[str, ...] = _option(
        (), "tables (population, known, trace) that are in absorbance while others are not"
    )
    kind: str = _option(
        "auto", "whether the columns are separate features, or a spectrum", "auto", "features", "spectrum"
    )
    axis_range: tuple[str, ...] = _option((), "the lowest and the highest wavenumber or wavelength to use")
    layout: str = _option(
        "auto", "whether each object is a row, a column or many rows", "auto", "rows", "columns", "long"
    )
    header: str = _option("auto", "whether the first row names the columns", "auto", "yes", "no")
    delimiter: str = _option("auto", "what separates the cells of a text file", "auto", *DELIMITERS)
    decimal: str = _option("auto", "the decimal mark of numbers in text", "auto", "point", "comma")
    sheet: str | None = _option(None, "the sheet of a workbook, or the variable of a .mat or .npz file")
    encoding: str | None = _option(None, "of the text files, such as cp1251")
    empty: str | None = _option(
        None,
        "what an empty cell means (default: as when the system was fitted, or not-measured)",
        "not-measured",
        "below-limit",
    )
    one_block: bool = _option(False, "take all the columns together, though their names suggest blocks")
    mapping: str | os.PathLike[str] | dict[str, Any] | list[dict[str, Any]] | None = _option(  # noqa: RUF009
        None, "a mapping.toml that says how to read the files; the other options override it"
    )

    def __post_init__(self) -> None:
        if isinstance(self.mapping, os.PathLike):  # the options are recorded as JSON
            object.__setattr__(self, "mapping", os.fspath(self.mapping))
        for option in fields(self):
            value = getattr(self, option.name)
            if isinstance(option.default, tuple):
                # Python callers write exclude="id" or exclude=["id", 3] as readily as a tuple.
                names = [value] if isinstance(value, str) else value or ()
                object.__setattr__(self, option.name, tuple(map(str, names)))
            choices = option.metadata.get("choices")
            if choices and value not in (*choices, option.default):
                raise InputError(f"--{option.name} must be one of {', '.join(choices)}, not {value!r}.")

    @property
    def axis_ends(self) -> tuple[float, float]:
        """`axis_range`, as numbers."""
        try:
            low, high = sorted(map(float, self.axis_range or ("-inf", "inf")))
        except ValueError:
            raise InputError(f"--axis-range takes two numbers, not {' '.join(self.axis_range)}.") from None
        return low, high
