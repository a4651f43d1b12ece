"""A mapping in the making. The user's word goes first, then the mapping of the file's kind, then the evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.cut import without_ignored_rows
from kbf_jax.io.mapping import NAMING, Column, Mapping, Role
from kbf_jax.io.names import ANY, fold, listed
from kbf_jax.io.reading import Reading
from kbf_jax.io.table import Table

_MOST_LISTED = 60  # of the columns that are plain measurements
_AS_ASKED, _AS_MAPPED = "as asked", "as its mapping says"


class Finding(NamedTuple):
    """Of some rows or columns. A certain one says why they are left out; any other says what they may be."""

    places: Sequence[int]
    text: str
    is_certain: bool = False
    role: Role = "ignore"


@contextmanager
def proposing(name: str, role: str, reading: Reading, sha256: str) -> Iterator[Proposal]:
    """Around the reading of one file. A fault waits for the run's one stop if an open question may be its cause."""
    own = next((each for each in reading.given if each.sha256 in (None, sha256)), None)
    mapping, options = Mapping.of(own.plain()) if own else Mapping(), reading.options
    mapping.file, mapping.sha256 = name, sha256
    for key in ("sheet", "encoding", "delimiter", "decimal", "layout"):
        if (value := getattr(options, key)) not in (None, "auto"):
            setattr(mapping, key, value)
    if options.header == "no":
        mapping.header_rows = ()
    proposal, earlier = Proposal(mapping, role, reading, own), reading.mappings.setdefault(role, [])
    earlier.append(mapping)
    try:
        with np.errstate(invalid="ignore", over="ignore"):  # an infinite cell is for the reader to refuse
            yield proposal
    except InputError as error:
        if not mapping.questions:
            raise
        reading.faults.append(str(error))
    if "sheet" in mapping.questions:  # another sheet has other rows
        mapping.header_rows = mapping.units_row = mapping.first_row = mapping.last_row = None
    reading.is_given_used |= any(each is own or each is proposal.kind for each in reading.given)
    is_like_another = any(each is proposal.kind or each.columns == mapping.columns for each in earlier[:-1])
    if mapping.questions or not is_like_another:
        reading.kinds.insert(0, mapping)
    else:
        earlier.pop()


