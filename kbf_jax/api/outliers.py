"""Does any object not belong with the others of its set?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.api.reference import tidy
from kbf_jax.api.result import Result, recorded
from kbf_jax.api.two_stage import check_alpha, limits
from kbf_jax.device import use_device
from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.io.load import ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.kernels import Kernel, KernelLike, LogDistance, choose_kernel
from kbf_jax.methods.scored import DEFAULT_KERNEL
from kbf_jax.methods.two_stage import TwoStageTest
from kbf_jax.methods.two_stage_outliers import MIN_ALONE, each_against_the_rest, h_alone
from kbf_jax.objects import Objects
from kbf_jax.settings import settings_from
from kbf_jax.validation.folds import in_order, require_population, without
from kbf_jax.validation.overlap import overlapping_sources

_KERNEL_ALONE = LogDistance(floor=1.0)
_UNCHECKED = (
    "Without a population the threshold is simulated from the model, which takes the scores to be normal. "
    "Real replicates can be flagged more often than alpha."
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
    priors: Priors | Mapping[str, float] | None = None,
    device: str = "auto",
    read: ReadOptions | Mapping[str, Any] | None = None,
) -> Outliers:
    """Test each object against the others of its set, by the single-source model.

    Args:
        known: one or more sets, each meant to come from one source. A set needs five objects, or two if there
            is a population.
        population: other sources' replicates, which give the prior and a validated threshold.
        alpha: the rate at which a sound object may be flagged. It applies to each object, not to each set.
        kernel, scores, priors, device, read: as for `two_stage`.
    """
    priors, read = settings_from(Priors, priors).checked(), settings_from(ReadOptions, read)
    alpha, given = check_alpha(alpha), {} if population is None else {"population": population}
    with use_device(device) as used:
        data = load(given | {"known": known}, read, scores)
        sets, least = data.tables["known"], 2 if given else MIN_ALONE
        if sets.sizes.min() < least:
            raise InputError(
                f"A set needs at least {MIN_ALONE} objects to be checked on its own, or 2 with a "
                f"population, but {sets.names[sets.sizes.argmin()]!r} has {sets.sizes.min()}."
            )
        chosen = choose_kernel(kernel, sets)
        score_kernel = chosen or (DEFAULT_KERNEL if given else _KERNEL_ALONE)
        if given:
            tables, notes = tidy(data.tables, chosen)
            tests = _with_population(
                tables["population"], tables["known"], score_kernel, priors, alpha, notes
            )
        else:
            notes = [_UNCHECKED]
            tests = ((rows, *h_alone(sets.take(rows), score_kernel, priors, alpha)) for rows in sets.rows)
        h, level = np.empty((2, len(sets)))
        for rows, values, threshold in tests:
            h[rows], level[rows] = values, threshold

    return Outliers(
        table=pd.DataFrame({"source": sets.labels, "h": h, "threshold": level, "outlier": h < level}),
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


def _with_population(
    population: Objects, sets: Objects, kernel: Kernel, priors: Priors, alpha: float, notes: list[str]
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Each set's rows, their h, and its threshold. A population source that holds the set is left out."""
    overlaps = overlapping_sources(sets, population)
    for overlap in dict.fromkeys(overlaps):
        rest = without(population, np.array(sorted(overlap), int))
        require_population(rest)
        test = TwoStageTest(in_order(rest), kernel, priors, alpha)
        if overlap:
            notes.append("A set that also stands in the population was checked without that source.")
        for rows in (rows for rows, own in zip(sets.rows, overlaps, strict=True) if own == overlap):
            # Each object is labelled by its row, so the labels come back in an order set by the values alone.
            order = in_order(replace(sets.take(rows), labels=rows), test.population).labels
            pairs = each_against_the_rest(sets.values[order])
            reference = test.reference(pairs.sizes)
            notes += limits(reference, pairs.sizes, alpha)
            yield order, test.h(pairs), reference.threshold
