"""What calibration, validation, reports and commands know of a method that weighs sets against sets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from kbf_jax.inference.priors import Priors
from kbf_jax.inference.sampler import Sampler
from kbf_jax.kernels import Kernel
from kbf_jax.objects import Objects
from kbf_jax.preprocess.conditions import ConditionEffects
from kbf_jax.recipe import DEFAULT_RECIPE, Recipe
from kbf_jax.validation.case_types import Standing

if TYPE_CHECKING:
    import xarray as xr


class Pairs(NamedTuple):
    """P pairs of sets. All the known sets have one size, and so have all the trace sets."""

    values: np.ndarray  # (n, p) objects, as in `Objects.values`
    known: np.ndarray  # (K, known size) rows of `values`
    trace: np.ndarray  # (T, trace size)
    first: np.ndarray  # (P,) each pair's known set
    second: np.ndarray  # (P,) each pair's trace set
    credit: tuple[int, int] | None = None  # the sizes that were validated, where the sets are larger

    @property
    def sizes(self) -> tuple[int, int]:
        return self.known.shape[1], self.trace.shape[1]

    @property
    def credited(self) -> tuple[int, int]:
        """How many objects' worth of precision each set may be credited with."""
        return self.credit or self.sizes

    @property
    def objects(self) -> np.ndarray:
        """(P, known size + trace size) the rows of each pair."""
        return np.hstack([self.known[self.first], self.trace[self.second]])

    def means(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each known set's mean, and each trace set's, of an array that has a row for each object."""
        return set_means(rows, self.known), set_means(rows, self.trace)

    def between_objects(
        self, matrix: Callable[[np.ndarray, np.ndarray], np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        """(P, known size, trace size) a matrix function of `rows`, for each known and trace object of a pair."""
        known_rows, known = np.unique(self.known, return_inverse=True)
        trace_rows, trace = np.unique(self.trace, return_inverse=True)
        every = matrix(rows[known_rows], rows[trace_rows])
        return every[known[self.first][:, :, None], trace[self.second][:, None, :]]

    def swapped(self) -> Pairs:
        credit = self.credit and self.credit[::-1]
        return Pairs(self.values, self.trace, self.known, self.second, self.first, credit)

    def take(self, pairs: np.ndarray | slice) -> Pairs:
        """The pairs picked by numbers or by a mask, with only the sets and objects that they use."""
        known_sets, first = np.unique(self.first[pairs], return_inverse=True)
        trace_sets, second = np.unique(self.second[pairs], return_inverse=True)
        known, trace = self.known[known_sets], self.trace[trace_sets]
        used = np.union1d(known, trace)
        return Pairs(
            self.values[used], used.searchsorted(known), used.searchsorted(trace), first, second, self.credit
        )

    def among(self, pairs: np.ndarray) -> Pairs:
        """The same, with all the sets and objects left in their places."""
        return self._replace(first=self.first[pairs], second=self.second[pairs])

    def without_effects(self, effects: ConditionEffects, standing: Standing) -> Pairs:
        """The pairs, with the systematic effects of their two conditions removed."""
        if not effects.names:
            return self
        conditions = np.full(len(self.values), standing.known_condition, object)
        conditions[self.trace] = standing.trace_condition
        return self._replace(values=effects.removed(self.values, conditions))

    def only(self, pair: int) -> Pairs:
        return self.take(np.array([pair]))

    def in_parts(self) -> Iterator[Pairs]:
        """The pairs again and again, with sets of the credited sizes, until every object has been used."""
        known_size, trace_size = self.credited
        for turn in range(max(ceil(self.sizes[0] / known_size), ceil(self.sizes[1] / trace_size))):
            known = self.known.take(turn * known_size + np.arange(known_size), axis=1, mode="wrap")
            trace = self.trace.take(turn * trace_size + np.arange(trace_size), axis=1, mode="wrap")
            yield Pairs(self.values, known, trace, self.first, self.second)

    @classmethod
    def of(cls, known: np.ndarray, trace: np.ndarray, first: np.ndarray, second: np.ndarray) -> Pairs:
        """From the values of the sets, (K, known size, p) and (T, trace size, p)."""
        left, right = (np.arange(x[..., 0].size).reshape(x.shape[:2]) for x in (known, trace))
        return cls(np.vstack([*known, *trace]), left, left.size + right, first, second)

    @classmethod
    def grid(cls, known: np.ndarray, trace: np.ndarray) -> Pairs:
        """Every known set with every trace set, the trace set running fastest."""
        return cls.of(known, trace, *np.divmod(np.arange(len(known) * len(trace)), len(trace)))

    @classmethod
    def one(cls, known: np.ndarray, trace: np.ndarray) -> Pairs:
        """The single pair of two sets of objects."""
        return cls.grid(known[None], trace[None])


def set_means(rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """(S, ...) of (S, n) sets of rows. Object by object, no array n times that size is made."""
    total = rows[sets[:, 0]].astype(float, copy=False)
    for column in sets.T[1:]:
        total += rows[column]
    return total / sets.shape[1]


class Raw(NamedTuple):
    """Uncalibrated factors. They are diagnostics, and often overstate the evidence grossly."""

    log10_bf: np.ndarray  # (P,)
    error: np.ndarray  # (P,) numerical standard error; 0 for a closed form


class Member(NamedTuple):
    """One column of evidence."""

    name: str
    sentence: str  # what it measures, in plain words


class Fit(ABC):
    """A method fitted on a population. The package's own are records of arrays, which a system can store."""

    @property
    def notes(self) -> Sequence[str]:
        """What the user should know about this fit."""
        return ()

    @property
    def members(self) -> Sequence[Member]:
        """What each column of `evidence` is. Without this they are numbered."""
        return ()

    @abstractmethod
    def evidence(self, pairs: Pairs) -> np.ndarray:
        """(P, m) measures that rise with the support for a common source. Calibration combines them."""

    def raw(self, pairs: Pairs, seed: int) -> Raw | None:
        """The method's own factor. Without one, the combined evidence stands in for it."""
        return None

    def posterior(self, pair: Pairs, sampler: Sampler, seed: int) -> xr.DataTree | None:
        """The posterior of the method's parameters for a single pair, if it has one."""
        return None

    def posteriors(
        self, pairs: Sequence[Pairs], known: Sequence[str], sampler: Sampler, seed: int
    ) -> xr.DataTree | None:
        """One for each of several single pairs, whose known sets have those names. By default, the first's alone."""
        return self.posterior(pairs[0], sampler, seed)


@dataclass(frozen=True)
class Method(ABC):
    """A way to weigh known sets against trace sets. A pair's value must not depend on the other pairs."""

    kernel: Kernel | None = None
    priors: Priors = field(default_factory=Priors)
    recipe: Recipe = field(default=DEFAULT_RECIPE, repr=False)

    name: ClassVar[str]
    symmetric: ClassVar[bool] = True
    """Whether the two sets may swap places."""
    whole_sets: ClassVar[bool] = False
    """Whether it takes sets of any size, and heeds `Pairs.credited`. If not, large sets are scored in parts."""
    costly: ClassVar[bool] = False
    """Whether a pair takes so long that it can afford only the recipe's smaller validation."""
    borrows: ClassVar[bool] = False
    """Whether it heeds `Objects.relevant`, and so may be given other sources for their within-source variation."""
    uses_jax: ClassVar[bool] = True
    """Whether it may compute in JAX, and so needs JAX's float64 turned on."""

    @property
    def needs_jax(self) -> bool:
        return self.uses_jax or (self.kernel is not None and self.kernel.opaque)

    def obstacle(self, population: Objects) -> str | None:
        """Why the method does not apply to these data, if it does not."""
        return None

    def settled_on(self, whole: Objects) -> Method:
        """The method, with whatever all its fits on parts of one population share worked out once."""
        return self

    @abstractmethod
    def fit(self, population: Objects, whole: Objects) -> Fit:
        """Fit on `population`, which is `whole` or a part of it.

        `whole` is only for what all the fits of one calibration must share, such as the number of members.
        """


def soften(log_factor: np.ndarray, knee: float) -> np.ndarray:
    """Leave a log factor below `knee` nearly as it is, and let a larger one grow as its square root.

    A model's extreme values are its least trustworthy, and would otherwise set the calibration's slope.
    """
    return log_factor / np.sqrt(1 + np.abs(log_factor) / knee)
