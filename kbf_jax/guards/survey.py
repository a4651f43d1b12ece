"""All that the guards measure of a pair of sets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kbf_jax.guards.geometry import Geometry, Located
from kbf_jax.guards.mixed import scatter
from kbf_jax.guards.new_feature import NewFeatures
from kbf_jax.guards.out_of_range import Ranges
from kbf_jax.guards.peak import Peaks
from kbf_jax.guards.remote import Remoteness
from kbf_jax.guards.unexplained import unexplained_difference
from kbf_jax.kernels.pairwise import distances
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.schema import SPECTRUM
from kbf_jax.validation.interface import Pairs

_LEAST = 1e-9  # keeps the logarithm of a measure finite


class Measures(NamedTuple):
    """Of P pairs. Unless it says otherwise, each is (P, columns), in natural logs, and larger the odder the pair."""

    remoteness: np.ndarray  # of the more remote set
    out_of_range: np.ndarray  # (P,) of the set that is further out, in ranges
    unexplained: np.ndarray
    scatter: np.ndarray
    new_features: np.ndarray
    peaks: np.ndarray  # no columns unless the data are spectra
    closeness: (
        np.ndarray
    )  # minus the log distance inside the components, outside them, and of spectra's slopes

    def take(self, pairs: np.ndarray) -> "Measures":
        return Measures._make(measure[pairs] for measure in self)


@dataclass(frozen=True, eq=False)
class Survey:
    """The guards' checks, fitted on a population."""

    geometry: Geometry
    remoteness: Remoteness
    ranges: Ranges
    new_features: NewFeatures
    peaks: tuple[Peaks, ...]
    closeness_floor: float

    @classmethod
    def of(cls, population: Objects, k: int, recipe: Recipe) -> "Survey":
        geometry = Geometry.of(population, k, recipe)
        widths = (recipe.narrow_peak, recipe.broad_peak) if population.kind == SPECTRUM else ()
        peaks = tuple(Peaks.of(population, width, k, recipe) for width in widths)
        remoteness = Remoteness.of(population, geometry, k, recipe)
        return cls(
            geometry,
            remoteness,
            Ranges.of(population),
            NewFeatures.of(population),
            peaks,
            recipe.closeness_floor,
        )

    def locate(self, pairs: Pairs) -> tuple[Located, Located]:
        return self.geometry.locate(pairs.values, pairs.known), self.geometry.locate(
            pairs.values, pairs.trace
        )

    def log_remoteness(self, sets: Located) -> np.ndarray:
        """(S, columns)"""
        return np.log(self.remoteness(sets, self.geometry) + _LEAST)

    def measure(self, pairs: Pairs, known: Located, trace: Located, supported: np.ndarray) -> Measures:
        """The costly measures, which can only take support away, are -inf but for the `supported` pairs."""
        gap = distances(known.place, trace.place)[pairs.first, pairs.second]
        outside = unexplained_difference(known, trace, pairs)
        costly = np.full((len(gap), 1 + len(self.peaks)), -np.inf)
        if supported.any():
            chosen = known, trace, pairs.first[supported], pairs.second[supported]
            columns = [self.new_features(*chosen), *(peaks(*chosen, pairs.credited) for peaks in self.peaks)]
            costly[supported] = np.log(np.column_stack(columns) + _LEAST)
        gaps = [gap, outside]
        if (shapes := self.remoteness.shapes) is not None:
            gaps.append(
                distances(*(shapes.discriminant(sets.values) for sets in (known, trace)))[
                    pairs.first, pairs.second
                ]
            )
        apart = np.log(np.hypot(np.column_stack(gaps), self.closeness_floor))
        return Measures(
            remoteness=np.maximum(
                self.log_remoteness(known)[pairs.first], self.log_remoteness(trace)[pairs.second]
            ),
            out_of_range=np.maximum(
                self.ranges(known.values)[pairs.first], self.ranges(trace.values)[pairs.second]
            ),
            unexplained=apart[:, [1]],
            scatter=np.log(np.hypot(scatter(known, trace, gap, pairs), self.closeness_floor))[:, None],
            new_features=costly[:, :1],
            peaks=costly[:, 1:],
            closeness=-apart,
        )
