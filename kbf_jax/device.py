"""Where, and in what precision, the work is done. JAX is imported only by the work that needs it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from threadpoolctl import ThreadpoolController

from kbf_jax.errors import DeviceError, InputError

if TYPE_CHECKING:
    import jax

_WORTH_A_GPU = 1_000_000  # pairs; below that, importing JAX and compiling take longer than NumPy does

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
                    "NVIDIA card, install kbf_jax with its cuda extra."
                ) from error
    return jax.devices("cpu")[0]


@contextmanager
def use_device(name: str = "auto") -> Iterator[jax.Device]:
    """Compute in float64 on the named device inside the block. Every setting is restored after it.

    Inside another such block, `auto` keeps that block's device.
    """
    import jax

    device = (name == "auto" and _chosen.get()) or find_device(name)
    token = _chosen.set(device)
    try:
        with jax.enable_x64(True), jax.default_device(device), one_thread("scipy.linalg"):
            yield device
    finally:
        _chosen.reset(token)


@contextmanager
def computing(name: str, *, needs_jax: bool, pairs: int = 0) -> Iterator[str]:
    """Like `use_device`, for work that can also run in NumPy. It yields the device's kind.

    Under `auto`, work on fewer pairs than would fill a GPU stays on the CPU.
    """
    inside_a_block = _chosen.get() is not None
    if _checked(name) == "auto" and not inside_a_block and pairs < _WORTH_A_GPU:
        name = "cpu"
    if name != "cpu" or needs_jax or inside_a_block:
        with use_device(name) as device:
            yield device.device_kind
    else:
        with one_thread("numpy"):
            yield "cpu"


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
