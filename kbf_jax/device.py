"""Where, and in what precision, JAX computes."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import TypeVar

import jax
from threadpoolctl import ThreadpoolController

from kbf_jax.errors import DeviceError, InputError

T = TypeVar("T")


def find_device(name: str) -> jax.Device:
    """The device meant by `cpu`, `gpu` or `auto`, which is a GPU where there is one."""
    if name not in ("cpu", "gpu", "auto"):
        raise InputError(f"Unknown device {name!r}. Choose cpu, gpu or auto.")
    if name != "cpu":
        try:
            return jax.devices("gpu")[0]
        except RuntimeError as error:
            if name == "gpu":
                raise DeviceError(
                    "A GPU was asked for, but JAX finds none. Use the device cpu or, on a machine with an "
                    "NVIDIA card, install kbf_jax with its cuda extra."
                ) from error
    return jax.devices("cpu")[0]


@contextmanager
def use_device(name: str = "auto") -> Iterator[jax.Device]:
    """Compute in float64 on the named device inside the block. Every setting is restored after it.

    Inside another such block, `auto` keeps that block's device.
    """
    outer = jax.config.jax_default_device  # type: ignore[attr-defined]
    device = outer if name == "auto" and isinstance(outer, jax.Device) else find_device(name)
    # The many small eigenproblems gain nothing from BLAS's threads, which spin and starve XLA's.
    with jax.enable_x64(True), jax.default_device(device), _thread_pools().limit(limits=1, user_api="blas"):
        yield device


@contextmanager
def in_background(work: Callable[[], T]) -> Iterator[Future[T]]:
    """Do `work` in a second thread during the block, on the same device. JAX's settings are per thread."""
    device = jax.config.jax_default_device  # type: ignore[attr-defined]

    def run() -> T:
        with jax.enable_x64(True), jax.default_device(device):
            return work()

    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(run)


@cache
def _thread_pools() -> ThreadpoolController:
    import_module("scipy.linalg")  # it loads a BLAS of its own
    return ThreadpoolController()


def on_gpu() -> bool:
    """Whether the enclosing `use_device` block chose a GPU."""
    return getattr(jax.config.jax_default_device, "platform", "cpu") == "gpu"  # type: ignore[attr-defined]
