"""Clocks, and child processes with their peak memory. It needs a Unix."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from kbf_jax.device import computing


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def child(arguments: list[str], cache: Path, checkout: Path | None = None) -> Run:
    """Run Python with its own folder of compiled code, and with another checkout's package if one is given."""
    environment = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], env=environment, cwd=checkout, stdout=subprocess.PIPE, text=True
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"This failed: python {' '.join(arguments)}")
    return Run(
        time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6), output
    )


def in_process(function: str, device: str, cache: Path, *arguments: str) -> Run:
    """Call `module:function` in a new process, on the device. Its result is the output, as JSON."""
    return child(["-m", __name__, function, device, *arguments], cache)


if __name__ == "__main__":
    module, name = sys.argv[1].split(":")
    job = getattr(import_module(module), name)
    # A job that has not imported JAX by now is timed as its users meet it, without it.
    with computing(sys.argv[2], needs_jax="jax" in sys.modules):
        print(json.dumps(job(*sys.argv[3:])))
