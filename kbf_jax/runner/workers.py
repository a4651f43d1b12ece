"""Spreading units over this machine's cores, or over a dask cluster."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain

import joblib

from kbf_jax.device import POSTERIORS_WORTH_A_GPU, find_device
from kbf_jax.errors import InputError
from kbf_jax.runner.config import Config
from kbf_jax.runner.outcome import runs_together
from kbf_jax.runner.unit import Finished, Unit, perform

_TOGETHER_ON = {
    "cpu": 128,
    "gpu": 1024,
}  # the most repetitions in one call of a study that runs them together


@contextmanager
def performing(units: Sequence[Unit], config: Config) -> Iterator[Iterator[Finished]]:
    """Start the units, and give each one's result as soon as it is finished, in any order."""
    is_together, device = runs_together(units[0].study.function()), config.device
    if device == "auto":
        is_large = is_together and len(units) >= POSTERIORS_WORTH_A_GPU and not config.cluster
        device = find_device("auto").platform if is_large else "cpu"
    calls = _calls(units, _TOGETHER_ON[device] if is_together else 1)
    with ExitStack() as stack:
        if config.cluster:
            stack.enter_context(_cluster(config.cluster))
            jobs = -1
        else:
            jobs = min(_local_jobs(config.jobs, device), len(calls))
        # One call a batch, so that a finished unit never waits unsaved for the rest of its batch.
        parallel = joblib.Parallel(jobs, batch_size=1, return_as="generator_unordered")
        # A lone call shows its own steps; among many, they would bury the count of units.
        yield chain.from_iterable(
            parallel(joblib.delayed(perform)(own, device, len(calls) > 1) for own in calls)
        )


def _calls(units: Sequence[Unit], most: int) -> list[list[Unit]]:
    """The units of each call of the study. The whole grid comes first, so that a point that cannot work fails early."""
    by_point = defaultdict(list)
    for unit in units:
        by_point[unit.point.number].append(unit)
    calls = [own[start : start + most] for own in by_point.values() for start in range(0, len(own), most)]
    return sorted(calls, key=lambda own: own[0].repetition)


def _local_jobs(asked: int | None, device: str) -> int:
    if asked is None:
        return joblib.cpu_count() if device == "cpu" else 1
    return joblib.cpu_count() if asked == -1 else asked


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("Running on a cluster needs dask: pip install 'kbf_jax[cluster]'.") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a dask scheduler at {address}: {error}") from error
    with client, joblib.parallel_config(backend="dask", client=client):
        yield
