"""Where, and in what precision, the work is done. JAX is imported only by the work that needs it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from threadpoolctl import ThreadpoolController

from kbf_jax.errors import DeviceError, InputError

if TYPE_CHECKING:
    import jax

# A GPU takes some 20 seconds more to start and to compile, so it pays only for work that takes a CPU longer.
POSTERIORS_WORTH_A_GPU = 1000  # of 4,000 draws each
COSTLY_PAIRS_WORTH_A_GPU = 100_000  # of a score model, each of which is two optimisations

T = TypeVar("T")
R = TypeVar("R")

_chosen: ContextVar[jax.Device | None] = ContextVar("device", default=None)


def find_device(name: str) -> jax.Device:
    """The device meant by `cpu`, `gpu` or `auto`, which is a GPU where there is one."""
    import jax

    if _checked(name) != "cpu":
        try:
            return jax.devices("gpu")[0]
        except RuntimeError as error:
            if name == "gpu":
                raise DeviceError(
                    "A GPU was asked for, but JAX finds none. Use the device cpu or, on a machine with an "
                    "NVIDIA card, install kbf_jax with its cuda extra, or cuda13 for CUDA 13."
                ) from error
    return jax.devices("cpu")[0]


@contextmanager
def use_device(name: str = "auto") -> Iterator[jax.Device]:
    """Compute in float64 on the named device inside the block. Every setting is restored after it.

    Inside another such block, `auto` keeps that block's device.
    """

    device = (name == "auto" and _chosen.get()) or find_device(name)
    with _on(device), one_thread("scipy.linalg"):
        yield device


@contextmanager
def _on(device: jax.Device) -> Iterator[None]:
    import jax

    token = _chosen.set(device)
    try:
        with jax.enable_x64(True), jax.default_device(device):
            yield
    finally:
        _chosen.reset(token)


def on_this_device(function: Callable[[T], R]) -> Callable[[T], R]:
    """The function, for another thread, which would not inherit the enclosing block's device and precision."""
    device = _chosen.get()
    return function if device is None else lambda item: _on(device)(function)(item)


@contextmanager
def computing(name: str, *, needs_jax: bool = True, worth_a_gpu: bool = False) -> Iterator[str]:
    """Like `use_device`, for the package's own work, which may need NumPy alone. It yields the device's kind.

    Under `auto`, work stays on the CPU unless the caller knows it to be large enough for a GPU.
    """
    inside_a_block = _chosen.get() is not None
    if _checked(name) == "auto" and not inside_a_block and not worth_a_gpu:
        name = "cpu"
    if name != "cpu" or needs_jax or inside_a_block:
        with use_device(name) as device:
            yield device.device_kind
    else:
        with one_thread("numpy"):
            yield "cpu"


def share_the_gpu() -> None:
    """Have this process take a GPU's memory as it needs it. By default JAX claims three quarters at once."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def on_gpu() -> bool:
    """Whether the enclosing block chose a GPU."""
    return getattr(_chosen.get(), "platform", "cpu") == "gpu"


def _checked(name: str) -> str:
    if name not in ("cpu", "gpu", "auto"):
        raise InputError(f"Unknown device {name!r}. Choose cpu, gpu or auto.")
    return name


@contextmanager
def one_thread(library: str) -> Iterator[None]:
    """The many small eigenproblems gain nothing from BLAS's threads, which spin and starve other work."""
    with _thread_pools(library).limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools(library: str) -> ThreadpoolController:
    import_module(library)  # NumPy and SciPy each load a BLAS of their own
    return ThreadpoolController()
