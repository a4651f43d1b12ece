"""Sample posteriors until they pass the convergence checks.

Posteriors first get HMC with a few fixed steps, all at once: whitened, most are nearly standard normal. One that
fails a check gets NUTS, with smaller steps and at last longer chains each time that it fails.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from kbf_jax import progress
from kbf_jax.batching import bucket, in_threads, select
from kbf_jax.device import on_gpu
from kbf_jax.errors import ConvergenceError
from kbf_jax.inference.chains import HMC, NUTS, Batch, Plan, run_chains
from kbf_jax.inference.convergence import Limits, Mixing
from kbf_jax.inference.sampler import Sampler
from kbf_jax.inference.target import Target

_HMC_WARMUP = 50  # it adapts nothing, and forgets its start in a few draws
_LONGER = 4  # times the draws, at the last attempt
_NUTS_ATTEMPTS = ((1, 1), (4, 1), (20, _LONGER))  # by how much rejections are made rarer, and chains longer
_CPU_CHAINS = 64  # that advance together
_GPU_DRAWS = 2**23  # that are held at a time


class Draws(NamedTuple):
    """Of one posterior. The arrays are (chain, draw, ...)."""

    sites: dict[str, np.ndarray]
    log_prior: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    algorithm: str
    attempts: int
    target_accept: float
    problems: list[str]  # the checks that the last attempt failed

    @property
    def length(self) -> int:
        return self.stats["diverging"].shape[1]


def sample_each(target: Target, kept: tuple[str, ...], batch: Batch, sampler: Sampler) -> list[Draws]:
    """Every posterior's draws of the `kept` sites. One that never passes its checks has `problems`."""
    results: dict[int, Draws] = {}
    pending = np.arange(len(batch.centre))
    alone = (
        len(pending) == 1 and sampler.algorithm == "auto"
    )  # under `hmc`, draws never depend on their company
    for attempt, (plan, accept) in enumerate(_attempts(sampler, kept, whitened=np.ndim(batch.root) == 3)):
        step = "Sampling the posterior" + "s" * (len(pending) > 1) + " again" * (attempt > 0)
        progress.report(step)
        run = partial(_run, target, plan, attempt, accept, batch)
        done = 0
        for rows, draws in in_threads(run, _chunks(pending, plan, alone)):
            results |= dict(zip(rows.tolist(), draws, strict=True))
            done += len(draws)
            progress.report(step, min(done, len(pending)), len(pending))
        pending = np.array([row for row in pending.tolist() if results[row].problems], int)
        if not len(pending):
            break
    return [results[row] for row in sorted(results)]


def sample_together(
    target: Target, kept: tuple[str, ...], batch: Batch, sampler: Sampler, names: Sequence[str] = ()
) -> list[Draws]:
    """Draws that all pass, and are of one length.

    Raises:
        ConvergenceError: if a posterior fails its last attempt. With `names`, it says which.
    """
    draws = sample_each(target, kept, batch, sampler)
    longest = max(each.length for each in draws)
    short = [row for row, each in enumerate(draws) if each.length < longest]
    if short and not any(each.problems for each in draws):
        again = sample_each(target, kept, select(batch, short), replace(sampler, draws=longest))
        for row, longer in zip(short, again, strict=True):
            draws[row] = longer
    for row, each in enumerate(draws):
        if each.problems or each.length > longest:
            raise ConvergenceError(
                f"The sampler failed its checks {each.attempts} times{f' for {names[row]}' if names else ''}, so there "
                f"is no result: {'; '.join(each.problems) or 'it needs longer chains'}. Try more draws, another "
                "kernel, or more data."
            )
    return draws


def _attempts(sampler: Sampler, kept: tuple[str, ...], whitened: bool) -> Iterator[tuple[Plan, float]]:
    """Each attempt's plan, and the rate of acceptance that NUTS aims at.

    Args:
        whitened: whether the posteriors' whole curvature is known, and not only its diagonal.
    """
    if sampler.algorithm == "hmc" or (sampler.algorithm == "auto" and whitened):
        yield Plan(HMC, sampler.chains, min(sampler.warmup, _HMC_WARMUP), sampler.draws, True, kept), np.nan
    vectorise = on_gpu() if sampler.vectorise is None else sampler.vectorise
    for caution, length in _NUTS_ATTEMPTS:
        plan = Plan(NUTS, sampler.chains, sampler.warmup * length, sampler.draws * length, vectorise, kept)
        yield plan, 1 - (1 - sampler.target_accept) / caution


def _chunks(rows: np.ndarray, plan: Plan, alone: bool) -> list[np.ndarray]:
    """All have one size, so that one compilation serves. The last is filled with repeats."""
    if on_gpu():
        size = min(bucket(len(rows)), max(_GPU_DRAWS // (plan.chains * plan.draws), 1))
    else:
        size = max(_CPU_CHAINS // plan.chains, 1) if plan.algorithm == HMC and not alone else 1
    return [rows.take(np.arange(start, start + size), mode="clip") for start in range(0, len(rows), size)]


def _run(
    target: Target, plan: Plan, attempt: int, accept: float, batch: Batch, rows: np.ndarray
) -> tuple[np.ndarray, list[Draws]]:
    """The distinct rows of a chunk, and their checked draws."""
    distinct = np.unique(rows)
    sites, log_prior, stats = select(
        jax.device_get(run_chains(target, plan, attempt, accept, select(batch, rows))), slice(len(distinct))
    )
    names = [name for name, values in sites.items() for _ in range(values[0, 0, 0].size)]
    columns = np.concatenate([values.reshape(*values.shape[:3], -1) for values in sites.values()], axis=3)
    mixing = Mixing.of(np.moveaxis(columns, 3, 1).reshape(-1, plan.chains, plan.draws))
    limits, draws = Limits.of(len(names)), []
    for i in range(len(distinct)):
        own = select(mixing, slice(i * len(names), (i + 1) * len(names)))
        problems = own.problems(limits, names, int(stats["diverging"][i].sum()))
        draws.append(
            Draws(
                select(sites, i),
                select(log_prior, i),
                select(stats, i),
                plan.algorithm,
                attempt + 1,
                accept,
                problems,
            )
        )
    return distinct, draws
