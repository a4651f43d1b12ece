"""Measure how good each model's reported factors are."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kbf_jax import progress
from kbf_jax.api.grid import blocks
from kbf_jax.api.reference import check_seed, tidy
from kbf_jax.api.result import Result, recorded
from kbf_jax.device import use_device
from kbf_jax.errors import ConvergenceError, InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.io.load import ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.kernels import Kernel, KernelLike, choose_kernel
from kbf_jax.methods import applicable, candidates
from kbf_jax.objects import Objects
from kbf_jax.settings import settings_from
from kbf_jax.validation.calibration import RESAMPLES
from kbf_jax.validation.evaluator import Evaluator
from kbf_jax.validation.folds import (
    MIN_SOURCES,
    PseudoCases,
    deal,
    feasible_sizes,
    in_order,
    pseudo_cases,
    require_population,
    without,
)
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.metrics import Metrics, cross_entropy, metrics

_PAIRS = 6000  # different-source pairs in the cross-validation, for all folds together


class Outcomes(NamedTuple):
    """One model's factors for pairs whose truth is known."""

    reported: np.ndarray  # (P,) log10
    calibrated: np.ndarray  # (P,) before the bounds and guards
    cases: PseudoCases


@dataclass(frozen=True, kw_only=True, eq=False)
class Validation(Result):
    """The result of `validate`. `table` has a row for each model and test.

    Attributes:
        outcomes: by test (`cross-validation` or `outside`) and model, the factors behind each row.
    """

    outcomes: dict[tuple[str, str], Outcomes] = field(repr=False)


def validate(
    population: TableLike,
    known: TableLike | None = None,
    trace: TableLike | None = None,
    *,
    model: str | Sequence[str] | None = None,
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: Priors | Mapping[str, float] | None = None,
    known_size: int | None = None,
    trace_size: int | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | Mapping[str, Any] | None = None,
) -> Validation:
    """Cross-validate the reported factor by source, and test it on labelled cases if there are any.

    Each fold is scored by a whole run of `compare`'s method (scaling, kernel, calibration, bounds, guards and
    the choice of model) on the other folds alone.

    Args:
        known, trace: an outside test, in which sets that share a label share a source.
        model: one or several; by default `auto` and every model that applies.
        known_size, trace_size: objects in the cross-validation's sets. By default, the outside test's usual
            sizes, or else the population's sources split in two.
        seed: for the folds, the splits and the intervals.

    The other arguments are those of `compare`.
    """
    priors, read, seed = (
        settings_from(Priors, priors).checked(),
        settings_from(ReadOptions, read),
        check_seed(seed),
    )
    if (known is None) != (trace is None):
        raise InputError("An outside test needs both the known and the trace table.")
    given = {"population": population, "known": known, "trace": trace}
    with use_device(device) as used:
        progress.report("Reading")
        data = load({role: table for role, table in given.items() if table is not None}, read, scores)
        chosen_kernel = choose_kernel(kernel, data.tables["population"])
        tables, notes = tidy(data.tables, chosen_kernel)
        require_population(tables["population"], 2 * MIN_SOURCES)
        reference = in_order(tables["population"])
        asked = (
            [model]
            if isinstance(model, str)
            else model or ["auto", *applicable(reference, chosen_kernel, priors)]
        )
        models = _Models({name: candidates(name, reference, chosen_kernel) for name in asked}, notes)
        sizes = _sizes(tables, known_size, trace_size, notes)

        outside = _outside(tables, models, chosen_kernel, priors) if known is not None else {}
        crossed = _cross_validate(reference, sizes, models, chosen_kernel, priors, seed)
    outcomes = {
        (test, name): results[name]
        for test, results in (("cross-validation", crossed), ("outside", outside))
        for name in models.candidates
        if name in results
    }
    rows = [
        {"model": name, **_figures(outcome, seed), "test": test} for (test, name), outcome in outcomes.items()
    ]
    return Validation(
        table=pd.DataFrame(rows),
        notes=list(dict.fromkeys(data.notes + notes)),
        settings=recorded(
            command="validate",
            model=list(asked),
            kernel=chosen_kernel,
            priors=priors,
            known_size=sizes[0],
            trace_size=sizes[1],
            seed=seed,
            device=used,
            read=read,
        ),
        data=data,
        outcomes=outcomes,
    )


