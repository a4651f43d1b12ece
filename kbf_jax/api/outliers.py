"""Does any object not belong with the others of its set?"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kbf_jax.api.modelling import PriorsLike, ReadLike
from kbf_jax.api.result import Result, recorded
from kbf_jax.api.two_stage import NO_RESULT, Tests, check_alpha, decisions, limits
from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.io.load import ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.kernels import KernelLike, choose_kernel
from kbf_jax.methods.scored import default_kernel
from kbf_jax.methods.two_stage.outliers import KERNEL_ALONE, MIN_ALONE, MOST_OTHERS, h_alone, shuffled
from kbf_jax.objects import Objects
from kbf_jax.recipe import DEFAULT_RECIPE
from kbf_jax.settings import settings_from
from kbf_jax.system.batches import never_validated
from kbf_jax.system.population import prepare
from kbf_jax.validation.case_types import APART, TOGETHER, UNSAID, CaseType, Standing
from kbf_jax.validation.folds import require_modest_sets
from kbf_jax.validation.interface import Pairs

_UNCHECKED = (
    "Without a population the threshold comes from simulated sets, whose objects vary along one direction. A "
    "population would validate it for this material."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Outliers(Result):
    """The result of `outliers`. `table` has `source`, `h`, `threshold` and `outlier` for each object."""


def outliers(
    known: TableLike,
    *,
    population: TableLike | None = None,
    alpha: float = 0.05,
    kernel: KernelLike | None = None,
    scores: ScoresLike | None = None,
    priors: PriorsLike = None,
    device: str = "auto",
    read: ReadLike = None,
) -> Outliers:
    """Test each object against the others of its set, by the single-source model.

    Args:
        known: one or more sets, each meant to come from one source. A set needs five objects, or two if there
            is a population, and may have 1,000.
        population: other sources' replicates, which give the prior and a validated threshold.
        alpha: the rate at which a sound object may be flagged. It applies to each object, not to each set.
        kernel, scores, priors, device, read: as for `two_stage`.
    """
    priors, read = settings_from(Priors, priors).checked(), settings_from(ReadOptions, read)
    alpha, given = check_alpha(alpha), {} if population is None else {"population": population}
    with computing(device) as used:
        data = load(given | {"known": known}, read, scores)
        sets, least = data.tables["known"], 2 if given else MIN_ALONE
        if sets.sizes.min() < least:
            raise InputError(
                f"A set needs at least {MIN_ALONE} objects to be checked on its own, or 2 with a "
                f"population, but {sets.names[sets.sizes.argmin()]!r} has {sets.sizes.min()}."
            )
        require_modest_sets(sets)
        chosen = choose_kernel(kernel, sets)
        score_kernel = chosen or (default_kernel() if given else KERNEL_ALONE)
        h, level = np.full((2, len(sets)), np.nan)
        if given:
            tests = Tests(
                prepare(data.tables["population"], chosen, DEFAULT_RECIPE), score_kernel, priors, alpha
            )
            notes = list(tests.prepared.notes)
            for rows in sets.rows:
                h[rows], level[rows], on_the_set = _with_population(sets.take(rows), tests)
                notes += on_the_set
        else:
            notes = [_UNCHECKED]
            for rows in sets.rows:
                h[rows], level[rows] = h_alone(sets.take(rows), score_kernel, priors, alpha)

    return Outliers(
        table=pd.DataFrame(
            {"source": sets.labels, "h": h, "threshold": level, "outlier": decisions(h < level, np.isnan(h))}
        ),
        notes=list(dict.fromkeys(data.notes + notes)),
        settings=recorded(
            command="outliers",
            alpha=alpha,
            kernel=chosen,
            score_kernel=score_kernel,
            priors=priors,
            device=used,
            read=read,
        ),
        data=data,
    )


def _with_population(one: Objects, tests: Tests) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The h and the threshold of each object of one set, and notes. A source that holds the set is left out."""
    screen, columns = tests.prepared.screen, tests.prepared.columns
    (holders,) = screen.holders(one)
    test, notes = tests.without(holders), []
    if holders:
        notes.append("A set that also stands in the population was checked without that source.")
    order = shuffled(one, screen.ordering)
    conditions = np.full(len(one), screen.conditions[0] if len(screen.conditions) == 1 else "")
    conditions = conditions if one.conditions is None else one.conditions

    by_type = defaultdict(list)
    for place, row in enumerate(order):
        others = np.roll(order, -place)[1:]
        # The known set is the largest group of the others that shares a condition.
        commonest = min(Counter(conditions[others].tolist()).items(), key=lambda item: (-item[1], item[0]))[0]
        others = others[conditions[others] == commonest][:MOST_OTHERS]
        sessions = (
            UNSAID
            if one.sessions is None
            else TOGETHER
            if one.sessions[row] in one.sessions[others]
            else APART
        )
        standing = Standing(commonest, str(conditions[row]), sessions)
        by_type[CaseType(standing, (len(others), 1))].append((others, row))

    h, level = np.full((2, len(one)), np.nan)
    for case_type, members in by_type.items():
        if (reference := test.reference(case_type)) is None:
            notes.append(
                f"For some objects, {NO_RESULT.lower()} {never_validated(case_type.standing, test.types)}"
            )
            continue
        known, rows = map(np.array, zip(*members, strict=True))
        each = np.arange(len(rows))
        pairs = Pairs(columns(one.values), known, rows[:, None], each, each)
        h[rows], level[rows] = test.h(pairs, reference), reference.threshold
        notes += limits(reference, case_type.sizes, tests.alpha)
    return h, level, notes
