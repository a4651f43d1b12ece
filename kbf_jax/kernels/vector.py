"""Kernels on feature vectors: the dissertation's Table 1.1, and the usual inner products.

With d the Euclidean distance, a `bandwidth` left as None is the median d among the reference objects.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.spatial.distance import pdist

from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Kernel, Scorer
from kbf_jax.kernels.pairwise import distance, of_products
from kbf_jax.kernels.preprocess import PREPROCESSORS, Transform, standardise
from kbf_jax.objects import Objects


@dataclass(frozen=True)
class VectorKernel(Kernel):
    """A formula of two feature vectors, after the named step of `kbf_jax.kernels.preprocess`."""

    preprocess: str = field(default="none", kw_only=True)

    def __post_init__(self) -> None:
        if self.preprocess not in PREPROCESSORS:
            raise InputError(
                f"Unknown preprocessing {self.preprocess!r}. Choose from {', '.join(PREPROCESSORS)}."
            )
        for name in {f.name for f in fields(self)} & {"bandwidth", "degree", "floor", "frequency"}:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and 0 < value < np.inf):
                raise InputError(f"The kernel's {name} must be a positive number, not {value!r}.")

    @staticmethod
    @abstractmethod
    def formula(*arguments: Array) -> Array: ...

    def transform(self, reference: Objects) -> Transform:
        return PREPROCESSORS[self.preprocess](reference)

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        """The formula's constants, given the preprocessed reference objects."""
        return ()

    def fit(self, reference: Objects) -> Scorer:
        transform = self.transform(reference)
        return Scorer(
            transform, of_products(self.formula, *self.constants(transform(reference.values), reference))
        )


@dataclass(frozen=True)
class Linear(VectorKernel):
    """x·y"""

    @staticmethod
    def formula(product: Array, *_: Array) -> Array:  # type: ignore[override]
        return product


@dataclass(frozen=True)
class Polynomial(VectorKernel):
    """(offset + x·y / m)^degree, with m the mean of |x|² over the reference objects."""

    degree: int = 2
    offset: float = 1.0

    @staticmethod
    def formula(product: Array, _: Array, __: Array, scale: Array, offset: Array, degree: Array) -> Array:  # type: ignore[override]
        return (offset + product / scale) ** degree

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        if self.degree % 1:
            raise InputError(f"The polynomial kernel's degree must be a whole number, not {self.degree}.")
        return (rows**2).sum(1).mean(), self.offset, self.degree


@dataclass(frozen=True)
class Cosine(VectorKernel):
    """x·y / (|x| |y|), and 0 for a vector of zeros."""

    @staticmethod
    def formula(product: Array, first: Array, second: Array) -> Array:  # type: ignore[override]
        return jnp.where(first * second > 0, product / jnp.sqrt(first * second), 0)


@dataclass(frozen=True)
class Radial(VectorKernel):
    """A formula of the distance d."""

    def fit(self, reference: Objects) -> Scorer:
        transform = self.transform(reference)
        rows = transform(reference.values)
        centre = rows.mean(0)  # distances come from inner products, which lose precision far from the origin
        matrix = of_products(_of_distance(self.formula), *self.constants(rows, reference))
        return Scorer(lambda values: transform(values) - centre, matrix)


@dataclass(frozen=True)
class Distance(Radial):
    """d"""

    @staticmethod
    def formula(d: Array) -> Array:  # type: ignore[override]
        return d


@dataclass(frozen=True)
class Power(Radial):
    """-d^degree"""

    degree: float = 1

    @staticmethod
    def formula(d: Array, degree: Array) -> Array:  # type: ignore[override]
        return -(d**degree)

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        return (self.degree,)


@dataclass(frozen=True)
class LogDistance(Radial):
    """log √(d² + c²). c is `floor` times the median distance within a source, and keeps the score finite."""

    floor: float = 0.1

    @staticmethod
    def formula(d: Array, floor: Array, factor: Array) -> Array:  # type: ignore[override]
        return factor * jnp.log(d**2 + floor**2) / 2

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        first, second = reference.neighbours
        within = np.linalg.norm(rows[first] - rows[second], axis=1)
        return self.floor * (np.median(within[within > 0]) if within.any() else median_distance(rows)), 1


@dataclass(frozen=True)
class Log(LogDistance):
    """-log d^degree, with the floor of `LogDistance`."""

    degree: float = 1

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        return super().constants(rows, reference)[0], -self.degree


