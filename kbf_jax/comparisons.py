"""A list of comparisons: a matcher's scores as laboratories have them, a row for each pair."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Comparisons:
    """P pairs.

    Attributes:
        scores: (P, q), NaN where the matcher gave none.
        columns: their q names.
        same: (P,) whether each pair has one source, where that is known.
        sources: (2, P) the numbers of each pair's two sources, where they are named.
    """

    scores: np.ndarray
    columns: tuple[str, ...]
    same: np.ndarray | None = None
    sources: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: np.ndarray) -> "Comparisons":
        same, sources = self.same, self.sources
        return replace(
            self,
            scores=self.scores[rows],
            same=None if same is None else same[rows],
            sources=None if sources is None else sources[:, rows],
        )
