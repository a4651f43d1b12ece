"""A search of N sources for that of one trace.

With a prior π that the source is among them, spread evenly, source j has the probability

    (π / N) BF_j / (1 - π + (π / N) Σ BF_i).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kbf_jax.system.fitted import Fitted
from kbf_jax.system.over_groups import Outcome
from kbf_jax.system.weighing import weigh


class Ranking(NamedTuple):
    """Of T traces among N sources."""

    order: np.ndarray  # (T, N) the sources, the best first
    probability: np.ndarray  # (T, N) of each source, in the sources' own order
    absent: np.ndarray  # (T,) the probability that the source is none of them

    @classmethod
    def of(cls, reported: np.ndarray, calibrated: np.ndarray, prior: float) -> "Ranking":
        """From (T, N) log10 factors. A source without one keeps its prior. Bounded ones tie, so the unbounded rank."""
        weights = prior / reported.shape[1] * 10 ** np.nan_to_num(reported)
        total = 1 - prior + weights.sum(1)
        # A source without a factor was not excluded, so it must not be buried among those that were.
        strength = np.where(np.isnan(reported), np.fmax(calibrated, 0), calibrated)
        order = np.argsort(-strength, axis=1, kind="stable")
        return cls(order, weights / total[:, None], (1 - prior) / total)


def levelled(system: Fitted, outcome: Outcome) -> Outcome:
    """Keep a source of the population from outranking a better one from outside it.

    A trace looks rarer to a fit that lacks its nearest source, and outside sources are weighed by the whole fit. So
    where the whole fit prefers an outside source, the population's source gets the whole fit's value too.
    """
    ledger, (known, trace) = outcome.sets, outcome.groups.sets
    best_outside = np.zeros(len(outcome.trace.counts))
    np.fmax.at(best_outside, trace[~ledger.in_population], ledger.calibrated[~ledger.in_population])
    if len(
        rivalled := np.flatnonzero(ledger.in_population & (ledger.reported > 0) & (best_outside[trace] > 0))
    ):
        blocks = tuple(replace(block, screen=replace(block.screen, register=None)) for block in system.blocks)
        pairs = known[rivalled], trace[rivalled]
        whole = weigh(replace(system, blocks=blocks), outcome.known.sets, outcome.trace.sets, pairs).sets
        to_beat = np.minimum(best_outside[trace], ledger.calibrated)[rivalled]
        lowered = (whole.reported >= 0) & (whole.calibrated < to_beat)
        ledger.put(rivalled[lowered], whole._replace(notes=ledger.notes[rivalled]).take(lowered))
    return outcome