class _Models(NamedTuple):
    """The models under test. One that cannot be fitted drops out with a note, unless it is the last."""

    candidates: dict[str, list[str]]
    notes: list[str]

    def weigh(self, evaluator: Evaluator, pairs: Pairs) -> dict[str, np.ndarray]:
        """(2, P) reported and calibrated factors, by model."""
        weighed, values = {}, {}
        for name, among in list(self.candidates.items()):
            try:
                chosen, _ = evaluator.choose(among, pairs.sizes)
                if chosen not in weighed:
                    weighed[chosen] = evaluator.weigh(chosen, pairs)
                values[name] = np.array([weighed[chosen].reported, weighed[chosen].calibrated])
            except ConvergenceError as error:
                if len(self.candidates) == 1:
                    raise
                del self.candidates[name]
                self.notes.append(f"The {name} model failed, and is left out. {error}")
        return values


def _sizes(
    tables: dict[str, Objects], known: int | None, trace: int | None, notes: list[str]
) -> tuple[int, int]:
    if any(
        size is not None and (not isinstance(size, int | np.integer) or size < 1) for size in (known, trace)
    ):
        raise InputError("The sizes of the known and trace sets must be whole numbers, 1 or more.")
    if "known" in tables:
        usual = [int(np.median(tables[role].sizes)) for role in ("known", "trace")]
    else:
        usual = list(feasible_sizes(tables["population"], 5, 5))
    wanted = known or usual[0], trace or usual[1]
    sizes = feasible_sizes(tables["population"], *wanted, least=2 * MIN_SOURCES)
    if sizes != wanted and (known or trace or "known" in tables):
        notes.append(
            f"The population's sources are too small to be split into sets of {wanted[0]} and {wanted[1]} objects, "
            f"so the cross-validation used {sizes[0]} and {sizes[1]}."
        )
    return sizes


def _cross_validate(
    population: Objects,
    sizes: tuple[int, int],
    models: _Models,
    kernel: Kernel | None,
    priors: Priors,
    seed: int,
) -> dict[str, Outcomes]:
    rng = np.random.default_rng(seed)
    folds, values, cases = deal(population, rng), defaultdict(list), []
    for fold in progress.track(folds, "Validating, fold by fold"):
        rest = in_order(without(population, fold))
        pairs, truth = pseudo_cases(population, fold, sizes, _PAIRS // len(folds), rng)
        for name, value in models.weigh(Evaluator(rest, applicable(rest, kernel, priors)), pairs).items():
            values[name].append(value)
        cases.append(truth)
    return {
        name: Outcomes._make([*np.hstack(values[name]), PseudoCases(*np.hstack(cases))])
        for name in models.candidates
    }


def _outside(
    tables: dict[str, Objects], models: _Models, kernel: Kernel | None, priors: Priors
) -> dict[str, Outcomes]:
    known, trace = tables["known"].names, tables["trace"].names
    labels = np.unique(known + trace, return_inverse=True)[1]
    cases = PseudoCases(
        np.repeat(labels[: len(known)], len(trace)), np.tile(labels[len(known) :], len(known))
    )
    if cases.same.all() or not cases.same.any():
        raise InputError(
            "An outside test needs known and trace sets that share a label, and some that do not."
        )
    values = {name: np.empty((2, len(cases.first))) for name in models.candidates}
    for block in blocks(tables, kernel, priors):
        if (block.given.share_an_object() & cases.same[block.place]).mean() > 0.1 * cases.same[
            block.place
        ].mean():
            models.notes.append(
                "Many trace objects are exact copies of known ones, which flatters the outside test."
            )
        for name, value in models.weigh(block.evaluator, block.distinct).items():
            values[name][:, block.place] = value
    return {name: Outcomes._make([*values[name], cases]) for name in models.candidates}


def _figures(outcome: Outcomes, seed: int) -> dict[str, float]:
    """The metrics, with 90% intervals from resampling the sources."""
    same, weights = outcome.cases.same, outcome.cases.weights()
    # Rounding pools the pairs into a few hundred levels, so that a resample is cheap.
    level, index = np.unique(outcome.reported.round(3), return_inverse=True)
    values, truth, cell = np.tile(level, 2), np.repeat([False, True], len(level)), index + same * len(level)
    resampled = [
        metrics(values, truth, np.bincount(cell, weights * w, len(values)))
        for w in outcome.cases.resample(RESAMPLES, np.random.default_rng(seed))
        if w[same].any() and w[~same].any()
    ]
    figures = metrics(outcome.reported, same, weights)._asdict()
    for name, (low, high) in zip(
        Metrics._fields, np.quantile(resampled, [0.05, 0.95], axis=0).T, strict=True
    ):
        figures |= {f"{name}_low": low, f"{name}_high": high}
    return figures | {
        "cllr_calibrated": cross_entropy(outcome.calibrated, same, weights),
        "same_source_pairs": int(same.sum()),
        "different_source_pairs": int((~same).sum()),
    }
