"""Test whether known and trace sets are indistinguishable, and how many other sources would be too."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax import progress
from kbf_jax.api.grid import assemble, blocks
from kbf_jax.api.reference import check_seed, tidy
from kbf_jax.api.result import Result, recorded
from kbf_jax.device import use_device
from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.io.load import ScoresLike, TableLike, load
from kbf_jax.io.options import ReadOptions
from kbf_jax.kernels import KernelLike, choose_kernel
from kbf_jax.methods.scored import DEFAULT_KERNEL
from kbf_jax.methods.two_stage import Reference, TwoStageTest
from kbf_jax.settings import settings_from


@dataclass(frozen=True, kw_only=True, eq=False)
class TwoStage(Result):
    """The result of `two_stage`.

    `table` has a row for each pair: `known`, `trace`, `h`, `threshold`, `indistinguishable` (h reaches the
    threshold), `match_probability` and `notes`.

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
    priors: Priors | Mapping[str, float] | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | Mapping[str, Any] | None = None,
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
    with use_device(device) as used:
        progress.report("Reading")
        data = load({"population": population, "known": known, "trace": trace}, read, scores)
        chosen_kernel = choose_kernel(kernel, data.tables["population"])
        tables, notes = tidy(data.tables, chosen_kernel)
        references: dict[int, Reference] = {}
        parts, test = [], None
        for block in blocks(tables, chosen_kernel, priors):
            if test is None or test.population is not block.evaluator.population:
                test = TwoStageTest(
                    block.evaluator.population, chosen_kernel or DEFAULT_KERNEL, priors, alpha
                )
            pairs, reference = block.distinct, test.reference(block.distinct.sizes)
            h = test.h(pairs)
            columns = {
                "h": h,
                "threshold": reference.threshold,
                "indistinguishable": h >= reference.threshold,
                "match_probability": test.match_probability(pairs)[pairs.second],
                "notes": [text.strip() for text in block.notes],
            }
            parts.append(pd.DataFrame(columns, index=block.place))
            notes += limits(reference, pairs.sizes, alpha)
            if block.place.min() == 0:
                references = {id(reference): reference, **references}
            references.setdefault(id(reference), reference)

    return TwoStage(
        table=assemble(parts, tables),
        notes=list(dict.fromkeys(data.notes + notes)),
        settings=recorded(
            command="two-stage",
            alpha=alpha,
            kernel=chosen_kernel,
            score_kernel=chosen_kernel or DEFAULT_KERNEL,
            priors=priors,
            seed=seed,
            device=used,
            read=read,
        ),
        data=data,
        references=list(references.values()),
    )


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
            f"The population's sources are too small to be split into sets of {sizes[0]} and {sizes[1]} "
            f"objects, so the sets were tested in parts of {reference.sizes[0]} and {reference.sizes[1]}, "
            "and h is their median."
        )
    return notes
