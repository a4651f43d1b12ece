"""Objects that are copies of each other, and so are no replicates."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from kbf_jax.objects import Objects
from kbf_jax.validation.space import common_space


class Copies:
    """A set of copies seems to come from a source with no variation, from which any trace would differ."""

    def __init__(self, population: Objects) -> None:
        self._transform, rows = common_space(population)
        first, second = population.neighbours
        apart = np.linalg.norm(rows[first] - rows[second], axis=1)
        distinct = apart[apart > 0] if apart.any() else np.zeros(1)
        # Coarse data, such as small counts, repeat by chance. Then a repeat says nothing.
        coarse = np.mean(apart == 0) > 0.1
        self._set_limit = 0 if coarse else min(np.quantile(distinct, 0.01), 0.3 * np.median(distinct))
        self._row_limit = min(self._set_limit, 0.005 * np.median(distinct))
        if (scores := population.scores) is not None:
            # A matcher may give unrelated objects the same profile, so copies must score as copies too.
            index = population.values[:, 0]
            mates, others = (
                scores[index[first], index[second]],
                scores[index[0], index[population.source > 0]],
            )
            self._direction = np.sign(mates.mean() - others.mean())
            self._least_score = (self._direction * mates).max()

    def merge(self, sets: Objects) -> tuple[Objects, list[str | None]]:
        """The sets with one object standing for each group of copies, and a note for each set that changed."""
        rows, keep, notes = self._transform(sets.values), [], []
        for members in sets.rows:
            apart = squareform(pdist(rows[members]))
            if sets.scores is not None:
                index = sets.values[members, 0]
                unlike = self._direction * sets.scores[np.ix_(index, index)] < self._least_score
                apart[unlike & (index[:, None] != index)] = np.inf
            if apart.max() < self._set_limit:
                kept = members[[apart.sum(1).argmin()]]
            else:
                kept = members[~np.tril(apart < self._row_limit, -1).any(1)]
            keep.append(kept)
            note = (
                f"its {len(members)} objects were counted as {len(kept)}, because of copies or near copies."
            )
            notes.append(note if len(kept) < len(members) else None)
        return sets.take(np.concatenate(keep)), notes
