"""An order of sources and objects that depends on their values alone.

Names, the order of columns, and the units of features or scores then change nothing.
"""

from dataclasses import dataclass

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Chain, Columns, Scale, Transform
from kbf_jax.schema import varying

_DIGITS = 10  # keys are rounded, so that a sum taken in another order gives the same one


@dataclass(frozen=True, eq=False)
class Ordering:
    """Sorts by the distance from the reference objects' centre.

    Attributes:
        scale: brings features, or scores, to a common unit.
        columns: with a score matrix, the positions of the reference objects.
    """

    scale: Transform
    columns: np.ndarray | None

    @classmethod
    def of(cls, reference: Objects) -> "Ordering":
        if reference.scores is None:
            columns = Columns(varying(reference.values))
            x = columns(reference.values)
            return cls(Chain((columns, Scale(x.mean(0), np.ptp(x, axis=0)))), None)
        positions = reference.values[:, 0]
        among = reference.scores[np.ix_(positions, positions)]
        np.fill_diagonal(among, np.nan)
        return cls(Scale(np.nanmean(among), np.nanstd(among) or 1.0), positions)

    def sources(self, objects: Objects) -> Objects:
        """The sources in order. Each keeps its rows' order, which is that of measurement."""
        return objects.take(self.by_source(objects))

    def by_source(self, objects: Objects) -> np.ndarray:
        """The row numbers in that order."""
        return np.lexsort(self._source_keys(objects, self._keys(objects)))

    def objects(self, objects: Objects) -> Objects:
        """The sources in order, and the objects of each. A source's own order depends on no other source."""
        keys = self._keys(objects)
        return objects.take(np.lexsort((*keys, *self._source_keys(objects, keys))))

    def within_sources(self, objects: Objects) -> Objects:
        """The sources as they come, and the objects of each in order."""
        return objects.take(np.lexsort((*self._keys(objects), objects.source)))

    def _keys(self, objects: Objects) -> list[np.ndarray]:
        """For `lexsort`, which sorts by the last: each object's mean offset, and its mean square."""
        z = self.scale(objects.values) if objects.scores is None else self._profiles(objects, objects.scores)
        return [np.round(z.mean(1), _DIGITS), np.round((z**2).mean(1), _DIGITS)]

    @staticmethod
    def _source_keys(objects: Objects, keys: list[np.ndarray]) -> list[np.ndarray]:
        return [objects.source, *(np.round(objects.means(key), _DIGITS - 1)[objects.source] for key in keys)]

    def _profiles(self, objects: Objects, scores: np.ndarray) -> np.ndarray:
        """Each object's scores with the reference objects, and then its mean score within its own set."""
        positions = objects.values[:, 0]
        profiles = np.nan_to_num(self.scale(scores[np.ix_(positions, np.asarray(self.columns))]))
        profiles[positions[:, None] == self.columns] = 0
        # Against the population, a matcher may give all of a case's objects the same scores.
        within = np.empty(len(objects))
        for rows in objects.rows:
            own = self.scale(scores[np.ix_(positions[rows], positions[rows])])
            np.fill_diagonal(own, 0)
            within[rows] = own.mean(1)
        return np.column_stack([profiles, within])
