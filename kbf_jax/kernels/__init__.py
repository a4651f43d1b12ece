"""Kernels: the scores of pairs of objects."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import add, mul
from typing import Any

from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Kernel, Scorer
from kbf_jax.kernels.external import Function, Precomputed
from kbf_jax.kernels.sliding import Sliding
from kbf_jax.kernels.spectral import Spectral
from kbf_jax.kernels.spectral_original import SpectralOriginal
from kbf_jax.kernels.vector import (
    Cauchy,
    Cosine,
    Distance,
    Exponential,
    Gaussian,
    GaussianSpectral,
    Laplacian,
    Linear,
    Log,
    LogDistance,
    Mahalanobis,
    Polynomial,
    Power,
    StudentT,
)
from kbf_jax.objects import Objects
from kbf_jax.settings import settings_from

__all__ = ["KERNELS", "Function", "Kernel", "KernelLike", "Scorer", "choose_kernel", "make_kernel"]

KernelLike = Kernel | str | Mapping[str, Any] | Callable[..., float]

KERNELS: dict[str, type[Kernel]] = {
    "gaussian": Gaussian,
    "rbf": Gaussian,
    "exponential": Exponential,
    "laplacian": Laplacian,
    "power": Power,
    "log": Log,
    "gaussian-spectral": GaussianSpectral,
    "cauchy": Cauchy,
    "student-t": StudentT,
    "mahalanobis": Mahalanobis,
    "linear": Linear,
    "polynomial": Polynomial,
    "cosine": Cosine,
    "distance": Distance,
    "log-distance": LogDistance,
    "spectral": Spectral,
    "spectral-original": SpectralOriginal,
    "sliding": Sliding,
    "precomputed": Precomputed,
}


def make_kernel(spec: KernelLike) -> Kernel:
    """A kernel from a name, names joined by + and *, a mapping of `name` and settings, or a function."""
    if isinstance(spec, Kernel):
        return spec
    if callable(spec):
        return Function(spec)
    settings = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
    text = str(settings.pop("name", "")).lower().replace("_", "-")

    def one(name: str) -> Kernel:
        if name not in KERNELS:
            raise InputError(f"Unknown kernel {name!r}. Choose from {', '.join(KERNELS)}.")
        return settings_from(KERNELS[name], settings)

    return reduce(
        add, [reduce(mul, [one(name.strip()) for name in term.split("*")]) for term in text.split("+")]
    )


def choose_kernel(spec: KernelLike | None, reference: Objects) -> Kernel | None:
    """The kernel that the user's choice and data imply, or None to leave it to the method."""
    kernel = None if spec is None else make_kernel(spec)
    if reference.scores is None:
        return kernel
    if kernel not in (None, Precomputed()):
        raise InputError("Give either a kernel or a precomputed score matrix, not both.")
    return Precomputed()
