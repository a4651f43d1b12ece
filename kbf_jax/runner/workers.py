"""Spreading units over this machine's cores, or over a dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import joblib

from kbf_jax.errors import InputError
from kbf_jax.runner.config import Config
from kbf_jax.runner.unit import Finished, Unit, perform


@contextmanager
def performing(units: Sequence[Unit], config: Config) -> Iterator[Iterator[Finished]]:
    """Start the units, and give each one's result as soon as it is finished, in any order."""
    with ExitStack() as stack:
        if config.cluster:
            stack.enter_context(_cluster(config.cluster))
            jobs = -1
        else:
            jobs = 1 if len(units) == 1 else min(_local_jobs(config), len(units))
        # One unit a batch, so that a finished unit never waits unsaved for the rest of its batch.
        parallel = joblib.Parallel(jobs, batch_size=1, return_as="generator_unordered")
        # A lone unit shows its own steps; among many, they would bury the count of units.
        yield parallel(joblib.delayed(perform)(unit, quiet=len(units) > 1) for unit in units)


def _local_jobs(config: Config) -> int:
    if config.jobs is not None:
        return joblib.cpu_count() if config.jobs == -1 else config.jobs
    from kbf_jax.device import find_device

    # Each process would claim most of a GPU's memory.
    return joblib.cpu_count() if find_device(config.device).platform == "cpu" else 1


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
