"""Weigh known sets against trace sets."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from kbf_jax import progress
from kbf_jax.api.grid import Block, assemble, blocks
from kbf_jax.api.reference import check_seed, tidy
from kbf_jax.api.result import Result, recorded
from kbf_jax.device import in_background, use_device
from kbf_jax.errors import KbfError
from kbf_jax.inference.nuts import Sampler
from kbf_jax.inference.priors import Priors
from kbf_jax.io.load import ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.kernels import KernelLike, choose_kernel
from kbf_jax.methods import Population, candidates
from kbf_jax.methods.scored import DEFAULT_KERNEL, CaseScores, case_scores
from kbf_jax.objects import Objects
from kbf_jax.settings import settings_from
from kbf_jax.validation.calibration import Calibration
from kbf_jax.validation.evaluator import Weighed
from kbf_jax.validation.interface import Raw

_SMALL_POPULATION = 30
_COPIED = "A trace object is an exact copy of a known object; check that they are separate measurements. "


class Basis(NamedTuple):
    """The calibration behind some of the reported values."""

    model: str
    sizes: tuple[int, int]  # of the pseudo-cases' known and trace sets
    sources: int  # in the population that was used
    calibration: Calibration


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison(Result):
    """The result of `compare`. `table` has a row for each pair of a known and a trace set.

    Attributes:
        bases: each calibration that was used, the first pair's first.
        alternatives: for a single case under `auto`, every model's value and cross-validated Cllr.
        scores: the population's and the first pair's kernel scores, for plots.
    """

    bases: list[Basis] = field(repr=False)
    alternatives: pd.DataFrame | None = field(repr=False)
    scores: CaseScores = field(repr=False)

    @property
    def log10_bf(self) -> float:
        """The value to report, for a single case. Positive values support a common source."""
        if len(self.table) != 1:
            raise ValueError(f"There are {len(self.table)} pairs. Read the column table['log10_bf'].")
        return float(self.table["log10_bf"].iloc[0])


def compare(
    population: TableLike,
    known: TableLike,
    trace: TableLike,
    *,
    model: str = "auto",
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: Priors | Mapping[str, float] | None = None,
    sampler: Sampler | Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | Mapping[str, Any] | None = None,
    posterior: bool | None = None,
) -> Comparison:
    """The calibrated, bounded Bayes factor of every known set against every trace set.

    Args:
        population, known, trace: each a path, a data frame with a `source` column, or a pair of an array and
            its labels. A known or trace table without labels is one set.
        model: `auto`, `profile`, `mvkd`, `score-lr`, `population` or `common-source`.
        kernel: a name, a mapping of `name` and settings, a `Kernel`, or a function of two feature vectors.
        scores: a precomputed score matrix. The tables then name objects and need no features.
        priors, sampler: for the score models.
        seed: for NUTS and importance sampling. The reported value does not depend on it.
        device: `cpu`, `gpu` or `auto`.
        read: how to read the tables.
        posterior: whether to sample the first pair's posterior. By default that is done for the two score
            models, and for a single case under `auto`, which also gets every model's value. False skips both.
    """
    priors, sampler = settings_from(Priors, priors).checked(), settings_from(Sampler, sampler)
    read, seed = settings_from(ReadOptions, read), check_seed(seed)
    with use_device(device) as used:
        progress.report("Reading")
        data = load({"population": population, "known": known, "trace": trace}, read, scores)
        chosen_kernel = choose_kernel(kernel, data.tables["population"])
        names = candidates(model, data.tables["population"], chosen_kernel)
        tables, notes = tidy(data.tables, chosen_kernel)
        known_names, trace_names = tables["known"].names, tables["trace"].names
        total = len(known_names) * len(trace_names)

        grid = blocks(tables, chosen_kernel, priors)
        alternatives = None
        if model == "auto" and total == 1 and posterior is not False:
            first = next(grid)
            # The population model takes longest, mostly in compiled code, so it gets the second core.
            with in_background(lambda: _fit_population_model(first, sampler, seed)) as background:
                table, bases, _ = _weigh_all([first], tables, names, seed, notes)
                others = {
                    m: _alternative(first, m, seed) for m in first.evaluator.weighers if m != Population.name
                }
                progress.report("Sampling the population model's posterior")
                draws, failure = background.result()
            notes += failure
            others[Population.name] = _alternative(first, Population.name, seed)
            alternatives = pd.DataFrame([others[m] for m in first.evaluator.weighers])
            alternatives["chosen"] = alternatives["model"] == table["model"].iloc[0]
        else:
            table, bases, first = _weigh_all(grid, tables, names, seed, notes)
            fit = first.evaluator.weighers[table["model"].iloc[0]].whole
            draws = None if posterior is False else fit.posterior(first.leading, sampler, seed)
            if draws is None and posterior:
                draws = first.evaluator.weighers[Population.name].whole.posterior(
                    first.leading, sampler, seed
                )
        if draws is not None:
            draws["posterior"].attrs |= {"known": known_names[0], "trace": trace_names[0]}
            if total > 1:
                notes.append(
                    f"The posterior is that of the first pair: {known_names[0]} and {trace_names[0]}."
                )
        shown_kernel = chosen_kernel or DEFAULT_KERNEL
        sample = case_scores(
            shown_kernel.fitted(first.evaluator.population), first.evaluator.population, first.leading
        )

    return Comparison(
        table=table,
        notes=list(dict.fromkeys(data.notes + notes)),
        settings=recorded(
            command="compare",
            model=model,
            kernel=chosen_kernel,
            score_kernel=shown_kernel,
            priors=priors,
            sampler=sampler,
            seed=seed,
            device=used,
            read=read,
        ),
        data=data,
        posterior=draws,
        bases=bases,
        alternatives=alternatives,
        scores=sample,
    )


def _weigh_all(
    grid: Iterable[Block], tables: Mapping[str, Objects], models: list[str], seed: int, notes: list[str]
) -> tuple[pd.DataFrame, list[Basis], Block]:
    """The table, the calibrations behind it, and the block of the first pair. Adds to `notes`."""
    parts: list[pd.DataFrame] = []
    bases: dict[int, Basis] = {}
    total = len(tables["known"].sizes) * len(tables["trace"].sizes)
    for block in grid:
        progress.report("Weighing the pairs", sum(len(part) for part in parts), total)
        model, reason = block.evaluator.choose(models, block.distinct.sizes)
        part, basis = _weigh(block, model, seed)
        parts.append(part)
        notes += [reason] if reason else []
        notes += [*block.evaluator.weighers[model].whole.notes, *_limits(basis, block)]
        if block.place.min() == 0:
            first, bases = block, {id(basis.calibration): basis, **bases}
        bases.setdefault(id(basis.calibration), basis)
    return assemble(parts, tables), list(bases.values()), first


def _factors(block: Block, model: str, seed: int) -> tuple[Weighed, Raw]:
    weighed = block.evaluator.weigh(model, block.distinct)
    raw = block.evaluator.weighers[model].whole.raw(block.given, seed)
    return weighed, raw or Raw(weighed.combined, np.zeros_like(weighed.combined))


def _weigh(block: Block, model: str, seed: int) -> tuple[pd.DataFrame, Basis]:
    evaluator, weigher = block.evaluator, block.evaluator.weighers[model]
    weighed, (raw, error) = _factors(block, model, seed)
    lower, upper = weighed.calibration.bounds
    low, high = np.minimum(weighed.calibration.interval(weighed.calibrated), weighed.ceiling)
    bound = np.select([weighed.reported <= lower, weighed.reported >= upper], ["lower", "upper"], "")
    copied = np.where(block.given.share_an_object(), _COPIED, "").astype(object)
    table = pd.DataFrame(
        {
            "model": model,
            "log10_bf": weighed.reported,
            "log10_bf_calibrated": weighed.calibrated,
            "log10_bf_raw": raw,
            "log10_lower_bound": lower,
            "log10_upper_bound": upper,
            "log10_bf_raw_error": error,
            "log10_bf_low": low,
            "log10_bf_high": high,
            "bound_reached": bound,
            "withheld": weighed.withheld,
            "guard": weighed.reason,
            "notes": [text.strip() for text in block.notes + copied + weighed.warning],
        },
        index=block.place,
    )
    return table, Basis(
        model, weigher.design(block.distinct.sizes), len(evaluator.population.sizes), weighed.calibration
    )


def _limits(basis: Basis, block: Block) -> list[str]:
    """What the population could not provide."""
    notes, (m, n) = [], block.distinct.sizes
    if (tried := round(basis.calibration.weights @ basis.calibration.cases.same)) < _SMALL_POPULATION:
        notes.append(
            f"The population is small. With only {tried} sources to validate on, the bounds are narrow, and hold "
            "back even clear evidence."
        )
    if sum(basis.sizes) < m + n:
        notes.append(
            f"The population's sources are too small to be split into sets of {m} and {n} objects, so the "
            f"calibration used sets of {basis.sizes[0]} and {basis.sizes[1]}."
        )
    return notes


def _alternative(block: Block, model: str, seed: int) -> dict[str, Any]:
    """A model's value for a single case. One that fails shows why, and no number."""
    try:
        weighed, raw = _factors(block, model, seed)
    except KbfError as error:
        return {"model": model, "error": str(error)}
    return {
        "model": model,
        "log10_bf": weighed.reported.item(),
        "log10_bf_calibrated": weighed.calibrated.item(),
        "log10_bf_raw": raw.log10_bf.item(),
        "log10_bf_raw_error": raw.error.item(),
        "cllr": weighed.calibration.metrics.cllr,
        "error": "",
    }


def _fit_population_model(block: Block, sampler: Sampler, seed: int) -> tuple[xr.DataTree | None, list[str]]:
    """Calibrate it, and sample its posterior or say why that failed."""
    weigher = block.evaluator.weighers[Population.name]
    with suppress(KbfError):  # its row among the alternatives meets the error again, and shows it
        weigher.calibration(block.distinct.sizes)
    try:
        return weigher.whole.posterior(block.leading, sampler, seed), []
    except KbfError as error:
        return None, [f"The population model has no posterior; the reported value does not use it. {error}"]
