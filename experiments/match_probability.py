"""Figure 10.4: from what share of the other cans does the two-stage test fail to tell each can's trace?"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.cans import read_cans
from experiments.shared import panels, scored_objects
from kbf_jax import Priors
from kbf_jax.kernels import Spectral
from kbf_jax.kernels.external import Precomputed
from kbf_jax.methods.two_stage.procedure import TwoStageTest
from kbf_jax.methods.two_stage.statistics import SourceModel
from kbf_jax.objects import Objects
from kbf_jax.validation.case_types import CaseType, Standing
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.ordering import Ordering


def match_probabilities(
    seed: int, paint: Path, controls: list[int], trace_size: int, splits: int, splines: int, alpha: float
) -> pd.DataFrame:
    """On pseudo-spectra with each number of controls, and on real chips with as many as the trace leaves.

    Args:
        splits: how often each can's spectra are dealt afresh to its controls and its trace. The scores cost
            far more than the tests, so they are computed once.
    """
    rng, cans, parts = np.random.default_rng(seed), read_cans(paint), []
    pool = max(controls) + trace_size
    kinds = {
        "pseudo": (cans.table((can, cans.pseudo(can, pool, splines, rng)) for can in cans.numbers), controls),
        "real": (
            cans.table((can, cans.measured(can)) for can in cans.numbers),
            [cans.chips.sizes.min() - trace_size],
        ),
    }
    for kind, (spectra, sizes) in kinds.items():
        objects = scored_objects(Spectral().fit(spectra)(spectra.values), spectra.labels)
        for size in sizes:
            parts += [
                part.assign(spectra=kind, controls=size, can=cans.numbers[part.index])
                for part in _test_halves(objects, size, trace_size, splits, alpha, rng)
            ]
    return pd.concat(parts).groupby(["spectra", "controls", "can"]).mean()


def _test_halves(
    objects: Objects, controls: int, trace_size: int, splits: int, alpha: float, rng: np.random.Generator
) -> Iterator[pd.DataFrame]:
    """Half the cans set the prior and the threshold for the traces of the other half. Rows are cans."""
    r, statistic = len(objects.sizes), partial(SourceModel.of, kernel=Precomputed(), priors=Priors())
    for half in np.array_split(rng.permutation(r), 2):
        # The cases are random splits, so the population's rows must have no order either.
        population = objects.take(rng.permutation(np.flatnonzero(~np.isin(objects.source, half))))
        test = TwoStageTest(Ordering.of(population).sources(population), statistic, alpha)
        reference = test.reference(CaseType(Standing(), (controls, trace_size)))
        assert reference is not None
        threshold, own = reference.threshold, np.arange(r)[:, None] == half
        for _ in range(splits):
            sets = np.array([rng.choice(rows, controls + trace_size, replace=False) for rows in objects.rows])
            known, trace = sets[:, :controls], sets[half, controls:]
            pairs = Pairs(objects.values, known, trace, *np.divmod(np.arange(own.size), len(half)))
            matches = test.h(pairs, reference).reshape(own.shape) >= threshold
            columns = {
                "threshold": threshold,
                "rejected_from_own": ~(matches & own).any(0),
                "match_probability": (matches & ~own).sum(0) / (r - 1),
            }
            yield pd.DataFrame(columns, half)


def summarise(results: pd.DataFrame) -> dict[str, pd.DataFrame | Figure]:
    by_can = results.pivot_table("match_probability", "can", ["spectra", "controls"])
    by_can.columns = ["{}, {} controls".format(*names) for names in by_can.columns]
    figure, axes = panels(by_can.shape[1], 1, 7, 1.3, sharex=True, sharey=True)
    for ax, (name, column) in zip(axes.flat, by_can.items(), strict=True):
        ax.bar(by_can.index, column, width=1)
        ax.set_title(name, fontsize=9)
    figure.supxlabel("can")
    figure.supylabel("random match probability")
    return {"by_can": by_can, "match_probability": figure}
