"""A mapping in the making. The user's word goes first, then the mapping of the file's kind, then the evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from kbf_jax.errors import InputError
from kbf_jax.io.apply import without_ignored_rows
from kbf_jax.io.mapping import NAMING, Column, Mapping, Role, number_in
from kbf_jax.io.names import ANY, as_point, fold, listed
from kbf_jax.io.reading import Reading
from kbf_jax.io.table import Table

AS_ASKED = "as asked"
_MOST_LISTED = 60  # of the columns that are plain measurements
_LEFT_OUT = ("ignore", "name")


class Finding(NamedTuple):
    """Of some rows or columns. A certain one says why they are left out; any other says what they may be."""

    places: Sequence[int]
    text: str
    is_certain: bool = False
    role: Role = "ignore"


@contextmanager
def proposing(name: str, role: str, reading: Reading, sha256: str | None = None) -> Iterator[Proposal]:
    """Around the reading of one file. A fault waits for the run's one stop if an open question may be its cause."""
    own = next((each for each in reading.given if each.sha256 in (None, sha256 or name)), None)
    mapping, options = Mapping.of(own.plain()) if own else Mapping(), reading.options
    mapping.file, mapping.sha256 = name, sha256 or name
    for key in ("sheet", "encoding", "delimiter", "decimal", "layout"):
        if (value := getattr(options, key)) not in (None, "auto"):
            setattr(mapping, key, value)
    if options.header == "no":
        mapping.header_rows = ()
    reading.is_given_used |= own is not None
    proposal, is_read = Proposal(mapping, role, reading, own), False
    try:
        yield proposal
        is_read = True
    except InputError as error:
        if not mapping.questions:
            raise
        reading.faults.append(str(error))
    finally:
        earlier = reading.mappings.setdefault(role, [])
        if own or mapping.questions or not is_read or not any(each is proposal.kind for each in earlier):
            earlier.append(mapping)
            reading.kinds.insert(0, mapping)


