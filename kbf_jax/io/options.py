"""How to read the input. The commands build their flags from these fields."""

from dataclasses import dataclass, field, fields

from kbf_jax.errors import InputError

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """Settings for every table of a run. A column without a name goes by its number, counted from 1."""

    source_column: str | None = field(
        default=None, metadata={"help": "the column that names each row's source or set, if not 'source'"}
    )
    exclude: tuple[str, ...] = field(default=(), metadata={"help": "columns to leave out"})
    keep: tuple[str, ...] = field(
        default=(), metadata={"help": "columns that look like ids or replicate numbers but are features"}
    )
    average_by: str | None = field(
        default=None,
        metadata={"help": "average the rows of a source that agree in this column, as repeats of one object"},
    )
    transmittance: bool = field(
        default=False, metadata={"help": "the spectra are in transmittance: convert them to absorbance"}
    )
    absorbance: tuple[str, ...] = field(
        default=(),
        metadata={"help": "tables (population, known, trace) that are in absorbance while others are not"},
    )
    kind: str = field(
        default="auto",
        metadata={
            "help": "whether the columns are separate features, or the points of a spectrum",
            "choices": ("auto", "features", "spectrum"),
        },
    )
    axis_range: tuple[str, ...] = field(
        default=(), metadata={"help": "the lowest and the highest wavenumber or wavelength to use"}
    )
    layout: str = field(
        default="auto",
        metadata={
            "help": "whether each object is a row, or a column beside a wavenumber axis",
            "choices": ("auto", "rows", "columns"),
        },
    )
    header: str = field(
        default="auto",
        metadata={"help": "whether the first row names the columns", "choices": ("auto", "yes", "no")},
    )
    delimiter: str = field(
        default="auto",
        metadata={"help": "what separates the cells of a text file", "choices": ("auto", *DELIMITERS)},
    )
    decimal: str = field(
        default="auto",
        metadata={
            "help": "the decimal mark, where a file leaves it in doubt (1,234)",
            "choices": ("auto", "point", "comma"),
        },
    )
    sheet: str | None = field(
        default=None,
        metadata={"help": "the sheet of a workbook, or the variable of a .mat or .npz file, to read"},
    )
    encoding: str = field(
        default="utf-8", metadata={"help": "the encoding of text files, such as cp1252 or utf-16"}
    )
    empty: str | None = field(
        default=None,
        metadata={
            "help": "what an empty cell means (default: as when the system was fitted, or not-measured)",
            "choices": ("not-measured", "below-limit"),
        },
    )
    one_block: bool = field(
        default=False, metadata={"help": "take all the columns together, though their names suggest blocks"}
    )

    def __post_init__(self) -> None:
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