@dataclass(eq=False)
class Proposal:
    """That for one file.

    Attributes:
        role: of the file's table in the run.
        own: the mapping that the user gave for this file.
        kind: an earlier mapping of files like this one.
        table: once it is found, and without the rows that are ignored so far.
        columns: those that have a role so far, by their places.
    """

    mapping: Mapping
    role: str
    reading: Reading
    own: Mapping | None = None
    kind: Mapping | None = None
    table: Table = field(init=False)
    columns: dict[int, Column] = field(default_factory=dict)
    _findings: dict[int, Finding] = field(default_factory=dict)

    @property
    def earlier(self) -> list[Mapping]:
        return [*self.reading.given, *self.reading.kinds]

    def note(self, text: str) -> None:
        self.reading.notes.append(f"{self.mapping.file}: {text}")

    def settle(self, key: str, value: Any, question: str = "") -> Any:
        """A field's value: the user's, or else this one. A question is asked unless the file's kind answers it."""
        if getattr(self.mapping, key) is None:
            answer = getattr(self.kind, key, None) if question else None
            setattr(self.mapping, key, value if answer is None else answer)
            if question and answer is None:
                self.mapping.questions[key] = question
        return getattr(self.mapping, key)

    def find_kind(self, header_by: Callable[[Mapping], Sequence[str]], width: int = 0) -> Mapping | None:
        """The most alike, with the user's first. `header_by` gives the file's names as a mapping would read them."""
        for kinds in (self.reading.given, self.reading.kinds):
            if not (self.own or self.kind):
                likeness = [kind.likeness(header_by(kind), width) for kind in kinds]
                self.kind = kinds[likeness.index(max(likeness))] if any(likeness) else None
        return self.kind

    def take_stated_roles(self, table: Table) -> None:
        """Those of the user's mapping or of the file's kind, and over them those of the options."""
        self.table, options, stated = table, self.reading.options, self.own or self.kind or Mapping()
        self.columns = stated.listed_in(table, is_own=self.own is not None)
        names = {name for j in self.having(*NAMING) if stated.rows for name in table.text(j)}
        self.mapping.rows = {key: role for key, role in stated.rows.items() if self.own or key in names}
        self._findings = dict.fromkeys(self.columns, Finding([], _AS_MAPPED, is_certain=True))
        if self.own and (lacking := self.own.lacking_in(table)):
            self.note(f"it lacks the columns {listed(lacking)}, which the mapping names.")
        self.assign(table.find_all([*self.reading.subgroup.columns, options.average_by or ""]), "name")
        if chosen := table.find(options.source_column or ""):
            self.assign(self.having("source"), "ignore", _AS_ASKED)
            self.assign(chosen, "source")
        self.assign(table.find_all(options.keep), "measurement")
        self.assign(table.find_all(options.exclude), "ignore", _AS_ASKED)
        named = filter(None, [options.source_column, options.average_by, *options.exclude])
        self.reading.found.update(filter(table.find, named))

    def having(self, *roles: Role) -> list[int]:
        return sorted(j for j, column in self.columns.items() if column.role in roles)

    @property
    def undecided(self) -> list[int]:
        return [j for j in range(self.table.width) if j not in self.columns]

    @property
    def measured(self) -> list[int]:
        """The columns that are measurements, or may yet be."""
        return sorted(self.undecided + self.having("measurement"))

    def titles(self, columns: Iterable[int]) -> list[str]:
        return [*map(self.table.title, columns)]

    def assign(self, columns: Iterable[int], role: Role, text: str = "", is_certain: bool = True) -> None:
        """`text` is the reason for leaving them out, or the question about them."""
        for j in columns:
            self.columns[j] = replace(self.columns.get(j, Column()), role=role)
            self._findings[j] = Finding([j], text, is_certain)

    def decide(self, finding: Finding, among: Sequence[int] | None = None) -> None:
        """Of the columns that have no role yet. The first table's features answer every question of what is one."""
        places = [among[k] for k in finding.places] if among else finding.places
        if not (places := [j for j in places if j not in self.columns]):
            return
        names, features = [*dict.fromkeys(self.titles(places))], self.reading.features
        if finding.is_certain:
            self.assign(places, finding.role, finding.text)
        elif features and self.mapping.layout == "rows" and self.table.header and finding.role != "source":
            others = [j for j in places if fold(self.table.title(j)) not in features]
            self.assign(others, "ignore", "as no features of the first table")
        else:
            option = "--source-column" if finding.role == "source" else "--keep"
            hint = f"Proposed: {finding.role}. (The options are --exclude {names[0]!r} and {option} {names[0]!r}.)"
            self.assign(
                places, finding.role, f"column {listed(names)} {finding.text}. {hint}", is_certain=False
            )

    def decide_rows(self, findings: Iterable[Finding], names: Sequence[str] = ()) -> None:
        """A row goes by its name, unless other rows have that name too."""
        rows, lines = self.mapping.rows, self.table.lines
        for places, text, is_certain, role in (finding for finding in findings if finding.places):
            chosen, own = set(places), {i: names[i] if names else "" for i in places}
            shared = {"", *(name for i, name in enumerate(names) if i not in chosen)}
            new = [i for i in places if own[i] not in rows and f"row {lines[i]}" not in rows]
            called = ", ".join(f"row {lines[i]}" + f" ({own[i]!r})" * bool(own[i]) for i in new[:6])
            for key in (f"row {lines[i]}" if own[i] in shared else own[i] for i in new):
                rows[key] = "ignore" if role == "ignore" else "measurement"
                said = self.mapping.reasons if is_certain else self.mapping.questions
                said[f"rows.{key}"] = text if is_certain else f"{called} {text}. Proposed: {role}."
        self.table = without_ignored_rows(self.table, self.mapping, self.having(*NAMING))

    def finish(self) -> None:
        """List the columns in the mapping, and say what is left out. The last is listed to show the table's width."""
        self.decide_rows([])
        table, mapping, left_out = self.table, self.mapping, defaultdict(list)
        patterns = {
            key: each for key, each in (self.own or self.kind or mapping).columns.items() if ANY in key
        }
        mapping.columns = {}
        for j in sorted({*range(table.width)[:_MOST_LISTED], table.width - 1, *self.columns}):
            column, name = self.columns.get(j, Column()), table.header[j] if table.header else ""
            is_shared = any(self.columns.get(k, Column()) != column for k in table.find(name))
            mapping.columns[key := name if name and not is_shared else f"column {j + 1}"] = column
            _, text, is_certain, _ = self._findings.get(j, Finding([], "", is_certain=True))
            if not is_certain:
                mapping.questions[f"columns.{key}"] = text
            elif text and column.role in ("ignore", "name"):
                mapping.reasons[f"columns.{key}"] = text
                left_out["column", text].append(table.title(j))
            elif j in mapping.stated_units:
                mapping.reasons[f"columns.{key}"] = f"in {mapping.stated_units[j]}, as the file states"
        mapping.columns |= patterns
        for key in (key for key, role in mapping.rows.items() if role == "ignore"):
            left_out["row", mapping.reasons.get(f"rows.{key}", _AS_MAPPED)].append(key)
        for (what, reason), names in left_out.items():
            self.note(f"left out {what}{'s' * (len(names) > 1)} {listed([*dict.fromkeys(names)])}, {reason}.")
