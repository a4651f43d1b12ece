"""The systematic difference between conditions of measurement, such as two instruments."""

from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.objects import Objects


@dataclass(frozen=True, eq=False)
class Offsets:
    """What each condition adds to each feature. A condition that is not named here adds nothing."""

    names: tuple[str, ...]
    offsets: np.ndarray  # (conditions, p)

    @classmethod
    def of(cls, population: Objects) -> "Offsets":
        """Least squares for value = source + condition.

        Sources that were measured under two conditions show their difference. Where none was, the difference
        of the conditions' means stands in.
        """
        if population.conditions is None or population.scores is not None:
            return cls((), np.empty((0, population.values.shape[1])))
        names, condition = np.unique(population.conditions, return_inverse=True)
        under = np.eye(len(names))[condition]
        means = under.T @ population.values / under.sum(0)[:, None]
        rest = population.values - means[condition]

        def within_sources(rows: np.ndarray) -> np.ndarray:
            return rows - population.means(rows)[population.source]

        offsets = means + np.linalg.lstsq(within_sources(under), within_sources(rest), rcond=1e-9)[0]
        return cls(tuple(names.tolist()), offsets - under.mean(0) @ offsets)

    def removed(self, values: np.ndarray, conditions: np.ndarray | None) -> np.ndarray:
        """(n, p) values as they would be under the population's average condition."""
        if conditions is None or not self.names:
            return values
        return values - (conditions[:, None] == np.array(self.names)) @ self.offsets

    def removed_from(self, objects: Objects) -> Objects:
        return (
            replace(objects, values=self.removed(objects.values, objects.conditions))
            if self.names
            else objects
        )
