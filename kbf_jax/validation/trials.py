"""A method's evidence on pseudo-cases, each scored by fits that have not seen its sources."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kbf_jax.validation.folds import Folds, Held
from kbf_jax.validation.pseudo_cases import Truth


class Trials(NamedTuple):
    """A row for each time that a pseudo-case was scored. Two sources of one fold lie in several couples."""

    evidence: np.ndarray  # (P, m)
    truth: Truth
    weights: np.ndarray  # (P,) so that each source, and each pair of sources, counts once
    case: np.ndarray  # (P,) the number of the pseudo-case
    couple: np.ndarray  # (P,) the number of the couple of folds that its fit left out
    corrections: int = 0  # how many of the last columns of evidence only correct the others

    def take(self, rows: np.ndarray) -> "Trials":
        return self._replace(
            evidence=self.evidence[rows],
            truth=self.truth.take(rows),
            weights=self.weights[rows],
            case=self.case[rows],
            couple=self.couple[rows],
        )

    def thinned(self, kept: int) -> "Trials":
        rows, weights = self.thinning(kept)
        return self.take(rows)._replace(weights=weights)

    def thinning(self, kept: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and weights: of each kind of pair, the `kept` likeliest to mislead, and as many for the rest.

        The bounds hang on the first. The rest are nearly alike in what they do to a calibration.
        """
        members = self.evidence[:, : self.evidence.shape[1] - self.corrections]
        likeness = (members / (members.std(0) + 1e-300)).sum(1)
        same, rows, weights = self.truth.same, [], []
        for kind, misleading in ((same, -likeness), (~same, likeness)):
            ranked = np.flatnonzero(kind)[np.argsort(-misleading[kind].round(9), kind="stable")]
            hard, easy = ranked[:kept], ranked[kept:]
            rows.append(hard)
            weights.append(self.weights[hard])
            if len(easy):
                edges = np.linspace(0, len(easy), min(kept, len(easy)) + 1).round().astype(int)
                rows.append(easy[(edges[:-1] + edges[1:]) // 2])
                weights.append(np.add.reduceat(self.weights[easy], edges[:-1]))
        return np.concatenate(rows), np.concatenate(weights)


def run_trials(
    truth: Truth,
    folds: Folds,
    couples: Sequence[Held],
    evidence: Callable[[Held, np.ndarray], np.ndarray],
) -> Trials:
    """Score, for each couple of folds, the cases whose sources both lie in it.

    Args:
        evidence: of the numbered cases, by the fit that left the couple out.
    """
    parts = []
    for number, held in enumerate(couples):
        within = folds.within(held)
        if len(chosen := np.flatnonzero(within[truth.first] & within[truth.second])):
            parts.append((evidence(held, chosen), chosen, np.full(len(chosen), number)))
    scored, case, couple = map(np.concatenate, zip(*parts, strict=True))
    return Trials(scored, truth.take(case), truth.take(case).weights(), case, couple)


def unseen(truth: Truth, folds: Folds, held: Held) -> np.ndarray:
    """(P,) the pairs that have no source in the held folds: all that may be learnt from to judge those folds."""
    within = folds.within(held)
    return ~within[truth.first] & ~within[truth.second]
