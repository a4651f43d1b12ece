"""Uncalibrated ratios, as their authors define them. For casework, use `compare`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kbf_jax.device import computing
from kbf_jax.errors import InputError
from kbf_jax.io.load import TableLike, load
from kbf_jax.kernels import KernelLike, make_kernel
from kbf_jax.methods.mvkd import KernelDensity
from kbf_jax.methods.score_lr import FORMS, ScoreLr, specific_source_log10_lr
from kbf_jax.methods.scored import default_kernel
from kbf_jax.validation.folds import require_population
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.ordering import Ordering


class LikelihoodRatio(NamedTuple):
    log10_lr: float
    notes: list[str]  # departures from the published formula that the data made necessary

    @property
    def lr(self) -> float:
        """The ratio itself, which unlike its logarithm can underflow to 0."""
        with np.errstate(over="ignore"):
            return float(np.power(10.0, self.log10_lr))


def multivar_kernel_lr(
    suspect_data: ArrayLike,
    offender_data: ArrayLike,
    background_data: ArrayLike,
    background_index: Any,
    *,
    device: str = "auto",
) -> LikelihoodRatio:
    """Aitken and Lucy's MVKD ratio, with the arguments of Morrison's MATLAB function.

    Args:
        suspect_data, offender_data, background_data: a row for each object and a column for each feature.
        background_index: the source of each background row, as numbers or strings.
    """
    background = np.asarray(background_data)
    background = background[:, None] if background.ndim == 1 else background

    def rows(data: ArrayLike) -> np.ndarray:
        """A vector is one object or, where there is one feature, a column of objects."""
        array = np.asarray(data)
        return (
            array if array.ndim > 1 else array.reshape((-1, 1) if background.shape[1:] == (1,) else (1, -1))
        )

    given = {
        "population": (background, np.ravel(background_index)),
        "known": rows(suspect_data),
        "trace": rows(offender_data),
    }
    population, known, trace = load(given).tables.values()
    with computing(device, needs_jax=False):
        density = KernelDensity.of(population)
        return LikelihoodRatio(
            float(density.log_ratios(Pairs.one(known.values, trace.values))[0] / np.log(10)),
            list(density.notes),
        )


def score_lr(
    population: TableLike,
    known: TableLike,
    trace: TableLike,
    *,
    form: str = "common-source",
    kernel: KernelLike | None = None,
    device: str = "auto",
) -> LikelihoodRatio:
    """A score-based likelihood ratio (§2.2.1) for one known and one trace set.

    Args:
        form: `common-source`, `asymmetric`, `suspect-anchored` or `trace-anchored`.
    """
    if form not in FORMS:
        raise InputError(f"Unknown form {form!r}. Choose from {', '.join(FORMS)}.")
    reference, first, second = load(
        {"population": population, "known": known, "trace": trace}
    ).tables.values()
    if len(first.sizes) > 1 or len(second.sizes) > 1:
        raise InputError("score_lr takes one known set and one trace set. For many, use compare.")
    require_population(reference, 2)
    reference, chosen = (
        Ordering.of(reference).objects(reference),
        default_kernel() if kernel is None else make_kernel(kernel),
    )
    with computing(device, needs_jax=chosen.opaque):
        if form == "common-source":
            raw = ScoreLr(chosen).fit(reference, reference).raw(Pairs.one(first.values, second.values), 0)
            return LikelihoodRatio(float(raw.log10_bf[0]), [])
        scorer = chosen.fitted(reference)
        return LikelihoodRatio(
            specific_source_log10_lr(form, scorer, reference.values, first.values, second.values), []
        )
