"""Measure how good each model's reported factors are."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd

from kbf_jax.api.case import WeighedCase
from kbf_jax.api.lists import require_only_a_list, validate_on_list
from kbf_jax.api.modelling import FitSettings, PriorsLike, ReadLike, RecipeLike, load_for_a_fit, settings_of
from kbf_jax.api.result import Validation, recorded
from kbf_jax.api.system import System
from kbf_jax.api.tables import CROSS_VALIDATION, OUTSIDE, validation_table
from kbf_jax.device import computing
from kbf_jax.errors import ConvergenceError, InputError
from kbf_jax.io.comparisons import ComparisonsLike
from kbf_jax.io.load import ScoresLike, TableLike
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.subgroup import SubgroupLike
from kbf_jax.kernels import KernelLike
from kbf_jax.methods import MODELS
from kbf_jax.objects import Objects
from kbf_jax.settings import check_seed, settings_from
from kbf_jax.system.batches import never_validated
from kbf_jax.system.fitted import Basis, Fitted
from kbf_jax.validation.case_types import USUAL_SIZES, CaseType, Standing, stand_ins
from kbf_jax.validation.folds import MIN_SOURCES, require_population
from kbf_jax.validation.interface import Method
from kbf_jax.validation.performance import Performance
from kbf_jax.validation.pseudo_cases import Truth


def validate(
    population: TableLike | None = None,
    known: TableLike | None = None,
    trace: TableLike | None = None,
    *,
    comparisons: ComparisonsLike | None = None,
    log10_ratios: str | None = None,
    model: str | Method | Sequence[str | Method] | None = None,
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    recipe: RecipeLike = None,
    relevant: SubgroupLike = None,
    known_size: int | None = None,
    trace_size: int | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadLike = None,
) -> Validation:
    """Cross-validate the reported factor by source, and test it on labelled cases if there are any.

    The cross-validated figures are those that `fit` stores, and that a case's report quotes.

    Args:
        known, trace: an outside test, in which sets that share a label share a source. The cross-validation is
            then that of its commonest type of case.
        comparisons: a labelled list of scores, in place of all the tables.
        log10_ratios: its column of another system's ratios, which are then judged as they stand.
        model: one or several; by default `auto` and every model that applies.
        known_size, trace_size: objects in the cross-validation's sets. By default, the outside test's usual
            sizes, or else the nearest to five that the population can supply.
        seed: only recorded. The folds depend on the population's values alone.

    The other arguments are those of `compare`.
    """
    if comparisons is not None:
        require_only_a_list(population=population, known=known, trace=trace, scores=scores, relevant=relevant)
        require_only_a_list(
            model=model, kernel=kernel, priors=priors, known_size=known_size, trace_size=trace_size
        )
        return validate_on_list(comparisons, log10_ratios, recipe, read)
    if population is None or log10_ratios is not None:
        raise InputError(
            "validate needs a population or comparisons. log10_ratios names a column of the comparisons."
        )
    read, seed = settings_from(ReadOptions, read), check_seed(seed)
    if (known is None) != (trace is None):
        raise InputError("An outside test needs both the known and the trace table.")
    if any(
        size is not None and (not isinstance(size, Integral) or size < 1) for size in (known_size, trace_size)
    ):
        raise InputError("The sizes of the known and trace sets must be whole numbers, 1 or more.")
    given = {"population": population, "known": known, "trace": trace}
    names = [model] if isinstance(model, str | Method) else model or MODELS
    data = load_for_a_fit(given, read, scores, relevant, kernel, *names)
    reference, notes = data.tables["population"], list(data.notes)
    require_population(reference, 2 * MIN_SOURCES)
    sets = (data.tables["known"], data.tables["trace"]) if known is not None else None
    truth = sets and _truth(*sets)
    usual = [int(np.median(each.sizes)) for each in sets] if sets else USUAL_SIZES
    wanted = known_size or usual[0], trace_size or usual[1]

    records = [FitSettings(name, kernel, priors, recipe).record(data, read) for name in names]
    records = [each for each in records if model or not each.methods[0].obstacle(reference)]
    crossed, outside = {}, {}
    for record in records:
        name = settings_of(record)["model"]
        try:
            with computing(device, needs_jax=any(method.needs_jax for method in record.methods)) as used:
                system = System.fitted_on(record, data.inputs, device)
                case = WeighedCase.of(system, data, "known", device) if truth else None
                crossed[name] = _basis(system.fitted, case, wanted)
        except ConvergenceError as error:
            if len(records) == 1:
                raise
            notes.append(f"The {name} model failed, and is left out. {error}")
            continue
        if truth and case:
            outside[name] = _outside(case, truth, notes)
        notes += system.notes

    first = next(iter(crossed.values()))
    if sorted(sizes := first.case_type.sizes) != sorted(wanted) and (known_size or trace_size or sets):
        notes.append(
            f"Sets of {wanted[0]} and {wanted[1]} objects are not validated, as the population's sources are too "
            f"small or those sizes lie between two that are. The cross-validation used {sizes[0]} and {sizes[1]}."
        )
    rows = [validation_table(name, [each]) for name, each in crossed.items()]
    rows += [
        pd.DataFrame([{"model": name, **each.figures, "test": OUTSIDE}]) for name, each in outside.items()
    ]
    return Validation(
        table=pd.concat(rows, ignore_index=True).fillna(dict.fromkeys(Standing._fields, "")),
        notes=list(dict.fromkeys(notes)),
        settings={
            "command": "validate",
            **settings_of(records[0]),
            "model": [settings_of(each)["model"] for each in records],
        }
        | recorded(known_size=sizes[0], trace_size=sizes[1], seed=seed, device=used, read=read),
        data=data,
        outcomes={(CROSS_VALIDATION, name): each.performance.tally for name, each in crossed.items()}
        | {(OUTSIDE, name): each.tally for name, each in outside.items()},
    )


def _truth(known: Objects, trace: Objects) -> Truth:
    source = np.unique(known.names + trace.names, return_inverse=True)[1]
    of_known, of_trace = source[: len(known.names)], source[len(known.names) :]
    truth = Truth(of_known.repeat(len(of_trace)), np.tile(of_trace, len(of_known)))
    if truth.same.all() or not truth.same.any():
        raise InputError(
            "An outside test needs known and trace sets that share a label, and some that do not."
        )
    return truth


def _basis(system: Fitted, case: WeighedCase | None, sizes: tuple[int, int]) -> Basis:
    """That for sets of those sizes, measured as most of the outside test's pairs were, or else as is usual."""
    met = case.outcome.sets.basis[case.outcome.sets.basis >= 0] if case else np.empty(0, int)
    likely = [system.type_of(int(np.bincount(met).argmax()))] if len(met) else system.types[:1]
    if not (
        found := [
            own
            for each in likely
            for own in stand_ins(CaseType(each.standing, sizes), system.types, system.symmetric)
        ]
    ):
        raise InputError(never_validated(Standing(), system.types))
    return system.basis(system.basis_number(found[0][0], 0))


def _outside(case: WeighedCase, truth: Truth, notes: list[str]) -> Performance:
    weighed, resamples = case.outcome.sets, case.system.fitted.recipe.resamples
    reported, calibrated = weighed.reported, weighed.calibrated
    if (unweighed := np.isnan(calibrated)).any():
        notes.append(
            f"{unweighed.sum():,} pairs of the outside test could not be weighed, and count as a factor of 1. "
            + pd.Series(weighed.guard[unweighed]).mode().iloc[0]
        )
    return Performance.of(
        reported, calibrated, truth, truth.weights(), truth, resamples, weighed.distinguishable
    )
