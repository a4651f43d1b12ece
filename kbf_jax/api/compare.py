"""Weigh known sets against trace sets."""

from collections.abc import Mapping
from typing import Any, overload

from kbf_jax.api.comparison import CaseOptions, Comparison, weigh_case
from kbf_jax.api.frozen import Frozen
from kbf_jax.api.interval_test import IntervalTestLike
from kbf_jax.api.lists import ListSystem, WeighedList, require_only_a_list
from kbf_jax.api.modelling import FitSettings, PriorsLike, ReadLike, RecipeLike
from kbf_jax.api.system import as_system, system_and_data
from kbf_jax.errors import InputError
from kbf_jax.inference.sampler import Sampler
from kbf_jax.io.case_info import CaseInfoLike
from kbf_jax.io.comparisons import ComparisonsLike
from kbf_jax.io.load import ScoresLike, TableLike
from kbf_jax.io.results.store import PathLike
from kbf_jax.io.subgroup import SubgroupLike
from kbf_jax.kernels import KernelLike
from kbf_jax.validation.interface import Method


@overload
def compare(*, system: Frozen | PathLike, comparisons: ComparisonsLike, **options: Any) -> WeighedList: ...  # type: ignore[overload-overlap]
@overload
def compare(*tables: TableLike | None, **options: Any) -> Comparison: ...
def compare(  # type: ignore[misc]
    population: TableLike | None = None,
    known: TableLike | None = None,
    trace: TableLike | None = None,
    *,
    system: Frozen | PathLike | None = None,
    comparisons: ComparisonsLike | None = None,
    model: str | Method = "auto",
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    recipe: RecipeLike = None,
    relevant: SubgroupLike = None,
    interval_test: IntervalTestLike = None,
    case_info: CaseInfoLike = None,
    sampler: Sampler | Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadLike = None,
    posterior: bool | None = None,
    alternatives: bool = False,
) -> Comparison | WeighedList:
    """The calibrated, bounded Bayes factor of every known set against every trace set.

    With a population, it is `fit` and then the system's `compare`, and gives the same numbers.

    Args:
        population, known, trace: each a path, a data frame with a `source` column, or a pair of an array and
            its labels. A known or trace table without labels is one set.
        system: a fitted system or its file, in place of the population and of the settings of a fit.
        comparisons: in place of the tables, a list of scores, for a system that was fitted on such a list.
        model: `auto`, `profile`, `mvkd`, `score-lr`, `population`, `specific-source` or `common-source`.
        kernel: a name, a mapping of `name` and settings, a `Kernel`, or a function of two feature vectors.
        scores: a precomputed score matrix. The tables then name objects and need no features.
        priors, sampler: for the score models.
        recipe: tuning constants to change, by name.
        relevant: such as "type=float": the subgroup of the population that says what is rare.
        interval_test: True for that test beside the factor, or its `deviations` and `least_relative_deviation`.
        case_info: a TOML file or a mapping, whose entries open the report's statement.
        seed: for the posterior and importance sampling. The reported value does not depend on it.
        device: `cpu`, `gpu` or `auto`.
        read: how to read the tables.
        posterior: True samples each known set's posterior now, and compares the score models. By default only a
            score model samples now. False never samples.
        alternatives: for a single case, whether to fit and validate every other model too, and give its value.
    """
    if comparisons is not None:
        if system is None:
            raise InputError("Comparisons are weighed by a system. Make one with kbf fit --comparisons.")
        require_only_a_list(population=population, known=known, trace=trace, scores=scores, relevant=relevant)
        require_only_a_list(model=model, kernel=kernel, priors=priors, recipe=recipe)
        require_only_a_list(
            interval_test=interval_test, posterior=posterior, alternatives=alternatives or None
        )
        return as_system(system, ListSystem).compare(comparisons, case_info=case_info, read=read)
    if known is None or trace is None or (population is None) == (system is None):
        raise InputError("compare needs the known and the trace table, and either a population or a system.")
    options = CaseOptions.of(interval_test, case_info, sampler, seed, device, read, posterior, alternatives)
    sets, asked = {"known": known, "trace": trace}, FitSettings(model, kernel, priors, recipe, relevant)
    return weigh_case(
        *system_and_data(population, system, sets, asked, options.read, scores, device), options
    )
