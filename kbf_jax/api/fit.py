"""Fit a system once, or bring a saved one up to this release."""

from dataclasses import replace
from typing import Any, overload

from kbf_jax.api.change import changes
from kbf_jax.api.frozen import Frozen
from kbf_jax.api.lists import ListSystem, fit_on_list, require_only_a_list
from kbf_jax.api.modelling import FitSettings, PriorsLike, ReadLike, RecipeLike
from kbf_jax.api.result import recorded
from kbf_jax.api.system import System, as_system, load_system
from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.io.comparisons import ComparisonsLike
from kbf_jax.io.load import ScoresLike, TableLike
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.results.store import PathLike
from kbf_jax.io.subgroup import SubgroupLike
from kbf_jax.kernels import KernelLike
from kbf_jax.settings import settings_from
from kbf_jax.validation.interface import Method


@overload
def fit(population: TableLike, **options: Any) -> System: ...
@overload
def fit(*, comparisons: ComparisonsLike, **options: Any) -> ListSystem: ...
@overload
def fit(*, previous: Frozen | PathLike, **options: Any) -> System | ListSystem: ...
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
    previous: Frozen | PathLike | None = None,
    device: str = "auto",
    read: ReadLike = None,
) -> System | ListSystem:
    """Fit, calibrate and validate a system for every type of case that the population supports.

    Args:
        comparisons: in place of the population, a labelled list of scores. It takes only `recipe` and `read`.
        model: as for `compare`, or a `Method` of your own.
        recipe: tuning constants to change, by name.
        previous: an earlier system, or its file. The result's `changes` then sets the two side by side.
            Without a population, it is that system for this release: refitted from its record, if need be.

    The other arguments are those of `compare`.
    """
    if comparisons is not None:
        require_only_a_list(population=population, scores=scores, relevant=relevant, previous=previous)
        require_only_a_list(model=model, kernel=kernel, priors=priors)
        return fit_on_list(comparisons, recipe, read)
    asked, read = FitSettings(model, kernel, priors, recipe, relevant), settings_from(ReadOptions, read)
    if population is None:
        if previous is None:
            raise InputError("fit needs a population, comparisons, or a previous system.")
        asked.require_unset()
        earlier = previous if isinstance(previous, Frozen) else load_system(previous)
        return _after(earlier, replace(earlier, checksum=None, path=None, earlier=None))
    before = previous and as_system(previous, System)
    data = asked.load({"population": population}, read, scores)
    record = asked.record(data, read)
    with computing(device, needs_jax=any(method.needs_jax for method in record.methods)) as used:
        system = System.fitted_on(record, data.inputs, device).completed()
    system = replace(
        system, notes=data.notes + system.notes, settings=system.settings | recorded(device=used, read=read)
    )
    return _after(before, system) if isinstance(before, System) else system


def _after(previous: Frozen, system: Any) -> Any:
    """The system, with what changed."""
    table, notes = changes(previous, system)
    cited = previous.citation
    if previous.earlier:
        cited |= {"name": previous.earlier.name, "release": previous.earlier.release}
    return replace(
        system, changes=table, notes=system.notes + notes, settings=system.settings | {"previous": cited}
    )
