"""What calibration, validation, reports and commands know of a method that weighs sets against sets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
import xarray as xr

from kbf_jax.inference.nuts import Sampler
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel
from kbf_jax.objects import Objects


class Pairs(NamedTuple):
    """P pairs of sets. All the known sets have one size, and so have all the trace sets."""

    values: np.ndarray  # (n, p) objects, as in `Objects.values`
    known: np.ndarray  # (K, known size) rows of `values`
    trace: np.ndarray  # (T, trace size)
    first: np.ndarray  # (P,) each pair's known set
    second: np.ndarray  # (P,) each pair's trace set

    @property
    def sizes(self) -> tuple[int, int]:
        return self.known.shape[1], self.trace.shape[1]

    @property
    def objects(self) -> np.ndarray:
        """(P, known size + trace size) the rows of each pair."""
        return np.hstack([self.known[self.first], self.trace[self.second]])

    def between_objects(
        self, matrix: Callable[[np.ndarray, np.ndarray], np.ndarray], rows: np.ndarray
    ) -> np.ndarray:
        """(P, known size, trace size) a matrix function of `rows`, for each known and trace object of a pair."""
        (left, known), (right, trace) = (
            np.unique(sets, return_inverse=True) for sets in (self.known, self.trace)
        )
        return matrix(rows[left], rows[right])[known[self.first][:, :, None], trace[self.second][:, None, :]]

    def swapped(self) -> Pairs:
        return Pairs(self.values, self.trace, self.known, self.second, self.first)

    def only(self, pair: int) -> Pairs:
        return Pairs.one(
            self.values[self.known[self.first[pair]]], self.values[self.trace[self.second[pair]]]
        )

    def share_an_object(self) -> np.ndarray:
        """(P,) whether a trace object equals a known object in every feature."""
        seen: dict[bytes, int] = {}
        identity = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in self.values])
        return self.between_objects(np.equal.outer, identity).max((1, 2))

    @classmethod
    def of(cls, known: np.ndarray, trace: np.ndarray, first: np.ndarray, second: np.ndarray) -> Pairs:
        """From the values of the sets, (K, known size, p) and (T, trace size, p)."""
        left, right = (np.arange(x[..., 0].size).reshape(x.shape[:2]) for x in (known, trace))
        return cls(np.vstack([*known, *trace]), left, left.size + right, first, second)

    @classmethod
    def one(cls, known: np.ndarray, trace: np.ndarray) -> Pairs:
        """The single pair of two sets of objects."""
        return cls.of(known[None], trace[None], np.zeros(1, int), np.zeros(1, int))


class Raw(NamedTuple):
    """Uncalibrated factors. They are diagnostics, and often overstate the evidence grossly."""

    log10_bf: np.ndarray  # (P,)
    error: np.ndarray  # (P,) numerical standard error; 0 for a closed form


class Fit(ABC):
    """A method fitted on a population."""

    notes: Sequence[str] = ()
    """What the user should know about this fit."""

    @abstractmethod
    def evidence(self, pairs: Pairs) -> np.ndarray:
        """(P, m) measures that rise with the support for a common source. Calibration combines them."""

    def raw(self, pairs: Pairs, seed: int) -> Raw | None:
        """The method's own factor. Without one, the combined evidence stands in for it."""
        return None

    def posterior(self, pair: Pairs, sampler: Sampler, seed: int) -> xr.DataTree | None:
        """The posterior of the method's parameters for a single pair, if it has one."""
        return None


@dataclass(frozen=True)
class Method(ABC):
    """A way to weigh known sets against trace sets. A pair's value must not depend on the other pairs."""

    kernel: Kernel | None = None
    priors: Priors = field(default_factory=Priors)

    name: ClassVar[str]
    symmetric: ClassVar[bool] = True
    """Whether the two sets may swap places."""
    whole_sets: ClassVar[bool] = False
    """Whether it accounts for the sets' sizes, so that one calibration serves for larger sets too."""
    pseudo_cases: ClassVar[int] = 30_000
    """About how many different-source pseudo-cases it can afford to score."""

    def obstacle(self, population: Objects) -> str | None:
        """Why the method does not apply to these data, if it does not."""
        return None

    @abstractmethod
    def fit(self, population: Objects, whole: Objects) -> Fit:
        """Fit on `population`, which is `whole` or a part of it.

        `whole` is only for what all the fits of one calibration must share, such as the number of members.
        """
