"""Kernels on feature vectors: the dissertation's Table 1.1, and the usual inner products.

With d the Euclidean distance, a `bandwidth` left as None is the median d among the reference objects.
"""

from abc import abstractmethod
from dataclasses import dataclass, field, fields, replace

import numpy as np

from kbf_jax.batching import namespace, square_root
from kbf_jax.errors import InputError
from kbf_jax.kernels.base import Kernel, Scorer
from kbf_jax.kernels.metrics import named_metric
from kbf_jax.kernels.pairwise import Array, distance, distances, of_products, tiled
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Chain, Scale, Transform, named_step, standardise
from kbf_jax.preprocess.whitening import Projection, inverse_root
from kbf_jax.recipe import DEFAULT_RECIPE, Recipe

_MEDIAN_SAMPLE = 500  # objects among which the median distance is taken
_SHRINKAGE_PER_CROWDING, _MOST_SHRINKAGE = 0.1, 0.5  # of the Mahalanobis kernel's covariance


@dataclass(frozen=True)
class VectorKernel(Kernel):
    """A formula of two feature vectors, after the named step of `kbf_jax.preprocess.transforms`.

    Attributes:
        metric: one of `kbf_jax.kernels.metrics`, which follows that step.
    """

    preprocess: str = field(default="none", kw_only=True)
    metric: str = field(default="euclidean", kw_only=True)
    recipe: Recipe = field(default=DEFAULT_RECIPE, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        named_step(self.preprocess)
        named_metric(self.metric)
        for name in {f.name for f in fields(self)} & {"bandwidth", "degree", "floor", "frequency"}:
            value = getattr(self, name)
            is_set = (
                value is not None and namespace(value) is np
            )  # JAX's may be traced, and so have no value yet
            if is_set and not (isinstance(value, int | float) and 0 < value < np.inf):
                raise InputError(f"The kernel's {name} must be a positive number, not {value!r}.")

    @staticmethod
    @abstractmethod
    def formula(*arguments: Array) -> Array: ...

    @classmethod
    def from_products(cls, product: Array, first: Array, second: Array, *constants: Array) -> Array:
        """The score, from x·y, |x|² and |y|²."""
        return cls.formula(product, first, second, *constants)

    def transform(self, reference: Objects) -> Transform:
        step = named_step(self.preprocess)(reference, self.recipe)
        metric = named_metric(self.metric)(step(reference.values), reference, self.recipe)
        return Chain((step, metric))

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        """The formula's constants, given the preprocessed reference objects."""
        return ()

    def fit(self, reference: Objects) -> Scorer:
        transform = self.transform(reference)
        constants = self.constants(transform(reference.values), reference)
        plain = (float(x) if namespace(x) is np else x for x in constants)
        return Scorer(transform, Formula(self, tuple(plain)))


@dataclass(frozen=True)
class Formula:
    """A kernel's formula with its constants, as a function of two arrays of prepared rows."""

    kernel: VectorKernel
    constants: tuple[float, ...]

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return tiled(of_products, self.kernel.from_products, a, b, *self.constants)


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
        lengths = square_root(first * second)
        return product / (lengths + (lengths == 0))


@dataclass(frozen=True)
class Radial(VectorKernel):
    """A formula of the distance d."""

    @classmethod
    def from_products(cls, product: Array, first: Array, second: Array, *constants: Array) -> Array:
        return cls.formula(distance(product, first, second), *constants)

    def transform(self, reference: Objects) -> Transform:
        # Distances come from inner products, which lose precision far from the origin.
        first = super().transform(reference)
        return Chain((first, Scale(first(reference.values).mean(0), 1.0)))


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
        return factor * d.__array_namespace__().log(d**2 + floor**2) / 2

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
            return Chain((first, Projection(rows.mean(0), inverse_root(given))))
        scale = standardise(replace(reference, values=rows), self.recipe)
        _, singular, axes = np.linalg.svd(scale(rows) / np.sqrt(len(rows) - 1), full_matrices=False)
        shrinkage = min(_MOST_SHRINKAGE, _SHRINKAGE_PER_CROWDING * axes.shape[1] / len(rows))
        # Directions that the reference objects do not span have the shrinkage for their variance.
        along = ((1 - shrinkage) * singular**2 + shrinkage) ** -0.5
        return Chain((first, scale, Stretch(axes, along, shrinkage**-0.5)))


@dataclass(frozen=True, eq=False)
class Stretch:
    """Multiplies by `along` in the directions of the orthonormal rows of `axes`, and by `across` in all others."""

    axes: np.ndarray
    along: np.ndarray
    across: float

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.across * rows + (rows @ self.axes.T * (self.along - self.across)) @ self.axes


@dataclass(frozen=True)
class Scaled(Radial):
    """A formula of d / bandwidth."""

    bandwidth: float | None = None

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        return (median_distance(rows) if self.bandwidth is None else self.bandwidth,)


@dataclass(frozen=True)
class Gaussian(Scaled):
    """exp(-d² / bandwidth²)"""

    @staticmethod
    def formula(d: Array, bandwidth: Array) -> Array:  # type: ignore[override]
        return d.__array_namespace__().exp(-((d / bandwidth) ** 2))


@dataclass(frozen=True)
class Laplacian(Scaled):
    """exp(-d / bandwidth)"""

    @staticmethod
    def formula(d: Array, bandwidth: Array) -> Array:  # type: ignore[override]
        return d.__array_namespace__().exp(-d / bandwidth)


@dataclass(frozen=True)
class Exponential(Scaled):
    """exp(-d / (2 bandwidth)); the table's σ² is the bandwidth."""

    @staticmethod
    def formula(d: Array, bandwidth: Array) -> Array:  # type: ignore[override]
        return d.__array_namespace__().exp(-d / (2 * bandwidth))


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
        xp = d.__array_namespace__()
        return xp.cos(2 * xp.pi * frequency * d) * xp.exp(-((d / bandwidth) ** 2))

    def constants(self, rows: np.ndarray, reference: Objects) -> tuple[float, ...]:
        (bandwidth,) = super().constants(rows, reference)
        return bandwidth, 1 / (8 * bandwidth) if self.frequency is None else self.frequency


def median_distance(rows: np.ndarray) -> float:
    """The median distance between distinct objects, among a sample that is chosen by their values."""
    rows = rows - rows.mean(0)
    if len(rows) > _MEDIAN_SAMPLE:
        order = np.argsort(np.linalg.norm(rows, axis=1))
        rows = rows[order[np.linspace(0, len(rows) - 1, _MEDIAN_SAMPLE).astype(int)]]
    apart = distances(rows, rows)[np.triu_indices(len(rows), 1)]
    if not apart.any():
        raise InputError("All the reference objects are identical, so nothing can be learnt from them.")
    return float(np.median(apart[apart > 0]))
