"""Test whether known and trace sets are indistinguishable, and how many other sources would be too."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
import pandas as pd

from kbf_jax import progress
from kbf_jax.api.modelling import PriorsLike, ReadLike
from kbf_jax.api.result import Result, recorded
from kbf_jax.api.tables import pair_table
from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.io.load import ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.kernels import Kernel, KernelLike, choose_kernel
from kbf_jax.methods.scored import default_kernel
from kbf_jax.methods.two_stage.procedure import Reference, TwoStageTest
from kbf_jax.objects import Objects
from kbf_jax.recipe import DEFAULT_RECIPE
from kbf_jax.settings import check_seed, settings_from
from kbf_jax.system.batches import batches, every_pair, never_validated, require_distinct_sets
from kbf_jax.system.fitted import narrowed
from kbf_jax.system.population import Prepared, prepare
from kbf_jax.system.strays import Strays
from kbf_jax.validation.folds import require_population
from kbf_jax.validation.ordering import Ordering

NO_RESULT = "No result is given."
MOST_REFITS = 400


@dataclass(frozen=True, kw_only=True, eq=False)
class TwoStage(Result):
    """The result of `two_stage`.

    `table` has a row for each pair: `known`, `trace`, `h`, `threshold`, `indistinguishable` (h reaches the
    threshold), `match_probability` and `notes`. A pair that was never validated has only its note.

    Attributes:
        references: the pseudo-cases behind each threshold that was used, the first pair's first.
    """

    references: list[Reference] = field(repr=False)


def two_stage(
    population: TableLike,
    known: TableLike,
    trace: TableLike,
    *,
    alpha: float = 0.05,
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadLike = None,
) -> TwoStage:
    """The two-stage test of every known set against every trace set.

    Args:
        population, known, trace: as for `compare`.
        alpha: the rate at which a trace may be rejected from its true source.
        kernel: a name, a mapping of `name` and settings, a `Kernel`, or a function of two feature vectors.
        scores: a precomputed score matrix. The tables then name objects and need no features.
        priors: `putative_theta_sd`, `putative_sigma_shape` and `share_concentration` apply.
        seed: only recorded. Nothing is simulated, and the folds depend on the population's values alone.
        device: `cpu`, `gpu` or `auto`.
        read: how to read the tables.
    """
    priors, read = settings_from(Priors, priors).checked(), settings_from(ReadOptions, read)
    alpha, seed = check_alpha(alpha), check_seed(seed)
    with computing(device) as used:
        progress.report("Reading")
        data = load(
            {"population": population, "known": known, "trace": trace}, read, scores, short_spectra=True
        )
        chosen_kernel = choose_kernel(kernel, data.tables["population"])
        score_kernel = chosen_kernel or default_kernel()
        prepared = prepare(data.tables["population"], chosen_kernel, DEFAULT_RECIPE)
        tests = Tests(prepared, score_kernel, priors, alpha)
        table, references, notes = _test_all(tests, data.tables["known"], data.tables["trace"])

    return TwoStage(
        table=table,
        notes=list(dict.fromkeys(data.notes + prepared.notes + notes)),
        settings=recorded(
            command="two-stage",
            alpha=alpha,
            kernel=chosen_kernel,
            score_kernel=score_kernel,
            priors=priors,
            seed=seed,
            device=used,
            read=read,
        ),
        data=data,
        references=references,
    )


class Tests:
    """The test of one population and, for sets that stand in it, of the population without their sources."""

    def __init__(self, prepared: Prepared, kernel: Kernel, priors: Priors, alpha: float) -> None:
        self.prepared, self._priors, self.alpha = prepared, priors, alpha
        self._population = narrowed(prepared.objects, prepared.columns)
        self._kernel = kernel.for_population(self._population)
        self._fitted: dict[frozenset[int], TwoStageTest] = {}

    def without(self, sources: frozenset[int]) -> TwoStageTest:
        if sources not in self._fitted:
            rest = self._population.without(np.array(sorted(sources), int))
            require_population(rest)
            self._fitted[sources] = TwoStageTest(
                Ordering.of(rest).sources(rest), self._kernel, self._priors, self.alpha
            )
        return self._fitted[sources]


def _test_all(
    tests: Tests, known: Objects, trace: Objects
) -> tuple[pd.DataFrame, list[Reference], list[str]]:
    """The table, the thresholds behind it, and notes on the run."""
    every = every_pair(known, trace)
    screen, columns = tests.prepared.screen, tests.prepared.columns
    strays = Strays.of(tests.prepared.objects, DEFAULT_RECIPE)
    known, on_known, divided = strays.set_aside(known)
    on_strays = np.add.outer(on_known, strays.notes_on_traces(trace)).ravel()
    screened = screen.sets(known, "known"), screen.sets(trace, "trace")
    holders = [{each.holders for each in side} for side in screened]
    if (refits := len({one | other for one in holders[0] for other in holders[1]})) > MOST_REFITS:
        raise InputError(
            f"So many of the known and trace sets also stand in the population that it would have to be refitted "
            f"{refits:,} times, and the limit is {MOST_REFITS}. Take those sources out of the population."
        )
    total = len(known.sizes) * len(trace.sizes)
    h, level, probability = np.full((3, total), np.nan)
    (pair_notes, obstacles), used, notes = np.full((2, total), "", object), {}, []
    for batch in batches(*screened, every, screen.copies):
        test, obstacles[batch.place] = tests.without(batch.left_out), batch.obstacle
        if batch.obstacle or (reference := test.reference(batch.case_type)) is None:
            pair_notes[batch.place] = (
                f"{NO_RESULT} {batch.obstacle or never_validated(batch.standing, test.types)}"
            )
            continue
        pairs = batch.distinct._replace(values=columns(batch.distinct.values))
        h[batch.place], level[batch.place] = test.h(pairs, reference), reference.threshold
        probability[batch.place] = test.match_probability(pairs, h[batch.place], reference)
        pair_notes[batch.place] = [text.strip() for text in on_strays[batch.place] + batch.notes]
        notes += limits(reference, pairs.sizes, tests.alpha)
        used[batch.place.min()] = reference
    require_distinct_sets(obstacles)
    untestable = divided.repeat(len(trace.sizes))
    h[untestable] = level[untestable] = probability[untestable] = np.nan
    pair_notes[untestable] = [f"{NO_RESULT} {text.strip()}" for text in on_strays[untestable]]
    if mixed := np.count_nonzero(on_known != ""):
        notes.append(
            f"Known sets that do not hang together: {mixed} of {len(on_known)}. See their pairs' notes."
        )
    decided = {"h": h, "threshold": level, "indistinguishable": decisions(h >= level, np.isnan(h))}
    table = pair_table(known, trace, decided | {"match_probability": probability, "notes": pair_notes})
    return table, list({id(used[place]): used[place] for place in sorted(used)}.values()), notes


def decisions(answers: np.ndarray, untested: np.ndarray) -> np.ndarray | pd.arrays.BooleanArray:
    """A column of answers, in which a pair that was not tested has none."""
    return pd.arrays.BooleanArray(answers, untested) if untested.any() else answers


def check_alpha(alpha: float) -> float:
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    return float(alpha)


def limits(reference: Reference, sizes: tuple[int, int], alpha: float) -> list[str]:
    """What the population could not provide."""
    notes = []
    if reference.sources < (needed := int(np.ceil(1 / alpha - 1 - 1e-9))):
        notes.append(
            f"A level of {alpha:g} needs at least {needed} sources to be assured. With {reference.sources}, "
            f"a trace may be rejected from its true source in up to 1 case in {reference.sources + 1}."
        )
    if reference.sizes != sizes:
        notes.append(
            f"Sets of {sizes[0]} and {sizes[1]} objects were not validated, so the sets were tested in parts of "
            f"{reference.sizes[0]} and {reference.sizes[1]}, the nearest sizes that were. h is their median."
        )
    return notes
