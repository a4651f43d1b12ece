"""The studies that need no code: `compare`, `classify` and `validate` on the user's files.

Each signature lists the keys that its config may give.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import kbf_jax
from kbf_jax.io.options import ReadOptions
from kbf_jax.runner.config import Summary
from kbf_jax.runner.outcome import Outcome

if TYPE_CHECKING:
    from kbf_jax.kernels import KernelLike
    from kbf_jax.validation.interface import Method

Table = dict[str, Any]

SUMMARIES = {
    "compare": Summary(by=["known", "trace"], values=["log10_bf", "log10_bf_calibrated", "log10_bf_raw"]),
    "classify": Summary(by=["trace", "source"], values=["probability"]),
    "validate": Summary(by=["model"]),
}
"""The built-in studies, and how each is summarised unless its config says otherwise."""


def compare(
    *,
    population: Path,
    known: Path,
    trace: Path,
    scores: Path | None = None,
    read: ReadOptions | None = None,
    model: str | Method = "auto",
    kernel: KernelLike | None = None,
    priors: Table | None = None,
    sampler: Table | None = None,
    seed: int,
    device: str,
    traces: bool,
) -> Outcome:
    """Weigh every known set against every trace set."""
    result = kbf_jax.compare(
        population,
        known,
        trace,
        model=model,
        kernel=kernel,
        scores=scores,
        priors=priors,
        sampler=sampler,
        seed=seed,
        device=device,
        read=read,
        posterior=None if traces else False,
    )
    return _outcome(result)


def classify(
    *,
    known: Path,
    trace: Path,
    scores: Path | None = None,
    read: ReadOptions | None = None,
    model: str = "auto",
    kernel: KernelLike | None = None,
    priors: Table | None = None,
    class_priors: dict[str, float] | None = None,
    sampler: Table | None = None,
    seed: int,
    device: str,
    traces: bool,
) -> Outcome:
    """Give each trace set a probability for each class."""
    result = kbf_jax.classify(
        known,
        trace,
        model=model,
        kernel=kernel,
        scores=scores,
        priors=priors,
        class_priors=class_priors,
        sampler=sampler,
        seed=seed,
        device=device,
        read=read,
        posterior=traces,
    )
    return _outcome(result)


def validate(
    *,
    population: Path,
    known: Path | None = None,
    trace: Path | None = None,
    scores: Path | None = None,
    read: ReadOptions | None = None,
    model: str | Method | None = None,
    kernel: KernelLike | None = None,
    priors: Table | None = None,
    known_size: int | None = None,
    trace_size: int | None = None,
    seed: int,
    device: str,
) -> Outcome:
    """Measure how well the models' factors are calibrated, and how well they discriminate."""
    result = kbf_jax.validate(
        population,
        known,
        trace,
        model=model,
        kernel=kernel,
        scores=scores,
        priors=priors,
        known_size=known_size,
        trace_size=trace_size,
        seed=seed,
        device=device,
        read=read,
    )
    return Outcome(result.table)


def _outcome(result: Any) -> Outcome:
    return Outcome(result.table, traces={} if result.posterior is None else {"posterior": result.posterior})
