"""The reading of one run's files: their mappings, what the user is told, and the one stop for all questions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from kbf_jax.errors import InputError, MappingError
from kbf_jax.io.cells import limits_or_none
from kbf_jax.io.mapping import Mapping
from kbf_jax.io.mapping_file import as_toml, read_mappings
from kbf_jax.io.names import listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.subgroup import Subgroup
from kbf_jax.io.table import Table
from kbf_jax.io.values import measurements, numbers

_MOST_QUESTIONS = 20  # in a message; the mapping has them all


@dataclass
class Reading:
    """One call of `load`.

    Attributes:
        gaps: whether a cell may be empty or a non-detect.
        subgroup, subgroup_values: that of the population which says what is rare, and what its columns hold.
        kinds: the mappings by which files of their kinds are read: a system's, and the run's so far.
            Those that the user gave are `given`.
        features: the folded names of the first table's or the system's, once they are known.
        mappings: by role, those that were applied: one for each kind of file.
        found: the columns that the options name, and some table has.
    """

    options: ReadOptions
    gaps: bool = False
    subgroup: Subgroup = field(default_factory=Subgroup)
    kinds: list[Mapping] = field(default_factory=list)
    features: frozenset[str] | None = None
    found: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list, init=False)
    subgroup_values: set[tuple[str, str]] = field(default_factory=set, init=False)
    mappings: dict[str, list[Mapping]] = field(default_factory=dict, init=False)
    is_given_used: bool = field(default=False, init=False)
    faults: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.given = read_mappings(self.options.mapping)

    @property
    def is_in_doubt(self) -> bool:
        return any(mapping.questions for own in self.mappings.values() for mapping in own)

    @contextmanager
    def stopping_once(self) -> Iterator[None]:
        """Around the reading of all the tables. Any error leaves with the mappings that were proposed."""
        try:
            yield
        except InputError as error:
            self.faults.append(str(error))
        mappings = [mapping for own in self.mappings.values() for mapping in own]
        questions = [
            f"{each.file}: {text}" for each in mappings for text in dict.fromkeys(each.questions.values())
        ]
        if not (questions or self.faults):
            return self._require_options_used()
        lines = self.faults
        if questions:
            lines = [
                f"The files leave {len(questions)} question{'s' * (len(questions) > 1)} open. Check the proposed "
                "answers in their mapping, and give it as --mapping.",
                *(f"{number}. {text}" for number, text in enumerate(questions[:_MOST_QUESTIONS], 1)),
                *(f"With those answers, this remains: {fault}" for fault in self.faults[:_MOST_QUESTIONS]),
            ]
        stop = MappingError("\n".join(lines))
        stop.questions, stop.mapping = questions, [mapping.plain() for mapping in mappings]
        stop.toml = as_toml(mappings) if mappings else ""
        raise stop

    def _require_options_used(self) -> None:
        """A misspelt name must not pass for one that no table happens to have."""
        options = self.options
        named = [("--source-column", options.source_column), ("--average-by", options.average_by)]
        for flag, name in named + [("--exclude", name) for name in options.exclude]:
            if name is not None and name not in self.found:
                raise InputError(f"{flag} names the column {name!r}, which none of the tables has.")
        if self.given and not self.is_given_used:
            names = listed([key for mapping in self.given for key in mapping.columns])
            raise InputError(
                f"None of the files is of the kind that --mapping describes, with the columns {names}."
            )

    def cells(self, table: Table, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray | None]:
        """The values and limits in some columns of a table."""
        if not self.gaps:
            return numbers(table, columns), None
        values, limits = measurements(table, columns)
        if self.options.empty == "below-limit":
            empty = np.isnan(values) if limits is None else np.isnan(values) & np.isnan(limits)
            limits = limits_or_none(np.where(empty, np.inf, np.nan if limits is None else limits))
        return values, limits

    def labels_asked_for(self, table: Table) -> dict[str, np.ndarray]:
        """Whether each row is `relevant`, and of which object it is a `repeat`, where the options ask."""
        self.subgroup_values |= self.subgroup.values_in(table)
        repeats = [table.labels(j) for j in table.find(self.options.average_by or "")]
        labels = {"repeat": next(iter(repeats), None), "relevant": self.subgroup.rows_of(table)}
        return {role: column for role, column in labels.items() if column is not None}
