"""A system for objects: how it is made from a record, saved and loaded, and what it can be asked."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd

from kbf_jax import __version__
from kbf_jax.api.case import read_against
from kbf_jax.api.comparison import CaseOptions, Comparison, weigh_case
from kbf_jax.api.frozen import NAME_LENGTH, SYSTEM, Earlier, Frozen, OfObjects
from kbf_jax.api.lists import ListSystem
from kbf_jax.api.modelling import FitSettings, ReadLike, settings_of
from kbf_jax.api.notes import on_gaps, on_the_fit
from kbf_jax.api.ranking import Search, checked_prior, rank
from kbf_jax.api.tables import validation_table
from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.io.load import Dataset, ScoresLike, TableLike
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.results.store import PathLike
from kbf_jax.recipe import METHOD_VERSION, Recipe
from kbf_jax.settings import settings_from
from kbf_jax.system import store
from kbf_jax.system.batches import never_validated, require_modest_grid
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.fitting import completed
from kbf_jax.system.record import Record
from kbf_jax.validation.case_types import Standing

F = TypeVar("F", bound=Frozen)


@dataclass(frozen=True, kw_only=True, eq=False)
class System(OfObjects):
    """A system that was fitted on a population. `table` has a row for each type of case."""

    @classmethod
    def of(cls, record: Record, fitted: Fitted, notes: list[str], inputs: dict[str, Any]) -> "System":
        settings = {"command": "fit", **settings_of(record)}
        data = Dataset({"population": fitted.population}, [], inputs, fitted.schema.objects)
        table = validation_table(settings["model"], fitted.validated)
        return cls(table=table, notes=notes, settings=settings, data=data, record=record, fitted=fitted)

    @classmethod
    def fitted_on(cls, record: Record, inputs: dict[str, Any], device: str) -> "System":
        """It validates each type of case when it first meets it."""
        with computing(device, needs_jax=any(method.needs_jax for method in record.methods)):
            fitted, notes = record.fit()
        return cls.of(
            record, fitted, [*on_gaps({"population": record.population}), *notes, *on_the_fit(fitted)], inputs
        )

    @classmethod
    def from_stored(cls, entries: Mapping[str, Any], fit: Fitted | None) -> "System":
        record = Record.of(entries)
        if fit is None:
            return cls.fitted_on(record, entries["inputs"], "cpu").completed()
        return cls.of(record, fit, [], entries["inputs"])

    def completed(self) -> Self:
        if not self.fitted.types:
            raise InputError(never_validated(Standing(), ()))
        with computing("auto", needs_jax=self.fitted.needs_jax):
            fitted = completed(self.fitted)
        return replace(self, fitted=fitted, table=validation_table(self.settings["model"], fitted.validated))

    @property
    def about(self) -> dict[str, str]:
        fitted = self.fitted
        return {
            "identity": fitted.identity,
            "model": fitted.model,
            "data": fitted.schema.description,
            "relevant": fitted.subgroup,
        }

    def stored(self) -> tuple[dict[str, Any], Fitted]:
        return self.record.entries(), self.fitted

    def compare(
        self, known: TableLike, trace: TableLike, *, scores: ScoresLike | None = None, **options: Any
    ) -> Comparison:
        """Weigh every known set against every trace set. The options are those of `kbf_jax.compare`."""
        checked = CaseOptions.of(**_open_options(options))
        return weigh_case(
            self, read_against(self, {"known": known, "trace": trace}, checked.read, scores), checked
        )

    def search(
        self,
        database: TableLike,
        trace: TableLike,
        *,
        prior_present: float = 0.5,
        scores: ScoresLike | None = None,
        device: str = "auto",
        read: ReadLike = None,
    ) -> Search:
        """Rank a database's sources for each trace set. The options are those of `kbf_jax.search`."""
        prior, read = checked_prior(prior_present), settings_from(ReadOptions, read)
        return rank(
            self,
            read_against(self, {"database": database, "trace": trace}, read, scores),
            prior,
            device,
            read,
        )


def _open_options(options: dict[str, Any]) -> dict[str, Any]:
    FitSettings(**{name: options[name] for name in FitSettings._fields if name in options}).require_unset()
    return {name: value for name, value in options.items() if name not in FitSettings._fields}


def load_system(path: PathLike) -> System | ListSystem:
    """The system in a file that `kbf fit` or `System.save` wrote, or in the folder that holds it.

    If its fit is that of another version of the method, it is refitted from its record, under a new name.
    """
    file = Path(path).expanduser()
    record, fit, checksum = store.read(file / SYSTEM if file.is_dir() else file)
    try:
        system = (ListSystem if "comparisons" in record else System).from_stored(record, fit)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: its record lacks or misstates {error}.") from error
    settings = record["settings"] | {"recipe": system.settings["recipe"]}
    system = replace(system, settings=settings, path=os.fspath(path))
    if system.about["identity"] == record["identity"]:
        return replace(system, notes=list(record["notes"]), release=record["release"], checksum=checksum)
    name, release = record["identity"][:NAME_LENGTH], record["release"]
    notice = (
        f"System {name} was fitted by kbf_jax {release}, with version {record['method_version']} of the method. "
        f"kbf_jax {__version__} has version {METHOD_VERSION}, so it was refitted from its record, as system "
        f"{system.name}. Its values and its validation are new."
    )
    lost = [
        f"The recipe's {each} no longer exists." for each in record["recipe"] if each not in Recipe.reasons()
    ]
    first = [f"When it was first fitted: {note}" for note in record["notes"] if note not in system.notes]
    earlier = Earlier(
        name, release, pd.DataFrame(record["validation"]), " ".join([notice, *record.get("lost", ()), *lost])
    )
    return replace(system, notes=[earlier.notice, *system.notes, *first], earlier=earlier)


def as_system(system: Frozen | PathLike, kind: type[F]) -> F:
    """The system, which must be one for objects or one for lists."""
    found = system if isinstance(system, Frozen) else load_system(system)
    if not isinstance(found, kind):
        takes = (
            "only --comparisons"
            if isinstance(found, ListSystem)
            else "tables of objects, and not --comparisons"
        )
        raise InputError(f"The system was fitted on {found.about['data']}, so it takes {takes}.")
    return found


def system_and_data(
    population: TableLike | None,
    system: Frozen | PathLike | None,
    sets: Mapping[str, TableLike],
    asked: FitSettings,
    read: ReadOptions,
    scores: ScoresLike | None,
    device: str,
) -> tuple[System, Dataset]:
    """A system, given or fitted; and the tables, read against it or with its population."""
    if system is not None:
        asked.require_unset()
        system = as_system(system, System)
        return system, read_against(system, sets, read, scores)
    data = asked.load({"population": population, **sets}, read, scores)
    require_modest_grid(
        data.tables.get("known", data.tables.get("database", data.tables["population"])), data.tables["trace"]
    )
    inputs = {role: own for role, own in data.inputs.items() if role not in sets}
    return System.fitted_on(asked.record(data, read), inputs, device), data