@dataclass(frozen=True)
class Mahalanobis(Distance):
    """√((x - y)ᵀ Σ⁻¹ (x - y)). Σ is by default the reference objects' covariance, lightly shrunk."""

    covariance: np.ndarray | None = None

    @property
    def opaque(self) -> bool:
        return self.covariance is not None

    def transform(self, reference: Objects) -> Transform:
        first = super().transform(reference)
        rows = first(reference.values)
        if self.covariance is not None:
            given = np.asarray(self.covariance, float)
            if given.shape != (rows.shape[1],) * 2 or np.linalg.eigvalsh(given)[0] <= 0:
                raise InputError(f"The covariance must be positive definite, with {rows.shape[1]} rows.")
            root = np.linalg.inv(np.linalg.cholesky(given)).T
            return lambda values: first(values) @ root
        scale = standardise(Objects(rows, reference.labels))
        _, singular, axes = np.linalg.svd(scale(rows) / np.sqrt(len(rows) - 1), full_matrices=False)
        shrinkage = min(0.5, 0.1 * axes.shape[1] / len(rows))
        # Directions that the reference objects do not span have the shrinkage for their variance.
        excess = ((1 - shrinkage) * singular**2 + shrinkage) ** -0.5 - shrinkage**-0.5

        def whiten(values: np.ndarray) -> np.ndarray:
            x = scale(first(values))
            return x / np.sqrt(shrinkage) + (x @ axes.T * excess) @ axes

        return whiten


@dataclass(frozen=True)
class Scaled(Radial):
    """A formula of d / bandwidth."""

    bandwidth: float | None = None

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        return (self.bandwidth or median_distance(rows),)


@dataclass(frozen=True)
class Gaussian(Scaled):
    """exp(-d² / bandwidth²)"""

    @staticmethod
    def formula(d: Array, bandwidth: Array) -> Array:  # type: ignore[override]
        return jnp.exp(-((d / bandwidth) ** 2))


@dataclass(frozen=True)
class Laplacian(Scaled):
    """exp(-d / bandwidth)"""

    @staticmethod
    def formula(d: Array, bandwidth: Array) -> Array:  # type: ignore[override]
        return jnp.exp(-d / bandwidth)


@dataclass(frozen=True)
class Exponential(Scaled):
    """exp(-d / (2 bandwidth)); the table's σ² is the bandwidth."""

    @staticmethod
    def formula(d: Array, bandwidth: Array) -> Array:  # type: ignore[override]
        return jnp.exp(-d / (2 * bandwidth))


@dataclass(frozen=True)
class Cauchy(Scaled):
    """1 / (1 + d / bandwidth), as the table has it; its σ² is the bandwidth."""

    @staticmethod
    def formula(d: Array, bandwidth: Array) -> Array:  # type: ignore[override]
        return 1 / (1 + d / bandwidth)


@dataclass(frozen=True)
class StudentT(Scaled):
    """1 / (1 + (d / bandwidth)^degree); the table's has a bandwidth of 1."""

    degree: float = 2

    @staticmethod
    def formula(d: Array, bandwidth: Array, degree: Array) -> Array:  # type: ignore[override]
        return 1 / (1 + (d / bandwidth) ** degree)

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        return *super().constants(rows, reference), self.degree


@dataclass(frozen=True)
class GaussianSpectral(Scaled):
    """cos(2π frequency d) exp(-d² / bandwidth²); the table's σ is 1 / (√2 π bandwidth).

    The default frequency, 1 / (8 bandwidth), keeps the score falling over the usual distances.
    """

    frequency: float | None = None

    @staticmethod
    def formula(d: Array, bandwidth: Array, frequency: Array) -> Array:  # type: ignore[override]
        return jnp.cos(2 * jnp.pi * frequency * d) * jnp.exp(-((d / bandwidth) ** 2))

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        (bandwidth,) = super().constants(rows, reference)
        return bandwidth, self.frequency or 1 / (8 * bandwidth)


def median_distance(rows: np.ndarray) -> float:
    """The median distance between distinct objects, among at most 500 chosen by their values."""
    if len(rows) > 500:
        order = np.argsort(np.linalg.norm(rows - rows.mean(0), axis=1))
        rows = rows[order[np.linspace(0, len(rows) - 1, 500).astype(int)]]
    distances = pdist(rows)
    if not distances.any():
        raise InputError("All the reference objects are identical, so nothing can be learnt from them.")
    return float(np.median(distances[distances > 0]))


@cache  # jit knows a formula by its identity
def _of_distance(formula: Callable[..., Array]) -> Callable[..., Array]:
    return lambda product, first, second, *constants: formula(distance(product, first, second), *constants)
