"""Fit a system once, save it, and load it again."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import pandas as pd

from kbf_jax import progress
from kbf_jax.api.change import changes
from kbf_jax.api.frozen import SYSTEM, Frozen
from kbf_jax.api.lists import ListSystem, fit_on_list, require_only_a_list
from kbf_jax.api.modelling import Modelling, PriorsLike, ReadLike, RecipeLike, load_for_a_fit
from kbf_jax.api.result import recorded
from kbf_jax.api.tables import validation_table
from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.io.comparisons import ComparisonsLike
from kbf_jax.io.load import Dataset, ScoresLike, TableLike
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.store import PathLike
from kbf_jax.io.subgroup import SubgroupLike
from kbf_jax.kernels import KernelLike
from kbf_jax.settings import settings_from
from kbf_jax.system import store
from kbf_jax.system.contents import ForOneRunError
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.grid import never_validated
from kbf_jax.system.listed import FittedList
from kbf_jax.validation.case_types import Standing
from kbf_jax.validation.interface import Method

if TYPE_CHECKING:
    from kbf_jax.api.compare import Comparison
    from kbf_jax.api.search import Search

F = TypeVar("F", bound=Frozen)


@dataclass(frozen=True, kw_only=True, eq=False)
class System(Frozen):
    """A system that was fitted on a population. `table` has a row for each type of case.

    Attributes:
        fitted: all that a case needs.
        changes: if it was fitted with `previous`, how it differs from that system.
        refit: if it was fitted for one run, what fits it again for the sets of another.
    """

    fitted: Fitted = field(repr=False)
    changes: pd.DataFrame | None = field(default=None, repr=False)
    refit: Callable[[Dataset], System] | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, fitted: Fitted, notes: list[str], settings: dict[str, Any], inputs: dict[str, Any], **more: Any
    ) -> System:
        data = Dataset({"population": fitted.population}, [], inputs, fitted.schema.objects)
        table = validation_table(settings["model"], fitted)
        return cls(table=table, notes=notes, settings=settings, data=data, fitted=fitted, **more)

    @property
    def about(self) -> dict[str, str]:
        fitted = self.fitted
        return {
            "identity": fitted.identity,
            "model": fitted.model,
            "data": fitted.schema.description,
            "relevant": fitted.subgroup,
        }

    def stored(self) -> Fitted:
        if not self.fitted.serves_all:
            raise ForOneRunError
        return self.fitted

    def compare(self, known: TableLike, trace: TableLike, **options: Any) -> Comparison:
        """Weigh every known set against every trace set. The options are those of `kbf_jax.compare`."""
        from kbf_jax.api.compare import compare

        return compare(known=known, trace=trace, system=self, **options)

    def search(self, database: TableLike, trace: TableLike, **options: Any) -> Search:
        """Rank a database's sources for each trace set. The options are those of `kbf_jax.search`."""
        from kbf_jax.api.search import search

        return search(database=database, trace=trace, system=self, **options)


def load_system(path: PathLike) -> System | ListSystem:
    """The system in a file that `kbf fit` or `System.save` wrote, or in the folder that holds it."""
    file = Path(path).expanduser()
    content, checksum = store.read(file / SYSTEM if file.is_dir() else file)
    kind = ListSystem if isinstance(content["fitted"], FittedList) else System
    origin = {"release": content["release"], "checksum": checksum, "path": os.fspath(path)}
    return kind.of(
        content["fitted"], list(content["notes"]), content["settings"], content["inputs"], **origin
    )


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


@overload
def fit(population: TableLike, **options: Any) -> System: ...
@overload
def fit(*, comparisons: ComparisonsLike, **options: Any) -> ListSystem: ...
def fit(  # type: ignore[misc]
    population: TableLike | None = None,
    *,
    comparisons: ComparisonsLike | None = None,
    model: str | Method = "auto",
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    recipe: RecipeLike = None,
    relevant: SubgroupLike = None,
    previous: System | PathLike | None = None,
    device: str = "auto",
    read: ReadLike = None,
) -> System | ListSystem:
    """Fit, calibrate and validate a system for every type of case that the population supports.

    Args:
        comparisons: in place of the population, a labelled list of scores. It takes only `recipe` and `read`.
        model: as for `compare`, or a `Method` of your own.
        recipe: tuning constants to change, by name.
        previous: an earlier system, or its file. The result's `changes` then sets the two side by side.

    The other arguments are those of `compare`.
    """
    if comparisons is not None:
        require_only_a_list(population=population, scores=scores, relevant=relevant, previous=previous)
        require_only_a_list(model=model, kernel=kernel, priors=priors)
        return fit_on_list(comparisons, recipe, read)
    if population is None:
        raise InputError("fit needs a population, or comparisons.")
    read, earlier = settings_from(ReadOptions, read), previous and as_system(previous, System)
    progress.report("Reading")
    data = load_for_a_fit({"population": population}, read, scores, relevant, model, kernel)
    modelling = Modelling.of(model, kernel, priors, recipe, data.tables["population"])
    needs_jax = modelling.needs_jax or (isinstance(earlier, System) and earlier.fitted.needs_jax)
    with computing(device, needs_jax=needs_jax) as used:
        fitted, notes = modelling.fit(data, read)
        if not fitted.validated:
            raise InputError(never_validated(Standing(), ()))
        settings = {"command": "fit", **modelling.settings, **recorded(device=used, read=read)}
        system = System.of(fitted, data.notes + notes, settings, data.inputs)
        if not isinstance(earlier, System):
            return system
        table, more = changes(earlier.fitted, fitted)
    return replace(
        system, changes=table, notes=system.notes + more, settings=settings | {"previous": earlier.citation}
    )