@dataclass(eq=False)
class Proposal:
    """That for one file.

    Attributes:
        role: of the file's table in the run.
        own: the mapping that the user gave for this file.
        kind: an earlier mapping of files like this one.
        columns: those that have a role so far, by their places.
    """

    mapping: Mapping
    role: str
    reading: Reading
    own: Mapping | None
    kind: Mapping | None = None
    columns: dict[int, Column] = field(default_factory=dict)
    _reasons: dict[int, str] = field(default_factory=dict)
    _questions: dict[int, str] = field(default_factory=dict)

    def note(self, text: str) -> None:
        self.reading.notes.append(f"{self.mapping.file}: {text}")

    def settle(self, key: str, value: Any, question: str = "") -> Any:
        """A field's value: the user's, or else this one. A question is asked unless the file's kind answers it."""
        if getattr(self.mapping, key) is None:
            if question and (answer := getattr(self.kind, key, None)) is not None:
                value, question = answer, ""
            setattr(self.mapping, key, value)
            if question:
                self.mapping.questions[key] = question
        return getattr(self.mapping, key)

    def sheets_asked_for(self, names: Sequence[str]) -> Sequence[str]:
        """The sheet or array that is stated, or that is named after the table's role; or else all."""
        wanted = [name for name in names if fold(name) == fold(self.mapping.sheet or self.role)]
        if self.mapping.sheet and not wanted and len(names) > 1:
            raise InputError(
                f"{self.mapping.file} has {listed(names)}, but no {self.mapping.sheet!r}. Choose one with --sheet."
            )
        return wanted or names

    def choose_sheet(self, candidates: Sequence[str], names: Sequence[str]) -> str:
        """Among those that hold numbers."""
        if not candidates:
            raise InputError(f"{self.mapping.file} is empty, or holds no table of numbers.")
        known = [kind.sheet for kind in self.reading.kinds if kind.sheet in candidates]
        self.mapping.sheet = chosen = next(filter(None, known), candidates[0])
        if len(candidates) > 1 and not known:
            self.mapping.questions["sheet"] = (
                f"{listed(candidates)} all hold numbers. Which is to be read (--sheet)?"
            )
        if others := [name for name in names if name != chosen]:
            self.note(f"read the sheet {chosen!r}, and left out {listed(others)}.")
        return chosen

    def find_kind(self, header_by: Callable[[Mapping], Sequence[str]], width: int = 0) -> Mapping | None:
        """The first mapping that names most of the columns in a header; or, if there is none, as many columns."""
        for kind in self.reading.kinds if self.own is None else ():
            header = header_by(kind)
            if kind.header_rows == () and not header:
                last = max((number_in(key, "column") or 0 for key in kind.columns), default=0)
                fits = width == (len(kind.names or ()) or last)
            else:
                # Where objects are columns, their names say nothing of the kind.
                keys = [
                    k for k, c in kind.columns.items() if kind.layout != "columns" or c.role != "measurement"
                ]
                one, other = (
                    {fold(name) for name in names if as_point(name) is None} for names in (keys, header)
                )
                fits = 2 * len(one & other) > min(len(one), len(other))
            if fits:
                return kind
        return None

    def take_stated_roles(self, table: Table) -> None:
        """Those of the user's mapping or of the file's kind, and over them those of the options."""
        options, stated = self.reading.options, self.own or self.kind or Mapping()
        self.reading.is_given_used |= any(stated is each for each in self.reading.given)
        self.columns |= stated.listed_in(table)
        if self.own is None:
            # A number calls the same column in another file only if both lack a name for it.
            by_name = replace(
                stated, columns={k: c for k, c in stated.columns.items() if not number_in(k, "column")}
            )
            self.columns = {
                j: c for j, c in self.columns.items() if table.title(j) == str(j + 1)
            } | by_name.listed_in(table)
            self.mapping.rows = {key: role for key, role in stated.rows.items() if not number_in(key, "row")}
        elif self.own.sha256 or len(self.reading.given) == 1:
            self._require_named_columns(table, self.own)
        self._reasons |= dict.fromkeys(self.columns, "as its mapping says")
        if chosen := table.find(options.source_column or ""):
            self.assign(self.having("source"), "ignore", AS_ASKED)
        self.assign(chosen, "source")
        self.assign(table.find_all(options.keep), "measurement")
        self.assign(
            table.find_all([*self.reading.subgroup.columns, options.average_by or ""]) - {*chosen}, "name"
        )
        self.assign(table.find_all(options.exclude), "ignore", AS_ASKED)
        self.reading.found.update(
            filter(table.find, filter(None, [options.source_column, options.average_by, *options.exclude]))
        )

    def _require_named_columns(self, table: Table, own: Mapping) -> None:
        """A mapping that is for every file may name the columns of any of them."""
        keys = [key for key, column in own.columns.items() if column != Column() and ANY not in key]
        if lacking := [key for key in keys if not (table.find(key) or number_in(key, "column"))]:
            if own.sha256:
                raise InputError(
                    f"{table.name} lacks the columns {listed(lacking)}, which its mapping names."
                )
            self.note(f"it lacks the columns {listed(lacking)}, which the mapping names.")

    def having(self, *roles: Role) -> list[int]:
        return sorted(j for j, column in self.columns.items() if column.role in roles)

    def undecided(self, table: Table) -> list[int]:
        return [j for j in range(table.width) if j not in self.columns]

    def assign(self, columns: Any, role: Role, reason: str = "", question: str = "") -> None:
        """A column that is left out with a reason gets a note."""
        for j in columns:
            self.columns[j], self._reasons[j] = replace(self.columns.get(j, Column()), role=role), reason
            if question:
                self._questions[j] = question

    def found_columns(self, table: Table, finding: Finding) -> None:
        """Where the first table has fixed the features, it has answered every question of what is one."""
        places, features = [j for j in finding.places if j not in self.columns], self.reading.features
        names = [*dict.fromkeys(map(table.title, places))]
        if finding.is_certain:
            self.assign(places, finding.role, finding.text)
        elif features and self.mapping.layout == "rows" and table.header and finding.role != "source":
            self.assign(
                [j for j in places if fold(table.title(j)) not in features],
                "ignore",
                "as no features of the first table",
            )
        elif places:
            first, other = names[0], "--source-column" if finding.role == "source" else "--keep"
            hint = f"Proposed: {finding.role}. (As an option: --exclude {first!r} or {other} {first!r}.)"
            self.assign(places, finding.role, question=f"column {listed(names)} {finding.text}. {hint}")

    def found_rows(self, table: Table, finding: Finding, names: Sequence[str] = ()) -> None:
        """A row goes by its name, unless other rows have that name too."""
        places, rows = set(finding.places), self.mapping.rows
        of_others = {name for i, name in enumerate(names) if i not in places} if places else set()
        keys = {}
        for i in finding.places:
            name, number = names[i] if names else "", f"row {table.lines[i]}"
            if name not in rows and number not in rows:
                keys[name if name and name not in of_others else number] = i
        called = ", ".join(
            f"row {table.lines[i]}" + (f" ({names[i][:60]!r})" if names and names[i] else "")
            for i in [*keys.values()][:6]
        )
        for key in keys:
            rows[key] = "ignore" if finding.role == "ignore" else "measurement"
            if finding.is_certain:
                self.mapping.reasons[f"rows.{key}"] = finding.text
            else:
                self.mapping.questions[f"rows.{key}"] = f"{called} {finding.text}. Proposed: {finding.role}."

    def kept(self, table: Table) -> Table:
        """Without the rows that are ignored so far."""
        return without_ignored_rows(table, self.mapping, self.having(*NAMING))

    def finish(self, table: Table) -> None:
        """List the columns in the mapping, and say what is left out. The last is listed to show the table's width."""
        mapping, left_out = self.mapping, defaultdict(list)
        shown = sorted({*range(table.width)[:_MOST_LISTED], table.width - 1, *self.columns})
        patterns = {
            key: column for key, column in (self.own or self.kind or mapping).columns.items() if ANY in key
        }
        mapping.columns = {}
        for j in shown:
            column, key, reason = self.columns.get(j, Column()), table.title(j), self._reasons.get(j, "")
            if not (table.header and table.header[j]) or any(
                self.columns.get(k, Column()) != column for k in table.find(key)
            ):
                key = f"column {j + 1}"
            mapping.columns[key] = column
            if j in self._questions:
                mapping.questions[f"columns.{key}"] = self._questions[j]
            elif reason and column.role in _LEFT_OUT:
                mapping.reasons[f"columns.{key}"] = reason
                left_out["column", reason].append(table.title(j))
            elif j in mapping.stated_units:
                mapping.reasons[f"columns.{key}"] = f"in {mapping.stated_units[j]}, as the file states"
        mapping.columns |= patterns
        for key in (key for key, role in mapping.rows.items() if role == "ignore"):
            left_out["row", mapping.reasons.get(f"rows.{key}", "as its mapping says")].append(key)
        for (what, reason), names in left_out.items():
            self.note(f"left out {what}{'s' * (len(names) > 1)} {listed([*dict.fromkeys(names)])}, {reason}.")
